//! Expressions have one value in the evaluator, in the runtime's programs and in circuits.

use isagen_gen::model::expression::{ExprId, Inputs};
use isagen_gen::model::logic::{Formulas, Operands};
use isagen_gen::{Description, Options};
use isagen_runtime::{Isa, Target};
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::seeded;

const DEFINITIONS: &str = "
    isa t { word = 8 }
    registers R: 8 = r0..r3, r4 = 6
    fn next(r: R) = code(r) + 1
    fn swap(v: 8) -> 8 = concat(v[0..3], v[4..7])
    fn digits(v) = if v == 0 { 0 } else { 1 + digits(lsr(v, 16)) }
";

/// A description in which `formula` is a function of `x`.
fn load(formula: &str) -> (Description, ExprId) {
    let text = format!("{DEFINITIONS}modifier m \"%m({{x}})\" = zext({formula})\n");
    let description = Description::parse("t.isa", &text, &Options::default()).unwrap();
    let formula = description.model.modifiers["m"].formula.unwrap();
    (description, formula)
}

/// The value of `formula` for `x` in each of the three.
fn values((description, formula): &(Description, ExprId), x: i64) -> [Option<i64>; 3] {
    let (model, isa) = (&description.model, Isa::new(description, "").unwrap());
    let mut formulas = Formulas::new(model);
    let input = formulas.circuit.inputs(64);
    let (value, fails) = formulas.value(*formula, &Operands::only(&input)).unwrap();
    let (circuit, inputs) = (
        &mut formulas.circuit,
        Inputs {
            operands: &[x],
            ..Inputs::default()
        },
    );
    let is_x = circuit.is_number(&input, x);
    let found = circuit.solve(is_x).unwrap().unwrap();
    [
        model.expressions.evaluate(*formula, inputs).ok(),
        description
            .form_tables()
            .compute(isa.cpu(), formula.program(), x),
        (circuit.value(&found, &[fails]) == 0).then(|| circuit.value(&found, &value) as i64),
    ]
}

#[test]
fn slices_lets_and_typed_parameters_have_their_stated_values() {
    for (formula, x, value) in [
        ("x[4..11]", 0xabcd, 0xbc),
        ("x[63]", -1, 1),
        ("sext(x[0..7])", 0x80, -128),
        ("x[0..3] + 1", 15, 0),
        ("~x[0..3]", 5, 10),
        ("x[0..3] >> 1", 8, 12),
        ("lsr(x[0..3], 1)", 8, 4),
        ("x[0..3] < 0", 8, 1),
        ("ult(x[0..3], 8)", 9, 0),
        ("clz(x[0..11]) + 100 * ctz(x[12..15])", 1, 411),
        ("swap(x[8..15])", 0x1200, 0x21),
        (
            "{ let sum: 9 = zext(x[0..7]) + zext(x[8..15]); sum[8] }",
            0x80_80,
            1,
        ),
        ("{ let x = x + 1\n let x = x * 2\n x }", 3, 8),
        ("if x[0] { let y = x >> 1; y } else { 0 }", 7, 3),
        ("next(R(x))", 6, 7),
        ("digits(x)", 0x1_0000_0000, 3),
    ] {
        assert_eq!(values(&load(formula), x), [Some(value); 3], "{formula}");
    }
}

#[test]
fn constants_may_compute_with_more_than_64_bits() {
    for (formula, value) in [
        ("{ let sum: 65 = zext(-1) + zext(1); sum[64] }", 1),
        (
            "{ let square: 128 = zext(-1) * zext(-1); square[64..127] }",
            -2,
        ),
        ("{ let one: 1024 = 1; ctz(one << 1000) + clz(one) }", 2023),
        ("{ let big: 200 = -7; ((big << 100) / 2 >> 99)[0..63] }", -7),
        ("concat(1, 2)[60..67]", 16),
    ] {
        let text = format!("isa t {{ word = 64 }}\ninst A {{ syntax \"a\", @0..63 = {formula} }}");
        let description = Description::parse("t.isa", &text, &Options::default()).unwrap();
        assert_eq!(
            description.model.forms[0].encoding.unwrap().value as i64,
            value,
            "{formula}"
        );
    }
}

/// An expression of `width` bits.
fn expression(width: u32, depth: u32) -> BoxedStrategy<String> {
    let leaf = (0..=64 - width).prop_map(move |low| format!("x[{low}..{}]", low + width - 1));
    if depth == 0 {
        return leaf.boxed();
    }
    let own = expression(width, depth - 1);
    let other = select(&[1, 5, 32, 64][..])
        .prop_flat_map(move |it| expression(it, depth - 1))
        .boxed();
    let alike = select(
        &[
            "(A + B)",
            "(A - B)",
            "(A * B)",
            "(A / B)",
            "(A % B)",
            "(A & ~B)",
            "(A | -B)",
            "(A ^ B)",
            "min(A, B)",
            "max(A, B)",
            "{ let v = A; v + v - B }",
            "if C { A } else { B }",
        ][..],
    );
    let shifts = select(
        &[
            "(A << C)",
            "(A >> C)",
            "lsr(A, C)",
            "sext(A, C)",
            "zext(A, C)",
        ][..],
    );
    let integers = select(
        &[
            "(A < B)",
            "(A <= B)",
            "(A > B)",
            "(A >= B)",
            "(A == B)",
            "(A != B)",
            "ult(A, B)",
            "(A && C)",
            "(!A || C)",
            "ctz(C)",
            "clz(C)",
            "popcount(C)",
            "fits(A, C)",
            "sext(C)",
        ][..],
    );
    let integers = integers.prop_map(move |it| format!("{it}[0..{}]", width - 1));
    let shapes = prop_oneof![2 => alike.prop_map(String::from), 1 => shifts.prop_map(String::from), 1 => integers];
    let filled = (shapes, own.clone(), own, other).prop_map(|(shape, a, b, c)| {
        let [a, b, c] = [a, b, c].map(|it| format!("({it})"));
        shape.replace('A', &a).replace('B', &b).replace('C', &c)
    });
    prop_oneof![1 => leaf, 5 => filled].boxed()
}

#[test]
fn random_expressions_have_one_value_everywhere() {
    let formulas = select(&[1, 3, 8, 33, 64][..]).prop_flat_map(|width| expression(width, 2));
    let numbers = prop_oneof![
        any::<i64>(),
        -70..70i64,
        (0..64).prop_map(|bit| 1i64 << bit)
    ];
    let result = seeded(600).run(
        &(formulas, prop::collection::vec(numbers, 3)),
        |(formula, numbers)| {
            let loaded = load(&formula);
            for x in numbers {
                let values = values(&loaded, x);
                prop_assert_eq!(values, [values[0]; 3], "x = {}", x);
            }
            Ok(())
        },
    );
    result.unwrap();
}
