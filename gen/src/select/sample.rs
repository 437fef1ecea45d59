//! Trees that exercise a rule, for testing a description.

use super::Profile;
use super::grammar::{Grammar, OperatorKind, Pattern, Production, Tree};

/// How many rules deep a tree may have to go to derive a nonterminal, or to use one.
const PATIENCE: usize = 6;

/// Makes trees from a profile's rules.
pub struct Sampler<'a> {
    grammar: &'a Grammar,
    profile: &'a Profile,
    below: &'a mut dyn FnMut(usize) -> usize,
}

impl<'a> Sampler<'a> {
    /// A sampler that chooses by `below`, which gives a number less than its argument.
    pub fn new(
        grammar: &'a Grammar,
        profile: &'a Profile,
        below: &'a mut dyn FnMut(usize) -> usize,
    ) -> Self {
        Self {
            grammar,
            profile,
            below,
        }
    }

    /// A tree with a cover, not always the cheapest, that uses `production`; `None` after a choice
    /// that led nowhere. Constants are at the edges of their sets. The leaves of the pattern are
    /// trees of `depth` more rules, and then as plain as they can be.
    pub fn tree(&mut self, production: &Production, depth: usize) -> Option<Tree> {
        let mut tree = self.fill(&production.pattern, &mut None, PATIENCE + depth)?;
        let mut result = production.result;
        for _ in 0..PATIENCE {
            if self.is_home(result) {
                return Some(tree);
            }
            let user = self.choose(|user| {
                let is_wanted = |(leaf, _): &(&Pattern, _)| {
                    matches!(leaf, Pattern::Nonterminal { nonterminal, .. } if *nonterminal == result)
                };
                user.pattern.leaves().iter().any(is_wanted)
            })?;
            (tree, result) = (
                self.fill(&user.pattern, &mut Some((result, tree)), PATIENCE)?,
                user.result,
            );
        }
        None
    }

    fn is_home(&self, nonterminal: usize) -> bool {
        self.grammar.types[self.grammar.nonterminals[nonterminal].ty].home() == nonterminal
    }

    fn choose(&mut self, suits: impl Fn(&Production) -> bool) -> Option<&'a Production> {
        let winners = self
            .profile
            .winners
            .iter()
            .map(|&index| &self.profile.productions[index]);
        let suited: Vec<_> = winners.filter(|production| suits(production)).collect();
        (!suited.is_empty()).then(|| suited[(self.below)(suited.len())])
    }

    fn leaf(&self, kind: OperatorKind, ty: usize, constant: Option<i64>) -> Option<Tree> {
        let operator = self
            .grammar
            .operators
            .iter()
            .position(|it| it.kind == kind && it.result == ty)?;
        Some(Tree {
            operator,
            constant,
            operands: Vec::new(),
        })
    }

    /// A tree that `pattern` matches, with `given` at the first leaf of its nonterminal.
    fn fill(
        &mut self,
        pattern: &Pattern,
        given: &mut Option<(usize, Tree)>,
        depth: usize,
    ) -> Option<Tree> {
        match *pattern {
            Pattern::Operator {
                operator,
                ref operands,
            } => {
                let operands = operands
                    .iter()
                    .map(|operand| self.fill(operand, given, depth));
                Some(Tree {
                    operator,
                    constant: None,
                    operands: operands.collect::<Option<_>>()?,
                })
            }
            Pattern::Constant { ty, ref set, .. } => {
                let edges = set.edges();
                let constant = edges[(self.below)(edges.len())];
                self.leaf(OperatorKind::Constant, ty, Some(constant))
            }
            Pattern::Nonterminal { nonterminal, .. } => {
                if let Some((_, tree)) = given.take_if(|(wanted, _)| *wanted == nonterminal) {
                    return Some(tree);
                }
                let is_deep = depth > PATIENCE;
                match self.choose(|production| production.result == nonterminal) {
                    Some(production) if is_deep || !self.is_home(nonterminal) => {
                        self.fill(&production.pattern, &mut None, depth.checked_sub(1)?)
                    }
                    _ => self.leaf(OperatorKind::Value, self.grammar.type_of(pattern), None),
                }
            }
        }
    }
}
