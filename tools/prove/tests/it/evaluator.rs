//! The prelude's meanings, against Rust's arithmetic.

use isagen_gen::Description;
use isagen_gen::select::Tree;
use isagen_prove::{Evaluation, Evaluator, State};
use isagen_runtime::Register;

use crate::shipped::load;

struct Leaves<'a>(&'a [u64]);

impl State for Leaves<'_> {
    fn leaf(&self, index: usize) -> u128 {
        self.0[index].into()
    }
    fn register(&self, _: Register) -> u128 {
        0
    }
    fn load(&self, _: u64, _: u16) -> u128 {
        0x8081_8283_8485_8687
    }
    fn query(&self, _: &str, _: &[u128]) -> u64 {
        0
    }
}

/// The meaning of the operator called `name`, on values.
fn meaning<'d>(description: &'d Description, name: &str) -> Evaluator<'d> {
    let (rules, grammar) = (&description.model.rules, &description.model.rules.grammar);
    let tree = |name: &str, operands| Tree {
        operator: grammar.operator(name).unwrap(),
        constant: None,
        operands,
    };
    let types = &grammar.operators[grammar.operator(name).unwrap()].operands;
    let leaves = types
        .iter()
        .map(|&it| tree(&format!("value.{}", grammar.types[it].name), vec![]));
    Evaluator::new(
        &description.model,
        rules.plans[0].features,
        &tree(name, leaves.collect()),
    )
    .unwrap()
}

/// Checks that the operator `name` gives what `expected` does for each two of `values`, and has a
/// meaning just where that gives something.
fn check<T: Copy>(
    description: &Description,
    name: &str,
    values: &[(T, u64)],
    expected: fn(T, T) -> Option<u64>,
) {
    let mut meaning = meaning(description, name);
    for (a, b) in values
        .iter()
        .flat_map(|a| values.iter().map(move |b| (a, b)))
    {
        let (state, expected) = (Leaves(&[a.1, b.1]), expected(a.0, b.0));
        assert_eq!(
            meaning.evaluate(&state).is_defined,
            expected.is_some(),
            "{name} of {:x?}",
            state.0
        );
        assert!(
            expected.is_none_or(|it| meaning.allows(&state, it.into())),
            "{name} of {:x?}",
            state.0
        );
    }
}

#[test]
fn integer_operators_mean_what_rust_computes() {
    type Operation = fn(i32, i32) -> Option<u64>;
    fn bits(value: i32) -> Option<u64> {
        Some((value as u32).into())
    }
    let values = [
        0,
        1,
        -1,
        5,
        -7,
        31,
        32,
        0x180,
        i32::MIN,
        i32::MAX,
        0x1234_8678,
    ];
    let (description, values) = (load("riscv"), values.map(|it| (it, u64::from(it as u32))));
    let operations: [(&str, Operation); _] = [
        ("sub", |a, b| bits(a.wrapping_sub(b))),
        ("smulh", |a, b| {
            bits(((i64::from(a) * i64::from(b)) >> 32) as i32)
        }),
        ("umulh", |a, b| Some((bits(a)? * bits(b)?) >> 32)),
        ("sdiv", |a, b| bits(a.checked_div(b)?)),
        ("srem", |a, b| bits(a.checked_rem(b)?)),
        ("udiv", |a, b| bits(a)?.checked_div(bits(b)?)),
        ("urem", |a, b| bits(a)?.checked_rem(bits(b)?)),
        ("smin", |a, b| bits(a.min(b))),
        ("smax", |a, b| bits(a.max(b))),
        ("umin", |a, b| bits(a).min(bits(b))),
        ("umax", |a, b| bits(a).max(bits(b))),
        ("abs", |a, _| bits(a.wrapping_abs())),
        ("shl", |a, b| bits(a.checked_shl(b as u32)?)),
        ("ashr", |a, b| bits(a.checked_shr(b as u32)?)),
        ("lshr", |a, b| {
            Some((a as u32).checked_shr(b as u32)?.into())
        }),
        ("rotl", |a, b| bits(a.rotate_left(b as u32))),
        ("rotr", |a, b| bits(a.rotate_right(b as u32))),
        ("ctpop", |a, _| Some(a.count_ones().into())),
        ("ctlz", |a, _| Some(a.leading_zeros().into())),
        ("cttz", |a, _| Some(a.trailing_zeros().into())),
        ("bswap", |a, _| bits(a.swap_bytes())),
        ("bitreverse", |a, _| bits(a.reverse_bits())),
        ("sext8", |a, _| bits((a as i8).into())),
        ("sext16", |a, _| bits((a as i16).into())),
        ("sle", |a, b| Some((a <= b).into())),
        ("ule", |a, b| Some((bits(a) <= bits(b)).into())),
        ("sitofp.f32", |a, _| Some((a as f32).to_bits().into())),
        ("uitofp.f32", |a, _| {
            Some((a as u32 as f32).to_bits().into())
        }),
    ];
    for (name, expected) in operations {
        check(&description, &format!("{name}.i32"), &values, expected);
    }
}

