//! Finds the code in a bank that is right for a goal, and makes a rule of the best.

use std::collections::BTreeMap;
use std::rc::Rc;

use isagen_gen::select::{Holder, Pattern};
use rustc_hash::FxHashSet;

use super::{Search, User};
use crate::suggest::MAX_LENGTH;
use crate::suggest::backward::Backward;
use crate::suggest::bank::Bank;
use crate::suggest::formula::Reach;
use crate::suggest::goal::{Code, Goal, Leaf, Rule, operators, root};
use crate::suggest::ir::Known;
use crate::suggest::shapes::is_loose_flag;
use crate::suggest::target::LEAST_CASES;
use crate::suggest::text::Source;
use crate::suggest::widen::{widen, widest_rule};

/// The test inputs that a match has to pass before it is widened.
const CASES: usize = 200;
/// The most matches for one goal that are tested, and that are widened.
const MAX_TESTED: usize = 2_000;
const MAX_WIDENED: usize = 12;

impl Search<'_, '_> {
    /// The code in `bank` that may be right for `goal`.
    fn matches(&self, bank: &Bank, goal: Goal) -> Vec<Rc<Code>> {
        let code = |&it: &usize| bank.entries[it].code.clone();
        let fields = self.target.ir.holders(goal.result);
        let is_right = |code: &Rc<Code>| {
            let mut verdicts = bank
                .cases
                .iter()
                .filter_map(|it| self.target.is_right(code, goal, it));
            verdicts.all(|it| it)
        };
        if fields.len() <= 1 {
            let found = bank.matching(fields.first().copied(), known(bank, goal));
            return found
                .iter()
                .map(code)
                .filter(is_right)
                .take(MAX_TESTED)
                .collect();
        }
        let flags = self.target.ir.flags.iter();
        let setters = Vec::from_iter(flags.flat_map(|it| bank.singles(it.class)));
        let lists = bank.calls(fields, &setters).into_iter();
        let lists =
            lists.map(|it| Rc::new(Code::Fields(goal.result, it.iter().map(code).collect())));
        lists.filter(is_right).collect()
    }

    /// Suggests the best rule for `goal` from `bank`, if one costs less than `limit` and than what
    /// the goal costs so far.
    pub(super) fn attempt(&mut self, bank: &Bank, goal: Goal, limit: u32) -> bool {
        let mut matches = self.matches(bank, goal);
        if matches.is_empty() || is_degenerate(bank, goal, goal.shape) {
            return false;
        }
        let (model, size, computes) = (
            self.target.model,
            operators(goal.shape),
            &mut self.memory.computes,
        );
        let is_loose = |it: &Leaf| is_loose_flag(model, it.ty(&model.rules.grammar));
        if goal.leaves.iter().any(|it| it.number().is_some()) {
            // What computes a pattern with no constant needs none with one.
            matches
                .retain(|it| size < 2 || User::of(it).is_none_or(|it| !computes.contains_key(&it)));
        } else if !goal.leaves.iter().any(is_loose) {
            for user in matches.iter().filter_map(|it| User::of(it)) {
                computes.entry(user).or_insert(size);
            }
        }
        self.choose(goal, matches, limit)
    }

    /// Suggests a rule for `goal` that `backward` finds, if it costs less than `limit` and than
    /// what the goal costs so far.
    pub(super) fn attempt_backward(
        &mut self,
        bank: &Bank,
        backward: &Backward,
        goal: Goal,
        limit: u32,
    ) -> bool {
        let [Holder::Registers(class)] = self.target.ir.holders(goal.result)[..] else {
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

    /// Suggests the best of `matches` that passes more tests: the cheapest, and then the one that
    /// is right for the most constants.
    fn choose(&mut self, goal: Goal, matches: Vec<Rc<Code>>, limit: u32) -> bool {
        let (target, bound) = (self.target, self.bound(goal).min(limit));
        let (grammar, mut by_cost) = (&target.model.rules.grammar, BTreeMap::<u32, Vec<_>>::new());
        // An operator that gives its operand in the same type is there to move it within its home.
        let ty = grammar.type_of(goal.shape);
        let is_identity = root(goal.shape).is_some_and(|it| target.ir.is_identity(it));
        let (is_copy, home) = (
            is_identity && goal.leaves[0].ty(grammar) == ty,
            grammar.types[ty].home(),
        );
        if is_copy && (goal.leaves != [Leaf::Held(home)] || goal.result != home) {
            return false;
        }
        for code in matches {
            let cost = target.cost(&code, goal.leaves);
            if let Some(cost) = cost.filter(|&it| it < bound && (it > 0 || !is_copy)) {
                by_cost.entry(cost).or_default().push(code);
            }
        }
        let source = |rule: &Rule| Source::new(target, rule);
        let best = by_cost.into_iter().find_map(|(cost, mut codes)| {
            codes.sort_by_cached_key(|it| padding(it, goal));
            let right = codes
                .into_iter()
                .filter(|it| target.passes(it, goal, CASES));
            let rules = right.filter_map(|it| widen(target, goal, &it, cost));
            let welcome = rules.filter(|it| (self.is_welcome)(it, &source(it)));
            let has_constant = goal.leaves.iter().any(|it| it.number().is_some());
            widest_rule(welcome.take(if has_constant { MAX_WIDENED } else { 1 }))
        });
        let Some(rule) = best else { return false };

        self.costs.add(&rule, self.found.len());
        self.found.push((rule.clone(), source(&rule)));
        true
    }

    /// The code in `bank` that is right for `goal` on the most test inputs, and on how many.
    pub(super) fn nearest(&self, bank: &Bank, goal: Goal) -> Option<String> {
        let (target, known) = (self.target, Vec::from_iter(known(bank, goal)));
        let holders = target.ir.holders(goal.result);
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
        let body = Source::new(target, &rule).body();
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
    let (arguments, has_constant) = (
        code.arguments(),
        goal.leaves.iter().any(|it| it.number().is_some()),
    );
    let fills = |(index, argument): &(usize, &Rc<Code>)| match ***argument {
        Code::Number(_) => !has_constant,
        Code::Register(_) => true,
        _ => arguments[..*index].contains(argument),
    };
    arguments.iter().enumerate().filter(fills).count()
}

/// What is known of the result of `goal` for each test input of `bank` that it has a meaning for.
fn known<'a>(bank: &'a Bank, goal: Goal<'a>) -> impl Iterator<Item = (usize, Known)> + 'a {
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
