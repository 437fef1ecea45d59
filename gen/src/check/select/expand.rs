//! Turns rules whose bodies hold IR into rules of instructions alone.
//!
//! The IR in a body is selected here, once, so legalisation costs nothing at run time and its price
//! is known to the automaton. Bodies may need each other, so all are selected again until none gets
//! cheaper. One that only a cycle could finish never gets a price, and is left out.

use isagen_runtime::tables::select::Action;
use rustc_hash::FxHashMap;

use crate::model::select::body::{Body, IrTree, Operand, Step};
use crate::model::select::grammar::{Grammar, Pattern, Production};
use crate::model::select::{Instance, Rules};

/// What a library call costs, in instructions.
const CALL_COST: u32 = 10;
/// The most steps that a rule may come to.
const MAX_STEPS: usize = 1_000;
/// The most that the IR in a body may cost.
const MAX_COST: u32 = 5_000;

/// A body with no IR left in it.
#[derive(Clone)]
pub(super) struct Expanded {
    pub body: Body,
    /// The cost of the body's steps.
    pub cost: u32,
}

/// The expansion of each instance that has one.
pub(super) fn expand(rules: &Rules, instances: &[&Instance]) -> Vec<Option<Expanded>> {
    let grammar = &rules.grammar;
    let mut expander = Expander {
        rules,
        grammar,
        instances,
        by_root: vec![Vec::new(); grammar.operators.len()],
        by_type: vec![Vec::new(); grammar.types.len()],
        done: vec![None; instances.len()],
    };
    for (index, instance) in instances.iter().enumerate() {
        for pattern in &instance.patterns {
            match pattern {
                Pattern::Operator { operator, .. } => {
                    expander.by_root[*operator].push((index, pattern))
                }
                leaf => expander.by_type[grammar.type_of(leaf)].push((index, pattern)),
            }
        }
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, instance) in instances.iter().enumerate() {
            if expander.done[index].is_some() && !instance.body.selects() {
                continue;
            }
            let known = expander.done[index].as_ref().map_or(u32::MAX, |it| it.cost);
            if let Some(cheaper) = expander.body(&instance.body).filter(|it| it.cost < known) {
                (expander.done[index], changed) = (Some(cheaper), true);
            }
        }
    }
    expander.done
}

/// The productions of the instances that have an expansion, in the same order.
pub(super) fn productions(
    instances: &[&Instance],
    expanded: &[Option<Expanded>],
) -> Vec<Production> {
    let mut productions = Vec::new();
    for (body, (instance, expanded)) in instances.iter().zip(expanded).enumerate() {
        let Some(expanded) = expanded else { continue };
        productions.extend(instance.patterns.iter().map(|pattern| Production {
            rule: instance.rule,
            pattern: pattern.clone(),
            result: instance.result,
            cost: instance.cost.unwrap_or(expanded.cost),
            body,
        }));
    }
    productions
}

/// Selects the IR in bodies, by dynamic programming over the rules that are expanded so far.
struct Expander<'a> {
    rules: &'a Rules,
    grammar: &'a Grammar,
    instances: &'a [&'a Instance],
    /// The patterns that start with each operator.
    by_root: Vec<Vec<(usize, &'a Pattern)>>,
    /// The patterns that are one leaf, by its type.
    by_type: Vec<Vec<(usize, &'a Pattern)>>,
    /// The cheapest expansion so far of each instance.
    done: Vec<Option<Expanded>>,
}

/// A tree of IR, with the cheapest way to each nonterminal that derives it.
struct Labelled<'a> {
    term: &'a IrTree,
    operands: Vec<Labelled<'a>>,
    best: FxHashMap<usize, Derivation<'a>>,
}

/// A cost, and the instance and pattern that give it; none for a value that is already held.
type Derivation<'a> = (u32, Option<(usize, &'a Pattern)>);

impl Labelled<'_> {
    /// The cost of the leaves of `pattern`, if it matches here.
    fn cost(&self, pattern: &Pattern) -> Option<u32> {
        match (pattern, self.term) {
            (Pattern::Nonterminal { nonterminal, .. }, _) => Some(self.best.get(nonterminal)?.0),
            (Pattern::Constant { set, .. }, IrTree::Constant(_, values, _)) => {
                values.outside(set).is_none().then_some(0)
            }
            (Pattern::Operator { operator, operands }, IrTree::Operator(root, _))
                if operator == root =>
            {
                let pairs = self.operands.iter().zip(operands);
                pairs.map(|(term, pattern)| term.cost(pattern)).sum()
            }
            _ => None,
        }
    }
}

