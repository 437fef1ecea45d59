//! The matcher's tables: a trie of match classes, laid out as steps.
//!
//! A step's first child follows it, and its next sibling is its `otherwise`. Most of a trie is
//! chains with no siblings, which so take one compare for each token and no pointers.

use super::lexicon::{ANOTHER, FIRST_WORD, Lexicon, Symbol};
use super::pool::{Le32, Le64, Span};
use super::program::Program;
use crate::id::{ClassId, Condition, FormId};
use crate::inst::MAX_OPERANDS;

/// What the matcher walks.
#[derive(Clone, Copy, Debug)]
pub struct MatchTables<'t> {
    /// The first step of each space.
    pub roots: &'t [Le32],
    /// The [`Step`]s; position 0 is not used.
    pub steps: &'t [Le64],
    /// The [`Edge`]s of all switches and names. A state's edge on a symbol is at the sum of the two,
    /// and states interleave, so a slot is that edge only if it has the symbol.
    pub edges: &'t [Le64],
    /// The value and the condition of each name that only some CPUs have.
    pub gated_names: &'t [(u16, Condition)],
    /// The ways to read an operand.
    pub readers: &'t [Reader],
    /// The forms at the trie's leaves, by their ids, and then the spellings that leave operands out.
    pub rows: &'t [Row],
    /// Runs of each `where` that a form has, with its text.
    pub conditions: &'t [(Program, Span)],
    /// Runs of the operands that a spelling leaves out, each with its value.
    pub implied: &'t [(u8, Program)],
    /// What messages call each class.
    pub called: &'t [Span],
    /// The pool of text.
    pub text: &'t str,
}

/// A way to read an operand. Classes that read alike share one, and so share trie paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reader {
    /// Any one of the classes that are read this way.
    pub class: ClassId,
    /// The state from which the class's names start, or 0 if it has none.
    pub names: u32,
    /// The mark that asks for a prefix.
    pub mark: Span,
    /// For a set, the text between its members, and `class` is that of the members. Else empty.
    pub joint: Span,
    /// The pattern of a class whose numbers are spelled as words. Else empty.
    pub spelling: Span,
    /// Whether the number starts with a sign, which stands for the template's `+`.
    pub has_sign: bool,
}

/// A form that a line may match.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The form.
    pub form: FormId,
    /// Of two rows that match a line, the one with the lower rank wins.
    pub rank: u16,
    /// Whether a row of lower rank may match a line that this one does.
    pub contested: bool,
    /// A bit for each operand that the trie alone does not check.
    pub checks: u32,
    /// The form's `where`s, in [`MatchTables::conditions`].
    pub conditions: Span,
    /// The operands that the line does not name, in [`MatchTables::implied`].
    pub implied: Span,
}

/// What a [`Step`] does with its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    /// Takes the token with this symbol.
    Literal,
    /// Takes any token that has an [`Edge`] from this state, and goes to the step that it names.
    Switch,
    /// Takes a name, starting from this state.
    Name,
    /// Like `Name`, for a class in which one name has no text.
    MaybeName,
    /// Tries the part that follows, and then what follows the part. The argument is 64 times the
    /// steps of the part, plus its operands.
    Optional,
    /// Takes a floating-point number with this [`Reader`].
    Float,
    /// Takes an expression with this [`Reader`].
    Number,
    /// Takes the end of the line, and offers this [`Row`].
    Accept,
}

/// A step of the trie.
#[derive(Clone, Copy, Debug)]
pub struct Step(pub u64);

impl Step {
    /// One more than the greatest position of a step or a state.
    pub const POSITIONS: usize = 1 << 23;

    /// A step with no sibling that sets `operand`, or with `tied` compares it.
    pub const fn new(action: Action, argument: u32, operand: u8, tied: bool) -> Self {
        Self(action as u64 | (tied as u64) << 3 | (operand as u64) << 8 | (argument as u64) << 16)
    }

    /// This step with another argument and another [sibling](Self::otherwise).
    pub const fn with(self, argument: u32, otherwise: u32) -> Self {
        Self(self.0 & 0xffff | (argument as u64) << 16 | (otherwise as u64) << 40)
    }

    /// What the step does.
    #[inline]
    pub const fn action(self) -> Action {
        match self.0 & 7 {
            0 => Action::Literal,
            1 => Action::Switch,
            2 => Action::Name,
            3 => Action::MaybeName,
            4 => Action::Optional,
            5 => Action::Float,
            6 => Action::Number,
            _ => Action::Accept,
        }
    }

