//! Integers that are wider than any that the CPU holds, limb by limb.

use super::{Lowerer, Parts, build::mask, integer::Int};
use crate::ir::{Binary, Compare, TypeId};
use crate::mir::graph::{Id, Op, Ty};

/// The most limbs in a product that is written out in full, which takes their square in code.
const MAX_UNROLLED: usize = 8;

/// The type in which libgcc's helpers take an integer of 32, 64 or 128 bits, and how their names
/// spell it.
pub fn int_mode(bits: u32) -> (TypeId, &'static str) {
    [
        (TypeId::I32, "si"),
        (TypeId::I64, "di"),
        (TypeId::I128, "ti"),
    ][bits.ilog2() as usize - 5]
}

impl Lowerer<'_, '_> {
    pub fn wide_binary(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let parts = match op {
            Op::Add | Op::Sub => self.wide_sum(op, &a.parts, &b.parts),
            Op::Mul if a.parts.len() > MAX_UNROLLED => self.long_product(a, b),
            Op::Mul => self.wide_product(&a.parts, &b.parts),
            Op::Shl => self.wide_shift(op, &a.parts, b.low()),
            Op::Lshr | Op::Ashr => {
                let a = self.filled(a, op == Op::Ashr);
                self.wide_shift(op, &a.parts, b.low())
            }
            _ => self.wide_divide(op, a, b).parts,
        };
        Int::of(a.bits, parts)
    }

    /// The sum or the difference of two lists of limbs.
    fn wide_sum(&mut self, op: Op, a: &[Id], b: &[Id]) -> Parts {
        let wrapped = match op {
            Op::Add => Compare::ULT,
            _ => Compare::UGT,
        };
        let mut carry = self.number(self.limb, 0);
        let mut sum = Parts::new();
        for (&a, &b) in a.iter().zip(b) {
            let (mut total, mut carries) = (a, self.number(Ty::I1, 0));
            for term in [b, carry] {
                if self.known(term) != Some(0) {
                    let before = total;
                    total = self.op(op, before, term);
                    let over = self.test(wrapped, total, before);
                    carries = self.op(Op::Or, carries, over);
                }
            }
            carry = self.convert(Op::Zext, self.limb, carries);
            sum.push(total);
        }
        sum
    }

    fn wide_product(&mut self, a: &[Id], b: &[Id]) -> Parts {
        let mut product = Parts::from_elem(self.number(self.limb, 0), a.len());
        for (row, &factor) in b.iter().enumerate() {
            for (op, place) in [(Op::Mul, row), (Op::Umulh, row + 1)] {
                let limbs = a[..a.len() - place].iter();
                let terms: Parts = limbs.map(|&limb| self.op(op, limb, factor)).collect();
                let sum = self.wide_sum(Op::Add, &product[place..], &terms);
                product[place..].copy_from_slice(&sum);
            }
        }
        product
    }

    /// A loop that multiplies by one limb of `b` each time round, from the highest down.
    fn long_product(&mut self, a: &Int, b: &Int) -> Parts {
        let (limbs, zero) = (a.parts.len(), self.number(self.limb, 0));
        let initial = [&vec![zero; limbs][..], &b.parts].concat();
        let state = self.repeat(limbs as u32, &initial, |lowerer, state| {
            let (product, factors) = state.split_at(limbs);
            let shifted = |limbs: &[Id]| [&[zero], &limbs[..limbs.len() - 1]].concat();
            let row = lowerer.wide_product(&a.parts, &factors[limbs - 1..]);
            let mut next = lowerer.wide_sum(Op::Add, &shifted(product), &row);
            next.extend(shifted(factors));
            next
        });
        state[..limbs].into()
    }

    /// A loop that applies `step` to the values `initial` `count` times. Gives their last values.
    fn repeat(
        &mut self,
        count: u32,
        initial: &[Id],
        step: impl FnOnce(&mut Self, &[Id]) -> Parts,
    ) -> Parts {
        let initial = [initial, &[self.number(Ty::I32, count.into())]].concat();
        let mut last = self.repeat_until(&initial, (8.0, 0.1), |lowerer, values| {
            let (values, count) = values.split_at(values.len() - 1);
            let mut next = step(lowerer, values);
            let count = lowerer.op_by(Op::Add, count[0], -1);
            next.push(count);
            (next, lowerer.test_by(Compare::EQ, count, 0))
        });
        last.pop();
        last
    }

