//! Brings the threads of a warp together again after they have parted.
//!
//! A *region* is entered only from one block, which notes the threads in a convergence barrier,
//! and is left only for one block, before which they wait for each other. No thread can end within it.

use super::divergence::{PostDominators, between};
use crate::vocabulary::{Vocabulary, filled};
use isagen_backend::ir::flow::{Flow, NONE};
use isagen_backend::mir::code::{Code, Physical, Role};
use isagen_backend::mir::graph::{Block, Exit, Label};

/// Threads do not wait for each other to run at most this many instructions and end.
const SHORT_TAIL: usize = 4;

struct Region {
    start: Label,
    end: Label,
    blocks: Vec<Label>,
}

struct Finder<'a> {
    code: &'a Code,
    flow: Flow,
    post_dominators: PostDominators,
    marks: Vec<u32>,
    stamp: u32,
}

impl Finder<'_> {
    /// The smallest region that holds the paths from `branch` until they meet.
    fn around(&mut self, branch: Label) -> Option<Region> {
        let (mut start, mut end) = (branch, self.post_dominators.after(branch)?);
        loop {
            self.stamp += 1;
            let blocks = between(
                &self.code.blocks,
                (start, Some(end)),
                &mut self.marks,
                self.stamp,
            );
            let inside = |block: Label| self.marks[block as usize] == self.stamp;
            let mut entries = blocks.iter().flat_map(|&it| self.flow.predecessors.of(it));
            if !inside(start) && entries.all(|&it| it == start || inside(it)) {
                return Some(Region { start, end, blocks });
            }
            start = Some(self.flow.block(start).dominator).filter(|_| start != 0)?;
            while end == start || !self.post_dominators.passes(start, end) {
                end = self.post_dominators.after(end)?;
            }
        }
    }
}

fn regions(code: &Code, divergent: &[bool]) -> Vec<Region> {
    let parts = |&it: &Label| {
        divergent[it as usize] && matches!(code.blocks[it as usize].exit, Exit::Branch { .. })
    };
    if !code.order.iter().any(parts) {
        return Vec::new();
    }
    let count = code.blocks.len();
    let edges = code.order.iter().flat_map(|&from| {
        code.blocks[from as usize]
            .exit
            .successors()
            .map(move |to| (from, to))
    });
    let flow = Flow::of_edges(count, &edges.collect::<Vec<_>>());
    let branches: Vec<_> = flow.order.iter().copied().filter(parts).collect();
    let post_dominators = PostDominators::new(&code.blocks, &code.order, |block| {
        code.body(block).iter().any(|it| it.role == Role::Return)
    });
    let mut finder = Finder {
        code,
        flow,
        post_dominators,
        marks: vec![0; count],
        stamp: 0,
    };
    // For each block, the end of the last region that holds it.
    let (mut regions, mut ends) = (Vec::new(), vec![NONE; count]);
    for branch in branches {
        if finder.post_dominators.after(branch) == Some(ends[branch as usize]) {
            continue;
        }
        let worth =
            |end| code.blocks[end as usize].exit != Exit::None || code.body(end).len() > SHORT_TAIL;
        if let Some(region) = finder.around(branch).filter(|it| worth(it.end)) {
            region
                .blocks
                .iter()
                .for_each(|&it| ends[it as usize] = region.end);
            regions.push(region);
        }
    }
    regions
}

/// Adds the instructions, and two blocks for each region, to code that has its final order.
pub fn insert(code: &mut Code, divergent: &[bool], vocabulary: &Vocabulary) {
    let mut regions = regions(code, divergent);
    regions.sort_by_key(|region| !region.blocks.len());
    // For each block, the ends and the barriers of the regions around it.
    let mut around = vec![Vec::<(Label, Physical)>::new(); code.blocks.len()];
    let mut before = vec![Vec::new(); code.blocks.len()];
    for Region { start, end, blocks } in regions {
        let others = || blocks.iter().flat_map(|&it| &around[it as usize]);
        let barrier = vocabulary
            .barriers
            .iter()
            .find(|&&barrier| others().all(|it| it.1 != barrier));
        let Some(&barrier) = barrier.filter(|_| others().all(|it| it.0 != end)) else {
            continue;
        };
        let (wait, after) = (code.blocks.len() as u32, code.blocks.len() as u32 + 1);
        let position = code.insts.len() as u32;
        code.push(
            vocabulary.converge.form,
            Role::Plain,
            filled(&vocabulary.converge, barrier, after),
        );
        for (body, to) in [(position..position + 1, after), (0..0, end)] {
            code.blocks.push(Block {
                body,
                exit: Exit::Jump(to),
                ..Block::default()
            });
        }
        before[end as usize].splice(0..0, [wait, after]);

        let Block { body, exit, .. } = code.blocks[start as usize].clone();
        let last = (body.end - u32::from(matches!(exit, Exit::Branch { .. }))) as usize;
        code.insts.extend_from_within(body.start as usize..last);
        code.push(
            vocabulary.diverge.form,
            Role::Plain,
            filled(&vocabulary.diverge, barrier, after),
        );
        code.insts.extend_from_within(last..body.end as usize);
        code.blocks[start as usize].body = position + 1..code.insts.len() as u32;

        for &block in blocks.iter().chain([&start]) {
            code.blocks[block as usize]
                .exit
                .redirect(|to| if to == end { wait } else { to });
        }
        blocks
            .iter()
            .for_each(|&it| around[it as usize].push((end, barrier)));
    }
    let order = code
        .order
        .iter()
        .flat_map(|&block| before[block as usize].iter().copied().chain([block]));
    code.order = order.collect();
}
