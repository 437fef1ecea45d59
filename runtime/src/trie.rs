//! The matcher's tables: a trie of match classes, laid out as steps.
//!
//! A step's first child follows it, and its next sibling is its `otherwise`. Most of a trie is
//! chains with no siblings, which so take one compare for each token and no pointers.

use crate::lex::{Lexicon, Symbol, slot};
use crate::{ClassId, Condition, FormId, Le32, Le64, Span};

/// What the matcher walks.
#[derive(Clone, Copy, Debug)]
pub struct MatchTables<'t> {
    /// The first step of each space.
    pub roots: &'t [Le32],
    /// The [`Step`]s; position 0 is not used.
    pub steps: &'t [Le64],
    /// An open hash table of [`Edge`]s; its length is a power of two.
    pub edges: &'t [Le64],
    /// The [`NameState`]s of the tries of register and enum names; position 0 is not used.
    pub names: &'t [Le32],
    /// The ways to read an operand.
    pub readers: &'t [Reader],
    /// The forms at the trie's leaves.
    pub rows: &'t [Row],
    /// What messages call each class.
    pub called: &'t [Span],
    /// The pool of text.
    pub text: &'t str,
}

/// A way to read an operand. Classes that read alike share one, and so share trie paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reader {
    /// One of those classes.
    pub class: ClassId,
    /// The root of its names in [`MatchTables::names`], or 0.
    pub names: u32,
    /// The mark that asks for a prefix.
    pub mark: Span,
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
    /// The text of its `where`.
    pub constraint: Span,
}

/// What a [`Step`] does with its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    /// Takes the token with this symbol.
    Literal,
    /// Takes any token that has an [`Edge`] from this step, and goes where that leads.
    Switch,
    /// Takes a name with this [`Reader`].
    Name,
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
    /// One more than the greatest position of a step.
    pub const POSITIONS: usize = 1 << 23;

    /// A step that sets `operand`, or with `tied` compares it.
    pub const fn new(
        action: Action,
        argument: u32,
        operand: u8,
        tied: bool,
        otherwise: u32,
    ) -> Self {
        let head = action as u64 | (tied as u64) << 3 | (operand as u64) << 8;
        Self(head | (argument as u64) << 16 | (otherwise as u64) << 40)
    }

    /// What it does.
    #[inline]
    pub const fn action(self) -> Action {
        match self.0 & 7 {
            0 => Action::Literal,
            1 => Action::Switch,
            2 => Action::Name,
            3 => Action::Optional,
            4 => Action::Float,
            5 => Action::Number,
            _ => Action::Accept,
        }
    }

    /// Whether its operand was read before and has to be the same.
    #[inline]
    pub const fn tied(self) -> bool {
        self.0 & 8 != 0
    }

    /// The operand that it reads, or the first one of its part.
    #[inline]
    pub const fn operand(self) -> usize {
        (self.0 >> 8) as usize % crate::MAX_OPERANDS
    }

    /// Its action's argument.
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

/// An edge on a symbol: between two steps, or between two name states.
#[derive(Clone, Copy, Debug)]
pub struct Edge(pub u64);

impl Edge {
    /// Added to a name state's position to tell it from a step's.
    pub const NAME: u32 = 1 << 23;

    /// The edge from `from` to `to`, which is not 0.
    pub const fn new(from: u32, symbol: Symbol, to: u32) -> Self {
        Self(Self::key_of(from, symbol) << 24 | to as u64)
    }

    #[inline]
    const fn key_of(from: u32, symbol: Symbol) -> u64 {
        (from as u64) << 16 | symbol as u64
    }

    /// Where it starts, its symbol, and where it leads.
    pub const fn parts(self) -> (u32, Symbol, u32) {
        (
            (self.0 >> 40) as u32,
            (self.0 >> 24) as Symbol,
            self.0 as u32 & 0xff_ffff,
        )
    }

    /// What it is hashed by.
    pub const fn key(self) -> u64 {
        self.0 >> 24
    }
}

/// A state in a class's trie of names.
#[derive(Clone, Copy, Debug)]
pub struct NameState(pub u32);

impl NameState {
    const ENDS: u32 = 1 << 24;
    const GOES_ON: u32 = 1 << 25;
    const ANOTHER: u32 = 1 << 26;

    /// A state at which the name with `value` ends, if any does. With `goes_on`, longer names pass
    /// through it; with `another`, the next state is the same name under another condition.
    pub const fn new(name: Option<(u16, Condition)>, goes_on: bool, another: bool) -> Self {
        let name = match name {
            Some((value, needs)) => value as u32 | (needs.0 as u32) << 16 | Self::ENDS,
            None => 0,
        };
        Self(name | (goes_on as u32 * Self::GOES_ON) | (another as u32 * Self::ANOTHER))
    }

    /// The value and condition of the name that ends here.
    #[inline]
    pub const fn name(self) -> Option<(u16, Condition)> {
        match self.0 & Self::ENDS {
            0 => None,
            _ => Some((self.0 as u16, Condition((self.0 >> 16) as u8))),
        }
    }

    /// Whether longer names pass through it.
    #[inline]
    pub const fn goes_on(self) -> bool {
        self.0 & Self::GOES_ON != 0
    }

    /// Whether the next state is the same name under another condition.
    #[inline]
    pub const fn has_another(self) -> bool {
        self.0 & Self::ANOTHER != 0
    }
}

impl MatchTables<'_> {
    /// The step at `position`.
    #[inline(always)]
    pub fn step(&self, position: u32) -> Step {
        Step(u64::from_le_bytes(self.steps[position as usize]))
    }

    /// The name state at `position`.
    #[inline(always)]
    pub fn name_state(&self, position: u32) -> NameState {
        NameState(u32::from_le_bytes(self.names[position as usize]))
    }

    /// Where the edge from `from` on `symbol` leads.
    #[inline(always)]
    pub fn follow(&self, from: u32, symbol: Symbol) -> Option<u32> {
        let key = Edge::key_of(from, symbol);
        let mut at = slot(key, self.edges.len());
        loop {
            match u64::from_le_bytes(self.edges[at]) {
                edge if edge >> 24 == key => return Some(edge as u32 & 0xff_ffff),
                0 => return None,
                _ => at = (at + 1) & (self.edges.len() - 1),
            }
        }
    }

    /// The symbols that have an edge from `from`, in order. It tries them all, so it is for messages.
    pub fn symbols_from(&self, lexicon: &Lexicon<'_>, from: u32) -> impl Iterator<Item = Symbol> {
        let end = crate::lex::FIRST_WORD + lexicon.words.len() as Symbol;
        (0..end).filter(move |&symbol| self.follow(from, symbol).is_some())
    }
}
