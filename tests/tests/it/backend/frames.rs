//! Stack frames: their unwind rules, their chain and their probes.

use super::*;

const CALLS: &str = "declare void @g(ptr)";

/// The lines between a function's `.cfi_startproc` and `.cfi_endproc`, on one line.
fn described(text: &str) -> String {
    let lines = text
        .lines()
        .map(str::trim)
        .skip_while(|it| *it != ".cfi_startproc");
    Vec::from_iter(lines.skip(1).take_while(|it| *it != ".cfi_endproc")).join("; ")
}

fn function(attributes: &str, bytes: usize) -> String {
    format!(
        "{CALLS}\ndefine void @f() {attributes} {{\n%p = alloca [{bytes} x i8]\ncall void @g(ptr %p)\nret void\n}}"
    )
}

#[test]
fn a_function_has_unwind_rules_unless_nothing_may_unwind_it() {
    for (attributes, expected) in [("", true), ("nounwind uwtable", true), ("nounwind", false)] {
        on_both(|compiler| {
            let source = function(attributes, 8);
            assert_eq!(
                assembly(compiler, &source).contains(".cfi_startproc"),
                expected
            );
            let object = compiler.compile(source.as_bytes(), Format::Object).unwrap();
            assert_eq!(object.windows(9).any(|it| it == b".eh_frame"), expected);
        });
    }
}

#[test]
fn the_rules_follow_each_step_of_a_prologue_and_an_epilogue() {
    let [riscv, _] = on_both(|it| described(&assembly(it, &function("", 1000))));
    assert_eq!(
        riscv,
        "addi sp, sp, -16; .cfi_def_cfa 2, 16; sd ra, 8(sp); .cfi_offset 1, -8; \
         addi sp, sp, -992; .cfi_def_cfa 2, 1008; addi a0, sp, 0; call g; \
         addi sp, sp, 992; .cfi_remember_state; .cfi_def_cfa 2, 16; ld ra, 8(sp); \
         addi sp, sp, 16; .cfi_def_cfa 2, 0; .cfi_restore 1; jalr zero, 0(ra); .cfi_restore_state"
    );
}

#[test]
fn no_call_shares_a_packet_with_a_change_of_hexagons_rules() {
    let source = format!(
        "{CALLS}\ndefine void @f(ptr %p) {{ call void @g(ptr %p)\ntail call void @g(ptr null)\nret void }}"
    );
    let [_, hexagon] = on_both(|it| described(&assembly(it, &source)));
    assert_eq!(
        hexagon,
        ".cfi_def_cfa 29, 0; { allocframe(r29,#0):raw }; \
         .cfi_def_cfa 30, 8; .cfi_offset 31, -4; .cfi_offset 30, -8; { call g }; \
         { r0 = #0; r31:30 = deallocframe(r30):raw; jump g }; .cfi_remember_state; \
         .cfi_def_cfa 29, 0; .cfi_restore 31; .cfi_restore 30; .cfi_restore_state"
    );
}

#[test]
fn the_frame_pointer_points_just_past_the_link_and_the_callers_own() {
    let leaf = |kind: &str| {
        code(&format!(
            "define void @f() \"frame-pointer\"=\"{kind}\" {{ ret void }}"
        ))
    };
    let [all, hexagon] = leaf("all");
    assert!(
        all.starts_with("addi sp, sp, -16; sd ra, 8(sp); sd s0, 0(sp); addi s0, sp, 16;"),
        "{all}"
    );
    assert_eq!(
        [&*leaf("non-leaf")[0], &hexagon],
        ["jalr zero, 0(ra)", "{ jumpr r31 }"]
    );
    // The registers of variadic arguments lie above the two.
    let variadic = riscv("define void @f(i64 %a, ...) \"frame-pointer\"=\"all\" { ret void }");
    assert!(
        variadic.starts_with("addi sp, sp, -80; sd ra, 8(sp); sd s0, 0(sp); addi s0, sp, 16;"),
        "{variadic}"
    );
    assert!(variadic.contains("sd a7, 56(s0)"), "{variadic}");
}

#[test]
fn a_callers_return_address_is_found_along_the_chain() {
    let [riscv, hexagon] = code(
        "declare ptr @llvm.returnaddress(i32)
         define ptr @f() { %a = call ptr @llvm.returnaddress(i32 1)\nret ptr %a }",
    );
    assert!(riscv.contains(", -16(s0); ld a0, -8("), "{riscv}");
    assert!(
        hexagon.contains("= memw(r30+#0)") && hexagon.contains("+#4)"),
        "{hexagon}"
    );
}

#[test]
fn a_probed_frame_is_touched_on_each_page() {
    let probed = riscv(&function(r#""probe-stack"="inline-asm""#, 3 * 4096 + 100));
    assert_eq!(probed.matches("ld t6, 0(sp)").count(), 5, "{probed}");
    assert!(!riscv(&function("", 3 * 4096 + 100)).contains("ld t6"));
}
