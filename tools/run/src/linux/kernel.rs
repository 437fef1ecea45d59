//! Takes each system call to the code that serves it.

use std::path::Path;

use isagen_runtime::Isa;
use isagen_runtime::tables::system::LinuxRow;

use super::call::{Call, DataModel, EINVAL, EIO, ENOSYS, EPERM, EPIPE, ESRCH, Failure, Result};
use super::descriptors::Direction::{Read, Write};
use super::descriptors::MAX_DESCRIPTORS;
use super::files::{AT_FDCWD, Files, PERMISSIONS};
use super::mappings::Mappings;
use super::platform;
use super::signals::{SIGPIPE, Signals};
use super::time::Clocks;
use crate::emulator::Emulator;
use crate::emulator::host::Host;
use crate::stop::Stop;

/// The number of the program's user and group.
pub const USER: u64 = 1000;
/// The number of its process and of its thread.
const PROCESS: u64 = 2;
/// How many numbers of unserved calls are remembered.
const MAX_UNSERVED: usize = 64;

macro_rules! numbers {
    ($($name:ident = $number:literal),* $(,)?) => { $(const $name: u64 = $number;)* };
}

numbers! {
    GETCWD = 17, DUP = 23, DUP3 = 24, FCNTL = 25, IOCTL = 29, MKDIRAT = 34, UNLINKAT = 35,
    RENAMEAT = 38, FTRUNCATE = 46, FACCESSAT = 48, CHDIR = 49, FCHDIR = 50, FCHMOD = 52,
    OPENAT = 56, CLOSE = 57, GETDENTS64 = 61, LSEEK = 62, READ = 63, WRITE = 64, READV = 65,
    WRITEV = 66, PREAD64 = 67, PWRITE64 = 68, PPOLL = 73, READLINKAT = 78, FSTATAT = 79, FSTAT = 80,
    FSYNC = 82, FDATASYNC = 83, EXIT = 93, EXIT_GROUP = 94, SET_TID_ADDRESS = 96, FUTEX = 98,
    SET_ROBUST_LIST = 99, NANOSLEEP = 101, CLOCK_GETTIME = 113, CLOCK_GETRES = 114,
    CLOCK_NANOSLEEP = 115, SCHED_GETAFFINITY = 123, SCHED_YIELD = 124, KILL = 129, TKILL = 130,
    TGKILL = 131, SIGALTSTACK = 132, RT_SIGACTION = 134, RT_SIGPROCMASK = 135, TIMES = 153,
    UNAME = 160, GETRUSAGE = 165, UMASK = 166, GETTIMEOFDAY = 169, GETPID = 172, GETPPID = 173,
    GETUID = 174, GETEUID = 175, GETGID = 176, GETEGID = 177, GETTID = 178, SYSINFO = 179,
    BRK = 214, MUNMAP = 215, MREMAP = 216, MMAP = 222, MPROTECT = 226, MADVISE = 233,
    PRLIMIT64 = 261, RENAMEAT2 = 276, GETRANDOM = 278, STATX = 291, RSEQ = 293,
    CLOCK_GETTIME64 = 403, CLOCK_GETRES_TIME64 = 406, CLOCK_NANOSLEEP_TIME64 = 407,
    PPOLL_TIME64 = 414, FUTEX_TIME64 = 422, FACCESSAT2 = 439,
}

/// The state that Linux keeps for a process.
pub struct Kernel<'a> {
    isa: Isa<'a>,
    pub files: Files<'a>,
    mappings: Mappings,
    pub signals: Signals,
    clocks: Clocks,
    /// The numbers of the calls that nothing serves, as the program first made them.
    pub unserved: Vec<u64>,
    /// The status from an `outside("exit")` that has just stopped the run.
    pub exit_status: Option<u8>,
}

