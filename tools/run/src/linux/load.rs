//! Puts an executable or raw code in memory.
//!
//! An executable's window of memory starts at its first segment. Above the segments come the heap,
//! the pages of `mmap`, a gap that catches the stack's overflow, and the stack.

use std::ops::Range;
use std::path::PathBuf;
use std::{fmt, io};

use isagen_runtime::Isa;
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, FileKind, elf};

use super::call::DataModel;
use super::files::Files;
use super::kernel::{Kernel, USER};
use super::mappings::{self, Mappings, PAGE};
use super::time::TICKS_PER_SECOND;
use super::{Process, Setup};
use crate::emulator::Emulator;
use crate::memory::{Memory, MemoryError, Rights};
use crate::stop::SetupError;

/// Where a position-independent executable is put.
const MOVABLE_BASE: u64 = 0x40_0000;
/// The stack's size, unless that is more than an eighth of the memory.
const STACK: u64 = 8 << 20;

/// Why a program cannot be started.
#[derive(Debug)]
#[non_exhaustive]
pub enum LoadError {
    /// The file is no static executable for this machine, for the reason given.
    Unsuitable(String),
    /// The program needs at least this many bytes of memory, which is more than it may have.
    TooLarge(u64),
    /// A folder that the program was to be given cannot be opened.
    Folder(PathBuf, io::Error),
    /// The host cannot give the memory.
    Memory(MemoryError),
    /// The target cannot be emulated.
    Setup(SetupError),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsuitable(reason) => f.write_str(reason),
            Self::TooLarge(size) => {
                let mebibytes = size.div_ceil(1 << 20);
                write!(f, "it needs at least {mebibytes} MiB of memory")
            }
            Self::Folder(path, error) => write!(f, "cannot open {}: {error}", path.display()),
            Self::Memory(error) => error.fmt(f),
            Self::Setup(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for LoadError {}

impl From<MemoryError> for LoadError {
    fn from(error: MemoryError) -> Self {
        Self::Memory(error)
    }
}

impl From<object::Error> for LoadError {
    fn from(error: object::Error) -> Self {
        damaged(error)
    }
}

fn damaged(detail: impl fmt::Display) -> LoadError {
    LoadError::Unsuitable(format!("the file is damaged or cut short: {detail}"))
}

fn unsuitable<T>(reason: impl Into<String>) -> Result<T, LoadError> {
    Err(LoadError::Unsuitable(reason.into()))
}

/// A part of an executable that is loaded.
struct Segment<'f> {
    address: u64,
    /// Its first bytes. Zeros follow.
    bytes: &'f [u8],
    /// The pages that it touches.
    pages: Range<u64>,
    rights: Rights,
}

/// What the loader needs of an executable. Its addresses have `offset` added.
struct Executable<'f> {
    offset: u64,
    entry: u64,
    /// In the order of their addresses.
    segments: Vec<Segment<'f>>,
    /// The address of the program headers, the size of one, and their number.
    headers: [u64; 3],
    stack_rights: Rights,
}

