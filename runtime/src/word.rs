//! The bytes of one encoded instruction or packet.

use core::fmt;

/// An encoded instruction, or with a larger `ROOM` a packet. It derefs to its bytes in memory order.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(8))]
pub struct Word<const ROOM: usize = 16> {
    pub(crate) bytes: [u8; ROOM],
    pub(crate) len: u8,
    pub(crate) big_endian: bool,
}

impl Word {
    /// The `len` bytes, at most 16, that hold `bits`.
    #[inline]
    pub const fn new(bits: u128, len: u8, big_endian: bool) -> Self {
        let bytes = match big_endian {
            true => bits.unbounded_shl(128 - 8 * len as u32).to_be_bytes(),
            false => bits.to_le_bytes(),
        };
        Self {
            bytes,
            len,
            big_endian,
        }
    }

    /// These bytes followed by those of `next`. Together they must be at most 16.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn then(self, next: Self) -> Self {
        let after = u128::from_le_bytes(next.bytes) << (8 * self.len);
        Self {
            bytes: (u128::from_le_bytes(self.bytes) | after).to_le_bytes(),
            len: self.len + next.len,
            ..self
        }
    }

    /// The instruction as one integer.
    #[inline]
    pub const fn bits(&self) -> u128 {
        match self.big_endian {
            true => u128::from_be_bytes(self.bytes).unbounded_shr(128 - 8 * self.len as u32),
            false => u128::from_le_bytes(self.bytes),
        }
    }
}

impl<const ROOM: usize> Word<ROOM> {
    /// The number of bytes. Unlike `len`, this needs no check.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn size(&self) -> usize {
        self.len as usize
    }

    /// The bytes followed by zeros, for callers that copy a fixed amount and then truncate.
    #[inline]
    pub const fn padded(&self) -> &[u8; ROOM] {
        &self.bytes
    }
}

impl<const ROOM: usize> core::ops::Deref for Word<ROOM> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl<const ROOM: usize> fmt::Debug for Word<ROOM> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