    fn wide_shift(&mut self, op: Op, a: &[Id], amount: Id) -> Parts {
        let (left, width) = (op == Op::Shl, i64::from(self.limb.bits()));
        let fill = self.sign_fill(a[a.len() - 1], op == Op::Ashr);
        let moved = |limbs: &[Id], by: usize| -> Parts {
            let from = |to: usize| if left { to.wrapping_sub(by) } else { to + by };
            let limb = |to| limbs.get(from(to)).copied().unwrap_or(fill);
            (0..limbs.len()).map(limb).collect()
        };
        let mut limbs = Parts::from_slice(a);
        for step in 0..a.len().next_power_of_two().ilog2() {
            let bit = self.op_by(Op::And, amount, width << step);
            let set = self.test_by(Compare::NE, bit, 0);
            limbs = self.choose(set, &moved(&limbs, 1 << step), &limbs);
        }
        let along = if left { Op::Shl } else { Op::Lshr };
        let against = if left { Op::Lshr } else { Op::Shl };
        let amount = self.op_by(Op::And, amount, width - 1);
        let rest = self.op_by(Op::Xor, amount, width - 1);
        let pairs = limbs.iter().zip(moved(&limbs, 1)).enumerate();
        let shifted = pairs.map(|(index, (&limb, neighbour))| {
            // An arithmetic shift of the limb that has the sign brings in copies of it by itself.
            let has_sign = index == a.len() - 1 || limb == a[a.len() - 1];
            if limb == fill && neighbour == fill {
                return fill;
            } else if op == Op::Ashr && has_sign && neighbour == fill {
                return self.op(op, limb, amount);
            }
            let own = self.op(along, limb, amount);
            let entering = match self.known(amount) {
                Some(0) => return own,
                Some(amount) => self.op_by(against, neighbour, width - amount),
                // Two steps, because a shift by the whole width is undefined.
                None => {
                    let neighbour = self.op_by(against, neighbour, 1);
                    self.op(against, neighbour, rest)
                }
            };
            self.op(Op::Or, own, entering)
        });
        shifted.collect()
    }

    pub fn wide_compare(&mut self, compare: Compare, a: &Int, b: &Int) -> Id {
        let [a, b] = [a, b].map(|x| self.filled(x, compare.has(Compare::SIGNED)).parts);
        if compare.is_equality() {
            let mut differences = self.number(self.limb, 0);
            for (&a, &b) in a.iter().zip(&b) {
                let difference = self.op(Op::Xor, a, b);
                differences = self.op(Op::Or, differences, difference);
            }
            return self.test_by(compare, differences, 0);
        }
        let mut holds = self.test(compare.unsigned(), a[0], b[0]);
        for limb in 1..a.len() {
            let is_last = limb == a.len() - 1;
            let compare = if is_last { compare } else { compare.unsigned() };
            let beyond = self.test(Compare(compare.0 & !Compare::EQUAL), a[limb], b[limb]);
            let equal = self.test(Compare::EQ, a[limb], b[limb]);
            let below = self.op(Op::And, equal, holds);
            holds = self.op(Op::Or, beyond, below);
        }
        holds
    }

    /// Whether the C library's helpers take this integer: they stop at two words.
    pub fn has_helpers_for(&self, bits: u32) -> bool {
        bits <= 2 * self.word.bits()
    }

    /// The exponent of `a`, if it is a constant power of two in its lowest limb.
    fn known_log(&self, a: &Int) -> Option<u32> {
        let low = (self.known(a.low())? & mask(self.limb.bits())) as u64;
        let is_small = a.parts[1..].iter().all(|&it| self.known(it) == Some(0));
        (is_small && low.is_power_of_two()).then(|| low.ilog2())
    }

    fn wide_divide(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let signed = matches!(op, Op::Sdiv | Op::Srem);
        let remainder = matches!(op, Op::Srem | Op::Urem);
        if let Some(log) = self.known_log(b).filter(|_| !signed) {
            if !remainder {
                return self.binary_by(Binary::Lshr, a, log.into());
            }
            let below = self.binary_by(Binary::Sub, b, 1);
            return self.binary(Binary::And, a, &below);
        } else if self.has_helpers_for(a.bits) {
            let (ty, mode) = int_mode(2 * self.limb.bits());
            let (sign, verb) = (
                if signed { "" } else { "u" },
                if remainder { "mod" } else { "div" },
            );
            let [x, y] = [a, b].map(|x| self.filled(x, signed).parts);
            let helper = format!("__{sign}{verb}{mode}3");
            return Int::of(
                a.bits,
                self.call_library(&helper, &[(ty, &x), (ty, &y)], ty),
            );
        } else if !signed {
            return self.long_division(a, b, remainder);
        }
        let [x, y] = [a, b].map(|x| self.magnitude_if(x, true));
        let result = self.long_division(&x, &y, remainder);
        let sign = match remainder {
            true => a.clone(),
            false => self.binary(Binary::Xor, a, b),
        };
        self.with_sign_of(&result, &sign)
    }

