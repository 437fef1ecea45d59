//! Where each place of a section ends up once its fragments have their sizes. Expressions read this
//! table, and the layout stage fills it in.

use std::ops::Range;

use super::{Section, SectionId, SectionOffset};

/// The logarithm of the bytes that one entry of a [`SectionLayout::index`] covers.
const BLOCK: u32 = 5;

/// How far the places of one section have moved.
#[derive(Default)]
pub(crate) struct SectionLayout {
    /// Where each fragment ends in the data.
    ends: Vec<u32>,
    /// For each block of the data, how many fragments end before it.
    index: Vec<u32>,
    /// At index `n`, how much the first `n` fragments have grown in all.
    pub growth: Vec<i64>,
    /// During a sweep, a shift that the entries of `growth` in this range still lack.
    pub pending: (Range<usize>, i64),
    /// The section's [`Section::movable`].
    movable: Vec<u32>,
    /// The section's address in raw output.
    pub address: u64,
}

impl SectionLayout {
    /// Becomes the table of `section` with the sizes that its fragments have so far.
    pub fn start(&mut self, section: &Section) {
        self.ends.clear();
        self.index.clear();
        self.growth.clear();
        self.growth.push(0);
        self.movable.clone_from(&section.movable);
        (self.pending, self.address) = Default::default();
        for (count, fragment) in section.fragments.iter().enumerate() {
            self.ends.push(fragment.end);
            self.index
                .resize((fragment.end >> BLOCK) as usize + 1, count as u32);
            self.growth.push(self.growth[count] + fragment.growth());
        }
    }

    /// How many fragments end at `offset` or before it.
    #[inline]
    fn before(&self, offset: u64) -> usize {
        let block = self.index.get((offset >> BLOCK) as usize);
        let mut count = block.map_or(self.ends.len(), |&count| count as usize);
        while count < self.ends.len() && u64::from(self.ends[count]) <= offset {
            count += 1;
        }
        count
    }

    /// How much the first `count` fragments have grown.
    #[inline]
    fn shift(&self, count: usize) -> i64 {
        let (lacking, shift) = &self.pending;
        self.growth[count] + if lacking.contains(&count) { *shift } else { 0 }
    }
}

/// The offset of every place, and in raw output the address of every section.
#[derive(Default)]
pub(crate) struct Layout(pub Vec<SectionLayout>);

impl Layout {
    /// The offset of `place` in its finished section.
    #[inline]
    pub fn offset(&self, place: SectionOffset) -> u64 {
        let table = self.0.get(place.section.index());
        let shift = table.map_or(0, |table| table.shift(table.before(place.offset)));
        place.offset.wrapping_add_signed(shift)
    }

    /// Whether a linker may shorten anything in `section`.
    #[inline]
    pub fn has_movable(&self, section: SectionId) -> bool {
        (self.0.get(section.index())).is_some_and(|table| !table.movable.is_empty())
    }

    /// Whether no linker can change the distance between two offsets in the finished `section`.
    #[inline]
    pub fn is_settled(&self, section: SectionId, a: u64, b: u64) -> bool {
        !self.has_movable(section) || !self.has_movable_within(section, a.min(b)..a.max(b))
    }

    fn has_movable_within(&self, section: SectionId, range: Range<u64>) -> bool {
        let movable = &self.0[section.index()].movable;
        let offset = |&start: &u32| self.offset(section.at(start));
        let first = movable.partition_point(|it| offset(it) < range.start);
        movable.get(first).is_some_and(|it| offset(it) < range.end)
    }

    /// The address of `section` in raw output; otherwise 0.
    #[inline]
    pub fn address(&self, section: SectionId) -> u64 {
        self.0.get(section.index()).map_or(0, |table| table.address)
    }

    /// The layout of one section at `address` that has no fragments.
    pub fn fixed(address: u64) -> Self {
        Self(vec![SectionLayout {
            address,
            growth: vec![0],
            ..SectionLayout::default()
        }])
    }
}
