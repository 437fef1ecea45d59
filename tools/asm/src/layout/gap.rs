//! The sizes of the gaps that `.org`, `.space` and `.fill` leave to the layout.

use crate::build::{
    Assembler, Fragment, FragmentKind, Layout, SectionId, SectionOffset, address_in,
    fills_too_much, moves_back, negative,
};
use crate::error::{Result, fail};
use crate::limits::MAX_FILL;

impl Assembler<'_> {
    /// The size that a gap in `section` asks for in `layout`. It may be out of range until the
    /// layout has settled.
    fn wanted_size(&self, section: SectionId, gap: &Fragment, layout: &Layout) -> Result<i64> {
        let place = match gap.kind {
            FragmentKind::Org { expr, .. } => expr,
            FragmentKind::Fill { expr, fill } => {
                return Ok(self
                    .final_number(expr, layout)?
                    .saturating_mul(fill.width() as i64));
            }
            _ => return Ok(gap.size.into()),
        };
        let sum = self.evaluate(place, Some(layout))?;
        let label = address_in(&sum).and_then(|label| self.locate(label, layout));
        let end = match label {
            Some((own, offset)) if own == section => sum.constant.wrapping_add_unsigned(offset),
            Some(_) => fail!("`.org` cannot move to another section"),
            None => (self.final_number(place, layout)?).wrapping_sub_unsigned(self.origin(section)),
        };
        let offset = gap.start.into();
        Ok(end.wrapping_sub_unsigned(layout.offset(SectionOffset { section, offset })))
    }

    /// The size to give a gap in `layout`. [`Self::check_gap`] reports what is wrong with it.
    #[cold]
    pub(super) fn gap_size(&self, section: SectionId, gap: &Fragment, layout: &Layout) -> u32 {
        let size = self.wanted_size(section, gap, layout).ok();
        size.filter(|size| (0..=MAX_FILL as i64).contains(size))
            .unwrap_or(0) as u32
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
            (..0, FragmentKind::Org { .. }) => Err(moves_back()),
            (size @ ..0, _) => Err(negative(size)),
            _ => Err(fills_too_much()),
        }
    }
}
