//! Brings the threads of a warp together again after they have diverged.
//!
//! A *region* is entered only from one block, which records the active threads in a convergence
//! barrier. It is left only for one block, before which those threads wait for each other. A thread
//! that ends within a region is not waited for.
//!
//! A barrier serves one group of threads at a time, and the two arms of a divergent branch may run
//! interleaved until the region around the branch ends. So regions in opposite arms get different
//! barriers, and a region that both arms reach is dropped. Dropping a region costs only time.
//!
//! A block *synchronises* if it waits for all the threads of the warp that have not ended. No region
//! holds one, since a thread at the region's end might be waiting for those in the block.

use super::divergence::{PostDominators, Search};
use crate::vocabulary::Vocabulary;
use isagen_backend::ir::flow::{Flow, NONE};
use isagen_backend::mir::code::{Code, Kind, Operand, Physical, Role};
use isagen_backend::mir::graph::{Block, Exit, Label};

/// Threads do not wait for each other to run at most this many instructions and end.
const SHORT_TAIL: usize = 4;

struct Region {
    start: Label,
    end: Label,
    /// The blocks between `start` and `end`, without those two.
    blocks: Vec<Label>,
    /// An index into [`Vocabulary::barriers`], once [`assign_barriers`] has run.
    barrier: usize,
}

struct Finder<'a> {
    flow: &'a Flow,
    post_dominators: PostDominators,
    search: Search<'a>,
}

impl Finder<'_> {
    /// The smallest region that holds the paths from `branch` until they meet.
    fn around(&mut self, branch: Label) -> Option<Region> {
        let (mut start, mut end) = (branch, self.post_dominators.after(branch)?);
        loop {
            let blocks = self.search.after(start, Some(end));
            let inside = |block| self.search.has_found(block);
            let mut entries = blocks.iter().flat_map(|&it| self.flow.predecessors.of(it));
            if !inside(start) && entries.all(|&it| it == start || inside(it)) {
                return Some(Region {
                    start,
                    end,
                    blocks,
                    barrier: 0,
                });
            }
            start = Some(self.flow.block(start).dominator).filter(|_| start != 0)?;
            while end == start || !self.post_dominators.passes(start, end) {
                end = self.post_dominators.after(end)?;
            }
        }
    }
}

/// The post-dominators for the threads that go on. A guarded return counts as a way out only where
/// there is no other, as in a loop that nothing else ends.
fn post_dominators(code: &Code) -> PostDominators {
    let returns = |block| code.body(block).iter().any(|it| it.role == Role::Return);
    let ends = |block| code.block(block).exit == Exit::None && returns(block);
    let unguarded = PostDominators::new(&code.blocks, &code.order, ends);
    PostDominators::new(&code.blocks, &code.order, |block| {
        ends(block) || returns(block) && !unguarded.reaches_end(block)
    })
}

/// The regions around `branches`, each before those that it holds.
fn find_regions(code: &Code, flow: &Flow, branches: &[Label]) -> Vec<Region> {
    let mut finder = Finder {
        flow,
        post_dominators: post_dominators(code),
        search: Search::new(&code.blocks),
    };
    // For each block, the end of the last region that holds it.
    let (mut regions, mut ends) = (Vec::new(), vec![NONE; code.blocks.len()]);
    let worth = |end| code.block(end).exit != Exit::None || code.body(end).len() > SHORT_TAIL;
    for &branch in branches {
        if finder.post_dominators.after(branch) != Some(ends[branch as usize])
            && let Some(region) = finder.around(branch).filter(|it| worth(it.end))
        {
            for &block in &region.blocks {
                ends[block as usize] = region.end;
            }
            regions.push(region);
        }
    }
    regions.sort_by_key(|region| !region.blocks.len());
    regions
}

/// For each block that starts a region, the arms that lead to it before their threads have met again.
/// The arms of `branches[n]` have the numbers `2n` and `2n + 1`.
fn arms_before(
    code: &Code,
    branches: &[Label],
    synchronises: &[bool],
    regions: &[Region],
) -> Vec<Vec<usize>> {
    let count = code.blocks.len();
    let (mut meetings, mut is_start) = (vec![None; count], vec![false; count]);
    for region in regions {
        is_start[region.start as usize] = true;
        for &block in region.blocks.iter().chain([&region.start]) {
            meetings[block as usize] = Some(region.end);
        }
    }
    let (mut arms, mut search) = (vec![Vec::new(); count], Search::new(&code.blocks));
    for (index, &branch) in branches.iter().enumerate() {
        let meets =
            |block| Some(block) == meetings[branch as usize] || synchronises[block as usize];
        for (first, arm) in code.block(branch).exit.successors().zip(2 * index..) {
            let reached = search.reached_from([first], meets);
            for block in reached.into_iter().filter(|&it| is_start[it as usize]) {
                arms[block as usize].push(arm);
            }
        }
    }
    arms
}

