//! Looks for the rules of one profile that are cheaper than what it has.

use std::collections::BTreeMap;
use std::rc::Rc;

use isagen_gen::select::{Holder, Pattern, Tree};
use isagen_runtime::FormId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::MAX_LENGTH;
use super::backward::Backward;
use super::bank::{Bank, Depth};
use super::constants::seeds;
use super::costs::Costs;
use super::formula::{Reach, Work};
use super::goal::{Code, Goal, Leaf, Rule, operators, pattern_of, take_apart, with_leaves};
use super::instructions::Instruction;
use super::shapes::{has_numbers, is_loose_flag, leaves, shapes};
use super::target::{LEAST_CASES, Target};
use super::text::Source;
use super::widen::{widen, widest_rule};

/// The test inputs that a match has to pass before it is widened.
const CASES: usize = 200;
/// The most matches for one goal that are tested, and that are widened.
const MAX_TESTED: usize = 2_000;
const MAX_WIDENED: usize = 12;

/// What takes the leaves of a pattern.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum User {
    Instruction(FormId),
    Nonterminal(usize),
}

impl User {
    /// What `code` is, if it takes only leaves and each of those once.
    fn of(code: &Code) -> Option<Self> {
        let arguments = code.arguments();
        let is_leaf = |it: &Rc<Code>| {
            matches!(**it, Code::Field(..) | Code::Derived { .. }) && arguments.iter().filter(|&other| other == it).count() == 1
        };
        match *code {
            _ if !arguments.iter().all(is_leaf) => None,
            Code::Apply(form, _) => Some(Self::Instruction(form)),
            Code::Fields(nonterminal, _) => Some(Self::Nonterminal(nonterminal)),
            _ => None,
        }
    }
}

/// For each goal that no sequence was found for, the code that came nearest.
pub type Nearest = FxHashMap<(Pattern, usize), Option<String>>;

