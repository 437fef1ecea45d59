//! Checks of the `riscv` area.

pub const CHECKS: &[super::Check] = &[];
