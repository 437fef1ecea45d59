//! Runs a case on isagen's emulator. That comes first, since it shows which memory the case needs.

use anyhow::Result;
use fastrand::Rng;
use isagen_run::{Access, Emulator, Host, Memory, Rights, Stop};

use super::code::Code;
use super::machine::{CODE, Kind, Machine};
use super::state::{BLOCK, Blocks, Outcome, State};
use super::values::{self, Values};

/// The most blocks of memory in a case. The driver has room for a frame for each.
const MOST_BLOCKS: usize = 200;

/// A state, and what isagen makes of it.
pub struct Case {
    pub before: State,
    pub ours: Outcome,
}

/// Why a state cannot be compared.
pub enum Unfit {
    /// An access is not aligned, or is where the driver has no memory.
    Access(Access),
    /// The code jumps into itself, into the driver, or to an address with a tag.
    Target,
    /// No state would help.
    Stop(Stop),
}

/// isagen's side of the comparison.
pub struct Ours<'m> {
    machine: &'m Machine<'m>,
    emulator: Emulator<'m>,
    /// What the emulator's compared registers hold.
    held: Vec<u8>,
}

/// Memory whose blocks come into being as they are touched.
struct Touched<'a> {
    kind: Kind,
    /// Draws new blocks. Without it they are zero.
    random: Option<&'a mut Rng>,
    before: &'a mut Blocks,
    after: Blocks,
}

impl Touched<'_> {
    fn byte(&mut self, address: u64) -> Option<&mut u8> {
        let start = address & !(BLOCK as u64 - 1);
        (self.kind.can_map(address) && self.before.len() < MOST_BLOCKS).then_some(())?;
        let block = self.after.entry(start).or_insert_with(|| {
            let mut block = [0; BLOCK];
            self.random
                .iter_mut()
                .for_each(|random| values::fill(random, &mut block));
            self.before.insert(start, block);
            block
        });
        Some(&mut block[(address - start) as usize])
    }
}

impl Host for Touched<'_> {
    fn load(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        let mut places = (0..).map(|it| address.wrapping_add(it)).zip(bytes);
        places.all(|(at, byte)| self.byte(at).map(|it| *byte = *it).is_some())
    }

    fn store(&mut self, address: u64, bytes: &[u8]) -> bool {
        let mut places = (0..).map(|it| address.wrapping_add(it)).zip(bytes);
        places.all(|(at, byte)| self.byte(at).map(|it| *it = *byte).is_some())
    }
}

impl<'m> Ours<'m> {
    pub fn new(machine: &'m Machine<'m>) -> Result<Self> {
        let mut memory = Memory::new(CODE, Memory::GRANULE)?;
        memory.map(CODE, Memory::GRANULE, Rights::EXECUTE)?;
        Ok(Self {
            machine,
            emulator: Emulator::new(machine.isa, memory)?,
            held: vec![0; machine.sizes[1]],
        })
    }

    /// Makes `code` that of the next cases.
    pub fn load(&mut self, code: &Code) -> Result<()> {
        let (memory, size) = (self.emulator.memory_mut(), code.bytes.len() as u64);
        memory
            .bytes_mut(CODE, size, Rights::NONE)?
            .copy_from_slice(&code.bytes);
        Ok(())
    }

    /// Draws the registers of `code` into `state`, and moves them until they can be compared.
    pub fn case(
        &mut self,
        code: &Code,
        state: &mut State,
        values: &mut Values<'_>,
    ) -> Result<Case, Unfit> {
        // Faults are compared too, but are not to crowd out the states that give results.
        let keeps_fault = values.random.u8(..16) == 0;
        let mut unfit = Unfit::Target;
        for attempt in 0..96 {
            match &unfit {
                Unfit::Access(access) if attempt % 12 != 0 => {
                    self.steer(code, state, values, access)
                }
                Unfit::Stop(Stop::Fault(_)) if attempt % 2 != 0 => {
                    for &register in &code.registers {
                        let value = state.number(self.machine, register);
                        if state.bytes(self.machine, register).len() <= 8 {
                            values.set(state, register, &(value & !7).to_le_bytes());
                        }
                    }
                }
                _ => values.draw(state, code),
            }
            values.keep_in_regions(state, code);
            state.memory.clear();
            unfit = match self.run(code, state, Some(&mut values.random)) {
                Ok(Outcome::Traps(reason)) if !keeps_fault && attempt < 8 => {
                    Unfit::Stop(Stop::Fault(reason))
                }
                Ok(ours) => {
                    return Ok(Case {
                        before: state.clone(),
                        ours,
                    });
                }
                Err(stop @ Unfit::Stop(_)) => return Err(stop),
                Err(unfit) => unfit,
            };
        }
        Err(unfit)
    }

