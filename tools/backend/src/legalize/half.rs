//! `half` and `bfloat`. Their bits are held in an `i32`, and arithmetic happens on `f32`, which is
//! wide enough that rounding twice does no harm. Conversions are inline, since not every C library
//! has helpers for them.

use super::{Lowerer, Parts, build::mask, float::fraction_bits, integer::Int};
use crate::error::Result;
use crate::ir::{Binary, Compare, TypeId};
use crate::mir::graph::{Id, Op, Ty};
use smallvec::smallvec;

/// The bias of the exponent of a float with this many bits, and so many of them in its fraction.
fn bias(bits: u32, fraction: u32) -> i64 {
    mask(bits - fraction - 2)
}

impl Lowerer<'_, '_> {
    /// A 16-bit float as an `f32`; a value of any other type as it is.
    pub fn promote(&mut self, ty: TypeId, parts: Parts) -> Parts {
        let Some(fraction) = ty.half_fraction() else {
            return parts;
        };
        let high = self.op_by(Op::Shl, parts[0], 16);
        if ty == TypeId::BF16 {
            return smallvec![self.convert(Op::Bitcast, Ty::F32, high)];
        }
        let size = self.op_by(Op::And, parts[0], 0x7fff);
        let moved = self.op_by(Op::Shl, size, (23 - fraction).into());
        let moved = self.convert(Op::Bitcast, Ty::F32, moved);
        // A product corrects the bias, and normalises a subnormal too. Where singles flush, it is
        // one of doubles.
        let scale = self.power_of_two(32, (127 - bias(16, fraction)) as u32);
        let flushes = self.custom.is_some_and(|it| it.flushes_singles());
        let bits = if flushes { 64 } else { 32 };
        let [moved, scale] = [moved, scale[0]].map(|it| self.float_resize(&[it], bits));
        let scaled = self.float_binary(Binary::Fmul, &moved, &scale);
        let scaled = self.float_resize(&scaled, 32)[0];
        let scaled = self.convert(Op::Bitcast, Ty::I32, scaled);
        let special = self.test_by(Compare::UGE, size, 0x7fff >> fraction << fraction);
        let special = self.convert(Op::Sext, Ty::I32, special);
        let special = self.op_by(Op::And, special, 0x7f80_0000);
        let sign = self.op_by(Op::And, high, i32::MIN.into());
        let rest = self.op(Op::Or, special, sign);
        let pattern = self.op(Op::Or, scaled, rest);
        smallvec![self.convert(Op::Bitcast, Ty::F32, pattern)]
    }

    /// A wider float rounded to `ty`, if `ty` is a 16-bit float; otherwise `parts` unchanged.
    pub fn demote(&mut self, ty: TypeId, mut parts: Parts) -> Parts {
        let Some(fraction) = ty.half_fraction() else {
            return parts;
        };
        if ty == TypeId::BF16 && self.ty(parts[0]) == Ty::F32 {
            // The subnormals of the source then lie far below those of the result.
            parts = self.float_resize(&parts, 64);
        }
        let pattern = self.float_as_int(&parts);
        let (mut word, bits) = (pattern.high(), pattern.bits.min(self.limb.bits()));
        let wide = fraction_bits(pattern.bits) - (pattern.bits - bits);
        let lower = pattern.parts[..pattern.parts.len() - 1].iter().copied();
        if let Some(lower) = lower.reduce(|a, b| self.op(Op::Or, a, b)) {
            let inexact = self.test_by(Compare::NE, lower, 0);
            let sticky = self.convert(Op::Zext, self.limb, inexact);
            word = self.op(Op::Or, word, sticky);
        }
        let size = self.op_by(Op::And, word, mask(bits - 1));
        let digits = self.op_by(Op::And, word, mask(wide));
        let digits = self.op_by(Op::Or, digits, 1 << wide);

        // The leading digit adds one to the exponent's field, so this is one less.
        let field = self.op_by(Op::Lshr, size, wide.into());
        let field = self.op_by(Op::Sub, field, bias(bits, wide) - bias(16, fraction) + 1);
        let normal = self.op_by(Op::Smax, field, 0);
        let subnormal = self.op(Op::Sub, normal, field);
        let shift = self.op_by(Op::Add, subnormal, (wide - fraction).into());
        let shift = self.op_by(Op::Umin, shift, i64::from(bits) - 1);
        let rounded = self.shift_to_nearest(digits, shift);
        let exponent = self.op_by(Op::Shl, normal, fraction.into());
        let finite = self.op(Op::Add, exponent, rounded);
        let infinity = 0x7fff >> fraction << fraction;
        let number = self.op_by(Op::Umin, finite, infinity);

        let payload = self.op_by(Op::Lshr, size, (wide - fraction).into());
        let nan = self.op_by(Op::Or, payload, infinity | 1 << (fraction - 1));
        let nan = self.op_by(Op::And, nan, 0x7fff);
        let is_nan = self.test_by(Compare::UGT, size, mask(bits - 1) >> wide << wide);
        let size = self.choose(is_nan, &[nan], &[number])[0];
        let sign = self.op_by(Op::Lshr, word, i64::from(bits) - 16);
        let sign = self.op_by(Op::And, sign, 0x8000);
        let result = self.op(Op::Or, size, sign);
        smallvec![self.convert(Op::Trunc, Ty::I32, result)]
    }

    /// `a >> shift`, rounded to the nearest and at a tie to even; `shift` is at least 1.
    fn shift_to_nearest(&mut self, a: Id, shift: Id) -> Id {
        let kept = self.op(Op::Lshr, a, shift);
        let odd = self.op_by(Op::And, kept, 1);
        let one = self.number(self.ty(a), 1);
        let unit = self.op(Op::Shl, one, shift);
        let below = self.op_by(Op::Sub, unit, 1);
        let almost_half = self.op_by(Op::Lshr, below, 1);
        let nudge = self.op(Op::Add, almost_half, odd);
        let sum = self.op(Op::Add, a, nudge);
        self.op(Op::Lshr, sum, shift)
    }

    /// Converts an integer to the 16-bit float `ty`, through `f64`. The bits that `f64` cannot hold
    /// are first folded into its last bit, so that only the second step rounds.
    pub fn int_to_half(&mut self, a: &Int, signed: bool, ty: TypeId) -> Result<Parts> {
        let mut a = a.clone();
        if a.bits > 53 {
            let size = self.magnitude_if(&a, signed);
            let zeros = self.count_bits(Op::Ctlz, &size);
            let last = self.int(a.bits, i64::from(a.bits) - 53);
            let small = self.compare(Compare::UGT, &zeros, &last);
            let zeros = self.choose_int(small, &last, &zeros);
            let dropped = self.binary(Binary::Sub, &last, &zeros);
            let ones = self.int(a.bits, -1);
            let high = self.binary(Binary::Shl, &ones, &dropped);
            let low = self.binary(Binary::Xor, &high, &ones);
            let lost = self.binary(Binary::And, &a, &low);
            let carried = self.binary(Binary::Add, &lost, &low);
            let marked = self.binary(Binary::Or, &a, &carried);
            a = self.binary(Binary::And, &marked, &high);
        }
        let double = self.int_to_float(&a, signed, 64)?;
        Ok(self.demote(ty, double))
    }
}
