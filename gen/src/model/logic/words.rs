//! Arithmetic on bit vectors of any width, as circuits.

use std::iter::zip;

use isagen_runtime::tables::program::Op;

use super::{Bit, Circuit};

/// The bits of a value, low first.
pub type Word = Vec<Bit>;

/// The low `width` bits of `number`, which is extended with its sign.
pub fn constant(number: i64, width: usize) -> Word {
    (0..width)
        .map(|at| Bit::from(number >> at.min(63) & 1 == 1))
        .collect()
}

/// `word` cut to `width` bits, or extended to them with its sign or with zeros.
pub fn resized(word: &[Bit], width: usize, signed: bool) -> Word {
    let mut resized = word.to_vec();
    let sign = word.last().copied().filter(|_| signed);
    resized.resize(width, sign.unwrap_or(Bit::FALSE));
    resized
}

impl Circuit {
    /// A word of new inputs.
    pub fn inputs(&mut self, width: usize) -> Word {
        (0..width).map(|_| self.input()).collect()
    }

    /// The result of `op`, as [`Expr::Binary`](crate::model::expression::Expr::Binary) has it, and
    /// whether it divides by zero.
    pub fn apply(&mut self, op: Op, a: &[Bit], b: &[Bit]) -> (Word, Bit) {
        let truth = |bit| resized(&[bit], 64, false);
        let result = match op {
            Op::Add => self.add(a, b),
            Op::Subtract => self.subtract(a, b),
            Op::Multiply => self.multiply(a, b),
            Op::Divide | Op::Remainder => {
                let [quotient, remainder] = self.divide(a, b);
                let result = match op {
                    Op::Divide => quotient,
                    _ => remainder,
                };
                return (result, !self.nonzero(b));
            }
            Op::And => self.bitwise(a, b, Self::and),
            Op::Or => self.bitwise(a, b, Self::or),
            Op::Xor => self.bitwise(a, b, Self::xor),
            Op::ShiftLeft => self.shift_left(a, b),
            Op::ShiftRight => self.shift_right(a, b, a[a.len() - 1]),
            Op::LogicalShiftRight => self.shift_right(a, b, Bit::FALSE),
            Op::Equal | Op::NotEqual => truth(self.equal(a, b).is(op == Op::Equal)),
            Op::Less | Op::GreaterOrEqual => truth(self.less(a, b, true).is(op == Op::Less)),
            Op::Greater | Op::LessOrEqual => truth(self.less(b, a, true).is(op == Op::Greater)),
            Op::SignExtend | Op::ZeroExtend => self.extend(a, b, op == Op::SignExtend),
            Op::Min | Op::Max => {
                let takes_a = self.less(a, b, true).is(op == Op::Min);
                self.select(takes_a, a, b)
            }
            Op::TrailingZeros => self.zeros_before_a_one(a.iter()),
            Op::LeadingZeros => self.zeros_before_a_one(a.iter().rev()),
            Op::CountOnes => resized(&self.count(a), 64, false),
            _ => return (a.to_vec(), Bit::TRUE),
        };
        (result, Bit::FALSE)
    }

    fn bitwise(&mut self, a: &[Bit], b: &[Bit], gate: fn(&mut Self, Bit, Bit) -> Bit) -> Word {
        a.iter().zip(b).map(|(&a, &b)| gate(self, a, b)).collect()
    }

    /// `then` if `test` is set, else `otherwise`.
    pub fn select(&mut self, test: Bit, then: &[Bit], otherwise: &[Bit]) -> Word {
        match test {
            Bit::TRUE => then.to_vec(),
            Bit::FALSE => otherwise.to_vec(),
            _ => Word::from_iter(zip(then, otherwise).map(|(&a, &b)| self.choose(test, a, b))),
        }
    }

    /// A bit that is set if any bit of `word` is.
    pub fn nonzero(&mut self, word: &[Bit]) -> Bit {
        self.any(word.iter().copied())
    }

    /// A bit that is set if `a` equals `b`.
    pub fn equal(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        let differences = self.bitwise(a, b, Self::xor);
        !self.nonzero(&differences)
    }

