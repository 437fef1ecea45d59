//! Section headers, and how they follow from a name and the letters of `.section`.

use std::fmt::Write;

use crate::assembler::Assembler;
use crate::error::{Result, fail, quoted};
use crate::section::SectionId;
use crate::symbol::spelling;
use crate::target::Facts;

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
    /// A symbol in the section that this one is ordered by, or `0` for none.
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
    /// The kind of a table of functions that run at the start.
    pub const INIT_ARRAY: u32 = 14;
    /// The kind of a table of functions that run at the end.
    pub const FINI_ARRAY: u32 = 15;
    /// The kind of a table of functions that run before those of any library.
    pub const PREINIT_ARRAY: u32 = 16;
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
    /// The flag of a section that a linker keeps though nothing refers to it.
    pub const RETAIN: u64 = 0x20_0000;
    /// The flag of a section that a linker leaves out.
    pub const EXCLUDE: u64 = 0x8000_0000;

    /// The kind that `.section` calls `@NAME`.
    pub fn kind_named(name: &[u8]) -> Option<u32> {
        let found = KINDS.iter().find(|it| it.0.as_bytes() == name);
        found.map(|it| it.1)
    }

    /// A section whose kind and flags follow from its name, by ELF's conventions.
    pub fn named(name: &[u8]) -> Self {
        let (read, write) = (Self::ALLOC, Self::ALLOC | Self::WRITE);
        let (kind, flags) = match (name, stem(name)) {
            (b".init" | b".fini", _) | (_, b".text") => (Self::PROGBITS, read | Self::EXECUTE),
            (b".rodata1", _) | (_, b".rodata" | b".srodata") => (Self::PROGBITS, read),
            (b".data1", _) | (_, b".data" | b".sdata") => (Self::PROGBITS, write),
            (_, b".bss" | b".sbss") => (Self::NOBITS, write),
            (_, b".tdata") => (Self::PROGBITS, write | Self::TLS),
            (_, b".tbss") => (Self::NOBITS, write | Self::TLS),
            (_, b".init_array") => (Self::INIT_ARRAY, write),
            (_, b".fini_array") => (Self::FINI_ARRAY, write),
            (_, b".preinit_array") => (Self::PREINIT_ARRAY, write),
            _ if name.starts_with(b".note") => (Self::NOTE, 0),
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

/// The letters of `.section` that every target has, but for `G` and `o`, which announce arguments.
const LETTERS: [(u8, u64); 8] = [
    (b'a', SectionHeader::ALLOC),
    (b'w', SectionHeader::WRITE),
    (b'x', SectionHeader::EXECUTE),
    (b'e', SectionHeader::EXCLUDE),
    (b'M', SectionHeader::MERGE),
    (b'S', SectionHeader::STRINGS),
    (b'T', SectionHeader::TLS),
    (b'R', SectionHeader::RETAIN),
];

/// The kinds of section that `.section` has names for.
const KINDS: [(&str, u32); 6] = [
    ("progbits", SectionHeader::PROGBITS),
    ("note", SectionHeader::NOTE),
    ("nobits", SectionHeader::NOBITS),
    ("init_array", SectionHeader::INIT_ARRAY),
    ("fini_array", SectionHeader::FINI_ARRAY),
    ("preinit_array", SectionHeader::PREINIT_ARRAY),
];

impl<'t> Assembler<'t> {
    fn section_letters(&self) -> impl Iterator<Item = (u8, u64)> + use<'t> {
        let own = self.isa.objects().section_flags.iter();
        LETTERS
            .into_iter()
            .chain(own.map(|it| (it.letter, it.flag)))
    }

    /// The header that `.section NAME, "LETTERS"` states: it has the flags of the letters and those
    /// that the name implies. Its kind follows from the name. That, the entry size, the group and
    /// the rest can then be set.
    pub fn section_header(&self, name: &[u8], letters: &[u8]) -> Result<SectionHeader> {
        let mut header = SectionHeader::named(name);
        // Unlike the usual sections, those of small data have no flags that they must have.
        if matches!(stem(name), b".sdata" | b".sbss" | b".srodata") {
            header.flags = 0;
        }
        for &letter in letters.iter().filter(|it| !b"Go".contains(it)) {
            match self.section_letters().find(|it| it.0 == letter) {
                Some((_, flag)) => header.flags |= flag,
                None => fail!("{} is not a section flag", quoted(&[letter])),
            }
        }
        Ok(header)
    }

    /// Like [`Self::declare_section`], but fails if the section exists with another header.
    pub fn declare_section_exactly(&mut self, header: &SectionHeader) -> Result<SectionId> {
        if header.name.contains(&0) {
            fail!("a name cannot hold a zero byte");
        }
        let section = self.declare_section(header.clone());
        if self.header(section) != header {
            let name = quoted(&header.name);
            fail!("{name} already has another kind, other flags or another entry size");
        }
        Ok(section)
    }

    /// The `.section` directive that states `header`.
    pub fn section_directive(&self, header: &SectionHeader) -> String {
        let letters = self.section_letters().filter(|it| header.flags & it.1 != 0);
        let letters = (letters.map(|it| char::from(it.0)))
            .chain(header.linked_to.as_ref().map(|_| 'o'))
            .chain(header.group.as_ref().map(|_| 'G'));
        let (name, letters) = (spelling(&header.name), String::from_iter(letters));
        let mut text = format!(".section {name},\"{letters}\"");
        _ = match KINDS.iter().find(|it| it.1 == header.kind) {
            Some((kind, _)) => write!(text, ",@{kind}"),
            None => write!(text, ",@{:#x}", header.kind),
        };
        if header.flags & SectionHeader::MERGE != 0 {
            _ = write!(text, ",{}", header.entry_size);
        }
        if let Some(symbol) = &header.linked_to {
            _ = write!(text, ",{}", spelling(symbol));
        }
        if let Some(Group { signature, comdat }) = &header.group {
            let comdat = if *comdat { ",comdat" } else { "" };
            _ = write!(text, ",{}{comdat}", spelling(signature));
        }
        if let Some(number) = header.unique {
            _ = write!(text, ",unique,{number}");
        }
        text
    }
}

/// `.text` for `.text.hot`.
fn stem(name: &[u8]) -> &[u8] {
    let end = name.iter().skip(1).position(|&byte| byte == b'.');
    &name[..end.map_or(name.len(), |end| end + 1)]
}
