//! The work on a kernel's IR, before it is legalised.

pub mod attributes;
pub mod inline;
pub mod spaces;
pub mod storage;

pub use storage::Storage;

use crate::vocabulary::Space;

/// What lowering needs to know of the current kernel.
#[derive(Default)]
pub struct KernelFacts {
    /// Each parameter's address in the memory that `constant` reads.
    pub parameters: Vec<u32>,
    /// Where each global is stored.
    pub storage: Vec<Storage>,
    /// Which memory each value points into.
    pub spaces: Vec<Space>,
    /// Whether the kernel's arithmetic takes and gives zero for a subnormal single.
    pub flushes: bool,
}
