//! Where relocations stand, and what their addends are. For the examples, the expected ones are
//! llvm-mc's.

use std::fs;

use isagen_asm::{Image, hex};

use crate::{Described, assert_description_refused, isagen};

const MSP430: &str = "--isa examples/msp430.isa";
const MIPS: &str = "--isa examples/mips.isa";
const THUMB: &str = "--isa examples/thumb.isa";

pub fn object(target: &str, source: &str) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("it.o");
    isagen(&format!("asm {target} - -o {}", path.display()), source)?;
    Ok(fs::read(path).unwrap())
}

/// The code of `source` as hex, and then each relocation as `OFFSET:NUMBER:SYMBOL+ADDEND`.
pub fn relocated(target: &str, source: &str) -> String {
    let file = object(target, source).unwrap();
    let image = Image::parse(&file).unwrap();
    let code = (image.sections.iter())
        .find(|it| it.header.name == b".text")
        .unwrap();
    let mut text = String::from_utf8(hex::lines(code.bytes))
        .unwrap()
        .replace('\n', "");
    for it in &code.relocations {
        let symbol = image.symbols[it.symbol].name.escape_ascii();
        text += &format!(" {}:{}:{symbol}{:+}", it.address, it.kind, it.addend);
    }
    text
}

#[test]
fn a_relocation_stands_at_the_word_of_its_operand() {
    assert_eq!(
        relocated(MSP430, "mov #a, &b+2"),
        "b24000000000 2:5:a+0 4:5:b+2"
    );
    assert_eq!(
        relocated(MSP430, "mov a, b"),
        "904000000000 2:6:a+0 4:6:b+0"
    );
    assert_eq!(relocated(MSP430, "jmp a"), "003c 0:2:a+0");
}

#[test]
fn the_addend_makes_up_for_a_bias() {
    let machine = Described::new(
        r#"isa x86 { word = 8 }
        class far = signed 32 bias 5 address
        inst JMP { syntax "jmp {t: far @8..39}", width 40, @0..7 = 0xe9 }
        elf { machine = 62 }
        relocation R_X86_64_PLT32 { number = 4, relative }"#,
    );
    assert_eq!(relocated(&machine.target(), "jmp f"), "e900000000 1:4:f-4");
}

#[test]
fn with_rel_the_addend_is_in_the_code() {
    assert_eq!(relocated(MIPS, "beq $2, $3, a"), "1043ffff 0:10:a+0");
    assert_eq!(
        relocated(MIPS, "jal a+8\n.word a-1"),
        "0c000002ffffffff 0:4:a+0 4:2:a+0"
    );
    assert_eq!(relocated(THUMB, "bl a"), "fff7feff 0:10:a+0");
    let messages = object(MIPS, "b a+0x40000").unwrap_err();
    assert!(messages.contains("the addend cannot be kept"), "{messages}");
}

#[test]
fn a_high_part_comes_just_before_its_low_part() {
    let source =
        "lui $2, %hi(a+0x8000)\nlui $3, %hi(b)\nlw $3, %lo(b)($3)\nlw $2, %lo(a+0x8000)($2)";
    let code = "3c0200013c0300008c6300008c428000";
    assert_eq!(
        relocated(MIPS, source),
        format!("{code} 0:5:a+0 4:5:b+0 8:6:b+0 12:6:a+0")
    );
    // An entry is a big-endian offset, three bytes of symbol, and the relocation's number.
    let (file, order) = (
        object(MIPS, source).unwrap(),
        [(4, 5), (8, 6), (0, 5), (12, 6)],
    );
    let is_table = |it: &[u8]| it.chunks(8).map(|it| (it[3], it[7])).eq(order);
    assert!(file.windows(32).any(is_table));
    let messages = object(MIPS, "lui $2, %hi(a)").unwrap_err();
    assert!(messages.contains("no R_MIPS_LO16"), "{messages}");
}

#[test]
fn pairing_needs_addends_in_the_code() {
    let text = include_str!("../../../../examples/mips.isa").replace(" rel,", "");
    assert_description_refused(&text, "add `rel`");
}

