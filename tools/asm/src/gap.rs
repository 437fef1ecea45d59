//! Gaps whose size is an expression: `.org`, and `.space` or `.fill` of a distance between labels.

use isagen_runtime::Value;

use crate::assembler::Assembler;
use crate::error::{Error, Result, fail};
use crate::evaluate::Sum;
use crate::expression::Expr;
use crate::layout::Layout;
use crate::limits::MAX_FILL;
use crate::section::{Fragment, FragmentKind, Pattern, Place, SectionId};

impl Assembler<'_> {
    /// Pads with `fill` up to `offset` in the section; in the first one of raw output, an address.
    pub fn org(&mut self, offset: u64, fill: u8) -> Result<()> {
        let place = self.constant(offset as i64);
        self.org_at(place, fill)
    }

    /// Pads with `fill` up to `place`: a number as for [`Self::org`], or an address in this
    /// section.
    pub(crate) fn org_at(&mut self, place: Expr, fill: u8) -> Result<()> {
        match self.distance_to(place) {
            Some(size @ 0..) => self.fill(size as u64, &[fill]),
            Some(_) => Err(moves_back()),
            None => self.gap(FragmentKind::Org { expr: place, fill }),
        }
    }

    /// The bytes from here to where `.org` of `place` leads, if they are known before the layout.
    fn distance_to(&mut self, place: Expr) -> Option<i64> {
        let sum = self.evaluate(place, None).ok()?;
        let Some(offset) = sum.number() else {
            let (label, here) = (address_in(&sum)?, self.label_here());
            return Some(self.distance_now(label, here)?.wrapping_add(sum.constant));
        };
        let here = self
            .origin(self.current_section())
            .wrapping_add(self.place().offset);
        (self.current().fragments.is_empty()).then(|| offset.wrapping_sub_unsigned(here))
    }

    /// Writes `fill` `count` times, where the count may depend on the layout.
    pub(crate) fn fill_later(&mut self, count: Value, fill: Pattern) -> Result<()> {
        let count = match count {
            Value::Number(count) => count,
            Value::Symbol(handle) => {
                match self.evaluate(Expr(handle), None).map(|it| it.number()) {
                    Ok(Some(count)) => count,
                    _ => {
                        let expr = Expr(handle);
                        return self.gap(FragmentKind::Fill { expr, fill });
                    }
                }
            }
        };
        let count = u64::try_from(count).map_err(|_| negative(count))?;
        self.fill(count, &fill.bytes())
    }

    fn gap(&mut self, kind: FragmentKind) -> Result<()> {
        if self.current().header.is_zeros() {
            fail!("in a section of zeros, expected a value that is known at this point");
        }
        self.begin(false, 1)?;
        self.placeholder(kind, 0);
        Ok(())
    }

    /// The size that a gap in `section` asks for in `layout`. It may be out of range until the
    /// layout has settled.
    fn wanted_size(&self, section: SectionId, gap: &Fragment, layout: &Layout) -> Result<i64> {
        let place = match gap.kind {
            FragmentKind::Org { expr, .. } => expr,
            FragmentKind::Fill { expr, fill } => {
                return Ok(self
                    .known(expr, layout)?
                    .saturating_mul(fill.width() as i64));
            }
            _ => return Ok(gap.size.into()),
        };
        let sum = self.evaluate(place, Some(layout))?;
        let label = address_in(&sum).and_then(|label| self.locate(label, layout));
        let end = match label {
            Some((own, offset)) if own == section => sum.constant.wrapping_add_unsigned(offset),
            Some(_) => fail!("`.org` cannot move to another section"),
            None => (self.known(place, layout)?).wrapping_sub_unsigned(self.origin(section)),
        };
        let offset = gap.start.into();
        Ok(end.wrapping_sub_unsigned(layout.offset(Place { section, offset })))
    }

    /// The size to give a gap in `layout`. [`Self::check_gap`] reports what is wrong with it.
    #[cold]
    pub(crate) fn gap_size(&self, section: SectionId, gap: &Fragment, layout: &Layout) -> u32 {
        let size = self.wanted_size(section, gap, layout).ok();
        size.filter(|size| (0..=MAX_FILL as i64).contains(size))
            .unwrap_or(0) as u32
    }

    /// Fails if a gap does not have the size that it asks for in the final `layout`.
    pub(crate) fn check_gap(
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

/// The symbol that `sum` counts from, if it is a plain address.
fn address_in(sum: &Sum) -> Option<crate::SymbolId> {
    (sum.plus).filter(|_| sum.minus.is_none() && sum.modifier.is_none())
}

fn moves_back() -> Error {
    Error::new("`.org` cannot move backwards")
}

fn negative(size: i64) -> Error {
    Error::new(format_args!("{size} cannot be a size"))
}

pub(crate) fn fills_too_much() -> Error {
    Error::limit(format_args!("this fills more than {} MiB", MAX_FILL >> 20))
}