impl Host for Kernel<'_> {
    fn system_call(&mut self, emulator: &mut Emulator<'_>) -> std::result::Result<(), Stop> {
        let Some(linux) = self.isa.target().behaviour_tables().linux else {
            let reason = "this is a system call, and the description has no `linux` record";
            return Err(Stop::Host(reason.to_owned()));
        };
        let model = DataModel::of(&self.isa);
        let word = |register| emulator.register(register) & u64::MAX >> (64 - 8 * model.word);
        let (number, arguments) = (word(linux.number), linux.arguments.map(word));
        let mut call = Call {
            memory: emulator.memory_mut(),
            model,
            arguments,
            even_pairs: linux.even_pairs,
        };
        let served = match self.serve(number, &mut call, &linux) {
            Err(error) if error == EPIPE => self.signals.raise(SIGPIPE).and(Err(error)),
            served => served,
        };
        let result = match served {
            Ok(value) => model.signed(value),
            Err(Failure::Errno(number)) => -i64::from(number),
            Err(Failure::Stop(stop)) => return Err(stop),
        };
        emulator.set_register(linux.result, result as u64);
        Ok(())
    }

    fn outside(&mut self, name: &str, values: &[u64], executed: u64) -> Option<u64> {
        if name == "exit" {
            self.exit_status = Some(values.first().map_or(0, |&it| it as u8));
            return None;
        }
        let tables = self.isa.target().behaviour_tables();
        let counter = tables.counters.iter().find(|it| {
            self.isa.cpu().satisfies(it.needs)
                && tables.string(it.outside as usize) == name
                && it.with.map(u64::from).as_slice() == values
        })?;
        let count = match counter.is_time {
            true => self.clocks.elapsed().as_nanos() as u64,
            false => executed,
        };
        Some(count >> counter.shift)
    }
}

impl<'a> Kernel<'a> {
    pub fn new(isa: Isa<'a>, files: Files<'a>, mappings: Mappings) -> Self {
        Self {
            isa,
            files,
            mappings,
            signals: Signals::new(),
            clocks: Clocks::new(),
            unserved: Vec::new(),
            exit_status: None,
        }
    }

    fn serve(&mut self, number: u64, call: &mut Call<'_>, linux: &LinuxRow) -> Result {
        let ([a, b, c, ..], word) = (call.arguments, call.model.word);
        // The calls from 403 on give a 32-bit program times of 64 bits.
        let time = if number >= CLOCK_GETTIME64 { 8 } else { word };
        let is = |own: Option<u32>| own.map(u64::from) == Some(number);
        match number {
            EXIT | EXIT_GROUP => Err(Failure::Stop(Stop::Exited((a & 0xff) as i32))),
            BRK => self.mappings.brk(call.memory, a),
            MMAP => self.mappings.mmap(call, &self.files.descriptors),
            MUNMAP => self.mappings.munmap(call.memory, a, b),
            MREMAP => self.mappings.mremap(call),
            MPROTECT => self.mappings.mprotect(call),
            MADVISE => self.mappings.madvise(call),
            CLOCK_GETTIME | CLOCK_GETTIME64 => self.clocks.clock_gettime(call, time),
            CLOCK_GETRES | CLOCK_GETRES_TIME64 => self.clocks.clock_getres(call, time),
            CLOCK_NANOSLEEP | CLOCK_NANOSLEEP_TIME64 => self.clocks.clock_nanosleep(call, time),
            NANOSLEEP => self.clocks.sleep(call, a, time, None),
            GETTIMEOFDAY => self.clocks.gettimeofday(call),
            TIMES => self.clocks.times(call),
            GETRUSAGE => self.clocks.getrusage(call),
            FUTEX | FUTEX_TIME64 => self.clocks.futex(call, time),
            PPOLL | PPOLL_TIME64 => match self.files.descriptors.poll(call)? {
                0 => self.clocks.time_out(call, c, time, None),
                ready => Ok(ready),
            },
            RT_SIGACTION => self.signals.sigaction(call),
            RT_SIGPROCMASK => self.signals.sigprocmask(call),
            SIGALTSTACK => self.signals.sigaltstack(call),
            KILL if a == 0 => self.signals.raise(b),
            KILL | TKILL if a == PROCESS => self.signals.raise(b),
            TGKILL if [a, b] == [PROCESS; 2] => self.signals.raise(c),
            KILL | TKILL | TGKILL => Err(ESRCH),
            GETPID | GETTID | SET_TID_ADDRESS => Ok(PROCESS),
            GETPPID => Ok(1),
            GETUID | GETEUID | GETGID | GETEGID => Ok(USER),
            // These matter only to other threads.
            SET_ROBUST_LIST | SCHED_YIELD => Ok(0),
            SCHED_GETAFFINITY if b < word as u64 => Err(EINVAL),
            SCHED_GETAFFINITY => call.put(c, [(word, 1)]).and(Ok(word as u64)),
            UNAME => self.uname(call),
            SYSINFO => self.sysinfo(call),
            PRLIMIT64 => self.prlimit64(call),
            GETRANDOM => getrandom::fill(call.bytes_mut(a, b)?)
                .or(Err(EIO))
                .and(Ok(b)),
            // The emulator notices every write to code.
            _ if is(linux.clear_cache) => Ok(0),
            // C libraries try these at start-up, and do without.
            _ if number == RSEQ || is(linux.probe_features) => Err(ENOSYS),
            _ => self.serve_files(number, call, linux),
        }
    }

