//! Forms, fields and classes: the one definition of each operand that every engine shares.

use super::pool::{Le16, Le32, Span};
use super::program::{Node, Program};
use crate::cpu::Cpu;
use crate::id::{ClassId, Condition, FormId, SpaceId};
use crate::inst::Inst;

/// The operands of every form, and how their values map to bits.
#[derive(Clone, Copy, Debug)]
pub struct FormTables<'t> {
    /// A hash of what the numbers of forms and registers stand for, never 0. It tells this target's
    /// instructions from another's.
    pub stamp: u32,
    /// Whether an instruction's most significant byte comes first.
    pub big_endian: bool,
    /// The low bits that an operand keeps after a prefix.
    pub prefix_shift: u8,
    /// The bits of an operand and its prefix together.
    pub prefix_width: u8,
    /// The forms, by [`FormId`].
    pub forms: &'t [Form],
    /// The distinct constraints of forms; the first row has none.
    pub constraints: &'t [Constraints],
    /// Runs of positions in `fields`, one run for each list of operands.
    pub operands: &'t [Le32],
    /// The distinct operands.
    pub fields: &'t [Field],
    /// The further segments of split fields.
    pub segments: &'t [Segment],
    /// The classes, by [`ClassId`].
    pub classes: &'t [Class],
    /// The entries of register classes and enums, by class and then by code.
    pub entries: &'t [Entry],
    /// Runs that give a class's first entry for a code or for a register.
    pub lookup: &'t [Le16],
    /// The nodes of all expressions over operands.
    pub nodes: &'t [Node],
}

/// One syntax and one encoding of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// Where its operands start in [`FormTables::operands`].
    pub operands: u32,
    /// How many operands it has.
    pub count: u8,
    /// Its length in bits; 0 for an alias.
    pub width: u8,
    /// The features that it needs.
    pub needs: Condition,
    /// Its position in [`FormTables::constraints`].
    pub constraints: u16,
    /// The space that it stands in.
    pub space: SpaceId,
    /// The operand that a prefix widens or supplies, or [`Form::NO_OPERAND`].
    pub extended: u8,
    /// What it has to do with prefixes and sub-words.
    pub role: Role,
}

/// What a form requires of its operands, beyond fitting their fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constraints {
    /// Its `where`.
    pub constraint: Program,
    /// A bit for each operand that decoding has to read: its class has gaps, or `where` names it.
    pub checks: u32,
}

/// What a form has to do with prefixes and sub-words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It may follow a prefix if it has an operand to widen.
    Ordinary,
    /// It is a prefix.
    Prefix,
    /// It stands only after a prefix.
    Prefixed,
    /// It holds sub-words, so a prefix before it belongs to one of those.
    Container,
}

impl Form {
    /// Stands for no operand.
    pub const NO_OPERAND: u8 = u8::MAX;

    /// Whether it is an alias, which has no bits of its own.
    #[inline]
    pub const fn is_alias(&self) -> bool {
        self.width == 0
    }

    /// The operand that a prefix can widen.
    #[inline]
    pub fn extendable(&self) -> Option<usize> {
        let widens = self.extended != Self::NO_OPERAND && self.role != Role::Prefix;
        widens.then_some(self.extended.into())
    }

    /// Whether it can stand after a prefix, or with none before it.
    #[inline(always)]
    pub fn takes(&self, prefix: bool) -> bool {
        match prefix {
            true => self.extendable().is_some() || self.role == Role::Container,
            false => self.role != Role::Prefixed,
        }
    }
}

/// Bits in one half of a 128-bit word that one rotation brings to their places in a scaled field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(Rust, packed(2))]
pub struct Segment {
    /// The bits of the scaled field that it holds.
    pub mask: u64,
    /// How far the half is rotated right to bring them there.
    pub rotate: u8,
    /// Whether it is in bits 64 to 127.
    pub high: bool,
}

impl Segment {
    #[inline(always)]
    pub(crate) fn take(&self, halves: &[u64; 2]) -> u64 {
        halves[usize::from(self.high)].rotate_right(self.rotate.into()) & self.mask
    }

    #[inline(always)]
    pub(crate) fn place(&self, field: u64, [low, high]: &mut [u64; 2]) {
        let bits = (field & self.mask).rotate_left(self.rotate.into());
        let in_high = bits & u64::from(self.high).wrapping_neg();
        (*low, *high) = (*low | bits ^ in_high, *high | in_high);
    }
}

