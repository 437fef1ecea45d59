//! What is particular to Thumb, and which words LLVM lists although ARMv6-M reserves them.

use fastrand::Rng;

use super::{Listed, Machine, Slot};

pub const MACHINE: Machine = Machine {
    name: "thumb",
    triple: "thumbv6m-none-eabi",
    cpu: "cortex-m0",
    prologue: ".syntax unified\n",
    word,
    spelled: |text, _| text,
    crashes_llvm: |_| false,
    lists_otherwise,
    assembles_otherwise: |_| false,
    compiler_flags: &[],
    start: "bl main\nmovs r7, #1\nsvc #0\n",
};

/// Each first halfword in turn, and then those of the few long instructions.
fn word(index: usize, random: &mut Rng) -> Slot {
    let (first, second) = match index & 0x1_0000 {
        0 => (index as u16, random.u16(..)),
        _ => match random.u8(..4) {
            0 => (0xf3ef, 0x8000 | random.u16(..) & 0x0f1f),
            1 => (0xf380 | random.u16(..16), 0x8800 | random.u16(..32)),
            2 => (0xf3bf, 0x8f00 | random.u16(..256)),
            _ => (random.u16(0xf000..0xf800), random.u16(..)),
        },
    };
    (u64::from(second) << 16 | u64::from(first)).to_le_bytes()
}

fn lists_otherwise(listed: &Listed, theirs: &str) -> bool {
    let code = listed.slot[2];
    let is_reserved = match theirs.split(' ').next() {
        Some("hint") => true,
        // Only interrupts can be masked, and only the whole system has barriers.
        Some("cpsie" | "cpsid") => !theirs.ends_with(" i"),
        Some("dmb" | "dsb" | "isb" | "ssbb" | "pssbb") => code & 15 != 15,
        // A number that is no special register, a register that is not allowed, or bits that the manual fixes.
        Some("mrs" | "msr") => {
            !matches!(code, 0..=3 | 5..=9 | 16 | 20)
                || theirs.split([' ', ',']).any(|it| it == "sp" || it == "pc")
                || theirs.starts_with("msr") && (listed.slot[0] >> 4 != 8 || listed.slot[3] != 0x88)
                || theirs.starts_with("mrs") && (listed.slot[0] != 0xef || listed.slot[3] >> 4 != 8)
        }
        _ => false,
    };
    is_reserved && listed.instruction.is_none()
}
