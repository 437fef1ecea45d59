//! What a decoded instruction does, for tools that analyse code without running it.
//!
//! The answers come from the behaviours that the emulator runs, with the operands worked in.

use isagen_runtime::tables::behaviour::Action;
use isagen_runtime::{Flow, Isa, Register};
use rustc_hash::FxHashSet;

use crate::arithmetic::{Alu, Test};
use crate::lower::graph::{Node, Value};
use crate::lower::{EffectKind, Lowered, Note, decode};
use crate::registers::Layout;
use crate::stop::{SetupError, Stop};

/// Analyses the instructions of one target and CPU.
pub struct Analyser<'t> {
    isa: Isa<'t>,
    layout: Layout,
    lowered: Lowered,
}

/// What one instruction does, or the suffixes of a packet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// The position of the instruction in its packet, not counting prefixes; `None` for suffixes.
    pub instruction: Option<usize>,
    /// The loads and stores, in order.
    pub accesses: Vec<MemoryOperand>,
    /// The registers that may be written, in whole or in part.
    pub writes: Vec<(Register, Condition)>,
    /// The registers that are read as the other instructions of the packet leave them.
    pub new_reads: Vec<Register>,
    /// The jumps, calls and returns.
    pub transfers: Vec<Transfer>,
}

/// A load or a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryOperand {
    /// Whether the access is a store.
    pub is_store: bool,
    /// The address of the first byte that is accessed.
    pub address: Address,
    /// The size of the access in bytes.
    pub size: usize,
    /// When it happens.
    pub condition: Condition,
}

/// A change of flow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// [`Flow::Jump`], [`Flow::Call`] or [`Flow::Return`].
    pub flow: Flow,
    /// Where it goes.
    pub target: Address,
    /// When it happens.
    pub condition: Condition,
}

/// How an address follows from the registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// This address, whatever the state is.
    Absolute(u64),
    /// `base + (index << shift) + offset`, wrapped at the address width.
    Based {
        /// The register that is added as it is.
        base: Option<Register>,
        /// Another register, and the shift that scales it.
        index: Option<(Register, u8)>,
        /// The constant.
        offset: i64,
    },
    /// Some other function of these registers, and perhaps of memory.
    Computed(Vec<Register>),
}

/// What decides whether something happens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Nothing.
    Always,
    /// The register has some of these bits set.
    AnySet(Register, u64),
    /// The register has all these bits clear.
    AllClear(Register, u64),
    /// Some other function of these registers, and perhaps of memory.
    Computed(Vec<Register>),
}

impl<'t> Analyser<'t> {
    /// An analyser for `isa`.
    pub fn new(isa: Isa<'t>) -> Result<Self, SetupError> {
        Ok(Self {
            layout: Layout::new(&isa)?,
            isa,
            lowered: Lowered::default(),
        })
    }

    /// What each instruction does in the packet that `bytes`, which lie at `address`, start with. On a
    /// target with no packets that is one instruction. Suffixes, such as a loop's end, come last.
    pub fn analyse(&mut self, bytes: &[u8], address: u64) -> Result<Vec<Effects>, Stop> {
        let packet = decode::packet(&self.isa, bytes, address)?;
        let instructions = packet
            .members
            .chunk_by(|a, b| a.instruction == b.instruction);
        let effects = instructions.map(|members| {
            self.lowered.notes = Some(Vec::new());
            self.lowered
                .evaluate(&self.isa, &self.layout, &packet, members.iter());
            let mut effects = Effects {
                instruction: members[0].instruction,
                ..Effects::default()
            };
            for (note, guard) in self.lowered.notes.take().into_iter().flatten() {
                self.add(note, self.condition(guard), &mut effects);
            }
            effects
        });
        Ok(effects.collect())
    }

    fn add(&self, note: Note, condition: Condition, effects: &mut Effects) {
        match note {
            Note::Access(is_store, bits, start) => {
                effects.accesses.push(MemoryOperand {
                    is_store,
                    address: self.address(start),
                    size: usize::from(bits / 8),
                    condition,
                });
            }
            Note::Write(register)
                if self
                    .layout
                    .pieces(register)
                    .iter()
                    .all(|it| it.constant.is_some()) => {}
            Note::Write(register) => match effects.writes.iter_mut().find(|it| it.0 == register) {
                Some((_, known)) => *known = known.or(&condition),
                None => effects.writes.push((register, condition)),
            },
            Note::NewRead(register) if effects.new_reads.contains(&register) => {}
            Note::NewRead(register) => effects.new_reads.push(register),
            Note::Transfer(action, target) => {
                let flow = match action {
                    Action::Call => Flow::Call,
                    Action::Return => Flow::Return,
                    _ => Flow::Jump,
                };
                effects.transfers.push(Transfer {
                    flow,
                    target: self.address(target),
                    condition,
                });
            }
        }
    }

