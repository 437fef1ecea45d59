//! Checks of the `sass` area.

pub mod corpus;
mod snippets;
mod words;

pub const CHECKS: &[super::Check] = &[("words", words::libraries)];

/// The architectures that are checked. nvdisasm reads the same code with and without the `a`.
const CPUS: [&str; 6] = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120a"];
