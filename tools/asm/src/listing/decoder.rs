//! Decodes one instruction or packet at a time, and prints its lines.

use isagen_runtime::packet::{DecodedPacket, Packer, Packet};
use isagen_runtime::sink::{ROOM, Special};
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::print::Then;
use isagen_runtime::{Context, Cpu, Decoded, Inst, Isa, Sink, Style};

use crate::build::read_word;
use crate::target::{IsaExt, Machine};

/// What the decoder found at an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    /// An instruction, on a target with no packets.
    Word,
    Packet,
    /// Bytes that do not decode, or a packet that breaks a rule.
    Unknown,
    /// Bytes that the file says are data.
    Data,
}

/// Holds what was decoded last, so that its lines can be printed.
pub(super) struct Decoder<'t> {
    pub machine: Machine<'t>,
    pub found: Found,
    pub word: Decoded,
    /// The operands of `word`, read once if it is printed twice: its text, and its hidden parts.
    inst: Inst,
    pub packet: DecodedPacket,
    /// The size in bytes of what was found.
    pub size: usize,
    /// The bytes on each line of what was found.
    pub line_size: usize,
    /// Room for the packer to unpack `packet` in.
    pub scratch: Packet,
    /// The rules of packets, if they are at hand.
    pub packer: Option<Packer<'t>>,
    /// Whether any form has a part that the vendor's text leaves out.
    pub has_hidden: bool,
    /// The bytes in a word of a packet, if the target has packets.
    packet_word: Option<usize>,
}

impl<'t> Decoder<'t> {
    pub fn new(machine: Machine<'t>) -> Self {
        let (word, inst, packet, scratch) = Default::default();
        let target = machine.isa.target();
        let (packets, mut pieces) = (target.packet_tables(), target.print_tables().pieces.iter());
        Self {
            machine,
            found: Found::Unknown,
            word,
            inst,
            packet,
            size: 0,
            line_size: 0,
            scratch,
            packer: machine.packer().ok(),
            has_hidden: pieces.any(|it| it.then == Then::Hidden && it.count != 0),
            packet_word: packets.exist().then_some(packets.word_bytes.into()),
        }
    }

    pub fn isa(&self) -> &Isa<'t> {
        &self.machine.isa
    }

    /// Decodes for `cpu` from now on.
    #[inline]
    pub fn set_cpu(&mut self, cpu: &Cpu) {
        if cpu != self.machine.isa.cpu() {
            self.machine.isa = Isa::on(self.machine.isa.target(), *cpu);
            self.packer = self.machine.packer().ok();
        }
    }

    /// Decodes what `bytes`, which are not empty, start with.
    #[inline]
    pub fn decode(&mut self, bytes: &[u8], address: u64, is_data: bool) {
        let isa = &self.machine.isa;
        (self.found, self.size) = if is_data {
            (Found::Data, 1 << bytes.len().min(4).ilog2())
        } else if self.packet_word.is_none()
            && let Some(word) = isa.decode_word(bytes, &Context::at(isa.cell().count(address)))
        {
            self.word = word;
            if self.has_hidden {
                isa.read_into(&word, &mut self.inst);
            }
            (Found::Word, word.len.into())
        } else if self.packet_word.is_some()
            && isa.decode_packet(bytes, address, &mut self.packet)
            && self.is_legal()
        {
            (Found::Packet, self.packet.size())
        } else {
            (Found::Unknown, self.isa().unknown_length(bytes))
        };
        let word = self.packet_word.filter(|_| self.found == Found::Packet);
        self.line_size = word.unwrap_or(self.size);
    }

    /// Whether the packet's instructions can issue together, as far as the rules are at hand.
    #[inline]
    fn is_legal(&mut self) -> bool {
        let packer = self.packer.as_ref();
        packer.is_none_or(|it| it.check_decoded(&self.packet, &mut self.scratch).is_ok())
    }

    /// How many lines the last thing decoded takes.
    #[inline]
    pub fn lines(&self) -> usize {
        match self.found {
            Found::Packet => self.packet.words(),
            _ => 1,
        }
    }

    /// The instructions on one of the lines.
    pub fn insts(&self, line: usize) -> &[Decoded] {
        match self.found {
            Found::Word => std::slice::from_ref(&self.word),
            Found::Packet => self.packet.word(line),
            Found::Unknown | Found::Data => &[],
        }
    }

    /// Whether what was decoded last has an operand that is a distance between pages.
    pub fn counts_pages(&self) -> bool {
        let forms = self.isa().forms();
        let insts = (0..self.lines()).flat_map(|line| self.insts(line));
        let mut fields = insts.flat_map(|it| forms.fields(it.form));
        fields.any(|it| it.kind == ClassKind::Relative && forms.class(it).align != 0)
    }

    /// Prints the text of one of the lines, which has `bytes`, and gives its branch target.
    #[inline]
    pub fn print(&self, line: usize, bytes: &[u8], out: &mut Vec<u8>) -> Option<u64> {
        let (isa, mut target) = (self.isa(), None);
        let mut noting = noting_target(out, &mut target);
        let sink = &mut noting;
        match self.found {
            Found::Word if self.has_hidden => {
                isa.print(&self.inst, self.word.context.address, Style::Listing, sink)
            }
            Found::Word => isa.bind(self.word).print(Style::Listing, sink),
            Found::Packet => isa.print_word(&self.packet, line, sink),
            Found::Unknown => sink.put(b"<unknown>"),
            Found::Data => {
                sink.put([&b".byte 0x"[..], b".short 0x", b".word 0x"][bytes.len() / 2]);
                let number = read_word(bytes, isa.is_big_endian()) as u64;
                sink.put_hex(number, 2 * bytes.len() as u8);
            }
        }
        drop(noting);
        target
    }

    /// Prints what the vendor's text leaves out.
    #[inline]
    pub fn print_hidden(&self, line: usize, out: &mut Vec<u8>) {
        let isa = self.isa();
        match self.found {
            _ if !self.has_hidden => {}
            Found::Word => isa.print(&self.inst, self.word.context.address, Style::Hidden, out),
            _ => self
                .insts(line)
                .iter()
                .for_each(|it| isa.bind(*it).print(Style::Hidden, out)),
        }
        out.truncate(out.trim_ascii_end().len());
    }
}

/// A sink that appends to `out`, and puts the address of a branch's target in `target`.
#[inline(always)]
pub(super) fn noting_target<'a>(
    out: &'a mut Vec<u8>,
    target: &'a mut Option<u64>,
) -> OperandSink<'a, impl FnMut(&mut Vec<u8>, Special) -> bool> {
    let special = |_: &mut Vec<u8>, special| {
        if let Special::Target { address } = special {
            *target = Some(address);
        }
        false
    };
    OperandSink { out, special }
}

/// A sink that shows branch targets and symbols to `special`, which returns true if it printed one.
pub(super) struct OperandSink<'a, F> {
    pub out: &'a mut Vec<u8>,
    pub special: F,
}

impl<F: FnMut(&mut Vec<u8>, Special) -> bool> Sink for OperandSink<'_, F> {
    #[inline]
    fn put(&mut self, text: &[u8]) {
        self.out.put(text);
    }

    #[inline(always)]
    fn put_prefix(&mut self, text: &[u8], len: usize) {
        self.out.put_prefix(text, len);
    }

    #[inline(always)]
    fn put_with(&mut self, write: impl FnOnce(&mut [u8; ROOM]) -> usize) {
        self.out.put_with(write);
    }

    #[inline]
    fn special(&mut self, operand: Special) -> bool {
        (self.special)(self.out, operand)
    }
}
