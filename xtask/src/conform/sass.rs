//! Checks of the `sass` area.

pub mod corpus;
mod cubins;
mod gpu;
mod hazards;
mod moved;
mod snippets;
mod words;

pub const CHECKS: &[super::Check] = &[
    ("words", words::libraries),
    ("forms", words::forms),
    ("cubins", cubins::unchanged),
    ("edits", cubins::lengthened),
    ("written", cubins::written),
    ("hazards", hazards::nvidias),
    ("control", hazards::ours),
];

/// Checks that need hardware, and so run only when they are named in full.
pub const ON_REQUEST: &[super::Check] = &[("gpu", gpu::kernels)];

/// The architectures that are checked. nvdisasm reads the same code with and without the `a`.
const CPUS: [&str; 6] = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120a"];
