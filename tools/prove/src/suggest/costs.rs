//! What the cheapest cover of a pattern costs, by dynamic programming over some rules.

use isagen_gen::select::{Grammar, Pattern, Production};
use smallvec::SmallVec;

use super::goal::{Rule, root};

/// One order of a rule's operands.
struct Row {
    pattern: Pattern,
    result: usize,
    cost: u32,
    /// The number of the suggestion that the row comes from.
    owner: Option<usize>,
}

pub struct Costs<'m> {
    grammar: &'m Grammar,
    /// The rows that start with each operator, and then those that are one leaf.
    rows: Vec<Vec<Row>>,
}

/// A pattern with the least cost of each nonterminal that derives all its trees.
struct Labelled<'p> {
    pattern: &'p Pattern,
    operands: Vec<Labelled<'p>>,
    least: SmallVec<[(usize, u32); 4]>,
}

impl Labelled<'_> {
    fn least(&self, nonterminal: usize) -> Option<u32> {
        Some(self.least.iter().find(|it| it.0 == nonterminal)?.1)
    }

    /// The cost of the leaves of `other`, if it matches wherever this pattern does.
    fn leaves(&self, other: &Pattern) -> Option<u32> {
        use Pattern::{Constant, Nonterminal, Operator};
        match (other, self.pattern) {
            (Nonterminal { nonterminal, .. }, _) => self.least(*nonterminal),
            (
                Constant { ty, set, .. },
                Constant {
                    ty: own,
                    set: members,
                    ..
                },
            ) => (ty == own && members.outside(set).is_none()).then_some(0),
            (Operator { operator, operands }, Operator { operator: own, .. })
                if operator == own =>
            {
                self.operands
                    .iter()
                    .zip(operands)
                    .map(|(own, it)| own.leaves(it))
                    .sum()
            }
            _ => None,
        }
    }
}

impl<'m> Costs<'m> {
    pub fn new(grammar: &'m Grammar, productions: &[Production]) -> Self {
        let rows = (0..=grammar.operators.len()).map(|_| Vec::new()).collect();
        let mut costs = Self { grammar, rows };
        for it in productions {
            costs.add_row(it.pattern.clone(), it.result, it.cost, None);
        }
        costs
    }

    /// Adds `rule`, which is the suggestion with the number `owner`.
    pub fn add(&mut self, rule: &Rule, owner: usize) {
        for pattern in self.grammar.orders(&rule.pattern) {
            self.add_row(pattern, rule.result, rule.cost, Some(owner));
        }
    }

    fn add_row(&mut self, pattern: Pattern, result: usize, cost: u32, owner: Option<usize>) {
        let root = self.root(&pattern);
        self.rows[root].push(Row {
            pattern,
            result,
            cost,
            owner,
        });
    }

    fn root(&self, pattern: &Pattern) -> usize {
        root(pattern).unwrap_or(self.grammar.operators.len())
    }

    /// The least cost at which `result` is derived for all the trees of `pattern`.
    pub fn cover(&self, pattern: &Pattern, result: usize) -> Option<u32> {
        self.cover_without(pattern, result, &|_| false)
    }

    /// As [`Self::cover`], without the suggestions whose numbers are `left_out`.
    pub fn cover_without(
        &self,
        pattern: &Pattern,
        result: usize,
        left_out: &dyn Fn(usize) -> bool,
    ) -> Option<u32> {
        self.label(pattern, left_out).least(result)
    }

    fn label<'p>(&self, pattern: &'p Pattern, left_out: &dyn Fn(usize) -> bool) -> Labelled<'p> {
        let operands = pattern.operands().iter().map(|it| self.label(it, left_out));
        let mut node = Labelled {
            pattern,
            operands: operands.collect(),
            least: SmallVec::new(),
        };
        if let Pattern::Nonterminal { nonterminal, .. } = *pattern {
            node.least.push((nonterminal, 0));
        }
        let mut apply = |rows: &[Row]| {
            let mut improved = false;
            for row in rows.iter().filter(|it| !it.owner.is_some_and(left_out)) {
                let cost = node.leaves(&row.pattern).map(|it| it + row.cost);
                if let Some(cost) =
                    cost.filter(|&it| node.least(row.result).is_none_or(|old| it < old))
                {
                    node.least.retain(|it| it.0 != row.result);
                    node.least.push((row.result, cost));
                    improved = true;
                }
            }
            improved
        };
        apply(&self.rows[self.root(pattern)]);
        while apply(&self.rows[self.grammar.operators.len()]) {}
        node
    }
}
