//! Looks for the rules of one profile that are cheaper than what it has.

mod choose;
mod patterns;

use indexmap::IndexMap;
use isagen_gen::select::{Pattern, Tree};
use rustc_hash::FxHashMap;

use super::backward::Backward;
use super::bank::{Bank, Depth};
use super::constants::seeds;
use super::costs::Costs;
use super::formula::Reach;
use super::goal::{Goal, Leaf, Rule, pattern_of, take_apart, with_leaves};
use super::instructions::Instruction;
use super::shapes::{has_numbers, shapes};
use super::target::Target;
use super::text::Source;

pub use patterns::User;

/// What the searches of one profile remember.
#[derive(Default)]
pub struct Memory {
    /// For each goal that no sequence was found for, the code that came nearest.
    pub nearest: FxHashMap<(Pattern, usize), Option<String>>,
    /// The fewest operators in a pattern with no constant that each user takes directly, whether or
    /// not that was worth a rule.
    computes: FxHashMap<User, usize>,
}

pub struct Search<'a, 'm> {
    pub target: &'a Target<'m>,
    pub costs: Costs<'m>,
    pub memory: &'a mut Memory,
    /// The rules that earlier searches have suggested.
    pub earlier: &'a [&'a Rule],
    /// Whether a rule may be suggested.
    pub is_welcome: &'a dyn Fn(&Rule, &Source) -> bool,
    pub found: Vec<(Rule, Source)>,
}

impl Search<'_, '_> {
    /// Looks for the rules that convert between the nonterminals of `types`, the shortest first.
    pub fn conversions(&mut self, types: &[usize]) {
        let (ir, grammar) = (&self.target.ir, &self.target.model.rules.grammar);
        let mut goals = Vec::new();
        for own in types.iter().map(|&it| &grammar.types[it].nonterminals) {
            for &from in own
                .iter()
                .filter(|&&it| ir.knows(it) && !has_numbers(ir, it))
            {
                let results = own.iter().filter(|&&it| it != from && ir.knows(it));
                goals.extend(results.map(|&it| (Leaf::Held(from).pattern(0), it)));
            }
        }
        for limit in [1, 2] {
            self.each(&goals, Depth::Single, limit);
        }
        self.each(&goals, Depth::Deep, 3);
    }

    /// Looks for the rules that load the constants of `types`.
    pub fn constants(&mut self, types: &[usize], depth: Depth) {
        let model = self.target.model;
        let mut goals = Vec::new();
        for &ty in types {
            let own = &model.rules.grammar.types[ty];
            let results = own.nonterminals.iter().filter(|&&it| {
                it == own.home() || depth == Depth::Single && !has_numbers(&self.target.ir, it)
            });
            for &result in results {
                let seeds = seeds(model, ty, 0).into_iter();
                goals.extend(seeds.map(|it| (Leaf::Constant(ty, it).pattern(0), result)));
            }
        }
        self.each(&goals, depth, u32::MAX);
    }

    /// Looks for sequences for each of `roots` on values in their homes, and for each of `trees`.
    pub fn sequences(&mut self, roots: &[usize], trees: &[Tree]) {
        let grammar = &self.target.model.rules.grammar;
        let plain = shapes(&self.target.ir, 1, roots).into_values().flatten();
        let patterns = plain.chain(trees.iter().map(|it| pattern_of(grammar, it)));
        let home = |it: &Pattern| grammar.types[grammar.type_of(it)].home();
        let goals = Vec::from_iter(patterns.map(|it| (it.clone(), home(&it))));
        let known = self.found.len();
        self.each(&goals, Depth::Deep, u32::MAX);
        for rule in Vec::from_iter(self.found[known..].iter().map(|it| it.0.clone())) {
            self.each(
                &self.with_addressing_modes(&rule),
                Depth::Deep,
                rule.cost + 1,
            );
        }
    }

