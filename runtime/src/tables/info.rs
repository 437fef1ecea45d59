//! What a description says about forms and registers besides their text and bits.

use super::form::FormTables;
use super::pool::{Le16, Le32, Span};
use super::program::Program;
use crate::id::{AttributeId, ClassId, FormId, Register, SpaceId};

/// The names of a target's forms, registers, spaces and attributes, from `Isa::info`.
#[derive(Clone, Copy, Debug)]
pub struct InfoTables<'t> {
    /// The forms, by [`FormId`] and so sorted by name.
    #[doc(hidden)]
    pub forms: &'t [FormInfo],
    /// The distinct sets of attributes and implicit registers.
    #[doc(hidden)]
    pub effects: &'t [Effects],
    /// The name of each of [`FormTables::fields`].
    #[doc(hidden)]
    pub operand_names: &'t [Span],
    /// The name of each class.
    #[doc(hidden)]
    pub class_names: &'t [Span],
    /// The name of each space.
    #[doc(hidden)]
    pub space_names: &'t [Span],
    /// The registers, by [`Register`].
    #[doc(hidden)]
    pub registers: &'t [RegisterInfo],
    /// Every spelling of a register, sorted by text.
    #[doc(hidden)]
    pub spellings: &'t [Spelling],
    /// The attributes, by [`AttributeId`].
    #[doc(hidden)]
    pub attributes: &'t [Attribute],
    /// The names of attributes' values.
    #[doc(hidden)]
    pub value_names: &'t [Span],
    /// Runs of one [`Program`] for each attribute.
    #[doc(hidden)]
    pub values: &'t [Le32],
    /// Runs of registers and of operands' indices.
    #[doc(hidden)]
    pub lists: &'t [Le16],
    /// The pool of names.
    #[doc(hidden)]
    pub text: &'t str,
}

/// A form's name, and its position in [`InfoTables::effects`].
#[derive(Clone, Copy, Debug)]
pub struct FormInfo(pub Span, pub u32);

/// The attributes and implicit registers of some forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Effects {
    /// Where the forms' attributes start in [`InfoTables::values`].
    pub attributes: u32,
    /// The registers that the forms read without naming them.
    pub reads: Span,
    /// The registers that the forms write without naming them.
    pub writes: Span,
    /// The operands that the forms `produce`.
    pub produces: Span,
}

/// A register.
#[derive(Clone, Copy, Debug)]
pub struct RegisterInfo {
    /// The register's name in the description.
    pub name: Span,
    /// The register's width in bits.
    pub width: u16,
    /// The registers with no parts that this one is made of, low first; itself if it has no parts.
    pub units: Span,
    /// The value of a constant register.
    pub constant: Option<i64>,
    /// The register's DWARF number.
    pub dwarf: Option<u16>,
}

/// A way to write a register.
#[derive(Clone, Copy, Debug)]
pub struct Spelling(pub Span, pub Register);

/// An attribute.
#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    /// The attribute's name.
    pub name: Span,
    /// The names of the attribute's values, in [`InfoTables::value_names`]; none for a number.
    pub values: Span,
}

impl AttributeId {
    /// The built-in `flow`.
    pub const FLOW: Self = Self(0);
    /// The built-in `memory`.
    pub const MEMORY: Self = Self(1);
    /// The built-in `effects`.
    pub const EFFECTS: Self = Self(2);
    /// The built-in `slots`.
    pub const SLOTS: Self = Self(3);

    /// The value of this attribute for two instructions in a row, from its value for each. Memory
    /// accesses add up, and a jump that a branch may skip is a branch. For any other attribute,
    /// the first value that is not 0 stands.
    pub const fn of_sequence(self, first: i64, second: i64) -> i64 {
        match (self, Flow::of(first), Flow::of(second)) {
            (Self::MEMORY, ..) => first | second,
            (Self::FLOW, Flow::Branch, Flow::Call) => second,
            (Self::FLOW, Flow::Call, Flow::Jump | Flow::Return | Flow::Stop) => second,
            _ if first == 0 => second,
            _ => first,
        }
    }
}

/// Where execution goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// Elsewhere.
    Jump,
    /// Elsewhere or to the next instruction.
    Branch,
    /// Elsewhere, and later to the next instruction.
    Call,
    /// Back to the caller.
    Return,
    /// Nowhere.
    Stop,
}

impl Flow {
    /// The flow that a value of [`AttributeId::FLOW`] stands for.
    pub const fn of(value: i64) -> Self {
        match value {
            1 => Self::Jump,
            2 => Self::Branch,
            3 => Self::Call,
            4 => Self::Return,
            5 => Self::Stop,
            _ => Self::Next,
        }
    }
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The instruction does not touch memory.
    None,
    /// The instruction reads memory.
    Load,
    /// The instruction writes memory.
    Store,
    /// The instruction reads and writes memory.
    Both,
}

