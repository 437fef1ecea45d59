//! What the IR means: its operators, and how homes and nonterminals stand for values.
//!
//! The expressions are in the pool of the [behaviours](crate::model::behaviour::Behaviours), and
//! find what they are about in the variables that [`Local`] lists.

use std::collections::BTreeSet;

use isagen_runtime::Register;

use crate::model::expression::ExprId;
use crate::syntax::source::Place;

/// The meanings of a [`Grammar`](super::Grammar). What has none is `None`.
#[derive(Debug, Default)]
pub struct Meanings {
    /// The bits in a value of each type: those of its constants, or else those of its home.
    pub widths: Vec<u16>,
    /// The `meaning` of each operator.
    pub operators: Vec<Option<Definition>>,
    /// The `where` of each nonterminal, the homes first.
    pub nonterminals: Vec<Option<ExprId>>,
    /// What the linker makes of a symbol under each modifier.
    pub modifiers: Vec<Option<Definition>>,
    /// The mode in which float operators round, from the `proofs` record.
    pub rounding: Option<ExprId>,
    /// What holds of the state wherever compiled code runs, from the `proofs` record.
    pub assumes: Option<ExprId>,
    /// The stack pointer and the registers that meanings mention. A rule may change one only as its
    /// pattern does.
    pub observed: BTreeSet<Register>,
    /// For each nonterminal, the units that hold its value though it has no field for them, as
    /// flags hold a condition.
    pub carried: Vec<BTreeSet<Register>>,
    /// The names of the functions that meanings call.
    pub functions: BTreeSet<String>,
}

/// A `meaning`, for one choice of types.
#[derive(Clone, Copy, Debug)]
pub struct Definition {
    /// Where the name after `meaning` is written.
    pub place: Place,
    /// What the operator gives, and what it does.
    pub value: ExprId,
    /// The condition under which it has a meaning.
    pub assumes: Option<ExprId>,
    /// The condition under which it may give `other` in place of its value.
    pub allows: Option<ExprId>,
}

/// The numbers of the variables that a meaning starts with.
pub struct Local;

impl Local {
    /// `rounding`: the mode in which float operators round.
    pub const ROUNDING: usize = 0;
    /// `result` in a `meaning`, and `value` in a `where`.
    pub const RESULT: usize = 1;
    /// `other` in an `allows`.
    pub const OTHER: usize = 2;
    /// The first operand or field. The others follow it.
    pub const OPERANDS: usize = 3;
}
