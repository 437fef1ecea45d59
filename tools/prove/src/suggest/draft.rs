//! The description with the rules that are suggested so far, each of which is proved.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use isagen_gen::model::Model;
use isagen_gen::select::{Pattern, Profile};
use isagen_gen::syntax::diagnostic::Report;
use isagen_gen::syntax::source::{Place, Sources};
use isagen_gen::{Description, Failure, Options};
use rustc_hash::FxHashSet;

use super::costs::Costs;
use super::goal::{Rule, root};
use super::text::Source;
use crate::prover::Prover;
use crate::verdict::Claim;

/// Reads a description and builds its automata, in which trees may have no cover.
pub fn read(
    path: &Path,
    text: &str,
    options: &Options<'_>,
) -> Result<(Description, Vec<Profile>), Box<Failure>> {
    let options = Options {
        select: false,
        ..*options
    };
    let (description, mut report) = (Description::parse(path, text, &options)?, Report::default());
    let profiles = description.model.build_profiles(&mut report);
    if profiles.len() < description.model.rules.plans.len() {
        let sources = description.sources;
        return Err(Box::new(Failure { sources, report }));
    }
    Ok((description, profiles))
}

/// Whether `profile` has the instructions and the operators of `rule`.
pub fn is_enabled(model: &Model, profile: &Profile, rule: &Rule) -> bool {
    let mut is_present = true;
    rule.pattern.walk(&mut Vec::new(), &mut |pattern, _| {
        if let Pattern::Operator { operator, .. } = *pattern {
            is_present &= profile.present[operator];
        }
    });
    let has = |form| {
        model
            .features
            .satisfied(model.form(form).needs, profile.features)
    };
    is_present && rule.code.forms().into_iter().all(has)
}

/// Some operators at the roots of patterns; `None` stands for a pattern that is one leaf.
pub type Roots = BTreeSet<Option<usize>>;

struct Suggestion {
    rule: Rule,
    source: Source,
    is_proved: bool,
    /// Whether the rule is part of some tree's cheapest cover.
    wins: bool,
}

pub struct Draft<'a> {
    /// The path and the text of the description, and how to read it.
    file: (&'a Path, &'a str, &'a Options<'a>),
    /// The model and the profiles with no suggested rule.
    model: &'a Model,
    first: &'a [Profile],
    /// The profiles with the suggested rules, once there are any.
    profiles: Vec<Profile>,
    suggestions: Vec<Suggestion>,
    /// The rules that did not resolve, or that were not proved.
    refused: IndexMap<Source, Rule>,
}

impl<'a> Draft<'a> {
    pub fn new(
        file: (&'a Path, &'a str, &'a Options<'a>),
        model: &'a Model,
        first: &'a [Profile],
    ) -> Self {
        let (profiles, suggestions, refused) = Default::default();
        Self {
            file,
            model,
            first,
            profiles,
            suggestions,
            refused,
        }
    }

    /// What `profile` has become with the suggested rules.
    pub fn profile<'p>(&'p self, profile: &'p Profile) -> &'p Profile {
        self.profiles
            .iter()
            .find(|it| it.name == profile.name)
            .unwrap_or(profile)
    }

    /// Whether `source` did not resolve, or was not proved.
    pub fn has_refused(&self, source: &Source) -> bool {
        self.refused.contains_key(source)
    }

    /// The body of the first rule for just `pattern` that was refused.
    pub fn refused_body(&self, pattern: &Pattern) -> Option<String> {
        let mut refused = self.refused.iter();
        refused.find_map(|(source, rule)| (rule.pattern == *pattern).then(|| source.body()))
    }

    /// The suggestions so far.
    pub fn rules(&self) -> impl DoubleEndedIterator<Item = &Rule> + ExactSizeIterator {
        self.suggestions.iter().map(|it| &it.rule)
    }

    /// The suggestions that win some tree.
    pub fn winners(&self) -> impl Iterator<Item = &Source> {
        self.suggestions
            .iter()
            .filter(|it| it.wins)
            .map(|it| &it.source)
    }

