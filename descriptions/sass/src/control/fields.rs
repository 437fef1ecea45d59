//! The control fields, which stand in the same bits of every word.

use isagen_runtime::Isa;

use crate::roles;

pub const BARRIERS: usize = 6;
pub const ALL_BARRIERS: u8 = (1 << BARRIERS) - 1;
pub const LONGEST_STALL: u8 = 15;
/// A longer stall has to yield.
pub const LONGEST_WITHOUT_YIELD: u8 = 11;
/// The stall that lasts until the pipeline is empty.
pub const DRAIN: u8 = 0;
/// The cycles until a barrier shows that it counts an instruction.
pub const BARRIER_DELAY: u8 = 2;

/// The control fields of one word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    /// A bit for each barrier to wait on first.
    pub wait: u8,
    /// The barrier that counts the instruction until it has read its sources.
    pub read: Option<u8>,
    /// The barrier that counts the instruction until it has written its results.
    pub write: Option<u8>,
    /// The cycles until the next instruction may issue, or [`DRAIN`].
    pub stall: u8,
    /// Whether another warp may run next.
    pub yields: bool,
}

/// An instruction's guard: the code of its predicate, and above that whether it is inverted.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Guard(u8);

impl Guard {
    const NEGATED: u8 = 8;
    /// The code of the predicate that is always true.
    const TRUE: u8 = 7;

    #[inline]
    pub fn is_always(self) -> bool {
        self.0 == Self::TRUE
    }

    #[inline]
    pub fn is_never(self) -> bool {
        self.0 == Self::TRUE | Self::NEGATED
    }

    /// Whether one guard is the other's inverse, so that no thread runs both instructions.
    #[inline]
    pub fn excludes(self, other: Self) -> bool {
        self.0 ^ other.0 == Self::NEGATED
    }
}

/// The lowest bit of each field, as the description has it.
#[derive(Clone, Copy)]
pub struct Layout {
    wait: u32,
    read: u32,
    write: u32,
    /// Four bits of stall, and then one that is 0 for a yield.
    pace: u32,
    guard: u32,
    unless: u32,
}

impl Layout {
    pub fn new(isa: &Isa) -> Self {
        let bit = |key| roles::first_bit(isa, key);
        Self {
            wait: bit("fields.wait"),
            read: bit("fields.read"),
            write: bit("fields.write"),
            pace: bit("fields.pace"),
            guard: bit("fields.guard"),
            unless: bit("fields.unless"),
        }
    }

    #[inline]
    pub fn fields(&self, word: u128) -> Fields {
        let barrier =
            |at: u32| Some((word >> at) as u8 & 7).filter(|&it| usize::from(it) < BARRIERS);
        let pace = (word >> self.pace) as u8;
        Fields {
            stall: pace & 15,
            yields: pace & 16 == 0,
            write: barrier(self.write),
            read: barrier(self.read),
            wait: (word >> self.wait) as u8 & ALL_BARRIERS,
        }
    }

    #[inline]
    pub fn guard(&self, word: u128) -> Guard {
        Guard((word >> self.guard) as u8 & 7 | ((word >> self.unless) as u8 & 1) << 3)
    }

    /// `word` with `fields` in place of its own.
    pub fn put(&self, fields: Fields, word: u128) -> u128 {
        let parts = [
            (self.pace, 31, fields.stall | u8::from(!fields.yields) << 4),
            (self.write, 7, fields.write.unwrap_or(7)),
            (self.read, 7, fields.read.unwrap_or(7)),
            (self.wait, ALL_BARRIERS, fields.wait),
        ];
        parts.into_iter().fold(word, |word, (at, mask, value)| {
            word & !(u128::from(mask) << at) | u128::from(value) << at
        })
    }
}

impl Fields {
    /// A bit for each barrier that counts the instruction.
    #[inline]
    pub fn counted(self) -> u8 {
        let bit = |it: Option<u8>| it.map_or(0, |barrier| 1 << barrier);
        bit(self.read) | bit(self.write)
    }
}
