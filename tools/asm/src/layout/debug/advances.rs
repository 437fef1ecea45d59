//! Finds the distances in a written unwind table, so that a linker that shortens code can change
//! them. gimli writes them as plain numbers, and does not tell where.

use gimli::DwCfa;
use gimli::write::{RelocationTarget, Writer};
use isagen_runtime::tables::program::Op;

use super::Table;
use crate::build::{
    Assembler, Fixup, FixupKind, Frame, Layout, SectionOffset, Sum, SymbolId, Term,
};
use crate::target::IsaExt;

/// Adds the relocations of one unwind table's distances.
pub(super) struct Distances<'a> {
    /// Where the table will start.
    pub start: SectionOffset,
    /// Whether the table is `.eh_frame`, whose entries have augmentation data.
    pub for_unwinding: bool,
    pub layout: &'a Layout,
}

impl Distances<'_> {
    /// Leaves to the linker what it may change in the entries of `frames`, whose addresses are
    /// the symbols `starts`.
    pub fn relocate(
        &self,
        asm: &mut Assembler,
        table: &mut Table,
        frames: &[Frame],
        starts: &[usize],
    ) {
        let Some(relaxation) = asm.isa.objects().relaxation else {
            return;
        };
        // Each entry has its procedure's address, and then its length in as many bytes.
        let mut relocations = table.relocations.iter();
        for (frame, &start) in frames.iter().zip(starts) {
            let address = relocations.find(|it| it.target == RelocationTarget::Symbol(start));
            let address = address.expect("gimli writes the entries in order");
            let Some([to, from]) = self.unsettled(asm, frame.end, frame.start) else {
                continue;
            };
            let (length, width) = (address.offset + usize::from(address.size), address.size);
            let [to, from] = [to, from].map(|it| asm.address(it, 0));
            let expr = asm.term(Term::Binary(Op::Subtract, to, from));
            let place = self.start.offset as u32 + length as u32;
            let fixup = Fixup::new(place, expr, frame.location, FixupKind::Data(width));
            asm.sections[self.start.section.index()].fixups.push(fixup);
            (table.bytes.write_udata_at(length, 0, width)).expect("the length is in the table");

            let (bytes, mut rules) = (table.bytes.slice(), length + usize::from(width));
            if self.for_unwinding {
                rules += 1 + usize::from(bytes[rules]);
            }
            let mut places = Vec::from_iter(frame.rules.iter().map(|it| it.0));
            places.insert(0, frame.start);
            places.dedup_by_key(|place| self.layout.offset(*place));
            for (ends, advance) in places.windows(2).zip(advances(bytes, rules)) {
                if let Some([to, from]) = self.unsettled(asm, ends[1], ends[0]) {
                    let distance = Sum {
                        minus: Some(from),
                        ..Sum::at(to, 0)
                    };
                    let place = (self.start.section).at(self.start.offset + advance.offset as u64);
                    let pair = relaxation.advances[advance.width];
                    asm.relocate_distance((place, frame.location), pair, &distance);
                }
            }
        }
    }

    /// Labels at `to` and `from`, if a linker may change the distance between them.
    fn unsettled(
        &self,
        asm: &mut Assembler,
        to: SectionOffset,
        from: SectionOffset,
    ) -> Option<[SymbolId; 2]> {
        let [a, b] = [from, to].map(|it| self.layout.offset(it));
        (!self.layout.is_settled(from.section, a, b)).then(|| {
            let from = asm.label_at(from);
            [asm.label_at(to), from]
        })
    }
}

/// An instruction of an unwind table that moves on to a later place in the code.
struct Advance {
    /// The offset of the distance in the table.
    offset: usize,
    /// The distance's width: 0 for 6 bits, then 1, 2 and 3 for 8, 16 and 32.
    width: usize,
}

/// The advances among the instructions of `table` from `offset` on. The caller knows how many of
/// them its procedure has.
fn advances(table: &[u8], mut offset: usize) -> impl Iterator<Item = Advance> {
    std::iter::from_fn(move || {
        loop {
            let opcode = *table.get(offset)?;
            offset += 1;
            let opcode = DwCfa(if opcode < 0x40 { opcode } else { opcode & 0xc0 });
            let width = match opcode {
                gimli::DW_CFA_advance_loc => {
                    let (offset, width) = (offset - 1, 0);
                    return Some(Advance { offset, width });
                }
                gimli::DW_CFA_advance_loc1 => 1,
                gimli::DW_CFA_advance_loc2 => 2,
                gimli::DW_CFA_advance_loc4 => 3,
                _ => {
                    offset += operands_size(opcode, table.get(offset..)?)?;
                    continue;
                }
            };
            let advance = Advance { offset, width };
            offset += 1 << (width - 1);
            return Some(advance);
        }
    })
}

/// How many of `bytes` are the operands of a rule with this `opcode`.
fn operands_size(opcode: DwCfa, bytes: &[u8]) -> Option<usize> {
    let (numbers, has_block) = match opcode {
        // `.cfi_negate_ra_state` has the opcode of `window_save`.
        gimli::DW_CFA_nop
        | gimli::DW_CFA_restore
        | gimli::DW_CFA_remember_state
        | gimli::DW_CFA_restore_state
        | gimli::DW_CFA_GNU_window_save => (0, false),
        gimli::DW_CFA_offset_extended
        | gimli::DW_CFA_offset_extended_sf
        | gimli::DW_CFA_register
        | gimli::DW_CFA_def_cfa
        | gimli::DW_CFA_def_cfa_sf
        | gimli::DW_CFA_val_offset
        | gimli::DW_CFA_val_offset_sf => (2, false),
        gimli::DW_CFA_def_cfa_expression => (1, true),
        gimli::DW_CFA_expression | gimli::DW_CFA_val_expression => (2, true),
        _ => (1, false),
    };
    let (mut rest, mut last) = (bytes, &[][..]);
    for _ in 0..numbers {
        last = rest.split_off(..=rest.iter().position(|byte| byte & 0x80 == 0)?)?;
    }
    let digits = last.iter().rev().filter(|_| has_block);
    let block = digits.fold(0, |size, byte| size << 7 | usize::from(byte & 0x7f));
    Some(bytes.len() - rest.len() + block)
}