    /// The absolute value of `a` if it is `signed`, and otherwise `a`.
    pub fn magnitude_if(&mut self, a: &Int, signed: bool) -> Int {
        match signed {
            true => self.with_sign_of(a, a),
            false => a.clone(),
        }
    }

    /// `a`, negated if `sign` is negative. Both have one width.
    pub fn with_sign_of(&mut self, a: &Int, sign: &Int) -> Int {
        let sign = self.binary_by(Binary::Ashr, sign, i64::from(a.bits) - 1);
        let flipped = self.binary(Binary::Xor, a, &sign);
        self.binary(Binary::Sub, &flipped, &sign)
    }

    /// A loop that finds one bit of the quotient each time round.
    fn long_division(&mut self, a: &Int, b: &Int, remainder: bool) -> Int {
        let (bits, limbs) = (a.bits, a.parts.len());
        let divisor = self.resize(b, bits + 1, false);
        let zero = self.int(bits + 1, 0);
        let split = |state: &[Id]| {
            let (quotient, rest) = state.split_at(limbs);
            [(bits, quotient), (bits + 1, rest)].map(|it| Int::of(it.0, it.1.iter().copied()))
        };
        let initial = [&a.parts[..], &zero.parts].concat();
        let state = self.repeat(bits, &initial, |lowerer, state| {
            let [quotient, rest] = split(state);
            let top = lowerer.binary_by(Binary::Lshr, &quotient, i64::from(bits) - 1);
            let top = lowerer.resize(&top, bits + 1, false);
            let rest = lowerer.binary_by(Binary::Shl, &rest, 1);
            let rest = lowerer.binary(Binary::Or, &rest, &top);
            let fits = lowerer.compare(Compare::UGE, &rest, &divisor);
            let less = lowerer.binary(Binary::Sub, &rest, &divisor);
            let rest = lowerer.choose_int(fits, &less, &rest);
            let bit = lowerer.resize(&Int::new(1, fits), bits, false);
            let quotient = lowerer.binary_by(Binary::Shl, &quotient, 1);
            let mut next = lowerer.binary(Binary::Or, &quotient, &bit).parts;
            next.extend(rest.parts);
            next
        });
        let [quotient, rest] = split(&state);
        self.resize(if remainder { &rest } else { &quotient }, bits, false)
    }

    /// `ctpop`, `ctlz` or `cttz` at any width.
    pub fn count_bits(&mut self, op: Op, a: &Int) -> Int {
        let bits = a.bits;
        let mut a = self.resize(a, bits.max(2), false);
        if bits == 1 && op != Op::Ctpop {
            a = self.binary_by(Binary::Xor, &a, 1);
            return self.resize(&a, 1, false);
        }
        let ty = self.ty(a.high());
        let spare = ty.bits() - self.high_bits(&a);
        if op != Op::Cttz {
            a = self.filled(&a, false);
        } else if spare > 0 {
            *a.high_mut() = self.op_by(Op::Or, a.high(), 1 << self.high_bits(&a));
        }
        if op == Op::Cttz {
            a.parts.reverse();
        }
        let mut total = None;
        for limb in a.parts {
            let own = self.node(op, ty, &[limb]);
            let own = self.knowing(own, ty.bits() - 7, 1);
            total = Some(match total {
                None => own,
                Some(further) if op == Op::Ctpop => self.op(Op::Add, own, further),
                Some(further) => {
                    let all = self.op(Op::Add, own, further);
                    let empty = self.test_by(Compare::EQ, limb, 0);
                    self.choose(empty, &[all], &[own])[0]
                }
            });
        }
        let excess = if op == Op::Ctlz { spare.into() } else { 0 };
        let total = self.op_by(Op::Sub, total.unwrap_or_default(), excess);
        self.resize(&self.whole(total), bits, false)
    }

    /// `bswap` or `bitreverse` at any width.
    pub fn reverse(&mut self, op: Op, a: &Int) -> Int {
        let ty = self.ty(a.low());
        if ty == Ty::I1 {
            return a.clone();
        }
        let reversed = a.parts.iter().rev().map(|&limb| self.node(op, ty, &[limb]));
        let all = Int::of(ty.bits() * a.parts.len() as u32, reversed);
        let lowered = self.binary_by(Binary::Lshr, &all, (all.bits - a.bits).into());
        Int::of(a.bits, lowered.parts)
    }
}
