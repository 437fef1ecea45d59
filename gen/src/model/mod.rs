//! The model: a description with every name resolved and every group and alternative flattened.
//!
//! Everything is sorted by name, so the order of definitions leaves no trace.

pub mod abi;
pub mod behaviour;
mod class;
pub mod expression;
pub mod features;
mod form;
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
use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{ClassId, FormId, Register};
use rustc_hash::FxHashMap;

use crate::model::expression::{ExprId, Expressions};
use crate::model::features::Features;
use crate::syntax::source::Place;
use crate::syntax::tree::{self, Example, Record};
pub use class::{Class, Entry, RegisterDefinition};
pub use form::{Encoding, Form, Instruction, Meaning, Operand, Part, is_reversible};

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
    /// The spaces' names, by [`isagen_runtime::SpaceId`]. The main space has an empty name.
    pub spaces: Vec<String>,
    /// The attributes, by [`isagen_runtime::AttributeId`] and by name.
    pub attributes: IndexMap<String, Attribute>,
    /// The modifiers, by [`isagen_runtime::ModifierId`] and by name.
    pub modifiers: IndexMap<String, Modifier>,
    /// The functions, by name.
    pub functions: IndexMap<String, Function>,
    /// Every expression but those of behaviours and selection rules.
    pub expressions: Expressions,
    /// The trees of `does`, and the `machine` record.
    pub behaviours: behaviour::Behaviours,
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
    /// The doc comment of the `isa` record.
    pub doc: String,
    /// The default width of an instruction.
    pub word: u8,
    /// What one address holds.
    pub cell: isagen_runtime::tables::form::Cell,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// Whether the words of a longer instruction are stored in the other order than their bytes.
    pub swaps_words: bool,
    /// What starts a comment.
    pub comments: Vec<String>,
    /// What separates statements.
    pub separator: String,
    /// Whether words match in any case.
    pub ignore_case: bool,
    /// Signs that count as white space.
    pub optional: String,
    /// What each byte is to the lexer, which follows from `ignore_case` and `optional`.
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
    /// The name of the Rust that the target needs, from the key `hook`.
    pub hook: Option<tree::Name>,
    /// The framing bits of a word that is alone in its packet.
    pub lone_framing: u128,
    /// The low bits that an operand keeps after a prefix.
    pub prefix_shift: u8,
    /// The bits of an operand and its prefix together; 0 if there is no prefix.
    pub prefix_width: u8,
}

/// An attribute of instructions, such as `flow` or a declared `latency`.
#[derive(Debug, Default)]
pub struct Attribute {
    /// The attribute's doc comment.
    pub doc: String,
    /// Where the attribute is declared; `None` if it is built in.
    pub place: Option<Place>,
    /// Whether the attribute is only on or off.
    pub is_flag: bool,
    /// The names of the attribute's values; empty for a flag or a number.
    pub values: Vec<String>,
}

/// An expression modifier.
#[derive(Debug)]
pub struct Modifier {
    /// Where the modifier is declared.
    pub place: Place,
    /// The text before the expression.
    pub before: String,
    /// The text after the expression.
    pub after: String,
    /// What the modifier makes of a constant, which is operand 0 of the formula.
    pub formula: Option<ExprId>,
}

/// A function that the description defines.
#[derive(Debug)]
pub struct Function {
    /// The function as it is written.
    pub definition: Arc<tree::Function>,
    /// The function's [`expression::Expr::Body`].
    pub body: ExprId,
}

impl Model {
    /// The form with this id.
    pub fn form(&self, id: FormId) -> &Form {
        &self.forms[id.index()]
    }

    /// Every form with its id.
    pub fn forms(&self) -> impl Iterator<Item = (FormId, &Form)> {
        let forms = self.forms.iter().enumerate();
        forms.map(|(index, form)| (FormId(index as u16), form))
    }

    /// The form with this whole name.
    pub fn form_named(&self, name: &str) -> Option<FormId> {
        let found = self.forms.binary_search_by_key(&name, |form| &form.name);
        found.ok().map(|index| FormId(index as u16))
    }

