//! Packs a block's instructions into packets: each goes into the earliest that it may share.

use crate::target::Target;
use isagen_runtime::form::{Access, ClassKind};
use isagen_runtime::packet::{Mode, Packer, Packet, Prefix};
use isagen_runtime::{AttributeId, Flow, Inst, Memory, Register};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many packets back an instruction may move.
const WINDOW: usize = 12;

#[derive(Clone, Default)]
pub struct Bundle {
    /// Positions in the block's instructions.
    pub members: SmallVec<[u32; 4]>,
    /// Stands for its members' forms; 0 for none.
    state: u32,
    words: u8,
    /// Words kept free for a branch's prefix.
    spare: u8,
}

/// What an instruction's form does not tell.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// It is a volatile or atomic access, and keeps its place among all others.
    pub ordered: bool,
    /// It is a branch that may take a prefix to reach its target.
    pub far: bool,
}

/// When a unit was last touched, as the number of its packet plus one.
#[derive(Clone, Copy, Default)]
struct Touch {
    read: usize,
    written: usize,
    /// The writer's position in its packet.
    writer: u8,
}

pub struct Scheduler<'a, 't> {
    target: &'a Target<'t>,
    packer: Packer<'t>,
    /// For a packet's state and one more member, the next state if the packet stays legal.
    transitions: FxHashMap<u64, Option<u32>>,
    packet: Box<Packet>,
    units: Vec<Touch>,
    /// Packets in earlier blocks.
    past: usize,
    pub bundles: Vec<Bundle>,
}

impl<'a, 't> Scheduler<'a, 't> {
    pub fn new(target: &'a Target<'t>, packer: Packer<'t>) -> Self {
        Self {
            target,
            packer,
            transitions: FxHashMap::default(),
            packet: Box::default(),
            units: vec![Touch::default(); target.info.registers.len()],
            past: 0,
            bundles: Vec::new(),
        }
    }

    /// Fills [`Self::bundles`].
    pub fn block(&mut self, insts: &mut [Inst], needs: &[Needs]) {
        self.past += self.bundles.len();
        self.bundles.clear();
        let (isa, info) = (&self.target.isa, self.target.info);
        // The first packet open to anything, to a load and to a store.
        let (mut floor, mut loads, mut stores) = (0, 0, 0);
        for index in 0..insts.len() {
            let inst = &insts[index];
            let (flow, memory) = (isa.flow(inst), isa.memory(inst));
            let barrier = isa.attribute(inst, AttributeId::EFFECTS) != 0;
            let (reads, writes) = self.registers(inst);
            let forwarded = self.target.forwarded(inst.form);
            let count = self.bundles.len();
            let mut earliest = floor.max(count.saturating_sub(WINDOW));
            // Nothing may touch the stack while it lies below the stack pointer.
            let moves_stack = writes.contains(&Register(self.target.convention.stack_pointer));
            let memory = match memory {
                Memory::None if moves_stack => Memory::Store,
                Memory::Load if moves_stack => Memory::Both,
                _ if needs[index].ordered => Memory::Both,
                memory => memory,
            };
            earliest = earliest.max(match memory {
                _ if barrier => count,
                Memory::None => 0,
                Memory::Load => loads,
                Memory::Store => stores,
                Memory::Both => loads.max(stores),
            });
            if flow != Flow::Next {
                earliest = earliest.max(count.saturating_sub(1));
            }
            // Without forwarding, and the position of the writer that it could forward from.
            let (mut plain, mut writer) = (earliest, 0);
            let since = |packet: usize| packet.saturating_sub(self.past);
            for &(register, operand) in &reads {
                for touch in info.units(register).map(|unit| self.units[unit.index()]) {
                    let forwards = forwarded.is_some_and(|it| Some(it.1) == operand);
                    plain = plain.max(since(touch.written));
                    earliest = earliest.max(since(touch.written).saturating_sub(forwards.into()));
                    writer = if forwards { touch.writer } else { writer };
                }
            }
            for touch in writes
                .iter()
                .flat_map(|&it| info.units(it))
                .map(|unit| self.units[unit.index()])
            {
                earliest = earliest
                    .max(since(touch.written))
                    .max(since(touch.read).saturating_sub(1));
            }
            let spare = u8::from(needs[index].far);
            let (form, mut place) = (inst.form, earliest);
            loop {
                let early = forwarded.filter(|_| place < plain);
                insts[index].form = early.map_or(form, |it| it.0);
                if self.join(insts, index, place, early.map_or(0, |_| writer + 1), spare) {
                    break;
                }
                place += 1;
            }
            let (stamp, writer) = (
                self.past + place + 1,
                self.bundles[place].members.len() as u8 - 1,
            );
            for unit in reads.iter().flat_map(|it| info.units(it.0)) {
                self.units[unit.index()].read = self.units[unit.index()].read.max(stamp);
            }
            for unit in writes.iter().flat_map(|&it| info.units(it)) {
                self.units[unit.index()] = Touch {
                    read: 0,
                    written: stamp,
                    writer,
                };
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

    /// What an instruction reads, with the operand that names it, and what it writes.
    #[expect(clippy::type_complexity, reason = "two short lists")]
    fn registers(
        &self,
        inst: &Inst,
    ) -> (
        SmallVec<[(Register, Option<u8>); 8]>,
        SmallVec<[Register; 4]>,
    ) {
        let info = self.target.info;
        let mut reads: SmallVec<_> = info
            .implicit_reads(inst.form)
            .map(|it| (it, None))
            .collect();
        let mut writes: SmallVec<_> = info.implicit_writes(inst.form).collect();
        for ((field, &value), operand) in self
            .target
            .forms
            .fields(inst.form)
            .zip(&inst.values)
            .zip(0..)
        {
            if field.kind == ClassKind::Registers {
                reads.extend(
                    (field.access != Access::Out)
                        .then_some((Register(value as u16), Some(operand))),
                );
                writes.extend((field.access != Access::In).then_some(Register(value as u16)));
            }
        }
        (reads, writes)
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
