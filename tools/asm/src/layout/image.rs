//! Raw output for a compiler that makes many small pieces of it, with one assembler.

use crate::build::{Assembler, SymbolId};
use crate::error::{Errors, Result};

impl Assembler<'_> {
    /// Lays out raw output and gives its bytes, but makes no symbol table: `ask` gets a function
    /// that gives a symbol's address. Nothing more may be written before [`Self::restart`].
    #[doc(hidden)]
    pub fn finish_image(
        &mut self,
        ask: impl FnOnce(&dyn Fn(SymbolId) -> Option<u64>),
    ) -> Result<Vec<u8>> {
        let layout = self.lay_out()?;
        let unchecked = self.check_undecided(&layout)?;
        ask(&|symbol| {
            let (section, offset) = self.locate(symbol, &layout)?;
            Some(layout.address(section).wrapping_add(offset))
        });
        let (mut image, mut errors) = (Vec::new(), Errors::default());
        for id in self.section_ids() {
            let (size, section) = (layout.offset(self.end_of(id)), &self.sections[id.index()]);
            if section.header.is_in_image() && !section.data.is_empty() {
                let start = layout.address(id).wrapping_sub(self.base.unwrap_or(0)) as usize;
                image.reserve(start + size as usize - image.len());
                image.resize(start, 0);
                self.append_contents(section, &layout, &mut image)?;
                self.fix(
                    (id, &mut image[start..]),
                    &section.fixups,
                    &layout,
                    &mut errors,
                )?;
            }
        }
        errors.finish().and(unchecked.finish()).map(|()| image)
    }
}
