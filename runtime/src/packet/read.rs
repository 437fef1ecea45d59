//! Decodes a packet: its framing, prefixes, sub-words and new values.

use crate::inst::{Context, Decoded};
use crate::isa::Isa;
use crate::sink::Sink;
use crate::tables::packet::{MAX_WORDS, PacketTables};
use crate::target::Target;
use crate::text::print::Style;

/// The instructions of one packet in memory order, prefixes and both halves of a pair included.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecodedPacket {
    insts: [Decoded; MAX_WORDS + 1],
    count: u8,
    words: u8,
    size: u8,
    suffixes: u8,
}

impl DecodedPacket {
    /// The packet's instructions. The two halves of a pair have the same `offset`.
    #[inline]
    pub fn insts(&self) -> &[Decoded] {
        &self.insts[..self.count.into()]
    }

    /// The number of words in the packet.
    #[inline]
    pub const fn words(&self) -> usize {
        self.words as usize
    }

    /// The instruction in a word, or its two halves.
    #[inline]
    pub fn word(&self, word: usize) -> &[Decoded] {
        match word + 1 == self.words() {
            true => &self.insts()[word..],
            false => &self.insts()[word..=word],
        }
    }

    /// The packet's length in bytes.
    #[inline]
    pub const fn size(&self) -> usize {
        self.size as usize
    }

    /// The suffixes that the packet's framing bits hold.
    #[inline]
    pub const fn suffixes(&self) -> u8 {
        self.suffixes
    }
}

