//! Writes selection rules.
//!
//! Instructions and the IR's operators are run on the same test inputs, and a [`bank`] indexes code
//! by its results. Where the results of a pattern are found there, the code is [widened](widen)
//! from one constant to a class of them. The rules are then appended to the description as source,
//! which is read again and proved; so what is printed is just what was proved.
//!
//! Every budget counts steps, and every input is seeded, so the rules do not depend on the machine.

mod backward;
mod bank;
mod constants;
mod costs;
mod draft;
mod formula;
mod goal;
mod instructions;
mod ir;
mod registers;
mod search;
mod shapes;
mod target;
mod text;
mod widen;

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use isagen_gen::model::Model;
use isagen_gen::select::{OperatorKind, Pattern, Profile};
use isagen_gen::{Failure, Options};
use isagen_runtime::FormId;
use isagen_runtime::tables::select::Action;

use bank::Depth;
use costs::Costs;
use draft::{Draft, Roots};
use goal::{Rule, pattern_of, root, take_apart};
use instructions::Instruction;
use search::{Memory, Search, User};
use target::Target;
use text::Source;

/// The most instructions in a suggested rule.
const MAX_LENGTH: u32 = 4;

/// What [`suggest`] found.
#[derive(Debug)]
pub struct Suggestions {
    /// The rules, each of which is proved. `isagen fmt` has yet to indent and align them.
    pub source: String,
    /// The trees that still have no cover.
    pub missing: Vec<Missing>,
}

/// A tree that no rule was found for.
#[derive(Debug, PartialEq, Eq)]
pub struct Missing {
    /// The tree, as `isagen check` shows it.
    pub tree: String,
    /// The code that came nearest, and how near. There is none if the tree's meaning is missing, or
    /// is more than a function of its operands and of memory.
    pub nearest: Option<String>,
}

/// One kind of search.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Conversions, constants and operators that take at most one instruction.
    Short,
    /// Longer code for the operators that had no cover, and have no rule of IR to fall back on.
    Long,
    /// Longer code for all operators that had no cover, and for any tree that still has none.
    Rest,
    /// Patterns of two operators, under those that had no cover, that one instruction computes.
    Fused,
    /// Cheaper bodies for the description's rules.
    Cheaper,
    /// Patterns of this many operators that one unused instruction computes.
    Unused(usize),
}

impl Stage {
    const COVERING: [Self; 4] = [Self::Short, Self::Long, Self::Rest, Self::Fused];
    const IMPROVING: [Self; 4] = [
        Self::Cheaper,
        Self::Unused(1),
        Self::Unused(2),
        Self::Unused(3),
    ];

    /// How often the stage may run, since a proof can fail and a new rule can open a way to others.
    /// Coverage is worth more attempts than speed is.
    fn rounds(self) -> usize {
        match self {
            Self::Short | Self::Long | Self::Rest => 8,
            _ => 2,
        }
    }
}

/// A profile of the description, with what its searches need.
struct Subject<'m> {
    /// The profile as the description has it, with no suggested rule.
    profile: &'m Profile,
    target: Target<'m>,
    memory: Memory,
    /// The instructions of the profiles before this one, whose patterns have been looked for.
    inherited: BTreeSet<FormId>,
}

/// Finds rules for the trees that have no cover in the description `text`, which stands for the
/// file at `path`. With `better`, it also looks for cheaper rules and for uses of unused
/// instructions.
pub fn suggest(
    path: &Path,
    text: &str,
    options: &Options<'_>,
    better: bool,
) -> Result<Suggestions, Box<Failure>> {
    let (description, mut profiles) = draft::read(path, text, options)?;
    // A profile with few features comes first, since its rules serve the others too.
    profiles.reverse();
    let model = &description.model;
    let mut subjects = subjects(model, &profiles, better);
    let mut draft = Draft::new((path, text, options), model, &profiles);
    let improving = if better { &Stage::IMPROVING[..] } else { &[] };
    for &stage in Stage::COVERING.iter().chain(improving) {
        let mut again = None;
        for _ in 0..stage.rounds() {
            let mut found = Vec::new();
            for subject in &mut subjects {
                found.extend(subject.search(stage, again.as_ref(), &draft, &found));
            }
            let (kept, refused) = draft.add(found)?;
            if refused.is_empty() && (kept == 0 || stage != Stage::Rest) {
                break;
            }
            again = (stage != Stage::Rest).then_some(refused);
        }
    }
    let missing = subjects.iter().flat_map(|it| it.missing(&draft));
    let missing = IndexMap::<_, _>::from_iter(missing.map(|it| (it.tree.clone(), it)));
    Ok(Suggestions {
        missing: missing.into_values().collect(),
        source: text::listing(draft.winners()),
    })
}

