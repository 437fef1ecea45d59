//! The code of a case: an instance of a form, with whatever it needs beside it.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use fastrand::Rng;
use isagen_gen::sample::Sampler;
use isagen_runtime::packet::{DecodedPacket, Mode, Packer, Packet, Prefix};
use isagen_runtime::tables::form::{Coding, Extension, Role};
use isagen_runtime::{ClassKind, Context, FormId, Inst, NoSymbols, Register, SpaceId};

use super::machine::{CODE, Kind, Machine};
use super::{aarch64, values};

/// Registers that are drawn for code with this text, though no instruction of it may say that it
/// reads them: the modes, those of a loop's end, and one that qemu reads by mistake.
const UNSTATED: [(&str, &str); 5] = [
    ("", "usr fflags frm fpcr fpsr"),
    (":endloop0", "lc0 sa0"),
    (":endloop1", "lc1 sa1"),
    (":endloop01", "lc1 sa1"),
    ("(##", "gp"),
];

/// One or more instructions or packets, and what the drawing of their states needs to know.
pub struct Code {
    pub bytes: Vec<u8>,
    pub text: String,
    /// The instructions. Each that has no behaviour of its own is followed by those that it means.
    pub insts: Vec<Inst>,
    /// The registers that they name, read or write.
    pub registers: Vec<Register>,
    /// Their immediates.
    pub constants: Vec<i64>,
    pub has_vectors: bool,
    /// Whether they are Hexagon's float instructions.
    pub has_floats: bool,
    /// The widths of the float formats that RISC-V's instructions name.
    pub float_widths: Vec<u32>,
}

impl Code {
    /// The code in `bytes`, unless it is unknown or names a register that cannot be compared.
    pub fn decode(machine: &Machine<'_>, bytes: &[u8]) -> Option<Self> {
        let isa = &machine.isa;
        let (mut words, mut texts, mut offset) = (Vec::new(), Vec::new(), 0);
        while offset < bytes.len() {
            let (rest, address) = (&bytes[offset..], CODE + offset as u64);
            if machine.kind == Kind::Hexagon {
                let (mut packet, mut text) = (DecodedPacket::default(), Vec::new());
                isa.decode_packet(rest, address, &mut packet)
                    .then_some(())?;
                isa.print_packet(&packet, &mut text);
                texts.push(String::from_utf8_lossy(&text).into_owned());
                words.extend(packet.insts());
                offset += packet.size();
            } else {
                let decoded = isa.decode_word(rest, &Context::at(address))?;
                texts.push(isa.bind(decoded).to_string().replace('\t', " "));
                words.push(decoded);
                offset += usize::from(decoded.len);
            }
        }
        let mut insts = Vec::new();
        for inst in words.iter().map(|&word| isa.bind(word).to_inst()) {
            if isa.forms().form(inst.form).role != Role::Prefix {
                insts.push(inst);
            }
            if isa.target().behaviour_tables().of(inst.form).is_none() {
                let _ = isa.meaning(&inst, &mut NoSymbols, &mut |meant| insts.push(*meant));
            }
        }
        let (mut registers, mut constants) = (Vec::new(), Vec::new());
        for inst in &insts {
            for (field, &value) in isa.forms().fields(inst.form).zip(inst.values()) {
                match field.kind {
                    ClassKind::Registers => registers.push(Register(value as u16)),
                    ClassKind::Integer => constants.push(value),
                    _ => {}
                }
            }
        }
        registers
            .iter()
            .all(|&it| machine.can_name(it))
            .then_some(())?;
        let text = texts.join("; ");
        registers.extend(
            insts
                .iter()
                .flat_map(|it| isa.reads(it).chain(isa.writes(it))),
        );
        let unstated = UNSTATED.iter().filter(|(sign, _)| text.contains(sign));
        let unstated = unstated.flat_map(|(_, names)| names.split(' '));
        registers.extend(unstated.filter_map(|name| isa.info().register(name)));
        let mut seen = BTreeSet::new();
        registers.retain(|it| seen.insert(it.0));
        let any = |attribute| insts.iter().any(|it| machine.has(it, attribute));
        let is_riscv = matches!(machine.kind, Kind::Riscv32 | Kind::Riscv64);
        Some(Self {
            bytes: bytes.to_vec(),
            has_vectors: any("vector"),
            has_floats: any("float"),
            float_widths: [(".h", 16), (".s", 32), (".d", 64)]
                .into_iter()
                .filter_map(|(suffix, width)| (is_riscv && text.contains(suffix)).then_some(width))
                .collect(),
            text,
            insts,
            registers,
            constants,
        })
    }

