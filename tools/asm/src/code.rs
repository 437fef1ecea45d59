//! Instructions become bytes and fixups. A branch that may not reach is also kept as a [`Unit`],
//! to be encoded again in a longer form.

use std::ops::Range;

use isagen_runtime::form::ClassKind;
use isagen_runtime::object::Site;
use isagen_runtime::{Context, FormId, Inst, Isa, Value, set_bits};

use crate::assembler::Assembler;
use crate::error::{Error, Location, Result, fail};
use crate::expression::{Expr, Scope};
use crate::section::{Fixup, FixupKind, Fragment, FragmentKind, Operand, Place, SectionId};

/// An instruction or a packet whose size is not settled.
pub(crate) struct Unit {
    /// Where its instruction is in the assembler's `stored`, or its packet in `packets`.
    pub kept: u32,
    /// Its fixups, in its section's.
    pub fixups: Range<u32>,
    /// Its position in the assembler's `cpus`.
    pub cpu: u32,
    /// Its bytes, once they differ from those in the section's data.
    pub bytes: Vec<u8>,
}

/// Where encoded instructions go.
pub(crate) struct Output<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub fixups: &'a mut Vec<Fixup>,
    /// The offset of the first in its section's data.
    pub start: u32,
    /// The same in `bytes`.
    pub first: usize,
}

pub(crate) fn is_target(isa: &Isa, form: FormId, operand: usize) -> bool {
    matches!(
        isa.forms().field(form, operand).kind,
        ClassKind::Relative | ClassKind::Address
    )
}

impl Output<'_> {
    /// Appends an instruction, and tells whether it can grow.
    #[inline]
    fn word(&mut self, isa: &Isa, inst: &Inst, may_grow: bool, location: Location) -> Result<bool> {
        let word = isa
            .encode_known(inst, &Context::default())
            .map_err(Error::new)?;
        let (length, mut grows) = (self.bytes.len(), false);
        self.bytes.extend_from_slice(word.padded());
        self.bytes.truncate(length + word.len());
        for operand in set_bits(inst.symbolic) {
            let longer = isa.target().rewrite_tables().of(inst.form).forwards.1 != 0;
            let far = may_grow && longer && is_target(isa, inst.form, operand);
            let offset = (length - self.first) as u8;
            let kind = FixupKind::Operand(Operand {
                form: inst.form,
                operand: operand as u8,
                site: Site::Whole,
                offset,
                origin: offset,
                len: word.len() as u8,
                shift: 0,
                grows: far.then_some(0),
            });
            let expr = Expr(inst.values[operand] as u32);
            self.fixups.push(Fixup {
                start: self.start,
                expr,
                location,
                kind,
            });
            grows |= far;
        }
        Ok(grows)
    }
}

