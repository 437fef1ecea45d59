//! `cargo xtask bench`: speed and size beside the peers, by area.

mod asm;
mod backend;
mod generator;
mod hexagon;
mod kernels;
mod riscv;
mod sass;
mod scale;
mod select;
mod tools;

use anyhow::{Result, ensure};

/// A named benchmark. It prints its figures through `report`; a missed goal is not an error.
pub type Bench = (&'static str, fn() -> Result<()>);

pub fn run(names: &[String]) -> Result<()> {
    let areas = [
        ("asm", asm::BENCHES),
        ("backend", backend::BENCHES),
        ("generator", generator::BENCHES),
        ("hexagon", hexagon::BENCHES),
        ("kernels", kernels::BENCHES),
        ("riscv", riscv::BENCHES),
        ("sass", sass::BENCHES),
        ("scale", scale::BENCHES),
        ("select", select::BENCHES),
        ("tools", tools::BENCHES),
    ];
    let mut areas = Vec::from(areas);
    let asked = names.iter().any(|name| name == "kernels/gpu");
    areas.extend(asked.then_some(("kernels", kernels::ON_REQUEST)));
    let mut failed = 0;
    for (name, bench) in crate::choose(&areas, names)? {
        println!("{name}");
        if let Err(error) = bench() {
            println!("  FAILED: {error:#}");
            failed += 1;
        }
    }
    ensure!(failed == 0, "{failed} of the benchmarks did not run");
    Ok(())
}
