//! Gives live ranges their registers, in order of spill weight.
//!
//! A range that finds none lives in a stack slot, and is cut into *pieces* that each stay within
//! straight-line code between calls. A piece that finds none is cut into single instructions, and
//! those take a register from whatever is cheapest.

mod fixed;
mod spill;

use super::live::{Numbering, Occurrence, Segment, Segments};
use super::occupancy::{Occupancy, Units};
use super::{Allocation, SpillLocation};
use crate::lists::{Lists, refill};
use crate::mir::code::{BankId, Code, Kind, Physical, Role, SubsetId};
use crate::target::registers::Registers;
use smallvec::{SmallVec, smallvec};
use std::collections::{BTreeMap, BinaryHeap};
use std::mem::take;

/// Stands for the owner of a physical register that an instruction names itself, and for no range.
const FIXED: u32 = u32::MAX;
/// What saving and restoring one more preserved register costs, in instructions at the entry.
const SAVE_COST: f32 = 1.6;
/// How far apart, in points, values are kept from sharing a register on a machine with packets.
const SPREAD: u32 = 8;

/// How far a range has been split: not at all, into straight-line code between calls, or down to
/// one instruction.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Whole,
    Piece,
    Single,
}

/// By a unit and the start of a segment, the segment's end and the range that holds the unit there.
type Owners = BTreeMap<(u32, u32), (u32, u32)>;

/// Where a value is live, and the register that it has there.
struct LiveRange {
    segments: Segments,
    /// The operands that name the range's value, as a run of [`Assigner::occurrences`].
    occurrences: std::ops::Range<u32>,
    bank: BankId,
    stage: Stage,
    /// What spilling the range would cost.
    weight: f32,
    /// Whether any occurrence is a side of a move, and so may suggest a register.
    is_moved: bool,
    /// Whether any occurrence takes only some of the bank's registers.
    is_narrowed: bool,
    register: Option<Physical>,
    /// Where the value is when it is in no register.
    home: Option<SpillLocation>,
}

/// A function whose virtual registers have been coalesced.
pub struct Input<'a> {
    pub code: &'a Code,
    pub numbering: &'a Numbering,
    pub registers: &'a Registers,
    /// The registers that the function may not use.
    pub reserved: &'a [Physical],
    /// The occurrences and the segments of each virtual register.
    pub occurrences: &'a Lists<Occurrence>,
    pub segments: &'a mut [Segments],
}

/// The lists of an [`Assigner`], which the next function uses again.
#[derive(Default)]
pub struct Memory {
    ranges: Vec<LiveRange>,
    range_of: Vec<u32>,
    stretches: Vec<u32>,
    fixed: Vec<(u32, u32, Physical)>,
    /// The whole ranges that wait for a register, each as its priority above its index.
    waiting: Vec<u64>,
}

pub struct Assigner<'a, const W: usize> {
    code: &'a Code,
    numbering: &'a Numbering,
    registers: &'a Registers,
    result: &'a mut Allocation,
    ranges: &'a mut Vec<LiveRange>,
    occurrences: &'a [Occurrence],
    /// For each operand that needs a register, its range.
    range_of: &'a mut [u32],
    /// For each instruction, the number of its stretch of straight-line code between calls.
    stretches: &'a mut [u32],
    occupancy: &'a mut Occupancy<W>,
    /// The units that have been assigned to any range.
    used: Units<W>,
    /// The units that calls destroy.
    lost: Units<W>,
    /// The pieces that wait for a register, each as its [priority](Self::priority).
    queue: BinaryHeap<u64>,
    /// The intervals in which a physical register is taken by name.
    fixed: &'a mut Vec<(u32, u32, Physical)>,
    /// Built at the first eviction.
    owners: Option<Owners>,
}

