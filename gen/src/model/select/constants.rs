//! Sets of constants, and the partition that turns a constant into a leaf of the automaton.
//!
//! Sets are listed, never tested by a predicate. That is what lets the generator know exactly which
//! combinations of sets a constant can be in, so that its proofs hold for every constant.

use std::collections::BTreeSet;

/// The most members of a set that is listed value by value.
pub(crate) const MAX_LISTED: u128 = 1 << 16;

/// The multiples of a power of two within some ranges.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Constants {
    /// Sorted, disjoint and inclusive. Both ends of each are members.
    ranges: Vec<(i64, i64)>,
    /// The low bits that are zero in every member.
    zeros: u32,
}

impl Constants {
    /// The values from `low` to `high`.
    pub fn range(low: i64, high: i64) -> Self {
        Self::multiples(low, high, 0)
    }

    /// The values from `low` to `high` whose lowest `zeros` bits are zero.
    pub fn multiples(low: i64, high: i64, zeros: u32) -> Self {
        if zeros >= 63 {
            let both = [i64::MIN, 0].into_iter();
            return Self::listed(both.filter(|it| (low..=high).contains(it)));
        }
        let ranges = aligned(low, high, zeros).into_iter().collect();
        Self { ranges, zeros }
    }

    /// Exactly these values.
    pub fn listed(values: impl IntoIterator<Item = i64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_unstable();
        let runs = values.chunk_by(|a, b| b.abs_diff(*a) <= 1);
        let ranges = runs.map(|run| (run[0], run[run.len() - 1])).collect();
        Self { ranges, zeros: 0 }
    }

    /// The members that a type with constants from `low` to `high` has. A lone number that is the
    /// unsigned reading of a signed type's bits becomes the signed one.
    pub fn of_type(&self, (low, high): (i64, i64)) -> Self {
        if let [(value, same)] = self.ranges[..]
            && value == same
            && low < 0
            && value > high
            && value >> 1 <= high
        {
            return Self::listed([value + low + low]);
        }
        let clip = |&(a, b): &(i64, i64)| aligned(a.max(low), b.min(high), self.zeros);
        Self {
            ranges: self.ranges.iter().filter_map(clip).collect(),
            zeros: self.zeros,
        }
    }

    /// The ranges of the set, and how many low bits are zero in every member.
    pub fn parts(&self) -> (&[(i64, i64)], u32) {
        (&self.ranges, self.zeros)
    }

    /// Whether `value` is a member.
    pub fn contains(&self, value: i64) -> bool {
        value.trailing_zeros() >= self.zeros && self.range_of(value).is_some()
    }

    fn range_of(&self, value: i64) -> Option<(i64, i64)> {
        let at = self.ranges.partition_point(|&(_, high)| high < value);
        self.ranges.get(at).copied().filter(|it| it.0 <= value)
    }

    /// The number of members.
    pub fn count(&self) -> u128 {
        let count = |&(low, high): &(i64, i64)| u128::from(high.abs_diff(low) >> self.zeros) + 1;
        self.ranges.iter().map(count).sum()
    }

    /// The members in rising order.
    pub fn iter(&self) -> impl Iterator<Item = i64> + '_ {
        self.ranges.iter().flat_map(move |&(low, high)| {
            let next = move |&value: &i64| (value < high).then(|| value + (1 << self.zeros));
            std::iter::successors(Some(low), next)
        })
    }

    /// The member that has `index` below it.
    pub fn nth(&self, mut index: u64) -> Option<i64> {
        for &(low, high) in &self.ranges {
            let last = high.abs_diff(low) >> self.zeros;
            if index <= last {
                return Some(low.wrapping_add_unsigned(index << self.zeros));
            }
            index -= last + 1;
        }
        None
    }

    /// The members at the ends of each range, next to the ends and next to zero.
    pub fn edges(&self) -> Vec<i64> {
        let step = 1 << self.zeros;
        let mut edges = vec![-step, 0, step];
        for &(low, high) in &self.ranges {
            edges.extend([low, low.saturating_add(step)]);
            edges.extend([high.saturating_sub(step), high]);
        }
        edges.retain(|&value| self.contains(value));
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    /// A member that `other` lacks, or `None` for a subset.
    pub fn outside(&self, other: &Self) -> Option<i64> {
        let step = 1 << self.zeros;
        for &(low, high) in &self.ranges {
            let mut value = low;
            loop {
                let Some((_, end)) = other.range_of(value).filter(|_| other.contains(value)) else {
                    return Some(value);
                };
                // A coarser set lacks every other member, so one more step finds one.
                let is_coarser = other.zeros > self.zeros;
                let last = if is_coarser { value } else { end & !(step - 1) };
                if last >= high {
                    break;
                }
                value = last + step;
            }
        }
        None
    }
}

