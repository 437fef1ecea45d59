//! Makes the terms that move, combine and choose bits.

use super::{NARROW, Op, Term, Terms, mask};

/// The most runs of equal bits in a mask that is applied by cutting the other side into parts.
const MAX_RUNS: u32 = 3;

impl Terms {
    /// `width` bits of `value`, from the position `low` up.
    pub fn extract(&self, value: Term, low: u16, width: u16) -> Term {
        if width == self.width(value) {
            return value;
        }
        let part = |inner| self.extract(inner, low, width);
        match self.view(value) {
            (Op::Extract(below), [inner, ..]) => self.extract(inner, below + low, width),
            (Op::Concat, [upper, lower, _]) => match self.width(lower) {
                below if low >= below => self.extract(upper, low - below, width),
                below if low + width <= below => part(lower),
                below => self.concat(
                    self.extract(upper, 0, low + width - below),
                    self.extract(lower, low, below - low),
                ),
            },
            (Op::SignExtend, [inner, ..]) => {
                let low = low.min(self.width(inner) - 1);
                let kept = self.extract(inner, low, width.min(self.width(inner) - low));
                self.resize(kept, width, true)
            }
            (Op::Not, [inner, ..]) => self.not(part(inner)),
            (Op::Choose, [test, a, b]) if self.number(a).or(self.number(b)).is_some() => {
                self.choose(test, part(a), part(b))
            }
            _ => self.folded(Op::Extract(low), &[value], width),
        }
    }

    /// The bits of `value` from the position `low` up, and those below.
    pub fn split(&self, value: Term, low: u16) -> (Term, Term) {
        let upper = self.extract(value, low, self.width(value) - low);
        (upper, self.extract(value, 0, low))
    }

    /// The top bit of `value`.
    pub fn sign(&self, value: Term) -> Term {
        self.extract(value, self.width(value) - 1, 1)
    }

    pub fn concat(&self, high: Term, low: Term) -> Term {
        if let (Op::Concat, [upper, lower, _]) = self.view(high) {
            return self.concat(upper, self.concat(lower, low));
        }
        let joined = match self.view(low) {
            (Op::Concat, [next, rest, _]) => {
                self.joined(high, next).map(|it| self.concat(it, rest))
            }
            _ => self.joined(high, low),
        };
        let width = self.width(high) + self.width(low);
        joined.unwrap_or_else(|| self.add_node(Op::Concat, &[high, low], width))
    }

    /// The concatenation of `parts`, which come low first. There is at least one.
    pub fn join(&self, parts: impl IntoIterator<Item = Term>) -> Term {
        let joined = parts.into_iter().reduce(|low, high| self.concat(high, low));
        joined.unwrap_or_default()
    }

    /// Two neighbours as one term, if they are constants or neighbouring bits of one value.
    fn joined(&self, high: Term, low: Term) -> Option<Term> {
        let (below, width) = (self.width(low), self.width(low) + self.width(high));
        match (self.view(high), self.view(low)) {
            _ if width > NARROW => None,
            ((Op::Constant(a), _), (Op::Constant(b), _)) => {
                Some(self.constant(a << below | b, width))
            }
            ((Op::Extract(upper), [a, ..]), (Op::Extract(lower), [b, ..])) => {
                (a == b && upper == lower + below).then(|| self.extract(a, lower, width))
            }
            _ => None,
        }
    }

    /// `value` cut to `width` bits, or extended to them with its sign or with zeros.
    pub fn resize(&self, value: Term, width: u16, is_signed: bool) -> Term {
        let own = self.width(value);
        match self.view(value) {
            _ if width <= own => self.extract(value, 0, width),
            _ if !is_signed || self.sign(value) == Term::FALSE => {
                self.concat(self.constant(0, width - own), value)
            }
            _ if width > NARROW => {
                let fill = self.resize(self.sign(value), (width - own).min(NARROW), true);
                self.resize(self.concat(fill, value), width, true)
            }
            (Op::SignExtend, [inner, ..]) => self.resize(inner, width, true),
            _ => self.folded(Op::SignExtend, &[value], width),
        }
    }

    pub fn not(&self, value: Term) -> Term {
        match self.view(value) {
            (Op::Not, [inner, ..]) => inner,
            (Op::Concat, [high, low, _]) => self.concat(self.not(high), self.not(low)),
            _ => self.folded(Op::Not, &[value], self.width(value)),
        }
    }