impl<'a, const W: usize> Assigner<'a, W> {
    /// Gives each virtual operand its register in `result`. Gives `None` if some instruction needs more
    /// registers than there are.
    pub fn assign_all(
        input: Input<'a>,
        memory: &'a mut Memory,
        occupancy: &'a mut Occupancy<W>,
        result: &'a mut Allocation,
    ) -> Option<()> {
        let code = input.code;
        memory.ranges.clear();
        memory.fixed.clear();
        occupancy.reset(code.insts.len() * 2 + SPREAD as usize);
        let mut assigner = Self {
            code,
            numbering: input.numbering,
            registers: input.registers,
            result,
            ranges: &mut memory.ranges,
            occurrences: input.occurrences.items(),
            range_of: refill(&mut memory.range_of, code.operands.len(), FIXED),
            stretches: refill(&mut memory.stretches, code.insts.len(), 0),
            occupancy,
            used: Units::NONE,
            lost: input
                .registers
                .clobbered
                .iter()
                .copied()
                .fold(Units::NONE, Units::with),
            queue: BinaryHeap::new(),
            fixed: &mut memory.fixed,
            owners: None,
        };
        assigner.take_fixed(input.reserved);
        for ((segments, own), register) in input.segments.iter_mut().zip(&code.virtuals).zip(0..) {
            let run = input.occurrences.range(register);
            if !run.is_empty() {
                assigner.add(own.bank, take(segments), run.start as u32..run.end as u32);
            }
        }
        assigner.run(&mut memory.waiting)
    }

    /// Adds the range of one virtual register, which has this `run` of the occurrences.
    fn add(&mut self, bank: BankId, mut segments: Segments, run: std::ops::Range<u32>) {
        if segments.len() > 1 {
            segments.dedup_by(|next, run| {
                let joins = next.start == run.end;
                run.end = if joins { next.end } else { run.end };
                joins
            });
        }
        if self.registers.bank(bank).bytes == 0 {
            return self.add_unsplit(bank, &segments, run);
        }
        let occurrences = &self.occurrences[run.start as usize..run.end as usize];
        let home = self.rematerialisable(occurrences);
        let id = self.add_range(bank, segments, run, Stage::Whole, home);
        // A constant that is only passed on is best made where it goes.
        if home.is_some() && occurrences[1..].iter().all(|it| self.goes_to_fixed(it)) {
            self.split(id);
        }
    }

    /// Adds a range that has to keep one register from its first segment to its last.
    fn add_unsplit(&mut self, bank: BankId, segments: &[Segment], run: std::ops::Range<u32>) {
        let end = segments[segments.len() - 1].end;
        let segments = smallvec![Segment { end, ..segments[0] }];
        let id = self.add_range(bank, segments, run, Stage::Single, None);
        self.queue.push(self.priority(id));
    }

    #[inline(always)]
    fn add_range(
        &mut self,
        bank: BankId,
        segments: Segments,
        occurrences: std::ops::Range<u32>,
        stage: Stage,
        home: Option<SpillLocation>,
    ) -> u32 {
        let (id, mut weight, mut is_moved) = (self.ranges.len() as u32, 0.0, false);
        let mut is_narrowed = false;
        for occurrence in &self.occurrences[occurrences.start as usize..occurrences.end as usize] {
            self.range_of[occurrence.operand as usize] = id;
            weight += self.numbering.weights[occurrence.inst as usize];
            is_moved |= self.code.insts[occurrence.inst as usize].role == Role::Moves;
            is_narrowed |= occurrence.of(self.code).subset != SubsetId::ALL;
        }
        if let (Some(SpillLocation::Rematerialised(inst)), Stage::Whole) = (home, stage) {
            // Without a register its first instruction goes away, and no memory is needed.
            weight = (weight - 2.0 * self.numbering.weights[inst as usize]).max(0.01) * 0.8;
        }
        self.ranges.push(LiveRange {
            segments,
            occurrences,
            bank,
            stage,
            weight,
            is_moved,
            is_narrowed,
            register: None,
            home,
        });
        id
    }

