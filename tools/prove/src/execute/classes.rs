//! The values of classes and of sets of constants, as terms of 64 bits.

use isagen_gen::model::Class;
use isagen_gen::select::Constants;
use isagen_runtime::tables::form::{ClassKind, Extension};

use super::Machine;
use super::expression::Operand;
use crate::term::Term;

impl Machine<'_> {
    /// A term that can be each member of `set`, which is not empty, and nothing else.
    pub fn any_member(&self, set: &Constants) -> Term {
        let (terms, (ranges, zeros)) = (&self.terms, set.parts());
        let &[(low, high)] = ranges else {
            let members = Vec::from_iter(set.iter());
            let index = terms.variable((members.len() - 1).ilog2() as u16 + 1);
            return self.look_up(&members, index, terms.width(index));
        };
        if low == high {
            return terms.integer(low, 64);
        }
        let (low, high, is_signed) = (low >> zeros, high >> zeros, low < 0);
        let bits = |it: i64| 64 - (it ^ it >> 63).leading_zeros() as u16 + u16::from(is_signed);
        let (width, last) = (bits(low).max(bits(high)), high.abs_diff(low));
        let needed = last.ilog2() as u16 + 1;
        // A range that is far from 0 is counted from its start, so that most cases fall within it.
        let (number, index) = match width <= needed + 1 {
            true => {
                let number = terms.resize(terms.variable(width), 64, is_signed);
                (number, terms.offset(number, low.wrapping_neg()))
            }
            false => {
                let index = terms.resize(terms.variable(needed), 64, false);
                (terms.offset(index, low), index)
            }
        };
        if set.count() != 1 << width {
            self.assume(terms.not(terms.less(terms.constant(last.into(), 64), index, false)));
        }
        terms.multiply(number, terms.constant(1 << zeros, 64))
    }

    /// The one of `members` that the low `bits` bits of `index` choose. Past the end, they choose
    /// an earlier one.
    fn look_up(&self, members: &[i64], index: Term, bits: u16) -> Term {
        match members {
            &[only] => self.terms.integer(only, 64),
            _ if members.len() <= 1 << (bits - 1) => self.look_up(members, index, bits - 1),
            _ => {
                let (low, high) = members.split_at(1 << (bits - 1));
                let [low, high] = [low, high].map(|it| self.look_up(it, index, bits - 1));
                (self.terms).choose(self.terms.extract(index, bits - 1, 1), high, low)
            }
        }
    }

    /// The values of the entries of `class` that the CPU has.
    pub fn entries(&self, class: &Class) -> Vec<i64> {
        let has = |needs| self.model.features.satisfied(needs, self.features);
        let entries = class.entries.iter().filter(|it| has(it.needs));
        entries.map(|it| it.value.into()).collect()
    }

    /// A term that can be each number that an operand of `class` takes, and nothing else.
    pub fn any_of_class(&self, class: &Class) -> Term {
        let terms = &self.terms;
        let set = match class.range() {
            _ if class.is_named() => Constants::listed(self.entries(class)),
            _ if class.mapping.is_some() || class.kind == ClassKind::Address => {
                Constants::range(i64::MIN, i64::MAX)
            }
            (low, high) => match self.either_sign(class) {
                Some(bits @ ..64) => Constants::range(-1 << (bits - 1), !(-1 << bits)),
                None if low <= high && class.bias == 0 => {
                    Constants::multiples(low, high, class.scale.into())
                }
                None if low <= high => Constants::range(low, high),
                _ => Constants::range(i64::MIN, i64::MAX),
            },
        };
        if set.count() == 0 {
            self.assume(Term::FALSE);
            return terms.constant(0, 64);
        }
        let number = self.any_member(&set);
        if !class.is_named() {
            self.assume(self.takes(class, number));
        }
        number
    }

    /// The bits of which an operand of `class` takes both the signed and the unsigned reading.
    fn either_sign(&self, class: &Class) -> Option<u16> {
        match class.extension {
            _ if class.mapping.is_some() || class.kind == ClassKind::Address => None,
            Extension::Never => class
                .wraps
                .then(|| u16::from(class.width + class.scale).min(64)),
            _ => Some(self.model.settings.prefix_width.clamp(1, 64).into()),
        }
    }

    /// The value that an instruction finds in an operand of `class` that was given `number`.
    pub fn decoded(&self, class: &Class, number: Term) -> Term {
        let (terms, Some(bits)) = (&self.terms, self.either_sign(class)) else {
            return number;
        };
        let other = terms.resize(terms.extract(number, 0, bits), 64, class.signed);
        match class.bias {
            0 => other,
            _ => terms.choose(self.has_field(class, number), number, other),
        }
    }

    /// The condition that a field of `class` stands for `number`, before any `decode`.
    fn has_field(&self, class: &Class, number: Term) -> Term {
        let terms = &self.terms;
        let field = terms.offset(number, class.bias.wrapping_neg());
        let fits = terms.fits(field, (class.width + class.scale).into(), class.signed);
        let stray = terms.extend(field, terms.constant(class.scale.into(), 64), false);
        terms.and(fits, terms.not(terms.truth(stray)))
    }

    /// The condition that an operand of `class` takes `number`, with a prefix if it can have one.
    pub fn takes(&self, class: &Class, number: Term) -> Term {
        let terms = &self.terms;
        let is = |value| terms.equal(number, terms.integer(value, 64));
        if class.is_named() {
            return terms.any(self.entries(class).into_iter().map(is));
        } else if class.kind == ClassKind::Address {
            return Term::TRUE;
        }
        let apply = |id, value| {
            let computed = self.compute(&self.model.expressions, id, vec![Operand::Number(value)]);
            computed.unwrap_or((value, Term::FALSE))
        };
        let meets = self.holds(class.constraint, vec![Operand::Number(number)]);
        let meets = meets.unwrap_or(Term::FALSE);
        if let Some((decode, encode)) = class.mapping {
            let (field, encodes) = apply(encode, number);
            let (back, decodes) = apply(decode, field);
            let fits = self.has_field(class, field);
            return terms.all([meets, encodes, fits, decodes, terms.equal(back, number)]);
        }
        let Some(bits) = self.either_sign(class) else {
            return terms.and(meets, self.has_field(class, number));
        };
        let has_reading = terms.any([true, false].map(|it| terms.fits(number, bits, it)));
        let has_field = self.has_field(class, self.decoded(class, number));
        let encodes = terms.all([meets, has_reading, has_field]);
        // A number that is in range and only misaligned gets no prefix.
        let [low, high] = <[_; 2]>::from(class.range()).map(|it| terms.integer(it, 64));
        let is_outside = terms.or(
            terms.less(number, low, true),
            terms.less(high, number, true),
        );
        let is_widened = match class.extension {
            Extension::Never => Term::FALSE,
            Extension::Optional => is_outside,
            Extension::Always => Term::TRUE,
        };
        terms.or(
            encodes,
            terms.all([has_reading, terms.not(has_field), is_widened]),
        )
    }
}
