//! Encodes an instruction ahead of its packets, for a caller that meets the same one many times.
//! That saves checking it, encoding it and looking for its half: over 40% of the work of a packet.

use super::formed::Encoded;
use super::packer::Packer;
use super::written::{Packet, Prefix};
use crate::error::PacketError;
use crate::id::FormId;
use crate::inst::{Context, Inst, MAX_OPERANDS};
use crate::tables::form::{ClassKind, Role};

/// The result of [`Packer::digest`]. First come the instruction's bits as a whole word. The second
/// number has the form of its half, or else its own, above 16 bits that hold the half.
#[doc(hidden)]
pub type CachedEncoding = [u32; 2];

/// The form of the half of `inst`, if it has one.
#[inline]
pub(super) fn half_form([_, half]: CachedEncoding, inst: &Inst) -> Option<FormId> {
    Some(FormId((half >> 16) as u16)).filter(|&form| form != inst.form)
}

/// Encodes `inst` as `form`, which is its own or that of its half.
#[inline]
pub(super) fn encode([whole, half]: CachedEncoding, inst: &Inst, form: FormId, out: &mut Encoded) {
    let bits = if form == inst.form {
        whole
    } else {
        half % (1 << 16)
    };
    let symbol = inst.values[inst.symbolic.trailing_zeros() as usize % MAX_OPERANDS];
    (out.bits, out.symbolic, out.symbols[0]) = (bits.into(), inst.symbolic, symbol as u32);
}

impl<'t> Packer<'t> {
    /// Encodes `inst` once, as an opaque digest for [`Self::push_digested`] on this CPU. The digest
    /// stays right when the handle of a symbol changes. `half` is scratch space.
    ///
    /// Gives `None` if `inst` needs a prefix, has more than one symbol, has an operand that depends
    /// on the packet's address, or is longer than 32 bits.
    pub fn digest(&self, inst: &Inst, half: &mut Inst) -> Option<[u32; 2]> {
        let form = self.admit(inst).ok()?;
        let is_plain = !form.is_alias() && form.role == Role::Ordinary;
        let is_placed = self
            .forms
            .fields(inst.form)
            .any(|it| it.kind == ClassKind::Address);
        if !is_plain || is_placed || inst.symbolic.count_ones() > 1 || !self.stays_short(inst) {
            return None;
        }
        let mut context = Context::at(0);
        context.distance = 1;
        let bits = |inst: &Inst| self.isa.encode_bits(inst, &context).ok();
        let (form, half) = match self.make_half(inst, false, half) {
            Some(form) => (form, u16::try_from(bits(half)?).ok()?),
            None => (inst.form, 0),
        };
        let whole = bits(inst)?.try_into().ok()?;
        Some([whole, u32::from(form.0) << 16 | u32::from(half)])
    }

    /// Like [`Self::push`], but reuses `digest`, which [`Self::digest`] gave for `inst`.
    #[inline]
    pub fn push_digested(
        &self,
        packet: &mut Packet,
        inst: &Inst,
        digest: [u32; 2],
    ) -> Result<(), PacketError<'t>> {
        let at = usize::from(packet.len);
        let (Some(slot), None) = (packet.insts.get_mut(at), packet.pending) else {
            return self.push(packet, inst, Prefix::Auto);
        };
        slot.copy_from(inst);
        (packet.cached[at], packet.len) = (Some(digest), packet.len + 1);
        Ok(())
    }
}