impl<T: Target + ?Sized> Isa<'_, T> {
    /// Decodes the packet that `bytes` starts with into `packet`; false if there is none. Whether
    /// its instructions may issue together is for [`super::Packer::check_decoded`] to say.
    #[inline]
    #[must_use]
    pub fn decode_packet(&self, bytes: &[u8], address: u64, packet: &mut DecodedPacket) -> bool {
        let decoded = self.read_words(bytes, address, packet).is_some();
        if !decoded {
            (packet.count, packet.words, packet.size) = (0, 0, 0);
        }
        decoded
    }

    #[inline(always)]
    fn read_words(&self, bytes: &[u8], address: u64, packet: &mut DecodedPacket) -> Option<()> {
        let (tables, forms) = (self.target().packet_tables(), self.forms());
        let step = usize::from(tables.word_bytes);
        let (insts, mut prefix) = (&mut packet.insts, None);
        packet.suffixes = 0;
        for index in 0..usize::from(tables.words).min(MAX_WORDS) {
            let rest = bytes.get(index * step..)?;
            let word = word_at(rest, step, forms.big_endian)?;
            let frame = tables.frame.take(word) as u8;
            let offset = (index * step) as u8;
            (packet.words, packet.size) = (index as u8 + 1, offset + step as u8);
            // Built from its fields each time: copying a whole one just after they were stored stalls.
            let context = |prefix| Context {
                prefix,
                ..Context::at(address)
            };
            let placed = |Decoded { bits, form, .. }, prefix| Decoded {
                bits,
                context: context(prefix),
                form,
                len: tables.word_bytes,
                offset,
            };
            if frame == tables.pair.frame && !tables.spaces.is_empty() {
                let (pair, [high, low]) = (&tables.pair, tables.pair.select);
                let select = high.take(word) << low.width | low.take(word);
                let &(first, second) = tables.spaces.get(select as usize)?;
                let first = self.decode_bits(first, pair.first.take(word).into(), &context(prefix));
                insts[index] = placed(first?, prefix);
                let second =
                    self.decode_bits(second, pair.second.take(word).into(), &context(None));
                insts[index + 1] = placed(second?, None);
                packet.count = index as u8 + 2;
                return Some(());
            }
            let decoded = self.decode_word(rest, &context(prefix))?;
            let (form, bits) = (decoded.form, decoded.bits);
            insts[index] = placed(decoded, prefix);
            if let Some(operand) = tables.traits(form).consumes {
                let (consumer, before) = insts[..=index].split_last_mut()?;
                self.find_producer(before, operand, consumer)?;
            }
            prefix = (tables.prefix == Some(form)).then(|| {
                let operand = forms.form(form).extended.into();
                forms.take(forms.field(form, operand), bits) as u32
            });
            if frame == tables.last {
                packet.count = index as u8 + 1;
                return Some(());
            }
            if frame != tables.more {
                let (mut rows, mark) = (tables.suffixes.iter(), Some((index as u8, frame)));
                packet.suffixes |= rows.find(|row| row.mark == mark)?.set;
            }
        }
        None
    }

    /// Follows the distance in `operand` of `consumer` back through `before`.
    fn find_producer(&self, before: &[Decoded], operand: u8, consumer: &mut Decoded) -> Option<()> {
        let (tables, forms, cpu) = (self.target().packet_tables(), self.forms(), self.cpu());
        let field = forms.field(consumer.form, operand.into());
        let distance = forms.take(field, consumer.bits) as u8;
        let producer = &before[self.producer_at(before, consumer, distance)?];
        let value = |at| forms.operand(cpu, producer, at, forms.field(producer.form, at));
        let register = tables.result(producer.form, distance & 1 == 1, value)?;
        forms.entry_with_value(cpu, forms.class(field), register.0.into())?;
        (consumer.context.produced, consumer.context.distance) = (register, distance);
        Some(())
    }

    /// The position in `before` of the instruction that is `distance` back from `consumer`.
    pub(super) fn producer_at(
        &self,
        before: &[Decoded],
        consumer: &Decoded,
        distance: u8,
    ) -> Option<usize> {
        let tables = self.target().packet_tables();
        let counts_all = !tables.traits(consumer.form).counted;
        let mut counted = (0..before.len()).rev().filter(|&at| {
            let form = before[at].form;
            Some(form) != tables.prefix && (counts_all || tables.traits(form).counted)
        });
        counted.nth(usize::from(distance >> 1).checked_sub(1)?)
    }

    /// Prints one word of `packet` as a line of a listing, with the brackets that fall on it.
    #[inline]
    pub fn print_word(&self, packet: &DecodedPacket, word: usize, sink: &mut impl Sink) {
        let tables = self.target().packet_tables();
        if word == 0 {
            sink.put(tables.open.as_bytes());
            sink.put(b" ");
        } else {
            (0..=tables.open.len()).for_each(|_| sink.put(b" "));
        }
        for (half, decoded) in packet.word(word).iter().enumerate() {
            if half != 0 {
                tables.print_separator(sink);
            }
            self.bind(*decoded).print(Style::Listing, sink);
        }
        if word + 1 == packet.words() {
            tables.print_close(packet.suffixes, sink);
        }
    }

    /// Prints `packet` on one line as a listing spells it, without its prefixes.
    #[inline]
    pub fn print_packet(&self, packet: &DecodedPacket, sink: &mut impl Sink) {
        let tables = self.target().packet_tables();
        sink.put(tables.open.as_bytes());
        sink.put(b" ");
        let insts = packet.insts().iter();
        let insts = insts.filter(|it| Some(it.form) != tables.prefix);
        for (at, decoded) in insts.enumerate() {
            if at != 0 {
                tables.print_separator(sink);
            }
            self.bind(*decoded).print(Style::Listing, sink);
        }
        tables.print_close(packet.suffixes, sink);
    }
}

impl PacketTables<'_> {
    #[inline]
    pub(super) fn print_separator(&self, sink: &mut impl Sink) {
        sink.put(self.separator.as_bytes());
        sink.put(b" ");
    }

    #[inline]
    pub(super) fn print_close(&self, mut suffixes: u8, sink: &mut impl Sink) {
        sink.put(b" ");
        sink.put(self.close.as_bytes());
        let mut rows = self.suffixes.iter();
        while let Some(row) = rows.next().filter(|_| suffixes != 0) {
            if row.set != 0 && row.set & !suffixes == 0 {
                suffixes &= !row.set;
                sink.put(b" ");
                sink.put(row.text.text(self.text).as_bytes());
            }
        }
    }
}

#[inline(always)]
fn word_at(bytes: &[u8], len: usize, big_endian: bool) -> Option<u64> {
    let window = bytes.first_chunk().copied().or_else(|| {
        let mut window = [0; 8];
        window[..len].copy_from_slice(bytes.get(..len)?);
        Some(window)
    })?;
    Some(match big_endian {
        true => u64::from_be_bytes(window) >> (64 - 8 * len),
        false => u64::from_le_bytes(window),
    })
}