    /// Whether the step's operand was read earlier in the line, and has to have that value again.
    #[inline]
    pub const fn tied(self) -> bool {
        self.0 & 8 != 0
    }

    /// The operand that the step reads, or the first operand of an optional part.
    #[inline]
    pub const fn operand(self) -> usize {
        (self.0 >> 8) as usize % MAX_OPERANDS
    }

    /// The argument of the step's [`Action`].
    #[inline]
    pub const fn argument(self) -> u32 {
        (self.0 >> 16) as u32 & 0xff_ffff
    }

    /// The step to try if this one leads to no match, or 0.
    #[inline]
    pub const fn otherwise(self) -> u32 {
        (self.0 >> 40) as u32
    }
}

/// An edge on a symbol: from a switch to a step, or onwards in a name.
#[derive(Clone, Copy, Debug)]
pub struct Edge(pub u64);

impl Edge {
    /// A slot with no edge.
    pub const NONE: Self = Self(0xffff);
    const ENDS: u64 = 1 << 39;
    const GATED: u64 = 1 << 40;

    /// An edge to the step or state `to`, or with 0 to none. A name may end with it.
    pub const fn new(symbol: Symbol, name: Option<Name>, to: u32) -> Self {
        let name = match name {
            Some(Name::Always(value)) => (value as u64) << 16 | Self::ENDS,
            Some(Name::Gated(row)) => (row as u64) << 16 | Self::ENDS | Self::GATED,
            None => 0,
        };
        Self(symbol as u64 | name | (to as u64) << 41)
    }

    /// The symbol that the edge is for.
    #[inline]
    pub const fn symbol(self) -> Symbol {
        self.0 as Symbol
    }

    /// The name that ends with this edge, which [`MatchTables::name`] resolves.
    #[inline]
    pub const fn name(self) -> Option<Name> {
        match self.0 & (Self::ENDS | Self::GATED) {
            0 => None,
            Self::ENDS => Some(Name::Always((self.0 >> 16) as u16)),
            _ => Some(Name::Gated(((self.0 % Self::ENDS) >> 16) as u32)),
        }
    }

    /// The value of the name that ends with this edge, if every CPU has the name and no longer one
    /// starts with it.
    #[inline]
    pub const fn only_value(self) -> Option<u16> {
        match self.0 >> 32 == Self::ENDS >> 32 {
            true => Some((self.0 >> 16) as u16),
            false => None,
        }
    }

    /// The step or state that the edge leads to, or 0.
    #[inline]
    pub const fn to(self) -> u32 {
        (self.0 >> 41) as u32
    }
}

/// The name of a register or of an enum's entry, as an [`Edge`] holds it.
#[derive(Clone, Copy, Debug)]
pub enum Name {
    /// Every CPU has the name, and this is its value.
    Always(u16),
    /// The name's position in [`MatchTables::gated_names`], less than [`Step::POSITIONS`].
    Gated(u32),
}

impl MatchTables<'_> {
    /// The value and the condition of the name that ends with `edge`.
    #[inline]
    pub fn name(&self, edge: Edge) -> Option<(u16, Condition)> {
        Some(match edge.name()? {
            Name::Always(value) => (value, Condition::ALWAYS),
            Name::Gated(row) => self.gated_names[row as usize],
        })
    }

    /// The step at `position`.
    #[inline(always)]
    pub fn step(&self, position: u32) -> Step {
        Step(u64::from_le_bytes(self.steps[position as usize]))
    }

    /// The edge from `state` on `symbol`.
    #[inline(always)]
    pub fn follow(&self, state: u32, symbol: Symbol) -> Option<Edge> {
        let slot = self.edges.get(state as usize + usize::from(symbol))?;
        Some(Edge(u64::from_le_bytes(*slot))).filter(|edge| edge.symbol() == symbol)
    }

    /// The tokens that have an edge from `state`, in order. It tries them all, so it is for messages.
    pub fn symbols_from(&self, lexicon: &Lexicon<'_>, state: u32) -> impl Iterator<Item = Symbol> {
        let end = FIRST_WORD + lexicon.words.len() as Symbol;
        (ANOTHER + 1..end).filter(move |&symbol| self.follow(state, symbol).is_some())
    }
}
