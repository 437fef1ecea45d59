//! The numbers of `.float` and `.double`.

use crate::error::{Result, fail};

/// The bits of the number that `text` spells, in an IEEE format of `width` bytes: 4 or 8.
pub(super) fn parse(text: &str, width: u8) -> Result<u64> {
    let (fraction, sign) = (if width == 4 { 23 } else { 52 }, 1 << (8 * width - 1));
    let infinity = sign - (1 << fraction);
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text).trim_start();
    let digits = digits.to_ascii_lowercase();
    let finite = match digits.split_at_checked(2) {
        Some(("0x", digits)) => hexadecimal(digits, fraction, infinity),
        // GNU tools let a zero and a letter announce the number.
        Some(("0f" | "0d" | "0e", rest)) if digits.parse::<f64>().is_err() => decimal(rest, width),
        _ => decimal(&digits, width),
    };
    let magnitude = match (&digits[..], finite) {
        ("inf" | "infinity", _) => infinity,
        // Assemblers set all the bits of the payload.
        ("nan", _) => sign - 1,
        (_, Some(bits)) if bits < infinity => bits,
        (_, Some(_)) => fail!("{text} does not fit {width} bytes"),
        (_, None) => fail!("expected a floating-point number, such as `1.5e3` or `0x1.8p3`"),
    };
    Ok(magnitude | if text.starts_with('-') { sign } else { 0 })
}

fn decimal(digits: &str, width: u8) -> Option<u64> {
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    match width {
        4 => digits.parse().ok().map(|it: f32| it.to_bits().into()),
        _ => digits.parse().ok().map(f64::to_bits),
    }
}

/// The pattern nearest to a number such as `1.8p3`, with ties to even; `infinity` or more if it is
/// too large.
fn hexadecimal(text: &str, fraction: i64, infinity: u64) -> Option<u64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, part) = digits.split_once('.').unwrap_or((digits, ""));
    // The number is `significand * 2^unit`. The lowest bit stands for all digits that were dropped.
    let mut unit = i64::from(exponent.parse::<i32>().ok()?) - 4 * part.len() as i64;
    let mut significand = None;
    for digit in whole.chars().chain(part.chars()) {
        let (digit, so_far) = (u128::from(digit.to_digit(16)?), significand.unwrap_or(0));
        let is_full = so_far >> 100 != 0;
        (unit, significand) = match is_full {
            true => (unit + 4, Some(so_far | digit.min(1))),
            false => (unit, Some(so_far << 4 | digit)),
        };
    }
    let significand: u128 = significand?;
    let Some(top) = significand.checked_ilog2() else {
        return Some(0);
    };
    // The units of the least subnormal number, and of the result's last bit.
    let least = 1 - (infinity >> fraction >> 1) as i64 - fraction;
    let target = (unit + i64::from(top) - fraction).max(least);
    let rounded = match (target - unit).min(120) {
        shift @ ..=0 => significand << -shift,
        shift => (significand + (1 << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift,
    };
    let binade = ((target - least) as u64).min(infinity >> fraction);
    Some((binade << fraction) + rounded as u64)
}
