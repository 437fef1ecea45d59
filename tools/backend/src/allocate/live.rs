//! Where each virtual register is live.
//!
//! Instruction `i` reads at point `2i` and writes at `2i + 1`. Each segment knows the value that it
//! holds, so a copy and its source may overlap and still be merged.

use crate::lists::Lists;
use crate::mir::code::{Code, Operand, Role};
use smallvec::SmallVec;

const NONE: u32 = u32::MAX;

/// The points from `start` up to `end`, at which a register holds one value.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
    pub value: u32,
}

pub type Segments = SmallVec<[Segment; 2]>;

/// An operand that names a virtual register.
#[derive(Clone, Copy, Debug, Default)]
pub struct Occurrence {
    pub inst: u32,
    pub operand: u32,
}

impl Occurrence {
    /// The operand itself.
    #[inline]
    pub fn of<'c>(&self, code: &'c Code) -> &'c Operand {
        &code.operands[self.operand as usize]
    }
}

/// The control flow, with blocks numbered in the order of their instructions.
pub struct Numbering {
    pub predecessors: Lists<u32>,
    /// The number of each instruction's block.
    pub block_of: Vec<u32>,
    /// Each block's first point, and then the end.
    pub starts: Vec<u32>,
    /// For each instruction, what a load or store of spill code next to it would cost in time and space.
    pub weights: Vec<f32>,
}

/// What an instruction costs for its size alone, where running once in each call costs 1.
const SIZE_WEIGHT: f32 = 0.3;

impl Numbering {
    pub fn new(code: &Code) -> Self {
        let mut rank = vec![0; code.blocks.len()];
        let mut starts = Vec::with_capacity(code.order.len() + 1);
        let mut block_of = Vec::with_capacity(code.insts.len());
        let mut weights = Vec::with_capacity(code.insts.len());
        for (&label, position) in code.order.iter().zip(0..) {
            let block = code.block(label);
            rank[label as usize] = position;
            starts.push(block.body.start * 2);
            block_of.resize(block.body.end as usize, position);
            weights.resize(block.body.end as usize, block.frequency + SIZE_WEIGHT);
        }
        starts.push(code.insts.len() as u32 * 2);
        let reversed = |(from, to)| (rank[to as usize], rank[from as usize]);
        Self {
            predecessors: Lists::new(code.order.len(), code.edges().map(reversed)),
            block_of,
            starts,
            weights,
        }
    }
}

/// The destination and source of an instruction that copies one whole virtual register.
pub fn copy(code: &Code, inst: u32) -> Option<(u32, u32)> {
    let inst = &code.insts[inst as usize];
    match code.operands_of(inst) {
        [to, from] if inst.role == Role::Moves && to.part.is_none() && from.part.is_none() => {
            to.as_virtual().zip(from.as_virtual())
        }
        _ => None,
    }
}

/// Every occurrence in order, with its virtual register.
pub fn occurrences(code: &Code) -> Vec<(u32, Occurrence)> {
    let mut all = Vec::with_capacity(code.operands.len());
    for (each, inst) in code.insts.iter().zip(0..) {
        for operand in each.operands() {
            if let Some(register) = code.operands[operand].as_virtual() {
                let operand = operand as u32;
                all.push((register, Occurrence { inst, operand }));
            }
        }
    }
    all
}

/// The segments of each virtual register, given `all` the occurrences.
pub fn segments(code: &Code, numbering: &Numbering, all: &[(u32, Occurrence)]) -> Vec<Segments> {
    // The value that each written operand gets, and the last that each register got.
    let mut values = vec![NONE; code.operands.len()];
    let mut last = Vec::from_iter((0..code.virtuals.len() as u32).map(|it| NONE - 1 - it));
    for &(register, occurrence) in all {
        if occurrence.of(code).writes {
            let source =
                copy(code, occurrence.inst).filter(|copy| !code.virtuals[copy.1 as usize].variable);
            let value = source.map_or(occurrence.operand, |(_, source)| last[source as usize]);
            values[occurrence.operand as usize] = value;
            if !code.virtuals[register as usize].variable {
                last[register as usize] = value;
            }
        }
    }
    let by_register = Lists::new(code.virtuals.len(), all.iter().copied());
    let blocks = code.order.len();
    let mut walk = Liveness {
        code,
        numbering,
        values,
        marks: vec![BlockLiveness::default(); blocks],
        touched: vec![0; blocks.div_ceil(64)],
        work: vec![0; blocks.div_ceil(64)],
        low: 0,
        high: 0,
    };
    let mut segments = vec![Segments::new(); last.len()];
    let mut batch = Vec::with_capacity(BATCH);
    for (register, &entering) in (0..).zip(&last) {
        let occurrences = by_register.of(register);
        let (Some(first), Some(last)) = (occurrences.first(), occurrences.last()) else {
            continue;
        };
        if walk.block(first) == walk.block(last) && !first.of(code).reads {
            walk.within_block(occurrences, &mut segments[register as usize]);
            continue;
        }
        batch.push(BatchMember {
            register: register as usize,
            occurrences,
            entering,
        });
        if batch.len() == BATCH {
            walk.batch(&mut batch, &mut segments);
        }
    }
    walk.batch(&mut batch, &mut segments);
    segments
}

/// Registers that live in several blocks are followed this many at once, a bit for each.
const BATCH: usize = 64;

/// A register of a batch.
struct BatchMember<'a> {
    register: usize,
    /// The register's occurrences in the blocks that have no segments yet.
    occurrences: &'a [Occurrence],
    /// The value that the register holds on entry to a block.
    entering: u32,
}

