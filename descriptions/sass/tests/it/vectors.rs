//! Words and their text as nvdisasm 13.4 prints it.

use isagen_runtime::{Context, Style};
use isagen_sass::Sass;

use crate::print;

fn encode(cpu: &str, line: &str, address: u64) -> Result<Vec<u8>, String> {
    let isa = Sass::cpu(cpu).unwrap();
    let inst = isa.parse(line).map_err(|error| error.to_string())?;
    Ok(isa
        .encode(&inst, &Context::at(address))
        .map_err(|error| error.to_string())?
        .to_vec())
}

fn word(hex: &str) -> [u8; 16] {
    u128::from_str_radix(hex, 16).unwrap().to_le_bytes()
}

#[test]
fn every_iadd3_layout_goes_both_ways() {
    let rows: Vec<Vec<&str>> = include_str!("iadd3.tsv")
        .lines()
        .map(|row| row.split('\t').collect())
        .collect();
    assert_eq!(rows.len(), 1 + 240);
    for row in &rows[1..] {
        let [cpu, _, text, bytes, stall, stays, read, write, wait] = row[..] else {
            panic!("{row:?}")
        };
        let bytes = u128::from_str_radix(bytes, 16).unwrap().to_be_bytes();
        let wait = u8::from_str_radix(&wait[2..], 16).unwrap();
        let wait: String = (0..6)
            .map(|at| {
                if wait >> at & 1 == 1 {
                    char::from(b'0' + at)
                } else {
                    '-'
                }
            })
            .collect();
        let [read, write] = [read, write].map(|barrier| barrier.replace('7', "-"));
        let yields = if stays == "1" { '-' } else { 'Y' };
        let text = text.trim_end_matches(" ;");
        let line = format!("[B{wait}:R{read}:W{write}:{yields}:S{stall:0>2}] {text}");
        assert_eq!(encode(cpu, &line, 0).unwrap(), bytes, "{line}");
        assert_eq!(print(cpu, &bytes, 0, Style::Listing), text);
        assert_eq!(print(cpu, &bytes, 0, Style::Source), line);
    }
}

#[test]
fn one_word_of_each_form_in_the_libraries_goes_both_ways() {
    const ADDRESS: u64 = 1 << 28;
    for row in include_str!("forms.tsv").lines() {
        let [cpu, hex, expected] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (isa, word) = (Sass::cpu(cpu).unwrap(), word(hex));
        let mut texts = [
            print(cpu, &word, ADDRESS, Style::Listing),
            expected.to_owned(),
        ];
        // The recorded targets depend on where the words stood.
        if isa
            .bind(isa.decode_word(&word, &Context::at(0)).unwrap())
            .target()
            .is_some()
        {
            texts
                .iter_mut()
                .for_each(|text| text.truncate(text.rfind("0x").unwrap()));
        }
        assert_eq!(texts[0].replace(' ', ""), texts[1].replace(' ', ""));
        let source = print(cpu, &word, ADDRESS, Style::Source);
        assert_eq!(encode(cpu, &source, ADDRESS).unwrap(), word, "{source}");
    }
}

#[test]
fn source_text_keeps_what_a_listing_loses() {
    for (cpu, hex, listing, source) in [
        (
            "sm_90",
            "000fe200079fe0ff0000009e17177810",
            "IADD3 R23, P1, R23, 0x9e, RZ",
            "IADD3 R23, PT, P1, R23, 0x9e, RZ",
        ),
        (
            "sm_80",
            "000fe2000c1e19000000000602077981",
            "LDG.E R7, [R2.64]",
            "LDG.E R7, udesc[UR6][R2.64]",
        ),
        (
            "sm_86",
            "000fe200081e090000000008ff027981",
            "LDG.E R2, [UR8]",
            "LDG.E R2, [RZ.U32+UR8]",
        ),
        (
            "sm_86",
            "000fe2000c1e090000000008ff027981",
            "LDG.E R2, [UR8]",
            "LDG.E R2, [UR8]",
        ),
        (
            "sm_90",
            "000fe20000000000fff0000001007808",
            "FSEL R0, R1, -QNAN, P0",
            "FSEL R0, R1, -QNAN(0x300000), P0",
        ),
    ] {
        let source = format!("[B------:R-:W-:-:S01] {source}");
        assert_eq!(print(cpu, &word(hex), 0, Style::Listing), listing);
        assert_eq!(print(cpu, &word(hex), 0, Style::Source), source);
        assert_eq!(encode(cpu, &source, 0).unwrap(), word(hex));
    }
}

