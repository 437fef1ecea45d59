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
    /// How the register prints.
    pub text: String,
    /// Other spellings that the assembler takes for the register.
    pub also: Vec<String>,
    /// Where the register is first listed.
    pub place: Place,
    /// The first of the largest classes that hold this register.
    pub class: ClassId,
    /// The register's width in bits.
    pub width: u16,
    /// The registers that this one is made of, low first.
    pub parts: Vec<Register>,
    /// The register whose low bits this one is. A write of this one clears the other bits.
    pub whole: Option<Register>,
    /// The value that the register always reads as, if it is constant.
    pub constant: Option<i64>,
    /// The register's DWARF number.
    pub dwarf: Option<u16>,
}

/// A class of registers, names or immediates.
#[derive(Clone, Debug)]
pub struct Class {
    /// The name of the class.
    pub name: String,
    /// The doc comment of the class.
    pub doc: String,
    /// Where the class is declared; `None` for one like `u5`, which needs no declaration.
    pub place: Option<Place>,
    /// Whether the class holds registers, names or one of the kinds of immediate.
    pub kind: ClassKind,
    /// The bits of an immediate's field, or the fewest that hold every entry's code.
    pub width: u8,
    /// Whether an immediate is signed.
    pub signed: bool,
    /// The values of an immediate are `1 << scale` apart.
    pub scale: u8,
    /// What is added to the scaled field to give the value.
    pub bias: i64,
    /// An `address` counts from the instruction's address plus `bias`, without so many low bits.
    pub align: u8,
    /// Whether the `+` before an operand in its template is the number's sign.
    pub has_sign: bool,
    /// For a set, the class whose codes its bits stand for.
    pub members: Option<ClassId>,
    /// The text between the members of a set.
    pub joint: String,
    /// The pattern in which a number is written as one word, such as `S{2}_{3}`; or empty.
    pub spelling: String,
    /// A float's bits of exponent.
    pub exponent: u8,
    /// A float's bits of fraction.
    pub fraction: u8,
    /// Whether an immediate takes both the signed and the unsigned reading of its bits.
    pub wraps: bool,
    /// Whether the class refuses a symbol whose value is still unknown.
    pub known: bool,
    /// Whether a prefix widens the immediate.
    pub extension: Extension,
    /// The text before a number that asks for a prefix, such as `#`.
    pub mark: String,
    /// Whether numbers print in hexadecimal.
    pub hex: bool,
    /// The fewest digits that a number prints with.
    pub digits: u8,
    /// The `where` of the class, in which the value is operand 0.
    pub constraint: ExprId,
    /// The `decode` and the `encode` of the class.
    pub mapping: Option<(ExprId, ExprId)>,
    /// The registers or names of the class, in the order of their codes.
    pub entries: Arc<[Entry]>,
    /// The names of an enum's columns.
    pub columns: Vec<String>,
    /// The class that this one takes its values from, if it is made from another.
    pub base: Option<ClassId>,
    /// Whether the entries are those of `base` with a template's text joined to them.
    pub is_glued: bool,
    /// Whether the field holds the distance to the instruction that produces the register.
    pub produced: bool,
    /// A sub-word's space.
    pub space: SpaceId,
    /// What messages call a value of the class, such as "a control register".
    pub called: String,
}

/// A register or a name in a class.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The bits that encode the entry.
    pub code: u16,
    /// The value of an operand that is this entry: a register's number, or an enum's code.
    pub value: u16,
    /// The features that the entry needs.
    pub needs: Condition,
    /// How the entry prints.
    pub text: String,
    /// The entry's numbers in the enum's columns.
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
            align: 0,
            has_sign: false,
            members: None,
            joint: String::new(),
            spelling: String::new(),
            exponent: 0,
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
            is_glued: false,
            produced: false,
            space: SpaceId::MAIN,
            called: String::new(),
        }
    }

    /// The bits in a float's value. Its field has others if the class has a mapping.
    pub fn float_width(&self) -> u8 {
        1 + self.exponent + self.fraction
    }

    /// Whether the class has no values but its entries.
    pub fn is_named(&self) -> bool {
        matches!(self.kind, ClassKind::Registers | ClassKind::Enum)
    }

    /// The least and the greatest value of the class, before any `decode`.
    pub fn range(&self) -> (i64, i64) {
        if self.is_named() {
            let values = self.entries.iter().map(|entry| i64::from(entry.value));
            return (values.clone().min().unwrap_or(0), values.max().unwrap_or(0));
        }
        let min = -i128::from(self.signed) << (self.width - 1);
        let value = |field: i128| ((field << self.scale) as i64).wrapping_add(self.bias);
        (value(min), value(min + (1 << self.width) - 1))
    }

    /// The number that the low bits of `field` stand for, before any `decode`.
    pub fn number(&self, field: i64) -> i64 {
        let field = isagen_runtime::tables::program::extend(field, self.width.into(), self.signed);
        (field << self.scale).wrapping_add(self.bias)
    }

    /// The value of the entry that prints as `text`.
    pub fn value_named(&self, text: &str) -> Option<i64> {
        let entry = self.entries.iter().find(|entry| entry.text == text)?;
        Some(entry.value.into())
    }

    /// Whether an entry of the class has this value.
    pub fn holds(&self, value: i64) -> bool {
        self.entries.iter().any(|it| i64::from(it.value) == value)
    }

    /// Whether every entry of this class is also one of `other`.
    pub fn lies_within(&self, other: &Self) -> bool {
        self.entries.iter().all(|it| other.holds(it.value.into()))
    }

    /// Whether some entry of this class is also one of `other`.
    pub fn meets(&self, other: &Self) -> bool {
        self.entries.iter().any(|it| other.holds(it.value.into()))
    }

    /// Whether an operand of the class can be a symbol whose value is still unknown.
    pub fn takes_symbols(&self) -> bool {
        !self.known && !self.is_named()
    }
}
