//! The commands on compilers' output, beside llvm-mc and llvm-objdump.

use std::fs;

use anyhow::{Context, Result};
use isagen_harness::command;
use isagen_harness::corpus::{Emit, Program};
use isagen_harness::cross::Target;
use isagen_harness::measure::side_by_side;
use isagen_harness::report::{Goal, figure, processes, size};
use isagen_harness::workspace::{isagen_release, scratch};

pub const BENCHES: &[crate::Bench] = &[
    ("aarch64", || AARCH64.largest(Program::Sqlite, &[])),
    ("aarch64-debug", || {
        AARCH64.largest(Program::Sqlite, &["-g", "-fPIC"])
    }),
    ("hexagon", || HEXAGON.largest(Program::Sqlite, &[])),
    ("hexagon-lua", || HEXAGON.largest(Program::Lua, &["-O0"])),
    ("riscv", || RISCV.largest(Program::Sqlite, &[])),
    ("riscv-debug", || RISCV.largest(Program::Sqlite, &["-g"])),
    ("riscv-lua", || RISCV.largest(Program::Lua, &["-fno-pic"])),
    ("one-line", one_line),
];

/// A target, and what `isagen asm` aims at beside llvm-mc.
struct Goals {
    target: Target,
    times_as_fast: f64,
    share_of_memory: Option<f64>,
    /// How many times as fast as llvm-objdump `isagen disasm` is to be.
    listing: f64,
}

const AARCH64: Goals = Goals {
    target: Target::Aarch64,
    times_as_fast: 8.0,
    share_of_memory: None,
    listing: 20.0,
};

const HEXAGON: Goals = Goals {
    target: Target::Hexagon,
    times_as_fast: 40.0,
    share_of_memory: Some(0.5),
    listing: 10.0,
};

const RISCV: Goals = Goals {
    target: Target::Riscv64,
    times_as_fast: 5.0,
    share_of_memory: None,
    listing: 10.0,
};

impl Goals {
    /// Assembles and lists the largest file of `program`.
    fn largest(&self, program: Program, flags: &[&str]) -> Result<()> {
        let sources = program.compile(self.target, Emit::Assembly, flags)?;
        let length = |path: &&_| fs::metadata(path).map_or(0, |it| it.len());
        let source = sources.iter().max_by_key(length).context("no assembly")?;
        let isa = self.target.isa();
        let folder = scratch(&format!("bench-asm-{isa}"))?;
        let object = folder.join("llvm.o");
        let what = format!("{}, {} KB of it", program.name(), length(&source) / 1000);

        let mut ours = command!(isagen_release()?, "asm", "--isa", isa, source);
        ours.arg("-o").arg(folder.join("ours.o"));
        let mut theirs = self.target.llvm_mc();
        theirs.arg(source).arg("-o").arg(&object);
        let [ours, theirs] = side_by_side(4, [&ours, &theirs])?;
        processes(
            &format!("asm on {what}"),
            ours,
            ("llvm-mc-22", theirs),
            self.times_as_fast,
        );
        if let Some(goal) = self.share_of_memory {
            size(
                "its memory",
                "MB",
                ours.megabytes,
                ("llvm-mc-22", theirs.megabytes),
                goal,
            );
        }

        let ours = command!(isagen_release()?, "disasm", object);
        let theirs = command!("llvm-objdump-22", "-d", object);
        let [ours, theirs] = side_by_side(5, [&ours, &theirs])?;
        processes("disasm", ours, ("llvm-objdump-22", theirs), self.listing);
        Ok(())
    }
}

fn one_line() -> Result<()> {
    let path = scratch("bench-one-line")?.join("line.s");
    for (isa, line) in [
        ("aarch64", "add x0, x0, #1"),
        ("hexagon", "r1:0 = add(r3:2,r5:4,p1):carry"),
        ("riscv", "addi a0, a0, 1"),
        ("sass", "IADD3 R1, R2, R3, RZ"),
    ] {
        fs::write(&path, line)?;
        let [used] = side_by_side(
            20,
            [&command!(isagen_release()?, "asm", "--isa", isa, path)],
        )?;
        figure(isa, used.seconds * 1e3, "ms", Goal::AtMost(5.0));
    }
    Ok(())
}
