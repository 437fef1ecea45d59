//! What a new cubin tells the driver. The expected values are those in ptxas's cubins.

use object::{Object, ObjectSection, ObjectSymbol, SymbolFlags};

use crate::assemble;
use crate::cubin::words;

pub const CTAIDZ_USED: u8 = 0x04;
pub const MAX_THREADS: u8 = 0x05;
pub const REQNTID: u8 = 0x10;
pub const KPARAM_INFO: u8 = 0x17;
pub const MAXREG_COUNT: u8 = 0x1b;
pub const SW2861232_WAR: u8 = 0x35;
pub const SW_WAR: u8 = 0x36;
pub const CTA_PER_CLUSTER: u8 = 0x3d;
pub const EXPLICIT_CLUSTER: u8 = 0x3e;
pub const MAX_CLUSTER_RANK: u8 = 0x3f;

/// The numbers in the first record of the kernel `k` that has this attribute.
pub fn record(cubin: &[u8], attribute: u8) -> Option<Vec<u32>> {
    let mut words = words(cubin, ".nv.info.k").into_iter();
    loop {
        let head = words.next()?;
        let numbers = match head & 0xff {
            1 => Vec::new(),
            4 => words.by_ref().take(head as usize >> 18).collect(),
            _ => vec![head >> 16],
        };
        if (head >> 8) as u8 == attribute {
            return Some(numbers);
        }
    }
}

/// The `st_other` of a symbol, if the cubin has it.
pub fn other(cubin: &[u8], name: &str) -> Option<u8> {
    match object::File::parse(cubin)
        .unwrap()
        .symbol_by_name(name)?
        .flags()
    {
        SymbolFlags::Elf { st_other, .. } => Some(st_other.0),
        _ => None,
    }
}

pub fn size(cubin: &[u8], section: &str) -> Option<u64> {
    let file = object::File::parse(cubin).unwrap();
    file.section_by_name(section).map(|it| it.size())
}

fn kernel(cpu: u32, lines: &str) -> Result<Vec<u8>, String> {
    assemble(&format!(".target sm_{cpu}\n.kernel k\n{lines}\nEXIT"), true)
}

#[test]
fn launch_bounds_limit_the_registers() {
    for (cpu, lines, limit) in [
        (90, "", 255),
        (90, ".maxntid 1024", 64),
        (90, ".maxntid 513", 96),
        (90, ".maxntid 16, 8, 3", 168),
        (80, ".reqntid 800", 72),
        (80, ".maxntid 96\n.minnctapersm 7", 80),
        (90, ".maxntid 1024\n.minnctapersm 2", 32),
        (86, ".maxntid 1024\n.minnctapersm 2", 64),
        (89, ".maxntid 32\n.minnctapersm 17", 96),
        (86, ".maxntid 32\n.minnctapersm 17", 255),
        (90, ".minnctapersm 4", 255),
        (90, ".maxnreg 37", 37),
        (90, ".maxnreg 8", 24),
        (
            90,
            ".maxntid 4000000000, 4000000000, 4000000000\n.minnctapersm 9",
            255,
        ),
    ] {
        let cubin = kernel(cpu, lines).unwrap();
        assert_eq!(record(&cubin, MAXREG_COUNT), Some(vec![limit]), "{lines}");
    }
}

#[test]
fn bounds_that_cannot_be_met_are_refused() {
    kernel(90, ".maxntid 1024\nMOV R61, RZ").unwrap();
    for (cpu, lines, complaint) in [
        (90, ".maxntid 1024\nMOV R62, RZ", "needs 65 registers"),
        (90, ".maxntid 64\n.reqntid 32", "not both"),
        (90, ".maxclusterrank 4\n.reqnctapercluster 2", "not both"),
        (90, ".reqntid 32, 0", "at least 1"),
        (90, ".reqntid 1, 2, 3, 4", "one to three"),
        (90, ".blocksareclusters", "shapes of a block and a cluster"),
        (89, ".explicitcluster", "need sm_90"),
        (90, ".shared late, 0\n.shared tile, 4", "has to come last"),
        (90, ".managed nothing", "`nothing`"),
    ] {
        let error = kernel(cpu, lines).unwrap_err();
        assert!(error.contains(complaint), "{lines}: {error}");
    }
}

#[test]
fn each_architecture_has_its_workaround_and_its_reserved_memory() {
    for (cpu, old, new, reserved) in [
        (80, true, None, None),
        (86, true, None, None),
        (89, false, None, None),
        (90, false, Some(8), Some(0)),
        (100, false, Some(8), Some(0x40)),
        (120, false, Some(0), Some(0x40)),
    ] {
        let cubin = kernel(cpu, "").unwrap();
        assert_eq!(record(&cubin, SW2861232_WAR).is_some(), old);
        assert_eq!(record(&cubin, SW_WAR), new.map(|it| vec![it]));
        assert_eq!(size(&cubin, ".nv.shared.reserved.0"), reserved);
        let alias = other(&cubin, "__nv_reservedSMEM_offset_0_alias");
        assert_eq!(alias, reserved.map(|_| 0xa0));
    }
}

#[test]
fn the_third_coordinate_of_a_block_is_declared_before_sm_90() {
    for (cpu, line, is_declared) in [
        (80, "S2R R0, SR_CTAID.Z", true),
        (89, "S2UR UR4, SR_CTAID.Z", true),
        (80, "S2R R0, SR_CTAID.Y", false),
        (90, "S2R R0, SR_CTAID.Z", false),
    ] {
        let cubin = kernel(cpu, line).unwrap();
        assert_eq!(record(&cubin, CTAIDZ_USED).is_some(), is_declared, "{line}");
    }
}

#[test]
fn a_parameter_is_aligned_in_the_bank_before_sm_100() {
    for (cpu, offset) in [(80, 0xa0), (90, 0xf0), (100, 0x100)] {
        let cubin = kernel(cpu, ".param p, 8\n.param m, 256, 256").unwrap();
        assert_eq!(record(&cubin, KPARAM_INFO).unwrap()[1], offset << 16 | 1);
    }
}

#[test]
fn shared_memory_that_the_launch_adds_takes_no_bytes() {
    for (cpu, lines, bytes) in [
        (80, ".shared late, 0", 0),
        (90, ".shared late, 0", 0x400),
        (80, ".shared tile, 20\n.shared late, 0", 0x20),
        (90, ".shared tile, 20\n.shared late, 0, 128", 0x480),
    ] {
        assert_eq!(
            size(&kernel(cpu, lines).unwrap(), ".nv.shared.k"),
            Some(bytes)
        );
    }
}
