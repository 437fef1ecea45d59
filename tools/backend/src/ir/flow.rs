//! Analyses a function's control flow: reverse postorder, dominators, loops and frequencies.

use crate::ir::{BlockId, Function, Inst, Module, Op};
use crate::lists::{Lists, refill};
use std::mem::take;

pub const NONE: u32 = u32::MAX;
/// How often a loop is taken to run.
const TRIPS: f32 = 8.0;
/// The relative chance of a path that ends in `unreachable`.
const COLD: f32 = 1.0 / 1024.0;

/// A block's position among the dominators and the loops.
#[derive(Clone, Copy)]
pub struct BlockFacts {
    /// The position in reverse postorder; [`NONE`] if the block is unreachable.
    pub rank: u32,
    pub dominator: BlockId,
    /// The header of the innermost loop that holds the block, which may be the block itself.
    pub header: BlockId,
    /// For a loop's header, the header of the enclosing loop.
    pub outer: BlockId,
    /// How many loops hold the block.
    pub depth: u32,
    /// How often the block is estimated to run in one call of the function.
    pub frequency: f32,
    /// The block's subtree of the dominator tree, as an interval of a preorder.
    first: u32,
    size: u32,
}

/// The control flow of one function.
#[derive(Default)]
pub struct Flow {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<BlockId>,
    pub blocks: Vec<BlockFacts>,
    /// Each block's successors, without repeats.
    pub successors: Lists<BlockId>,
    pub predecessors: Lists<BlockId>,
    /// Every edge, as its source and its target.
    edges: Vec<(BlockId, BlockId)>,
    /// A number for each block, which each step of the analysis uses in its own way.
    numbers: Vec<u32>,
    /// The blocks that a search has yet to finish, each with the index of its next successor.
    stack: Vec<(BlockId, usize)>,
    /// For each loop's header, the sum of the odds of the edges that leave the loop.
    exits: Vec<f32>,
}

impl Flow {
    pub fn new(module: &Module, function: &Function) -> Self {
        let mut flow = Self::default();
        flow.analyse(module, function);
        flow
    }

    /// Becomes the flow of `function`, in the memory that it has.
    pub fn analyse(&mut self, module: &Module, function: &Function) {
        let (count, edges) = (function.blocks.len(), &mut self.edges);
        let seen = refill(&mut self.numbers, count, NONE);
        edges.clear();
        for from in 0..count as u32 {
            let start = edges.len();
            for to in function.successors(from) {
                if std::mem::replace(&mut seen[to as usize], from) != from {
                    edges.push((from, to));
                }
            }
            // Visiting the later block first keeps the order close to the text's.
            edges[start..].sort_by_key(|edge| !function.blocks[edge.1 as usize].insts.start);
        }
        self.analyse_edges(count);
        self.estimate(module, function);
    }

    /// Analyses any graph whose entry is block 0. The frequencies stay 0.
    pub fn of_edges(count: usize, edges: &[(BlockId, BlockId)]) -> Self {
        let mut flow = Self {
            edges: edges.into(),
            ..Self::default()
        };
        flow.analyse_edges(count);
        flow
    }

    fn analyse_edges(&mut self, count: usize) {
        let facts = BlockFacts {
            rank: NONE,
            dominator: NONE,
            header: NONE,
            outer: NONE,
            depth: 0,
            frequency: 0.0,
            first: 0,
            size: 1,
        };
        refill(&mut self.blocks, count, facts);
        self.successors.fill(count, self.edges.iter().copied());
        self.find_order();
        let reversed = self.edges.iter().map(|&(from, to)| (to, from));
        let reached = reversed.filter(|edge| self.blocks[edge.1 as usize].rank != NONE);
        self.predecessors.fill(count, reached);
        self.find_dominators();
        self.find_loops();
    }

    /// Fills `list` with the reachable blocks, each followed at once by those that it dominates.
    pub fn dominator_preorder(&self, list: &mut Vec<BlockId>) {
        let list = refill(list, self.order.len(), 0);
        for &block in &self.order {
            list[self.block(block).first as usize] = block;
        }
    }

    pub fn block(&self, block: BlockId) -> &BlockFacts {
        &self.blocks[block as usize]
    }

