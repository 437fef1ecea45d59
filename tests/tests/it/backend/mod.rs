//! The back end, as far as it can be checked without running its code.

mod atomics;
mod builder;
mod calls;
mod combining;
mod frames;
mod kernels;
mod keys;
mod objects;
mod placement;
mod reading;
mod roles;
mod words;

use isagen_backend::{Compiler, Error, Format, Machine};
use isagen_hexagon::{Hexagon, Rules};
use isagen_riscv::Riscv;
use proptest::{prelude::any, sample::Index};
use std::cell::{Cell, RefCell};

use crate::properties::seeded;

const SAMPLE: &str = include_str!("../../../data/backend/sample.ll");

/// What `work` gives for RISC-V and for Hexagon.
fn on_both<T>(mut work: impl FnMut(&mut Compiler) -> T) -> [T; 2] {
    let riscv = Riscv::cpu("rv64gc").unwrap().erased();
    let isa = Hexagon::cpu("hexagonv67").unwrap().erased();
    let rules = Rules::new(isa).unwrap();
    let first = work(&mut Compiler::new(riscv).unwrap());
    [
        first,
        work(
            &mut Compiler::new(Machine {
                isa,
                packet_hook: Some(&rules),
            })
            .unwrap(),
        ),
    ]
}

fn assembly(compiler: &mut Compiler, source: &str) -> String {
    let text = compiler.compile(source.as_bytes(), Format::Assembly);
    String::from_utf8(text.unwrap_or_else(|error| panic!("{error}\n{source}"))).unwrap()
}

/// The instructions of some assembly text, on one line.
fn instructions(text: &str) -> String {
    let lines = text.lines();
    let lines = lines.filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
    lines.map(str::trim).collect::<Vec<_>>().join("; ")
}

/// The instructions for each target, on one line.
fn code(source: &str) -> [String; 2] {
    on_both(|compiler| instructions(&assembly(compiler, source)))
}

fn riscv_compiler(cpu: &str) -> Compiler<'static> {
    Compiler::new(Riscv::cpu(cpu).unwrap().erased()).unwrap()
}

/// The instructions for RV64GC, on one line.
fn riscv(source: &str) -> String {
    instructions(&assembly(&mut riscv_compiler("rv64gc"), source))
}

/// `source` with module flags, each given as `"name", value`.
fn with_flags(source: &str, flags: &[&str]) -> String {
    let list = Vec::from_iter((0..flags.len()).map(|it| format!("!{it}"))).join(", ");
    let nodes = flags.iter().enumerate();
    let nodes: String = nodes
        .map(|(n, flag)| format!("!{n} = !{{i32 1, !{flag}}}\n"))
        .collect();
    format!("{source}\n!llvm.module.flags = !{{{list}}}\n{nodes}")
}

const PIC: &str = r#""PIC Level", i32 2"#;
const PIE: &str = r#""PIE Level", i32 2"#;

fn refusal(source: &str) -> Error {
    let [riscv, hexagon] = on_both(|compiler| {
        compiler
            .compile(source.as_bytes(), Format::Object)
            .unwrap_err()
    });
    assert_eq!(riscv, hexagon);
    riscv
}

#[test]
fn minnum_is_one_instruction() {
    let [riscv, hexagon] = code(
        "declare float @llvm.minnum.f32(float, float)
         define float @f(float %a, float %b) {
           %c = call float @llvm.minnum.f32(float %a, float %b)
           ret float %c
         }",
    );
    assert_eq!(riscv, "fmin.s fa0, fa0, fa1; jalr zero, 0(ra)");
    assert_eq!(hexagon, "{ r0 = sfmin(r0,r1); jumpr r31 }");
}

#[test]
fn a_product_fuses_only_where_both_sides_allow_it() {
    let fuses = |product: &str, sum: &str| {
        let [riscv, _] = code(&format!(
            "define float @f(float %a, float %b, float %c) {{
               %p = fmul {product} float %a, %b
               %s = fsub {sum} float %c, %p
               ret float %s
             }}"
        ));
        riscv.starts_with("fnmsub.s fa0, fa0, fa1, fa2;")
    };
    assert!(fuses("contract", "nnan contract") && fuses("fast", "contract"));
    assert!(!fuses("", "contract") && !fuses("contract", "reassoc"));
}

