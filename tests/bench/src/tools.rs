//! The author's tools on all of Hexagon.

use anyhow::Result;
use isagen_harness::command;
use isagen_harness::measure::side_by_side;
use isagen_harness::report::{Goal, figure};
use isagen_harness::workspace::{isagen_release, root, scratch};

pub const BENCHES: &[crate::Bench] = &[("hexagon", hexagon)];

fn hexagon() -> Result<()> {
    let (isagen, site) = (isagen_release()?, scratch("bench-doc")?);
    let description = root().join("descriptions/hexagon/hexagon.isa");
    let check = command!(isagen, "check", description, "--no-select", "--no-prove");
    let whole = command!(isagen, "check", description, "--no-prove");
    let doc = command!(isagen, "doc", "--isa", description, "-o", site);
    let [check, whole, doc] = side_by_side(3, [&check, &whole, &doc])?;
    figure(
        "check, automata and proofs aside",
        check.seconds,
        "s",
        Goal::AtMost(0.5),
    );
    figure("check, proofs aside", whole.seconds, "s", Goal::AtMost(1.0));
    figure("doc", doc.seconds, "s", Goal::AtMost(2.0));
    Ok(())
}