    /// The instruction that defines a value, if it can be repeated anywhere in place of a reload.
    fn rematerialisable(&self, occurrences: &[Occurrence]) -> Option<SpillLocation> {
        let (first, rest) = occurrences.split_first()?;
        let inst = &self.code.insts[first.inst as usize];
        let is_constant = inst.role == Role::Pure
            && !first.of(self.code).reads
            && first.of(self.code).subset == SubsetId::ALL
            && self.code.virtuals_of(inst).count() == 1
            && !rest.iter().any(|it| it.of(self.code).writes);
        is_constant.then_some(SpillLocation::Rematerialised(first.inst))
    }

    /// If `occurrence` is one side of a move, the index of the operand on the other side.
    fn partner(&self, occurrence: &Occurrence) -> Option<usize> {
        let inst = &self.code.insts[occurrence.inst as usize];
        (inst.role == Role::Moves)
            .then(|| (inst.first + ((occurrence.operand - inst.first) ^ 1)) as usize)
    }

    /// Whether `occurrence` is the source of a move into a physical register.
    fn goes_to_fixed(&self, occurrence: &Occurrence) -> bool {
        let own = occurrence.of(self.code);
        let fixed = |partner: usize| self.code.operands[partner].kind == Kind::Physical;
        own.reads && own.part.is_none() && self.partner(occurrence).is_some_and(fixed)
    }

    fn occurrences_of(&self, id: u32) -> &[Occurrence] {
        let range = &self.ranges[id as usize].occurrences;
        &self.occurrences[range.start as usize..range.end as usize]
    }

    /// The register of the range that holds the operand with this index, if it has one yet.
    fn register_of(&self, operand: usize) -> Option<Physical> {
        self.ranges.get(self.range_of[operand] as usize)?.register
    }

    /// Assigns all the ranges. Gives `None` if some instruction needs more registers than there are.
    fn run(mut self, waiting: &mut Vec<u64>) -> Option<()> {
        waiting.clear();
        waiting.extend(self.queue.drain());
        for id in 0..self.ranges.len() as u32 {
            let range = &self.ranges[id as usize];
            if range.stage != Stage::Whole || range.occurrences.is_empty() {
                continue;
            }
            // Arguments and results go first, before others take their registers.
            let passed = range
                .is_moved
                .then(|| self.hints(id, true))
                .and_then(|hints| {
                    let taken = (!hints.is_empty()).then(|| self.taken(id))?;
                    hints
                        .iter()
                        .map(|it| it.0)
                        .find(|&it| self.is_free(it, &taken))
                });
            match passed {
                Some(register) => self.assign(id, register),
                None => waiting.push(self.priority(id)),
            }
        }
        // Only the pieces that splitting makes need a heap.
        waiting.sort_unstable();
        loop {
            let next = if self.queue.peek() > waiting.last() {
                self.queue.pop()
            } else {
                waiting.pop()
            };
            let Some(id) = next.map(|it| it as u32) else {
                break;
            };
            match self.choose(id) {
                Some(register) => self.assign(id, register),
                None if self.ranges[id as usize].stage == Stage::Single => self.evict_for(id)?,
                None => self.split(id),
            }
        }
        refill(&mut self.result.assigned, self.range_of.len(), 0);
        for operand in self.occurrences.iter().map(|it| it.operand as usize) {
            self.result.assigned[operand] = self.register_of(operand).unwrap_or(0);
        }
        let used = self
            .registers
            .preserved
            .iter()
            .filter(|it| self.used.meets(it.1));
        self.result.preserved.clear();
        self.result.preserved.extend(used.map(|it| it.0));
        Some(())
    }

    /// Whether `register` has no unit among `taken`.
    #[inline]
    fn is_free(&self, register: Physical, taken: &Units<W>) -> bool {
        !taken.meets(self.registers.get(register).mask)
    }

    /// A number that is greater for a range that should get its register sooner. Its low half is `id`.
    fn priority(&self, id: u32) -> u64 {
        let range = &self.ranges[id as usize];
        let length: u32 = range.segments.iter().map(|it| it.end - it.start).sum();
        u64::from((range.weight / (length as f32).sqrt()).to_bits()) << 32 | u64::from(id)
    }

