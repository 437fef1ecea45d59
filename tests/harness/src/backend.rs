//! Builds one module of LLVM IR both ways, with `isagen compile` and with llc, and runs the result.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use object::{Object, ObjectSection, SectionKind};

use crate::corpus::{Emit, Program};
use crate::cross::Target;
use crate::process::Run;
use crate::{cache, command, workspace};

/// For each description whose compiled code runs, the usual target.
pub const TARGETS: [Target; 3] = [Target::Riscv64, Target::HexagonMusl, Target::Aarch64];

/// The folder of the programs that the checks compile and link with.
pub fn drivers() -> PathBuf {
    workspace::root().join("tests/drivers/backend")
}

/// clang's flags for scalar IR. Neither compiler's code is left for the linker to shorten.
pub fn clang_flags(target: Target) -> &'static [&'static str] {
    match target.isa() {
        "riscv" => &["-fno-vectorize", "-fno-slp-vectorize", "-mno-relax"],
        _ => &["-fno-vectorize", "-fno-slp-vectorize"],
    }
}

/// `isagen compile`, without its files.
pub fn isagen(program: &Path, target: Target) -> Command {
    isagen_with(program, target.isa().as_ref(), target)
}

/// `isagen compile` with `isa` as the description of `target`, without its files.
fn isagen_with(program: &Path, isa: &Path, target: Target) -> Command {
    let mut isagen = command!(program, "compile", "--isa", isa);
    match target {
        Target::Aarch64 | Target::Riscv64 => &mut isagen,
        Target::Hexagon | Target::HexagonMusl => isagen.args(["--cpu", "hexagonv67"]),
        Target::Riscv32 => isagen.args(["--cpu", "rv32gc"]),
        Target::Riscv32Soft => isagen.args(["--cpu", "rv32imac"]),
        Target::Riscv64Soft => isagen.args(["--cpu", "rv64imac"]),
    };
    isagen
}

/// llc at an optimisation level, writing an object, without its files.
pub fn llc(target: Target, level: &str) -> Command {
    let mut llc = command!("llc-22", level, "-filetype=obj", "-relocation-model=pic");
    match target {
        Target::Aarch64 => llc.arg("-mtriple=aarch64-linux-gnu"),
        Target::Riscv32 => llc.args(["-mtriple=riscv32-linux-musl", "-mattr=+m,+a,+f,+d,+c"]),
        Target::Riscv32Soft => llc.args(["-mtriple=riscv32-linux-musl", "-mattr=+m,+a,+c"]),
        Target::Riscv64 => llc.args(["-mtriple=riscv64-linux-gnu", "-mattr=+m,+a,+f,+d,+c"]),
        Target::Riscv64Soft => llc.args(["-mtriple=riscv64-linux-musl", "-mattr=+m,+a,+c"]),
        Target::Hexagon | Target::HexagonMusl => llc.args([
            "-mtriple=hexagon-unknown-linux-musl",
            "-mcpu=hexagonv67",
            "-hexagon-small-data-threshold=0",
        ]),
    };
    llc
}

/// Our object for `ir`, written in `folder`.
pub fn ours(program: &Path, target: Target, ir: &Path, folder: &Path) -> Result<PathBuf> {
    object(isagen(program, target), ir, folder)
}

/// The object that the command `compile` makes of `ir` with its checker on, written in `folder`.
fn object(mut compile: Command, ir: &Path, folder: &Path) -> Result<PathBuf> {
    let object = folder.join(workspace::stem(ir)).with_extension("o");
    compile
        .arg("--verify")
        .arg(ir)
        .arg("-o")
        .arg(&object)
        .run()?;
    Ok(object)
}

/// llc's object for `ir`, from the cache.
pub fn theirs(target: Target, level: &str, ir: &Path) -> Result<PathBuf> {
    let mut llc = llc(target, level);
    let key = cache::digest((llc.get_args().collect::<Vec<_>>(), fs::read(ir)?));
    let name = format!("llc/{}/{key}/{}.o", target.name(), workspace::stem(ir));
    cache::entry(&name, |out| llc.arg(ir).arg("-o").arg(out).run())
}

/// llc's object for `ir`, from the cache, with nothing chosen but by the module itself.
pub fn theirs_as_asked(ir: &Path) -> Result<PathBuf> {
    let text = fs::read_to_string(ir)?;
    let model = if text.contains("\"PIC Level\"") {
        "pic"
    } else {
        "static"
    };
    cache::entry(&format!("llc/as-asked/{}.o", cache::digest(&text)), |out| {
        let mut llc = command!(
            "llc-22",
            "-O1",
            "-filetype=obj",
            "-hexagon-small-data-threshold=0"
        );
        llc.args(["-relocation-model", model])
            .arg(ir)
            .arg("-o")
            .arg(out)
            .run()
    })
}

