//! The state of a machine before or after a case, and the places in which two of them differ.

use std::collections::BTreeMap;
use std::fmt::Write;

use isagen_runtime::Register;

use super::machine::Machine;

/// The bytes in a block of memory. A block's address is a multiple of its size.
pub const BLOCK: usize = 128;

/// Blocks of memory by address. All other memory is zero.
pub type Blocks = BTreeMap<u64, [u8; BLOCK]>;

/// Registers and memory.
#[derive(Clone, Default)]
pub struct State {
    /// The bytes of the registers, where the machine's units say.
    pub registers: Vec<u8>,
    pub memory: Blocks,
}

/// How a case ends.
#[derive(Clone)]
pub enum Outcome {
    /// It reaches the landing place `pc` with this state.
    Ends { pc: u64, state: State },
    /// It faults, for this reason.
    Traps(String),
    /// It takes qemu down, with this message.
    Crashes(String),
}

/// Something in which two outcomes differ.
#[derive(Clone, PartialEq)]
pub enum Difference {
    /// A register, and the bits of its low 64 that differ; all ones for a wider register.
    Register(Register, u64),
    Memory,
    Pc,
    /// Only one side traps.
    Trap,
    Crash,
}

impl State {
    /// The bytes of `register`, low first. Parts that the state lacks are left out.
    pub fn bytes(&self, machine: &Machine<'_>, register: Register) -> Vec<u8> {
        let units = machine.units_of(register);
        let parts = units.filter_map(|it| self.registers.get(it.bytes.clone()));
        parts.flatten().copied().collect()
    }

    /// The low 64 bits of `register`.
    pub fn number(&self, machine: &Machine<'_>, register: Register) -> u64 {
        number(&self.bytes(machine, register))
    }

    /// Sets `register` to `bytes`, cut or extended with zeros.
    pub fn set(&mut self, machine: &Machine<'_>, register: Register, bytes: &[u8]) {
        let mut bytes = bytes.iter().copied();
        for unit in machine.units_of(register) {
            let part = self.registers.get_mut(unit.bytes.clone());
            part.unwrap_or_default()
                .fill_with(|| bytes.next().unwrap_or(0));
        }
    }

    /// The block at `address`.
    pub fn block(&self, address: u64) -> &[u8; BLOCK] {
        self.memory.get(&address).unwrap_or(&[0; BLOCK])
    }

    /// The addresses of the blocks that differ from those of `other`.
    pub fn unlike_blocks(&self, other: &Self) -> Vec<u64> {
        let mut all = Vec::from_iter(self.memory.keys().chain(other.memory.keys()).copied());
        all.sort_unstable();
        all.dedup();
        all.retain(|&address| self.block(address) != other.block(address));
        all
    }
}

impl Outcome {
    /// The state at the end, if there is one.
    pub fn state(&self) -> Option<&State> {
        match self {
            Self::Ends { state, .. } => Some(state),
            Self::Traps(_) | Self::Crashes(_) => None,
        }
    }

    /// Everything in which this outcome differs from `other`.
    pub fn differences(&self, other: &Self, machine: &Machine<'_>) -> Vec<Difference> {
        let ((own_pc, own), (other_pc, other)) = match (self, other) {
            (Self::Crashes(_), _) | (_, Self::Crashes(_)) => return vec![Difference::Crash],
            (Self::Traps(_), Self::Traps(_)) => return Vec::new(),
            (Self::Traps(_), _) | (_, Self::Traps(_)) => return vec![Difference::Trap],
            (
                Self::Ends { pc, state },
                Self::Ends {
                    pc: to,
                    state: other,
                },
            ) => ((pc, state), (to, other)),
        };
        let mut differences = Vec::new();
        if own.registers != other.registers {
            for unit in machine.units_within(own.registers.len()) {
                let [a, b] = [own, other].map(|it| &it.registers[unit.bytes.clone()]);
                let bits = if a.len() > 8 {
                    u64::MAX
                } else {
                    number(a) ^ number(b)
                };
                differences.extend((a != b).then_some(Difference::Register(unit.register, bits)));
            }
        }
        differences.extend((!own.unlike_blocks(other).is_empty()).then_some(Difference::Memory));
        differences.extend((own_pc != other_pc).then_some(Difference::Pc));
        differences
    }
}

/// The number that the first eight of `bytes`, low first, make.
pub fn number(bytes: &[u8]) -> u64 {
    let low = bytes.iter().take(8);
    low.rfold(0, |all, &byte| all << 8 | u64::from(byte))
}

/// `bytes` as one number, or if they are more than eight as words, the first word first.
pub fn show(bytes: &[u8]) -> String {
    let mut text = String::new();
    for word in bytes.chunks(if bytes.len() > 8 { 4 } else { 8 }) {
        let _ = write!(text, " {:01$x}", number(word), 2 * word.len());
    }
    match bytes.len() {
        ..=8 => format!("0x{}", text.trim_start()),
        _ => format!("[{}]", text.trim_start()),
    }
}