impl<'a> Expander<'a> {
    /// `body` with its IR selected, if every tree in it has a cover so far.
    fn body(&self, body: &'a Body) -> Option<Expanded> {
        let mut out = Body {
            inputs: body.inputs,
            needs: body.needs.clone(),
            ..Body::default()
        };
        let mut slots = out.take(body.inputs);
        let mut cost =
            body.count(Action::Emit) as u32 + body.count(Action::Call) as u32 * CALL_COST;
        for step in &body.steps {
            out.copy(step, &mut slots);
            if let Step::Select(term) = step {
                let labelled = self.label(term);
                let home = self.grammar.types[self.type_of(term)].home();
                cost = Some(cost + labelled.best.get(&home)?.0).filter(|&it| it <= MAX_COST)?;
                slots.extend(self.reduce(&labelled, home, &slots, &mut out)?);
            }
        }
        out.results = body.results.iter().map(|it| it.renamed(&slots)).collect();
        out.needs.sort_unstable();
        out.needs.dedup();
        Some(Expanded { body: out, cost })
    }

    fn type_of(&self, term: &IrTree) -> usize {
        match *term {
            IrTree::Held(ty, _) | IrTree::Constant(ty, ..) => ty,
            IrTree::Operator(operator, _) => self.grammar.operators[operator].result,
        }
    }

    fn label(&self, term: &'a IrTree) -> Labelled<'a> {
        let ty = self.type_of(term);
        let mut labelled = Labelled {
            term,
            operands: Vec::new(),
            best: FxHashMap::default(),
        };
        match term {
            IrTree::Held(..) => {
                _ = labelled
                    .best
                    .insert(self.grammar.types[ty].home(), (0, None))
            }
            IrTree::Constant(..) => {}
            IrTree::Operator(operator, operands) => {
                labelled.operands = operands.iter().map(|operand| self.label(operand)).collect();
                self.apply(&self.by_root[*operator], &mut labelled);
            }
        }
        while self.apply(&self.by_type[ty], &mut labelled) {}
        labelled
    }

    /// Tries `patterns` on a node, and says whether any was an improvement.
    fn apply(&self, patterns: &[(usize, &'a Pattern)], node: &mut Labelled<'a>) -> bool {
        let mut improved = false;
        for &(index, pattern) in patterns {
            let (instance, Some(expanded)) = (&self.instances[index], &self.done[index]) else {
                continue;
            };
            let Some(leaves) = node.cost(pattern) else {
                continue;
            };
            let cost = leaves + instance.cost.unwrap_or(expanded.cost);
            if node.best.get(&instance.result).is_none_or(|it| cost < it.0) {
                let derivation = (cost, Some((index, pattern)));
                node.best.insert(instance.result, derivation);
                improved = true;
            }
        }
        improved
    }

    /// Appends the steps that derive `nonterminal` at `node` to `out`, and gives its fields.
    fn reduce(
        &self,
        node: &Labelled<'a>,
        nonterminal: usize,
        outer: &[Operand],
        out: &mut Body,
    ) -> Option<Vec<Operand>> {
        let Some((index, pattern)) = node.best.get(&nonterminal)?.1 else {
            let IrTree::Held(_, fields) = node.term else {
                return None;
            };
            return Some(fields.iter().map(|field| field.renamed(outer)).collect());
        };
        let leaves = pattern.leaves();
        let mut fields = vec![Vec::new(); leaves.len()];
        for position in self.rules.leaf_order(pattern) {
            let (leaf, path) = &leaves[position];
            let node = path.iter().fold(node, |node, &index| &node.operands[index]);
            fields[position] = match (leaf, node.term) {
                (Pattern::Nonterminal { nonterminal, .. }, _) => {
                    self.reduce(node, *nonterminal, outer, out)?
                }
                (_, IrTree::Constant(_, _, value)) => vec![value.renamed(outer)],
                _ => return None,
            };
        }
        let mut slots = fields.concat();
        let body = &self.done[index].as_ref()?.body;
        body.steps.iter().for_each(|it| out.copy(it, &mut slots));
        out.needs.extend(&body.needs);
        (out.steps.len() <= MAX_STEPS)
            .then(|| body.results.iter().map(|it| it.renamed(&slots)).collect())
    }
}