    /// A bit that is set if `word` is `number`.
    pub fn is_number(&mut self, word: &[Bit], number: i64) -> Bit {
        self.all(zip(word, 0..).map(|(bit, at)| bit.is(number >> at.min(63) & 1 == 1)))
    }

    /// A bit that is set if `a` is less than `b`.
    pub fn less(&mut self, a: &[Bit], b: &[Bit], signed: bool) -> Bit {
        let mut less = Bit::FALSE;
        for at in 0..a.len() {
            let plain = !signed || at + 1 < a.len();
            less = self.majority(!a[at].is(plain), b[at].is(plain), less);
        }
        less
    }

    fn majority(&mut self, a: Bit, b: Bit, c: Bit) -> Bit {
        let mut bits = [a, b, c];
        // A constant sorts first, and then decides which of the two gates is left.
        bits.sort_unstable();
        match bits {
            [Bit::FALSE, b, c] => self.and(b, c),
            [Bit::TRUE, b, c] => self.or(b, c),
            [a, b, c] => {
                let (either, both) = (self.or(b, c), self.and(b, c));
                self.choose(a, either, both)
            }
        }
    }

    fn add_with(&mut self, a: &[Bit], b: impl Iterator<Item = Bit>, mut carry: Bit) -> Word {
        let sum = a.iter().zip(b).map(|(&a, b)| {
            let half = self.xor(a, b);
            let sum = self.xor(half, carry);
            carry = self.majority(a, b, carry);
            sum
        });
        sum.collect()
    }

    /// The sum of `a` and `b`, which wraps.
    pub fn add(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        self.add_with(a, b.iter().copied(), Bit::FALSE)
    }

    /// The sum of `a` and `number`, which wraps.
    pub fn offset(&mut self, a: &[Bit], number: i64) -> Word {
        match number {
            0 => a.to_vec(),
            _ => self.add(a, &constant(number, a.len())),
        }
    }

    fn subtract(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        self.add_with(a, b.iter().map(|&bit| !bit), Bit::TRUE)
    }

    fn negate_if(&mut self, test: Bit, a: &[Bit]) -> Word {
        let negated = self.subtract(&constant(0, a.len()), a);
        self.select(test, &negated, a)
    }

    fn multiply(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        // The side with more zeros picks the rows. One order also makes `a * b` and `b * a` equal.
        let zeros = |word: &[Bit]| word.iter().filter(|&&bit| bit == Bit::FALSE).count();
        if (zeros(a), a) > (zeros(b), b) {
            return self.multiply(b, a);
        }
        let mut product = constant(0, a.len());
        for (at, &bit) in b.iter().enumerate().filter(|it| *it.1 != Bit::FALSE) {
            let row = Word::from_iter(a[..a.len() - at].iter().map(|&it| self.and(it, bit)));
            let high = self.add(&product[at..], &row);
            product[at..].copy_from_slice(&high);
        }
        product
    }

    /// The signed quotient, rounded towards zero, and the remainder.
    fn divide(&mut self, a: &[Bit], b: &[Bit]) -> [Word; 2] {
        let (width, signs) = (a.len(), [a, b].map(|it| it[it.len() - 1]));
        let (a, mut b) = (self.negate_if(signs[0], a), self.negate_if(signs[1], b));
        // The remainder stays below the divisor, so one more bit than that has is enough.
        while b.pop_if(|bit| *bit == Bit::FALSE).is_some() {}
        b.push(Bit::FALSE);
        let (mut quotient, mut remainder) = (constant(0, width), constant(0, b.len()));
        for at in (0..width).rev() {
            remainder.pop();
            remainder.insert(0, a[at]);
            quotient[at] = !self.less(&remainder, &b, false);
            let reduced = self.subtract(&remainder, &b);
            remainder = self.select(quotient[at], &reduced, &remainder);
        }
        let opposite = self.xor(signs[0], signs[1]);
        let quotient = self.negate_if(opposite, &quotient);
        let remainder = resized(&remainder, width, false);
        [quotient, self.negate_if(signs[0], &remainder)]
    }

