//! Packs a block's instructions into packets: each goes into the earliest that it may share.

use crate::lists::Lists;
use crate::target::{FormFacts, Target};
use isagen_runtime::packet::{Mode, Packer, Packet, Prefix};
use isagen_runtime::{Flow, Inst, Memory, Register, set_bits};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many packets back an instruction may move.
const WINDOW: usize = 12;

/// A packet that is being filled.
#[derive(Clone, Default)]
pub struct Bundle {
    /// The positions of the members among the block's instructions.
    pub members: SmallVec<[u32; 4]>,
    /// Names the sequence of the members' forms in [`Scheduler::transitions`]; 0 for none.
    state: u32,
    /// The words that the members take, with their prefixes.
    words: u8,
    /// Words kept free for a branch's prefix.
    spare: u8,
}

/// Constraints on one instruction's packet that do not follow from its form.
#[derive(Clone, Copy, Default)]
pub struct Constraints {
    /// The instruction is a volatile or atomic access, and keeps its place among all other
    /// accesses.
    pub ordered: bool,
    /// The instruction is a branch that may take a prefix to reach its target.
    pub far: bool,
    /// The instruction changes an unwind rule, which has to be in force at any later call's return
    /// address.
    pub changes_rule: bool,
}

/// When a unit was last read and last written, each as the number of the packet plus one.
#[derive(Clone, Copy, Default)]
struct LastAccess {
    read: usize,
    written: usize,
    /// The writer's position in its packet.
    writer: u8,
}

/// Schedules the blocks for one target.
pub struct Scheduler<'t> {
    packer: Packer<'t>,
    /// The most words in a packet.
    most_words: u8,
    /// For a packet's state and one more member, the next state if the packet stays legal.
    transitions: FxHashMap<u64, Option<u32>>,
    /// Room for the packer's work.
    packet: Box<Packet>,
    /// For each unit, when it was last used.
    units: Vec<LastAccess>,
    /// The units of each register.
    parts: Lists<Register>,
    /// The units that the current instruction reads and writes.
    reads: Vec<Register>,
    writes: Vec<Register>,
    /// The number of packets in earlier blocks.
    past: usize,
    pub bundles: Vec<Bundle>,
}

impl<'t> Scheduler<'t> {
    pub fn new(target: &Target<'t>, packer: Packer<'t>) -> Self {
        let count = target.info.registers.len();
        let units = |it| {
            target
                .info
                .units(Register(it))
                .map(move |unit| (it.into(), unit))
        };
        let parts: Vec<_> = (0..count as u16).flat_map(units).collect();
        Self {
            packer,
            most_words: target.isa.target().packet_tables().words,
            transitions: FxHashMap::default(),
            packet: Box::default(),
            units: vec![LastAccess::default(); count],
            parts: Lists::new(count, parts.iter().copied()),
            reads: Vec::new(),
            writes: Vec::new(),
            past: 0,
            bundles: Vec::new(),
        }
    }

