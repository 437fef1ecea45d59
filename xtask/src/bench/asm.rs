//! The commands on SQLite, beside llvm-mc and llvm-objdump.

use anyhow::Result;
use xtask::command;
use xtask::corpus::{Emit, Program};
use xtask::cross::Target;
use xtask::measure::side_by_side;
use xtask::report::{processes, size};
use xtask::workspace::{isagen_release, scratch};

pub const BENCHES: &[super::Bench] = &[
    ("hexagon", || {
        let llvm = ["-triple=hexagon", "-mcpu=hexagonv68"];
        sqlite("hexagon", Target::Hexagon, llvm, 40.0, Some(0.5))
    }),
    ("riscv", || {
        let llvm = ["-triple=riscv64", "-mattr=+m,+a,+f,+d,+c,-relax"];
        sqlite("riscv", Target::Riscv64, llvm, 5.0, None)
    }),
];

fn sqlite(
    isa: &str,
    target: Target,
    llvm: [&str; 2],
    speed: f64,
    memory: Option<f64>,
) -> Result<()> {
    let source = &Program::Sqlite.compile(target, Emit::Assembly, &[])?[0];
    let folder = scratch(&format!("bench-asm-{isa}"))?;
    let object = folder.join("llvm.o");

    let ours = command!(
        isagen_release()?,
        "asm",
        "--isa",
        isa,
        source,
        "-o",
        folder.join("ours.o")
    );
    let theirs = command!(
        "llvm-mc-22",
        llvm[0],
        llvm[1],
        "-filetype=obj",
        source,
        "-o",
        object
    );
    let [ours, theirs] = side_by_side(3, [&ours, &theirs])?;
    processes("asm on SQLite", ours, ("llvm-mc-22", theirs), speed);
    if let Some(goal) = memory {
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
    processes("disasm on SQLite", ours, ("llvm-objdump-22", theirs), 10.0);
    Ok(())
}