/// The low and high halves of `bits`.
#[inline(always)]
pub(crate) const fn halves(bits: u128) -> [u64; 2] {
    [bits as u64, (bits >> 64) as u64]
}

/// An operand of a form, and where its bits are. Its *scaled field* is those bits gathered into one
/// number and shifted left by the class's scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// Its first two segments; one that it lacks is empty.
    pub segments: [Segment; 2],
    /// Where its segments after the first two start in [`FormTables::segments`].
    pub more: u32,
    /// The number of those further segments.
    pub more_count: u8,
    /// The sign bit of the scaled field; 0 if unsigned.
    pub sign: u64,
    /// A quick range check. With `n = value - bias + sign`, a value fits for certain if `n` has
    /// only these bits and is not among the `holes`. Any other value needs a look at the class.
    pub certain: u64,
    /// Bit `n % 64` is set if some such `n` needs a look at the class after all.
    pub holes: u64,
    /// Added to the scaled, sign-extended field.
    pub bias: i64,
    /// Its value when its part is left out, or its only value if it is fixed.
    pub default: i64,
    /// How many consecutive registers it spans.
    pub span: Program,
    /// Its class.
    pub class: ClassId,
    /// What its class holds.
    pub kind: ClassKind,
    /// How its value follows from the field.
    pub coding: Coding,
    /// Whether it is read or written.
    pub access: Access,
    /// Whether its span depends on other operands.
    pub varies: bool,
}

impl Field {
    /// Whether `value` fits for certain, and starts a span that does not vary. If so, its scaled
    /// field is `value - bias`.
    #[inline(always)]
    pub const fn is_certain(&self, value: i64) -> bool {
        let number = (value.wrapping_sub(self.bias) as u64).wrapping_add(self.sign);
        number & !self.certain | self.holes >> (number % 64) & 1 == 0
    }

    /// Its segments after the first two, in [`FormTables::segments`].
    #[inline]
    pub const fn further(&self) -> Span {
        Span(self.more, self.more_count as u32)
    }
}

/// How an operand's value follows from its scaled and biased field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coding {
    /// The value is that number, and the class has every number in its range.
    Linear,
    /// The value is that number, but the class lacks some numbers in its range.
    Sparse,
    /// It has one value and no bits.
    Fixed,
    /// It is the value of the class's entry whose code is the field before its bias.
    Listed,
    /// It is the result of the class's `decode`.
    Computed,
    /// The value is an address, and that number its distance from the instruction.
    Distance,
    /// It is the register that the context gives.
    Produced,
}

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// It reads it.
    In,
    /// It writes it.
    Out,
    /// It reads and writes it.
    InOut,
}

/// The values that an operand can take.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    /// Whether the values are registers, names or numbers.
    pub kind: ClassKind,
    /// The least value, before any `decode`.
    pub min: i64,
    /// The greatest value, before any `decode`.
    pub max: i64,
    /// Neighbouring values are `1 << scale` apart.
    pub scale: u8,
    /// An immediate's bits, with the scale; a float's exponent; a sub-word's [`SpaceId`].
    pub size: u8,
    /// A float's fraction.
    pub fraction: u8,
    /// Whether it takes both the signed and the unsigned reading of its bits.
    pub wraps: bool,
    /// Whether it refuses symbols.
    pub known: bool,
    /// Whether a prefix widens it.
    pub extension: Extension,
    /// Its `where`, on operand 0.
    pub constraint: Program,
    /// Its `decode`, on operand 0.
    pub decode: Program,
    /// Its `encode`, on operand 0.
    pub encode: Program,
    /// Its entries in [`FormTables::entries`].
    pub entries: Span,
    /// For each code, 1 + its first entry, or 0; in [`FormTables::lookup`].
    pub by_code: Span,
    /// For each register from `min` on, 1 + its first entry, or 0; in [`FormTables::lookup`].
    pub by_value: Span,
}

/// What a class holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClassKind {
    /// Registers.
    Registers,
    /// The entries of an enum.
    Enum,
    /// Integers.
    Integer,
    /// Branch targets, written as distances.
    Relative,
    /// Branch targets, written as addresses.
    Address,
    /// Bit patterns of floating-point numbers.
    Float,
    /// The bits of a form in another space.
    SubWord,
}

