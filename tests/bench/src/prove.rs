//! Benchmarks of the `prove` area: proving the shipped rules, and writing them again.

use anyhow::Result;
use isagen_harness::measure::{side_by_side, usage};
use isagen_harness::report::{Goal, figure};
use isagen_harness::workspace::isagen_release;
use isagen_harness::{command, rules};

pub const BENCHES: &[crate::Bench] = &[("rules", prove), ("suggest", suggest)];

/// `isagen prove`, with the time that it takes to read the description.
fn prove() -> Result<()> {
    for (isa, goal) in [("hexagon", 10.0), ("riscv", 3.0), ("sass", 10.0)] {
        let [used] = side_by_side(3, [&command!(isagen_release()?, "prove", "--isa", isa)])?;
        figure(isa, used.seconds, "s", Goal::AtMost(goal));
    }
    Ok(())
}

/// `isagen suggest` on a description that has lost its integer rules.
fn suggest() -> Result<()> {
    for (isa, goal) in [("hexagon", 120.0), ("riscv", 30.0)] {
        let (description, _) = rules::without_integer_rules(isa)?;
        let used = usage(&command!(
            isagen_release()?,
            "suggest",
            "--isa",
            description
        ))?;
        figure(isa, used.seconds, "s", Goal::AtMost(goal));
        println!("    peak memory: {:.0} MB", used.megabytes);
    }
    Ok(())
}
