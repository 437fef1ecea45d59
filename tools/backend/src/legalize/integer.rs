//! Integers of any width, in the types that registers hold.

use super::{Lowerer, Parts, build::mask};
use crate::ir::{Binary, Compare};
use crate::mir::graph::{Id, Op, Ty};
use smallvec::smallvec;

/// An integer in one node, or in limbs with the low one first. The last node's *spare* bits,
/// those past the width, can be anything; they are filled only for an operation that would see
/// them.
#[derive(Clone, Debug)]
pub struct Int {
    pub bits: u32,
    pub parts: Parts,
}

impl Int {
    pub fn new(bits: u32, part: Id) -> Self {
        let parts = smallvec![part];
        Self { bits, parts }
    }

    /// The integer with these limbs, the low one first.
    pub fn of(bits: u32, limbs: impl IntoIterator<Item = Id>) -> Self {
        let parts = limbs.into_iter().collect();
        Self { bits, parts }
    }

    pub fn low(&self) -> Id {
        self.parts[0]
    }

    pub fn high(&self) -> Id {
        self.parts[self.parts.len() - 1]
    }

    pub fn high_mut(&mut self) -> &mut Id {
        self.parts.last_mut().expect("an integer has a part")
    }
}

impl Lowerer<'_, '_> {
    /// The type that holds an integer of this width, or each of its limbs.
    #[inline]
    pub fn holding(&self, bits: u32) -> Ty {
        Ty::holding(bits.min(self.limb.bits()))
    }

    /// Whether an integer of this width has several limbs.
    #[inline]
    pub fn is_wide(&self, bits: u32) -> bool {
        bits > self.limb.bits()
    }

    pub fn limb_bytes(&self) -> u32 {
        self.limb.bits() / 8
    }

    /// How many bits of the last node of `a` count.
    pub fn high_bits(&self, a: &Int) -> u32 {
        a.bits - (a.parts.len() as u32 - 1) * self.limb.bits()
    }

    /// The constant `value`, sign-extended to `bits` bits.
    pub fn int(&mut self, bits: u32, value: i64) -> Int {
        self.int_from(bits, |position| value >> position.min(63))
    }

    /// The constant of `bits` bits whose 64-bit words, the low one first, are `words`.
    pub fn int_of_words(&mut self, bits: u32, words: &[u64]) -> Int {
        self.int_from(bits, |position| {
            (words[position as usize / 64] >> (position % 64)) as i64
        })
    }

    /// A constant of `bits` bits. `limb` gives the limb that starts at a bit's position.
    fn int_from(&mut self, bits: u32, limb: impl Fn(u32) -> i64) -> Int {
        let (ty, positions) = (
            self.holding(bits),
            (0..bits).step_by(self.limb.bits() as usize),
        );
        Int::of(
            bits,
            positions.map(|position| self.number(ty, limb(position))),
        )
    }

    /// A node as an integer of its own width.
    pub fn whole(&self, node: Id) -> Int {
        Int::new(self.ty(node).bits(), node)
    }

    /// `a` with the spare bits of its highest node filled with its sign or with zeros.
    pub fn filled(&mut self, a: &Int, signed: bool) -> Int {
        let mut a = a.clone();
        *a.high_mut() = self.extend_within(a.high(), self.high_bits(&a), signed);
        a
    }

    /// `a`, truncated or extended to `bits` bits.
    pub fn resize(&mut self, a: &Int, bits: u32, signed: bool) -> Int {
        let (ty, limbs) = (self.holding(bits), bits.div_ceil(self.limb.bits()) as usize);
        if !self.is_wide(a.bits.max(bits)) {
            return Int::new(bits, self.plain_resize(a.low(), a.bits, bits, signed));
        }
        let mut parts;
        if bits <= a.bits {
            parts = Parts::from_slice(&a.parts[..limbs]);
            parts[0] = self.convert(Op::Trunc, ty, parts[0]);
        } else {
            parts = self.filled(a, signed).parts;
            parts[0] = self.convert(if signed { Op::Sext } else { Op::Zext }, ty, parts[0]);
            if parts.len() < limbs {
                let high = parts[parts.len() - 1];
                let fill = self.sign_fill(high, signed);
                parts.resize(limbs, fill);
            }
        }
        Int { bits, parts }
    }

