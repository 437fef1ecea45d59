//! Tries every pattern of a size against the code that has at most one instruction.

use std::rc::Rc;

use isagen_runtime::FormId;
use rustc_hash::FxHashSet;

use super::Search;
use crate::suggest::bank::{Bank, Depth};
use crate::suggest::formula::Work;
use crate::suggest::goal::{Code, Goal, Leaf, operators};
use crate::suggest::instructions::Instruction;
use crate::suggest::shapes::{has_numbers, is_loose_flag, leaves, shapes};

/// What takes the leaves of a pattern.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum User {
    Instruction(FormId),
    Nonterminal(usize),
}

impl User {
    /// What `code` is, if it takes only leaves, each of those once.
    pub fn of(code: &Code) -> Option<Self> {
        let leaves = code.arguments().iter().map(|argument| match &**argument {
            Code::Half { pair: one, .. } | Code::View { whole: one, .. } => one,
            _ => argument,
        });
        let mut seen = FxHashSet::default();
        let is_leaf = |it: &Rc<Code>| matches!(**it, Code::Field(..) | Code::Derived { .. });
        let is_direct = leaves.clone().all(|it| is_leaf(it) && seen.insert(it));
        match *code {
            Code::Apply(form, _) if is_direct => Some(Self::Instruction(form)),
            Code::Fields(nonterminal, _) if is_direct => Some(Self::Nonterminal(nonterminal)),
            _ => None,
        }
    }
}

impl Search<'_, '_> {
    /// Looks for the patterns of `size` operators under one of `roots` that one of the instructions
    /// that are `allowed` computes, or that need none.
    pub fn patterns(
        &mut self,
        roots: &[usize],
        size: usize,
        allowed: &dyn Fn(&Instruction) -> bool,
    ) {
        let (target, grammar, taken) = (
            self.target,
            &self.target.model.rules.grammar,
            self.taken(size),
        );
        let depth = if size == 1 {
            Depth::Single
        } else {
            Depth::Direct
        };
        let allowed =
            |it: &Instruction| allowed(it) && !taken.contains(&User::Instruction(it.form));
        let returns = Vec::from_iter((0..grammar.nonterminals.len()).map(|it| self.returns(it)));
        let results =
            Vec::from_iter((0..grammar.types.len()).map(|ty| self.results(ty, size, &taken)));
        for ((types, demand), shapes) in &shapes(&target.ir, size, roots) {
            let is_of_use =
                |it: &Instruction| (it.reach, it.formula.work) == *demand && allowed(it);
            if size > 2 && !target.instructions.iter().any(is_of_use) {
                continue;
            }
            // Only plain arithmetic on addresses is tried as an addressing mode.
            let is_address = |ty| demand.1 == Work::default() && types.iter().all(|&it| it == ty);
            for leaves in &leaves(&target.ir, (types, demand.0), size) {
                // Costs would drift apart if values could stay where they have no way home from.
                let is_stranded = leaves
                    .iter()
                    .any(|it| matches!(*it, Leaf::Held(it) if !returns[it]));
                let (mut bank, new) = (None, || {
                    Bank::new(target, (leaves, *demand), depth, &allowed)
                });
                for (shape, ty) in shapes.iter().map(|it| (it, grammar.type_of(it))) {
                    let suits = |&&result: &&usize| {
                        (returns[result] || !is_stranded)
                            && (result == grammar.types[ty].home()
                                || leaves.len() < 3
                                || has_numbers(&target.ir, result))
                            && (size == 1 || !has_numbers(&target.ir, result) || is_address(ty))
                    };
                    for &result in results[ty].iter().filter(suits) {
                        let goal = Goal {
                            shape,
                            leaves,
                            result,
                        };
                        if size > 1 || self.bound(goal) > 0 {
                            self.attempt(bank.get_or_insert_with(new), goal, u32::MAX);
                        }
                    }
                }
            }
        }
    }

    /// What takes a pattern of fewer than `size` operators directly, if `size` is several. A
    /// larger pattern for such a user would be algebra, which is an optimiser's job.
    fn taken(&self, size: usize) -> FxHashSet<User> {
        if size == 1 {
            return FxHashSet::default();
        }
        let model = self.target.model;
        let smaller = self.earlier.iter().filter(|rule| {
            let leaves = rule.pattern.leaves().into_iter();
            let mut types = leaves.map(|it| model.rules.grammar.type_of(it.0));
            operators(&rule.pattern) < size && !types.any(|it| is_loose_flag(model, it))
        });
        let known = self
            .memory
            .computes
            .iter()
            .filter(|it| *it.1 < size)
            .map(|it| *it.0);
        smaller
            .filter_map(|it| User::of(&it.code))
            .chain(known)
            .collect()
    }

    /// The nonterminals of `ty` that patterns of `size` operators are tried for.
    fn results(&self, ty: usize, size: usize, taken: &FxHashSet<User>) -> Vec<usize> {
        let (ir, ty) = (&self.target.ir, &self.target.model.rules.grammar.types[ty]);
        let suits = |&it: &usize| match has_numbers(ir, it) {
            _ if !ir.knows(it) => false,
            _ if size == 1 || it == ty.home() => true,
            true => size == 2 && !taken.contains(&User::Nonterminal(it)),
            false => ir.is_exact_flag(it),
        };
        ty.nonterminals.iter().copied().filter(suits).collect()
    }

    /// Whether rules convert both ways between `nonterminal` and its type's home.
    fn returns(&self, nonterminal: usize) -> bool {
        let grammar = &self.target.model.rules.grammar;
        let home = grammar.types[grammar.nonterminals[nonterminal].ty].home();
        let converts = |from, to| self.costs.cover(&Leaf::Held(from).pattern(0), to).is_some();
        converts(home, nonterminal) && converts(nonterminal, home)
    }
}
