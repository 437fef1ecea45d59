//! Decides whether a claim can be wrong while its assumptions hold.
//!
//! Each stage is dearer than the one before, and most claims end at the first or the second:
//!
//! 1. Assumptions are [substituted](substitute), and the rest is [normalised](normalise).
//! 2. A few seeded [cases] refute most wrong claims.
//! 3. The [SAT solver](blast) gets the circuit, with products and quotients hidden.
//! 4. The claim is [split] on a term with few values. Where that is sure to help, it comes first.
//! 5. The solver gets the exact circuit.
//! 6. A million cases are run.
//!
//! The budget counts the solver's steps, so the answer does not depend on the machine.

mod blast;
pub mod cases;
pub mod normalise;
mod polynomial;
mod split;
pub mod substitute;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;

use crate::term::evaluate::Interpretation;
use crate::term::{Term, Terms};
use blast::Arithmetic;
use cases::Cases;
use normalise::Normaliser;
use split::Split;
use substitute::Substitution;

/// The cases that are run before the solver is asked.
const FIRST_CASES: u32 = 64;
/// The steps of one attempt, while a variable is left to split on.
const STEPS_BEFORE_SPLITTING: u64 = 60_000;
/// The steps of an attempt with exact products and quotients, in which each step is slow.
const STEPS_WHEN_EXACT: u64 = 20_000;
/// What it costs, in steps, to give the solver one term.
const STEPS_A_TERM: u64 = 16;
/// The most parts into which one claim is split.
const MAX_PARTS: u32 = 1024;

/// How much may be spent on one claim.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    /// The solver's steps.
    pub steps: u64,
    /// The seeded cases that have to agree where the solver has no answer.
    pub cases: u32,
}

impl Budget {
    /// The budget for what a description claims.
    pub const FULL: Self = Self {
        steps: 400_000,
        cases: 1_000_000,
    };
    /// The budget for running cases alone, without the normaliser and the solver.
    pub const CASES: Self = Self {
        steps: 0,
        ..Self::FULL
    };
    /// The budget for a rule that is of use only if it is proved, and soon.
    pub const SMALL: Self = Self {
        steps: 100_000,
        cases: 0,
    };
}

/// What was found out about a claim.
pub enum Answer {
    /// No inputs show it wrong.
    Right,
    /// The solver has no answer, and this many cases that meet the assumptions agree.
    Agrees(u32),
    /// These inputs meet the assumptions and show it wrong.
    Wrong(Interpretation),
    /// No inputs meet the assumptions.
    Vacuous,
}

/// Decides whether `wrong` can hold together with `assumptions`.
pub fn decide(terms: &Terms, assumptions: &[Term], wrong: Term, budget: Budget) -> Answer {
    let substitution = Substitution::of(terms, assumptions, wrong);
    let assumed = substitution.apply(terms, terms.all(assumptions.iter().copied()));
    let wrong = substitute::given(terms, assumed, substitution.apply(terms, wrong));
    let answer = Search::new(terms, assumed, wrong, budget.steps).run(budget.cases);
    match answer {
        Answer::Wrong(mut inputs) => {
            substitution.restore(terms, &mut inputs);
            Answer::Wrong(inputs)
        }
        other => other,
    }
}

/// Why a goal was not shown impossible.
enum Open {
    /// The goal holds for these inputs.
    Holds(Vec<u128>),
    Undecided,
}

/// The search for inputs under which a claim is wrong.
struct Search<'t> {
    terms: &'t Terms,
    assumed: Term,
    wrong: Term,
    normaliser: Normaliser<'t>,
    cases: Cases,
    /// What is left of the solver's steps and of [`MAX_PARTS`].
    steps: u64,
    parts: u32,
    /// The terms that splitting has given a value, each with that value.
    fixed: Vec<(Term, Term)>,
}

impl<'t> Search<'t> {
    fn new(terms: &'t Terms, assumed: Term, wrong: Term, steps: u64) -> Self {
        Self {
            terms,
            assumed,
            wrong,
            normaliser: Normaliser::new(terms, terms.and(assumed, wrong)),
            cases: Cases::new(terms, assumed, wrong),
            steps,
            parts: MAX_PARTS,
            fixed: Vec::new(),
        }
    }