    fn shift_right(&mut self, a: &[Bit], count: &[Bit], fill: Bit) -> Word {
        let (mut word, stages) = (a.to_vec(), a.len().next_power_of_two().ilog2() as usize);
        for (stage, &bit) in count[..stages].iter().enumerate() {
            let mut moved = word[1 << stage..].to_vec();
            moved.resize(a.len(), fill);
            word = self.select(bit, &moved, &word);
        }
        let all_lost = self.nonzero(&count[stages..]);
        self.select(all_lost, &vec![fill; a.len()], &word)
    }

    fn shift_left(&mut self, a: &[Bit], count: &[Bit]) -> Word {
        let reversed = |word: &[Bit]| Word::from_iter(word.iter().rev().copied());
        reversed(&self.shift_right(&reversed(a), count, Bit::FALSE))
    }

    /// The low `count` bits of `a`, extended.
    fn extend(&mut self, a: &[Bit], count: &[Bit], signed: bool) -> Word {
        let (above, mut fill) = (self.shift_left(&constant(-1, a.len()), count), Bit::FALSE);
        let bits = a.iter().zip(above).map(|(&bit, above)| {
            let bit = self.choose(above, fill, bit);
            fill = if signed { bit } else { fill };
            bit
        });
        bits.collect()
    }

    fn zeros_before_a_one<'a>(&mut self, bits: impl Iterator<Item = &'a Bit>) -> Word {
        let (mut none_yet, mut count, mut seen) = (Bit::TRUE, constant(0, 16), 0);
        for &bit in bits {
            (none_yet, seen) = (self.and(none_yet, !bit), seen + 1);
            count = self.select(none_yet, &constant(seen, 16), &count);
        }
        resized(&count, 64, false)
    }

    /// How many of `bits` are set, by a tree of adders, which solvers find far easier than a chain.
    fn count(&mut self, bits: &[Bit]) -> Word {
        if bits.len() == 1 {
            return bits.to_vec();
        }
        let (low, high) = bits.split_at(bits.len() / 2);
        let width = bits.len().ilog2() as usize + 1;
        let [low, high] = [low, high].map(|half| resized(&self.count(half), width, false));
        self.add(&low, &high)
    }

    /// A bit that is set if `word` is one of `members`, which are sorted and distinct.
    pub fn is_among(&mut self, word: &[Bit], members: &[u32]) -> Bit {
        let Some(greatest) = members.last() else {
            return Bit::FALSE;
        };
        let (low, high) = word.split_at(word.len().min(32 - greatest.leading_zeros() as usize));
        let members = &members[..members.partition_point(|&it| u64::from(it) >> low.len() == 0)];
        let (found, beyond) = (self.search(low, members), self.nonzero(high));
        self.and(found, !beyond)
    }

    /// Whether `word` is the low bits of one of `members`, which agree in their other bits.
    fn search(&mut self, word: &[Bit], members: &[u32]) -> Bit {
        let top = match word.len() {
            _ if members.is_empty() => return Bit::FALSE,
            width if members.len() as u64 == 1 << width => return Bit::TRUE,
            width => width - 1,
        };
        let (zeros, ones) = members.split_at(members.partition_point(|it| it >> top & 1 == 0));
        let [zeros, ones] = [zeros, ones].map(|half| self.search(&word[..top], half));
        self.choose(word[top], ones, zeros)
    }

    /// The integer that `rows` give for `key`; any for a key that none has. The rows are sorted
    /// and have distinct keys.
    pub fn look_up(&mut self, key: &[Bit], rows: &[(u32, u16)]) -> Word {
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else {
            return constant(0, 64);
        };
        if first.0 == last.0 {
            return constant(first.1.into(), 64);
        }
        let distance = |row: &(u32, u16)| i64::from(row.1) - i64::from(row.0);
        if rows.iter().all(|row| distance(row) == distance(first)) {
            let width = 32 - last.0.max(last.1.into()).leading_zeros() as usize;
            let result = self.offset(&resized(key, width, false), distance(first));
            return resized(&result, 64, false);
        }
        let top = (first.0 ^ last.0).ilog2() as usize;
        let (zeros, ones) = rows.split_at(rows.partition_point(|it| it.0 >> top & 1 == 0));
        let (zeros, ones) = (self.look_up(key, zeros), self.look_up(key, ones));
        let bit = key.get(top).copied().unwrap_or(Bit::FALSE);
        resized(&self.select(bit, &ones[..16], &zeros[..16]), 64, false)
    }
}
