//! Which units are taken at each point of a function.
//!
//! A tree over the points answers "what is taken anywhere in this interval" for all units at once,
//! in time logarithmic in the interval's length.

use crate::target::registers::Span;

const FAN: usize = 8;

/// A set of units.
#[derive(Clone, Copy)]
pub struct Units<const W: usize>([u64; W]);

impl<const W: usize> Units<W> {
    pub const NONE: Self = Self([0; W]);

    #[inline]
    pub fn with(mut self, span: Span) -> Self {
        self.0[usize::from(span.word) % W] |= span.bits;
        self
    }

    #[inline]
    pub fn meets(&self, span: Span) -> bool {
        self.0[usize::from(span.word) % W] & span.bits != 0
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(own, other)| *own |= other);
    }

    #[inline]
    fn holds(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|(own, other)| other & !own == 0)
    }

    fn remove(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(own, other)| *own &= !other);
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

pub struct Occupancy<const W: usize> {
    /// The points, then each coarser level.
    levels: Vec<Vec<Summary<W>>>,
}

/// The nodes of one level that an interval covers but whose parents it does not; the interval then
/// becomes that of the parents that it covers.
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
    pub fn new(points: usize) -> Self {
        let sizes = std::iter::successors(Some(points + 1), |&size| {
            (size > FAN).then(|| size.div_ceil(FAN))
        });
        let empty = Summary {
            whole: Units::NONE,
            any: Units::NONE,
        };
        let mut levels: Vec<_> = sizes.map(|size| vec![empty; size]).collect();
        levels.push(vec![empty]);
        Self { levels }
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
            let covered = (start < end)
                .then(|| edges(&mut start, &mut end))
                .into_iter()
                .flatten()
                .flatten();
            for (index, own) in covered
                .map(|node| (node, true))
                .chain([(first, false), (last, false)])
            {
                let node = &mut level[0][index];
                if own {
                    node.whole.remove(units);
                }
                node.any = node.whole;
                let children = below.last().map_or(&[][..], |below| &below[index * FAN..]);
                children
                    .iter()
                    .take(FAN)
                    .for_each(|child| node.any.add(&child.any));
            }
            (first, last) = (first / FAN, last / FAN);
        }
    }
}
