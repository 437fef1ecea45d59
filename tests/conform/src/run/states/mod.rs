//! What each instruction does, against qemu: both run the same code from the same seeded states.
//!
//! isagen runs a case first, with memory that comes into being as it is touched. The driver under
//! qemu is then given those blocks at the same addresses, so no addressing mode needs any care.

mod aarch64;
mod code;
pub mod command;
mod compare;
mod condition;
mod explain;
mod listed;
mod machine;
mod ours;
mod page;
mod qemu;
mod state;
mod values;
mod verdict;

use std::path::Path;

use anyhow::{Result, ensure};
use isagen_gen::Description;
use isagen_harness::workspace;
use isagen_runtime::FormId;

use compare::Comparison;
use listed::Entry;
use machine::{Kind, Machine};
use verdict::Verdict;

pub use page::check as check_page;

/// The folder of the lists, from the top of the checkout.
const LISTED: &str = "tests/conform/src/run/listed";

fn load(path: &Path) -> Result<Description> {
    Ok(Description::load(path, &Default::default())?)
}

/// The shipped description with this name, and its lists.
fn shipped(isa: &str) -> Result<(Description, Vec<Entry>)> {
    let root = workspace::root();
    let description = load(&root.join(format!("descriptions/{isa}/{isa}.isa")))?;
    Ok((description, listed::read(&root.join(LISTED), isa)?))
}

/// Every form of `isa` that qemu's CPUs have gives qemu's results from `count` states, or is listed.
/// With `is_full`, each listed fault has to show.
pub fn check_forms(isa: &str, count: usize, is_full: bool) -> Result<String> {
    let (description, listed) = shipped(isa)?;
    let (mut summaries, mut wrong, mut all) = (Vec::new(), Vec::new(), Vec::new());
    for &kind in Kind::all_of(isa)? {
        let machine = Machine::new(kind, &description)?;
        let forms = Vec::<FormId>::from_iter(machine.forms());
        let verdict = Verdict::of(&mut Comparison::new(&machine, &listed)?, &forms, count)?;
        ensure!(verdict.agree > 0, "no form was compared");
        summaries.push(format!("{}: {}", kind.name(), verdict.summary()));
        let lacking = verdict.without_behaviour.iter();
        wrong.extend(lacking.map(|name| format!("{name} has no behaviour, and is not listed")));
        wrong.extend(
            verdict
                .wrong
                .iter()
                .map(|it| format!("{}: {it}", kind.name())),
        );
        all.extend(
            forms
                .iter()
                .map(|&it| description.model.form(it).name.as_str()),
        );
    }
    wrong.extend(verdict::stale(
        &listed,
        &all,
        if is_full { &all } else { &[] },
    ));
    let count = wrong.len();
    wrong.truncate(20);
    ensure!(
        count == 0,
        "{count} things are wrong:\n  {}",
        wrong.join("\n  ")
    );
    Ok(summaries.join("\n         "))
}

/// `count` random legal Hexagon packets give qemu's results. With `is_full`, each listed fault that
/// takes two instructions has to show.
pub fn check_packets(count: usize, is_full: bool) -> Result<String> {
    let (description, listed) = shipped("hexagon")?;
    let machine = Machine::new(Kind::Hexagon, &description)?;
    let mut comparison = Comparison::new(&machine, &listed)?;
    comparison.most_shown = 10;
    let score = comparison.packets(count, &Vec::from_iter(machine.forms()))?;
    ensure!(
        score.differ == 0 && score.compared() == count,
        verdict::complaint(&score, count)
    );
    let summary = score.summary_of_packets();
    ensure!(
        score.excused <= count / 20,
        "too many are excused: {summary}"
    );
    ensure!(
        score.unfit <= count / 2,
        "too many could not be run: {summary}"
    );
    let is_covered = score.traits.values().all(|&it| it > count / 1000);
    ensure!(is_covered, "some kind of packet is too rare: {summary}");
    for entry in listed.iter().filter(|it| is_full && it.is_of_packets()) {
        ensure!(
            entry.uses.get() != 0,
            "{}: this fault has excused nothing",
            entry.place
        );
    }
    Ok(summary)
}
