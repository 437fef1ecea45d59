//! Takes each claim through its cases, and gives it a verdict.

use std::collections::BTreeSet;

use fastrand::Rng;
use isagen_gen::model::Model;
use isagen_gen::model::features::FeatureSet;
use isagen_gen::select::{Constants, Instance, Pattern};
use isagen_runtime::FormId;
use rustc_hash::FxHashMap;

use crate::claim::means::Scope;
use crate::claim::rule::{Case, Stated};
use crate::claim::{Query, means, rule, swap};
use crate::decide::cases::edge_leaning;
use crate::decide::{Answer, Budget, decide};
use crate::execute::{Machine, Obstacle};
use crate::term::{Node, Term, smtlib};
use crate::verdict::{Claim, Proof, Refutation, Script, Verdict};

/// How many constants a rule is proved for one by one, where it cannot be for all at once.
const CONSTANTS: u32 = 1_000;

/// All that decides a query's answer.
type Key = (Vec<Node>, Vec<Term>);

/// Proves the claims of one description. It remembers its answers, since many claims ask the same.
pub struct Prover<'m> {
    model: &'m Model,
    /// For each rule, its instances with the features of their profiles.
    instances: Vec<Vec<(FeatureSet, &'m Instance)>>,
    /// The verdicts on queries that were not refuted.
    answers: FxHashMap<Key, Verdict>,
    /// Whether an alias that expands to itself does what its first `means` does.
    inductions: FxHashMap<(FormId, FeatureSet), bool>,
    /// The queries of the current claim, if they are wanted.
    scripts: Option<Vec<Script>>,
    budget: Budget,
}

impl<'m> Prover<'m> {
    /// A prover for the claims of `model`.
    pub fn new(model: &'m Model) -> Self {
        let mut instances = vec![Vec::new(); model.rules.rules.len()];
        for plan in &model.rules.plans {
            for instance in &plan.instances {
                instances[instance.rule].push((plan.features, instance));
            }
        }
        Self {
            model,
            instances,
            answers: FxHashMap::default(),
            inductions: FxHashMap::default(),
            scripts: None,
            budget: Budget::FULL,
        }
    }

    /// Makes each [`Proof`] hold its queries in SMT-LIB.
    pub fn with_scripts(mut self) -> Self {
        self.scripts = Some(Vec::new());
        self
    }

    /// Makes the prover only run a million seeded cases, so that a right claim is
    /// [tested](Verdict::Tested). That gives a second opinion on the normaliser and the solver.
    pub fn without_solver(mut self) -> Self {
        self.budget = Budget::CASES;
        self
    }

    /// Proves `claim`. It is `None` if nothing is claimed: no profile has the rule, or one side of
    /// a `commutes`, `swaps` or `means` has no meaning.
    pub fn prove(&mut self, claim: Claim) -> Option<Proof> {
        let verdict = match claim {
            Claim::Rule(rule) => self.rule(rule),
            Claim::Swap(operator) => self.swap(operator),
            Claim::Means(form, index) => {
                let cpus = self.cpus(form).into_iter();
                worst(cpus.filter_map(|features| self.means(form, index, features)))
            }
        };
        let scripts = self.scripts.as_mut().map(std::mem::take);
        verdict.map(|verdict| Proof {
            claim,
            verdict,
            scripts: scripts.unwrap_or_default(),
        })
    }

    /// Whether `claim` is proved. No time is spent on testing one that is not.
    pub(crate) fn proves(&mut self, claim: Claim) -> bool {
        self.budget = Budget::SMALL;
        let proof = self.prove(claim);
        self.budget = Budget::FULL;
        proof.is_some_and(|it| it.verdict == Verdict::Proved)
    }

    fn rule(&mut self, rule: usize) -> Option<Verdict> {
        let instances = self.instances[rule].clone().into_iter();
        worst(instances.map(|(features, instance)| self.instance(features, instance)))
    }

    fn instance(&mut self, features: FeatureSet, instance: &Instance) -> Verdict {
        let mut inductive = Vec::new();
        loop {
            let obstacle = match self.case(features, instance, &inductive, Case::default()) {
                Ok(verdict) => return verdict,
                Err(obstacle) => obstacle,
            };
            match obstacle {
                Obstacle::Unknown(reason) => return Verdict::Unknown(reason),
                Obstacle::Recursion(Some(alias))
                    if !inductive.contains(&alias) && self.is_inductive(alias, features) =>
                {
                    inductive.push(alias);
                }
                Obstacle::Recursion(_) if self.budget == Budget::SMALL => return Verdict::Tested,
                Obstacle::Recursion(_) => return self.constant_by_constant(features, instance),
            }
        }
    }

