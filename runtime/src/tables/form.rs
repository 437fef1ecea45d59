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
    /// What one address holds.
    pub cell: Cell,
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

/// What one address holds. Bytes keep each cell as a number in as few of them as it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The bits in a cell, from 4 to 64.
    pub bits: u8,
}

impl Cell {
    /// The cell of a machine whose addresses count bytes.
    pub const BYTE: Self = Self { bits: 8 };

    /// The bytes that keep one cell.
    #[inline(always)]
    pub const fn bytes(self) -> u64 {
        self.bits.div_ceil(8) as u64
    }

    /// How many bytes so many `addresses` take, or the greatest number if that is more.
    #[inline(always)]
    pub const fn size(self, addresses: u64) -> u64 {
        addresses.saturating_mul(self.bytes())
    }

    /// How many addresses so many `bytes` take.
    #[inline(always)]
    pub const fn count(self, bytes: u64) -> u64 {
        if self.bits <= 8 {
            bytes
        } else {
            bytes / self.bytes()
        }
    }
}

impl Default for Cell {
    fn default() -> Self {
        Self::BYTE
    }
}

/// One syntax and one encoding of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// Where the form's operands start in [`FormTables::operands`], low byte first. Three bytes
    /// hold the most that a description can have, and keep the row at twelve.
    pub operands: [u8; 3],
    /// The number of operands.
    pub count: u8,
    /// The form's length in bits; 0 for an alias.
    pub width: u8,
    /// The features that the form needs.
    pub needs: Condition,
    /// The form's row in [`FormTables::constraints`].
    pub constraints: u16,
    /// The space that the form stands in.
    pub space: SpaceId,
    /// The operand that a prefix widens or supplies, or [`Form::NO_OPERAND`].
    pub extended: u8,
    /// What the form has to do with prefixes and sub-words.
    pub role: Role,
}

/// What a form requires of its operands, beyond fitting their fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constraints {
    /// The form's `where`.
    pub constraint: Program,
    /// A bit for each operand that decoding has to read: its class has gaps, or `where` names it.
    pub checks: u32,
}

/// What a form has to do with prefixes and sub-words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The form may follow a prefix if it has an operand to widen.
    Ordinary,
    /// The form is a prefix.
    Prefix,
    /// The form stands only after a prefix.
    Prefixed,
    /// The form holds sub-words, so a prefix before it belongs to one of those.
    Container,
}

impl Form {
    /// Stands for no operand.
    pub const NO_OPERAND: u8 = u8::MAX;

    /// The form's operands, in [`FormTables::operands`].
    #[inline(always)]
    pub const fn operand_run(&self) -> Span {
        let [low, middle, high] = self.operands;
        Span(
            u32::from_le_bytes([low, middle, high, 0]),
            self.count as u32,
        )
    }

    /// Whether the form is an alias, which has no bits of its own.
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

    /// Whether the form can stand after a prefix or, if `prefix` is false, without one.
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
    /// The bits of the scaled field that the segment holds.
    pub mask: u64,
    /// How far the half of the word is rotated right to bring the segment's bits to `mask`.
    pub rotate: u8,
    /// Whether the segment is in bits 64 to 127 of the word.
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
    /// The field's first two segments; one that it lacks is empty.
    pub segments: [Segment; 2],
    /// Where the segments after the first two start in [`FormTables::segments`].
    pub more: u32,
    /// The number of segments after the first two.
    pub more_count: u8,
    /// The sign bit of the scaled field; 0 if unsigned.
    pub sign: u64,
    /// A quick range check. With `n = value - bias + sign`, a value fits for certain if `n` has
    /// only these bits and is not among the `holes`. Any other value needs a look at the class.
    pub certain: u64,
    /// Bit `n % 64` is set if some `n` that passes `certain` needs a look at the class after all.
    pub holes: u64,
    /// Added to the scaled, sign-extended field.
    pub bias: i64,
    /// The operand's value when its part is left out, or its only value if it is fixed.
    pub default: i64,
    /// How many consecutive registers the operand spans.
    pub span: Program,
    /// The operand's class.
    pub class: ClassId,
    /// What the operand's class holds.
    pub kind: ClassKind,
    /// How the operand's value follows from its bits.
    pub coding: Coding,
    /// Whether the instruction reads or writes the operand.
    pub access: Access,
    /// Whether `span` depends on other operands.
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