/// The `profiles` that have a tree with no cover, or with `all`, each of them.
fn subjects<'m>(model: &'m Model, profiles: &'m [Profile], all: bool) -> Vec<Subject<'m>> {
    let mut subjects: Vec<Subject> = Vec::new();
    for profile in profiles.iter().filter(|it| all || !it.uncovered.is_empty()) {
        // What was found for registers of another width does not serve this profile.
        let earlier = subjects.iter().filter(|it| {
            let mut both = it.profile.present.iter().zip(&profile.present);
            both.all(|(theirs, own)| theirs <= own)
        });
        let earlier = earlier.flat_map(|it| &it.target.instructions);
        subjects.push(Subject {
            profile,
            target: Target::new(model, profile),
            memory: Memory::default(),
            inherited: earlier.map(|it| it.form).collect(),
        });
    }
    subjects
}

impl Subject<'_> {
    /// The trees that have no cover in `draft`.
    fn missing(&self, draft: &Draft) -> Vec<Missing> {
        let grammar = &self.target.model.rules.grammar;
        let each = draft.profile(self.profile).uncovered.iter().map(|tree| {
            let pattern = take_apart(&pattern_of(grammar, tree)).0;
            let unproved = draft.refused_body(&pattern);
            let unproved =
                unproved.map(|it| format!("{it}, which passes its tests but was not proved"));
            let home = grammar.types[grammar.type_of(&pattern)].home();
            Missing {
                tree: grammar.show(tree),
                nearest: unproved.or_else(|| self.memory.nearest.get(&(pattern, home))?.clone()),
            }
        });
        each.collect()
    }

    /// The rules of one `stage` that are cheaper than those of `draft` and those `found` so far.
    /// With `again`, only patterns under those operators are looked at.
    fn search(
        &mut self,
        stage: Stage,
        again: Option<&Roots>,
        draft: &Draft,
        found: &[(Rule, Source)],
    ) -> Vec<(Rule, Source)> {
        let (model, now) = (self.target.model, draft.profile(self.profile));
        let (grammar, is_better) = (
            &model.rules.grammar,
            matches!(stage, Stage::Cheaper | Stage::Unused(_)),
        );
        let mut costs = Costs::new(grammar, &now.productions);
        for (rule, _) in found
            .iter()
            .filter(|it| draft::is_enabled(model, self.profile, &it.0))
        {
            costs.add(rule, usize::MAX);
        }
        let priced = priced(model);
        let is_welcome = |rule: &Rule, source: &Source| {
            let forms = rule.code.forms();
            let is_direct = matches!(User::of(&rule.code), Some(User::Instruction(_)));
            let mut types = rule
                .pattern
                .leaves()
                .into_iter()
                .map(|it| grammar.type_of(it.0));
            let is_natural = is_direct && !types.any(|it| shapes::is_loose_flag(model, it));
            let is_off_topic = matches!(stage, Stage::Unused(_)) && !is_natural;
            !(draft.has_refused(source) || is_off_topic || is_better && priced.contains(&forms))
        };
        let mut search = Search {
            target: &self.target,
            costs,
            memory: &mut self.memory,
            earlier: &Vec::from_iter(draft.rules().chain(found.iter().map(|it| &it.0))),
            is_welcome: &is_welcome,
            found: Vec::new(),
        };
        let at_fault = self.profile.uncovered.iter().map(|it| it.operator);
        let at_fault = at_fault.filter(|&it| stage != Stage::Long || !has_fallback(model, it));
        let (constants, roots): (Vec<_>, Vec<_>) = BTreeSet::from_iter(at_fault)
            .into_iter()
            .partition(|&it| grammar.operators[it].kind == OperatorKind::Constant);
        let constants = Vec::from_iter(constants.iter().map(|&it| grammar.operators[it].result));
        let is_wanted = |it: &usize| again.is_none_or(|again| again.contains(&Some(*it)));
        let roots = Vec::from_iter(roots.into_iter().filter(is_wanted));
        let used = BTreeSet::from_iter(model.rules.rules.iter().flat_map(|it| &it.forms));
        let is_unused = |it: &Instruction| {
            !used.contains(&it.form)
                && !self.inherited.contains(&it.form)
                && model.form(it.form).encoding.is_some()
        };
        match stage {
            Stage::Short => {
                let operators = self
                    .profile
                    .uncovered
                    .iter()
                    .map(|it| &grammar.operators[it.operator]);
                let types = operators.flat_map(|it| it.operands.iter().chain([&it.result]));
                search.conversions(&Vec::from_iter(BTreeSet::from_iter(types.copied())));
                search.constants(&constants, Depth::Single);
                search.patterns(&roots, 1, &|_| true);
            }
            Stage::Long => {
                search.constants(&constants, Depth::Deep);
                search.sequences(&roots, &[]);
            }
            Stage::Rest => {
                search.constants(&constants, Depth::Deep);
                search.sequences(&roots, &now.uncovered);
            }
            Stage::Fused => search.patterns(&roots, 2, &is_unused),
            Stage::Cheaper => {
                let goals = improvable(model, self.profile);
                search.each(&goals, Depth::Single, u32::MAX);
                search.each(&goals, Depth::Deep, u32::MAX);
            }
            Stage::Unused(size) => {
                let all = Vec::from_iter((0..grammar.operators.len()).filter(is_wanted));
                search.patterns(&all, size, &is_unused);
            }
        }
        search.finish()
    }
}

