//! The emulated memory: one window of addresses, with rights for each granule of it.
//!
//! The window is a single allocation that the operating system fills with zeros as it is touched,
//! so an access is one look at the rights and one at the bytes.

use std::fmt;
use std::ops::{BitOr, Range};

use rustc_hash::FxHashMap;

const GRANULE: usize = 256;

// Beside its rights, a granule has these flags.
/// Instructions in it have been translated.
const CODE: u8 = 8;
/// This granule and the next can be read, so a short load that starts here needs no other check.
const QUICK_LOAD: u8 = 16;
/// This granule can be written and has no code.
const QUICK_BYTE_STORE: u8 = 32;
/// So can the next.
const QUICK_STORE: u8 = 64;

/// What a program may do with some memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights(u8);

impl Rights {
    /// Nothing, as where nothing is mapped.
    pub const NONE: Self = Self(0);
    /// Loading.
    pub const READ: Self = Self(1);
    /// Storing.
    pub const WRITE: Self = Self(2);
    /// Running instructions.
    pub const EXECUTE: Self = Self(4);
    /// All three.
    pub const ALL: Self = Self(7);
}

impl BitOr for Rights {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A load or a store of at most 8 bytes. A wider one is made of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The address of the first byte that is loaded or stored.
    pub address: u64,
    /// Whether it is a store.
    pub is_store: bool,
    size: u8,
    bytes: [u8; 8],
}

impl Access {
    pub(crate) fn new(address: u64, is_store: bool, moved: &[u8]) -> Self {
        let mut bytes = [0; 8];
        bytes[..moved.len()].copy_from_slice(moved);
        Self {
            address,
            is_store,
            size: moved.len() as u8,
            bytes,
        }
    }

    /// The bytes that it moves, in memory order; zeros for a load that failed.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.size.into()]
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, plural) = (
            if self.is_store { "store" } else { "load" },
            if self.size == 1 { "" } else { "s" },
        );
        write!(
            f,
            "a {kind} of {} byte{plural} at {:#x}",
            self.size, self.address
        )
    }
}

/// Why memory could not be made or used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryError {
    /// The host cannot set aside this many bytes.
    TooLarge(u64),
    /// Some of the bytes at this address and of this size lie outside the window or lack the right.
    Denied(u64, u64),
}

impl fmt::Display for MemoryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge(size) => write!(f, "cannot set aside {size} bytes of memory"),
            Self::Denied(address, size) => write!(
                f,
                "{size} bytes at {address:#x} are outside the memory that allows this"
            ),
        }
    }
}

impl std::error::Error for MemoryError {}

/// The memory of an emulated machine. It starts as zeros that nothing may access.
pub struct Memory {
    base: u64,
    bytes: Vec<u8>,
    /// The rights and flags of each granule, and of one more that never has any.
    granules: Vec<u8>,
    /// For each granule with [`CODE`], a bit for each byte that was translated.
    code: FxHashMap<usize, [u64; GRANULE / 64]>,
    /// Whether translated bytes or their rights have changed.
    code_changed: bool,
}

impl Memory {
    /// Rights are kept for blocks of this many bytes. Ranges grow outwards to whole blocks.
    pub const GRANULE: u64 = GRANULE as u64;

    /// A window of `size` bytes from `base`. Only the pages that are touched cost host memory.
    pub fn new(base: u64, size: u64) -> Result<Self, MemoryError> {
        let start = base - base % Self::GRANULE;
        let whole = size
            .checked_add(base - start)
            .and_then(|it| it.checked_next_multiple_of(Self::GRANULE));
        let whole = whole
            .filter(|&it| start.checked_add(it).is_some())
            .and_then(|it| usize::try_from(it).ok());
        // Zeroed memory cannot be asked for in a way that may fail, so ask for plain memory first.
        let whole = whole.filter(|&it| Vec::<u8>::new().try_reserve_exact(it).is_ok());
        let whole = whole.ok_or(MemoryError::TooLarge(size))?;
        Ok(Self {
            base: start,
            bytes: vec![0; whole],
            granules: vec![0; whole / GRANULE + 1],
            code: FxHashMap::default(),
            code_changed: false,
        })
    }

    /// The addresses that can be mapped.
    pub fn window(&self) -> Range<u64> {
        self.base..self.base + self.bytes.len() as u64
    }

    /// Gives `size` bytes at `address` exactly these rights. Their contents stay.
    pub fn map(&mut self, address: u64, size: u64, rights: Rights) -> Result<(), MemoryError> {
        let granules = granules_of(&self.offsets(address, size, Rights::NONE)?);
        for flags in &mut self.granules[granules.clone()] {
            self.code_changed |= *flags & CODE != 0;
            *flags = *flags & CODE | rights.0;
        }
        self.refresh(granules);
        Ok(())
    }

    /// The `size` bytes at `address`, all of which have `rights`.
    pub fn bytes(&self, address: u64, size: u64, rights: Rights) -> Result<&[u8], MemoryError> {
        Ok(&self.bytes[self.offsets(address, size, rights)?])
    }

