//! The model: a description with every name resolved and every group and alternative flattened.
//!
//! Everything is sorted by name, so the order of definitions leaves no trace.

pub mod abi;
pub mod expression;
pub mod features;
pub mod logic;
pub mod match_classes;
pub mod object;
pub mod packet;
pub mod patterns;
pub mod pool;
pub mod select;
pub mod tokens;

use std::sync::Arc;

use indexmap::IndexMap;
use isagen_runtime::tables::form::{Access, ClassKind, Extension, Role};
use isagen_runtime::tables::rewrite::{Argument, Source};
use isagen_runtime::{ClassId, Condition, FormId, Register, SpaceId};
use rustc_hash::FxHashMap;

use crate::model::expression::ExprId;
use crate::model::expression::Expressions;
use crate::model::features::Features;
use crate::syntax::source::Place;
use crate::syntax::tree::{self, Example, Record};

/// A resolved description.
#[derive(Debug, Default)]
pub struct Model {
    /// What the `isa` record says.
    pub settings: Settings,
    /// Features, CPUs and conditions.
    pub features: Features,
    /// The registers, by [`Register`].
    pub registers: Vec<RegisterDefinition>,
    /// The register for each name and spelling.
    pub register_names: FxHashMap<String, Register>,
    /// The classes, by [`ClassId`] and by name.
    pub classes: IndexMap<String, Class>,
    /// The instructions and aliases, by name.
    pub instructions: IndexMap<String, Instruction>,
    /// The forms, by [`FormId`].
    pub forms: Vec<Form>,
    /// The spaces' names, by [`SpaceId`]; the main one's is empty.
    pub spaces: Vec<String>,
    /// The attributes, by [`isagen_runtime::AttributeId`] and by name.
    pub attributes: IndexMap<String, Attribute>,
    /// The modifiers, by [`isagen_runtime::ModifierId`] and by name.
    pub modifiers: IndexMap<String, Modifier>,
    /// The functions, by name.
    pub functions: IndexMap<String, Function>,
    /// Every expression but those of selection rules.
    pub expressions: Expressions,
    /// The examples.
    pub examples: Vec<Example>,
    /// The records, by kind and name.
    pub records: Vec<Record>,
    /// The selection rules.
    pub rules: select::Rules,
    /// The `packet` record.
    pub packets: packet::Packets,
    /// The records about whole files.
    pub objects: object::Objects,
    /// The back end's records.
    pub abi: abi::Abi,
}

/// What the `isa` record says, and what follows from the prefix instruction.
#[derive(Debug, Default)]
pub struct Settings {
    /// The name after `isa`.
    pub name: String,
    /// Its doc comment.
    pub doc: String,
    /// The default width of an instruction.
    pub word: u8,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// What starts a comment.
    pub comments: Vec<String>,
    /// What separates statements.
    pub separator: String,
    /// Whether words match in any case.
    pub ignore_case: bool,
    /// Signs that count as white space.
    pub optional: String,
    /// What each byte is to the lexer, which follows from the last two.
    pub bytes: Vec<u8>,
    /// Whether numbers print in hexadecimal.
    pub hex_numbers: bool,
    /// The sign before hexadecimal digits, or 0.
    pub hex: u8,
    /// The sign before binary digits, or 0.
    pub binary: u8,
    /// Whether a modifier that starts an expression applies to all of it.
    pub greedy_modifiers: bool,
    /// The default CPU.
    pub cpu: String,
    /// The bits that addresses wrap at.
    pub address_width: ExprId,
    /// The bytes to skip after a word that does not decode.
    pub unknown_length: Option<ExprId>,
    /// The Rust that the target needs, and where it says so.
    pub hook: Option<tree::Name>,
    /// The framing bits of a word that is alone in its packet.
    pub lone_framing: u128,
    /// The low bits that an operand keeps after a prefix.
    pub prefix_shift: u8,
    /// The bits of an operand and its prefix together; 0 if there is no prefix.
    pub prefix_width: u8,
}