impl<'a> Process<'a> {
    /// Loads a static ELF executable, which may be position-independent. If the description has no
    /// `linux` record, the memory and the stack pointer are as for [raw code](Self::from_raw).
    pub fn from_elf(isa: Isa<'a>, file: &[u8], setup: Setup<'a>) -> Result<Self, LoadError> {
        let executable = match FileKind::parse(file) {
            Ok(FileKind::Elf32) => read::<elf::FileHeader32<Endianness>>(&isa, file)?,
            Ok(FileKind::Elf64) => read::<elf::FileHeader64<Endianness>>(&isa, file)?,
            _ => return unsuitable("this is not an ELF file"),
        };
        let pages = Vec::from_iter(executable.segments.iter().map(|it| it.pages.clone()));
        let (Some(first), Some(end)) = (pages.first(), pages.iter().map(|it| it.end).max()) else {
            return unsuitable("it has nothing to load");
        };
        let entry = executable.entry & !u64::from(isa.target().object_tables().function_bit);
        if isa.target().behaviour_tables().linux.is_none() {
            let segments = executable.segments.iter().map(|it| (it.address, it.bytes));
            let mut process = Self::bare(isa, first.start..end, segments, setup)?;
            process.emulator.set_pc(entry);
            return Ok(process);
        }
        let size = room(&isa, first.start, setup.memory) / PAGE * PAGE;
        let stack_size = STACK.min(size / 8 / PAGE * PAGE).max(4 * PAGE);
        let reserved = stack_size + (stack_size / 8).next_multiple_of(PAGE);
        let needed = (end - first.start).saturating_add(reserved);
        if end > first.start + room(&isa, first.start, u64::MAX).saturating_sub(reserved) {
            return unsuitable("its segments leave no room for a stack above them");
        } else if needed > size {
            return Err(LoadError::TooLarge(needed));
        }
        let (mut memory, top) = (Memory::new(first.start, size)?, first.start + size);
        for segment in &executable.segments {
            let (Range { start, end }, length) = (&segment.pages, segment.bytes.len() as u64);
            // A page that two segments share gets the rights of both.
            let shared = mappings::rights_at(&memory, *start);
            memory.map(*start, end - start, segment.rights)?;
            memory.map(*start, PAGE, segment.rights | shared)?;
            let bytes = memory.bytes_mut(segment.address, length, Rights::NONE)?;
            bytes.copy_from_slice(segment.bytes);
        }
        memory.map(top - stack_size, stack_size, executable.stack_rights)?;
        let stack = first_stack(&isa, &executable, &setup.arguments, top)?;
        if stack.len() as u64 > stack_size / 4 {
            return unsuitable("its arguments take more than a quarter of its stack");
        }
        let stack_pointer = top - stack.len() as u64;
        memory.write(stack_pointer, &stack)?;
        let mappings = Mappings::new(&pages, end..top - reserved, stack_size);
        let mut process = Self::new(isa, memory, mappings, setup, stack_pointer)?;
        process.emulator.set_pc(entry);
        process.load_offset = executable.offset;
        Ok(process)
    }

    /// Loads raw code at `base`. It starts at its first byte, and [ends](Self::end_at) after its
    /// last. All memory can be read, written and run, and the stack pointer starts at the top.
    /// The memory starts at 0, or at `base` if the code would otherwise not lie in its lower half.
    pub fn from_raw(
        isa: Isa<'a>,
        code: &[u8],
        base: u64,
        setup: Setup<'a>,
    ) -> Result<Self, LoadError> {
        let (length, all) = (code.len() as u64, room(&isa, 0, u64::MAX));
        let (address, base) = (base, isa.forms().cell.size(base));
        let Some(end) = base.checked_add(length).filter(|&end| end <= all) else {
            return unsuitable(format!(
                "at {address:#x}, it goes past the machine's last address"
            ));
        };
        let mut process = Self::bare(isa, base..end, [(base, code)], setup)?;
        process.emulator.set_pc(base);
        process.end_at((length < all).then(|| crate::offsets::wrap(&isa, end)));
        Ok(process)
    }

    /// A machine with no operating system, whose memory takes in `used` and has these `contents`.
    fn bare<'c>(
        isa: Isa<'a>,
        used: Range<u64>,
        contents: impl IntoIterator<Item = (u64, &'c [u8])>,
        setup: Setup<'a>,
    ) -> Result<Self, LoadError> {
        let all = room(&isa, 0, u64::MAX);
        let start = match all <= setup.memory || used.end <= setup.memory / 2 {
            true => 0,
            false => used.start - used.start % Memory::GRANULE,
        };
        let size = room(&isa, start, setup.memory);
        if used.end > all {
            return unsuitable("it goes past the machine's last address");
        } else if used.end - start > size {
            return Err(LoadError::TooLarge(used.end - start));
        }
        let mut memory = Memory::new(start, size)?;
        memory.map(start, size, Rights::ALL)?;
        for (address, bytes) in contents {
            memory.write(address, bytes)?;
        }
        let top = memory.window().end;
        Self::new(isa, memory, Mappings::default(), setup, top)
    }

