//! Writes cached statements: bytes as they are, or a template's bytes and fixups for a new symbol.

use isagen_runtime::ModifierId;

use crate::build::{Assembler, Definition, Expr, Fixup, FixupKind, Operand, SymbolId, Term};
use crate::error::Result;

/// The bytes of an instruction, with zeros after them.
#[derive(Clone, Copy)]
pub(super) struct InstBytes {
    len: u8,
    padded: [u8; 16],
}

impl InstBytes {
    #[inline]
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut padded = [0; 16];
        padded.get_mut(..bytes.len())?.copy_from_slice(bytes);
        let len = bytes.len() as u8;
        Some(Self { len, padded })
    }
}

/// A symbol, and the modifier around it.
pub(super) type SymbolOperand = (SymbolId, Option<ModifierId>);

/// The bytes and fixups of a statement such as `call f`, which can be written again for `call g`.
#[derive(Clone, Copy)]
pub(super) struct Template {
    bytes: InstBytes,
    fixups: [Option<TemplateFixup>; 2],
    /// If the statement is one instruction that can grow, its place in the assembler's
    /// `saved_insts`.
    saved: Option<u32>,
}

/// A fixup in a template.
#[derive(Clone, Copy)]
struct TemplateFixup {
    /// From the template's start to its instruction.
    start: u8,
    operand: Operand,
    modifier: Option<ModifierId>,
    /// Whether the fixup names the statement's own address, and not the symbol.
    is_here: bool,
}

impl Assembler<'_> {
    /// How many bytes and fixups the current section has.
    #[inline]
    pub(super) fn mark(&mut self) -> (usize, usize) {
        (self.current().data.len(), self.current().fixups.len())
    }

    /// The bytes written since `mark`, unless they have fixups or depend on their address.
    #[inline]
    pub(super) fn bytes_since(&mut self, (start, fixups): (usize, usize)) -> Option<InstBytes> {
        let is_settled = !self.used_position && self.current().fixups.len() == fixups;
        InstBytes::new(&self.current().data[start..]).filter(|it| is_settled && it.len != 0)
    }

    /// Writes the bytes of an instruction again.
    #[inline]
    pub(super) fn repeat(&mut self, InstBytes { len, padded }: &InstBytes) -> Result<()> {
        let data = &mut self.begin(true, 16)?.data;
        data.extend_from_slice(padded);
        data.truncate(data.len() - padded.len() + usize::from(*len));
        Ok(())
    }

    /// The symbol and modifier of `expr`, if it is `f` or `%modifier(f)` with no addend.
    pub(super) fn lone_symbol(&self, expr: Expr) -> Option<SymbolOperand> {
        let (inner, modifier) = match self.terms[expr] {
            Term::Modified(modifier, inner) => (self.terms[inner], Some(modifier)),
            term => (term, None),
        };
        match inner {
            Term::Symbol(symbol, 0) => Some((symbol, modifier)),
            _ => None,
        }
    }

    /// The template of what was written since a [mark](Self::mark), for a statement with `symbol`.
    pub(super) fn template(
        &self,
        (start, fixups): (usize, usize),
        symbol: SymbolId,
    ) -> Option<Template> {
        if self.statement_is_undecided() {
            return None;
        }
        let section = &self.sections[self.current_section().index()];
        let here = Definition::Label(self.current_section().at(start as u64));
        let slot = |fixup: &Fixup| {
            let (own, modifier) = self.lone_symbol(fixup.expr)?;
            let FixupKind::Operand(operand) = fixup.kind else {
                return None;
            };
            let is_here = own != symbol;
            let start = (fixup.start as usize - start) as u8;
            (!is_here || self.symbols[own].definition == here).then_some(TemplateFixup {
                start,
                operand,
                modifier,
                is_here,
            })
        };
        let (written, fixups) = (&section.data[start..], &section.fixups[fixups..]);
        let mut template = Template {
            bytes: InstBytes::new(written)?,
            fixups: [None; 2],
            saved: None,
        };
        for (at, fixup) in fixups.iter().enumerate() {
            let slot = slot(fixup)?;
            *template.fixups.get_mut(at)? = Some(slot);
            if slot.operand.grows.is_some() {
                let is_alone = usize::from(slot.operand.len) == written.len();
                template.saved = Some(self.relaxables.last().filter(|_| is_alone)?.saved);
            }
        }
        Some(template)
    }

    /// Writes `template` for the symbol that `expr` is.
    #[inline]
    pub(super) fn write_template(&mut self, template: &Template, expr: Expr) -> Result<()> {
        let (here, (start, fixups)) = (self.place(), self.mark());
        // As on the uncached path, the label comes before any mapping symbol that writing adds.
        let needs_label = template.fixups.iter().flatten().any(|it| it.is_here);
        let label = needs_label.then(|| self.label_at(here));
        self.repeat(&template.bytes)?;
        for slot in template.fixups.iter().flatten() {
            let label = label.filter(|_| slot.is_here);
            let expr = label.map_or(expr, |it| self.address(it, 0));
            let expr = slot.modifier.map_or(expr, |it| self.modify(it, expr));
            let start = here.offset + u64::from(slot.start);
            self.fixup(start, expr, FixupKind::Operand(slot.operand));
        }
        if let Some(saved) = template.saved {
            self.add_relaxable(start as u32, fixups, saved);
        }
        Ok(())
    }
}
