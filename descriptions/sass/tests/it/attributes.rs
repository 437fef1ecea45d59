//! What the IR says of a kernel beside its instructions: bounds, annotations and the denormal mode.

use isagen_backend::Format;

use crate::assemble;
use crate::compile::{compile, kernel, kernel_names, pairs, run, text};
use crate::cubin::words;
use crate::records::*;

const FLUSH: &str = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;

/// A [`kernel`] with these attributes.
fn with(attributes: &str, ty: &str, body: &str, rest: &str) -> String {
    kernel(ty, "", body, rest).replacen(") {", &format!(") {attributes} {{"), 1)
}

/// The cubin for sm_90, which the text has to give too.
fn cubin(ir: &str) -> Vec<u8> {
    let cubin = compile("sm_90", ir, Format::Object).unwrap();
    assert_eq!(assemble(&text("sm_90", ir), true).unwrap(), cubin);
    cubin
}

#[test]
fn attributes_become_records() {
    let attributes = r#""nvvm.cluster_dim"="2,1,1" "nvvm.reqntid"="128" "nvvm.maxnreg"="32""#;
    let first = cubin(&with(attributes, "i32", "", ""));
    assert_eq!(
        [EXPLICIT_CLUSTER, CTA_PER_CLUSTER, REQNTID, MAXREG_COUNT].map(|it| record(&first, it)),
        [vec![], vec![2, 1, 1], vec![128, 1, 1], vec![32]].map(Some)
    );
    let attributes = r#""nvvm.maxclusterrank"="4" "nvvm.maxntid"="256" "nvvm.minctasm"="4""#;
    let second = cubin(&with(attributes, "i32", "", ""));
    assert_eq!(
        [MAX_CLUSTER_RANK, MAX_THREADS, MAXREG_COUNT].map(|it| record(&second, it)),
        [vec![4], vec![256, 1, 1], vec![64]].map(Some)
    );
}

