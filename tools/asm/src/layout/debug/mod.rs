//! Line and unwind tables, which gimli writes once the layout is known.

mod lines;
mod unwind;

use gimli::write::{EndianVec, RelocateWriter, Relocation, RelocationTarget};
use gimli::{Encoding, Format, RunTimeEndian};

pub(crate) use self::lines::{LineEntry, LineFile, Lines};
use crate::build::{Assembler, FixupKind, SectionId, SymbolId};
use crate::error::Result;
use crate::target::IsaExt;

fn encoding(asm: &Assembler, version: u16) -> Encoding {
    Encoding {
        format: Format::Dwarf32,
        version,
        address_size: asm.isa.address_size(),
    }
}

/// A table being written. The symbols of its addresses are [`SymbolId`]s.
struct Table {
    bytes: EndianVec<RunTimeEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Table {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

impl Table {
    fn new(asm: &Assembler) -> Self {
        let big = asm.isa.is_big_endian();
        let endian = if big {
            RunTimeEndian::Big
        } else {
            RunTimeEndian::Little
        };
        Self {
            bytes: EndianVec::new(endian),
            relocations: Vec::new(),
        }
    }

    fn append(self, asm: &mut Assembler, section: SectionId) -> Result<()> {
        asm.within(section, |asm| {
            let (start, start_label) = (asm.place().offset, asm.label_here());
            asm.bytes(self.bytes.slice())?;
            for Relocation {
                offset,
                size,
                target,
                addend,
                eh_pe,
            } in self.relocations
            {
                let symbol = match target {
                    RelocationTarget::Symbol(symbol) => SymbolId(symbol as u32),
                    RelocationTarget::Section(_) => start_label,
                };
                let relative = eh_pe.is_some_and(|pe| pe.application() == gimli::DW_EH_PE_pcrel);
                let expr = asm.address(symbol, addend);
                asm.fixup(
                    start + offset as u64,
                    expr,
                    FixupKind::Data {
                        width: size,
                        relative,
                    },
                );
            }
            Ok(())
        })
    }
}
