//! What a cubin says about its architecture, and what depends on that.

use isagen_runtime::Isa;

use super::file::{self, Cubin, Header, put};
use super::records::{self, Record, Value};
pub use crate::roles::architecture;

/// CUDA 13.0.
pub const API_VERSION: u32 = 130;

/// The record in `.nv.compat` that is 1 for the `a` of `sm_90a`.
const SPECIFIC: u8 = 9;

/// The CPU that `cubin` is for.
pub fn cpu_name(cubin: &Cubin) -> String {
    let Header {
        flags, abi_version, ..
    } = cubin.header;
    let compatibility = cubin
        .sections
        .iter()
        .filter(|section| section.kind == file::COMPAT);
    let mut records = compatibility
        .filter_map(|section| records::parse(&section.data))
        .flatten();
    let suffix = if records.any(|record| record == Record(SPECIFIC, Value::Byte(1))) {
        "a"
    } else {
        ""
    };
    // Before CUDA 13 the number stood in the low byte.
    format!(
        "sm_{}{suffix}",
        if abi_version < 8 { flags } else { flags >> 8 } & 0xff
    )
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

/// How much of that memory a cubin describes in a section of its own, if it has that section.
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
        90..120 => Some(Record(records::SW_WAR, Value::Words(vec![8]))),
        120.. => Some(Record(records::SW_WAR, Value::Words(vec![0]))),
    }
}

fn note(kind: u64, contents: &[u8]) -> Vec<u8> {
    let mut note = Vec::new();
    put(
        &mut note,
        &[
            (4, 12),
            (4, contents.len().next_multiple_of(4) as u64),
            (4, kind),
        ],
    );
    note.extend(b"NVIDIA Corp\0".iter().chain(contents));
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// The notes that name the tool and the architecture, and what the code asks of the driver.
pub fn notes(isa: &Isa) -> [Vec<u8>; 3] {
    let mut tool = Vec::new();
    put(&mut tool, &[(4, 2), (4, 0), (4, 1), (4, 8), (4, 0), (4, 0)]);
    tool.extend(concat!("\0isagen\0", env!("CARGO_PKG_VERSION"), "\0").bytes());
    let mut target = Vec::new();
    put(
        &mut target,
        &[
            (2, 2),
            (2, architecture(isa).into()),
            (4, API_VERSION.into()),
        ],
    );
    let specific = crate::roles::is_specific(isa);
    let bytes = [(SPECIFIC, specific.into()), (2, 1), (5, 5), (3, 0), (6, 1)];
    let mut compatibility =
        Vec::from(bytes.map(|(attribute, value)| Record(attribute, Value::Byte(value))));
    compatibility.extend([
        Record(7, Value::Half(0x101)),
        Record(0xb, Value::Words(vec![0, 0])),
    ]);
    [
        note(2000, &tool),
        note(1000, &target),
        records::write(&compatibility),
    ]
}
