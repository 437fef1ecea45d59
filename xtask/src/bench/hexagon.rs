//! Benchmarks of the `hexagon` area.

pub const BENCHES: &[super::Bench] = &[];
