//! The RISC-V description against LLVM and qemu.

mod constants;
mod decoding;
mod encoding;
mod machine;

pub const CHECKS: &[crate::Check] = &[
    ("decode-16", decoding::halfwords),
    ("decode-32", decoding::words),
    ("random-source", decoding::source),
    ("encode", encoding::instructions),
    ("pseudo", encoding::pseudo_instructions),
    ("li-bytes", constants::bytes),
    ("li-runs", constants::values),
];
