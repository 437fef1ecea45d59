//! Instructions become bytes and fixups. A branch that may not reach is also saved as a
//! [`Relaxable`], to be encoded again in a longer form.

use std::ops::Range;

use isagen_runtime::tables::form::ClassKind;

use isagen_runtime::{Context, Inst, Isa, OperandError, Word, set_bits};

use super::{Assembler, Expr, Fixup, FixupKind, FragmentKind, Operand, is_undecided};
use crate::error::{Error, Location, Result};
use crate::target::IsaExt;

/// An instruction or a packet whose size is not settled.
pub(crate) struct Relaxable {
    /// The position of the instruction in the assembler's `saved_insts`, or of the packet in
    /// `packets.kept`.
    pub saved: u32,
    /// The range of the relaxable's fixups among those of its section.
    pub fixups: Range<u32>,
    /// The index of the relaxable's CPU in the assembler's `cpus`.
    pub cpu: u32,
    /// Where the bytes start in the assembler's `relaxed_bytes`, once they differ from those in the
    /// section's data. The fragment has their count.
    pub bytes: Option<u32>,
}

/// Where encoded instructions go.
pub(crate) struct CodeWriter<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub fixups: &'a mut Vec<Fixup>,
    /// The offset of the first instruction in its section's data.
    pub start: u32,
    /// The offset of the first instruction in `bytes`.
    pub first: usize,
}

/// Appends the form and the operands of `inst`, which are far smaller than an [`Inst`], and gives
/// their position.
pub(crate) fn save_inst(saved_insts: &mut Vec<i64>, inst: &Inst) -> u32 {
    let start = saved_insts.len() as u32;
    saved_insts.push(inst.form.0.into());
    saved_insts.extend(inst.values().iter().copied());
    start
}

impl<'a> CodeWriter<'a> {
    /// A writer that appends to `bytes` and `fixups`, for code that stands at `start` in its
    /// section.
    #[inline]
    pub fn new(bytes: &'a mut Vec<u8>, fixups: &'a mut Vec<Fixup>, start: u32) -> Self {
        let first = bytes.len();
        Self {
            bytes,
            fixups,
            start,
            first,
        }
    }

    /// Appends an instruction whose `where` holds, and tells whether it can grow.
    #[inline]
    pub fn word(
        &mut self,
        isa: &Isa,
        inst: &Inst,
        may_grow: bool,
        location: Location,
    ) -> Result<bool> {
        let word = isa.encode_skipping_where(inst, &Context::default());
        let word = word.map_err(Error::new)?;
        let (length, mut grows) = (self.bytes.len(), false);
        self.bytes.extend_from_slice(word.padded());
        self.bytes.truncate(length + word.len());
        for operand in set_bits(inst.symbolic) {
            let longer = isa.target().rewrite_tables().of(inst.form).forwards.1 != 0;
            let far = may_grow && longer && isa.is_target(inst.form, operand);
            let offset = (length - self.first) as u8;
            let kind = FixupKind::Operand(Operand {
                offset,
                origin: offset,
                grows: far.then_some(0),
                ..Operand::whole(inst.form, operand, word.len() as u8)
            });
            let expr = Expr::of(inst, operand);
            self.fixups
                .push(Fixup::new(self.start, expr, location, kind));
            grows |= far;
        }
        Ok(grows)
    }
}