#[test]
fn float_operators_mean_what_rust_computes() {
    type Operation = fn(f64, f64) -> Option<u64>;
    let limit = f64::from(i32::MAX);
    let values = [
        0.0,
        0.5,
        1.0,
        2.5,
        5e-324,
        limit,
        limit + 1.0,
        limit + 2.0,
        f64::INFINITY,
        f64::NAN,
    ];
    let values = Vec::from_iter(
        values
            .into_iter()
            .flat_map(|it| [it, -it])
            .map(|it| (it, it.to_bits())),
    );
    let operations: [(&str, Operation); _] = [
        ("fsub", |a, b| Some((a - b).to_bits())),
        ("fdiv", |a, b| Some((a / b).to_bits())),
        ("sqrt", |a, _| Some(a.sqrt().to_bits())),
        ("fneg", |a, _| Some((-a).to_bits())),
        ("fabs", |a, _| Some(a.abs().to_bits())),
        ("copysign", |a, b| Some(a.copysign(b).to_bits())),
        ("minnum", |a, b| Some(a.min(b).to_bits())),
        ("maxnum", |a, b| Some(a.max(b).to_bits())),
        ("foeq", |a, b| Some((a == b).into())),
        ("fone", |a, b| {
            Some(a.partial_cmp(&b).is_some_and(|it| it.is_ne()).into())
        }),
        ("folt", |a, b| Some((a < b).into())),
        ("fole", |a, b| Some((a <= b).into())),
        ("fueq", |a, b| {
            Some(a.partial_cmp(&b).is_none_or(|it| it.is_eq()).into())
        }),
        ("fune", |a, b| Some((a != b).into())),
        ("fult", |a, b| {
            Some(a.partial_cmp(&b).is_none_or(|it| it.is_lt()).into())
        }),
        ("fule", |a, b| {
            Some(a.partial_cmp(&b).is_none_or(|it| it.is_le()).into())
        }),
        ("funo", |a, b| Some(a.partial_cmp(&b).is_none().into())),
        ("fptosi.i32", |a, _| {
            Some((i32::try_from(a as i64).ok().filter(|_| !a.is_nan())? as u32).into())
        }),
        ("fptoui.i32", |a, _| {
            Some(u32::try_from(a as i64).ok().filter(|_| !a.is_nan())?.into())
        }),
    ];
    let description = load("riscv");
    for (name, expected) in operations {
        check(&description, &format!("{name}.f64"), &values, expected);
    }
}

#[test]
fn accesses_and_branches_are_told() {
    let description = load("riscv");
    let run = |name, leaves| meaning(&description, name).evaluate(&Leaves(leaves));
    let nothing = || Evaluation {
        is_defined: true,
        ..Evaluation::default()
    };
    assert_eq!(
        run("load_s16.i32", &[6]),
        Evaluation {
            value: 0xffff_8687,
            loads: vec![(6, 16)],
            ..nothing()
        }
    );
    assert!(!run("load_s16.i32", &[7]).is_defined);
    assert_eq!(
        run("store8.i32", &[7, 0x1234]),
        Evaluation {
            stores: vec![(7, 8, 0x34)],
            ..nothing()
        }
    );
    assert_eq!(
        [
            run("brunless", &[0, 64]).jump,
            run("brunless", &[1, 64]).jump
        ],
        [Some(64), None]
    );
}
