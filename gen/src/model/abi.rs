//! The back end's records, resolved.

use isagen_runtime::tables::abi::{ConventionRow, Setting};
use isagen_runtime::{FormId, Register, Span};

/// The back end's records. [`isagen_runtime::tables::abi::AbiTables`] documents the fields.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "the runtime documents them")]
pub struct Abi {
    pub conventions: Vec<ConventionRow>,
    pub registers: Vec<Register>,
    pub text: String,
    pub no_effect: Vec<Span>,
    pub other_cpus: Vec<Span>,
    pub unaligned_unless: String,
    pub settings: Vec<Setting>,
    pub calls: bool,
    pub invariant: Vec<FormId>,
    pub float_environment: Vec<Register>,
    pub stack_pointer: Register,
    pub frame_pointer: Register,
    pub link: Register,
    pub scratch: Register,
    pub tail: Register,
    pub stack_align: u32,
    pub linked_bytes: u32,
    pub first_step: u32,
    pub allocate: Vec<Register>,
    pub code_align: u32,
    pub near: u32,
    pub constant_bits: u32,
    pub jump_reach: u32,
    pub branch_for_select: bool,
    pub branch_for_logic: bool,
    pub constants_before_branches: bool,
    pub frameless_leaves: bool,
    pub free_signs: bool,
    pub keep_conditions: bool,
    pub early_loads: bool,
    pub parts_in_place: bool,
    pub opposites: Vec<(FormId, FormId)>,
    pub opposite_codes: Vec<(FormId, (u8, u16))>,
    pub relay_branches: bool,
    pub combine: bool,
    pub forwarded: Vec<(FormId, FormId)>,
}
