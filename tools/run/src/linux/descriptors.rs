//! File descriptors, and the calls that take one.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::rc::Rc;

use super::call::{Call, EBADF, EINVAL, EISDIR, EMFILE, ENOTTY, ESPIPE, Result};
use super::platform::{self, Lock, Locking};

/// How many descriptors a program may have.
pub const MAX_DESCRIPTORS: u32 = 1024;
/// The most buffers of one `readv` or `writev`.
const MAX_BUFFERS: u64 = 1024;

pub const O_ACCMODE: u64 = 3;
pub const O_RDONLY: u64 = 0;
pub const O_WRONLY: u64 = 1;
pub const O_APPEND: u64 = 0o2000;
const O_NONBLOCK: u64 = 0o4000;
pub const O_CLOEXEC: u64 = 0o2_000_000;

/// What a descriptor stands for.
pub enum Resource<'a> {
    Input(Box<dyn Read + 'a>),
    Output(Box<dyn Write + 'a>),
    File(File),
    Folder {
        file: File,
        /// The program's absolute path for it.
        path: PathBuf,
        /// Its entries as `getdents64` gives them, once that has been called.
        entries: Vec<Vec<u8>>,
        /// How many of those the program has read.
        position: usize,
    },
}

/// What a descriptor shares with its duplicates.
pub struct Open<'a> {
    pub resource: Resource<'a>,
    /// The flags of `open`.
    pub flags: u64,
    pub is_terminal: bool,
}

impl Open<'_> {
    /// The host's file or folder. A stream has none.
    pub fn file(&self) -> Option<&File> {
        match &self.resource {
            Resource::File(file) | Resource::Folder { file, .. } => Some(file),
            Resource::Input(_) | Resource::Output(_) => None,
        }
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize> {
        match &mut self.resource {
            _ if self.flags & O_ACCMODE == O_WRONLY => Err(EBADF),
            _ if bytes.is_empty() => Ok(0),
            Resource::Input(input) => Ok(input.read(bytes)?),
            Resource::File(file) => Ok(file.read(bytes)?),
            _ => Err(EISDIR),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        match &mut self.resource {
            _ if self.flags & O_ACCMODE == O_RDONLY => Err(EBADF),
            Resource::Output(output) => Ok(output.write_all(bytes).map(|()| bytes.len())?),
            Resource::File(file) => Ok(file.write(bytes)?),
            _ => Err(EBADF),
        }
    }

    fn seek(&mut self, to: SeekFrom) -> Result {
        match (&mut self.resource, to) {
            (Resource::File(file), _) => Ok(file.seek(to)?),
            (Resource::Folder { position, .. }, SeekFrom::Start(to)) => {
                *position = usize::try_from(to).map_err(|_| EINVAL)?;
                Ok(to)
            }
            (Resource::Folder { position, .. }, SeekFrom::Current(0)) => Ok(*position as u64),
            (Resource::Folder { .. }, _) => Err(EINVAL),
            _ => Err(ESPIPE),
        }
    }

    /// Does `work` at `offset`, if one is given, and then goes back.
    pub fn at<T>(
        &mut self,
        offset: Option<u64>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let Some(offset) = offset else {
            return work(self);
        };
        let before = self.seek(SeekFrom::Current(0))?;
        self.seek(SeekFrom::Start(offset))?;
        let result = work(self);
        self.seek(SeekFrom::Start(before))?;
        result
    }

    /// Reads until `bytes` is full or the file ends.
    pub fn fill(&mut self, mut bytes: &mut [u8]) -> Result<()> {
        while let count @ 1.. = self.read(bytes)? {
            bytes = &mut bytes[count..];
        }
        Ok(())
    }
}

struct Descriptor<'a> {
    open: Rc<RefCell<Open<'a>>>,
    /// `FD_CLOEXEC`, which a program can only set and read back.
    closes_on_exec: bool,
}

/// The open descriptors, by number.
#[derive(Default)]
pub struct Descriptors<'a>(BTreeMap<u32, Descriptor<'a>>);

/// Which way bytes move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

impl<'a> Descriptors<'a> {
    /// Gives `open` the lowest free number.
    pub fn add(&mut self, open: Open<'a>) -> Result {
        let closes_on_exec = open.flags & O_CLOEXEC != 0;
        self.add_from(0, Rc::new(RefCell::new(open)), closes_on_exec)
    }