    /// The node that would extend `a`: copies of its sign if `signed`, and otherwise zeros.
    pub fn sign_fill(&mut self, a: Id, signed: bool) -> Id {
        match signed {
            true => self.op_by(Op::Ashr, a, i64::from(self.ty(a).bits()) - 1),
            false => self.number(self.ty(a), 0),
        }
    }

    /// [`Self::resize`] from and to at most one limb.
    pub fn plain_resize(&mut self, a: Id, from: u32, to: u32, signed: bool) -> Id {
        if to <= from {
            return self.convert(Op::Trunc, Ty::holding(to), a);
        }
        let a = self.extend_within(a, from, signed);
        self.convert(if signed { Op::Sext } else { Op::Zext }, Ty::holding(to), a)
    }

    /// An integer as one node of a register type.
    pub fn resize_to(&mut self, a: &Int, ty: Ty, signed: bool) -> Id {
        self.resize(a, ty.bits(), signed).low()
    }

    pub fn binary_by(&mut self, op: Binary, a: &Int, b: i64) -> Int {
        let b = self.int(a.bits, b);
        self.binary(op, a, &b)
    }

    pub fn binary(&mut self, binary: Binary, a: &Int, b: &Int) -> Int {
        use Binary::*;
        let op = Op::from(binary);
        let (bits, signed) = (a.bits, matches!(binary, Sdiv | Srem | Ashr));
        if matches!(binary, And | Or | Xor) {
            let pairs = a.parts.iter().zip(&b.parts);
            return Int::of(bits, pairs.map(|(&a, &b)| self.op(op, a, b)));
        } else if bits == 1 {
            let [a, b] = [a, b].map(|x| self.resize(x, 32, signed));
            let result = self.binary(binary, &a, &b);
            return self.resize(&result, 1, false);
        } else if self.is_wide(bits) {
            return self.wide_binary(op, a, b);
        }
        Int::new(bits, self.plain_binary(binary, bits, a.low(), b.low()))
    }

    /// [`Self::binary`] for integers of one limb, and not `i1`.
    pub fn plain_binary(&mut self, binary: Binary, bits: u32, a: Id, b: Id) -> Id {
        use Binary::*;
        let (op, signed) = (Op::from(binary), matches!(binary, Sdiv | Srem | Ashr));
        match binary {
            Shl | Lshr | Ashr => {
                let a = match binary {
                    Shl => a,
                    _ => self.extend_within(a, bits, signed),
                };
                let b = self.extend_within(b, bits, false);
                self.op(op, a, b)
            }
            Sdiv | Srem | Udiv | Urem => {
                let [a, b] = [a, b].map(|x| self.extend_within(x, bits, signed));
                self.divide(op, a, b)
            }
            _ => self.op(op, a, b),
        }
    }

    pub fn compare_by(&mut self, compare: Compare, a: &Int, b: i64) -> Id {
        let b = self.int(a.bits, b);
        self.compare(compare, a, &b)
    }

    pub fn compare(&mut self, compare: Compare, a: &Int, b: &Int) -> Id {
        let signed = compare.has(Compare::SIGNED);
        if a.bits == 1 {
            if compare.is_equality() {
                let differ = self.op(Op::Xor, a.low(), b.low());
                return self.op_by(Op::Xor, differ, (compare == Compare::EQ).into());
            }
            let [a, b] = [a, b].map(|x| self.resize_to(x, Ty::I32, signed));
            return self.test(compare, a, b);
        } else if self.is_wide(a.bits) {
            return self.wide_compare(compare, a, b);
        }
        self.plain_compare(compare, a.bits, a.low(), b.low())
    }

    /// [`Self::compare`] for integers of one limb, and not `i1`.
    pub fn plain_compare(&mut self, compare: Compare, bits: u32, a: Id, b: Id) -> Id {
        // Sign extension keeps the unsigned order too, so use it where it is already done.
        let spare = self.ty(a).bits() - bits;
        if spare == 0 {
            return self.test(compare, a, b);
        }
        let extended = |x| self.known(x).is_some() || self.signs(x) > spare;
        let signed = compare.has(Compare::SIGNED) || extended(a) && extended(b);
        let [a, b] = [a, b].map(|x| self.extend_within(x, bits, signed));
        self.test(compare, a, b)
    }

