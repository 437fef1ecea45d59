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
    /// Where the instruction's name is written.
    pub place: Place,
    /// The instruction's doc comment.
    pub doc: String,
    /// The doc comments of the groups around the instruction, outermost first.
    pub group_docs: Vec<Arc<str>>,
    /// The named groups that the instruction is in or `like`.
    pub groups: Vec<String>,
    /// The instruction's forms, one for each choice of alternatives.
    pub forms: Vec<FormId>,
}

/// One syntax and one encoding of an instruction.
#[derive(Debug)]
pub struct Form {
    /// The instruction's name, followed by those of the chosen alternatives: `IADD3.reg`.
    pub name: String,
    /// The position of the form's instruction in [`super::Model::instructions`].
    pub instruction: usize,
    /// Where the name of the form's instruction is written.
    pub place: Place,
    /// The template that the form prints as.
    pub syntax: Vec<Part>,
    /// Other templates that match the form and are never printed, from `spelling` records.
    pub spellings: Vec<Vec<Part>>,
    /// The operands, in the order of the template.
    pub operands: Vec<Operand>,
    /// The bits that are not operands; `None` for an alias.
    pub encoding: Option<Encoding>,
    /// The space that the form is decoded in.
    pub space: SpaceId,
    /// The features that the form needs.
    pub needs: Condition,
    /// The condition that all the form's `where`s hold.
    pub constraint: ExprId,
    /// Each `where` by itself, with the place where it is written.
    pub constraints: Vec<(Place, ExprId)>,
    /// What the form has to do with prefixes and sub-words.
    pub role: Role,
    /// The operand that a prefix widens or supplies.
    pub extended: Option<u8>,
    /// The operands that the form `produces` for other instructions of its packet.
    pub produces: Vec<u8>,
    /// The registers that the form reads without naming them.
    pub reads: Vec<Register>,
    /// The registers that the form writes without naming them.
    pub writes: Vec<Register>,
    /// An expression for each attribute.
    pub attributes: Vec<ExprId>,
    /// What the form `means`, in the order in which to try them.
    pub meanings: Vec<Meaning>,
    /// The form's own `does`.
    pub behaviour: Option<super::behaviour::Behaviour>,
    /// Whether listings show the form: an `inst` unless `unlisted`, an `alias` only if `listed`.
    pub listed: bool,
    /// The instructions, groups and alternatives that the form `beats`.
    pub beats: Vec<tree::Name>,
}

/// A piece of a form's template.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// Literal text.
    Text(String),
    /// The operand with this index.
    Operand(u8),
    /// The operand with this index once more, which has to have the same value.
    Tie(u8),
    /// A part that may be left out.
    Optional {
        /// Whether listings leave the part out.
        hidden: bool,
        /// The pieces within the part.
        parts: Vec<Part>,
    },
}

/// An operand of a form.
#[derive(Clone, Debug)]
pub struct Operand {
    /// The operand's name, after those of the operands that it is nested in: `b.neg`.
    pub name: String,
    /// Where the operand is named.
    pub place: Place,
    /// The class of the operand's values.
    pub class: ClassId,
    /// Whether the instruction reads the operand, writes it or both.
    pub access: Access,
    /// The operand's positions in the word, low bit first.
    pub bits: Vec<u8>,
    /// The operand's value when a line does not give one.
    pub default: Option<i64>,
    /// Whether the default is the operand's only value.
    pub fixed: bool,
    /// The operand that this one's value follows from, and whose bits it shares.
    pub follows: Option<u8>,
    /// How the value follows from that of the operand in `follows`.
    pub formula: Option<ExprId>,
    /// How many consecutive registers the operand spans.
    pub span: ExprId,
}

/// The bits of a form that are not operands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Encoding {
    /// The length of the word in bits.
    pub width: u8,
    /// The fixed bits.
    pub mask: u128,
    /// The values of the fixed bits, and those that ignored bits are encoded with.
    pub value: u128,
    /// The ignored bits.
    pub ignored: u128,
    /// The bits that the packet owns.
    pub framing: u128,
}

/// One `means`.
#[derive(Debug)]
pub struct Meaning {
    /// Where the `means` is written.
    pub place: Place,
    /// The condition after `if`.
    pub condition: ExprId,
    /// The instructions that are meant, each with an argument for every operand.
    pub calls: Vec<(FormId, Vec<Argument>)>,
    /// For a `means` that is run backwards, the operands that no argument passes unchanged, each
    /// with the expression that gives it from the operands of the first instruction.
    pub inverses: Vec<(u8, ExprId)>,
}

impl Form {
    /// The template that the form prints as, and then its other spellings.
    pub fn templates(&self) -> impl Iterator<Item = &[Part]> {
        let others = self.spellings.iter().map(Vec::as_slice);
        std::iter::once(&self.syntax[..]).chain(others)
    }

    /// The operands that `template` leaves out, each with the expression that gives its value.
    pub fn implied(&self, template: &[Part]) -> Vec<(u8, ExprId)> {
        let formulas = self.operands.iter().zip(0..);
        let mut implied = Vec::from_iter(formulas.filter_map(|(it, at)| Some((at, it.formula?))));
        Part::leaves(template, &mut |part| {
            implied.retain(|it| *part != Part::Operand(it.0));
        });
        implied
    }

    /// The operand that a prefix can widen.
    pub fn extendable(&self) -> Option<usize> {
        (self.role != Role::Prefix).then_some(self.extended?.into())
    }

    /// Whether the form has these alternatives among its own, in this order.
    pub fn has_alternatives<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        let mut own = self.alternatives();
        names.into_iter().all(|name| own.any(|it| it == name))
    }

    /// The names of the alternatives that were chosen for the form.
    pub fn alternatives(&self) -> impl Iterator<Item = &str> {
        self.name.split('.').skip(1)
    }

    /// The indices of the operands that a call gives by position: those with no default.
    pub fn required(&self) -> impl Iterator<Item = usize> {
        (0..self.operands.len()).filter(|&index| self.operands[index].default.is_none())
    }

    /// The indices of the operands that a selection rule gives by position: those that the form
    /// reads, and that have no default.
    pub fn positional(&self) -> impl Iterator<Item = usize> {
        (self.required()).filter(|&index| self.operands[index].access != Access::Out)
    }
}

impl Part {
    /// The indices of the operands that the part is or holds, not counting ties.
    pub fn operands(&self) -> std::ops::Range<usize> {
        match self {
            Self::Operand(index) => usize::from(*index)..usize::from(*index) + 1,
            Self::Optional { parts, .. } => {
                let ranges = parts.iter().map(Self::operands).filter(|it| !it.is_empty());
                let all = ranges.reduce(|first, last| first.start..last.end);
                all.unwrap_or_default()
            }
            Self::Text(_) | Self::Tie(_) => 0..0,
        }
    }

    /// If `text` ends in a plus sign and spaces: what is before that sign, and the number of spaces.
    pub fn before_sign(text: &str) -> Option<(&str, usize)> {
        let bare = text.trim_end_matches(' ');
        Some((bare.strip_suffix('+')?, text.len() - bare.len()))
    }

    /// Calls `visit` with each text and operand of `parts`, those in optional parts too.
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
    let is_solved = |operand| {
        meaning
            .inverses
            .iter()
            .any(|it| usize::from(it.0) == operand)
    };
    !meaning.calls.is_empty()
        && form.required().all(|it| is_passed(it) || is_solved(it))
        && arguments()
            .all(|argument| argument.modifier.is_none() && argument.source != Source::Here)
}
