//! Makes nodes, in their simplest form.
//!
//! A behaviour is written for every operand, width and CPU. With those known, most of its masks and
//! extensions do nothing, and these rules leave about one operation for an ordinary instruction.

use super::graph::{Graph, Known, Node, Value};
use crate::arithmetic::{Alu, Test, low_mask};

/// The most rules that are applied inside one another.
const MAX_DEPTH: u32 = 100;

impl Graph {
    /// The operation `alu` on `a` and `b`.
    pub fn alu(&mut self, alu: Alu, a: Value, b: impl Into<Value>) -> Value {
        let (a, b) = match (a, b.into()) {
            (Value::Constant(a), Value::Constant(b)) => return alu.apply(a, b).into(),
            (Value::Constant(_), b) if alu.commutes() => (b, a),
            (_, b) => (a, b),
        };
        self.depth += 1;
        let simpler = match b {
            _ if self.depth > MAX_DEPTH => None,
            Value::Constant(number) => self.with_number(alu, a, number),
            Value::Node(_) => self.with_node(alu, a, b),
        };
        self.depth -= 1;
        simpler.unwrap_or_else(|| self.add_alu(alu, a, b))
    }

    fn with_node(&mut self, alu: Alu, a: Value, b: Value) -> Option<Value> {
        match (alu, self.node(a), self.node(b)) {
            (Alu::And | Alu::Or, ..) if a == b => Some(a),
            (Alu::Subtract | Alu::Xor, ..) if a == b => Some(Value::ZERO),
            (Alu::And, Some(Node::Compare(test, x, y)), Some(other))
                if other == Node::Compare(test.opposite(), x, y) =>
            {
                Some(Value::ZERO)
            }
            _ => None,
        }
    }

    fn with_number(&mut self, alu: Alu, a: Value, number: i64) -> Option<Value> {
        let known = self.known(a);
        Some(match (alu, number) {
            (
                Alu::Add
                | Alu::Or
                | Alu::Xor
                | Alu::ShiftLeft
                | Alu::ShiftRight
                | Alu::ShiftRightLogical,
                0,
            ) => a,
            (Alu::Multiply | Alu::MultiplyHigh, 0) => Value::ZERO,
            (Alu::Subtract, _) => self.alu(Alu::Add, a, number.wrapping_neg()),
            (Alu::Multiply, _) if number.count_ones() == 1 => {
                self.alu(Alu::ShiftLeft, a, i64::from(number.trailing_zeros()))
            }
            (Alu::Add | Alu::Xor, _) => match self.with_constant(alu, a) {
                Some((inner, first)) => self.alu(alu, inner, alu.apply(first, number)),
                None => return None,
            },
            (Alu::Min, _) if known.bits < 64 && number >= low_mask(known.bits - 1) => a,
            (Alu::Max, _) if known.bits < 64 && number <= !low_mask(known.bits - 1) => a,
            (Alu::And, _) => return self.masked(a, number),
            (Alu::SignExtend, _) if i64::from(known.bits) <= number => a,
            (Alu::SignExtend, _) => {
                return self
                    .narrowed(a, low_mask(number as u32))
                    .map(|it| self.alu(alu, it, number));
            }
            (Alu::ShiftLeft, 1..64) => return self.shifted_left(a, number),
            (Alu::ShiftRight, _) if known.bits == 1 => a,
            (Alu::ShiftRight, _) if known.ones >= 0 => self.alu(Alu::ShiftRightLogical, a, number),
            (Alu::ShiftRight | Alu::ShiftRightLogical, 1..64) => {
                return self.shifted_right(alu, a, number);
            }
            _ => return None,
        })
    }

