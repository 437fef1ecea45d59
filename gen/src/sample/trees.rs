//! Trees that exercise a rule, for testing a description.

use crate::check::select::Profile;
use crate::model::select::constants::Constants;
use crate::model::select::grammar::{Grammar, OperatorKind, Pattern, Production, Tree};

/// How many rules deep a tree may have to go to derive a nonterminal, or to use one.
const PATIENCE: usize = 6;

/// Which member of its set a constant is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// The least member.
    Lowest,
    /// The greatest member.
    Highest,
    /// Any member; half the time, one at an end of a range or next to zero.
    Any,
}

/// Makes trees from a profile's rules.
pub struct Sampler<'a> {
    grammar: &'a Grammar,
    profile: &'a Profile,
    random: &'a mut dyn FnMut() -> u64,
}

impl<'a> Sampler<'a> {
    /// A sampler that takes its choices from the bits of `random`.
    pub fn new(
        grammar: &'a Grammar,
        profile: &'a Profile,
        random: &'a mut dyn FnMut() -> u64,
    ) -> Self {
        Self {
            grammar,
            profile,
            random,
        }
    }

    /// A tree with a cover, not always the cheapest, that uses `production`; `None` after a choice
    /// that led nowhere. The pattern's own constants are at `edge`. Its other leaves are trees of
    /// `depth` more rules, and below that as plain as they can be.
    pub fn tree(&mut self, production: &Production, edge: Edge, depth: usize) -> Option<Tree> {
        let mut tree = self.fill(&production.pattern, edge, &mut None, PATIENCE + depth)?;
        let mut result = production.result;
        for _ in 0..PATIENCE {
            if self.is_home(result) {
                return Some(tree);
            }
            let user = self.choose(|user| {
                let is_wanted = |(leaf, _): &(&Pattern, _)| {
                    matches!(leaf, Pattern::Nonterminal { nonterminal: it, .. } if *it == result)
                };
                user.pattern.leaves().iter().any(is_wanted)
            })?;
            let given = &mut Some((result, tree));
            tree = self.fill(&user.pattern, Edge::Any, given, PATIENCE)?;
            result = user.result;
        }
        None
    }

    fn below(&mut self, limit: u128) -> u64 {
        ((u128::from((self.random)()) * limit) >> 64) as u64
    }

    fn is_home(&self, nonterminal: usize) -> bool {
        self.grammar.types[self.grammar.nonterminals[nonterminal].ty].home() == nonterminal
    }

    fn choose(&mut self, suits: impl Fn(&Production) -> bool) -> Option<&'a Production> {
        let profile = self.profile;
        let winners = profile.winners.iter().map(|&it| &profile.productions[it]);
        let suited = Vec::from_iter(winners.filter(|production| suits(production)));
        let index = self.below(suited.len() as u128) as usize;
        suited.get(index).copied()
    }

    fn leaf(&self, kind: OperatorKind, ty: usize, constant: Option<i64>) -> Option<Tree> {
        let mut operators = self.grammar.operators.iter();
        Some(Tree {
            operator: operators.position(|it| it.kind == kind && it.result == ty)?,
            constant,
            operands: Vec::new(),
        })
    }

    fn member(&mut self, set: &Constants, edge: Edge) -> Option<i64> {
        let edges = set.edges();
        match edge {
            Edge::Lowest => edges.first().copied(),
            Edge::Highest => edges.last().copied(),
            Edge::Any if self.below(2) == 0 => set.nth(self.below(set.count())),
            Edge::Any => edges.get(self.below(edges.len() as u128) as usize).copied(),
        }
    }

    /// A tree that `pattern` matches, with `given` at the first leaf of its nonterminal.
    fn fill(
        &mut self,
        pattern: &Pattern,
        edge: Edge,
        given: &mut Option<(usize, Tree)>,
        depth: usize,
    ) -> Option<Tree> {
        match pattern {
            Pattern::Operator { operator, operands } => {
                let operands = operands.iter().map(|it| self.fill(it, edge, given, depth));
                Some(Tree {
                    operator: *operator,
                    constant: None,
                    operands: operands.collect::<Option<_>>()?,
                })
            }
            Pattern::Constant { ty, set, .. } => {
                let constant = self.member(set, edge)?;
                self.leaf(OperatorKind::Constant, *ty, Some(constant))
            }
            &Pattern::Nonterminal { nonterminal, .. } => {
                if let Some((_, tree)) = given.take_if(|(wanted, _)| *wanted == nonterminal) {
                    return Some(tree);
                }
                match self.choose(|production| production.result == nonterminal) {
                    Some(rule) if depth > PATIENCE || !self.is_home(nonterminal) => {
                        self.fill(&rule.pattern, Edge::Any, &mut None, depth.checked_sub(1)?)
                    }
                    _ => self.leaf(OperatorKind::Value, self.grammar.type_of(pattern), None),
                }
            }
        }
    }
}
