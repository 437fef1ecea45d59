//! Values in flags, and what rules ask of an allocator.

use isagen_gen::select::Tree;
use isagen_gen::{Description, Options};
use isagen_runtime::{FormId, Isa};

use super::{Cover, Trees};

const MACHINE: &str = r#"
    isa flags { word = 16 }
    registers R: 8 = r0..r7
    registers Flags: 1 = carry
    inst CMP { syntax "cmp {s: R @0..2}, {t: R @3..5}", @12..15 = 1, rest = 0, writes carry }
    inst SET { syntax "set {out d: R @0..2}", @12..15 = 2, rest = 0, reads carry }
    inst INC { syntax "inc {out d: R @0..2}, {s: R @3..5}", @12..15 = 3, rest = 0, reads carry }
    inst NEG { syntax "neg {out d: R @0..2}, {s: R @3..5}", @12..15 = 4, rest = 0, writes carry }
    inst MOV { syntax "mov {out d: R @0..2}, {i: s8 @3..10}", @12..15 = 5, rest = 0 }

    type byte = signed 8
    hold byte in R
    operator less add (byte, byte) -> byte
    operator neg (byte) -> byte
    inst ADD { syntax "add {inout d: R @0..2}, {s: R @3..5}", @12..15 = 6, rest = 0 }
    nonterminal Carry: byte in u1

    select const(c)            => MOV(c)
    select neg(a)              => NEG(a)
    select add(a, b)           => ADD(a, b)
    select less(a, b) as Carry => { CMP(a, b); 1 }
    select c: Carry            => SET()
    select add(c: Carry, a)    => INC(a)
"#;

fn parse(more: &str) -> Result<Description, String> {
    let options = Options {
        select: true,
        ..Options::default()
    };
    Description::parse("flags.isa", &format!("{MACHINE}{more}"), &options)
        .map_err(|it| it.to_string())
}

#[test]
fn the_leaf_in_flags_is_computed_last() {
    let description = parse("").unwrap();
    let mut selector = Isa::new(&description, "").unwrap().selector().unwrap();
    let node = |name: &str, operands: Vec<Tree>| Tree {
        operator: selector.operator(name).unwrap().0.into(),
        constant: None,
        operands,
    };
    let leaf = || node("value.byte", vec![]);
    let less = || node("less", vec![leaf(), leaf()]);
    let inner = node("add", vec![less(), node("neg", vec![leaf()])]);
    let tree = node("add", vec![less(), inner]);
    let mut cover = Cover::default();
    selector
        .select(&Trees(std::marker::PhantomData), &tree, &mut cover)
        .unwrap();
    let names = cover.insts.iter();
    let names = Vec::from_iter(names.map(|it| &description.model.form(it.form).name));
    assert_eq!(names, ["NEG", "CMP", "INC", "CMP", "INC"]);
}

#[test]
fn a_rule_that_misuses_flags_is_refused() {
    for (rule, message) in [
        (
            "add(c: Carry, d: Carry) => INC(SET())",
            "computing one leaf would destroy `carry` for another",
        ),
        (
            "add(c: Carry, neg(a)) => INC(NEG(a))",
            "this rule overwrites `carry`, which holds a leaf",
        ),
        (
            "add(c: Carry, add(a, 1)) => INC(neg(a))",
            "IR or a call in this rule may destroy `carry`",
        ),
        (
            "add(a, 1) => INC(a)",
            "this rule reads `carry`, which nothing has set",
        ),
        (
            "less(a, 0) as Carry => 1",
            "`Carry` is held in `carry`, which this rule leaves unset",
        ),
    ] {
        let error = parse(&format!("select {rule}")).unwrap_err();
        assert!(error.contains(message), "{rule}: {error}");
    }
}

/// The constraints of `X`, which has these statements and computes a sum with 2.
fn constraints(kind: &str, statements: &str) -> (usize, u32, Vec<(u8, u8)>) {
    let form = format!(r#"{kind} X {{ syntax "x {{out d: R}}, {{s: R}}", {statements} }}"#);
    let description = parse(&format!("{form}\nselect add(a, 2) => X(a) cost 0")).unwrap();
    let selector = Isa::new(&description, "").unwrap().selector().unwrap();
    let form = description.model.forms.iter().position(|it| it.name == "X");
    let form = FormId(form.unwrap() as u16);
    let (excluded, tied) = (selector.excluded(form), selector.tied(form));
    (excluded.len(), selector.early(form), tied.to_vec())
}

#[test]
fn conditions_and_expansions_become_constraints() {
    let inst = |condition| {
        let statements = format!("bits 1111 0000 00ss sddd, where {condition}");
        constraints("inst", &statements)
    };
    assert_eq!(inst("d != r7 && s != r0"), (2, 0, vec![]));
    assert_eq!(inst("d != s"), (0, 1, vec![]));
    assert_eq!(inst("d == s"), (0, 0, vec![(0, 1)]));
    let early = "means { MOV(d, 2), ADD(d, s) }";
    assert_eq!(constraints("alias", early), (0, 1, vec![]));
    let late = "means { NEG(d, s), NEG(d, d) }";
    assert_eq!(constraints("alias", late), (0, 0, vec![]));
}
