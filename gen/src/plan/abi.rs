//! The tables of the back end's records.

use isagen_runtime::tables::abi::ConventionRow;

use super::Description;
use super::view::{rows, view};
pub use crate::model::abi::Abi as Data;

view!(abi::AbiTables lends {
    architecture, conventions, registers, text, max_align, no_effect, other_cpus, annotations,
    kernel, shared_space, global_spaces, local_space, parties, guard, unless, guarded, invariant,
    stack_pointer, frame_pointer, link, scratch, tail, stack_align, linked_bytes, first_step,
    allocate, code_align, near, constant_bits, jump_reach, branch_for_select, branch_for_logic,
    constants_before_branches, frameless_leaves, opposites, forwarded,
});
rows!(ConventionRow);

/// Builds the view.
pub fn build(description: &Description) -> Data {
    description.model.abi.clone()
}
