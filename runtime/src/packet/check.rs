//! Checks that a decoded packet obeys the rules that forming one does.

use super::error::{Fault, PacketError};
use super::hook::{Arrangement, Kind, Member};
use super::packer::Packer;
use super::read::DecodedPacket;
use super::written::Packet;
use crate::error::EncodeError;
use crate::id::FormId;
use crate::tables::form::Extension;
use crate::tables::packet::MAX_WORDS;

impl<'t> Packer<'t> {
    #[inline]
    fn always_extended(&self, form: FormId) -> bool {
        let class = |operand| self.forms.class(self.forms.field(form, operand));
        let operand = self.forms.form(form).extendable();
        operand.is_some_and(|operand| class(operand).extension == Extension::Always)
    }

    /// Checks that the instructions of `decoded` may issue together. `scratch` is left holding them.
    pub fn check_decoded(
        &self,
        decoded: &DecodedPacket,
        scratch: &mut Packet,
    ) -> Result<(), PacketError<'t>> {
        scratch.clear();
        let mut arrangement = Arrangement::default();
        arrangement.suffixes = decoded.suffixes();
        let mut places = [0; MAX_WORDS + 1];
        for (at, inst) in decoded.insts().iter().enumerate() {
            if Some(inst.form) == self.tables.prefix {
                // One that ends the packet extends nothing and needs no slot, but it is company.
                if at + 1 == decoded.insts().len() && arrangement.len() == 1 {
                    arrangement.push(Member {
                        form: inst.form,
                        kind: Kind::Filler,
                        ..Member::default()
                    });
                }
                continue;
            }
            let (source, form) = (scratch.len, inst.form);
            let slot = scratch.insts.get_mut(usize::from(source));
            self.isa
                .read_into(inst, slot.ok_or(Fault::Full(self.tables.words).of(0))?);
            (places[at], scratch.len) = (source, source + 1);
            scratch.cached[usize::from(source)] = None;
            if inst.context.prefix.is_none() && self.always_extended(form) {
                return Err(Fault::Encode(EncodeError::Prefix).of(1 << source));
            }
            match arrangement.last_mut() {
                Some(first) if at == decoded.words() => first.kind = Kind::Pair(source, form),
                _ => {
                    let prefixed = inst.context.prefix.is_some();
                    arrangement.push(Member {
                        form,
                        source,
                        prefixed,
                        kind: Kind::Single,
                    });
                }
            }
            if inst.context.distance != 0 {
                let producer =
                    self.isa
                        .producer_at(&decoded.insts()[..at], inst, inst.context.distance);
                let place = producer.map_or(source, |producer| places[producer]);
                let [producer, consumer] =
                    [place, source].map(|it| &scratch.insts[usize::from(it)]);
                if !self.ask(|hook| hook.feeds(producer, consumer)) {
                    let name = self.isa.info().register_name(inst.context.produced);
                    return Err(Fault::BadProducer(name).of(1 << place | 1 << source));
                }
            }
        }
        self.ask(|hook| hook.check(scratch.insts(), arrangement.suffixes))?;
        self.order(&mut arrangement)
    }
}