/// One block's liveness sets, with a bit for each register of a batch.
#[derive(Clone, Copy, Default)]
struct BlockLiveness {
    mentioned: u64,
    written: u64,
    live_in: u64,
    live_out: u64,
}

struct Liveness<'a> {
    code: &'a Code,
    numbering: &'a Numbering,
    /// The value that each written operand gets.
    values: Vec<u32>,
    marks: Vec<BlockLiveness>,
    /// A bit for each block whose sets are not empty.
    touched: Vec<u64>,
    /// The worklist: a bit for each block whose live-in set has yet to reach its predecessors.
    work: Vec<u64>,
    /// The first and the last word of `touched` that is not 0.
    low: usize,
    high: usize,
}

fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        bit
    })
}

impl Liveness<'_> {
    /// Finds the segments of the registers in `batch`, and empties it.
    fn batch(&mut self, batch: &mut Vec<BatchMember>, segments: &mut [Segments]) {
        (self.low, self.high) = (usize::MAX, 0);
        for (member, bit) in batch.iter().zip((0..).map(|bit| 1 << bit)) {
            for occurrence in member.occurrences {
                let (block, operand) = (self.block(occurrence), occurrence.of(self.code));
                let marks = &mut self.marks[block];
                marks.mentioned |= bit;
                marks.live_in |= if operand.reads { bit } else { 0 } & !marks.written;
                marks.written |= if operand.writes { bit } else { 0 };
                self.touch(block);
            }
        }
        if !batch.is_empty() {
            self.propagate();
            self.sweep(batch, segments);
        }
        for member in batch.drain(..) {
            segments[member.register].retain(|segment| segment.start < segment.end);
        }
    }

    #[inline]
    fn touch(&mut self, block: usize) {
        self.touched[block / 64] |= 1 << (block % 64);
        self.work[block / 64] |= 1 << (block % 64);
        (self.low, self.high) = (self.low.min(block / 64), self.high.max(block / 64));
    }

    /// Carries what is live back along the edges, from the last block first.
    fn propagate(&mut self) {
        let mut word = self.high;
        loop {
            let Some(bit) = self.work[word].checked_ilog2() else {
                if word == self.low {
                    return;
                }
                word -= 1;
                continue;
            };
            self.work[word] ^= 1 << bit;
            let block = word as u32 * 64 + bit;
            let live = self.marks[block as usize].live_in;
            for &before in self.numbering.predecessors.of(block) {
                let marks = &mut self.marks[before as usize];
                let new = live & !marks.written & !marks.live_in;
                marks.live_out |= live;
                marks.live_in |= new;
                if new != 0 {
                    self.touch(before as usize);
                    word = word.max(before as usize / 64);
                }
            }
        }
    }

    /// Turns the marks into segments, and clears them. A value that only passes through a block
    /// costs nothing there.
    fn sweep(&mut self, batch: &mut [BatchMember], segments: &mut [Segments]) {
        // The registers whose last segment runs on to `end`, and the ones whose last segment holds
        // their entering value.
        let (mut open, mut end, mut unchanged) = (0, 0, 0);
        let close = |batch: &[BatchMember], segments: &mut [Segments], set, end| {
            for bit in bits(set) {
                if let Some(last) = segments[batch[bit].register].last_mut() {
                    last.end = end;
                }
            }
        };
        for word in self.low..=self.high {
            for block in bits(std::mem::take(&mut self.touched[word])).map(|bit| word * 64 + bit) {
                let start = self.numbering.starts[block];
                let marks = std::mem::take(&mut self.marks[block]);
                let running = if start == end { open & unchanged } else { 0 };
                let passing = running & marks.live_in & !marks.mentioned;
                close(batch, segments, open & !passing, end);
                for bit in bits((marks.live_in | marks.mentioned) & !passing) {
                    let member = &mut batch[bit];
                    let (segments, value) = (&mut segments[member.register], member.entering);
                    let continues = |last: &Segment| last.end == start && last.value == value;
                    if marks.live_in >> bit & 1 == 1 && !segments.last().is_some_and(continues) {
                        let end = start;
                        segments.push(Segment { start, end, value });
                    }
                    let rest = member.occurrences.iter();
                    let own = rest.take_while(|it| self.block(it) == block).count();
                    self.within_block(&member.occurrences[..own], segments);
                    member.occurrences = &member.occurrences[own..];
                    let same = segments.last().is_some_and(|last| last.value == value);
                    unchanged = unchanged & !(1 << bit) | u64::from(same) << bit;
                }
                (open, end) = (marks.live_out, self.numbering.starts[block + 1]);
            }
        }
        close(batch, segments, open, end);
    }

    fn block(&self, occurrence: &Occurrence) -> usize {
        self.numbering.block_of[occurrence.inst as usize] as usize
    }

    /// Extends `segments` by occurrences that all lie in one block.
    #[inline]
    fn within_block(&self, occurrences: &[Occurrence], segments: &mut Segments) {
        for occurrence in occurrences {
            let (operand, point) = (occurrence.of(self.code), occurrence.inst * 2);
            if let (Some(last), true) = (segments.last_mut(), operand.reads) {
                last.end = last.end.max(point + 1);
            }
            if operand.writes && segments.last().is_none_or(|last| last.start != point + 1) {
                let (start, end) = (point + 1, point + 2);
                let value = self.values[occurrence.operand as usize];
                segments.push(Segment { start, end, value });
            }
        }
    }
}
