//! From the bytes of a packet to what it does, with its operands and its CPU worked in.
//!
//! A target without packets has one instruction in each.

mod access;
mod behaviour;
mod bits;
pub mod decode;
pub mod graph;
mod simplify;
mod state;

use isagen_runtime::tables::behaviour::Action;
use isagen_runtime::{Isa, Register};
use smallvec::SmallVec;

use crate::arithmetic::Alu;
use crate::registers::Layout;
use crate::stop::Stop;
use behaviour::Evaluation;
pub use decode::{MAX_PACKET, print};
use decode::{Member, Packet};
use graph::{Graph, Value};
use state::PacketState;

/// What one packet does: its effects in order, then its writes all at once, then its jumps.
#[derive(Default)]
pub struct Lowered {
    pub graph: Graph,
    pub effects: Vec<Effect>,
    /// Each slot that changes, and its new value.
    pub writes: Vec<(u16, Value)>,
    /// The first of these whose guard holds is taken.
    pub jumps: Vec<Jump>,
    /// The packet's bytes.
    pub size: usize,
    /// Its instructions, not counting prefixes.
    pub count: u16,
    /// If this is a list, each note is added to it with the condition under which it holds.
    pub notes: Option<Vec<(Note, Value)>>,
}

/// Something that can stop the run or that the outside sees.
pub struct Effect {
    /// Which instruction of the packet it belongs to. Effects happen in that order.
    pub member: usize,
    /// 1 if it happens, else 0.
    pub guard: Value,
    pub kind: EffectKind,
    /// The node that stands for what it gives.
    pub result: Option<Value>,
}

pub enum EffectKind {
    Load(Address),
    Store(Address, Value),
    Fault(Reason),
    /// The number of the name's string, and the values.
    Outside(u32, Vec<Value>),
    SystemCall,
}

/// Where 1, 2, 4 or 8 bytes of memory are.
#[derive(Clone, Copy)]
pub struct Address {
    pub start: Value,
    pub bytes: u8,
    /// Whether `start` has to be a multiple of `bytes`.
    pub aligned: bool,
}

/// Why an instruction faults.
#[derive(Clone, Copy)]
pub enum Reason {
    DivisionByZero,
    RoundingMode,
    /// The description's string with this number.
    Stated(u32),
}

pub struct Jump {
    pub member: usize,
    pub guard: Value,
    pub target: Value,
}

/// Something that a behaviour says, whole as it was written. Only analysis asks for these.
pub enum Note {
    /// A load or, with `true`, a store of this many bits at this address.
    Access(bool, u16, Value),
    Write(Register),
    NewRead(Register),
    /// A `Jump`, `Call` or `Return`, and its target.
    Transfer(Action, Value),
}

impl Lowered {
    /// Becomes the packet that `bytes`, which lie at `address`, start with.
    pub fn read(
        &mut self,
        isa: &Isa<'_>,
        layout: &Layout,
        bytes: &[u8],
        address: u64,
    ) -> Result<(), Stop> {
        let packet = decode::with_delay_slot(isa, bytes, address)?;
        self.evaluate(isa, layout, &packet, packet.members.iter());
        Ok(())
    }

    /// Becomes what `members` of `packet` do, were they alone in it.
    pub fn evaluate<'m>(
        &mut self,
        isa: &Isa<'_>,
        layout: &Layout,
        packet: &Packet,
        members: impl Iterator<Item = &'m Member>,
    ) {
        self.graph.clear();
        self.effects.clear();
        self.jumps.clear();
        (self.size, self.count) = (packet.size, packet.count);

        let mut state = PacketState::new(layout, isa.target().behaviour_tables().anded);
        let mut members = SmallVec::<[_; 4]>::from_iter(members.enumerate());
        if !packet.in_sequence {
            members.sort_by_key(|(_, member)| member.phase);
        }
        for (position, member) in members {
            // In a sequence, nothing happens after a jump.
            let skipped = self.jumps.iter().filter(|_| packet.in_sequence);
            let skipped = skipped.fold(Value::ZERO, |any, it| {
                self.graph.alu(Alu::Or, any, it.guard)
            });
            let (path, bytes) = match packet.slot {
                Some(slot) if member.is_in_slot => {
                    let path = if slot.is_annulled {
                        skipped
                    } else {
                        Value::TRUE
                    };
                    (path, slot.offset..packet.size)
                }
                slot => (
                    self.graph.not(skipped),
                    0..slot.map_or(packet.size, |it| it.offset),
                ),
            };
            let address = |offset| {
                let offset = packet.address.wrapping_add(offset as u64);
                isa.cpu().wrap_address(isa.forms().cell.count(offset))
            };
            let mut evaluation = Evaluation {
                path,
                isa,
                tables: isa.target().behaviour_tables(),
                lowered: self,
                state: &mut state,
                member: position,
                operands: &member.operands,
                address: address(bytes.start),
                next_address: address(bytes.end),
                locals: Vec::new(),
                raised: Value::ZERO,
            };
            evaluation.value(member.root);
            state.end_instruction(&mut self.graph, packet.in_sequence);
        }
        state.finish(&self.graph, &mut self.writes);
        self.jumps.sort_by_key(|it| it.member);
    }
}
