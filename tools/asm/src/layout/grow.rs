//! Encodes a branch or a packet again in a larger form: a longer branch, a prefix, or padding.

use isagen_runtime::packet::{Formed, Packer};
use isagen_runtime::{FormId, Inst, Isa};

use crate::build::{
    Assembler, CodeWriter, Expr, Fixup, FixupKind, Fragment, Relaxable, Scope, SectionId,
    SectionOffset, save_inst,
};
use crate::error::{Error, Result, fail};

impl Assembler<'_> {
    /// The instruction of a relaxable in `section`. Several may share one saved instruction, so the
    /// symbols come from the relaxable's own fixups.
    fn load(&self, section: SectionId, relaxable: &Relaxable) -> Inst {
        let saved_insts = &self.saved_insts[relaxable.kept as usize..];
        let form = FormId(saved_insts[0] as u16);
        let mut inst = Inst::new(
            form,
            &saved_insts[1..][..self.isa.forms().form(form).count.into()],
        );
        for index in relaxable.fixups.clone() {
            let fixup = &self.sections[section.index()].fixups[index as usize];
            if let FixupKind::Operand(operand) = fixup.kind {
                inst.set(operand.operand.into(), fixup.expr.into());
            }
        }
        inst
    }

    /// Gives a fragment's relaxable other bytes and fixups.
    fn replace(
        &mut self,
        (section, fragment): (SectionId, usize),
        relaxable: usize,
        encode: impl FnOnce(&mut CodeWriter) -> Result<()>,
    ) -> Result<()> {
        let (section, relaxable) = (
            &mut self.sections[section.index()],
            &mut self.relaxables[relaxable],
        );
        let (fragment, first) = (
            &mut section.fragments[fragment],
            section.fixups.len() as u32,
        );
        let (from, start) = (self.relaxed_bytes.len(), fragment.start);
        encode(&mut CodeWriter {
            bytes: &mut self.relaxed_bytes,
            fixups: &mut section.fixups,
            start,
            first: from,
        })?;
        for dropped in std::mem::replace(&mut relaxable.fixups, first..section.fixups.len() as u32)
        {
            section.fixups[dropped as usize].kind = FixupKind::Dropped;
        }
        (fragment.size, relaxable.bytes) =
            ((self.relaxed_bytes.len() - from) as u32, Some(from as u32));
        Ok(())
    }

    /// Replaces a branch by the instructions of its `means`, which reach further.
    pub(super) fn grow_branch(&mut self, at: (SectionId, usize), relaxable: usize) -> Result<()> {
        let Fragment {
            start,
            size,
            location,
            ..
        } = self.sections[at.0.index()].fragments[at.1];
        let isa = Isa::on(
            self.isa.target(),
            self.cpus[self.relaxables[relaxable].cpu as usize],
        );
        let (inst, mut longer) = (self.load(at.0, &self.relaxables[relaxable]), Vec::new());
        let mut scope = Scope {
            asm: self,
            here: SectionOffset {
                section: at.0,
                offset: start.into(),
            },
        };
        isa.meaning(&inst, &mut scope, &mut |it| longer.push(*it))
            .map_err(Error::new)?;
        if let [only] = &longer[..] {
            self.relaxables[relaxable].kept = save_inst(&mut self.saved_insts, only);
        }
        self.replace(at, relaxable, |writer| {
            for inst in &longer {
                writer.word(&isa, inst, longer.len() == 1, location)?;
            }
            if writer.bytes.len() - writer.first <= size as usize {
                fail!("the target is out of reach, and this branch has no longer form");
            }
            Ok(())
        })
    }

    /// Changes a relaxable's packet, and encodes it again if `change` says that it did.
    fn reform(
        &mut self,
        at: (SectionId, usize),
        relaxable: usize,
        change: impl FnOnce(&Packer, &mut Formed) -> Result<bool>,
    ) -> Result<bool> {
        let packer = self.packets.packer.clone()?;
        let (arrangement, parts) = &mut self.packets.kept[self.relaxables[relaxable].kept as usize];
        let parts = &self.packets.kept_parts[parts.start as usize..parts.end as usize];
        let mut formed = Formed::join(*arrangement, parts);
        if !change(&packer, &mut formed)? {
            return Ok(false);
        }
        *arrangement = *formed.split().0;
        let fixups = &self.sections[at.0.index()].fixups;
        let old = Vec::from_iter(
            self.relaxables[relaxable]
                .fixups
                .clone()
                .map(|it| fixups[it as usize]),
        );
        let location = |_, expr| {
            let own = old.iter().find(|it| it.expr == expr);
            own.map(|it| it.location).unwrap_or_default()
        };
        let may_grow = |handle| {
            let grew = |it: &Fixup| matches!(it.kind, FixupKind::Operand(it) if it.grows.is_some());
            old.iter().any(|it| it.expr == Expr(handle) && grew(it))
        };
        self.replace(at, relaxable, |writer| {
            writer
                .packet(&packer, &formed, may_grow, location)
                .map(drop)
        })?;
        Ok(true)
    }

    /// Gives a prefix to the branch that was written as `item`. A full packet is an error only if
    /// the prefix is `needed`: a linker may yet find the target close by.
    pub(super) fn extend_packet(
        &mut self,
        at: (SectionId, usize),
        relaxable: usize,
        item: u8,
        needed: bool,
    ) -> Result<bool> {
        self.reform(at, relaxable, |packer, formed| {
            let part = packer
                .parts(formed)
                .find(|part| part.sources >> item & 1 == 1);
            match part.map(|part| packer.extend(formed, &part)) {
                Some(Err(error)) if needed => {
                    fail!("the target is so far that it needs a prefix, but {error}")
                }
                extended => Ok(matches!(extended, Some(Ok(())))),
            }
        })
    }

    /// Puts up to `size` bytes of fillers in a relaxable's packet, and tells whether it took any.
    pub(super) fn pad_packet(
        &mut self,
        at: (SectionId, usize),
        relaxable: usize,
        size: u32,
    ) -> Result<bool> {
        let word = u32::from(self.packets.tables.word_bytes);
        let size = if self.relaxables[relaxable].fixups.is_empty() {
            size
        } else {
            0
        };
        self.reform(at, relaxable, |packer, formed| {
            Ok(size.is_multiple_of(word) && packer.pad(formed, (size / word) as usize) != 0)
        })
    }
}
