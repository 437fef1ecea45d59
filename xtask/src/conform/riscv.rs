//! The RISC-V description against LLVM and qemu, and the 6502 example against ca65.

mod constants;
mod decoding;
mod encoding;
mod machine;
mod mos6502;

pub const CHECKS: &[super::Check] = &[
    ("decode-16", decoding::halfwords),
    ("decode-32", decoding::words),
    ("random-source", decoding::source),
    ("encode", encoding::instructions),
    ("pseudo", encoding::pseudo_instructions),
    ("li-bytes", constants::bytes),
    ("li-runs", constants::values),
    ("6502", mos6502::opcodes),
];
