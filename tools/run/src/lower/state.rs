//! The registers, as the instructions of one packet see and change them.

use isagen_runtime::Register;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bits::Bits;
use super::graph::{Graph, Known, Node, Value};
use crate::arithmetic::Alu;
use crate::registers::{Layout, Piece};

/// Which contents of a register are meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// Those before the packet, unless another instruction has forwarded a value.
    Before,
    /// Those before the packet, whatever is forwarded.
    Old,
    /// With all the writes so far.
    SoFar,
    /// What a write of some of its bits leaves in the others.
    Underneath,
}

/// A slot's new value, and whether the state lets any write to the slot happen.
#[derive(Clone, Copy)]
struct Write {
    value: Value,
    happens: Value,
}

pub struct PacketState<'a> {
    layout: &'a Layout,
    anded: &'a [Register],
    pending: FxHashMap<u16, Write>,
    /// The writes of earlier instructions to registers that take the AND of all.
    earlier: FxHashMap<u16, Write>,
    forwarded: FxHashMap<u16, Value>,
    /// What the current instruction forwards; it does not see that itself.
    forwarding: Vec<(u16, Value)>,
}

fn old(graph: &mut Graph, piece: Piece) -> Value {
    graph.add(Node::Slot(piece.slot), Known::signed(piece.width.into()))
}

impl<'a> PacketState<'a> {
    pub fn new(layout: &'a Layout, anded: &'a [Register]) -> Self {
        let (pending, earlier, forwarded, forwarding) = Default::default();
        Self {
            layout,
            anded,
            pending,
            earlier,
            forwarded,
            forwarding,
        }
    }

    pub fn read(&self, graph: &mut Graph, register: Register, moment: Moment) -> Bits {
        let shares = self.layout.shares(register).filter(|it| it.2 != 0);
        let pieces = shares.map(|(piece, _, bits)| {
            let written =
                |writes: &FxHashMap<u16, Write>| writes.get(&piece.slot).map(|it| it.value);
            let forwarded = || self.forwarded.get(&piece.slot).copied();
            let value = piece.constant.map(Value::from).or_else(|| match moment {
                Moment::Before => forwarded(),
                Moment::SoFar => written(&self.pending)
                    .or_else(|| written(&self.earlier))
                    .or_else(forwarded),
                Moment::Old => None,
                Moment::Underneath => written(&self.pending).or_else(forwarded),
            });
            let whole = Bits::narrow(value.unwrap_or_else(|| old(graph, piece)), piece.width);
            match bits == piece.width {
                true => whole,
                false => graph.resize(&whole, bits, true),
            }
        });
        let pieces = SmallVec::<[Bits; 2]>::from_iter(pieces);
        graph.concatenate(&pieces)
    }

    /// Each piece of `register` that is no constant, with its bits of `value`.
    fn split(
        &self,
        graph: &mut Graph,
        register: Register,
        value: &Bits,
    ) -> SmallVec<[(Piece, Value); 2]> {
        let pieces = self.layout.shares(register).map(|(piece, start, bits)| {
            let (start, is_whole) = (i64::from(start).into(), bits == piece.width);
            (
                piece,
                graph.extract(value, start, piece.width, is_whole).low(),
            )
        });
        pieces
            .filter(|(piece, _)| piece.constant.is_none())
            .collect()
    }

    /// Writes `value` to `register` where `guard` holds.
    pub fn write(&mut self, graph: &mut Graph, register: Register, value: &Bits, guard: Value) {
        for (piece, part) in self.split(graph, register, value) {
            let unwritten = || Write {
                value: old(graph, piece),
                happens: Value::ZERO,
            };
            let write = self.pending.entry(piece.slot).or_insert_with(unwritten);
            write.value = graph.select(guard, part, write.value);
            write.happens = graph.select(guard, Value::TRUE, write.happens);
        }
    }

    /// Lets the later instructions read `value` from `register` where `guard` holds.
    pub fn forward(&mut self, graph: &mut Graph, register: Register, value: &Bits, guard: Value) {
        for (piece, part) in self.split(graph, register, value) {
            let own = self
                .forwarding
                .iter()
                .rfind(|it| it.0 == piece.slot)
                .map(|it| it.1);
            let otherwise = own
                .or(self.forwarded.get(&piece.slot).copied())
                .unwrap_or_else(|| old(graph, piece));
            self.forwarding
                .push((piece.slot, graph.select(guard, part, otherwise)));
        }
    }

    /// Ends an instruction. With `in_sequence`, the next reads what this one wrote.
    pub fn end_instruction(&mut self, graph: &mut Graph, in_sequence: bool) {
        self.forwarded.extend(self.forwarding.drain(..));
        if in_sequence {
            return self.forwarded.extend(
                self.pending
                    .iter()
                    .map(|(&slot, write)| (slot, write.value)),
            );
        }
        for piece in self.anded.iter().flat_map(|&it| self.layout.pieces(it)) {
            let Some(mut own) = self.pending.remove(&piece.slot) else {
                continue;
            };
            if let Some(other) = self.earlier.get(&piece.slot) {
                let both = graph.alu(Alu::And, own.value, other.value);
                let combined = graph.select(own.happens, both, other.value);
                own.value = graph.select(other.happens, combined, own.value);
                own.happens = graph.select(other.happens, Value::TRUE, own.happens);
            }
            self.earlier.insert(piece.slot, own);
        }
    }

    /// Fills `writes` with each slot that may change and its new value, in the order of the slots.
    pub fn finish(self, graph: &Graph, writes: &mut Vec<(u16, Value)>) {
        let all = self
            .pending
            .into_iter()
            .chain(self.earlier)
            .map(|(slot, write)| (slot, write.value));
        writes.clear();
        writes.extend(all.filter(|&(slot, value)| graph.node(value) != Some(Node::Slot(slot))));
        writes.sort_unstable_by_key(|it| it.0);
    }
}
