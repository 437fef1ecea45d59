//! Which section each function and variable goes in.

use crate::ir::Global;
use isagen_asm::{Group, SectionHeader};

/// What a section holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Code,
    ReadOnly,
    /// Read-only once addresses in it are filled in.
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    /// Functions to run at the start, and at the end.
    Constructors,
    Destructors,
    /// Nothing; its presence tells the linker that the stack holds no code.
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
        match self {
            Self::StackNote => SectionHeader {
                kind: SectionHeader::PROGBITS,
                ..SectionHeader::named(name.as_bytes())
            },
            _ => SectionHeader::named(name.as_bytes()),
        }
    }

    /// The section for this content of `global`: one that it names, or else the usual one, but in
    /// its comdat and with the flag that keeps it from the linker's collection.
    pub fn header_for(self, global: &Global) -> SectionHeader {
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
            let named = SectionHeader::named(name);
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
