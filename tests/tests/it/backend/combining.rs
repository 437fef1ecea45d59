//! What `combine` and the other keys that AArch64 uses do to code.

use isagen_aarch64::Aarch64;
use isagen_backend::Compiler;

use super::{assembly, instructions};

fn aarch64(source: &str) -> String {
    let mut compiler = Compiler::new(Aarch64::cpu("generic").unwrap().erased()).unwrap();
    compiler.set_verification(true);
    instructions(&assembly(&mut compiler, source))
}

#[test]
fn neighbouring_stores_become_a_pair_unless_they_are_volatile() {
    let stores = |kind: &str| {
        aarch64(&format!(
            "define void @f(ptr %p, i64 %a, i64 %b) {{
             %q = getelementptr i8, ptr %p, i64 8
             store {kind} i64 %a, ptr %p\nstore {kind} i64 %b, ptr %q\nret void\n}}"
        ))
    };
    assert_eq!(stores(""), "stp x1, x2, [x0]; ret");
    assert_eq!(stores("volatile"), "str x1, [x0]; str x2, [x0, #8]; ret");
}

#[test]
fn an_access_without_alignment_is_split_only_under_strict_alignment() {
    let loads = |attributes: &str| {
        let code = aarch64(&format!(
            "define i32 @f(ptr %p) {attributes} {{\n%v = load i32, ptr %p, align 1\nret i32 %v\n}}"
        ));
        code.matches("ldr").count()
    };
    assert_eq!(loads(""), 1);
    assert_eq!(loads(r#""target-features"="+neon,+strict-align""#), 4);
    assert_eq!(
        loads(r#""target-features"="+neon,+strict-align,-strict-align""#),
        1
    );
}

#[test]
fn an_unaligned_symbol_is_in_no_scaled_offset() {
    let load = |align: u32| {
        aarch64(&format!(
            "@g = dso_local global i64 0, align {align}
             define i64 @f() {{\n%v = load i64, ptr @g, align 8\nret i64 %v\n}}"
        ))
    };
    assert!(load(8).ends_with(":lo12:g]; ret"), "{}", load(8));
    assert!(load(1).contains("; add "), "{}", load(1));
}

#[test]
fn a_comparison_is_repeated_after_what_destroys_the_flags() {
    let code = aarch64(
        "declare void @g()
         define i64 @f(i64 %a, i64 %b) {
         %less = icmp slt i64 %a, %b
         %x = select i1 %less, i64 %a, i64 7
         call void @g()
         %y = select i1 %less, i64 %x, i64 %b
         ret i64 %y\n}",
    );
    let lines = Vec::from_iter(code.split("; "));
    let users = lines.windows(2).filter(|it| it[1].starts_with("csel"));
    let setters = Vec::from_iter(users.map(|it| &it[0][..3]));
    assert_eq!(setters, ["cmp", "cmp"], "{code}");
}

#[test]
fn both_instructions_of_initial_exec_write_one_register() {
    let code = aarch64(
        "@v = external thread_local(initialexec) global i32
         define ptr @f() {\nret ptr @v\n}",
    );
    let pair = "adrp x16, :gottprel:v; ldr x16, [x16, #:gottprel_lo12:v]";
    assert!(code.contains(pair), "{code}");
}

#[test]
fn a_field_of_a_packed_record_is_in_no_scaled_offset() {
    let code = aarch64(
        "@g = dso_local global <{i8, i64}> zeroinitializer
         define i64 @f() {
         %v = load i64, ptr getelementptr (i8, ptr @g, i64 1), align 8\nret i64 %v\n}",
    );
    assert!(code.contains("; add "), "{code}");
}

#[test]
fn a_small_frame_is_opened_and_closed_by_the_accesses_of_its_pair() {
    let code = aarch64(
        r#"declare void @g()
        define void @f() nounwind "frame-pointer"="all" {
        call void @g()
        call void @g()
        ret void
        }"#,
    );
    assert!(code.starts_with("stp x29, x30, [sp, #-16]!"), "{code}");
    assert!(code.ends_with("ldp x29, x30, [sp], #16; ret"), "{code}");
}

#[test]
fn only_one_pointer_of_a_call_is_its_result() {
    let call = |parameters: &str, arguments: &str| {
        format!(
            "declare void @g({parameters})
             define void @f(ptr %p) {{\ncall void @g({arguments})\nret void\n}}"
        )
    };
    let code = aarch64(&call("ptr sret(i64)", "i128 1"));
    assert!(code.contains("x1, ") && !code.contains("x8"), "{code}");
    let twice = super::refusal(&call("ptr sret(i64), ptr", "ptr %p, ptr sret(i64) %p"));
    assert_eq!(twice.message, "only one pointer can be `sret`");
}
