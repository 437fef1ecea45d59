//! Terms as polynomials over the integers, so that equal sums and products are seen to be equal.
//!
//! SAT solvers are poor at arithmetic: they cannot show that `a * b` is `b * a`. Here a term is its
//! exact unsigned value, written with one more operation than a ring has: `floor(p / 2^k)`. Bits
//! `k` and up of `x` are `floor(x / 2^k)`, a sum that wraps is `p - 2^w * floor(p / 2^w)`, and a
//! carry is a floor too. Each floor is brought to one form and becomes an unknown of its own. A
//! 64-bit product and the sum of its four 32-bit products then have the same polynomial.

use std::collections::BTreeMap;
use std::rc::Rc;

use num_bigint::{BigInt, Sign};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::term::{Op, Term, Terms, mask};

/// The most monomials in a polynomial. A term that needs more is an unknown.
const MAX_MONOMIALS: usize = 256;
/// The most unknowns in a monomial.
const MAX_DEGREE: usize = 8;

/// A product of unknowns, by their sorted numbers.
type Monomial = SmallVec<[u32; 4]>;

/// Each monomial with its coefficient, which is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(BTreeMap<Monomial, BigInt>);

fn power(exponent: u16) -> BigInt {
    BigInt::from(1) << exponent
}

impl Polynomial {
    fn constant(number: BigInt) -> Self {
        let mut constant = Self::default();
        constant.add_monomial(Monomial::new(), number);
        constant
    }

    fn add_monomial(&mut self, monomial: Monomial, coefficient: BigInt) {
        let sum = self.0.remove(&monomial).unwrap_or_default() + coefficient;
        if sum.sign() != Sign::NoSign {
            self.0.insert(monomial, sum);
        }
    }

    /// This polynomial plus `factor` times `other`.
    fn plus(mut self, factor: &BigInt, other: &Self) -> Self {
        for (monomial, coefficient) in &other.0 {
            self.add_monomial(monomial.clone(), coefficient * factor);
        }
        self
    }

    /// The quotient and the remainder of each coefficient by 2 to the `bits`.
    fn divided(&self, bits: u16) -> (Self, Self) {
        let (mut quotient, mut remainder) = (Self::default(), Self::default());
        for (monomial, coefficient) in &self.0 {
            let high = coefficient >> bits;
            remainder.add_monomial(monomial.clone(), coefficient - (&high << bits));
            quotient.add_monomial(monomial.clone(), high);
        }
        (quotient, remainder)
    }

    /// The value, if there is no unknown and it fits.
    pub fn number(&self) -> Option<u128> {
        match self.0.last_key_value() {
            None => Some(0),
            Some((monomial, number)) => monomial.is_empty().then(|| number.try_into().ok())?,
        }
    }
}

/// Something that polynomials do not look into. It is never negative.
struct Unknown {
    greatest: BigInt,
    /// The dividend and the bits, if the unknown is a floor.
    floor: Option<(Polynomial, u16)>,
}

/// A term's value, and a bound on it.
#[derive(Clone)]
struct Value {
    exact: Rc<Polynomial>,
    greatest: u128,
}

/// The polynomials of the terms of one pool, which are at most 128 bits wide.
pub struct Algebra<'t> {
    terms: &'t Terms,
    unknowns: Vec<Unknown>,
    floors: FxHashMap<(Polynomial, u16), u32>,
    values: FxHashMap<Term, Value>,
    /// The terms whose set bits are counted. Each bit of such a one is an unknown of its own, which
    /// is what the usual tricks for counting add up.
    counted: Vec<Term>,
}

impl<'t> Algebra<'t> {
    /// The algebra for `goal`, and for terms that are made from it.
    pub fn new(terms: &'t Terms, goal: Term) -> Self {
        let counted = terms
            .cone(&[goal])
            .into_iter()
            .filter_map(|it| match terms.view(it) {
                (Op::CountOnes, [value, ..]) => Some(value),
                _ => None,
            });
        Self {
            counted: counted.collect(),
            terms,
            unknowns: Vec::new(),
            floors: FxHashMap::default(),
            values: FxHashMap::default(),
        }
    }

    /// The polynomial of `term`, modulo 2 to its width. Terms that have the same one are equal.
    pub fn residue(&mut self, term: Term) -> Polynomial {
        self.value(term).exact.divided(self.terms.width(term)).1
    }

    /// Whether `a` equals `b`, if they differ by a constant.
    pub fn are_equal(&mut self, a: Term, b: Term) -> Option<bool> {
        let difference = self.residue(a).plus(&(-1).into(), &self.residue(b));
        let difference = difference.divided(self.terms.width(a)).1;
        difference.number().map(|it| it == 0)
    }