#[test]
fn counting_atomics_and_lone_uniform_addresses_go_both_ways() {
    for (cpu, hex, text) in [
        (
            "sm_86",
            "000fe2000c9ea57f000000000a067f8a",
            "ATOM.E.ARRIVE.64.STRONG.SM PT, R6, [R10.64+URZ]",
        ),
        (
            "sm_86",
            "000fe2000d1ea13f0000000009ff7f8a",
            "ATOM.E.POPC.INC.32.STRONG.SM PT, RZ, [R9.U32+URZ]",
        ),
        (
            "sm_90",
            "000fe2000d00a548000000000a067f8a",
            "ATOM.E.ARRIVE.EF.64.STRONG.SM P0, R6, [R10.64+UR8]",
        ),
        (
            "sm_120",
            "000fe2000d100508000000000a067f8a",
            "ATOM.E.ARRIVE.64 P0, R6, [R10.U32+UR8]",
        ),
        ("sm_80", "000fe2000810080000000004ff0f7980", "LD R15, [UR4]"),
        (
            "sm_80",
            "000fe200080004000000002fffff79aa",
            "QSPC.S P0, RZ, [UR47]",
        ),
        (
            "sm_80",
            "000fe2000c1ee004000000ffff0579a8",
            "ATOMG.EXCH.STRONG.GPU PT, R5, [UR4], RZ",
        ),
    ] {
        assert_eq!(print(cpu, &word(hex), 0, Style::Listing), text);
        let line = format!("[B------:R-:W-:-:S01] {text}");
        assert_eq!(encode(cpu, &line, 0).unwrap(), word(hex), "{line}");
    }
}

#[test]
fn imad_has_its_other_names_only_with_the_operands_that_earn_them() {
    for (written, listed) in [
        ("IMAD.U32 R0, RZ, RZ, R3", "IMAD.MOV.U32 R0, RZ, RZ, R3"),
        ("IMAD R0, R1, 0x1, R3", "IMAD.IADD R0, R1, 0x1, R3"),
        ("IMAD.U32 R0, R1, 0x8, RZ", "IMAD.SHL.U32 R0, R1, 0x8, RZ"),
        (
            "IMAD.U32 R0, R1, 0x10000, RZ",
            "IMAD.U32 R0, R1, 0x10000, RZ",
        ),
    ] {
        assert_eq!(
            print(
                "sm_90",
                &encode("sm_90", written, 0).unwrap(),
                0,
                Style::Listing
            ),
            listed
        );
    }
    assert!(encode("sm_90", "IMAD.SHL.U32 R0, R1, 0x3, RZ", 0).is_err());
}

#[test]
fn what_the_hardware_cannot_do_is_refused() {
    for (cpu, line, complaint) in [
        ("sm_90", "LDG.E.128 R2, desc[UR4][R8.64]", "multiple of 4"),
        ("sm_90", "LDS.128 R252, [R0]", "4 consecutive registers"),
        ("sm_90", "DADD R254, R0, R2", "2 consecutive registers"),
        (
            "sm_90",
            "ULDC.64 UR62, c[0x0][0x0]",
            "2 consecutive registers",
        ),
        ("sm_90", "ATOM.E.ARRIVE.32 PT, R6, [R10.64+URZ]", "type"),
        ("sm_90", "DADD R0, R3, R4", "multiple of 2"),
        ("sm_90", "[B------:R-:W-:-:S12] NOP", "Pace"),
        (
            "sm_90",
            "[B------:R-:W-:Y:S01] IADD3 R0, R1.reuse, R2, RZ",
            "reuse",
        ),
        ("sm_90", "[B------:R-:W0:-:S01] STS [R0], R1", "W-"),
        ("sm_80", "VIADD R0, R1, R2", "sm_90"),
        ("sm_100", "MOV R0, c[0x0][0x28]", "sm_100"),
        (
            "sm_100",
            "UGETNEXTWORKID.SELFCAST [UR254], [URZ]",
            "2 consecutive registers",
        ),
    ] {
        let error = encode(cpu, line, 0).unwrap_err();
        assert!(error.contains(complaint), "{line}: {error}");
    }
}
