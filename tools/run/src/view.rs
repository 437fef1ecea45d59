//! The registers as people see them, in a debugger or in the report of a stop.

use isagen_runtime::Register;

use crate::emulator::Emulator;

/// Registers that are shown together.
#[derive(Clone, Debug)]
pub struct Group<'t> {
    /// GDB's name for the group.
    pub feature: &'t str,
    /// GDB's name for the architecture, if this group gives it.
    pub architecture: Option<&'t str>,
    /// Whether its registers of 32 or 64 bits hold floats.
    pub float: bool,
    /// Its registers, in the debugger's order.
    pub registers: Vec<Shown<'t>>,
}

/// A register or `pc`, with the size that is shown of it.
#[derive(Clone, Copy, Debug)]
pub struct Shown<'t> {
    /// The register's name, or `pc`.
    pub name: &'t str,
    /// The register, or `None` for `pc`.
    pub register: Option<Register>,
    /// How many bytes are shown.
    pub size: usize,
}

impl<'t> Shown<'t> {
    /// The whole of `register`, or of `pc`.
    pub fn whole(emulator: &Emulator<'t>, register: Option<Register>) -> Self {
        let (info, cpu) = (emulator.isa().info(), emulator.isa().cpu());
        let (name, bits) = match register {
            Some(it) => (
                info.register_name(it),
                info.registers[it.index()].width.into(),
            ),
            None => ("pc", cpu.wrap_address(u64::MAX).count_ones()),
        };
        Self {
            name,
            register,
            size: bits.div_ceil(8) as usize,
        }
    }

    /// The contents, low byte first.
    pub fn read(&self, emulator: &Emulator<'_>) -> Vec<u8> {
        let mut bytes = match self.register {
            Some(register) => emulator.register_bytes(register),
            None => emulator.pc().to_le_bytes().to_vec(),
        };
        bytes.resize(self.size, 0);
        bytes
    }

    /// Sets the contents to `bytes`, low first. Bits that are not shown get the sign.
    pub fn write(&self, emulator: &mut Emulator<'_>, bytes: &[u8]) {
        let sign = bytes.last().map_or(0, |&high| (high as i8 >> 7) as u8);
        let mut bytes = bytes.to_vec();
        bytes.resize(Shown::whole(emulator, self.register).size, sign);
        match self.register {
            Some(register) => emulator.set_register_bytes(register, &bytes),
            None => emulator.set_pc(bytes.iter().rfold(0, |all, &it| all << 8 | u64::from(it))),
        }
    }
}

/// The groups of the description's `gdb` records, the one with `pc` first. Without such records,
/// one group has all registers and then `pc`.
pub fn groups<'t>(emulator: &Emulator<'t>) -> Vec<Group<'t>> {
    let (tables, cpu) = (
        emulator.isa().target().behaviour_tables(),
        emulator.isa().cpu(),
    );
    let rows = tables.gdb.iter().filter(|it| cpu.satisfies(it.needs));
    let groups = Vec::from_iter(rows.map(|row| {
        let shown = |&register| {
            let whole = Shown::whole(emulator, register);
            let size = row.bits.map_or(whole.size, |it| usize::from(it) / 8);
            Shown { size, ..whole }
        };
        let registers = row.registers.of(tables.gdb_registers);
        Group {
            feature: tables.string(row.feature as usize),
            architecture: row.architecture.map(|it| tables.string(it as usize)),
            float: row.float,
            registers: registers.iter().map(shown).collect(),
        }
    }));
    if !groups.is_empty() {
        return groups;
    }
    let all = emulator
        .registers()
        .map(|it| Shown::whole(emulator, Some(it)));
    let all = all.filter(|it| it.name != "pc");
    vec![Group {
        feature: emulator.isa().features().name,
        architecture: None,
        float: false,
        registers: all.chain([Shown::whole(emulator, None)]).collect(),
    }]
}
