//! The descriptions in examples/. The 6502's bytes are ca65's; the others follow from the pictures.

use std::fs;

use crate::{assemble, assert_refused, assert_survives_source, checkout, isagen, list};

const MOS6502: &str = "--isa examples/mos6502.isa --base 0x1000";
const VLIW: &str = "--isa examples/vliw.isa";

#[test]
fn every_example_checks() {
    for name in [
        "extension",
        "mips",
        "mos6502",
        "msp430",
        "pdp8",
        "thumb",
        "vliw",
    ] {
        isagen(&format!("check examples/{name}.isa"), "").unwrap();
    }
}

#[test]
fn the_6502_takes_the_zero_page_when_the_value_is_known_to_fit() {
    let source = "near = $12\nlda near\nlda near+$100\nlda a:near\nlda later\nlater: rts";
    let bytes = ["a512", "ad1201", "ad1200", "ad0b10", "60"].concat();
    assert_eq!(assemble(MOS6502, source).unwrap(), bytes);
    assert_survives_source(MOS6502, &bytes);
}

#[test]
fn the_6502_tells_indirection_from_parentheses_in_an_expression() {
    for (line, bytes) in [
        ("lda ($10),Y", "b110"),
        ("lda ($10,X)", "a110"),
        ("lda ($10+1)*2,Y", "b92200"),
        ("jmp ($1234)", "6c3412"),
        ("jmp ($1234)+1", "4c3512"),
    ] {
        assert_eq!(assemble(MOS6502, line).unwrap(), bytes, "{line}");
    }
    assert_refused(MOS6502, "lda ($1234),Y", "does not fit");
}

#[test]
fn a_6502_branch_counts_from_its_end() {
    assert_eq!(
        assemble(MOS6502, "again: dex\nbne again").unwrap(),
        "cad0fd"
    );
    assert_eq!(list(MOS6502, "cad0fd02"), ["dex", "bne $1000", "<unknown>"]);
}

#[test]
fn a_vliw_bundle_is_framed_extended_and_big_endian() {
    let source = "top: [ r1 = #0x12345678; (p1) jump top ]\nr1 = r2 * r3";
    let bytes = ["01001234", "06105678", "ab000000", "84120003"].concat();
    assert_eq!(assemble(VLIW, source).unwrap(), bytes);
    assert_survives_source(VLIW, &bytes);
}

#[test]
fn two_vliw_instructions_cannot_share_a_slot() {
    assert_refused(VLIW, "[ r1 = r2 * r3; r4 = r5 * r6 ]", "slot");
}

#[test]
fn an_extension_works_outside_the_checkout_behind_its_feature() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dsp.isa");
    fs::copy(checkout().join("examples/extension.isa"), &path).unwrap();
    let (plain, dsp) = (
        format!("--isa {}", path.display()),
        format!("--isa {} --cpu dsp", path.display()),
    );
    let lines = [
        "mac a0, a1, a2",
        "addsat a0, a1, a2",
        "clip a0, a1, 16",
        "ret",
    ];
    let bytes = "0b85c5000b95c5000ba505018280";
    assert_eq!(assemble(&dsp, &lines.join("\n")).unwrap(), bytes);
    assert_eq!(list(&dsp, bytes), lines);
    assert_refused(&plain, lines[0], "needs xdsp");
}

#[test]
fn a_clash_with_the_base_shows_both_places() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("clash.isa");
    for fields in [
        r#"op = "plus", opcode = 0x33"#,
        r#"op = "add", opcode = 0x0b"#,
    ] {
        let mine = format!("inst MINE {{ like RType, {fields}, funct3 = 0, funct7 = 0 }}");
        fs::write(&path, format!("include <riscv>\n{mine}")).unwrap();
        let messages = isagen(&format!("check {}", path.display()), "").unwrap_err();
        for expected in [&mine, "base.isa", "inst ADD "] {
            assert!(messages.contains(expected), "{messages}");
        }
    }
}
