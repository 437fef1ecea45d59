//! Gaps whose size is an expression: `.org`, and `.space` or `.fill` of a distance between labels.

use isagen_runtime::Value;

use super::{Assembler, Expr, FragmentKind, Pattern};
use crate::error::{Error, Result, fail};
use crate::limits::MAX_FILL;

impl Assembler<'_> {
    /// Pads with `fill` up to `offset` in the section; in the first one of raw output, an address.
    pub fn org(&mut self, offset: u64, fill: u8) -> Result<()> {
        let place = self.constant(offset as i64);
        self.org_at(place, fill)
    }

    /// Pads with `fill` up to `place`: a number as for [`Self::org`], or an address in this
    /// section.
    pub(crate) fn org_at(&mut self, place: Expr, fill: u8) -> Result<()> {
        self.check_pattern(&[fill])?;
        match self.distance_to(place) {
            Some(size @ 0..) => self.fill(size as u64, &[fill]),
            Some(_) => Err(moves_back()),
            None => self.gap(FragmentKind::Org(place, fill)),
        }
    }

    /// The addresses from here to where `.org` of `place` leads, if they are known before the layout.
    fn distance_to(&mut self, place: Expr) -> Option<i64> {
        let sum = self.evaluate(place, None).ok()?;
        let Some(offset) = sum.number() else {
            let (label, here) = (sum.address()?, self.label_here());
            return Some(self.distance_now(label, here)?.wrapping_add(sum.constant));
        };
        let here = self.address_so_far();
        (self.current().fragments.is_empty()).then(|| offset.wrapping_sub_unsigned(here))
    }

    /// Writes `fill` `count` times, where the count may depend on the layout.
    pub(crate) fn fill_later(&mut self, count: Value, fill: Pattern) -> Result<()> {
        self.check_pattern(&fill.bytes())?;
        let count = match count {
            Value::Number(count) => count,
            Value::Symbol(handle) => match self.known_number(Expr(handle)) {
                Some(count) => count,
                None => return self.gap(FragmentKind::Fill(Expr(handle), fill)),
            },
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
}

pub(crate) fn moves_back() -> Error {
    Error::new("`.org` cannot move backwards")
}

pub(crate) fn negative(size: i64) -> Error {
    Error::new(format_args!("{size} cannot be a size"))
}

pub(crate) fn fills_too_much() -> Error {
    Error::limit(format_args!("this fills more than {} MiB", MAX_FILL >> 20))
}
