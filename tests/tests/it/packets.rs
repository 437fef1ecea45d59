//! The packet layer on a big-endian machine with a stop bit, which has no Rust of its own.

use isagen_gen::{Description, Options};
use isagen_runtime::packet::{DecodedPacket, Mode, Packer, Packet, Prefix};
use isagen_runtime::{Inst, Isa, Value};

const VLIW: &str = r##"
isa vliw { word = 16, endian = big }
registers Gpr: 16 = r0..r7
class New = produced Gpr 3
class imm = unsigned 4 extends "#"
class near = signed 8 address

packet { words = 3, open = "[", close = "]", frame = @15, more = 0, last = 1, filler = NOP }

inst NOP  { syntax "nop", bits .000 0000 0000 0000 }
inst ADD  { syntax "add {out d: Gpr}, {s: Gpr}, {t: Gpr}", bits .000 001t ttss sddd, slots 0 1, produces d }
inst LD   { syntax "ld {out d: Gpr}, ({s: Gpr})",          bits .000 0100 00ss sddd, slots 0 }
inst OUT  { syntax "out {n: New}",                         bits .000 0101 0000 0nnn }
inst LI   { syntax "li {out d: Gpr}, {i: imm}",            bits .000 0110 0iii iddd }
inst JMP  { syntax "jmp {t: near}",                        bits .000 0111 tttt tttt }
inst HIGH { syntax "high {i: u12x16}",                     bits .111 iiii iiii iiii, prefix i }
"##;

fn with_packer(work: impl FnOnce(&Packer<'_>)) {
    let description = Description::parse("vliw.isa", VLIW, &Options::default());
    let description = description.unwrap_or_else(|error| panic!("{error}"));
    let isa = Isa::new(&description, "").unwrap().erased();
    work(&Packer::by_slots(isa));
}

#[test]
fn packets_go_both_ways() {
    let cases: [(&str, &[u8]); 4] = [
        ("[ nop ]", &[0x80, 0x00]),
        ("[ add r1, r2, r3; ld r4, (r5) ]", &[0x02, 0xd1, 0x84, 0x2c]),
        (
            "[ add r1, r2, r3; nop; out r1 ]",
            &[0x02, 0xd1, 0x00, 0x00, 0x85, 0x04],
        ),
        ("[ li r1, #4660 ]", &[0x71, 0x23, 0x86, 0x21]),
    ];
    with_packer(|packer| {
        for (text, bytes) in cases {
            assert_eq!(
                *packer.assemble_text(text, 0, Mode::Arrange).unwrap(),
                *bytes,
                "{text}"
            );
            let (mut packet, mut printed) = (DecodedPacket::default(), Vec::new());
            assert!(packer.isa().decode_packet(bytes, 0, &mut packet));
            packer.isa().print_packet(&packet, &mut printed);
            assert_eq!(String::from_utf8(printed).unwrap(), text);
        }
    });
}

#[test]
fn what_cannot_issue_together_is_refused() {
    with_packer(|packer| {
        for (text, message) in [
            ("[ ld r1, (r2); ld r3, (r4) ]", "a slot"),
            ("[ nop; nop; nop; nop ]", "at most 3 words"),
            ("[ li r1, 16; li r2, 16 ]", "at most 3 words"),
            ("[ out r1; add r1, r2, r3 ]", "shortly before its consumer"),
            ("[ ld r1, (r2); out r1 ]", "this write to `r1`"),
            ("[ nop :: nop ]", "cannot share a word"),
            ("[ nop ] x", "column 9: expected a suffix"),
            ("[ nop; ld r1, r2 ]", "column 15: expected `(`"),
            ("[ nop", "column 6: expected `]`"),
        ] {
            let error = packer.assemble_text(text, 0, Mode::Arrange).unwrap_err();
            assert!(error.to_string().contains(message), "{text}: {error}");
        }
    });
}

#[test]
fn a_stream_carries_on_after_a_packet_that_never_ends() {
    with_packer(|packer| {
        let bytes = [0, 0, 0, 0, 0, 0, 0x84, 0x2c, 0];
        let items = packer.isa().decode_all(&bytes, 0x10);
        let items = items.map(|item| {
            item.map(|it| it.to_string())
                .map_err(|it| (it.address, it.len))
        });
        let known = |text: &str| Ok(text.to_owned());
        let expected = [
            Err((0x10, 2)),
            known("nop"),
            known("nop"),
            known("ld r4, (r5)"),
            Err((0x18, 1)),
        ];
        assert_eq!(items.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn a_symbol_is_extended_padded_and_filled_in_later() {
    with_packer(|packer| {
        let mut inst = *packer.isa().parse("li r1, 0").unwrap();
        inst.set(1, Value::Symbol(7));
        let mut packet = Packet::default();
        packer.push(&mut packet, &inst, Prefix::Never).unwrap();
        let mut formed = packer.form(&packet, Mode::Arrange).unwrap();
        let part = packer.parts(&formed).next().unwrap();
        assert_eq!(part.symbols().collect::<Vec<_>>(), [(1, 7)]);
        assert!(packer.encode(&formed, 0, |_, _, _| Some(0x1234)).is_err());

        packer.extend(&mut formed, &part).unwrap();
        assert_eq!(packer.pad(&mut formed, 5), 1);
        let bytes = packer.encode(&formed, 0, |_, _, _| Some(0x1234)).unwrap();
        assert_eq!(*bytes, [0x71, 0x23, 0x06, 0x21, 0x80, 0x00]);
    });
}

#[test]
fn an_instruction_whose_bits_depend_on_its_address_has_no_digest() {
    with_packer(|packer| {
        let bytes = packer.assemble_text("jmp 0x24", 0x20, Mode::Arrange);
        assert_eq!(*bytes.unwrap(), [0x87, 0x04]);
        let digest = |line| packer.digest(&packer.isa().parse(line).unwrap(), &mut Inst::default());
        assert!(digest("jmp 0x24").is_none() && digest("nop").is_some());
    });
}

#[test]
fn a_mistake_in_the_record_is_reported() {
    for (right, wrong, message) in [
        ("words = 3", "words = 9", "cannot have this many words"),
        ("last = 1", "last = 0", "already has a meaning"),
        ("last = 1", "last = 2", "does not fit the framing bits"),
        ("frame = @15", "frame = @16", "not part of a word"),
        ("frame = @15", "frame = @14", "is not a word of a packet"),
        ("frame = @15", "frame = @15,3", "too scattered"),
        ("filler = NOP", "filler = ADD", "cannot pad a packet"),
        ("open = \"[\"", "open = \"\"", "one or more signs"),
        ("more = 0,", "", "has no `more`"),
    ] {
        let result =
            Description::parse("vliw.isa", &VLIW.replace(right, wrong), &Options::default());
        let error = result
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default();
        assert!(error.contains(message), "{wrong}: {error}");
    }
}
