//! Hexagon against vectors recorded from LLVM, and its messages.

use isagen_gen::{Description, Options};
use isagen_hexagon::hexagon::MatchClass;
use isagen_hexagon::{Hexagon, Rules};
use isagen_runtime::packet::{DecodedPacket, Mode, Packer, Packet, Prefix};
use isagen_runtime::{FormId, Inst, Isa, Target};

const ALL: &str = "+hvxv81,+hvx-length128b,+hvx-ieee-fp,+hvx-qfloat,+zreg,+audio,+cabac";

fn on<T>(cpu: &str, features: &str, work: impl FnOnce(&Packer<'_>) -> T) -> T {
    let isa = Isa::new(&Hexagon, cpu).unwrap();
    let isa = isa.with_features(features).unwrap().erased();
    work(&Packer::new(isa, &Rules::new(isa).unwrap()))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn assemble(packer: &Packer<'_>, text: &str, mode: Mode) -> Result<String, String> {
    let bytes = packer.assemble_text(text, 0, mode);
    bytes
        .map(|bytes| hex(&bytes))
        .map_err(|error| error.to_string())
}

fn decode(packer: &Packer<'_>, hex: &str) -> DecodedPacket {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let bytes: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
    let mut packet = DecodedPacket::default();
    assert!(packer.isa().decode_packet(&bytes, 0, &mut packet), "{hex}");
    packet
}

fn listing(packer: &Packer<'_>, packet: &DecodedPacket) -> String {
    let line = |word| {
        let mut text = Vec::new();
        packer.isa().print_word(packet, word, &mut text);
        String::from_utf8(text).unwrap().trim().to_owned()
    };
    (0..packet.words())
        .map(line)
        .collect::<Vec<_>>()
        .join(" | ")
}

struct Row<'a> {
    name: &'a str,
    source: &'a str,
    bytes: &'a str,
    listing: &'a str,
}

/// Calls `check` on each row with a packer for its CPU, and gives the number of rows.
fn for_each_row(table: &str, mut check: impl FnMut(&Packer<'_>, &Row<'_>)) -> usize {
    let rows = table.lines().filter(|line| !line.starts_with('#'));
    let mut rows: Vec<Vec<_>> = rows.map(|line| line.split('\t').collect()).collect();
    rows.sort_by_key(|cells| (cells[1], cells[2]));
    for rows in rows.chunk_by(|a, b| a[1..3] == b[1..3]) {
        let features = rows[0][2].replace("all", ALL);
        on(rows[0][1], features.trim_end_matches('-'), |packer| {
            for cells in rows {
                let (name, source, bytes, listing) = (cells[0], cells[3], cells[4], cells[5]);
                check(
                    packer,
                    &Row {
                        name,
                        source,
                        bytes,
                        listing,
                    },
                );
            }
        });
    }
    rows.len()
}

fn both_ways(packer: &Packer<'_>, row: &Row<'_>) {
    let ours = assemble(packer, row.source, Mode::Arrange);
    assert_eq!(
        ours.as_deref().unwrap_or("-"),
        row.bytes,
        "{}: {ours:?}",
        row.source
    );
    if ours.is_ok() {
        let packet = decode(packer, row.bytes);
        assert_eq!(listing(packer, &packet), row.listing);
        let checked = packer.check_decoded(&packet, &mut Packet::default());
        assert_eq!(checked, Ok(()), "{}", row.source);
    }
}

const FORMS: &str = include_str!("../../data/hexagon/forms.tsv");
const PACKETS: &str = include_str!("../../data/hexagon/packets.tsv");

#[test]
fn every_opcode_goes_both_ways_under_its_own_name() {
    let rows = for_each_row(FORMS, |packer, row| {
        both_ways(packer, row);
        let packet = decode(packer, row.bytes);
        let mut names = packet
            .insts()
            .iter()
            .map(|it| packer.isa().bind(*it).name());
        assert!(names.any(|name| name == row.name), "{}", row.name);
    });
    let forms = Isa::new(&Hexagon, "").unwrap().forms().forms;
    assert_eq!(rows, 2438);
    assert_eq!(forms.iter().filter(|form| !form.is_alias()).count(), rows);
}

#[test]
fn every_alias_gives_its_bytes() {
    let rows = for_each_row(
        include_str!("../../data/hexagon/aliases.tsv"),
        |packer, row| {
            match row.name {
                // LLVM drops the `.tmp` of these two, so they are compared with their long spelling.
                "V6_ldtnp0" | "V6_ldtnpnt0" => {
                    let (before, after) = row.source.split_once("vmem(").unwrap();
                    let long = format!("{before}vmem({}", after.replacen(')', "+#0)", 1));
                    let bytes = assemble(packer, &long, Mode::Arrange).unwrap();
                    assert_eq!(assemble(packer, row.source, Mode::Arrange), Ok(bytes));
                }
                _ => both_ways(packer, row),
            }
        },
    );
    assert_eq!(rows, 488);
}

#[test]
fn zlibs_single_words_go_both_ways() {
    assert_eq!(
        for_each_row(include_str!("../../data/hexagon/zlib.tsv"), both_ways),
        940
    );
}

#[test]
fn packets_are_ordered_paired_and_refused_as_llvm_does() {
    assert!(for_each_row(PACKETS, both_ways) > 100);
}

#[test]
fn digests_give_the_recorded_words_too() {
    let mut digests = 0;
    for_each_row(&[FORMS, PACKETS].concat(), |packer, row| {
        let (mut written, mut packet) = (Packet::default(), Packet::default());
        if packer.parse(row.source, &mut written).is_err() {
            return;
        }
        packet.suffixes = written.suffixes;
        for inst in written.insts() {
            let digest = packer.digest(inst, &mut Inst::default());
            digests += usize::from(digest.is_some());
            match digest {
                Some(digest) => packer.push_digested(&mut packet, inst, digest).unwrap(),
                None => packer.push(&mut packet, inst, Prefix::Auto).unwrap(),
            }
        }
        let formed = packer.form(&packet, Mode::Arrange);
        let bytes = formed.and_then(|formed| packer.encode_known(&formed));
        let bytes = bytes.map_or("-".to_owned(), |bytes| hex(&bytes));
        assert_eq!(bytes, row.bytes, "{}", row.source);
    });
    assert!(digests > 2000, "{digests}");
}

#[test]
fn a_decoded_packet_has_text_that_gives_the_same_words() {
    for_each_row(&[FORMS, PACKETS].concat(), |packer, row| {
        if row.bytes != "-" {
            let (mut packet, mut text) = (Packet::default(), Vec::new());
            packer
                .unpack(&decode(packer, row.bytes), &mut packet)
                .unwrap();
            packer.print(&packet, &mut text);
            let text = String::from_utf8(text).unwrap();
            assert_eq!(
                assemble(packer, &text, Mode::Exact).as_deref(),
                Ok(row.bytes),
                "{text}"
            );
        }
    });
}

/// The message for `text`, and the places of the instructions that it points at.
fn refusal(text: &str) -> (String, Vec<usize>) {
    on("hexagonv68", "+hvx", |packer| {
        match packer.assemble_text(text, 0, Mode::Arrange) {
            Err(error) => {
                let items = error.packet_error().into_iter().flat_map(|it| it.items());
                (error.to_string(), items.collect())
            }
            Ok(bytes) => panic!("{text} gave {}", hex(&bytes)),
        }
    })
}

#[test]
fn an_illegal_packet_points_at_the_instructions_involved() {
    let cases: [(&str, &str, &[usize]); 12] = [
        (
            "r0 = #1; r5 = r6; r1:0 = #2",
            "`r0` is written more than once",
            &[0, 2],
        ),
        (
            "nop; r0 = mpyi(r1,r2); r3 = mpyi(r1,r2); r4 = mpyi(r1,r2)",
            "a slot",
            &[1, 2, 3],
        ),
        (
            "nop; memw(r0+#0) = r1.new",
            "produces a new value of `r1`",
            &[1],
        ),
        (
            "r1:0 = #1; nop; memw(r4+#0) = r1.new",
            "this write to `r1` cannot",
            &[0, 2],
        ),
        ("nop; if (p0.new) r0 = r1", "`p0` has no new value", &[1]),
        (
            "p3:0 = r2; if (p0.new) r0 = r1",
            "`p0` is written too late",
            &[0, 1],
        ),
        ("trap0(#1); r0 = #1", "alone in its packet", &[0, 1]),
        (
            "jump 8; nop; if (p0) jump 16",
            "has to be conditional",
            &[0, 2],
        ),
        ("nop; pc = r0", "`pc` is read-only", &[1]),
        ("{ nop; jump 8 }:endloop0", "cannot also branch", &[1]),
        (
            "r8 = ##1; r9 = ##2; r10 = r11",
            "at most 4 words",
            &[0, 1, 2],
        ),
        (
            "v0 = vdelta(v1,v2); nop; v3 = vdelta(v1,v2)",
            "a vector pipe",
            &[0, 2],
        ),
    ];
    for (text, message, places) in cases {
        let refusal = refusal(text);
        assert!(refusal.0.contains(message), "{text}: {}", refusal.0);
        assert_eq!(refusal.1, places, "{text}");
    }
}

#[test]
fn what_llvm_changes_silently_is_refused() {
    for (text, message) in [
        ("r0 = memw(r1+#2)", "a multiple of 4"),
        ("r0 = #0x100000000", "does not fit"),
        ("{ r0 = #1", "expected `}`"),
        ("r0 = memw(#1000000)", "does not fit"),
        ("r0 = asl(r1,#-1)", "from 0 to 31"),
        ("immext(#64); r0 = r1", "that this prefix extends"),
        ("immext(#64)", "that this prefix extends"),
        ("v0 = vtmp", "expected"),
        ("jump ##6", "not aligned"),
        (
            "{ memw(r0+#0) = r1.new; r1 = memw(r2+#0) }:mem_noshuf",
            "a slot",
        ),
    ] {
        let refusal = refusal(text).0;
        assert!(refusal.contains(message), "{text}: {refusal}");
    }
}

#[test]
fn what_llvm_gets_wrong_is_assembled_as_written() {
    for (text, listed) in [
        ("v4.h = v18.hf:rnd", "{ v4.h = v18.hf:rnd }"),
        (
            "r0 = ##-1; r1 = #2",
            "{ immext(#4294967232) | r0 = ##-1 | r1 = #2 }",
        ),
        (
            "if (p0) jump 0x100000",
            "{ immext(#1048576) | if (p0) jump:nt 0x100000 }",
        ),
        (
            "r3:2 = deallocframe(r4):raw; r0 = #1",
            "{ r0 = #1 | r3:2 = deallocframe(r4):raw }",
        ),
        ("immext(#64); r0 = #1", "{ immext(#64) | r0 = ##65 }"),
    ] {
        on("hexagonv81", ALL, |packer| {
            let bytes = assemble(packer, text, Mode::Arrange).unwrap();
            assert_eq!(listing(packer, &decode(packer, &bytes)), listed);
        });
    }
}

/// The opcode, its text and bytes, the feature that it needs and the version before that.
const CARRY: [(&str, &str, &str, &str, &str); 7] = [
    (
        "A4_addp_c",
        "r1:0 = add(r3:2,r5:4,p1):carry",
        "20c4c2c2",
        "",
        "",
    ),
    (
        "A4_subp_c",
        "r1:0 = sub(r3:2,r5:4,p1):carry",
        "20c4e2c2",
        "",
        "",
    ),
    (
        "V6_vaddcarry",
        "v0.w = vadd(v1.w,v2.w,q3):carry",
        "60e1a21c",
        "hvxv62",
        "hvxv60",
    ),
    (
        "V6_vaddcarryo",
        "v0.w,q3 = vadd(v1.w,v2.w):carry",
        "60e1a21d",
        "hvxv66",
        "hvxv65",
    ),
    (
        "V6_vaddcarrysat",
        "v0.w = vadd(v1.w,v2.w,q3):carry:sat",
        "60e1821d",
        "hvxv66",
        "hvxv65",
    ),
    (
        "V6_vsubcarry",
        "v0.w = vsub(v1.w,v2.w,q3):carry",
        "e0e1a21c",
        "hvxv62",
        "hvxv60",
    ),
    (
        "V6_vsubcarryo",
        "v0.w,q3 = vsub(v1.w,v2.w):carry",
        "e0e1a21d",
        "hvxv66",
        "hvxv65",
    ),
];

#[test]
fn the_carry_family_names_the_feature_that_it_needs() {
    for (_, text, bytes, feature, earlier) in CARRY {
        let with = |features| on("", features, |packer| assemble(packer, text, Mode::Arrange));
        assert_eq!(with(feature).as_deref(), Ok(bytes));
        for features in [earlier, ""].into_iter().filter(|_| !feature.is_empty()) {
            let message = with(features).unwrap_err();
            assert!(message.contains(&format!("needs {feature}")), "{message}");
        }
    }
}

#[test]
fn a_line_that_does_not_match_says_what_was_expected() {
    for (text, message) in [
        ("r1:0 = add(r3:2,r5:4,r1):carry", "a predicate register"),
        ("r1:0 = add(r3:2,r5:4,p1):cary", "`carry`"),
        ("r0 = memw(r1++#32)", "a multiple of 4 from -32 to 28"),
    ] {
        let refusal = refusal(text).0;
        assert!(refusal.contains(message), "{text}: {refusal}");
    }
}

#[test]
fn exactly_seven_forms_have_the_match_class_carry() {
    let info = Hexagon.info_tables();
    let forms = (0..info.forms.len() as u16).map(FormId);
    let carry = |&form: &FormId| {
        Hexagon::opcode(form)
            .match_classes()
            .contains(&MatchClass::MCK_carry)
    };
    let names: Vec<_> = forms
        .filter(carry)
        .map(|form| info.form_name(form))
        .collect();
    assert_eq!(names, CARRY.map(|row| row.0));
}

#[test]
fn the_hook_serves_an_extension_that_is_loaded_at_start_up() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../descriptions/hexagon/extension.isa"
    );
    let text = r#"
        include "hexagon.isa"
        inst A0_spin {
            syntax "{out d: IntRegs} = spin({s: IntRegs})"
            bits   0111 1111 111s ssss ..00 0000 000d dddd
            like XType, produces d
        }
    "#;
    let description = Description::parse(path, text, &Options::default());
    let description = description.unwrap_or_else(|error| panic!("{error}"));
    let isa = Isa::new(&description, "").unwrap().erased();
    let rules = Rules::new(isa).unwrap();
    let packer = Packer::new(isa, &rules);
    let bytes = assemble(
        &packer,
        "memw(r8+#0) = r1.new; r9 = r10; r1 = spin(r2)",
        Mode::Arrange,
    );
    assert_eq!(
        listing(&packer, &decode(&packer, &bytes.unwrap())),
        "{ r1 = spin(r2) | r9 = r10 | memw(r8+#0) = r1.new }"
    );
    let crowded = "r1 = spin(r2); r3 = spin(r2); r4 = spin(r2)";
    assert!(
        assemble(&packer, crowded, Mode::Arrange)
            .unwrap_err()
            .contains("a slot")
    );
}

