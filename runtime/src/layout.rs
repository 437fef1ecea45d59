//! Reads all the operands of a simple form at once, with no branch.
//!
//! Which form comes next cannot be predicted, so a loop over its operands and their segments costs
//! more in wrong guesses than in work. Most forms of up to 32 bits have a few small fields and one
//! wide one, and a [`Layout`] does that much work for all of them. The generator fills it in from
//! what [`FormTables::read`](crate::form::FormTables::read) gives.

use crate::Le16;

/// The most operands of a form that has a [`Layout`].
pub const FEW: usize = 4;
/// The length of [`DecodeTables::numbers`](crate::decode::DecodeTables::numbers): all that a
/// [`Lane`] can reach.
pub const NUMBERS: usize = (Lane::STEP + 1) * 256;

/// The values of at most [`FEW`] operands. Those that the form does not have mean nothing.
pub type Few = [i64; FEW];

/// The index of an operand, as a type that needs no bounds check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they only count")]
pub enum Nth {
    First,
    Second,
    Third,
    Fourth,
}

/// A small field of adjacent bits, whose value is looked up: its operand, its lowest bit, its mask
/// after the shift, and the start of its values in steps of [`Lane::STEP`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane(pub Nth, pub u8, pub u8, pub u8);

impl Lane {
    /// The numbers between the places where a field's values can start.
    pub const STEP: usize = 4;
}

/// Where the operands of a form are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The small fields.
    pub lanes: [Lane; FEW - 1],
    /// The operand that the rest describes, which may be wide, split and signed.
    pub wide: Nth,
    /// The bits of the scaled field that each of its segments holds.
    pub masks: [u32; 4],
    /// How far the word is rotated right to bring them there.
    pub rotates: [u8; 4],
    /// The sign bit of the scaled field, or 0.
    pub sign: u32,
    /// Its bias, less the sign bit.
    pub addend: i32,
    /// How many operands the form has.
    pub count: u8,
}

impl Layout {
    /// The operands in `word`.
    #[inline(always)]
    pub(crate) fn read(&self, numbers: &[Le16; NUMBERS], word: u32) -> Few {
        let mut values = [0; FEW];
        for Lane(nth, shift, mask, start) in self.lanes {
            let code = word.wrapping_shr(shift.into()) as u8 & mask;
            let number = numbers[Lane::STEP * usize::from(start) + usize::from(code)];
            values[nth as usize] = i16::from_le_bytes(number).into();
        }
        let segment = |at: usize| word.rotate_right(self.rotates[at].into()) & self.masks[at];
        let field = segment(0) | segment(1) | segment(2) | segment(3);
        values[self.wide as usize] = i64::from(field ^ self.sign) + i64::from(self.addend);
        values
    }
}
