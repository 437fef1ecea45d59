//! Global variables. The driver allocates them, and puts their addresses in constant bank 4.

use std::borrow::Cow;

use isagen_asm::{Result, fail};

use super::file::{self, ALLOC, INFO_LINK, Section, WRITE, pack};
use super::kernel::place;
use super::module::{SYMBOLS, section};

const ADDRESS_SIZE: usize = 8;
/// A constant bank has 64 KiB.
const MOST_VARIABLES: usize = (64 << 10) / ADDRESS_SIZE;
/// The most bytes of the variables with initial values, and of the others.
const LIMITS: [(u64, &str); 2] = [(256 << 20, "initialised variables"), (1 << 40, "variables")];
/// The relocation for an address of 64 bits.
const ADDRESS: u64 = 2;

pub struct Variable {
    pub name: Vec<u8>,
    /// Whether the variable has no initial value, and so stands in the second section.
    pub is_zero: bool,
    /// Whether the host and the device share the variable.
    pub is_managed: bool,
    pub offset: u64,
    pub size: u64,
}

#[derive(Default)]
pub struct Variables {
    pub all: Vec<Variable>,
    /// The initial values.
    bytes: Vec<u8>,
    /// The size of the section of variables with initial values, and of that of the others.
    sizes: [u64; 2],
    aligns: [u32; 2],
}

impl Variables {
    /// Adds a variable that starts with `bytes`, and gives the offset of its address in the bank.
    pub fn add(&mut self, name: &[u8], size: u64, align: u32, bytes: &[u8]) -> Result<u32> {
        if self.all.len() == MOST_VARIABLES {
            fail!("there can be at most {MOST_VARIABLES} variables");
        } else if bytes.len() as u64 > size {
            fail!("{} bytes do not fit in a variable of {size}", bytes.len());
        }
        let is_zero = bytes.iter().all(|&byte| byte == 0);
        let home = usize::from(is_zero);
        let offset = place(self.sizes[home], size, align, LIMITS[home])?;
        (self.sizes[home], self.aligns[home]) = (offset + size, self.aligns[home].max(align));
        if !is_zero {
            self.bytes.resize(self.sizes[home] as usize, 0);
            self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        self.all.push(Variable {
            name: name.to_vec(),
            is_zero,
            is_managed: false,
            offset,
            size,
        });
        Ok(((self.all.len() - 1) * ADDRESS_SIZE) as u32)
    }

    /// Marks the variable with this name as managed.
    pub fn manage(&mut self, name: &[u8]) -> Result<()> {
        match self.all.iter_mut().rfind(|it| it.name == name) {
            Some(variable) => variable.is_managed = true,
            None => fail!("no variable before this is named `{}`", name.escape_ascii()),
        }
        Ok(())
    }

    /// The section of the variables with initial values, and that of the others.
    pub fn sections(&self) -> [Option<Section<'_>>; 2] {
        let empty = |home: usize, name, kind| {
            (self.sizes[home] > 0).then(|| Section {
                flags: WRITE | ALLOC,
                ..section(name, kind, self.aligns[home].into(), Vec::new())
            })
        };
        [
            empty(0, ".nv.global.init", file::PROGBITS).map(|it| Section {
                data: Cow::Borrowed(&self.bytes[..]),
                ..it
            }),
            empty(1, ".nv.global", file::NOBITS).map(|it| Section {
                zeros: self.sizes[1],
                ..it
            }),
        ]
    }

    /// Constant bank 4, where the driver puts the variables' addresses.
    pub fn address_bank(&self) -> Option<Section<'static>> {
        let zeros = vec![0; self.all.len() * ADDRESS_SIZE];
        (!self.all.is_empty()).then(|| Section {
            flags: ALLOC,
            ..section(".nv.constant4", file::PROGBITS, 8, zeros)
        })
    }

    /// The relocations that fill the section `bank`, if the variables' symbols count up from
    /// `first_symbol`.
    pub fn relocations(
        &self,
        architecture: u32,
        first_symbol: u32,
        bank: u32,
    ) -> Option<Section<'static>> {
        let (name, kind, addend) = match architecture {
            ..90 => (".rel.nv.constant4", file::REL, 0),
            90.. => (".rela.nv.constant4", file::RELA, 8),
        };
        let mut entries = Vec::new();
        for index in (0..self.all.len() as u64).rev() {
            let symbol = u64::from(first_symbol) + index;
            let (offset, info) = (index * ADDRESS_SIZE as u64, symbol << 32 | ADDRESS);
            entries.extend(pack(&[(8, offset), (8, info), (addend, 0)]));
        }
        (!self.all.is_empty()).then(|| Section {
            flags: INFO_LINK,
            link: SYMBOLS,
            info: bank,
            entry_size: 16 + addend as u64,
            ..section(name, kind, 8, entries)
        })
    }
}