pub struct Search<'a, 'm> {
    pub target: &'a Target<'m>,
    pub costs: Costs<'m>,
    pub nearest: &'a mut Nearest,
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
            self.each(&self.with_addressing_modes(&rule), Depth::Deep, rule.cost + 1);
        }
    }

    /// The goal of `rule` with each addressing mode that one of its accesses has the operands for.
    fn with_addressing_modes(&self, rule: &Rule) -> Vec<(Pattern, usize)> {
        let (target, grammar) = (self.target, &self.target.model.rules.grammar);
        let instructions = rule.code.forms().into_iter().map(|it| target.instruction(it));
        let accesses = Vec::from_iter(instructions.filter(|it| it.reach > Reach::Pure));
        let mut goals = Vec::new();
        for (position, (leaf, _)) in rule.pattern.leaves().into_iter().enumerate() {
            for &mode in &grammar.types[grammar.type_of(leaf)].nonterminals {
                let fits = |it: &&Instruction| target.holders(mode).iter().all(|holder| it.operands.contains(holder));
                if has_numbers(&target.ir, mode) && accesses.iter().any(fits) {
                    let pattern = with_leaves(&rule.pattern, &mut |index, own| match index == position {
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
        let (target, mut groups) = (self.target, indexmap::IndexMap::<_, Vec<_>>::new());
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
                let is_hopeless = depth == Depth::Deep && self.nearest.contains_key(&key);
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
                    self.nearest
                        .insert((goal.pattern(), goal.result), nearest);
                }
            }
        }
    }

    /// Looks for the patterns of `size` operators under one of `roots` that one of the instructions
    /// that are `allowed` computes, or that need none.
    pub fn patterns(&mut self, roots: &[usize], size: usize, allowed: &dyn Fn(&Instruction) -> bool) {
        let (target, grammar) = (self.target, &self.target.model.rules.grammar);
        let depth = if size == 1 { Depth::Single } else { Depth::Direct };
        // A larger pattern for what takes a small one directly would be algebra, an optimiser's job.
        let smaller = self.earlier.iter().filter(|rule| {
let mut types = rule.pattern.leaves().into_iter().map(|it| grammar.type_of(it.0));
operators(&rule.pattern) < size && !types.any(|it| is_loose_flag(target.model, it))
});
        let taken = FxHashSet::from_iter(smaller.filter_map(|it| User::of(&it.code)));
        let is_free = |user| size == 1 || !taken.contains(&user);
        let allowed = |it: &Instruction| allowed(it) && is_free(User::Instruction(it.form));
        let returns = Vec::from_iter((0..grammar.nonterminals.len()).map(|it| self.returns(it)));
        let results = Vec::from_iter(grammar.types.iter().map(|ty| {
            let suits = |&it: &usize| match has_numbers(&target.ir, it) {
                _ if size == 1 || it == ty.home() => true,
                true => size == 2 && is_free(User::Nonterminal(it)),
                false => target.ir.is_exact_flag(it),
            };
            let known = ty.nonterminals.iter().copied().filter(|&it| target.ir.knows(it));
            Vec::from_iter(known.filter(suits))
        }));
        for ((types, demand), shapes) in &shapes(&target.ir, size, roots) {
let is_of_use = |it: &Instruction| (it.reach, it.formula.work) == *demand && allowed(it);
if size > 2 && !target.instructions.iter().any(is_of_use) {
continue;
}
            for leaves in &leaves(&target.ir, (types, demand.0), size) {
                // Costs would drift apart if values could stay where they have no way home from.
                let is_stranded = leaves.iter().any(|it| matches!(*it, Leaf::Held(it) if !returns[it]));
                let mut bank = None;
                for shape in shapes {
                    let ty = grammar.type_of(shape);
                    for &result in results[ty].iter().filter(|&&it| returns[it] || !is_stranded) {
                        let goal = Goal { shape, leaves, result };
                        let is_mixed = has_numbers(&target.ir, result) && size > 1 && (demand.1 != Work::default() || types.iter().any(|&it| it != ty));
                        let is_plain = result == grammar.types[ty].home() || leaves.len() < 3;
if is_plain && !is_mixed && (size > 1 || self.bound(goal) > 0) {
                            let new = || Bank::new(target, (leaves, *demand), depth, &allowed);
                            self.attempt(bank.get_or_insert_with(new), goal, u32::MAX);
                        }
                    }
                }
            }
        }
    }

    /// Whether rules convert both ways between `nonterminal` and its type's home.
    fn returns(&self, nonterminal: usize) -> bool {
        let grammar = &self.target.model.rules.grammar;
        let home = grammar.types[grammar.nonterminals[nonterminal].ty].home();
        let converts = |from, to| self.costs.cover(&Leaf::Held(from).pattern(0), to).is_some();
        converts(home, nonterminal) && converts(nonterminal, home)
    }

    /// What `goal` costs with the rules so far.
    fn bound(&self, goal: Goal) -> u32 {
        self.costs
            .cover(&goal.pattern(), goal.result)
            .unwrap_or(u32::MAX)
    }

    /// The code in `bank` that may be right for `goal`.
    fn matches(&self, bank: &Bank, goal: Goal) -> Vec<Rc<Code>> {
        let code = |&it: &usize| bank.entries[it].code.clone();
        let fields = &self.target.model.rules.grammar.nonterminals[goal.result].fields;
        let is_right = |code: &Rc<Code>| {
            let mut verdicts = bank
                .cases
                .iter()
                .filter_map(|it| self.target.is_right(code, goal, it));
            verdicts.all(|it| it)
        };
        if fields.len() <= 1 {
            let found = bank.matching(fields.first().map(|it| it.1), known(bank, goal));
            return found.iter().map(code).filter(is_right).take(MAX_TESTED).collect();
        }
        let lists = bank.calls(&self.target.holders(goal.result), &[]).into_iter();
        let lists = lists.map(|it| Rc::new(Code::Fields(goal.result, it.iter().map(code).collect())));
        lists.filter(is_right).collect()
    }

    /// Suggests the best rule for `goal` from `bank`, if one costs less than `limit` and than what
    /// the goal costs so far.
    fn attempt(&mut self, bank: &Bank, goal: Goal, limit: u32) -> bool {
        let matches = self.matches(bank, goal);
        !matches.is_empty()
            && !is_degenerate(bank, goal, goal.shape)
            && self.choose(goal, matches, limit)
    }

    fn attempt_backward(
        &mut self,
        bank: &Bank,
        backward: &Backward,
        goal: Goal,
        limit: u32,
    ) -> bool {
        let [Holder::Registers(class)] = self.target.holders(goal.result)[..] else {
            return false;
        };
        let length = self
            .bound(goal)
            .min(limit)
            .saturating_sub(1)
            .min(MAX_LENGTH);
        let known = Vec::from_iter(known(bank, goal));
        let is_worth = length >= 2 && known.len() >= LEAST_CASES.min(bank.cases.len()).max(1);
        let found = is_worth
            .then(|| backward.find(class, &known, length))
            .flatten();
        found.is_some_and(|it| self.choose(goal, vec![it], limit))
    }

    /// Suggests the best of `matches` that passes more tests: the cheapest, and then the one that is
    /// right for the most constants.
    fn choose(&mut self, goal: Goal, matches: Vec<Rc<Code>>, limit: u32) -> bool {
        let (target, bound) = (self.target, self.bound(goal).min(limit));
        let grammar = &target.model.rules.grammar;
        // An operator that gives its operand in the same type is there to move it.
        let is_copy = matches!(*goal.shape, Pattern::Operator { operator, .. }
            if target.ir.is_identity(operator) && goal.leaves[0].ty(grammar) == grammar.type_of(goal.shape));
        let t = std::time::Instant::now(); // DBG
        let mut by_cost = BTreeMap::<u32, Vec<_>>::new();
        for code in matches {
            let cost = target.cost(&code, goal.leaves);
            if let Some(cost) = cost.filter(|&it| it < bound && (it > 0 || !is_copy)) {
                by_cost.entry(cost).or_default().push(code);
            }
        }
        if is_copy
            && (goal.leaves != [Leaf::Held(goal.result)]
                || grammar.types[grammar.type_of(goal.shape)].home() != goal.result)
        {
            return false;
        }
        let source = |rule: &Rule| Source::new(target.model, &target.derivations, rule);
        let best = by_cost.into_iter().find_map(|(cost, mut codes)| {
codes.sort_by_cached_key(|it| padding(it, goal));
            let right = codes
                .into_iter()
                .filter(|it| target.passes(it, goal, CASES));
            let rules =
                right.filter_map(|it| widen(target, goal, &it, cost));
            let welcome = rules.filter(|it| (self.is_welcome)(it, &source(it)));
            let has_constant = goal.leaves.iter().any(|it| it.number().is_some());
            widest_rule(welcome.take(if has_constant { MAX_WIDENED } else { 1 }))
        });
        if std::env::var("V").is_ok() && operators(goal.shape) > 1 && t.elapsed().as_micros() > 300 { eprintln!("DBG try {:?} {} {}", t.elapsed(), best.is_some(), source(&Rule{pattern: goal.pattern(), result: goal.result, code: Code::Number(0), cost: 0}).line()); } // DBG
        let Some(rule) = best else { return false };
        
        self.costs.add(&rule, self.found.len());
        self.found.push((rule.clone(), source(&rule)));
        true
    }

    /// The code in `bank` that is right for `goal` on the most test inputs, and on how many.
    fn nearest(&self, bank: &Bank, goal: Goal) -> Option<String> {
        let (target, known) = (self.target, Vec::from_iter(known(bank, goal)));
        let holders = target.holders(goal.result);
        let entries = bank.entries.iter().filter(|it| {
            it.length > 0 && holders.len() <= 1 && it.kind == holders.first().copied()
        });
        let (score, entry) = entries
            .rev()
            .map(|entry| {
                let wrong = known
                    .iter()
                    .map(|(case, it)| ((entry.column[*case] ^ it.bits) & it.mask).count_ones());
                let (right, bits) = wrong.fold((0, 0), |(right, bits), it| {
                    (right + usize::from(it == 0), bits + it)
                });
                ((right, std::cmp::Reverse(bits)), entry)
            })
            .max_by_key(|it| it.0)?;
        let code = Code::clone(&entry.code);
        let rule = Rule {
            pattern: goal.pattern(),
            result: goal.result,
            code,
            cost: 0,
        };
        let body = Source::new(target.model, &target.derivations, &rule).body();
        Some(format!(
            "{body}, which is right for {} of {} test inputs",
            score.0,
            known.len()
        ))
    }
}

/// How many arguments of `code` only fill an operand that `goal` has no use for: literals, constant
/// registers and repeats. A move is a better copy than a sum with 0.
fn padding(code: &Code, goal: Goal) -> usize {
    let (arguments, has_constant) = (code.arguments(), goal.leaves.iter().any(|it| it.number().is_some()));
    let fills = |(index, argument): &(usize, &Rc<Code>)| match ***argument {
        Code::Number(_) => !has_constant,
        Code::Register(_) => true,
        _ => arguments[..*index].contains(argument),
    };
    arguments.iter().enumerate().filter(fills).count()
}

/// What is known of the result of `goal` for each test input of `bank` that it has a meaning for.
fn known<'a>(
    bank: &'a Bank,
    goal: Goal<'a>,
) -> impl Iterator<Item = (usize, super::ir::Known)> + 'a {
    let ir = &bank.target.ir;
    let cases = bank.cases.iter().enumerate();
    cases.filter_map(move |(index, case)| {
        Some((index, ir.known(goal.result, ir.value(goal.shape, case)?)))
    })
}

