//! Which units are taken at each point of a function.
//!
//! A tree over the points answers "what is taken anywhere in this interval" for all units at once,
//! in time logarithmic in the interval's length.

use crate::lists::refill;
use crate::target::registers::UnitMask;

/// How many children each node of the tree has.
const FAN: usize = 8;

/// A set of units.
#[derive(Clone, Copy)]
pub struct Units<const W: usize>([u64; W]);

impl<const W: usize> Units<W> {
    pub const NONE: Self = Self([0; W]);

    #[inline]
    pub fn with(mut self, mask: UnitMask) -> Self {
        self.0[usize::from(mask.word) % W] |= mask.bits;
        self
    }

    #[inline]
    pub fn meets(&self, mask: UnitMask) -> bool {
        self.0[usize::from(mask.word) % W] & mask.bits != 0
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        (0..W).for_each(|word| self.0[word] |= other.0[word]);
    }

    #[inline]
    pub fn holds(&self, other: &Self) -> bool {
        (0..W).all(|word| other.0[word] & !self.0[word] == 0)
    }

    fn remove(&mut self, other: &Self) {
        (0..W).for_each(|word| self.0[word] &= !other.0[word]);
    }
}

/// A node of the tree, which stands for an interval of points.
#[derive(Clone, Copy)]
struct Summary<const W: usize> {
    /// The units taken by intervals that cover all of this node, and not all of its parent.
    whole: Units<W>,
    /// `whole`, and the units that are taken at any node below.
    any: Units<W>,
}

#[derive(Default)]
pub struct Occupancy<const W: usize> {
    /// The points, then each coarser level.
    levels: Vec<Vec<Summary<W>>>,
    /// Levels that a longer function has needed.
    spare: Vec<Vec<Summary<W>>>,
}

/// The nodes of one level that the interval from `start` to `end` covers, but whose parents it does
/// not. The bounds then become those of the covered parents.
#[inline]
fn edges(start: &mut usize, end: &mut usize) -> [std::ops::Range<usize>; 2] {
    let (low, high) = (*start, *end);
    (*start, *end) = (low.div_ceil(FAN), high / FAN);
    if *start < *end {
        [low..*start * FAN, *end * FAN..high]
    } else {
        [low..high, 0..0]
    }
}

impl<const W: usize> Occupancy<W> {
    /// Makes all units free at each of this many points.
    pub fn reset(&mut self, points: usize) {
        let sizes = std::iter::successors(Some(points + 1), |&size| {
            (size > FAN).then(|| size.div_ceil(FAN))
        });
        let empty = Summary {
            whole: Units::NONE,
            any: Units::NONE,
        };
        self.spare.extend(self.levels.drain(..).rev());
        for size in sizes.chain([1]) {
            let mut level = self.spare.pop().unwrap_or_default();
            refill(&mut level, size, empty);
            self.levels.push(level);
        }
    }

    /// What is taken anywhere from `start` up to `end`.
    #[inline]
    pub fn taken(&self, start: u32, end: u32) -> Units<W> {
        let (mut start, mut end) = (start as usize, end as usize);
        let (mut first, mut last, mut taken) = (start, end - 1, Units::NONE);
        for level in &self.levels {
            if start < end {
                for nodes in edges(&mut start, &mut end) {
                    level[nodes].iter().for_each(|node| taken.add(&node.any));
                }
            }
            taken.add(&level[first].whole);
            taken.add(&level[last].whole);
            (first, last) = (first / FAN, last / FAN);
        }
        taken
    }

    /// Takes `units` from the point `start` up to `end`.
    #[inline]
    pub fn take(&mut self, start: u32, end: u32, units: &Units<W>) {
        let (mut start, mut end) = (start as usize, end as usize);
        let (mut first, mut last) = (start, end - 1);
        for level in &mut self.levels {
            if start < end {
                for nodes in edges(&mut start, &mut end) {
                    for node in &mut level[nodes] {
                        node.whole.add(units);
                        node.any.add(units);
                    }
                }
            } else if level[first].any.holds(units) && level[last].any.holds(units) {
                // So does every node above these.
                return;
            }
            level[first].any.add(units);
            level[last].any.add(units);
            (first, last) = (first / FAN, last / FAN);
        }
    }

    /// Undoes a [`Self::take`] of the same interval.
    pub fn release(&mut self, start: u32, end: u32, units: &Units<W>) {
        let (mut start, mut end) = (start as usize, end as usize);
        let (mut first, mut last) = (start, end - 1);
        for depth in 0..self.levels.len() {
            let (below, level) = self.levels.split_at_mut(depth);
            let covered = (start < end).then(|| edges(&mut start, &mut end));
            let covered = covered.into_iter().flatten().flatten().map(|it| (it, true));
            for (index, own) in covered.chain([(first, false), (last, false)]) {
                let node = &mut level[0][index];
                if own {
                    node.whole.remove(units);
                }
                node.any = node.whole;
                let children = below.last().map_or(&[][..], |below| &below[index * FAN..]);
                let children = children.iter().take(FAN);
                children.for_each(|child| node.any.add(&child.any));
            }
            (first, last) = (first / FAN, last / FAN);
        }
    }
}