    /// Adds those of the rules `found` that are needed and can be proved. Gives how many are kept,
    /// and the operators at the roots of those that are refused.
    pub fn add(&mut self, found: Vec<(Rule, Source)>) -> Result<(usize, Roots), Box<Failure>> {
        let roots = Vec::from_iter(found.iter().map(|it| (root(&it.0.pattern), it.1.clone())));
        let before = FxHashSet::from_iter(self.suggestions.iter().map(|it| it.source.clone()));
        self.suggestions
            .extend(found.into_iter().map(|(rule, source)| Suggestion {
                rule,
                source,
                is_proved: false,
                wins: false,
            }));
        while !roots.is_empty() && !self.settle()? {}
        let kept = self
            .suggestions
            .iter()
            .filter(|it| !before.contains(&it.source));
        let refused = roots.iter().filter(|it| self.has_refused(&it.1));
        Ok((kept.count(), refused.map(|it| it.0).collect()))
    }

    /// Reads the description with the suggestions that are needed, and proves the new ones. If any
    /// is at fault, that is dropped and the result is false.
    fn settle(&mut self) -> Result<bool, Box<Failure>> {
        let ((path, text, options), needed) = (self.file, self.needed());
        let lines = needed.iter().map(|&it| self.suggestions[it].source.line());
        let text = format!("{text}\n{}\n", Vec::from_iter(lines).join("\n"));
        // The suggestions are the last lines of the first file.
        let suggestion = |sources: &Sources, place: Place| {
            let after = sources.files[0]
                .text
                .get(place.start as usize..)
                .filter(|_| place.file == 0)?;
            Some(needed[needed.len().checked_sub(after.matches('\n').count())?])
        };
        let (description, profiles) = match read(path, &text, options) {
            Ok(read) => read,
            Err(failure) => {
                let errors = failure
                    .report
                    .diagnostics()
                    .into_iter()
                    .filter(|it| it.is_error);
                let places = errors.flat_map(|it| it.labels.iter().map(|it| it.0).chain(it.place));
                let faults =
                    BTreeSet::from_iter(places.filter_map(|it| suggestion(&failure.sources, it)));
                return if self.refuse(&faults) {
                    Ok(false)
                } else {
                    Err(failure)
                };
            }
        };
        let rules = description.model.rules.rules.iter();
        let owners = Vec::from_iter(rules.map(|it| suggestion(&description.sources, it.whole)));
        let (mut prover, mut faults) = (Prover::new(&description.model), BTreeSet::new());
        for (rule, owner) in owners
            .iter()
            .enumerate()
            .filter_map(|(rule, it)| Some((rule, (*it)?)))
        {
            let own = &mut self.suggestions[owner];
            own.is_proved = own.is_proved || prover.proves(Claim::Rule(rule));
            faults.extend((!own.is_proved).then_some(owner));
        }
        if self.refuse(&faults) {
            return Ok(false);
        }
        self.suggestions.iter_mut().for_each(|it| it.wins = false);
        for profile in &profiles {
            for owner in profile
                .winners
                .iter()
                .filter_map(|&it| owners[profile.productions[it].rule])
            {
                self.suggestions[owner].wins = true;
            }
        }
        let mut positions = 0..;
        self.suggestions
            .retain(|_| positions.next().is_some_and(|it| needed.contains(&it)));
        self.profiles = profiles;
        Ok(true)
    }

    /// Drops the suggestions at the positions `faults` for good, and says whether there were any.
    fn refuse(&mut self, faults: &BTreeSet<usize>) -> bool {
        for &fault in faults.iter().rev() {
            let Suggestion { rule, source, .. } = self.suggestions.remove(fault);
            self.refused.insert(source, rule);
        }
        !faults.is_empty()
    }

    /// The positions of the suggestions that are cheaper, in some profile, than what the others and
    /// the description's own rules make of their patterns.
    fn needed(&self) -> Vec<usize> {
        let rules = || self.rules().enumerate();
        let all = Vec::from_iter(self.first.iter().map(|profile| {
            let mut costs = Costs::new(&self.model.rules.grammar, &profile.productions);
            for (owner, rule) in rules().filter(|it| is_enabled(self.model, profile, it.1)) {
                costs.add(rule, owner);
            }
            (profile, costs)
        }));
        let mut is_needed = vec![true; self.suggestions.len()];
        for (owner, rule) in rules().rev() {
            is_needed[owner] = false;
            let mut enabled = all.iter().filter(|it| is_enabled(self.model, it.0, rule));
            is_needed[owner] = enabled.any(|(_, costs)| {
                let others = costs.cover_without(&rule.pattern, rule.result, &|it| !is_needed[it]);
                others.is_none_or(|it| it > rule.cost)
            });
        }
        (0..is_needed.len()).filter(|&it| is_needed[it]).collect()
    }
}
