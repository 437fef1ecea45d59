//! Line and unwind tables, which gimli writes once the layout is known.

mod advances;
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
        let endian = match asm.isa.is_big_endian() {
            true => RunTimeEndian::Big,
            false => RunTimeEndian::Little,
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
            for relocation in self.relocations {
                let symbol = match relocation.target {
                    RelocationTarget::Symbol(symbol) => SymbolId(symbol as u32),
                    RelocationTarget::Section(_) => start_label,
                };
                let kind = match relocation.eh_pe.map(|it| it.application()) {
                    Some(gimli::DW_EH_PE_pcrel) => FixupKind::RelativeData(relocation.size),
                    _ => FixupKind::Data(relocation.size),
                };
                let expr = asm.address(symbol, relocation.addend);
                asm.fixup(start + relocation.offset as u64, expr, kind);
            }
            Ok(())
        })
    }
}