    fn serve_files(&mut self, number: u64, call: &mut Call<'_>, linux: &LinuxRow) -> Result {
        let ([a, b, c, d, e, _], files) = (call.arguments, &mut self.files);
        let descriptors = &mut files.descriptors;
        match number {
            READ => descriptors.transfer(call, Read, None),
            WRITE => descriptors.transfer(call, Write, None),
            PREAD64 => descriptors.transfer(call, Read, Some(call.wide_argument(3))),
            PWRITE64 => descriptors.transfer(call, Write, Some(call.wide_argument(3))),
            READV => descriptors.transfer_list(call, Read),
            WRITEV => descriptors.transfer_list(call, Write),
            LSEEK => descriptors.seek(call),
            CLOSE => descriptors.close(a),
            DUP => descriptors.duplicate(a, 0, false),
            DUP3 => descriptors.dup3(a, b as u32, c),
            FCNTL => descriptors.fcntl(call),
            IOCTL => descriptors.ioctl(call),
            FTRUNCATE => descriptors.with_file(a, |it| it.set_len(call.wide_argument(1))),
            FSYNC => descriptors.with_file(a, |it| it.sync_all()),
            FDATASYNC => descriptors.with_file(a, |it| it.sync_data()),
            FCHMOD => descriptors.with_file(a, |it| platform::set_mode(it, b as u32 & PERMISSIONS)),
            FSTAT => files.status_of_descriptor(a)?.put_stat(call, b),
            FSTATAT => files.status(call, d)?.put_stat(call, c),
            STATX => files.status(call, c)?.put_statx(call, e),
            FACCESSAT => files.access(call, 0),
            FACCESSAT2 => files.access(call, d),
            OPENAT => files.openat(call, linux),
            READLINKAT => files.readlinkat(call),
            MKDIRAT => files.mkdirat(call),
            UNLINKAT => files.unlinkat(call),
            RENAMEAT2 if e != 0 => Err(EINVAL),
            RENAMEAT | RENAMEAT2 => files.renameat(call),
            GETDENTS64 => files.getdents64(call),
            GETCWD => files.getcwd(call),
            CHDIR => files.chdir(AT_FDCWD, &call.path(a)?),
            FCHDIR => files.chdir(a, Path::new(".")),
            UMASK => Ok(std::mem::replace(&mut files.umask, a as u32 & PERMISSIONS).into()),
            _ => {
                if !self.unserved.contains(&number) && self.unserved.len() < MAX_UNSERVED {
                    self.unserved.push(number);
                }
                Err(ENOSYS)
            }
        }
    }

    fn uname(&self, call: &mut Call<'_>) -> Result {
        let machine = self.isa.features().name;
        let names = ["Linux", "localhost", "6.1.0", "#1", machine, ""].map(|name| {
            let mut field = Vec::from_iter(name.bytes().take(64));
            field.resize(65, 0);
            field
        });
        call.memory.write(call.arguments[0], &names.concat())?;
        Ok(0)
    }

    /// Tells of a machine with no more memory than the program may have.
    fn sysinfo(&self, call: &mut Call<'_>) -> Result {
        const UNIT: u64 = 1024;
        let (word, window) = (call.model.word, call.memory.window());
        let (total, free) = (window.end - window.start, self.mappings.free_bytes());
        let load = [(word, self.clocks.elapsed().as_secs()), (3 * word, 0)];
        let memory = [(word, total / UNIT), (word, free / UNIT), (4 * word, 0)];
        let rest = [(2, 1), (3 * word - 2, 0), (4, UNIT), (20 - 2 * word, 0)];
        call.put(call.arguments[0], [&load[..], &memory, &rest].concat())
    }

    /// Gives the limits, which cannot be changed.
    fn prlimit64(&self, call: &mut Call<'_>) -> Result {
        let ([process, resource, new, old, ..], window) = (call.arguments, call.memory.window());
        let limit = match resource {
            _ if process != 0 && process != PROCESS => return Err(ESRCH),
            _ if new != 0 => return Err(EPERM),
            3 => self.mappings.stack_size,
            7 => MAX_DESCRIPTORS.into(),
            9 => window.end - window.start,
            0..16 => u64::MAX,
            _ => return Err(EINVAL),
        };
        call.put_if_asked(old, &[(8, limit); 2])
    }
}
