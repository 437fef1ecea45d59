//! The result of assembling, as plain data that any container can write.

use crate::header::SectionHeader;
use crate::symbol::{Binding, SymbolKind};

/// A finished section.
#[derive(Clone, Debug)]
pub struct ObjectSection {
    /// Its name, kind and flags.
    pub header: SectionHeader,
    /// Its alignment in bytes.
    pub align: u64,
    /// Where it stands in raw output; 0 in a relocatable object.
    pub address: u64,
    /// Its size, which is that of `data` unless it has only zeros.
    pub size: u64,
    /// Its contents.
    pub data: Vec<u8>,
    /// What is left to the linker, by offset.
    pub relocations: Vec<Relocation>,
}

/// Where a symbol is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// In another object.
    Undefined,
    /// Nowhere: it is a number.
    Absolute,
    /// By the linker; its value is its alignment.
    Common,
    /// In the section with this index.
    Section(usize),
}

/// A finished symbol.
#[derive(Clone, Debug)]
pub struct ObjectSymbol {
    /// Its name.
    pub name: Vec<u8>,
    /// Where it is defined.
    pub home: Home,
    /// Its offset in its section, or its value.
    pub value: u64,
    /// The size of what it names.
    pub size: u64,
    /// Which objects see it.
    pub binding: Binding,
    /// What it names.
    pub kind: SymbolKind,
    /// `st_other`: the visibility, and the target's own bits.
    pub other: u8,
    /// The target's own `st_shndx`, for a common symbol that has to be in small data.
    pub small_common: Option<u16>,
}

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    /// The symbol with this index.
    Symbol(usize),
    /// The start of the section with this index.
    Section(usize),
    /// Nothing: the addend is the whole value.
    Nothing,
}

/// A value that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// The offset in its section of the word to change.
    pub offset: u64,
    /// Its number in the target's ABI.
    pub kind: u32,
    /// What it refers to.
    pub referent: Referent,
    /// What is added to that.
    pub addend: i64,
}

/// Sections, symbols and relocations, laid out and resolved.
#[derive(Clone, Debug)]
pub struct Object {
    /// The ELF machine number, if the description gives one.
    pub machine: Option<u16>,
    /// The ELF header's flags.
    pub flags: u32,
    /// Whether addresses have 64 bits.
    pub is_64: bool,
    /// Whether numbers have their high byte first.
    pub big_endian: bool,
    /// The sections, in the order of their first use.
    pub sections: Vec<ObjectSection>,
    /// The symbols that are named or that relocations need.
    pub symbols: Vec<ObjectSymbol>,
}

impl Object {
    /// The raw bytes of what [`Assembler::at`](crate::Assembler::at) made: each section at its
    /// address, from the base on, with zeros between.
    pub fn into_image(self) -> Vec<u8> {
        let mut sections = self.sections.into_iter();
        let Some(ObjectSection {
            address: base,
            data: mut image,
            ..
        }) = sections.next()
        else {
            return Vec::new();
        };
        for section in sections.filter(|s| s.header.is_in_image() && !s.data.is_empty()) {
            image.resize(section.address.wrapping_sub(base) as usize, 0);
            image.extend_from_slice(&section.data);
        }
        image
    }
}
