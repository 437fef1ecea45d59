//! Lets a debugger drive a [`Process`] over GDB's remote protocol.
//!
//! The debugger learns the registers from a target description, which is made from the `gdb`
//! records. So one architecture of gdbstub, whose registers are plain bytes, serves every target.

use std::convert::Infallible;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::mpsc::{self, TryRecvError};

use gdbstub::common::Signal;
use gdbstub::stub::state_machine::GdbStubStateMachine as State;
use gdbstub::stub::{DisconnectReason, GdbStub, SingleThreadStopReason};
use gdbstub::target::ext::base::{BaseOps, single_register_access as one, singlethread as thread};
use gdbstub::target::ext::breakpoints::{self, WatchKind};
use gdbstub::target::ext::{section_offsets as offsets, target_description_xml_override as xml};
use gdbstub::target::{Target, TargetError, TargetResult};
use gdbstub::{arch, conn};

use crate::linux::Process;
use crate::view::{self, Group, Shown};
use crate::{Access, Rights, Stop};

/// How many instructions run between looks for an interrupt.
const SLICE: u64 = 1 << 20;

type Reason = SingleThreadStopReason<u64>;

/// How a debugger's session ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The program exited, or the debugger let it die of this stop.
    Stopped(Stop),
    /// The debugger left, and the program may run on.
    Detached,
    /// The debugger killed the program.
    Killed,
}

/// Serves a debugger whose bytes come from `input`, until its session ends.
///
/// A thread reads `input`, so that the debugger can interrupt the program. It ends when `input`
/// does.
pub fn serve(
    process: &mut Process<'_>,
    input: impl Read + Send + 'static,
    output: impl Write,
) -> io::Result<Ending> {
    let (sender, received) = mpsc::sync_channel(1 << 12);
    let mut bytes = BufReader::new(input).bytes().map_while(Result::ok);
    std::thread::spawn(move || bytes.try_for_each(|byte| sender.send(byte)));
    let closed = || io::Error::other("the debugger closed the connection");
    let failed = |error: &dyn std::fmt::Display| io::Error::other(error.to_string());

    let mut debuggee = Debuggee::new(process);
    // One packet may set all the registers, with two digits for each byte.
    let all: usize = debuggee.registers.iter().map(|it| it.size).sum();
    let stub = GdbStub::builder(Replies(BufWriter::new(output)));
    let stub = stub.packet_buffer_size(2 * all + 4096).build();
    let mut next = stub
        .map_err(|it| failed(&it))?
        .run_state_machine(&mut debuggee);
    loop {
        next = match next.map_err(|it| failed(&it))? {
            State::Idle(stub) => {
                let byte = received.recv().map_err(|_| closed())?;
                stub.incoming_data(&mut debuggee, byte)
            }
            State::Running(mut stub) => {
                stub.borrow_conn().0.flush()?;
                loop {
                    if let Some(reason) = debuggee.advance() {
                        break stub.report_stop(&mut debuggee, reason);
                    }
                    match received.try_recv() {
                        Ok(byte) => break stub.incoming_data(&mut debuggee, byte),
                        Err(TryRecvError::Empty) => {}
                        Err(TryRecvError::Disconnected) => return Err(closed()),
                    }
                }
            }
            State::CtrlCInterrupt(stub) => {
                stub.interrupt_handled(&mut debuggee, Some(Reason::Signal(Signal::SIGINT)))
            }
            State::Disconnected(mut stub) => {
                // A debugger that kills the program may have gone already.
                _ = stub.borrow_conn().0.flush();
                return Ok(match (stub.get_reason(), debuggee.stop) {
                    (DisconnectReason::Disconnect, _) => Ending::Detached,
                    (DisconnectReason::Kill, _) | (_, None) => Ending::Killed,
                    (_, Some(stop)) => Ending::Stopped(stop),
                });
            }
        };
    }
}

struct Replies<W: Write>(BufWriter<W>);

impl<W: Write> conn::Connection for Replies<W> {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.0.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// What the debugger has asked the program to do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Step,
    Continue,
    /// To take the signal of its last stop, which kills it.
    Die(Signal),
}

struct Debuggee<'p, 'a> {
    process: &'p mut Process<'a>,
    registers: Vec<Shown<'a>>,
    description: String,
    breakpoints: Vec<u64>,
    watchpoints: Vec<(Range<u64>, WatchKind)>,
    order: Order,
    /// Why the program last stopped, unless the debugger asked for the stop.
    stop: Option<Stop>,
}

impl<'p, 'a> Debuggee<'p, 'a> {
    fn new(process: &'p mut Process<'a>) -> Self {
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
    fn advance(&mut self) -> Option<Reason> {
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

/// The target description, in GDB's XML.
fn describe(groups: &[Group<'_>]) -> String {
    let escaped = |text: &str| {
        let safe = |it: char| it.is_ascii_alphanumeric() || "._-:".contains(it);
        let escape = |it| {
            if safe(it) {
                it.into()
            } else {
                format!("&#{};", u32::from(it))
            }
        };
        text.chars().map(escape).collect::<String>()
    };
    let mut xml = String::from("<?xml version=\"1.0\"?>\n<target version=\"1.0\">\n");
    if let Some(architecture) = groups.iter().find_map(|it| it.architecture) {
        xml += &format!("<architecture>{}</architecture>\n", escaped(architecture));
    }
    for group in groups {
        let (mut vectors, mut registers) = (Vec::new(), String::new());
        for Shown {
            name,
            register,
            size,
        } in &group.registers
        {
            let kind = match size {
                _ if register.is_none() => "code_ptr".to_owned(),
                4 if group.float => "ieee_single".to_owned(),
                8 if group.float => "ieee_double".to_owned(),
                1 | 2 | 4 | 8 => "int".to_owned(),
                _ => {
                    let vector =
                        format!("<vector id=\"b{size}\" type=\"uint8\" count=\"{size}\"/>");
                    vectors.extend((!vectors.contains(&vector)).then_some(vector));
                    format!("b{size}")
                }
            };
            let (name, bits) = (escaped(name), 8 * size);
            registers += &format!("<reg name=\"{name}\" bitsize=\"{bits}\" type=\"{kind}\"/>\n");
        }
        let (feature, vectors) = (escaped(group.feature), vectors.concat());
        xml += &format!("<feature name=\"{feature}\">{vectors}\n{registers}</feature>\n");
    }
    xml + "</target>\n"
}

enum AnyArchitecture {}

impl arch::Arch for AnyArchitecture {
    type Usize = u64;
    type Registers = AllRegisters;
    type BreakpointKind = usize;
    type RegId = RegisterNumber;
}

/// The bytes of all registers, as the protocol has them.
#[derive(Clone, Debug, Default, PartialEq)]
struct AllRegisters {
    bytes: Vec<u8>,
    pc: u64,
}

impl arch::Registers for AllRegisters {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.pc
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.bytes.iter().copied().map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        self.bytes = bytes.to_vec();
        Ok(())
    }
}

#[derive(Debug)]
struct RegisterNumber(usize);

impl arch::RegId for RegisterNumber {
    fn from_raw_id(number: usize) -> Option<(Self, Option<NonZeroUsize>)> {
        Some((Self(number), None))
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
