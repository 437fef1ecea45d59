//! Decodes a run of bytes, instruction after instruction.

use core::fmt;

use crate::id::FormId;
use crate::inst::{Context, Decoded};
use crate::instruction::Instruction;
use crate::isa::Isa;
use crate::packet::DecodedPacket;
use crate::target::Target;

/// Bytes that start no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// The address of the first skipped byte.
    pub address: u64,
    /// The number of bytes skipped.
    pub len: usize,
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no instruction starts at {:#x}", self.address)
    }
}

impl core::error::Error for Unknown {}

/// The instructions in some bytes; see [`Isa::decode_all`].
struct Stream<'i, 'b, T: Target + ?Sized> {
    isa: &'i Isa<'i, T>,
    bytes: &'b [u8],
    address: u64,
    packet: DecodedPacket,
    /// How many instructions of `packet` have been given out.
    given: usize,
    /// Without packets: the bits, form and length of what `bytes` starts with. It is looked up one
    /// instruction early, so that the look-up overlaps the caller's mispredicted branches.
    ahead: Option<(u128, FormId, u8)>,
}

impl<T: Target + ?Sized> Isa<'_, T> {
    /// Decodes all of `bytes`, which start at `address`, and carries on after what is unknown.
    /// A packet gives its instructions in turn, prefixes too; see [`Self::decode_packet`].
    #[inline]
    pub fn decode_all(
        &self,
        bytes: &[u8],
        address: u64,
    ) -> impl Iterator<Item = Result<Instruction<'_, T, Decoded>, Unknown>> {
        Stream {
            isa: self,
            bytes,
            address,
            packet: DecodedPacket::default(),
            given: 0,
            ahead: self.look_ahead(bytes, address),
        }
    }

    #[inline(always)]
    fn look_ahead(&self, bytes: &[u8], address: u64) -> Option<(u128, FormId, u8)> {
        let decoded = self.decode_word(bytes, &Context::at(address))?;
        Some((decoded.bits, decoded.form, decoded.len))
    }
}

impl<'i, T: Target + ?Sized> Iterator for Stream<'i, '_, T> {
    type Item = Result<Instruction<'i, T, Decoded>, Unknown>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.isa.target().packet_tables().exist() {
            return self.next_in_packet();
        }
        let (bytes, address) = (self.bytes, self.address);
        bytes.first()?;
        let decoded = self.ahead.map(|(bits, form, len)| Decoded {
            bits,
            context: Context::at(address),
            form,
            len,
            offset: 0,
        });
        let len = decoded.map_or_else(|| self.isa.unknown_length(bytes), |it| it.len.into());
        let step = self.isa.forms().cell.count(len as u64);
        (self.bytes, self.address) = (&bytes[len..], address.wrapping_add(step));
        self.ahead = self.isa.look_ahead(self.bytes, self.address);
        let bound = decoded.map(|it| self.isa.bind(it));
        Some(bound.ok_or(Unknown { address, len }))
    }
}

impl<'i, T: Target + ?Sized> Stream<'i, '_, T> {
    #[inline(always)]
    fn next_in_packet(&mut self) -> Option<<Self as Iterator>::Item> {
        if self.given >= self.packet.insts().len() {
            let (bytes, address) = (self.bytes, self.address);
            bytes.first()?;
            let known = self.isa.decode_packet(bytes, address, &mut self.packet);
            let word = usize::from(self.isa.target().packet_tables().word_bytes);
            let len = match known {
                true => self.packet.size(),
                false => word.min(bytes.len()),
            };
            (self.bytes, self.address) = (&bytes[len..], address.wrapping_add(len as u64));
            self.given = 0;
            if !known {
                return Some(Err(Unknown { address, len }));
            }
        }
        self.given += 1;
        Some(Ok(self.isa.bind(self.packet.insts()[self.given - 1])))
    }
}
