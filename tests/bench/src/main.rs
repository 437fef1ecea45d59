//! `cargo xtask bench`: speed and size beside the peers, by area.

mod aarch64;
mod asm;
mod backend;
mod builder;
mod generator;
mod hexagon;
mod peers;
mod prove;
mod riscv;
mod run;
mod sass;
mod scale;
mod select;
mod tools;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use isagen_harness::{jobs, measure, report};

use sass::kernels;

/// Measures a release build beside its peers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// An area, or one benchmark as AREA/BENCHMARK. The default is everything.
    names: Vec<String>,
    /// Takes the names for a command to measure: see `measure::usage`.
    #[arg(long, hide = true)]
    launch: bool,
}

/// A named benchmark. It prints its figures through `report`; a missed goal is not an error.
pub type Bench = (&'static str, fn() -> Result<()>);

fn main() -> ExitCode {
    let Arguments { names, launch } = Arguments::parse();
    report::exit(if launch {
        measure::launch(&names)
    } else {
        run(&names)
    })
}

fn run(names: &[String]) -> Result<()> {
    let areas = [
        ("aarch64", aarch64::BENCHES),
        ("asm", asm::BENCHES),
        ("backend", backend::BENCHES),
        ("builder", builder::BENCHES),
        ("generator", generator::BENCHES),
        ("hexagon", hexagon::BENCHES),
        ("kernels", kernels::BENCHES),
        ("prove", prove::BENCHES),
        ("riscv", riscv::BENCHES),
        ("run", run::BENCHES),
        ("sass", sass::BENCHES),
        ("scale", scale::BENCHES),
        ("select", select::BENCHES),
        ("tools", tools::BENCHES),
    ];
    let mut failed = 0;
    for (name, bench) in jobs::choose(&areas, names)? {
        println!("{name}");
        if let Err(error) = bench() {
            println!("  FAILED: {error:#}");
            failed += 1;
        }
    }
    ensure!(failed == 0, "{failed} of the benchmarks did not run");
    Ok(())
}