#[test]
fn sixteen_bit_floats_are_read_in_each_spelling() {
    let object = |value: &str| {
        on_both(|it| {
            it.compile(format!("@g = global {value}").as_bytes(), Format::Object)
                .unwrap()
        })
    };
    for (text, bits) in [
        ("half 1.0", 0x3c00),
        ("half -65504.0", 0xfbff),
        ("half 0x3E70000000000000", 1),
        ("half 0x7FF0000000000000", 0x7c00),
        ("half 0xH8001", 0x8001),
        ("bfloat 1.5", 0x3fc0),
        ("bfloat 0xRFF80", 0xff80),
    ] {
        assert!(object(text) == object(&format!("i16 {bits}")), "{text}");
    }
}

#[test]
fn a_guard_is_kept_only_where_a_local_can_be_overrun() {
    let guarded = |attribute: &str, usage: &str| {
        let [riscv, hexagon] = code(&format!(
"define void @f() {attribute} {{\n%p = alloca i32\n{usage}\nret void\n}}\nattributes #0 = {{ sspstrong }}"
)).map(|code| code.contains("__stack_chk_fail"));
        assert_eq!(riscv, hexagon);
        riscv
    };
    assert!(
        guarded("#0", "store ptr %p, ptr null")
            && guarded("ssp", "store i64 0, ptr %p")
            && guarded("sspreq", "")
    );
    assert!(!guarded("#0", "store i32 0, ptr %p") && !guarded("", "store ptr %p, ptr null"));
}

#[test]
fn a_tree_that_comes_again_gets_its_own_constants_and_symbols() {
    let function = |(name, step, bit): (&str, u32, u32)| {
        format!(
            "@{name} = global i64 0\ndefine void @f{name}(i64 %x) {{\n%y = add i64 %x, {step}\n\
             %z = and i64 %y, {}\nstore i64 %z, ptr @{name}\nret void\n}}\n",
            (1u64 << bit) - 1
        )
    };
    // The masks are of one kind, but their rule computes a shift from each.
    let cases = [("a", 5, 40), ("b", 7, 41), ("c", 3001, 40), ("d", 3003, 41)];
    let alone = cases.map(|case| code(&function(case)));
    let together = code(&cases.map(function).concat());
    for (target, together) in together.iter().enumerate() {
        assert_eq!(
            *together,
            alone.each_ref().map(|it| &*it[target]).join("; ")
        );
    }
}

#[test]
fn the_caches_of_trees_and_of_packets_change_no_code() {
    // Each copy of the function meets the same trees and packets, with other constants and registers.
    let step = |n: u32| {
        format!(
            "define i64 @step{n}(ptr %p, i64 %x, i32 %y) {{
         %q = getelementptr i64, ptr %p, i32 {n}\n%a = load i64, ptr %q\n%b = mul i64 %a, {n}
         %c = and i64 %x, {mask}\n%d = add i32 %y, {far}\nstore i32 %d, ptr %p
         %e = icmp ult i64 %b, %c\n%f = select i1 %e, i64 %b, i64 {far}\nret i64 %f\n}}\n",
            mask = (1u64 << (n % 63)) - 1,
            far = n * n * n,
        )
    };
    let source = SAMPLE.to_owned() + &String::from_iter((1..100).map(step));
    on_both(|compiler| {
        let cached = assembly(compiler, &source);
        compiler.set_caches(false);
        assert!(assembly(compiler, &source) == cached);
    });
}

#[test]
fn the_last_word_of_a_wide_integer_is_all_that_is_loaded() {
    let [riscv, hexagon] = code(
        "define i64 @f(ptr %p) {
           %wide = load i96, ptr %p, align 8
           %high = lshr i96 %wide, 64
           %word = trunc i96 %high to i64
           ret i64 %word
         }",
    );
    assert_eq!(riscv, "lwu a0, 8(a0); jalr zero, 0(ra)");
    assert!(
        hexagon.contains("memw(r0+#8)") && !hexagon.contains("memd"),
        "{hexagon}"
    );
}

