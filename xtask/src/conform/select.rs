//! Checks of the `select` area.

pub const CHECKS: &[super::Check] = &[];
