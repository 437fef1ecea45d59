//! The checks of overlaps, held against running the decoder and the matcher on every input.

use isagen_gen::{Description, Options, Reach};
use isagen_runtime::{Context, FormId, Inst, Isa, NoSymbols, SpaceId, Target};
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::{AnySymbol, seeded};

const DECLARATIONS: &str = r#"
    isa t { word = 8 }
    feature x
    feature y
    feature both when x && y
    class plain = unsigned 3 known
    class signed3 = signed 3 known
    class biased = unsigned 3 bias 7 known
    class even = unsigned 3 scale 2 known
    class either = signed 3 wraps known
    class holed = unsigned 3 known where value != 2 && (y || value != 5)
    class mapped = unsigned 3 known decode (value * 3 % 8) encode (value * 3 % 8)
    class named = unsigned 3 known names Gaps
    enum Gaps { a, b, c = 5 if x, "a:b" = 6 }
    enum Gated { a if y, b = 2, c if both, "" = 7 }
    enum Tail { ":b", "" }
    registers Low: 8 = r0..r3
    registers All: 8 = r0..r3, r4 if x, r5 = 4 if !x { also a = r0 }
"#;
const NUMBERS: &[&str] = &[
    "plain",
    "signed3",
    "biased",
    "even",
    "either",
    "holed",
    "mapped",
    "named",
    "plain = 5",
];
const NAMES: &[&str] = &["Gaps", "Gated", "Tail", "Low", "All", "All[2]", "All = r1"];
const CPUS: [&str; 7] = ["", "x", "y", "x,y", "both", "both,x", "both,y"];

/// A form with the operands `p` in bits 0 to 2 and `q` in bits 3 to 5.
#[derive(Clone, Debug)]
struct Form {
    classes: [&'static str; 2],
    /// What stands between the operands, or `?` if the second is optional.
    between: &'static str,
    condition: String,
    needs: &'static str,
}

fn form(classes: [&'static [&'static str]; 2]) -> impl Strategy<Value = Form> {
    let sides = select(
        &[
            "p",
            "q",
            "p + q",
            "p - q",
            "p * q",
            "p ^ q",
            "p << q",
            "q / p",
            "p % 3",
            "zext((p + q)[0..1])",
        ][..],
    );
    let operators = select(&["==", "!=", "<", ">="][..]);
    let test = (
        sides,
        operators,
        -1..9,
        select(&["", "", " || x", " && !y"][..]),
    );
    let test = test.prop_map(|(side, operator, number, rest)| {
        format!(", where ({side}) {operator} {number}{rest}")
    });
    let needs = select(&["", "", "", ", needs x", ", needs !x", ", needs both || !y"][..]);
    let parts = (
        classes.map(select),
        select(&[",", ",", ",", " ", "?"][..]),
        prop::option::of(test),
        needs,
    );
    parts.prop_map(|(classes, between, condition, needs)| Form {
        classes,
        between,
        condition: condition.unwrap_or_default(),
        needs,
    })
}

/// Two forms whose operands are mostly of the same kinds, since others seldom overlap.
fn pair() -> impl Strategy<Value = (Form, Form)> {
    let kinds = [select(&[NUMBERS, NAMES][..]), select(&[NUMBERS, NAMES][..])];
    prop_oneof![4 => kinds.clone().prop_map(|it| [it; 2]), 1 => [kinds.clone(), kinds]]
        .prop_flat_map(|[a, b]| (form(a), form(b)))
}

