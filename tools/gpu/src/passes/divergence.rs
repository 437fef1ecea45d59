//! Finds the branches at which the threads of a warp may diverge.
//!
//! Where it cannot tell, a branch counts as divergent.

use crate::vocabulary::{Space, Vocabulary};
use isagen_backend::ir::flow::{Flow, NONE};
use isagen_backend::mir::graph::{Block, Graph, Label, Motion, Op};

/// Where the paths from each block meet again, before any of them leaves the kernel.
pub struct PostDominators(Flow);

impl PostDominators {
    /// Post-dominators: the dominators of the reversed edges, with the kernel's end as block 0.
    pub fn new(blocks: &[Block], order: &[Label], returns: impl Fn(Label) -> bool) -> Self {
        let mut edges = Vec::with_capacity(order.len() * 2);
        for &from in order {
            edges.extend(returns(from).then_some((0, from + 1)));
            let successors = blocks[from as usize].exit.successors();
            edges.extend(successors.map(|to| (to + 1, from + 1)));
        }
        Self(Flow::of_edges(blocks.len() + 1, &edges))
    }

    /// Whether any path leads from `block` to the kernel's end.
    pub fn reaches_end(&self, block: Label) -> bool {
        self.0.block(block + 1).rank != NONE
    }

    /// The immediate post-dominator of `block`; `None` if its paths meet only at the end.
    pub fn after(&self, block: Label) -> Option<Label> {
        Some(self.0.block(block + 1).dominator)
            .filter(|&it| it != NONE)?
            .checked_sub(1)
    }

    /// Whether every path from `block` to the end passes `meeting`.
    pub fn passes(&self, block: Label, meeting: Label) -> bool {
        self.0.dominates(meeting + 1, block + 1)
    }
}

/// Finds the blocks that can be reached from others. Each search costs only as much as it finds.
pub struct Search<'a> {
    blocks: &'a [Block],
    /// For each block, the number of the last search that found it.
    marks: Vec<u32>,
    searches: u32,
}

impl<'a> Search<'a> {
    pub fn new(blocks: &'a [Block]) -> Self {
        Self {
            blocks,
            marks: vec![0; blocks.len()],
            searches: 0,
        }
    }

    /// The blocks that can be reached from the successors of `start` without entering `end`.
    pub fn after(&mut self, start: Label, end: Option<Label>) -> Vec<Label> {
        let successors = self.blocks[start as usize].exit.successors();
        self.reached_from(successors, |it| Some(it) == end)
    }

    /// The blocks that can be reached from `first`, with `first` among them, without entering a
    /// block for which `stops` holds.
    pub fn reached_from(
        &mut self,
        first: impl IntoIterator<Item = Label>,
        stops: impl Fn(Label) -> bool,
    ) -> Vec<Label> {
        self.searches += 1;
        let (mut found, mut work) = (Vec::new(), Vec::from_iter(first));
        while let Some(block) = work.pop() {
            if !stops(block) && !self.has_found(block) {
                self.marks[block as usize] = self.searches;
                found.push(block);
                work.extend(self.blocks[block as usize].exit.successors());
            }
        }
        found
    }

    /// Whether the last search found `block`.
    pub fn has_found(&self, block: Label) -> bool {
        self.marks[block as usize] == self.searches
    }
}

/// For each block, whether its branch may depend on the thread.
pub fn branches(graph: &Graph, vocabulary: &Vocabulary) -> Vec<bool> {
    let (blocks, count) = (&graph.blocks[..], graph.blocks.len());
    let mut divergent = vec![false; count];
    if !blocks.iter().any(|block| block.exit.is_branch()) {
        return divergent;
    }
    let returns = |block| {
        graph
            .body(block)
            .last()
            .is_some_and(|it| it.op == Op::Return)
    };
    let post_dominators = PostDominators::new(blocks, &graph.order, returns);
    // The nodes and the variables whose values may differ among the threads.
    let mut varies = vec![false; graph.nodes.len()];
    let mut variables = vec![false; graph.variables.len()];
    // The blocks that only some threads may be running.
    let (mut parted, mut search) = (vec![false; count], Search::new(blocks));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &graph.order {
            let (label, mut last) = (block as usize, false);
            for (node, index) in graph
                .body(block)
                .iter()
                .zip(blocks[label].body.start as usize..)
            {
                last = node.operands().iter().any(|it| varies[it.0 as usize]);
                last |= match node.op {
                    Op::Get => variables[node.value as usize],
                    Op::Declared => vocabulary.varies(node) || node.motion == Motion::Effect,
                    Op::Set => parted[label],
                    _ if node.op.motion() == Motion::Read => {
                        let space = vocabulary.space(&graph[node.operands[0]]);
                        parted[label] || !matches!(space, Space::Global | Space::Shared)
                    }
                    _ => false,
                };
                varies[index] = last;
                if node.op == Op::Set && last {
                    changed |= !std::mem::replace(&mut variables[node.value as usize], true);
                }
            }
            let exit = &blocks[label].exit;
            if last && exit.is_branch() && !std::mem::replace(&mut divergent[label], true) {
                // Threads that leave at once do not keep the others apart.
                let leaves = |to| returns(to) && graph.body(to).len() == 1;
                if !exit.successors().any(leaves) && !parted[label] {
                    let region = search.after(block, post_dominators.after(block));
                    region.into_iter().for_each(|it| parted[it as usize] = true);
                    changed = true;
                }
            }
        }
    }
    divergent
}
