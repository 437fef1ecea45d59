//! The text of a trace, and of the report of a stop.

use isagen_run::view::{self, Shown};
use isagen_run::{Emulator, Rights, Step};
use isagen_runtime::InfoTables;

/// The columns that a line of registers may fill.
const WIDTH: usize = 100;

/// Writes instructions and registers for one machine.
pub struct Lines<'t> {
    /// The registers that a debugger shows, and then all others.
    registers: Vec<Shown<'t>>,
    /// How many of those are listed even when they are 0.
    main: usize,
    info: &'t InfoTables<'t>,
    cell: isagen_runtime::tables::form::Cell,
    big_endian: bool,
}

/// A number whose bytes are low first.
fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().rev().map(|it| format!("{it:02x}"));
    format!("0x{}", digits.collect::<String>())
}

impl<'t> Lines<'t> {
    pub fn new(emulator: &Emulator<'t>) -> Self {
        let (groups, info) = (view::groups(emulator), emulator.isa().info());
        let main = groups[0].registers.len();
        let mut registers = Vec::from_iter(groups.into_iter().flat_map(|it| it.registers));
        let listed = registers.iter().filter_map(|it| it.register);
        let listed = Vec::from_iter(listed.flat_map(|it| info.units(it)));
        let others = emulator.registers().filter(|it| !listed.contains(it));
        registers.extend(others.map(|it| Shown::whole(emulator, Some(it))));
        Self {
            registers,
            main,
            info,
            cell: emulator.isa().forms().cell,
            big_endian: emulator.isa().forms().big_endian,
        }
    }

    /// The address in `pc`, a tab, and the instruction or packet there.
    pub fn instruction(&self, emulator: &Emulator<'_>) -> String {
        let pc = emulator.pc();
        let text = emulator.text_at(pc).unwrap_or_else(|| {
            let byte = |it| {
                emulator
                    .memory()
                    .bytes(pc.wrapping_add(it), 1, Rights::EXECUTE)
                    .ok()
            };
            let bytes = (0..4).map_while(byte).map(|it| format!(" {:02x}", it[0]));
            match bytes.collect::<String>() {
                bytes if bytes.is_empty() => "<no code>".to_owned(),
                bytes => format!("<unknown>{bytes}"),
            }
        });
        format!(
            "{:x}:\t{}",
            self.cell.count(pc),
            Vec::from_iter(text.split_whitespace()).join(" ")
        )
    }

    /// What a step loaded, stored and changed, each after a tab.
    pub fn effects(&self, step: &Step) -> String {
        let accesses = step.accesses.iter().map(|access| {
            let mut bytes = access.bytes().to_vec();
            if self.big_endian {
                bytes.reverse();
            }
            let sign = if access.is_store { "=" } else { "->" };
            format!(
                "\t[{:#x}] {sign} {}",
                self.cell.count(access.address),
                hex(&bytes)
            )
        });
        let changes = step.changes.iter().map(|change| {
            let mut all = self.registers.iter();
            let shown = all.find(|it| it.register == Some(change.register));
            let size = shown.map_or(usize::MAX, |it| it.size).min(change.new.len());
            let name = self.info.register_name(change.register);
            format!("\t{name} = {}", hex(&change.new[..size]))
        });
        accesses.chain(changes).collect()
    }

    /// The main registers, and all others that are not 0, in columns.
    pub fn registers(&self, emulator: &Emulator<'_>) -> String {
        let values = self.registers.iter().map(|it| (it.name, it.read(emulator)));
        let listed = Vec::from_iter(values.enumerate().filter_map(|(index, (name, bytes))| {
            (index < self.main || bytes.iter().any(|&it| it != 0)).then(|| (name, hex(&bytes)))
        }));
        let names = listed.iter().map(|it| it.0.len()).max().unwrap_or(0);
        let lengths = listed.iter().map(|it| it.1.len());
        let values = lengths
            .filter(|&it| it <= "0x".len() + 16)
            .max()
            .unwrap_or(0);
        let mut lines: Vec<String> = Vec::new();
        for (name, value) in listed {
            let cell = format!("{name:>names$} = {value:values$}  ");
            match lines.last_mut() {
                Some(line) if line.len() + cell.len() <= WIDTH => *line += &cell,
                _ => lines.push(cell),
            }
        }
        Vec::from_iter(lines.iter().map(|it| it.trim_end())).join("\n")
    }
}
