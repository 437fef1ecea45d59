//! Which of two overlapping forms wins, in bits or in syntax alike.

use isagen_runtime::FormId;
use rustc_hash::FxHashSet;

use crate::model::Model;
use crate::syntax::diagnostic::Report;

/// Two forms that take the same word or line.
pub(super) struct Overlap {
    pub forms: [FormId; 2],
    /// Whether each also takes something that the other does not.
    pub has_more: [bool; 2],
    /// That word or line, for the message.
    pub witness: String,
}

/// Settles `overlaps` of `what`, and ranks the forms: each comes after all that win over it, so a
/// form that loses to none has the rank 0.
pub(super) fn settle(
    model: &Model,
    what: &str,
    overlaps: Vec<Overlap>,
    report: &mut Report,
) -> Vec<u16> {
    let mut reported = FxHashSet::default();
    let mut losers = vec![Vec::new(); model.forms.len()];
    let mut winners = vec![0usize; model.forms.len()];
    for Overlap {
        forms: [a, b],
        has_more,
        witness,
    } in overlaps
    {
        let (winner, loser) = match (model.beats(a, b), model.beats(b, a), has_more) {
            (true, false, _) | (false, false, [false, true]) => (a, b),
            (false, true, _) | (false, false, [true, false]) => (b, a),
            // The forms of two instructions tend to overlap all for one reason.
            _ if !reported.insert([a, b].map(|form| model.form(form).instruction)) => continue,
            (each_beats, ..) => {
                let (a, b) = (model.form(a), model.form(b));
                let (first, second) = if b.place.is_newer_than(a.place) {
                    (a, b)
                } else {
                    (b, a)
                };
                let error = report.error(
                    second.place,
                    format!("`{}` and `{}` overlap in {what}", first.name, second.name),
                );
                error.label(first.place, format!("this also matches {witness}"));
                error.hint(match (each_beats, has_more) {
                    (true, _) => "each `beats` the other; only one can",
                    (_, [false, false]) => {
                        "they match exactly the same; change one, or say which `beats` the other"
                    }
                    _ => {
                        "neither lies within the other; narrow one, or say which `beats` the other"
                    }
                });
                continue;
            }
        };
        losers[winner.index()].push(loser.index());
        winners[loser.index()] += 1;
    }
    let mut ranks = vec![0; model.forms.len()];
    let mut ready: Vec<_> = (0..winners.len())
        .filter(|&form| winners[form] == 0)
        .collect();
    while let Some(winner) = ready.pop() {
        for &loser in &losers[winner] {
            ranks[loser] = ranks[loser].max(ranks[winner] + 1);
            winners[loser] -= 1;
            ready.extend((winners[loser] == 0).then_some(loser));
        }
    }
    let stuck = model
        .forms
        .iter()
        .zip(winners)
        .filter(|(_, winners)| *winners != 0);
    if let Some((form, _)) = stuck.min_by_key(|(form, _)| form.beats.is_empty()) {
        report
            .error(
                form.place,
                format!(
                    "`{}` is part of a circle of forms that each win over the next",
                    form.name
                ),
            )
            .hint("remove a `beats`; a form that lies within another wins without one");
    }
    ranks
}
