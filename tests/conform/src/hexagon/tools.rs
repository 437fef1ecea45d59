//! Both tools on one machine, asked about one packet at a time.

use isagen_runtime::packet::{DecodedPacket, Mode, Packer, Packet};
use isagen_runtime::{Inst, Memory, Style};

use super::Machine;
use super::llvm::{self, Answer};

/// LLVM and our packet rules, set to one machine.
///
/// A method gives `None` where a tool cannot be run or its input is not what it expects.
#[derive(Clone, Copy)]
pub struct Tools<'a, 't> {
    pub machine: Machine<'a>,
    pub packer: &'a Packer<'t>,
}

/// The instructions of a packet in long form, whichever way they are paired.
#[derive(PartialEq)]
pub struct Contents {
    /// The text of each instruction, sorted, without padding.
    pub all: Vec<String>,
    /// The text of the instructions that access memory, in order.
    pub accesses: Vec<String>,
}

impl Tools<'_, '_> {
    /// Whether `inst` is ordered as an access to memory. A release of scatters is, though it moves no data.
    pub fn is_access(self, inst: &Inst) -> bool {
        let isa = self.packer.isa();
        isa.memory(inst) != Memory::None || isa.info().form_name(inst.form).contains("_srls_")
    }

    pub fn llvm_bytes(self, text: &str) -> Option<Answer<Vec<u8>>> {
        llvm::assemble(self.machine, &[text.to_owned()]).ok()?.pop()
    }

    pub fn llvm_text(self, bytes: &[u8]) -> Option<Answer<String>> {
        llvm::disassemble(self.machine, &[bytes.to_vec()])
            .ok()?
            .pop()
    }

    pub fn parse(self, text: &str) -> Option<Packet> {
        let mut packet = Packet::default();
        self.packer.parse(text, &mut packet).ok()?;
        Some(packet)
    }

    pub fn print(self, inst: &Inst, style: Style) -> String {
        let mut text = Vec::new();
        self.packer.isa().print(inst, 0, style, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }

    /// The text of the instructions that our refusal of `text` points at, and its message.
    pub fn culprits(self, text: &str) -> Option<(Vec<String>, String)> {
        let packet = self.parse(text)?;
        let error = self.packer.form(&packet, Mode::Arrange).err()?;
        let print = |at: usize| self.print(&packet.insts()[at], Style::Source);
        Some((error.items().map(print).collect(), error.to_string()))
    }

    /// What `bytes` hold, legal or not.
    pub fn decode(self, bytes: &[u8]) -> Option<DecodedPacket> {
        let mut packet = DecodedPacket::default();
        let is_packet = self.packer.isa().decode_packet(bytes, 0, &mut packet);
        is_packet.then_some(packet)
    }

    /// The instructions that `text` spells.
    pub fn written(self, text: &str) -> Option<Contents> {
        Some(self.contents(&self.parse(text)?))
    }

    /// The instructions that `bytes` hold.
    pub fn encoded(self, bytes: &[u8]) -> Option<Contents> {
        let mut packet = Packet::default();
        self.packer.unpack(&self.decode(bytes)?, &mut packet).ok()?;
        Some(self.contents(&packet))
    }

    fn contents(self, packet: &Packet) -> Contents {
        let isa = self.packer.isa();
        // Two long forms can have one half, as `zxtb(r1)` and `and(r1,#255)` do.
        let text = |inst: &Inst| {
            let mut half = Inst::default();
            let has_half = isa.shorter(&[inst], &mut half, |_| true);
            self.print(if has_half { &half } else { inst }, Style::Source)
        };
        let insts = packet.insts().iter();
        let mut all: Vec<_> = insts.clone().map(text).collect();
        all.retain(|line| line != "nop");
        all.sort();
        let accesses = insts.filter(|inst| self.is_access(inst));
        Contents {
            all,
            accesses: accesses.map(text).collect(),
        }
    }
}