#[test]
fn every_scalar_predicate_may_be_written_without_its_parentheses() {
    let mut count = 0;
    for table in [FORMS, include_str!("../../data/hexagon/aliases.tsv")] {
        for_each_row(table, |packer, row| {
            let guard = ["if (p", "if (!p"]
                .iter()
                .find_map(|it| row.source.find(it));
            let Some((before, guard)) = guard.map(|at| row.source.split_at(at)) else {
                return;
            };
            let bare = before.to_owned() + &guard.replacen('(', "", 1).replacen(')', "", 1);
            let [ours, usual] = [&bare, row.source].map(|it| assemble(packer, it, Mode::Arrange));
            assert_eq!(ours, usual, "{bare}");
            count += 1;
        });
    }
    assert!(count > 500, "{count}");
}

#[test]
fn loose_spellings_give_the_bytes_of_llvm_mc() {
    on("hexagonv68", "", |packer| {
        for (text, bytes) in [
            ("{ p1 = cmp.eq(r2,#0); if !p1.new jump:t 0 }", "00e04212"),
            ("{ r4 = add(r4,#1) } : endloop0", "248004b000c0007f"),
            ("r4 = tableidxh(r23,#13,#-8)", "a4f77787"),
            ("if (r0!=#0) jump:nt #8", "04c00061"),
        ] {
            assert_eq!(
                assemble(packer, text, Mode::Arrange).as_deref(),
                Ok(bytes),
                "{text}"
            );
        }
        for text in ["if (p0 r0 = #1", "if p0) r0 = #1", "if r0!=#0 jump:nt 8"] {
            assert!(assemble(packer, text, Mode::Arrange).is_err(), "{text}");
        }
    });
}

#[test]
fn v60_has_the_system_instructions_that_llvm_keeps_for_v65() {
    on("hexagonv60", "", |packer| {
        for (source, bytes) in [
            ("{ l2kill }", "00c020a8"),
            ("{ l2gclean }", "00d020a8"),
            ("{ tlbw(r17:16,r10) }", "00ca106c"),
            ("{ swi(r8) }", "00c00864"),
            ("{ wait(r16) }", "00c05064"),
        ] {
            let (name, listing) = ("", source);
            both_ways(
                packer,
                &Row {
                    name,
                    source,
                    bytes,
                    listing,
                },
            );
        }
    });
}
