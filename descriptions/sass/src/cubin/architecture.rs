//! What a cubin says about its architecture, and what depends on that.

use isagen_runtime::Isa;

use super::file::{self, Cubin, pack};
use super::records::{self, Record, Value};
pub use crate::roles::architecture;

/// CUDA 13.0.
pub const API_VERSION: u32 = 130;

/// The record in `.nv.compat` that is 1 for the `a` of `sm_90a`.
const SPECIFIC: u8 = 9;

/// The CPU that `cubin` is for.
pub fn cpu_name(cubin: &Cubin) -> String {
    let sections = cubin.sections.iter().filter(|it| it.kind == file::COMPAT);
    let mut records = sections.filter_map(|it| records::parse(&it.data)).flatten();
    let is_specific = records.any(|record| record == Record(SPECIFIC, Value::Byte(1)));
    // Before CUDA 13 the number stood in the low byte.
    let shift = if cubin.header.abi_version < 8 { 0 } else { 8 };
    let number = cubin.header.flags >> shift & 0xff;
    format!("sm_{number}{}", if is_specific { "a" } else { "" })
}

/// Where parameters start in constant bank 0.
pub fn first_parameter(architecture: u32) -> u32 {
    match architecture {
        ..90 => 0x160,
        90..100 => 0x210,
        100.. => 0x380,
    }
}

/// The shared memory that the system keeps for itself, at the start.
pub fn reserved_shared(architecture: u32) -> u32 {
    if architecture >= 90 { 0x400 } else { 0 }
}

/// How much of the reserved shared memory a cubin describes in a section of its own, if it has that
/// section.
pub fn reserved_section(architecture: u32) -> Option<u64> {
    match architecture {
        ..90 => None,
        90..100 => Some(0),
        100.. => Some(0x40),
    }
}

/// The most threads, and the most blocks, that one multiprocessor holds.
pub fn resident(architecture: u32) -> (u32, u32) {
    match architecture {
        86 => (1536, 16),
        89 | 120.. => (1536, 24),
        _ => (2048, 32),
    }
}

/// The attribute that asks the driver to work around faults of the hardware. ptxas gives it to
/// every kernel, whatever its code.
pub fn workaround(architecture: u32) -> Option<Record> {
    match architecture {
        ..89 => Some(Record(records::SW2861232_WAR, Value::Flag)),
        89 => None,
        90..120 => Some(Record::words(records::SW_WAR, [8])),
        120.. => Some(Record::words(records::SW_WAR, [0])),
    }
}

fn note(kind: u64, contents: &[u8]) -> Vec<u8> {
    let size = contents.len().next_multiple_of(4) as u64;
    let mut note = pack(&[(4, 12), (4, size), (4, kind)]);
    note.extend(b"NVIDIA Corp\0".iter().chain(contents));
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// The notes that name the tool and the architecture, and what the code asks of the driver.
pub fn notes(isa: &Isa) -> [Vec<u8>; 3] {
    let mut tool = pack(&[(4, 2), (4, 0), (4, 1), (4, 8), (4, 0), (4, 0)]);
    tool.extend(concat!("\0isagen\0", env!("CARGO_PKG_VERSION"), "\0").bytes());
    let number = architecture(isa).into();
    let target = pack(&[(2, 2), (2, number), (4, API_VERSION.into())]);
    let specific = crate::roles::is_specific(isa);
    let bytes = [(SPECIFIC, specific.into()), (2, 1), (5, 5), (3, 0), (6, 1)];
    let mut records = Vec::from(bytes.map(|it| Record(it.0, Value::Byte(it.1))));
    records.extend([Record(7, Value::Half(0x101)), Record::words(0xb, [0, 0])]);
    let compatibility = records::write(&records);
    [note(2000, &tool), note(1000, &target), compatibility]
}
