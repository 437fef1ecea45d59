//! How tables store lists, text and numbers: as runs in shared pools, and as byte strings.

/// The start and length of a run in a shared pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span(pub u32, pub u32);

impl Span {
    /// The positions that it covers.
    #[inline]
    pub const fn range(self) -> core::ops::Range<usize> {
        self.0 as usize..self.0 as usize + self.1 as usize
    }

    /// Its rows in `pool`.
    #[inline]
    pub fn of<T>(self, pool: &[T]) -> &[T] {
        &pool[self.range()]
    }

    /// Its text in `pool`.
    #[inline]
    pub fn text(self, pool: &str) -> &str {
        &pool[self.range()]
    }
}

/// A little-endian `u16`. Tables of these are byte strings, which rustc compiles ten times as
/// fast as arrays of numbers.
pub type Le16 = [u8; 2];
/// A little-endian `u32`; see [`Le16`].
pub type Le32 = [u8; 4];
/// A little-endian `u64`; see [`Le16`].
pub type Le64 = [u8; 8];

/// The positions of the set bits, lowest first.
#[inline]
pub fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// A run of ids, each of which stands for one of `all`.
#[derive(Clone, Copy)]
pub struct Ids<'t, T> {
    ids: &'t [Le32],
    all: &'t [T],
}

impl<'t, T: Copy + PartialEq> Ids<'t, T> {
    /// The items of `all` at the positions `ids`.
    pub const fn new(ids: &'t [Le32], all: &'t [T]) -> Self {
        Self { ids, all }
    }

    /// The items, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + use<'t, T> {
        let all = self.all;
        self.ids
            .iter()
            .map(move |id| all[u32::from_le_bytes(*id) as usize])
    }

    /// Whether `item` is one of them.
    pub fn contains(&self, item: &T) -> bool {
        self.iter().any(|other| other == *item)
    }
}

impl<T: Copy + PartialEq + core::fmt::Debug> core::fmt::Debug for Ids<'_, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
