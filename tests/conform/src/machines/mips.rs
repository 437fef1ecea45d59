//! What is particular to MIPS, and which of LLVM's instructions the description leaves out.

use fastrand::Rng;

use super::{Listed, Machine, Slot};

pub const MACHINE: Machine = Machine {
    name: "mips",
    triple: "mips-linux-gnu",
    cpu: "mips32",
    prologue: ".set noreorder\n.set noat\n",
    word,
    spelled: |text, _| text,
    crashes_llvm: |_| false,
    lists_otherwise,
    // Only the description has a name for the second field of a count's result.
    assembles_otherwise: |line| line.starts_with("cl") && line.matches(',').count() == 2,
    compiler_flags: &["-mips32", "-mno-abicalls", "-fno-pic", "-msoft-float"],
    start: "lui $gp, %hi(_gp)\naddiu $gp, $gp, %lo(_gp)\n\
        jal main\nnop\nmove $a0, $v0\nli $v0, 4001\nsyscall\n",
};

/// Many instructions share three opcodes and have fields of zeros, so words lean to those.
fn word(index: usize, random: &mut Rng) -> Slot {
    let mut word = random.u32(..);
    if index % 2 == 1 {
        word = word & 0x03ff_ffff | [0, 0, 1, 0x1c][random.usize(..4)] << 26;
    }
    for field in [6, 11, 16, 21] {
        word &= if random.u8(..5) < 2 {
            !(31 << field)
        } else {
            !0
        };
    }
    (u64::from(word) << 32).to_be_bytes()
}

fn lists_otherwise(listed: &Listed, theirs: &str) -> bool {
    let word = (u64::from_be_bytes(listed.slot) >> 32) as u32;
    let field = |at: u32| word >> at & 31;
    match &listed.instruction {
        // LLVM has other names for a jump that links to `$zero`, and for one branch that is never taken.
        Some((_, ours)) => match ours.strip_prefix("jalr $zero,") {
            Some(target) => theirs.strip_prefix("jr") == Some(target),
            None => word == 0x0410_ffff && theirs == "nal",
        },
        None => match (word >> 26, word & 63) {
            // The coprocessors' operations, loads, stores and conditional moves.
            (0x10..=0x13 | 0x31 | 0x32 | 0x35 | 0x36 | 0x39 | 0x3a | 0x3d | 0x3e, _) | (0, 1) => {
                true
            }
            // `cache` is privileged; `sdbbp`, `jalx` and the `.hb` jumps are of extensions.
            (0x2f | 0x1d, _) | (0x1c, 0x3f) => true,
            (0, 8 | 9) => field(6) == 16,
            // LLVM ignores fields that the manual fixes: the second `rd`, and those of `sync`.
            (0x1c, 0x20 | 0x21) => field(11) != field(16),
            (0, 0x0f) => word >> 11 != 0,
            _ => false,
        },
    }
}
