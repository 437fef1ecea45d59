//! Each thing that a module says is obeyed, has no effect, or is refused by name and line.

use super::*;

const EMPTY: &str = "define void @f() {\nret void\n}";

#[test]
fn what_is_not_known_is_refused_by_its_name() {
    let function = |suffix: &str| format!("\ndefine void @f() {suffix} {{ ret void }}");
    let group =
        |text: &str| format!("define void @f() #0 {{ ret void }}\nattributes #0 = {{ {text} }}");
    let body = |line: &str| format!("define void @f(ptr %p) {{\n{line}\nret void\n}}");
    let cases = [
        (function("frobnicate"), "the attribute `frobnicate`"),
        (function("naked"), "the attribute `naked`"),
        (function("alignstack(64)"), "the attribute `alignstack`"),
        (function("gc \"shadow-stack\""), "the attribute `gc`"),
        (function("!kcfi_type !0"), "the metadata `kcfi_type`"),
        (function("personality ptr @f"), "the personality `f`"),
        (
            group(r#""interrupt"="machine""#),
            "the attribute `interrupt`",
        ),
        (
            group(r#""patchable-function-entry"="4""#),
            "the attribute `patchable-function-entry`",
        ),
        (
            group(r#""instrument-function-entry-inlined"="_mcount""#),
            "the attribute `instrument-function-entry-inlined`",
        ),
        (
            group(r#""probe-stack"="__probe""#),
            "the attribute `probe-stack` with the value `__probe`",
        ),
        (
            group(r#""target-features"="+tagged-globals""#),
            "the feature `+tagged-globals`",
        ),
        (
            body(r#"call void %p() [ "kcfi"(i32 1) ]"#),
            "the operand bundle `kcfi`",
        ),
        (body("call void %p() strictfp"), "the attribute `strictfp`"),
        (
            body("call void %p(ptr nest %p)"),
            "the attribute or calling convention `nest`",
        ),
        (
            body("call ghccc void %p()"),
            "the attribute or calling convention `ghccc`",
        ),
        (
            body("call spir_func void %p()"),
            "the attribute or calling convention `spir_func`",
        ),
        (
            body("store i8 0, ptr %p, !pcsections !0"),
            "the metadata `pcsections`",
        ),
        (
            body("%v = load atomic i32, ptr %p monotonic, align 2"),
            "a misaligned atomic access",
        ),
        (
            body("%v = load i8, ptr addrspace(1) null"),
            "address space 1",
        ),
        (
            body("%v = atomicrmw mul ptr %p, i32 1 monotonic"),
            "`atomicrmw mul`",
        ),
        (
            "\n@g = global i8 0, partition \"p\"".into(),
            "the attribute `partition`",
        ),
        (
            "\n@g = global i8 0, !absolute_symbol !0".into(),
            "the metadata `absolute_symbol`",
        ),
        ("\n@g = dllexport global i8 0".into(), "`dllexport`"),
        ("\n$g = comdat largest".into(), "`comdat largest` in ELF"),
        (
            "\n!llvm.dependent-libraries = !{!0}".into(),
            "the metadata `llvm.dependent-libraries`",
        ),
        (
            "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"kcfi\", i32 1}".into(),
            "the module flag `kcfi`",
        ),
    ];
    for (source, what) in cases {
        let error = refusal(&source);
        assert_eq!(
            (error.line, error.message),
            (2, format!("unsupported: {what}")),
            "{source}"
        );
    }
}

#[test]
fn a_triple_or_a_layout_that_asks_for_another_abi_is_refused() {
    let error = |source: &str| {
        let result = riscv_compiler("rv64gc").compile(source.as_bytes(), Format::Object);
        result.err().map(|error| error.message)
    };
    for triple in [
        "riscv64",
        "riscv64-unknown-elf",
        "riscv64-suse-linux5.10.0-musl",
    ] {
        assert_eq!(error(&format!("target triple = \"{triple}\"")), None);
    }
    assert_eq!(
        error("target triple = \"riscv64-unknown-linux-android29\"").unwrap(),
        "unsupported: the system `android`"
    );
    for part in [
        "E",
        "m:o",
        "p:32:32",
        "p:64:64:64:32",
        "i64:32",
        "f64:32:64",
        "a:64",
        "A5",
        "S256",
    ] {
        assert_eq!(
            error(&format!("target datalayout = \"e-{part}-n32:64\"")).unwrap(),
            format!("the data layout's `{part}` does not hold for riscv64")
        );
    }
    let message = error(&with_flags(EMPTY, &[r#""target-abi", !"lp64e""#])).unwrap();
    assert!(
        message.contains("`lp64e`") && message.contains("lp64, lp64d, lp64f"),
        "{message}"
    );
}

#[test]
fn what_has_no_effect_changes_no_byte() {
    let plain = "declare void @llvm.assume(i1)
        define i32 @f(ptr %p) uwtable { %v = load i32, ptr %p\n ret i32 %v }";
    let adorned = r#"declare void @llvm.assume(i1 noundef)
        declare i32 @rust_eh_personality(...)
        define noundef range(i32 0, 9) i32 @f(ptr noalias readonly align 4 captures(none) %p)
            unnamed_addr #0 personality ptr @rust_eh_personality {
          call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 4) ]
          %v = load i32, ptr %p, align 4, !range !1, !noundef !2, !alias.scope !2
          ret i32 %v
        }
        attributes #0 = { mustprogress nounwind nonlazybind memory(argmem: read) "no-builtin-free"
            "patchable-function-entry"="0" "denormal-fp-math"="preserve-sign,preserve-sign" }
        !llvm.linker.options = !{}
        !llvm.module.flags = !{!0}
        !0 = !{i32 2, !"Debug Info Version", i32 3}
        !1 = !{i32 0, i32 9}
        !2 = !{}"#;
    on_both(|compiler| assert_eq!(assembly(compiler, adorned), assembly(compiler, plain)));
}

#[test]
fn the_modules_cpu_has_what_all_its_functions_may_use() {
    let requested = |attributes: &[&str]| {
        let functions = attributes.iter().enumerate();
        let source: String = functions
            .map(|(n, it)| format!("define void @f{n}() {it} {{ ret void }}\n"))
            .collect();
        let module = riscv_compiler("rv64gc").read(source.as_bytes()).unwrap();
        module.cpu().unwrap().map(|it| it.cpu)
    };
    let cpu = |name| Some(*Riscv::cpu(name).unwrap().cpu());
    let (core, small) = (
        r#""target-cpu"="sifive-u74""#,
        r#""target-features"="+64bit,+m,+a,+c,-d,+zfoo""#,
    );
    assert_eq!(requested(&["", core]), None);
    assert_eq!(
        requested(&[&format!("{core} {small}"), ""]),
        cpu("rv64imac")
    );
    assert_eq!(
        requested(&[small, r#""target-features"="+m,+a,+zbb""#]),
        cpu("rv64ima")
    );

    let [_, hexagon] = on_both(|compiler| {
        let source = b"\ndefine void @f() \"target-cpu\"=\"hexagonv67t\" { ret void }";
        compiler.read(source).unwrap().cpu().map(drop)
    });
    assert!(
        hexagon
            .unwrap_err()
            .to_string()
            .starts_with("2:18: `target-cpu` is `hexagonv67t`")
    );
}

#[test]
fn a_reserved_register_is_not_written_even_to_restore_it() {
    let module = |feature: &str| {
        format!(
            "declare void @g()\ndefine i32 @f(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e) \
             \"target-features\"=\"{feature}\" {{\ncall void @g()\n%x = mul i32 %a, %b\n\
             %y = mul i32 %c, %d\n%z = mul i32 %x, %y\n%w = mul i32 %z, %e\nret i32 %w\n}}"
        )
    };
    let [free, paired] = code(&module(""));
    assert!(free.contains("s2") && paired.contains("r19:18"));
    assert!(!riscv(&module("+reserve-x18")).contains("s2"));
    let [_, hexagon] =
        on_both(|it| it.compile(module("+reserved-r19").as_bytes(), Format::Assembly));
    let hexagon = String::from_utf8(hexagon.unwrap()).unwrap();
    assert!(
        hexagon.contains("r18") && !hexagon.contains("r19"),
        "{hexagon}"
    );
    let needed =
        riscv_compiler("rv64gc").compile(module("+reserve-x10").as_bytes(), Format::Object);
    assert_eq!(
        needed.unwrap_err().message,
        "unsupported: reserving `a0`, which calls or frames need"
    );
}

#[test]
fn a_switch_has_no_table_and_a_call_no_jump_where_the_function_forbids_them() {
    let module = |attributes: &str| {
        riscv(&format!(
            "declare void @g(i32)\ndefine void @f(i32 %x) {attributes} {{\n\
             switch i32 %x, label %a [i32 0, label %b i32 1, label %c i32 2, label %b i32 3, label %c i32 4, label %b]\n\
             a: ret void\nb: tail call void @g(i32 1)\nret void\nc: tail call void @g(i32 2)\nret void\n}}"
        ))
    };
    let usual = module("");
    assert!(
        usual.contains(".Ltable") && usual.contains("tail g"),
        "{usual}"
    );
    let plain = module(r#""no-jump-tables"="true" "disable-tail-calls"="true""#);
    assert!(
        !plain.contains(".Ltable") && !plain.contains("tail g"),
        "{plain}"
    );
}

#[test]
fn a_call_that_the_program_forbids_is_an_error() {
    let error = refusal(
        "declare void @g() \"dontcall-error\"=\"too long\"\ndefine void @f() {\ncall void @g()\nret void\n}",
    );
    assert_eq!(error.to_string(), "3:1: `g` may not be called: too long");
}

#[test]
fn empty_inline_assembly_keeps_values_and_the_order_of_accesses() {
    let [riscv, hexagon] = code(
        r#"define i32 @f(ptr %p, ptr %q, i32 %x) {
           %old = load i32, ptr %p
           %unused = mul i32 %x, %x
           %hidden = call i32 asm sideeffect "", "=r,0,r,~{memory}"(i32 0, i32 %unused)
           %new = load i32, ptr %q
           %sum = sub i32 %new, %old
           %all = mul i32 %sum, %hidden
           ret i32 %all
         }"#,
    );
    let before = |code: &str, first: &str, second: &str| {
        code.find(first).unwrap() < code.find(second).unwrap()
    };
    assert!(
        before(&riscv, "0(a0)", "0(a1)") && riscv.matches("mulw").count() == 2,
        "{riscv}"
    );
    let packet = |text: &str| hexagon.split('}').position(|it| it.contains(text)).unwrap();
    assert!(packet("memw(r0+#0)") < packet("memw(r1+#0)"), "{hexagon}");
    let stack = r#"define ptr @f() { %sp = call ptr asm "", "={x2}"()  ret ptr %sp }"#;
    assert_eq!(super::riscv(stack), "addi a0, sp, 0; jalr zero, 0(ra)");
    let clobbers = r#"define void @f() { call void asm sideeffect "", "~{x9},~{x5}"()  ret void }"#;
    assert!(super::riscv(clobbers).contains("sd s1, 8(sp); ld s1, 8(sp)"));
}

#[test]
fn an_inline_copy_or_fill_calls_nothing() {
    for code in code(
        "declare void @llvm.memcpy.inline.p0.p0.i32(ptr, ptr, i32, i1)
         declare void @llvm.memset.inline.p0.i32(ptr, i8, i32, i1)
         define void @f(ptr %p, ptr %q, i8 %byte, i32 %size) {
           call void @llvm.memcpy.inline.p0.p0.i32(ptr %p, ptr %q, i32 1000, i1 false)
           call void @llvm.memset.inline.p0.i32(ptr %q, i8 %byte, i32 %size, i1 false)
           ret void
         }",
    ) {
        assert!(
            !code.contains("memcpy") && !code.contains("memset"),
            "{code}"
        );
    }
}

#[test]
fn a_debuggers_trap_is_a_breakpoint() {
    let [riscv, hexagon] = code(
        "declare void @llvm.debugtrap()\ndefine void @f() { call void @llvm.debugtrap()\nret void }",
    );
    assert!(riscv.starts_with("ebreak;") && hexagon.starts_with("{ brkpt }"));
}

#[test]
fn values_up_to_the_limits_compile_in_little_code() {
    let [riscv, _] = code(
        "define void @f(ptr %p, ptr %q) {
           %a = load i16384, ptr %p
           %b = load i16384, ptr %q
           %c = mul i16384 %a, %b
           store i16384 %c, ptr %p
           ret void
         }",
    );
    assert!(riscv.matches("mul").count() <= 2 * 16384 / 64);
    let identity =
        |count| format!("define [{count} x i8] @f([{count} x i8] %a) {{ ret [{count} x i8] %a }}");
    assert_eq!(super::riscv(&identity(4096)).matches("sb ").count(), 4096);
    assert_eq!(
        refusal(&identity(4097)).message,
        "unsupported: values of over 4096 members"
    );
}

#[test]
fn the_inliners_note_on_a_call_changes_nothing() {
    let calling = |note: &str| {
        let call = format!("call void @g() {note}");
        riscv(&format!(
            "declare void @g()\ndefine void @f() {{\n{call}\nret void\n}}"
        ))
    };
    assert_eq!(
        calling(r#""function-inline-cost-multiplier"="2""#),
        calling("")
    );
}
