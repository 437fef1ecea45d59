//! Files to text: listings, JSON and source text.

use isagen_asm::listing::{self, Format, Selection};
use isagen_asm::{Assembler, Image, assemble};

use crate::asm::{object, riscv};

const PROGRAM: &str = "
    .globl twice
twice:
    slli a0, a0, 1
    tail report
    .word 0x12345678
    .type spin, @function
spin:
    nop
1:  j 1b
    .size spin, . - spin
    .data
    .quad spin + 2
";

fn list(image: &Image, selection: &Selection, format: Format) -> String {
    let mut text = Vec::new();
    listing::write(riscv(), image, selection, format, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn listed(selection: Selection, format: Format) -> String {
    list(
        &Image::parse(&object(PROGRAM).to_elf().unwrap()).unwrap(),
        &selection,
        format,
    )
}

/// The lines of `text` with each run of white space as one space.
fn lines(text: &str) -> Vec<String> {
    let line = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    text.lines()
        .map(line)
        .filter(|line| !line.is_empty())
        .collect()
}

#[test]
fn a_listing_names_symbols_relocations_targets_and_data() {
    let expected = [
        "Section .text",
        "<twice>",
        "0: 0605 slli a0, a0, 1",
        "2: 17030000 auipc t1, 0",
        "R_RISCV_CALL_PLT report",
        "6: 67000300 jr t1",
        "a: 78563412 .word 0x12345678",
        "<spin>",
        "e: 0100 nop",
        "10: 01a0 j 0x10 <spin+0x2>",
    ];
    assert_eq!(
        lines(&listed(Selection::default(), Format::Listing)),
        expected
    );
}

#[test]
fn a_listing_can_be_of_one_symbol_or_of_some_addresses() {
    let addresses = |selection| {
        let text = listed(selection, Format::Listing);
        text.lines()
            .filter_map(|line| Some(line.split_once(":\t")?.0.to_owned()))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        addresses(Selection {
            symbol: Some("spin".into()),
            ..Selection::default()
        }),
        ["e", "10"]
    );
    assert_eq!(
        addresses(Selection {
            symbol: None,
            start: Some(2),
            stop: Some(7)
        }),
        ["2", "6"]
    );
}

#[test]
fn json_keeps_a_name_with_signs_as_text() {
    let file = object("\"a\\b\": call \"c d\"").to_elf().unwrap();
    let text = list(
        &Image::parse(&file).unwrap(),
        &Selection::default(),
        Format::Json,
    );
    let rows: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(rows[0]["symbols"][0], "a\\b");
    assert_eq!(rows[0]["relocations"][0]["symbol"], "c d");
    assert_eq!(
        (&rows[1]["address"], &rows[1]["forms"][0]),
        (&4.into(), &"JALR".into())
    );
}

#[test]
fn decoding_carries_on_after_unknown_bytes() {
    let text = list(
        &Image::raw(b"\x0b\0\0\0\x82\x80\x13", 0x100),
        &Selection::default(),
        Format::Listing,
    );
    assert_eq!(
        lines(&text),
        [
            "100: 0b000000 <unknown>",
            "104: 8280 ret",
            "106: 13 <unknown>"
        ]
    );
}

#[test]
fn the_source_of_an_object_keeps_its_data_and_relocations() {
    let (first, source) = (
        object(PROGRAM),
        listed(Selection::default(), Format::Source),
    );
    let second = object(&source);
    assert!(!source.contains(".inst"), "{source}");
    assert_eq!(first.sections.len(), second.sections.len());
    for (first, second) in first.sections.iter().zip(&second.sections) {
        let places = |it: &isagen_asm::ObjectSection| {
            Vec::from_iter(it.relocations.iter().map(|it| (it.offset, it.kind)))
        };
        assert_eq!(
            (&first.header, &first.data, places(first)),
            (&second.header, &second.data, places(second))
        );
    }
}

#[test]
fn random_bytes_survive_source_text() {
    let next = |state: &u64| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    };
    let bytes: Vec<_> = std::iter::successors(Some(1), next)
        .map(|it| (it >> 56) as u8)
        .take(40_001)
        .collect();
    let source = list(
        &Image::raw(&bytes, 0x8000),
        &Selection::default(),
        Format::Source,
    );
    assert_eq!(
        assemble(Assembler::at(riscv(), 0x8000), source)
            .unwrap()
            .into_image(),
        bytes
    );
}

#[test]
fn a_damaged_file_is_refused_or_listed_but_never_panics() {
    let file = object(PROGRAM).to_elf().unwrap();
    assert!((0..file.len()).all(|length| Image::parse(&file[..length]).is_err()));
    for (position, byte) in
        (0..file.len()).flat_map(|position| [1, 0x7f, 0xff].map(|byte| (position, byte)))
    {
        let mut damaged = file.clone();
        damaged[position] = byte;
        let Ok(image) = Image::parse(&damaged) else {
            continue;
        };
        for format in [Format::Listing, Format::Json, Format::Source] {
            listing::write(
                riscv(),
                &image,
                &Selection::default(),
                format,
                &mut Vec::new(),
            )
            .unwrap();
        }
    }
}
