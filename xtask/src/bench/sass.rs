//! Benchmarks of the `sass` area.

pub const BENCHES: &[super::Bench] = &[];
