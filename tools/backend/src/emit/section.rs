//! Which section each function and variable goes in.

use isagen_asm::{Group, SectionHeader};
use isagen_runtime::Isa;

use crate::ir::Global;

/// What a section holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Code,
    ReadOnly,
    /// Data that is read-only once the loader has filled in its addresses.
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    /// The functions to run at the start.
    Constructors,
    /// The functions to run at the end.
    Destructors,
    /// Nothing. The section's presence tells the linker that the stack holds no code.
    StackNote,
}

impl Content {
    /// The section that has this content unless a global asks for another.
    pub fn header(self) -> SectionHeader {
        let name = match self {
            Self::Code => ".text",
            Self::ReadOnly => ".rodata",
            Self::Relocated => ".data.rel.ro",
            Self::Data => ".data",
            Self::Zeros => ".bss",
            Self::ThreadData => ".tdata",
            Self::ThreadZeros => ".tbss",
            Self::Constructors => ".init_array",
            Self::Destructors => ".fini_array",
            Self::StackNote => ".note.GNU-stack",
        };
        let mut header = SectionHeader::named(name.as_bytes());
        if self == Self::StackNote {
            header.kind = SectionHeader::PROGBITS;
        }
        header
    }

    /// The section for this content of `global`: the one that it names, or else the usual one. The
    /// section is in the global's comdat, and is retained if the global is.
    pub fn header_for(self, global: &Global, isa: &Isa) -> SectionHeader {
        let pragmas = &global.attributes().sections;
        let pragma = match self {
            Self::Code => &pragmas.code,
            Self::ReadOnly => &pragmas.read_only,
            Self::Relocated => &pragmas.relocated,
            Self::Data => &pragmas.data,
            Self::Zeros => &pragmas.zeros,
            _ => &None,
        };
        let mut header = self.header_beside(global);
        if let Some(name) = global.section.as_ref().or(pragma.as_ref()) {
            let named = SectionHeader::named_for(isa, name);
            header.name = named.name;
            header.flags |= named.flags;
            if header.kind == SectionHeader::PROGBITS {
                header.kind = named.kind;
            }
        }
        if global.retained {
            header.flags |= SectionHeader::RETAIN;
        }
        header
    }

    /// The section for what the linker has to keep or drop together with `global`.
    pub fn header_beside(self, global: &Global) -> SectionHeader {
        let mut header = self.header();
        if let Some(comdat) = &global.comdat {
            if !matches!(self, Self::Constructors | Self::Destructors) {
                header.name = [&header.name, &b"."[..], &global.name].concat();
            }
            header.group = Some(Group {
                signature: comdat.name.to_vec(),
                comdat: comdat.deduplicate,
            });
        }
        header
    }
}
