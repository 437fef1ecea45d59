//! The intrinsics that compute on integers.

use crate::ir::{Binary, Compare};
use crate::legalize::{Intrinsic, Lowerer, Parts, integer::Int};
use crate::mir::graph::{Id, Op};
use smallvec::smallvec;

impl Lowerer<'_, '_> {
    /// The code of an intrinsic whose result, if that is one integer, has `bits` bits.
    pub(super) fn integer_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        bits: u32,
        values: &[Int],
    ) -> Parts {
        use Intrinsic::*;
        match intrinsic {
            Extreme(op, compare) => self.extreme(op, compare, &values[0], &values[1]).parts,
            Abs if bits > 1 && !self.is_wide(bits) => {
                let value = self.filled(&values[0], true).low();
                smallvec![self.node(Op::Abs, self.ty(value), &[value])]
            }
            Abs => self.magnitude_if(&values[0], true).parts,
            Count(op) => self.count_bits(op, &values[0]).parts,
            Reverse(op) => self.reverse(op, &values[0]).parts,
            Funnel(op) => self.funnel(op, &values[0], &values[1], &values[2]).parts,
            Overflow(op, signed) => {
                let (mut result, overflow) = self.checked(op, signed, &values[0], &values[1]);
                result.parts.push(overflow);
                result.parts
            }
            Saturate(op, signed) => self.saturated(op, signed, &values[0], &values[1]).parts,
            Order(compare) => {
                let [greater, less] = [compare, compare.swapped()].map(|compare| {
                    let holds = self.compare(compare, &values[0], &values[1]);
                    self.resize(&Int::new(1, holds), bits, false)
                });
                self.binary(Binary::Sub, &greater, &less).parts
            }
            _ => unreachable!("`expand` passes only the intrinsics above"),
        }
    }

    /// Whether `a` is one node with no spare bits, and not an `i1`.
    fn fills_a_register(&self, a: &Int) -> bool {
        matches!(a.bits, 32 | 64) && !self.is_wide(a.bits)
    }

    fn extreme(&mut self, op: Op, compare: Compare, a: &Int, b: &Int) -> Int {
        let [a, b] = [a, b].map(|x| self.filled(x, compare.has(Compare::SIGNED)));
        if a.bits > 1 && !self.is_wide(a.bits) && !self.abi.tables.branch_for_select {
            return Int::new(a.bits, self.op(op, a.low(), b.low()));
        }
        let first = self.compare(compare, &a, &b);
        self.choose_int(first, &a, &b)
    }

    /// `fshl` for `Op::Rotl`, and `fshr` for `Op::Rotr`.
    fn funnel(&mut self, op: Op, high: &Int, low: &Int, amount: &Int) -> Int {
        let bits = i64::from(high.bits);
        if bits == 1 {
            return if op == Op::Rotl { high } else { low }.clone();
        } else if self.fills_a_register(high) && high.parts == low.parts {
            return Int::new(high.bits, self.op(op, high.low(), amount.low()));
        }
        let amount = self.binary_by(Binary::Urem, amount, bits);
        let last = self.int(high.bits, bits - 1);
        let rest = self.binary(Binary::Sub, &last, &amount);
        let (near, far, along, against) = match op {
            Op::Rotl => (high, low, Binary::Shl, Binary::Lshr),
            _ => (low, high, Binary::Lshr, Binary::Shl),
        };
        let near = self.binary(along, near, &amount);
        let far = match self.known(rest.low()).filter(|&rest| rest + 1 < bits) {
            Some(rest) => self.binary_by(against, far, rest + 1),
            None => {
                let far = self.binary_by(against, far, 1);
                self.binary(against, &far, &rest)
            }
        };
        self.binary(Binary::Or, &near, &far)
    }

    /// The wrapped result of `a op b`, and whether it differs from the true result.
    fn checked(&mut self, op: Binary, signed: bool, a: &Int, b: &Int) -> (Int, Id) {
        let result = self.binary(op, a, b);
        let overflow = match (op, signed) {
            (Binary::Add, false) => self.compare(Compare::ULT, &result, a),
            (Binary::Sub, false) => self.compare(Compare::ULT, a, b),
            (Binary::Add | Binary::Sub, true) => {
                let fell = self.compare(Compare::SLT, &result, a);
                let should = match op {
                    Binary::Add => self.compare_by(Compare::SLT, b, 0),
                    _ => self.compare_by(Compare::SGT, b, 0),
                };
                self.op(Op::Xor, fell, should)
            }
            (Binary::Shl, _) => {
                let back =
                    self.binary(if signed { Binary::Ashr } else { Binary::Lshr }, &result, b);
                self.compare(Compare::NE, &back, a)
            }
            _ if self.fills_a_register(a) => {
                let high = self.op(if signed { Op::Smulh } else { Op::Umulh }, a.low(), b.low());
                let fill = self.sign_fill(result.low(), signed);
                self.test(Compare::NE, high, fill)
            }
            _ => {
                let [x, y, wrapped] = [a, b, &result].map(|x| self.resize(x, 2 * a.bits, signed));
                let exact = self.binary(op, &x, &y);
                self.compare(Compare::NE, &exact, &wrapped)
            }
        };
        (result, overflow)
    }

    fn saturated(&mut self, op: Binary, signed: bool, a: &Int, b: &Int) -> Int {
        let (result, overflow) = self.checked(op, signed, a, b);
        let limit = if signed {
            // The largest number if `a` is positive, and else its complement.
            let ones = self.int(a.bits, -1);
            let largest = self.binary_by(Binary::Lshr, &ones, 1);
            let sign = self.binary_by(Binary::Ashr, a, i64::from(a.bits) - 1);
            self.binary(Binary::Xor, &largest, &sign)
        } else {
            self.int(a.bits, if op == Binary::Sub { 0 } else { -1 })
        };
        self.choose_int(overflow, &limit, &result)
    }
}