    /// The goal of `rule` with each addressing mode that one of its accesses has the operands for.
    fn with_addressing_modes(&self, rule: &Rule) -> Vec<(Pattern, usize)> {
        let (target, grammar) = (self.target, &self.target.model.rules.grammar);
        let instructions = rule
            .code
            .forms()
            .into_iter()
            .map(|it| target.instruction(it));
        let accesses = Vec::from_iter(instructions.filter(|it| it.reach > Reach::Pure));
        let mut goals = Vec::new();
        for (position, (leaf, _)) in rule.pattern.leaves().into_iter().enumerate() {
            for &mode in &grammar.types[grammar.type_of(leaf)].nonterminals {
                let fits = |it: &&Instruction| {
                    target
                        .ir
                        .holders(mode)
                        .iter()
                        .all(|holder| it.operands.contains(holder))
                };
                if has_numbers(&target.ir, mode) && accesses.iter().any(fits) {
                    let pattern =
                        with_leaves(&rule.pattern, &mut |index, own| match index == position {
                            true => Leaf::Held(mode).pattern(index),
                            false => own.clone(),
                        });
                    goals.push((pattern, rule.result));
                }
            }
        }
        goals
    }

    /// Looks for code of this `depth` for each pattern and result of `goals`, that costs less than
    /// `limit`.
    pub fn each(&mut self, goals: &[(Pattern, usize)], depth: Depth, limit: u32) {
        let (target, mut groups) = (self.target, IndexMap::<_, Vec<_>>::new());
        for (pattern, result) in goals {
            let (shape, leaves) = take_apart(pattern);
            let is_known = |it: &Leaf| !matches!(*it, Leaf::Held(it) if !target.ir.knows(it));
            if let Some(demand) = target.ir.demand(&shape)
                && leaves.iter().chain([&Leaf::Held(*result)]).all(is_known)
            {
                groups
                    .entry((leaves, demand))
                    .or_default()
                    .push((shape, *result));
            }
        }
        for ((leaves, demand), goals) in &groups {
            let goals = goals.iter().map(|(shape, result)| Goal {
                shape,
                leaves,
                result: *result,
            });
            let mut goals = Vec::from_iter(goals);
            goals.retain(|goal| {
                let key = (goal.pattern(), goal.result);
                let is_hopeless = depth == Depth::Deep && self.memory.nearest.contains_key(&key);
                !is_hopeless && self.bound(*goal).min(limit) > 2 * u32::from(depth == Depth::Deep)
            });
            if goals.is_empty() {
                continue;
            }
            let bank = Bank::new(target, (leaves, *demand), depth, &|_| true);
            let backward = Backward::new(&bank);
            for goal in goals {
                let is_found = self.attempt(&bank, goal, limit);
                if depth == Depth::Deep
                    && !self.attempt_backward(&bank, &backward, goal, limit)
                    && !is_found
                {
                    let nearest = self.nearest(&bank, goal);
                    self.memory
                        .nearest
                        .insert((goal.pattern(), goal.result), nearest);
                }
            }
        }
    }

    /// The rules that were found. Of two that give a condition in different forms for one cost, only
    /// one may have short encodings, as a comparison that fuses with a jump does. The other is left
    /// out, since the selector would not know to avoid it.
    pub fn finish(self) -> Vec<(Rule, Source)> {
        let (target, rules) = (self.target, &self.target.model.rules);
        let is_short =
            |rule: &Rule| matches!(rule.code.forms()[..], [only] if target.is_short(only));
        let all = || (self.earlier.iter().copied()).chain(self.found.iter().map(|it| &it.0));
        let is_worse = |rule: &Rule| {
            let is_better = |other: &Rule| {
                let held = Leaf::Held(other.result).pattern(0);
                (&other.pattern, other.cost) == (&rule.pattern, rule.cost)
                    && is_short(other)
                    && self.costs.cover(&held, rule.result).is_some()
            };
            rules.meanings.widths[rules.grammar.type_of(&rule.pattern)] == 1
                && rule.code.forms().len() == 1
                && !is_short(rule)
                && all().any(is_better)
        };
        let kept = self.found.iter().filter(|it| !is_worse(&it.0));
        kept.cloned().collect()
    }

    /// What `goal` costs with the rules so far.
    fn bound(&self, goal: Goal) -> u32 {
        self.costs
            .cover(&goal.pattern(), goal.result)
            .unwrap_or(u32::MAX)
    }
}
