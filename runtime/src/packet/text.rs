//! One packet as text, for programs that need no labels or directives.

use super::packer::{Mode, Packer};
use super::read::DecodedPacket;
use super::written::{Packet, Prefix};
use crate::codec::symbols::NoSymbols;
use crate::error::PacketError;
use crate::id::SpaceId;
use crate::inst::Inst;
use crate::sink::Sink;
use crate::tables::packet::MAX_WORDS;
use crate::text::mismatch::Mismatch;
use crate::text::print::Style;
use crate::word::Word;

/// Stands in place of the separator between two instructions that share a word.
pub const JOIN: &str = "::";

#[allow(clippy::result_large_err, reason = "the runtime does not allocate")]
impl<'t> Packer<'t> {
    /// Reads `text`, one packet with or without its brackets, into `packet`.
    pub fn parse(&self, text: &str, packet: &mut Packet) -> Result<(), Mismatch<'t>> {
        let (isa, tables) = (&self.isa, self.tables);
        let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
        let unclosed = || Mismatch::expected(text.len(), tables.close, true);
        let (body, mut rest) = match text.trim_ascii_start().strip_prefix(tables.open) {
            Some(inner) => inner.rsplit_once(tables.close).ok_or_else(unclosed)?,
            None => text.split_at(text.len()),
        };
        packet.clear();
        let mut inst = Inst::default();
        for word in body.lines().flat_map(|line| line.split(tables.separator)) {
            for (half, line) in word.split(JOIN).enumerate() {
                if half != 0 {
                    packet.join();
                } else if word.trim_ascii().is_empty() {
                    continue;
                }
                let line = line.trim_ascii();
                if !isa.match_into(SpaceId::MAIN, line.as_bytes(), &mut NoSymbols, &mut inst) {
                    let mut mismatch = isa.mismatch(SpaceId::MAIN, line.as_bytes(), &mut NoSymbols);
                    mismatch.offset += offset(line);
                    return Err(mismatch);
                }
                self.push(packet, &inst, Prefix::Auto)?;
            }
        }
        loop {
            rest = rest.trim_ascii_start();
            if rest.is_empty() {
                return Ok(());
            }
            let Some((set, len)) = tables.suffix(rest.as_bytes()) else {
                let wanted = "a suffix of a packet, or the end of the line";
                return Err(Mismatch::expected(offset(rest), wanted, false));
            };
            (packet.suffixes, rest) = (packet.suffixes | set, &rest[len..]);
        }
    }

    /// The bytes of the packet in `text`, at `address`.
    pub fn assemble_text(
        &self,
        text: &str,
        address: u64,
        mode: Mode,
    ) -> Result<Word<{ 8 * MAX_WORDS }>, Mismatch<'t>> {
        let mut packet = Packet {
            address,
            ..Packet::default()
        };
        self.parse(text, &mut packet)?;
        Ok(self.encode(&self.form(&packet, mode)?, address, |_, _, _| None)?)
    }

    /// Fills `packet` with what `decoded` is written as, so that [`Mode::Exact`] gives the same
    /// words if any text does.
    pub fn unpack(
        &self,
        decoded: &DecodedPacket,
        packet: &mut Packet,
    ) -> Result<(), PacketError<'t>> {
        packet.clear();
        packet.suffixes = decoded.suffixes();
        let mut inst = Inst::default();
        for (at, word) in decoded.insts().iter().enumerate() {
            packet.address = word.context.address;
            if Some(word.form) == self.tables.prefix {
                continue;
            }
            if at == decoded.words() {
                packet.join();
            }
            self.isa.read_into(word, &mut inst);
            let whole = self.forms.form(word.form).space == SpaceId::MAIN;
            if whole && !self.tables.traits(word.form).compound {
                self.push(packet, &inst, Prefix::Auto)?;
                continue;
            }
            let (first, mut pushed) = (packet.len, Ok(()));
            self.isa.meaning(&inst, &mut NoSymbols, &mut |meant| {
                if packet.len != first {
                    packet.join();
                }
                pushed = pushed.and_then(|()| self.push(packet, meant, Prefix::Auto));
            })?;
            pushed?;
        }
        Ok(())
    }

    /// Prints `packet` on one line, as text that [`Self::parse`] reads.
    pub fn print(&self, packet: &Packet, sink: &mut impl Sink) {
        sink.put(self.tables.open.as_bytes());
        sink.put(b" ");
        for (at, inst) in packet.insts().iter().enumerate() {
            if (u16::from(packet.joined) << 1) >> at & 1 == 1 {
                for text in [" ", JOIN, " "] {
                    sink.put(text.as_bytes());
                }
            } else if at != 0 {
                self.tables.print_separator(sink);
            }
            self.isa.print(inst, packet.address, Style::Source, sink);
        }
        self.tables.print_close(packet.suffixes, sink);
    }
}
