//! Encodes a branch or a packet again in a larger form: a longer branch, a prefix, or padding.

use isagen_runtime::packet::{Formed, Packer};
use isagen_runtime::{FormId, Inst, Isa};

use crate::build::{Assembler, CodeWriter, Expr, Fixup, FixupKind, Scope, SectionId, save_inst};
use crate::error::{Error, Result, fail};

/// A fragment of code, by its positions in the assembler's lists.
#[derive(Clone, Copy)]
pub(super) struct CodeFragment {
    pub section: SectionId,
    /// The position in the section's `fragments`.
    pub fragment: usize,
    /// The position in the assembler's `relaxables`.
    pub relaxable: usize,
}

impl CodeFragment {
    pub fn new(section: SectionId, fragment: usize, relaxable: u32) -> Self {
        let relaxable = relaxable as usize;
        Self {
            section,
            fragment,
            relaxable,
        }
    }
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn fixups_of(&self, code: CodeFragment) -> &[Fixup] {
        let range = &self.relaxables[code.relaxable].fixups;
        &self.sections[code.section.index()].fixups[range.start as usize..range.end as usize]
    }

    /// The instruction of `code`. Several fragments may share one saved instruction, so the symbols
    /// come from the fixups.
    fn saved_inst(&self, code: CodeFragment) -> Inst {
        let saved = &self.saved_insts[self.relaxables[code.relaxable].saved as usize..];
        let form = FormId(saved[0] as u16);
        let count = self.isa.forms().form(form).count;
        let mut inst = Inst::new(form, &saved[1..][..count.into()]);
        for fixup in self.fixups_of(code) {
            if let FixupKind::Operand(operand) = fixup.kind {
                inst.set(operand.operand.into(), fixup.expr.into());
            }
        }
        inst
    }

    /// Gives `code` the bytes and fixups that `encode` writes, in place of its own.
    fn replace<T>(
        &mut self,
        code: CodeFragment,
        encode: impl FnOnce(&mut CodeWriter) -> Result<T>,
    ) -> Result<()> {
        let section = &mut self.sections[code.section.index()];
        let relaxable = &mut self.relaxables[code.relaxable];
        let (fragment, fixups) = (&mut section.fragments[code.fragment], &mut section.fixups);
        let (first_byte, first_fixup) = (self.relaxed_bytes.len(), fixups.len() as u32);
        let mut writer = CodeWriter::new(&mut self.relaxed_bytes, fixups, fragment.start);
        encode(&mut writer)?;
        for dropped in std::mem::replace(&mut relaxable.fixups, first_fixup..fixups.len() as u32) {
            fixups[dropped as usize].kind = FixupKind::Dropped;
        }
        fragment.size = (self.relaxed_bytes.len() - first_byte) as u32;
        relaxable.bytes = Some(first_byte as u32);
        Ok(())
    }

    /// Replaces a branch by the instructions of its `means`, which reach further.
    pub(super) fn grow_branch(&mut self, code: CodeFragment) -> Result<()> {
        let old = self.sections[code.section.index()].fragments[code.fragment];
        let cpu = self.cpus[self.relaxables[code.relaxable].cpu as usize];
        let (isa, here) = (Isa::on(self.isa.target(), cpu), code.section.at(old.start));
        let (inst, mut longer) = (self.saved_inst(code), std::mem::take(&mut self.expanded));
        longer.clear();
        let mut scope = Scope { asm: self, here };
        isa.meaning(&inst, &mut scope, &mut |it| longer.push(*it))
            .map_err(Error::new)?;
        if let [only] = &longer[..] {
            self.relaxables[code.relaxable].saved = save_inst(&mut self.saved_insts, only);
        }
        self.replace(code, |writer| {
            for inst in &longer {
                writer.word(&isa, inst, longer.len() == 1, old.location)?;
            }
            if writer.bytes.len() - writer.first <= old.size as usize {
                fail!("the target is out of reach, and this branch has no longer form");
            }
            Ok(())
        })?;
        self.expanded = longer;
        Ok(())
    }

    /// Changes the packet of `code`, and encodes it again if `change` says that it did.
    fn change_packet(
        &mut self,
        code: CodeFragment,
        change: impl FnOnce(&Packer, &mut Formed) -> Result<bool>,
    ) -> Result<bool> {
        let (packer, saved) = (
            self.packets.packer.clone()?,
            self.relaxables[code.relaxable].saved,
        );
        let (arrangement, parts) = &mut self.packets.kept[saved as usize];
        let parts = &self.packets.kept_parts[parts.start as usize..parts.end as usize];
        let mut formed = Formed::join(*arrangement, parts);
        if !change(&packer, &mut formed)? {
            return Ok(false);
        }
        *arrangement = *formed.split().0;
        let mut old = std::mem::take(&mut self.packets.old_fixups);
        self.fixups_of(code).clone_into(&mut old);
        let location = |_, expr| {
            let own = old.iter().find(|it| it.expr == expr);
            own.map(|it| it.location).unwrap_or_default()
        };
        let may_grow = |handle| {
            let grew = |it: &Fixup| matches!(it.kind, FixupKind::Operand(it) if it.grows.is_some());
            old.iter().any(|it| it.expr == Expr(handle) && grew(it))
        };
        self.replace(code, |it| it.packet(&packer, &formed, may_grow, location))?;
        self.packets.old_fixups = old;
        Ok(true)
    }

    /// Gives a prefix to the branch that was written as `item`. A full packet is an error only if
    /// the prefix is `needed`: a linker may yet find the target close by.
    pub(super) fn add_prefix(
        &mut self,
        code: CodeFragment,
        item: u8,
        needed: bool,
    ) -> Result<bool> {
        self.change_packet(code, |packer, formed| {
            let part = packer.parts(formed).find(|it| it.sources >> item & 1 == 1);
            match part.map(|part| packer.extend(formed, &part)) {
                Some(Err(error)) if needed => {
                    fail!("the target is so far that it needs a prefix, but {error}")
                }
                extended => Ok(matches!(extended, Some(Ok(())))),
            }
        })
    }

    /// Puts up to `size` bytes of fillers in the packet of `code`, and tells whether it took any.
    pub(super) fn pad_packet(&mut self, code: CodeFragment, size: u32) -> Result<bool> {
        let word = u32::from(self.packets.tables.word_bytes);
        let may_pad = self.fixups_of(code).is_empty() && size.is_multiple_of(word);
        self.change_packet(code, |packer, formed| {
            Ok(may_pad && packer.pad(formed, (size / word) as usize) != 0)
        })
    }
}
