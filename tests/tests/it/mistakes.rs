//! Common mistakes in a description, each with the whole message that it gets.
//!
//! `SNAPSHOTS=overwrite cargo test -p isagen-tests mistakes` rewrites the messages; read the diff.

use std::path::Path;

use isagen_gen::{Description, Options};

fn check(name: &str) {
    let base = Path::new(env!("CARGO_MANIFEST_DIR")).join("descriptions");
    let path = base.join("fail").join(name).with_extension("isa");
    let options = Options {
        base: &base,
        ..Options::default()
    };
    let failure = Description::load(&path, &options).expect_err("the mistake went unnoticed");
    for diagnostic in failure.report.diagnostics() {
        assert!(
            diagnostic.place.is_some() && !diagnostic.hint.is_empty(),
            "{failure}"
        );
    }
    let expected = snapbox::Data::read_from(&path.with_extension("txt"), None);
    snapbox::assert_data_eq!(format!("{failure}\n"), expected.raw());
}

macro_rules! mistakes {
    ($($name:ident,)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

mistakes! {
    alias_without_meaning,
    also_with_a_new_operand,
    also_with_an_optional_part,
    also_without_an_operand,
    argument_out_of_range,
    backwards_bit_range,
    binding_in_terms_of_itself,
    bit_assigned_twice,
    bit_past_the_word,
    conditional_constant_register,
    conditional_isa_record,
    conditions_that_cross_once,
    conditions_that_touch,
    conditions_too_hard,
    contradictory_features,
    crossing_conditions,
    crossing_encodings,
    crossing_syntaxes,
    duplicate_instruction,
    duplicate_operand,
    dwarf_number_too_large,
    each_beats_the_other,
    encode_misses_a_value,
    extendable_without_prefix,
    falling_register_range,
    hash_comment,
    immediate_field_too_wide,
    include_cycle,
    letter_without_value,
    missing_comma,
    missing_include,
    missing_register_width,
    missing_syntax,
    misspelt_alternative,
    misspelt_attribute,
    misspelt_attribute_value,
    misspelt_binding,
    misspelt_class,
    misspelt_class_word,
    misspelt_feature,
    misspelt_function,
    misspelt_group,
    misspelt_instruction,
    misspelt_keyword,
    misspelt_operand,
    misspelt_register,
    misspelt_setting,
    misspelt_statement,
    no_isa_record,
    number_for_a_register,
    number_for_an_attribute_value,
    opcode_too_large,
    operand_given_twice,
    operand_without_bits,
    operand_without_class,
    optional_without_default,
    overlap_under_two_features,
    ranges_that_touch,
    register_field_too_narrow,
    register_of_another_class,
    same_encoding,
    same_syntax,
    scale_not_a_power_of_two,
    several_mistakes,
    short_picture,
    spelling_of_no_register,
    spelling_of_no_template,
    spelling_with_other_operands,
    syntax_with_equals,
    too_few_arguments,
    too_many_entries,
    unassigned_bits,
    unclosed_brace,
    unclosed_operand,
    unclosed_string,
    unknown_default_cpu,
    unknown_shipped_description,
    unreadable_listed_alias,
    widths_differ,
    words_after_a_flag,
    words_run_together,
    written_immediate,
}
