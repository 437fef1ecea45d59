//! The keys that say where arguments go, each tried in a convention of its own on RISC-V.

use std::sync::LazyLock;

use isagen_gen::{Description, Options};
use isagen_runtime::Isa;

use super::*;

const CONVENTIONS: &str = "
    include <riscv>
    convention pointer when rv64 && d { base = lp64d, result_pointer = t2 }
    convention even when rv64 && d { base = lp64d, even_pairs }
    convention even_filled when rv64 && d { base = even, back_fill }
    convention whole when rv64 && d { base = lp64d, whole_pairs }
    convention whole_filled when rv64 && d { base = whole, back_fill }
    convention arrays when rv64 && d { base = lp64d, whole_arrays, spare_floats_in_words = 0 }
    convention banked when rv64 && d { base = arrays, banked_va_list, variadic_floats }
    convention narrow when rv64 && d { base = lp64d, narrow_words, sign_extended_words = 0 }
    convention zeros when rv64 && d { base = lp64d, sign_extended_words = 0 }
    convention weak when rv64 && d { base = lp64d, got_for_weak }
    convention quad when rv64 && d { base = lp64d, float_bits = 128 }
";

fn compile(convention: &str, source: &str) -> Result<String, Error> {
    static DESCRIPTION: LazyLock<Description> = LazyLock::new(|| {
        let options = Options {
            select: true,
            ..Options::default()
        };
        Description::parse("conventions.isa", CONVENTIONS, &options).unwrap()
    });
    let mut compiler = Compiler::new(Isa::new(&*DESCRIPTION, "rv64gc").unwrap().erased()).unwrap();
    let source = with_flags(source, &[&format!(r#""target-abi", !"{convention}""#)]);
    let text = compiler.compile(source.as_bytes(), Format::Assembly)?;
    Ok(instructions(&String::from_utf8(text).unwrap()))
}

/// The register or the offset on the stack from which a function with these `parameters` takes the
/// `ty` that `body` calls `%x`.
fn source_of(convention: &str, parameters: &str, body: &str, ty: &str) -> String {
    let source = format!(
        "@g = dso_local global {ty} undef
         define void @f({parameters}) {{ {body}\nstore {ty} %x, ptr @g\nret void }}"
    );
    let code = compile(convention, &source).unwrap();
    let operands = |it: &str| Vec::from_iter(it.split([' ', ',', '(']).map(String::from));
    match code.split("; ").find(|it| it.ends_with("(s0)")) {
        Some(load) => operands(load)[3].clone(),
        None => operands(code.split("; ").find(|it| it.contains("%lo(g)")).unwrap())[1].clone(),
    }
}

/// Where an `i64` comes in after `words` others and the parameter `before`.
fn word_after(convention: &str, words: usize, before: &str) -> String {
    let parameters = format!("{}{before}, i64 %x", "i64, ".repeat(words));
    source_of(convention, &parameters, "", "i64")
}

#[test]
fn a_result_pointer_takes_its_own_register_or_the_first() {
    assert_eq!(word_after("lp64d", 0, "ptr sret(i256)"), "a1");
    assert_eq!(word_after("pointer", 0, "ptr sret(i256)"), "a0");
    let three = "define [3 x i64] @f() { ret [3 x i64] zeroinitializer }";
    assert!(
        compile("pointer", three)
            .unwrap()
            .contains("sd zero, 16(t2)")
    );
    let caller = "declare void @g(ptr sret(i256), i64)
        define void @f(ptr %p) { call void @g(ptr %p, i64 7)\nret void }";
    let code = compile("pointer", caller).unwrap();
    assert!(
        code.contains("addi t2, a0, 0") && code.contains("addi a0, zero, 7"),
        "{code}"
    );
}

#[test]
fn an_even_pair_leaves_a_register_that_only_back_filling_uses() {
    let places = ["lp64d", "even", "even_filled"].map(|it| word_after(it, 1, "i128"));
    assert_eq!(places, ["a3", "a4", "a1"]);
}

#[test]
fn a_pair_at_the_last_register_is_split_or_goes_on_the_stack() {
    let places = ["lp64d", "whole", "even", "whole_filled"].map(|it| word_after(it, 7, "i128"));
    assert_eq!(places, ["8", "16", "16", "a7"]);
}

#[test]
fn an_array_of_words_goes_all_in_registers_or_all_on_the_stack() {
    assert_eq!(word_after("arrays", 5, "[2 x i64]"), "a7");
    assert_eq!(word_after("lp64d", 7, "[2 x i64]"), "8");
    assert_eq!(word_after("arrays", 7, "[2 x i64]"), "16");
    // Members that do not fill a word are arguments of their own.
    assert_eq!(word_after("arrays", 7, "[2 x i32]"), "8");
}

#[test]
fn an_array_of_floats_lies_on_the_stack_as_in_memory() {
    let second = |floats: usize, before: &str, attribute: &str| {
        let parameters = format!(
            "{}{before}[3 x float] {attribute} %a",
            "double, ".repeat(floats)
        );
        source_of(
            "arrays",
            &parameters,
            "%x = extractvalue [3 x float] %a, 1",
            "float",
        )
    };
    assert_eq!(second(5, "", ""), "fa6");
    assert_eq!(second(6, "", ""), "4");
    assert_eq!(second(8, "float, ", "alignstack(8)"), "12");
    assert_eq!(second(8, "float, ", "alignstack(16)"), "20");
    // The registers that the array left are not used after it.
    let parameters = format!("{}[3 x float], float %x", "double, ".repeat(6));
    assert_eq!(source_of("arrays", &parameters, "", "float"), "16");
}

#[test]
fn a_variadic_float_takes_a_float_register_or_a_word() {
    let caller = "declare void @g(i64, ...)
        define void @f(double, double %x) { call void (i64, ...) @g(i64 0, double %x)\nret void }";
    assert!(
        compile("lp64d", caller)
            .unwrap()
            .contains("fmv.x.d a1, fa1")
    );
    assert!(
        compile("banked", caller)
            .unwrap()
            .contains("fsgnj.d fa0, fa1, fa1")
    );
}

#[test]
fn a_banked_list_counts_back_from_the_ends_of_the_saved_registers() {
    let callee = "declare void @llvm.va_start.p0(ptr)
        define void @f(ptr %list, i64, double, ...) {
        call void @llvm.va_start.p0(ptr %list)\nret void }";
    let code = compile("banked", callee).unwrap();
    // Six words and seven doubles are left.
    for part in ["zero, -48", "zero, -56", ", 24(a0)", ", 28(a0)"] {
        assert!(code.contains(part), "{part} in {code}");
    }
    assert_eq!(code.matches("fsd ").count(), 7);
}

#[test]
fn a_narrow_word_is_not_extended() {
    let source = "define i32 @f(i32 signext %x) { ret i32 %x }";
    assert!(compile("zeros", source).unwrap().contains("srli a0, "));
    assert!(!compile("narrow", source).unwrap().contains("srli"));
}

#[test]
fn a_missing_weak_symbol_may_need_the_global_offset_table() {
    let source = "@w = extern_weak global i8\ndefine ptr @f() { ret ptr @w }";
    assert!(compile("lp64d", source).unwrap().contains("%hi(w)"));
    assert!(compile("weak", source).unwrap().contains("lga a0, w"));
}

#[test]
fn a_float_register_cannot_pass_a_type_that_nothing_holds() {
    let error = compile("quad", "define void @f() { ret void }").unwrap_err();
    assert!(
        error.to_string().contains("passes f128 in float registers"),
        "{error}"
    );
}

/// What the generator says of RISC-V with one more convention, which has these keys.
fn report(keys: &str) -> Result<String, String> {
    let text = format!("include <riscv>\nconvention own when rv64 {{ {keys} }}");
    let description = Description::parse("own.isa", &text, &Options::default());
    description
        .map(|it| it.warnings.render(&it.sources, false))
        .map_err(|it| it.to_string())
}

#[test]
fn a_convention_states_all_the_keys_of_placement_or_is_warned() {
    let older = r#"architecture = "own", max_align = 8, arguments = [a0, a1, a2], results = [a0],
        even_variadic_pairs, sign_extended_words, quad_suffix = "l""#;
    let line = "whole_pairs = 0, whole_arrays = 0, back_fill = 0";
    assert!(report(older).unwrap().contains(line));
    let error = report(&format!("{older}, even_pairs")).unwrap_err();
    assert!(
        error.contains("own.isa:2:1") && error.contains(line),
        "{error}"
    );
    assert_eq!(
        report(&format!("{older}, result_pointer = t2, even_pairs, {line}")).unwrap(),
        ""
    );
}

#[test]
fn keys_that_contradict_each_other_are_refused() {
    for (keys, message) in [
        ("base = lp64, result_pointer = a0", "also in `arguments`"),
        (
            "base = lp64, result_pointer = t6",
            "`scratch` cannot also be an argument",
        ),
        ("base = lp64, variadic_floats", "state `banked_va_list` too"),
        (
            "base = lp64, banked_va_list, separate_va_list",
            "does not go with",
        ),
        (
            "base = lp64, narrow_words",
            "does not go with `sign_extended_words`",
        ),
        ("base = own", "each other's `base`"),
        ("base = lp64, default", "exactly one is the `default`"),
        (
            "preserved = [s0]",
            "several conventions state `architecture`",
        ),
    ] {
        let error = report(keys).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
