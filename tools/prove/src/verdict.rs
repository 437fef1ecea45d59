//! What can be proved, and what can be found out about it.

use isagen_gen::model::Model;
use isagen_gen::syntax::source::Place;
use isagen_runtime::FormId;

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
    /// The claim holds for all inputs.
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
    /// A line with small inputs, one for each step on the way, and one with what was expected. It
    /// is empty if the fault is that no inputs meet the assumptions.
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
