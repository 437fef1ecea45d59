//! Checks of the `backend` area.

pub const CHECKS: &[super::Check] = &[];
