//! States what has to be proved as queries: assumptions, and the ways in which the claim can fail.

mod compare;
pub mod means;
pub mod rule;
pub mod story;
pub mod swap;

use isagen_gen::select::Type;

use crate::execute::{Machine, Obstacle};
use crate::term::{NARROW, Term, Terms};
use story::{Line, Story};

/// A way in which a claim can fail.
pub struct Failure {
    /// The condition under which it does.
    pub happens: Term,
    /// What is wrong then, such as "it gives another value".
    pub summary: String,
    /// The values that show it.
    pub detail: Line,
}

/// The question whether a claim can fail while its assumptions hold.
pub struct Query {
    pub terms: Terms,
    pub assumptions: Vec<Term>,
    pub failures: Vec<Failure>,
    /// The condition that any of the failures happens.
    pub wrong: Term,
    pub story: Story,
    /// Whether a failure may be one that cannot really happen.
    pub is_approximate: bool,
}

impl Query {
    /// The query about what has been run on `machine`, unless something stood in the way.
    fn new(machine: Machine, failures: Vec<Failure>, mut story: Story) -> Result<Self, Obstacle> {
        if machine.terms.is_too_wide.get() {
            machine.give_up(format!("it computes with more than {NARROW} bits at once"));
        }
        if let Some(obstacle) = machine.obstacle.take() {
            return Err(obstacle);
        }
        let registers = &machine.model.registers;
        let initial = machine.initial.take().into_iter();
        story
            .state
            .extend(initial.map(|(it, value)| (registers[it.index()].text.clone(), value)));
        story.state.push(("pc".to_owned(), machine.start));
        Ok(Self {
            wrong: machine.terms.any(failures.iter().map(|it| it.happens)),
            assumptions: machine.assumptions.take(),
            is_approximate: machine.is_approximate.get(),
            terms: machine.terms,
            failures,
            story,
        })
    }
}

/// Whether `ty` is the type of operators that give no value.
fn is_void(ty: &Type) -> bool {
    ty.name == "void"
}
