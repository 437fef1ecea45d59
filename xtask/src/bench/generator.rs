//! Benchmarks of the `generator` area.

pub const BENCHES: &[super::Bench] = &[];
