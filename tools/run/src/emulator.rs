//! The emulator: a machine's state, and the two ways to run it.

use isagen_runtime::{Isa, Register};

use crate::arithmetic::{Alu, low_mask};
use crate::code::execute::{Bus, Exit, execute};
use crate::code::op::{Code, Op, SLOTS, Slots};
use crate::code::{Cache, MAX_BLOCK, Source};
use crate::host::{Access, Host};
use crate::lower::{self, MAX_PACKET};
use crate::memory::{Memory, Rights};
use crate::registers::Layout;
use crate::stop::{SetupError, Stop};

/// One processor and its memory. Its registers and `pc` start as 0.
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
    /// Where it is.
    pub address: u64,
    /// Its length in bytes.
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
        self.pc = self.isa.cpu().wrap_address(address);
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
        self.layout
            .pieces(register)
            .iter()
            .rfold(0, |high: u64, piece| {
                let value = piece
                    .constant
                    .unwrap_or(self.slots[usize::from(piece.slot)]);
                high.unbounded_shl(piece.width.into())
                    | (value & low_mask(piece.width.into())) as u64
            })
    }

    /// Sets `register` to `value`, cut or extended with zeros. A constant register stays as it is.
    pub fn set_register(&mut self, register: Register, value: u64) {
        self.set_register_bytes(register, &value.to_le_bytes());
    }

    /// The whole contents of `register`, low byte first.
    pub fn register_bytes(&self, register: Register) -> Vec<u8> {
        self.layout
            .bytes(register, |slot| self.slots[usize::from(slot)])
    }

    /// Sets `register` to `bytes`, which are low first, cut or extended with zeros.
    pub fn set_register_bytes(&mut self, register: Register, bytes: &[u8]) {
        let mut offset = 0;
        for piece in self.layout.pieces(register) {
            let window = bytes
                .iter()
                .skip(offset / 8)
                .take(9)
                .rfold(0, |all, &byte| all << 8 | u128::from(byte));
            self.slots[usize::from(piece.slot)] =
                Alu::SignExtend.apply((window >> (offset % 8)) as i64, piece.width.into());
            offset += usize::from(piece.width);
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
                let (fuel, mask) = (
                    fuel.min(i64::MAX as u64) as i64,
                    self.isa.cpu().wrap_address(u64::MAX),
                );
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

/// Serves every access and every call of the host, and notes why it declines one.
struct CarefulBus<'a, 'h> {
    isa: &'a Isa<'a>,
    memory: &'a mut Memory,
    host: &'a mut (dyn Host + 'h),
    accesses: Option<&'a mut Vec<Access>>,
    /// The values for the next `outside`.
    arguments: Vec<u64>,
    calls_system: bool,
    executed: u64,
    stop: Stop,
}

impl CarefulBus<'_, '_> {
    fn decline<T>(&mut self, stop: Stop) -> Option<T> {
        self.stop = stop;
        None
    }

    /// Loads `bytes` from `address`, or stores them there.
    fn access(
        &mut self,
        address: u64,
        alignment: u8,
        is_store: bool,
        bytes: &mut [u8],
    ) -> Option<()> {
        let wrap = |address| self.isa.cpu().wrap_address(address);
        let (address, size) = (wrap(address), bytes.len() as u64);
        if address as u8 & alignment != 0 {
            return self.decline(Stop::Misaligned(Access::new(address, is_store, bytes)));
        }
        // The bytes of an access wrap around the end of the addresses too.
        let before_end = (wrap(u64::MAX) - address).saturating_add(1).min(size);
        let (first, second) = bytes.split_at_mut(before_end as usize);
        let is_served = [(address, first), (0, second)]
            .into_iter()
            .all(|(start, part)| match is_store {
                _ if part.is_empty() => true,
                true => self.memory.write(start, part).is_ok() || self.host.store(start, part),
                false => {
                    let found = self.memory.bytes(start, part.len() as u64, Rights::READ);
                    found.map(|it| part.copy_from_slice(it)).is_ok() || self.host.load(start, part)
                }
            });
        let access = Access::new(address, is_store, bytes);
        self.accesses.iter_mut().for_each(|it| it.push(access));
        if is_served {
            Some(())
        } else {
            self.decline(Stop::Stray(access))
        }
    }
}

impl Bus for &mut CarefulBus<'_, '_> {
    fn load<const N: usize>(&mut self, address: u64, alignment: u8) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.access(address, alignment, false, &mut bytes)
            .map(|()| bytes)
    }

    fn store<const N: usize>(
        &mut self,
        address: u64,
        alignment: u8,
        mut bytes: [u8; N],
    ) -> Option<()> {
        self.access(address, alignment, true, &mut bytes)
    }

    fn serve(&mut self, op: Op, value: i64) -> Option<i64> {
        let isa = self.isa;
        let string = || isa.target().behaviour_tables().string(op.extra as usize);
        match (op.code, op.small) {
            (Code::Argument, _) => self.arguments.push(value as u64),
            (Code::SystemCall, _) => self.calls_system = true,
            (Code::Outside, _) => {
                let result = self.host.outside(
                    string(),
                    &std::mem::take(&mut self.arguments),
                    self.executed,
                );
                return result
                    .map(|it| it as i64)
                    .or_else(|| self.decline(Stop::Outside(string().to_owned())));
            }
            (_, 0) => return self.decline(Stop::Fault(string().to_owned())),
            (_, 1) => return self.decline(Stop::Fault("a division by zero".to_owned())),
            _ => return self.decline(Stop::Fault("an unknown rounding mode".to_owned())),
        }
        Some(0)
    }
}
