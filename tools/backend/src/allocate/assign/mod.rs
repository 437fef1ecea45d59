//! Gives live ranges their registers, in order of spill weight.
//!
//! A range that finds none lives in a stack slot, and is cut into *pieces* that each stay within
//! straight-line code between calls. A piece that finds none is cut into single instructions, and
//! those take a register from whatever is cheapest.

mod spill;

use super::live::{Numbering, Occurrence, Segments};
use super::occupancy::{Occupancy, Units};
use super::{Allocation, SpillLocation};
use crate::mir::code::{BankId, Code, Kind, Physical, Role};
use crate::target::registers::Registers;
use smallvec::SmallVec;
use std::collections::{BTreeMap, BinaryHeap};

/// Stands for a range as the owner of a physical register that an instruction names itself.
const FIXED: u32 = u32::MAX;
/// What saving and restoring one more preserved register costs, in instructions at the entry.
const SAVE_COST: f32 = 1.6;
/// How far apart, in points, values are kept from sharing a register on a machine with packets.
const SPREAD: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Whole,
    Piece,
    Single,
}

struct Range {
    segments: Segments,
    /// The operands that name its value, as a run of [`Assigner::occurrences`].
    occurrences: std::ops::Range<u32>,
    bank: BankId,
    stage: Stage,
    weight: f32,
    register: Option<Physical>,
    /// Where the value is when it is in no register.
    home: Option<SpillLocation>,
}

pub struct Assigner<'a, const W: usize> {
    code: &'a Code,
    numbering: &'a Numbering,
    registers: &'a Registers,
    result: &'a mut Allocation,
    ranges: Vec<Range>,
    occurrences: Vec<Occurrence>,
    /// For each operand that needs a register, its range.
    range_of: Vec<u32>,
    /// For each instruction, the number of its stretch of straight-line code between calls.
    stretches: Vec<u32>,
    occupancy: Occupancy<W>,
    used: Units<W>,
    queue: BinaryHeap<(u32, u32)>,
    fixed: Vec<(u32, u32, Physical)>,
    /// By unit and start, the end and owner of each segment; built at the first eviction.
    owners: Option<BTreeMap<(u32, u32), (u32, u32)>>,
}

impl<'a, const W: usize> Assigner<'a, W> {
    pub fn new(
        code: &'a Code,
        numbering: &'a Numbering,
        registers: &'a Registers,
        result: &'a mut Allocation,
    ) -> Self {
        Self {
            code,
            numbering,
            registers,
            result,
            ranges: Vec::with_capacity(code.virtuals.len()),
            occurrences: Vec::with_capacity(code.operands.len()),
            range_of: vec![FIXED; code.operands.len()],
            stretches: Vec::with_capacity(code.insts.len()),
            occupancy: Occupancy::new(code.insts.len() * 2 + SPREAD as usize),
            used: Units::NONE,
            queue: BinaryHeap::new(),
            fixed: Vec::new(),
            owners: None,
        }
    }

    /// Takes what calls destroy, what their arguments occupy, and `reserved` throughout.
    pub fn take_fixed(&mut self, reserved: &[Physical]) {
        let (code, registers) = (self.code, self.registers);
        let lost = registers.singles[0]
            .iter()
            .fold(Units::NONE, |units, &id| units.with(registers.get(id).span));
        let (mut stretch, mut moves) = (0, 0);
        for (inst, index) in code.insts.iter().zip(0..) {
            let block = self.numbering.block_of[index as usize];
            if self.numbering.starts[block as usize] == index * 2 {
                let previous = self.numbering.block_of[index.saturating_sub(1) as usize];
                stretch += u32::from(self.numbering.predecessors.of(block) != [previous]);
            }
            self.stretches.push(stretch);
            if inst.role == Role::Moves {
                moves = index;
            } else if inst.role == Role::Call {
                stretch += 1;
                self.occupancy.take(index * 2 + 1, index * 2 + 2, &lost);
                // Only a callee in a register has to stay clear of the arguments.
                if code
                    .operands_of(inst)
                    .iter()
                    .any(|operand| operand.kind == Kind::Virtual)
                {
                    let arguments = code
                        .operands_of(&code.insts[moves as usize])
                        .iter()
                        .step_by(2);
                    let arguments = arguments.filter(|operand| operand.kind == Kind::Physical);
                    self.fixed.extend(
                        arguments.map(|to| (moves * 2 + 1, index * 2 + 1, to.value as Physical)),
                    );
                }
            }
        }
        self.fixed.extend(
            reserved
                .iter()
                .map(|&register| (0, code.insts.len() as u32 * 2 + 1, register)),
        );
        for &(start, end, register) in &self.fixed {
            self.occupancy
                .take(start, end, &Units::NONE.with(registers.get(register).span));
        }
    }

