//! Whole programs do under `isagen run` what they do under qemu.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use isagen_harness::backend::{TARGETS, Workload};
use isagen_harness::corpus::{Emit, Program};
use isagen_harness::cross::Target;
use isagen_harness::emulated::Job;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{empty_folder, isagen, root, scratch};
use isagen_harness::{command, packages};

use crate::Options;

fn driver(name: &str) -> PathBuf {
    root().join("tests/drivers/run").join(name)
}

/// A command's status, and the lines of its standard output and then of its standard error.
fn outcome(command: &mut Command, input: &[u8]) -> Result<(Option<i32>, Vec<String>)> {
    let output = command.attempt(input)?;
    let text = [output.stdout, output.stderr].concat();
    let lines = String::from_utf8_lossy(&text)
        .lines()
        .map(Into::into)
        .collect();
    Ok((output.status.code(), lines))
}

/// Runs both commands. qemu's has to end with `status`, and ours has to print what qemu's does.
fn compare([ours, qemu]: [&mut Command; 2], input: &[u8], status: i32) -> Result<()> {
    let (theirs, ours) = (outcome(qemu, input)?, outcome(ours, input)?);
    ensure!(
        theirs.0 == Some(status) && !theirs.1.is_empty(),
        "under qemu, it gave {theirs:?}"
    );
    let same = ours
        .1
        .iter()
        .zip(&theirs.1)
        .take_while(|(a, b)| a == b)
        .count();
    ensure!(
        ours == theirs,
        "it ended with {:?}, and its line {} is {:?}, not {:?}",
        ours.0,
        same + 1,
        ours.1.get(same),
        theirs.1.get(same)
    );
    Ok(())
}

/// zlib, Lua and SQLite, from both compilers. `--quick` leaves out SQLite.
pub fn workloads(options: &Options) -> Result<String> {
    let (mut tally, folder, isagen) = (Tally::default(), scratch("run-programs")?, isagen()?);
    for &program in &Program::ALL[..options.count(2, 3)] {
        for target in TARGETS {
            let ours = Job::from_isagen(program, target, isagen, &folder)?;
            for mut job in [Job::from_clang(program, target, &folder)?, ours] {
                let result = compare([&mut job.emulated(isagen, &[]), &mut job.qemu], b"", 0);
                tally.succeeds(&job.name, result);
            }
        }
    }
    tally.finish("programs")
}

/// zlib, Lua and SQLite as clang vectorises them for AArch64, with glibc's vector routines.
/// `--quick` has only zlib.
pub fn vectorised(options: &Options) -> Result<String> {
    let (mut tally, folder, isagen) = (Tally::default(), scratch("run-vectorised")?, isagen()?);
    for &program in &Program::ALL[..options.count(1, 3)] {
        for flags in [&["-O2"][..], &["-O3", "-mcpu=neoverse-n1"]] {
            let mut job = Job::vectorised(program, Target::Aarch64, flags, &folder)?;
            let result = compare([&mut job.emulated(isagen, &[]), &mut job.qemu], b"", 0);
            tally.succeeds(&job.name, result);
        }
    }
    let executable = folder.join("aarch64");
    let mut compiler = Target::Aarch64.linker()?;
    compiler.args(["-O2", "-static", "-o"]).arg(&executable);
    compiler.arg(driver("aarch64.c")).arg("-lm").run()?;
    let mut commands = in_own_folders(&executable, Target::Aarch64.qemu())?;
    tally.succeeds("aarch64.c", compare(commands.each_mut(), b"", 0));
    tally.finish("programs")
}

/// Programs that use the scalar extensions of RVA23 that qemu lacks do what builds without them do
/// under qemu. `--quick` has only zlib and the test of Zfa.
pub fn rva23(options: &Options) -> Result<String> {
    const FLAGS: [&str; 2] = ["-march=rv64gcb_zicond_zcb_zfa", "-march=rv64gc"];
    let (mut tally, folder, isagen) = (Tally::default(), scratch("run-rva23")?, isagen()?);
    let target = Target::Riscv64;
    for &program in &Program::ALL[..options.count(1, 3)] {
        let job = Job::vectorised(program, target, &FLAGS[..1], &folder)?;
        let mut plain = Job::from_clang(program, target, &folder)?;
        let result = compare([&mut job.emulated(isagen, &[]), &mut plain.qemu], b"", 0);
        tally.succeeds(&job.name, result);
    }
    let executables = ["zfa", "plain"].map(|name| folder.join(name));
    for (executable, flag) in executables.iter().zip(FLAGS) {
        let mut compiler = target.linker()?;
        compiler.args(["-O1", "-w", "-frounding-math", flag, "-static", "-o"]);
        compiler
            .arg(executable)
            .arg(driver("zfa.c"))
            .arg("-lm")
            .run()?;
    }
    let (mut ours, mut qemu) = (command!(isagen, "run", &executables[0]), target.qemu());
    tally.succeeds(
        "zfa.c",
        compare([&mut ours, qemu.arg(&executables[1])], b"", 0),
    );
    tally.finish("programs")
}

