//! Proves that a description's selection rules compute what their patterns mean.
//!
//! A [`Claim`] is run on terms in place of numbers (`execute`), stated as queries (`claim`), and
//! decided by a normaliser and a SAT solver (`decide`). Nothing has to be installed.
//!
//! ```
//! use isagen_prove::Verdict;
//!
//! let text = r#"
//!     isa toy { word = 8 }
//!     registers R: 8 = r0..r3
//!     inst ADD { syntax "add {x: R}, {s: R}", bits 0001 xxss, does x += s }
//!
//!     type i8 = signed 8
//!     hold i8 in R
//!     operator sub (i8, i8) -> i8
//!     meaning sub(a, b) = a - b
//!     select sub(a, b) => ADD(a, b)
//! "#;
//! let toy = isagen_gen::Description::parse("toy.isa", text, &Default::default()).unwrap();
//! let proofs = isagen_prove::prove(&toy.model);
//! let Verdict::Refuted(refutation) = &proofs[0].verdict else { panic!() };
//! assert_eq!(
//!     refutation.counterexample,
//!     ["a = 0, b = 1", "ADD(0, 1) gives 1", "expected -1, got 1"]
//! );
//! ```

mod claim;
mod decide;
mod evaluator;
mod execute;
mod prover;
mod report;
mod suggest;
mod term;

use isagen_gen::model::Model;
use isagen_gen::syntax::source::Place;
use isagen_runtime::FormId;

pub use evaluator::{Evaluation, Evaluator, State};
pub use prover::Prover;
pub use report::report;
pub use suggest::{Missing, Suggestions, suggest};

/// Something that a description says, and that can be true or false of its meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// The `select` at this position among the model's rules is right.
    Rule(usize),
    /// The `commutes` or `swaps` of the operator at this position in the grammar is true.
    Swap(usize),
    /// The `means` at this position in a form does what the form's `does` says.
    Means(FormId, usize),
}

impl Claim {
    /// Every claim of `model`: its rules in the order of their places, and then the others.
    pub fn all(model: &Model) -> Vec<Self> {
        let mut claims = Vec::from_iter((0..model.rules.rules.len()).map(Self::Rule));
        claims.sort_by_key(|it| it.place(model));
        let operators = model.rules.grammar.operators.iter().enumerate();
        claims.extend(operators.filter_map(|(index, it)| it.swapped.and(Some(Self::Swap(index)))));
        for (id, form) in model.forms().filter(|it| it.1.behaviour.is_some()) {
            claims.extend((0..form.meanings.len()).map(|index| Self::Means(id, index)));
        }
        claims
    }

    /// Where the claim is written.
    pub fn place(self, model: &Model) -> Place {
        match self {
            Self::Rule(rule) => model.rules.rules[rule].whole,
            Self::Swap(operator) => model.rules.grammar.operators[operator].place,
            Self::Means(form, index) => model.form(form).meanings[index].place,
        }
    }
}

/// What is known of a claim. A later variant is worse, and a claim has the worst of its cases.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It holds for all inputs.
    Proved,
    /// The rule calls a library function, which is taken to be right.
    Assumed,
    /// The solver's budget ran out, and a million seeded cases agree.
    Tested,
    /// Something has no meaning. The text says what.
    Unknown(String),
    /// It is false, or its assumptions cannot hold.
    Refuted(Refutation),
}

impl Verdict {
    /// The names of the variants, as reports list them.
    pub const NAMES: [&str; 5] = ["proved", "tested", "assumed", "unknown", "refuted"];

    /// The name of this variant, in lower case.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Tested => "tested",
            Self::Assumed => "assumed",
            Self::Unknown(_) => "unknown",
            Self::Refuted(_) => "refuted",
        }
    }
}

/// Why a claim is false.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Refutation {
    /// What goes wrong, such as "it gives another value".
    pub summary: String,
    /// A line with small inputs, one for each step on the way, and one with what was expected. It is
    /// empty if the fault is that no inputs meet the assumptions.
    pub counterexample: Vec<String>,
}

/// One query in SMT-LIB 2, as it was stated and before the normaliser saw it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    /// The script, which ends in `(check-sat)`.
    pub text: String,
    /// The prover's own answer, if it has one.
    pub is_satisfiable: Option<bool>,
}

/// A claim with its verdict.
#[derive(Clone, Debug)]
pub struct Proof {
    /// What was to be proved.
    pub claim: Claim,
    /// What was found.
    pub verdict: Verdict,
    /// The queries, if [`Prover::with_scripts`] asked for them.
    pub scripts: Vec<Script>,
}

/// Proves all the claims of `model`.
pub fn prove(model: &Model) -> Vec<Proof> {
    let mut prover = Prover::new(model);
    let claims = Claim::all(model).into_iter();
    claims.filter_map(|claim| prover.prove(claim)).collect()
}
