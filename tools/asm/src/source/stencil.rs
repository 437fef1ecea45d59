//! Branches that differ only in their labels are written from one stencil.

use crate::assembler::Assembler;
use crate::error::Result;
use crate::expression::Expr;
use crate::section::{Fixup, FixupKind, Operand};

/// What was written for an instruction with one symbol, such that it can be written for another.
#[derive(Clone, Copy)]
pub(crate) struct Stencil {
    bytes: [u8; 8],
    operand: Operand,
    /// Its place in the assembler's `stored`, if it can grow.
    kept: u32,
}

impl Assembler<'_> {
    /// The stencil of what was written since a [mark](Self::mark), if that is one instruction whose
    /// only symbolic operand is `expr`.
    pub(crate) fn stencil(&self, (start, fixups): (usize, usize), expr: Expr) -> Option<Stencil> {
        let section = &self.sections[self.current_section().index()];
        let (written, mut bytes) = (&section.data[start..], [0; 8]);
        bytes.get_mut(..written.len())?.copy_from_slice(written);
        let [
            Fixup {
                kind: FixupKind::Operand(operand),
                expr: own,
                ..
            },
        ] = section.fixups[fixups..]
        else {
            return None;
        };
        let kept = self.units.last().map_or(0, |unit| unit.kept);
        (own == expr && !self.used_position && usize::from(operand.len) == written.len()).then_some(
            Stencil {
                bytes,
                operand,
                kept,
            },
        )
    }

    /// Writes the instruction of `stencil` with `expr` for its symbol.
    #[inline]
    pub(crate) fn trace(&mut self, stencil: &Stencil, expr: Expr) -> Result<()> {
        let section = self.begin(true, 16)?;
        let (start, fixups) = (section.data.len(), section.fixups.len());
        section.data.extend_from_slice(&stencil.bytes);
        section
            .data
            .truncate(start + usize::from(stencil.operand.len));
        self.fixup(start as u64, expr, FixupKind::Operand(stencil.operand));
        if stencil.operand.grows.is_some() {
            self.add_unit(start as u32, fixups, stencil.kept);
        }
        Ok(())
    }
}
