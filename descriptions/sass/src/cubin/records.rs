//! The records of `.nv.info` sections: a format, an attribute and a value of 16 bits, or that many
//! bytes. The names are those that `cuobjdump -elf` prints.

use super::number;

pub const CTAIDZ_USED: u8 = 0x04;
pub const MAX_THREADS: u8 = 0x05;
pub const PARAM_CBANK: u8 = 0x0a;
pub const REQNTID: u8 = 0x10;
pub const FRAME_SIZE: u8 = 0x11;
pub const MIN_STACK_SIZE: u8 = 0x12;
pub const KPARAM_INFO: u8 = 0x17;
pub const CBANK_PARAM_SIZE: u8 = 0x19;
pub const MAXREG_COUNT: u8 = 0x1b;
pub const EXIT_INSTR_OFFSETS: u8 = 0x1c;
pub const REGCOUNT: u8 = 0x2f;
pub const SW2861232_WAR: u8 = 0x35;
pub const SW_WAR: u8 = 0x36;
pub const CUDA_API_VERSION: u8 = 0x37;
pub const CTA_PER_CLUSTER: u8 = 0x3d;
pub const EXPLICIT_CLUSTER: u8 = 0x3e;
pub const MAX_CLUSTER_RANK: u8 = 0x3f;
pub const NUM_BARRIERS: u8 = 0x4c;
pub const BLOCKS_ARE_CLUSTERS: u8 = 0x5b;

/// Where a record's words of 32 bits hold code offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Nowhere.
    Plain,
    /// In the first of each entry of this many words.
    Entries(usize),
    /// In each word, as the place that a call returns to.
    Returns,
    /// A branch's offset, a word, a count, and that many targets; repeated.
    Branches,
    /// In the second of two words, if the first is 1.
    Annotations,
    /// Where the record holds offsets of code is not known.
    Unknown,
}

use Layout::{Annotations, Branches, Entries, Plain, Returns};

const KNOWN: &[(u8, &str, Layout)] = &[
    (CTAIDZ_USED, "CTAIDZ_USED", Plain),
    (MAX_THREADS, "MAX_THREADS", Plain),
    (PARAM_CBANK, "PARAM_CBANK", Plain),
    (0x0f, "EXTERNS", Plain),
    (REQNTID, "REQNTID", Plain),
    (FRAME_SIZE, "FRAME_SIZE", Plain),
    (MIN_STACK_SIZE, "MIN_STACK_SIZE", Plain),
    (0x15, "BINDLESS_TEXTURE_BANK", Plain),
    (0x16, "BINDLESS_SURFACE_BANK", Plain),
    (KPARAM_INFO, "KPARAM_INFO", Plain),
    (CBANK_PARAM_SIZE, "CBANK_PARAM_SIZE", Plain),
    (MAXREG_COUNT, "MAXREG_COUNT", Plain),
    (EXIT_INSTR_OFFSETS, "EXIT_INSTR_OFFSETS", Entries(1)),
    (0x1d, "S2RCTAID_INSTR_OFFSETS", Entries(1)),
    (0x1e, "CRS_STACK_SIZE", Plain),
    (0x23, "MAX_STACK_SIZE", Plain),
    (0x25, "LD_CACHEMOD_INSTR_OFFSETS", Entries(1)),
    (0x27, "ATOM_SYS_INSTR_OFFSETS", Entries(1)),
    (0x28, "COOP_GROUP_INSTR_OFFSETS", Entries(1)),
    (0x29, "COOP_GROUP_MASK_REGIDS", Plain),
    (0x2b, "WMMA_USED", Plain),
    (REGCOUNT, "REGCOUNT", Plain),
    (0x31, "INT_WARP_WIDE_INSTR_OFFSETS", Entries(1)),
    (0x34, "INDIRECT_BRANCH_TARGETS", Branches),
    (SW2861232_WAR, "SW2861232_WAR", Plain),
    (SW_WAR, "SW_WAR", Plain),
    (CUDA_API_VERSION, "CUDA_API_VERSION", Plain),
    (0x38, "NUM_MBARRIERS", Plain),
    (0x39, "MBARRIER_INSTR_OFFSETS", Entries(4)),
    (CTA_PER_CLUSTER, "CTA_PER_CLUSTER", Plain),
    (EXPLICIT_CLUSTER, "EXPLICIT_CLUSTER", Plain),
    (MAX_CLUSTER_RANK, "MAX_CLUSTER_RANK", Plain),
    (0x40, "INSTR_REG_MAP", Entries(3)),
    (0x41, "RESERVED_SMEM_USED", Plain),
    (0x44, "UNUSED_LOAD_BYTE_OFFSET", Entries(2)),
    (0x45, "KPARAM_INFO_V2", Plain),
    (0x46, "SYSCALL_OFFSETS", Returns),
    (0x4a, "VRC_CTA_INIT_COUNT", Plain),
    (NUM_BARRIERS, "NUM_BARRIERS", Plain),
    (0x4f, "AT_ENTRY_FRAGMENTS", Plain),
    (0x50, "SPARSE_MMA_MASK", Plain),
    (0x54, "REG_RECONFIG", Plain),
    (0x55, "ANNOTATIONS", Annotations),
    (BLOCKS_ARE_CLUSTERS, "BLOCKS_ARE_CLUSTERS", Plain),
    (0x66, "LANGUAGE", Plain),
];

/// The value of a record, in one of the four formats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Flag,
    Byte(u16),
    Half(u16),
    Words(Vec<u32>),
}

/// An attribute's number, and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record(pub u8, pub Value);

impl Record {
    pub fn words(attribute: u8, words: impl Into<Vec<u32>>) -> Self {
        Self(attribute, Value::Words(words.into()))
    }
}

/// The name of the attribute with this number.
pub fn name(attribute: u8) -> Option<&'static str> {
    Some(KNOWN.iter().find(|it| it.0 == attribute)?.1)
}

/// The number of the attribute with this name.
pub fn named(name: &[u8]) -> Option<u8> {
    Some(KNOWN.iter().find(|it| it.1.as_bytes() == name)?.0)
}

pub fn layout(attribute: u8) -> Layout {
    let known = KNOWN.iter().find(|it| it.0 == attribute);
    known.map_or(Layout::Unknown, |it| it.2)
}

/// The records of a section, unless it holds something else too.
pub fn parse(mut data: &[u8]) -> Option<Vec<Record>> {
    let mut records = Vec::new();
    while !data.is_empty() {
        let half = number(data, 2, 2)? as u16;
        let (value, length) = match data[0] {
            1 if half == 0 => (Value::Flag, 0),
            2 => (Value::Byte(half), 0),
            3 => (Value::Half(half), 0),
            4 if half.is_multiple_of(4) => {
                let words = data[4..].get(..half.into())?.as_chunks().0.iter().copied();
                (Value::Words(words.map(u32::from_le_bytes).collect()), half)
            }
            _ => return None,
        };
        records.push(Record(data[1], value));
        data = &data[4 + usize::from(length)..];
    }
    Some(records)
}

/// The most words in one record.
pub const MOST_WORDS: usize = 0x3fff;

pub fn write(records: &[Record]) -> Vec<u8> {
    let mut data = Vec::new();
    for Record(attribute, value) in records {
        let (format, half, words) = match value {
            Value::Flag => (1, 0, &[][..]),
            Value::Byte(half) => (2, *half, &[][..]),
            Value::Half(half) => (3, *half, &[][..]),
            Value::Words(words) => (4, 4 * words.len() as u16, &words[..]),
        };
        data.extend([[format, *attribute], half.to_le_bytes()].as_flattened());
        data.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }
    data
}