    fn run(mut self, cases: u32) -> Answer {
        if self.steps == 0 {
            return self.answer(Err(Open::Undecided), cases);
        }
        let goal = self.terms.and(self.assumed, self.wrong);
        let is_settled = goal == Term::FALSE || self.normaliser.normal(goal) == Term::FALSE;
        let found = self.cases.search(if is_settled { 1 } else { FIRST_CASES });
        let outcome = found.map_or_else(|| self.exclude(goal), |case| Err(Open::Holds(case)));
        self.answer(outcome, cases)
    }

    /// The answer that follows from `outcome`. Where that is undecided, `cases` cases are run.
    fn answer(mut self, outcome: Result<(), Open>, cases: u32) -> Answer {
        let case = match outcome {
            Ok(()) if self.cases.count > 0 => return Answer::Right,
            Ok(()) => return self.unless_vacuous(),
            Err(Open::Holds(case)) => Some(case),
            Err(Open::Undecided) => self.cases.search(cases),
        };
        match case {
            Some(case) => Answer::Wrong(self.cases.shrink(case)),
            None => Answer::Agrees(self.cases.count),
        }
    }

    /// The answer for a claim that cannot be wrong, where no case has met its assumptions yet.
    fn unless_vacuous(self) -> Answer {
        let mut search = Self::new(self.terms, self.assumed, Term::TRUE, Budget::FULL.steps);
        match search.exclude(self.assumed) {
            Ok(()) => Answer::Vacuous,
            Err(Open::Holds(_)) => Answer::Right,
            Err(Open::Undecided) if search.cases.search(Budget::FULL.cases).is_some() => {
                Answer::Right
            }
            Err(Open::Undecided) => Answer::Agrees(0),
        }
    }

    /// Shows that `goal` cannot hold.
    fn exclude(&mut self, goal: Term) -> Result<(), Open> {
        let terms = self.terms;
        let normal = self.normaliser.normal(goal);
        if normal == Term::FALSE {
            return Ok(());
        } else if self.steps == 0 {
            return Err(Open::Undecided);
        } else if let Some(split) = Split::at_once(terms, normal, self.parts) {
            return self.exclude_each(normal, split);
        }
        let split = Split::at_last(
            terms,
            normal,
            self.normaliser.normal(self.wrong),
            self.parts,
        );
        let steps = split.map_or(self.steps, |_| STEPS_BEFORE_SPLITTING);
        let is_nonlinear = |&it: &Term| blast::is_nonlinear(terms, &terms.node(it));
        match (self.ask(normal, Arithmetic::Abstract, steps), split) {
            (Err(Open::Undecided), Some(split)) => self.exclude_each(normal, split),
            (Err(Open::Undecided), None) if terms.cone(&[normal]).iter().any(is_nonlinear) => {
                self.ask(normal, Arithmetic::Exact, STEPS_WHEN_EXACT)
            }
            (answer, _) => answer,
        }
    }

    /// Shows that `goal` cannot hold for any value of the term of `split`.
    fn exclude_each(&mut self, goal: Term, Split { term, count }: Split) -> Result<(), Open> {
        let terms = self.terms;
        self.parts -= count;
        for value in (0..count).map(|it| terms.constant(it.into(), terms.width(term))) {
            let mut part = terms.replace(goal, &mut FxHashMap::from_iter([(term, value)]));
            if !terms.view(term).0.is_input() {
                part = terms.and(part, terms.equal(term, value));
            }
            self.fixed.push((term, value));
            self.exclude(part)?;
            self.fixed.pop();
        }
        Ok(())
    }

    /// Asks the solver about `normal`, which the goal has become through splitting and the
    /// normaliser. An answer counts only if the claim really fails for it.
    fn ask(&mut self, normal: Term, arithmetic: Arithmetic, most: u64) -> Result<(), Open> {
        let (terms, allowed) = (self.terms, most.min(self.steps));
        let mut left = allowed;
        let answer = blast::solve(terms, normal, arithmetic, &mut left);
        let building = STEPS_A_TERM * terms.cone(&[normal]).len() as u64;
        self.steps = (self.steps - (allowed - left)).saturating_sub(building);
        let Some(values) = answer.map_err(|_| Open::Undecided)? else {
            return Ok(());
        };
        let case = self.cases.case(|input| {
            let image = self
                .fixed
                .iter()
                .fold(self.normaliser.normal(input), |image, &fixed| {
                    (self.normaliser)
                        .normal(terms.replace(image, &mut FxHashMap::from_iter([fixed])))
                });
            values
                .get(&image)
                .copied()
                .or(terms.number(image))
                .unwrap_or(0)
        });
        Err(match self.cases.fails(&case) {
            true => Open::Holds(case),
            false => Open::Undecided,
        })
    }
}
