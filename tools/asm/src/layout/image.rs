//! Lays raw code out into the caller's memory, so that a code buffer can be used again with no
//! allocation.

use super::fixup::Pairs;
use crate::build::{Assembler, Layout, SymbolId};
use crate::error::{Errors, Result};

/// The memory in which raw code is laid out.
#[derive(Default)]
pub struct ImageScratch<'t> {
    layout: Layout,
    pairs: Pairs<'t>,
}

impl<'t> Assembler<'t> {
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
        self.lay_out_in(layout)?;
        let (unchecked, mut errors) = (self.check_undecided(layout)?, Errors::default());
        image.clear();
        for (id, section) in self.section_ids().zip(&self.sections) {
            if section.header.is_in_image() && !section.data.is_empty() {
                let start = layout.address(id).wrapping_sub(self.base.unwrap_or(0)) as usize;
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
