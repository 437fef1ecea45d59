//! Puts the operations of a packet in order.
//!
//! Effects come first, then writes, then jumps. So whatever stops a packet finds the registers as
//! they were before it.

use smallvec::SmallVec;

use super::choose::{Draft, draft, store_of_pair};
use super::op::Code;
use crate::arithmetic::{Alu, low_mask};
use crate::lower::graph::{Graph, Node, Value};
use crate::lower::{Address, Effect, EffectKind, Lowered, Reason};

/// The most writes whose order is worth choosing.
const FEW_WRITES: usize = 12;

type Drafts = SmallVec<[Draft; 2]>;

/// A packet's operations in order. Past the graph's own nodes, it numbers copies of values.
#[derive(Default)]
pub struct Schedule {
    pub body: Vec<Draft>,
    /// Each slot that changes, and the node that has its new value.
    pub writes: Vec<(u16, u32)>,
    /// The operations that may leave the block, each with its target if that is a constant.
    pub jumps: Vec<(Draft, Option<u64>)>,
    /// Whether some jump is always taken.
    pub always_jumps: bool,
    /// The position of the last operation that can stop the packet.
    pub last_effect: usize,
    /// For each node, whether an operation in `body` gives it.
    is_placed: Vec<bool>,
}

impl Schedule {
    /// How many nodes there are, copies included.
    pub fn nodes(&self) -> usize {
        self.is_placed.len()
    }

    /// Becomes the schedule of `packet`, whose addresses have the bits of `address_mask`.
    pub fn make(&mut self, packet: &Lowered, address_mask: i64) {
        let graph = &packet.graph;
        self.body.clear();
        self.writes.clear();
        self.jumps.clear();
        self.is_placed.clear();
        self.is_placed.resize(graph.len(), false);
        self.always_jumps = false;

        let mut effects = SmallVec::<[&Effect; 2]>::from_iter(&packet.effects);
        effects.sort_by_key(|it| it.member);
        for effect in effects {
            match effect.result {
                Some(result) => self.place(packet, address_mask, result),
                None => self.append(
                    packet,
                    address_mask,
                    effect_drafts(graph, effect, address_mask),
                ),
            }
        }
        self.last_effect = self.body.len().saturating_sub(1);

        self.prepare_jumps(packet, address_mask);
        let mut writes = SmallVec::<[(u16, Value); 4]>::from_slice(&packet.writes);
        while !writes.is_empty() {
            // A register can be written in place once nothing else needs its old value.
            let is_free = |&(slot, _): &(u16, Value)| {
                writes
                    .iter()
                    .all(|it| it.0 == slot || !self.needs(graph, it.1, slot, 4))
            };
            let next = (writes.len() <= FEW_WRITES)
                .then(|| writes.iter().position(is_free))
                .flatten();
            let (slot, value) = writes.swap_remove(next.unwrap_or(0));
            self.place(packet, address_mask, value);
            let node = match value {
                Value::Node(node) if self.is_placed[node as usize] => node,
                _ => self.copy(value),
            };
            self.writes.push((slot, node));
        }
        self.fuse_loads();
    }

    fn prepare_jumps(&mut self, packet: &Lowered, address_mask: i64) {
        let graph = &packet.graph;
        for jump in &packet.jumps {
            self.always_jumps = jump.guard == Value::TRUE;
            if let Value::Constant(target) = jump.target {
                let draft = if self.always_jumps {
                    Draft::bare(Code::Jump)
                } else {
                    Draft::branch(graph, jump.guard)
                };
                self.jumps
                    .push((draft, Some((target & address_mask) as u64)));
            } else {
                let (target, mask) = graph
                    .with_constant(Alu::And, jump.target)
                    .unwrap_or((jump.target, -1));
                let target = graph.low(target, address_mask.count_ones() as u16);
                self.jumps.extend(
                    (!self.always_jumps).then(|| (Draft::skip_unless(graph, jump.guard, 1), None)),
                );
                self.jumps.push((
                    Draft::new(Code::JumpIndirect, target, (mask & address_mask).into()),
                    None,
                ));
            }
            if self.always_jumps {
                break;
            }
        }
        for (index, input) in (0..self.jumps.len()).flat_map(|it| [(it, 0), (it, 1)]) {
            let value = self.jumps[index].0.inputs[input];
            self.place(packet, address_mask, value);
            // A jump comes after the writes, and needs a register's value from before them.
            if packet
                .writes
                .iter()
                .any(|it| graph.node(value) == Some(Node::Slot(it.0)))
            {
                self.jumps[index].0.inputs[input] = Value::Node(self.copy(value));
            }
        }
    }

