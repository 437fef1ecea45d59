use crate::{Desk, Ran};

fn explain(input: &str) -> Ran {
    Desk::with("").run(&["explain", "--isa", "toy.isa", input])
}

// -3 is 0b101: its high bit is bit 4 of the word, and the others are bits 1 and 0.
const ADD: &str = "\
add r2, -3    79

  ADD  toy.isa:6
  syntax  add {d: R}, {i: s3}
  classes MCK_add MCK_R MCK__comma MCK_s3
  writes  r2

   7 5  4   3 2 1    0
  ┌───┬────┬───┬──────┐
  │011│ 1  │10 │  01  │
  └───┴────┴───┴──────┘
       i[2]  d  i[1:0]

  operand  bits    value  class
  d        2..3    r2     R      written
  i        4,0..1  -3     s3
";

#[test]
fn a_line_and_its_bytes_get_the_same_drawing() {
    assert_eq!(explain("add r2, -3 # a comment").expect(0, &[]).out, ADD);
    assert_eq!(explain("79").expect(0, &[]).out, ADD);
}

#[test]
fn an_alias_is_shown_before_what_it_becomes() {
    explain("clear r1").expect(
        0,
        &["CLEAR  toy.isa:8", "means   ADD(d, 0)", "add r1, 0    64"],
    );
}

#[test]
fn a_symbol_still_gets_its_form() {
    explain("add r1, later").expect(0, &["ADD  toy.isa:6", "a symbol"]);
}

#[test]
fn each_near_form_gives_its_own_reason() {
    explain("icn r1").expect(1, &["INC  toy.isa:5", "^^^ expected `inc`"]);
    explain("add r1, 9").expect(
        1,
        &["        ^ 9 does not fit: expected a number from -4 to 3"],
    );
    explain("add r3, 1").expect(1, &["requires `d != r3`"]);
    explain("mul r1").expect(1, &["MUL  toy.isa:7", "needs wide"]);
}

#[test]
fn unknown_bytes_get_the_bits_or_the_condition_at_fault() {
    explain("a5").expect(
        1,
        &[
            "INC  toy.isa:5",
            "bit 2 should be 0",
            "no instruction starts at 0x0",
        ],
    );
    explain("c1").expect(1, &["it needs wide"]);
    explain("6c").expect(1, &["it requires `d != r3`"]);
}

#[test]
fn a_register_in_the_wrong_place_is_no_symbol() {
    explain("add r1, r2").expect(1, &["The nearest forms", "ADD  toy.isa:6"]);
}

#[test]
fn one_number_is_a_word_and_a_cut_word_says_so() {
    let desk = Desk::with(r#"inst LONG { syntax "long", bits 0000 0001 0000 0010 }"#);
    let explain = |input| desk.run(&["explain", "--isa", "toy.isa", input]);
    for input in ["0x0102", "0201", "0x02 0x01"] {
        explain(input).expect(0, &["long    02 01"]);
    }
    explain("02").expect(1, &["it takes 2 bytes"]);
}

#[test]
fn input_with_no_instruction_is_refused() {
    for input in ["", " ", "# only a comment", "é", ";"] {
        explain(input).expect(1, &["error: "]);
    }
}

#[test]
fn colour_follows_the_environment() {
    let has_colour = |variables: &[_]| {
        let ran = Desk::with("").run_with(variables, &["explain", "--isa", "toy.isa", "79"]);
        ran.out.contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[cfg(feature = "hexagon")]
#[test]
fn a_built_in_target_explains_packets_and_near_misses() {
    let explain = |input| Desk::with("").run(&["explain", "--isa", "hexagon", input]);
    explain("{ r0 = add(r1,r2); memw(r3+#0) = r0.new }")
        .expect(0, &["A2_add  <hexagon>/", "S2_storerinew_io  <hexagon>/"]);
    let ran = explain("r1:0 = add(r3:2,r5:4,r1):carry");
    ran.expect(
        1,
        &[
            "The nearest forms\n\n  A4_addp_c",
            "^^ expected a predicate register",
        ],
    );
}
