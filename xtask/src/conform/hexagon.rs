//! Checks of the `hexagon` area.

pub const CHECKS: &[super::Check] = &[];
