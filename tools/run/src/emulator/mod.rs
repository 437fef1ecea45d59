//! The emulator: a machine's state, and the two ways to run it.

mod careful;
pub mod host;

use isagen_runtime::{Isa, Register};

use crate::arithmetic::{Alu, low_mask};
use crate::code::execute::{Exit, execute};
use crate::code::op::{SLOTS, Slots};
use crate::code::{Cache, MAX_BLOCK, Source};
use crate::lower::{self, MAX_PACKET};
use crate::memory::{Access, Memory};
use crate::offsets;
use crate::registers::Layout;
use crate::stop::{SetupError, Stop};
use careful::CarefulBus;
use host::Host;

/// One processor and its memory. Its registers and `pc` start as 0.
///
/// The addresses here count bytes. On a machine whose own count wider cells, they are those times
/// the bytes that keep a cell. A jump and its delay slot are one step.
pub struct Emulator<'t> {
    isa: Isa<'t>,
    layout: Layout,
    slots: Box<Slots>,
    memory: Memory,
    cache: Cache,
    pc: u64,
    executed: u64,
}

/// What one instruction or packet did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The instruction's address.
    pub address: u64,
    /// The instruction's length in bytes.
    pub size: usize,
    /// The registers with no parts whose contents changed, also by a system call.
    pub changes: Vec<Change>,
    /// Its own loads and stores, in order.
    pub accesses: Vec<Access>,
}

/// A register whose contents changed. Both values are low byte first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The register.
    pub register: Register,
    /// What it held before the step.
    pub old: Vec<u8>,
    /// What it holds after the step.
    pub new: Vec<u8>,
}

impl<'t> Emulator<'t> {
    /// A processor of `isa` with this memory.
    pub fn new(isa: Isa<'t>, memory: Memory) -> Result<Self, SetupError> {
        let slots = vec![0; SLOTS].try_into().expect("it has that length");
        Ok(Self {
            layout: Layout::new(&isa)?,
            isa,
            slots,
            memory,
            cache: Cache::new(),
            pc: 0,
            executed: 0,
        })
    }

