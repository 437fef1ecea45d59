//! The machines that qemu checks, and how the driver holds their registers.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail};
use isagen_gen::Description;
use isagen_hexagon::Rules;
use isagen_runtime::packet::Packer;
use isagen_runtime::{FormId, Inst, Isa, Register, Target};

/// Where the code of every case stands.
pub const CODE: u64 = 0x3b7d_7800;
/// The addresses of the driver. No case may access them, nor the 64 KiB in which the code stands.
pub const RESERVED: Range<u64> = 0x3a00_0000..0x3b00_0000;

/// A target and a CPU that qemu has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// RV32GC with bit manipulation, half precision and scalar cryptography.
    Riscv32,
    /// RV64GC with the same extensions.
    Riscv64,
    /// Hexagon v67 with HVX v66.
    Hexagon,
    /// Armv8.2-A with all its optional parts but SVE.
    Aarch64,
}

impl Kind {
    /// The name in qemu's program and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Riscv32 => "riscv32",
            Self::Riscv64 => "riscv64",
            Self::Hexagon => "hexagon",
            Self::Aarch64 => "aarch64",
        }
    }

    /// The machines of the description with this name.
    pub fn all_of(isa: &str) -> Result<&'static [Self]> {
        match isa {
            "riscv" => Ok(&[Self::Riscv32, Self::Riscv64]),
            "hexagon" => Ok(&[Self::Hexagon]),
            "aarch64" => Ok(&[Self::Aarch64]),
            _ => bail!("qemu checks `riscv`, `hexagon` and `aarch64`, and not `{isa}`"),
        }
    }

    /// The end of the addresses that the driver can map.
    pub fn address_end(self) -> u64 {
        match self {
            Self::Riscv64 | Self::Aarch64 => 1 << 38,
            Self::Riscv32 | Self::Hexagon => 0xfffe_0000,
        }
    }

    /// Whether the driver can give a case the memory at `address`.
    pub fn can_map(self, address: u64) -> bool {
        // Only a 64-bit guest shares its addresses with the host, which keeps the lowest.
        let start = u64::from(self.address_end() > 1 << 32) << 16;
        let is_reserved = RESERVED.contains(&address) || address >> 16 == CODE >> 16;
        (start..self.address_end()).contains(&address) && !is_reserved
    }

    /// The address at which qemu stops after a jump to `target`. Hexagon's filler is a jump out of
    /// the code's page.
    pub fn landing(self, target: u64) -> u64 {
        let is_filler = self == Self::Hexagon && target >> 16 == CODE >> 16;
        target + if is_filler { 1 << 16 } else { 0 }
    }

    /// Whether the top byte of `address` is a tag, which AArch64 under Linux ignores and its
    /// description does not.
    pub fn is_tagged(self, address: u64) -> bool {
        self == Self::Aarch64 && address >> 56 != 0 && address >> 55 & 1 == 0
    }

    /// The CPU of `description` that qemu stands for.
    pub fn cpu(self, description: &Description) -> Result<Isa<'_>> {
        let (cpu, features) = match self {
            Self::Riscv32 => ("rv32g", "+c,+b,+zbc,+zfh,+zkn,+zks"),
            Self::Riscv64 => ("rv64gc", "+b,+zbc,+zfh,+zkn,+zks"),
            Self::Hexagon => ("hexagonv67", "+hvxv66,+audio"),
            Self::Aarch64 => ("all", ""),
        };
        let isa = Isa::new(description as &dyn Target, cpu);
        isa.and_then(|isa| isa.with_features(features))
            .map_err(|error| anyhow!("{error}"))
    }

    /// The names of the driver's scalar registers and then of its vector registers, in its order,
    /// each with the bytes that it takes.
    fn registers(self) -> [Vec<(String, usize)>; 2] {
        let numbered = |prefix: &'static str, numbers: Range<u32>, size: usize| {
            numbers.map(move |number| (format!("{prefix}{number}"), size))
        };
        let named = |names: &'static str, size: usize| {
            names.split(' ').map(move |name| (name.to_owned(), size))
        };
        if self == Self::Aarch64 {
            let scalars = numbered("x", 0..31, 8).chain(named("sp nzcv fpcr fpsr tpidr_el0", 8));
            return [
                scalars.chain(numbered("v", 0..32, 16)).collect(),
                Vec::new(),
            ];
        } else if self != Self::Hexagon {
            let files = numbered("x", 1..32, 8).chain(numbered("f", 0..32, 8));
            return [files.chain(named("fflags frm", 8)).collect(), Vec::new()];
        }
        let scalars = numbered("r", 0..32, 4)
            .chain(named("sa0 lc0 sa1 lc1", 4))
            .chain(numbered("p", 0..4, 1))
            .chain(named("m0 m1 usr ugp gp cs0 cs1 framelimit framekey", 4));
        let vectors = numbered("v", 0..32, 128).chain(numbered("q", 0..4, 16));
        [scalars.collect(), vectors.collect()]
    }
}

