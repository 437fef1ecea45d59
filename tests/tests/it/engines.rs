//! What the language's features do in each engine. The bytes are worked out from the pictures in
//! descriptions/engines.isa.

use std::sync::LazyLock;

use isagen_gen::{Description, Options};
use isagen_runtime::{Context, Flow, Inst, Isa, Memory, NoSymbols, Style};

pub const TEXT: &str = include_str!("../../descriptions/engines.isa");

static ENGINES: LazyLock<Description> =
    LazyLock::new(|| Description::parse("engines.isa", TEXT, &Options::default()).unwrap());

fn isa(cpu: &str) -> Isa<'static, Description> {
    Isa::new(&*ENGINES, cpu).unwrap()
}

/// The bytes of `line` in hexadecimal, with a space after each instruction, or its error.
fn assemble(cpu: &str, line: &str) -> String {
    let (isa, mut words) = (isa(cpu), Vec::new());
    let inst = match isa.parse(line) {
        Ok(inst) => inst,
        Err(error) => return error.to_string(),
    };
    let mut emit =
        |inst: &_| words.push(format!("{:?}", isa.encode(inst, &Context::at(0)).unwrap()));
    isa.expand(&inst, &mut NoSymbols, &mut emit).unwrap();
    words.join(" ")
}

fn list(cpu: &str, bytes: &[u8], style: Style) -> Vec<String> {
    let isa = isa(cpu);
    let lines = isa.decode_all(bytes, 0x100).map(|found| {
        let mut text = Vec::new();
        found
            .map(|inst| inst.print(style, &mut text))
            .map_or("?".into(), |()| String::from_utf8(text).unwrap())
    });
    lines.collect()
}

#[test]
fn lines_and_words_go_both_ways() {
    for (line, word) in [
        ("add r1, r2", &[0x10, 0x82][..]),
        ("add r1, #-2", &[0x10, 0xfe]),
        ("nop", &[0x10, 0x00]),
        ("li r3, -128", &[0x23, 0x80]),
        ("load 0x0a", &[0x30, 0x0a]),
        ("load 0x0100", &[0x31, 0x01, 0x00]),
        ("pop.four r4", &[0x40, 0x1c]),
        ("swap r3:2", &[0x41, 0x01]),
        ("out console", &[0x43, 0x01]),
        ("out 2", &[0x43, 0x02]),
        ("rep 8, 32", &[0x44, 0x3d]),
        ("r5 = r5 + 1", &[0x45, 0x05]),
        ("pack r1, r2, all", &[0x60, 0x0a]),
        ("dec r2", &[0x11, 0x7f]),
    ] {
        let hex: String = word.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(assemble("", line), hex, "{line}");
        assert_eq!(list("", word, Style::Listing), [line]);
    }
}

#[test]
fn other_spellings_give_the_same_word() {
    assert_eq!(assemble("", "\tADD  SP,R0 "), "1380");
    assert_eq!(assemble("", "r5=r5+(3-2)"), "4505");
    assert_eq!(assemble("", "li r1, %lo(0x1280)"), "2180");
    assert_eq!(assemble("", "li r1, 1 + 2 * 3 << 1 | 'A' - 010"), "2146");
}

#[test]
fn a_line_that_fails_gets_its_column_and_cause() {
    for (line, message) in [
        (
            "ad r1, r2",
            "column 1: unknown instruction; did you mean `add`?",
        ),
        ("add r1 r2", "column 8: expected `,`"),
        ("add r1, r9", "column 9: expected a register or `#`"),
        (
            "li r1, 128",
            "column 8: 128 does not fit: expected a number from -128 to 127",
        ),
        (
            "jump 3",
            "column 6: 3 does not fit: expected a multiple of 2 from -256 to 254",
        ),
        ("li r1, 1/0", "column 9: division by zero"),
        (
            "li r1, 0x1ffffffffffffffff",
            "column 8: this number does not fit in 64 bits",
        ),
        ("mul r1, r2", "column 1: this instruction needs wide"),
        ("read r1, count", "column 10: this name needs wide"),
        (
            "read zero, status",
            "column 1: this instruction requires `d != zero`",
        ),
        (
            "r1 = r2 + 1",
            "column 6: this operand must be the same as the one written before",
        ),
        (
            "pop.two r3",
            "column 9: expected the first of 2 consecutive registers, at a multiple of 2",
        ),
        ("rep 1, 3", "column 8: expected a number of the class power"),
        ("nop r1", "column 5: expected the end of the instruction"),
    ] {
        assert_eq!(assemble("", line), message, "{line}");
    }
}