    /// The code that `lines` spell, each an instruction or a packet.
    pub fn assemble<'a>(
        machine: &Machine<'_>,
        lines: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut bytes = Vec::new();
        for line in lines.map(str::trim) {
            let address = CODE + bytes.len() as u64;
            let refused = |error: &dyn std::fmt::Display| anyhow!("{line}: {error}");
            if let Some(packer) = &machine.packer() {
                let packet = packer.assemble_text(line, address, Mode::Arrange);
                bytes.extend_from_slice(&packet.map_err(|it| refused(&it))?);
            } else {
                let inst = machine.isa.parse(line).map_err(|it| refused(&it))?;
                let word = machine.isa.encode_alone(&inst.to_inst(), address);
                bytes.extend_from_slice(&word.map_err(|it| refused(&it))?);
            }
        }
        Self::decode(machine, &bytes).ok_or(anyhow!("a register of this code is not compared"))
    }
}

/// Draws the code of one form.
pub struct Instances<'m> {
    machine: &'m Machine<'m>,
    sampler: Sampler<'m>,
    random: Rng,
    form: FormId,
}

impl<'m> Instances<'m> {
    pub fn new(machine: &'m Machine<'m>, form: FormId, seed: u64) -> Self {
        Self {
            machine,
            sampler: Sampler::new(machine.description, seed),
            random: Rng::with_seed(!seed),
            form,
        }
    }

    /// Legal code with an instance of the form, unless many tries give none.
    pub fn draw(&mut self) -> Option<Code> {
        (0..400).find_map(|_| {
            let inst = self.sampler.inst(self.machine.isa.cpu(), self.form)?;
            let bytes = match &self.machine.packer() {
                Some(packer) => self.packet(packer, inst)?,
                None => self.words(inst)?,
            };
            let code = Code::decode(self.machine, &bytes)?;
            code.insts
                .iter()
                .any(|it| it.form == self.form)
                .then_some(code)
        })
    }

    fn parse(&self, text: &str) -> Option<Inst> {
        Some(self.machine.isa.parse(text).ok()?.to_inst())
    }

    /// The bytes of an instruction that is in no packet. Most stores that depend on a reservation
    /// or on a comparison follow a load that lets them succeed.
    fn words(&mut self, mut inst: Inst) -> Option<Vec<u8>> {
        let (machine, isa) = (self.machine, &self.machine.isa);
        let operand = |name| isa.operand_names(self.form).position(|it| it == name);
        if let Some(csr) = operand("csr") {
            // The host has the other CSRs.
            inst.values[csr] = self.random.i64(1..=3);
        }
        let mut insts = vec![inst];
        let name = isa.info().form_name(self.form);
        if let Some(width) = name
            .strip_prefix("SC.")
            .filter(|_| self.random.u8(..4) != 0)
        {
            let base = machine.name(Register(inst.values[operand("rs1")?] as u16));
            let base = if self.random.u8(..4) == 0 { "a1" } else { base };
            insts.insert(0, self.parse(&format!("lr.{width} zero, ({base})"))?);
        }
        if machine.kind == Kind::Aarch64 {
            let text = isa.bind(inst).to_string();
            (!aarch64::loads_twice(&text)).then_some(())?;
            if let Some(load) = aarch64::preceding_load(&text).filter(|_| self.random.u8(..4) != 0)
            {
                insts.insert(0, self.parse(&load)?);
            }
        }
        let words = insts
            .iter()
            .map(|it| Some(isa.encode(it, &Context::at(CODE)).ok()?.to_vec()));
        Some(words.collect::<Option<Vec<_>>>()?.concat())
    }

