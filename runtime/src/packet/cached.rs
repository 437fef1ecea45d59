//! Encodes an instruction ahead of its packets, for a caller that meets the same one many times.

use super::error::PacketError;
use super::formed::Encoded;
use super::packer::Packer;
use super::written::{Packet, Prefix};
use crate::id::FormId;
use crate::inst::{Context, Inst, MAX_OPERANDS};
use crate::tables::form::Role;

/// The bits of an instruction that has no prefix, as a whole word and as a half. It holds for the
/// CPU of the [`Packer`] that made it, whatever the instruction's symbols are.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CachedEncoding {
    whole: u32,
    /// The form of its half; with none, its own.
    half_form: FormId,
    half: u16,
}

impl CachedEncoding {
    /// The form of its half, if `form`, its own, has one.
    #[inline]
    pub(super) fn half_of(&self, form: FormId) -> Option<FormId> {
        (self.half_form != form).then_some(self.half_form)
    }

    /// Encodes `inst`, which it was made from, as `form`: its own or that of its half.
    #[inline]
    pub(super) fn encode(&self, inst: &Inst, form: FormId, encoded: &mut Encoded) {
        encoded.bits = if form == inst.form {
            self.whole.into()
        } else {
            self.half.into()
        };
        encoded.symbolic = inst.symbolic;
        encoded.symbols[0] =
            inst.values[inst.symbolic.trailing_zeros() as usize % MAX_OPERANDS] as u32;
    }
}

impl<'t> Packer<'t> {
    /// Encodes `inst` once, for [`Self::push_digested`]. Gives `None` if `inst` needs a prefix, has
    /// more than one symbol, or is longer than 32 bits. Its operands must not depend on the
    /// packet's address. `half` is scratch space.
    pub fn digest(&self, inst: &Inst, half: &mut Inst) -> Option<CachedEncoding> {
        let form = self.admit(inst).ok()?;
        let is_plain =
            !form.is_alias() && form.role == Role::Ordinary && inst.symbolic.count_ones() < 2;
        if !is_plain || !self.stays_short(inst) {
            return None;
        }
        let context = Context {
            distance: 1,
            ..Context::default()
        };
        let bits = |inst: &Inst| self.isa.encode_bits(inst, &context).ok();
        let mut digest = CachedEncoding {
            whole: bits(inst)?.try_into().ok()?,
            half_form: inst.form,
            half: 0,
        };
        if self.half(inst, false, half) {
            (digest.half_form, digest.half) = (half.form, bits(half)?.try_into().ok()?);
        }
        Some(digest)
    }

    /// Like [`Self::push`], but reuses `digest`, which [`Self::digest`] gave for `inst`.
    #[inline]
    pub fn push_digested(
        &self,
        packet: &mut Packet,
        inst: &Inst,
        digest: CachedEncoding,
    ) -> Result<(), PacketError<'t>> {
        let at = usize::from(packet.len);
        let Some(slot) = packet
            .insts
            .get_mut(at)
            .filter(|_| packet.pending.is_none())
        else {
            return self.push(packet, inst, Prefix::Auto);
        };
        slot.copy_from(inst);
        (packet.cached[at], packet.len) = (Some(digest), packet.len + 1);
        Ok(())
    }
}
