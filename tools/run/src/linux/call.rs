//! One system call: its arguments, the program's memory that they point to, and how it fails.

use std::io;
use std::path::PathBuf;

use isagen_runtime::Isa;

use super::platform;
use crate::memory::{Memory, MemoryError, Rights};
use crate::stop::Stop;

/// The longest path, with its final zero.
const MAX_PATH: u64 = 4096;

/// Why a call gives no result.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// The program gets this `errno`.
    Errno(u16),
    /// The run ends.
    Stop(Stop),
}

pub type Result<T = u64> = std::result::Result<T, Failure>;

macro_rules! errors {
    ($($name:ident = $number:literal),* $(,)?) => {
        $(pub const $name: Failure = Failure::Errno($number);)*
    };
}

errors! {
    EPERM = 1, ENOENT = 2, ESRCH = 3, EIO = 5, EBADF = 9, EAGAIN = 11, ENOMEM = 12, EACCES = 13,
    EFAULT = 14, EEXIST = 17, ENODEV = 19, ENOTDIR = 20, EISDIR = 21, EINVAL = 22, EMFILE = 24,
    ENOTTY = 25, ENOSPC = 28, ESPIPE = 29, EPIPE = 32, ERANGE = 34, ENAMETOOLONG = 36, ENOSYS = 38,
    ENOTEMPTY = 39, ETIMEDOUT = 110,
}

impl From<MemoryError> for Failure {
    fn from(_: MemoryError) -> Self {
        EFAULT
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Kind;
        match (error.raw_os_error(), error.kind()) {
            (Some(number), _) if cfg!(target_os = "linux") => Self::Errno(number as u16),
            (_, Kind::NotFound) => ENOENT,
            (_, Kind::PermissionDenied) => EACCES,
            (_, Kind::AlreadyExists) => EEXIST,
            (_, Kind::NotADirectory) => ENOTDIR,
            (_, Kind::IsADirectory) => EISDIR,
            (_, Kind::DirectoryNotEmpty) => ENOTEMPTY,
            (_, Kind::InvalidInput) => EINVAL,
            (_, Kind::WouldBlock) => EAGAIN,
            (_, Kind::StorageFull) => ENOSPC,
            (_, Kind::BrokenPipe) => EPIPE,
            _ => EIO,
        }
    }
}

/// How a program lays out numbers.
#[derive(Clone, Copy, Debug)]
pub struct DataModel {
    /// The bytes of a pointer or a `long`.
    pub word: usize,
    big_endian: bool,
}

/// A field of a structure: its size in bytes, and its value.
pub type Field = (usize, u64);

impl DataModel {
    pub fn of(isa: &Isa<'_>) -> Self {
        let is_wide = isa.cpu().wrap_address(u64::MAX) > u32::MAX.into();
        Self {
            word: if is_wide { 8 } else { 4 },
            big_endian: isa.forms().big_endian,
        }
    }

    /// A word with its sign extended.
    pub fn signed(self, word: u64) -> i64 {
        match self.word {
            4 => (word as i32).into(),
            _ => word as i64,
        }
    }

    /// The bytes of a structure. A field of more than 8 bytes has to be 0.
    pub fn encode(self, fields: impl IntoIterator<Item = Field>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (size, value) in fields {
            let start = bytes.len();
            bytes.extend(value.to_le_bytes());
            bytes.resize(start + size, 0);
            if self.big_endian {
                bytes[start..].reverse();
            }
        }
        bytes
    }

    fn decode(self, bytes: &[u8]) -> u64 {
        let add = |high: u64, &byte: &u8| high << 8 | u64::from(byte);
        match self.big_endian {
            true => bytes.iter().fold(0, add),
            false => bytes.iter().rfold(0, add),
        }
    }
}

/// A system call that is being served.
pub struct Call<'m> {
    pub memory: &'m mut Memory,
    pub model: DataModel,
    /// Each is a word, extended with zeros.
    pub arguments: [u64; 6],
    /// Whether a 64-bit argument that takes two registers starts at an even one.
    pub even_pairs: bool,
}

impl Call<'_> {
    /// The 64-bit argument that follows `before` others.
    pub fn wide_argument(&self, before: usize) -> u64 {
        if self.model.word == 8 {
            return self.arguments[before];
        }
        let first = before + usize::from(self.even_pairs && before % 2 == 1);
        let halves = [first, first + 1].map(|it| (4, self.arguments[it]));
        self.model.decode(&self.model.encode(halves))
    }

    /// Bytes that the program may read. An empty range may be anywhere.
    pub fn bytes(&self, address: u64, size: u64) -> Result<&[u8]> {
        match size {
            0 => Ok(&[]),
            _ => Ok(self.memory.bytes(address, size, Rights::READ)?),
        }
    }

    /// Bytes that the program may write. An empty range may be anywhere.
    pub fn bytes_mut(&mut self, address: u64, size: u64) -> Result<&mut [u8]> {
        match size {
            0 => Ok(&mut []),
            _ => Ok(self.memory.bytes_mut(address, size, Rights::WRITE)?),
        }
    }

    /// The fields of the structure at `address`, which have these sizes.
    pub fn get<const N: usize>(&self, address: u64, sizes: [usize; N]) -> Result<[u64; N]> {
        let mut rest = self.bytes(address, sizes.iter().sum::<usize>() as u64)?;
        Ok(sizes.map(|size| {
            let field;
            (field, rest) = rest.split_at(size);
            self.model.decode(field)
        }))
    }

    /// Writes a structure, and gives the result 0.
    pub fn put(&mut self, address: u64, fields: impl IntoIterator<Item = Field>) -> Result {
        self.memory.write(address, &self.model.encode(fields))?;
        Ok(0)
    }

    /// Does what [`Self::put`] does, unless `address` is null.
    pub fn put_if_asked(&mut self, address: u64, fields: &[Field]) -> Result {
        match address {
            0 => Ok(0),
            _ => self.put(address, fields.iter().copied()),
        }
    }

    /// The path in the C string at `address`.
    pub fn path(&self, address: u64) -> Result<PathBuf> {
        for length in 0..MAX_PATH {
            if self.bytes(address.wrapping_add(length), 1)? == [0] {
                return Ok(platform::path(self.bytes(address, length)?)?);
            }
        }
        Err(ENAMETOOLONG)
    }
}
