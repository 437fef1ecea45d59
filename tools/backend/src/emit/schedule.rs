//! Packs a block's instructions into packets: each goes into the earliest that it may share.

use crate::lists::Lists;
use crate::target::Target;
use isagen_runtime::packet::{Mode, Packer, Packet, Prefix};
use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::{AttributeId, Flow, Inst, Memory, Register};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many packets back an instruction may move.
const WINDOW: usize = 12;

#[derive(Clone, Default)]
pub struct Bundle {
    /// Positions in the block's instructions.
    pub members: SmallVec<[u32; 4]>,
    /// A number for the sequence of its members' forms, by which `transitions` is keyed; 0 if it is empty.
    state: u32,
    words: u8,
    /// Words kept free for a branch's prefix.
    spare: u8,
}

/// Constraints on one instruction's packet that do not follow from its form.
#[derive(Clone, Copy, Default)]
pub struct Constraints {
    /// It is a volatile or atomic access, and keeps its place among all others.
    pub ordered: bool,
    /// It is a branch that may take a prefix to reach its target.
    pub far: bool,
    /// It changes an unwind rule, which has to be in force at any later call's return address.
    pub changes_rule: bool,
}

/// When a unit was last touched, as the number of its packet plus one.
#[derive(Clone, Copy, Default)]
struct Touch {
    read: usize,
    written: usize,
    /// The writer's position in its packet.
    writer: u8,
}

/// What every instruction of a form does.
struct Facts {
    flow: Flow,
    memory: Memory,
    barrier: bool,
    /// The operands that are registers.
    reads: SmallVec<[u8; 8]>,
    writes: SmallVec<[u8; 8]>,
    /// The units that it touches without naming them.
    hidden_reads: Vec<Register>,
    hidden_writes: Vec<Register>,
}

impl Facts {
    fn new(target: &Target, inst: &Inst) -> Self {
        let (isa, info) = (&target.isa, target.info);
        let named = |but: Access| {
            let fields = target.forms.fields(inst.form).zip(0..);
            let registers = fields
                .filter(|(field, _)| field.kind == ClassKind::Registers && field.access != but);
            registers.map(|(_, operand)| operand).collect()
        };
        Self {
            flow: isa.flow(inst),
            memory: isa.memory(inst),
            barrier: isa.attribute(inst, AttributeId::EFFECTS) != 0,
            reads: named(Access::Out),
            writes: named(Access::In),
            hidden_reads: info
                .implicit_reads(inst.form)
                .flat_map(|it| info.units(it))
                .collect(),
            hidden_writes: info
                .implicit_writes(inst.form)
                .flat_map(|it| info.units(it))
                .collect(),
        }
    }
}

pub struct Scheduler<'a, 't> {
    target: &'a Target<'t>,
    packer: Packer<'t>,
    /// For a packet's state and one more member, the next state if the packet stays legal.
    transitions: FxHashMap<u64, Option<u32>>,
    packet: Box<Packet>,
    facts: Vec<Option<Box<Facts>>>,
    units: Vec<Touch>,
    /// The units of each register.
    parts: Lists<Register>,
    /// The units that the current instruction reads and writes.
    reads: Vec<Register>,
    writes: Vec<Register>,
    /// Packets in earlier blocks.
    past: usize,
    pub bundles: Vec<Bundle>,
}

impl<'a, 't> Scheduler<'a, 't> {
    pub fn new(target: &'a Target<'t>, packer: Packer<'t>) -> Self {
        let registers = 0..target.info.registers.len() as u16;
        let parts = registers.flat_map(|it| {
            target
                .info
                .units(Register(it))
                .map(move |unit| (it.into(), unit))
        });
        let parts: Vec<_> = parts.collect();
        Self {
            target,
            packer,
            transitions: FxHashMap::default(),
            packet: Box::default(),
            units: vec![Touch::default(); target.info.registers.len()],
            parts: Lists::new(target.info.registers.len(), parts.iter().copied()),
            facts: target.forms.forms.iter().map(|_| None).collect(),
            reads: Vec::new(),
            writes: Vec::new(),
            past: 0,
            bundles: Vec::new(),
        }
    }

