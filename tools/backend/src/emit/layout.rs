//! Orders the blocks so that the likeliest edges need no jump, and drops those that do nothing.

use crate::mir::code::{Code, Inst, Role};
use crate::mir::graph::{Exit, Label};
use crate::mir::symbols::Symbol;
use smallvec::{SmallVec, smallvec};

const NONE: Label = Label::MAX;

/// A list about as long as a function has blocks. Most functions are small enough to need no allocation.
type PerBlock<T> = SmallVec<[T; 32]>;

/// Redirects edges and jump tables past empty blocks.
pub fn thread(code: &mut Code, tables: &mut [(Symbol, Box<[Label]>)]) {
    let forward = &mut PerBlock::from_iter(0..code.blocks.len() as u32)[..];
    // Later blocks first, so that a forward chain is followed in one step. An edge back is taken
    // only to a block that stays, which also keeps an empty loop.
    for &label in code.order[1..].iter().rev() {
        let block = &code.blocks[label as usize];
        let is_empty = block.body.is_empty() && block.address.is_none();
        if let (&Exit::Jump(to), true) = (&block.exit, is_empty) {
            let target = &code.blocks[forward[to as usize] as usize];
            if !target.body.is_empty() || !matches!(target.exit, Exit::Jump(_)) {
                forward[label as usize] = forward[to as usize];
            }
        }
    }
    for index in 0..code.order.len() {
        let label = code.order[index] as usize;
        let block = &mut code.blocks[label];
        block.exit.redirect(|to| forward[to as usize]);
        if let Exit::Branch { taken, other, .. } = block.exit
            && taken == other
        {
            (block.exit, block.body.end) = (Exit::Jump(taken), block.body.end - 1);
        }
    }
    for entry in tables.iter_mut().flat_map(|table| &mut table.1) {
        *entry = forward[*entry as usize];
    }
}

/// Whether a block is just a return, which is no longer than a jump to it.
pub fn only_returns(code: &Code, block: Label) -> bool {
    matches!(code.body(block), [only] if only.role == Role::Return)
        && code.blocks[block as usize].exit == Exit::None
}

/// The instructions of a block, and the transfers that end it.
pub struct Ending<'c, T> {
    /// The instructions before `branch`.
    pub body: &'c [Inst],
    /// The conditional branch, its target, and how to invert it if it has to be inverted.
    pub branch: Option<(&'c Inst, Label, Option<T>)>,
    /// Where control goes otherwise. That needs a jump unless it is the next block.
    pub jump: Option<Label>,
}

/// How `block` ends when `next` follows it. `invert` says how a branch is inverted, if it can be.
#[inline]
pub fn ending<T>(
    code: &Code,
    block: Label,
    next: Option<Label>,
    invert: impl FnOnce(&Inst) -> Option<T>,
) -> Ending<'_, T> {
    let (mut body, mut branch, mut jump) = (code.body(block), None, None);
    if let Exit::Jump(to) = code.block(block).exit {
        jump = Some(to);
    } else if let Exit::Branch {
        taken,
        other,
        chance,
    } = code.block(block).exit
        && let [before @ .., last] = body
    {
        let wanted = Some(taken) == next || Some(other) != next && chance < 0.5;
        let inversion = wanted.then(|| invert(last)).flatten();
        let (to, rest) = inversion
            .as_ref()
            .map_or((taken, other), |_| (other, taken));
        (body, branch, jump) = (before, Some((last, to, inversion)), Some(rest));
    }
    Ending { body, branch, jump }
}

/// Leaves out the blocks that nothing reaches.
pub fn prune(code: &mut Code) {
    let reached = &mut PerBlock::from_elem(false, code.blocks.len())[..];
    let mut work: PerBlock<_> = smallvec![code.order[0]];
    let blocks = code.order.iter();
    work.extend(
        blocks
            .filter(|&&it| code.block(it).address.is_some())
            .copied(),
    );
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut reached[block as usize], true) {
            (code.block(block).exit.successors()).for_each(|it| work.push(it));
        }
    }
    code.order.retain(|&block| reached[block as usize]);
}

/// Sets the order of the blocks that are reached.
pub fn arrange(code: &mut Code) {
    prune(code);
    let count = code.blocks.len();
    // An edge's worth is the jump that falling through saves, in time and in space. A branch needs
    // one only if neither of its edges falls through, and then on the rarer.
    let mut edges = PerBlock::with_capacity(count * 2);
    for &from in &code.order {
        let block = &code.blocks[from as usize];
        match block.exit {
            Exit::Jump(to) if !only_returns(code, to) => {
                edges.push((block.frequency + 0.1, from, to))
            }
            Exit::Jump(to) => edges.push((0.0, from, to)),
            Exit::Branch {
                taken,
                other,
                chance,
            } => {
                let worth = block.frequency * chance.min(1.0 - chance) + 0.05;
                edges.push((worth * (1.0 + chance / 8.0), from, taken));
                edges.push((worth * (1.0 + (1.0 - chance) / 8.0), from, other));
            }
            _ => {}
        }
    }
    edges.sort_by_key(|edge| !edge.0.to_bits());
    let next = &mut PerBlock::from_elem(NONE, count)[..];
    let joined = &mut PerBlock::from_elem(false, count)[..];
    // For the first and last block of each chain, the other.
    let ends = &mut PerBlock::from_iter(0..count as u32)[..];
    for &(_, from, to) in &edges {
        let (first, last) = (ends[from as usize], ends[to as usize]);
        if next[from as usize] == NONE && !joined[to as usize] && first != to {
            (next[from as usize], joined[to as usize]) = (to, true);
            (ends[first as usize], ends[last as usize]) = (last, first);
        }
    }
    let following = |&at: &Label| Some(next[at as usize]).filter(|&it| it != NONE);
    let chain = |&first: &Label| std::iter::successors(Some(first), following);
    let firsts = code.order.iter().filter(|&&it| !joined[it as usize]);
    let mut order = PerBlock::with_capacity(code.order.len());
    firsts.flat_map(chain).for_each(|it| order.push(it));
    code.order.clear();
    code.order.extend_from_slice(&order);
}
