//! The rules that are suggested for a small machine.

use isagen_gen::{Description, Options};
use isagen_prove::{Suggestions, Verdict, prove};

use crate::MACHINE;

const CONSTANTS: &str = "
    select const(c: s16) => ADDI(r0, c)
    select const(c) => ADDI(LUI(high(c)), low(c))
";

/// An operator on two values, and its meaning.
fn binary(name: &str, meaning: &str) -> String {
    format!("operator {name} (i32, i32) -> i32\nmeaning {name}(a, b) = {meaning}\n")
}

/// The suggestions for the machine with `more`. They have to be proved, and to leave no tree
/// without a cover but those that they list, and no rule that never wins.
fn suggest(more: &str, better: bool) -> Suggestions {
    let (text, path) = ([MACHINE, more].concat(), "machine.isa".as_ref());
    let found = isagen_prove::suggest(path, &text, &Options::default(), better).unwrap();
    let options = Options {
        select: found.missing.is_empty(),
        ..Options::default()
    };
    let whole = Description::parse(path, &format!("{text}\n{}", found.source), &options).unwrap();
    assert!(
        better || whole.warnings.diagnostics().is_empty(),
        "{}",
        found.source
    );
    assert!(
        prove(&whole.model)
            .iter()
            .all(|it| it.verdict == Verdict::Proved),
        "{}",
        found.source
    );
    found
}

#[track_caller]
fn assert_has(found: &Suggestions, rules: &[&str]) {
    for rule in rules {
        assert!(
            found.source.lines().any(|it| it == *rule),
            "no `{rule}` in:\n{}",
            found.source
        );
    }
}

#[test]
fn a_description_that_covers_every_tree_needs_nothing() {
    let found = suggest(CONSTANTS, false);
    assert_eq!((&found.source[..], found.missing), ("", Vec::new()));
}

#[test]
fn constants_are_loaded_by_class_and_through_the_descriptions_functions() {
    assert_has(
        &suggest("", false),
        &[
            "select const.i32(0) => r0",
            "select const.i32(c: s16) => ADDI(r0, c)",
            "select const.i32(c) => ADDI(LUI(high(c)), low(c))",
        ],
    );
}

#[test]
fn a_constant_operand_is_widened_to_all_that_fit() {
    assert_has(
        &suggest(&[CONSTANTS, &binary("sub", "a - b")].concat(), false),
        &[
            "select sub(a, b) => SUB(a, b)",
            "select sub(a, c: -0x7fff..0x8000) => ADDI(a, -c)",
        ],
    );
}

#[test]
fn a_sequence_is_as_short_as_it_can_be() {
    // The machine has no `or`. It takes three instructions, and `a - b * b + 1` does too.
    for meaning in ["a | b", "a - b * b + 1"] {
        let found = suggest(&[CONSTANTS, &binary("f", meaning)].concat(), false);
        let rule = found
            .source
            .lines()
            .find(|it| it.starts_with("select f(a, b)"));
        assert_eq!(
            rule.map(|it| it.matches('(').count() - 1),
            Some(3),
            "{}",
            found.source
        );
    }
}

#[test]
fn accesses_go_through_the_addressing_mode_and_branches_take_their_comparison() {
    let ir = "
        nonterminal Address: i32 in (base: R, offset: s16) where value == base + trunc(offset)
        operator load (i32) -> i32
        operator branch (i32, symbol) -> void
        meaning load(at) = load(at, 32)
        meaning branch(x, to) = if x != 0 { pc = to }
    ";
    assert_has(
        &suggest(
            &[
                CONSTANTS,
                ir,
                &binary("add", "a + b"),
                &binary("lt", "a < b"),
            ]
            .concat(),
            false,
        ),
        &[
            "select a: i32 as Address => (a, 0)",
            "select add(a, c: s16) as Address => (a, c)",
            "select load(at: Address) => LW(at)",
            "select branch(a, to) => BNE(a, r0, to)",
            "select branch(lt(a, b), to) => BLT(a, b, to)",
        ],
    );
}

#[test]
fn a_copy_takes_an_instruction() {
    let found = suggest(
        &format!("{CONSTANTS}operator copy (i32) -> i32\nmeaning copy(x) = x"),
        false,
    );
    assert!(
        found.source.starts_with("select copy(a) => A"),
        "{}",
        found.source
    );
}

