//! Why a tree was not selected, with its operators and rules by name.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

use super::{MAX_DEPTH, Operator, RuleId, Selector, Type};

/// Why there are no instructions for a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The target has no automata: it has no rules, or they were not asked for.
    NoRules,
    /// The CPU lacks something that each of the description's profiles needs.
    NoProfile,
    /// The profile lacks the operator with this full name.
    Unknown(String),
    /// A tree has an [`Operator`] that did not come from this description.
    Foreign(Operator),
    /// An operand has the wrong type.
    #[non_exhaustive]
    IllTyped {
        /// The full name of the operator.
        operator: String,
        /// The position of the operand, from 0.
        operand: usize,
        /// The name of the type that the operator takes there.
        expected: String,
        /// The name of the operand's type.
        found: String,
    },
    /// A constant is outside the range of its type.
    #[non_exhaustive]
    Constant {
        /// The full name of the constant's operator.
        operator: String,
        /// The constant.
        value: i64,
    },
    /// The tree is deeper than [`MAX_DEPTH`].
    TooDeep,
    /// An expression of a rule has no value, as when it divides by zero.
    #[non_exhaustive]
    Expression {
        /// The rule's pattern, as written.
        pattern: String,
        /// The rule's file and first line, as in `select.isa:40`.
        place: String,
    },
    /// A rule needs a tied operand, a register's parts or view, a symbol or a call, and the sink
    /// gave none.
    #[non_exhaustive]
    Declined {
        /// The rule's pattern, as written.
        pattern: String,
        /// The rule's file and first line, as in `select.isa:40`.
        place: String,
    },
}

/// An [`Error`] by its numbers, which is small enough for the walks of a tree to pass up.
#[derive(Clone, Copy)]
pub(super) enum Failure {
    Unknown(Operator),
    /// An operator, the position of an operand, and that operand's type.
    IllTyped(Operator, u8, Type),
    Constant(Operator, i64),
    TooDeep,
    Expression(RuleId),
    Declined(RuleId),
}

impl Selector<'_> {
    #[cold]
    pub(super) fn explain(&self, failure: Failure) -> Error {
        let rule = |rule| {
            let rule = self.rule(rule);
            (
                rule.text.to_string(),
                format!("{}:{}", rule.file, rule.line),
            )
        };
        match failure {
            Failure::Unknown(operator)
                if usize::from(operator.0) >= self.tables.operators.len() =>
            {
                Error::Foreign(operator)
            }
            Failure::Unknown(operator) => Error::Unknown(self.name(operator).to_string()),
            Failure::IllTyped(operator, operand, found) => Error::IllTyped {
                operator: self.name(operator).to_string(),
                operand: operand.into(),
                expected: self
                    .type_name(self.signature(operator).0[usize::from(operand)])
                    .into(),
                found: self.type_name(found).to_string(),
            },
            Failure::Constant(operator, value) => Error::Constant {
                operator: self.name(operator).to_string(),
                value,
            },
            Failure::TooDeep => Error::TooDeep,
            Failure::Expression(id) => {
                let (pattern, place) = rule(id);
                Error::Expression { pattern, place }
            }
            Failure::Declined(id) => {
                let (pattern, place) = rule(id);
                Error::Declined { pattern, place }
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRules => {
                f.write_str("the description has no selection rules, or was built without `select`")
            }
            Self::NoProfile => {
                f.write_str("no selection profile of the description suits this CPU")
            }
            Self::Unknown(name) => write!(f, "this CPU's profile has no operator `{name}`"),
            Self::Foreign(_) => f.write_str("an operator did not come from this description"),
            Self::IllTyped {
                operator,
                operand,
                expected,
                found,
            } => write!(
                f,
                "operand {operand} of `{operator}` is `{found}`, but must be `{expected}`"
            ),
            Self::Constant { operator, value } => write!(f, "{value} does not fit `{operator}`"),
            Self::Declined { pattern, place } => write!(
                f,
                "the sink lacks a method for the rule `{pattern}` ({place})"
            ),
            Self::TooDeep => write!(f, "the tree is more than {MAX_DEPTH} deep"),
            Self::Expression { pattern, place } => write!(
                f,
                "an expression of the rule `{pattern}` ({place}) has no value"
            ),
        }
    }
}

impl core::error::Error for Error {}
