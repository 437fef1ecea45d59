//! Widens code that is right for one value of each constant to a rule for as many as it can.

use indexmap::IndexSet;
use isagen_gen::model::Model;
use isagen_gen::select::{Constants, Pattern, product};
use rustc_hash::FxHashSet;

use super::constants::{Derivations, widest};
use super::goal::{Code, Goal, Leaf, Rule, operators, typical, with_leaves};
use super::target::Target;

/// The test inputs for each value of a constant that is tried.
const CASES: usize = 24;
/// The most ways in which the numbers of some code are derived from the constants.
const MAX_SPELLINGS: usize = 48;
/// A range that does not reach zero is worth a rule only within this distance of it.
const MAX_NEAR: i64 = 128;

/// The rule for the most constants that `code` gives, which is right for `goal` at this `cost`.
pub fn widen(target: &Target, goal: Goal, code: &Code, cost: u32) -> Option<Rule> {
    let numbers =
        IndexSet::<_>::from_iter(code.nodes().into_iter().filter_map(|node| match node {
            Code::Number(number) => Some(*number),
            _ => None,
        }));
    let spellings = Vec::from_iter(numbers.iter().map(|&it| spellings(target, goal, it)));
    let choices = product(spellings.iter().map(Vec::as_slice), MAX_SPELLINGS).into_iter();
    widest_rule(choices.filter_map(|choice| {
        let code = code.with_numbers(&|it| choice[numbers.get_index_of(&it).unwrap_or(0)].clone());
        let mut leaves = Vec::new();
        for (index, &leaf) in goal.leaves.iter().enumerate() {
            leaves.push(match leaf {
                Leaf::Held(_) => leaf.pattern(index),
                Leaf::Constant(ty, _) => {
                    let set = set_of(target, goal, index, &code, cost)?;
                    let is_worth = is_worth_a_rule(target, goal, index, &set, &choice);
                    is_worth.then_some(Pattern::Constant {
                        ty,
                        set,
                        leaf: Some(index),
                    })?
                }
            });
        }
        let pattern = with_leaves(goal.shape, &mut |index, _| leaves[index].clone());
        Some(Rule {
            pattern,
            result: goal.result,
            code,
            cost,
        })
    }))
}

/// The ways to write `number` in a rule for `goal`, simplest first.
fn spellings(target: &Target, goal: Goal, number: i64) -> Vec<Code> {
    let mut spellings = vec![Code::Number(number)];
    for (leaf, seed) in goal
        .leaves
        .iter()
        .enumerate()
        .filter_map(|it| Some((it.0, it.1.number()?)))
    {
        let derived = target
            .derivations
            .of(seed, goal.leaves.len() == 1)
            .filter(|it| it.1 == number);
        spellings.extend(derived.map(|it| Code::Derived {
            derivation: it.0,
            leaf,
        }));
    }
    // With several operators, an instruction's number has to come from the pattern.
    spellings.split_off(usize::from(operators(goal.shape) > 1))
}

/// Whether a person would write a rule with `set` at `leaf`, whose body has these `numbers`. Most
/// that are right are accidents of arithmetic, which no program has.
fn is_worth_a_rule(
    target: &Target,
    goal: Goal,
    leaf: usize,
    set: &Constants,
    numbers: &[Code],
) -> bool {
    let (model, size, own) = (target.model, operators(goal.shape), goal.leaves[leaf]);
    let derivations = numbers.iter().filter_map(|number| match *number {
        Code::Derived {
            derivation,
            leaf: from,
        } if from == leaf => Some(derivation),
        _ => None,
    });
    let ty = own.ty(&model.rules.grammar);
    let near_zero = Constants::range(-MAX_NEAR, MAX_NEAR);
    let is_remote = set.outside(&near_zero).is_some() && !(-1..=1).any(|it| set.contains(it));
    let varies = |derivation| {
        let members = set.edges().into_iter().chain(typical(set));
        FxHashSet::from_iter(members.map(|it| target.derivations.value(derivation, it))).len() > 1
    };
    match derivations.clone().next() {
        None if set.count() == 1 => is_notable(model, goal, leaf, numbers.is_empty()),
        _ if is_remote && !named(model, ty).contains(set) => false,
        _ if !derivations.clone().all(varies) => false,
        None => size == 0,
        _ if derivations.clone().all(|it| it == Derivations::SAME) => true,
        Some(_) => size < 2 || named(model, ty).contains(set),
    }
}

/// Whether programs often have the one constant of `goal` at `leaf` there. Masks and counts matter
/// only where the code `is_special` to them, and so has no number.
fn is_notable(model: &Model, goal: Goal, leaf: usize, is_special: bool) -> bool {
    let path = &goal.shape.leaves()[leaf].1;
    let is_first = path.last() == Some(&0);
    match goal.leaves[leaf] {
        Leaf::Constant(ty, _) if model.rules.meanings.widths[ty] == 1 => true,
        Leaf::Constant(_, 0) => true,
        Leaf::Constant(_, 1) if path.is_empty() || path.len() > 1 => true,
        _ if is_first => false,
        Leaf::Constant(_, -1) => true,
        Leaf::Constant(_, 1..=3) => {
            (is_special || goal.leaves[leaf].number() == Some(1)) && operators(goal.shape) > 1
        }
        Leaf::Constant(_, 32 | 0xff | 0xffff) => is_special || operators(goal.shape) > 1,
        _ => false,
    }
}

/// The description's sets of constants, as those of `ty`.
fn named(model: &Model, ty: usize) -> Vec<Constants> {
    let bounds = model.rules.grammar.types[ty].constants.unwrap_or_default();
    let mut named = Vec::from_iter(model.rules.constants.values().map(|it| it.of_type(bounds)));
    named.sort();
    named
}

/// The first of the `rules` that match the most constants.
pub fn widest_rule(rules: impl Iterator<Item = Rule>) -> Option<Rule> {
    rules.min_by_key(|rule| {
        let counts = rule.pattern.leaves().into_iter().map(|leaf| match leaf.0 {
            Pattern::Constant { set, .. } => set.count(),
            _ => 1,
        });
        std::cmp::Reverse(counts.fold(1, u128::saturating_mul))
    })
}

/// The constants that can stand at `leaf` while the other leaves stay, if one stands there.
fn set_of(target: &Target, goal: Goal, leaf: usize, code: &Code, cost: u32) -> Option<Constants> {
    let (Leaf::Constant(ty, seed), rules) = (goal.leaves[leaf], &target.model.rules) else {
        return None;
    };
    let (bounds, mut leaves) = (rules.grammar.types[ty].constants?, goal.leaves.to_vec());
    Some(widest(
        seed,
        bounds,
        &named(target.model, ty),
        &mut |number| {
            leaves[leaf] = Leaf::Constant(ty, number);
            let leaves = &leaves[..];
            target.cost(code, leaves).is_some_and(|it| it <= cost)
                && target.passes(code, Goal { leaves, ..goal }, CASES)
        },
    ))
}
