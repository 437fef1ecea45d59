//! The result of assembling, as plain data that any container can write.

use crate::symbol::{Binding, SymbolKind};

/// What a section is, apart from its contents. Kinds and flags have ELF's numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SectionHeader {
    /// Its name.
    pub name: Vec<u8>,
    /// `sh_type`.
    pub kind: u32,
    /// `sh_flags`.
    pub flags: u64,
    /// The size of the entries that a linker may merge, or 0.
    pub entry_size: u64,
    /// The group that it belongs to.
    pub group: Option<Group>,
    /// Tells apart sections of one name.
    pub unique: Option<u32>,
    /// A symbol in the section that this one is ordered by.
    pub linked_to: Option<Vec<u8>>,
}

/// Sections that a linker keeps or drops together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// The name of the symbol that identifies it.
    pub signature: Vec<u8>,
    /// Whether a linker keeps only one group with this signature.
    pub comdat: bool,
}

impl SectionHeader {
    /// The kind of a section with contents.
    pub const PROGBITS: u32 = 1;
    /// The kind of a section of notes.
    pub const NOTE: u32 = 7;
    /// The kind of a section of zeros that take no room in the file.
    pub const NOBITS: u32 = 8;
    /// The flag of a section that the program may write.
    pub const WRITE: u64 = 1;
    /// The flag of a section that is loaded.
    pub const ALLOC: u64 = 2;
    /// The flag of a section of code.
    pub const EXECUTE: u64 = 4;
    /// The flag of a section whose equal entries a linker may merge.
    pub const MERGE: u64 = 0x10;
    /// The flag of a section of strings.
    pub const STRINGS: u64 = 0x20;
    /// The flag of a section of thread-local data.
    pub const TLS: u64 = 0x400;

    /// A section whose kind and flags follow from its name, by ELF's conventions.
    pub fn named(name: &[u8]) -> Self {
        let (read, write) = (Self::ALLOC, Self::ALLOC | Self::WRITE);
        let stem = name.iter().skip(1).position(|&byte| byte == b'.');
        let (kind, flags) = match &name[..stem.map_or(name.len(), |end| end + 1)] {
            b".text" | b".init" | b".fini" => (Self::PROGBITS, read | Self::EXECUTE),
            b".rodata" | b".rodata1" | b".srodata" => (Self::PROGBITS, read),
            b".data" | b".data1" | b".sdata" => (Self::PROGBITS, write),
            b".bss" | b".sbss" => (Self::NOBITS, write),
            b".tdata" => (Self::PROGBITS, write | Self::TLS),
            b".tbss" => (Self::NOBITS, write | Self::TLS),
            b".init_array" => (14, write),
            b".fini_array" => (15, write),
            b".preinit_array" => (16, write),
            b".note" => (Self::NOTE, 0),
            _ => (Self::PROGBITS, 0),
        };
        Self {
            name: name.to_vec(),
            kind,
            flags,
            ..Self::default()
        }
    }

    /// Whether the section holds instructions.
    pub fn is_code(&self) -> bool {
        self.flags & Self::EXECUTE != 0
    }

    /// Whether the section has only a size.
    pub fn is_zeros(&self) -> bool {
        self.kind == Self::NOBITS
    }

    /// Whether raw output holds the section: all do but those that only tools read.
    pub(crate) fn is_in_image(&self) -> bool {
        let for_tools = [&b".debug"[..], b".comment", b".note", b".llvm"];
        self.flags & Self::ALLOC != 0 || !for_tools.iter().any(|stem| self.name.starts_with(stem))
    }
}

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
