//! Benchmarks of the `backend` area.

pub const BENCHES: &[super::Bench] = &[];
