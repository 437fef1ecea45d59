//! Floating-point immediates as text.
//!
//! A finite number prints with 20 significant digits, enough to read back any double. The others
//! are `+INF`, `+QNAN` and `+SNAN`, with either sign. Exact text gives a NaN's payload, the fraction
//! below the quiet bit, where it is not the least one: `-QNAN(0x300000)`.

use core::fmt::{self, Write};

use crate::tables::form::Class;

/// A binary format: a sign, an exponent of at most 11 bits and a fraction of at most 52.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// Bits in the exponent.
    pub exponent: u8,
    /// Bits in the fraction.
    pub fraction: u8,
}

pub(super) const DOUBLE: Format = Format {
    exponent: 11,
    fraction: 52,
};
const SINGLE: Format = Format {
    exponent: 8,
    fraction: 23,
};

impl Format {
    /// The format of the numbers of `class`.
    pub(super) fn of(class: &Class) -> Self {
        let (exponent, fraction) = (class.size, class.fraction);
        Self { exponent, fraction }
    }
    fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction)
    }

    fn quiet(self) -> u64 {
        1 << self.fraction >> 1
    }

    /// The power of two that the least subnormal number is.
    fn least(self) -> i32 {
        2 - (1 << (self.exponent - 1)) - i32::from(self.fraction)
    }

    /// The value of a finite bit pattern without a sign.
    fn widen(self, bits: u64) -> f64 {
        let binade = (bits >> self.fraction).saturating_sub(1);
        let significand = bits - (binade << self.fraction);
        let power = |n: i32| f64::from_bits(((n + 1023) as u64) << 52);
        // In two steps, as the unit itself may be subnormal.
        let unit = self.least() + binade as i32;
        significand as f64 * power(unit / 2) * power(unit - unit / 2)
    }

    /// The pattern nearest to a finite `value` without a sign; ties go to the even one.
    fn narrow(self, value: f64) -> u64 {
        let binade = (value.to_bits() >> 52).saturating_sub(1);
        let significand = value.to_bits() - (binade << 52);
        let unit = binade as i32 - 1074;
        let target = (unit + 52 - i32::from(self.fraction)).max(self.least());
        let (significand, shift) = (u128::from(significand) << 1, (target - unit + 1).min(64));
        let rounded = (significand + (1 << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
        (((target - self.least()) as u64) << self.fraction) + rounded as u64
    }
}

/// Reads a number from the start of `text`, and returns its bits and its length in bytes.
///
/// The number is rounded to the nearest, but is refused if that is zero or infinite while the number
/// is not. A format with a double's exponent is the top of a double, which must fit it exactly.
pub fn parse(text: &[u8], format: Format) -> Option<(u64, usize)> {
    let start = usize::from(matches!(text.first()?, b'+' | b'-'));
    let sign = if text[0] == b'-' { format.sign() } else { 0 };
    let rest = &text[start..];
    let (bits, length) = match rest {
        [b'I', b'N', b'F', ..] => (format.infinity(), 3),
        [kind @ (b'Q' | b'S'), b'N', b'A', b'N', after @ ..] => {
            let signalling = *kind == b'S';
            let (payload, length) = match after {
                [b'(', b'0', b'x', digits @ ..] => {
                    let end = digits.iter().position(|&byte| byte == b')')?;
                    let digits = str::from_utf8(&digits[..end]).ok()?;
                    (u64::from_str_radix(digits, 16).ok()?, end + 8)
                }
                _ => (u64::from(signalling), 4),
            };
            if payload >= format.quiet() || signalling && payload == 0 {
                return None;
            }
            let quiet = if signalling { 0 } else { format.quiet() };
            (format.infinity() | quiet | payload, length)
        }
        [b'0'..=b'9', ..] => decimal(rest, format)?,
        _ => return None,
    };
    let continues = rest
        .get(length)
        .is_some_and(|&it| it.is_ascii_alphanumeric() || it == b'_');
    (!continues).then_some((sign | bits, start + length))
}

fn decimal(text: &[u8], format: Format) -> Option<(u64, usize)> {
    let count = |text: &[u8]| text.iter().take_while(|it| it.is_ascii_digit()).count();
    let digits = |from: usize| from + count(&text[from..]);
    let mut end = digits(0);
    if let [b'.', b'0'..=b'9', ..] = text[end..] {
        end = digits(end + 1);
    }
    let zero = text[..end].iter().all(|byte| matches!(byte, b'0' | b'.'));
    if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
        text[end..]
    {
        end = digits(end + 2);
    }
    let number = str::from_utf8(&text[..end]).ok()?;
    // A single is read directly, as rounding twice can miss the nearest.
    let value = match format {
        SINGLE => f64::from(number.parse::<f32>().ok()?),
        _ => number.parse::<f64>().ok()?,
    };
    let bits = format.narrow(Some(value).filter(|value| value.is_finite())?);
    let in_range = bits < format.infinity() && (bits == 0) == zero;
    (in_range && (format.exponent < 11 || format.widen(bits) == value)).then_some((bits, end))
}

/// How much of a float its text keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// All of it.
    Exact,
    /// All but a NaN's payload.
    NoPayload,
    /// Below 1e9, this many digits after the point, up to 20. A NaN loses its payload.
    Decimals(u8),
}

