//! Benchmarks of the `select` area.

pub const BENCHES: &[super::Bench] = &[];
