//! Runs instructions and meanings on terms in place of numbers.
//!
//! A [`Machine`] is the state in which a claim starts, and a [`Run`] is what some code has done to
//! it. A claim compares two runs. Both sides of a condition are run, so there is only one run for
//! all inputs.

mod classes;
mod expression;
mod instruction;
mod meaning;
mod placement;
mod state;

use std::cell::{Cell, RefCell};

use indexmap::IndexMap;
use isagen_gen::model::Model;
use isagen_gen::model::features::FeatureSet;
use isagen_runtime::{FormId, Register};

use crate::term::{Term, Terms};
pub use expression::Operand;
pub use instruction::{Argument, Symbol};
pub use meaning::Outcome;
pub use placement::{Given, Pin, stand_in};
pub use state::{Effect, EffectKind, Load, Run};

/// Why a claim cannot be stated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Something has no meaning, or one that the prover cannot work with. The text says what.
    Unknown(String),
    /// This alias expands to itself, or with `None` a function calls itself, on a number that is
    /// not known.
    Recursion(Option<FormId>),
}

/// The state in which a claim starts, and what the claim has assumed of it.
pub struct Machine<'m> {
    pub model: &'m Model,
    pub features: FeatureSet,
    pub terms: Terms,
    /// The bits in an address.
    pub address_width: u16,
    /// The address of the first instruction.
    pub start: Term,
    /// The aliases that expand to themselves, and that are taken to do what their first `means`
    /// does whatever its operands are.
    pub inductive: &'m [FormId],
    /// The first contents of each register without parts that has been read.
    pub initial: RefCell<IndexMap<Register, Term>>,
    pub assumptions: RefCell<Vec<Term>>,
    /// The first obstacle. What is worked out after it means nothing.
    pub obstacle: RefCell<Option<Obstacle>>,
    /// Whether a function that calls itself was left unexpanded.
    pub is_approximate: Cell<bool>,
    /// The registers that behaviours have compared, to see whether they are one.
    compared: RefCell<Vec<[Register; 2]>>,
    /// How many instructions and aliases have been run.
    issued: Cell<u32>,
}

impl<'m> Machine<'m> {
    pub fn new(model: &'m Model, features: FeatureSet, inductive: &'m [FormId]) -> Self {
        let inputs = isagen_gen::model::expression::Inputs {
            features: &features,
            ..Default::default()
        };
        let width = (model.expressions).evaluate(model.settings.address_width, inputs);
        let (terms, address_width) = (Terms::default(), width.unwrap_or(64).clamp(1, 64) as u16);
        Self {
            start: terms.resize(terms.variable(address_width), 64, false),
            model,
            features,
            terms,
            address_width,
            inductive,
            initial: RefCell::default(),
            assumptions: RefCell::default(),
            obstacle: RefCell::default(),
            is_approximate: Cell::new(false),
            compared: RefCell::default(),
            issued: Cell::new(0),
        }
    }

    pub fn assume(&self, condition: Term) {
        if condition != Term::TRUE {
            self.assumptions.borrow_mut().push(condition);
        }
    }

    /// Notes an obstacle, unless there is one already.
    pub fn stop(&self, obstacle: Obstacle) {
        self.obstacle.borrow_mut().get_or_insert(obstacle);
    }

    /// Notes that something has no meaning, as `reason` says.
    pub fn give_up(&self, reason: String) {
        self.stop(Obstacle::Unknown(reason));
    }

    /// An address that may be any.
    pub fn any_address(&self) -> Term {
        self.wrapped(self.terms.variable(self.address_width))
    }

    /// The 64-bit `address` without the bits that addresses lack.
    pub fn wrapped(&self, address: Term) -> Term {
        let low = self.terms.resize(address, self.address_width, false);
        self.terms.resize(low, 64, false)
    }
}