    /// The lowest free number from `least` on.
    pub fn free_number(&self, least: u32) -> Result<u32> {
        let mut numbers = least..MAX_DESCRIPTORS;
        numbers.find(|it| !self.0.contains_key(it)).ok_or(EMFILE)
    }

    fn add_from(
        &mut self,
        least: u32,
        open: Rc<RefCell<Open<'a>>>,
        closes_on_exec: bool,
    ) -> Result {
        let number = self.free_number(least)?;
        let descriptor = Descriptor {
            open,
            closes_on_exec,
        };
        self.0.insert(number, descriptor);
        Ok(number.into())
    }

    pub fn get(&self, number: u64) -> Result<RefMut<'_, Open<'a>>> {
        Ok(self.0.get(&(number as u32)).ok_or(EBADF)?.open.borrow_mut())
    }

    /// Does `work` with the host's file for `number`, and gives the result 0.
    pub fn with_file(
        &self,
        number: u64,
        work: impl FnOnce(&File) -> std::io::Result<()>,
    ) -> Result {
        work(self.get(number)?.file().ok_or(EINVAL)?)?;
        Ok(0)
    }

    pub fn close(&mut self, number: u64) -> Result {
        self.0.remove(&(number as u32)).map(|_| 0).ok_or(EBADF)
    }

    pub fn duplicate(&mut self, number: u64, least: u32, closes_on_exec: bool) -> Result {
        let open = Rc::clone(&self.0.get(&(number as u32)).ok_or(EBADF)?.open);
        self.add_from(least, open, closes_on_exec)
    }

    pub fn dup3(&mut self, old: u64, new: u32, flags: u64) -> Result {
        if old as u32 == new || flags & !O_CLOEXEC != 0 {
            return Err(EINVAL);
        } else if new >= MAX_DESCRIPTORS || self.get(old).is_err() {
            return Err(EBADF);
        }
        self.0.remove(&new);
        self.duplicate(old, new, flags != 0)
    }

    /// `read`, `write`, and with an `offset`, `pread64` and `pwrite64`.
    pub fn transfer(&self, call: &mut Call<'_>, way: Direction, offset: Option<u64>) -> Result {
        let [number, address, size, ..] = call.arguments;
        let mut open = self.get(number)?;
        open.at(offset, |open| transfer(open, call, way, &[[address, size]]))
    }

    /// `readv` and `writev`.
    pub fn transfer_list(&self, call: &mut Call<'_>, way: Direction) -> Result {
        let ([number, list, count, ..], word) = (call.arguments, call.model.word);
        if count > MAX_BUFFERS {
            return Err(EINVAL);
        }
        let buffer = |index| call.get(list.wrapping_add(index * 2 * word as u64), [word; 2]);
        let buffers = (0..count).map(buffer).collect::<Result<Vec<_>>>()?;
        transfer(&mut *self.get(number)?, call, way, &buffers)
    }

    /// `lseek`, or for a 32-bit program, `llseek`.
    pub fn seek(&self, call: &mut Call<'_>) -> Result {
        let (offset, whence, result) = match (call.model.word, call.arguments) {
            (4, [_, high, low, result, whence, _]) => (high << 32 | low, whence, Some(result)),
            (_, [_, offset, whence, ..]) => (offset, whence, None),
        };
        let position = self.get(call.arguments[0])?.seek(match whence as u32 {
            0 => SeekFrom::Start(offset),
            1 => SeekFrom::Current(offset as i64),
            2 => SeekFrom::End(offset as i64),
            _ => return Err(EINVAL),
        })?;
        result.map_or(Ok(position), |it| call.put(it, [(8, position)]))
    }

    pub fn fcntl(&mut self, call: &mut Call<'_>) -> Result {
        const LOCKING: [Locking; 3] = [Locking::Test, Locking::Try, Locking::Wait];
        let [number, command, value, ..] = call.arguments;
        let descriptor = self.0.get_mut(&(number as u32)).ok_or(EBADF)?;
        let flags = descriptor.open.borrow().flags;
        match command as u32 as usize {
            // F_DUPFD and F_DUPFD_CLOEXEC
            0 | 1030 if value as u32 >= MAX_DESCRIPTORS => Err(EINVAL),
            command @ (0 | 1030) => self.duplicate(number, value as u32, command != 0),
            // F_GETFD and F_SETFD
            1 => Ok(descriptor.closes_on_exec.into()),
            2 => {
                descriptor.closes_on_exec = value & 1 == 1;
                Ok(0)
            }
            // F_GETFL, and an F_SETFL that changes nothing
            3 => Ok(flags & (O_ACCMODE | O_APPEND | O_NONBLOCK)),
            4 if (value ^ flags) & (O_APPEND | O_NONBLOCK) == 0 => Ok(0),
            // F_GETLK, F_SETLK and F_SETLKW; then the same with 64-bit offsets
            command @ 5..=7 => self.lock(call, LOCKING[command - 5], call.model.word),
            command @ 12..=14 if call.model.word == 4 => self.lock(call, LOCKING[command - 12], 8),
            _ => Err(EINVAL),
        }
    }

