//! Packs the edges of all switches and names into one array, in which the states interleave.

use std::cmp::Reverse;

use isagen_runtime::tables::lexicon::Symbol;
use isagen_runtime::tables::trie::{Edge, Name};
use isagen_runtime::{Condition, Le64};

use crate::model::pool::Distinct;

/// An edge whose states have no positions yet.
#[derive(Clone, Copy, Debug)]
pub(super) enum PendingEdge {
    /// From a switch to this step.
    Step(u32),
    /// Within a name: the name that ends with it, and the state that it leads to, or 0.
    Name(Option<(u16, Condition)>, u32),
}

/// The edges of each state; the state 0 has none.
pub(super) struct States(pub Vec<Vec<(Symbol, PendingEdge)>>);

impl States {
    /// A new state.
    pub fn add(&mut self) -> u32 {
        self.0.push(Vec::new());
        self.0.len() as u32 - 1
    }

    /// Each state's position, the array, and the names that only some CPUs have. States with many
    /// edges go first, each where it first fits.
    pub fn pack(&self) -> (Vec<u32>, Vec<Le64>, Vec<(u16, Condition)>) {
        let mut order: Vec<_> = (1..self.0.len()).collect();
        order.sort_by_key(|&state| Reverse(self.0[state].len()));
        let (mut positions, mut filled, mut started) =
            (vec![0; self.0.len()], Vec::new(), Vec::new());
        let is_set = |flags: &Vec<bool>, index: usize| flags.get(index) == Some(&true);
        let set = |flags: &mut Vec<bool>, index: usize| {
            flags.resize(flags.len().max(index + 1), false);
            flags[index] = true;
        };
        for alike in order.chunk_by(|&a, &b| self.0[a].len() == self.0[b].len()) {
            // Where one state did not fit, another of its size seldom does.
            let mut position = 0;
            for &state in alike {
                let symbols = || self.0[state].iter().map(|edge| usize::from(edge.0));
                position += 1;
                while is_set(&started, position)
                    || symbols().any(|it| is_set(&filled, position + it))
                {
                    position += 1;
                }
                set(&mut started, position);
                symbols().for_each(|symbol| set(&mut filled, position + symbol));
                positions[state] = position as u32;
            }
        }
        let mut gated = Distinct::default();
        let mut held = |name| match name {
            (value, Condition::ALWAYS) => Name::Always(value),
            _ => Name::Gated(gated.insert_full(name).0 as u32),
        };
        let mut slots = vec![Edge::NONE.0.to_le_bytes(); filled.len()];
        for (edges, position) in self.0.iter().zip(&positions) {
            for &(symbol, draft) in edges {
                let edge = match draft {
                    PendingEdge::Step(step) => Edge::new(symbol, None, step),
                    PendingEdge::Name(name, state) => {
                        Edge::new(symbol, name.map(&mut held), positions[state as usize])
                    }
                };
                slots[*position as usize + usize::from(symbol)] = edge.0.to_le_bytes();
            }
        }
        (positions, slots, gated.into_iter().collect())
    }
}
