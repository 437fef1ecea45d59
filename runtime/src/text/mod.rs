//! Between assembly text and operand values: the matcher, its messages, and the printer.

mod expression;
mod float;
mod line;
mod matcher;
pub(crate) mod mismatch;
pub(crate) mod print;
mod spelled;
mod speller;
mod tokens;

pub use expression::{ExpressionError, Fault, is_name_byte};
pub use matcher::MAX_LINE;
pub use mismatch::{Cause, Expected};
pub use speller::Speller;
