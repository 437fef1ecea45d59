//! The text of each form, as pieces that alternate literal text with operands.

use super::pool::{Le16, Le32, Le64, Span};
use crate::id::{ClassId, FormId};
use crate::sink::{Sink, digits_of_fours};

/// The text of every form.
#[derive(Clone, Copy, Debug)]
pub struct PrintTables<'t> {
    /// What comes before decimal and before hexadecimal digits, each without and with a minus sign.
    pub leads: &'t [ShortText],
    /// Whether any class holds floating-point numbers.
    pub has_floats: bool,
    /// For each form, in the low 24 bits where its run starts in `runs`. The high 8 count its pieces
    /// that have anything to print, unless they are all ones.
    pub starts: &'t [Le32],
    /// Runs of positions in `pieces`; each ends with [`Then::End`].
    pub runs: &'t [Le16],
    /// The distinct pieces.
    pub pieces: &'t [Piece],
    /// The name of each register, and then runs of the names of small enums, by code. Each is a
    /// [`ShortText`]; a class that has a longer name does not use these.
    pub names: &'t [Le64],
    /// The text of each of the form tables' `entries`.
    pub entries: &'t [Span],
    /// How each class prints numbers.
    pub formats: &'t [NumberFormat],
    /// The pool of text, with [`crate::sink::CHUNK`] bytes to spare at its end.
    pub text: &'t str,
}

impl<'t> PrintTables<'t> {
    /// The positions of the pieces of `form`. They may go on past its [`Then::End`].
    #[inline]
    pub fn run(&self, form: FormId) -> &'t [Le16] {
        let start = u32::from_le_bytes(self.starts[form.index()]);
        let run = &self.runs[start as usize % (1 << 24)..];
        match start >> 24 {
            255 => run,
            len => &run[..len as usize],
        }
    }

    /// The piece at this position.
    #[inline]
    pub fn piece(&self, id: Le16) -> &'t Piece {
        &self.pieces[usize::from(u16::from_le_bytes(id))]
    }

    /// The text of the operand of `piece`, which is a [`Then::Name`], for `value`.
    #[inline(always)]
    pub fn name(&self, piece: &Piece, value: i64) -> ShortText {
        let name = self
            .names
            .get((value as usize).wrapping_add(piece.names.into()));
        ShortText(name.copied().unwrap_or_default())
    }
}

/// Literal text of a form, and the operand or part that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// The text.
    pub text: ShortText,
    /// The kind of thing that follows the text.
    pub then: Then,
    /// Where the names of the operand that follows start in [`PrintTables::names`]. Before a hidden
    /// part, how many more of those there are.
    pub names: u16,
    /// The operand that follows, or the first one of the part that does.
    pub operand: u8,
    /// The number of operands that decide whether an optional or hidden part prints in a listing.
    pub count: u8,
    /// The number of operands that decide whether the part prints in source text.
    pub exact_count: u8,
    /// The number of pieces in the part that follows, to skip if the part does not print.
    pub skip: u16,
}

/// What follows a piece's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Then {
    /// The end of the form.
    End,
    /// The next piece.
    Text,
    /// An operand whose value picks one of [`PrintTables::names`].
    Name,
    /// An operand that is a signed number in decimal.
    Decimal,
    /// A displacement: its sign, as many spaces as the piece's `count`, and its magnitude.
    Signed,
    /// Any other operand.
    Operand,
    /// An optional part.
    Optional,
    /// A hidden part.
    Hidden,
}

/// How a class prints its numbers.
#[derive(Clone, Copy, Debug)]
pub struct NumberFormat {
    /// Whether numbers print in hexadecimal, and not in decimal.
    pub hex: bool,
    /// Whether a value with its top bit set prints as a negative number.
    pub signed: bool,
    /// Whether all the class's values print as signed numbers.
    pub is_plain: bool,
    /// The fewest digits.
    pub digits: u8,
    /// The mark that asks for a prefix.
    pub mark: Span,
    /// The pattern of a class whose numbers are spelled as words. Else empty.
    pub spelling: Span,
    /// For a set, the class of its members, and the text between them.
    pub members: Option<(ClassId, Span)>,
}

/// Up to seven bytes of text, and their count in the last byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShortText(pub [u8; 8]);

impl ShortText {
    /// The most bytes of text that fit.
    pub const BYTES: usize = 7;

    /// A number of at most four digits.
    #[inline(always)]
    pub(crate) fn decimal(value: i32) -> Self {
        let spread = digits_of_fours(value.unsigned_abs().into()) as u32;
        let zeros = (spread | 1 << 24).trailing_zeros() / 8;
        let negative = u32::from(value < 0);
        let digits = u64::from((spread + u32::from_le_bytes([b'0'; 4])) >> (8 * zeros));
        let text = digits << (8 * negative) | u64::from(negative * u32::from(b'-'));
        Self((text | u64::from(4 - zeros + negative) << 56).to_le_bytes())
    }

    /// Writes the text at `at` in `room`, and gives the position after it. The bytes up to the
    /// eighth are overwritten too.
    #[inline(always)]
    pub(crate) fn write(self, room: &mut [u8], at: usize) -> usize {
        room[at..][..8].copy_from_slice(&self.0);
        at + usize::from(self.0[Self::BYTES] & 7)
    }

    /// Appends the text to `sink`.
    #[inline(always)]
    pub(crate) fn put(self, sink: &mut impl Sink) {
        let padded = u128::from(u64::from_le_bytes(self.0)).to_le_bytes();
        sink.put_prefix(&padded, usize::from(self.0[Self::BYTES] & 7));
    }

    /// `text`, unless it is too long.
    pub fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; 8];
        let room = bytes[..Self::BYTES].get_mut(..text.len())?;
        room.copy_from_slice(text.as_bytes());
        bytes[Self::BYTES] = text.len() as u8;
        Some(Self(bytes))
    }

    /// `text`, cut between characters into as few as will hold it.
    pub fn split(mut text: &str) -> impl Iterator<Item = Self> {
        core::iter::from_fn(move || {
            let cut = (1..=Self::BYTES.min(text.len())).rfind(|&it| text.is_char_boundary(it))?;
            let first;
            (first, text) = text.split_at(cut);
            Self::new(first)
        })
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0[..self.0[Self::BYTES].into()]).unwrap_or_default()
    }
}

#[cfg(all(test, feature = "alloc"))]
mod tests {
    #[test]
    fn small_numbers_print_as_core_prints_them() {
        for value in -9999..=9999 {
            let expected = super::ShortText::new(&alloc::format!("{value}"));
            assert_eq!(Some(super::ShortText::decimal(value)), expected);
        }
    }
}
