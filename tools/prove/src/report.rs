//! Turns verdicts into errors and warnings.

use isagen_gen::model::Model;
use isagen_gen::syntax::diagnostic::Report;

use crate::verdict::{Claim, Proof, Verdict};

/// Adds to `report` an error for each of `proofs` that is refuted, and one warning if any rule is
/// unknown.
pub fn report(model: &Model, proofs: &[Proof], report: &mut Report) {
    for proof in proofs {
        let Verdict::Refuted(refutation) = &proof.verdict else {
            continue;
        };
        let (subject, summary) = (subject(model, proof.claim), &refutation.summary);
        let hint = match &refutation.counterexample[..] {
            [] => "it proves nothing; look at the `assumes` and the `where`s that it uses".into(),
            lines => format!("counterexample: {}", lines.join("\n")),
        };
        (report.error(proof.claim.place(model), format!("{subject}: {summary}"))).hint(hint);
    }
    let mut unknown = proofs.iter().filter_map(|proof| match &proof.verdict {
        Verdict::Unknown(reason) => Some((proof.claim, reason)),
        _ => None,
    });
    if let Some((first, reason)) = unknown.next() {
        let place = match first {
            Claim::Rule(rule) => model.rules.rules[rule].place,
            other => other.place(model),
        };
        let message = match unknown.count() {
            0 => format!("this rule is not proved: {reason}"),
            others => format!("this rule and {others} more are not proved: {reason}"),
        };
        let hint = "`isagen prove` says what each one lacks: a `does`, a `meaning` or a `where`";
        report.warning(place, message).hint(hint);
    }
}

/// What an error about `claim` starts with.
fn subject(model: &Model, claim: Claim) -> String {
    let operators = &model.rules.grammar.operators;
    match claim {
        Claim::Rule(_) => "this rule is wrong".to_owned(),
        Claim::Swap(operator) => match (&operators[operator].name, operators[operator].swapped) {
            (name, Some(other)) if other != operator => {
                format!("`{name}` does not swap with `{}`", operators[other].name)
            }
            (name, _) => format!("`{name}` does not commute"),
        },
        Claim::Means(form, _) => format!("this is not what `{}` does", model.form(form).name),
    }
}
