//! Finds the branches at which the threads of a warp may part.
//!
//! This only decides where they are brought together again, so a wrong guess costs time alone.

use crate::vocabulary::{Space, Vocabulary};
use isagen_backend::ir::flow::{Flow, NONE};
use isagen_backend::mir::graph::{Block, Exit, Graph, Label, Motion, Op};

/// Where the paths from each block meet again, before any of them leaves the kernel.
pub struct PostDominators(Flow);

impl PostDominators {
    /// Post-dominators: the dominators of the reversed edges, with the kernel's end as block 0.
    pub fn new(blocks: &[Block], order: &[Label], returns: impl Fn(Label) -> bool) -> Self {
        let mut edges = Vec::with_capacity(order.len() * 2);
        for &from in order {
            edges.extend(returns(from).then_some((0, from + 1)));
            edges.extend(
                blocks[from as usize]
                    .exit
                    .successors()
                    .map(|to| (to + 1, from + 1)),
            );
        }
        Self(Flow::of_edges(blocks.len() + 1, &edges))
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

/// The blocks that can be reached from `start` without passing `end`. It marks them with `stamp`.
pub fn between(
    blocks: &[Block],
    (start, end): (Label, Option<Label>),
    marks: &mut [u32],
    stamp: u32,
) -> Vec<Label> {
    let (mut found, mut done, mut block) = (Vec::new(), 0, start);
    loop {
        for to in blocks[block as usize]
            .exit
            .successors()
            .filter(|&to| Some(to) != end)
        {
            found
                .extend((std::mem::replace(&mut marks[to as usize], stamp) != stamp).then_some(to));
        }
        let Some(&next) = found.get(done) else {
            return found;
        };
        (block, done) = (next, done + 1);
    }
}

/// For each block, whether its branch may depend on the thread.
pub fn branches(graph: &Graph, vocabulary: &Vocabulary) -> Vec<bool> {
    let (blocks, count) = (&graph.blocks[..], graph.blocks.len());
    let mut divergent = vec![false; count];
    if !blocks
        .iter()
        .any(|block| matches!(block.exit, Exit::Branch { .. }))
    {
        return divergent;
    }
    let nodes = |block: Label| {
        &graph.nodes
            [blocks[block as usize].body.start as usize..blocks[block as usize].body.end as usize]
    };
    let returns = |block| {
        nodes(block)
            .last()
            .is_some_and(|node| node.op == Op::Return)
    };
    let post_dominators = PostDominators::new(blocks, &graph.order, returns);
    let (mut varies, mut variables) = (
        vec![false; graph.nodes.len()],
        vec![false; graph.variables.len()],
    );
    // The blocks that only some threads may be running.
    let (mut parted, mut marks) = (vec![false; count], vec![NONE; count]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &graph.order {
            let (label, mut last) = (block as usize, false);
            for (node, index) in nodes(block).iter().zip(blocks[label].body.start as usize..) {
                last = node.operands().iter().any(|it| varies[it.0 as usize]);
                last |= match node.op {
                    Op::Get => variables[node.value as usize],
                    Op::Declared => vocabulary.varies(node) || node.motion == Motion::Effect,
                    Op::Set => parted[label],
                    _ if node.op.motion() == Motion::Read => {
                        parted[label]
                            || !matches!(
                                vocabulary.space(&graph[node.operands[0]]),
                                Space::Global | Space::Shared
                            )
                    }
                    _ => false,
                };
                varies[index] = last;
                if node.op == Op::Set && last {
                    changed |= !std::mem::replace(&mut variables[node.value as usize], true);
                }
            }
            let exit = &blocks[label].exit;
            if last
                && matches!(exit, Exit::Branch { .. })
                && !std::mem::replace(&mut divergent[label], true)
            {
                // Threads that leave at once do not keep the others apart.
                let leaves = exit
                    .successors()
                    .any(|to| returns(to) && nodes(to).len() == 1);
                if !leaves && !parted[label] {
                    let region = between(
                        blocks,
                        (block, post_dominators.after(block)),
                        &mut marks,
                        block,
                    );
                    region.into_iter().for_each(|it| parted[it as usize] = true);
                    changed = true;
                }
            }
        }
    }
    divergent
}
