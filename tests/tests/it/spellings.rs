//! `also`: another way to write one template, which may leave out registers that follow from another.

use isagen_gen::{Description, Options};
use isagen_runtime::{Context, Isa};

const RUNS: &str = r#"
    isa t { word = 8 }
    registers R: 8 = r0..r7
    operand Three "{a: R @0..2}, {b: R = R((code(a) + 1) % 8)}, {c: R = R((code(a) + 2) % 8)}" {
        also "{a}-{c}"
    }
    inst PUSH { syntax "push ({list: Three}), {k: u2}", bits 100k k??? }
    inst SWAP {
        syntax "swap {a: R}, {b: R = R(code(a) + 1)}"
        also "exchange {a}"
        bits 1100 0aaa
    }
"#;

/// The word of `line` and the text that it prints as, if it matches.
fn assemble(line: &str) -> Option<(String, String)> {
    let description = Description::parse("t.isa", RUNS, &Options::default()).unwrap();
    let isa = Isa::new(&description, "").unwrap();
    let inst = isa.parse(line).ok()?;
    let mut text = Vec::new();
    isa.print(&inst, 0, isagen_runtime::Style::Listing, &mut text);
    let word = isa.encode(&inst, &Context::at(0)).unwrap();
    Some((format!("{word:?}"), String::from_utf8(text).unwrap()))
}

#[test]
fn a_spelling_gives_the_registers_that_it_leaves_out() {
    for (line, word, text) in [
        ("push (r1-r3), 2", "91", "push (r1, r2, r3), 2"),
        ("push (r7-r1), 0", "87", "push (r7, r0, r1), 0"),
        ("exchange r6", "c6", "swap r6, r7"),
    ] {
        let wanted = Some((word.to_owned(), text.to_owned()));
        assert_eq!(assemble(line), wanted, "{line}");
        assert_eq!(assemble(text), wanted, "{text}");
    }
}

#[test]
fn a_spelling_takes_only_what_the_template_would() {
    for line in ["push (r1-r4), 0", "push (r1-r2), 0", "exchange r7"] {
        assert_eq!(assemble(line), None, "{line}");
    }
}

#[test]
fn overlaps_take_in_the_registers_that_a_spelling_leaves_out() {
    let with = |last: &str| {
        let other =
            format!(r#"inst OTHER {{ syntax "push (r2-{last}), {{k: s2}}", bits 0000 00kk }}"#);
        Description::parse("t.isa", &format!("{RUNS}{other}"), &Options::default()).err()
    };
    let failure = with("r4").expect("both take `push (r2-r4), 0`");
    assert!(failure.to_string().contains("r2"), "{failure}");
    assert!(with("r5").is_none());
}

#[test]
fn a_line_whose_implied_register_does_not_exist_overlaps_nothing() {
    let text = |last| {
        let syntax = r#"syntax "exchange {r: Wide}", bits 0000 rrrr"#;
        let other = format!("inst OTHER {{ {syntax}, where r == {last} || r == r8 }}");
        format!("{RUNS} registers Wide: 8 = r0..r8\n{other}")
    };
    let parse = |last| Description::parse("t.isa", &text(last), &Options::default());
    assert!(parse("r7").is_ok());
    assert!(parse("r6").is_err());
}

#[test]
fn a_spelling_keeps_the_order_of_the_operands() {
    let text = RUNS.replace("{a}-{c}", "{a}-{c}-{b}");
    let failure = Description::parse("t.isa", &text, &Options::default()).unwrap_err();
    let message = failure.to_string();
    assert!(
        message.contains("passes over the operand `list.b`"),
        "{message}"
    );
}
