//! Rewrites: "this form means the same as these", run forwards and backwards.
//!
//! Assembling and listing use different rewrites in each direction, so each has its own tables, and
//! a program that only lists does not link the assembler's.

use super::pool::{Le16, Span};
use super::program::Program;
use crate::id::{FormId, ModifierId};

/// How deep aliases may name other aliases.
pub const MAX_DEPTH: u32 = 16;

/// A set of rewrites.
#[derive(Clone, Copy, Debug)]
pub struct RewriteTables<'t> {
    /// Each form's position in `rows`.
    pub index: &'t [Le16],
    /// The rewrites of forms; the first row has none.
    pub rows: &'t [Rewrites],
    /// The runs of meanings that `rows` refer to, best first.
    pub meanings: &'t [Meaning],
    /// The instructions of meanings.
    pub calls: &'t [Call],
    /// The operands of `calls`.
    pub arguments: &'t [Argument],
    /// The operands of listed aliases that no argument passes unchanged, each with the expression
    /// that gives it from the operands of the instruction.
    pub inverses: &'t [(u8, Program)],
}

/// The rewrites that start from one form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rewrites {
    /// The form's own `means`, as a run in [`RewriteTables::meanings`].
    pub forwards: Span,
    /// The meanings whose first instruction has this form.
    pub backwards: Span,
}

/// One `means`.
#[derive(Clone, Copy, Debug)]
pub struct Meaning {
    /// The form that states this `means`.
    pub form: FormId,
    /// The `if` of the `means`.
    pub condition: Program,
    /// The instructions that the form means, in [`RewriteTables::calls`].
    pub calls: Span,
    /// For running the `means` backwards, a run in [`RewriteTables::inverses`].
    pub inverses: Span,
    /// A quick test for running the `means` backwards: the index of a constant operand of its first
    /// instruction, and the low bits of that constant. Most instructions that do not match differ
    /// there.
    pub guard: Option<(u8, i32)>,
}

/// An instruction in a meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The instruction's form.
    pub form: FormId,
    /// One argument for each of the form's operands, in [`RewriteTables::arguments`].
    pub arguments: Span,
    /// Whether each argument is a constant or an operand, with no modifier.
    pub is_plain: bool,
}

/// An operand of a [`Call`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// Where the argument's value comes from.
    pub source: Source,
    /// The constant, the operand's index or the [`Program`].
    pub value: i64,
    /// The modifier that is applied to the value.
    pub modifier: Option<ModifierId>,
}

/// Where an [`Argument`]'s value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A constant.
    Constant,
    /// The default of an operand that the meaning leaves out.
    Omitted,
    /// An operand of the form that has the meaning.
    Operand,
    /// An expression over the operands of the form that has the meaning.
    Computed,
    /// The address of the first instruction of the expansion.
    Here,
}
