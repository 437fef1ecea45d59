//! Decodes a run of bytes, instruction after instruction.

use core::fmt;

use crate::{Context, Decoded, Instruction, Isa, Target};

/// Bytes that start no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// Their address.
    pub address: u64,
    /// How many were skipped.
    pub len: usize,
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no instruction starts at {:#x}", self.address)
    }
}

impl core::error::Error for Unknown {}

/// The instructions in some bytes; see [`Isa::decode_all`].
pub struct Stream<'i, 'b, T: Target + ?Sized> {
    isa: &'i Isa<'i, T>,
    bytes: &'b [u8],
    address: u64,
}

impl<T: Target + ?Sized> Isa<'_, T> {
    /// Decodes all of `bytes`, which start at `address`, and carries on after what is unknown.
    #[inline]
    pub fn decode_all<'b>(&self, bytes: &'b [u8], address: u64) -> Stream<'_, 'b, T> {
        Stream {
            isa: self,
            bytes,
            address,
        }
    }
}

impl<'i, T: Target + ?Sized> Iterator for Stream<'i, '_, T> {
    type Item = Result<Instruction<'i, T, Decoded>, Unknown>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (bytes, address) = (self.bytes, self.address);
        bytes.first()?;
        let decoded = self.isa.decode_word(bytes, &Context::at(address));
        let len = decoded.map_or_else(|| self.isa.unknown_length(bytes), |it| it.len.into());
        (self.bytes, self.address) = (&bytes[len..], address.wrapping_add(len as u64));
        Some(
            decoded
                .map(|it| self.isa.bind(it))
                .ok_or(Unknown { address, len }),
        )
    }
}