    pub fn choose_int(&mut self, condition: Id, a: &Int, b: &Int) -> Int {
        Int::of(a.bits, self.choose(condition, &a.parts, &b.parts))
    }

    /// The division or remainder `op`. By a constant, it is done with a multiplication.
    fn divide(&mut self, op: Op, a: Id, b: Id) -> Id {
        let Some(divisor) = self.known(b).filter(|&divisor| divisor != 0) else {
            return self.op(op, a, b);
        };
        let unsigned = (divisor & mask(self.ty(a).bits())) as u64;
        let positive = self.zeros(a) > 0 && divisor > 0;
        let quotient = if matches!(op, Op::Sdiv | Op::Srem) && !positive {
            self.signed_quotient(a, divisor)
        } else if unsigned.is_power_of_two() && matches!(op, Op::Urem | Op::Srem) {
            return self.op_by(Op::And, a, divisor.wrapping_sub(1));
        } else {
            self.unsigned_quotient(a, unsigned)
        };
        if matches!(op, Op::Sdiv | Op::Udiv) {
            return quotient;
        }
        let product = self.op(Op::Mul, quotient, b);
        self.op(Op::Sub, a, product)
    }

    fn unsigned_quotient(&mut self, a: Id, divisor: u64) -> Id {
        let (ty, log) = (self.ty(a), divisor.ilog2());
        let (bits, divisor) = (ty.bits(), u128::from(divisor));
        if divisor.is_power_of_two() {
            return self.op_by(Op::Lshr, a, log.into());
        } else if log == bits - 1 {
            let fits = self.test_by(Compare::UGE, a, divisor as i64);
            return self.convert(Op::Zext, ty, fits);
        }
        // Rounding 2^k / d up errs by e / 2^k for each unit of the dividend, which is harmless
        // while e times the largest dividend stays below 2^k.
        let power = 1u128 << (bits + log);
        let factor = power.div_ceil(divisor);
        let quotient = if factor * divisor - power <= 1u128 << (log + self.zeros(a)) {
            self.op_by(Op::Umulh, a, factor as i64)
        } else {
            // One more bit of the factor is always enough; its top bit is added by hand.
            let high = self.op_by(Op::Umulh, a, (power * 2).div_ceil(divisor) as i64);
            let rest = self.op(Op::Sub, a, high);
            let half = self.op_by(Op::Lshr, rest, 1);
            self.op(Op::Add, half, high)
        };
        self.op_by(Op::Lshr, quotient, log.into())
    }

    fn signed_quotient(&mut self, a: Id, divisor: i64) -> Id {
        let (ty, size) = (self.ty(a), divisor.unsigned_abs());
        let (bits, log) = (i64::from(ty.bits()), i64::from(size.ilog2()));
        let quotient = if size == 1 {
            a
        } else if size.is_power_of_two() {
            // For a divisor of 2, the sign bit itself is the bias.
            let sign = self.op_by(Op::Ashr, a, if log == 1 { 0 } else { bits - 1 });
            let bias = self.op_by(Op::Lshr, sign, bits - log);
            let biased = self.op(Op::Add, a, bias);
            self.op_by(Op::Ashr, biased, log)
        } else {
            let (size, power) = (u128::from(size), 1u128 << (bits + log - 1));
            let factor = power.div_ceil(size);
            let floor = if factor * size - power < 1 << log {
                let high = self.op_by(Op::Smulh, a, factor as i64);
                self.op_by(Op::Ashr, high, log - 1)
            } else {
                let high = self.op_by(Op::Smulh, a, (power * 2).div_ceil(size) as i64);
                let high = self.op(Op::Add, high, a);
                self.op_by(Op::Ashr, high, log)
            };
            let negative = self.op_by(Op::Lshr, a, bits - 1);
            self.op(Op::Add, floor, negative)
        };
        if divisor > 0 {
            return quotient;
        }
        let zero = self.number(ty, 0);
        self.op(Op::Sub, zero, quotient)
    }
}
