//! Benchmarks of the `tools` area.

pub const BENCHES: &[super::Bench] = &[];
