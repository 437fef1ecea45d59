//! Files to text: listings, JSON and source text.

use std::time::{Duration, Instant};

use isagen_asm::listing::{self, Format, Selection};
use isagen_asm::{
    Assembler, Home, Image, ImageSection, ImageSymbol, Machine, SectionHeader, assemble,
};
use isagen_hexagon::{Hexagon, Rules};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::asm::{object, riscv};
use crate::properties::seeded;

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
    let outcome = seeded(100).run(&vec(any::<u8>(), 0..800), |bytes| {
        let image = Image::raw(&bytes, 0x8000);
        let source = list(&image, &Selection::default(), Format::Source);
        let again = assemble(Assembler::at(riscv(), 0x8000), source).unwrap();
        prop_assert_eq!(again.into_image(), bytes);
        Ok(())
    });
    outcome.unwrap();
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
            let all = Selection::default();
            if let Err(error) = listing::write(riscv(), &image, &all, format, &mut Vec::new()) {
                assert!(error.to_string().contains("cannot spell"), "{error}");
            }
        }
    }
}

#[test]
fn a_listing_that_starts_inside_a_packet_has_the_lines_of_the_full_one() {
    // `nop`, then `r3 = ##0x12345` in two words.
    let bytes = [0, 0xc0, 0, 0x7f, 0x8d, 0x44, 0, 0, 0xa3, 0xc0, 0, 0x78];
    let (isa, image) = (
        Hexagon::cpu("").unwrap().erased(),
        Image::raw(&bytes, 0x100),
    );
    let list = |start, format| {
        let (mut text, selection) = (
            Vec::new(),
            Selection {
                start,
                ..Selection::default()
            },
        );
        listing::write(isa, &image, &selection, format, &mut text).unwrap();
        lines(&String::from_utf8(text).unwrap())
    };
    assert_eq!(
        list(Some(0x108), Format::Listing),
        ["108: a3c00078 r3 = ##74565 }"]
    );
    assert_eq!(
        list(Some(0x104), Format::Listing),
        list(None, Format::Listing)[1..]
    );
    assert_eq!(
        list(Some(0x108), Format::Json)[1..],
        list(None, Format::Json)[3..]
    );
    assert_eq!(
        list(Some(0x108), Format::Source),
        list(Some(0x104), Format::Source)
    );
}

fn symbol(name: &str, section: usize, address: u64) -> ImageSymbol<'_> {
    ImageSymbol {
        name: name.as_bytes(),
        home: Home::Section(section),
        address,
        size: 0,
        kind: 0,
        binding: 0,
        other: 0,
    }
}

/// `min a2, a3, a4`, which needs zbb, and `c.nop`.
const MIN: [u8; 4] = [0x33, 0xc6, 0xe6, 0x0a];
const C_NOP: [u8; 2] = [1, 0];

#[test]
fn a_mapping_symbol_gives_the_cpu_of_the_code_after_it() {
    let bytes = [&MIN[..], &MIN, &C_NOP, &MIN, &MIN, &MIN, &C_NOP].concat();
    let mut image = Image::raw(&bytes, 0);
    let marks = [
        ("$xrv64i2p1_zbb1p0", 4),
        ("$d", 10),
        ("$x", 14),
        ("$x.1", 18),
    ];
    image.symbols = marks.map(|(name, address)| symbol(name, 0, address)).into();
    let all = Selection::default();
    let expected = [
        "0: 33c6e60a <unknown>",
        "4: 33c6e60a min a2, a3, a4",
        "8: 0100 <unknown>",
        "a: 33c6e60a .word 0x0ae6c633",
        "e: 33c6e60a min a2, a3, a4",
        "12: 33c6e60a <unknown>",
        "16: 0100 nop",
    ];
    assert_eq!(lines(&list(&image, &all, Format::Listing)), expected);
    assert_eq!(
        list(&image, &all, Format::Json).matches("min a2").count(),
        2
    );

    let mut text = Vec::new();
    let own = |_| *riscv().cpu();
    listing::write_with(riscv(), &own, &image, &all, Format::Listing, &mut text).unwrap();
    assert!(!String::from_utf8(text).unwrap().contains("min"));

    let source = list(&image, &all, Format::Source);
    assert_eq!(source.matches("\tmin a2, a3, a4").count(), 2, "{source}");
    let again = assemble(Assembler::at(riscv(), 0), source).unwrap();
    assert_eq!(again.into_image(), bytes);
}

