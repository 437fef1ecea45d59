//! Carries out a debugger's requests.

use std::convert::Infallible;
use std::ops::Range;

use gdbstub::common::Signal;
use gdbstub::stub::SingleThreadStopReason;
use gdbstub::target::ext::base::{BaseOps, single_register_access as one, singlethread as thread};
use gdbstub::target::ext::breakpoints::{self, WatchKind};
use gdbstub::target::ext::{section_offsets as offsets, target_description_xml_override as xml};
use gdbstub::target::{Target, TargetError, TargetResult};

use super::architecture::{AllRegisters, AnyArchitecture, RegisterNumber, describe};
use crate::linux::Process;
use crate::memory::{Access, Rights};
use crate::stop::Stop;
use crate::view::{self, Shown};

/// How many instructions run between looks for an interrupt.
const SLICE: u64 = 1 << 20;

pub type Reason = SingleThreadStopReason<u64>;

/// What the debugger has asked the program to do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Step,
    Continue,
    /// To take the signal of its last stop, which kills it.
    Die(Signal),
}

/// A process, and what the debugger has set in it.
pub struct Debuggee<'p, 'a> {
    process: &'p mut Process<'a>,
    pub registers: Vec<Shown<'a>>,
    description: String,
    breakpoints: Vec<u64>,
    watchpoints: Vec<(Range<u64>, WatchKind)>,
    order: Order,
    /// Why the program last stopped, unless the debugger asked for the stop.
    pub stop: Option<Stop>,
}

impl<'p, 'a> Debuggee<'p, 'a> {
    pub fn new(process: &'p mut Process<'a>) -> Self {
        let groups = view::groups(&process.emulator);
        Self {
            process,
            description: describe(&groups),
            registers: groups.into_iter().flat_map(|it| it.registers).collect(),
            breakpoints: Vec::new(),
            watchpoints: Vec::new(),
            order: Order::Step,
            stop: None,
        }
    }

    fn resume_with(&mut self, order: Order, signal: Option<Signal>) -> Result<(), Infallible> {
        let fatal = signal.filter(|_| self.stop.is_some());
        self.order = fatal.map_or(order, Order::Die);
        self.stop.take_if(|_| fatal.is_none());
        Ok(())
    }

    /// Runs for a while, and gives the reason if the program has stopped.
    pub fn advance(&mut self) -> Option<Reason> {
        let stop = match self.order {
            Order::Die(signal) => return Some(Reason::Terminated(signal)),
            Order::Continue if self.watchpoints.is_empty() => self.process.run(SLICE),
            Order::Continue if self.breakpoints.contains(&self.process.emulator.pc()) => {
                Stop::Breakpoint
            }
            order => match self.process.step() {
                Err(stop) => stop,
                Ok(step) => {
                    let watched = step.accesses.iter().find_map(|it| self.watched(it));
                    return watched.or((order == Order::Step).then_some(Reason::DoneStep));
                }
            },
        };
        let reason = match &stop {
            Stop::Limit => return None,
            Stop::Breakpoint => return Some(Reason::SwBreak(())),
            Stop::Exited(status) => Reason::Exited(*status as u8),
            Stop::Stray(_) | Stop::NotExecutable => Reason::Signal(Signal::SIGSEGV),
            Stop::Misaligned(_) => Reason::Signal(Signal::SIGBUS),
            Stop::Outside(name) if name == "breakpoint" => Reason::Signal(Signal::SIGTRAP),
            Stop::Host(_) => Reason::Signal(Signal::SIGABRT),
            _ => Reason::Signal(Signal::SIGILL),
        };
        self.stop = Some(stop);
        Some(reason)
    }

    fn watched(&self, access: &Access) -> Option<Reason> {
        let end = access.address.saturating_add(access.bytes().len() as u64);
        let ignored = if access.is_store {
            WatchKind::Read
        } else {
            WatchKind::Write
        };
        let mut hits = self.watchpoints.iter().filter(|(_, kind)| *kind != ignored);
        let (range, kind) = hits.find(|(it, _)| it.start < end && access.address < it.end)?;
        Some(Reason::Watch {
            tid: (),
            kind: *kind,
            addr: range.start.max(access.address),
        })
    }

    /// Turns a register's bytes from low first to the target's order, or back.
    fn reorder(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        if self.process.emulator.isa().forms().big_endian {
            bytes.reverse();
        }
        bytes
    }

    fn read(&self, shown: &Shown<'_>) -> Vec<u8> {
        self.reorder(shown.read(&self.process.emulator))
    }

    fn write(&mut self, shown: Shown<'_>, bytes: &[u8]) {
        if bytes != self.read(&shown) {
            let bytes = self.reorder(bytes.to_vec());
            shown.write(&mut self.process.emulator, &bytes);
        }
    }

    /// How many of the `size` bytes at `address` the program can read or run.
    fn mapped(&self, address: u64, size: usize) -> usize {
        let memory = self.process.emulator.memory();
        let has = |at, rights| memory.bytes(at, 1, rights).is_ok();
        let addresses = (address..=u64::MAX).take(size);
        addresses
            .take_while(|&it| has(it, Rights::READ) || has(it, Rights::EXECUTE))
            .count()
    }
}

