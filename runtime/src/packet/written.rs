//! A packet as it is written: instructions in source order, before anything is paired or moved.

use core::cell::RefCell;

use super::cached::CachedEncoding;
use super::packer::Packer;
use crate::codec::symbols::NoSymbols;
use crate::error::{EncodeError, PacketError};
use crate::id::{FormId, SpaceId};
use crate::inst::Inst;
use crate::tables::form::{ClassKind, Extension, Form, Role};
use crate::tables::packet::MAX_WORDS;
use crate::tables::program::extend;

pub(super) const STRAY_PREFIX: PacketError<'_> =
    PacketError::rule("expected an instruction that this prefix extends after it");

/// Whether an instruction's extendable operand gets a prefix when its value is a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prefix {
    /// A symbol gets a prefix, unless it is a branch target, which [`Packer::extend`] may widen
    /// later.
    #[default]
    Auto,
    /// A symbol gets a prefix, and so does a number.
    Always,
    /// A symbol gets a prefix only if it is marked, or if the form always has one.
    Never,
}

/// Instructions that are to make a packet. [`Packer::push`] adds them. It is large: reuse it.
#[derive(Clone, Debug, Default)]
pub struct Packet {
    /// The address that known operands of an `address` class count from.
    pub address: u64,
    /// The suffixes that follow the closing bracket.
    pub suffixes: u8,
    pub(super) insts: [Inst; MAX_WORDS],
    pub(super) cached: [Option<CachedEncoding>; MAX_WORDS],
    pub(super) len: u8,
    /// A bit for each instruction that has a prefix.
    pub(super) prefixed: u8,
    /// A bit for each instruction that shares a word with the next.
    pub(super) joined: u8,
    /// The value of a prefix that was written out and awaits its instruction.
    pub(super) pending: Option<i64>,
    /// Room for a shorter form of one of the instructions.
    pub(super) scratch: RefCell<Inst>,
}

impl Packet {
    /// Removes all instructions and suffixes.
    #[inline]
    pub fn clear(&mut self) {
        (self.len, self.prefixed, self.joined) = (0, 0, 0);
        (self.suffixes, self.pending) = (0, None);
    }

    /// The instructions so far. A prefix that was written out is not among them.
    #[inline]
    pub fn insts(&self) -> &[Inst] {
        &self.insts[..self.len.into()]
    }

    /// Takes back the last instruction.
    pub fn pop(&mut self) {
        self.len = self.len.saturating_sub(1);
        let kept = ((1u16 << self.len) - 1) as u8;
        (self.prefixed, self.joined) = (self.prefixed & kept, self.joined & kept >> 1);
    }

    /// Says that the last instruction so far shares a word with the next one.
    pub fn join(&mut self) {
        self.joined |= (1u16 << self.len >> 1) as u8;
    }
}

