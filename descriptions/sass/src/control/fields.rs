//! The control fields, which stand in the same bits of every word.

pub const BARRIERS: usize = 6;
pub const ALL_BARRIERS: u8 = (1 << BARRIERS) - 1;
pub const LONGEST_STALL: u8 = 15;
/// A longer stall has to yield.
pub const LONGEST_WITHOUT_YIELD: u8 = 11;
/// The stall that lasts until the pipeline is empty.
pub const DRAIN: u8 = 0;
/// The cycles until a barrier shows that it counts an instruction.
pub const BARRIER_DELAY: u8 = 2;

const FIRST_BIT: u32 = 105;
const MASK: u128 = 0x1ffff << FIRST_BIT;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    /// A bit for each barrier to wait on first.
    pub wait: u8,
    pub read: Option<u8>,
    pub write: Option<u8>,
    pub stall: u8,
    pub yields: bool,
}

impl Fields {
    #[inline]
    pub fn of(word: u128) -> Self {
        let bits = (word >> FIRST_BIT) as u32;
        let barrier =
            |at: u32| Some((bits >> at) as u8 & 7).filter(|&it| usize::from(it) < BARRIERS);
        Self {
            stall: bits as u8 & 15,
            yields: bits & 16 == 0,
            write: barrier(5),
            read: barrier(8),
            wait: (bits >> 11) as u8 & ALL_BARRIERS,
        }
    }

    /// `word` with these fields.
    pub fn put(self, word: u128) -> u128 {
        let barrier = |it: Option<u8>| u32::from(it.unwrap_or(7));
        let bits = u32::from(self.stall)
            | u32::from(!self.yields) << 4
            | barrier(self.write) << 5
            | barrier(self.read) << 8
            | u32::from(self.wait) << 11;
        word & !MASK | u128::from(bits) << FIRST_BIT
    }

    /// A bit for each barrier that counts the instruction.
    #[inline]
    pub fn counted(self) -> u8 {
        let bit = |it: Option<u8>| it.map_or(0, |barrier| 1 << barrier);
        bit(self.read) | bit(self.write)
    }
}
