//! Checks of the `generator` area.

pub const CHECKS: &[super::Check] = &[];