/// Whether an operator within `shape` does nothing that an optimiser would leave: because of a
/// constant or of the operator below it, it always gives one number or one of its leaves.
fn is_degenerate(bank: &Bank, goal: Goal, shape: &Pattern) -> bool {
    let ir = &bank.target.ir;
    let leaves = Vec::from_iter(shape.leaves().into_iter().map(|it| it.0));
    let is_constant = |it: &&Pattern| match **it {
        Pattern::Nonterminal { leaf, .. } => goal.leaves[leaf].number().is_some(),
        _ => true,
    };
    if shape.operands().is_empty() || shape.size() == 1 && !leaves.iter().any(is_constant) {
        return false;
    }
    let column = |it: &Pattern| Vec::from_iter(bank.cases.iter().map(|case| ir.value(it, case)));
    let (own, grammar) = (column(shape), &ir.model.rules.grammar);
    let equals = |other: &Pattern| {
        grammar.type_of(other) == grammar.type_of(shape)
            && own
                .iter()
                .zip(column(other))
                .all(|(a, b)| a.is_none() || *a == b)
    };
    let mut is_repeat = false;
    shape.walk(&mut Vec::new(), &mut |inner, path| {
        is_repeat |= !path.is_empty() && equals(inner)
    });
    is_repeat
        || ir.demand(shape).is_some_and(|it| it.0 == Reach::Pure)
            && FxHashSet::from_iter(own.iter().flatten()).len() < 2
        || shape
            .operands()
            .iter()
            .any(|it| is_degenerate(bank, goal, it))
}
