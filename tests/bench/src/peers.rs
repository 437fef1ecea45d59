//! What the comparisons with other Rust libraries share.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use isagen_harness::corpus::{Emit, Program};
use isagen_harness::cross::Target;
use isagen_harness::process::Run;
use isagen_harness::{command, measure, workspace};

/// The command that builds and runs the crate `tests/bench/NAME`, which is not in the workspace.
pub fn outside_workspace(name: &str) -> Command {
    let mut cargo = workspace::cargo();
    cargo.args(["run", "-q", "--release"]);
    cargo.arg(format!("--manifest-path=tests/bench/{name}/Cargo.toml"));
    cargo.arg("--target-dir").arg(workspace::target()).arg("--");
    cargo
}

/// A file of SQLite's code for `target`, and nothing else.
pub fn sqlite_code(target: Target) -> Result<PathBuf> {
    let source = Program::Sqlite.compile(target, Emit::Assembly, &[])?;
    let folder = workspace::scratch(&format!("{}/decode", target.isa()))?;
    let (object, code) = (folder.join("sqlite.o"), folder.join("sqlite.bin"));
    let mut assemble = target.llvm_mc();
    assemble.arg(&source[0]).arg("-o").arg(&object).run()?;
    command!("llvm-objcopy-22", "-Obinary", "-j.text", object, code).run()?;
    Ok(code)
}

/// The instructions in a block that a benchmark of emitting writes.
pub const BLOCK: usize = 14;
/// The blocks that each round emits, in all.
pub const BLOCKS: usize = 715 * 20;
/// The sizes of the functions that are emitted, in blocks.
pub const FUNCTIONS: [usize; 2] = [1, 715];

/// The nanoseconds an instruction that `function` takes. It emits one function of `blocks` blocks,
/// each with the operands of one of the `choices`.
pub fn time_emitting<Choice>(
    choices: &[Choice],
    blocks: usize,
    mut function: impl FnMut(&[Choice]) -> Result<usize>,
) -> Result<f64> {
    const ROUNDS: u32 = 40;
    function(&choices[..blocks])?;
    let all = || {
        choices
            .chunks(blocks)
            .flat_map(&mut function)
            .sum::<usize>()
    };
    Ok(measure::seconds(ROUNDS, all)? * 1e9 / (BLOCK * BLOCKS) as f64)
}