    pub fn and(&self, a: Term, b: Term) -> Term {
        self.bitwise(Op::And, a, b)
    }

    pub fn or(&self, a: Term, b: Term) -> Term {
        self.bitwise(Op::Or, a, b)
    }

    pub fn xor(&self, a: Term, b: Term) -> Term {
        self.bitwise(Op::Xor, a, b)
    }

    /// The condition that all of `conditions` hold.
    pub fn all(&self, conditions: impl IntoIterator<Item = Term>) -> Term {
        (conditions.into_iter()).fold(Term::TRUE, |all, it| self.and(all, it))
    }

    /// The condition that any of `conditions` holds.
    pub fn any(&self, conditions: impl IntoIterator<Item = Term>) -> Term {
        (conditions.into_iter()).fold(Term::FALSE, |any, it| self.or(any, it))
    }

    /// The condition that `then` holds wherever `test` does.
    pub fn implies(&self, test: Term, then: Term) -> Term {
        self.or(self.not(test), then)
    }

    pub(super) fn bitwise(&self, op: Op, a: Term, b: Term) -> Term {
        let ((a, b), width) = (self.ordered(a, b), self.width(a));
        let is_opposite = |a, b| matches!(self.view(a), (Op::Not, [inner, ..]) if inner == b);
        match (op, self.number(b)) {
            (Op::Xor, _) if a == b => return self.constant(0, width),
            _ if a == b => return a,
            (Op::And, _) if is_opposite(b, a) => return self.constant(0, width),
            _ if is_opposite(b, a) => return self.integer(-1, width),
            (Op::And, Some(0)) => return b,
            (_, Some(0)) => return a,
            (Op::And, Some(ones)) if ones == mask(width) => return a,
            (Op::Or, Some(ones)) if ones == mask(width) => return b,
            (_, Some(ones)) if ones == mask(width) => return self.not(a),
            _ => {}
        }
        // A condition is made only of `And` and `Not`, so that its conjuncts can be found.
        if op == Op::Or && width == 1 {
            return self.not(self.and(self.not(a), self.not(b)));
        }
        let first_run = self.number(b).and_then(|number| {
            let ends = (number ^ number >> 1) & mask(width - 1);
            (ends.count_ones() < MAX_RUNS).then_some(ends.trailing_zeros() as u16 + 1)
        });
        match first_run.or(self.seam(a)).or(self.seam(b)) {
            Some(at) => {
                let (a, b) = (self.split(a, at), self.split(b, at));
                self.concat(self.bitwise(op, a.0, b.0), self.bitwise(op, a.1, b.1))
            }
            None => self.folded(op, &[a, b], width),
        }
    }

    /// The arguments of an operation that commutes, in one order, with any constant second.
    pub(super) fn ordered(&self, a: Term, b: Term) -> (Term, Term) {
        let key = |term| (self.number(term).is_some(), term);
        if key(a) <= key(b) { (a, b) } else { (b, a) }
    }

    /// Where the high part of `value` starts, if it is a concatenation that is wide or that has a
    /// constant part. Such a one is worked on part by part.
    fn seam(&self, value: Term) -> Option<u16> {
        let (Op::Concat, [_, low, _]) = self.view(value) else {
            return None;
        };
        let mut rest = value;
        while let (Op::Concat, [high, low, _]) = self.view(rest) {
            rest = if self.number(high).is_some() {
                high
            } else {
                low
            };
        }
        (self.width(value) > NARROW || self.number(rest).is_some()).then(|| self.width(low))
    }