/// The bytes of code in `objects`.
pub fn text_size(objects: &[PathBuf]) -> Result<f64> {
    let mut bytes = 0;
    for path in objects {
        let data = fs::read(path)?;
        let file = object::File::parse(&*data)?;
        bytes += file
            .sections()
            .filter(|it| it.kind() == SectionKind::Text)
            .map(|it| it.size())
            .sum::<u64>();
    }
    Ok(bytes as f64)
}

/// qemu, stopped after `seconds` of CPU time. The caller adds its options and the program.
pub fn limited(target: Target, seconds: u32) -> Command {
    let qemu = target.qemu();
    let mut limited = command!(
        "prlimit",
        format!("--cpu={seconds}"),
        "--core=0",
        qemu.get_program()
    );
    limited.args(qemu.get_args());
    limited
}

/// Runs a program for at most `seconds` of CPU time. Gives its output if its status is 0.
pub fn run(target: Target, executable: &Path, seconds: u32) -> Result<Option<String>> {
    let output = limited(target, seconds).arg(executable).attempt(b"")?;
    Ok(output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}

/// A real program with a job to do.
pub struct Workload {
    /// The IR of each of the program's files.
    pub modules: Vec<PathBuf>,
    /// clang's object for a `main` that does the job, if the program has none.
    driver: Option<PathBuf>,
    /// The script that Lua runs.
    script: Option<PathBuf>,
    target: Target,
}

impl Workload {
    /// `program` for `target`; `flags` come after `-O2`.
    pub fn new(program: Program, target: Target, flags: &[&str]) -> Result<Self> {
        let flags = [clang_flags(target), flags].concat();
        let driver = drivers().join(format!("{}.c", program.name()));
        let driver = (program != Program::Lua)
            .then(|| program.compile_file(&driver, target, Emit::Object, &flags));
        Ok(Self {
            modules: program.compile(target, Emit::Ir, &flags)?,
            driver: driver.transpose()?,
            script: (program == Program::Lua).then(|| drivers().join("workload.lua")),
            target,
        })
    }

    /// The objects that `isagen` makes of the modules, written in `folder`.
    pub fn ours(&self, isagen: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
        self.ours_with(isagen, self.target.isa().as_ref(), folder)
    }

    /// The objects that `isagen` makes with the description `isa`, written in `folder`.
    pub fn ours_with(&self, isagen: &Path, isa: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
        let compile = |it: &PathBuf| object(isagen_with(isagen, isa, self.target), it, folder);
        self.modules.iter().map(compile).collect()
    }

    /// llc's objects for the modules at an optimisation level, from the cache.
    pub fn theirs(&self, level: &str) -> Result<Vec<PathBuf>> {
        let compile = |module: &PathBuf| theirs(self.target, level, module);
        self.modules.iter().map(compile).collect()
    }

    /// Links `objects`, and gives the command that does the job; `options` are qemu's.
    pub fn link(
        &self,
        objects: &[PathBuf],
        executable: &Path,
        options: &[String],
    ) -> Result<Command> {
        let all: Vec<_> = objects.iter().chain(&self.driver).collect();
        self.target.link(&all, executable)?;
        let mut qemu = self.target.qemu();
        qemu.args(options).arg(executable).args(&self.script);
        Ok(qemu)
    }

    /// How many instructions, or packets, the job takes with these objects.
    pub fn count(&self, objects: &[PathBuf], executable: &Path) -> Result<f64> {
        let source = drivers().join("count.c");
        let plugin = cache::entry(
            &format!("qemu/{}/count.so", cache::digest(fs::read(&source)?)),
            |out| command!("clang-22", "-O2", "-shared", "-fPIC", &source, "-o", out).run(),
        )?;
        let options = ["-plugin".into(), plugin.display().to_string()];
        let output = self.link(objects, executable, &options)?.attempt(b"")?;
        let report = String::from_utf8_lossy(&output.stderr);
        let count = report
            .trim()
            .strip_prefix("executed ")
            .filter(|_| output.status.success());
        Ok(count
            .with_context(|| format!("{} failed: {report}", executable.display()))?
            .parse()?)
    }
}