    fn masked(&mut self, a: Value, mask: i64) -> Option<Value> {
        if self.known(a).ones & !mask == 0 {
            return Some(a);
        } else if let Some((inner, first)) = self.with_constant(Alu::And, a) {
            return Some(self.alu(Alu::And, inner, first & mask));
        } else if let Some((Value::ZERO, negated)) = self.sides(Alu::Subtract, a)
            && mask == 1
        {
            return Some(self.alu(Alu::And, negated, 1));
        } else if let Some(simpler) = self.narrowed(a, mask) {
            return Some(self.alu(Alu::And, simpler, mask));
        } else if let Some(Node::Alu(alu @ (Alu::And | Alu::Or | Alu::Xor), x, y)) = self.node(a)
            && let narrow = [x, y].map(|it| self.without_extension(it, mask))
            && narrow != [x, y]
        {
            // A word that is written with zeros above it needs no extension of its operands.
            let simpler = self.alu(alu, narrow[0], narrow[1]);
            return Some(self.alu(Alu::And, simpler, mask));
        }
        // Writing lanes one by one clears each in the old value, until nothing of that is left.
        let (kept, inserted) = self.sides(Alu::Or, a)?;
        let is_chain = matches!(self.node(kept), Some(Node::Alu(Alu::And | Alu::Or, ..)));
        (is_chain && self.known(inserted).ones & !mask == 0).then(|| {
            let kept = self.alu(Alu::And, kept, mask);
            self.alu(Alu::Or, kept, inserted)
        })
    }

    /// `value` before its sign was extended, if that changed none of the `wanted` bits.
    fn without_extension(&self, value: Value, wanted: i64) -> Value {
        let extended = self.with_constant(Alu::SignExtend, value);
        let extended = extended.filter(|it| wanted & !low_mask(it.1 as u32) == 0);
        extended.map_or(value, |it| it.0)
    }

    /// A simpler value that has the same `wanted` bits as `value`.
    pub fn narrowed(&self, value: Value, wanted: i64) -> Option<Value> {
        match self.node(value)? {
            Node::Alu(Alu::SignExtend, ..) => {
                Some(self.without_extension(value, wanted)).filter(|&it| it != value)
            }
            Node::Alu(Alu::And, inner, Value::Constant(mask)) if wanted & !mask == 0 => Some(inner),
            Node::Alu(Alu::Or, a, b) if self.known(b).ones & wanted == 0 => Some(a),
            Node::Alu(Alu::Or, a, b) if self.known(a).ones & wanted == 0 => Some(b),
            _ => None,
        }
    }

    /// The simplest value whose low `bits` bits are those of `value`.
    pub fn low(&self, mut value: Value, bits: u16) -> Value {
        while let Some(simpler) = self.narrowed(value, low_mask(bits.into())) {
            value = simpler;
        }
        value
    }

    fn shifted_left(&mut self, a: Value, count: i64) -> Option<Value> {
        if let Some(simpler) = self.narrowed(a, low_mask(64 - count as u32)) {
            return Some(self.alu(Alu::ShiftLeft, simpler, count));
        }
        // A field that goes back to where it came from needs no shift.
        let (field, mask) = self.with_constant(Alu::And, a).unwrap_or((a, -1));
        let (whole, _) = [Alu::ShiftRight, Alu::ShiftRightLogical]
            .into_iter()
            .find_map(|it| self.with_constant(it, field))
            .filter(|it| it.1 == count)?;
        Some(self.alu(Alu::And, whole, mask << count))
    }

    fn shifted_right(&mut self, alu: Alu, a: Value, count: i64) -> Option<Value> {
        if let Some(simpler) = self.narrowed(a, -1 << count) {
            return Some(self.alu(alu, simpler, count));
        }
        let Node::Alu(inner_alu, inner, Value::Constant(number)) = self.node(a)? else {
            return None;
        };
        Some(match (inner_alu, alu) {
            (Alu::ShiftLeft, Alu::ShiftRight) if number == count => {
                self.alu(Alu::SignExtend, inner, 64 - count)
            }
            (Alu::ShiftLeft, _) if number == count => {
                self.alu(Alu::And, inner, low_mask(64 - count as u32))
            }
            (Alu::And, Alu::ShiftRightLogical) => {
                let shifted = self.alu(alu, inner, count);
                self.alu(Alu::And, shifted, alu.apply(number, count))
            }
            _ if inner_alu == alu && (0..64).contains(&number) => {
                self.alu(alu, inner, number + count)
            }
            _ => return None,
        })
    }

