//! Finds forms that take the same line, and forms that never get one.
//!
//! One form lies within another if that holds for the lines of its printed template that have
//! numbers in them. Symbols and other spellings decide only between forms that are equal on those.

use isagen_runtime::FormId;

use super::candidates::Trie;
use super::lines::{Lines, Source};
use super::overlap::{CROWD, Comparison, Pairs, Precedence, settle, with_features};
use super::templates::{NUMBER, Step};
use crate::model::Model;
use crate::model::logic::{Bit, Formulas, Undecided};
use crate::syntax::diagnostic::Report;

pub(super) fn check(formulas: &mut Formulas<'_>, report: &mut Report) -> Precedence {
    let model = formulas.model;
    let (mut lines, mut pairs) = (Lines::new(formulas), Pairs::default());
    let trie = Trie::new(model, &mut lines.sets);
    for [a, b] in trie.meeting_ends(&mut lines.sets) {
        if a == b && trie.ends(a).len() >= CROWD {
            pairs.add_unopposed(model, &lines.forced_inputs(trie.ends(a)));
        } else {
            _ = trie
                .ends(a)
                .iter()
                .all(|a| trie.ends(b).iter().all(|b| pairs.add(model, a.0, b.0)));
        }
    }
    settle(model, &mut lines, pairs, report)
}

/// Whether a form is ever what the matcher gives.
#[derive(Debug, PartialEq, Eq)]
pub enum Reach {
    /// It wins this line on some CPU.
    Wins(String),
    /// No values of its operands meet all its conditions.
    NoValues,
    /// Other forms win all its lines; this one wins over it on this line.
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
    fn sources(&self, form: FormId) -> impl Iterator<Item = Source> + use<> {
        (0..self.formulas.model.form(form).templates().count()).map(move |index| (form, index))
    }

    /// Whether the CPU has all of `forms`, and each takes the line of `source`.
    fn takes_all(&mut self, source: Source, forms: &[FormId]) -> Result<Bit, Undecided> {
        forms.iter().try_fold(Bit::TRUE, |all, &form| {
            let (takes, is_on) = (
                self.takes(source, form)?,
                self.formulas
                    .satisfies(self.formulas.model.form(form).needs),
            );
            Ok(self.formulas.circuit.all([all, is_on, takes]))
        })
    }

    /// For templates with the same steps, the inputs that each forces, among those that the text
    /// of a line settles.
    fn forced_inputs(&mut self, sources: &[Source]) -> Vec<(FormId, Vec<Bit>)> {
        let (steps, mut settled) = (self.steps(sources[0]), Vec::new());
        // A line has one reading as far as each step takes one string that starts no other.
        let (mut is_aligned, mut counts_numbers, mut optional_until) = (true, true, 0);
        for (at, step) in steps.iter().enumerate() {
            let Some(id) = step.set() else {
                if let Step::Optional(len) = step {
                    optional_until = optional_until.max(at + 1 + len);
                }
                is_aligned = false;
                continue;
            };
            let meetings = self.sets.meetings([id; 2]);
            let set = &self.sets.sets[id];
            is_aligned &= set.empty.is_empty()
                && meetings
                    .iter()
                    .flat_map(|it| &it.pairs)
                    .all(|it| it[0] == it[1]);
            let is_number = set.choices.iter().any(|it| it.tokens == [NUMBER]);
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

    fn share_a_line(&mut self, forms: [FormId; 2]) -> Result<bool, Undecided> {
        for source in self.sources(forms[0]) {
            let both = self.takes_all(source, &forms)?;
            if self.formulas.circuit.is_possible(both)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a line of `source` that `condition` holds for is one that only its form takes.
    fn exceeds(
        &mut self,
        source: Source,
        other: FormId,
        condition: Bit,
    ) -> Result<bool, Undecided> {
        let (own, takes) = (
            self.takes_all(source, &[source.0])?,
            self.takes(source, other)?,
        );
        let is_on = self
            .formulas
            .satisfies(self.formulas.model.form(other).needs);
        let own = self.formulas.circuit.all([own, is_on, condition]);
        self.formulas.circuit.exceeds(own, takes)
    }
}

impl Comparison for Lines<'_, '_> {
    const WHAT: &'static str = "their syntax";

    fn overlap(&mut self, forms: [FormId; 2]) -> Result<bool, Undecided> {
        self.with_spans = false;
        let may_overlap = self.share_a_line(forms);
        self.with_spans = true;
        // What cannot be decided may show only with the other form as the source.
        Ok(may_overlap != Ok(false)
            && self.share_a_line(forms)?
            && self.takes((forms[1], 0), forms[0]).map(|_| true)?)
    }

    fn has_more(&mut self, [a, b]: [FormId; 2]) -> Result<[bool; 2], Undecided> {
        let mut has_more = [false; 2];
        for (more, (own, other)) in has_more.iter_mut().zip([(a, b), (b, a)]) {
            let steps = self.steps((own, 0)).into_iter().enumerate();
            let operands = steps.filter(|it| !matches!(it.1, Step::Take(_, None)));
            let symbols = Vec::from_iter(operands.map(|(at, _)| self.slot(at).symbolic));
            let has_symbols = self.formulas.circuit.any(symbols);
            *more = self.exceeds((own, 0), other, !has_symbols)?;
        }
        if has_more == [false; 2] {
            for (more, (own, other)) in has_more.iter_mut().zip([(a, b), (b, a)]) {
                for source in self.sources(own) {
                    *more = *more || self.exceeds(source, other, Bit::TRUE)?;
                }
            }
        }
        Ok(has_more)
    }

    fn witness(&mut self, forms: [FormId; 2]) -> Result<String, Undecided> {
        for source in self.sources(forms[0]) {
            let both = self.takes_all(source, &forms)?;
            if let Some((line, found)) = self.example(source, both)? {
                return Ok(format!(
                    "the line `{line}`{}",
                    with_features(self.formulas, &found)
                ));
            }
        }
        Err(Undecided)
    }
}