#[test]
fn a_tree_with_no_rule_is_listed_with_the_nearest_code() {
    let nearly = binary("f", "if a == 0 { popcount(b)[0..31] } else { a + b }");
    let found = suggest(
        &[CONSTANTS, &nearly, "operator g (i32) -> i32"].concat(),
        false,
    );
    let [g, f] = &found.missing[..] else {
        panic!("{found:?}")
    };
    assert_eq!((&g.tree[..], &g.nearest), ("g(value.i32)", &None));
    assert_eq!(f.tree, "f(value.i32, value.i32)");
    assert!(
        f.nearest
            .as_ref()
            .unwrap()
            .starts_with("ADD(a, b), which is right for "),
        "{f:?}"
    );
}

#[test]
fn a_remainder_comes_from_a_quotient() {
    let remainder = binary("rem", "urem(a, b) assumes b != 0");
    let source = suggest(&[CONSTANTS, &remainder].concat(), false).source;
    let bodies = ["SUB(a, MUL(b, DIV(a, b)))", "SUB(a, MUL(DIV(a, b), b))"];
    assert!(bodies.iter().any(|it| source.contains(it)), "{source}");
}

#[test]
fn code_that_cannot_be_proved_is_only_mentioned() {
    let quotient = binary("exact", "udiv(a - urem(a, b), b) assumes b != 0");
    let found = suggest(&[CONSTANTS, &quotient].concat(), false);
    let nearest = found.missing[0].nearest.as_deref();
    assert!(
        nearest.is_some_and(|it| it.ends_with("was not proved")),
        "{found:?}"
    );
}

#[test]
fn better_finds_cheaper_bodies_and_uses_for_unused_instructions() {
    let shl = binary("shl", "a << b assumes ult(b, 32)");
    let rules = "
        select add(a, b) => ADD(a, b)
        operator not (i32) -> i32
        meaning not(a) = ~a
        select not(a) => NAND(a, a)
        select shl(a, b) => SHL(a, b)
        select sub(a, b) => ADDI(ADD(a, NAND(b, b)), 1)
    ";
    let operators = [binary("add", "a + b"), binary("sub", "a - b"), shl];
    let text = [CONSTANTS, &operators.concat(), rules].concat();
    assert_eq!(suggest(&text, false).source, "");
    assert_has(
        &suggest(&text, true),
        &[
            "select sub(a, b) => SUB(a, b)",
            "select add(a, shl(b, 2)) => ADD4(a, b)",
            "select shl(not(add(a, b)), 2) => MIX(a, b)",
        ],
    );
}

#[test]
fn flags_and_low_registers_carry_values_between_instructions() {
    let more = r#"
        registers Flags: 2 = flags
        registers Half: 16 = h0..h15 { low R }
        enum Test { equal, below }
        fn holds(test) does flags >> test & 1 == 1
        inst CMP {
            syntax "cmp {s: R @4..7}, {t: R @8..11}", @24..31 = 30, rest = 0
            writes flags, does flags = if s == t { 1 } else if ult(s, t) { 2 } else { 0 }
        }
        inst PICK {
            syntax "pick {out d: R @0..3}, {s: R @4..7}, {t: R @8..11}, {c: Test @12}"
            @24..31 = 31, rest = 0, reads flags, does d = if holds(c) { s } else { t }
        }
        inst NOTH { syntax "noth {out d: Half @0..3}, {s: Half @4..7}", @24..31 = 32, rest = 0, does d = ~s }

        type i16 = signed 16
        hold i16 in Half
        select const.i16(c) => Half(ADDI(r0, c))
        nonterminal Tested: i32 in Test where value == if holds(number) { 1 } else { 0 }
        operator low_not (i32) -> i32
        meaning low_not(a) = ~a & 0xffff
    "#;
    let constants = CONSTANTS.replace("const(", "const.i32(");
    let less = binary("less", "if ult(a, b) { 1 } else { 0 }");
    let found = suggest(&[&constants, more, &less].concat(), false);
    assert_has(
        &found,
        &[
            "select less(a, b) as Tested => { CMP(a, b); below }",
            "select low_not(a) => R(NOTH(Half(a)))",
        ],
    );
    assert_eq!(found.missing, []);
}
