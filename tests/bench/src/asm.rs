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
    ("hexagon", || HEXAGON.largest(Program::Sqlite, &[])),
    ("hexagon-lua", || HEXAGON.largest(Program::Lua, &["-O0"])),
    ("riscv", || RISCV.largest(Program::Sqlite, &[])),
    ("riscv-debug", || RISCV.largest(Program::Sqlite, &["-g"])),
    ("riscv-lua", || RISCV.largest(Program::Lua, &["-fno-pic"])),
    ("one-line", one_line),
];

struct Peer {
    isa: &'static str,
    target: Target,
    llvm: [&'static str; 2],
    /// The goals of `asm`: times as fast, and a share of the memory.
    goals: (f64, Option<f64>),
}

const HEXAGON: Peer = Peer {
    isa: "hexagon",
    target: Target::Hexagon,
    llvm: ["-triple=hexagon", "-mcpu=hexagonv68"],
    goals: (40.0, Some(0.5)),
};

const RISCV: Peer = Peer {
    isa: "riscv",
    target: Target::Riscv64,
    llvm: ["-triple=riscv64", "-mattr=+m,+a,+f,+d,+c,-relax"],
    goals: (5.0, None),
};

impl Peer {
    /// Assembles and lists the largest file of `program`.
    fn largest(&self, program: Program, flags: &[&str]) -> Result<()> {
        let sources = program.compile(self.target, Emit::Assembly, flags)?;
        let length = |path: &&_| fs::metadata(path).map_or(0, |it| it.len());
        let source = sources.iter().max_by_key(length).context("no assembly")?;
        let folder = scratch(&format!("bench-asm-{}", self.isa))?;
        let object = folder.join("llvm.o");
        let what = format!("{}, {} KB of it", program.name(), length(&source) / 1000);

        let mut ours = command!(isagen_release()?, "asm", "--isa", self.isa, source);
        ours.arg("-o").arg(folder.join("ours.o"));
        let mut theirs = command!("llvm-mc-22", "-filetype=obj", source, "-o", object);
        theirs.args(self.llvm);
        let [ours, theirs] = side_by_side(4, [&ours, &theirs])?;
        processes(
            &format!("asm on {what}"),
            ours,
            ("llvm-mc-22", theirs),
            self.goals.0,
        );
        if let Some(goal) = self.goals.1 {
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
        processes("disasm", ours, ("llvm-objdump-22", theirs), 10.0);
        Ok(())
    }
}

fn one_line() -> Result<()> {
    let path = scratch("bench-one-line")?.join("line.s");
    for (isa, line) in [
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
