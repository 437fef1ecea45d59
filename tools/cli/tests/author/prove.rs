use std::fs;

use serde_json::{Value, json};

use crate::Desk;

/// An IR for the toy, on lines 9 to 15. A rule after it is on line 16.
const IR: &str = "inst NEG { syntax \"neg {out d: R}, {s: R}\", bits 1000 ddss, does d = -s }
inst LI { syntax \"li {out d: R}, {i: s4}\", bits 00ii iidd, does d = i }
type i8 = signed 8
hold i8 in R
operator not (i8) -> i8
meaning not(x) = ~x
select const(c) => \"constant\"()
";

const DEC: &str = "inst DEC { syntax \"dec {inout x: R}\", bits 1011 00xx, does x -= 1 }\n";

#[test]
fn check_shows_a_wrong_rule_with_its_counterexample() {
    let desk = Desk::with(&format!("{IR}select not(x) => NEG(x)"));
    let texts = [
        "error: this rule is wrong: it gives another value",
        "toy.isa:16:1",
        "counterexample: x = 0",
        "NEG(0) gives 0",
        "expected -1, got 0",
    ];
    desk.run(&["check", "toy.isa"]).expect(1, &texts);
    desk.run(&["prove", "--isa", "toy.isa"]).expect(1, &texts);
    desk.run(&["check", "toy.isa", "--no-prove"]).expect(0, &[]);
}

#[test]
fn check_warns_once_of_all_the_rules_that_lack_a_meaning() {
    let desk = Desk::with(&format!(
        "{IR}select not(x) => INC(x)\nselect not(not(x)) => INC(x)"
    ));
    let ran = desk.run(&["check", "toy.isa"]);
    ran.expect(
        0,
        &[
            "this rule and 1 more are not proved: `INC` has no `does`",
            "0 of 3 rules proved",
        ],
    );
    assert_eq!(ran.err.matches("warning").count(), 1);
}

#[test]
fn prove_counts_the_verdicts_and_has_a_row_for_each_rule() {
    let desk = Desk::with(&format!("{IR}select not(x) => DEC(NEG(x))\n{DEC}"));
    let ran = desk.run(&["prove", "--isa", "toy.isa", "--json"]);
    let found: Value = serde_json::from_str(&ran.expect(0, &[]).out).unwrap();
    let counts = json!({"proved": 1, "tested": 0, "assumed": 1, "unknown": 0, "refuted": 0});
    assert_eq!(found["counts"], counts);
    assert_eq!(found["rules"][1]["place"], "toy.isa:16");
    assert_eq!(found["rules"][1]["status"], "proved");
}

#[test]
fn prove_takes_one_rule_and_writes_its_query() {
    let desk = Desk::with(&format!("{IR}select not(x) => DEC(NEG(x))\n{DEC}"));
    let prove = |place| {
        desk.run(&[
            "prove", "--isa", "toy.isa", "--rule", place, "--smtlib", "queries",
        ])
    };
    prove("toy.isa:16").expect(0, &["proved  toy.isa:16: select not(x)", "0 assumed"]);
    let query = desk.read("queries/toy-16-1.smt2");
    assert!(
        query.contains("; isagen: unsat\n") && query.ends_with("(check-sat)\n"),
        "{query}"
    );
    prove("toy.isa:3").expect(2, &["no rule stands at `toy.isa:3`"]);
    prove("toy.isa").expect(2, &["expected FILE:LINE"]);
}

#[test]
fn what_suggest_prints_is_formatted_and_completes_the_description() {
    let desk = Desk::with(&format!("{IR}{DEC}"));
    desk.run(&["check", "toy.isa"])
        .expect(1, &["no rule covers `not(value.i8)`"]);
    let suggested = desk.run(&["suggest", "--isa", "toy.isa"]).out;
    assert_eq!(suggested, "select not(a) => DEC(NEG(a))\n");
    fs::write(desk.path("toy.isa"), desk.read("toy.isa") + &suggested).unwrap();
    desk.run(&["check", "toy.isa"])
        .expect(0, &["1 of 2 rules proved"]);
    let again = desk.run(&["suggest", "--isa", "toy.isa"]);
    assert_eq!(again.expect(0, &["every tree has a cover"]).out, "");
}

#[test]
fn suggest_says_what_it_has_no_rule_for() {
    let ran = Desk::with(IR).run(&["suggest", "--isa", "toy.isa"]);
    ran.expect(0, &["// No rule", "`not(value.i8)`", "// The nearest is "]);
    let broken = Desk::with("select not(x) => NEG(x)");
    broken
        .run(&["suggest", "--isa", "toy.isa"])
        .expect(1, &["toy.isa:9"]);
}
