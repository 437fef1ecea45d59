//! Checks that every tree of IR has a cover, by building each profile's tree automaton.
//!
//! This is the dear half of selection, so it runs only when asked for.

pub(crate) mod automaton;
mod coverage;
mod expand;

use indexmap::IndexSet;

use crate::model::features::FeatureSet;
use crate::model::select::body::Body;
use crate::model::select::{Pattern, Production, ProfileRules, Rules, Tree};
use crate::syntax::diagnostic::Report;
use automaton::{Automaton, MAX_STATES, MAX_TRANSITIONS, TooLarge};
use expand::Expanded;

/// The most trees with no cover, or rules at fault, that one profile's errors show.
const SHOWN: usize = 8;

/// A set of features, its rules and their automaton.
pub struct Profile {
    /// The words after `profile`.
    pub name: String,
    /// The features that those words name or imply.
    pub features: FeatureSet,
    /// Whether trees may hold each operator.
    pub present: Vec<bool>,
    /// The productions that these features allow, in order of preference.
    pub productions: Vec<Production>,
    /// The positions of those that are part of some tree's cheapest cover.
    pub winners: Vec<usize>,
    bodies: Vec<Option<Expanded>>,
    pub(crate) automaton: Automaton,
}

impl Rules {
    /// Builds and checks the automata, best profile first. They are whole only if no error was
    /// reported.
    pub fn build(&self, report: &mut Report) -> Vec<Profile> {
        let errors = report.errors();
        let profiles: Vec<Profile> = self
            .plans
            .iter()
            .filter_map(|plan| self.profile(plan, report))
            .collect();
        if report.errors() == errors {
            self.warn_of_losers(&profiles, report);
        }
        profiles
    }

    fn profile(&self, plan: &ProfileRules, report: &mut Report) -> Option<Profile> {
        let bodies = expand::expand(&self.grammar, &plan.instances);
        let productions = expand::productions(&plan.instances, &bodies);
        let automaton = Automaton::build(&self.grammar, &productions, &plan.present)
            .map_err(|fault| self.refuse_size(plan, &productions, &fault, report))
            .ok()?;
        let uncovered = coverage::uncovered(&self.grammar, &automaton);
        for (index, tree) in uncovered.iter().take(SHOWN).enumerate() {
            let more = if index + 1 == SHOWN {
                uncovered.len() - SHOWN
            } else {
                0
            };
            self.refuse_tree(plan, &bodies, tree, more, report);
        }
        let winners = coverage::winners(&self.grammar, &automaton);
        let (name, present) = (plan.name.text.clone(), plan.present.clone());
        Some(Profile {
            name,
            features: plan.features,
            present,
            productions,
            winners,
            bodies,
            automaton,
        })
    }

    fn refuse_tree(
        &self,
        plan: &ProfileRules,
        bodies: &[Option<Expanded>],
        tree: &Tree,
        more: usize,
        report: &mut Report,
    ) {
        let (grammar, operator) = (&self.grammar, &self.grammar.operators[tree.operator]);
        let others = if more > 0 {
            format!(", nor trees under {more} more operators")
        } else {
            String::new()
        };
        let error = report.error(
            plan.name.place,
            format!("no rule covers `{}`{others}", grammar.show(tree)),
        );
        let stuck = plan
            .instances
            .iter()
            .zip(bodies)
            .filter(|(_, body)| body.is_none());
        for (instance, _) in stuck {
            let starts = |pattern: &Pattern| match *pattern {
                Pattern::Operator { operator, .. } => operator == tree.operator,
                Pattern::Constant { ty, .. } => tree.constant.is_some() && ty == operator.result,
                Pattern::Nonterminal { .. } => false,
            };
            if instance.patterns.iter().any(starts) {
                let label =
                    "this would, but its IR has no cover, goes round in a cycle or is too long";
                error.label(self.rules[instance.rule].place, label);
            }
        }
        error.hint(format!(
            "add a rule for `{}` that this profile's features enable",
            operator.name
        ));
    }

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
        let error = report.error(
            plan.name.place,
            "the rules of this profile make too many states",
        );
        let rules: IndexSet<usize> = fault
            .productions
            .iter()
            .map(|&index| productions[index].rule)
            .collect();
        for &rule in rules.iter().take(SHOWN) {
            error.label(self.rules[rule].place, "one of the rules at fault");
        }
        error.hint(match fault.is_drifting {
            true => "the costs of their nonterminals drift apart as a tree grows; add rules that \
                     convert both ways between them"
                .to_owned(),
            false => format!("{limits}; move parts of these patterns into nonterminals"),
        });
    }

    fn warn_of_losers(&self, profiles: &[Profile], report: &mut Report) {
        let (mut enabled, mut wins) =
            (vec![false; self.rules.len()], vec![false; self.rules.len()]);
        for profile in profiles {
            profile
                .productions
                .iter()
                .for_each(|production| enabled[production.rule] = true);
            profile
                .winners
                .iter()
                .for_each(|&index| wins[profile.productions[index].rule] = true);
        }
        for (index, rule) in self
            .rules
            .iter()
            .enumerate()
            .filter(|(index, it)| !wins[*index] && !it.is_fallback)
        {
            report
                .warning(rule.place, "this rule never wins")
                .hint(match enabled[index] {
                    true => {
                        "other rules are as cheap wherever it matches; remove it or lower its cost"
                    }
                    false => "no profile has the features that it needs",
                });
        }
    }
}

impl Profile {
    /// How many states its automaton has.
    pub fn states(&self) -> usize {
        self.automaton
            .states
            .iter()
            .map(|states| states.items.len())
            .sum()
    }

    pub(crate) fn body(&self, production: usize) -> &Body {
        let expanded = self.bodies[self.productions[production].body].as_ref();
        &expanded.expect("only expanded rules have productions").body
    }
}