impl Form {
    fn text(&self, name: &str, mnemonic: &str, opcode: u8) -> String {
        let is_number = self.classes.map(|class| NUMBERS.contains(&class));
        let operand = |name, class: &str, default, bits| match class.contains('=') {
            true => format!("{{{name}: {class}}}"),
            false => format!("{{{name}: {class}{default} @{bits}}}"),
        };
        let p = operand("p", self.classes[0], "", "0..2");
        let q = |default| operand("q", self.classes[1], default, "3..5");
        let rest = match self.between {
            "?" if self.classes[1] == "plain" => format!("{{?,{}}}", q(" = 1")),
            "?" if self.classes[1] == "Low" => format!("{{?,{}}}", q(" = r2")),
            // A number would swallow the sign of the next, or a name.
            " " if is_number == [false; 2] => format!(" {}", q("")),
            _ => format!(",{}", q("")),
        };
        let Self {
            condition, needs, ..
        } = self;
        format!(
            "inst {name} {{ syntax \"{mnemonic} {p}{rest}\", @6..7 = {opcode}, rest = 0{condition}{needs} }}\n"
        )
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Apart,
    Wins(usize),
    Same,
    Crossing,
}

fn load(forms: &str) -> Result<Description, String> {
    Description::parse(
        "t.isa",
        &format!("{DECLARATIONS}{forms}"),
        &Options::default(),
    )
    .map_err(|it| it.to_string())
}

fn cpu<'a>(description: &'a Description, changes: &str) -> Isa<'a, Description> {
    let features = description.feature_tables();
    Isa::on(
        description,
        features
            .change(&features.cpu("").unwrap(), changes)
            .unwrap(),
    )
}

fn decodes(isa: &Isa<Description>, word: &u8) -> bool {
    isa.decode_word(&[*word], &Context::at(0)).is_some()
}

fn matches(isa: &Isa<Description>, line: &String) -> bool {
    isa.match_into(
        SpaceId::MAIN,
        line.as_bytes(),
        &mut NoSymbols,
        &mut Inst::default(),
    )
}

/// What trying each of `inputs` on each form, in a description of its own, shows.
fn enumerated<T>(
    alone: &[Description; 2],
    inputs: &[T],
    takes: fn(&Isa<Description>, &T) -> bool,
) -> Verdict {
    let mut seen = [[false; 2]; 2];
    for isas in CPUS.map(|changes| alone.each_ref().map(|it| cpu(it, changes))) {
        if isas.iter().all(|isa| isa.require(FormId(0)).is_ok()) {
            for [a, b] in inputs
                .iter()
                .map(|input| isas.each_ref().map(|isa| takes(isa, input)))
            {
                seen[usize::from(a)][usize::from(b)] = true;
            }
        }
    }
    match (seen[1][1], seen[1][0], seen[0][1]) {
        (false, ..) => Verdict::Apart,
        (_, true, true) => Verdict::Crossing,
        (_, false, false) => Verdict::Same,
        (_, a_has_more, _) => Verdict::Wins(a_has_more.into()),
    }
}

/// What the generator says of two forms, and the word or line and the features in its message.
fn checked(forms: &str) -> (Verdict, Option<(String, String)>) {
    let message = match load(forms) {
        Ok(both) => {
            let loser = (0..2).find(|&it| both.words.ranks[it] + both.lines.ranks[it] != 0);
            return (
                loser.map_or(Verdict::Apart, |it| Verdict::Wins(1 - it)),
                None,
            );
        }
        Err(message) => message,
    };
    let witness = message
        .split_once("this also matches the ")
        .expect(&message)
        .1
        .lines()
        .next()
        .unwrap();
    let (input, features) = witness[5..]
        .split_once(", with ")
        .unwrap_or((&witness[5..], ""));
    let verdict = if message.contains("exactly the same") {
        Verdict::Same
    } else {
        Verdict::Crossing
    };
    (
        verdict,
        Some((
            input.trim_matches('`').to_owned(),
            features.replace(" and ", ","),
        )),
    )
}