    /// Whether working out `value` still has to read `slot`, looking `depth` nodes deep.
    fn needs(&self, graph: &Graph, value: Value, slot: u16, depth: u32) -> bool {
        let any = |parts: &[Value]| {
            depth > 0
                && parts
                    .iter()
                    .any(|&it| self.needs(graph, it, slot, depth - 1))
        };
        match (value, graph.node(value)) {
            (Value::Node(node), _) if self.is_placed[node as usize] => false,
            (_, Some(Node::Slot(own))) => own == slot,
            (_, Some(Node::Alu(_, a, b) | Node::Compare(_, a, b))) => any(&[a, b]),
            (_, Some(Node::Select(test, a, b))) => any(&[test, a, b]),
            _ => false,
        }
    }

    /// Appends a copy of `value`, and gives its node.
    fn copy(&mut self, value: Value) -> u32 {
        let node = self.is_placed.len() as u32;
        self.is_placed.push(true);
        self.body.push(Draft {
            result: Some(node),
            ..Draft::copy(value)
        });
        node
    }

    /// Appends the operations that give `value`, unless they are there.
    fn place(&mut self, packet: &Lowered, address_mask: i64, value: Value) {
        if let Some(drafts) = self.missing(packet, address_mask, value) {
            self.append(packet, address_mask, drafts);
        }
    }

    /// Appends `drafts`, after all that they read. A chain of nodes can be too long to recurse along.
    fn append(&mut self, packet: &Lowered, address_mask: i64, drafts: Drafts) {
        let mut waiting = SmallVec::<[Drafts; 4]>::from_iter([drafts]);
        while let Some(drafts) = waiting.last() {
            let mut inputs = drafts.iter().flat_map(|it| it.inputs);
            match inputs.find_map(|it| self.missing(packet, address_mask, it)) {
                Some(first) => waiting.push(first),
                None => {
                    for node in drafts.iter().filter_map(|it| it.result) {
                        self.is_placed[node as usize] = true;
                    }
                    self.body.extend(waiting.pop().into_iter().flatten());
                }
            }
        }
    }

    /// The operations that give `value`, if it needs any that are not placed.
    fn missing(&self, packet: &Lowered, address_mask: i64, value: Value) -> Option<Drafts> {
        let (Value::Node(position), graph) = (value, &packet.graph) else {
            return None;
        };
        Some(
            match graph
                .node(value)
                .filter(|_| !self.is_placed[position as usize])?
            {
                Node::Slot(_) => return None,
                Node::Effect(number) => {
                    effect_drafts(graph, &packet.effects[number as usize], address_mask)
                }
                Node::Exceptions => {
                    return self.missing(packet, address_mask, Value::Node(position - 1));
                }
                Node::Float(number) => {
                    let (operation, inputs) = graph.floats[number as usize];
                    let kind = Draft::bare(Code::FloatKind).small(operation.op as i64);
                    let kind = kind.extra(i32::from(operation.from) | i32::from(operation.to) << 8);
                    let first = Draft {
                        result: Some(position),
                        inputs,
                        ..Draft::bare(Code::Float)
                    };
                    Drafts::from_iter([
                        first,
                        Draft {
                            result: Some(position + 1),
                            ..kind
                        },
                    ])
                }
                node => Drafts::from_iter([Draft {
                    result: Some(position),
                    ..draft(graph, node)
                }]),
            },
        )
    }

