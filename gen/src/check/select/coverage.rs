//! What the finished automaton proves: that every tree has a cover, and which rules ever win.
//!
//! Every well-typed tree ends in some state and every state is some tree's, so a claim about all
//! trees is a claim about the states.

use super::automaton::Automaton;
use crate::model::select::grammar::{Grammar, OperatorKind, Tree};

/// The smallest tree known to end in a state.
#[derive(Clone)]
struct Smallest {
    /// The number of nodes, and then a weight by which values come before constants, and constants
    /// near zero before others. The tree with the least key reads best in a message.
    key: (usize, u128),
    tree: Tree,
}

impl Smallest {
    fn new(operator: usize, constant: Option<i64>, operands: &[&Self]) -> Self {
        let own = constant.map_or(0, |value| u128::from(value.unsigned_abs()) + 1);
        let sum = |key: (_, _), it: &&Self| (key.0 + it.key.0, key.1 + it.key.1);
        let key = operands.iter().fold((1, own), sum);
        let operands = operands.iter().map(|it| it.tree.clone()).collect();
        let tree = Tree {
            operator,
            constant,
            operands,
        };
        Self { key, tree }
    }
}

/// For each operator that is at fault, the smallest tree under it that has no cover although all
/// its operands have one. The smallest come first.
pub(super) fn uncovered(grammar: &Grammar, automaton: &Automaton) -> Vec<Tree> {
    let covered = |ty: usize, state| {
        automaton
            .item(ty, state, grammar.types[ty].home())
            .is_some()
    };
    let count = |ty: usize| automaton.states[ty].items.len();
    if (0..grammar.types.len()).all(|ty| (0..count(ty)).all(|state| covered(ty, state))) {
        return Vec::new();
    }

    let mut faults: Vec<Option<Smallest>> = vec![None; grammar.operators.len()];
    let mut smallest = Vec::from_iter((0..grammar.types.len()).map(|ty| vec![None; count(ty)]));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, operator) in grammar.operators.iter().enumerate() {
            let ty = operator.result;
            for (state, found) in trees(grammar, automaton, index, &smallest) {
                let slot = match covered(ty, state) {
                    true => &mut smallest[ty][state],
                    false => &mut faults[index],
                };
                if slot.as_ref().is_none_or(|known| found.key < known.key) {
                    *slot = Some(found);
                    changed = true;
                }
            }
        }
    }
    let mut faults: Vec<Smallest> = faults.into_iter().flatten().collect();
    faults.sort_by_key(|fault| fault.key.0);
    faults.into_iter().map(|fault| fault.tree).collect()
}

/// A tree for each transition of an operator whose operands have a smallest covered tree.
fn trees(
    grammar: &Grammar,
    automaton: &Automaton,
    operator: usize,
    smallest: &[Vec<Option<Smallest>>],
) -> Vec<(usize, Smallest)> {
    let own = &grammar.operators[operator];
    let states = &automaton.states[own.result];
    let leaf = |constant| Smallest::new(operator, constant, &[]);
    match (own.kind, &automaton.tables[operator], &states.constants) {
        (OperatorKind::Value, ..) => vec![(states.value, leaf(None))],
        (OperatorKind::Constant, _, Some((partition, cells))) => {
            let cells = cells
                .iter()
                .zip(&partition.members)
                .filter(|it| it.1.is_some());
            cells
                .map(|(&state, &member)| (state, leaf(member)))
                .collect()
        }
        (_, Some(table), _) => {
            let by_view = |&projection: &usize| {
                let projection = &automaton.projections[projection];
                let mut best: Vec<Option<&Smallest>> = vec![None; projection.views.len()];
                for (&view, tree) in projection.view_of.iter().zip(&smallest[projection.ty]) {
                    best[view] = best[view].into_iter().chain(tree).min_by_key(|it| it.key);
                }
                best
            };
            let best = Vec::from_iter(table.projections.iter().map(by_view));
            let tree = |(views, state): &([usize; 3], usize)| {
                let operands = best.iter().zip(views).map(|(best, &view)| best[view]);
                let mut tree =
                    Smallest::new(operator, None, &operands.collect::<Option<Vec<_>>>()?);
                // An operator with no operands still reads worse than a leaf.
                tree.key.0 = tree.key.0.max(2);
                Some((*state, tree))
            };
            table.transitions.iter().filter_map(tree).collect()
        }
        _ => Vec::new(),
    }
}

/// The productions that are part of some tree's cheapest cover.
pub(super) fn winners(grammar: &Grammar, automaton: &Automaton) -> Vec<usize> {
    // The symbols that some cover asks of each state, and of each view of each projection.
    let mut asked: Vec<Vec<Vec<usize>>> = (grammar.types.iter().zip(&automaton.states))
        .map(|(ty, states)| vec![vec![ty.home()]; states.items.len()])
        .collect();
    let projections = automaton.projections.iter();
    let mut asked_of_view = Vec::from_iter(projections.map(|it| vec![Vec::new(); it.views.len()]));
    let mut used = vec![false; automaton.rows.len()];
    let row_of = |ty, state, symbol| automaton.item(ty, state, symbol)?.row;

    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (ty, states) in asked.iter_mut().enumerate() {
            for (state, symbols) in states.iter_mut().enumerate() {
                let mut next = 0;
                while let Some(&symbol) = symbols.get(next) {
                    next += 1;
                    if let Some(row) = row_of(ty, state, symbol) {
                        used[row] = true;
                        if automaton.rows[row].chain {
                            add(symbols, automaton.rows[row].from[0]);
                        }
                    }
                }
            }
        }
        for (operator, table) in grammar.operators.iter().zip(&automaton.tables) {
            let Some(table) = table else { continue };
            for &(views, state) in &table.transitions {
                let symbols = asked[operator.result][state].iter();
                let rows = symbols.filter_map(|&it| row_of(operator.result, state, it));
                for row in rows.map(|it| &automaton.rows[it]).filter(|it| !it.chain) {
                    for (at, &symbol) in row.from.iter().enumerate() {
                        add(&mut asked_of_view[table.projections[at]][views[at]], symbol);
                    }
                }
            }
        }
        for (projection, asked_of_view) in automaton.projections.iter().zip(&asked_of_view) {
            for (symbols, &view) in asked[projection.ty].iter_mut().zip(&projection.view_of) {
                for &symbol in &asked_of_view[view] {
                    changed |= add(symbols, symbol);
                }
            }
        }
    }
    let used = automaton.rows.iter().zip(used).filter(|(_, used)| *used);
    used.filter_map(|(row, _)| row.production).collect()
}

/// Adds `symbol` to `symbols`, and says whether it is new there.
fn add(symbols: &mut Vec<usize>, symbol: usize) -> bool {
    let is_new = !symbols.contains(&symbol);
    symbols.extend(is_new.then_some(symbol));
    is_new
}
