//! Instructions and their forms: templates, operands, encodings and meanings.

use std::sync::Arc;

use isagen_runtime::tables::form::{Access, Role};
use isagen_runtime::tables::rewrite::{Argument, Source};
use isagen_runtime::{ClassId, Condition, FormId, Register, SpaceId};

use super::expression::ExprId;
use crate::syntax::source::Place;
use crate::syntax::tree;

/// An `inst` or an `alias`.
#[derive(Debug)]
pub struct Instruction {
    /// Where its name is.
    pub place: Place,
    /// Its doc comment.
    pub doc: String,
    /// The doc comments of the groups around it, outermost first.
    pub group_docs: Vec<Arc<str>>,
    /// The named groups that it is in or `like`.
    pub groups: Vec<String>,
    /// Its forms.
    pub forms: Vec<FormId>,
}

/// One syntax and one encoding of an instruction.
#[derive(Debug)]
pub struct Form {
    /// Its instruction's name, and those of its alternatives after dots.
    pub name: String,
    /// Its instruction's position in [`super::Model::instructions`].
    pub instruction: usize,
    /// Where its instruction's name is.
    pub place: Place,
    /// Its template.
    pub syntax: Vec<Part>,
    /// Other templates that match it and are never printed, from `spelling` records.
    pub spellings: Vec<Vec<Part>>,
    /// Its operands, in the order of the template.
    pub operands: Vec<Operand>,
    /// Its bits; `None` for an alias.
    pub encoding: Option<Encoding>,
    /// Its space.
    pub space: SpaceId,
    /// The features that it needs.
    pub needs: Condition,
    /// All its `where`s.
    pub constraint: ExprId,
    /// Each of them, with where it is written.
    pub constraints: Vec<(Place, ExprId)>,
    /// What it has to do with prefixes and sub-words.
    pub role: Role,
    /// The operand that a prefix widens or supplies.
    pub extended: Option<u8>,
    /// The operands that it `produces`.
    pub produces: Vec<u8>,
    /// The registers that it reads without naming.
    pub reads: Vec<Register>,
    /// The registers that it writes without naming.
    pub writes: Vec<Register>,
    /// An expression for each attribute.
    pub attributes: Vec<ExprId>,
    /// What it `means`.
    pub meanings: Vec<Meaning>,
    /// The form's own `does`.
    pub behaviour: Option<super::behaviour::Behaviour>,
    /// Whether listings show it: an `inst` unless `unlisted`, an `alias` only if `listed`.
    pub listed: bool,
    /// The instructions, groups and alternatives that it `beats`.
    pub beats: Vec<tree::Name>,
}

/// A piece of a form's template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Literal text.
    Text(String),
    /// The operand with this index.
    Operand(u8),
    /// The operand with this index once more, which has to have the same value.
    Tie(u8),
    /// A part that may be left out.
    Optional {
        /// Whether listings leave it out.
        hidden: bool,
        /// Its pieces.
        parts: Vec<Part>,
    },
}

/// An operand of a form.
#[derive(Clone, Debug)]
pub struct Operand {
    /// Its name, after those of the operands that it is nested in.
    pub name: String,
    /// Where it is named.
    pub place: Place,
    /// Its class.
    pub class: ClassId,
    /// Whether it is read or written.
    pub access: Access,
    /// Its positions in the word, low bit first.
    pub bits: Vec<u8>,
    /// Its value when it is not given.
    pub default: Option<i64>,
    /// Whether that is its only value.
    pub fixed: bool,
    /// The operand that its value follows from, whose bits it shares.
    pub follows: Option<u8>,
    /// How many consecutive registers it spans.
    pub span: ExprId,
}

/// The bits of a form that are not operands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Encoding {
    /// Its length in bits.
    pub width: u8,
    /// The fixed bits.
    pub mask: u128,
    /// Their values, and those that ignored bits are encoded with.
    pub value: u128,
    /// The ignored bits.
    pub ignored: u128,
    /// The bits that the packet owns.
    pub framing: u128,
}

/// One `means`.
#[derive(Debug)]
pub struct Meaning {
    /// Where it is.
    pub place: Place,
    /// Its `if`.
    pub condition: ExprId,
    /// Its instructions, each with an argument for every operand.
    pub calls: Vec<(FormId, Vec<Argument>)>,
}

impl Form {
    /// Its template, and then its other spellings.
    pub fn templates(&self) -> impl Iterator<Item = &[Part]> {
        [&self.syntax]
            .into_iter()
            .chain(&self.spellings)
            .map(Vec::as_slice)
    }

    /// The operand that a prefix can widen.
    pub fn extendable(&self) -> Option<usize> {
        self.extended
            .filter(|_| self.role != Role::Prefix)
            .map(usize::from)
    }

    /// The names of its alternatives.
    pub fn alternatives(&self) -> impl Iterator<Item = &str> {
        self.name.split('.').skip(1)
    }

    /// The indices of the operands that a call gives by position: those with no default.
    pub fn required(&self) -> impl Iterator<Item = usize> {
        (0..self.operands.len()).filter(|&index| self.operands[index].default.is_none())
    }
}

impl Part {
    /// The indices of the operands that it is or holds, not counting ties.
    pub fn operands(&self) -> std::ops::Range<usize> {
        match self {
            Self::Operand(index) => usize::from(*index)..usize::from(*index) + 1,
            Self::Optional { parts, .. } => {
                let ranges = parts
                    .iter()
                    .map(Self::operands)
                    .filter(|range| !range.is_empty());
                ranges
                    .reduce(|first, last| first.start..last.end)
                    .unwrap_or_default()
            }
            Self::Text(_) | Self::Tie(_) => 0..0,
        }
    }

    /// Calls `visit` with each of `parts` that is not an optional one, and with what those hold.
    pub fn leaves<'a>(parts: &'a [Self], visit: &mut impl FnMut(&'a Self)) {
        for part in parts {
            match part {
                Self::Optional { parts, .. } => Self::leaves(parts, visit),
                _ => visit(part),
            }
        }
    }
}

/// Whether the operands of `form` can be read off the instructions of `meaning`.
pub fn is_reversible(form: &Form, meaning: &Meaning) -> bool {
    let arguments = || meaning.calls.iter().flat_map(|(_, arguments)| arguments);
    let is_passed =
        |operand| arguments().any(|it| it.source == Source::Operand && it.value == operand as i64);
    !meaning.calls.is_empty()
        && form.required().all(is_passed)
        && arguments()
            .all(|argument| argument.modifier.is_none() && argument.source != Source::Here)
}
