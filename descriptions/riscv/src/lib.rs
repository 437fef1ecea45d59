//! RISC-V for isagen. Everything comes from `riscv.isa`.
//!
//! ```toml
//! [dependencies]
//! isagen-riscv = "0.1"
//! ```
//!
//! ```
//! use isagen_riscv::{Riscv, riscv::Opcode};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let isa = Riscv::cpu("rv64gc")?;
//!     let inst = isa.decode_all(&[0x13, 0x05, 0x15, 0x00], 0).next().unwrap()?;
//!     assert_eq!(inst.opcode(), Opcode::Addi);
//!     assert_eq!(inst.to_string(), "addi a0, a0, 1");
//!     Ok(())
//! }
//! ```

#![no_std]

/// RV32 and RV64, with the G, C and B extensions and the privileged instructions.
#[derive(Clone, Copy, Debug, isagen_derive::InstrTable)]
#[isa(path = "riscv.isa", select, compiled)]
#[cfg_attr(feature = "serde", isa(serde))]
#[cfg_attr(feature = "run", isa(run))]
pub struct Riscv;