    /// The `size` bytes at `address`, all of which have `rights`, for changing. A loader or a
    /// debugger asks for [`Rights::NONE`].
    pub fn bytes_mut(
        &mut self,
        address: u64,
        size: u64,
        rights: Rights,
    ) -> Result<&mut [u8], MemoryError> {
        let offsets = self.offsets(address, size, rights)?;
        for granule in granules_of(&offsets).filter(|&it| self.granules[it] & CODE != 0) {
            let translated = &self.code[&granule];
            let mut touched =
                offsets.start.max(granule * GRANULE)..offsets.end.min((granule + 1) * GRANULE);
            self.code_changed |=
                touched.any(|it| translated[it % GRANULE / 64] >> (it % 64) & 1 == 1);
        }
        Ok(&mut self.bytes[offsets])
    }

    /// Stores `bytes` at `address`, as the program could.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.bytes_mut(address, bytes.len() as u64, Rights::WRITE)?
            .copy_from_slice(bytes);
        Ok(())
    }

    fn offsets(
        &self,
        address: u64,
        size: u64,
        rights: Rights,
    ) -> Result<Range<usize>, MemoryError> {
        let start = address.wrapping_sub(self.base);
        let end = start
            .checked_add(size)
            .filter(|&end| end <= self.bytes.len() as u64);
        let offsets = end.map(|end| start as usize..end as usize);
        let allows = |flags: &u8| flags & rights.0 == rights.0;
        offsets
            .filter(|it| self.granules[granules_of(it)].iter().all(allows))
            .ok_or(MemoryError::Denied(address, size))
    }

    /// Works out the flags for quick accesses again, after a change to `granules`.
    fn refresh(&mut self, granules: Range<usize>) {
        for index in granules.start.saturating_sub(1)..granules.end {
            let (own, next) = (self.granules[index], self.granules[index + 1]);
            let is_data = |flags: u8| flags & (Rights::WRITE.0 | CODE) == Rights::WRITE.0;
            let flag = |flag: u8, holds: bool| if holds { flag } else { 0 };
            self.granules[index] = own & (Rights::ALL.0 | CODE)
                | flag(QUICK_LOAD, own & next & Rights::READ.0 != 0)
                | flag(QUICK_BYTE_STORE, is_data(own))
                | flag(QUICK_STORE, is_data(own) && is_data(next));
        }
    }

    /// As many as `most` executable bytes at `address`.
    pub(crate) fn instructions(&self, address: u64, most: u64) -> &[u8] {
        let in_granule = Self::GRANULE - address % Self::GRANULE;
        let bytes = |size| self.bytes(address, size, Rights::EXECUTE);
        bytes(most)
            .or_else(|_| bytes(most.min(in_granule)))
            .unwrap_or_default()
    }

    /// Notes that the `size` executable bytes at `address` were translated.
    pub(crate) fn mark_code(&mut self, address: u64, size: usize) {
        let start = (address - self.base) as usize;
        for granule in granules_of(&(start..start + size)) {
            let translated = self.code.entry(granule).or_default();
            for offset in (start..start + size).filter(|it| it / GRANULE == granule) {
                translated[offset % GRANULE / 64] |= 1 << (offset % 64);
            }
            if self.granules[granule] & CODE == 0 {
                self.granules[granule] |= CODE;
                self.refresh(granule..granule + 1);
            }
        }
    }

    /// Whether any translation may be out of date.
    pub(crate) fn code_changed(&self) -> bool {
        self.code_changed
    }

    /// Notes that all translations were dropped.
    pub(crate) fn forget_code(&mut self) {
        for granule in std::mem::take(&mut self.code).into_keys() {
            self.granules[granule] &= !CODE;
            self.refresh(granule..granule + 1);
        }
        self.code_changed = false;
    }

    /// The accesses that need no care, for addresses that wrap at `mask`.
    pub(crate) fn quick(&mut self, mask: u64) -> QuickMemory<'_> {
        QuickMemory {
            base: self.base,
            mask,
            bytes: &mut self.bytes,
            granules: &self.granules,
        }
    }
}

fn granules_of(offsets: &Range<usize>) -> Range<usize> {
    match offsets.is_empty() {
        true => 0..0,
        false => offsets.start / GRANULE..offsets.end.div_ceil(GRANULE),
    }
}

/// Serves the accesses that are plainly allowed and touch no code, and declines all others.
pub(crate) struct QuickMemory<'a> {
    base: u64,
    mask: u64,
    bytes: &'a mut [u8],
    granules: &'a [u8],
}

impl QuickMemory<'_> {
    #[inline(always)]
    fn offset(&self, address: u64, flag: u8) -> Option<usize> {
        let offset = usize::try_from((address & self.mask).wrapping_sub(self.base)).ok()?;
        (self.granules.get(offset / GRANULE)? & flag != 0).then_some(offset)
    }

    #[inline(always)]
    pub fn load<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let offset = self.offset(address, if N == 1 { Rights::READ.0 } else { QUICK_LOAD })?;
        self.bytes.get(offset..offset + N)?.try_into().ok()
    }

    #[inline(always)]
    pub fn store<const N: usize>(&mut self, address: u64, bytes: [u8; N]) -> Option<()> {
        let offset = self.offset(
            address,
            if N == 1 {
                QUICK_BYTE_STORE
            } else {
                QUICK_STORE
            },
        )?;
        self.bytes
            .get_mut(offset..offset + N)?
            .copy_from_slice(&bytes);
        Some(())
    }
}