    /// The class with this id.
    pub fn class(&self, id: ClassId) -> &Class {
        &self.classes[id.index()]
    }

    /// The class of the operand of `form` that has this index.
    pub fn operand_class(&self, form: &Form, index: u8) -> &Class {
        self.class(form.operands[usize::from(index)].class)
    }

    /// The bits in one register of a class, or in a span of them.
    pub fn bits_in(&self, registers: Registers) -> u16 {
        let first = self.class(registers.class).entries.first();
        let width = first.map_or(0, |it| self.registers[usize::from(it.value)].width);
        width.saturating_mul(registers.span.into())
    }

    /// The units in which `register` lies, low first: the registers that have no parts, and are not
    /// the low bits of another.
    pub fn units(&self, register: Register) -> Vec<Register> {
        let definition = &self.registers[register.index()];
        match (definition.whole, &definition.parts[..]) {
            (Some(whole), _) => self.units(whole),
            (None, []) => vec![register],
            (None, parts) => parts.iter().flat_map(|&part| self.units(part)).collect(),
        }
    }

    /// Whether the description has the records that the back end needs.
    pub fn has_back_end(&self) -> bool {
        !self.abi.conventions.is_empty()
    }

    /// Whether an allocator may hand out `register`: `frame` lists it, or none of its class.
    pub fn may_allocate(&self, register: Register) -> bool {
        let is_listed = |it| {
            self.units(it)
                .iter()
                .all(|unit| self.abi.allocate.contains(unit))
        };
        let own = &self.registers[register.index()];
        let mut others = self.class(own.class).entries.iter();
        own.constant.is_none()
            && (is_listed(register) || !others.any(|it| is_listed(Register(it.value))))
    }

    /// The register of `class` that lies in the same units as `register`, as `w0` does for `x0`.
    pub fn view(&self, register: Register, class: ClassId) -> Option<Register> {
        let (units, entries) = (self.units(register), self.class(class).entries.iter());
        entries
            .map(|it| Register(it.value))
            .find(|&it| self.units(it) == units)
    }

    /// Whether a register of `class` is the low bits of another.
    pub fn has_low_registers(&self, class: ClassId) -> bool {
        let class = self.class(class);
        let mut registers = class.entries.iter().map(|it| usize::from(it.value));
        class.kind == ClassKind::Registers && registers.any(|it| self.registers[it].whole.is_some())
    }

    /// The kind of register that each of `class` is made of, and how many of those; `None` if they
    /// have no parts.
    pub fn parts(&self, class: Registers) -> Option<(Registers, usize)> {
        if class.span > 1 {
            return Some((Registers { span: 1, ..class }, class.span.into()));
        }
        let entries = self.class(class.class).entries.iter();
        let mut lists = entries.map(|it| &self.registers[usize::from(it.value)].parts);
        let first = lists.next()?;
        let class = self.registers[first.first()?.index()].class;
        let is_alike = |list: &Vec<Register>| {
            list.len() == first.len() && list.iter().all(|it| self.class(class).holds(it.0.into()))
        };
        let part = Registers { class, span: 1 };
        lists.all(is_alike).then_some((part, first.len()))
    }

    /// The records of this kind.
    pub fn records<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Record> {
        self.records.iter().filter(move |it| it.kind.text == kind)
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

    /// Whether the `beats` of `winner` names `loser`: by an alternative if both are forms of one
    /// instruction, and otherwise by its instruction or by a group that `winner` is not in.
    pub fn beats(&self, winner: FormId, loser: FormId) -> bool {
        let (winner, loser) = (self.form(winner), self.form(loser));
        winner.beats.iter().any(|tree::Name { text, .. }| {
            let has_name = |form: &Form| match winner.instruction == loser.instruction {
                true => form.alternatives().any(|it| it == text),
                false => self.instructions[form.instruction].groups.contains(text),
            };
            let instruction = self.instructions.get_index_of(text);
            has_name(loser) && !has_name(winner)
                || instruction == Some(loser.instruction) && winner.instruction != loser.instruction
        })
    }
}