/// Whether a prefix widens an immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extension {
    /// A prefix never widens the immediate.
    Never,
    /// A prefix widens it when the text asks for one, or when the value needs one.
    Optional,
    /// The immediate always has a prefix.
    Always,
}

/// A register or a name in a class.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// The code that stands for the entry in an instruction.
    pub code: u16,
    /// The register's number, or the code again.
    pub value: u16,
    /// The features that it needs.
    pub needs: Condition,
    /// Whether it is a constant register.
    pub constant: bool,
}

impl<'t> FormTables<'t> {
    /// The row of `form`.
    #[inline]
    pub fn form(&self, form: FormId) -> &'t Form {
        &self.forms[form.index()]
    }

    /// The `where` of `form`.
    #[inline]
    pub fn constraint(&self, form: &Form) -> Program {
        self.constraints[usize::from(form.constraints)].constraint
    }

    /// The positions in `fields` of the operands of `form`.
    #[inline]
    pub fn field_ids(&self, form: FormId) -> &'t [Le32] {
        let form = self.form(form);
        Span(form.operands, form.count.into()).of(self.operands)
    }

    /// The operands of `form`.
    #[inline]
    pub fn fields(&self, form: FormId) -> impl ExactSizeIterator<Item = &'t Field> + use<'t> {
        let fields = self.fields;
        let ids = self.field_ids(form).iter();
        ids.map(move |id| &fields[u32::from_le_bytes(*id) as usize])
    }

    /// One operand of `form`.
    #[inline]
    pub fn field(&self, form: FormId, operand: usize) -> &'t Field {
        &self.fields[u32::from_le_bytes(self.field_ids(form)[operand]) as usize]
    }

    /// The class of `field`.
    #[inline]
    pub fn class(&self, field: &Field) -> &'t Class {
        &self.classes[field.class.index()]
    }

    /// Makes `inst` this target's `form`, with `count` operands that the caller then sets.
    #[inline(always)]
    pub(crate) fn start(&self, inst: &mut Inst, form: FormId, count: u8) {
        inst.reset(form, count);
        inst.stamp = self.stamp;
    }

    /// An instance of `form` whose operands have their defaults.
    pub fn blank(&self, form: FormId) -> Inst {
        let mut inst = Inst::default();
        self.start(&mut inst, form, self.form(form).count);
        for (value, field) in inst.values.iter_mut().zip(self.fields(form)) {
            *value = field.default;
        }
        inst
    }

    /// The position in `entries` of the entry of `class` that has `code` on this CPU.
    #[inline]
    pub fn entry_with_code(&self, cpu: &Cpu, class: &Class, code: i64) -> Option<usize> {
        self.find(
            cpu,
            class,
            class.by_code,
            code,
            |entry| entry.code.into(),
            code,
        )
    }

    /// The position in `entries` of the entry of `class` that has `value` on this CPU.
    #[inline]
    pub fn entry_with_value(&self, cpu: &Cpu, class: &Class, value: i64) -> Option<usize> {
        let place = value.wrapping_sub(class.min);
        self.find(
            cpu,
            class,
            class.by_value,
            place,
            |entry| entry.value.into(),
            value,
        )
    }

    #[inline]
    fn find(
        &self,
        cpu: &Cpu,
        class: &Class,
        lookup: Span,
        place: i64,
        key: impl Fn(&Entry) -> i64,
        wanted: i64,
    ) -> Option<usize> {
        let found = lookup.of(self.lookup).get(usize::try_from(place).ok()?)?;
        let first = usize::from(u16::from_le_bytes(*found)).checked_sub(1)?;
        let entries = class.entries.range();
        (entries.start + first..entries.end).find(|&index| {
            let entry = &self.entries[index];
            cpu.satisfies(entry.needs) && key(entry) == wanted
        })
    }
}

/// What the code of the first of `count` consecutive registers is a multiple of.
pub const fn span_alignment(count: u32) -> u32 {
    match count {
        0 | 1 => 1,
        2 => 2,
        _ => 4,
    }
}

impl FormTables<'_> {
    /// Whether an instruction with this [`Inst::stamp`] can be one of this target's.
    #[inline(always)]
    pub(crate) fn is_own(&self, stamp: u32) -> bool {
        stamp == self.stamp || stamp == 0
    }
}