/// The commands that run `executable` in folders of their own, ours first.
fn in_own_folders(executable: &Path, mut qemu: Command) -> Result<[Command; 2]> {
    let mut ours = command!(isagen()?, "run", "--dir", ".", executable, "--");
    qemu.arg(executable);
    for (command, name) in [(&mut ours, "ours"), (&mut qemu, "theirs")] {
        let folder = executable.with_extension(name);
        empty_folder(&folder)?;
        command.current_dir(folder);
    }
    Ok([ours, qemu])
}

/// The system calls behind glibc and musl. `--quick` leaves out the builds of musl that only this
/// check needs.
pub fn system_calls(options: &Options) -> Result<String> {
    let (mut tally, folder) = (Tally::default(), scratch("run-system")?);
    let zig = packages::zig()?.join("zig");
    let musl = |triple: &str| command!(zig, "cc", "-target", triple);
    let (rv64, hexagon) = (Target::Riscv64, Target::HexagonMusl);
    let mut movable = musl("riscv64-linux-musl");
    movable.args(["-fPIE", "-pie"]);
    let aarch64 = Target::Aarch64;
    let builds = [
        ("aarch64-glibc", aarch64.linker()?, aarch64.qemu()),
        ("riscv64-glibc", rv64.linker()?, rv64.qemu()),
        ("hexagon-musl", hexagon.linker()?, hexagon.qemu()),
        (
            "riscv32-musl",
            musl("riscv32-linux-musl"),
            Target::Riscv32.qemu(),
        ),
        ("riscv64-musl-pie", movable, rv64.qemu()),
        ("aarch64-musl", musl("aarch64-linux-musl"), aarch64.qemu()),
    ];
    for (name, mut compiler, qemu) in builds.into_iter().take(options.count(3, 6)) {
        let executable = folder.join(name);
        compiler
            .args(["-O1", "-w", "-static", "-o"])
            .arg(&executable);
        compiler.arg(driver("system.c")).run()?;
        let mut commands = in_own_folders(&executable, qemu)?;
        for command in &mut commands {
            command.args(["two words", "", "--dir"]);
        }
        tally.succeeds(name, compare(commands.each_mut(), b"one\ntwo\n", 42));
    }
    tally.finish("programs")
}

/// SQLite makes a file, and in a second run changes it. The files have to be equal.
pub fn database(options: &Options) -> Result<String> {
    let (mut tally, folder) = (Tally::default(), scratch("run-database")?);
    for &target in &TARGETS[..options.count(1, 2)] {
        let mut objects = Workload::new(Program::Sqlite, target, &[])?.theirs("-O2")?;
        let main = Program::Sqlite.compile_file(&driver("database.c"), target, Emit::Object, &[]);
        objects.push(main?);
        let executable = folder.join(target.name());
        target.link(&objects, &executable)?;
        let mut commands = in_own_folders(&executable, target.qemu())?;
        for run in ["first", "second"] {
            let what = format!("the {run} run on {}", target.name());
            tally.succeeds(&what, compare(commands.each_mut(), b"", 0));
            let file = |it| fs::read(executable.with_extension(it).join("items.db")).ok();
            tally.case(file("ours") == file("theirs"), || {
                format!("{what}: the files differ")
            });
        }
    }
    tally.finish("outputs and files")
}

/// GDB stops a program, reads its variables and registers, changes one and lets it end. Debian's
/// GDB has no Hexagon.
pub fn debugger(_: &Options) -> Result<String> {
    let mut tally = Tally::default();
    debug(Target::Riscv64, ["print $a0", "print $fa0"], &mut tally)?;
    debug(Target::Aarch64, ["print $w0", "print $d0.f"], &mut tally)?;
    tally.finish("answers")
}

/// One session of GDB. `arguments` print the registers of the first integer and float arguments.
fn debug(target: Target, arguments: [&str; 2], tally: &mut Tally) -> Result<()> {
    let executable = scratch("run-gdb")?.join(target.name());
    let mut compiler = target.linker()?;
    compiler
        .args(["-gdwarf-4", "-static", "-o"])
        .arg(&executable);
    compiler.arg(driver("debugged.c")).run()?;
    let connect = format!("target remote | {:?} run --gdb - {executable:?}", isagen()?);
    // The three calls add 2, 5 and 7. GDB prints an exit status in octal.
    let session = [
        (connect.as_str(), "_start"),
        ("break add if step == 2", "Breakpoint 1 at"),
        ("continue", "add (step=2, scale=2.5)"),
        ("backtrace", "in main ()"),
        ("print total", "$1 = 2"),
        (arguments[0], "$2 = 2"),
        (arguments[1], "2.5"),
        ("watch total", "Hardware watchpoint 2"),
        ("continue", "New value = 7"),
        ("delete", ""),
        ("set var total = 57", ""),
        ("stepi", ""),
        ("continue", "exited with code 0100"),
    ];
    let mut gdb = command!("gdb-multiarch", "-batch", "-nx", executable);
    gdb.args(session.iter().flat_map(|it| ["-ex", it.0]));
    let printed = gdb.text()?;
    let mut rest = printed.as_str();
    for (order, expected) in session.into_iter().filter(|it| !it.1.is_empty()) {
        let after = rest.split_once(expected).map(|it| it.1);
        tally.case(after.is_some(), || {
            format!("`{order}` gave no `{expected}`:\n{printed}")
        });
        rest = after.unwrap_or(rest);
    }
    Ok(())
}
