//! The symbol table of a cubin that is written from nothing.

use super::file::pack;

pub const ENTRY_SIZE: usize = 24;

/// A symbol's `st_info` and `st_other`.
#[derive(Clone, Copy)]
pub struct Kind(pub u8, pub u8);

impl Kind {
    pub const SECTION: Self = Self(0x03, 0);
    pub const KERNEL: Self = Self(0x12, super::resources::ENTRY);
    pub const VARIABLE: Self = Self(0x11, 0);
    /// A variable that the host and the device share.
    pub const MANAGED: Self = Self(0x11, 0x04);
    /// A weak symbol whose value the driver may replace.
    pub const WEAK: Self = Self(0x21, 0);
    /// A weak symbol in the shared memory that the system keeps.
    pub const RESERVED_SHARED: Self = Self(0x20, 0xa0);
}

/// A symbol table in the making. The local symbols come first.
pub struct Symbols {
    pub names: Vec<u8>,
    pub table: Vec<u8>,
}

impl Symbols {
    pub fn new() -> Self {
        Self {
            names: vec![0],
            table: vec![0; ENTRY_SIZE],
        }
    }

    /// Adds a symbol, and gives its number.
    pub fn add(&mut self, name: &[u8], kind: Kind, section: usize, value: u64, size: u64) -> u32 {
        let name_at = self.names.len() as u64;
        self.names.extend(name.iter().chain(&[0]));
        let (info, other, section) = (kind.0.into(), kind.1.into(), section as u64);
        self.table
            .extend(pack(&[(4, name_at), (1, info), (1, other), (2, section)]));
        self.table.extend(pack(&[(8, value), (8, size)]));
        self.count() - 1
    }

    pub fn count(&self) -> u32 {
        (self.table.len() / ENTRY_SIZE) as u32
    }
}