#[test]
fn features_gate_forms_and_names_when_decoding_too() {
    let bytes = [0x14, 0x82, 0x42, 0x11, 0x43, 0x02];
    assert_eq!(
        list("large", &bytes, Style::Listing),
        ["mul r1, r2", "read r1, count", "out disk"]
    );
    assert_eq!(list("small", &bytes[..2], Style::Listing), ["?", "?"]);
    assert_eq!(list("small", &bytes[2..4], Style::Listing), ["?", "?"]);
}

#[test]
fn features_imply_turn_themselves_on_and_follow_a_cpus_name() {
    let on = |isa: Isa<'_, Description>| {
        isa.features()
            .enabled(isa.cpu())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(on(isa("large_float")), "base double float wide");
    assert_eq!(
        on(isa("large").with_features("-base,+float").unwrap()),
        "float"
    );
    let error = isa("").with_features("+vector").unwrap_err().to_string();
    assert_eq!(
        error,
        "unknown feature; the description declares base, double, float, wide"
    );
}

#[test]
fn a_listing_shows_targets_and_hides_what_source_spells_out() {
    let bytes = [
        0x50, 0xff, 0x59, 0x02, 0x60, 0x42, 0xf3, 0x28, 0x05, 0x31, 0x00,
    ];
    let listing = [
        "jump 0xfe",
        "(!r1) jump 0x106",
        "pack r2, all",
        "li r3, 0",
        "li zero, 5",
        "?",
        "?",
    ];
    assert_eq!(list("", &bytes, Style::Listing), listing);
    let source = [
        "jump -2",
        "(!r1) jump 4",
        "pack zero, r2, all /1",
        "c.clr r3",
    ];
    assert_eq!(list("", &bytes[..7], Style::Source), source);
    assert_eq!(assemble("", "pack r2, all"), "6010");
}

#[test]
fn aliases_compute_recurse_and_take_pairs_apart() {
    assert_eq!(assemble("", "set r1, 5"), "2105");
    assert_eq!(assemble("", "set r1, 201"), "2164 1081 10c1");
    assert_eq!(assemble("", "sum r5:4"), "1205");
}

#[test]
fn a_shorter_form_is_found_from_what_it_means() {
    let isa = isa("");
    let shorter = |line| {
        let inst = isa.parse(line).unwrap();
        let mut found = Vec::new();
        let note = |it: &Inst| {
            found.push(isa.bind(*it).to_string());
            false
        };
        assert!(!isa.shorter(&[&inst], &mut Inst::default(), note));
        found
    };
    assert_eq!(shorter("li r6, 0"), ["c.clr r6"]);
    assert!(shorter("li r6, 1").is_empty());
}

#[test]
fn instructions_tell_their_registers_flow_and_attributes() {
    let isa = isa("large");
    let names = |registers: &mut dyn Iterator<Item = _>| {
        registers
            .map(|it| isa.info().register_name(it))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let pop = isa.parse("pop.two r4").unwrap();
    assert_eq!(
        (names(&mut pop.reads()), names(&mut pop.writes())),
        ("r7".into(), "r4 r5".into())
    );
    assert_eq!(names(&mut isa.parse("add zero, r1").unwrap().reads()), "r1");
    assert_eq!(
        names(&mut isa.info().units(isa.info().register("r3:2").unwrap())),
        "r2 r3"
    );
    assert_eq!(isa.parse("load 1").unwrap().memory(), Memory::Load);
    assert_eq!(isa.parse("jump 2").unwrap().flow(), Flow::Branch);
    let latency = |line| {
        isa.attribute(
            &isa.parse(line).unwrap(),
            isa.info().attribute("latency").unwrap(),
        )
    };
    assert_eq!(
        ["li r1, 0", "add r1, r1", "mul zero, r1", "mul r1, r1"].map(latency),
        [0, 1, 1, 3]
    );
}
