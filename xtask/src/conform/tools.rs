//! Checks of the `tools` area.

pub const CHECKS: &[super::Check] = &[];
