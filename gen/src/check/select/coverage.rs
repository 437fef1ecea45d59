//! What the finished automaton proves: that every tree has a cover, and which rules ever win.
//!
//! Every well-typed tree ends in some state and every state is some tree's, so a claim about all
//! trees is a claim about the states.

use super::automaton::{Automaton, Table};
use crate::model::select::grammar::{Grammar, OperatorKind, Tree};

/// The smallest tree known to end in a state.
#[derive(Clone)]
struct Smallest {
    size: usize,
    tree: Tree,
}

/// For each operator that is at fault, the smallest tree under it that has no cover although all
/// its operands have one. The smallest come first.
pub(super) fn uncovered(grammar: &Grammar, automaton: &Automaton) -> Vec<Tree> {
    let covered = |ty: usize, state: usize| {
        let home = grammar.types[ty].home();
        automaton.states[ty].items[state]
            .iter()
            .any(|item| item.symbol == home)
    };
    let count = |ty: usize| automaton.states[ty].items.len();
    if (0..grammar.types.len()).all(|ty| (0..count(ty)).all(|state| covered(ty, state))) {
        return Vec::new();
    }

    let mut faults: Vec<Option<Smallest>> = vec![None; grammar.operators.len()];
    let mut smallest: Vec<Vec<Option<Smallest>>> = (0..grammar.types.len())
        .map(|ty| vec![None; count(ty)])
        .collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, operator) in grammar.operators.iter().enumerate() {
            let ty = operator.result;
            for (state, found) in trees(grammar, automaton, index, &smallest) {
                let slot = if covered(ty, state) {
                    &mut smallest[ty][state]
                } else {
                    &mut faults[index]
                };
                if slot.as_ref().is_none_or(|known| found.key() < known.key()) {
                    *slot = Some(found);
                    changed = true;
                }
            }
        }
    }
    let mut faults: Vec<Smallest> = faults.into_iter().flatten().collect();
    faults.sort_by_key(|fault| fault.size);
    faults.into_iter().map(|fault| fault.tree).collect()
}

impl Smallest {
    /// Of trees with as many nodes, values read best, and then constants near zero.
    fn key(&self) -> (usize, u128) {
        fn weight(tree: &Tree) -> u128 {
            let own = tree
                .constant
                .map_or(0, |value| u128::from(value.unsigned_abs()) + 1);
            own + tree.operands.iter().map(weight).sum::<u128>()
        }
        (self.size, weight(&self.tree))
    }
}

/// A tree for each transition of an operator whose operands have a smallest covered tree.
fn trees(
    grammar: &Grammar,
    automaton: &Automaton,
    operator: usize,
    smallest: &[Vec<Option<Smallest>>],
) -> Vec<(usize, Smallest)> {
    let states = &automaton.states[grammar.operators[operator].result];
    let leaf = |constant| Smallest {
        size: 1,
        tree: Tree {
            operator,
            constant,
            operands: Vec::new(),
        },
    };
    match (
        grammar.operators[operator].kind,
        &automaton.tables[operator],
        &states.constants,
    ) {
        (OperatorKind::Value, ..) => vec![(states.value, leaf(None))],
        (OperatorKind::Constant, _, Some((partition, cells))) => {
            (partition.members.iter().zip(cells))
                .filter_map(|(&member, &state)| Some((state, leaf(Some(member?)))))
                .collect()
        }
        (_, Some(table), _) => {
            let types = &grammar.operators[operator].operands;
            let by_view = |(&projection, &ty): (&usize, &usize)| {
                let projection = &automaton.projections[projection];
                let mut best: Vec<Option<&Smallest>> = vec![None; projection.views.len()];
                for (&view, tree) in projection.view_of.iter().zip(&smallest[ty]) {
                    best[view] = best[view]
                        .into_iter()
                        .chain(tree)
                        .min_by_key(|tree| tree.key());
                }
                best
            };
            let best: Vec<_> = table.projections.iter().zip(types).map(by_view).collect();
            let tree = |(views, state): &([usize; 3], usize)| {
                let operands: Vec<&Smallest> = best
                    .iter()
                    .zip(views)
                    .map(|(best, &view)| best[view])
                    .collect::<Option<_>>()?;
                // An operator with no operands still reads worse than a leaf.
                let size = 1 + operands
                    .iter()
                    .map(|operand| operand.size)
                    .sum::<usize>()
                    .max(1);
                let operands = operands
                    .iter()
                    .map(|operand| operand.tree.clone())
                    .collect();
                Some((
                    *state,
                    Smallest {
                        size,
                        tree: Tree {
                            operator,
                            constant: None,
                            operands,
                        },
                    },
                ))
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
    let mut asked_of_view: Vec<Vec<Vec<usize>>> = automaton
        .projections
        .iter()
        .map(|projection| vec![Vec::new(); projection.views.len()])
        .collect();
    let mut used = vec![false; automaton.rows.len()];
    let row_of = |ty: usize, state: usize, symbol: usize| {
        automaton.states[ty].items[state]
            .iter()
            .find(|item| item.symbol == symbol)?
            .row
    };
    let tables = || -> Vec<(usize, &Table)> {
        let tables = automaton.tables.iter().enumerate();
        tables
            .filter_map(|(operator, table)| Some((operator, table.as_ref()?)))
            .collect()
    };

    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (ty, states) in asked.iter_mut().enumerate() {
            for (state, symbols) in states.iter_mut().enumerate() {
                let mut next = 0;
                while let Some(&symbol) = symbols.get(next) {
                    next += 1;
                    let Some(row) = row_of(ty, state, symbol) else {
                        continue;
                    };
                    used[row] = true;
                    if automaton.rows[row].chain {
                        add(symbols, automaton.rows[row].from[0]);
                    }
                }
            }
        }
        for (operator, table) in tables() {
            let ty = grammar.operators[operator].result;
            for (views, state) in &table.transitions {
                let rows = asked[ty][*state]
                    .iter()
                    .filter_map(|&symbol| row_of(ty, *state, symbol));
                for row in rows
                    .map(|row| &automaton.rows[row])
                    .filter(|row| !row.chain)
                {
                    for ((&projection, &view), &symbol) in
                        table.projections.iter().zip(views).zip(&row.from)
                    {
                        add(&mut asked_of_view[projection][view], symbol);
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

fn add(symbols: &mut Vec<usize>, symbol: usize) -> bool {
    let new = !symbols.contains(&symbol);
    if new {
        symbols.push(symbol);
    }
    new
}
