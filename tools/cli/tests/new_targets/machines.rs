//! The example machines run programs. `cargo xtask conform machines` compares them with LLVM.

use crate::{assemble, assert_both_ways, finished};

/// The status with which `source` ends on the example `machine`, and the messages.
fn run(machine: &str, source: &str) -> (Option<i32>, String) {
    let target = format!("--isa examples/{machine}.isa --base 0x100");
    let code = assemble(&target, source).unwrap();
    let output = finished(&format!("run {target} --limit 1000 -f hex -"), &code);
    (
        output.status.code(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[track_caller]
fn assert_ends_with(machine: &str, source: &str, status: i32) {
    assert_eq!(
        run(machine, source),
        (Some(status), String::new()),
        "{source}"
    );
}

#[test]
fn the_msp430_generates_small_constants() {
    let rows = [
        ("mov #4, r5", "2542"),
        ("mov #5, r5", "35400500"),
        ("and #-1, r5", "35f3"),
        ("inc.b 2(r4)", "d4530200"),
    ];
    assert_both_ways("--isa examples/msp430.isa", &rows);
}

#[test]
fn the_msp430_computes_as_its_manual_says() {
    for (source, status) in [
        ("clrc\nmov #0x19, r12\ndadd #0x23, r12", 0x42),
        ("mov #0x1ff, r12\ninc.b r12\nadc r12\nswpb r12\nswpb r12", 1),
        (
            "mov #x, r4\nmov @r4+, r12\nadd @r4+, r12\njmp y\nx: .word 3, 4\ny:",
            7,
        ),
        ("mov #0x80, r12\nsxt r12\nrra r12\nswpb r12", 0xff),
        (
            "push #9\ncall #f\npop r12\njmp y\nf: inc 2(sp)\nret\ny:",
            10,
        ),
        ("mov #1, r12\ncmp #-2, r12\njl y\njhs y\ninc r12\ny:", 2),
    ] {
        assert_ends_with("msp430", &format!("{source}\nbis #16, sr"), status);
    }
}

#[test]
fn a_mips_delay_slot_runs_unless_it_is_annulled() {
    for (branch, status) in [("beqz", 1), ("bnez", 3), ("beqzl", 1), ("bnezl", 2)] {
        let body = format!("{branch} $a0, x\naddiu $a0, $a0, 1\naddiu $a0, $a0, 2\nx:");
        assert_ends_with("mips", &format!("{body} li $v0, 4001\nsyscall"), status);
    }
    let (_, messages) = run("mips", "x: b x\nb x");
    assert!(messages.contains("a jump in a delay slot"), "{messages}");
}

#[test]
fn mips_computes_as_its_manual_says() {
    let words = "b y\nnop\nx: .word 0x01020304, 0x05060708\ny: li $3, 0x108";
    for (source, status) in [
        (
            "lwl $4, 1($3)\nlwr $4, 4($3)\nsrl $5, $4, 24\naddu $4, $4, $5",
            7,
        ),
        (
            "li $5, -7\nli $6, 2\ndiv $zero, $5, $6\nmflo $4\nnegu $4, $4",
            3,
        ),
        ("li $5, -1\nmultu $5, $5\nmfhi $4\nclo $4, $4", 31),
    ] {
        assert_ends_with(
            "mips",
            &format!("{words}\n{source}\nli $2, 4001\nsyscall"),
            status,
        );
    }
    let (_, messages) = run("mips", "li $2, 0x7fffffff\naddi $2, $2, 1");
    assert!(messages.contains("an integer overflow"), "{messages}");
}

#[test]
fn thumb_computes_as_its_manual_says() {
    for (source, status) in [
        (
            "movs r1, #3; movs r2, #5; push {r1, r2}; pop {r0}; pop {r3}; muls r0, r3, r0",
            15,
        ),
        ("movs r0, #5; lsrs r0, r0, #1; adcs r0, r0", 5),
        ("movs r0, #1; cmp r0, #2; bhi x; bge x; adds r0, #8; x:", 9),
        (
            "bl f; b x; f: ldr r0, k; rev r0, r0; bx lr; .balign 4; k: .word 0x2a000000; x:",
            42,
        ),
    ] {
        assert_ends_with("thumb", &format!("{source}; movs r7, #1; svc #0"), status);
    }
}
