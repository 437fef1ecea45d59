//! Raw output for a caller that makes many small pieces of it, as a JIT does.

use crate::build::{Assembler, SymbolId};
use crate::error::Result;

impl Assembler<'_> {
    /// Lays out what [`Self::at`] started, and gives the bytes of [`Object::into_image`]. Before
    /// that, `ask` gets a function that gives the address of a symbol.
    ///
    /// [`Object::into_image`]: crate::Object::into_image
    #[doc(hidden)]
    pub fn finish_image(
        mut self,
        ask: impl FnOnce(&dyn Fn(SymbolId) -> Option<u64>),
    ) -> Result<Vec<u8>> {
        let layout = self.complete()?;
        ask(&|symbol| {
            let (section, offset) = self.locate(symbol, &layout)?;
            Some(layout.address(section).wrapping_add(offset))
        });
        Ok(self.resolve(&layout)?.into_image())
    }
}
