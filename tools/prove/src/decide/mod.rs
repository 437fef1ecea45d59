//! Decides whether a claim can be wrong while its assumptions hold.
//!
//! Each stage is dearer than the one before, and most claims end at the first or the second:
//!
//! 1. Assumptions are [substituted](substitute), and the rest is [normalised](normalise).
//! 2. A few seeded [cases] refute most wrong claims.
//! 3. The [SAT solver](blast) gets the circuit, with products and quotients hidden.
//! 4. A small variable, such as a shift's count, is given each of its values in turn.
//! 5. The solver gets the exact circuit.
//! 6. A million cases are run.
//!
//! The budget counts the solver's steps, so the answer does not depend on the machine.

mod blast;
pub mod cases;
mod normalise;
mod polynomial;
pub mod substitute;

use rustc_hash::FxHashMap;

use crate::term::evaluate::Interpretation;
use crate::term::{Op, Term, Terms};
use blast::Arithmetic;
use cases::Cases;
use normalise::Normaliser;
use substitute::Substitution;

/// The cases that are run before the solver is asked.
const FIRST_CASES: u32 = 64;
/// The cases that have to agree where the solver has no answer.
pub const MANY_CASES: u32 = 1_000_000;
/// The solver's steps for one claim.
const STEPS: u64 = 400_000;
/// The steps of one attempt, while a variable is left to split on.
const STEPS_BEFORE_SPLITTING: u64 = 2_000;
/// The most bits in a variable that is given each of its values.
const SPLIT_BITS: u16 = 8;
/// The most parts into which one claim is split.
const MAX_PARTS: u32 = 4096;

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

/// Decides whether `wrong` can hold together with `assumptions`. Where the solver cannot tell,
/// `cases` seeded cases are run.
pub fn decide(terms: &Terms, assumptions: &[Term], wrong: Term, cases: u32) -> Answer {
    let substitution = Substitution::of(terms, assumptions, wrong);
    let assumed = substitution.apply(terms, terms.all(assumptions.iter().copied()));
    let wrong = substitution.apply(terms, wrong);
    let answer = Search::new(terms, assumed, wrong).run(cases);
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
    /// It holds for this case.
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
    /// What is left of [`STEPS`] and of [`MAX_PARTS`].
    steps: u64,
    parts: u32,
    /// The variables that have been given a value by splitting.
    fixed: FxHashMap<Term, Term>,
}

impl<'t> Search<'t> {
    fn new(terms: &'t Terms, assumed: Term, wrong: Term) -> Self {
        Self {
            terms,
            assumed,
            wrong,
            normaliser: Normaliser::new(terms, terms.and(assumed, wrong)),
            cases: Cases::new(terms, assumed, wrong),
            steps: STEPS,
            parts: MAX_PARTS,
            fixed: FxHashMap::default(),
        }
    }

    fn run(mut self, cases: u32) -> Answer {
        let goal = self.terms.and(self.assumed, self.wrong);
        let is_settled = goal == Term::FALSE || self.normaliser.normal(goal) == Term::FALSE;
        let found = self.cases.search(if is_settled { 1 } else { FIRST_CASES });
        let outcome = found.map_or_else(|| self.exclude(goal), |case| Err(Open::Holds(case)));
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
        let mut search = Self::new(self.terms, self.assumed, Term::TRUE);
        match search.exclude(self.assumed) {
            Ok(()) => Answer::Vacuous,
            Err(Open::Holds(_)) => Answer::Right,
            Err(Open::Undecided) if search.cases.search(MANY_CASES).is_some() => Answer::Right,
            Err(Open::Undecided) => Answer::Agrees(0),
        }
    }

    /// Shows that `goal` cannot hold once the fixed variables have their values.
    fn exclude(&mut self, goal: Term) -> Result<(), Open> {
        let terms = self.terms;
        let mut images = self.fixed.clone();
        let normal = self.normaliser.normal(terms.replace(goal, &mut images));
        if normal == Term::FALSE {
            return Ok(());
        }
        let variable = self.smallest_variable(normal);
        let steps = variable.map_or(STEPS, |_| STEPS_BEFORE_SPLITTING);
        match self.ask(normal, Arithmetic::Abstract, steps, &images) {
            Err(Open::Undecided) => {}
            settled => return settled,
        }
        let Some(variable) = variable else {
            let is_nonlinear = |&it: &Term| blast::is_nonlinear(terms, &terms.node(it));
            return match terms.cone(&[normal]).iter().any(is_nonlinear) {
                true => self.ask(normal, Arithmetic::Exact, STEPS / 8, &images),
                false => Err(Open::Undecided),
            };
        };
        let width = terms.width(variable);
        self.parts -= 1 << width;
        for value in 0..1 << width {
            self.fixed.insert(variable, terms.constant(value, width));
            self.exclude(goal)?;
        }
        self.fixed.remove(&variable);
        Ok(())
    }

    /// The narrowest variable of `goal`, if the budget allows a part for each of its values.
    fn smallest_variable(&self, goal: Term) -> Option<Term> {
        let (terms, cone) = (self.terms, self.terms.cone(&[goal]).into_iter());
        let variables = cone.filter(|&it| matches!(terms.view(it).0, Op::Variable(_)));
        let is_small = |width| width <= SPLIT_BITS && 1u32 << width <= self.parts;
        let smallest = variables.min_by_key(|&it| terms.width(it));
        smallest.filter(|&it| is_small(terms.width(it)))
    }

    /// Asks the solver about `normal`, which the goal has become through `images` and the
    /// normaliser. An answer counts only if the goal really holds for it.
    fn ask(
        &mut self,
        normal: Term,
        arithmetic: Arithmetic,
        most: u64,
        images: &FxHashMap<Term, Term>,
    ) -> Result<(), Open> {
        let allowed = most.min(self.steps);
        let mut left = allowed;
        let answer = blast::solve(self.terms, normal, arithmetic, &mut left);
        self.steps -= allowed - left;
        let Some(values) = answer.map_err(|_| Open::Undecided)? else {
            return Ok(());
        };
        let case = self.cases.case(|input| {
            let image = (self.normaliser).normal(images.get(&input).copied().unwrap_or(input));
            let value = values.get(&image).copied();
            value.or(self.terms.number(image)).unwrap_or(0)
        });
        Err(match self.cases.fails(&case) {
            true => Open::Holds(case),
            false => Open::Undecided,
        })
    }
}