impl<'t> Packer<'t> {
    /// Adds `inst`, or what it means if it is an alias, to `packet`.
    #[inline]
    pub fn push(
        &self,
        packet: &mut Packet,
        inst: &Inst,
        prefix: Prefix,
    ) -> Result<(), PacketError<'t>> {
        let forms = self.forms;
        let form = self.admit(inst)?;
        if form.is_alias() || form.role == Role::Prefix {
            return self.push_indirect(packet, inst, prefix);
        }
        let Some(slot) = packet.insts.get_mut(usize::from(packet.len)) else {
            return Err(PacketError::full(self.tables.words));
        };
        slot.copy_from(inst);
        (slot.omitted, packet.cached[usize::from(packet.len)]) = (0, None);
        let (own, pending) = (1 << packet.len, packet.pending.take());
        packet.len += 1;
        let Some(operand) = form.extendable() else {
            return match (pending, prefix) {
                (None, Prefix::Auto | Prefix::Never) => Ok(()),
                (None, _) => Err(PacketError::from(EncodeError::Prefix).of(own)),
                (Some(_), _) => Err(STRAY_PREFIX.of(own)),
            };
        };
        let field = forms.field(inst.form, operand);
        if pending.is_none() && prefix != Prefix::Always && self.is_plainly_short(inst) {
            return Ok(());
        }
        let symbolic = inst.symbolic >> operand & 1 == 1;
        if !symbolic {
            let (value, width) = (slot.values[operand], forms.prefix_width.into());
            if value == extend(value, width, value < 0) {
                slot.values[operand] = extend(value, width, field.sign != 0);
            }
            if field.kind == ClassKind::Relative
                && value.trailing_zeros() < forms.class(field).scale.into()
            {
                return Err(PacketError::rule("this branch target is not aligned").of(own));
            }
        }
        if let (Some(high), false) = (pending, symbolic) {
            let split = forms.split(field, slot.values[operand]);
            if !split.is_ok_and(|(own, _)| own == 0 || own == high as u32) {
                return Err(STRAY_PREFIX.of(own));
            }
            slot.values[operand] |= high;
        }
        let automatic = symbolic && prefix == Prefix::Auto && field.kind != ClassKind::Relative;
        let asked = automatic || prefix == Prefix::Always || pending.is_some();
        if asked || forms.needs_prefix(self.isa.cpu(), slot) {
            slot.marked = 1 << operand;
            packet.prefixed |= own;
        }
        Ok(())
    }

    /// The form of `inst`, if a hook can safely be shown `inst`: hooks index by its registers.
    #[inline]
    pub(super) fn admit(&self, inst: &Inst) -> Result<&'t Form, PacketError<'t>> {
        if !self.tables.exist() {
            return Err(PacketError::rule("this target has no packets"));
        }
        let form = self.forms.form_of(inst)?;
        self.forms.check_registers(self.isa.cpu(), inst)?;
        Ok(form)
    }

    #[inline]
    pub(super) fn needs_prefix(&self, inst: &Inst) -> bool {
        !self.is_plainly_short(inst) && self.forms.needs_prefix(self.isa.cpu(), inst)
    }

    /// Whether [`Self::push`] takes `inst` as it is, with no prefix.
    #[inline]
    pub(super) fn stays_short(&self, inst: &Inst) -> bool {
        let is_near_branch = |operand: usize| {
            let field = self.forms.field(inst.form, operand);
            inst.symbolic == 1 << operand && field.kind == ClassKind::Relative
        };
        let extendable = self.forms.form(inst.form).extendable();
        self.is_plainly_short(inst)
            || extendable.is_some_and(is_near_branch) && !self.needs_prefix(inst)
    }

    /// Makes `made` the sub-word that means `inst` and needs a prefix only if `prefixed`, and gives
    /// its form.
    #[inline]
    pub(super) fn make_half(&self, inst: &Inst, prefixed: bool, made: &mut Inst) -> Option<FormId> {
        let suits = |made: &Inst| {
            self.forms.form(made.form).space != SpaceId::MAIN
                && made.symbolic & !made.marked == 0
                && self.needs_prefix(made) == prefixed
        };
        self.isa.shorter(&[inst], made, suits).then_some(made.form)
    }

    /// The common case of an instruction that needs no prefix, which takes no look at ranges.
    #[inline(always)]
    fn is_plainly_short(&self, inst: &Inst) -> bool {
        let form = self.forms.form(inst.form);
        let Some(operand) = form.extendable() else {
            return true;
        };
        let field = self.forms.field(inst.form, operand);
        inst.symbolic | inst.marked == 0
            && form.role == Role::Ordinary
            && field.is_certain(inst.values[operand])
            && self.forms.class(field).extension == Extension::Optional
    }

    fn push_indirect(
        &self,
        packet: &mut Packet,
        inst: &Inst,
        prefix: Prefix,
    ) -> Result<(), PacketError<'t>> {
        let form = self.forms.form(inst.form);
        if form.is_alias() {
            let mut pushed = Ok(());
            let mut push =
                |meant: &Inst| pushed = pushed.and_then(|()| self.push(packet, meant, prefix));
            self.isa.meaning(inst, &mut NoSymbols, &mut push)?;
            return pushed;
        }
        self.forms.check(self.isa.cpu(), inst, u32::MAX)?;
        let value = inst.values[usize::from(form.extended)];
        match packet.pending.replace(value) {
            None if inst.symbolic == 0 => Ok(()),
            _ => Err(STRAY_PREFIX),
        }
    }
}