impl Assembler<'_> {
    /// Writes an instruction, whose symbolic operands are [`Expr`]s. An alias is expanded, a shorter
    /// form is used if there is one, and a branch grows if it has to. On a target with packets, it
    /// is a packet by itself.
    #[inline]
    pub fn instruction(&mut self, inst: &Inst) -> Result<()> {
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
                asm.fixup(start, Expr(inst.values[operand] as u32), FixupKind::Marker);
            }
            insts
                .iter()
                .try_for_each(|it| asm.word(it, !asm.exact && !is_marked))
        })
    }

    /// Gives `use_them` the instructions that the alias `inst` stands for.
    pub(crate) fn with_expansion(
        &mut self,
        inst: &Inst,
        use_them: impl FnOnce(&mut Self, &[Inst]) -> Result<()>,
    ) -> Result<()> {
        let (isa, mut insts) = (self.isa, std::mem::take(&mut self.expanded));
        insts.clear();
        let expanded = isa.meaning(inst, &mut self.scope(), &mut |it| insts.push(*it));
        let result = expanded
            .map_err(Error::new)
            .and_then(|()| use_them(self, &insts));
        self.expanded = insts;
        result
    }

    /// Writes the bytes of an instruction that has no exact spelling.
    pub fn raw_instruction(&mut self, bytes: &[u8]) -> Result<()> {
        self.begin(true, bytes.len() as u64)?
            .data
            .extend_from_slice(bytes);
        Ok(())
    }

    /// `inst`, if any operand is a number that needs the instruction's own address to be encoded,
    /// with that operand made to wait for the layout.
    #[inline]
    pub(crate) fn with_addresses(&mut self, inst: &Inst) -> Option<Inst> {
        let mut changed = None;
        for (operand, field) in self.isa.forms().fields(inst.form).enumerate() {
            if let (ClassKind::Address, Value::Number(address)) = (field.kind, inst.get(operand)) {
                changed
                    .get_or_insert(*inst)
                    .set(operand, self.constant(address).into());
            }
        }
        changed
    }

    #[inline]
    fn word(&mut self, inst: &Inst, shorten: bool) -> Result<()> {
        let waiting = if self.has_addresses {
            self.with_addresses(inst)
        } else {
            None
        };
        let inst = waiting.as_ref().unwrap_or(inst);
        let (location, may_grow) = (self.location, !self.exact);
        self.begin(true, 16)?;
        let (isa, index) = (&self.isa, self.current_section().index());
        let (section, one) = (&mut self.sections[index], [inst]);
        // Only a branch can start short and grow; any other symbol gets the long form at once.
        let usable = |short: &Inst| {
            short.form != inst.form
                && isa.forms().form(short.form).space.0 == 0
                && set_bits(short.symbolic).all(|operand| is_target(isa, short.form, operand))
        };
        let short = if shorten {
            isa.shorter(&one).find(usable)
        } else {
            None
        };
        let inst = short.as_ref().unwrap_or(inst);
        let (first, fixups) = (section.data.len(), section.fixups.len());
        let (bytes, start) = (&mut section.data, first as u32);
        let mut output = Output {
            bytes,
            fixups: &mut section.fixups,
            start,
            first,
        };
        if output.word(isa, inst, may_grow, location)? {
            let kept = self.store(inst);
            self.add_unit(start, fixups, kept);
        }
        Ok(())
    }

    /// Packs an instruction away, as most of an [`Inst`] is unused.
    fn store(&mut self, inst: &Inst) -> u32 {
        let start = self.stored.len() as u32;
        self.stored
            .push(i64::from(inst.form.0) << 32 | i64::from(inst.symbolic));
        self.stored.extend_from_slice(inst.values());
        start
    }

    fn load(&self, start: u32) -> Inst {
        let (head, values) = (
            self.stored[start as usize],
            &self.stored[start as usize + 1..],
        );
        let form = FormId((head >> 32) as u16);
        let values = &values[..self.isa.forms().form(form).count.into()];
        Inst {
            symbolic: head as u32,
            ..Inst::new(form, values)
        }
    }

    /// Makes a unit of the data from `start` on, whose fixups are those from `fixups` on.
    pub(crate) fn add_unit(&mut self, start: u32, fixups: usize, kept: u32) {
        let (kind, location) = (FragmentKind::Code(self.units.len() as u32), self.location);
        let (cpu, section) = (self.cpus.len() as u32 - 1, self.current());
        let (end, fixups) = (
            section.data.len() as u32,
            fixups as u32..section.fixups.len() as u32,
        );
        section.fragments.push(Fragment {
            start,
            end,
            size: end - start,
            location,
            kind,
        });
        self.units.push(Unit {
            kept,
            fixups,
            cpu,
            bytes: Vec::new(),
        });
    }

    /// Gives a fragment's unit other bytes and fixups.
    pub(crate) fn replace(
        &mut self,
        (section, fragment): (SectionId, usize),
        unit: usize,
        encode: impl FnOnce(&mut Output) -> Result<()>,
    ) -> Result<()> {
        let (section, unit) = (&mut self.sections[section.index()], &mut self.units[unit]);
        let (fragment, first) = (
            &mut section.fragments[fragment],
            section.fixups.len() as u32,
        );
        let (mut bytes, start) = (Vec::new(), fragment.start);
        encode(&mut Output {
            bytes: &mut bytes,
            fixups: &mut section.fixups,
            start,
            first: 0,
        })?;
        for dropped in std::mem::replace(&mut unit.fixups, first..section.fixups.len() as u32) {
            section.fixups[dropped as usize].kind = FixupKind::Dropped;
        }
        (fragment.size, unit.bytes) = (bytes.len() as u32, bytes);
        Ok(())
    }

    /// Replaces a branch by what it means, which reaches further.
    pub(crate) fn grow_branch(&mut self, at: (SectionId, usize), unit: usize) -> Result<()> {
        let Fragment {
            start,
            size,
            location,
            ..
        } = self.sections[at.0.index()].fragments[at.1];
        let isa = Isa::on(self.isa.target(), self.cpus[self.units[unit].cpu as usize]);
        let (inst, mut longer) = (self.load(self.units[unit].kept), Vec::new());
        let mut scope = Scope {
            asm: self,
            here: Place {
                section: at.0,
                offset: start.into(),
            },
        };
        isa.meaning(&inst, &mut scope, &mut |it| longer.push(*it))
            .map_err(Error::new)?;
        if let [only] = &longer[..] {
            self.units[unit].kept = self.store(only);
        }
        self.replace(at, unit, |output| {
            for inst in &longer {
                output.word(&isa, inst, longer.len() == 1, location)?;
            }
            if output.bytes.len() <= size as usize {
                fail!("the target is out of reach, and this branch has no longer form");
            }
            Ok(())
        })
    }
}
