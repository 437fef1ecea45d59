//! Where each virtual register is live, and which can share a register.
//!
//! Instruction `i` reads at point `2i` and writes at `2i + 1`. Each segment knows the value that it
//! holds, so a copy and its source may overlap and still be merged.

use crate::lists::Lists;
use crate::machine::{Code, Role};
use smallvec::SmallVec;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
    pub value: u32,
}

pub type Segments = SmallVec<[Segment; 2]>;

/// An operand that names a virtual register.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mention {
    pub inst: u32,
    pub operand: u32,
}

/// The control flow, with blocks numbered in the order of their instructions.
pub struct Shape {
    pub predecessors: Lists<u32>,
    pub block_of: Vec<u32>,
    /// Each block's first point, and then the end.
    pub starts: Vec<u32>,
    /// For each instruction, what an instruction beside it would cost in time and space.
    pub weights: Vec<f32>,
}

/// What an instruction costs for its size alone, beside one run in each call.
const SIZE_WEIGHT: f32 = 0.3;

impl Shape {
    pub fn new(code: &Code) -> Self {
        let mut rank = vec![0; code.blocks.len()];
        let mut shape = Self {
            predecessors: Lists::default(),
            block_of: Vec::with_capacity(code.insts.len()),
            starts: Vec::with_capacity(code.order.len() + 1),
            weights: Vec::with_capacity(code.insts.len()),
        };
        for (&label, position) in code.order.iter().zip(0..) {
            let block = &code.blocks[label as usize];
            rank[label as usize] = position;
            shape.starts.push(block.body.start * 2);
            shape.block_of.resize(block.body.end as usize, position);
            shape
                .weights
                .resize(block.body.end as usize, block.frequency + SIZE_WEIGHT);
        }
        shape.starts.push(code.insts.len() as u32 * 2);
        let mut edges = Vec::with_capacity(code.order.len() * 2);
        for (&label, from) in code.order.iter().zip(0..) {
            edges.extend(
                code.blocks[label as usize]
                    .exit
                    .successors()
                    .map(|to| (rank[to as usize], from)),
            );
        }
        shape.predecessors = Lists::new(code.order.len(), edges.iter().copied());
        shape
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

/// Every mention in order, with its virtual register.
pub fn mentions(code: &Code) -> Vec<(u32, Mention)> {
    let mut all = Vec::with_capacity(code.operands.len());
    for (inst, index) in code.insts.iter().zip(0..) {
        for operand in inst.operands() {
            if let Some(register) = code.operands[operand].as_virtual() {
                all.push((
                    register,
                    Mention {
                        inst: index,
                        operand: operand as u32,
                    },
                ));
            }
        }
    }
    all
}

pub fn segments(code: &Code, shape: &Shape, all: &[(u32, Mention)]) -> Vec<Segments> {
    // The value that each written operand gets, and the last that each register got.
    let mut values = vec![NONE; code.operands.len()];
    let mut last: Vec<u32> = (0..code.virtuals.len() as u32)
        .map(|register| NONE - 1 - register)
        .collect();
    for &(register, mention) in all {
        if code.operands[mention.operand as usize].writes {
            let source =
                copy(code, mention.inst).filter(|copy| !code.virtuals[copy.1 as usize].variable);
            let value = source.map_or(mention.operand, |(_, source)| last[source as usize]);
            values[mention.operand as usize] = value;
            if !code.virtuals[register as usize].variable {
                last[register as usize] = value;
            }
        }
    }
    let by_register = Lists::new(code.virtuals.len(), all.iter().copied());
    let blocks = code.order.len();
    let mut walk = Walk {
        code,
        shape,
        values,
        marks: vec![[NONE; 3]; blocks],
        touched: vec![0; blocks.div_ceil(64)],
        work: Vec::new(),
    };
    last.iter()
        .zip(0..)
        .map(|(&value, register)| walk.register(register, by_register.of(register), value))
        .collect()
}

/// Positions in a block's marks, each of which holds the last register that it was true of.
const WRITTEN: usize = 0;
const LIVE_IN: usize = 1;
const LIVE_OUT: usize = 2;

struct Walk<'a> {
    code: &'a Code,
    shape: &'a Shape,
    values: Vec<u32>,
    marks: Vec<[u32; 3]>,
    touched: Vec<u64>,
    work: Vec<u32>,
}

impl Walk<'_> {
    fn register(&mut self, register: u32, mentions: &[Mention], entering: u32) -> Segments {
        let mut segments = Segments::new();
        let (Some(first), Some(last)) = (mentions.first(), mentions.last()) else {
            return segments;
        };
        let (mut low, mut high) = (self.block(first), self.block(last));
        if low == high && !self.code.operands[first.operand as usize].reads {
            self.within_block(mentions, &mut segments);
            return segments;
        }
        for mention in mentions {
            let (block, operand) = (
                self.block(mention),
                &self.code.operands[mention.operand as usize],
            );
            let marks = &mut self.marks[block];
            self.touched[block / 64] |= 1 << (block % 64);
            if operand.reads && marks[WRITTEN] != register && marks[LIVE_IN] != register {
                marks[LIVE_IN] = register;
                self.work.push(block as u32);
            } else if operand.writes {
                marks[WRITTEN] = register;
            }
        }
        while let Some(block) = self.work.pop() {
            for &before in self.shape.predecessors.of(block) {
                let (block, marks) = (before as usize, &mut self.marks[before as usize]);
                marks[LIVE_OUT] = register;
                if marks[WRITTEN] != register && marks[LIVE_IN] != register {
                    marks[LIVE_IN] = register;
                    self.touched[block / 64] |= 1 << (block % 64);
                    (low, high) = (low.min(block), high.max(block));
                    self.work.push(before);
                }
            }
        }
        let mut rest = mentions;
        for word in low / 64..=high / 64 {
            while self.touched[word] != 0 {
                let block = word * 64 + self.touched[word].trailing_zeros() as usize;
                self.touched[word] &= self.touched[word] - 1;
                let (start, marks) = (self.shape.starts[block], self.marks[block]);
                let continues = |last: &Segment| last.end == start && last.value == entering;
                if marks[LIVE_IN] == register && !segments.last().is_some_and(continues) {
                    segments.push(Segment {
                        start,
                        end: start,
                        value: entering,
                    });
                }
                let own = rest
                    .iter()
                    .take_while(|mention| self.block(mention) == block)
                    .count();
                self.within_block(&rest[..own], &mut segments);
                rest = &rest[own..];
                if let (Some(last), true) = (segments.last_mut(), marks[LIVE_OUT] == register) {
                    last.end = self.shape.starts[block + 1];
                }
            }
        }
        segments.retain(|segment| segment.start < segment.end);
        segments
    }