/// A register.
#[derive(Debug, Default)]
pub struct RegisterDefinition {
    /// Its name in expressions.
    pub name: String,
    /// How it prints.
    pub text: String,
    /// Its other spellings.
    pub also: Vec<String>,
    /// Where it is first listed.
    pub place: Place,
    /// The first of the largest classes that hold it.
    pub class: ClassId,
    /// Its width in bits.
    pub width: u16,
    /// The registers that it is made of, low first.
    pub parts: Vec<Register>,
    /// The value that it always has.
    pub constant: Option<i64>,
    /// Its DWARF number.
    pub dwarf: Option<u16>,
}

/// A class of registers, names or immediates.
#[derive(Clone, Debug)]
pub struct Class {
    /// Its name.
    pub name: String,
    /// Its doc comment.
    pub doc: String,
    /// Where it is declared; `None` for one like `u5`, which needs no declaration.
    pub place: Option<Place>,
    /// What it holds.
    pub kind: ClassKind,
    /// The bits of an immediate's field, or the fewest that hold every entry's code.
    pub width: u8,
    /// Whether an immediate is signed.
    pub signed: bool,
    /// Its values are `1 << scale` apart.
    pub scale: u8,
    /// Added to the scaled field.
    pub bias: i64,
    /// A float's bits of fraction.
    pub fraction: u8,
    /// Whether it takes both readings of its bits.
    pub wraps: bool,
    /// Whether it refuses symbols.
    pub known: bool,
    /// Whether a prefix widens it.
    pub extension: Extension,
    /// The mark that asks for a prefix.
    pub mark: String,
    /// Whether it prints in hexadecimal.
    pub hex: bool,
    /// The fewest digits that it prints.
    pub digits: u8,
    /// Its `where`.
    pub constraint: ExprId,
    /// Its `decode` and `encode`.
    pub mapping: Option<(ExprId, ExprId)>,
    /// Its registers or names, by code.
    pub entries: Arc<[Entry]>,
    /// The names of an enum's columns.
    pub columns: Vec<String>,
    /// The class that it takes its spellings from, if it is made from another.
    pub base: Option<ClassId>,
    /// Whether its field is the distance to a producer.
    pub produced: bool,
    /// A sub-word's space.
    pub space: SpaceId,
    /// What messages call it.
    pub called: String,
}

/// A register or a name in a class.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its bits.
    pub code: u16,
    /// The register's number, or the code again.
    pub value: u16,
    /// The features that it needs.
    pub needs: Condition,
    /// How it prints.
    pub text: String,
    /// Its numbers in the enum's columns.
    pub columns: Vec<i64>,
}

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
    /// Its instruction's position in [`Model::instructions`].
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
    /// Those that it writes.
    pub writes: Vec<Register>,
    /// An expression for each attribute.
    pub attributes: Vec<ExprId>,
    /// What it `means`.
    pub meanings: Vec<Meaning>,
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
    /// That operand again.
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

/// An attribute.
#[derive(Debug, Default)]
pub struct Attribute {
    /// Its doc comment.
    pub doc: String,
    /// Where it is declared; `None` if it is built in.
    pub place: Option<Place>,
    /// Whether it is only on or off.
    pub is_flag: bool,
    /// The names of its values, if they have any.
    pub values: Vec<String>,
}

/// An expression modifier.
#[derive(Debug)]
pub struct Modifier {
    /// Where it is declared.
    pub place: Place,
    /// The text before the expression.
    pub before: String,
    /// The text after it.
    pub after: String,
    /// Its value for the constant in operand 0.
    pub formula: Option<ExprId>,
}

/// A function.
#[derive(Debug)]
pub struct Function {
    /// How it is written.
    pub definition: Arc<tree::Function>,
    /// Its body.
    pub body: ExprId,
}

impl Model {
    /// The form with this id.
    pub fn form(&self, id: FormId) -> &Form {
        &self.forms[id.index()]
    }

    /// Every form with its id.
    pub fn forms(&self) -> impl Iterator<Item = (FormId, &Form)> {
        self.forms
            .iter()
            .enumerate()
            .map(|(index, form)| (FormId(index as u16), form))
    }

    /// The form with this whole name.
    pub fn form_named(&self, name: &str) -> Option<FormId> {
        let found = self
            .forms
            .binary_search_by(|form| form.name.as_str().cmp(name));
        found.ok().map(|index| FormId(index as u16))
    }

