//! Descriptions as people save them, and descriptions past the stated limits.

use isagen_gen::{Description, Options};
use isagen_runtime::{Isa, NoSymbols};

fn load(text: &str) -> Result<Description, String> {
    let messages = |report: &isagen_gen::syntax::diagnostic::Report| {
        report
            .diagnostics()
            .iter()
            .map(|it| it.message.as_str())
            .collect::<Vec<_>>()
            .join("; ")
    };
    Description::parse("test.isa", text, &Options::default()).map_err(|it| messages(&it.report))
}

fn refusal(definitions: &str) -> String {
    load(&format!("isa toy {{ word = 8 }}\n{definitions}")).unwrap_err()
}

/// `count` lines, each made from its number.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn a_file_gives_the_same_tables_however_it_was_saved() {
    let text = crate::engines::TEXT;
    let clean = load(text).unwrap().to_rust_file().to_string();
    for saved in [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.replace("\n    ", "\n\t").replace("bits ", "bits\t"),
        text.trim_end().to_owned(),
        text.replace("}\n", "} // größer ≥ \"{\n"),
    ] {
        assert!(
            load(&saved).unwrap().to_rust_file().to_string() == clean,
            "{saved:?}"
        );
    }
}

#[test]
fn deep_nesting_is_refused() {
    let too_deep = "brackets nest more than 64 deep";
    assert_eq!(refusal(&"group {\n".repeat(100_000)), too_deep);
    assert_eq!(
        refusal(&format!("fn f(x) = {}", "(".repeat(100_000))),
        too_deep
    );
    assert_eq!(
        refusal(&format!("operand A \"{}\"", "{?".repeat(100_000))),
        too_deep
    );
    let too_long = "this expression is too long";
    assert_eq!(
        refusal(&format!("fn f(x) = {}x", "-".repeat(100_000))),
        too_long
    );
    assert_eq!(
        refusal(&format!("fn f(x) = x{}", " + x".repeat(300))),
        too_long
    );
}

#[test]
fn expansions_that_double_are_refused() {
    let bindings = lines(50, |n| format!("b{n} = \"$b{0}$b{0}\"", n + 1));
    let inst = format!("inst A {{\n syntax \"$b0\", rest = 0, b50 = \"x\"\n{bindings}}}");
    assert_eq!(refusal(&inst), "this instruction's template is too long");

    let uses: String = (0..20).map(|n| format!("{{a{n}: Either}}")).collect();
    let inst =
        format!("operand Either {{ x \"+\", y \"-\" }}\ninst A {{ syntax \"{uses}\", rest = 0 }}");
    assert_eq!(refusal(&inst), "`A` has more than 4096 forms");

    let inst = "fn f(x) = f(x) + f(x)\ninst A { syntax \"a\", @0..7 = f(1) }";
    assert_eq!(refusal(inst), "this has no constant value");
}

#[test]
fn huge_classes_and_too_many_features_are_refused() {
    assert_eq!(
        refusal("registers R: 8 = r0..r99999999999"),
        "this makes more than 16,384 entries, or a code past 65,535"
    );
    assert_eq!(
        refusal(&lines(1025, |n| format!("feature f{n}"))),
        "there are more than 1024 features"
    );
}

#[test]
fn an_alias_that_never_ends_is_an_error() {
    let toy =
        load("isa toy { word = 8 }\nalias A { syntax \"a\", means { A(), A(), A() } }").unwrap();
    let isa = Isa::new(&toy, "").unwrap();
    let error = isa
        .expand(&isa.parse("a").unwrap(), &mut NoSymbols, &mut |_| {})
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "no instructions stand for these operands"
    );
}

#[test]
fn a_deep_expression_in_assembly_is_an_error() {
    let toy = load("isa toy { word = 8 }\ninst A { syntax \"a {i: u8 @0..7}\" }").unwrap();
    let error = Isa::new(&toy, "")
        .unwrap()
        .parse(&format!("a {}", "(".repeat(60_000)))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "column 67: this expression nests more than 64 deep"
    );
}

#[test]
fn bindings_that_double_each_other_are_too_large_and_no_cycle() {
    let bindings = lines(60, |n| format!("b{} = b{n} + b{n}", n + 1));
    assert_eq!(
        refusal(&format!(
            "inst I {{ syntax \"op\", b0 = 0, @0..7 = b60, {bindings} }}"
        )),
        "this expression is too large with its bindings written out"
    );
}

#[test]
fn a_file_that_is_not_utf8_is_refused_with_the_line() {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("latin1.isa");
    std::fs::write(&path, b"isa t { word = 8 }\n// caf\xe9\n").unwrap();
    let failure = Description::load(&path, &Options::default()).unwrap_err();
    assert!(
        failure.to_string().contains("line 2 is not UTF-8"),
        "{failure}"
    );
}

#[test]
fn an_expression_that_the_runtime_would_give_up_on_is_refused() {
    let doubled = "let v = v + v; ".repeat(20);
    assert_eq!(
        refusal(&format!("fn f(v) = {{ {doubled} v }}")),
        "this takes more than 100000 steps"
    );
}

#[test]
fn a_function_named_after_a_built_in_one_may_call_itself() {
    let text = "fn min(a, b) = min(a, b)\ninst I { syntax \"op\", @0..7 = min(1, 2) }";
    assert_eq!(refusal(text), "this has no constant value");
}

#[test]
fn a_spelling_may_not_make_a_template_too_long() {
    let also = "+".repeat(130);
    let record = format!("spelling {{ text = \"a\", also = \"{also}\" }}");
    assert_eq!(
        refusal(&format!("inst A {{ syntax \"a\", rest = 0 }}\n{record}")),
        "the template of `A` is empty or too long"
    );
}

#[test]
fn a_range_of_constant_registers_takes_in_every_one() {
    let toy = load("isa toy { word = 8 }\nregisters R: 8 = r0..r3 { constant r1..r2 = 7 }");
    let registers = toy.unwrap().model.registers;
    assert_eq!(
        Vec::from_iter(registers.iter().map(|it| it.constant)),
        [None, Some(7), Some(7), None]
    );
}

#[test]
fn registers_are_numbered_alike_whatever_their_classes_are_called() {
    for [x, y] in [["A", "B"], ["B", "A"]] {
        let classes = format!("registers {x}: 8 = x0, x1\nregisters {y}: 8 = y0, y1");
        let registers = load(&format!("isa toy {{}}\n{classes}"))
            .unwrap()
            .model
            .registers;
        assert_eq!(
            Vec::from_iter(registers.iter().map(|it| &it.name)),
            ["x0", "x1", "y0", "y1"]
        );
    }
}