    /// Fills [`Self::bundles`].
    pub fn block(&mut self, insts: &mut [Inst], needs: &[Constraints]) {
        self.past += self.bundles.len();
        self.bundles.clear();
        // The first packet open to anything, to a load and to a store.
        let (mut floor, mut loads, mut stores) = (0, 0, 0);
        // The first packet open to a call.
        let mut calls = 0;
        for index in 0..insts.len() {
            let (form, count) = (insts[index].form, self.bundles.len());
            let forwarded = self.target.forwarded(form);
            let (flow, memory, barrier) = self.touch(&insts[index], forwarded.map(|it| it.1));
            let memory = if needs[index].ordered {
                Memory::Both
            } else {
                memory
            };
            let mut earliest = floor.max(count.saturating_sub(WINDOW)).max(match memory {
                _ if barrier => count,
                Memory::None => 0,
                Memory::Load => loads,
                Memory::Store => stores,
                Memory::Both => loads.max(stores),
            });
            if flow != Flow::Next {
                earliest = earliest.max(count.saturating_sub(1));
            }
            if flow == Flow::Call {
                earliest = earliest.max(calls);
            }
            let since = |packet: usize| packet.saturating_sub(self.past);
            for unit in &self.reads {
                earliest = earliest.max(since(self.units[unit.index()].written));
            }
            for touch in self.writes.iter().map(|unit| &self.units[unit.index()]) {
                earliest = earliest
                    .max(since(touch.written))
                    .max(since(touch.read).saturating_sub(1));
            }
            // The first packet that needs no forwarding, and the position of the value's writer.
            let (mut plain, mut writer) = (0, 0);
            if let Some((_, operand)) = forwarded {
                for &unit in self
                    .parts
                    .of(insts[index].values[usize::from(operand)] as u32)
                {
                    let touch = self.units[unit.index()];
                    (plain, writer) = (plain, writer).max((since(touch.written), touch.writer));
                    self.reads.push(unit);
                }
            }
            let mut place = earliest.max(plain.saturating_sub(1));
            loop {
                let early = forwarded.filter(|_| place < plain);
                insts[index].form = early.map_or(form, |it| it.0);
                if self.join(
                    insts,
                    index,
                    place,
                    early.map_or(0, |_| writer + 1),
                    needs[index].far.into(),
                ) {
                    break;
                }
                place += 1;
            }
            let (written, writer) = (
                self.past + place + 1,
                self.bundles[place].members.len() as u8 - 1,
            );
            for unit in &self.reads {
                self.units[unit.index()].read = self.units[unit.index()].read.max(written);
            }
            for unit in &self.writes {
                self.units[unit.index()] = Touch {
                    read: 0,
                    written,
                    writer,
                };
            }
            if needs[index].changes_rule {
                calls = calls.max(place + 1);
            }
            if barrier || flow == Flow::Call {
                floor = place + 1;
            }
            if memory != Memory::None {
                stores = stores.max(place + usize::from(memory == Memory::Both));
                loads = loads.max(if memory == Memory::Load { 0 } else { place + 1 });
            }
        }
    }

    /// Lists the units that an instruction writes, and those that it reads but for one operand's.
    /// Gives its flow, its use of memory and whether it has other effects.
    fn touch(&mut self, inst: &Inst, except: Option<u8>) -> (Flow, Memory, bool) {
        let target = self.target;
        let facts =
            self.facts[inst.form.index()].get_or_insert_with(|| Box::new(Facts::new(target, inst)));
        self.reads.clear();
        self.writes.clear();
        facts
            .hidden_reads
            .iter()
            .for_each(|&unit| self.reads.push(unit));
        facts
            .hidden_writes
            .iter()
            .for_each(|&unit| self.writes.push(unit));
        let units = |operand: u8| self.parts.of(inst.values[usize::from(operand)] as u32);
        for &operand in facts
            .reads
            .iter()
            .filter(|&&operand| Some(operand) != except)
        {
            units(operand)
                .iter()
                .for_each(|&unit| self.reads.push(unit));
        }
        for &operand in &facts.writes {
            units(operand)
                .iter()
                .for_each(|&unit| self.writes.push(unit));
        }
        // Nothing may touch the stack while it lies below the stack pointer.
        let moves_stack = self
            .writes
            .contains(&Register(target.convention.stack_pointer));
        let memory = match facts.memory {
            Memory::None if moves_stack => Memory::Store,
            Memory::Load if moves_stack => Memory::Both,
            memory => memory,
        };
        (facts.flow, memory, facts.barrier)
    }

    /// Adds an instruction to a packet if it fits; it always fits a new one.
    fn join(
        &mut self,
        insts: &[Inst],
        index: usize,
        place: usize,
        producer: u8,
        spare: u8,
    ) -> bool {
        if place == self.bundles.len() {
            self.bundles.push(Bundle::default());
        }
        let (inst, bundle) = (&insts[index], &mut self.bundles[place]);
        let prefixed = inst.marked != 0;
        let (words, spare) = (bundle.words + 1 + u8::from(prefixed), bundle.spare + spare);
        let alone = bundle.members.is_empty();
        if words + spare > self.target.packet_words && !alone {
            return false;
        }
        // Whether forms can share a packet does not depend on their registers, as long as no
        // two of them write the same, so the packer is asked once for each combination.
        let key = u64::from(bundle.state) << 32
            | u64::from(inst.form.0) << 8
            | u64::from(producer) << 1
            | u64::from(prefixed);
        if !self.target.caches {
            self.transitions.clear();
        }
        let fresh = self.transitions.len() as u32 + 1;
        let state = self.transitions.entry(key).or_insert_with(|| {
            self.packet.clear();
            let mut members = bundle
                .members
                .iter()
                .map(|&member| &insts[member as usize])
                .chain([inst]);
            let pushed = members.all(|member| {
                self.packer
                    .push(&mut self.packet, member, Prefix::Auto)
                    .is_ok()
            });
            (alone || pushed && self.packer.form(&self.packet, Mode::Exact).is_ok())
                .then_some(fresh)
        });
        let Some(state) = *state else { return false };
        bundle.members.push(index as u32);
        (bundle.state, bundle.words, bundle.spare) = (state, words, spare);
        true
    }
}