/// Every line that some form with these classes may take.
fn lines(forms: [&Form; 2]) -> Vec<String> {
    let texts = |at: usize| {
        let names = [
            "", "a", "b", "c", "a:b", ":b", "r0", "r1", "r2", "r3", "r4", "r5",
        ]
        .map(str::to_owned);
        let has_numbers = forms.iter().any(|it| NUMBERS.contains(&it.classes[at]));
        let has_more_names = forms
            .iter()
            .any(|it| NAMES.contains(&it.classes[at]) || it.classes[at] == "named");
        let numbers = (-4..=14).filter(|_| has_numbers).map(|it| it.to_string());
        Vec::from_iter(numbers.chain(names.into_iter().filter(|_| has_more_names)))
    };
    let (mut lines, seconds) = (Vec::new(), texts(1));
    for p in texts(0) {
        lines.push(format!("op {p}"));
        lines.extend(seconds.iter().map(|q| format!("op {p},{q}")));
        lines.extend(
            seconds
                .iter()
                .filter(|_| forms.iter().any(|it| it.between == " "))
                .map(|q| format!("op {p} {q}")),
        );
    }
    lines
}

#[test]
fn the_overlap_check_agrees_with_enumeration() {
    let seen = std::cell::RefCell::new(std::collections::BTreeSet::new());
    let result = seeded(2000).run(&pair(), |(a, b)| {
        let alone = [&a, &b].map(|it| load(&it.text("A", "op", 1)).unwrap());
        let (verdict, witness) = checked(&(a.text("A", "op", 1) + &b.text("B", "other", 1)));
        prop_assert_eq!(
            &verdict,
            &enumerated(&alone, &Vec::from_iter(64..128), decodes),
            "words"
        );
        if let Some((word, features)) = witness {
            let word = u8::from_str_radix(&word[2..], 16).unwrap();
            prop_assert!(
                alone.iter().all(|it| decodes(&cpu(it, &features), &word)),
                "{word} with {features}"
            );
        }
        seen.borrow_mut().insert(format!("words {verdict:?}"));

        let (verdict, witness) = checked(&(a.text("A", "op", 1) + &b.text("B", "op", 2)));
        let lines = lines([&a, &b]);
        prop_assert_eq!(&verdict, &enumerated(&alone, &lines, matches), "lines");
        if let Some((line, features)) = witness {
            prop_assert!(
                alone.iter().all(|it| matches(&cpu(it, &features), &line)),
                "{line} with {features}"
            );
        }
        seen.borrow_mut().insert(format!("lines {verdict:?}"));

        let can_match = CPUS
            .iter()
            .map(|it| cpu(&alone[0], it))
            .any(|isa| lines.iter().any(|it| matches(&isa, it)));
        prop_assert_eq!(alone[0].reach(FormId(0)) != Ok(Reach::NoValues), can_match);
        Ok(())
    });
    result.unwrap();
    assert_eq!(seen.borrow().len(), 10, "{seen:?}");
}

#[test]
fn no_number_of_other_pairs_hides_an_overlap() {
    let mut text = "isa t { word = 32 }\nregisters R: 32 = r0..r15\n".to_owned();
    for n in 0..250 {
        text += &format!("enum E{n} {{ a{n} = {}, b{n} }}\n", 2 * n);
        text += &format!(
            "inst I{n} {{ syntax \"op{n} {{v: E{n} @0..9}}\", @10..23 = 0, @24..31 = 1 }}\n"
        );
    }
    for name in ["FIRST", "SECOND"] {
        text += &format!(
            "inst {name} {{ syntax \"{name} {{d: R @0..3}}\", @4..23 = 0, @24..31 = 2 }}\n"
        );
    }
    let failure = Description::parse("t.isa", &text, &Options::default()).unwrap_err();
    let messages = Vec::from_iter(failure.report.diagnostics().iter().map(|it| &it.message));
    assert_eq!(
        messages,
        ["`FIRST` and `SECOND` overlap in their encodings"]
    );
}

