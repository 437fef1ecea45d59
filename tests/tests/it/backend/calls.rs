//! Calling conventions. The places of arguments are those that llc 22 gives.

use super::*;

#[test]
fn a_hexagon_structure_takes_its_own_alignment_and_at_least_eight_bytes() {
    let offset = |first: &str, second: &str| {
        let [_, hexagon] = code(&format!(
            "define i8 @f(ptr byval{first} %a, ptr byval{second} %b) {{ %v = load i8, ptr %b\nret i8 %v }}"
        ));
        // The arguments start 8 bytes past the frame pointer.
        let (_, rest) = hexagon.split_once("memub(r30+#").expect(&hexagon);
        rest[..rest.find(')').unwrap()].parse::<u32>().unwrap() - 8
    };
    assert_eq!(offset("([10 x i8]) align 1", "([10 x i8]) align 1"), 10);
    assert_eq!(offset("([3 x i8]) align 1", "([10 x i8]) align 1"), 8);
    assert_eq!(offset("([9 x i8]) align 1", "([10 x i8]) align 2"), 10);
    assert_eq!(offset("([12 x i8]) align 4", "([16 x i8]) align 16"), 16);
}

#[test]
fn an_over_aligned_argument_realigns_hexagons_stack() {
    let [_, hexagon] = code(
        "declare void @g(ptr byval([16 x i8]) align 16)
         define void @f(ptr %p) { call void @g(ptr %p)\nret void }",
    );
    assert!(
        hexagon.contains(",#-16)") && hexagon.contains("memd(r29+#0) ="),
        "{hexagon}"
    );
}

#[test]
fn hexagons_triple_decides_where_variadic_arguments_go() {
    let caller = |triple: &str| {
        let source = format!(
            "target triple = \"{triple}\"\ndeclare void @g(i32, ...)
             define void @f(i32 %x) {{ call void (i32, ...) @g(i32 %x, i32 7)\nret void }}"
        );
        let [_, text] = on_both(|it| it.compile(source.as_bytes(), Format::Assembly));
        String::from_utf8(text.unwrap()).unwrap()
    };
    for triple in ["", "hexagon-unknown-linux-musl"] {
        assert!(caller(triple).contains("r1 = #7"));
    }
    for triple in ["hexagon", "hexagon-unknown-elf", "hexagon-unknown-qurt"] {
        assert!(caller(triple).contains("memw(r29+#0) = #7"));
    }
}

#[test]
fn the_abi_flag_decides_which_floats_go_in_float_registers() {
    let source = "define double @f(float %a, double %b) { ret double %b }";
    let under = |abi: &str| {
        riscv(&with_flags(
            source,
            &[&format!(r#""target-abi", !"{abi}""#)],
        ))
    };
    assert!(under("lp64d").starts_with("fsgnj.d fa0, fa1, fa1;"));
    assert!(!under("lp64f").contains("a1"), "{}", under("lp64f"));
    assert!(under("lp64").contains(", a1") && !under("lp64").contains("fa1"));
    let hard = with_flags(source, &[r#""target-abi", !"lp64d""#]);
    let error = riscv_compiler("rv64imac")
        .compile(hard.as_bytes(), Format::Object)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "3:7: the calling convention `lp64d` needs d and rv64"
    );
}

#[test]
fn a_cpu_with_no_float_instructions_calls_the_library() {
    let source = "define double @f(float %a, double %b) {
        %wide = fpext float %a to double
        %sum = fadd double %wide, %b
        %negative = fneg double %sum
        ret double %negative
    }";
    let code = instructions(&assembly(&mut riscv_compiler("rv64imac"), source));
    assert!(
        code.contains("call __extendsfdf2")
            && code.contains("call __adddf3")
            && code.contains("xor ")
    );
    assert!(!code.contains("; f"), "{code}");
}

#[test]
fn floats_in_software_round_to_nearest() {
    let source = "declare i32 @llvm.get.rounding()
    define i32 @f() {
        %mode = call i32 @llvm.get.rounding()
        ret i32 %mode
    }";
    let code = instructions(&assembly(&mut riscv_compiler("rv64imac"), source));
    assert!(code.starts_with("addi a0, zero, 1;"), "{code}");
}

#[test]
fn a_declarations_extension_holds_at_each_call() {
    let code = riscv(
        "declare i32 @take(i8 zeroext)
         define i32 @f(i32 %x) { %t = trunc i32 %x to i8\n%r = call i32 @take(i8 %t)\nret i32 %r }",
    );
    assert!(
        code.contains("andi a0, ") && code.contains(", 255;"),
        "{code}"
    );
}

#[test]
fn an_integer_of_more_than_two_words_is_passed_by_reference_on_riscv() {
    let low = riscv("define i64 @f(i256 %a) { %t = trunc i256 %a to i64\nret i64 %t }");
    assert_eq!(low, "ld a0, 0(a0); jalr zero, 0(ra)");
    let caller = riscv(
        "declare void @g(i256, i64)\ndefine void @f() { tail call void @g(i256 0, i64 5)\nret void }",
    );
    assert_eq!(caller.matches("sd zero, ").count(), 4);
    assert!(
        caller.contains("addi a1, zero, 5") && caller.contains("call g"),
        "{caller}"
    );
}

#[test]
fn the_copy_of_a_wide_argument_is_extended() {
    let code = riscv(
        "declare void @g(i129 signext)\ndefine void @f(i129 %a) { call void @g(i129 %a)\nret void }",
    );
    assert!(code.contains("srai "), "{code}");
}

#[test]
fn the_last_part_of_a_wide_parameter_is_extended() {
    let next = riscv("define signext i65 @f(i65 signext %a) { %b = add i65 %a, 1\nret i65 %b }");
    assert!(
        next.contains("srai a1, ") && next.contains(", 63"),
        "{next}"
    );
    for bits in [65, 96, 129, 200] {
        let [_, hexagon] = code(&format!(
            "define i{bits} @f(i{bits} zeroext %a) {{ ret i{bits} %a }}"
        ));
        assert!(hexagon.contains("memd(r0+#0) = r3:2"), "{hexagon}");
    }
}

#[test]
fn a_result_of_three_parts_goes_through_memory() {
    let code = riscv("define {i64, i64, double} @f() { ret {i64, i64, double} zeroinitializer }");
    assert!(code.contains("sd zero, 16(a0)"), "{code}");
}

#[test]
fn hexagon_gets_a_library_calls_fp128_through_memory() {
    let [_, hexagon] = code("define fp128 @f(fp128 %a) { %b = frem fp128 %a, %a\nret fp128 %b }");
    assert!(
        hexagon.contains("call fmodf128") && hexagon.contains("memd(r29+#8) = r5:4"),
        "{hexagon}"
    );
}

#[test]
fn a_variadic_function_keeps_its_frame_for_a_tail_call() {
    for code in
        code("declare void @g()\ndefine void @f(i32 %n, ...) { tail call void @g()\nret void }")
    {
        assert!(code.contains("call g"), "{code}");
    }
}
