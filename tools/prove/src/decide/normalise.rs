//! The normaliser: makes one term of all those whose polynomials are the same.
//!
//! A term keeps the shape in which it was first met, so a circuit for it is no larger than before.

use rustc_hash::FxHashMap;

use super::polynomial::{Algebra, Polynomial};
use crate::term::{NARROW, Node, Op, Term, Terms};

pub struct Normaliser<'t> {
    terms: &'t Terms,
    algebra: Algebra<'t>,
    /// The first term that had each width and polynomial.
    first: FxHashMap<(u16, Polynomial), Term>,
    images: FxHashMap<Term, Term>,
}

impl<'t> Normaliser<'t> {
    pub fn new(terms: &'t Terms) -> Self {
        Self {
            terms,
            algebra: Algebra::new(terms),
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

    fn rebuild(&mut self, node: &Node) -> Term {
        let terms = self.terms;
        if let (Op::Equal, &[a, b]) = (node.op, &node.arguments[..])
            && let Some(are_equal) = self.algebra.are_equal(a, b)
        {
            return terms.constant(are_equal.into(), 1);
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
