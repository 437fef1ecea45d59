//! Registers, and the classes of values that operands take.

use std::sync::Arc;

use isagen_runtime::tables::form::{ClassKind, Extension};
use isagen_runtime::{ClassId, Condition, Register, SpaceId};

use super::expression::ExprId;
use crate::syntax::source::Place;

/// A register.
#[derive(Debug, Default)]
pub struct RegisterDefinition {
    /// The name by which expressions refer to the register.
    pub name: String,
    /// How it prints.
    pub text: String,
    /// Other spellings that the assembler takes for the register.
    pub also: Vec<String>,
    /// Where it is first listed.
    pub place: Place,
    /// The first of the largest classes that hold this register.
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