/// The first and last multiple of `1 << zeros` from `low` to `high`.
fn aligned(low: i64, high: i64, zeros: u32) -> Option<(i64, i64)> {
    let mask = (1 << zeros) - 1;
    let (low, high) = (low.checked_add(mask)? & !mask, high & !mask);
    (low <= high).then_some((low, high))
}

/// A type's constants, cut into cells whose members are all in the same sets.
///
/// A cell is an interval and a column. A value's column is that of the coarsest alignment in
/// `zeros` that the value has.
pub(crate) struct Partition {
    /// Where each interval starts.
    pub starts: Vec<i64>,
    /// The alignments that some set asks for, rising from 0.
    pub zeros: Vec<u32>,
    /// For each cell, interval by interval, a member near zero.
    pub members: Vec<Option<i64>>,
}

impl Partition {
    pub fn new(low: i64, high: i64, sets: &[&Constants]) -> Self {
        let ends = |&(first, last): &(i64, i64)| [Some(first), last.checked_add(1)];
        let ranges = sets.iter().flat_map(|set| &set.ranges);
        let starts = ranges.flat_map(ends).flatten().chain([low]);
        let starts = BTreeSet::from_iter(starts.filter(|start| (low..=high).contains(start)));
        let zeros = BTreeSet::from_iter(sets.iter().map(|set| set.zeros).chain([0]));
        let (starts, zeros) = (Vec::from_iter(starts), Vec::from_iter(zeros));

        let mut members = Vec::new();
        for (index, &start) in starts.iter().enumerate() {
            let end = starts.get(index + 1).map_or(high, |next| next - 1);
            for (column, &least) in zeros.iter().enumerate() {
                let below = zeros.get(column + 1).copied().unwrap_or(u32::MAX);
                members.push(aligned(start, end, least).and_then(|(first, last)| {
                    // Of two neighbouring multiples, one is no multiple of anything coarser.
                    let near = 0.clamp(first, last);
                    let near = [0, 1, -1].map(|side| near.checked_add(side << least));
                    near.into_iter().flatten().find(|value| {
                        (first..=last).contains(value) && value.trailing_zeros() < below
                    })
                }));
            }
        }
        Self {
            starts,
            zeros,
            members,
        }
    }

    /// The column of a value with this many trailing zeros.
    pub fn column(&self, zeros: u32) -> usize {
        self.zeros.partition_point(|&least| least <= zeros) - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sets() -> Vec<Constants> {
        vec![
            Constants::range(-8, 7),
            Constants::range(0, 0),
            Constants::multiples(-32, 31, 2),
            Constants::multiples(1, 100, 4),
            Constants::multiples(-3, 9, 1),
            Constants::listed([1, 2, 4, 8, 16, 32, 64]),
            Constants::listed([16, 32, 48, 64, 80, 96]),
        ]
    }

    #[test]
    fn outside_finds_the_first_member_that_the_other_set_lacks() {
        for a in sets() {
            for b in sets() {
                assert_eq!(
                    a.outside(&b),
                    a.iter().find(|&v| !b.contains(v)),
                    "{a:?} {b:?}"
                );
            }
        }
    }

    #[test]
    fn the_members_of_a_cell_are_in_the_same_sets() {
        let sets = sets();
        let partition = Partition::new(-128, 127, &sets.iter().collect::<Vec<_>>());
        for value in -128..=127i64 {
            let interval = partition.starts.partition_point(|&start| start <= value) - 1;
            let cell = interval * partition.zeros.len() + partition.column(value.trailing_zeros());
            let member = partition.members[cell].unwrap();
            assert!(
                sets.iter()
                    .all(|set| set.contains(value) == set.contains(member)),
                "{value}"
            );
        }
    }

    #[test]
    fn the_full_range_does_not_overflow() {
        let all = Constants::range(i64::MIN, i64::MAX);
        assert_eq!(all.count(), 1 << 64);
        assert_eq!(all.outside(&all), None);
        assert_eq!(
            Partition::new(i64::MIN, i64::MAX, &[&all]).members,
            [Some(0)]
        );
    }
}
