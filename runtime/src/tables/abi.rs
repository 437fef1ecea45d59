//! How compiled code calls, keeps its frames and is best shaped: a description's `convention`,
//! `frame`, `tuning` and `llvm` records.

use super::pool::Span;
use crate::id::{Condition, FormId, Register};

/// One calling convention. Its lists are runs of [`AbiTables::registers`], and its texts are in
/// [`AbiTables::text`].
#[derive(Clone, Copy, Debug)]
pub struct ConventionRow {
    /// The name by which a module's `target-abi` flag asks for the convention.
    pub name: Span,
    /// The first part of the triple of a module with this convention.
    pub architecture: Span,
    /// The greatest alignment of an integer.
    pub max_align: u32,
    /// The features that the convention needs.
    pub needs: Condition,
    /// The part of a triple that asks for the convention, such as `musl`; empty if any triple will
    /// do.
    pub environment: Span,
    /// Whether the convention is chosen where a module leaves the choice open.
    pub default: bool,
    /// The registers of integer arguments.
    pub arguments: Span,
    /// The registers of float arguments.
    pub float_arguments: Span,
    /// The registers of integer results.
    pub results: Span,
    /// The registers of float results.
    pub float_results: Span,
    /// The register of the pointer to a result in memory; empty if that is the first argument.
    pub result_pointer: Span,
    /// The most registers, of both kinds together, that a result takes.
    pub result_parts: u32,
    /// The widest float that goes in a float register.
    pub float_bits: u32,
    /// The registers that a call leaves as they were.
    pub preserved: Span,
    /// The registers that compiled code leaves alone, though `frame` would allocate them.
    pub reserved: Span,
    /// Whether a `byval` argument lies on the stack, and not behind a pointer.
    pub by_value_on_stack: bool,
    /// The fewest bytes that a `byval` argument takes on the stack.
    pub least_by_value: u32,
    /// The least alignment of a `byval` argument on the stack.
    pub by_value_align: u32,
    /// Whether a scalar of more than two words is passed as a pointer to a copy.
    pub wide_by_reference: bool,
    /// Whether every variadic argument goes on the stack.
    pub variadic_on_stack: bool,
    /// Whether a `va_list` has a pointer to saved registers, their end and one to the stack.
    pub separate_va_list: bool,
    /// Whether a `va_list` has a pointer to the stack, and an end and a negative offset for the
    /// saved word registers and for the saved float registers.
    pub banked_va_list: bool,
    /// Whether a variadic float goes where a named one would, and not as an integer.
    pub variadic_floats: bool,
    /// Whether an argument of several words starts at an even register.
    pub even_pairs: bool,
    /// Whether a scalar of two words never lies partly in a register and partly on the stack.
    pub whole_pairs: bool,
    /// Whether an array of words or of floats goes all in registers, or all on the stack as it lies
    /// in memory.
    pub whole_arrays: bool,
    /// Whether an argument may take a register that an earlier one passed over.
    pub back_fill: bool,
    /// Whether an integer of at most 32 bits leaves the upper half of a 64-bit word undefined.
    pub narrow_words: bool,
    /// Whether the address of a weak symbol that may be missing always comes from the global offset
    /// table.
    pub got_for_weak: bool,
    /// Whether a variadic scalar of two words starts at an even register, or a doubly aligned slot.
    pub even_variadic_pairs: bool,
    /// Whether a float takes an integer register, and not the stack, once the float registers run
    /// out.
    pub spare_floats_in_words: bool,
    /// Whether a 16-bit float in a float register has all its other bits set.
    pub nan_boxed_halves: bool,
    /// Whether an integer with no `signext` or `zeroext` fills a 64-bit word with its bit 31, and
    /// not with zeros.
    pub sign_extended_words: bool,
    /// The function that makes freshly written code visible, given its start and its end.
    pub clear_cache: Span,
    /// Whether `clear_cache` takes a third argument, which is 0.
    pub clear_cache_flags: bool,
    /// What the name of a C math function ends in when it takes 128-bit floats.
    pub quad_suffix: Span,
}

