//! Chooses a term that has few values, so that a goal can be settled for each by itself.

use super::blast::is_nonlinear;
use crate::term::{Op, Term, Terms};

/// The most bits in a variable that is given each of its values.
const MAX_BITS: u16 = 8;

/// A term whose values are those from 0 up to, but not including, `count`.
#[derive(Clone, Copy)]
pub struct Split {
    pub term: Term,
    pub count: u32,
}

impl Split {
    /// A split of `goal` into at most `room` parts that takes away something hard for a solver: a
    /// small variable in a product or in a count of bits, or a count that a value is shifted by.
    pub fn at_once(terms: &Terms, goal: Term, room: u32) -> Option<Self> {
        let (mut hard, mut counts) = (Vec::new(), Vec::new());
        for term in terms.cone(&[goal]) {
            let node = terms.node(term);
            if is_count(node.op) || is_nonlinear(terms, &node) {
                // An operand that a few values decide, such as a member of a listed set.
                let is_small = |&it: &Term| bits_of_inputs(terms, it) <= MAX_BITS.into();
                hard.extend(node.arguments.iter().copied().filter(is_small));
            } else if let Op::ShiftLeft | Op::ShiftRight(_) = node.op {
                counts.push(node.arguments[1]);
            }
        }
        Self::on_variable(terms, &terms.cone(&hard), room).or_else(|| {
            let counted = terms.cone(&counts).into_iter().find_map(|term| {
                let (op, [value, ..]) = terms.view(term);
                let count = u32::from(terms.width(value)) + 1;
                is_count(op).then_some(Self { term, count })
            });
            counted.filter(|it| it.count <= room)
        })
    }

    /// A split of `goal` into at most `room` parts, on a variable that `wrong` has too.
    pub fn at_last(terms: &Terms, goal: Term, wrong: Term, room: u32) -> Option<Self> {
        let (mut shared, others) = (terms.cone(&[goal]), terms.cone(&[wrong]));
        shared.retain(|it| others.binary_search(it).is_ok());
        Self::on_variable(terms, &shared, room)
    }

    /// A split on the narrowest variable among `candidates`.
    fn on_variable(terms: &Terms, candidates: &[Term], room: u32) -> Option<Self> {
        let variables =
            (candidates.iter()).filter(|&&it| matches!(terms.view(it).0, Op::Variable(_)));
        let term = *variables.min_by_key(|&&it| terms.width(it))?;
        let count = (terms.width(term) <= MAX_BITS).then(|| 1 << terms.width(term))?;
        (count <= room).then_some(Self { term, count })
    }
}

fn is_count(op: Op) -> bool {
    matches!(op, Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros)
}

/// How many bits the inputs of `term` have together.
fn bits_of_inputs(terms: &Terms, term: Term) -> u32 {
    let inputs = terms
        .cone(&[term])
        .into_iter()
        .filter(|&it| terms.view(it).0.is_input());
    inputs.map(|it| u32::from(terms.width(it))).sum()
}
