//! Checks that every tree of IR has a cover, by building each profile's tree automaton.
//!
//! This is the costly half of selection, so it runs only when asked for.

pub(crate) mod automaton;
mod coverage;
mod expand;
mod preference;

use std::cmp::Reverse;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use crate::model::Model;
use crate::model::features::FeatureSet;
use crate::model::select::body::Body;
use crate::model::select::{Instance, Pattern, Production, ProfileRules, Rules, Tree};
use crate::syntax::diagnostic::Report;
use automaton::{Automaton, MAX_STATES, MAX_TRANSITIONS, TooLarge};
use expand::Expanded;

/// The most trees with no cover, or rules at fault, that one profile's errors show.
const SHOWN: usize = 8;

/// A set of features, its rules and their automaton.
pub struct Profile {
    /// The words after `profile`.
    pub name: String,
    /// The features that the profile names, with all that they imply or turn on.
    pub features: FeatureSet,
    /// Whether trees may hold each operator.
    pub present: Vec<bool>,
    /// The productions that these features allow, in order of preference.
    pub productions: Vec<Production>,
    /// The positions of the productions that are part of some tree's cheapest cover.
    pub winners: Vec<usize>,
    /// For each operator at fault, the smallest tree that has no cover. Each one is an error.
    pub uncovered: Vec<Tree>,
    /// For each instance of the profile's rules, its body with the IR selected, if that has a
    /// cover.
    bodies: Vec<Option<Expanded>>,
    pub(crate) automaton: Automaton,
}

impl Model {
    /// Builds and checks the automaton of each profile, best profile first. They are whole only if
    /// no error was reported.
    pub fn build_profiles(&self, report: &mut Report) -> Vec<Profile> {
        let (rules, errors) = (&self.rules, report.errors());
        let plans = rules.plans.iter().map(|plan| {
            let (instances, outlines) = preference::ordered(self, plan);
            let operators = plan.present.iter().filter(|&&it| it).count();
            let sizes = [plan.features.iter().count(), operators, instances.len()];
            ((Reverse(sizes), outlines), plan, instances)
        });
        let mut plans = Vec::from_iter(plans);
        plans.sort_by(|a, b| a.0.cmp(&b.0));
        let profiles = plans
            .iter()
            .filter_map(|(_, plan, it)| rules.profile(plan, it, report));
        let profiles = Vec::from_iter(profiles);
        if report.errors() == errors {
            rules.warn_of_losers(&profiles, report);
        }
        profiles
    }
}

impl Rules {
    /// Builds and checks the automaton of `plan`, whose `instances` are in order of preference.
    fn profile(
        &self,
        plan: &ProfileRules,
        instances: &[&Instance],
        report: &mut Report,
    ) -> Option<Profile> {
        let bodies = expand::expand(self, instances);
        let productions = expand::productions(instances, &bodies);
        let automaton = Automaton::build(&self.grammar, &productions, &plan.present)
            .map_err(|fault| self.refuse_size(plan, &productions, &fault, report))
            .ok()?;
        let uncovered = coverage::uncovered(&self.grammar, &automaton);
        let stuck = instances
            .iter()
            .zip(&bodies)
            .filter(|(_, body)| body.is_none());
        let stuck = Vec::from_iter(stuck.map(|(instance, _)| *instance));
        self.refuse_trees(plan, &stuck, &uncovered, report);
        Some(Profile {
            name: plan.name.text.clone(),
            features: plan.features,
            present: plan.present.clone(),
            productions,
            winners: coverage::winners(&self.grammar, &automaton),
            uncovered,
            bodies,
            automaton,
        })
    }

    /// Reports the first few of the `trees` that have no cover. `stuck` has the instances whose own
    /// IR has none.
    fn refuse_trees(
        &self,
        plan: &ProfileRules,
        stuck: &[&Instance],
        trees: &[Tree],
        report: &mut Report,
    ) {
        for (tree, number) in trees.iter().zip(1..=SHOWN) {
            let operator = &self.grammar.operators[tree.operator];
            let mut message = format!("no rule covers `{}`", self.grammar.show(tree));
            if number == SHOWN && trees.len() > SHOWN {
                message += &format!(", nor trees under {} more operators", trees.len() - SHOWN);
            }
            let error = report.error(plan.name.place, message);
            let starts = |pattern: &Pattern| match *pattern {
                Pattern::Operator { operator, .. } => operator == tree.operator,
                Pattern::Constant { ty, .. } => tree.constant.is_some() && ty == operator.result,
                Pattern::Nonterminal { .. } => false,
            };
            for instance in stuck {
                if instance.patterns.iter().any(starts) {
                    let label =
                        "this would, but its IR has no cover, goes round in a cycle or is too long";
                    error.label(self.rules[instance.rule].place, label);
                }
            }
            let name = &operator.name;
            error.hint(format!(
                "add a rule for `{name}` that this profile's features enable"
            ));
        }
    }

    /// Reports that the automaton of `plan` passes a limit.
    fn refuse_size(
        &self,
        plan: &ProfileRules,
        productions: &[Production],
        fault: &TooLarge,
        report: &mut Report,
    ) {
        let limits = format!(
            "a type has at most {MAX_STATES} states, and a profile {MAX_TRANSITIONS} table entries"
        );
        let message = "the rules of this profile make too many states";
        let error = report.error(plan.name.place, message);
        let rules = fault.productions.iter().map(|&it| productions[it].rule);
        for rule in IndexSet::<_>::from_iter(rules).into_iter().take(SHOWN) {
            error.label(self.rules[rule].place, "one of the rules at fault");
        }
        error.hint(match fault.is_drifting {
            true => "the costs of their nonterminals drift apart as a tree grows; add rules that \
                     convert both ways between them"
                .to_owned(),
            false => format!("{limits}; move parts of these patterns into nonterminals"),
        });
    }

    /// Warns of each rule that is part of no cheapest cover in any of `profiles`.
    fn warn_of_losers(&self, profiles: &[Profile], report: &mut Report) {
        let (mut enabled, mut wins) = (FxHashSet::default(), FxHashSet::default());
        for profile in profiles {
            enabled.extend(profile.productions.iter().map(|it| it.rule));
            wins.extend(
                profile
                    .winners
                    .iter()
                    .map(|&it| profile.productions[it].rule),
            );
        }
        for (index, rule) in self.rules.iter().enumerate() {
            let hint = match enabled.contains(&index) {
                _ if wins.contains(&index) || rule.is_fallback => continue,
                true => "other rules are as cheap wherever it matches; remove it or lower its cost",
                false => "no profile has the features that it needs",
            };
            report
                .warning(rule.place, "this rule never wins")
                .hint(hint);
        }
    }
}

impl Profile {
    /// How many states the profile's automaton has.
    pub fn states(&self) -> usize {
        self.automaton.states.iter().map(|it| it.items.len()).sum()
    }

    /// The steps of the production that has this position.
    pub(crate) fn body(&self, production: usize) -> &Body {
        let expanded = self.bodies[self.productions[production].body].as_ref();
        &expanded.expect("only expanded rules have productions").body
    }
}