/// A register with no parts that both sides hold, and where its bytes are in a state.
#[derive(Clone)]
pub struct Unit {
    pub register: Register,
    pub bytes: Range<usize>,
}

/// A description on one of qemu's CPUs.
pub struct Machine<'t> {
    pub kind: Kind,
    pub description: &'t Description,
    pub isa: Isa<'t>,
    /// Hexagon's packet rules.
    rules: Option<Rules<'t>>,
    /// The registers that are compared.
    pub units: Vec<Unit>,
    /// For each register of the description, its position in `units`.
    positions: Vec<Option<usize>>,
    /// The bytes of a state without the vector registers, and with them.
    pub sizes: [usize; 2],
}

impl<'t> Machine<'t> {
    pub fn new(kind: Kind, description: &'t Description) -> Result<Self> {
        let isa = kind.cpu(description)?;
        let rules = (kind == Kind::Hexagon).then(|| Rules::new(isa));
        let mut machine = Machine {
            kind,
            description,
            isa,
            rules: rules.transpose()?,
            units: Vec::new(),
            positions: vec![None; isa.info().registers.len()],
            sizes: [0; 2],
        };
        let mut end = 0;
        for (part, registers) in kind.registers().into_iter().enumerate() {
            for (name, size) in registers {
                let register = isa.info().register(&name);
                let register = register.with_context(|| format!("no register is called {name}"))?;
                machine.positions[register.index()] = Some(machine.units.len());
                let bytes = end..end + size;
                end += size;
                machine.units.push(Unit { register, bytes });
            }
            if kind == Kind::Hexagon && part == 0 {
                end = 256;
            }
            machine.sizes[part] = end;
        }
        Ok(machine)
    }

    /// What forms Hexagon's packets.
    pub fn packer(&self) -> Option<Packer<'_>> {
        Some(Packer::new(self.isa, self.rules.as_ref()?))
    }

    /// Where `register`, which has no parts, is in a state.
    pub fn unit(&self, register: Register) -> Option<&Unit> {
        self.positions[register.index()].map(|position| &self.units[position])
    }

    /// The compared registers that `register` is made of.
    pub fn units_of(&self, register: Register) -> impl Iterator<Item = &Unit> {
        let units = self.isa.info().units(register);
        units.filter_map(|unit| self.unit(unit))
    }

    /// The compared registers of a state of `size` bytes.
    pub fn units_within(&self, size: usize) -> impl Iterator<Item = &Unit> {
        self.units.iter().take_while(move |it| it.bytes.end <= size)
    }

    /// Whether an operand may name `register`. qemu's counters and its privileged registers hold
    /// nothing that a description could know.
    pub fn can_name(&self, register: Register) -> bool {
        self.isa.info().units(register).all(|unit| {
            self.unit(unit).is_some() || matches!(self.name(unit), "zero" | "xzr" | "pc" | "vtmp")
        })
    }

    /// The name of `register` in the description.
    pub fn name(&self, register: Register) -> &str {
        self.isa.info().register_name(register)
    }

    /// Whether `inst` has the attribute with this name.
    pub fn has(&self, inst: &Inst, attribute: &str) -> bool {
        let attribute = self.isa.info().attribute(attribute);
        attribute.is_some_and(|it| self.isa.attribute(inst, it) != 0)
    }

    /// The forms with bits that the CPU has, but for prefixes.
    pub fn forms(&self) -> impl Iterator<Item = FormId> {
        let prefix = self.isa.target().packet_tables().prefix;
        let rows = (0..).map(FormId).zip(self.isa.forms().forms);
        rows.filter(|(_, row)| !row.is_alias() && self.isa.cpu().satisfies(row.needs))
            .map(|(form, _)| form)
            .filter(move |&form| Some(form) != prefix)
    }
}