    /// `then` if `test` holds, else `otherwise`.
    pub fn choose(&self, test: Term, then: Term, otherwise: Term) -> Term {
        let width = self.width(then);
        match (test, self.number(then), self.number(otherwise)) {
            (Term::TRUE, ..) => return then,
            (Term::FALSE, ..) => return otherwise,
            _ if then == otherwise => return then,
            (_, Some(1), Some(0)) => return self.resize(test, width, false),
            (_, Some(ones), Some(0)) if ones == mask(width) => {
                return self.resize(test, width, true);
            }
            (_, Some(0), _) if width == 1 => return self.and(self.not(test), otherwise),
            (_, Some(_), _) if width == 1 => return self.or(test, otherwise),
            (_, _, Some(0)) if width == 1 => return self.and(test, then),
            (_, _, Some(_)) if width == 1 => return self.implies(test, then),
            _ => {}
        }
        if let (Op::Not, [opposite, ..]) = self.view(test) {
            return self.choose(opposite, otherwise, then);
        }
        let shared = match (self.view(then), self.view(otherwise)) {
            ((Op::Concat, [a, low, _]), (Op::Concat, [b, ..])) if a == b || width > NARROW => low,
            _ => return self.folded(Op::Choose, &[test, then, otherwise], width),
        };
        let [a, b] = [then, otherwise].map(|it| self.split(it, self.width(shared)));
        self.concat(self.choose(test, a.0, b.0), self.choose(test, a.1, b.1))
    }

    pub fn equal(&self, a: Term, b: Term) -> Term {
        let (a, b) = self.ordered(a, b);
        if a == b {
            return Term::TRUE;
        } else if self.width(a) == 1 {
            return self.not(self.xor(a, b));
        }
        if let (Op::Concat, [high, low, _]) = self.view(b)
            && let (Op::Extract(0), [whole, ..]) = self.view(low)
            && whole == a
        {
            return self.equal(self.split_off(a, self.width(low)), high);
        }
        match (self.view(a), self.view(b).0) {
            ((Op::Concat, [_, low, _]), Op::Concat | Op::Constant(_)) => {
                let [a, b] = [a, b].map(|it| self.split(it, self.width(low)));
                self.and(self.equal(a.0, b.0), self.equal(a.1, b.1))
            }
            ((Op::SignExtend, [inner, ..]), Op::Constant(_)) => {
                let low = self.extract(b, 0, self.width(inner));
                match self.resize(low, self.width(b), true) == b {
                    true => self.equal(inner, low),
                    false => Term::FALSE,
                }
            }
            ((Op::Choose, [test, x, y]), Op::Constant(_))
                if self.number(x).or(self.number(y)).is_some() =>
            {
                self.choose(test, self.equal(x, b), self.equal(y, b))
            }
            _ => self.folded(Op::Equal, &[a, b], 1),
        }
    }

    pub fn differs(&self, a: Term, b: Term) -> Term {
        self.not(self.equal(a, b))
    }

    /// The condition that `value` is not 0.
    pub fn truth(&self, value: Term) -> Term {
        self.differs(value, self.constant(0, self.width(value)))
    }

    /// Shifts `value` by `count`, where `op` says how.
    pub fn shift(&self, op: Op, value: Term, count: Term) -> Term {
        let width = self.width(value);
        let Some(count) = self.number(count) else {
            return self.folded(op, &[value, count], width);
        };
        let count = count.min(width.into()) as u16;
        match op {
            _ if count == 0 => value,
            Op::ShiftRight(true) => {
                self.resize(self.split_off(value, count.min(width - 1)), width, true)
            }
            _ if count == width => self.constant(0, width),
            Op::ShiftLeft => {
                let kept = self.extract(value, 0, width - count);
                self.concat(kept, self.constant(0, count))
            }
            _ => self.resize(self.split_off(value, count), width, false),
        }
    }

    /// The bits of `value` from the position `low` up.
    pub fn split_off(&self, value: Term, low: u16) -> Term {
        self.extract(value, low, self.width(value) - low)
    }

    /// `width` bits of `value` from the position `offset` up, with zeros past its end.
    pub fn lane(&self, value: Term, offset: Term, width: u16) -> Term {
        let lowered = self.shift(Op::ShiftRight(false), value, offset);
        self.resize(lowered, width, false)
    }

    /// `whole` with `part` in its bits from the position `offset` up.
    pub fn insert(&self, whole: Term, offset: Term, part: Term) -> Term {
        let width = self.width(whole);
        let placed = |bits| self.shift(Op::ShiftLeft, self.resize(bits, width, false), offset);
        let hole = placed(self.integer(-1, self.width(part)));
        self.or(self.and(whole, self.not(hole)), placed(part))
    }

    /// The bits of `value` in the opposite order.
    pub fn reverse(&self, value: Term) -> Term {
        self.join(
            (0..self.width(value))
                .rev()
                .map(|at| self.extract(value, at, 1)),
        )
    }
}