    pub fn add(&mut self, bank: BankId, mut segments: Segments, occurrences: &[Occurrence]) {
        segments.dedup_by(|next, run| {
            let joins = next.start == run.end;
            run.end = if joins { next.end } else { run.end };
            joins
        });
        let start = self.occurrences.len() as u32;
        self.occurrences.extend_from_slice(occurrences);
        let home = self
            .rematerialisable(occurrences)
            .map(SpillLocation::Rematerialised);
        let id = self.add_range(
            bank,
            segments,
            start..self.occurrences.len() as u32,
            Stage::Whole,
            home,
        );
        // A constant that is only passed on is best made where it goes.
        if home.is_some()
            && occurrences[1..]
                .iter()
                .all(|occurrence| self.goes_to_fixed(occurrence))
        {
            self.split(id);
        }
    }

    fn add_range(
        &mut self,
        bank: BankId,
        segments: Segments,
        occurrences: std::ops::Range<u32>,
        stage: Stage,
        home: Option<SpillLocation>,
    ) -> u32 {
        let (id, mut weight) = (self.ranges.len() as u32, 0.0);
        for occurrence in &self.occurrences[occurrences.start as usize..occurrences.end as usize] {
            self.range_of[occurrence.operand as usize] = id;
            weight += self.numbering.weights[occurrence.inst as usize];
        }
        if let (Some(SpillLocation::Rematerialised(inst)), Stage::Whole) = (home, stage) {
            // Without a register its first instruction goes away, and no memory is needed.
            weight = (weight - 2.0 * self.numbering.weights[inst as usize]).max(0.01) * 0.8;
        }
        self.ranges.push(Range {
            segments,
            occurrences,
            bank,
            stage,
            weight,
            register: None,
            home,
        });
        id
    }

    /// The instruction that defines a value, if it can be repeated anywhere in place of a reload.
    fn rematerialisable(&self, occurrences: &[Occurrence]) -> Option<u32> {
        let (first, rest) = occurrences.split_first()?;
        let inst = &self.code.insts[first.inst as usize];
        let independent = |index: usize| {
            let operand = &self.code.operands[index];
            if index == first.operand as usize {
                !operand.reads
            } else {
                operand.kind != Kind::Virtual
            }
        };
        let once = || {
            rest.iter()
                .all(|occurrence| !self.code.operands[occurrence.operand as usize].writes)
        };
        (inst.role == Role::Pure && inst.operands().all(independent) && once())
            .then_some(first.inst)
    }

    /// The other side of a move.
    fn partner(&self, occurrence: &Occurrence) -> Option<usize> {
        let inst = &self.code.insts[occurrence.inst as usize];
        (inst.role == Role::Moves)
            .then(|| (inst.first + ((occurrence.operand - inst.first) ^ 1)) as usize)
    }

    fn goes_to_fixed(&self, occurrence: &Occurrence) -> bool {
        let own = &self.code.operands[occurrence.operand as usize];
        let fixed = |partner: usize| self.code.operands[partner].kind == Kind::Physical;
        own.reads && own.part.is_none() && self.partner(occurrence).is_some_and(fixed)
    }

    fn occurrences_of(&self, id: u32) -> &[Occurrence] {
        let range = &self.ranges[id as usize].occurrences;
        &self.occurrences[range.start as usize..range.end as usize]
    }

    /// Returns `None` if some instruction needs more registers than there are.
    pub fn run(mut self) -> Option<()> {
        let mut waiting = std::mem::take(&mut self.queue).into_vec();
        for id in 0..self.ranges.len() as u32 {
            if self.ranges[id as usize].stage != Stage::Whole || self.occurrences_of(id).is_empty()
            {
                continue;
            }
            // Arguments and results go first, before others take their registers.
            let hints = self.hints(id, true);
            let free = |taken: Units<W>| {
                hints
                    .iter()
                    .find(|hint| !taken.meets(self.registers.get(hint.0).span))
            };
            match (!hints.is_empty()).then(|| self.taken(id)).and_then(free) {
                Some(&(register, _)) => self.assign(id, register),
                None => waiting.push((self.priority(id), id)),
            }
        }
        // Only the pieces that splitting makes need a heap.
        waiting.sort_unstable_by_key(|&(priority, id)| u64::from(priority) << 32 | u64::from(id));
        loop {
            let next = if self.queue.peek() > waiting.last() {
                self.queue.pop()
            } else {
                waiting.pop()
            };
            let Some((_, id)) = next else { break };
            match self.choose(id) {
                Some(register) => self.assign(id, register),
                None if self.ranges[id as usize].stage == Stage::Single => self.evict_for(id)?,
                None => self.split(id),
            }
        }
        for (operand, &id) in self.range_of.iter().enumerate() {
            if let Some(register) = self
                .ranges
                .get(id as usize)
                .and_then(|range| range.register)
            {
                self.result.assigned[operand] = register;
            }
        }
        let preserved = self.registers.singles[1].iter().copied();
        self.result.preserved = preserved
            .filter(|&id| self.used.meets(self.registers.get(id).span))
            .collect();
        Some(())
    }

