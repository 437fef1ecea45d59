//! The control fields of lines that state none.

use crate::{assemble, lines};

/// Each row has the prefix that is written, the one that is expected, and the instruction.
fn check(rows: &[(&str, &str, &str)]) {
    let text: String = rows
        .iter()
        .map(|(written, _, text)| format!("{written} {text}\n"))
        .collect();
    let expected: Vec<String> = rows
        .iter()
        .map(|(_, given, text)| format!("{given} {text}"))
        .collect();
    assert_eq!(lines(&assemble(&text, false).unwrap()), expected);
}

#[test]
fn a_line_waits_for_all_and_counts_what_is_late() {
    check(&[
        ("", "[B012345:R-:W-:Y:S15]", "IADD3 R0, R1, R2, RZ"),
        ("", "[B012345:R1:W0:Y:S15]", "LDS R0, [R1]"),
        ("", "[B012345:R1:W-:Y:S15]", "STS [R1], R0"),
        ("", "[B012345:R-:W-:Y:S15]", "DADD R0, R2, R4"),
        ("", "[B012345:R-:W-:Y:S00]", "HMMA.16816.F32 R0, R4, R8, R0"),
        ("", "[B012345:R-:W-:-:S11]", "FADD R0, R1.reuse, R2"),
        ("", "[B012345:R-:W-:Y:S15]", "EXIT"),
    ]);
}

#[test]
fn reuse_gives_way_to_a_predicates_latency() {
    let code = assemble("ISETP.EQ.AND P0, PT, R1.reuse, R2, PT", false).unwrap();
    assert_eq!(
        lines(&code),
        ["[B012345:R-:W-:Y:S15] ISETP.EQ.AND P0, PT, R1, R2, PT"]
    );
}

#[test]
fn neighbours_with_a_prefix_give_way() {
    check(&[
        (
            "[B------:R-:W-:-:S01]",
            "[B------:R-:W0:-:S01]",
            "LDS R0, [R8]",
        ),
        (
            "[B------:R-:W-:-:S01]",
            "[B------:R-:W-:-:S01]",
            "LDS R5, [R8+0x4]",
        ),
        (
            "[B------:R-:W-:-:S01]",
            "[B------:R1:W-:-:S01]",
            "STS [R8], R2",
        ),
        (
            "[B------:R-:W-:-:S05]",
            "[B------:R-:W-:Y:S15]",
            "@P0 BRA 0x50",
        ),
        (
            "[B------:R-:W-:-:S01]",
            "[B------:R-:W-:Y:S15]",
            "MOV R1, 0x1",
        ),
        ("", "[B012345:R1:W0:Y:S15]", "POPC R2, R0"),
        (
            "[B---3--:R-:W-:-:S01]",
            "[B01-3--:R-:W-:-:S01]",
            "MOV R3, R2",
        ),
        (
            "[B------:R-:W-:-:S01]",
            "[B------:R-:W-:-:S01]",
            "MOV R4, R2",
        ),
    ]);
}

#[test]
fn padding_does_not_hide_a_line_from_its_neighbours() {
    let code = assemble(
        "NOP\n.balign 64\nLDS R0, [R1]\n[B------:R-:W-:-:S01] MOV R3, R0",
        false,
    );
    assert_eq!(lines(&code.unwrap())[5], "[B01----:R-:W-:-:S01] MOV R3, R0");
}
