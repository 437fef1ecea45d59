//! Where each virtual register is live.
//!
//! Instruction `i` reads at point `2i` and writes at `2i + 1`. Each segment knows the value that it
//! holds, so a copy and its source may overlap and still be merged.

use crate::lists::{Lists, refill};
use crate::mir::code::{Code, Operand, Role};
use smallvec::SmallVec;

const NONE: u32 = u32::MAX;
const UNSEEN: u32 = NONE - 1;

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
#[derive(Default)]
pub struct Numbering {
    pub predecessors: Lists<u32>,
    /// The number of each instruction's block.
    pub block_of: Vec<u32>,
    /// Each block's first point, and then the end.
    pub starts: Vec<u32>,
    /// For each instruction, what a load or store of spill code next to it would cost in time and space.
    pub weights: Vec<f32>,
    /// The number of each block, by its label.
    ranks: Vec<u32>,
}

/// What an instruction costs for its size alone, where running once in each call costs 1.
const SIZE_WEIGHT: f32 = 0.3;

impl Numbering {
    /// Becomes the numbering of `code`.
    pub fn fill(&mut self, code: &Code) {
        let rank = refill(&mut self.ranks, code.blocks.len(), 0);
        let (starts, block_of, weights) = (&mut self.starts, &mut self.block_of, &mut self.weights);
        starts.clear();
        block_of.clear();
        weights.clear();
        for (&label, position) in code.order.iter().zip(0..) {
            let block = code.block(label);
            rank[label as usize] = position;
            starts.push(block.body.start * 2);
            block_of.resize(block.body.end as usize, position);
            weights.resize(block.body.end as usize, block.frequency + SIZE_WEIGHT);
        }
        starts.push(code.insts.len() as u32 * 2);
        let reversed = |(from, to)| (rank[to as usize], rank[from as usize]);
        (self.predecessors).fill(code.order.len(), code.edges().map(reversed));
    }
}

/// An instruction that copies one whole virtual register to another.
#[derive(Clone, Copy)]
pub struct WholeCopy {
    pub inst: u32,
    pub to: u32,
    pub from: u32,
}

impl WholeCopy {
    #[inline]
    fn of(code: &Code, inst: u32) -> Option<Self> {
        let own = Some(&code.insts[inst as usize]).filter(|it| it.role == Role::Moves)?;
        match code.operands_of(own) {
            [to, from] if to.part.is_none() && from.part.is_none() => {
                let (to, from) = to.as_virtual().zip(from.as_virtual())?;
                Some(Self { inst, to, from })
            }
            _ => None,
        }
    }
}

/// Where the virtual registers of one function are named, copied and live.
#[derive(Default)]
pub struct Liveness {
    /// Every occurrence in order, after its virtual register.
    pub all: Vec<(u32, Occurrence)>,
    pub copies: Vec<WholeCopy>,
    /// The segments of each virtual register.
    pub segments: Vec<Segments>,
    /// For each register, the block of its first occurrence; or [`NONE`] if it is live beyond that
    /// block, and [`UNSEEN`] if it has no occurrence.
    homes: Vec<u32>,
    /// The value that each written operand gets, and the last that each register got.
    values: Vec<u32>,
    last: Vec<u32>,
    /// The occurrences of each register that is live in several blocks.
    by_register: Lists<Occurrence>,
    marks: Vec<BlockLiveness>,
    touched: Vec<u64>,
    work: Vec<u64>,
}

impl Liveness {
    /// Becomes the liveness of `code`.
    pub fn find(&mut self, code: &Code, numbering: &Numbering) {
        self.scan(code, numbering);
        let homes = &self.homes;
        let distant = self.all.iter().filter(|it| homes[it.0 as usize] == NONE);
        self.by_register.fill(homes.len(), distant.copied());
        let blocks = code.order.len();
        let mut walk = Walk {
            code,
            numbering,
            values: &self.values,
            marks: refill(&mut self.marks, blocks, BlockLiveness::default()),
            touched: refill(&mut self.touched, blocks.div_ceil(64), 0),
            work: refill(&mut self.work, blocks.div_ceil(64), 0),
            low: 0,
            high: 0,
        };
        let mut batch = SmallVec::<[_; BATCH]>::new();
        for register in (0..homes.len()).filter(|&it| homes[it] == NONE) {
            self.segments[register].clear();
            batch.push(BatchMember {
                register,
                occurrences: self.by_register.of(register as u32),
                entering: self.last[register],
            });
            if batch.len() == BATCH {
                walk.batch(&mut batch, &mut self.segments);
                batch.clear();
            }
        }
        walk.batch(&mut batch, &mut self.segments);
    }

    /// Finds the occurrences, the copies and the values, and the segments of each register that stays
    /// within one block.
    fn scan(&mut self, code: &Code, numbering: &Numbering) {
        let count = code.virtuals.len();
        self.all.clear();
        self.copies.clear();
        self.segments.clear();
        self.segments.resize_with(count, Segments::new);
        self.last.clear();
        self.last.extend((0..count as u32).map(|it| NONE - 1 - it));
        let homes = refill(&mut self.homes, count, UNSEEN);
        let values = refill(&mut self.values, code.operands.len(), NONE);
        for ((each, &block), inst) in code.insts.iter().zip(&numbering.block_of).zip(0..) {
            let copy = WholeCopy::of(code, inst).inspect(|&copy| self.copies.push(copy));
            let source = copy.filter(|it| !code.virtuals[it.from as usize].variable);
            for (own, operand) in code.operands_of(each).iter().zip(each.first..) {
                let Some(register) = own.as_virtual() else {
                    continue;
                };
                self.all.push((register, Occurrence { inst, operand }));
                let (register, mut value) = (register as usize, NONE);
                if own.writes {
                    value = source.map_or(operand, |it| self.last[it.from as usize]);
                    values[operand as usize] = value;
                    if !code.virtuals[register].variable {
                        self.last[register] = value;
                    }
                }
                let home = &mut homes[register];
                if *home == block || *home == UNSEEN && !own.reads {
                    *home = block;
                    extend(&mut self.segments[register], own, inst, value);
                } else {
                    *home = NONE;
                }
            }
        }
    }
}

/// Extends `segments` by an operand of the instruction `inst`, which if written gets `value`.
#[inline(always)]
fn extend(segments: &mut Segments, operand: &Operand, inst: u32, value: u32) {
    let (start, last) = (inst * 2 + 1, segments.last_mut());
    let is_new = operand.writes && last.as_ref().is_none_or(|last| last.start != start);
    if let (Some(last), true) = (last, operand.reads) {
        last.end = last.end.max(start);
    }
    if is_new {
        let end = start + 1;
        segments.push(Segment { start, end, value });
    }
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

/// Follows registers from block to block.
struct Walk<'a> {
    code: &'a Code,
    numbering: &'a Numbering,
    /// The value that each written operand gets.
    values: &'a [u32],
    marks: &'a mut [BlockLiveness],
    /// A bit for each block whose sets are not empty.
    touched: &'a mut [u64],
    /// The worklist: a bit for each block whose live-in set has yet to reach its predecessors.
    work: &'a mut [u64],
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

impl Walk<'_> {
    /// Finds the segments of the registers in `batch`.
    fn batch(&mut self, batch: &mut [BatchMember], segments: &mut [Segments]) {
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
        for member in batch {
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
            let value = self.values[occurrence.operand as usize];
            extend(segments, occurrence.of(self.code), occurrence.inst, value);
        }
    }
}
