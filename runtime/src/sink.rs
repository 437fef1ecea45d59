//! Where printed text goes.

use core::fmt;

/// Short text is copied this many bytes at a time and then cut, which needs no call or branch.
#[doc(hidden)]
pub const CHUNK: usize = 16;

/// The bytes of room that [`Sink::put_with`] offers.
#[doc(hidden)]
pub const ROOM: usize = 4 * CHUNK;

/// An operand that the caller may print better than the printer can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// A branch target, which may have a label.
    Target {
        /// The target's absolute address.
        address: u64,
    },
    /// A symbolic operand.
    Symbol {
        /// The operand's index.
        operand: usize,
        /// The caller's handle.
        handle: u32,
    },
    /// An operand that is itself an instruction.
    SubWord {
        /// The operand's index.
        operand: usize,
    },
}

/// Receives printed text, which is UTF-8 and split only between characters.
pub trait Sink {
    /// Appends `text`.
    fn put(&mut self, text: &[u8]);

    /// Appends the first `len` bytes of `text`. The rest may be copied too, and then dropped.
    #[inline]
    fn put_prefix(&mut self, text: &[u8], len: usize) {
        self.put(&text[..len]);
    }

    /// Appends the text that `write` puts at the start of some room, and whose length it gives.
    #[doc(hidden)]
    #[inline(always)]
    fn put_with(&mut self, write: impl FnOnce(&mut [u8; ROOM]) -> usize)
    where
        Self: Sized,
    {
        let mut room = [0; ROOM];
        let len = write(&mut room);
        self.put_prefix(&room, len);
    }

    /// Prints `operand` and returns true, or leaves it to the printer.
    #[inline]
    fn special(&mut self, operand: Special) -> bool {
        let _ = operand;
        false
    }

    /// Whether [`Self::special`] may do anything. Saying that it does not saves a little time.
    #[inline]
    fn has_specials(&self) -> bool {
        true
    }

    /// Appends `value` in decimal, with at least `digits` digits, at most 8.
    #[inline]
    fn put_decimal(&mut self, value: u64, digits: u8) {
        let (low, digits) = match value {
            ..100_000_000 => (value, digits.clamp(1, 8)),
            _ => {
                self.put_decimal(value / 100_000_000, 1);
                (value % 100_000_000, 8)
            }
        };
        let spread = decimal_digits(low);
        let len = (8 - spread.trailing_zeros() / 8).max(digits.into());
        let text = (spread + u64::from_le_bytes([b'0'; 8])) >> (64 - 8 * len);
        self.put_prefix(&u128::from(text).to_le_bytes(), len as usize);
    }

    /// Appends `value` in lower-case hexadecimal, with at least `digits` digits, at most 16.
    #[inline]
    fn put_hex(&mut self, value: u64, digits: u8) {
        let len = (64 - value.leading_zeros())
            .div_ceil(4)
            .max(digits.clamp(1, 16).into());
        let raised = value << (64 - 4 * len);
        let low = match len {
            ..=8 => 0,
            _ => hex_digits(raised as u32),
        };
        let text = u128::from(hex_digits((raised >> 32) as u32)) << 64 | u128::from(low);
        self.put_prefix(&text.to_be_bytes(), len as usize);
    }
}

/// The eight decimal digits of `value`, a byte each, the most significant in the low byte.
#[inline]
const fn decimal_digits(value: u64) -> u64 {
    digits_of_fours((value / 10_000) | (value % 10_000) << 32)
}

/// Spreads two numbers of four digits, one in each half of `fours`, to a digit a byte.
#[inline(always)]
pub(crate) const fn digits_of_fours(fours: u64) -> u64 {
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

/// The eight ASCII digits of `value`, the most significant in the high byte.
#[inline]
const fn hex_digits(value: u32) -> u64 {
    const ONES: u64 = u64::MAX / 0xff;
    let mut spread = value as u64;
    spread = (spread | spread << 16) & 0x0000_ffff_0000_ffff;
    spread = (spread | spread << 8) & 0x00ff_00ff_00ff_00ff;
    spread = (spread | spread << 4) & (0x0f * ONES);
    let letters = (spread + 6 * ONES) >> 4 & ONES;
    spread + b'0' as u64 * ONES + letters * (b'a' - b'0' - 10) as u64
}

#[cfg(feature = "alloc")]
impl Sink for alloc::vec::Vec<u8> {
    #[inline]
    fn has_specials(&self) -> bool {
        false
    }

    #[inline]
    fn put(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
    }

    #[inline(always)]
    fn put_prefix(&mut self, text: &[u8], len: usize) {
        let end = self.len() + len;
        let line = text.first_chunk::<{ 5 * CHUNK }>();
        match (text.first_chunk::<CHUNK>(), line) {
            (_, Some(line)) if len <= line.len() => self.extend_from_slice(line),
            (Some(chunk), _) if len <= CHUNK => self.extend_from_slice(chunk),
            _ => self.put(&text[..len]),
        }
        self.truncate(end);
    }

    #[inline(always)]
    fn put_with(&mut self, write: impl FnOnce(&mut [u8; ROOM]) -> usize) {
        let start = self.len();
        self.extend_from_slice(&[0; ROOM]);
        if let Some(room) = self.last_chunk_mut() {
            let len = write(room);
            self.truncate(start + len);
        }
    }
}

/// A sink that hands text to a formatter, and the first error that the formatter gave.
pub(crate) struct Formatted<'a, 'f>(pub &'a mut fmt::Formatter<'f>, pub fmt::Result);

impl Sink for Formatted<'_, '_> {
    #[inline]
    fn has_specials(&self) -> bool {
        false
    }

    fn put(&mut self, text: &[u8]) {
        let text = core::str::from_utf8(text).map_err(|_| fmt::Error);
        self.1 = self.1.and(text).and_then(|text| self.0.write_str(text));
    }
}

#[cfg(all(test, feature = "alloc"))]
mod tests {
    use alloc::{format, vec::Vec};

    use super::Sink;

    #[test]
    fn numbers_print_as_core_prints_them() {
        let powers = (0..64).flat_map(|shift| [(1 << shift) - 1, 1 << shift]);
        let tens = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for value in (0..200_000)
            .map(|it| it * 997)
            .chain(powers)
            .chain(tens)
            .chain([u64::MAX])
        {
            let mut text = Vec::new();
            text.put_decimal(value, 1);
            text.put_hex(value, 3);
            assert_eq!(text, format!("{value}{value:03x}").as_bytes());
        }
    }
}