    fn value(&mut self, term: Term) -> Value {
        if let Some(known) = self.values.get(&term) {
            return known.clone();
        }
        let found = self.analyse(term);
        let found = found.filter(|it| it.0.0.len() <= MAX_MONOMIALS);
        let (exact, greatest) = found.unwrap_or_else(|| {
            let greatest = mask(self.terms.width(term));
            if !self.counted.contains(&term) {
                return (
                    Self::alone(self.add_unknown(greatest.into(), None)),
                    greatest,
                );
            }
            let bits = (0..self.terms.width(term)).fold(Polynomial::default(), |sum, at| {
                sum.plus(&power(at), &Self::alone(self.add_unknown(1.into(), None)))
            });
            (bits, greatest)
        });
        let exact = Rc::new(exact);
        self.values.insert(term, Value { exact, greatest });
        self.values[&term].clone()
    }

    /// The value of `term` and a bound on it, if it is arithmetic.
    fn analyse(&mut self, term: Term) -> Option<(Polynomial, u128)> {
        let (terms, one, minus) = (self.terms, BigInt::from(1), BigInt::from(-1));
        let ((op, [a, b, _]), width) = (terms.view(term), terms.width(term));
        let own = |value: &Value| Polynomial::clone(&value.exact);
        Some(match op {
            Op::Constant(number) => (Polynomial::constant(number.into()), number),
            Op::Not => {
                let ones = Polynomial::constant(mask(width).into());
                (ones.plus(&minus, &self.value(a).exact), mask(width))
            }
            Op::Concat => {
                let (high, low, below) = (self.value(a), self.value(b), terms.width(b));
                let greatest = high.greatest << below | low.greatest;
                (own(&low).plus(&power(below), &high.exact), greatest)
            }
            Op::Extract(low) => self.bits(a, low, width),
            Op::CountOnes => {
                let own = terms.width(a);
                let bits = (0..own).map(|at| self.bits(a, at, 1).0);
                (
                    bits.fold(Polynomial::default(), |sum, it| sum.plus(&one, &it)),
                    own.into(),
                )
            }
            Op::And if !self.counted.is_empty() && terms.number(b).is_some() => {
                let kept = terms.number(b)?;
                (self.masked(a, kept), kept)
            }
            Op::SignExtend => {
                let (inner, sign) = (self.value(a), self.value(terms.sign(a)));
                let fill = power(width) - power(terms.width(a));
                (own(&inner).plus(&fill, &sign.exact), mask(width))
            }
            Op::Add => {
                let (a, b) = (self.value(a), self.value(b));
                let greatest = a.greatest.checked_add(b.greatest);
                self.wrapped(own(&a).plus(&one, &b.exact), greatest, width)
            }
            Op::Subtract => {
                let (a, b) = (self.value(a), self.value(b));
                self.wrapped(own(&a).plus(&minus, &b.exact), None, width)
            }
            Op::Multiply => {
                let (a, b) = (self.value(a), self.value(b));
                let product = self.product(&a.exact, &b.exact)?;
                self.wrapped(product, a.greatest.checked_mul(b.greatest), width)
            }
            Op::And => {
                let filled = |fill, other| match terms.view(fill) {
                    (Op::SignExtend, [bit, ..]) if terms.width(bit) == 1 => Some((bit, other)),
                    _ => None,
                };
                let (bit, other) = filled(a, b).or(filled(b, a))?;
                let (bit, other) = (self.value(bit), self.value(other));
                (self.product(&bit.exact, &other.exact)?, other.greatest)
            }
            _ => return None,
        })
    }

    /// `width` bits of `term` from the position `low` up, and a bound on them.
    fn bits(&mut self, term: Term, low: u16, width: u16) -> (Polynomial, u128) {
        let whole = self.value(term);
        let upper = self.floor(&whole.exact, low);
        if whole.greatest >> low <= mask(width) {
            return (upper, whole.greatest >> low);
        }
        let beyond = self.floor(&whole.exact, low + width);
        (upper.plus(&-power(width), &beyond), mask(width))
    }

    /// The bits of `term` that are set in `kept`.
    fn masked(&mut self, term: Term, mut kept: u128) -> Polynomial {
        let mut sum = Polynomial::default();
        while kept != 0 {
            let low = kept.trailing_zeros() as u16;
            let width = (kept >> low).trailing_ones() as u16;
            sum = sum.plus(&power(low), &self.bits(term, low, width).0);
            kept &= !mask(low + width);
        }
        sum
    }