    /// The verdict on one case of `instance`, for every choice of the allocator's.
    fn case(
        &mut self,
        features: FeatureSet,
        instance: &Instance,
        inductive: &[FormId],
        mut case: Case,
    ) -> Result<Verdict, Obstacle> {
        let mut budget = self.budget;
        if !case.constants.is_empty() {
            budget.cases /= CONSTANTS;
        }
        let (mut verdict, mut pins) = (Verdict::Proved, Vec::new());
        loop {
            let machine = Machine::new(self.model, features, inductive);
            let Stated::Query(query, others) = rule::state(machine, instance, &case)? else {
                return Ok(Verdict::Assumed);
            };
            verdict = verdict.max(self.answer(&query, budget)?.unwrap_or_else(vacuous));
            pins.extend(others.into_iter().filter(|_| case.pin.is_none()));
            case.pin = pins.pop();
            if case.pin.is_none() || matches!(verdict, Verdict::Refuted(_)) {
                return Ok(verdict);
            }
        }
    }

    /// The verdict on `instance` for seeded values of its constants, with which recursion ends.
    fn constant_by_constant(&mut self, features: FeatureSet, instance: &Instance) -> Verdict {
        let (leaves, mut random) = (instance.patterns[0].leaves(), Rng::with_seed(16));
        let mut drawn = BTreeSet::new();
        for _ in 0..CONSTANTS {
            drawn.insert(Vec::from_iter(leaves.iter().map(|(leaf, _)| match leaf {
                Pattern::Constant { set, .. } => draw(set, &mut random),
                _ => 0,
            })));
        }
        let mut drawn = Vec::from_iter(drawn);
        drawn.sort_by_key(|it| Vec::from_iter(it.iter().map(|it| it.unsigned_abs())));
        let verdicts = drawn.into_iter().filter_map(|constants| {
            let case = Case {
                pin: None,
                constants,
            };
            match self.case(features, instance, &[], case) {
                Ok(verdict) => (verdict != vacuous()).then_some(verdict.max(Verdict::Tested)),
                Err(Obstacle::Unknown(reason)) => Some(Verdict::Unknown(reason)),
                Err(Obstacle::Recursion(_)) => Some(Verdict::Unknown(
                    "it recurses on a number that is no constant of its pattern".to_owned(),
                )),
            }
        });
        worst(verdicts).unwrap_or_else(vacuous)
    }

    /// Whether `alias`, which expands to itself, always does what its first `means` does.
    fn is_inductive(&mut self, alias: FormId, features: FeatureSet) -> bool {
        if let Some(&known) = self.inductions.get(&(alias, features)) {
            return known;
        }
        let model = self.model;
        let machine = |inductive| Machine::new(model, features, inductive);
        let (choices, inductive) = (means::choices(&machine(&[]), alias), [alias]);
        let mut steps = (1..model.form(alias).meanings.len())
            .flat_map(|index| choices.iter().map(move |choice| (index, choice)));
        // The conditions that choose a `means` are often harder than the step, and not needed for
        // it.
        let holds = steps.all(|(index, choice)| {
            [Scope::Everywhere, Scope::Applying, Scope::Chosen]
                .into_iter()
                .any(|scope| {
                    match means::state(machine(&inductive), (alias, index), choice, scope) {
                        Ok(query) => query.is_none_or(|it| self.is_proved(&it)),
                        Err(_) => false,
                    }
                })
        });
        *self.inductions.entry((alias, features)).or_insert(holds)
    }

    /// Whether `query` is proved. If it is not, that says nothing about the current claim.
    fn is_proved(&mut self, query: &Query) -> bool {
        let known = self.scripts.as_ref().map_or(0, Vec::len);
        let is_proved = self.answer(
            query,
            Budget {
                cases: 0,
                ..Budget::FULL
            },
        ) == Ok(Some(Verdict::Proved));
        if let Some(scripts) = self.scripts.as_mut().filter(|_| !is_proved) {
            scripts.truncate(known);
        }
        is_proved
    }

    fn swap(&mut self, operator: usize) -> Option<Verdict> {
        let rules = &self.model.rules;
        let swapped = rules.grammar.operators[operator].swapped?;
        let plans = rules.plans.iter().filter(|it| it.present[operator]);
        worst(plans.filter_map(|plan| {
            let machine = Machine::new(self.model, plan.features, &[]);
            let query = swap::state(machine, operator, swapped).ok()?;
            Some(
                self.answer(&query, self.budget)
                    .ok()?
                    .unwrap_or_else(vacuous),
            )
        }))
    }

    /// The sets of features on which `form` is checked: those of each CPU and each profile, with
    /// what the form needs.
    fn cpus(&self, form: FormId) -> BTreeSet<FeatureSet> {
        let (model, features) = (self.model, &self.model.features);
        let needs = model.form(form).needs;
        let profiles = model.rules.plans.iter().map(|it| it.features);
        let mut bases = Vec::from_iter(features.cpus.values().copied().chain(profiles));
        bases.extend(bases.is_empty().then_some(FeatureSet::EMPTY));
        let ways = &features.conditions[needs.index()].0;
        let all = bases
            .iter()
            .flat_map(|&base| ways.iter().map(move |way| base | way.on));
        let is_described = |&it: &FeatureSet| {
            features.satisfied(needs, it) && features.satisfied(model.behaviours.needs, it)
        };
        all.map(|it| features.closure(it))
            .filter(is_described)
            .collect()
    }

