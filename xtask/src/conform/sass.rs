//! Checks of the `sass` area.

pub const CHECKS: &[super::Check] = &[];