    /// The low `width` bits of `whole`, which is from 0 to `greatest` if that is known.
    fn wrapped(
        &mut self,
        whole: Polynomial,
        greatest: Option<u128>,
        width: u16,
    ) -> (Polynomial, u128) {
        if let Some(greatest) = greatest.filter(|&it| it <= mask(width)) {
            return (whole, greatest);
        }
        let carried = self.floor(&whole, width);
        (whole.plus(&-power(width), &carried), mask(width))
    }

    fn product(&self, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        if a.0.len() * b.0.len() > MAX_MONOMIALS {
            return None;
        }
        let (mut product, one) = (Polynomial::default(), BigInt::from(1));
        for (first, x) in &a.0 {
            for (second, y) in &b.0 {
                let mut monomial = Monomial::from_iter(first.iter().chain(second).copied());
                monomial.sort_unstable();
                // A bit is its own square.
                monomial.dedup_by(|a, b| a == b && self.unknowns[*a as usize].greatest == one);
                if monomial.len() > MAX_DEGREE {
                    return None;
                }
                product.add_monomial(monomial, x * y);
            }
        }
        Some(product)
    }

    /// `dividend` divided by 2 to the `bits`, rounded down.
    fn floor(&mut self, dividend: &Polynomial, bits: u16) -> Polynomial {
        let (whole, rest) = dividend.divided(bits);
        whole.plus(&1.into(), &self.floor_of_rest(rest, bits))
    }

    /// As [`Self::floor`], where no coefficient is negative or a multiple of the divisor.
    fn floor_of_rest(&mut self, rest: Polynomial, bits: u16) -> Polynomial {
        let greatest = self.greatest(&rest) >> bits;
        if greatest == BigInt::ZERO {
            return Polynomial::default();
        }
        // floor((floor(p / 2^j) + q) / 2^k) = floor((p + 2^j * q) / 2^(j + k))
        let nested = rest.0.iter().find_map(|(monomial, coefficient)| {
            let [unknown] = monomial[..] else { return None };
            let floor = self.unknowns[unknown as usize].floor.as_ref();
            Some((unknown, floor.filter(|_| *coefficient == 1.into())?.clone()))
        });
        if let Some((unknown, (inner, more))) = nested {
            let others = rest.plus(&(-1).into(), &Self::alone(unknown));
            return self.floor(&inner.plus(&power(more), &others), more + bits);
        }
        // floor((2^j * p + q) / 2^k) = floor(p / 2^(k - j)), if q is less than 2^j.
        let cuts = rest.0.values().filter_map(BigInt::trailing_zeros);
        let mut cuts = Vec::from_iter(cuts.filter(|&it| it > 0));
        cuts.sort_unstable();
        cuts.dedup();
        for cut in cuts.into_iter().rev().map(|it| it as u16) {
            let (high, low) = rest.divided(cut);
            if self.greatest(&low) < power(cut) {
                return self.floor(&high, bits - cut);
            }
        }
        // Hermite's identity: floor((p + 2^(k - 1)) / 2^k) = floor(p / 2^(k - 1)) - floor(p / 2^k)
        let constant = rest.0.get(&Monomial::new());
        if constant.is_some_and(|it| it.bit((bits - 1).into())) {
            let less = rest.plus(&-power(bits - 1), &Polynomial::constant(1.into()));
            let (finer, own) = (self.floor(&less, bits - 1), self.floor(&less, bits));
            return finer.plus(&(-1).into(), &own);
        }
        let key = (rest, bits);
        if !self.floors.contains_key(&key) {
            let number = self.add_unknown(greatest, Some(key.clone()));
            self.floors.insert(key.clone(), number);
        }
        Self::alone(self.floors[&key])
    }

    /// A bound on `polynomial`, which has no negative coefficient.
    fn greatest(&self, polynomial: &Polynomial) -> BigInt {
        let bound = |(monomial, coefficient): (&Monomial, &BigInt)| {
            let factors = monomial
                .iter()
                .map(|&it| &self.unknowns[it as usize].greatest);
            factors.fold(coefficient.clone(), |product, it| product * it)
        };
        polynomial.0.iter().map(bound).sum()
    }

    fn add_unknown(&mut self, greatest: BigInt, floor: Option<(Polynomial, u16)>) -> u32 {
        self.unknowns.push(Unknown { greatest, floor });
        self.unknowns.len() as u32 - 1
    }

    /// The polynomial that is just this unknown.
    fn alone(unknown: u32) -> Polynomial {
        Polynomial(BTreeMap::from([(smallvec![unknown], 1.into())]))
    }
}
