//! Checks of the `asm` area.

pub const CHECKS: &[super::Check] = &[];