    fn new(
        isa: Isa<'a>,
        memory: Memory,
        mappings: Mappings,
        setup: Setup<'a>,
        stack_pointer: u64,
    ) -> Result<Self, LoadError> {
        let mut emulator = Emulator::new(isa, memory).map_err(LoadError::Setup)?;
        if let Some(register) = isa.target().behaviour_tables().stack {
            let value = DataModel::of(&isa).signed(isa.forms().cell.count(stack_pointer));
            emulator.set_register(register, value as u64);
        }
        Ok(Self {
            emulator,
            kernel: Kernel::new(isa, Files::new(setup)?, mappings),
            end: None,
            load_offset: 0,
        })
    }
}

/// How many bytes there are from `start` to the end of the addresses, but at most `most`.
fn room(isa: &Isa<'_>, start: u64, most: u64) -> u64 {
    let last = crate::offsets::last(isa).min(u64::MAX - PAGE);
    (last + 1).saturating_sub(start).min(most)
}

/// Refuses a file that is not an executable for `isa`.
fn check_header<Elf: FileHeader>(isa: &Isa<'_>, header: &Elf) -> Result<(), LoadError> {
    let endian = header.endian()?;
    let (machine, wanted) = (
        header.e_machine(endian).0,
        isa.target().object_tables().machine,
    );
    let (bits, word) = (
        if header.is_class_64() { 64 } else { 32 },
        DataModel::of(isa).word,
    );
    match header.e_type(endian) {
        _ if wanted != 0 && machine != wanted => unsuitable(format!(
            "its code is for ELF machine {machine}, not for the target named"
        )),
        elf::ET_REL => unsuitable("this is an object file; link it first, with `-static`"),
        _ if header.is_big_endian() != isa.forms().big_endian => {
            unsuitable("its byte order is not the target's")
        }
        _ if bits != 8 * word => unsuitable(format!(
            "it is a {bits}-bit program, and the CPU has {}-bit addresses",
            8 * word
        )),
        elf::ET_EXEC | elf::ET_DYN => Ok(()),
        _ => unsuitable("this ELF file is not an executable"),
    }
}

/// Refuses a segment that asks for a dynamic linker.
fn check_static<Header: ProgramHeader>(
    segment: &Header,
    endian: Header::Endian,
    file: &[u8],
) -> Result<(), LoadError> {
    if let Some(linker) = segment.interpreter(endian, file)? {
        return unsuitable(format!(
            "it is dynamically linked, and needs {}; link it with `-static`",
            linker.escape_ascii()
        ));
    }
    let dynamic = segment.dynamic(endian, file)?.unwrap_or_default();
    match dynamic.iter().any(|it| it.d_tag(endian) == elf::DT_NEEDED) {
        true => unsuitable("it is dynamically linked to libraries; link it with `-static`"),
        false => Ok(()),
    }
}

