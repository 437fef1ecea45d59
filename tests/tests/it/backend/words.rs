//! CPUs that lack some of the IR's types: RV32 has no `i64`, and may lack doubles or all floats.

use isagen_gen::{Description, Options};
use isagen_runtime::Isa;

use super::*;
use crate::properties::TARGETS;
use crate::renaming::definitions;

fn on(cpu: &str, source: &str) -> String {
    instructions(&assembly(&mut riscv_compiler(cpu), source))
}

#[test]
fn sixty_four_bits_are_two_words() {
    let operation = |op| {
        on(
            "rv32imac",
            &format!("define i64 @f(i64 %a, i64 %b) {{ %c = {op}\nret i64 %c }}"),
        )
    };
    assert_eq!(
        operation("xor i64 %a, %b"),
        "xor a0, a0, a2; xor a1, a1, a3; jalr zero, 0(ra)"
    );
    assert_eq!(operation("ashr i64 %a, 40").matches("srai").count(), 2);
    assert!(operation("sdiv i64 %a, %b").contains("call __divdi3"));
    assert!(!operation("urem i64 %a, 64").contains("call"));
}

#[test]
fn a_double_reaches_integer_registers_through_memory() {
    let source = "define i64 @f(double %x) { %b = bitcast double %x to i64\nret i64 %b }";
    assert!(on("rv32gc", source).contains("fsd fa0, 0(sp); lw a0, 0(sp); lw a1, 4(sp)"));
    assert_eq!(on("rv32imac", source), "jalr zero, 0(ra)");
}

#[test]
fn a_cpu_with_only_singles_calls_the_library_for_doubles() {
    let code = on(
        "rv32imafc",
        "define double @f(float %a) { %b = fadd float %a, %a
         %c = fpext float %b to double\nret double %c }",
    );
    assert!(
        code.contains("fadd.s fa0, fa0, fa0") && code.contains("call __extendsfdf2"),
        "{code}"
    );
}

#[test]
fn a_rules_library_call_follows_a_soft_convention() {
    let source = "define double @f(double %a) { %b = fneg double %a
        %c = frem double %a, %b\nret double %c }";
    let code = riscv(&with_flags(source, &[r#""target-abi", !"lp64""#]));
    assert!(
        code.contains("fmv.x.d a1, ") && code.contains("call fmod"),
        "{code}"
    );
}

#[test]
fn wide_atomics_call_the_library() {
    for (access, function) in [
        (
            "load atomic i64, ptr %p monotonic, align 8",
            "__atomic_load_8",
        ),
        (
            "store atomic double 1.0, ptr %p release, align 8",
            "__atomic_store_8",
        ),
        (
            "atomicrmw umax ptr %p, i64 1 monotonic",
            "__atomic_compare_exchange_8",
        ),
    ] {
        let code = on(
            "rv32gc",
            &format!("define void @f(ptr %p) {{ {access}\nret void }}"),
        );
        assert!(code.contains(function), "{code}");
    }
}

#[test]
fn a_module_is_read_for_its_own_architecture() {
    let source = br#"target datalayout = "e-m:e-p:32:32-i64:64-n32-S128"
target triple = "riscv32-unknown-elf"
@p = global ptr null
define void @f() "target-features"="+32bit,+m,+a" { ret void }"#;
    let mut compiler = riscv_compiler("rv64gc");
    let error = compiler.compile(source, Format::Object).unwrap_err();
    assert_eq!(
        error.to_string(),
        "2:17: the module is for riscv32, and the CPU is for riscv64"
    );
    let module = compiler.read(source).unwrap();
    let cpu = module.cpu().unwrap().unwrap().cpu;
    assert_eq!(cpu, *Riscv::cpu("rv32ima").unwrap().cpu());
    let object = riscv_compiler("rv32ima").compile_module(module, Format::Object);
    assert!(object.unwrap().starts_with(b"\x7fELF\x01"));
}

#[test]
fn a_description_need_not_hold_floats() {
    let mut definitions = definitions(&TARGETS[1].0);
    definitions.retain(|it| !it[0].starts_with("hold Float"));
    let options = Options {
        select: true,
        ..Options::default()
    };
    let text = definitions.concat().join("\n");
    let description = Description::parse("integers.isa", &text, &options).unwrap();
    let mut compiler = Compiler::new(Isa::new(&description, "rv64imac").unwrap().erased()).unwrap();
    let source = "define float @f(float %a) { %b = fmul float %a, 2.0\nret float %b }";
    assert!(assembly(&mut compiler, source).contains("call __mulsf3"));
}