/// Whether a rule builds `operator` from other operators.
fn has_fallback(model: &Model, operator: usize) -> bool {
    let (own, instances) = (
        &model.rules.grammar.operators[operator],
        model.rules.plans.iter().flat_map(|it| &it.instances),
    );
    let mut patterns = instances
        .filter(|it| it.body.selects())
        .flat_map(|it| &it.patterns);
    patterns.any(|pattern| match *pattern {
        Pattern::Constant { ty, .. } => own.kind == OperatorKind::Constant && ty == own.result,
        _ => root(pattern) == Some(operator),
    })
}

/// The instructions of each rule that states its cost. Its author has weighed those.
fn priced(model: &Model) -> BTreeSet<Vec<FormId>> {
    let instances = model.rules.plans.iter().flat_map(|it| &it.instances);
    let bodies = instances.filter(|it| it.cost.is_some()).map(|it| &it.body);
    bodies
        .map(|it| {
            it.numbers(Action::Emit)
                .map(|it| FormId(it as u16))
                .collect()
        })
        .collect()
}

/// The pattern and the result of each rule of `profile` that wins some tree, and that costs more
/// than one instruction.
fn improvable(model: &Model, profile: &Profile) -> Vec<(Pattern, usize)> {
    let grammar = &model.rules.grammar;
    let winners = BTreeSet::from_iter(&profile.winners)
        .into_iter()
        .map(|&it| &profile.productions[it]);
    let mut goals: Vec<(Pattern, usize)> = Vec::new();
    for production in winners.filter(|it| it.cost > 1) {
        // One order of a rule's operands stands for the others.
        let orders = grammar.orders(&production.pattern);
        if !goals
            .iter()
            .any(|it| it.1 == production.result && orders.contains(&it.0))
        {
            goals.push((production.pattern.clone(), production.result));
        }
    }
    goals
}
