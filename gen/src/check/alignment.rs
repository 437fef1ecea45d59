//! The ways in which two templates can read the same tokens. Side 0 is the source of a line, and
//! side 1 its reader.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::templates::{SetId, Sets, Step};

/// How far the source and the reader have come.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct State {
    /// The position of each side's next step.
    pub at: [usize; 2],
    /// What each side has left of a name, to read before its next step.
    rests: [Option<SetId>; 2],
    /// Whether the reader has just moved alone. The source may not do so next, since the other
    /// order leads to the same state.
    reader_moved: bool,
}

/// A way from one [`State`] to the next.
pub(super) enum Move {
    /// One side enters an optional part, or leaves it out.
    Optional { side: usize, present: bool },
    /// Each side that has a set here takes a string of that set: any one of the pairs.
    Take([Option<SetId>; 2], Rc<[[u32; 2]]>),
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

    /// Finds the moves from `state` that can lead to the end of both templates, and says whether
    /// the end can be reached.
    fn explore(&mut self, sets: &mut Sets<'_>, state: State) -> bool {
        if let Some(known) = self.moves.get(&state) {
            return known.is_some();
        }
        let State { at, rests, .. } = state;
        let steps = [0, 1].map(|it| self.steps[it].get(at[it]).filter(|_| rests[it].is_none()));
        let taken = steps.map(|step| step?.set());
        let mut moves = Vec::new();
        for side in usize::from(state.reader_moved)..2 {
            let mut alone = |way, count| {
                let mut next = state;
                (next.at[side], next.reader_moved) = (at[side] + count, side == 1);
                moves.push((way, next));
            };
            if let Some(Step::Optional(len)) = steps[side] {
                for (present, count) in [(true, 1), (false, 1 + len)] {
                    alone(Move::Optional { side, present }, count);
                }
            }
            for &choice in taken[side].iter().flat_map(|&set| &sets.sets[set].empty) {
                let (mut own, mut pair) = ([None; 2], [0; 2]);
                (own[side], pair[side]) = (taken[side], choice);
                alone(Move::Take(own, [pair].into()), 1);
            }
        }
        if let [Some(a), Some(b)] = [0, 1].map(|side| rests[side].or(taken[side])) {
            for meeting in sets.meetings([a, b]).iter() {
                let next = State {
                    at: [0, 1].map(|side| at[side] + usize::from(rests[side].is_none())),
                    rests: meeting.rests,
                    reader_moved: false,
                };
                moves.push((Move::Take(taken, Rc::clone(&meeting.pairs)), next));
            }
        }
        let has_ended = steps == [None; 2] && rests == [None; 2];
        moves.retain(|(_, next)| self.explore(sets, *next));
        let can_end = has_ended || !moves.is_empty();
        self.moves.insert(state, can_end.then_some(moves));
        can_end
    }
}