    /// The units that some occurrence of the range `id` cannot be in.
    #[inline]
    fn excluded(&self, id: u32) -> Units<W> {
        let mut excluded = Units::NONE;
        if self.ranges[id as usize].is_narrowed {
            for occurrence in self.occurrences_of(id) {
                let masks = self.registers.excluded(occurrence.of(self.code).subset);
                excluded = masks.iter().copied().fold(excluded, Units::with);
            }
        }
        excluded
    }

    /// The units that the range `id` cannot have, since they are taken somewhere or excluded.
    fn taken(&self, id: u32) -> Units<W> {
        let (range, mut taken) = (&self.ranges[id as usize], self.excluded(id));
        for segment in &range.segments {
            taken.add(&self.occupancy.taken(segment.start, segment.end));
        }
        // A range that meets all that calls destroy is taken to cross one.
        if self.registers.bank(range.bank).too_wide_for_calls && taken.holds(&self.lost) {
            taken = (self.registers.preserved.iter()).fold(taken, |all, it| all.with(it.1));
        }
        taken
    }

    /// The registers that would make moves of the range `id` vanish, best first. With `fixed_only`,
    /// only moves to and from physical registers count.
    fn hints(&self, id: u32, fixed_only: bool) -> SmallVec<[(Physical, f32); 4]> {
        let bank = self.ranges[id as usize].bank;
        let mut hints = SmallVec::<[(Physical, f32); 4]>::new();
        for occurrence in self.occurrences_of(id) {
            let Some(partner) = self.partner(occurrence) else {
                continue;
            };
            let other = &self.code.operands[partner];
            let register = match other.kind {
                Kind::Physical => Some(other.value as Physical),
                _ if fixed_only => None,
                _ => self.register_of(partner),
            };
            let register = register.map(|register| self.registers.part(register, other.part));
            let register = match occurrence.of(self.code).part {
                Some(part) => register.and_then(|unit| self.registers.around(bank, unit, part)),
                None => register,
            };
            let Some(register) = register.and_then(|it| self.registers.in_bank(bank, it)) else {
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

    /// A free register for the range `id`, if there is one that is worth its cost.
    fn choose(&self, id: u32) -> Option<Physical> {
        let (range, taken, registers) = (&self.ranges[id as usize], self.taken(id), self.registers);
        let free = |register: &Physical| self.is_free(*register, &taken);
        let hinted = || self.hints(id, false).iter().map(|hint| hint.0).find(free);
        if let Some(hinted) = range.is_moved.then(hinted).flatten() {
            return Some(hinted);
        }
        let bank = registers.bank(range.bank);
        let order = bank.order.iter().copied().zip(bank.masks.iter().copied());
        let mut rest = order.clone().filter(|it| !taken.meets(it.1));
        let (first, _) = rest.clone().next()?;
        if registers.get(first).preserved {
            // A preserved register that is in use elsewhere is saved anyway.
            let paid = rest.find(|it| self.used.meets(it.1)).map(|it| it.0);
            let worth = range.stage == Stage::Single
                || range.weight > SAVE_COST * self.numbering.weights[0];
            return paid.or(worth.then_some(first));
        } else if let (true, [only]) = (registers.spread, &range.segments[..]) {
            let start = only.start.saturating_sub(SPREAD);
            let mut near = self.occupancy.taken(start, only.end + SPREAD);
            near.add(&taken);
            let mut cheap = order.take_while(|it| !registers.get(it.0).preserved);
            return Some(cheap.find(|it| !near.meets(it.1)).map_or(first, |it| it.0));
        }
        Some(first)
    }

    fn assign(&mut self, id: u32, register: Physical) {
        let range = &mut self.ranges[id as usize];
        let mask = self.registers.get(register).mask;
        range.register = Some(register);
        self.used = self.used.with(mask);
        for &Segment { start, end, .. } in &range.segments {
            self.occupancy.take(start, end, &Units::NONE.with(mask));
            if let Some(owners) = &mut self.owners {
                owners.extend(mask.units().map(|unit| ((unit, start), (end, id))));
            }
        }
    }
}