    fn block(&self, mention: &Mention) -> usize {
        self.shape.block_of[mention.inst as usize] as usize
    }

    #[inline]
    fn within_block(&self, mentions: &[Mention], segments: &mut Segments) {
        for mention in mentions {
            let (operand, point) = (
                &self.code.operands[mention.operand as usize],
                mention.inst * 2,
            );
            if let (Some(last), true) = (segments.last_mut(), operand.reads) {
                last.end = last.end.max(point + 1);
            }
            if operand.writes && segments.last().is_none_or(|last| last.start != point + 1) {
                let value = self.values[mention.operand as usize];
                segments.push(Segment {
                    start: point + 1,
                    end: point + 2,
                    value,
                });
            }
        }
    }
}

/// Merges the two sides of each copy that never hold different values at once, the most frequent
/// first. Returns the register that now stands for each.
pub fn coalesce(
    code: &Code,
    shape: &Shape,
    segments: &mut [Segments],
    variables_too: bool,
) -> Vec<u32> {
    let copies = (0..code.insts.len() as u32).filter_map(|inst| Some((inst, copy(code, inst)?)));
    let mut copies: Vec<_> = copies.collect();
    // Weights count only by their magnitude, so that most merges go in order and only append.
    copies.sort_by_key(|&(inst, _)| !(shape.weights[inst as usize].to_bits() >> 22));
    let mut leaders: Vec<u32> = (0..segments.len() as u32).collect();
    for (_, (to, from)) in copies {
        let [a, b] = [to, from].map(|register| leader(&mut leaders, register) as usize);
        let allowed = variables_too && code.virtuals[a].bank == code.virtuals[b].bank;
        let (large, small) = if segments[a].len() >= segments[b].len() {
            (a, b)
        } else {
            (b, a)
        };
        if a != b && allowed && !conflict(&segments[large], &segments[small]) {
            let small_segments = std::mem::take(&mut segments[small]);
            merge(&mut segments[large], &small_segments);
            leaders[small] = large as u32;
        }
    }
    (0..leaders.len() as u32)
        .map(|register| leader(&mut leaders, register))
        .collect()
}

fn leader(leaders: &mut [u32], mut register: u32) -> u32 {
    while leaders[register as usize] != register {
        let above = leaders[leaders[register as usize] as usize];
        (leaders[register as usize], register) = (above, above);
    }
    register
}

fn conflict(mut large: &[Segment], small: &[Segment]) -> bool {
    small.iter().any(|own| {
        large = &large[large.partition_point(|other| other.end <= own.start)..];
        large
            .iter()
            .take_while(|other| other.start < own.end)
            .any(|other| other.value != own.value)
    })
}

fn merge(large: &mut Segments, small: &[Segment]) {
    let Some((first, last)) = small.first().zip(small.last()) else {
        return;
    };
    let from = large.partition_point(|other| other.end <= first.start);
    let to = large.partition_point(|other| other.start < last.end);
    let mut middle: SmallVec<[Segment; 8]> = large[from..to].iter().chain(small).copied().collect();
    middle.sort_by_key(|segment| segment.start);
    middle.dedup_by(|next, run| {
        let joins = next.start <= run.end && next.value == run.value;
        run.end = if joins {
            run.end.max(next.end)
        } else {
            run.end
        };
        joins
    });
    large.drain(from..to);
    large.insert_from_slice(from, &middle);
}
