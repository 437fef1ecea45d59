//! A listing's text straight from the bits of a word, with no branch on its form.
//!
//! Printing piece by piece costs a wrong guess of the branch predictor for nearly every operand.
//! Most lines are a few short texts that small fields choose, around at most one number, and a
//! [`LineLayout`] does that much work for all of them. The generator fills it in with what the
//! printer gives.

use core::hint::select_unpredictable;

use super::layout::{Segments, WideField};
use super::pool::{Le16, Le64};
use super::print::ShortText;
use crate::id::{Condition, FormId};

/// The line layouts of the forms that have up to 32 bits and stand in no packet.
#[derive(Clone, Copy, Debug)]
pub struct LineTables<'t> {
    /// Where each form's run starts in `patterns`; past their end if it has none.
    pub starts: &'t [Le16],
    /// For each form, patterns to try in turn: a mask, and above it the value that those bits must
    /// have. The last always applies. [`Self::AT_ONCE`] more stand at the end.
    pub patterns: &'t [Le64],
    /// The [`LineLayout`] of each pattern.
    pub layouts: &'t [[u8; 32]],
    /// The [`ShortText`]s among which slots choose.
    pub texts: &'t [Le64],
    /// The distinct numbers of the layouts.
    pub numbers: &'t [LineNumber],
    /// The segments of the numbers' fields after the first four.
    pub further: &'t [Segments],
}

/// A short text that a small field chooses. The field has no bits if the text is always the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextSlot {
    /// The field's lowest bit.
    pub shift: u8,
    /// The field's mask, after the shift.
    pub mask: u8,
    /// Where the text for each code starts in [`LineTables::texts`].
    pub start: u16,
}

/// The one operand of a line that is not looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineNumber {
    /// Where the operand's value is in the word.
    pub field: WideField,
    /// A form and its operand that print as this one does.
    pub like: (FormId, u8),
    /// Whether the operand is a signed number in decimal.
    pub is_decimal: bool,
}

/// Where the text of the words that match one pattern comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineLayout {
    /// The texts in order. The number follows the first [`Self::BEFORE`].
    pub slots: [TextSlot; LineLayout::SLOTS],
    /// The number's position in [`LineTables::numbers`]. The first there stands for no number, and
    /// one past their end for words that the general printer has to print.
    pub number: u16,
    /// What the form that is shown needs.
    pub needs: Condition,
}

impl LineLayout {
    /// How many slots there are.
    pub const SLOTS: usize = 7;
    /// How many slots come before the number.
    pub const BEFORE: usize = 5;

    /// The row of [`LineTables::layouts`]. Rows are bytes, which rustc compiles the fastest.
    pub fn to_bytes(&self) -> [u8; 32] {
        let slot = |it: TextSlot| {
            u32::from(it.shift) | u32::from(it.mask) << 8 | u32::from(it.start) << 16
        };
        let mut words = [u32::from(self.number) | u32::from(self.needs.0) << 16; 8];
        words[..Self::SLOTS].copy_from_slice(&self.slots.map(slot));
        core::array::from_fn(|at| words[at / 4].to_le_bytes()[at % 4])
    }
}

/// A [`LineLayout`] as [`LineLayout::to_bytes`] gives it.
#[derive(Clone, Copy)]
pub(crate) struct PackedLayout<'t>(&'t [u8; 32]);

impl PackedLayout<'_> {
    #[inline(always)]
    fn half(self, at: usize) -> u16 {
        u16::from_le_bytes(self.0.as_chunks().0[at])
    }

    #[inline(always)]
    pub fn slot(self, at: usize) -> TextSlot {
        TextSlot {
            shift: self.0[4 * at],
            mask: self.0[4 * at + 1],
            start: self.half(2 * at + 1),
        }
    }

    #[inline(always)]
    pub fn number(self) -> usize {
        self.half(2 * LineLayout::SLOTS).into()
    }

    #[inline(always)]
    pub fn needs(self) -> Condition {
        Condition(self.half(2 * LineLayout::SLOTS + 1))
    }
}

impl<'t> LineTables<'t> {
    /// How many patterns are tried with no branch.
    pub const AT_ONCE: usize = 3;

    /// The layout for `word`, which is a `form`.
    #[inline(always)]
    pub(crate) fn layout(&self, form: FormId, word: u32) -> Option<PackedLayout<'t>> {
        let start = usize::from(u16::from_le_bytes(*self.starts.get(form.index())?));
        let patterns = self.patterns.get(start..)?;
        let applies = |pattern: &Le64| {
            let pattern = u64::from_le_bytes(*pattern);
            word & pattern as u32 == (pattern >> 32) as u32
        };
        let first = patterns
            .first_chunk::<{ LineTables::AT_ONCE }>()?
            .iter()
            .enumerate();
        let mut found = first.rfold(Self::AT_ONCE, |later, (at, pattern)| {
            select_unpredictable(applies(pattern), at, later)
        });
        if found == Self::AT_ONCE {
            found = patterns.iter().position(applies)?;
        }
        self.layouts.get(start + found).map(PackedLayout)
    }

    /// The text that `slot` has for `word`.
    #[inline(always)]
    pub(crate) fn text(&self, slot: TextSlot, word: u32) -> ShortText {
        let code = word.wrapping_shr(slot.shift.into()) as u8 & slot.mask;
        ShortText(self.texts[usize::from(slot.start) + usize::from(code)])
    }
}
