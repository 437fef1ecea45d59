//! `cargo xtask conform`: checks against outside tools.
//!
//! Each target has a folder, and the other areas check what all targets share.
//! The public modules are those that the benchmarks or the other programs use too.

mod aarch64;
mod asm;
mod backend;
mod generator;
pub mod hexagon;
mod install;
mod machines;
mod mos6502;
mod prove;
mod released;
mod riscv;
pub mod run;
pub mod sass;
mod select;
mod tools;

use std::time::Instant;

use anyhow::{Result, ensure};
use isagen_harness::jobs;

use sass::kernels;

/// How much to check.
#[derive(clap::Args)]
pub struct Options {
    /// Checks a sample, in under a minute for each area.
    #[arg(long)]
    pub quick: bool,
    /// Adds the corpora that take hundreds of megabytes.
    #[arg(long, conflicts_with = "quick")]
    pub large: bool,
}

impl Options {
    /// The number of cases to try in this mode.
    fn count(&self, quick: usize, full: usize) -> usize {
        if self.quick { quick } else { full }
    }
}

/// A named check. It returns a line that says what agreed, or an error that says what did not.
pub type Check = (&'static str, fn(&Options) -> Result<String>);

/// Runs the checks that `names` ask for, or all, and prints a line for each.
pub fn run(names: &[String], options: &Options) -> Result<()> {
    let areas = [
        ("aarch64", aarch64::CHECKS),
        ("asm", asm::CHECKS),
        ("backend", backend::CHECKS),
        ("generator", generator::CHECKS),
        ("hexagon", hexagon::CHECKS),
        ("kernels", kernels::CHECKS),
        ("machines", machines::CHECKS),
        ("mos6502", mos6502::CHECKS),
        ("prove", prove::CHECKS),
        ("riscv", riscv::CHECKS),
        ("run", run::CHECKS),
        ("sass", sass::CHECKS),
        ("select", select::CHECKS),
        ("tools", tools::CHECKS),
    ];
    let mut areas = Vec::from(areas);
    if !options.quick {
        // The first builds everything again, and the second needs a clone with its history.
        areas.extend([("install", install::CHECKS), ("released", released::CHECKS)]);
    }
    let asked = names.iter().any(|name| name == "kernels/gpu");
    areas.extend(asked.then_some(("kernels", kernels::ON_REQUEST)));
    let checks = jobs::choose(&areas, names)?;
    let mut failed = 0;
    for (name, check) in &checks {
        let start = Instant::now();
        match check(options) {
            Ok(summary) => println!("ok     {name}: {summary} ({:.1?})", start.elapsed()),
            Err(error) => {
                println!("FAILED {name}: {error:#}");
                failed += 1;
            }
        }
    }
    println!("conform: {} passed, {failed} failed", checks.len() - failed);
    ensure!(failed == 0, "isagen and the outside tools disagree");
    Ok(())
}
