//! Benchmarks of the `riscv` area.

pub const BENCHES: &[super::Bench] = &[];
