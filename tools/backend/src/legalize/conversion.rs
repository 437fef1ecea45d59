//! Conversions between integers of any width and floats.

use super::float::{float_mode, float_type, fraction_bits};
use super::{Lowerer, Parts, integer::Int, wide::int_mode};
use crate::error::Result;
use crate::ir::{Binary, Compare};
use crate::mir::graph::{Id, Op, Ty};
use smallvec::smallvec;

const TOO_WIDE: &str = "converting between fp128 and so wide an integer";

impl Lowerer<'_, '_> {
    /// The width at which libgcc's helpers take an integer of `bits` bits.
    fn helper_bits(&self, bits: u32) -> u32 {
        bits.next_multiple_of(self.limb.bits())
    }

    /// `sitofp` or `uitofp`, to a float of 32, 64 or 128 `bits`.
    pub fn int_to_float(&mut self, a: &Int, signed: bool, bits: u32) -> Result<Parts> {
        if !self.is_wide(a.bits) && self.is_native(bits) {
            let a = self.resize_to(a, Ty::holding(a.bits.max(2)), signed);
            let as_signed = signed || self.zeros(a) > 0;
            let op = if as_signed { Op::Sitofp } else { Op::Uitofp };
            return Ok(smallvec![self.convert(op, self.float_part(bits), a)]);
        } else if self.has_helpers_for(a.bits) {
            let a = self.resize(a, self.helper_bits(a.bits), signed);
            let ((ty, mode), sign) = (int_mode(a.bits), if signed { "" } else { "un" });
            let helper = format!("__float{sign}{mode}{}", float_mode(bits));
            return Ok(self.call_library(&helper, &[(ty, &a.parts)], float_type(bits)));
        } else if bits == 128 {
            return Err(self.unsupported(TOO_WIDE));
        }
        // Convert the top 64 bits, with a last bit that stands for all below them, and scale.
        let size = self.magnitude_if(a, signed);
        let zeros = self.count_bits(Op::Ctlz, &size).low();
        let room = self.number(self.limb, i64::from(a.bits) - 64);
        let dropped = self.op(Op::Sub, room, zeros);
        let dropped = self.op_by(Op::Smax, dropped, 0);
        let amount = self.resize(&self.whole(dropped), a.bits, false);
        let top = self.binary(Binary::Lshr, &size, &amount);
        let kept = self.binary(Binary::Shl, &top, &amount);
        let inexact = self.compare(Compare::NE, &kept, &size);
        let sticky = self.convert(Op::Zext, self.limb, inexact);
        let mut top = self.resize(&top, 64, false);
        top.parts[0] = self.op(Op::Or, top.low(), sticky);
        let top = self.int_to_float(&top, false, bits)?;
        let (bias, fraction) = (if bits == 32 { 127 } else { 1023 }, fraction_bits(bits));
        let exponent = self.op_by(Op::Umin, dropped, bias);
        let mut field = self.op_by(Op::Add, exponent, bias);
        if signed {
            let negative = self.compare_by(Compare::SLT, a, 0);
            let negative = self.convert(Op::Zext, self.limb, negative);
            let sign = self.op_by(Op::Shl, negative, (bits - 1 - fraction).into());
            field = self.op(Op::Or, field, sign);
        }
        let field = self.resize(&self.whole(field), bits, false);
        let scale = self.binary_by(Binary::Shl, &field, fraction.into());
        let scale = self.int_as_float(&scale);
        Ok(self.float_binary(Binary::Fmul, &top, &scale))
    }

    /// `fptosi` or `fptoui`, to an integer of `bits` bits.
    pub fn float_to_int(&mut self, a: &[Id], signed: bool, bits: u32) -> Result<Int> {
        let from = self.float_bits(a);
        let whole = if !self.is_wide(bits) && self.is_native(from) {
            let ty = Ty::holding(bits.max(2));
            let as_signed = signed || bits < ty.bits();
            let op = if as_signed { Op::Fptosi } else { Op::Fptoui };
            Int::new(ty.bits(), self.convert(op, ty, a[0]))
        } else if self.has_helpers_for(bits) {
            let width = self.helper_bits(bits);
            let ((ty, mode), sign) = (int_mode(width), if signed { "" } else { "uns" });
            let helper = format!("__fix{sign}{}{mode}", float_mode(from));
            Int::of(
                width,
                self.call_library(&helper, &[self.float_argument(a)], ty),
            )
        } else if from == 128 {
            return Err(self.unsupported(TOO_WIDE));
        } else {
            let double = self.float_resize(a, 64);
            let pattern = self.float_as_int(&double);
            let fraction = self.binary_by(Binary::And, &pattern, (1 << 52) - 1);
            let fraction = self.binary_by(Binary::Or, &fraction, 1 << 52);
            let exponent = self.binary_by(Binary::Lshr, &pattern, 52).low();
            let exponent = self.op_by(Op::And, exponent, 0x7ff);
            let exponent = self.op_by(Op::Sub, exponent, 1075);
            let up = self.op_by(Op::Smax, exponent, 0);
            let down = self.op(Op::Sub, up, exponent);
            let down = self.op_by(Op::Umin, down, 63);
            let down = self.resize(&self.whole(down), 64, false);
            let integer = self.binary(Binary::Lshr, &fraction, &down);
            let [integer, up, sign] =
                [integer, self.whole(up), pattern].map(|x| self.resize(&x, bits, true));
            let size = self.binary(Binary::Shl, &integer, &up);
            self.with_sign_of(&size, &sign)
        };
        Ok(self.resize(&whole, bits, false))
    }

    /// `llvm.fptosi.sat` or `llvm.fptoui.sat`.
    pub fn float_to_int_saturating(&mut self, a: &[Id], signed: bool, bits: u32) -> Result<Int> {
        let limit = self.power_of_two(self.float_bits(a), bits - u32::from(signed));
        let ones = self.int(bits, -1);
        let greatest = match signed && bits == 1 {
            true => self.int(1, 0),
            false => self.binary_by(Binary::Lshr, &ones, signed.into()),
        };
        let least = self.binary(Binary::Xor, &greatest, &ones);
        let floor = self.power_of_two(self.float_bits(a), if signed { bits - 1 } else { 0 });
        let floor = self.float_function(Some(Op::Fneg), "", &[&floor]);
        let mut result = self.float_to_int(a, signed, bits)?;
        for (outcomes, bound, value) in [
            (Compare::GREATER | Compare::EQUAL, &limit, greatest),
            (Compare::LESS | Compare::EQUAL, &floor, least),
            (Compare::UNORDERED, &limit, self.int(bits, 0)),
        ] {
            let holds = self.float_compare(Compare::float(outcomes), a, bound);
            result = self.choose_int(holds, &value, &result);
        }
        Ok(result)
    }
}