/// One value of a key, checked by the generator. A list has a row for each of its values, in order.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The kind of record or the section, a dot and the key: `classes.hint`.
    pub key: Span,
    /// A string, or the name of a definition; empty for a number.
    pub text: Span,
    /// A number, or the id of a definition.
    pub number: i64,
}

/// What the back end needs besides selection rules.
#[derive(Clone, Copy, Debug)]
pub struct AbiTables<'t> {
    /// The calling conventions, by name.
    pub conventions: &'t [ConventionRow],
    /// The pool of the conventions' registers.
    pub registers: &'t [Register],
    /// The pool of the conventions' texts, and of `no_effect`, `other_cpus` and `settings`.
    pub text: &'t str,
    /// The target's own names in LLVM IR that have no effect on code. A `*` stands for any text.
    pub no_effect: &'t [Span],
    /// The CPUs that stand for a `target-cpu` which the description does not name, one for each
    /// architecture. With none, such a name is refused.
    pub other_cpus: &'t [Span],
    /// The feature of a function without which its accesses need no alignment; `""` if they always do.
    pub unaligned_unless: &'t str,
    /// The entries of the records that only a target's Rust or an extension of the back end reads.
    pub settings: &'t [Setting],
    /// Whether functions call and return to each other. If not, each is an entry point, and
    /// `frame_pointer`, `link` and `tail` mean nothing.
    pub calls: bool,
    /// The forms that load only from memory that never changes.
    pub invariant: &'t [FormId],
    /// The registers with the rounding mode and the exception flags.
    pub float_environment: &'t [Register],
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
    /// How far the frame pointer lies below the top of its frame's link.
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
    /// Whether a function that needs no frame makes none, though it asks for a frame pointer.
    pub frameless_leaves: bool,
    /// Whether instructions negate a float operand, or take its absolute value, at no cost.
    pub free_signs: bool,
    /// Whether a comparison's result is kept for all its users, and not computed again for each.
    pub keep_conditions: bool,
    /// Whether a load stays where the IR has it, and does not sink to its use.
    pub early_loads: bool,
    /// Whether a part of a wide register is used where it is, and not copied out.
    pub parts_in_place: bool,
    /// Branches with the same operands, of which exactly one is taken.
    pub opposites: &'t [(FormId, FormId)],
    /// Branches, each with an operand and the bits to flip in it for the opposite condition.
    pub opposite_codes: &'t [(FormId, (u8, u16))],
    /// Whether a branch that may not reach its target goes there through a jump.
    pub relay_branches: bool,
    /// Whether neighbouring instructions become one that `means` both.
    pub combine: bool,
    /// Instructions, each with the form that takes an operand from its own packet.
    pub forwarded: &'t [(FormId, FormId)],
}

impl<'t> AbiTables<'t> {
    /// The text and the number of each value that the setting `key` lists.
    pub fn setting<'k>(&self, key: &'k str) -> impl Iterator<Item = (&'t str, i64)> + use<'t, 'k> {
        let (text, all) = (self.text, self.settings.iter());
        let own = all.filter(move |it| it.key.text(text) == key);
        own.map(move |it| (it.text.text(text), it.number))
    }

    /// The tables of a description with no calling convention.
    pub const NONE: Self = Self {
        conventions: &[],
        registers: &[],
        text: "",
        no_effect: &[],
        other_cpus: &[],
        unaligned_unless: "",
        settings: &[],
        calls: false,
        invariant: &[],
        float_environment: &[],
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
        frameless_leaves: false,
        free_signs: false,
        keep_conditions: false,
        early_loads: false,
        parts_in_place: false,
        opposites: &[],
        opposite_codes: &[],
        relay_branches: false,
        combine: false,
        forwarded: &[],
    };
}
