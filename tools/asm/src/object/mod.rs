//! The result of assembling, as plain data that any container can write; and ELF files, which the
//! `object` crate reads and writes.

#[cfg(feature = "elf")]
mod attributes;
mod header;
pub(crate) mod isa_string;
#[cfg(feature = "elf")]
mod read;
mod symbol;
#[cfg(feature = "elf")]
mod write;

#[cfg(feature = "elf")]
pub(crate) use self::attributes::{ATTRIBUTES_KIND, encode_attributes};
#[cfg(feature = "elf")]
pub use self::attributes::{Attribute, FileAttribute};
pub use self::header::{Group, SectionHeader};
pub(crate) use self::header::{KINDS, standard_twin};
#[cfg(feature = "elf")]
pub use self::read::{Image, ImageRelocation, ImageSection, ImageSymbol};
pub use self::symbol::{Binding, Home, ObjectSymbol, SymbolKind, Visibility};

/// The name of the bank that has `.text`, and every section that no `bank` record lists.
pub const MAIN_BANK: &str = "main";

/// A finished section.
#[derive(Clone, Debug)]
pub struct ObjectSection {
    /// The section's name, kind and flags.
    pub header: SectionHeader,
    /// The name of the section's bank in raw output.
    pub bank: String,
    /// The section's alignment in addresses.
    pub align: u64,
    /// The section's address in raw output; 0 in a relocatable object.
    pub address: u64,
    /// The section's size, which is that of `data` unless the section has only zeros.
    pub size: u64,
    /// The section's contents.
    pub data: Vec<u8>,
    /// What is left to the linker, by offset; but one with half of an addend precedes its partner.
    pub relocations: Vec<Relocation>,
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
    /// The relocation's number in the target's ABI.
    pub kind: u32,
    /// The symbol or section whose address the linker fills in.
    pub referent: Referent,
    /// What is added to the referent's address.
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
    /// The bytes of data for each address.
    pub cell_bytes: u64,
    /// Whether the sections' data holds each relocation's addend, and the file's tables do not.
    pub addends_in_place: bool,
    /// The sections, in the order of their first use.
    pub sections: Vec<ObjectSection>,
    /// The symbols that are named or that relocations need.
    pub symbols: Vec<ObjectSymbol>,
}

impl Object {
    /// The raw bytes of what [`Assembler::at`](crate::Assembler::at) made: each section of the main
    /// bank at its address, from the base on, with zeros between.
    pub fn into_image(self) -> Vec<u8> {
        self.into_bank(MAIN_BANK).1
    }

    /// The first address of the bank `name` in raw output, and its bytes from there on.
    pub fn into_bank(self, name: &str) -> (u64, Vec<u8>) {
        let sections = self.sections.into_iter();
        let mut sections = sections.filter(|it| it.bank == name && it.header.is_in_image());
        let (base, mut image) = sections
            .next()
            .map_or((0, Vec::new()), |it| (it.address, it.data));
        for section in sections.filter(|it| !it.data.is_empty()) {
            image.resize(
                (section.address.wrapping_sub(base) * self.cell_bytes) as usize,
                0,
            );
            image.extend_from_slice(&section.data);
        }
        (base, image)
    }

    /// The names of the banks that have any bytes in raw output, in order.
    pub fn filled_banks(&self) -> Vec<String> {
        let filled =
            (self.sections.iter()).filter(|it| it.header.is_in_image() && !it.data.is_empty());
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            filled.map(|it| it.bank.clone()),
        ))
    }
}
