//! Benchmarks of the `asm` area.

pub const BENCHES: &[super::Bench] = &[];