impl Assembler<'_> {
    /// Writes an instruction, whose symbolic operands are [`Expr`]s. An alias is expanded, a
    /// shorter form is used if there is one, and a branch grows if it has to. On a target with
    /// packets, the instruction is a packet by itself.
    #[inline]
    pub fn instruction(&mut self, inst: &Inst) -> Result<()> {
        if let Some(word) = self.compiled(inst) {
            return self.append_word(word);
        }
        self.check_handles(inst)?;
        let checked = self.isa.forms().check(self.isa.cpu(), inst, u32::MAX);
        checked.map_err(Error::new)?;
        self.instruction_by_tables(inst)
    }

    /// The bytes of `inst`, if the target's compiled encoders give them.
    #[inline]
    fn compiled(&self, inst: &Inst) -> Option<Word> {
        (!self.exact).then(|| self.isa.encode_compiled(inst))?
    }

    #[inline]
    fn append_word(&mut self, word: Word) -> Result<()> {
        let data = &mut self.begin(true, 16)?.data;
        let end = data.len() + word.size();
        data.extend_from_slice(word.padded());
        data.truncate(end);
        Ok(())
    }

    /// Whether words from compiled encoders for the first CPU can follow as they are.
    pub(crate) fn takes_compiled_code(&mut self) -> bool {
        !self.exact && self.cpus.len() == 1 && self.begin(true, 16).is_ok()
    }

    /// Writes the instructions in `bytes`, which the current section is known to take.
    #[inline]
    pub(crate) fn append_code(&mut self, bytes: &[u8]) {
        self.current().data.extend_from_slice(bytes);
    }

    /// Writes an instruction as [`Self::instruction`] does. Gives its bytes if they are final and
    /// hold at any address, so that [`Self::raw_instruction`] can write them again.
    #[doc(hidden)]
    pub fn repeatable_instruction(&mut self, inst: &Inst) -> Result<Option<&[u8]>> {
        let waiting = |asm: &mut Self| asm.current().fixups.len() + asm.undecided.len();
        let (start, before) = (self.current().data.len(), waiting(self));
        self.instruction(inst)?;
        let is_final = waiting(self) == before && !self.packets.exist();
        Ok(is_final.then(|| &self.current().data[start..]))
    }

    /// Checks that `inst` is this target's, and that each of its symbols is an expression of this
    /// assembler in an operand that takes a number.
    #[inline]
    pub(super) fn check_handles(&self, inst: &Inst) -> Result<()> {
        let forms = self.isa.forms();
        forms.form_of(inst).map_err(Error::new)?;
        set_bits(inst.symbolic).try_for_each(|operand| match forms.field(inst.form, operand).kind {
            ClassKind::Registers => Err(Error::new(OperandError::VirtualRegister)),
            ClassKind::Enum | ClassKind::Float => Err(Error::new(OperandError::Symbolic)),
            _ => self.check_expr(Expr::of(inst, operand)),
        })
    }

    /// Like [`Self::instruction`], for an instruction that is known to be valid.
    #[inline]
    pub(crate) fn valid_instruction(&mut self, inst: &Inst) -> Result<()> {
        match self.compiled(inst) {
            Some(word) => self.append_word(word),
            None => self.instruction_by_tables(inst),
        }
    }

    #[inline]
    fn instruction_by_tables(&mut self, inst: &Inst) -> Result<()> {
        if self.packets.exist() {
            return self.packet(std::slice::from_ref(inst));
        }
        if !self.isa.forms().form(inst.form).is_alias() {
            return self.word(inst, !self.exact);
        }
        self.with_expansion(inst, |asm, insts| {
            let is_marked = inst.symbolic != 0 && insts.iter().all(|it| it.symbolic == 0);
            for operand in set_bits(inst.symbolic).filter(|_| is_marked) {
                let start = asm.place().offset;
                asm.fixup(start, Expr::of(inst, operand), FixupKind::Marker);
            }
            let shorten = !asm.exact && !is_marked;
            insts.iter().try_for_each(|it| asm.word(it, shorten))
        })
    }

    /// Gives `use_them` the instructions that the alias `inst` stands for.
    pub(crate) fn with_expansion(
        &mut self,
        inst: &Inst,
        use_them: impl FnOnce(&mut Self, &[Inst]) -> Result<()>,
    ) -> Result<()> {
        self.keep_if_undecided(inst);
        let (isa, mut insts) = (self.isa, std::mem::take(&mut self.expanded));
        let mut count = 0;
        let expanded = isa.meaning(inst, &mut self.scope(), &mut |it| {
            insts.resize_with(insts.len().max(count + 1), Inst::default);
            insts[count].copy_from(it);
            count += 1;
        });
        let result = expanded
            .map_err(Error::new)
            .and_then(|()| use_them(self, &insts[..count]));
        self.expanded = insts;
        result
    }

    /// Writes the bytes of an instruction that has no exact spelling.
    pub fn raw_instruction(&mut self, bytes: &[u8]) -> Result<()> {
        self.append(true, bytes)
    }

    /// A copy of `inst` in which each number that needs the instruction's own address to be encoded
    /// is an expression, and so waits for the layout. `None` if it has no such number.
    #[inline]
    pub(crate) fn with_addresses(&mut self, inst: &Inst) -> Option<Box<Inst>> {
        let (fields, mut changed) = (self.isa.forms().fields(inst.form).enumerate(), None);
        let addresses = fields.filter(|(_, field)| field.kind == ClassKind::Address);
        for (operand, _) in addresses.filter(|(operand, _)| inst.symbolic >> operand & 1 == 0) {
            let address = self.constant(inst.values[operand]);
            let changed = changed.get_or_insert_with(|| Box::new(*inst));
            changed.set(operand, address.into());
        }
        changed
    }

    #[inline]
    fn word(&mut self, inst: &Inst, shorten: bool) -> Result<()> {
        if self.has_addresses
            && let Some(waiting) = self.with_addresses(inst)
        {
            return self.word(&waiting, shorten);
        }
        self.keep_if_undecided(inst);
        let (location, may_grow) = (self.location, !self.exact);
        self.begin(true, 16)?;
        let (isa, index) = (&self.isa, self.current_section().index());
        let section = &mut self.sections[index];
        // Only a branch can start short and grow; any other symbol gets the long form at once.
        let usable = |short: &Inst| {
            short.form != inst.form
                && isa.forms().form(short.form).space.0 == 0
                && set_bits(short.symbolic).all(|operand| isa.is_target(short.form, operand))
                && !is_undecided(isa, short)
        };
        let is_short = shorten && isa.shorter(&[inst], &mut self.short, usable);
        let inst = if is_short { &self.short } else { inst };
        let (start, fixups) = (section.data.len() as u32, section.fixups.len());
        let mut writer = CodeWriter::new(&mut section.data, &mut section.fixups, start);
        if writer.word(isa, inst, may_grow, location)? {
            let saved = save_inst(&mut self.saved_insts, inst);
            self.add_relaxable(start, fixups, saved);
        }
        Ok(())
    }

    /// Makes a relaxable of the data from `start` on, whose fixups are those from `fixups` on.
    pub(crate) fn add_relaxable(&mut self, start: u32, fixups: usize, saved: u32) {
        let kind = FragmentKind::Code(self.relaxables.len() as u32);
        self.add_fragment(kind, start, None);
        let fixups = fixups as u32..self.current().fixups.len() as u32;
        self.relaxables.push(Relaxable {
            saved,
            fixups,
            cpu: self.cpus.len() as u32 - 1,
            bytes: None,
        });
    }
}
