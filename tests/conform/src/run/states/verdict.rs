//! What a run over many forms comes to.

use anyhow::Result;
use isagen_runtime::FormId;

use super::compare::{Comparison, Score};
use super::listed::{Entry, matches};

/// Fewer states than this may all agree, or all be excused, by chance.
const TELLING: usize = 100;

/// The forms that passed, and a text for each thing that is wrong.
#[derive(Default)]
pub struct Verdict {
    /// The forms whose states all agree, or differ only as listed.
    pub agree: usize,
    pub states: usize,
    pub excused: usize,
    /// The forms that are listed as `unchecked`.
    pub unchecked: usize,
    /// The names of the others that have no behaviour.
    pub without_behaviour: Vec<String>,
    pub wrong: Vec<String>,
}

impl Verdict {
    /// Compares `count` states of each of `forms`.
    pub fn of(comparison: &mut Comparison<'_>, forms: &[FormId], count: usize) -> Result<Self> {
        let mut verdict = Self::default();
        for &form in forms {
            let name = comparison.machine.isa.info().form_name(form);
            let score = comparison.form(form, count)?;
            let agrees = score.differ == 0 && score.compared() == count;
            let is_telling = count >= TELLING;
            if let Some(entry) = comparison.unchecked(form) {
                verdict.unchecked += 1;
                let stale = format!("{name} agrees with qemu; take it from {}", entry.place);
                verdict
                    .wrong
                    .extend((agrees && is_telling).then_some(stale));
            } else if score.compared() == 0 && score.lacks_behaviour() {
                let cause = score
                    .why_unfit
                    .iter()
                    .map(ToString::to_string)
                    .collect::<String>();
                let other = cause.split('`').nth(1).filter(|it| *it != name);
                let other = other.map(|it| format!("(needs {it})")).unwrap_or_default();
                verdict.without_behaviour.push(format!("{name}{other}"));
            } else if agrees && (score.agree * 20 >= count || !is_telling) {
                verdict.agree += 1;
                verdict.states += count;
                verdict.excused += score.excused;
            } else {
                verdict
                    .wrong
                    .push(format!("{name}: {}", complaint(&score, count)));
            }
        }
        Ok(verdict)
    }

    /// A line of counts.
    pub fn summary(&self) -> String {
        let Self {
            agree,
            states,
            excused,
            unchecked,
            ..
        } = self;
        format!(
            "{agree} forms agree on {states} states, {excused} of them but for listed faults; \
             {unchecked} forms are listed as unchecked"
        )
    }
}

/// What is wrong with `score`, which was to have `count` cases.
pub fn complaint(score: &Score, count: usize) -> String {
    let compared = score.compared();
    if score.differ != 0 {
        let shown = score.shown.join("\n    ");
        return format!("{} of {compared} differ\n    {shown}", score.differ);
    }
    match &score.why_unfit {
        _ if compared == count => format!(
            "listed faults excuse {} of {count} cases, so too little is checked",
            score.excused
        ),
        Some(unfit) => format!("only {compared} of {count} cases could be run: {unfit}"),
        None => "no legal code with it could be drawn".to_owned(),
    }
}

/// A text for each pattern that names no form of `all`, and for each fault of single instructions
/// that has excused nothing though all its forms were among those `compared`.
pub fn stale(listed: &[Entry], all: &[&str], compared: &[&str]) -> Vec<String> {
    let mut texts = Vec::new();
    for entry in listed {
        let patterns = entry.forms.iter().chain(&entry.with).chain(&entry.without);
        for pattern in patterns.filter(|it| !all.iter().any(|name| matches(it, name))) {
            texts.push(format!("{}: the CPU has no form `{pattern}`", entry.place));
        }
        let is_covered = all
            .iter()
            .filter(|it| entry.names(it))
            .all(|it| compared.contains(it));
        if entry.is_fault && !entry.is_of_packets() && is_covered && entry.uses.get() == 0 {
            texts.push(format!("{}: this fault has excused nothing", entry.place));
        }
    }
    texts
}