#[test]
fn an_overlap_within_a_crowd_of_like_forms_is_found() {
    for (mnemonic, opcode, what) in [("op#", "0", "encodings"), ("op", "#", "syntax")] {
        let form = |n: u32| {
            let range = if n == 99 {
                10 * 50 + 9..10 * 51 + 1
            } else {
                10 * n..10 * n + 10
            };
            let text = format!(
                "inst I# {{ syntax \"{mnemonic} {{v: u16 @0..15}}\", @16..31 = {opcode}, where v >= {} && v < {} }}\n",
                range.start, range.end
            );
            text.replace('#', &n.to_string())
        };
        let text = format!(
            "isa t {{ word = 32 }}\n{}",
            String::from_iter((0..100).map(form))
        );
        let failure = Description::parse("t.isa", &text, &Options::default()).unwrap_err();
        let mut messages = Vec::from_iter(
            failure
                .report
                .diagnostics()
                .iter()
                .map(|it| it.message.clone()),
        );
        messages.sort();
        assert_eq!(
            messages,
            [50, 51].map(|it| format!("`I{it}` and `I99` overlap in their {what}"))
        );
    }
}

#[test]
fn each_of_many_forms_on_one_opcode_decodes_as_itself() {
    let form = |n| {
        format!(
            "inst I{n:03} {{ syntax \"op{n} {{v: u16 @0..15}}\", where v == {n} * 7 || v == {n} * 7 + 4096 }}\n"
        )
    };
    let text = format!(
        "isa t {{ word = 16 }}\n{}",
        String::from_iter((0..300).map(form))
    );
    let description = Description::parse("t.isa", &text, &Options::default()).unwrap();
    let isa = cpu(&description, "");
    for word in 0..=u16::MAX {
        let own = Some(word & !4096).filter(|it| it % 7 == 0 && it / 7 < 300);
        let decoded = isa.decode_word(&word.to_le_bytes(), &Context::at(0));
        assert_eq!(
            decoded.map(|it| it.form),
            own.map(|it| FormId(it / 7)),
            "{word}"
        );
    }
}

#[test]
fn the_form_that_takes_a_symbol_does_not_depend_on_its_name() {
    let winner = |forms: &str| {
        let text = format!(
            "isa t {{ word = 16 }}\nmodifier hi \"%hi({{x}})\" = x >> 8\nclass sym = signed 64 wraps\n{forms}"
        );
        let (description, mut inst) = (
            Description::parse("t.isa", &text, &Options::default()).unwrap(),
            Inst::default(),
        );
        assert!(cpu(&description, "").match_into(
            SpaceId::MAIN,
            b"op x",
            &mut AnySymbol,
            &mut inst
        ));
        description.model.form(inst.form).name.clone()
    };
    let small = "inst SMALL { syntax \"op {v: u8}\", bits 0000 0000 vvvv vvvv }\n";
    for name in ["LARGE", "SMALL_2"] {
        let alias = "syntax \"op {v: sym}\", where symbolic(v), means SMALL(hi(v)), beats SMALL";
        assert_eq!(winner(&format!("{small}alias {name} {{ {alias} }}")), name);
        let wide = "syntax \"op {v: u12}\", bits 0001 vvvv vvvv vvvv, where v > 255";
        assert_eq!(winner(&format!("{small}inst {name} {{ {wide} }}")), name);
    }
}

#[test]
fn a_form_can_match_unless_others_win_every_line_of_it() {
    let reach = |rare: &str| {
        let text = format!(
            "isa t {{ word = 40 }}
            inst ANY {{ syntax \"op {{v: known32 @0..31}}\", @32..39 = 0 }}
            inst MOST {{ syntax \"op {{v: known32 @0..31}}\", @32..39 = 1, where v != {rare}, beats ANY }}
            class known32 = unsigned 32 known"
        );
        Description::parse("t.isa", &text, &Options::default())
            .unwrap()
            .reach(FormId(0))
    };
    assert_eq!(
        reach("1234 * 1000003"),
        Ok(Reach::Wins("op 1234003702".to_owned()))
    );
    assert_eq!(reach("-1"), Ok(Reach::Loses(FormId(1), "op 0".to_owned())));
}
