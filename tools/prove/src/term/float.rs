//! Makes the terms of float arithmetic.
//!
//! Solvers do not look into a rounded result. What they may know of it is written out here, on the
//! bits, and a test holds that against the emulator's arithmetic: a NaN gives a NaN and an integer
//! none, operands commute, signs move, and some results are exact.

use isagen_run::float::{MAX_SCALE, Operation};
use isagen_runtime::tables::behaviour::FloatOp;

use super::{Function, Term, Terms, mask};

/// The rounding mode that goes towards minus infinity.
const DOWN: u128 = 2;

/// The bit of a control value that gives a product a minus sign.
pub(super) const NEGATIVE: i64 = 8;

/// The bits in the fraction of a float of `width` bits.
fn fraction(width: u16) -> u16 {
    match width {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

fn infinity(width: u16) -> u128 {
    mask(width - 1) & !mask(fraction(width))
}

impl Terms {
    /// The result of `op`, which has `width` bits, and its exceptions. The operands of a
    /// multiply-add end in its scale. `mode` has three bits.
    pub fn float(&self, op: FloatOp, operands: &[Term], mode: Term, width: u16) -> (Term, Term) {
        let is_zero = |it| self.number(self.magnitude(it)) == Some(0);
        let exact = match *operands {
            [a, b] if op == FloatOp::Add && is_zero(b) => Some(self.plus_zero(a, b, mode)),
            _ => None,
        };
        let (op, floats, mode) = self.usual_form(op, operands, mode, width);
        let mut control = self.resize(mode, 64, false);
        if let Some(&scale) = operands.get(3) {
            let scale = self.resize(scale, 64, true);
            let [least, greatest] = [-MAX_SCALE, MAX_SCALE].map(|it| self.integer(it, 64));
            let scale = self.choose(self.less(greatest, scale, true), greatest, scale);
            let scale = self.choose(self.less(scale, least, true), least, scale);
            control = self.concat(self.extract(scale, 0, 56), self.extract(control, 0, 8));
        }
        let operation = Operation {
            op,
            from: self.width(floats[0]) as u8,
            to: width as u8,
        };
        let arguments = [&floats[..], &[control]].concat();
        let rounded = self.apply(Function::Float(operation), &arguments, width);
        let exceptions = self.apply(Function::Exceptions(operation), &arguments, 6);

        let given = &operands[..floats.len()];
        let has_nan = || self.any(given.iter().map(|&it| self.is_nan(it)));
        let zero = self.constant(0, width);
        let result = match op {
            FloatOp::FromSigned | FloatOp::FromUnsigned => {
                self.choose(self.is_nan(rounded), zero, rounded)
            }
            FloatOp::ToSigned | FloatOp::ToUnsigned => {
                let is_zero = self.not(self.truth(self.magnitude(given[0])));
                let is_too_low = (op == FloatOp::ToUnsigned).then(|| self.sign(given[0]));
                let gives_zero = self.any([has_nan(), is_zero].into_iter().chain(is_too_low));
                self.choose(gives_zero, zero, rounded)
            }
            _ => {
                let quiet = infinity(width) | 1 << (fraction(width) - 1);
                self.choose(
                    has_nan(),
                    self.constant(quiet, width),
                    exact.unwrap_or(rounded),
                )
            }
        };
        (result, exceptions)
    }

    /// The sum of `value` and the constant `zero`, which is exact. `value` is no NaN.
    fn plus_zero(&self, value: Term, zero: Term, mode: Term) -> Term {
        let (a, b, width) = (self.sign(value), self.sign(zero), self.width(value));
        let is_down = self.equal(mode, self.constant(DOWN, 3));
        let sign = self.choose(is_down, self.or(a, b), self.and(a, b));
        let of_zeros = self.concat(sign, self.constant(0, width - 1));
        self.choose(self.truth(self.magnitude(value)), value, of_zeros)
    }

    /// One operation, operands and mode for all those that give the same result. The sign of a
    /// product moves from its factors to the bit [`NEGATIVE`] of the mode.
    fn usual_form(
        &self,
        op: FloatOp,
        operands: &[Term],
        mode: Term,
        width: u16,
    ) -> (FloatOp, Vec<Term>, Term) {
        let (a, own) = (operands[0], self.width(operands[0]));
        let unless_exact = |is_exact| if is_exact { self.constant(0, 3) } else { mode };
        match op {
            FloatOp::Subtract => {
                let b = operands[1];
                let negated = self.concat(self.not(self.sign(b)), self.magnitude(b));
                (FloatOp::Add, vec![a, negated], mode)
            }
            FloatOp::Multiply | FloatOp::MultiplyAdd => {
                let factors =
                    [a, operands[1]].map(|it| self.resize(self.magnitude(it), own, false));
                let is_negative = self.xor(self.sign(a), self.sign(operands[1]));
                let floats = factors.into_iter().chain(operands.get(2).copied());
                (op, floats.collect(), self.concat(is_negative, mode))
            }
            FloatOp::Convert => (op, vec![a], unless_exact(own < width)),
            FloatOp::FromSigned | FloatOp::FromUnsigned => {
                let whole = self.resize(a, 64, op == FloatOp::FromSigned);
                let op = if own < 64 { FloatOp::FromSigned } else { op };
                (op, vec![whole], unless_exact(own <= fraction(width)))
            }
            _ => (op, operands.to_vec(), mode),
        }
    }

    fn magnitude(&self, float: Term) -> Term {
        self.extract(float, 0, self.width(float) - 1)
    }

    fn is_nan(&self, float: Term) -> Term {
        let width = self.width(float);
        let infinity = self.constant(infinity(width), width - 1);
        self.less(infinity, self.magnitude(float), false)
    }
}
