//! The tables of the back end's records.

use super::Description;
use super::row::rows;
use super::view::view;
pub use crate::model::abi::Abi as Data;

view!(abi::AbiTables lends {
    conventions, registers, text, no_effect, other_cpus, unaligned_unless, settings,
    calls, invariant, float_environment, free_signs, keep_conditions, early_loads, parts_in_place,
    stack_pointer, frame_pointer, link, scratch, tail, stack_align, linked_bytes, first_step,
    allocate, code_align, near, constant_bits, jump_reach, branch_for_select, branch_for_logic,
    constants_before_branches, frameless_leaves, opposites, opposite_codes, relay_branches,
    combine, forwarded,
});

rows! {
    abi::ConventionRow { name, needs, environment, default, arguments, float_arguments, results,
        float_results, result_parts, float_bits, preserved, reserved, by_value_on_stack,
        least_by_value, wide_by_reference, variadic_on_stack, separate_va_list, clear_cache,
        clear_cache_flags, even_variadic_pairs, spare_floats_in_words, nan_boxed_halves,
        sign_extended_words, quad_suffix, architecture, max_align, result_pointer, by_value_align,
        banked_va_list, variadic_floats, even_pairs, whole_pairs, whole_arrays, back_fill,
        narrow_words, got_for_weak };
    abi::Setting { key, text, number };
}

/// Builds the view.
pub fn build(description: &Description) -> Data {
    description.model.abi.clone()
}