fn read<'f, Elf: FileHeader>(isa: &Isa<'_>, file: &'f [u8]) -> Result<Executable<'f>, LoadError> {
    let header = Elf::parse(file)?;
    check_header(isa, header)?;
    let endian = header.endian()?;
    let table = header.program_headers(endian, file)?;
    table
        .iter()
        .try_for_each(|it| check_static(it, endian, file))?;
    let (is_movable, entry) = (
        header.e_type(endian) == elf::ET_DYN,
        header.e_entry(endian).into(),
    );
    if is_movable && entry == 0 {
        return unsuitable("this is a shared library, not an executable");
    }
    let offset = if is_movable { MOVABLE_BASE } else { 0 };
    let mut executable = Executable {
        offset,
        entry: offset.wrapping_add(entry),
        segments: Vec::new(),
        headers: [0, header.e_phentsize(endian).into(), table.len() as u64],
        stack_rights: Rights::READ | Rights::WRITE,
    };
    for (index, segment) in table.iter().enumerate() {
        // `PF_*` has the bits of `PROT_*` in the opposite order.
        let rights = mappings::rights((segment.p_flags(endian).0.reverse_bits() >> 29).into());
        let (kind, size) = (segment.p_type(endian), segment.p_memsz(endian).into());
        if kind == elf::PT_GNU_STACK {
            executable.stack_rights = executable.stack_rights | rights;
        } else if kind == elf::PT_LOAD && size > 0 {
            let wrong = || damaged(format_args!("segment {index} has an impossible size"));
            let bytes = segment.data(endian, file).ok();
            let bytes = bytes
                .filter(|it| it.len() as u64 <= size)
                .ok_or_else(wrong)?;
            let address = offset
                .checked_add(segment.p_vaddr(endian).into())
                .ok_or_else(wrong)?;
            let end = address
                .checked_add(size)
                .and_then(|it| it.checked_next_multiple_of(PAGE));
            let headers = header
                .e_phoff(endian)
                .into()
                .wrapping_sub(segment.file_range(endian).0);
            executable.segments.push(Segment {
                address,
                bytes,
                pages: address - address % PAGE..end.ok_or_else(wrong)?,
                rights,
            });
            if headers < bytes.len() as u64 {
                executable.headers[0] = address + headers;
            }
        }
    }
    executable.segments.sort_by_key(|it| it.address);
    let overlap = |pair: &[Segment<'_>]| pair[0].pages.end - PAGE > pair[1].pages.start;
    if executable.segments.windows(2).any(overlap) {
        return Err(damaged("two segments overlap"));
    }
    Ok(executable)
}

/// What a program finds on its stack, up to `top`: its arguments, an empty environment, and the
/// auxiliary vector.
fn first_stack(
    isa: &Isa<'_>,
    executable: &Executable<'_>,
    arguments: &[Vec<u8>],
    top: u64,
) -> Result<Vec<u8>, LoadError> {
    let mut data = vec![0; 16];
    if let Err(error) = getrandom::fill(&mut data) {
        return unsuitable(format!("the host gives no random bytes: {error}"));
    }
    let mut offsets = Vec::new();
    for argument in arguments {
        offsets.push(data.len() as u64);
        data.extend(argument.iter().chain(&[0]));
    }
    data.resize(data.len().next_multiple_of(16), 0);
    let start = top.wrapping_sub(data.len() as u64);
    let [headers, header_size, header_count] = executable.headers;
    let capabilities = isa.target().behaviour_tables().capabilities.iter();
    let capabilities = capabilities.filter(|it| isa.cpu().satisfies(it.needs));
    let capabilities = capabilities.map(|it| 1 << it.bit).sum();
    let auxiliary = [
        [3, headers],           // AT_PHDR
        [4, header_size],       // AT_PHENT
        [5, header_count],      // AT_PHNUM
        [6, PAGE],              // AT_PAGESZ
        [9, executable.entry],  // AT_ENTRY
        [11, USER],             // AT_UID
        [12, USER],             // AT_EUID
        [13, USER],             // AT_GID
        [14, USER],             // AT_EGID
        [16, capabilities],     // AT_HWCAP
        [17, TICKS_PER_SECOND], // AT_CLKTCK
        [23, 0],                // AT_SECURE
        [25, start],            // AT_RANDOM
        [0, 0],
    ];
    let mut words = vec![arguments.len() as u64];
    words.extend(offsets.iter().map(|it| start.wrapping_add(*it)));
    words.extend([0, 0].iter().chain(auxiliary.as_flattened()));
    let model = DataModel::of(isa);
    let mut stack = model.encode(words.into_iter().map(|it| (model.word, it)));
    stack.resize(stack.len().next_multiple_of(16), 0);
    Ok([stack, data].concat())
}
