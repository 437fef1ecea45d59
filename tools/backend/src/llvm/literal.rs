//! Reads numbers: integers of any width, and floats in each of LLVM's spellings.

use super::{Reader, scan::decimal};
use crate::error::{Fault, Result};
use crate::ir::{Constant, TypeId};

/// The bits of the 16-bit float that equals the `f32` with the bits `single`, if there is one. The
/// 16-bit format has `fraction` bits in its fraction.
fn exact_half(single: u32, fraction: u32) -> Option<u16> {
    let (size, dropped) = (f32::from_bits(single).abs(), 23 - fraction);
    // Scaling by the difference of the biases lines the two formats up, subnormals included.
    let scale = f32::from_bits((126 + (1 << (14 - fraction))) << 23) / f32::from_bits(254 << 23);
    let scaled = if size.is_finite() { size * scale } else { size };
    let pattern = scaled.to_bits() >> dropped;
    let back = f32::from_bits((pattern & 0x7fff) << dropped);
    let exact = match size.is_finite() {
        true => pattern >> fraction < 0x7fff >> fraction && back / scale == size,
        false => single.trailing_zeros() >= dropped,
    };
    exact.then_some((single >> 16 & 0x8000 | pattern & 0x7fff) as u16)
}

/// The integer of at most 64 `bits` with these decimal digits, if it fits either signed or unsigned.
fn narrow_integer(digits: &[u8], negative: bool, bits: u32) -> Option<Constant> {
    let limit = match negative {
        true => 1 << (bits - 1),
        false => u64::MAX >> (64 - bits),
    };
    let size = decimal(digits).filter(|&size| size <= limit)? as i64;
    let value = if negative { size.wrapping_neg() } else { size };
    Some(Constant::Int(value << (64 - bits) >> (64 - bits)))
}

/// The integer of more than 64 `bits` with these decimal digits, if they fit.
fn wide_integer(digits: &[u8], negative: bool, bits: u32) -> Option<Constant> {
    let mut limbs = vec![0u64; bits.div_ceil(64) as usize];
    for digit in digits {
        let mut carry = u128::from(digit - b'0');
        for limb in &mut limbs {
            carry += u128::from(*limb) * 10;
            (*limb, carry) = (carry as u64, carry >> 64);
        }
        if carry != 0 || limbs[limbs.len() - 1].leading_zeros() < bits.wrapping_neg() % 64 {
            return None;
        }
    }
    let mut carry = true;
    for limb in limbs.iter_mut().filter(|_| negative) {
        (*limb, carry) = (!*limb).overflowing_add(carry.into());
    }
    Some(Constant::Wide(limbs.into()))
}

impl Reader<'_> {
    /// A decimal integer of `bits` bits.
    pub fn integer(&mut self, bits: u32) -> Result<Constant> {
        let (at, word) = (self.scan.at, self.scan.peek_word());
        let digits = word.strip_prefix(b"-").unwrap_or(word);
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return Err(self.scan.expected("an integer"));
        }
        self.scan.take(word);
        let constant = match bits {
            ..=64 => narrow_integer(digits, word[0] == b'-', bits),
            _ => wide_integer(digits, word[0] == b'-', bits),
        };
        constant.ok_or_else(|| Fault::new(at, format!("the number does not fit in i{bits}")))
    }

    /// A float of the type `ty`, which has `bits` bits. It has to be exact.
    pub fn float(&mut self, ty: TypeId, bits: u32) -> Result<Constant> {
        let at = self.scan.at;
        let mut text = String::new();
        while let byte @ (b'+' | b'-' | b'.' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z') =
            self.scan.byte(at + text.len())
        {
            text.push(byte as char);
        }
        self.scan.move_to(at + text.len());
        let bad = || Fault::new(at, format!("this is not exactly a {bits}-bit float"));
        if bits == 128 {
            let digits = text.strip_prefix("0xL").filter(|digits| digits.len() == 32);
            let whole = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
            let whole = whole.ok_or_else(bad)?;
            // The low half is written first.
            return Ok(Constant::Wide([(whole >> 64) as u64, whole as u64].into()));
        }
        let prefix = if ty == TypeId::F16 { "0xH" } else { "0xR" };
        if let (16, Some(digits)) = (bits, text.strip_prefix(prefix)) {
            let pattern = u16::from_str_radix(digits, 16).map_err(|_| bad())?;
            return Ok(Constant::Int((pattern as i16).into()));
        }
        let double = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse::<f64>().ok().map(f64::to_bits),
        };
        let double = double.ok_or_else(bad)?;
        if bits == 64 {
            return Ok(Constant::Int(double as i64));
        }
        let value = f64::from_bits(double);
        let single = if value.is_nan() {
            // A cast could change the payload.
            (double >> 32) as u32 & 0xff80_0000 | (double >> 29) as u32 & 0x007f_ffff
        } else if f64::from(value as f32) == value {
            (value as f32).to_bits()
        } else {
            return Err(bad());
        };
        Ok(Constant::Int(match ty.half_fraction() {
            Some(fraction) => (exact_half(single, fraction).ok_or_else(bad)? as i16).into(),
            None => (single as i32).into(),
        }))
    }
}
