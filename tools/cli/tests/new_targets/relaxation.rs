//! Linker relaxation on RISC-V. `cargo xtask conform asm/riscv-objects` compares whole objects with
//! llvm-mc's.

use isagen_asm::Image;

use crate::relocations::{object, relocated};
use crate::{assemble, assert_description_refused};

const RELAXED: &str = "--isa riscv --features=+relax";

/// Each relocation of the section `name`, as its offset, its number and its symbol.
fn relocations(source: &str, name: &str) -> Vec<String> {
    let file = object(RELAXED, source).unwrap();
    let image = Image::parse(&file).unwrap();
    let mut sections = image.sections.iter();
    let section = sections.find(|it| it.header.name == name.as_bytes());
    let texts = section.unwrap().relocations.iter().map(|it| {
        let symbol = image.symbols[it.symbol].name.escape_ascii();
        format!("{}:{}:{symbol}", it.address, it.kind)
    });
    texts.collect()
}

#[test]
fn a_call_is_marked_even_where_its_target_is_known() {
    let marked = "97000000e7800000 0:19:a+0 0:51:+0";
    assert_eq!(relocated(RELAXED, "a: call a"), marked);
    assert_eq!(relocated("--isa riscv", ".option relax\na: call a"), marked);
    let plain = "97000000e7800000";
    assert_eq!(relocated(RELAXED, ".option norelax\na: call a"), plain);
    assert_eq!(relocated(RELAXED, ".option exact\na: call a"), plain);
    assert_eq!(assemble(RELAXED, "a: call a").unwrap(), plain);
}

#[test]
fn a_branch_is_relocated_only_across_code_that_may_shrink() {
    assert_eq!(relocated(RELAXED, "a: nop\nbeqz t0, a"), "0100e38f02fe");
    let source = "a: call f\n.option norelax\nbeqz t0, a";
    let expected = ["0:19:f", "0:51:", "8:16:a"];
    assert_eq!(relocations(source, ".text"), expected);
}

#[test]
fn the_jump_of_a_far_branch_keeps_its_size() {
    assert_eq!(relocations("beq a0, a1, f", ".text"), ["4:17:f"]);
}

#[test]
fn padding_after_such_code_is_the_most_that_it_can_need() {
    assert_eq!(relocated(RELAXED, "nop\n.balign 4\nnop"), "010001000100");
    assert_eq!(
        relocated(RELAXED, "call f\n.balign 8"),
        "97000000e7800000010013000000 0:19:f+0 0:51:+0 8:43:+6"
    );
}

#[test]
fn a_distance_across_such_code_is_left_to_the_linker() {
    let source = "a: nop\nb: call f\nc:\n.data\n.word b - a, c - a\n.uleb128 b - a, c - b";
    let expected = ["4:35:c", "4:39:a", "9:60:c", "9:61:b"];
    assert_eq!(relocations(source, ".data"), expected);
}

#[test]
fn unwind_tables_follow_the_code() {
    let source = ".cfi_startproc\nnop\n.cfi_def_cfa_offset 16\ncall f\n.cfi_undefined ra\n\
                  call f\n.skip 80\n.cfi_restore ra\n.cfi_endproc";
    let all = relocations(source, ".eh_frame");
    let numbers = Vec::from_iter(all.iter().map(|it| it.split(':').nth(1).unwrap()));
    assert_eq!(numbers, ["57", "35", "39", "53", "52", "54", "37"]);
}

#[test]
fn a_distance_that_no_relocation_can_hold_is_refused() {
    for (line, reason) in [
        ("addi a0, a0, b - a", "known only to a linker"),
        (".word (b - a) / 2", "a linker cannot work this out"),
        (".sleb128 b - a", "cannot in a signed LEB128"),
    ] {
        let messages = object(RELAXED, &format!("a: call f\nb: {line}")).unwrap_err();
        assert!(messages.contains(reason), "{messages}");
        assert!(messages.contains("<stdin>:2:"), "{messages}");
    }
}

#[test]
fn a_relaxed_relocation_needs_the_record() {
    let text = r#"isa small { word = 8 }
        inst NOP { syntax "nop", @0..7 = 0 }
        relocation R_BYTE { number = 1, width = 8, relaxed }"#;
    assert_description_refused(text, "needs a `relaxation` record");
}
