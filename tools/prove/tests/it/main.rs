//! Proofs and suggestions, on a small machine and on the shipped targets.

mod evaluator;
mod shipped;
mod suggest;
mod verdicts;

use isagen_gen::{Description, Options};

/// A machine of 32 bits, with an IR of one type and no operators yet.
const MACHINE: &str = include_str!("machine.isa");

/// [`MACHINE`] with `more` at its end.
fn machine(more: &str) -> Description {
    Description::parse(
        "machine.isa",
        &[MACHINE, more].concat(),
        &Options::default(),
    )
    .unwrap()
}