    /// The bytes of a Hexagon packet with `inst`. Most locked stores follow a locked load.
    fn packet(&mut self, packer: &Packer<'_>, mut inst: Inst) -> Option<Vec<u8>> {
        let (machine, isa) = (self.machine, &self.machine.isa);
        let row = isa.forms().form(self.form);
        self.extend(&mut inst);
        let is_half = row.space != SpaceId::MAIN;
        let mut joined = Vec::new();
        if is_half || isa.target().packet_tables().traits(self.form).compound {
            isa.meaning(&inst, &mut NoSymbols, &mut |meant| joined.push(*meant))
                .ok()?;
        } else {
            joined.push(inst);
        }
        let mut groups = Vec::new();
        if joined.len() == 1 {
            for text in self.company(&joined[0]) {
                groups.push(vec![self.parse(&text)?]);
            }
        }
        if is_half {
            let (to, from) = (self.random.u8(..8), self.random.u8(16..24));
            joined.insert(
                self.random.usize(..2),
                self.parse(&format!("r{to} = r{from}"))?,
            );
        }
        groups.push(joined);
        self.random.shuffle(&mut groups);
        let mut packet = Packet::default();
        packet.address = CODE;
        for (position, inst) in groups.iter().flat_map(|it| it.iter().enumerate()) {
            if position != 0 {
                packet.join();
            }
            packer.push(&mut packet, inst, Prefix::Auto).ok()?;
        }
        let formed = packer.form(&packet, Mode::Exact).ok()?;
        let mut bytes = packer.encode(&formed, CODE, |_, _, _| None).ok()?.to_vec();
        let name = isa.info().form_name(self.form);
        if name.contains("store") && name.ends_with("_locked") && self.random.u8(..4) != 0 {
            let base = machine.name(Register(inst.values[0] as u16));
            let base = if self.random.u8(..4) == 0 { "r2" } else { base };
            let load = if name.contains("storew") {
                "r4 = memw"
            } else {
                "r5:4 = memd"
            };
            let text = format!("{load}_locked({base})");
            bytes.splice(
                ..0,
                packer
                    .assemble_text(&text, CODE, Mode::Exact)
                    .ok()?
                    .to_vec(),
            );
        }
        Some(bytes)
    }

    /// Gives `inst` a 32-bit constant now and then, or always if the form has an extender.
    fn extend(&mut self, inst: &mut Inst) {
        let forms = self.machine.isa.forms();
        let Some(operand) = forms.form(self.form).extendable() else {
            return;
        };
        let field = forms.field(self.form, operand);
        let is_needed = inst.marked != 0 || forms.class(field).extension == Extension::Always;
        if is_needed || self.random.u8(..4) == 0 {
            let is_target = field.kind == ClassKind::Relative;
            let value = values::integer(&mut self.random, 4) as i32;
            inst.values[operand] = (if is_target { value & !3 } else { value }).into();
            inst.marked = 1 << operand;
        }
    }

    /// The instructions that make the new values of `inst`, or show its temporary ones.
    fn company(&mut self, inst: &Inst) -> Vec<String> {
        let (machine, isa) = (self.machine, &self.machine.isa);
        let name = |value: i64| machine.name(Register(value as u16));
        let [a, b] = [(); 2].map(|()| self.random.u8(..32));
        let (mut texts, form) = (Vec::new(), isa.info().form_name(inst.form));
        if machine.has(inst, "guard_new") {
            texts.push(format!("{} = r{b}", name(inst.values[0])));
        }
        for (field, &value) in isa.forms().fields(inst.form).zip(inst.values()) {
            if field.coding == Coding::Produced {
                texts.push(match name(value) {
                    "vtmp" => format!("vtmp.w = vgather(r{a},m0,v{b}.w).w"),
                    own => format!("{own} = {}{a}", &own[..1]),
                });
            }
        }
        if form.contains("hist") {
            texts.push(format!("v{a}.tmp = vmem(r{b}+#0)"));
        } else if form.contains("gather") {
            texts.push(format!("vmem(r{a}+#0) = vtmp.new"));
        } else if form.contains("_tmp") || form.contains("_cur") {
            let operands = isa.forms().fields(inst.form).zip(inst.values());
            let registers = operands.filter(|(field, _)| field.kind == ClassKind::Registers);
            let mut names = registers.map(|(_, &value)| name(value));
            texts.extend(
                names
                    .find(|it| it.starts_with('v'))
                    .map(|it| format!("v{a} = {it}")),
            );
        }
        texts
    }
}
