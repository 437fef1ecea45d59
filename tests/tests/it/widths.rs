//! `form` and `low`: one instruction for several widths, on registers that lie inside others.

use isagen_gen::{Description, Options};
use isagen_runtime::{Context, Isa, Style};

const SIZED: &str = r#"
    isa t { word = 8 }
    registers X: 16 = x0..x3
    registers W: 8 = w0..w3 { low X }
    group Sized {
        form w { R = W, @4 = 0 }
        form x { R = X, @4 = 1 }
    }
    inst SUB { like Sized, syntax "sub {inout d: $R @0..1}, {n: $R @2..3}", @5..7 = 1 }
    alias CLEAR { like Sized, syntax "clear {out d: $R}", means SUB(d, d), listed }
"#;

fn parse(more: &str) -> Result<Description, String> {
    Description::parse("t.isa", &format!("{SIZED}{more}"), &Options::default())
        .map_err(|it| it.to_string())
}

#[test]
fn each_form_has_its_own_classes_and_bits() {
    let description = parse("").unwrap();
    let isa = Isa::new(&description, "").unwrap();
    for (line, word) in [("sub w1, w2", "29"), ("sub x1, x2", "39")] {
        let inst = isa.parse(line).unwrap();
        let encoded = isa.encode(&inst, &Context::at(0)).unwrap();
        assert_eq!(format!("{encoded:?}"), word);
        let mut text = Vec::new();
        isa.print(&inst, 0, Style::Listing, &mut text);
        assert_eq!(text, line.as_bytes());
    }
    assert!(isa.parse("sub w1, x2").is_err());
}

#[test]
fn an_alias_means_the_form_of_its_own_width() {
    let model = parse("").unwrap().model;
    for width in ["w", "x"] {
        let mut forms = model.forms.iter();
        let alias = forms.find(|it| it.name == format!("CLEAR.{width}"));
        let meant = alias.unwrap().meanings[0].calls[0].0;
        assert_eq!(model.form(meant).name, format!("SUB.{width}"));
    }
}

#[test]
fn a_low_register_overlaps_only_the_one_with_its_code() {
    let description = parse("").unwrap();
    let model = &description.model;
    let units = |name: &str| {
        let index = model.registers.iter().position(|it| it.name == name);
        model.units(isagen_runtime::Register(index.unwrap() as u16))
    };
    assert_eq!(units("w2"), units("x2"));
    assert_ne!(units("w2"), units("x1"));
}

#[test]
fn a_low_register_has_to_fit_in_its_whole() {
    for (more, message) in [
        ("registers Q: 32 = q0..q3 { low X }", "is wider than"),
        ("registers B: 4 = b0..b7 { low X }", "with the code 4"),
        ("registers B: 4 = b0..b3 { low Y }", "register class `Y`"),
        ("registers B: 4 = b0..b3 { low B }", "would lie in itself"),
        (
            "registers A: 8 = a0, a1 { low P }\nregisters P: 16 = p0(a0, a1), p1(a1, a0)",
            "would lie in itself",
        ),
        (
            "registers K: 8 = k0 { constant k0 = 0 }\n\
             registers J: 4 = j0 {\nlow K\nconstant j0 = 5\n}",
            "does not have that value",
        ),
        (
            r#"inst P { syntax "p {a: W[2] @0..1}", @2..7 = 0 }"#,
            "do not make a span",
        ),
    ] {
        let error = parse(more).unwrap_err();
        assert!(error.contains(message), "{more}: {error}");
    }
}

#[test]
fn a_constant_reaches_every_register_that_lies_in_its_own_whatever_their_names() {
    for [inner, middle, outer] in [["a", "m", "z"], ["z", "m", "a"]] {
        let chain = format!(
            "registers Inner: 8 = {inner}0 {{ low Middle }}
             registers Middle: 8 = {middle}0 {{ low Outer }}
             registers Outer: 8 = {outer}0 {{ constant {outer}0 = 7 }}"
        );
        let model = parse(&chain).unwrap().model;
        let found = model
            .registers
            .iter()
            .find(|it| it.name == format!("{inner}0"));
        assert_eq!(found.unwrap().constant, Some(7));
    }
}
