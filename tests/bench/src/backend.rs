//! Benchmarks of the `backend` area: `isagen compile` beside llc.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isagen_harness::backend::{self, TARGETS, Workload, text_size};
use isagen_harness::corpus::Program;
use isagen_harness::cross::Target;
use isagen_harness::measure::{self, Usage};
use isagen_harness::process::Run;
use isagen_harness::report::{self, Goal};
use isagen_harness::workspace::{isagen_release, scratch};
use isagen_harness::{cache, command};

pub const BENCHES: &[crate::Bench] = &[
    ("speed", speed),
    ("selection", selection),
    ("code", code),
    ("growth", growth),
];

const PROGRAMS: [Program; 2] = [Program::Lua, Program::Sqlite];

/// A program as one module, so that neither compiler's start-up counts many times.
fn whole(program: Program, target: Target) -> Result<PathBuf> {
    let modules = Workload::new(program, target, &[])?.modules;
    if let [only] = &modules[..] {
        return Ok(only.clone());
    }
    let name = format!(
        "ir/{}/{}/{}.ll",
        target.name(),
        cache::digest(&modules),
        program.name()
    );
    cache::entry(&name, |out| {
        command!("llvm-link-22", "-S", "-o", out)
            .args(&modules)
            .run()
    })
}

/// Calls `bench` for each program on each target, with a name for that pair.
fn each(mut bench: impl FnMut(&str, Program, Target) -> Result<()>) -> Result<()> {
    let mut cases = TARGETS
        .into_iter()
        .flat_map(|target| PROGRAMS.map(|program| (program, target)));
    cases.try_for_each(|(program, target)| {
        bench(
            &format!("{} for {}", program.name(), target.name()),
            program,
            target,
        )
    })
}

/// The time and memory of a whole compilation, beside `llc -O0`.
fn speed() -> Result<()> {
    let object = scratch("backend-bench")?.join("out.o");
    each(|what, program, target| {
        let mut commands = [
            backend::isagen(isagen_release()?, target),
            backend::llc(target, "-O0"),
        ];
        for command in &mut commands {
            command.arg(whole(program, target)?).arg("-o").arg(&object);
        }
        let rounds = if program == Program::Sqlite { 1 } else { 2 };
        let [ours, theirs] = measure::side_by_side(rounds, commands.each_ref())?;
        report::speed(
            what,
            "s",
            ours.seconds,
            ("llc-22 -O0", theirs.seconds),
            10.0,
        );
        report::size(
            "memory",
            "MB",
            ours.megabytes,
            ("llc-22 -O0", theirs.megabytes),
            0.5,
        );
        Ok(())
    })
}

/// llc's CPU time in selection: a plain run's, less that of the passes that `-time-passes` shows
/// besides `passes`. Timing the selector itself would inflate it.
fn llc_selection(target: Target, module: &Path, flags: &[&str], passes: &[&str]) -> Result<f64> {
    let mut llc = backend::llc(target, "-O0");
    llc.args(flags)
        .arg(module)
        .arg("-o")
        .arg(scratch("backend-bench")?.join("out.o"));
    let Usage { seconds, .. } = measure::usage(&llc)?;
    let timed = String::from_utf8(llc.arg("-time-passes").attempt(b"")?.stderr)?;
    let (mut counted, mut others) = (false, 0.0);
    for line in timed.lines() {
        let (figures, name) = line.rsplit_once("%)").unwrap_or(("", line));
        // Each column is a time and its share, as in `0.0100 ( 25.0%)`.
        let columns = figures
            .split("%)")
            .filter_map(|column| column.split_whitespace().next());
        let figures: Vec<f64> = columns.filter_map(|time| time.parse().ok()).collect();
        if line.contains("Pass execution timing report") || line.contains("LLVM IR Parsing") {
            counted = true;
        } else if name.trim() == "Total" {
            counted = false;
        } else if let ([.., cpu, _wall], true) = (
            &figures[..],
            counted && !passes.iter().any(|it| name.contains(it)),
        ) {
            others += cpu;
        }
    }
    Ok(seconds - others)
}

