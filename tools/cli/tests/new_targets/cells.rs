//! Addresses that count cells of other widths, banks, and the formats of raw images.

use crate::{
    Described, assemble, assert_description_refused, assert_refused, finished, isagen, list,
};

const PDP8: &str = "--isa examples/pdp8.isa";
const PROGRAM: &str = include_str!("../../../../tests/assembly/pdp8/sum.s");

fn image(format: &str, target: &str, source: &str) -> Result<String, String> {
    isagen(&format!("asm {target} -f {format} -o - -"), source)
}

#[test]
fn a_pdp8_program_has_the_words_of_the_manual() {
    let first_page = [
        0o7300, 0o1215, 0o3010, 0o1216, 0o7041, 0o3217, 0o1410, 0o2217, 0o5206, 0o4620, 0o7440,
        0o7402, 0o5200, 0o0220, 0o0004, 0o0000, 0o0400, 0o0012, 0o0024, 0o7771, 0o0024,
    ];
    let mut expected = Vec::from(first_page);
    expected.resize(128, 0);
    expected.extend([0o0000, 0o7104, 0o5600]);
    let text = image("memh", &format!("{PDP8} --base 128"), PROGRAM).unwrap();
    let words = text.strip_prefix("@80\n").unwrap().lines();
    let words = words.map(|it| u16::from_str_radix(it, 16).unwrap());
    assert_eq!(Vec::from_iter(words), expected);
}

#[test]
fn a_pdp8_program_survives_each_format_and_runs() {
    let target = format!("{PDP8} --base 128");
    for format in ["ihex", "memh"] {
        let text = image(format, &target, PROGRAM).unwrap();
        let source = isagen(&format!("disasm {PDP8} --source -f {format} -"), &text).unwrap();
        assert_eq!(image(format, &target, &source).unwrap(), text);
        let run = finished(&format!("run {PDP8} -f {format} -"), &text);
        assert_eq!(run.status.code(), Some(86), "{run:?}");
    }
}

#[test]
fn a_pdp8_address_is_in_its_own_page_or_the_first() {
    let target = format!("{PDP8} --base 0x100");
    assert_eq!(
        assemble(&target, "tad 0x17f; tad 0x7f").unwrap(),
        "02ff027f"
    );
    assert_refused(&target, "tad 0x180", "does not fit");
}

#[test]
fn labels_and_data_count_cells_of_any_width() {
    for (bits, hex) in [
        (4, "020f02"),
        (24, "000002ffffff000002"),
        (36, "00000000020fffffffff0000000002"),
    ] {
        let machine = Described::new(&format!(
            r#"isa cells {{ cell = {bits}, endian = big }}
            inst GO {{ syntax "go {{a: u3 @0..2}}", rest = 0 }}"#
        ));
        let source = "start: go x; .word -1; x: .word . - start";
        assert_eq!(assemble(&machine.target(), source).unwrap(), hex);
        assert_refused(&machine.target(), &format!(".word 1 << {bits}"), "fit");
    }
    assert_eq!(assemble(PDP8, ".2byte 0x1002").unwrap(), "00010002");
}

#[test]
fn a_directive_cannot_mean_one_that_does_not_exist() {
    let text = r#"isa w { word = 24 }
        inst NOP { syntax "nop", rest = 0 }
        directive dw { means = "3byte" }"#;
    assert_description_refused(text, "no directive `.3byte`");
}

#[test]
fn banks_share_addresses() {
    let machine = Described::new(
        r#"isa harvard { word = 8 }
        inst LOAD { syntax "load {a: u7 @0..6}", @7 = 1 }
        bank ram { start = 1, size = 4, sections = [data, bss] }"#,
    );
    let target = machine.target();
    let source = "load x; load y; load z; z:\n.data\nx: .byte 7\ny: .byte 8";
    assert_eq!(
        assemble(&format!("{target} --bank main"), source).unwrap(),
        "818283"
    );
    assert_eq!(
        assemble(&format!("{target} --bank ram"), source).unwrap(),
        "0708"
    );
    assert_refused(&target, source, "choose one with `--bank`");
    assert_refused(&target, ".data\n.zero 5", "ram");
}

#[test]
fn intel_hex_has_segments_and_checksums() {
    let target = "--isa riscv --base 0x1fffe";
    let text = ":020000040001F9\n:02FFFE00010000\n:020000040002F8\n:020000008280FC\n:00000001FF\n";
    assert_eq!(image("ihex", target, "c.nop; ret").unwrap(), text);
    let read = |text: &str| isagen("disasm --isa riscv -f ihex -", text);
    let listing = read(text).unwrap();
    assert!(listing.contains("20000:\t8280\tret"), "{listing}");
    assert_eq!(
        read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))),
        Ok(listing)
    );
    for (broken, reason) in [
        (text.replace("8280FC", "8280FD"), "line 4"),
        (text.replace(":00000001FF\n", ""), "cut short"),
        (
            text.replace(":020000040002F8", ":02FFFE00010000"),
            "given twice",
        ),
    ] {
        let messages = read(&broken).unwrap_err();
        assert!(messages.contains(reason), "{messages}");
    }
}

#[test]
fn readmemh_text_has_comments_and_gaps() {
    let read = |text| isagen(&format!("disasm {PDP8} -f memh -"), text);
    let listing = read("// start\n@10 e_c0 /* gap */ @12\nF02").unwrap();
    assert_eq!(
        listing,
        "10:\t0ec0\tcla cll\n11:\t0000\tand z 0\n12:\t0f02\thlt\n"
    );
    assert!(read("1000").unwrap_err().contains("more than 12 bits"));
    assert!(read("0\nxxx").unwrap_err().contains("line 2"));
    assert_eq!(list(PDP8, "0e21"), ["cia"]);
}