    /// Packs `insts` into [`Self::bundles`]. An instruction that takes a value from its own packet
    /// gets the form for that.
    pub fn block(&mut self, target: &Target, insts: &mut [Inst], needs: &[Constraints]) {
        self.past += self.bundles.len();
        self.bundles.clear();
        // The first packet open to anything, to a load and to a store.
        let (mut floor, mut loads, mut stores) = (0, 0, 0);
        // The first packet open to a call.
        let mut calls = 0;
        for index in 0..insts.len() {
            let (form, count) = (insts[index].form, self.bundles.len());
            let forwarded = target.forwarded(form);
            let facts = target.facts(&insts[index]);
            let (flow, barrier) = (facts.flow, facts.has_effects);
            self.list_units(&insts[index], facts, forwarded.map(|it| it.1));
            // Nothing may touch the stack while it lies below the stack pointer.
            let moves_stack = self.writes.contains(&target.abi.stack_pointer);
            let memory = match facts.memory {
                _ if needs[index].ordered => Memory::Both,
                Memory::None if moves_stack => Memory::Store,
                Memory::Load if moves_stack => Memory::Both,
                memory => memory,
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
                let last_read = since(touch.read).saturating_sub(1);
                earliest = earliest.max(since(touch.written)).max(last_read);
            }
            // The first packet that needs no forwarding, and the position of the value's writer.
            let (mut plain, mut writer) = (0, 0);
            if let Some((_, operand)) = forwarded {
                let register = insts[index].values[usize::from(operand)] as u32;
                for &unit in self.parts.of(register) {
                    let touch = self.units[unit.index()];
                    (plain, writer) = (plain, writer).max((since(touch.written), touch.writer));
                    self.reads.push(unit);
                }
            }
            let mut place = earliest.max(plain.saturating_sub(1));
            loop {
                let early = forwarded.filter(|_| place < plain);
                insts[index].form = early.map_or(form, |it| it.0);
                let producer = early.map_or(0, |_| writer + 1);
                if !target.caches {
                    self.transitions.clear();
                }
                if self.join(&insts[..=index], place, producer, needs[index].far.into()) {
                    break;
                }
                place += 1;
            }
            let written = self.past + place + 1;
            let writer = self.bundles[place].members.len() as u8 - 1;
            for unit in &self.reads {
                self.units[unit.index()].read = self.units[unit.index()].read.max(written);
            }
            for unit in &self.writes {
                self.units[unit.index()] = LastAccess {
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

    /// Fills `self.reads` and `self.writes` for `inst`, but leaves out what the operand `except` reads.
    fn list_units(&mut self, inst: &Inst, facts: &FormFacts, except: Option<u8>) {
        let reads = facts.reads & !except.map_or(0, |it| 1 << it);
        for (units, implicit, named) in [
            (&mut self.reads, &facts.implicit_reads, reads),
            (&mut self.writes, &facts.implicit_writes, facts.writes),
        ] {
            units.clear();
            implicit.iter().for_each(|&unit| units.push(unit));
            for operand in set_bits(named & facts.registers) {
                let parts = self.parts.of(inst.values[operand] as u32);
                parts.iter().for_each(|&unit| units.push(unit));
            }
        }
    }

    /// Adds the last of `insts` to the packet `place` if it fits; it always fits a new packet.
    /// `producer` is the position, from 1, of the member whose result it takes, or 0. `spare` words
    /// are kept free for its prefix.
    fn join(&mut self, insts: &[Inst], place: usize, producer: u8, spare: u8) -> bool {
        let index = insts.len() - 1;
        if place == self.bundles.len() {
            self.bundles.push(Bundle::default());
        }
        let (inst, bundle) = (&insts[index], &mut self.bundles[place]);
        let prefixed = inst.marked != 0;
        let (words, spare) = (bundle.words + 1 + u8::from(prefixed), bundle.spare + spare);
        let alone = bundle.members.is_empty();
        if words + spare > self.most_words && !alone {
            return false;
        }
        // Whether forms can share a packet does not depend on their registers, as long as no
        // two of them write the same, so the packer is asked once for each combination.
        let key = u64::from(bundle.state) << 32
            | u64::from(inst.form.0) << 8
            | u64::from(producer) << 1
            | u64::from(prefixed);
        let fresh = self.transitions.len() as u32 + 1;
        let state = self.transitions.entry(key).or_insert_with(|| {
            self.packet.clear();
            let members = bundle.members.iter().map(|&it| &insts[it as usize]);
            let push = |it| self.packer.push(&mut self.packet, it, Prefix::Auto).is_ok();
            let pushed = members.chain([inst]).all(push);
            (alone || pushed && self.packer.form(&self.packet, Mode::Exact).is_ok())
                .then_some(fresh)
        });
        let Some(state) = *state else { return false };
        bundle.members.push(index as u32);
        (bundle.state, bundle.words, bundle.spare) = (state, words, spare);
        true
    }
}
