//! The verdict on each kind of rule, right and wrong.

use isagen_prove::{Claim, Prover, Verdict, prove};

use crate::machine;

const IR: &str = r#"
    operator add sub mul udiv shl lt (i32, i32) -> i32
    operator load (i32) -> i32
    operator store (i32, i32) -> void
    operator brlt (i32, i32, symbol) -> void

    meaning add(a, b) = a + b
    meaning sub(a, b) = a - b
    meaning mul(a, b) = a * b
    meaning udiv(a, b) = udiv(a, b) assumes b != 0
    meaning shl(a, n) = a << n assumes ult(n, 32)
    meaning lt(a, b) = a < b
    meaning load(at) = load(at, 32)
    meaning store(at, x) = store(at, x)
    meaning brlt(a, b, to) = if a < b { pc = to }

    nonterminal Low: i32 in R where register[0..15] == value[0..15]
    nonterminal Address: i32 in (base: R, offset: s16) where value == base + trunc(offset)
"#;

/// The verdict on the one claim in `text`.
fn verdict(text: &str) -> Verdict {
    let mut proofs = prove(&machine(&[IR, text].concat()).model);
    assert_eq!(proofs.len(), 1, "{text}");
    proofs.remove(0).verdict
}

/// What is wrong with the one claim in `text`, and then the lines of its counterexample.
fn refutation(text: &str) -> Vec<String> {
    match verdict(text) {
        Verdict::Refuted(it) => [vec![it.summary], it.counterexample].concat(),
        other => panic!("{text}: {other:?}"),
    }
}

#[test]
fn right_rules_are_proved() {
    for rule in [
        "select add(a, b) => ADD(b, a)",
        "select sub(a, c: -32767..32768) => ADDI(a, -c)",
        "select const(c) => ADDI(LUI(high(c)), low(c))",
        "select mul(a, add(b, c)) => ADD(MUL(c, a), MUL(a, b))",
        "select udiv(a, b) => DIV(a, b)",
        "select shl(a, n: Low) => SHL(a, n)",
        "select add(a: Low, b: Low) as Low => ADD(a, b)",
        "select add(base, c: s16) as Address => (base, c)",
        "select load(at: Address) => LW(at)",
        "select store(add(at, c: s16), x) => SW(x, at, c)",
        "select brlt(a, b, to) => BNE(SLT(a, b), r0, to)",
        "select sub(a, b) => add(a, mul(b, -1))",
    ] {
        assert_eq!(verdict(rule), Verdict::Proved, "{rule}");
    }
}

#[test]
fn a_counterexample_has_small_inputs_and_each_result_on_the_way() {
    assert_eq!(
        refutation("select sub(a, b) => ADDI(ADD(a, NAND(b, b)), 2)"),
        [
            "it gives another value",
            "a = 0, b = 0",
            "NAND(0, 0) gives -1",
            "ADD(0, -1) gives -1",
            "ADDI(-1, 2) gives 1",
            "expected 0, got 1"
        ]
    );
}

#[test]
fn one_wrong_constant_among_four_billion_is_found() {
    let lines = refutation(
        "select const(c) => ADDI(LUI(high(c)), if c == 0x1234_5678 { 0 } else { low(c) })",
    );
    assert_eq!(lines[1], "c = 0x12345678");
}

#[test]
fn each_way_to_be_wrong_is_named() {
    for (rule, summary) in [
        (
            "select add(a: Low, b) => ADD(a, b)",
            "it gives another value",
        ),
        (
            "select load(at) as Low => LH(at, 0)",
            "it makes other loads",
        ),
        (
            "select add(a, b) => ADD(a, ADD(b, AND(LW(a, 0), r0)))",
            "it makes other loads",
        ),
        (
            "select store(at, x) => SW(at, x, 0)",
            "it makes other stores",
        ),
        (
            "select store(at, x) => { SW(x, at, 0); SW(x, at, 0) }",
            "it makes other stores",
        ),
        (
            "select brlt(a, b, to) => BNE(a, b, to)",
            "control goes elsewhere",
        ),
        ("select mul(a, 1) => DIV(a, SLT(r0, a))", "it faults"),
        (
            "select add(a, b) => { ADDI(d: r15, r15, 4); ADD(a, b) }",
            "it leaves another value in `r15`",
        ),
        (
            "select mul(a, b) => { let x = shl(a, b); MUL(a, b) }",
            "it breaks what `shl` assumes",
        ),
        (
            "select shl(a, n: 32..40) => a",
            "its assumptions cannot hold",
        ),
    ] {
        assert_eq!(refutation(rule)[0], summary, "{rule}");
    }
}

