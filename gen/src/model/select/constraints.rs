//! What an instruction asks of a register allocator, beyond the classes of its operands.

use std::collections::BTreeSet;

use isagen_runtime::Register;

/// The constraints of one form. [`isagen_runtime::select::Constraints`] documents the fields.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "the runtime documents them")]
pub struct Constraints {
    pub excluded: BTreeSet<(u8, Register)>,
    pub early: u32,
    pub distinct: u32,
    pub tied: BTreeSet<(u8, u8)>,
}

impl Constraints {
    /// Adds the constraints of `other`, which are about the same operands.
    pub(crate) fn add(&mut self, other: &Self) {
        self.excluded.extend(&other.excluded);
        self.early |= other.early;
        self.distinct |= other.distinct;
        self.tied.extend(&other.tied);
    }
}