    /// The instructions of the reachable blocks of `function`, with the blocks in reverse postorder.
    pub fn insts<'f>(&self, function: &'f Function) -> impl Iterator<Item = &'f Inst> {
        self.order.iter().flat_map(|&it| function.insts_of(it))
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let above = self.block(above);
        self.block(below).first.wrapping_sub(above.first) < above.size
    }

    /// Whether an edge leaves the innermost loop around its source.
    pub fn leaves_loop(&self, from: BlockId, to: BlockId) -> bool {
        let (from, to) = (self.block(from), self.block(to));
        from.header != NONE && from.header != to.header && to.depth <= from.depth
    }

    fn find_order(&mut self) {
        let stack = &mut self.stack;
        stack.push((0, 0));
        self.order.clear();
        self.blocks[0].rank = 0;
        while let Some((block, next)) = stack.last_mut() {
            let Some(&successor) = self.successors.of(*block).get(*next) else {
                self.order.push(*block);
                stack.pop();
                continue;
            };
            *next += 1;
            if std::mem::replace(&mut self.blocks[successor as usize].rank, 0) == NONE {
                stack.push((successor, 0));
            }
        }
        self.order.reverse();
        for (rank, &block) in self.order.iter().enumerate() {
            self.blocks[block as usize].rank = rank as u32;
        }
    }

    fn find_dominators(&mut self) {
        self.blocks[0].dominator = 0;
        // A walk stops at a block that an earlier walk for the same join has passed, so that a
        // join of many predecessors along one chain takes linear time.
        let mut numbers = take(&mut self.numbers);
        let (passed, mut stamp) = (refill(&mut numbers, self.blocks.len(), 0), 0);
        let mut changed = true;
        while take(&mut changed) {
            for &block in &self.order[1..] {
                stamp += 1;
                let mut common = NONE;
                for &predecessor in self.predecessors.of(block) {
                    let mut other = predecessor;
                    if self.block(other).dominator == NONE {
                        continue;
                    } else if common == NONE {
                        common = other;
                    }
                    while other != common && passed[other as usize] != stamp {
                        let later = self.block(other).rank > self.block(common).rank;
                        if later {
                            passed[other as usize] = stamp;
                            other = self.block(other).dominator;
                        } else {
                            passed[common as usize] = stamp;
                            common = self.block(common).dominator;
                        }
                    }
                }
                changed |=
                    std::mem::replace(&mut self.blocks[block as usize].dominator, common) != common;
            }
        }
        for &block in self.order[1..].iter().rev() {
            let facts = *self.block(block);
            self.blocks[facts.dominator as usize].size += facts.size;
        }
        let next = refill(&mut numbers, self.blocks.len(), 1);
        for &block in &self.order[1..] {
            let facts = &mut self.blocks[block as usize];
            facts.first = next[facts.dominator as usize];
            next[facts.dominator as usize] += facts.size;
            next[block as usize] = facts.first + 1;
        }
        self.numbers = numbers;
    }

    fn find_loops(&mut self) {
        let (mut work, mut numbers) = (take(&mut self.stack), take(&mut self.numbers));
        // For a header, that of a loop around it; followed to the outermost found so far.
        let around = refill(&mut numbers, self.blocks.len(), NONE);
        for &header in self.order.iter().rev() {
            let latches = self.predecessors.of(header).iter();
            let latches = latches.filter(|&&latch| self.dominates(header, latch));
            work.extend(latches.map(|&latch| (latch, 0)));
            if !work.is_empty() {
                self.blocks[header as usize].header = header;
            }
            while let Some((mut block, _)) = work.pop() {
                let inner = self.block(block).header;
                if inner == NONE {
                    self.blocks[block as usize].header = header;
                } else {
                    block = inner;
                    while around[block as usize] != NONE {
                        block = std::mem::replace(&mut around[block as usize], header);
                    }
                    if block == header {
                        continue;
                    }
                    around[block as usize] = header;
                    self.blocks[block as usize].outer = header;
                }
                work.extend(self.predecessors.of(block).iter().map(|&it| (it, 0)));
            }
        }
        (self.stack, self.numbers) = (work, numbers);
        for &block in &self.order {
            self.blocks[block as usize].depth = match *self.block(block) {
                BlockFacts { header: NONE, .. } => 0,
                BlockFacts { header, .. } if header != block => self.block(header).depth,
                BlockFacts { outer: NONE, .. } => 1,
                BlockFacts { outer, .. } => self.block(outer).depth + 1,
            };
        }
    }

    /// Shares each block's frequency among its successors; a loop's exits share what entered it.
    fn estimate(&mut self, module: &Module, function: &Function) {
        let mut exits = take(&mut self.exits);
        refill(&mut exits, self.blocks.len(), 0.0);
        for &from in &self.order {
            let successors = self.successors.of(from).iter();
            for &to in successors.filter(|&&to| self.leaves_loop(from, to)) {
                exits[self.block(from).header as usize] += odds(module, function, from, to);
            }
        }
        let trips = |facts: &BlockFacts| if facts.depth <= 6 { TRIPS } else { 1.0 };
        self.blocks[0].frequency = 1.0;
        for &from in &self.order {
            if self.block(from).header == from {
                self.blocks[from as usize].frequency *= trips(self.block(from));
            }
            let (facts, successors) = (*self.block(from), self.successors.of(from));
            let staying = successors.iter().filter(|&&to| !self.leaves_loop(from, to));
            let total: f32 = staying.map(|&to| odds(module, function, from, to)).sum();
            for &to in successors {
                let share = if self.block(to).rank <= facts.rank {
                    continue;
                } else if self.leaves_loop(from, to) {
                    let header = self.block(facts.header);
                    header.frequency / trips(header) / exits[facts.header as usize].max(0.25)
                } else {
                    facts.frequency / total
                };
                self.blocks[to as usize].frequency += share * odds(module, function, from, to);
            }
        }
        self.exits = exits;
    }
}

/// The weight of an edge among the edges that leave the block `from`. An ordinary edge has 1.
pub fn odds(module: &Module, function: &Function, from: BlockId, to: BlockId) -> f32 {
    let terminator = function.terminator(from);
    if let Op::Branch { profile } = terminator.op
        && let Some(&chance) = profile.and_then(|node| module.chances.get(&node))
    {
        let first = function.operands_of(terminator)[1] == to;
        return (2.0 * if first { chance } else { 1.0 - chance }).max(COLD);
    }
    match function.terminator(to).op {
        Op::Unreachable => COLD,
        _ => 1.0,
    }
}