/// Gives each region a barrier, of `available`, that no other group of threads can be using. Drops
/// the regions for which there is none, and says whether there were any.
fn assign_barriers(
    regions: &mut Vec<Region>,
    arms_before: &[Vec<usize>],
    available: usize,
) -> bool {
    let (count, blocks) = (regions.len(), arms_before.len());
    // The barriers, as sets of bits, that each arm uses, and that the regions around each block use.
    let (mut in_arm, mut around) = (vec![0u64; 2 * blocks], vec![0u64; blocks]);
    let mut ends = vec![NONE; blocks];
    regions.retain_mut(|region| {
        let arms = &arms_before[region.start as usize];
        let blocks = region.blocks.iter().map(|&it| it as usize);
        let opposite = arms.iter().map(|arm| in_arm[arm ^ 1]);
        let taken = opposite.chain(blocks.clone().map(|it| around[it]));
        region.barrier = taken.fold(0, |all, set| all | set).trailing_ones() as usize;
        let is_entered_twice = arms.windows(2).any(|pair| pair[0] ^ 1 == pair[1]);
        let is_redundant = blocks.clone().any(|it| ends[it] == region.end);
        if is_entered_twice || is_redundant || region.barrier >= available.min(64) {
            return false;
        }
        let own = 1 << region.barrier;
        arms.iter().for_each(|&arm| in_arm[arm] |= own);
        for block in blocks {
            (around[block], ends[block]) = (around[block] | own, region.end);
        }
        true
    });
    regions.len() < count
}

/// Adds the instructions, and two blocks for each region, to code that has its final order.
pub fn insert(code: &mut Code, divergent: &[bool], synchronises: &[bool], vocabulary: &Vocabulary) {
    let diverges = |&it: &Label| divergent[it as usize] && code.block(it).exit.is_branch();
    if !code.order.iter().any(diverges) {
        return;
    }
    let flow = Flow::of_edges(code.blocks.len(), &code.edges().collect::<Vec<_>>());
    let branches: Vec<_> = flow.order.iter().copied().filter(diverges).collect();
    let mut regions = find_regions(code, &flow, &branches);
    regions.retain(|region| !region.blocks.iter().any(|&it| synchronises[it as usize]));
    // The arms within a dropped region stay apart for longer, and so may reach further regions.
    loop {
        let arms = arms_before(code, &branches, synchronises, &regions);
        if !assign_barriers(&mut regions, &arms, vocabulary.barriers.len()) {
            break;
        }
    }

    let mut before = vec![Vec::new(); code.blocks.len()];
    for region in regions {
        let waiting = add_region(
            code,
            &region,
            vocabulary.barriers[region.barrier],
            vocabulary,
        );
        before[region.end as usize].splice(0..0, waiting);
    }
    let with_waiting = |&block: &Label| before[block as usize].iter().copied().chain([block]);
    code.order = code.order.iter().flat_map(with_waiting).collect();
}

/// Writes the two instructions of `region`. Gives the new blocks, which belong just before its end.
fn add_region(
    code: &mut Code,
    region: &Region,
    barrier: Physical,
    vocabulary: &Vocabulary,
) -> [Label; 2] {
    let (wait, after) = (code.blocks.len() as u32, code.blocks.len() as u32 + 1);
    let fill = |operand: Operand| match operand.kind {
        Kind::Virtual => Operand {
            kind: Kind::Physical,
            value: barrier.into(),
            ..operand
        },
        Kind::Label => Operand::new(Kind::Label, after),
        _ => operand,
    };
    let position = code.insts.len() as u32;
    vocabulary.converge.push(code, Role::Plain, fill);
    for (body, to) in [(position..position + 1, after), (0..0, region.end)] {
        code.blocks.push(Block {
            body,
            exit: Exit::Jump(to),
            ..Block::default()
        });
    }

    let Block { body, exit, .. } = code.block(region.start).clone();
    let last = (body.end - u32::from(exit.is_branch())) as usize;
    code.insts.extend_from_within(body.start as usize..last);
    vocabulary.diverge.push(code, Role::Plain, fill);
    code.insts.extend_from_within(last..body.end as usize);
    code.blocks[region.start as usize].body = position + 1..code.insts.len() as u32;

    for &block in region.blocks.iter().chain([&region.start]) {
        let exit = &mut code.blocks[block as usize].exit;
        exit.redirect(|to| if to == region.end { wait } else { to });
    }
    [wait, after]
}
