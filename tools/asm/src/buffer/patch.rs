//! Stretches of code of a fixed size, which a JIT overwrites later.

use std::ops::Range;

use super::{CodeBuffer, Finished, Label};
use crate::error::{Result, fail};

/// Code of a fixed size in one [`CodeBuffer`], which [`CodeBuffer::patch`] can replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PatchPoint {
    start: Label,
    size: u32,
}

impl Finished {
    /// The addresses that `point` takes in this code.
    pub fn site(&self, point: PatchPoint) -> Option<Range<u64>> {
        let start = self.address(point.start)?;
        Some(start..start.checked_add(point.size.into())?)
    }
}

impl<T: ?Sized> CodeBuffer<'_, T> {
    /// Appends exactly `size` bytes: the instructions that `write` gives, neither compressed nor
    /// relaxed, and then instructions that do nothing.
    #[track_caller]
    pub fn patch_point(
        &mut self,
        size: u32,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<PatchPoint> {
        let (start, asm) = (self.here()?, self.assembler());
        let (before, fragments, was_exact) =
            (asm.place(), asm.current().fragments.len(), asm.exact);
        asm.set_exact(true);
        let written = write(self);
        let asm = self.assembler();
        asm.set_exact(was_exact);
        written?;
        if asm.place().section != before.section || asm.current().fragments.len() != fragments {
            fail!("the size of this patch point's contents is not fixed");
        }
        let used = asm.place().offset.saturating_sub(before.offset);
        let Some(rest) = u64::from(size).checked_sub(used) else {
            fail!("this code takes {used} bytes, and its patch point has {size}");
        };
        if !rest.is_multiple_of(asm.code_align) {
            fail!("no instructions fill the last {rest} bytes of this patch point");
        }
        asm.fillers(rest).map(|()| PatchPoint { start, size })
    }

    /// The bytes to copy over `site`, a [patch point's addresses](Finished::site), to replace it
    /// with the instructions that `write` gives. The buffer has to be empty, and is so afterwards.
    #[track_caller]
    pub fn patch(
        &mut self,
        site: Range<u64>,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<&[u8]> {
        if self.uses_assembler || self.plain_len() != 0 {
            fail!("finish this buffer's code before making a patch with it");
        }
        let Some(size) = site
            .end
            .checked_sub(site.start)
            .and_then(|it| it.try_into().ok())
        else {
            fail!("{site:#x?} is no patch point's site");
        };
        let own = std::mem::replace(&mut self.address, site.start);
        let written = self.patch_point(size, write).and_then(|_| self.lay_out());
        self.restart(own);
        written.map(|()| &self.finished.bytes[..])
    }
}
