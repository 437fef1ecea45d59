//! Every constant that a rule's pattern takes has to fit where its body puts it.

use isagen_gen::{Description, Options};

const TARGET: &str = r#"
    isa t { word = 40 }
    registers R: 32 = r0..r3
    class odd = unsigned 24 known where value % 2 == 1
    inst ADDI { syntax "addi {out d: R @0..1}, {s: R @2..3}, {v: u12 @4..15}", rest = 0 }
    inst ODD { syntax "odd {out d: R @0..1}, {s: R @2..3}, {v: odd @4..27}", rest = 1 }
    inst FIELD {
        syntax "field {out d: R @0..1}, {s: R @2..3}, {at: u5 @4..8}, {len: u5 @9..13}"
        @39 = 1, rest = 0, where at + len <= 32
    }
    type word = signed 32
    operator add (word, word) -> word
    hold word in R
"#;

#[test]
fn one_constant_in_millions_that_does_not_fit_is_found() {
    let too_large = "this can be 4096, which `u12` does not take";
    for (body, message) in [
        ("ADDI(a, c & 4095)", ""),
        (
            "ADDI(a, if c == 7654321 { 4096 } else { c & 7 })",
            too_large,
        ),
        ("{ let next = c + 1; ADDI(a, next - c) }", ""),
        (
            "ADDI(a, 100 / (c - 7654321) & 7)",
            "this has no value for some constants",
        ),
        ("ODD(a, c | 1)", ""),
        (
            "ODD(a, c | (c != 7654320))",
            "this can be 7654320, which `odd` does not take",
        ),
        ("FIELD(a, c & 31, 31 - (c & 31))", ""),
        (
            "FIELD(a, c & 31, 2)",
            "an argument can be 31, which breaks a `where` of `FIELD`",
        ),
    ] {
        let text = format!("{TARGET}select add(a, c: 0..9999999) => {body}\n");
        let failure = Description::parse("t.isa", &text, &Options::default()).err();
        let messages = failure.iter().flat_map(|it| it.report.diagnostics());
        assert_eq!(
            String::from_iter(messages.map(|it| it.message.as_str())),
            message,
            "{body}"
        );
    }
}
