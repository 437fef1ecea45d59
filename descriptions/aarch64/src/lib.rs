//! AArch64 for isagen. Everything comes from `aarch64.isa`.

#![no_std]

/// The A64 instructions of Armv8.2-A that user programs have.
#[derive(Clone, Copy, Debug, isagen_derive::InstrTable)]
#[isa(path = "aarch64.isa")]
#[cfg_attr(feature = "serde", isa(serde))]
#[cfg_attr(feature = "run", isa(run))]
pub struct Aarch64;