    /// The register whose low bits `value` is.
    fn register(&self, value: Value) -> Option<Register> {
        let Node::Slot(slot) = self.lowered.graph.node(value)? else {
            return None;
        };
        let register = self.layout.owners[usize::from(slot)];
        (self.layout.pieces(register).len() == 1).then_some(register)
    }

    fn condition(&self, guard: Value) -> Condition {
        let simple = match self.lowered.graph.node(guard) {
            None => Some(Condition::Always),
            Some(Node::Compare(
                test @ (Test::Meets | Test::Disjoint),
                value,
                Value::Constant(mask),
            )) => {
                self.register(value).map(|register| {
                    let width = self.layout.pieces(register)[0].width;
                    let all = u64::MAX >> (64 - width);
                    // The bits above a register's own repeat its top bit.
                    let mask =
                        mask as u64 & all | u64::from(mask as u64 & !all != 0) << (width - 1);
                    if test == Test::Meets {
                        Condition::AnySet(register, mask)
                    } else {
                        Condition::AllClear(register, mask)
                    }
                })
            }
            _ => None,
        };
        simple.unwrap_or_else(|| Condition::Computed(self.sources(guard)))
    }

    fn address(&self, value: Value) -> Address {
        let (graph, mask) = (&self.lowered.graph, self.isa.cpu().wrap_address(u64::MAX));
        let bits = mask.count_ones();
        let (mut terms, mut offset, mut registers) = (vec![value], 0i64, Vec::new());
        while let Some(term) = terms.pop().map(|it| graph.low(it, bits as u16)) {
            let (scaled, shift) = graph
                .with_constant(Alu::ShiftLeft, term)
                .unwrap_or((term, 0));
            let register = self.register(graph.low(scaled, bits as u16));
            // A narrower register would be extended, which `Based` cannot say.
            let register =
                register.filter(|&it| u32::from(self.layout.pieces(it)[0].width) >= bits);
            match (term, graph.sides(Alu::Add, term), register) {
                (Value::Constant(number), ..) => offset = offset.wrapping_add(number),
                (_, Some((a, b)), _) => terms.extend([b, a]),
                (.., Some(register)) if registers.len() < 2 => {
                    registers.push((register, shift as u8))
                }
                _ => return Address::Computed(self.sources(value)),
            }
        }
        registers.sort_by_key(|it| it.1);
        let (base, index) = match registers[..] {
            [] => return Address::Absolute(offset as u64 & mask),
            [(base, 0)] => (Some(base), None),
            [index] => (None, Some(index)),
            [(base, 0), index] => (Some(base), Some(index)),
            _ => return Address::Computed(self.sources(value)),
        };
        Address::Based {
            base,
            index,
            offset: Alu::SignExtend.apply(offset, bits.into()),
        }
    }

    /// The registers that `value` depends on, through the addresses of loads too.
    fn sources(&self, value: Value) -> Vec<Register> {
        let (graph, mut seen, mut open, mut found) = (
            &self.lowered.graph,
            FxHashSet::default(),
            vec![value],
            Vec::new(),
        );
        while let Some(value) = open.pop() {
            match (value, graph.node(value).filter(|_| seen.insert(value))) {
                (_, Some(Node::Slot(slot))) => found.push(self.layout.owners[usize::from(slot)]),
                (_, Some(Node::Alu(_, a, b) | Node::Compare(_, a, b))) => open.extend([a, b]),
                (_, Some(Node::Select(test, a, b))) => open.extend([test, a, b]),
                (_, Some(Node::Float(number))) => open.extend(graph.floats[number as usize].1),
                (Value::Node(position), Some(Node::Exceptions)) => {
                    open.push(Value::Node(position - 1))
                }
                (_, Some(Node::Effect(number))) => {
                    match &self.lowered.effects[number as usize].kind {
                        EffectKind::Load(address) => open.push(address.start),
                        EffectKind::Outside(_, values) => open.extend(values),
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

impl Condition {
    /// The registers that decide it.
    pub fn registers(&self) -> &[Register] {
        match self {
            Self::Always => &[],
            Self::AnySet(register, _) | Self::AllClear(register, _) => {
                std::slice::from_ref(register)
            }
            Self::Computed(registers) => registers,
        }
    }

    /// The condition that this one or `other` holds.
    fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Always, _) | (_, Self::Always) => Self::Always,
            (Self::AnySet(a, x), Self::AllClear(b, y))
            | (Self::AllClear(a, x), Self::AnySet(b, y))
                if (a, x) == (b, y) =>
            {
                Self::Always
            }
            _ if self == other => self.clone(),
            _ => {
                let mut registers = [self.registers(), other.registers()].concat();
                registers.sort_unstable();
                registers.dedup();
                Self::Computed(registers)
            }
        }
    }
}
