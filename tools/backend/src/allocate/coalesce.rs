//! Lets the two sides of a copy share a register.

use super::live::{Numbering, Segment, Segments, WholeCopy};
use crate::mir::code::Code;
use smallvec::SmallVec;

/// The memory for coalescing.
#[derive(Default)]
pub struct Coalescer {
    /// The copies in the order to try them, each as its rank above its position.
    order: Vec<u64>,
    leaders: Vec<u32>,
}

impl Coalescer {
    /// Merges the two sides of each of `copies` that never hold different values at once, the most
    /// frequent copy first. Gives, for each virtual register, the one that now stands for it.
    pub fn coalesce(
        &mut self,
        code: &Code,
        numbering: &Numbering,
        copies: &[WholeCopy],
        segments: &mut [Segments],
    ) -> &[u32] {
        // Weights count only by their magnitude, so that most merges go in order and only append.
        let rank = |it: &WholeCopy| !(numbering.weights[it.inst as usize].to_bits() >> 22);
        let ranked = copies
            .iter()
            .zip(0..)
            .map(|(it, index)| u64::from(rank(it)) << 32 | index);
        self.order.clear();
        self.order.extend(ranked);
        self.order.sort_unstable();
        let leaders = &mut self.leaders;
        leaders.clear();
        leaders.extend(0..segments.len() as u32);
        for copy in self.order.iter().map(|&it| copies[it as u32 as usize]) {
            let [a, b] = [copy.to, copy.from].map(|register| leader(leaders, register) as usize);
            let [first, second] = [a, b].map(|it| code.virtuals[it]);
            let allowed = first.bank == second.bank && !first.is_distinct && !second.is_distinct;
            let is_longer = segments[a].len() >= segments[b].len();
            let (large, small) = if is_longer { (a, b) } else { (b, a) };
            if a != b && allowed && !conflict(&segments[large], &segments[small]) {
                let small_segments = std::mem::take(&mut segments[small]);
                merge(&mut segments[large], &small_segments);
                leaders[small] = large as u32;
            }
        }
        for register in copies.iter().flat_map(|it| [it.to, it.from]) {
            leaders[register as usize] = leader(leaders, register);
        }
        leaders
    }
}

fn leader(leaders: &mut [u32], mut register: u32) -> u32 {
    while leaders[register as usize] != register {
        let above = leaders[leaders[register as usize] as usize];
        (leaders[register as usize], register) = (above, above);
    }
    register
}

/// Whether two registers with these segments ever hold different values at once.
fn conflict(mut large: &[Segment], small: &[Segment]) -> bool {
    small.iter().any(|own| {
        large = &large[large.partition_point(|other| other.end <= own.start)..];
        let mut overlapping = large.iter().take_while(|other| other.start < own.end);
        overlapping.any(|other| other.value != own.value)
    })
}

fn merge(large: &mut Segments, small: &[Segment]) {
    let Some((first, last)) = small.first().zip(small.last()) else {
        return;
    };
    let from = large.partition_point(|other| other.end <= first.start);
    let to = large.partition_point(|other| other.start < last.end);
    if from == to && small.len() == 1 {
        return large.insert(from, *first);
    }
    let mut middle: SmallVec<[Segment; 8]> = large[from..to].iter().chain(small).copied().collect();
    middle.sort_by_key(|segment| segment.start);
    middle.dedup_by(|next, run| {
        let joins = next.start <= run.end && next.value == run.value;
        if joins {
            run.end = run.end.max(next.end);
        }
        joins
    });
    large.drain(from..to);
    large.insert_from_slice(from, &middle);
}
