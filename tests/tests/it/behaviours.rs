//! `does`: the facts that follow from it, its text, and the mistakes in it that `check` finds.

use isagen_gen::Description;
use isagen_runtime::{AttributeId, Flow, Isa, Memory};

use crate::properties::TARGETS;

const START: &str = "
isa toy { word = 16, address_width = 16 }
registers R: 16 = r0..r7 { constant r0 = 0 }
registers V: 128 = v0, v1
registers Flag: 1 = carry
group Two { syntax \"$op {d: R}, {s: R}\", bits 0000 oooo 00ss sddd }
";

fn parse(rest: &str) -> Result<Description, String> {
    let parsed = Description::parse("toy.isa", &format!("{START}{rest}"), &Default::default());
    parsed.map_err(|failure| failure.to_string())
}

/// A description whose one instruction, `a d, s`, has these statements.
fn one(statements: &str) -> Result<Description, String> {
    parse(&format!(
        "inst A {{ like Two, op = \"a\", o = 0, {statements} }}"
    ))
}

/// What `line` reads and writes, its access to memory, and its flow.
fn facts(description: &Description, line: &str) -> (String, String, Memory, Flow) {
    let isa = Isa::new(description, "").unwrap();
    let inst = isa.parse(line).unwrap();
    let name = |register| isa.info().register_name(register);
    let (reads, writes) = (
        Vec::from_iter(inst.reads().map(name)),
        Vec::from_iter(inst.writes().map(name)),
    );
    (
        reads.join(" "),
        writes.join(" "),
        inst.memory(),
        inst.flow(),
    )
}

#[test]
fn reads_writes_memory_and_flow_follow_from_a_behaviour() {
    for (does, reads, writes, memory, flow) in [
        (
            "d = s + zext(carry)",
            "r2 carry",
            "r1",
            Memory::None,
            Flow::Next,
        ),
        ("d += s", "r1 r2", "r1", Memory::None, Flow::Next),
        ("d.8[1] = s.8[0]", "r1 r2", "r1", Memory::None, Flow::Next),
        (
            "{ d = load(s, 16); carry = 0 }",
            "r2",
            "r1 carry",
            Memory::Load,
            Flow::Next,
        ),
        (
            "store(s, load(s, 16) + d)",
            "r1 r2",
            "",
            Memory::Both,
            Flow::Next,
        ),
        (
            "if d == r0 { pc = s }",
            "r1 r2",
            "",
            Memory::None,
            Flow::Branch,
        ),
        (
            "if d < s { pc = d } else { pc = s }",
            "r1 r2",
            "",
            Memory::None,
            Flow::Jump,
        ),
        (
            "if carry { d = next_pc; call(s) }",
            "r2 carry",
            "r1",
            Memory::None,
            Flow::Call,
        ),
        (
            "if same(s, r2) { return(s) } else { pc = d }",
            "r1 r2",
            "",
            Memory::None,
            Flow::Return,
        ),
        (
            "if same(s, r3) { return(s) } else { pc = d }",
            "r1 r2",
            "",
            Memory::None,
            Flow::Jump,
        ),
        (
            "if d == s { fault(\"equal\") }",
            "r1 r2",
            "",
            Memory::None,
            Flow::Next,
        ),
        ("fault(\"always\")", "r1 r2", "", Memory::None, Flow::Stop),
    ] {
        let found = facts(&one(&format!("does {does}")).unwrap(), "a r1, r2");
        assert_eq!(found, (reads.into(), writes.into(), memory, flow), "{does}");
    }
}

#[test]
fn a_flow_that_no_operand_changes_is_a_constant() {
    let toy = one("does if carry { if same(s, r2) { return(s) } else { pc = d } }").unwrap();
    let flow = toy.model.forms[0].attributes[AttributeId::FLOW.index()];
    assert_eq!(
        toy.model.expressions.literal(flow),
        Some(Flow::Branch as i64)
    );
}

#[test]
fn an_instruction_has_the_facts_of_what_it_means() {
    let toy = parse(
        "inst LINK { like Two, op = \"link\", o = 0, does { d = load(r6, 16); if same(d, r0) { pc = s } else { call(s) } } }
        inst CALL { syntax \"call {s: R}\", bits 1000 0000 0000 0sss, means LINK(r7, s) }
        inst GO { syntax \"go {s: R}\", bits 1100 0000 0000 0sss, means LINK(r0, s) }",
    );
    let toy = toy.unwrap();
    assert_eq!(
        facts(&toy, "call r1"),
        ("r1 r6".into(), "r7".into(), Memory::Load, Flow::Call)
    );
    assert_eq!(
        facts(&toy, "go r1"),
        ("r1 r6".into(), String::new(), Memory::Load, Flow::Jump)
    );
}

#[test]
fn the_text_of_a_behaviour_has_its_bindings_written_out() {
    let toy = one("sum = d + s, extend = zext, low = s[0..7], does { d = sum * $extend(low)\n store(sum, d) }").unwrap();
    let text = toy.model.forms[0]
        .behaviour
        .as_ref()
        .unwrap()
        .text(&toy.sources);
    assert_eq!(text, "{ d = (d + s) * zext(s[0..7])\n    store(d + s, d) }");
}

#[test]
fn each_mistake_in_a_behaviour_is_named() {
    for (statements, message) in [
        ("does d = s[0..7]", "expected 16 bits, found 8"),
        ("does d + s", "this value goes nowhere"),
        ("does d = if carry { s }", "this gives no value"),
        ("does d + 1 = s", "this cannot be assigned"),
        ("does { let t = s; t = d }", "this cannot be assigned"),
        ("does carry = pc", "`pc` may not fit in 1 bits"),
        ("does for i in 0..8 { v0.16[i] = s }", "there is no lane 8"),
        ("does d = s.32[0]", "a value of 16 bits has no lanes of 32"),
        (
            "does d = R(zext(s))",
            "the state decides which register this is",
        ),
        (
            "does d = load(s, 12)",
            "memory cannot be accessed 12 bits at a time",
        ),
        (
            "does v0 = v0 / v1",
            "`does` divides values of at most 64 bits",
        ),
        ("does v0 = fadd(v0, v1, 0)", "no float has 128 bits"),
        (
            "does for i in 0..999999 { d = s }",
            "this takes more than 250000 steps",
        ),
        (
            "does d = s, flow = jump",
            "this `flow` disagrees with `does`",
        ),
        (
            "does d = load(s, 16), memory = store",
            "this `memory` disagrees with `does`",
        ),
        (
            "does d = s, writes carry",
            "`writes carry` is stated, but this never writes that register",
        ),
        ("where load(s, 8) == 0", "this can stand only in a `does`"),
        (
            "syntax \"$op {out d: R}, {s: R}\", does d += s",
            "`d` is `out`, but `does` reads it",
        ),
        (
            "syntax \"$op {out d: R}, {s: R}\", does {}",
            "`d` is an output, but `does` never writes it",
        ),
    ] {
        let failure = one(statements).err().unwrap_or_default();
        assert!(
            failure.starts_with(&format!("error: {message}")),
            "{statements}: {failure}"
        );
    }
}

#[test]
fn a_function_that_never_ends_or_doubles_without_end_is_refused() {
    let calls = "inst A { like Two, op = \"a\", o = 0, does d = f0(s) }\n";
    let endless = parse(&format!(
        "{calls}fn f0(v) does if v == 0 {{ v }} else {{ f0(v - 1) }}"
    ));
    assert!(
        endless
            .unwrap_err()
            .starts_with("error: this expression is too long")
    );

    let doubling = (0..40).map(|it| format!("fn f{it}(v) does f{0}(v) + f{0}(v)\n", it + 1));
    let doubling = parse(&format!(
        "{calls}{}fn f40(v) does v",
        String::from_iter(doubling)
    ));
    assert!(
        doubling
            .unwrap_err()
            .starts_with("error: this takes more than 250000 steps")
    );
}

#[test]
fn a_function_that_no_behaviour_calls_gets_a_warning() {
    let toy =
        parse("inst A { like Two, op = \"a\", o = 0 }\nfn lonely() does r1 = nonsense").unwrap();
    assert!(
        toy.warnings
            .render(&toy.sources, false)
            .contains("no `does` calls `lonely`")
    );
}

#[test]
fn every_shipped_instruction_has_a_sentence_of_its_own_or_of_its_group() {
    for (description, _) in &*TARGETS {
        let instructions = description.model.instructions.iter();
        let silent = instructions.filter(|(_, it)| it.doc.is_empty() && it.group_docs.is_empty());
        assert_eq!(Vec::from_iter(silent.map(|it| it.0)), [""; 0]);
    }
}
