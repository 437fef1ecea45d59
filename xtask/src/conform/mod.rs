//! `cargo xtask conform`: checks against outside tools, by area.

mod asm;
mod backend;
mod generator;
mod hexagon;
mod install;
pub mod kernels;
mod riscv;
pub mod sass;
mod select;
mod tools;

use std::time::Instant;

use anyhow::{Result, ensure};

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

/// A named check. It returns a line that says what agreed, or an error that says what did not.
pub type Check = (&'static str, fn(&Options) -> Result<String>);

pub fn run(names: &[String], options: &Options) -> Result<()> {
    let areas = [
        ("asm", asm::CHECKS),
        ("backend", backend::CHECKS),
        ("generator", generator::CHECKS),
        ("hexagon", hexagon::CHECKS),
        ("kernels", kernels::CHECKS),
        ("riscv", riscv::CHECKS),
        ("sass", sass::CHECKS),
        ("select", select::CHECKS),
        ("tools", tools::CHECKS),
    ];
    let mut areas = Vec::from(areas);
    // Each of these builds everything again.
    areas.extend((!options.quick).then_some(("install", install::CHECKS)));
    for (area, checks) in [("kernels", kernels::ON_REQUEST), ("sass", sass::ON_REQUEST)] {
        let asked = names.contains(&format!("{area}/gpu"));
        areas.extend(asked.then_some((area, checks)));
    }
    let checks = crate::choose(&areas, names)?;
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