    /// Moves one register by the distance from `access` to a good address, in the hope that it is
    /// the base.
    fn steer(&self, code: &Code, state: &mut State, values: &mut Values<'_>, access: &Access) {
        let (machine, address) = (self.machine, access.address);
        let is_mappable =
            machine.kind.can_map(address) && machine.kind.can_map(address.wrapping_add(8));
        let wanted = match is_mappable {
            true => address & !(access.bytes().len() as u64 - 1),
            false => values.random.u64(..machine.kind.address_end()) & !0xff | address & 0xff,
        };
        let read = code.insts.iter().flat_map(|it| machine.isa.reads(it));
        let read =
            Vec::from_iter(read.filter(|&it| matches!(state.bytes(machine, it).len(), 4 | 8)));
        if let Some(register) = values.random.choice(read) {
            let value = state
                .number(machine, register)
                .wrapping_add(wanted.wrapping_sub(address));
            values.set(state, register, &value.to_le_bytes());
        }
    }

    /// Runs `code` from `before`, to which it adds the blocks of memory that it touches.
    pub fn run(
        &mut self,
        code: &Code,
        before: &mut State,
        random: Option<&mut Rng>,
    ) -> Result<Outcome, Unfit> {
        let (machine, emulator) = (self.machine, &mut self.emulator);
        let size = before.registers.len();
        for unit in machine.units_within(size) {
            let bytes = &before.registers[unit.bytes.clone()];
            if self.held[unit.bytes.clone()] != *bytes {
                emulator.set_register_bytes(unit.register, bytes);
            }
        }
        self.held[..size].copy_from_slice(&before.registers);
        let mut host = Touched {
            kind: machine.kind,
            random,
            after: before.memory.clone(),
            before: &mut before.memory,
        };
        let (end, mut hidden) = (CODE + code.bytes.len() as u64, Vec::new());
        emulator.set_pc(CODE);
        let ending = loop {
            let step = match emulator.step(&mut host) {
                Ok(step) => step,
                Err(stop) => break Err(stop),
            };
            for change in step.changes {
                match machine.unit(change.register) {
                    Some(unit) => self.held[unit.bytes.clone()][..change.new.len()]
                        .copy_from_slice(&change.new),
                    None => hidden.push(change.register),
                }
            }
            if emulator.pc() == end || emulator.pc() != step.address + step.size as u64 {
                break Ok(emulator.pc());
            }
        };
        hidden
            .into_iter()
            .for_each(|register| emulator.set_register(register, 0));
        // A jump into the middle of a word of filler would run some other instruction.
        let is_taken = |pc: u64| {
            let in_filler = machine.kind.landing(pc) != pc && !pc.is_multiple_of(4);
            let is_own = (CODE..end).contains(&pc) || super::qemu::DRIVER.contains(&pc);
            is_own || in_filler || machine.kind.is_tagged(pc)
        };
        match ending {
            Ok(pc) if is_taken(pc) => Err(Unfit::Target),
            Ok(pc) => Ok(Outcome::Ends {
                pc: machine.kind.landing(pc),
                state: State {
                    registers: self.held[..size].to_vec(),
                    memory: host.after,
                },
            }),
            Err(Stop::Fault(reason)) => Ok(Outcome::Traps(reason)),
            Err(Stop::Stray(access) | Stop::Misaligned(access)) => Err(Unfit::Access(access)),
            Err(stop) => Err(Unfit::Stop(stop)),
        }
    }
}

impl std::fmt::Display for Unfit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Access(access) => write!(f, "{access} is not aligned or cannot be mapped"),
            Self::Target => f.write_str("it jumps into itself or into the driver"),
            Self::Stop(stop) => stop.fmt(f),
        }
    }
}
