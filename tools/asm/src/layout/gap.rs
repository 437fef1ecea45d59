//! The sizes of the gaps that `.org`, `.space` and `.fill` leave to the layout.

use crate::build::{Assembler, Fragment, FragmentKind, Layout, SectionId};
use crate::build::{fills_too_much, moves_back, negative};
use crate::error::{Result, fail};
use crate::limits::MAX_FILL;
use crate::target::IsaExt;

impl Assembler<'_> {
    /// The size that a gap in `section` asks for in `layout`. It may be out of range until the
    /// layout has settled.
    fn wanted_size(&self, section: SectionId, gap: &Fragment, layout: &Layout) -> Result<i64> {
        let cells = self.wanted_cells(section, gap, layout)?;
        Ok(cells.saturating_mul(self.isa.cell().bytes() as i64))
    }

    fn wanted_cells(&self, section: SectionId, gap: &Fragment, layout: &Layout) -> Result<i64> {
        let cell = self.isa.cell();
        let place = match gap.kind {
            FragmentKind::Org(place, _) => place,
            FragmentKind::Fill(count, fill) => {
                let count = self.final_number(count, layout)?;
                return Ok(count.saturating_mul(fill.width() as i64));
            }
            _ => return Ok(cell.count(gap.size.into()) as i64),
        };
        let sum = self.evaluate(place, Some(layout))?;
        let label = sum.address().and_then(|label| self.locate(label, layout));
        let end = match label {
            Some((own, offset)) if own == section => sum.constant.wrapping_add_unsigned(offset),
            Some(_) => fail!("`.org` cannot move to another section"),
            None => (self.final_number(place, layout)?).wrapping_sub_unsigned(self.origin(section)),
        };
        Ok(end.wrapping_sub_unsigned(cell.count(layout.offset(section.at(gap.start)))))
    }

    /// The size to give a gap in `layout`. [`Self::check_gap`] reports what is wrong with it.
    #[cold]
    pub(super) fn gap_size(&self, section: SectionId, gap: &Fragment, layout: &Layout) -> u32 {
        let size = self.wanted_size(section, gap, layout).unwrap_or(0) as u64;
        if size <= MAX_FILL { size as u32 } else { 0 }
    }

    /// Fails if a gap does not have the size that it asks for in the final `layout`.
    pub(super) fn check_gap(
        &self,
        section: SectionId,
        gap: &Fragment,
        layout: &Layout,
    ) -> Result<()> {
        match (self.wanted_size(section, gap, layout)?, gap.kind) {
            (size, _) if size == i64::from(gap.size) => Ok(()),
            (..0, FragmentKind::Org(..)) => Err(moves_back()),
            (size @ ..0, _) => Err(negative(size)),
            _ => Err(fills_too_much()),
        }
    }
}
