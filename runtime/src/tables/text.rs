//! The lexical conventions of assembly text: comments, numbers and expression modifiers.

use super::pool::Span;
use super::program::Program;

/// How an instruction set writes expressions and separates statements.
#[derive(Clone, Copy, Debug)]
pub struct TextTables<'t> {
    /// What starts a comment, in `text`.
    pub comments: &'t [Span],
    /// What separates statements on a line, or `""`.
    pub separator: &'t str,
    /// Whether words match in any case.
    pub ignore_case: bool,
    /// A sign that starts a hexadecimal number, or 0. Without one, a leading zero means octal.
    pub hex: u8,
    /// A sign that starts a binary number, or 0.
    pub binary: u8,
    /// Whether a modifier that starts an expression applies to all of it.
    pub greedy_modifiers: bool,
    /// The modifiers, by `ModifierId`.
    pub modifiers: &'t [Modifier],
    /// For each byte, bit 0 if it starts the text before some modifier's expression, and bit 1 if it
    /// starts the text after one.
    pub modifier_starts: &'t [u8],
    /// The pool of names.
    pub text: &'t str,
}

impl TextTables<'_> {
    /// Whether a modifier's text may start with `byte`: on side 0 before the expression, on 1 after.
    #[inline]
    pub(crate) fn may_modify(&self, side: u8, byte: u8) -> bool {
        let sides = self.modifier_starts.get(usize::from(byte));
        sides.is_some_and(|sides| sides >> side & 1 == 1)
    }
}

/// An expression modifier.
#[derive(Clone, Copy, Debug)]
pub struct Modifier {
    /// The modifier's name in the description.
    pub name: Span,
    /// The text before the expression, with any `(`.
    pub before: Span,
    /// The text after the expression, with any `)`.
    pub after: Span,
    /// The modifier's value for the constant in operand 0; [`Program::TRUE`] if it has no formula.
    pub formula: Program,
}