    fn priority(&self, id: u32) -> u32 {
        let range = &self.ranges[id as usize];
        let length: u32 = range
            .segments
            .iter()
            .map(|segment| segment.end - segment.start)
            .sum();
        (range.weight / (length as f32).sqrt()).to_bits()
    }

    fn taken(&self, id: u32) -> Units<W> {
        let mut taken = Units::NONE;
        for segment in &self.ranges[id as usize].segments {
            taken.add(&self.occupancy.taken(segment.start, segment.end));
        }
        taken
    }

    /// The registers that would make moves vanish, with the best first.
    fn hints(&self, id: u32, fixed_only: bool) -> SmallVec<[(Physical, f32); 4]> {
        let (bank, mut hints) = (
            self.ranges[id as usize].bank,
            SmallVec::<[(Physical, f32); 4]>::new(),
        );
        for occurrence in self.occurrences_of(id) {
            let Some(partner) = self.partner(occurrence) else {
                continue;
            };
            let other = &self.code.operands[partner];
            let register = match other.kind {
                Kind::Physical => Some(other.value as Physical),
                _ if fixed_only => None,
                _ => self
                    .ranges
                    .get(self.range_of[partner] as usize)
                    .and_then(|range| range.register),
            };
            let register = register.map(|register| self.registers.part(register, other.part));
            let register = match self.code.operands[occurrence.operand as usize].part {
                Some(part) => register.and_then(|unit| self.registers.around(bank, unit, part)),
                None => register,
            };
            let suits = |&it: &Physical| {
                self.registers.get(it).free && self.registers.get(it).bank == Some(bank)
            };
            let Some(register) = register.filter(suits) else {
                continue;
            };
            let weight = self.numbering.weights[occurrence.inst as usize];
            match hints.iter_mut().find(|hint| hint.0 == register) {
                Some(hint) => hint.1 += weight,
                None => hints.push((register, weight)),
            }
        }
        if hints.len() > 1 {
            hints.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        hints
    }

    fn choose(&self, id: u32) -> Option<Physical> {
        let (range, taken, registers) = (&self.ranges[id as usize], self.taken(id), self.registers);
        let free = |register: &Physical| !taken.meets(registers.get(*register).span);
        if let Some(hinted) = self.hints(id, false).iter().map(|hint| hint.0).find(free) {
            return Some(hinted);
        }
        let order = &registers.bank(range.bank).order;
        let first = order.iter().copied().find(free)?;
        let register = registers.get(first);
        if register.preserved {
            let paid = order
                .iter()
                .copied()
                .find(|it| free(it) && self.used.meets(registers.get(*it).span));
            let worth = range.stage == Stage::Single
                || range.weight > SAVE_COST * self.numbering.weights[0];
            return paid.or(worth.then_some(first));
        } else if let (true, [only]) = (registers.spread, &range.segments[..]) {
            let near = self
                .occupancy
                .taken(only.start.saturating_sub(SPREAD), only.end + SPREAD);
            let mut cheap = order
                .iter()
                .copied()
                .take_while(|&it| !registers.get(it).preserved);
            return cheap
                .find(|&it| !near.meets(registers.get(it).span))
                .or(Some(first));
        }
        Some(first)
    }

    fn assign(&mut self, id: u32, register: Physical) {
        let (range, span) = (
            &mut self.ranges[id as usize],
            self.registers.get(register).span,
        );
        range.register = Some(register);
        self.used = self.used.with(span);
        for segment in &range.segments {
            self.occupancy
                .take(segment.start, segment.end, &Units::NONE.with(span));
            if let Some(owners) = &mut self.owners {
                owners.extend(
                    span.units()
                        .map(|unit| ((unit, segment.start), (segment.end, id))),
                );
            }
        }
    }
}