#[test]
fn an_alias_is_proved_for_an_output_that_shares_an_inputs_register() {
    let alias = |body| {
        format!(
            "alias TWO {{ syntax \"two {{out d: R}}, {{s: R}}, {{t: R}}\", means {{ {body} }} }}
             select add(a, b) => TWO(a, b)"
        )
    };
    assert_eq!(
        verdict(&alias("ADD(d, s, t), ADDI(d, d, 0)")),
        Verdict::Proved
    );
    // This one writes its output early, which the selector's constraints tell an allocator.
    let early = alias("ADDI(d, s, 0), ADD(d, d, t)");
    assert_eq!(verdict(&early), Verdict::Proved);
    let rules = machine(&[IR, &early].concat()).model.rules;
    assert!(rules.constraints.values().any(|it| it.early == 1));
}

#[test]
fn an_allowed_result_is_right_and_ir_in_a_body_may_give_any() {
    let about = "operator about (i32) -> i32\nmeaning about(x) = x allows other == x + 1\n";
    assert_eq!(
        verdict(&format!("{about}select about(x) => ADDI(x, 1)")),
        Verdict::Proved
    );
    assert_eq!(
        refutation(&format!("{about}select about(x) => ADDI(x, 2)")).len(),
        4
    );
    assert_eq!(
        refutation(&format!("{about}select add(x, 0) => about(x)"))[3],
        "expected 0, got 1"
    );
}

#[test]
fn a_rule_is_unknown_if_anything_in_it_has_no_meaning() {
    for (text, reason) in [
        ("select add(a, 0) => ODD(a)", "`ODD` has no `does`"),
        (
            "operator odd (i32) -> i32\nselect odd(a) => a",
            "the operator `odd` has no `meaning`",
        ),
        (
            "nonterminal Odd: i32 in R\nselect a: Odd => a",
            "the nonterminal `Odd` has no `where`",
        ),
    ] {
        assert_eq!(verdict(text), Verdict::Unknown(reason.to_owned()));
    }
}

#[test]
fn a_library_call_is_assumed() {
    assert_eq!(
        verdict("select udiv(a, b) => \"divide\"(a, b)"),
        Verdict::Assumed
    );
}

#[test]
fn a_remainder_is_proved_from_a_quotient() {
    let rule = "operator rem (i32, i32) -> i32
        meaning rem(a, b) = urem(a, b) assumes b != 0
        select rem(a, b) => SUB(a, MUL(DIV(a, b), b))";
    assert_eq!(verdict(rule), Verdict::Proved);
    let description = machine(rule);
    let tested = Prover::new(&description.model)
        .without_solver()
        .prove(Claim::Rule(0));
    assert_eq!(tested.unwrap().verdict, Verdict::Tested);
    let wrong = rule.replace("DIV(a, b), b)", "DIV(a, b), a)");
    assert_eq!(refutation(&wrong)[0], "it gives another value");
}

#[test]
fn a_rule_that_is_too_hard_for_the_solver_is_tested() {
    let rule = "operator exact (i32, i32) -> i32
        meaning exact(a, b) = udiv(a - urem(a, b), b) assumes b != 0
        select exact(a, b) => DIV(a, b)";
    assert_eq!(verdict(rule), Verdict::Tested);
}

#[test]
fn commutes_and_swaps_are_proved_or_refuted() {
    let commutes =
        |body| format!("operator f (i32, i32) -> i32 commutes\nmeaning f(a, b) = {body}");
    assert_eq!(verdict(&commutes("a * b + a + b")), Verdict::Proved);
    assert_eq!(
        refutation(&commutes("a - b"))[0],
        "the other order gives another value"
    );

    let swaps = |test| {
        let text =
            "operator f (i32, i32) -> i32 swaps g\nmeaning f(a, b) = a < b\nmeaning g(a, b) = a ";
        let proofs = prove(&machine(&format!("{text}{test} b")).model);
        Vec::from_iter(proofs.iter().map(|it| it.verdict.name()))
    };
    assert_eq!(swaps(">"), ["proved"; 2]);
    assert_eq!(swaps(">="), ["refuted"; 2]);
}

#[test]
fn a_means_has_to_do_what_its_form_does() {
    let double = |value| {
        format!(
            "inst DOUBLE {{ syntax \"double {{out d: R @0..3}}, {{s: R @4..7}}\"
                @8..23 = 0, @24..31 = 30, means ADD(d, s, s), does d = {value} }}"
        )
    };
    assert_eq!(verdict(&double("s << 1")), Verdict::Proved);
    assert!(refutation(&double("s << 2"))[0].starts_with("it leaves another value in `r"));
}

#[test]
fn a_script_says_whether_the_rule_can_fail() {
    for (body, can_fail) in [("ADD", false), ("SUB", true)] {
        let description = machine(&format!("{IR}select add(a, b) => {body}(a, b)"));
        let proof = Prover::new(&description.model)
            .with_scripts()
            .prove(Claim::Rule(0));
        let [script] = &proof.unwrap().scripts[..] else {
            panic!()
        };
        assert_eq!(script.is_satisfiable, Some(can_fail));
        assert!(script.text.starts_with("(set-logic") && script.text.ends_with("(check-sat)\n"));
    }
}
