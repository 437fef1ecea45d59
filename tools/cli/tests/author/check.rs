use crate::{Desk, Ran, shipped};

fn check(more: &str) -> Ran {
    Desk::with(more).run(&["check", "toy.isa"])
}

#[test]
fn a_sound_description_gets_only_a_summary() {
    let ran = check(r#"example "clear r1" = "64""#);
    assert_eq!((ran.status, ran.err.lines().count()), (0, 1), "{ran:?}");
    assert!(ran.err.starts_with("toy: 4 forms, 1 example, "), "{ran:?}");
}

#[test]
fn shipped_descriptions_have_no_error_or_warning() {
    let hooked = [
        ("hexagon", cfg!(feature = "hexagon")),
        ("sass", cfg!(feature = "sass")),
    ];
    let built = hooked.iter().filter(|it| it.1).map(|it| it.0);
    for name in built.chain(["aarch64", "riscv"]) {
        let ran = Desk::with("").run(&["check", &shipped(name)]);
        assert_eq!((ran.status, ran.err.lines().count()), (0, 1), "{}", ran.err);
    }
}

#[test]
fn every_wrong_example_is_reported_at_its_place() {
    check(
        r#"example "inc r1" = "a2"
           example "inc r4" = "a0"
           example "inc r1" = "a"
           example "inc r1" = "a1" on big"#,
    )
    .expect(
        1,
        &[
            "assembles to `a1`\n --> toy.isa:9:",
            "does not assemble: expected",
        ],
    )
    .expect(
        1,
        &["not bytes in hex\n  --> toy.isa:11:", "unknown CPU `big`"],
    );
}

#[test]
fn an_example_goes_through_the_whole_assembler() {
    check(r#"example "inc r1; .byte end; end:" = "a1 02""#).expect(0, &[]);
}

#[test]
fn an_unused_class_is_a_warning() {
    check("class spare = signed 4").expect(0, &["warning: the class `spare` is never used"]);
}

#[test]
fn a_class_that_declares_an_implicit_register_is_used() {
    let ran =
        check("registers F: 1 = flag\ninst SET { syntax \"set\", bits 0000 0000, writes flag }");
    assert!(!ran.expect(0, &[]).err.contains("warning"), "{ran:?}");
}

#[test]
fn a_form_whose_condition_never_holds_is_a_warning() {
    check(r#"inst ODD { syntax "odd {i: u2}", bits 0000 00ii, where i > 3 }"#)
        .expect(0, &["warning: `ODD` can never match"]);
}

#[test]
fn a_form_that_loses_every_line_is_a_warning() {
    check(r#"inst BUMP { syntax "inc {inout x: R}", bits 0000 00xx, beats INC }"#).expect(
        0,
        &["warning: `INC` can never match", "`BUMP` takes `inc r0`"],
    );
}

#[test]
fn an_encode_that_does_not_undo_its_decode_is_an_error() {
    check(
        r#"class twice = unsigned 2 decode (value * 2) encode (value / 3)
           inst TWO { syntax "two {i: twice}", bits 0000 00ii }"#,
    )
    .expect(1, &["1 decodes to 2, which encodes to 0"]);
}

#[test]
fn text_that_reads_back_as_other_operands_is_an_error() {
    // `3 + 1` is one expression.
    check(r#"inst PAIR { syntax "pair {a: s3} + {b: s3}", bits 00aa abbb }"#).expect(
        1,
        &["`PAIR` does not survive a round trip", "it prints `pair "],
    );
}

#[cfg(unix)]
#[test]
fn another_assembler_is_compared_form_by_form() {
    let desk = Desk::with("");
    let changed = desk.read("toy.isa").replace("1010 00xx", "1011 00xx");
    std::fs::write(desk.path("other.isa"), changed).unwrap();
    let against = |rest: &str| {
        let command = r#""$OTHER" asm - --isa "#.to_owned() + rest;
        let other = [("OTHER", env!("CARGO_BIN_EXE_isagen"))];
        desk.run_with(&other, &["check", "toy.isa", "--against", &command])
    };
    against("toy.isa -f bin").expect(0, &["lines compared"]);
    against("toy.isa -f hex").expect(0, &["lines compared"]);
    let ran = against("other.isa");
    ran.expect(
        1,
        &[
            "disagrees on `INC`",
            "`inc r1` is `a1` here, and `b1` there",
        ],
    );
    assert_eq!(ran.err.matches("error: ").count(), 1, "{ran:?}");
    against("missing.isa").expect(1, &["fails even with no input"]);
}

#[cfg(unix)]
#[test]
fn a_command_that_writes_nothing_does_not_agree() {
    (Desk::with("").run(&["check", "toy.isa", "--against", "true"])).expect(1, &["nothing there"]);
}

#[cfg(unix)]
#[test]
fn another_assembler_s_relocations_are_compared() {
    let desk = Desk::with(
        r#"inst CALL { syntax "call {a: u8 @8..15}", width 16, @0..7 = 0 }
           elf { machine = 1 }
           relocation R_TOY_8 { number = 1, width = 8 }"#,
    );
    let changed = desk.read("toy.isa").replace("number = 1", "number = 2");
    std::fs::write(desk.path("other.isa"), changed).unwrap();
    let against = |name: &str| {
        let command = format!(r#""$OTHER" asm - -f elf --isa {name}"#);
        let other = [("OTHER", env!("CARGO_BIN_EXE_isagen"))];
        desk.run_with(&other, &["check", "toy.isa", "--against", &command])
    };
    against("toy.isa").expect(0, &["lines compared"]);
    against("other.isa").expect(1, &["`call symbol`", "R_TOY_8 of symbol+0", "relocation 2"]);
}

#[cfg(unix)]
#[test]
fn another_disassembler_is_compared_form_by_form() {
    let desk = Desk::with("");
    let against = |edit: &str| {
        let command =
            format!(r#""$OTHER" disasm - -f hex --isa toy.isa | cut -f3- | sed '{edit}'"#);
        let other = [("OTHER", env!("CARGO_BIN_EXE_isagen"))];
        desk.run_with(&other, &["check", "toy.isa", "--against-disasm", &command])
    };
    against("s/ /   /").expect(0, &["listings compared"]);
    against("s/inc/dec/").expect(
        1,
        &[
            "disagrees on `INC`",
            "as `inc r1` here, and as `dec r1` there",
        ],
    );
}