#[test]
fn source_text_keeps_addends_in_the_code_where_an_at_sign_starts_a_comment() {
    let source = ".globl f\n.type f, %function\nf: bl g+8\nb f\n.balign 4\n.word f, g-4";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("it.o");
    fs::write(&path, object(THUMB, source).unwrap()).unwrap();
    let text = isagen(&format!("disasm {THUMB} --source {}", path.display()), "").unwrap();
    assert_eq!(relocated(THUMB, &text), relocated(THUMB, source), "{text}");
}

#[test]
fn a_function_s_address_has_the_low_bit_set() {
    let file = object(THUMB, ".type f, %function\nnop\nf: nop").unwrap();
    let symbols = Image::parse(&file).unwrap().symbols;
    assert!(symbols.iter().any(|it| it.name == b"f" && it.address == 3));
}

#[test]
fn a_section_is_aligned_as_its_literals_need() {
    let file = object(THUMB, "nop\nldr r0, x\nx: .word 1").unwrap();
    let sections = Image::parse(&file).unwrap().sections;
    assert!(
        sections
            .iter()
            .any(|it| it.header.name == b".text" && it.align == 4)
    );
}

#[test]
fn a_target_can_have_its_own_sign_for_private_labels() {
    let file = object(MIPS, "$loop: b $loop\nkept: nop").unwrap();
    let symbols = Image::parse(&file).unwrap().symbols;
    let names = Vec::from_iter(symbols.iter().map(|it| it.name).filter(|it| !it.is_empty()));
    assert_eq!(names, [b"kept"]);
}

const AARCH64: &str = r##"isa a64 { word = 32, comment = "//", greedy_modifiers }
    registers X: 64 = x0..x30
    class page = signed 21 scale 4096 relative
    modifier low ":lo12:{x}" = x & 0xfff
    inst ADRP { syntax "adrp {t: page @5..23,29..30}", @31 = 1, @24..28 = 16, rest = 0 }
    inst ADD  { syntax "add {d: X @0..4}, {k: u12 @10..21}", @24..31 = 0x91, rest = 0 }
    elf { machine = 183 }
    relocation R_AARCH64_ADR_PREL_PG_HI21 { number = 275, relative, always, linker }
    relocation R_AARCH64_ADD_ABS_LO12_NC  { number = 277, modifier = low }
    relocation R_PLAIN { number = 1, width = 12 }"##;

#[test]
fn a_relocation_that_is_always_there_is_there_for_a_local_label() {
    let target = Described::new(AARCH64);
    assert_eq!(
        relocated(&target.target(), "adrp l; l:"),
        "00000090 0:275:l+0"
    );
}

#[test]
fn a_greedy_modifier_takes_the_addend() {
    let target = Described::new(AARCH64);
    assert_eq!(
        relocated(&target.target(), "add x0, :lo12:var+1"),
        "00000091 0:277:var+1"
    );
    assert_eq!(
        relocated(&target.target(), "add x0, :lo12:0xfff+2"),
        "00040091"
    );
}

#[test]
fn a_register_is_not_taken_for_an_undefined_symbol() {
    let target = Described::new(AARCH64);
    let messages = object(&target.target(), "add x0, x9").unwrap_err();
    assert!(messages.contains("`x9` is a register"), "{messages}");
    assert_eq!(
        relocated(&target.target(), ".globl x9\nadd x0, x9"),
        "00000091 0:1:x9+0"
    );
}

#[test]
fn the_outer_modifier_can_choose_the_relocation() {
    let machine = Described::new(
        r#"isa avr { word = 8 }
        modifier lo8 "lo8({x})" = x & 0xff
        modifier hi8 "hi8({x})" = x >> 8 & 0xff
        modifier gs "gs({x})"
        inst LDI { syntax "ldi {k: u8 @0..7}" }
        elf { machine = 83 }
        relocation R_AVR_LO8_LDI    { number = 6, modifier = lo8 }
        relocation R_AVR_HI8_LDI    { number = 7, modifier = hi8 }
        relocation R_AVR_LO8_LDI_GS { number = 24, modifier = gs, within = lo8 }
        relocation R_AVR_HI8_LDI_GS { number = 25, modifier = gs, within = hi8 }"#,
    );
    let source = "ldi hi8(gs(f)); ldi lo8(gs(f)); ldi lo8(f); ldi lo8(hi8(0x1234))";
    assert_eq!(
        relocated(&machine.target(), source),
        "00000012 0:25:f+0 1:24:f+0 2:6:f+0"
    );
    assert!(object(&machine.target(), "ldi gs(f)").is_err());
}
