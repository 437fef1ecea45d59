//! The ways in which two templates can read the same tokens. Side 0 is the source of a line, and
//! side 1 its reader.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::templates::{Meeting, SetId, Sets, Step};

/// How far the source and the reading template have come, and the rest of a name in either. The
/// flag keeps the source from leaving something out right after the reader did, as the other order
/// leads to the same place.
pub(super) type State = ([usize; 2], [Option<SetId>; 2], bool);

/// A way from one [`State`] to the next.
pub(super) enum Move {
    /// One side enters an optional part, or leaves it out.
    Optional { side: usize, present: bool },
    /// One side takes a string with no tokens.
    Empty { side: usize, choice: u32 },
    /// Both take tokens.
    Both(Rc<[Meeting]>, usize),
}

/// Two templates, and the ways through both.
pub(super) struct Alignment {
    pub steps: [Vec<Step>; 2],
    /// The moves from each state that can lead to the end of both; `None` if none does.
    pub moves: FxHashMap<State, Option<Vec<(Move, State)>>>,
}

impl Alignment {
    pub fn new(sets: &mut Sets<'_>, steps: [Vec<Step>; 2]) -> Self {
        let mut alignment = Self {
            steps,
            moves: FxHashMap::default(),
        };
        alignment.explore(sets, State::default());
        alignment
    }

    /// The next step of each side, unless it has ended or is partway through a name.
    pub fn steps_at(&self, (at, rests, _): State) -> [Option<Step>; 2] {
        [0, 1].map(|side| {
            self.steps[side]
                .get(at[side])
                .copied()
                .filter(|_| rests[side].is_none())
        })
    }

    /// Finds the moves from `state` that can lead to the end of both templates, and whether it can.
    fn explore(&mut self, sets: &mut Sets<'_>, state @ (at, rests, reader_moved): State) -> bool {
        if let Some(known) = self.moves.get(&state) {
            return known.is_some();
        }
        let steps = self.steps_at(state);
        let mut moves = Vec::new();
        for side in usize::from(reader_moved)..2 {
            let after = |count| {
                let mut at = at;
                at[side] += count;
                (at, rests, side == 1)
            };
            match steps[side] {
                Some(Step::Optional(len)) => moves.extend(
                    [(true, 1), (false, 1 + len)]
                        .map(|(present, count)| (Move::Optional { side, present }, after(count))),
                ),
                Some(Step::Take(set, _) | Step::Again(set, _)) => moves.extend(
                    sets.sets[set]
                        .empty
                        .iter()
                        .map(|&choice| (Move::Empty { side, choice }, after(1))),
                ),
                None => {}
            }
        }
        if let [Some(a), Some(b)] =
            [0, 1].map(|side| rests[side].or(steps[side].and_then(Step::set)))
        {
            let (meetings, after) = (
                sets.meetings([a, b]),
                [0, 1].map(|side| at[side] + usize::from(rests[side].is_none())),
            );
            moves.extend(meetings.iter().enumerate().map(|(index, it)| {
                (
                    Move::Both(Rc::clone(&meetings), index),
                    (after, it.rests, false),
                )
            }));
        }
        moves.retain(|(_, next)| self.explore(sets, *next));
        let can_end = !moves.is_empty() || steps.iter().all(Option::is_none) && rests == [None; 2];
        self.moves.insert(state, can_end.then_some(moves));
        can_end
    }
}
