//! Statements that differ only in the symbol that they name are written from one stencil.

use isagen_runtime::ModifierId;

use crate::build::{Assembler, Definition, Expr, Fixup, FixupKind, Node, Operand, Place, SymbolId};
use crate::error::Result;

/// The bytes of an instruction, with zeros after them.
#[derive(Clone, Copy)]
pub(super) struct Bytes {
    len: u8,
    padded: [u8; 16],
}

impl Bytes {
    #[inline]
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut padded = [0; 16];
        padded.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Self {
            len: bytes.len() as u8,
            padded,
        })
    }
}

/// A symbol, and the modifier around it.
pub(super) type Named = (SymbolId, Option<ModifierId>);

/// What was written for a statement with one symbol, such that it can be written for another.
#[derive(Clone, Copy)]
pub(super) struct Stencil {
    bytes: Bytes,
    holes: [Option<Hole>; 2],
    /// If it is one instruction that can grow, its place in the assembler's `stored`.
    kept: Option<u32>,
}

/// A fixup in a stencil.
#[derive(Clone, Copy)]
struct Hole {
    /// From the stencil's start to its instruction.
    start: u8,
    operand: Operand,
    modifier: Option<ModifierId>,
    /// Whether it names the stencil's own place, and not the symbol.
    is_here: bool,
}

impl Assembler<'_> {
    /// How many bytes and fixups the current section has.
    #[inline]
    pub(super) fn mark(&mut self) -> (usize, usize) {
        (self.current().data.len(), self.current().fixups.len())
    }

    /// What was written since `mark`, if it would be the same anywhere.
    #[inline]
    pub(super) fn bytes_since(&mut self, (start, fixups): (usize, usize)) -> Option<Bytes> {
        let is_settled = !self.used_position && self.current().fixups.len() == fixups;
        Bytes::new(&self.current().data[start..]).filter(|it| is_settled && it.len != 0)
    }

    /// Writes the bytes of an instruction again.
    #[inline]
    pub(super) fn repeat(&mut self, Bytes { len, padded }: &Bytes) -> Result<()> {
        let data = &mut self.begin(true, 16)?.data;
        data.extend_from_slice(padded);
        data.truncate(data.len() - padded.len() + usize::from(*len));
        Ok(())
    }

    /// What `expr` names, if it is no more than that.
    pub(super) fn lone_symbol(&self, expr: Expr) -> Option<Named> {
        let (inner, modifier) = match self.nodes[expr] {
            Node::Modified(modifier, inner) => (self.nodes[inner], Some(modifier)),
            node => (node, None),
        };
        match inner {
            Node::Symbol(symbol, 0) => Some((symbol, modifier)),
            _ => None,
        }
    }

    /// The stencil of what was written since a [mark](Self::mark), for a statement with `symbol`.
    pub(super) fn stencil(
        &self,
        (start, fixups): (usize, usize),
        symbol: SymbolId,
    ) -> Option<Stencil> {
        if self.statement_is_undecided() {
            return None;
        }
        let section = &self.sections[self.current_section().index()];
        let here = Definition::Label(Place {
            offset: start as u64,
            ..self.place()
        });
        let hole = |fixup: &Fixup| {
            let (FixupKind::Operand(operand), (own, modifier)) =
                (fixup.kind, self.lone_symbol(fixup.expr)?)
            else {
                return None;
            };
            let is_here = own != symbol;
            let start = (fixup.start as usize - start) as u8;
            (!is_here || self.symbols[own].definition == here).then_some(Hole {
                start,
                operand,
                modifier,
                is_here,
            })
        };
        let (written, fixups) = (&section.data[start..], &section.fixups[fixups..]);
        let mut stencil = Stencil {
            bytes: Bytes::new(written)?,
            holes: [None; 2],
            kept: None,
        };
        for (at, fixup) in fixups.iter().enumerate() {
            let hole = hole(fixup)?;
            *stencil.holes.get_mut(at)? = Some(hole);
            if hole.operand.grows.is_some() {
                let is_alone = usize::from(hole.operand.len) == written.len();
                stencil.kept = Some(self.units.last().filter(|_| is_alone)?.kept);
            }
        }
        Some(stencil)
    }

    /// Writes `stencil` for the symbol that `expr` is.
    #[inline]
    pub(super) fn trace(&mut self, stencil: &Stencil, expr: Expr) -> Result<()> {
        let (here, (start, fixups)) = (self.place(), self.mark());
        // As on the uncached path, the label comes before any mapping symbol that writing adds.
        let needs_label = stencil.holes.iter().flatten().any(|it| it.is_here);
        let label = needs_label.then(|| self.label_at(here));
        self.repeat(&stencil.bytes)?;
        for hole in stencil.holes.iter().flatten() {
            let expr = label
                .filter(|_| hole.is_here)
                .map_or(expr, |it| self.address(it, 0));
            let expr = hole.modifier.map_or(expr, |it| self.modify(it, expr));
            self.fixup(
                here.offset + u64::from(hole.start),
                expr,
                FixupKind::Operand(hole.operand),
            );
        }
        if let Some(kept) = stencil.kept {
            self.add_unit(start as u32, fixups, kept);
        }
        Ok(())
    }
}
