//! Turns what the builder collected into an [`Object`].
//!
//! Relaxation settles the size of every fragment. Then each fixup is filled in or becomes a
//! relocation, and the symbol table is made.

mod addend;
mod alias;
mod conditions;
#[cfg(feature = "elf")]
mod debug;
mod fixup;
mod gap;
mod grow;
mod image;
mod relax;
mod relocation;
mod resolve;
mod unsettled;

#[cfg(feature = "elf")]
pub(crate) use self::debug::{LineEntry, LineFile, Lines};
pub(crate) use self::fixup::PendingRelocation;
pub use self::image::ImageScratch;
pub(crate) use self::relocation::Reach;
use crate::build::{Assembler, Layout};
use crate::error::Result;
use crate::object::Object;

impl Assembler<'_> {
    /// Lays everything out, and fills in or leaves to the linker what waited for symbols.
    pub fn finish(mut self) -> Result<Object> {
        let layout = self.complete()?;
        self.resolve(&layout)
    }

    /// Lays everything out, and adds the build attributes and the unwind tables.
    pub(crate) fn complete(&mut self) -> Result<Layout> {
        let mut sizes = self.symbols.ids().filter_map(|id| self.symbols[id].size);
        sizes.try_for_each(|size| self.check_expr(size))?;
        self.last_literal_pools()?;
        self.name_code_marks();
        self.inherit_from_originals();
        self.align_for_operands();
        self.find_movable();
        self.unscanned = None;
        #[cfg(feature = "elf")]
        {
            let frames = std::mem::take(&mut self.frames);
            frames.check_closed()?;
            if self.base.is_none() {
                self.write_attributes()?;
                return frames.lay_out_and_write(self);
            }
        }
        self.lay_out()
    }
}
