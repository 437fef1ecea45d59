//! Finds the code that a linker may shorten, where the CPU has linker relaxation.
//!
//! A distance across such *movable* code is not final, so it is left to the linker too.

use isagen_runtime::tables::object::Site;

use super::{Assembler, Fixup, FixupKind};
use crate::error::Result;
use crate::target::IsaExt;

impl Assembler<'_> {
    /// Starts or stops looking for movable code, as the CPU and the options now ask.
    pub(crate) fn follow_relaxation(&mut self) {
        let (relaxation, features) = (self.isa.objects().relaxation, self.isa.cpu().features());
        let is_on = relaxation.is_some_and(|it| features.contains(it.feature.into()));
        self.unscanned =
            (is_on && !self.exact && self.base.is_none()).then(|| self.current().fixups.len());
    }

    /// Brings the current section's list of movable code up to date. This comes before each label,
    /// so that the list is whole between any two of them.
    #[inline]
    pub(crate) fn find_movable(&mut self) {
        if let Some(first) = self.unscanned {
            self.scan_fixups(first);
        }
    }

    fn scan_fixups(&mut self, first: usize) {
        let end = self.current().fixups.len();
        for index in first..end {
            let fixup = self.current().fixups[index];
            if self.makes_movable(&fixup) && self.current().movable.last() != Some(&fixup.start) {
                self.current().movable.push(fixup.start);
            }
        }
        self.unscanned = Some(end);
    }

    /// Whether a linker may shorten the instruction of `fixup`, or what that may grow into.
    fn makes_movable(&self, fixup: &Fixup) -> bool {
        let sum = || self.evaluate(fixup.expr, None).unwrap_or_default();
        match fixup.kind {
            FixupKind::Operand(operand) if operand.grows.is_some() => true,
            FixupKind::Operand(operand) => {
                (self.operand_row(&operand, &sum())).is_some_and(|row| row.relaxed)
            }
            FixupKind::Marker => self.rows(Site::Marker, 0, &sum()).any(|row| row.relaxed),
            _ => false,
        }
    }

    /// If code before this place is movable, pads as much as aligning to `bytes` could ever take,
    /// for the linker to trim. Tells whether it did.
    pub(super) fn leave_padding_to_linker(&mut self, bytes: u64) -> Result<bool> {
        self.find_movable();
        let tables = self.isa.objects();
        let shortest = tables.fillers.last().map_or(1, |it| it.1.into());
        let is_needed = bytes > shortest && !self.current().movable.is_empty();
        let Some(relaxation) = tables.relaxation.filter(|_| is_needed) else {
            return Ok(false);
        };
        let (start, size) = (self.place().offset, bytes - shortest);
        self.fillers(size)?;
        self.current().movable.push(start as u32);
        let size = self.constant(size as i64);
        self.fixup(start, size, FixupKind::stated(relaxation.padding));
        Ok(true)
    }
}
