//! Checks of the `prove` area: the prover against z3, and the rules that `isagen suggest` writes.

mod mistakes;
mod suggested;
mod z3;

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use isagen_gen::{Description, Options};
use isagen_harness::workspace;
use isagen_prove::{Claim, Prover};

use z3::Agreement;

pub const CHECKS: &[crate::Check] = &[
    ("z3", shipped),
    ("mistakes", mistakes::check),
    ("suggest", suggested::check),
];

const TARGETS: [&str; 4] = ["aarch64", "hexagon", "riscv", "sass"];

/// Reads the shipped description of `target`, with `more` at its end.
fn load(target: &str, more: &str) -> Result<Result<Description, Box<isagen_gen::Failure>>> {
    let path = workspace::root().join(format!("descriptions/{target}/{target}.isa"));
    let options = Options {
        base: workspace::root(),
        ..Options::default()
    };
    let text = fs::read_to_string(&path)? + more;
    Ok(Description::parse(path, &text, &options))
}

/// z3 gives the prover's answer to each query about the shipped descriptions that it can decide.
fn shipped(options: &crate::Options) -> Result<String> {
    let (mut agreement, mut seen) = (Agreement::new(options), BTreeSet::new());
    for target in TARGETS {
        let description = load(target, "")??;
        let (model, mut prover) = (
            &description.model,
            Prover::new(&description.model).with_scripts(),
        );
        for claim in Claim::all(model).into_iter().step_by(options.count(40, 1)) {
            let place = description.sources.locate(claim.place(model));
            let scripts = prover.prove(claim).into_iter().flat_map(|it| it.scripts);
            for script in scripts.filter(|it| seen.insert(it.text.clone())) {
                agreement.ask(&place, &script)?;
            }
        }
    }
    agreement.finish()
}