    /// The class with this id.
    pub fn class(&self, id: ClassId) -> &Class {
        &self.classes[id.index()]
    }

    /// The records of this kind.
    pub fn records<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Record> {
        self.records
            .iter()
            .filter(move |record| record.kind.text == kind)
    }

    /// The template of `form`, with each operand as `{name: Class}`.
    pub fn template(&self, form: &Form) -> String {
        let mut text = String::new();
        self.write_parts(form, &form.syntax, &mut text);
        text
    }

    fn write_parts(&self, form: &Form, parts: &[Part], text: &mut String) {
        let operand = |index: &u8| &form.operands[usize::from(*index)];
        for part in parts {
            match part {
                Part::Text(literal) => *text += literal,
                Part::Tie(index) => text.extend(["{", &operand(index).name, "}"]),
                Part::Operand(index) => {
                    let Operand { name, class, .. } = operand(index);
                    text.extend(["{", name, ": ", &self.class(*class).name, "}"]);
                }
                Part::Optional { hidden, parts } => {
                    *text += if *hidden { "{!" } else { "{?" };
                    self.write_parts(form, parts, text);
                    *text += "}";
                }
            }
        }
    }

    /// Whether `winner` says that it `beats` `loser`.
    pub fn beats(&self, winner: FormId, loser: FormId) -> bool {
        let (winner, loser) = (self.form(winner), self.form(loser));
        let sibling = winner.instruction == loser.instruction;
        let (name, instruction) = self.instructions.get_index(loser.instruction).unzip();
        winner.beats.iter().any(|beaten| match sibling {
            true => {
                loser.alternatives().any(|it| it == beaten.text)
                    && !winner.alternatives().any(|it| it == beaten.text)
            }
            false => {
                name == Some(&beaten.text)
                    || instruction.is_some_and(|it| it.groups.contains(&beaten.text))
                        && !self.instructions[winner.instruction]
                            .groups
                            .contains(&beaten.text)
            }
        })
    }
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

impl Class {
    /// An empty class, for its declaration to fill in.
    pub fn new(name: &str, kind: ClassKind) -> Self {
        Self {
            name: name.to_owned(),
            doc: String::new(),
            place: None,
            kind,
            width: 0,
            signed: false,
            scale: 0,
            bias: 0,
            fraction: 0,
            wraps: false,
            known: false,
            extension: Extension::Never,
            mark: String::new(),
            hex: false,
            digits: 1,
            constraint: ExprId::TRUE,
            mapping: None,
            entries: Arc::default(),
            columns: Vec::new(),
            base: None,
            produced: false,
            space: SpaceId::MAIN,
            called: String::new(),
        }
    }

    /// Whether its values are only its entries.
    pub fn is_named(&self) -> bool {
        matches!(self.kind, ClassKind::Registers | ClassKind::Enum)
    }

    /// The least and greatest of its values, before any `decode`.
    pub fn range(&self) -> (i64, i64) {
        if self.is_named() {
            let values = self.entries.iter().map(|entry| i64::from(entry.value));
            return (values.clone().min().unwrap_or(0), values.max().unwrap_or(0));
        }
        let min = if self.signed {
            -1i128 << (self.width - 1)
        } else {
            0
        };
        let value = |field: i128| ((field << self.scale) as i64).wrapping_add(self.bias);
        (value(min), value(min + (1 << self.width) - 1))
    }

    /// The number that the low bits of `field` stand for, before any `decode`.
    pub fn number(&self, field: i64) -> i64 {
        let field = isagen_runtime::tables::program::extend(field, self.width.into(), self.signed);
        (field << self.scale).wrapping_add(self.bias)
    }

    /// The value of its entry with this text.
    pub fn value_named(&self, text: &str) -> Option<i64> {
        self.entries
            .iter()
            .find(|entry| entry.text == text)
            .map(|entry| entry.value.into())
    }

    /// Whether one of its entries has this value.
    pub fn holds(&self, value: i64) -> bool {
        self.entries
            .iter()
            .any(|entry| i64::from(entry.value) == value)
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
