//! Reads all the operands of a simple form at once, with no branch.
//!
//! Which form comes next cannot be predicted, so a loop over its operands and their segments costs
//! more in wrong guesses than in work. Most forms of up to 32 bits have a few small fields and one
//! wide one, and a [`Layout`] does that much work for all of them. The generator fills it in from
//! what [`FormTables::read`](super::form::FormTables::read) gives.

use core::hint::select_unpredictable as select;

use super::pool::Le16;
use crate::id::{Condition, FormId};

/// The most operands of a form that has a [`Layout`].
pub const LAYOUT_OPERANDS: usize = 5;
/// The length of the decode tables' `numbers`: all that a [`SmallField`] can reach.
pub const NUMBERS: usize = (SmallField::STEP + 1) * 256;

/// The values of at most [`LAYOUT_OPERANDS`] operands. Those that the form does not have mean nothing.
pub type LayoutValues = [i64; LAYOUT_OPERANDS];

/// The most operands of a form that compiled code prepares for a listing.
pub const LISTED_OPERANDS: usize = 8;

/// The values of at most [`LISTED_OPERANDS`] operands.
pub type ListedValues = [i64; LISTED_OPERANDS];

/// A small field of adjacent bits, whose value is looked up: its lowest bit, its mask after the
/// shift, and the start of its values in steps of [`SmallField::STEP`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SmallField(pub u8, pub u8, pub u8);

impl SmallField {
    /// The numbers between the places where a field's values can start.
    pub const STEP: usize = 4;

    #[inline(always)]
    fn read(&self, numbers: &[Le16; NUMBERS], word: u32) -> i64 {
        let code = word.wrapping_shr(self.0.into()) as u8 & self.1;
        i16::from_le_bytes(numbers[Self::STEP * usize::from(self.2) + usize::from(code)]).into()
    }
}

/// Four segments of a field: the bits of the scaled field that each holds, and how far the word is
/// rotated right to bring them there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Segments(pub [u32; 4], pub [u8; 4]);

impl Segments {
    #[inline(always)]
    fn take(&self, word: u32) -> u32 {
        let segment = |at: usize| word.rotate_right(self.1[at].into()) & self.0[at];
        segment(0) | segment(1) | segment(2) | segment(3)
    }
}

/// A pattern of bits, and the alias that a listing shows for the words of one form that match it.
/// The generator finds these by running the listing's `means` ahead of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AliasPattern {
    /// The bits of the word that the pattern tests.
    pub mask: u32,
    /// The values that those bits must have.
    pub value: u32,
    /// The form to show, and the condition that it needs.
    pub form: (FormId, Condition),
    /// The position of the layout that reads the shown form's operands from the word. If this is
    /// past the end, the alias engine decides as the word is printed.
    pub layout: u16,
}

/// A field that may be wide, split and signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WideField {
    /// The first four segments.
    pub segments: Segments,
    /// The position of the other segments in the view's `further`, or [`u8::MAX`].
    pub further: u8,
    /// The sign bit once the field is scaled, or 0.
    pub sign: u32,
    /// The field's bias, less its sign bit.
    pub addend: i32,
}

impl WideField {
    /// A field with no bits, whose value is 0.
    pub const ZERO: Self = Self {
        segments: Segments([0; 4], [0; 4]),
        further: u8::MAX,
        sign: 0,
        addend: 0,
    };

    /// The field's value in `word`.
    #[inline(always)]
    pub(crate) fn read(&self, further: &[Segments], word: u32) -> i64 {
        let mut field = self.segments.take(word);
        if let Some(rest) = further.get(usize::from(self.further)) {
            field |= rest.take(word);
        }
        i64::from(field ^ self.sign) + i64::from(self.addend)
    }
}

/// Where the operands of a form are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The small fields, in order.
    pub small_fields: [SmallField; LAYOUT_OPERANDS - 1],
    /// The index of the one operand that need not be small. It is not the last.
    pub wide: u8,
    /// That operand's field.
    pub wide_field: WideField,
    /// How many operands the form has.
    pub count: u8,
}

impl Layout {
    /// The operands in `word`.
    #[inline(always)]
    pub(crate) fn read(
        &self,
        numbers: &[Le16; NUMBERS],
        further: &[Segments],
        word: u32,
    ) -> LayoutValues {
        let small = |at: usize| self.small_fields[at].read(numbers, word);
        let ([a, b, c], wide) = (
            [small(0), small(1), small(2)],
            self.wide_field.read(further, word),
        );
        [
            select(self.wide == 0, wide, a),
            select(self.wide == 0, a, select(self.wide == 1, wide, b)),
            select(self.wide < 2, b, select(self.wide == 2, wide, c)),
            select(self.wide < 3, c, wide),
            small(3),
        ]
    }
}