#[test]
fn a_kernel_keeps_within_the_registers_that_its_bounds_leave() {
    let count = 60;
    let mut body = String::from("%v0 = add i64 %a, %b\n%s0 = add i64 %a, 0\n");
    body.extend((1..=count).map(|at| format!("%v{at} = mul i64 %v{}, %b\n", at - 1)));
    body.extend((1..=count).map(|at| {
        let (sum, term) = (at - 1, count + 1 - at);
        format!("%s{at} = xor i64 %s{sum}, %v{term}\nstore i64 %s{at}, ptr %to\n")
    }));
    let (a, b) = (0x1234_5678_9abc_u64, 0xdead_beef_0123_4567_u64);
    let expected = (1..=count).fold(a, |all, at| all ^ (a + b).wrapping_mul(b.wrapping_pow(at)));
    for (attributes, registers) in [
        ("", 120..=255),
        (r#""nvvm.maxntid"="1024""#, 57..=64),
        (r#""nvvm.maxnreg"="37""#, 33..=37),
        (r#""nvvm.maxnreg"="1""#, 17..=24),
        (r#""nvvm.maxnreg"="100" "nvvm.reqntid"="1024""#, 57..=64),
    ] {
        let ir = with(attributes, "i64", &body, "");
        let used = words(&cubin(&ir), ".nv.info")[2];
        assert!(registers.contains(&used), "{attributes}: {used}");
        assert_eq!(run(&ir, &[[a, b]], &[]), [expected]);
    }
}

#[test]
fn annotations_mark_kernels_bounds_and_managed_variables() {
    let ir = r#"@m = addrspace(1) global i32 0
        @plain = addrspace(1) global i32 0
        define ptx_kernel void @new() { ret void }
        define void @k() { ret void }
        define void @helper() { ret void }
        !nvvm.annotations = !{!0, !1, !2}
        !0 = !{ptr @k, !"kernel", i32 1, !"maxntidx", i32 64}
        !1 = !{ptr addrspace(1) @m, !"managed", i32 1}
        !2 = !{ptr @k, !"maxntidz", i32 4}"#;
    assert_eq!(kernel_names(ir), ["k", "new"]);
    let cubin = cubin(ir);
    assert_eq!(record(&cubin, MAX_THREADS), Some(vec![64, 1, 4]));
    assert_eq!(
        ["m", "plain"].map(|it| other(&cubin, it)),
        [Some(4), Some(0)]
    );
}

#[test]
fn an_attribute_that_cannot_be_obeyed_is_refused_by_name() {
    let texture = r#"@t = addrspace(1) global i64 0
        !nvvm.annotations = !{!0}
        !0 = !{ptr addrspace(1) @t, !"texture", i32 1}"#;
    let doubles = r#""denormal-fp-math"="preserve-sign""#;
    for (attributes, body, rest, name) in [
        (r#""nvvm.novel"="1""#, "", "", "nvvm.novel"),
        (r#""nvvm.maxntid"="many""#, "", "", "nvvm.maxntid"),
        (r#""nvvm.maxnreg"="0""#, "", "", "nvvm.maxnreg"),
        (r#""nvvm.cluster_dim"="2""#, "", "", "clusters need sm_90"),
        (
            r#""denormal-fp-math-f32"="positive-zero""#,
            "",
            "",
            "positive-zero",
        ),
        (
            r#""denormal-fp-math-f32"="ieee,preserve-sign""#,
            "",
            "",
            "ieee,preserve-sign",
        ),
        (doubles, "%r = fadd double 1.0, 2.0", "", "`double`"),
        (FLUSH, "%r = fadd bfloat 1.0, 2.0", "", "`bfloat`"),
        ("", "", texture, "texture"),
    ] {
        let error = compile(
            "sm_89",
            &with(attributes, "i32", body, rest),
            Format::Object,
        );
        let error = error.unwrap_err();
        assert!(error.message.contains(name), "{attributes}: {error}");
    }
}

fn flushed(x: f32) -> f32 {
    if x.is_subnormal() {
        0f32.copysign(x)
    } else {
        x
    }
}

#[test]
fn a_kernel_that_flushes_takes_and_gives_no_subnormal_single() {
    let sizes = [
        0,
        1,
        0x40_0001,
        0x7f_ffff,
        0x80_0000,
        0xc0_0000,
        0x0d00_0001,
        0x3f00_0000,
        0x7e00_0000,
    ];
    let operands = pairs(&Vec::from_iter(
        sizes.into_iter().flat_map(|it| [it, it | 1 << 31]),
    ));
    let call = |name| format!("%r = call float @llvm.{name}.f32(float %a)");
    let declared =
        ["fabs", "floor", "sqrt"].map(|it| format!("declare float @llvm.{it}.f32(float)\n"));
    let declared = declared.concat() + "declare float @llvm.minimum.f32(float, float)";
    type Exact = fn(f32, f32) -> f32;
    let cases: [(String, Exact); 10] = [
        ("%r = fsub float %a, %b".into(), |a, b| a - b),
        ("%r = fmul float %a, %b".into(), |a, b| a * b),
        ("%r = fdiv float %a, %b".into(), |a, b| a / b),
        ("%r = fneg float %a".into(), |a, _| -a),
        (call("fabs"), |a, _| a.abs()),
        (call("floor"), |a, _| a.floor()),
        (call("sqrt"), |a, _| a.sqrt()),
        (
            "%r = call float @llvm.minimum.f32(float %a, float %b)".into(),
            |a, b| {
                if a.is_nan() || b.is_nan() {
                    f32::NAN
                } else {
                    std::cmp::min_by(a, b, f32::total_cmp)
                }
            },
        ),
        (
            "%c = fcmp olt float %a, %b\n%r = uitofp i1 %c to float".into(),
            |a, b| f32::from(a < b),
        ),
        (
            "%x = fpext float %a to double\n%y = fpext float %b to double
             %p = fmul double %x, %y\n%r = fptrunc double %p to float"
                .into(),
            |a, b| a * b,
        ),
    ];
    for (lines, exact) in cases {
        let body = format!("{lines}\nstore float %r, ptr %to");
        let results = run(&with(FLUSH, "float", &body, &declared), &operands, &[]);
        for (pair, ours) in operands.iter().zip(results) {
            let [a, b, ours] = [pair[0], pair[1], ours].map(|it| f32::from_bits(it as u32));
            let expected = flushed(exact(flushed(a), flushed(b)));
            let right = ours.to_bits() == expected.to_bits() || ours.is_nan() && expected.is_nan();
            assert!(right, "{lines} of {a:e} and {b:e} gave {ours:e}");
        }
    }
}

#[test]
fn a_result_is_flushed_if_it_is_subnormal_after_rounding_to_24_bits() {
    let divide = with(
        FLUSH,
        "float",
        "%r = fdiv float %a, %b\nstore float %r, ptr %to",
        "",
    );
    let operands = [[0x10ff_ffff, 0xd000_0000], [0x1100_0000, 0xd000_0000]];
    assert_eq!(run(&divide, &operands, &[]), [0x8000_0000, 0x8080_0000]);
    let narrow = with(
        FLUSH,
        "double",
        "%r = fptrunc double %a to float\nstore float %r, ptr %to",
        "",
    );
    let operands = [[0x380f_ffff_efff_ffff, 0], [0x380f_ffff_f000_0000, 0]];
    assert_eq!(run(&narrow, &operands, &[]), [0, 0x80_0000]);
}

#[test]
fn flushing_costs_no_instruction_and_ends_with_its_kernel() {
    let body = "%n = fneg float %a\n%r = fmul float %n, %b\nstore float %r, ptr %to";
    let (plain, flushing) = (with("", "float", body, ""), with(FLUSH, "float", body, ""));
    let expected = text("sm_90", &plain).replace("FMUL", "FMUL.FTZ");
    assert_eq!(text("sm_90", &flushing), expected);
    let next = "define ptx_kernel void @next(float %a, ptr %to) {
        %r = fmul float %a, %a\nstore float %r, ptr %to\nret void }";
    assert_eq!(text("sm_90", &(flushing + next)).matches(".FTZ").count(), 1);
}

#[test]
fn other_types_and_moves_keep_their_subnormal_numbers_where_singles_flush() {
    for (ty, line, result, expected) in [
        ("double", "fadd double %a, %b", "double", 5),
        ("half", "fadd half %a, %b", "half", 5),
        ("half", "fpext half %a to float", "float", 0x3400_0000),
        ("bfloat", "fpext bfloat %a to float", "float", 0x2_0000),
        ("float", "select i1 true, float %a, float %b", "float", 2),
    ] {
        let body = format!("%r = {line}\nstore {result} %r, ptr %to");
        assert_eq!(
            run(&with(FLUSH, ty, &body, ""), &[[2, 3]], &[]),
            [expected],
            "{line}"
        );
    }
}
