//! The generator's checks on rules.

use isagen_gen::Description;

use super::{TOY, options};

/// Each message about the toy with `lines` added, and the text that it and its labels point at.
fn messages(lines: &str) -> Vec<String> {
    let (report, sources) =
        match Description::parse("toy.isa", &format!("{TOY}{lines}"), &options()) {
            Ok(description) => (description.warnings, description.sources),
            Err(failure) => (failure.report, failure.sources),
        };
    let message = |it: &&isagen_gen::syntax::diagnostic::Diagnostic| {
        assert!(!it.hint.is_empty(), "{}", it.message);
        let places = it
            .place
            .iter()
            .chain(it.labels.iter().map(|(place, _)| place));
        let texts: Vec<&str> = places.map(|&place| sources.text(place)).collect();
        format!("{} @ {}", it.message, texts.join(" & "))
    };
    report.diagnostics().iter().map(message).collect()
}

#[test]
fn a_mistake_in_a_rule_is_named_where_it_is() {
    let cases = [
        ("select ad(a, b) => ADD(a, b)", "unknown operator `ad` @ ad"),
        (
            "select add.half(a, b) => a",
            "`add` has no such types @ add",
        ),
        (
            "select neg(a, b) => a",
            "`neg` takes 1 operands, not 2 @ neg(a, b)",
        ),
        (
            "select add(a, b: half) => a",
            "`add.byte` takes `byte` here, not `half` @ b: half",
        ),
        (
            "select add(a, a) => a",
            "`a` stands twice in this pattern @ a & a",
        ),
        (
            "select add(a, 300) => a",
            "nothing of this type matches this @ 300",
        ),
        (
            "select add(a, b: Adress) => a",
            "unknown class or nonterminal `Adress` @ Adress",
        ),
        (
            "select neg(a) as Other => a",
            "unknown nonterminal `Other` @ Other",
        ),
        (
            "select neg(a) => NEGG(a)",
            "unknown instruction, operator or function `NEGG` @ NEGG",
        ),
        (
            "select neg(a) => ADD(a)",
            "`ADD` takes 2 arguments, not 1 @ ADD(a)",
        ),
        ("select neg(a) => NEG(b)", "unknown name `b` @ b"),
        (
            "select neg(a) => NEG(f1)",
            "expected a register of `R`, found `f1` @ f1",
        ),
        (
            "select neg(a) => ADDI(a, a)",
            "expected a value of `s4`, found a register of `R` @ a",
        ),
        (
            "select neg(a) => ADDI(a, a + 1)",
            "expected a constant, found a register of `R` @ a",
        ),
        (
            "select neg(a) => NEG(a.lo)",
            "a register of `R` has no parts @ lo",
        ),
        (
            "select neg(a) => NEG(a, x: 1)",
            "`NEG` has no operand `x` left to set @ x",
        ),
        (
            "select neg(a) => { let b, c = NEG(a); b }",
            "`NEG` gives 1 results, not 2 @ NEG(a)",
        ),
        (
            "select neg(a) => (a, a)",
            "expected 1 values, found 2 @ (a, a)",
        ),
        (
            "select neg(a) => 0",
            "expected a register of `R`, found a number @ 0",
        ),
        (
            "select neg(a) => add(a, 300)",
            "this can be 300, which `byte` does not take @ 300",
        ),
        (
            "select neg(a) => NEG(\"f\"(a))",
            "the type of this call's result is not known @ \"f\"(a)",
        ),
        (
            "select neg(a) => NEG(a) cost 5000",
            "a cost is 0 to 1000 @ 5000",
        ),
        (
            "select add(a, c: s5) => ADDI(a, c)",
            "this can be 8, which `s4` does not take @ c",
        ),
        (
            "select sub(a, c: s4) => ADDI(a, -c)",
            "this can be 8, which `s4` does not take @ -c",
        ),
        (
            "select sub(a, c: s4) => ADDI(a, 1 / c)",
            "this has no value for some constants @ 1 / c",
        ),
        ("select neg(a) NEG(a)", "expected `=>`, found `NEG` @ NEG"),
        (
            "select neg(a) => NEG(a) cost 2",
            "this rule never wins @ neg(a)",
        ),
        (
            "select neg(a) => NEG(a) cost 0 needs tiny",
            "this rule never wins @ neg(a)",
        ),
        ("type a = b\ntype b = byte | c", "unknown type `c` @ c"),
        (
            "type a = a",
            "the type `a` is defined in terms of itself @ a",
        ),
        (
            "type huge = signed 65",
            "this type's constants do not fit 64 signed bits @ huge",
        ),
        (
            "operator odd (byte, half) -> byte commutes",
            "its first two operands cannot change places @ odd",
        ),
        (
            "operator neg <T: byte>(T) -> T",
            "the operator `neg.byte` is defined twice @ neg & neg",
        ),
        (
            "constants All = n for n in 0..99999",
            "a set of constants has 1 to 65536 members @ 0..99999",
        ),
        (
            "class gated = unsigned 2 decode (value + mul) encode (value - mul)\n\
             select add(a, c: gated) => ADDI(a, c)",
            "`gated` is neither a home nor a class with a fixed list of numbers @ gated",
        ),
        (
            "enum Up { one, two }\nenum Down { two, one }\n\
             operand Way { up \"+{w: Up @0}\" { @1 = 0 }, down \"-{w: Down @0}\" { @1 = 1 } }\n\
             inst TURN { syntax \"turn {out d: R @2..4}, {w: Way}\", @5..15 = 0x7ff }\n\
             select neg(a) => TURN(one)",
            "unknown name `one` @ one",
        ),
        ("profile medium", "unknown CPU or feature `medium` @ medium"),
    ];
    let wrong = cases.map(|(line, expected)| (line, messages(line), expected));
    let wrong: Vec<_> = wrong
        .iter()
        .filter(|(_, found, expected)| found != &[*expected])
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_uncovered_tree_is_the_smallest_and_has_the_constant_that_no_rule_takes() {
    let lines = "type word = signed 16\nhold word in F\nselect const.word(c: -32768..99) => f0";
    let expected = ["small", "large"].map(|it| format!("no rule covers `const.word(100)` @ {it}"));
    assert_eq!(messages(lines), expected);
}

#[test]
fn rules_that_only_need_each_other_cover_nothing() {
    let lines = "operator up down (byte) -> byte\nselect up(x) => down(x)\nselect down(x) => up(x)";
    let found = messages(lines);
    assert_eq!(found.len(), 4);
    assert!(
        found.contains(&"no rule covers `up(value.byte)` @ small & up(x)".to_owned()),
        "{found:?}"
    );
}

#[test]
fn costs_that_drift_apart_are_refused_with_their_rules() {
    let lines = "nonterminal Free: byte in R\nselect x: byte as Free => x\n\
                 select neg(x: Free) as Free => x";
    let found = messages(lines);
    let message = "the rules of this profile make too many states";
    assert_eq!(
        found,
        ["small", "large"].map(|it| format!("{message} @ {it} & neg(x) & neg(x: Free)"))
    );
}

#[test]
fn a_long_chain_of_conversions_is_refused_quickly() {
    let types: String = (0..8).map(|n| format!("type t{n}\n")).collect();
    let cast = "type T = t0|t1|t2|t3|t4|t5|t6|t7\noperator cast <A: T, B: T>(B) -> A\n";
    let rule = format!(
        "select {}x: byte{} => x",
        "cast(".repeat(15),
        ")".repeat(15)
    );
    let found = messages(&format!("{types}{cast}{rule}"));
    assert!(
        matches!(&found[..], [it] if it.ends_with("here, not `byte` @ x: byte")),
        "{found:?}"
    );
}
