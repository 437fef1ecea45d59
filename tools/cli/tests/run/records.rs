//! The `linux`, `hwcap`, `counter` and `gdb` records.

use crate::Desk;

/// A big-endian machine of 32 bits. What is appended starts at line 9.
const MACHINE: &str = r#"isa big { word = 16, endian = big, address_width = 32 }
registers R: 32 = r0..r8, zero { constant zero = 0 }
registers Flag: 1 = carry
inst SET  { syntax "set {d: R}, {n: u8}", bits 0001 dddd nnnn nnnn, does d = n }
inst TICK { syntax "tick {d: R}", bits 0010 dddd 0000 0000, does d = trunc(outside("tick")) }
inst CALL { syntax "call", bits 0011 0000 0000 0000, does system_call() }
inst LOAD { syntax "load {d: R}, {s: R}", bits 0100 dddd 0000 ssss, does d = load(s, 32) }
machine { stack = r8 }
"#;
const ARGUMENTS: &str = "arguments = [r0, r1, r2, r3, r4, r5]";

#[test]
fn a_new_target_gets_system_calls_and_counters_from_its_records() {
    let records = format!(
        "linux {{ number = r7, {ARGUMENTS}, result = r6 }}
         counter ticks {{ outside = \"tick\", counts = instructions }}"
    );
    let desk = Desk::with(&[("big.isa", [MACHINE, &records].concat().as_bytes())]);
    // `sched_getaffinity` writes a word with the value 1, and gives its size.
    let source = b"set r1, 4\nset r2, 200\nset r7, 123\ncall\nload r3, r2\ntick r4";
    let code = desk
        .run("asm --isa big.isa -f bin -", source)
        .expect(0, &[])
        .out;
    let ran = desk.run("run --isa big.isa -f bin --memory 1K --registers -", &code);
    ran.expect(
        0,
        &[
            "r6 = 0x00000004",
            "r3 = 0x00000001",
            "r4 = 0x00000005",
            "r8 = 0x00000400",
        ],
    );
}

#[test]
fn a_mistake_in_a_record_is_a_located_error() {
    let linux = |rest: &str| format!("linux {{ result = r0, {rest} }}");
    let counter = |rest: &str| format!("counter c {{ counts = instructions, {rest} }}");
    let gdb = |rest: &str| format!("gdb g {{ feature = \"f\", {rest} }}");
    for (record, message) in [
        (linux(ARGUMENTS), "this record has no `number`"),
        (
            linux("number = r7, arguments = [r0, r1]"),
            "expected six registers",
        ),
        (
            linux(&format!("number = r5, {ARGUMENTS}")),
            "this register has two jobs",
        ),
        (
            linux(&format!("number = zero, {ARGUMENTS}")),
            "cannot use this register",
        ),
        (
            linux(&format!("number = carry, {ARGUMENTS}")),
            "cannot use this register",
        ),
        (
            linux(&format!("number = r7, {ARGUMENTS}, clear_cache = 64")),
            "244 to 259",
        ),
        (
            linux(&format!("number = r7, {ARGUMENTS}, o_directory = 64")),
            "one bit from 0x4000",
        ),
        (
            linux(&format!("number = r7, {ARGUMENTS}, o_directory = 0x20000")),
            "are one flag",
        ),
        ("hwcap h { bit = 32 }".to_owned(), "a bit below 32"),
        (
            "hwcap a { bit = 1 }\nhwcap b { bit = 1 }".to_owned(),
            "the same bit",
        ),
        (counter("outside = \"tock\""), "`tick`"),
        (
            counter("outside = \"tick\", shift = 64"),
            "a shift below 64",
        ),
        (
            [counter("outside = \"tick\""), counter("outside = \"tick\"")].join("\n"),
            "same",
        ),
        (gdb("registers = [R]"), "no `gdb` record lists `pc`"),
        (gdb("registers = [R, r1, pc]"), "lists a register again"),
        (gdb("registers = [pc], bits = 12"), "whole bytes"),
    ] {
        let desk = Desk::with(&[("big.isa", [MACHINE, &record].concat().as_bytes())]);
        let place = format!("big.isa:{}:", 8 + record.lines().count());
        desk.run("check big.isa", b"").expect(1, &[message, &place]);
    }
    let stackless = MACHINE.replace(
        "machine { stack = r8 }",
        &linux(&format!("number = r7, {ARGUMENTS}")),
    );
    let desk = Desk::with(&[("big.isa", stackless.as_bytes())]);
    desk.run("check big.isa", b"")
        .expect(1, &["needs a stack pointer", "big.isa:8:"]);
}
