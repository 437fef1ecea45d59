//! Writes the unwind tables, `.eh_frame` and `.debug_frame`.

use gimli::Register;
use gimli::write::{
    Address, CallFrameInstruction as Rule, CommonInformationEntry, DebugFrame, EhFrame,
    FrameDescriptionEntry, FrameTable,
};

use super::advances::Distances;
use super::{Table, encoding};
use crate::build::{Assembler, Frames, Layout, SectionId};
use crate::error::{Error, Result};
use crate::object::SectionHeader;
use crate::target::IsaExt;

impl Frames {
    /// Lays out `asm`, and adds the tables.
    pub fn lay_out_and_write(self, asm: &mut Assembler) -> Result<Layout> {
        // The source may have written to these sections too, so their padding is part of the
        // layout.
        let mut section = |is_wanted: bool, name: &[u8], flags| {
            let is_wanted = is_wanted && !self.frames.is_empty();
            is_wanted
                .then(|| aligned_section(asm, name, flags))
                .transpose()
        };
        let eh_frame = section(!self.no_eh_frame, b".eh_frame", SectionHeader::ALLOC)?;
        let debug_frame = section(self.debug_frame, b".debug_frame", 0)?;
        let layout = asm.lay_out()?;
        for (section, for_unwinding) in [(eh_frame, true), (debug_frame, false)] {
            let Some(section) = section else { continue };
            let (frames, starts) = self.table(asm, &layout, for_unwinding);
            let written = if for_unwinding {
                let mut table = EhFrame(Table::new(asm));
                frames.write_eh_frame(&mut table).map(|()| table.0)
            } else {
                let mut table = DebugFrame(Table::new(asm));
                frames.write_debug_frame(&mut table).map(|()| table.0)
            };
            let mut table = written.map_err(Error::new)?;
            let distances = Distances {
                start: asm.end_of(section),
                for_unwinding,
                layout: &layout,
            };
            distances.relocate(asm, &mut table, &self.frames, &starts);
            table.append(asm, section)?;
        }
        Ok(layout)
    }

    /// The table, and the symbol that each procedure starts at.
    fn table(
        &self,
        asm: &mut Assembler,
        layout: &Layout,
        for_unwinding: bool,
    ) -> (FrameTable, Vec<usize>) {
        let encoding = encoding(asm, if for_unwinding { 1 } else { 4 });
        let frame_register = asm.isa.objects().frame.map(Register);
        let (mut table, mut starts) = (FrameTable::default(), Vec::new());
        for frame in &self.frames {
            // Factors of one can say any offset.
            let mut common = CommonInformationEntry::new(encoding, 1, -1, frame.return_address);
            if let Some(register) = frame_register.filter(|_| !frame.simple) {
                common.add_instruction(Rule::Cfa(register, 0));
            }
            let start = layout.offset(frame.start);
            let distance = |place| (layout.offset(place) - start) as u32;
            let symbol = asm.label_at(frame.start).0 as usize;
            let address = Address::Symbol { symbol, addend: 0 };
            starts.push(symbol);
            let mut entry = FrameDescriptionEntry::new(address, distance(frame.end));
            if for_unwinding {
                common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
                common.signal_trampoline = frame.signal;
                common.personality = frame.personality;
                (common.lsda_encoding, entry.lsda) = frame.lsda.unzip();
            }
            for (place, rule) in &frame.rules {
                entry.add_instruction(distance(*place), rule.clone());
            }
            let common = table.add_cie(common);
            table.add_fde(common, entry);
        }
        (table, starts)
    }
}

fn aligned_section(asm: &mut Assembler, name: &[u8], flags: u64) -> Result<SectionId> {
    let section = asm.declare_section(SectionHeader {
        flags,
        ..SectionHeader::named(name)
    });
    asm.within(section, |asm| asm.align(asm.isa.address_size().into()))?;
    Ok(section)
}
