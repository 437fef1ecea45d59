//! clang's output for a C program gives llvm-mc's object, links, and runs to the right result.

use std::fs;

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use super::Machine;
use crate::Options;
use crate::asm::objects;

/// What the program's `main` gives if all its parts are right.
const RIGHT: i32 = 42;

pub fn check(machine: &Machine, _: &Options) -> Result<String> {
    let program = workspace::root().join("tests/drivers/machines.c");
    let mut tally = Tally::default();
    for level in ["-O0", "-O1", "-O2", "-Os"] {
        let folder = workspace::scratch(&format!("machines/{}{level}", machine.name))?;
        let names = ["main.s", "ours.o", "theirs.o", "start.o", "program"];
        let [source, ours, theirs, start, linked] = names.map(|it| folder.join(it));
        let mut clang = command!(
            "clang-22",
            "-S",
            "-ffreestanding",
            level,
            program,
            "-o",
            source
        );
        clang.arg(format!("--target={}", machine.triple));
        clang.args(machine.compiler_flags).run()?;
        machine.assemble_with_both(&source, &ours, &theirs)?;
        tally.succeeds(level, objects::compare_code(&ours, &theirs));

        let text = format!(
            "{}.globl _start\n_start:\n{}",
            machine.prologue, machine.start
        );
        fs::write(
            &start,
            machine
                .isagen("asm")?
                .args(["-", "-o-"])
                .pipe(text.as_bytes())?,
        )?;
        // Low addresses suit all three machines. MIPS reaches its small data from `_gp`.
        command!(
            "ld.lld-22",
            "--nmagic",
            "-e_start",
            "--defsym=_gp=0x8000",
            "--image-base=0x1000",
            start,
            ours,
            "-o",
            linked
        )
        .run()?;
        let mut run = machine.isagen("run")?;
        let output = run.args(["--limit", "1000000"]).arg(linked).attempt(b"")?;
        let ending = (output.status.code(), String::from_utf8(output.stderr)?);
        tally.equal(
            format_args!("{level}: the run"),
            ending,
            (Some(RIGHT), String::new()),
        );
    }
    tally.finish("objects and runs")
}