#[test]
fn swapped_arguments_go_through_the_scratch_register() {
    let [riscv, _] = code(
        "declare void @g(ptr, ptr)
         define void @f(ptr %a, ptr %b) {
           tail call void @g(ptr %b, ptr %a)
           ret void
         }",
    );
    assert_eq!(
        riscv,
        "addi t6, a1, 0; addi a1, a0, 0; addi a0, t6, 0; tail g"
    );
}

#[test]
fn a_load_stays_before_a_store_that_may_change_it() {
    let [riscv, _] = code(
        "define i32 @f(ptr %p, ptr %q) {
           %old = load i32, ptr %p
           store i32 0, ptr %q
           %sum = add i32 %old, 1
           ret i32 %sum
         }",
    );
    assert!(
        riscv.starts_with("lw ") && riscv.contains("; sw zero, 0(a1); addiw a0, "),
        "{riscv}"
    );
}

#[test]
fn a_value_from_the_same_packet_is_read_as_new() {
    let [_, hexagon] = code(
        "define void @f(ptr %p, i32 %x) {
           %y = add i32 %x, 1
           store i32 %y, ptr %p
           ret void
         }",
    );
    assert_eq!(
        hexagon,
        "{ r2 = add(r1,#1); memw(r0+#0) = r2.new; jumpr r31 }"
    );
}

#[test]
fn the_module_flag_decides_how_addresses_are_made() {
    let module = "@near = dso_local global i8 0\n@far = external global i8
        define ptr @f() { ret ptr @near }\ndefine ptr @g() { ret ptr @far }\n";
    let [fixed, _] = code(module);
    assert!(
        fixed.contains("%hi(near)") && fixed.contains("%hi(far)"),
        "{fixed}"
    );
    let [moving, _] = code(&with_flags(module, &[PIC, PIE]));
    assert!(
        moving.contains("lla a0, near") && moving.contains("lga a0, far"),
        "{moving}"
    );
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    on_both(|compiler| {
        let plain = compiler.compile(SAMPLE.as_bytes(), Format::Object).unwrap();
        assert!(plain.starts_with(b"\x7fELF"));
        for other in [
            SAMPLE.replace('\n', "\r\n"),
            format!("\u{feff}{SAMPLE}"),
            SAMPLE.trim_end().into(),
        ] {
            assert!(compiler.compile(other.as_bytes(), Format::Object).unwrap() == plain);
        }
    });
}

#[test]
fn bad_and_unsupported_ir_is_refused_where_it_stands() {
    let cases = [
        (
            "%v = add <4 x i32> zeroinitializer, zeroinitializer",
            10,
            "unsupported: vector types",
        ),
        (
            "call void asm \"nop\", \"\"()",
            11,
            "unsupported: inline assembly",
        ),
        (
            "invoke void @f() to label %a unwind label %b",
            1,
            "unsupported: exceptions (`invoke`)",
        ),
        (
            "%v = alloca x86_fp80",
            13,
            "unsupported: the type `x86_fp80`",
        ),
        (
            "%v = fneg half 65505.0",
            16,
            "this is not exactly a 16-bit float",
        ),
        (
            "%v = fneg half 65536.0",
            16,
            "this is not exactly a 16-bit float",
        ),
        (
            "%v = frob i32 1",
            6,
            "expected an instruction, found `frob`",
        ),
        ("%v = add i32 %w, 1", 14, "%w is not defined"),
        ("%v = add i64 %x, 1", 14, "%x is i64 here but i32 above"),
        ("%v = add i8 256, 1", 13, "the number does not fit in i8"),
        (
            "%v = add i32 %v, 1",
            1,
            "an operand is not defined on every path to here",
        ),
        ("%x = add i32 1, 1", 1, "%x is defined twice"),
        (
            "%v = zext i32 %x to i8",
            6,
            "`zext` cannot turn i32 into i8",
        ),
        ("%v = add i99999 0, 0", 10, "integers have 1 to 16384 bits"),
        (
            "%v = alloca [4000000000 x i8]",
            1,
            "unsupported: stack frames of over 1 GiB",
        ),
        ("call void @g()", 11, "@g is not declared"),
    ];
    for (line, column, message) in cases {
        let error = refusal(&format!("define void @f(i32 %x) {{\n{line}\nret void\n}}"));
        assert_eq!(
            (error.line, error.column, &*error.message),
            (2, column, message),
            "{line}"
        );
    }
    let deep = format!(
        "@g = external global {}i8{}",
        "[1 x ".repeat(100_000),
        "]".repeat(100_000)
    );
    assert_eq!(refusal(&deep).message, "nested more than 200 deep");
}

