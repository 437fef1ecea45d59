//! Gives each value of a packet a slot. A new value goes straight to its register where it can.

use rustc_hash::FxHashMap;

use super::choose::Draft;
use super::op::{Code, Op, SLOTS, Slots};
use super::schedule::Schedule;
use crate::lower::graph::{Graph, Node, Value};
use crate::registers::REGISTER_SLOTS;

/// The first slot for constants. It holds 0, as it does from the start.
const CONSTANTS: usize = SLOTS / 2;
/// The slot for results that nothing reads.
const DISCARDED: u16 = CONSTANTS as u16 - 1;

/// The slots that hold constants, and room for the work on one packet.
#[derive(Default)]
pub struct Allocator {
    constants: FxHashMap<i64, u16>,
    /// For each node, the position of the last operation that reads it.
    last_reads: Vec<usize>,
    /// For each node, its slot.
    homes: Vec<Option<u16>>,
}

impl Allocator {
    /// Whether so many constants have slots that the next packet might find none.
    pub fn is_crowded(&self) -> bool {
        self.constants.len() > (SLOTS - CONSTANTS) / 2
    }

    pub fn forget_constants(&mut self) {
        self.constants.clear();
    }

    fn constant(&mut self, number: i64, slots: &mut Slots) -> Option<u16> {
        if number == 0 {
            return Some(CONSTANTS as u16);
        }
        let next = u16::try_from(CONSTANTS + 1 + self.constants.len()).ok()?;
        let slot = *self.constants.entry(number).or_insert(next);
        slots[usize::from(slot)] = number;
        Some(slot)
    }

    /// Appends the body, the writes and the jumps of `schedule` to `ops`; `None` if slots run out.
    pub fn emit(
        &mut self,
        graph: &Graph,
        schedule: &Schedule,
        slots: &mut Slots,
        ops: &mut Vec<Op>,
    ) -> Option<()> {
        let late = self.place_writes(graph, schedule);
        let (mut free, mut fresh) = (Vec::new(), REGISTER_SLOTS as u16..DISCARDED);
        for (position, draft) in schedule.body.iter().enumerate() {
            let mut op = self.op(draft, slots)?;
            for input in draft.inputs {
                if let Value::Node(node) = input
                    && self.last_reads[node as usize] == position
                {
                    let home =
                        self.homes[node as usize].take_if(|it| usize::from(*it) >= REGISTER_SLOTS);
                    free.extend(home);
                }
            }
            if let Some(node) = draft.result.map(|it| it as usize) {
                if self.homes[node].is_none() && self.last_reads[node] > position {
                    self.homes[node] = Some(free.pop().or_else(|| fresh.next())?);
                }
                op.d = self.homes[node].unwrap_or(DISCARDED);
            }
            // No skip reaches past the last effect, so from there on positions may change.
            match position > schedule.last_effect {
                true => self.append(op, ops, slots)?,
                false => ops.push(op),
            }
        }
        for (slot, node) in late {
            let copy = self.op(&Draft::copy(Value::Node(node)), slots)?;
            self.append(Op { d: slot, ..copy }, ops, slots)?;
        }
        for (draft, _) in &schedule.jumps {
            ops.push(self.op(draft, slots)?);
        }
        Some(())
    }

    /// Appends `op` to a packet that has some operations. Two copies in a row become one operation.
    fn append(&mut self, op: Op, ops: &mut Vec<Op>, slots: &mut Slots) -> Option<()> {
        let last = ops.last_mut()?;
        let (code, d, a, b, extra) = match (last.code, op.code) {
            (Code::Move, Code::Move) => (Code::TwoMoves, last.d, last.a, op.d, op.a.into()),
            (Code::Move, Code::Constant) => {
                (Code::MoveThenConstant, last.d, last.a, op.d, op.extra)
            }
            (Code::Constant, Code::Move) => {
                (Code::ConstantThenMove, op.d, op.a, last.d, last.extra)
            }
            (Code::Constant, Code::Constant) => {
                let first = self.constant(last.extra.into(), slots)?;
                (Code::MoveThenConstant, last.d, first, op.d, op.extra)
            }
            _ => {
                ops.push(op);
                return Some(());
            }
        };
        *last = Op {
            code,
            d,
            a,
            b,
            extra,
            ..op
        };
        Some(())
    }

    /// Makes a register the home of its new value where that is safe, and gives the other writes.
    fn place_writes(&mut self, graph: &Graph, schedule: &Schedule) -> Vec<(u16, u32)> {
        self.last_reads.clear();
        self.last_reads.resize(schedule.nodes(), 0);
        self.homes.clear();
        self.homes.extend((0..graph.len() as u32).map(
            |node| match graph.node(Value::Node(node)) {
                Some(Node::Slot(slot)) => Some(slot),
                _ => None,
            },
        ));
        self.homes.resize(schedule.nodes(), None);
        let mut made_at = vec![0; schedule.nodes()];
        let all = schedule
            .body
            .iter()
            .chain(schedule.jumps.iter().map(|it| &it.0));
        for (position, draft) in all.enumerate() {
            for input in draft.inputs {
                if let Value::Node(node) = input {
                    self.last_reads[node as usize] = position;
                }
            }
            if let Some(node) = draft.result {
                made_at[node as usize] = position;
            }
        }
        let mut late = Vec::new();
        for &(slot, node) in &schedule.writes {
            let (node_index, position) = (node as usize, made_at[node as usize]);
            let old_is_read_later = graph
                .position(Node::Slot(slot))
                .is_some_and(|old| self.last_reads[old] > position);
            if self.homes[node_index].is_none()
                && position >= schedule.last_effect
                && !old_is_read_later
            {
                self.homes[node_index] = Some(slot);
            } else {
                late.push((slot, node));
            }
        }
        for &(_, node) in &late {
            self.last_reads[node as usize] = usize::MAX;
        }
        late
    }

    fn op(&mut self, draft: &Draft, slots: &mut Slots) -> Option<Op> {
        let mut slot = |index: usize| match draft.inputs[index] {
            Value::Constant(number) => self.constant(number, slots),
            Value::Node(node) => self.homes[node as usize],
        };
        let extra = match draft.code {
            Code::Select | Code::Float | Code::OrMasked => {
                i32::from(slot(2)?) | i32::from(slot(3)?) << 16
            }
            _ => draft.extra,
        };
        Some(Op {
            code: draft.code,
            small: draft.small,
            d: match draft.code {
                Code::StorePair => slot(2)?,
                _ => DISCARDED,
            },
            a: slot(0)?,
            b: slot(1)?,
            extra,
        })
    }
}
