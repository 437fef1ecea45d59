//! Applies assumptions by substitution.
//!
//! `register == sext(value)` makes the register a name for `sext(value)`. That leaves the solver
//! less to find, lets the normaliser see through it, and makes nearly every random case meet the
//! assumptions.

use rustc_hash::FxHashMap;

use crate::term::evaluate::Interpretation;
use crate::term::{Op, Term, Terms};

/// The most operations that are undone to solve an equation.
const MAX_UNDONE: usize = 6;

/// Two terms that are equal.
type Equation = (Term, Term);

/// What an equation says of some bits of an input.
pub struct Solved {
    pub input: Term,
    /// The position of the lowest of those bits.
    pub low: u16,
    /// What the bits equal. The input is no part of it.
    pub value: Term,
}

/// The most direct way to solve a conjunct of `condition` that is `wanted`.
pub fn solution(
    terms: &Terms,
    condition: Term,
    wanted: &dyn Fn(&Solved) -> bool,
) -> Option<Solved> {
    if let (Op::And, [a, b, _]) = terms.view(condition) {
        return solution(terms, a, wanted).or_else(|| solution(terms, b, wanted));
    }
    solve(terms, (condition, Term::TRUE), wanted)
}

/// `term` with each conjunct of `assumed` taken to hold, so that a guard against what the claim
/// assumes away, such as a divisor of 0, hides nothing.
pub fn given(terms: &Terms, assumed: Term, term: Term) -> Term {
    let (mut images, mut open) = (FxHashMap::default(), vec![assumed]);
    while let Some(conjunct) = open.pop() {
        match terms.view(conjunct) {
            (Op::And, [a, b, _]) => open.extend([a, b]),
            (Op::Not, [denied, ..]) => _ = images.insert(denied, Term::FALSE),
            _ if terms.number(conjunct).is_none() => _ = images.insert(conjunct, Term::TRUE),
            _ => {}
        }
    }
    terms.replace(term, &mut images)
}

/// The most direct way to solve `equation` for an input of its first side that is `wanted`.
fn solve(terms: &Terms, equation: Equation, wanted: &dyn Fn(&Solved) -> bool) -> Option<Solved> {
    let mut open = vec![equation];
    for _ in 0..MAX_UNDONE {
        for &(side, value) in &open {
            let (input, low) = match terms.view(side) {
                (Op::Extract(low), [whole, ..]) => (whole, low),
                _ => (side, 0),
            };
            let solved = Solved { input, low, value };
            let is_input = terms.view(input).0.is_input();
            if is_input && wanted(&solved) && !terms.cone(&[value]).contains(&input) {
                return Some(solved);
            }
        }
        open = Vec::from_iter(open.into_iter().flat_map(|it| undone(terms, it)));
    }
    None
}

/// The equations that follow from `side == value` by undoing the operation of `side`.
fn undone(terms: &Terms, (side, value): Equation) -> Vec<Equation> {
    let (op, [a, b, _]) = terms.view(side);
    match op {
        Op::Equal if value == Term::TRUE => vec![(b, a), (a, b)],
        Op::And if value == Term::TRUE => vec![(a, value), (b, value)],
        Op::Not => vec![(a, terms.not(value))],
        Op::Xor => vec![(b, terms.xor(value, a)), (a, terms.xor(value, b))],
        Op::Add => vec![(b, terms.subtract(value, a)), (a, terms.subtract(value, b))],
        Op::Subtract => vec![(a, terms.add(value, b)), (b, terms.subtract(a, value))],
        Op::SignExtend => vec![(a, terms.extract(value, 0, terms.width(a)))],
        Op::Concat => {
            let (high, low) = terms.split(value, terms.width(b));
            vec![(a, high), (b, low)]
        }
        _ => Vec::new(),
    }
}

/// Adds an equation for each conjunct of `condition` to `found`. That a value fits some signed bits
/// becomes that it is the extension of a new variable, which can be solved.
fn conjuncts(terms: &Terms, condition: Term, found: &mut Vec<Equation>) {
    let (op, [a, b, _]) = terms.view(condition);
    match (op, terms.view(b)) {
        (Op::And, _) => [a, b]
            .into_iter()
            .for_each(|it| conjuncts(terms, it, found)),
        (Op::Equal, (Op::SignExtend, [low, ..]))
            if low == terms.extract(a, 0, terms.width(low)) =>
        {
            let narrow = terms.variable(terms.width(low));
            let extended = terms.resize(narrow, terms.width(a), true);
            found.push((a, extended));
        }
        _ => found.push((condition, Term::TRUE)),
    }
}

/// Inputs that assumptions have defined in terms of the others.
#[derive(Default)]
pub struct Substitution {
    /// Each input, as it was when it was defined, and what it stands for.
    definitions: Vec<(Term, Term)>,
}

impl Substitution {
    /// The definitions that follow from `assumptions`. `goal` is what they will be applied to.
    pub fn of(terms: &Terms, assumptions: &[Term], goal: Term) -> Self {
        let (mut substitution, mut open) = (Self::default(), Vec::new());
        assumptions
            .iter()
            .for_each(|&it| conjuncts(terms, it, &mut open));
        let mut applied = Vec::new();
        for term in terms.cone(&[assumptions, &[goal]].concat()) {
            applied.extend(matches!(terms.view(term).0, Op::Apply(_)).then_some(term));
        }
        // A function that is applied only once is as free as a variable.
        let is_free = |input| match terms.view(input).0 {
            Op::Variable(_) => true,
            op => applied.iter().filter(|&&it| terms.view(it).0 == op).count() == 1,
        };
        for index in 0..open.len() {
            while let Some(solved) = solve(terms, open[index], &|it| is_free(it.input)) {
                let whole = Self::around(terms, &solved);
                substitution.definitions.push((solved.input, whole));
                let mut images = FxHashMap::from_iter([(solved.input, whole)]);
                for side in open[index..].iter_mut().flat_map(|(a, b)| [a, b]) {
                    *side = terms.replace(*side, &mut images);
                }
            }
        }
        substitution
    }

    /// The whole input of `solved`, with new variables for its other bits.
    fn around(terms: &Terms, &Solved { input, low, value }: &Solved) -> Term {
        let above = terms.width(input) - low - terms.width(value);
        let rest = |width| (width > 0).then(|| terms.variable(width));
        terms.join([rest(low), Some(value), rest(above)].into_iter().flatten())
    }

    /// `term` without the inputs that are defined.
    pub fn apply(&self, terms: &Terms, term: Term) -> Term {
        self.definitions.iter().fold(term, |term, &definition| {
            terms.replace(term, &mut FxHashMap::from_iter([definition]))
        })
    }

    /// Adds the inputs that are defined to `interpretation`, which has the others.
    pub fn restore(&self, terms: &Terms, interpretation: &mut Interpretation) {
        for &(input, definition) in self.definitions.iter().rev() {
            let value = interpretation.value(terms, definition);
            interpretation.set(terms, input, value);
        }
    }
}
