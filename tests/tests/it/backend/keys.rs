//! Each habit of a calling convention follows its key. RISC-V's description has them all on.

use isagen_gen::{Description, Options};
use isagen_runtime::Isa;

use super::*;
use crate::properties::TARGETS;
use crate::renaming::definitions;

/// The instructions of `source` as RISC-V has them, and with every habit turned off.
fn with_and_without(source: &str) -> [String; 2] {
    static WITHOUT: std::sync::LazyLock<Description> = std::sync::LazyLock::new(|| {
        let keys = [
            "even_variadic_pairs",
            "spare_floats_in_words",
            "nan_boxed_halves",
            "sign_extended_words",
            "clear_cache_flags",
        ];
        let text = definitions(&TARGETS[1].0).concat().join("\n");
        let text = keys
            .iter()
            .fold(text, |text, key| text.replace(key, &format!("{key} = 0")));
        let options = Options {
            select: true,
            ..Options::default()
        };
        Description::parse("without.isa", &text, &options).unwrap()
    });
    let mut compiler = Compiler::new(Isa::new(&*WITHOUT, "rv64gc").unwrap().erased()).unwrap();
    [
        riscv(source),
        instructions(&assembly(&mut compiler, source)),
    ]
}

#[test]
fn a_convention_has_to_state_what_abis_differ_in() {
    let text = definitions(&TARGETS[1].0).concat().join("\n");
    let stated =
        "even_variadic_pairs, spare_floats_in_words, nan_boxed_halves, sign_extended_words";
    let error = Description::parse(
        "lacking.isa",
        &text.replace(stated, ""),
        &Options::default(),
    );
    let error = error.unwrap_err().to_string();
    // `lp64` has no float registers, and `lp64d` has.
    for line in [
        "record: even_variadic_pairs = 1, sign_extended_words = 1\n",
        "sign_extended_words = 1, spare_floats_in_words = 1, nan_boxed_halves = 1",
    ] {
        assert!(error.contains(line), "{error}");
    }
}

#[test]
fn a_spill_whose_rules_need_two_temporaries_at_once_is_refused() {
    let text = definitions(&TARGETS[1].0).concat().join("\n");
    let rule = "=> SD(x, at)\n";
    assert!(text.contains(rule));
    let text = text.replacen(rule, "=> SD(ADDI(x, 0), at.offset, ADDI(at.base, 0))\n", 1);
    let options = Options {
        select: true,
        ..Options::default()
    };
    let description = Description::parse("wasteful.isa", &text, &options).unwrap();
    let mut compiler = Compiler::new(Isa::new(&description, "rv64gc").unwrap().erased()).unwrap();
    let source = "declare void @g()\ndefine void @f() {\ncall void @g()\nret void\n}";
    let error = compiler
        .compile(source.as_bytes(), Format::Assembly)
        .unwrap_err();
    assert!(
        error.to_string().contains("two temporaries at once"),
        "{error}"
    );
}

/// A function with these parameters that calls `@g`.
fn call(parameters: &str, signature: &str, arguments: &str) -> [String; 2] {
    with_and_without(&format!(
        "declare void @g({signature})
         define void @f({parameters}) {{ call void ({signature}) @g({arguments})\nret void }}"
    ))
}

#[test]
fn a_variadic_pair_skips_an_odd_register_or_does_not() {
    let [even, any] = call("", "i64, ...", "i64 1, i128 7");
    assert!(
        even.contains("a2, zero, 7") && any.contains("a1, zero, 7"),
        "{even}\n{any}"
    );
    let [even, any] =
        with_and_without("define i128 @f(ptr %list) { %v = va_arg ptr %list, i128\nret i128 %v }");
    assert!(
        even.contains(", -16") && !any.contains(", -16"),
        "{even}\n{any}"
    );
}

#[test]
fn a_ninth_float_takes_an_integer_register_or_the_stack() {
    let eight = "double, ".repeat(8);
    let [word, stack] = with_and_without(&format!(
        "define double @f({eight}double %x) {{ ret double %x }}"
    ));
    assert!(
        word.contains("fmv.d.x fa0, a0") && stack.contains("fld fa0, 0(s0)"),
        "{word}\n{stack}"
    );
}

#[test]
fn a_half_is_boxed_or_left_as_it_is() {
    let [boxed, plain] =
        with_and_without("define half @f(i16 %x) { %h = bitcast i16 %x to half\nret half %h }");
    assert!(
        boxed.contains("or ") && !plain.contains("or "),
        "{boxed}\n{plain}"
    );
}

#[test]
fn a_word_is_filled_with_its_sign_or_with_zeros() {
    let [signed, zeros] = call("", "i32", "i32 -1");
    assert!(
        signed.contains("addi a0, zero, -1") && zeros.contains("srli a0, a5, 32"),
        "{signed}\n{zeros}"
    );
}

#[test]
fn clearing_the_cache_takes_a_third_argument_or_does_not() {
    let [three, two] = with_and_without(
        "declare void @llvm.clear_cache(ptr, ptr)
         define void @f(ptr %a, ptr %b) { call void @llvm.clear_cache(ptr %a, ptr %b)\nret void }",
    );
    assert!(
        three.contains("a2") && !two.contains("a2"),
        "{three}\n{two}"
    );
}