    /// The target and its CPU.
    pub fn isa(&self) -> &Isa<'t> {
        &self.isa
    }

    /// The address of the next instruction.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Makes `address` the next instruction's.
    pub fn set_pc(&mut self, address: u64) {
        self.pc = offsets::wrap(&self.isa, address);
    }

    /// How many instructions have run. Each one in a packet counts, and a prefix does not.
    pub fn executed(&self) -> u64 {
        self.executed
    }

    /// The memory.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The memory, for changing. Code that is overwritten is translated again.
    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }

    /// The registers that have no parts, and so together hold the whole state once.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.layout
            .owners
            .chunk_by(|a, b| a == b)
            .map(|slots| slots[0])
    }

    /// The low 64 bits of `register`, or fewer extended with zeros.
    pub fn register(&self, register: Register) -> u64 {
        let shares = self.layout.shares(register).map(|(piece, start, bits)| {
            let value = piece
                .constant
                .unwrap_or(self.slots[usize::from(piece.slot)]);
            ((value & low_mask(bits.into())) as u64).unbounded_shl(start.into())
        });
        shares.sum()
    }

    /// Sets `register` to `value`, cut or extended with zeros. A constant register stays as it is.
    pub fn set_register(&mut self, register: Register, value: u64) {
        for (piece, start, bits) in self.layout.shares(register) {
            let part = value.unbounded_shr(start.into()) as i64 & low_mask(bits.into());
            self.slots[usize::from(piece.slot)] = Alu::SignExtend.apply(part, piece.width.into());
        }
    }

    /// The whole contents of `register`, low byte first.
    pub fn register_bytes(&self, register: Register) -> Vec<u8> {
        self.layout
            .bytes(register, |slot| self.slots[usize::from(slot)])
    }

    /// Sets `register` to `bytes`, which are low first, cut or extended with zeros.
    pub fn set_register_bytes(&mut self, register: Register, bytes: &[u8]) {
        for (piece, start, bits) in self.layout.shares(register) {
            let offset = usize::from(start);
            let window = bytes
                .iter()
                .skip(offset / 8)
                .take(9)
                .rfold(0, |all, &byte| all << 8 | u128::from(byte));
            let part = (window >> (offset % 8)) as i64 & low_mask(bits.into());
            self.slots[usize::from(piece.slot)] = Alu::SignExtend.apply(part, piece.width.into());
        }
    }

    /// The text of the instruction or packet at `address`, if one is there.
    pub fn text_at(&self, address: u64) -> Option<String> {
        lower::print(
            &self.isa,
            self.memory.instructions(address, MAX_PACKET),
            address,
        )
    }

    /// Makes [`Self::run`] stop before the instruction at `address`, or no longer.
    pub fn set_breakpoint(&mut self, address: u64, is_set: bool) {
        match is_set {
            true => self.cache.breakpoints.insert(address),
            false => self.cache.breakpoints.remove(&address),
        };
        self.cache.clear(&mut self.memory);
    }

    /// Runs until something stops the program, or until `limit` more instructions have run. A packet
    /// that starts within the limit is finished. To get past a breakpoint, [step](Self::step).
    pub fn run(&mut self, host: &mut dyn Host, limit: u64) -> Stop {
        let end = self.executed.saturating_add(limit);
        // The branch that led to `pc`, if it is not linked to the block there.
        let mut unlinked: Option<usize> = None;
        loop {
            if self.drop_stale_code() {
                unlinked = None;
            }
            if let Some(fuel) = end.saturating_sub(self.executed).checked_sub(MAX_BLOCK) {
                let address = self.pc;
                let (cache, mut source) = self.translator();
                let start = cache.block(&mut source, address);
                if let Some(branch) = unlinked.take() {
                    cache.ops[branch].extra = start as i32;
                }
                let (fuel, mask) = (fuel.min(i64::MAX as u64) as i64, offsets::mask(&self.isa));
                let (exit, left) = execute(
                    &self.cache.ops,
                    start,
                    &mut self.slots,
                    &self.cache.targets,
                    self.memory.quick(mask),
                    fuel,
                );
                self.executed += fuel.abs_diff(left);
                match exit {
                    Exit::Branch(position) => {
                        (self.pc, unlinked) = (self.cache.target_of(position), Some(position))
                    }
                    Exit::Indirect(address) => self.pc = address,
                    Exit::Declined(position) => {
                        let packet = self.cache.packet_of(position);
                        (self.pc, self.executed) =
                            (packet.address, self.executed + u64::from(packet.count));
                    }
                }
                if !matches!(exit, Exit::Declined(_)) {
                    continue;
                }
            }
            if self.executed >= end {
                return Stop::Limit;
            } else if self.cache.breakpoints.contains(&self.pc) {
                return Stop::Breakpoint;
            } else if let Err(stop) = self.run_with_care(host, None) {
                return stop;
            }
            unlinked = None;
        }
    }

    /// Runs one instruction, or one packet, and says what it changed. Breakpoints do not stop it.
    pub fn step(&mut self, host: &mut dyn Host) -> Result<Step, Stop> {
        let (address, mut accesses) = (self.pc, Vec::new());
        let before = self.slots[..self.layout.owners.len()].to_vec();
        let size = self.run_with_care(host, Some(&mut accesses))?;
        let slots = self
            .layout
            .owners
            .iter()
            .zip(before.iter().zip(self.slots.iter()));
        let mut changed =
            Vec::from_iter(slots.filter(|(_, (old, new))| old != new).map(|it| *it.0));
        changed.dedup();
        let changes = changed.into_iter().map(|register| Change {
            register,
            old: self
                .layout
                .bytes(register, |slot| before[usize::from(slot)]),
            new: self.register_bytes(register),
        });
        Ok(Step {
            address,
            size,
            changes: changes.filter(|it| it.old != it.new).collect(),
            accesses,
        })
    }

    /// Counts the packet at `pc` as run, for one that has ended the program through its host.
    #[cfg(feature = "linux")]
    pub(crate) fn count_last_packet(&mut self) {
        let bytes = self.memory.instructions(self.pc, MAX_PACKET);
        let packet = lower::decode::with_delay_slot(&self.isa, bytes, self.pc);
        self.executed += packet.map_or(0, |it| u64::from(it.count));
    }

    fn translator(&mut self) -> (&mut Cache, Source<'_, 't>) {
        let source = Source {
            isa: &self.isa,
            layout: &self.layout,
            memory: &mut self.memory,
            slots: &mut self.slots,
        };
        (&mut self.cache, source)
    }

    /// Empties the cache if code has changed or there is too much of it, and gives whether it did.
    fn drop_stale_code(&mut self) -> bool {
        let is_stale = self.memory.code_changed() || self.cache.is_full();
        if is_stale {
            self.cache.clear(&mut self.memory);
        }
        is_stale
    }

    /// Runs the packet at `pc` with all of memory and the host, and gives its size.
    fn run_with_care(
        &mut self,
        host: &mut dyn Host,
        accesses: Option<&mut Vec<Access>>,
    ) -> Result<usize, Stop> {
        self.drop_stale_code();
        let address = self.pc;
        let (cache, mut source) = self.translator();
        let (start, size) = cache.single(&mut source, address)?;
        let mut bus = CarefulBus {
            isa: &self.isa,
            memory: &mut self.memory,
            host,
            accesses,
            arguments: Vec::new(),
            calls_system: false,
            executed: self.executed,
            stop: Stop::Limit,
        };
        let (exit, fuel) = execute(
            &self.cache.ops,
            start,
            &mut self.slots,
            &self.cache.targets,
            &mut bus,
            0,
        );
        self.pc = match exit {
            Exit::Branch(position) => self.cache.target_of(position),
            Exit::Indirect(address) => address,
            Exit::Declined(_) => return Err(bus.stop),
        };
        self.executed += fuel.unsigned_abs();
        if bus.calls_system {
            host.system_call(self).inspect_err(|_| self.pc = address)?;
        }
        Ok(size)
    }
}