/// Writes `bits` as text.
pub fn print(bits: u64, format: Format, precision: Precision, put: &mut dyn FnMut(&[u8])) {
    let negative = bits & format.sign() != 0;
    let bits = bits & (format.sign() - 1);
    let mut text = Buffer::default();
    if bits >= format.infinity() {
        let (quiet, payload) = (bits & format.quiet() != 0, bits & (format.quiet() - 1));
        put(if negative { b"-" } else { b"+" });
        put(match (quiet, payload) {
            (true, _) => b"QNAN",
            (false, 0) => b"INF",
            (false, _) => b"SNAN",
        });
        if precision == Precision::Exact && payload > u64::from(!quiet) {
            put(text.format(format_args!("({payload:#x})")));
        }
        return;
    }
    let value = format.widen(bits);
    if let (Precision::Decimals(count), true) = (precision, value < 1e9) {
        let (sign, count) = (if negative { "-" } else { "" }, count.min(20).into());
        return put(text.format(format_args!("{sign}{value:.count$}")));
    }
    if bits == 0 {
        return put(if negative { b"-0.0" } else { b"0" });
    }
    if negative {
        put(b"-");
    }
    if value < 1e9 && f64::from(value as u32) == value {
        return put(text.format(format_args!("{}", value as u32)));
    }
    // C's `%.20e` from 1e9 up, and its `%.20g` below.
    let large = value >= 1e9;
    let text = text.format(format_args!("{value:.*e}", 19 + usize::from(large)));
    let (mut digits, exponent) = text.split_at(21 + usize::from(large));
    let exponent = str::from_utf8(&exponent[1..]).unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or(0);
    while let (false, [kept @ .., b'0' | b'.']) = (large, digits) {
        digits = kept;
    }
    let (first, others) = (&digits[..1], digits.get(2..).unwrap_or_default());
    match exponent {
        0..9 => {
            let (whole, fraction) = others.split_at(others.len().min(exponent as usize));
            [first, whole, b".", fraction].into_iter().for_each(put);
        }
        -4..0 => [&b"0.000"[..(1 - exponent) as usize], first, others]
            .into_iter()
            .for_each(put),
        _ => {
            put(digits);
            put(Buffer::default().format(format_args!("e{exponent:+03}")));
        }
    }
}

/// Room for the longest piece that [`print`] formats.
#[derive(Default)]
struct Buffer {
    bytes: [u8; 32],
    length: usize,
}

impl Buffer {
    fn format(&mut self, arguments: fmt::Arguments<'_>) -> &[u8] {
        let fitted = self.write_fmt(arguments);
        debug_assert!(fitted.is_ok());
        &self.bytes[..self.length]
    }
}

impl Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.length + text.len();
        let room = self.bytes.get_mut(self.length..end).ok_or(fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        self.length = end;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::string::String;
    use std::vec::Vec;

    use super::*;

    const HALF: Format = Format {
        exponent: 5,
        fraction: 10,
    };
    const BRAIN: Format = Format {
        exponent: 8,
        fraction: 7,
    };
    const HIGH: Format = Format {
        exponent: 11,
        fraction: 20,
    };

    fn text(bits: u64, format: Format, precision: Precision) -> String {
        let mut text = Vec::new();
        print(bits, format, precision, &mut |piece| text.extend(piece));
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn numbers_print_as_recorded_from_a_disassembler() {
        for (bits, format, expected) in [
            (0x8000_0000, SINGLE, "-0.0"),
            (0x7fff_ffff, SINGLE, "+QNAN"),
            (0xff80_0001, SINGLE, "-SNAN"),
            (0x4e6e_6b28, SINGLE, "1.00000000000000000000e+09"),
            (0x4e6e_6b27, SINGLE, "999999936"),
            (0x38d1_b717, SINGLE, "9.9999997473787516356e-05"),
            (0x3a00_0000, SINGLE, "0.00048828125"),
            (1, HIGH, "2.1219957909652723151e-314"),
            (0x3fb9_9999, HIGH, "0.099999964237213134766"),
            (0x4e6f, HALF, "25.734375"),
            (1, HALF, "5.9604644775390625e-08"),
            (0x7c00, BRAIN, "2.65845599156983174581e+36"),
        ] {
            assert_eq!(text(bits, format, Precision::NoPayload), expected);
        }
    }

    #[test]
    fn a_count_of_decimals_pads_or_rounds() {
        assert_eq!(text(0xbc00, HALF, Precision::Decimals(8)), "-1.00000000");
        assert_eq!(text(0x4e6f, HALF, Precision::Decimals(2)), "25.73");
        assert_eq!(text(0x7c00, HALF, Precision::Decimals(2)), "+INF");
    }

    #[test]
    fn exact_text_reads_back() {
        for format in [HALF, BRAIN, SINGLE, HIGH, DOUBLE] {
            let mask = u64::MAX >> (63 - format.exponent - format.fraction);
            for seed in 0..1u64 << 16 {
                let bits = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) & mask;
                let text = text(bits, format, Precision::Exact);
                assert_eq!(
                    parse(text.as_bytes(), format),
                    Some((bits, text.len())),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn numbers_round_to_the_nearest_even() {
        assert_eq!(parse(b"0.1, R2", SINGLE), Some((0x3dcc_cccd, 3)));
        assert_eq!(parse(b"2049", HALF), Some((0x6800, 4)));
        assert_eq!(parse(b"2051", HALF), Some((0x6802, 4)));
    }

    #[test]
    fn numbers_that_do_not_fit_are_refused() {
        for (text, format) in [
            ("65520", HALF),
            ("1e-9", HALF),
            ("1e39", SINGLE),
            ("1e-999", DOUBLE),
            ("0.1", HIGH),
            ("0x10", SINGLE),
            ("+SNAN(0x0)", SINGLE),
            ("+QNAN(0x200)", HALF),
            ("-", SINGLE),
        ] {
            assert_eq!(parse(text.as_bytes(), format), None, "{text}");
        }
    }
}