    /// The segments after the first two, in [`FormTables::segments`].
    #[inline]
    pub const fn further(&self) -> Span {
        Span(self.more, self.more_count as u32)
    }
}

/// How an operand's value follows from its scaled and biased field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coding {
    /// The value is the biased field, and the class has every number in its range.
    Linear,
    /// The value is the biased field, but the class lacks some numbers in its range.
    Sparse,
    /// The operand has one value and no bits.
    Fixed,
    /// The value is that of the class's entry whose code is the field before its bias.
    Listed,
    /// The value is the result of the class's `decode`.
    Computed,
    /// The value is an address, and the biased field is its distance from the instruction.
    Distance,
    /// The value is the register that the context gives.
    Produced,
}

impl Coding {
    /// Whether the value is the biased field itself.
    #[inline(always)]
    pub const fn is_direct(self) -> bool {
        matches!(self, Self::Linear | Self::Sparse | Self::Fixed)
    }
}

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The instruction reads the operand.
    In,
    /// The instruction writes the operand.
    Out,
    /// The instruction reads and writes the operand.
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
    /// The bits in a float's fraction.
    pub fraction: u8,
    /// How many low bits of the instruction's address an [address](ClassKind::Address) ignores.
    pub align: u8,
    /// Whether the class takes both the signed and the unsigned reading of its bits.
    pub wraps: bool,
    /// Whether the class refuses symbols.
    pub known: bool,
    /// Whether a prefix widens operands of the class.
    pub extension: Extension,
    /// The class's `where`, which reads the value as operand 0.
    pub constraint: Program,
    /// The class's `decode`, which reads the field as operand 0.
    pub decode: Program,
    /// The class's `encode`, which reads the value as operand 0.
    pub encode: Program,
    /// The class's registers or names, in [`FormTables::entries`].
    pub entries: Span,
    /// For each code, 1 + its first entry, or 0; in [`FormTables::lookup`].
    pub by_code: Span,
    /// For each register from `min` on, 1 + its first entry, or 0; in [`FormTables::lookup`].
    pub by_value: Span,
}

impl Class {
    /// What the biased field of an instruction at `address` is added to, to give an address. The
    /// `bias` counts before the low bits are dropped.
    #[inline]
    pub const fn origin(&self, address: u64, bias: i64) -> u64 {
        let ahead = address.wrapping_add_signed(bias);
        address.wrapping_sub(ahead & ((1 << self.align) - 1))
    }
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
    /// A prefix widens the immediate when the text asks for one, or when the value needs one.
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
    /// The features that the entry needs.
    pub needs: Condition,
    /// Whether the entry is a constant register.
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
        self.form(form).operand_run().of(self.operands)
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
        let first = class
            .by_code
            .of(self.lookup)
            .get(usize::try_from(code).ok()?)?;
        self.find(cpu, class, *first, |it| i64::from(it.code) == code)
    }

    /// The position in `entries` of the entry of `class` that has `value` on this CPU.
    #[inline]
    pub fn entry_with_value(&self, cpu: &Cpu, class: &Class, value: i64) -> Option<usize> {
        let place = usize::try_from(value.wrapping_sub(class.min)).ok()?;
        let first = class.by_value.of(self.lookup).get(place)?;
        self.find(cpu, class, *first, |it| i64::from(it.value) == value)
    }

    /// The first entry that `cpu` has and that `suits`, from the row `first` of `lookup` on.
    #[inline]
    fn find(
        &self,
        cpu: &Cpu,
        class: &Class,
        first: Le16,
        suits: impl Fn(&Entry) -> bool,
    ) -> Option<usize> {
        let first = usize::from(u16::from_le_bytes(first)).checked_sub(1)?;
        let entries = class.entries.range();
        (entries.start + first..entries.end).find(|&index| {
            let entry = &self.entries[index];
            cpu.satisfies(entry.needs) && suits(entry)
        })
    }

    /// Whether an instruction with this [`Inst::stamp`] can be one of this target's.
    #[inline(always)]
    pub(crate) fn is_own(&self, stamp: u32) -> bool {
        stamp == self.stamp || stamp == 0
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