impl<'t> InfoTables<'t> {
    /// The name of `form`: its instruction's, and those of its alternatives after dots.
    pub fn form_name(&self, form: FormId) -> &'t str {
        self.forms[form.index()].0.text(self.text)
    }

    /// The form with this name.
    pub fn form(&self, name: &str) -> Option<FormId> {
        let text = |form: &FormInfo| form.0.text(self.text);
        let found = self.forms.binary_search_by_key(&name, text);
        found.ok().map(|index| FormId(index as u16))
    }

    /// The names of the operands of `form`.
    #[doc(hidden)]
    pub fn operand_names(
        &self,
        forms: &FormTables<'t>,
        form: FormId,
    ) -> impl Iterator<Item = &'t str> + use<'t> {
        let (names, text, ids) = (self.operand_names, self.text, forms.field_ids(form).iter());
        ids.map(move |id| names[u32::from_le_bytes(*id) as usize].text(text))
    }

    /// The class with this name.
    pub fn class(&self, name: &str) -> Option<ClassId> {
        Some(ClassId(self.position(self.class_names, name)? as u16))
    }

    /// The space with this name.
    pub fn space(&self, name: &str) -> Option<SpaceId> {
        Some(SpaceId(self.position(self.space_names, name)? as u8))
    }

    fn position(&self, names: &[Span], name: &str) -> Option<usize> {
        names.iter().position(|span| span.text(self.text) == name)
    }

    /// The register with this name or spelling.
    pub fn register(&self, name: &str) -> Option<Register> {
        let text = |it: &Spelling| it.0.of(self.text.as_bytes());
        let found = self
            .spellings
            .binary_search_by(|it| text(it).iter().cmp(name.as_bytes()));
        found.ok().map(|index| self.spellings[index].1)
    }

    /// The name of `register` in the description.
    pub fn register_name(&self, register: Register) -> &'t str {
        self.registers[register.index()].name.text(self.text)
    }

    /// The registers with no parts that `register` is made of. Two registers overlap when they
    /// share one.
    #[inline]
    pub fn units(&self, register: Register) -> impl Iterator<Item = Register> + Clone + use<'t> {
        let units = self.registers[register.index()].units;
        self.list(units).map(Register)
    }

    /// The attribute with this name.
    pub fn attribute(&self, name: &str) -> Option<AttributeId> {
        let mut names = self.attributes.iter().map(|it| it.name.text(self.text));
        Some(AttributeId(names.position(|it| it == name)? as u16))
    }

    /// The number of the value of `attribute` that has this name.
    pub fn attribute_value(&self, attribute: AttributeId, name: &str) -> Option<i64> {
        let names = self.attributes[attribute.index()].values;
        Some(self.position(names.of(self.value_names), name)? as i64)
    }

    /// The expression for `attribute` of `form`. An alias has one only where its operands make no
    /// difference; `Isa::attribute` is always exact.
    #[doc(hidden)]
    #[inline]
    pub fn attribute_program(&self, form: FormId, attribute: AttributeId) -> Program {
        let position = self.effects_of(form).attributes as usize + attribute.index();
        Program(u32::from_le_bytes(self.values[position]))
    }

    /// The registers that `form` reads without naming them.
    #[inline]
    pub fn implicit_reads(&self, form: FormId) -> impl Iterator<Item = Register> + use<'t> {
        self.implicit(form, false)
    }

    /// The registers that `form` writes without naming them.
    #[inline]
    pub fn implicit_writes(&self, form: FormId) -> impl Iterator<Item = Register> + use<'t> {
        self.implicit(form, true)
    }

    /// The operands that `form` `produces`.
    #[inline]
    pub fn produces(&self, form: FormId) -> impl Iterator<Item = usize> + use<'t> {
        self.list(self.effects_of(form).produces).map(usize::from)
    }

    /// The registers that `form` writes, or else reads, without naming them.
    #[inline]
    pub(crate) fn implicit(
        &self,
        form: FormId,
        written: bool,
    ) -> impl Iterator<Item = Register> + use<'t> {
        let &Effects { reads, writes, .. } = self.effects_of(form);
        self.list(if written { writes } else { reads })
            .map(Register)
    }

    #[inline]
    fn effects_of(&self, form: FormId) -> &'t Effects {
        &self.effects[self.forms[form.index()].1 as usize]
    }

    #[inline]
    fn list(&self, span: Span) -> impl Iterator<Item = u16> + Clone + use<'t> {
        span.of(self.lists).iter().copied().map(u16::from_le_bytes)
    }
}
