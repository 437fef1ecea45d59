//! How compiled code calls, keeps its frames and is best shaped: a description's `convention`,
//! `frame` and `tuning` records.

use crate::{Condition, FormId, Register};

/// What the back end needs besides selection rules.
#[derive(Clone, Copy, Debug)]
pub struct AbiTables<'t> {
    /// The first part of the target's triple; `""` if there is no calling convention.
    pub architecture: &'t str,
    /// The features that the convention needs.
    pub needs: Condition,
    /// The registers of integer arguments, and of floats when their own run out.
    pub arguments: &'t [Register],
    /// The registers of float arguments.
    pub float_arguments: &'t [Register],
    /// The registers of integer results.
    pub results: &'t [Register],
    /// The registers of float results.
    pub float_results: &'t [Register],
    /// The registers that a call leaves as they were.
    pub preserved: &'t [Register],
    /// The greatest alignment of a scalar.
    pub max_align: u32,
    /// Whether a `byval` argument lies on the stack, and not behind a pointer.
    pub by_value_on_stack: bool,
    /// Whether a `va_list` has a pointer to saved registers, their end and one to the stack.
    pub separate_va_list: bool,
    /// The function that makes freshly written code visible, given its start, its end and 0.
    pub clear_cache: &'t str,
    /// The calling convention that marks a kernel; `""` unless the target runs only kernels.
    pub kernel: &'t str,
    /// The address space of a kernel's shared memory.
    pub shared_space: u32,
    /// The registers that note which threads are to converge.
    pub parties: &'t [Register],
    /// The operand that holds an instruction's guard.
    pub guard: &'t str,
    /// The operand that inverts it.
    pub unless: &'t str,
    /// The most instructions that run under a guard in place of a branch.
    pub guarded: u32,
    /// The forms that load only from memory that never changes.
    pub invariant: &'t [FormId],
    /// The stack pointer.
    pub stack_pointer: Register,
    /// The frame pointer.
    pub frame_pointer: Register,
    /// Where a call leaves the return address.
    pub link: Register,
    /// The register that is never allocated.
    pub scratch: Register,
    /// The register that an indirect tail call goes through.
    pub tail: Register,
    /// The alignment of the stack pointer.
    pub stack_align: u32,
    /// The bytes that the operator `enter` pushes; 0 if it is not used.
    pub linked_bytes: u32,
    /// The largest frame that is made in one step.
    pub first_step: u32,
    /// The registers that may be allocated, best first.
    pub allocate: &'t [Register],
    /// The alignment of functions.
    pub code_align: u32,
    /// Offsets below this fold into a load or store.
    pub near: u32,
    /// A double with more significant bits than this is loaded from memory.
    pub constant_bits: u32,
    /// A jump over more instructions than this is the operator `jump_far`; 0 if none is.
    pub jump_reach: u32,
    /// Whether `select` becomes a branch.
    pub branch_for_select: bool,
    /// Whether a branch on `and` or `or` becomes two branches.
    pub branch_for_logic: bool,
    /// Whether a phi's constant is set before a branch, and not on its edge.
    pub constants_before_branches: bool,
    /// Branches with the same operands, of which exactly one is taken.
    pub opposites: &'t [(FormId, FormId)],
    /// Instructions, each with the form that takes an operand from its own packet.
    pub forwarded: &'t [(FormId, FormId)],
}

impl AbiTables<'_> {
    /// The tables of a description with no calling convention.
    pub const NONE: Self = Self {
        architecture: "",
        needs: Condition(0),
        arguments: &[],
        float_arguments: &[],
        results: &[],
        float_results: &[],
        preserved: &[],
        max_align: 0,
        by_value_on_stack: false,
        separate_va_list: false,
        clear_cache: "",
        kernel: "",
        shared_space: 0,
        parties: &[],
        guard: "",
        unless: "",
        guarded: 0,
        invariant: &[],
        stack_pointer: Register(0),
        frame_pointer: Register(0),
        link: Register(0),
        scratch: Register(0),
        tail: Register(0),
        stack_align: 0,
        linked_bytes: 0,
        first_step: 0,
        allocate: &[],
        code_align: 0,
        near: 0,
        constant_bits: 0,
        jump_reach: 0,
        branch_for_select: false,
        branch_for_logic: false,
        constants_before_branches: false,
        opposites: &[],
        forwarded: &[],
    };
}
