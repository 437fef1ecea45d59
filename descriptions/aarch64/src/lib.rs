//! AArch64 for isagen. Everything comes from `aarch64.isa`.
//!
//! ```toml
//! [dependencies]
//! isagen-aarch64 = "0.1"
//! ```
//!
//! ```
//! use isagen_aarch64::{Aarch64, aarch64::Opcode};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let isa = Aarch64::cpu("armv8.2-a")?;
//!     let inst = isa.decode_all(&[0x20, 0x1c, 0x48, 0xd3], 0).next().unwrap()?;
//!     assert_eq!(inst.opcode(), Opcode::UbfmX);
//!     assert_eq!(inst.to_string(), "lsl x0, x1, #56");
//!     Ok(())
//! }
//! ```

#![no_std]

/// The A64 instructions of Armv8.2-A that user programs have.
#[derive(Clone, Copy, Debug, isagen_derive::InstrTable)]
#[isa(path = "aarch64.isa", select, compiled)]
#[cfg_attr(feature = "serde", isa(serde))]
#[cfg_attr(feature = "run", isa(run))]
pub struct Aarch64;
