//! Finds forms that take the same line, and forms that never get one.
//!
//! One form lies within another if that holds for the lines of its printed template that have
//! numbers in them. Symbols and other spellings decide only between forms that are equal on those.

use isagen_runtime::FormId;

use super::candidates::Trie;
use super::lines::{Lines, Source};
use super::overlap::{CROWD, Comparison, Pairs, Precedence, settle, with_features};
use super::templates::Choice;
use crate::model::Model;
use crate::model::logic::{Bit, Formulas, Undecided};
use crate::syntax::diagnostic::Report;

/// Gives who wins each line that several forms take.
pub(super) fn check(formulas: &mut Formulas<'_>, report: &mut Report) -> Precedence {
    let model = formulas.model;
    let (mut lines, mut pairs) = (Lines::new(formulas), Pairs::default());
    let trie = Trie::new(model, &mut lines.sets);
    for [a, b] in trie.meeting_ends(&mut lines.sets) {
        if a == b && trie.ends(a).len() >= CROWD {
            pairs.add_unopposed(model, &lines.forced_inputs(trie.ends(a)));
        } else {
            let [a, b] = [a, b].map(|end| trie.ends(end));
            pairs.add(model, a.iter().flat_map(|a| b.iter().map(|b| [a.0, b.0])));
        }
    }
    settle(model, &mut lines, pairs, report)
}

/// Whether a form is ever what the matcher gives.
#[derive(Debug, PartialEq, Eq)]
pub enum Reach {
    /// The form wins this line on some CPU.
    Wins(String),
    /// No values of the form's operands meet all its conditions.
    NoValues,
    /// Other forms win all the form's lines, as this one does this line.
    Loses(FormId, String),
}

/// Whether `form` wins any line, where `winners` are the forms that win over it.
pub fn reach(model: &Model, form: FormId, winners: &[FormId]) -> Result<Reach, Undecided> {
    let (mut formulas, mut reach) = (Formulas::new(model), Reach::NoValues);
    let mut lines = Lines::new(&mut formulas);
    for source in lines.sources(form) {
        let mut left = lines.takes_all(source, &[form])?;
        for &winner in winners {
            let lost = lines.takes_all(source, &[form, winner])?;
            left = lines.formulas.circuit.and(left, !lost);
            if reach == Reach::NoValues
                && let Some((line, _)) = lines.example(source, lost)?
            {
                reach = Reach::Loses(winner, line);
            }
        }
        if let Some((line, _)) = lines.example(source, left)? {
            return Ok(Reach::Wins(line));
        }
    }
    Ok(reach)
}

impl Lines<'_, '_> {
    /// Whether the CPU has `form`.
    fn is_on(&mut self, form: FormId) -> Bit {
        let needs = self.formulas.model.form(form).needs;
        self.formulas.satisfies(needs)
    }

    /// Whether the CPU has all of `forms`, and each takes the line of `source`.
    fn takes_all(&mut self, source: Source, forms: &[FormId]) -> Result<Bit, Undecided> {
        forms.iter().try_fold(Bit::TRUE, |all, &form| {
            let takes = self.takes(source, form)?;
            let is_on = self.is_on(form);
            Ok(self.formulas.circuit.all([all, is_on, takes]))
        })
    }

    /// The inputs that each of `sources` forces, among those that a line's text leaves one value.
    /// The templates all have the same steps.
    fn forced_inputs(&mut self, sources: &[Source]) -> Vec<(FormId, Vec<Bit>)> {
        let (steps, mut settled) = (self.steps(sources[0]), Vec::new());
        // A line has one reading as far as each step takes one string that starts no other.
        let (mut is_aligned, mut counts_numbers, mut optional_until) = (true, true, 0);
        for (at, step) in steps.iter().enumerate() {
            let Some(id) = step.set() else {
                optional_until = optional_until.max(at + 1 + step.optional_len());
                is_aligned = false;
                continue;
            };
            let (meetings, set) = (self.sets.meetings([id; 2]), &self.sets.sets[id]);
            let mut pairs = meetings.iter().flat_map(|it| it.pairs.iter());
            is_aligned &= set.empty.is_empty() && pairs.all(|[a, b]| a == b);
            let is_number = set.choices.iter().any(Choice::is_number);
            counts_numbers &= !is_number || set.choices.len() == 1 && at >= optional_until;
            if is_number && (is_aligned || counts_numbers) {
                settled.extend(self.slot(at).number.iter().map(|it| it.node()));
            }
            if is_aligned {
                settled.extend(self.choice(at, id).iter().map(|it| it.node()));
            }
        }
        settled.sort_unstable();
        let forced = sources.iter().map(|&source| {
            let takes = self.takes(source, source.0).unwrap_or(Bit::TRUE);
            let mut forced = self.formulas.circuit.forced_inputs(takes);
            forced.retain(|it| settled.binary_search(&it.node()).is_ok());
            (source.0, forced)
        });
        forced.collect()
    }

    /// A template of the first form with a line that both `forms` take, and the formula of those
    /// lines.
    fn shared(&mut self, forms: [FormId; 2]) -> Result<Option<(Source, Bit)>, Undecided> {
        for source in self.sources(forms[0]) {
            let both = self.takes_all(source, &forms)?;
            if self.formulas.circuit.is_possible(both)? {
                return Ok(Some((source, both)));
            }
        }
        Ok(None)
    }

    /// Whether `own` takes a line that `other` does not, on a CPU that has both. If `is_plain`,
    /// only the printed template counts, and only with numbers.
    fn exceeds(&mut self, [own, other]: [FormId; 2], is_plain: bool) -> Result<bool, Undecided> {
        for source in self.sources(own).filter(|it| !is_plain || it.1 == 0) {
            let mut given = vec![self.takes_all(source, &[own])?, self.is_on(other)];
            for (at, step) in self.steps(source).into_iter().enumerate() {
                if is_plain && step.operand().is_some() {
                    given.push(!self.slot(at).symbolic);
                }
            }
            let (given, takes) = (self.formulas.circuit.all(given), self.takes(source, other)?);
            if self.formulas.circuit.exceeds(given, takes)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Comparison for Lines<'_, '_> {
    const WHAT: &'static str = "their syntax";

    fn overlap(&mut self, forms: [FormId; 2]) -> Result<bool, Undecided> {
        self.with_spans = false;
        let may_overlap = self.shared(forms) != Ok(None);
        self.with_spans = true;
        // What cannot be decided may show only with the other form as the source.
        Ok(may_overlap
            && self.shared(forms)?.is_some()
            && self.takes((forms[1], 0), forms[0]).map(|_| true)?)
    }

    fn has_more(&mut self, [a, b]: [FormId; 2]) -> Result<[bool; 2], Undecided> {
        match [self.exceeds([a, b], true)?, self.exceeds([b, a], true)?] {
            [false, false] => Ok([self.exceeds([a, b], false)?, self.exceeds([b, a], false)?]),
            has_more => Ok(has_more),
        }
    }

    fn witness(&mut self, forms: [FormId; 2]) -> Result<String, Undecided> {
        let (source, both) = self.shared(forms)?.ok_or(Undecided)?;
        let (line, found) = self.example(source, both)?.ok_or(Undecided)?;
        let features = with_features(self.formulas, &found);
        Ok(format!("the line `{line}`{features}"))
    }
}
