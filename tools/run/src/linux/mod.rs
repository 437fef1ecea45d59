//! Runs a program as a Linux process with one thread.
//!
//! The program gets its arguments, three streams, the clock, random bytes, and the files under the
//! folders that its [`Setup`] lists. It gets nothing else of the host. The calls have the numbers
//! and layouts that all of Linux's newer architectures share; the description's `linux` record
//! names their registers.

mod call;
mod descriptors;
mod files;
mod folders;
mod kernel;
mod load;
mod mappings;
mod platform;
mod signals;
mod status;
mod time;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::emulator::{Emulator, Step};
use crate::stop::Stop;
use kernel::Kernel;
pub use load::LoadError;

/// What a program gets from its host. By default, that is nothing but memory.
pub struct Setup<'a> {
    /// Its arguments, starting with its own name.
    pub arguments: Vec<Vec<u8>>,
    /// The folders whose files it may read and write, under the paths that they have on the host.
    /// If there are any, it starts in the host's working folder.
    pub folders: Vec<PathBuf>,
    /// The most bytes of memory that it may have, its code and stack included.
    pub memory: u64,
    /// The program's standard input.
    pub input: Box<dyn Read + 'a>,
    /// The program's standard output.
    pub output: Box<dyn Write + 'a>,
    /// The program's standard error.
    pub errors: Box<dyn Write + 'a>,
    /// Whether it should take each of those three for a terminal.
    pub terminals: [bool; 3],
}

impl Default for Setup<'_> {
    fn default() -> Self {
        Self {
            arguments: Vec::new(),
            folders: Vec::new(),
            memory: 1 << 30,
            input: Box::new(io::empty()),
            output: Box::new(io::sink()),
            errors: Box::new(io::sink()),
            terminals: [false; 3],
        }
    }
}

/// A loaded program: an emulator, and the Linux that serves it.
pub struct Process<'a> {
    /// The processor and its memory.
    pub emulator: Emulator<'a>,
    kernel: Kernel<'a>,
    /// The address at which the run ends.
    end: Option<u64>,
    load_offset: u64,
}

impl Process<'_> {
    /// Runs as [`Emulator::run`] does.
    pub fn run(&mut self, limit: u64) -> Stop {
        let stop = self.emulator.run(&mut self.kernel, limit);
        self.explain(stop)
    }

    /// Runs one instruction or packet, as [`Emulator::step`] does.
    pub fn step(&mut self) -> Result<Step, Stop> {
        if self.end == Some(self.emulator.pc()) {
            return Err(Stop::Exited(0));
        }
        let step = self.emulator.step(&mut self.kernel);
        step.map_err(|stop| self.explain(stop))
    }

    /// Makes the program end with status 0 when it reaches `address`, and at no other address.
    pub fn end_at(&mut self, address: Option<u64>) {
        if let Some(old) = std::mem::replace(&mut self.end, address) {
            self.emulator.set_breakpoint(old, false);
        }
        if let Some(address) = address {
            self.emulator.set_breakpoint(address, true);
        }
    }

    /// Sets or removes a breakpoint, and leaves the program's end as it is.
    pub fn set_breakpoint(&mut self, address: u64, is_set: bool) {
        let is_set = is_set || self.end == Some(address);
        self.emulator.set_breakpoint(address, is_set);
    }

    /// What was added to the addresses of a position-independent executable.
    pub fn load_offset(&self) -> u64 {
        self.load_offset
    }

    /// The signal that killed the program, such as 6 for `abort`.
    pub fn fatal_signal(&self) -> Option<u8> {
        self.kernel.signals.fatal
    }

    /// The numbers of the system calls that the program made, and that failed with `ENOSYS`
    /// because nothing serves them. Only the first 64 are kept.
    pub fn unserved_calls(&self) -> &[u64] {
        &self.kernel.unserved
    }

    /// The last path that the program could not open because it is outside [`Setup::folders`].
    pub fn refused_path(&self) -> Option<&Path> {
        self.kernel.files.refused.as_deref()
    }

    /// Turns the stops that are ways to end into [`Stop::Exited`].
    fn explain(&mut self, stop: Stop) -> Stop {
        match (self.kernel.exit_status.take(), stop) {
            (Some(status), _) => {
                self.emulator.count_last_packet();
                Stop::Exited(status.into())
            }
            (_, Stop::Breakpoint | Stop::Limit) if self.end == Some(self.emulator.pc()) => {
                Stop::Exited(0)
            }
            (_, stop) => stop,
        }
    }
}
