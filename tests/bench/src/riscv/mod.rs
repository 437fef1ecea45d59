//! RISC-V's library beside hand-written decoders and dynasm-rs, and the start-up of `--isa FILE`.

mod decode;
mod emit;

use std::fs;

use anyhow::Result;
use isagen_harness::cross::Target;
use isagen_harness::report::{self, Goal};
use isagen_harness::{command, measure, workspace};

pub const BENCHES: &[crate::Bench] = &[
    ("decode", decode),
    ("emit", emit::emit),
    ("start-up", start_up),
];

fn decode() -> Result<()> {
    let code = crate::peers::sqlite_code(Target::Riscv64)?;
    decode::decode(&fs::read(code)?)
}

fn start_up() -> Result<()> {
    let line = workspace::scratch("riscv/start-up")?.join("line.s");
    fs::write(&line, "addi a0, a0, 1\n")?;
    let description = workspace::root().join("descriptions/riscv/riscv.isa");
    let isagen = workspace::isagen_release()?;
    let [used] = measure::side_by_side(10, [&command!(isagen, "asm", "--isa", description, line)])?;
    let what = "one line with --isa riscv.isa";
    report::figure(what, used.seconds * 1e3, "ms", Goal::AtMost(50.0));
    Ok(())
}
