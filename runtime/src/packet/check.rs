//! Checks that a decoded packet obeys the rules that forming one does.

use super::hook::{Arrangement, Kind, Member};
use super::packer::{Packer, bad_producer};
use super::read::DecodedPacket;
use super::written::Packet;
use crate::error::{EncodeError, PacketError};
use crate::tables::packet::MAX_WORDS;

impl<'t> Packer<'t> {
    /// Checks that the instructions of `decoded` may issue together. `scratch` is left holding them.
    pub fn check_decoded(
        &self,
        decoded: &DecodedPacket,
        scratch: &mut Packet,
    ) -> Result<(), PacketError<'t>> {
        scratch.clear();
        let mut arrangement = Arrangement::default();
        arrangement.suffixes = decoded.suffixes();
        // For each decoded instruction, its position in `scratch`, which leaves prefixes out.
        let mut places = [0; MAX_WORDS + 1];
        for (at, inst) in decoded.insts().iter().enumerate() {
            if Some(inst.form) == self.tables.prefix {
                // One that ends the packet extends nothing and needs no slot, but it is company.
                if at + 1 == decoded.insts().len() && arrangement.len() == 1 {
                    arrangement.push(Member::filler(inst.form));
                }
                continue;
            }
            let (source, form) = (scratch.len, inst.form);
            let slot = scratch.insts.get_mut(usize::from(source));
            let slot = slot.ok_or(PacketError::full(self.tables.words))?;
            self.isa.read_into(inst, slot);
            (places[at], scratch.len) = (source, source + 1);
            scratch.cached[usize::from(source)] = None;
            let prefixed = inst.context.prefix.is_some();
            if !prefixed && self.forms.always_prefixed(form) {
                return Err(PacketError::from(EncodeError::Prefix).of(1 << source));
            }
            match arrangement.last_mut() {
                Some(first) if at == decoded.words() => first.kind = Kind::Pair(source, form),
                _ => arrangement.push(Member::single(form, source, prefixed)),
            }
            if inst.context.distance != 0 {
                let producer =
                    self.isa
                        .producer_at(&decoded.insts()[..at], inst, inst.context.distance);
                let producer = producer.map_or(source, |producer| places[producer]);
                let written = |at: u8| &scratch.insts[usize::from(at)];
                if !self.ask(|hook| hook.feeds(written(producer), written(source))) {
                    let name = self.isa.info().register_name(inst.context.produced);
                    return Err(bad_producer(name).of(1 << producer | 1 << source));
                }
            }
        }
        self.ask(|hook| hook.check(scratch.insts(), arrangement.suffixes))?;
        self.order(&mut arrangement)
    }
}
