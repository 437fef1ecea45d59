//! Hexagon's packets against llvm-mc. The checks link the library, so they are a program of their
//! own: see `src/bin/hexagon`.

use anyhow::Result;
use xtask::process::Run;
use xtask::workspace;

use super::Options;

pub const CHECKS: &[super::Check] = &[
    ("vectors", |options| run("vectors", options)),
    ("zlib", |options| run("zlib", options)),
    ("random-text", |options| run("random-text", options)),
    ("random-words", |options| run("random-words", options)),
    ("random-source", |options| run("random-source", options)),
];

fn run(check: &str, options: &Options) -> Result<String> {
    let mut program = xtask::command!(workspace::program("hexagon", "dev")?, check);
    // It runs the command too, and should not build that again.
    program.env("ISAGEN", workspace::isagen()?);
    program.args(options.quick.then_some("--quick"));
    Ok(program.text()?.trim().to_owned())
}
