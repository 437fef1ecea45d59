//! How tables store lists, text and numbers: as runs in shared pools, and as byte strings.

/// The start and length of a run in a shared pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span(pub u32, pub u32);

impl Span {
    /// The positions in the pool that the run covers.
    #[inline]
    pub const fn range(self) -> core::ops::Range<usize> {
        self.0 as usize..self.0 as usize + self.1 as usize
    }

    /// The run's rows in `pool`.
    #[inline]
    pub fn of<T>(self, pool: &[T]) -> &[T] {
        &pool[self.range()]
    }

    /// The run's text in `pool`.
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