#[test]
fn an_error_in_the_final_layout_points_at_its_global() {
    let source = "@a = external global i8\n@b = external global i8\n\
        @d = global i32 sub (i32 ptrtoint (ptr @a to i32), i32 ptrtoint (ptr @b to i32))\n@e = global i8 0";
    let [_, hexagon] = on_both(|it| it.compile(source.as_bytes(), Format::Object));
    assert_eq!(hexagon.unwrap_err().line, 3);
}

#[test]
fn another_targets_module_is_refused() {
    let errors = on_both(|it| {
        it.compile(b"target triple = \"x86_64-linux\"", Format::Object)
            .unwrap_err()
    });
    assert_eq!(
        errors[0].to_string(),
        "1:17: the module is for \"x86_64-linux\", not for riscv64"
    );
}

#[test]
fn damaged_ir_never_panics() {
    let words: Vec<_> = SAMPLE.split_inclusive([' ', '\n', ',', '(', ')']).collect();
    let accepted = on_both(|compiler| {
        let (compiler, accepted) = (RefCell::new(compiler), Cell::new(0));
        let damage = (0..words.len(), 0..8, any::<Index>());
        let outcome = seeded(2000).run(&damage, |(at, kind, other)| {
            let mut damaged = words.clone();
            // A word that starts the same way is likely to get past the reader.
            let alike = Vec::from_iter(words.iter().filter(|word| word[..1] == words[at][..1]));
            match kind {
                0 => damaged.truncate(at),
                1 => damaged[at] = "",
                2 => damaged[at] = words[other.index(words.len())],
                _ => damaged[at] = alike[other.index(alike.len())],
            }
            let source = damaged.concat();
            match compiler
                .borrow_mut()
                .compile(source.as_bytes(), Format::Object)
            {
                Ok(_) => accepted.update(|it| it + 1),
                Err(error) => assert!(error.line <= source.lines().count() + 1, "{error}"),
            }
            Ok(())
        });
        outcome.unwrap();
        accepted.get()
    });
    assert!(
        accepted.iter().all(|count| (150..1850).contains(count)),
        "{accepted:?}"
    );
}

#[test]
fn explain_names_the_rule_that_covers_each_line() {
    let source = "define i32 @f(i32 %x, i32 %a, i32 %b) {\n%m = mul i32 %a, %b\n%s = add i32 %x, %m\nret i32 %s\n}";
    let [_, rules] = on_both(|compiler| {
        assert!(
            compiler
                .explain(source.as_bytes(), Some("g"))
                .unwrap_err()
                .message
                .contains("no function @g")
        );
        let lines = compiler
            .explain(source.as_bytes(), Some("f"))
            .unwrap()
            .remove(0)
            .lines;
        let costly = lines
            .iter()
            .flat_map(|line| line.rules.iter().map(move |rule| (line.line, rule)));
        let costly = costly.filter(|(_, (_, cost))| *cost > 0);
        costly
            .map(|(line, (rule, cost))| (line, rule.text.to_owned(), rule.file.to_owned(), *cost))
            .collect::<Vec<_>>()
    });
    let [(3, add, file, 1), (4, ret, _, 1)] = &rules[..] else {
        panic!("{rules:?}")
    };
    assert!(
        add.contains("add")
            && add.contains("mul")
            && file.ends_with(".isa")
            && ret.contains("return")
    );
}