    /// Merges each load with the operations that only cut its result up: one that clears its
    /// extension, or two that take its words.
    fn fuse_loads(&mut self) {
        for position in (0..self.body.len()).rev() {
            let load = self.body[position];
            let (fused, bits) = match load.code {
                Code::Load8 => (Code::Load8Unsigned, 8),
                Code::Load16 => (Code::Load16Unsigned, 16),
                Code::Load32 => (Code::Load32Unsigned, 32),
                Code::Load64 => (Code::LoadPair, 64),
                _ => continue,
            };
            // A load that is skipped leaves its slot as it was, which has to be a temporary's.
            let previous = self.body[..position].last().map(|it| it.code);
            let is_skipped = matches!(previous, Some(Code::SkipMeets | Code::SkipDisjoint));
            let is_written = |node: &u32| self.writes.iter().any(|it| it.1 == *node);
            let Some(node) = load.result.filter(|it| !is_skipped && !is_written(it)) else {
                continue;
            };
            let all = self.body.iter().chain(self.jumps.iter().map(|it| &it.0));
            let users = all
                .enumerate()
                .filter(|it| it.1.inputs.contains(&Value::Node(node)));
            let users = SmallVec::<[(usize, Draft); 2]>::from_iter(users.map(|it| (it.0, *it.1)));
            let user = |code, operand: i64| {
                let mut drafts = users.iter().map(|it| it.1);
                drafts.find(|it| it.code == code && it.inputs[1] == operand.into())
            };
            let (low, high) = match (users.len(), fused) {
                (2, Code::LoadPair) => match user(Code::ShiftRight, 32) {
                    None => continue,
                    high => (user(Code::Word, 0), high),
                },
                (_, Code::LoadPair) | (0 | 2.., _) => continue,
                _ => (user(Code::And, low_mask(bits)), None),
            };
            let Some(low) = low else { continue };
            for &(index, _) in users.iter().rev() {
                self.body.remove(index);
                self.last_effect -= usize::from(index < self.last_effect);
            }
            (self.body[position].code, self.body[position].result) = (fused, low.result);
            if let Some(Draft { result, .. }) = high {
                let high = Draft {
                    result,
                    ..Draft::bare(Code::High)
                };
                self.body.insert(position + 1, high);
                self.last_effect += usize::from(position < self.last_effect);
            }
        }
    }
}

fn effect_drafts(graph: &Graph, effect: &Effect, address_mask: i64) -> Drafts {
    let access = |codes: [Code; 4],
                  Address {
                      start,
                      bytes,
                      aligned,
                  },
                  value| {
        // The interpreter wraps the address, so only the bits that are left matter.
        let low = |value| graph.low(value, address_mask.count_ones() as u16);
        let offset = graph
            .with_constant(Alu::Add, low(start))
            .and_then(|(base, it)| Some((low(base), i32::try_from(it).ok()?)));
        let absolute = start
            .constant()
            .and_then(|it| Some((Value::ZERO, i32::try_from(it).ok()?)));
        let (base, offset) = offset.or(absolute).unwrap_or((low(start), 0));
        let alignment = if aligned { bytes - 1 } else { 0 };
        Draft::new(codes[bytes.ilog2() as usize], base, value)
            .small(alignment.into())
            .extra(offset)
    };
    let mut drafts = Drafts::new();
    let last = match &effect.kind {
        &EffectKind::Load(address) => access(
            [Code::Load8, Code::Load16, Code::Load32, Code::Load64],
            address,
            Value::ZERO,
        ),
        &EffectKind::Store(address, value) => {
            let codes = [Code::Store8, Code::Store16, Code::Store32, Code::Store64];
            store_of_pair(graph, access(codes, address, value))
        }
        &EffectKind::Fault(Reason::Stated(string)) => Draft::bare(Code::Fault).extra(string as i32),
        EffectKind::Fault(Reason::DivisionByZero) => Draft::bare(Code::Fault).small(1),
        EffectKind::Fault(Reason::RoundingMode) => Draft::bare(Code::Fault).small(2),
        EffectKind::SystemCall => Draft::bare(Code::SystemCall),
        EffectKind::Outside(name, values) => {
            drafts.extend(
                values
                    .iter()
                    .map(|&it| Draft::new(Code::Argument, it, Value::ZERO)),
            );
            Draft::bare(Code::Outside).extra(*name as i32)
        }
    };
    let result = match effect.result {
        Some(Value::Node(node)) => Some(node),
        _ => None,
    };
    drafts.push(Draft { result, ..last });
    if effect.guard != Value::TRUE {
        drafts.insert(0, Draft::skip_unless(graph, effect.guard, drafts.len()));
    }
    drafts
}