impl Target for Debuggee<'_, '_> {
    type Arch = AnyArchitecture;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, AnyArchitecture, Infallible> {
        BaseOps::SingleThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<breakpoints::BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_section_offsets(&mut self) -> Option<offsets::SectionOffsetsOps<'_, Self>> {
        Some(self)
    }

    fn support_target_description_xml_override(
        &mut self,
    ) -> Option<xml::TargetDescriptionXmlOverrideOps<'_, Self>> {
        Some(self)
    }
}

impl thread::SingleThreadBase for Debuggee<'_, '_> {
    fn read_registers(&mut self, all: &mut AllRegisters) -> TargetResult<(), Self> {
        all.bytes = self.registers.iter().flat_map(|it| self.read(it)).collect();
        all.pc = self.process.emulator.pc();
        Ok(())
    }

    fn write_registers(&mut self, all: &AllRegisters) -> TargetResult<(), Self> {
        let mut rest = &all.bytes[..];
        if rest.len() != self.registers.iter().map(|it| it.size).sum() {
            return Err(TargetError::NonFatal);
        }
        for shown in self.registers.clone() {
            let bytes;
            (bytes, rest) = rest.split_at(shown.size);
            self.write(shown, bytes);
        }
        Ok(())
    }

    fn read_addrs(&mut self, address: u64, bytes: &mut [u8]) -> TargetResult<usize, Self> {
        let (size, memory) = (
            self.mapped(address, bytes.len()),
            self.process.emulator.memory(),
        );
        let found = memory.bytes(address, size as u64, Rights::NONE).ok();
        bytes[..size].copy_from_slice(found.filter(|_| size > 0).ok_or(())?);
        Ok(size)
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8]) -> TargetResult<(), Self> {
        if self.mapped(address, bytes.len()) < bytes.len() {
            return Err(TargetError::NonFatal);
        }
        let memory = self.process.emulator.memory_mut();
        if let Ok(found) = memory.bytes_mut(address, bytes.len() as u64, Rights::NONE) {
            found.copy_from_slice(bytes);
        }
        Ok(())
    }

    fn support_single_register_access(
        &mut self,
    ) -> Option<one::SingleRegisterAccessOps<'_, (), Self>> {
        Some(self)
    }

    fn support_resume(&mut self) -> Option<thread::SingleThreadResumeOps<'_, Self>> {
        Some(self)
    }
}

impl one::SingleRegisterAccess<()> for Debuggee<'_, '_> {
    fn read_register(
        &mut self,
        (): (),
        RegisterNumber(number): RegisterNumber,
        room: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let bytes = self.read(self.registers.get(number).ok_or(())?);
        room.get_mut(..bytes.len())
            .ok_or(())?
            .copy_from_slice(&bytes);
        Ok(bytes.len())
    }

    fn write_register(
        &mut self,
        (): (),
        RegisterNumber(number): RegisterNumber,
        bytes: &[u8],
    ) -> TargetResult<(), Self> {
        let shown = self
            .registers
            .get(number)
            .filter(|it| it.size == bytes.len());
        self.write(*shown.ok_or(())?, bytes);
        Ok(())
    }
}

impl thread::SingleThreadResume for Debuggee<'_, '_> {
    fn resume(&mut self, signal: Option<Signal>) -> Result<(), Infallible> {
        self.resume_with(Order::Continue, signal)
    }

    fn support_single_step(&mut self) -> Option<thread::SingleThreadSingleStepOps<'_, Self>> {
        Some(self)
    }
}

impl thread::SingleThreadSingleStep for Debuggee<'_, '_> {
    fn step(&mut self, signal: Option<Signal>) -> Result<(), Infallible> {
        self.resume_with(Order::Step, signal)
    }
}

impl breakpoints::Breakpoints for Debuggee<'_, '_> {
    fn support_sw_breakpoint(&mut self) -> Option<breakpoints::SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<breakpoints::HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl breakpoints::SwBreakpoint for Debuggee<'_, '_> {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.push(address);
        self.process.set_breakpoint(address, true);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.retain(|&it| it != address);
        self.process.set_breakpoint(address, false);
        Ok(true)
    }
}

impl breakpoints::HwWatchpoint for Debuggee<'_, '_> {
    fn add_hw_watchpoint(
        &mut self,
        at: u64,
        size: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        self.watchpoints.push((at..at.saturating_add(size), kind));
        Ok(true)
    }

    fn remove_hw_watchpoint(
        &mut self,
        at: u64,
        size: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        self.watchpoints
            .retain(|it| *it != (at..at.saturating_add(size), kind));
        Ok(true)
    }
}

impl offsets::SectionOffsets for Debuggee<'_, '_> {
    fn get_section_offsets(&mut self) -> Result<offsets::Offsets<u64>, Infallible> {
        let offset = self.process.load_offset();
        Ok(offsets::Offsets::Sections {
            text: offset,
            data: offset,
            bss: Some(offset),
        })
    }
}

impl xml::TargetDescriptionXmlOverride for Debuggee<'_, '_> {
    fn target_description_xml(
        &self,
        _: &[u8],
        offset: u64,
        length: usize,
        room: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let rest = self
            .description
            .as_bytes()
            .get(offset as usize..)
            .unwrap_or_default();
        let size = rest.len().min(length).min(room.len());
        room[..size].copy_from_slice(&rest[..size]);
        Ok(size)
    }
}
