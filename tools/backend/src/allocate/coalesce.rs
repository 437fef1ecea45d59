//! Lets the two sides of a copy share a register.

use super::live::{Numbering, Segment, Segments, copy};
use crate::mir::code::Code;
use smallvec::SmallVec;

/// Merges the two sides of each copy that never hold different values at once, the most frequent
/// copy first. Gives, for each virtual register, the one that now stands for it.
pub fn coalesce(code: &Code, numbering: &Numbering, segments: &mut [Segments]) -> Vec<u32> {
    let copies = (0..code.insts.len() as u32).filter_map(|inst| Some((inst, copy(code, inst)?)));
    let mut copies: Vec<_> = copies.collect();
    // Weights count only by their magnitude, so that most merges go in order and only append.
    copies.sort_by_key(|&(inst, _)| !(numbering.weights[inst as usize].to_bits() >> 22));
    let mut leaders: Vec<u32> = (0..segments.len() as u32).collect();
    for (_, (to, from)) in copies {
        let [a, b] = [to, from].map(|register| leader(&mut leaders, register) as usize);
        let allowed = code.virtuals[a].bank == code.virtuals[b].bank;
        let is_longer = segments[a].len() >= segments[b].len();
        let (large, small) = if is_longer { (a, b) } else { (b, a) };
        if a != b && allowed && !conflict(&segments[large], &segments[small]) {
            let small_segments = std::mem::take(&mut segments[small]);
            merge(&mut segments[large], &small_segments);
            leaders[small] = large as u32;
        }
    }
    Vec::from_iter((0..leaders.len() as u32).map(|it| leader(&mut leaders, it)))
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
