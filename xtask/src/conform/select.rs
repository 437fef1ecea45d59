//! Every selection rule, run under qemu beside clang's code for the same tree.

use anyhow::Result;
use xtask::process::Run;
use xtask::workspace;

use super::Options;

pub const CHECKS: &[super::Check] = &[
    ("hexagon", |options| rules("hexagon", options)),
    ("riscv", |options| rules("riscv", options)),
];

fn rules(target: &str, options: &Options) -> Result<String> {
    let mut run = xtask::command!(workspace::program("rules", "dev")?, target);
    Ok(run
        .args(options.quick.then_some("--quick"))
        .text()?
        .trim_end()
        .to_owned())
}
