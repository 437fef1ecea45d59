//! The normaliser: makes one term of all those whose polynomials are the same.
//!
//! A term keeps the shape in which it was first met, so a circuit for it is no larger than before.

use rustc_hash::FxHashMap;

use super::polynomial::{Algebra, Polynomial};
use crate::term::{NARROW, Node, Op, Term, Terms};

/// The most sums and addends that are looked at for some that cancel.
const MAX_ADDENDS: usize = 32;

pub struct Normaliser<'t> {
    terms: &'t Terms,
    algebra: Algebra<'t>,
    /// The first term that had each width and polynomial.
    first: FxHashMap<(u16, Polynomial), Term>,
    images: FxHashMap<Term, Term>,
}

impl<'t> Normaliser<'t> {
    /// The normaliser for `goal`, and for terms that are made from it.
    pub fn new(terms: &'t Terms, goal: Term) -> Self {
        Self {
            terms,
            algebra: Algebra::new(terms, goal),
            first: FxHashMap::default(),
            images: FxHashMap::default(),
        }
    }

    /// A term that always has the value of `term`.
    pub fn normal(&mut self, term: Term) -> Term {
        let (terms, mut images) = (self.terms, std::mem::take(&mut self.images));
        let normal = terms.rewrite(term, &mut images, |_, node| self.rebuild(node));
        self.images = images;
        normal
    }

    /// The condition that `a` equals `b`, without the terms that are added on both sides.
    fn equation(&self, a: Term, b: Term) -> Term {
        let terms = self.terms;
        let (mut sides, mut open) = ([Vec::new(), Vec::new()], vec![(a, 0), (b, 1)]);
        let (mut cancels, mut room) = (false, MAX_ADDENDS);
        while let Some((term, side)) = open.pop() {
            room = room.saturating_sub(1);
            match (
                terms.view(term),
                sides[1 - side].iter().position(|&it| it == term),
            ) {
                ((Op::Add, [x, y, _]), _) if room > 0 => open.extend([(x, side), (y, side)]),
                ((Op::Subtract, [x, y, _]), _) if room > 0 => {
                    open.extend([(x, side), (y, 1 - side)])
                }
                (_, Some(position)) => {
                    sides[1 - side].swap_remove(position);
                    cancels = true;
                }
                _ => sides[side].push(term),
            }
        }
        if !cancels {
            return terms.equal(a, b);
        }
        let zero = terms.constant(0, terms.width(a));
        let [a, b] = sides.map(|side| side.into_iter().fold(zero, |sum, it| terms.add(sum, it)));
        terms.equal(a, b)
    }

    fn rebuild(&mut self, node: &Node) -> Term {
        let terms = self.terms;
        if let (Op::Equal, &[a, b]) = (node.op, &node.arguments[..]) {
            return match self.algebra.are_equal(a, b) {
                Some(are_equal) => terms.constant(are_equal.into(), 1),
                None => self.equation(a, b),
            };
        }
        let term = terms.make(node.op, &node.arguments, node.width);
        if node.width > NARROW || terms.number(term).is_some() {
            return term;
        }
        let residue = self.algebra.residue(term);
        match residue.number() {
            Some(number) => terms.constant(number, node.width),
            None => *self.first.entry((node.width, residue)).or_insert(term),
        }
    }
}
