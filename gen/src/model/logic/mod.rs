//! Decides questions about expressions exactly.
//!
//! A question is a [`Bit`] of a [`Circuit`], and the answer says whether any input sets it. Most
//! questions fold away or have few inputs, which are enumerated; a SAT solver takes the rest.
//! [`Formulas`] turns the model's expressions, features and classes into circuits.

mod blast;
mod circuit;
mod classes;
mod solve;
mod words;

pub use blast::{Formulas, Operands};
pub use circuit::{Bit, Circuit};
pub use solve::{Assignment, Undecided};
pub use words::{Word, constant, resized};