#[test]
fn source_text_keeps_track_of_the_cpu_from_one_thread_to_the_next() {
    let bytes = [MIN.repeat(50_000), C_NOP.repeat(50_000)].concat();
    let mut image = Image::raw(&bytes, 0);
    image.symbols = vec![symbol("$xrv64i_zbb", 0, 0), symbol("$x", 0, 200_000)];
    let source = list(&image, &Selection::default(), Format::Source);
    assert_eq!(
        (source.matches(".option").count(), source.contains(".inst")),
        (3, false)
    );
    let again = assemble(Assembler::at(riscv(), 0), source).unwrap();
    assert!(again.into_image() == bytes);
}

#[test]
fn the_source_of_an_object_keeps_unwind_tables_and_link_order() {
    let text = r#"f: .cfi_startproc; addi sp, sp, -16; .cfi_def_cfa_offset 16; ret; .cfi_endproc
        .section .entries, "awo", @progbits, f
        .quad f"#;
    let first = object(text).to_elf().unwrap();
    let first = Image::parse(&first).unwrap();
    let second = object(&list(&first, &Selection::default(), Format::Source))
        .to_elf()
        .unwrap();
    let second = Image::parse(&second).unwrap();
    for name in [".eh_frame", ".entries"] {
        let [first, second] = [&first, &second].map(|image| {
            let found = image
                .sections
                .iter()
                .find(|it| it.header.name == name.as_bytes());
            let it = found.expect(name);
            let leader = it.ordered_by.map(|it| &image.sections[it].header.name);
            (&it.header, it.bytes, it.relocations.len(), leader)
        });
        assert_eq!(first, second);
    }
}

#[test]
fn no_format_is_quadratic_in_sections_or_symbols() {
    const COUNT: usize = 60_000;
    let (names, jump) = (
        Vec::from_iter((0..COUNT).map(|it| format!(".text.{it}"))),
        [0x6f, 0, 0x40, 0],
    );
    let section = |(index, name): (usize, &String)| ImageSection {
        header: SectionHeader::named(name.as_bytes()),
        address: 4 * index as u64,
        size: 4,
        bytes: &jump,
        ..ImageSection::default()
    };
    let many_sections = |count: usize, relocatable| Image {
        machine: Some(243),
        relocatable,
        sections: names[..count].iter().enumerate().map(section).collect(),
        symbols: Vec::from_iter((0..count).map(|it| symbol("f", it, 4 * it as u64))),
        ..Image::default()
    };
    let jumps = jump.repeat(COUNT);
    let many_symbols = |count: usize| Image {
        symbols: Vec::from_iter((0..count).map(|it| symbol("f", 0, 4 * it as u64))),
        ..Image::raw(&jumps[..4 * count], 0)
    };
    let named = Selection {
        symbol: Some("f".into()),
        ..Selection::default()
    };
    let time = |count| {
        let images = [
            many_sections(count, true),
            many_sections(count, false),
            many_symbols(count),
        ];
        let start = Instant::now();
        for (image, selection) in images.iter().zip([&Selection::default(), &named, &named]) {
            for format in [Format::Listing, Format::Json, Format::Source] {
                list(image, selection, format);
            }
        }
        start.elapsed()
    };
    // Twenty times the input would take 400 times as long.
    let (small, large) = (time(COUNT / 20), time(COUNT));
    assert!(
        large < 80 * small + Duration::from_secs(1),
        "{small:?}, then {large:?}"
    );
}

#[test]
fn the_source_of_an_object_keeps_what_its_symbols_say() {
    let hexagon = Hexagon::cpu("").unwrap().erased();
    let rules = Rules::new(hexagon).unwrap();
    let hexagon = Machine {
        isa: hexagon,
        packet_hook: Some(&rules),
    };
    for (machine, text) in [
        (riscv().into(), ".globl x; .variant_cc x; x: ret"),
        (
            riscv().into(),
            ".data; .type x, @gnu_unique_object; x: .word 1",
        ),
        (hexagon, "r0 = memw(#x); .comm x, 4, 4"),
    ] {
        let (first, mut source) = (assemble(Assembler::new(machine), text).unwrap(), Vec::new());
        let (file, all) = (first.to_elf().unwrap(), Selection::default());
        let image = Image::parse(&file).unwrap();
        listing::write(machine, &image, &all, Format::Source, &mut source).unwrap();
        let second = assemble(Assembler::new(machine), source).unwrap();
        let [first, second] = [first, second].map(|object| {
            let x = object
                .symbols
                .into_iter()
                .find(|it| it.name == b"x")
                .unwrap();
            (x.binding, x.kind, x.other, x.home, x.small_common.is_some())
        });
        assert_eq!(first, second, "{text}");
    }
}