    /// Locks on the host, so that other processes see it. The offsets have `size` bytes.
    fn lock(&self, call: &mut Call<'_>, action: Locking, size: usize) -> Result {
        let [number, _, address, ..] = call.arguments;
        let sizes = [2, 2, size - 4, size, size, 4];
        let [kind @ 0..=2, whence, _, start, length, _] = call.get(address, sizes)? else {
            return Err(EINVAL);
        };
        let signed = |it: u64| {
            if size == 4 {
                (it as i32).into()
            } else {
                it as i64
            }
        };
        let asked = Lock {
            kind: kind as usize,
            whence: whence as i16,
            start: signed(start),
            length: signed(length),
        };
        let found = platform::lock(self.get(number)?.file().ok_or(EBADF)?, action, asked)?;
        if action != Locking::Test {
            return Ok(0);
        }
        let (kind, whence) = (found.kind as i64, found.whence.into());
        let values = [kind, whence, 0, found.start, found.length, 0].map(|it| it as u64);
        call.put(address, sizes.into_iter().zip(values))
    }

    /// Answers the two questions by which C libraries tell a terminal.
    pub fn ioctl(&self, call: &mut Call<'_>) -> Result {
        const TCGETS: u32 = 0x5401;
        const TIOCGWINSZ: u32 = 0x5413;
        const ISIG_ICANON_ECHO: u64 = 0o13;
        let [number, request, address, ..] = call.arguments;
        match (self.get(number)?.is_terminal, request as u32) {
            (true, TCGETS) => call.put(address, [(12, 0), (4, ISIG_ICANON_ECHO), (20, 0)]),
            // Zeros say that the size is not known.
            (true, TIOCGWINSZ) => call.put(address, [(8, 0)]),
            _ => Err(ENOTTY),
        }
    }

    /// `ppoll` without its waiting. Every open descriptor counts as ready, and its reads block.
    pub fn poll(&self, call: &mut Call<'_>) -> Result {
        const POLLIN_POLLOUT: u64 = 5;
        const POLLNVAL: u64 = 0x20;
        let [list, count, ..] = call.arguments;
        if count > MAX_DESCRIPTORS.into() {
            return Err(EINVAL);
        }
        let mut ready = 0;
        for address in (0..count).map(|index| list.wrapping_add(8 * index)) {
            let [number, wanted] = call.get(address, [4, 2])?;
            let events = match self.get(number) {
                _ if (number as i32) < 0 => 0,
                Ok(_) => wanted & POLLIN_POLLOUT,
                Err(_) => POLLNVAL,
            };
            call.put(address + 6, [(2, events)])?;
            ready += u64::from(events != 0);
        }
        Ok(ready)
    }
}

/// Moves the bytes of `buffers`, each an address and a size, and gives how many moved.
fn transfer(
    open: &mut Open<'_>,
    call: &mut Call<'_>,
    way: Direction,
    buffers: &[[u64; 2]],
) -> Result {
    let mut total = 0;
    for &[address, size] in buffers {
        let moved = match way {
            Direction::Read => call.bytes_mut(address, size).and_then(|it| open.read(it)),
            Direction::Write => call.bytes(address, size).and_then(|it| open.write(it)),
        };
        let moved = match moved {
            Err(error) if total == 0 => return Err(error),
            moved => moved.unwrap_or(0) as u64,
        };
        total += moved;
        // A second read of a stream could wait for input that the program does not need yet.
        if moved < size || total > 0 && matches!(open.resource, Resource::Input(_)) {
            break;
        }
    }
    if let Resource::Output(output) = &mut open.resource {
        output.flush()?;
    }
    Ok(total)
}
