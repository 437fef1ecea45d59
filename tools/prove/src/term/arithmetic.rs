//! Makes the terms that compute with integers.

use isagen_runtime::tables::program::Op as Operator;

use super::{Op, Term, Terms};

impl Terms {
    pub fn add(&self, a: Term, b: Term) -> Term {
        let (a, b) = self.ordered(a, b);
        match (self.view(a), self.number(b)) {
            (_, Some(0)) => a,
            ((Op::Add, [inner, first, _]), Some(_)) if self.number(first).is_some() => {
                self.add(inner, self.add(first, b))
            }
            _ => self.folded(Op::Add, &[a, b], self.width(a)),
        }
    }

    pub fn subtract(&self, a: Term, b: Term) -> Term {
        let width = self.width(a);
        match self.number(b) {
            _ if a == b => self.constant(0, width),
            Some(number) => self.add(a, self.constant(number.wrapping_neg(), width)),
            None => self.folded(Op::Subtract, &[a, b], width),
        }
    }

    pub fn multiply(&self, a: Term, b: Term) -> Term {
        let (a, b) = self.ordered(a, b);
        match self.number(b) {
            Some(0) => b,
            Some(factor) if factor.is_power_of_two() => {
                self.shift(Op::ShiftLeft, a, self.constant(factor.ilog2().into(), 64))
            }
            _ => self.folded(Op::Multiply, &[a, b], self.width(a)),
        }
    }

    /// The quotient, which is 0 if `b` is.
    pub fn divide(&self, a: Term, b: Term, is_signed: bool) -> Term {
        self.division(a, b, is_signed, |_, _, quotient| quotient)
    }

    /// The remainder, which is `a` if `b` is 0. It is written with the quotient, so that code which
    /// divides, multiplies and subtracts is seen to give it.
    pub fn remainder(&self, a: Term, b: Term, is_signed: bool) -> Term {
        self.division(a, b, is_signed, |a, b, quotient| {
            self.subtract(a, self.multiply(quotient, b))
        })
    }

    /// What `result` makes of a dividend, a divisor and their quotient. Every division is made one
    /// of 64 bits, so that two of different widths are seen to be the same.
    fn division(
        &self,
        a: Term,
        b: Term,
        is_signed: bool,
        result: impl FnOnce(Term, Term, Term) -> Term,
    ) -> Term {
        let width = self.width(a);
        let [a, b] = [a, b].map(|it| self.resize(it, width.max(64), is_signed));
        let is_signed = is_signed && [a, b].iter().any(|&it| self.sign(it) != Term::FALSE);
        let quotient = match self.number(b) {
            Some(divisor) if !is_signed && divisor.is_power_of_two() => {
                let count = self.constant(divisor.ilog2().into(), 64);
                self.shift(Op::ShiftRight(false), a, count)
            }
            _ => self.folded(Op::Divide(is_signed), &[a, b], self.width(a)),
        };
        // An unsigned quotient or remainder is no greater than the dividend.
        let bits = match self.view(a) {
            (Op::Concat, [high, low, _]) if !is_signed && self.number(high) == Some(0) => {
                self.width(low).min(width)
            }
            _ => width,
        };
        self.resize(self.extract(result(a, b, quotient), 0, bits), width, false)
    }

    /// The sum of `value` and `number`.
    pub fn offset(&self, value: Term, number: i64) -> Term {
        self.add(value, self.integer(number, self.width(value)))
    }

    pub fn less(&self, a: Term, b: Term, is_signed: bool) -> Term {
        match self.number(b) {
            _ if a == b => Term::FALSE,
            Some(0) if is_signed => self.sign(a),
            Some(0) => Term::FALSE,
            Some(limit) if !is_signed && limit.is_power_of_two() => {
                self.not(self.truth(self.split_off(a, limit.ilog2() as u16)))
            }
            _ => self.folded(Op::Less(is_signed), &[a, b], 1),
        }
    }

    /// The low `count` bits of `value`, extended to its width.
    pub fn extend(&self, value: Term, count: Term, is_signed: bool) -> Term {
        let width = self.width(value);
        if let Some(count) = self.number(count) {
            return match count.min(width.into()) as u16 {
                0 => self.constant(0, width),
                count => self.resize(self.extract(value, 0, count), width, is_signed),
            };
        } else if !is_signed {
            let above = self.shift(Op::ShiftLeft, self.integer(-1, width), count);
            return self.and(value, self.not(above));
        }
        let whole = self.constant(width.into(), 64);
        let unused = self.subtract(whole, count);
        let raised = self.shift(Op::ShiftLeft, value, unused);
        let extended = self.shift(Op::ShiftRight(true), raised, unused);
        self.choose(self.less(count, whole, false), extended, value)
    }

    /// The condition that `value` fits `bits` bits.
    pub fn fits(&self, value: Term, bits: u16, is_signed: bool) -> Term {
        let extended = self.extend(value, self.constant(bits.into(), 64), is_signed);
        self.equal(extended, value)
    }

    /// An operator of the expression language. A comparison or a count has 64 bits.
    pub fn operate(&self, operator: Operator, a: Term, b: Term) -> Term {
        let truth = |condition| self.resize(condition, 64, false);
        match operator {
            Operator::Add => self.add(a, b),
            Operator::Subtract => self.subtract(a, b),
            Operator::Multiply => self.multiply(a, b),
            Operator::Divide => self.divide(a, b, true),
            Operator::Remainder => self.remainder(a, b, true),
            Operator::And => self.and(a, b),
            Operator::Or => self.or(a, b),
            Operator::Xor => self.xor(a, b),
            Operator::ShiftLeft => self.shift(Op::ShiftLeft, a, b),
            Operator::ShiftRight => self.shift(Op::ShiftRight(true), a, b),
            Operator::LogicalShiftRight => self.shift(Op::ShiftRight(false), a, b),
            Operator::Equal => truth(self.equal(a, b)),
            Operator::NotEqual => truth(self.differs(a, b)),
            Operator::Less => truth(self.less(a, b, true)),
            Operator::LessOrEqual => truth(self.not(self.less(b, a, true))),
            Operator::Greater => truth(self.less(b, a, true)),
            Operator::GreaterOrEqual => truth(self.not(self.less(a, b, true))),
            Operator::SignExtend => self.extend(a, b, true),
            Operator::ZeroExtend => self.extend(a, b, false),
            Operator::Min => self.choose(self.less(a, b, true), a, b),
            Operator::Max => self.choose(self.less(a, b, true), b, a),
            Operator::TrailingZeros => self.count(Op::TrailingZeros, a),
            Operator::LeadingZeros => self.count(Op::LeadingZeros, a),
            Operator::CountOnes => self.count(Op::CountOnes, a),
            _ => unreachable!("a binary expression holds arithmetic"),
        }
    }

    fn count(&self, op: Op, value: Term) -> Term {
        match (op, self.view(value)) {
            (Op::CountOnes, (Op::Concat, [high, low, _])) if self.number(high) == Some(0) => {
                self.count(op, low)
            }
            _ => self.folded(op, &[value], 64),
        }
    }
}