    /// The verdict on one `means`, or `None` if it never applies or something has no meaning.
    fn means(&mut self, form: FormId, index: usize, features: FeatureSet) -> Option<Verdict> {
        let model = self.model;
        let machine = || Machine::new(model, features, &[]);
        worst(
            means::choices(&machine(), form)
                .iter()
                .filter_map(|choice| {
                    let query =
                        means::state(machine(), (form, index), choice, Scope::Chosen).ok()??;
                    self.answer(&query, self.budget).ok()?
                }),
        )
    }

    /// The verdict on `query`, or `None` if its assumptions cannot hold.
    fn answer(&mut self, query: &Query, budget: Budget) -> Result<Option<Verdict>, Obstacle> {
        let key = query
            .terms
            .outline(&[&query.assumptions[..], &[query.wrong]].concat());
        let verdict = match self.answers.get(&key) {
            Some(known) => Some(known.clone()),
            None => judge(query, budget)?,
        };
        if let Some(scripts) = &mut self.scripts {
            let script = script(query, verdict.as_ref());
            scripts.extend((!scripts.contains(&script)).then_some(script));
        }
        if let Some(agreed @ (Verdict::Proved | Verdict::Tested)) = &verdict
            && (budget == Budget::FULL || *agreed == Verdict::Proved)
        {
            self.answers.insert(key, agreed.clone());
        }
        Ok(verdict)
    }
}

/// Decides `query`. A counterexample is replayed on the terms as they were stated.
fn judge(query: &Query, budget: Budget) -> Result<Option<Verdict>, Obstacle> {
    let terms = &query.terms;
    let inputs = match decide(terms, &query.assumptions, query.wrong, budget) {
        Answer::Right => return Ok(Some(Verdict::Proved)),
        Answer::Vacuous => return Ok(None),
        _ if query.is_approximate => return Err(Obstacle::Recursion(None)),
        Answer::Agrees(count) if count >= budget.cases => return Ok(Some(Verdict::Tested)),
        Answer::Agrees(_) => {
            let reason = "the solver has no answer, and too few seeded cases meet its assumptions";
            return Err(Obstacle::Unknown(reason.to_owned()));
        }
        Answer::Wrong(inputs) => inputs,
    };
    let holds = |condition| inputs.value(terms, condition) == 1;
    let failure = query.failures.iter().find(|it| holds(it.happens));
    let Some(failure) = failure.filter(|_| query.assumptions.iter().copied().all(holds)) else {
        let reason = "the solver's counterexample does not replay, which is a fault of isagen's";
        return Err(Obstacle::Unknown(reason.to_owned()));
    };
    let mut counterexample = query.story.tell(terms, &inputs);
    counterexample.push(failure.detail.show(terms, &inputs));
    Ok(Some(Verdict::Refuted(Refutation {
        summary: failure.summary.clone(),
        counterexample,
    })))
}

/// `query` in SMT-LIB. With no `verdict`, the script asks whether the assumptions can hold.
fn script(query: &Query, verdict: Option<&Verdict>) -> Script {
    let mut conditions = Vec::from_iter(query.assumptions.iter().map(|&it| ("Assumed.", it)));
    conditions.extend(verdict.map(|_| ("The claim fails.", query.wrong)));
    Script {
        text: smtlib::script(&query.terms, &conditions),
        is_satisfiable: match verdict {
            None | Some(Verdict::Proved) => Some(false),
            Some(Verdict::Refuted(_)) => Some(true),
            Some(_) => None,
        },
    }
}

/// The verdict on a claim whose assumptions cannot hold.
fn vacuous() -> Verdict {
    Verdict::Refuted(Refutation {
        summary: "its assumptions cannot hold".to_owned(),
        counterexample: Vec::new(),
    })
}

/// The worst of `verdicts`, which are not asked for beyond a refutation.
fn worst(verdicts: impl Iterator<Item = Verdict>) -> Option<Verdict> {
    let mut worst = None;
    for verdict in verdicts {
        worst = worst.max(Some(verdict));
        if let Some(Verdict::Refuted(_)) = worst {
            break;
        }
    }
    worst
}

/// A member of `set` that is likely to be near an edge.
fn draw(set: &Constants, random: &mut Rng) -> i64 {
    let any = set.nth((random.u128(..) % set.count()) as u64);
    let drawn = match random.u8(..4) {
        0 => random.choice(set.edges()),
        _ => Some(edge_leaning(random, 64) as i64).filter(|&it| set.contains(it)),
    };
    drawn.or(any).unwrap_or(0)
}