    /// 1 if `test` holds of `a` and `b`, else 0.
    pub fn compare(&mut self, test: Test, a: Value, b: impl Into<Value>) -> Value {
        let b = b.into();
        let is_equality = matches!(test, Test::Equal | Test::NotEqual);
        match (a, b) {
            (Value::Constant(a), Value::Constant(b)) => return i64::from(test.holds(a, b)).into(),
            (Value::Constant(_), _) if is_equality => return self.compare(test, b, a),
            // A value of one bit is 0 or -1.
            (_, Value::Constant(-1)) if is_equality && self.known(a).bits == 1 => {
                return self.compare(test.opposite(), a, 0);
            }
            (_, Value::ZERO) if is_equality => {
                let holds = self.truth(a);
                return if test == Test::Equal {
                    self.not(holds)
                } else {
                    holds
                };
            }
            (_, Value::Constant(number))
                if matches!(test, Test::Below | Test::NotBelow)
                    && Test::Below.holds(self.known(a).ones, number) =>
            {
                return i64::from(test == Test::Below).into();
            }
            _ => {}
        }
        self.add(Node::Compare(test, a, b), Known::within(1))
    }

    /// 1 if `value` is not 0, else 0.
    pub fn truth(&mut self, value: Value) -> Value {
        match self.node(value) {
            None => i64::from(value != Value::ZERO).into(),
            Some(Node::Compare(..)) => value,
            Some(Node::Alu(Alu::Subtract, Value::ZERO, negated)) => self.truth(negated),
            Some(Node::Alu(Alu::SignExtend, inner, Value::Constant(bits))) => {
                let low = self.alu(Alu::And, inner, low_mask(bits as u32));
                self.truth(low)
            }
            Some(Node::Alu(Alu::ShiftRight, ..)) if self.known(value).bits == 1 => {
                let sign = self.alu(Alu::And, value, 1);
                self.truth(sign)
            }
            Some(Node::Alu(Alu::And, a, Value::Constant(mask))) => {
                // Testing bits needs no shift.
                let shift = [Alu::ShiftRight, Alu::ShiftRightLogical]
                    .into_iter()
                    .find_map(|it| self.with_constant(it, a));
                let (a, mask) = match shift {
                    Some((inner, count @ 0..64)) if i64::from(mask.leading_zeros()) >= count => {
                        (inner, mask << count)
                    }
                    _ => (a, mask),
                };
                let a = self.without_extension(a, mask);
                self.add(Node::Compare(Test::Meets, a, mask.into()), Known::within(1))
            }
            Some(Node::Alu(Alu::And, a, b)) => {
                self.add(Node::Compare(Test::Meets, a, b), Known::within(1))
            }
            Some(_) => self.add(
                Node::Compare(Test::Meets, value, (-1).into()),
                Known::within(1),
            ),
        }
    }

    /// The opposite of `truth`, which is 0 or 1.
    pub fn not(&mut self, truth: Value) -> Value {
        let truth = self.truth(truth);
        match self.node(truth) {
            Some(Node::Compare(test, a, b)) => {
                self.add(Node::Compare(test.opposite(), a, b), Known::within(1))
            }
            _ => i64::from(truth == Value::ZERO).into(),
        }
    }

    /// Whether both of two truth values hold.
    pub fn both(&mut self, a: Value, b: Value) -> Value {
        self.alu(Alu::And, a, b)
    }

    /// `then` if `test`, which is 0 or 1, is 1; else `otherwise`.
    pub fn select(&mut self, test: Value, then: Value, otherwise: Value) -> Value {
        let is_truth = |value| self.known(value).ones & !1 == 0;
        match (test, then, otherwise) {
            (Value::ZERO, ..) => otherwise,
            (Value::Constant(_), ..) => then,
            _ if then == otherwise => then,
            (_, _, Value::ZERO) if is_truth(then) => self.both(test, then),
            (_, Value::TRUE, _) if is_truth(otherwise) => self.alu(Alu::Or, test, otherwise),
            (_, Value::Constant(-1), Value::ZERO) => self.alu(Alu::Subtract, Value::ZERO, test),
            (_, Value::ZERO, Value::Constant(1 | -1)) => {
                let opposite = self.not(test);
                self.select(opposite, otherwise, then)
            }
            _ => {
                // Two writes under opposite conditions are one choice.
                let opposite = self.not(test);
                match self.node(otherwise) {
                    Some(Node::Select(inner, other, _)) if inner == opposite => {
                        self.add_select(test, then, other)
                    }
                    _ => self.add_select(test, then, otherwise),
                }
            }
        }
    }
}
