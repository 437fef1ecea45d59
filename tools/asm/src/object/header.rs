//! Section headers, and how they follow from a name and the letters of `.section`.

use isagen_runtime::Isa;

/// What a section is, apart from its contents. Kinds and flags have ELF's numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SectionHeader {
    /// The section's name, such as `.text`.
    pub name: Vec<u8>,
    /// `sh_type`.
    pub kind: u32,
    /// `sh_flags`.
    pub flags: u64,
    /// The size of the entries that a linker may merge, or 0.
    pub entry_size: u64,
    /// The group that the section belongs to.
    pub group: Option<Group>,
    /// Tells apart sections of one name.
    pub unique: Option<u32>,
    /// A symbol in the section that this one is ordered by, or `0` for none.
    pub linked_to: Option<Vec<u8>>,
}

/// Sections that a linker keeps or drops together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// The name of the symbol that identifies the group.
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
        let (kind, flags) = match (name, base_name(name)) {
            (b".init" | b".fini", _) | (_, b".text") => (Self::PROGBITS, read | Self::EXECUTE),
            (b".rodata1", _) | (_, b".rodata") => (Self::PROGBITS, read),
            (b".data1", _) | (_, b".data") => (Self::PROGBITS, write),
            (_, b".bss") => (Self::NOBITS, write),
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

    /// Like [`Self::named`], but also knows the sections that the description of `isa` names.
    pub fn named_for(isa: &Isa, name: &[u8]) -> Self {
        let twin = standard_twin(isa, name);
        Self {
            name: name.to_vec(),
            ..Self::named(twin.as_ref().map_or(name, String::as_bytes))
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
        self.flags & Self::ALLOC != 0 || !for_tools.iter().any(|start| self.name.starts_with(start))
    }
}

/// The kinds of section that `.section` has names for.
pub(crate) const KINDS: [(&str, u32); 6] = [
    ("progbits", SectionHeader::PROGBITS),
    ("note", SectionHeader::NOTE),
    ("nobits", SectionHeader::NOBITS),
    ("init_array", SectionHeader::INIT_ARRAY),
    ("fini_array", SectionHeader::FINI_ARRAY),
    ("preinit_array", SectionHeader::PREINIT_ARRAY),
];

/// The standard section that an `elf_section` record makes the section `name` like: `.bss` for
/// `.sbss.4`.
pub(crate) fn standard_twin(isa: &Isa, name: &[u8]) -> Option<String> {
    let tables = isa.target().object_tables();
    let twin = tables.meaning(tables.sections, base_name(name).strip_prefix(b".")?);
    twin.map(|it| format!(".{it}"))
}

/// `.text` for `.text.hot`.
fn base_name(name: &[u8]) -> &[u8] {
    let end = name.iter().skip(1).position(|&byte| byte == b'.');
    &name[..end.map_or(name.len(), |end| end + 1)]
}