/// The time of selection alone, beside llc's two selectors.
fn selection() -> Result<()> {
    each(|what, program, target| {
        let (module, object) = (
            whole(program, target)?,
            scratch("backend-bench")?.join("out.o"),
        );
        let mut ours = f64::MAX;
        for _ in 0..5 {
            let mut compile = backend::isagen(isagen_release()?, target);
            let times = String::from_utf8(
                compile
                    .arg("--times")
                    .arg(&module)
                    .arg("-o")
                    .arg(&object)
                    .attempt(b"")?
                    .stderr,
            )?;
            let line = times
                .lines()
                .find_map(|line| line.strip_prefix("select"))
                .context("no time for selection")?;
            ours = ours.min(line.trim_end_matches('s').trim().parse()?);
        }
        let dag = llc_selection(
            target,
            &module,
            &["-global-isel=0"],
            &["Instruction Selection"],
        )?;
        report::speed(what, "s", ours, ("SelectionDAG", dag), 40.0);
        if target != Target::HexagonMusl {
            let passes = [
                "IRTranslator",
                "Legalizer",
                "RegBankSelect",
                "InstructionSelect",
                "Combiner",
                "Instruction Selection",
            ];
            report::speed(
                what,
                "s",
                ours,
                (
                    "GlobalISel",
                    llc_selection(target, &module, &["-global-isel"], &passes)?,
                ),
                10.0,
            );
        }
        Ok(())
    })
}

/// The size of the code and the instructions that it executes, beside `llc -O2`.
fn code() -> Result<()> {
    each(|what, program, target| {
        let (workload, folder) = (
            Workload::new(program, target, &[])?,
            scratch("backend-bench")?,
        );
        let ours = workload.ours(isagen_release()?, &folder)?;
        let theirs = workload.theirs("-O2")?;
        let (size, count, unit) = match target {
            Target::Aarch64 => (1.15, 1.2, "M instructions"),
            Target::Riscv64 => (1.25, 1.3, "M instructions"),
            _ => (1.3, 1.5, "M packets"),
        };
        report::size(
            what,
            "kB",
            text_size(&ours)? / 1e3,
            ("llc-22 -O2", text_size(&theirs)? / 1e3),
            size,
        );
        let [ours, theirs] = [(ours, "ours"), (theirs, "theirs")]
            .map(|(objects, name)| workload.count(&objects, &folder.join(name)));
        report::size(
            "executed",
            unit,
            ours? / 1e6,
            ("llc-22 -O2", theirs? / 1e6),
            count,
        );
        Ok(())
    })
}

/// One function of about `size` instructions: branches, phis, calls and values that live long.
fn long_function(size: usize) -> Result<String> {
    let mut text = String::from("declare i32 @g(i32)\ndefine i32 @f(ptr %p, i32 %x0) {\nb0:\n");
    let steps = size / 10;
    for n in 0..steps {
        let (next, old) = (n + 1, n.saturating_sub(40));
        writeln!(
            text,
            "%q{n} = getelementptr i32, ptr %p, i32 {}\n%v{n} = load i32, ptr %q{n}",
            n % 400
        )?;
        writeln!(
            text,
            "%s{n} = add i32 %v{n}, %v{old}\n%c{n} = icmp slt i32 %s{n}, %x{n}"
        )?;
        writeln!(
            text,
            "br i1 %c{n}, label %t{n}, label %b{next}\nt{n}:\n%r{n} = call i32 @g(i32 %s{n})"
        )?;
        writeln!(
            text,
            "%y{n} = xor i32 %r{n}, %x{n}\nstore i32 %y{n}, ptr %q{n}\nbr label %b{next}"
        )?;
        writeln!(
            text,
            "b{next}:\n%x{next} = phi i32 [%x{n}, %b{n}], [%y{n}, %t{n}]"
        )?;
    }
    Ok(text + &format!("ret i32 %x{steps}\n}}\n"))
}

/// How the time grows with a function's length.
fn growth() -> Result<()> {
    let folder = scratch("backend-bench")?;
    for target in TARGETS {
        let mut seconds = Vec::new();
        for size in [10, 25_000, 100_000] {
            let module = folder.join("long.ll");
            fs::write(&module, long_function(size)?)?;
            let mut compile = backend::isagen(isagen_release()?, target);
            compile.arg(&module).arg("-o").arg(folder.join("long.o"));
            seconds.push(measure::side_by_side(5, [&compile])?[0].seconds);
        }
        let what = format!(
            "100,000 instructions in one function for {}, {:.3} s",
            target.name(),
            seconds[2]
        );
        let growth = (seconds[2] - seconds[0]) / (seconds[1] - seconds[0]);
        report::figure(&what, growth, "times as long as 25,000", Goal::AtMost(5.0));
    }
    Ok(())
}
