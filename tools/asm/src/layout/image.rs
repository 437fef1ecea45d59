//! Places the sections of raw output in their banks, and lays raw code out into the caller's memory,
//! so that a code buffer can be used again with no allocation.

use super::fixup::Pairs;
use crate::build::{Assembler, Layout, SymbolId, too_large};
use crate::error::{Errors, Result, fail, quoted};
use crate::limits::MAX_OUTPUT;
use crate::object::MAIN_BANK;
use crate::target::IsaExt;

/// The memory in which raw code is laid out.
#[derive(Default)]
pub struct ImageScratch<'t> {
    layout: Layout,
    pairs: Pairs<'t>,
}

impl<'t> Assembler<'t> {
    /// Puts the sections of each bank one after another. In the main one, which starts at `base`,
    /// those that have only zeros come last.
    pub(super) fn place_sections(&self, base: u64, layout: &mut Layout) -> Result<()> {
        let (tables, cell) = (self.isa.objects(), self.isa.cell());
        let highest = self.isa.cpu().wrap_address(u64::MAX);
        let main = [(None, MAIN_BANK, base, None)];
        let others = (0..)
            .zip(tables.banks)
            .map(|(index, it)| (Some(index), it.name.text(tables.text), it.start, it.size));
        for (bank, name, start, size) in main.into_iter().chain(others) {
            let mut address = u128::from(start);
            for is_last in [false, true] {
                for (id, section) in self.section_ids().zip(&self.sections) {
                    let goes_last = bank.is_none() && section.header.is_zeros();
                    if section.bank == bank && goes_last == is_last && section.header.is_in_image()
                    {
                        if id.0 != 0 && section.bank_start.is_none() {
                            address = address.next_multiple_of(section.align.into());
                        }
                        layout.0[id.index()].address = address as u64;
                        address += u128::from(cell.count(layout.offset(self.end_of(id))));
                    }
                }
                if !is_last
                    && (address - u128::from(start)) * u128::from(cell.bytes()) > MAX_OUTPUT.into()
                {
                    return Err(too_large());
                }
            }
            let used = address - u128::from(start);
            if let Some(size) = size.filter(|&it| used > it.into()) {
                fail!("the bank `{name}` has {size} addresses, and its sections take {used}");
            } else if address > u128::from(highest) + 1 {
                fail!("the output ends at {address:#x}, past the highest address, {highest:#x}");
            }
        }
        Ok(())
    }

    /// Makes `image` the bytes of raw output, with no symbol table, and gives a function from a
    /// symbol to its address. Nothing more may be written before [`Self::restart`].
    #[doc(hidden)]
    pub fn finish_image(
        &mut self,
        scratch: &mut ImageScratch<'t>,
        image: &mut Vec<u8>,
    ) -> Result<impl Fn(SymbolId) -> Option<u64>> {
        let layout = self.write_image(scratch, image)?;
        Ok(|symbol| {
            let (section, offset) = self.locate(symbol, layout)?;
            Some(layout.address(section).wrapping_add(offset))
        })
    }

    /// Makes `image` the sections of raw output, with all their fixups filled in.
    pub(crate) fn write_image<'s>(
        &mut self,
        ImageScratch { layout, pairs }: &'s mut ImageScratch<'t>,
        image: &mut Vec<u8>,
    ) -> Result<&'s Layout> {
        self.last_literal_pools()?;
        self.lay_out_in(layout)?;
        let (unchecked, mut errors) = (self.check_undecided(layout)?, Errors::default());
        image.clear();
        for (id, section) in self.section_ids().zip(&self.sections) {
            if section.header.is_in_image() && !section.data.is_empty() {
                if section.bank.is_some() {
                    fail!(
                        "{} is in another bank than the code",
                        quoted(&section.header.name)
                    );
                }
                let start = layout.address(id).wrapping_sub(self.base.unwrap_or(0));
                let start = (start * self.isa.cell().bytes()) as usize;
                image.resize(start, 0);
                self.write_contents(section, layout, image)?;
                self.fix(
                    (id, &mut image[start..]),
                    &section.fixups,
                    layout,
                    pairs,
                    &mut errors,
                )?;
            }
        }
        errors.finish().and(unchecked.finish()).map(|()| &*layout)
    }
}
