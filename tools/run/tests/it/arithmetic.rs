//! Random expressions of many widths, against the same arithmetic on `u128`.

use std::fmt::Write;

use fastrand::Rng;
use isagen_run::NoHost;

use crate::{boot, describe, register};

const WIDTHS: [u32; 10] = [1, 5, 8, 16, 32, 33, 63, 64, 65, 128];

type Registers = [u128; 3];

/// The text of an expression, and its value for given registers.
struct Term(String, Box<dyn Fn(Registers) -> u128>);

fn cut(value: u128, width: u32) -> u128 {
    value & u128::MAX >> (128 - width)
}

fn signed(value: u128, width: u32) -> i128 {
    (value as i128) << (128 - width) >> (128 - width)
}

fn edge(random: &mut Rng) -> u128 {
    let (ones, shift) = (u128::MAX >> random.u32(0..128), random.u32(0..128));
    let choices = [
        0,
        1,
        ones,
        !ones,
        ones << shift,
        1 << shift,
        shift.into(),
        random.u128(..),
    ];
    choices[random.usize(..choices.len())]
}

fn leaf(random: &mut Rng, width: u32) -> Term {
    if random.u8(..4) == 0 {
        let number = signed(edge(random), width.min(64)) as i64;
        let text = format!("{{ let k: {width} = {number}; k }}");
        return Term(text, Box::new(move |_| cut(number as u128, width)));
    }
    let low = [0, 0, 32, 64, random.u32(..128)][random.usize(..5)].min(128 - width);
    let index = random.usize(..3);
    let text = format!("{}[{low}..{}]", ["a", "b", "c"][index], low + width - 1);
    Term(
        text,
        Box::new(move |registers| cut(registers[index] >> low, width)),
    )
}

/// A value from `X`, `Y` and `Z`, the term's width `w` and the other width `v`.
type Apply = fn(u128, u128, u128, u32, u32) -> u128;
/// An expression, the widths of its `X`, `Y` and `Z`, and its value.
type Shape = (&'static str, [u32; 3], Apply);

/// The shapes that suit any two widths.
fn common_shapes(width: u32, other: u32) -> Vec<Shape> {
    vec![
        ("X + Y", [width; 3], |x, y, _, _, _| x.wrapping_add(y)),
        ("X - Y", [width; 3], |x, y, _, _, _| x.wrapping_sub(y)),
        ("X * Y", [width; 3], |x, y, _, _, _| x.wrapping_mul(y)),
        ("X & Y", [width; 3], |x, y, _, _, _| x & y),
        ("X | Y", [width; 3], |x, y, _, _, _| x | y),
        ("X ^ Y", [width; 3], |x, y, _, _, _| x ^ y),
        ("min(X, Y)", [width; 3], |x, y, _, w, _| {
            signed(x, w).min(signed(y, w)) as u128
        }),
        ("max(X, Y)", [width; 3], |x, y, _, w, _| {
            signed(x, w).max(signed(y, w)) as u128
        }),
        ("reverse(X)", [width; 3], |x, _, _, w, _| {
            x.reverse_bits() >> (128 - w)
        }),
        ("X << Z", [width, 1, 8], |x, _, z, _, _| {
            x.unbounded_shl(z as u32)
        }),
        ("X << Z", [width, 1, 5], |x, _, z, _, _| x << z),
        ("X >> Z", [width, 1, 8], |x, _, z, w, _| {
            signed(x, w).unbounded_shr(z as u32) as u128
        }),
        ("X >> Z", [width, 1, 5], |x, _, z, w, _| {
            (signed(x, w) >> z) as u128
        }),
        ("lsr(X, Z)", [width, 1, 8], |x, _, z, _, _| {
            x.unbounded_shr(z as u32)
        }),
        ("lsr(X, Z)", [width, 1, 5], |x, _, z, _, _| x >> z),
        ("zext(X, Z)", [width, 1, 6], |x, _, z, _, _| {
            x & !(u128::MAX << z)
        }),
        ("sext(X, Z)", [width, 1, 6], |x, _, z, w, _| {
            if z == 0 {
                0
            } else {
                signed(x, w.min(z as u32)) as u128
            }
        }),
        (
            "if (Z) { X } else { Y }",
            [width, width, other],
            |x, y, z, _, _| if z != 0 { x } else { y },
        ),
        ("fill(X < Y)", [other; 3], |x, y, _, _, v| {
            -i128::from(signed(x, v) < signed(y, v)) as u128
        }),
        ("X >= Y", [other; 3], |x, y, _, _, v| {
            (signed(x, v) >= signed(y, v)).into()
        }),
        ("ult(X, Y)", [other; 3], |x, y, _, _, _| (x < y).into()),
        ("X == Y || !Z", [other; 3], |x, y, z, _, _| {
            (x == y || z == 0).into()
        }),
        ("X != Y && Z", [other; 3], |x, y, z, _, _| {
            (x != y && z != 0).into()
        }),
        (
            "{ let mut m = X; m[Z] = Y; m }",
            [width, 1, 7],
            |x, y, z, _, _| x & !(1 << z) | y << z,
        ),
    ]
}

/// The shapes of a term of `width` bits whose parts may have `other` bits.
fn shapes(width: u32, other: u32) -> Vec<Shape> {
    let mut shapes = common_shapes(width, other);
    match other <= width {
        true => shapes.extend([
            (
                "sext(X)",
                [other; 3],
                (|x, _, _, _, v| signed(x, v) as u128) as Apply,
            ),
            ("zext(X)", [other; 3], |x, _, _, _, _| x),
        ]),
        false => shapes.push(("trunc(X)", [other; 3], |x, _, _, _, _| x)),
    }
    if other < width {
        shapes.push((
            "concat(Y, X)",
            [other, width - other, 1],
            |x, y, _, _, v| y << v | x,
        ));
    }
    if width <= 64 {
        shapes.extend([
            (
                "trunc(clz(X))",
                [other; 3],
                (|x, _, _, _, v| (x.leading_zeros() + v - 128).into()) as Apply,
            ),
            ("trunc(ctz(X))", [other; 3], |x, _, _, _, v| {
                x.trailing_zeros().min(v).into()
            }),
            ("trunc(popcount(X))", [other; 3], |x, _, _, _, _| {
                x.count_ones().into()
            }),
            ("udiv(X, Y | 1)", [width; 3], |x, y, _, _, _| x / (y | 1)),
            ("X % (Y | 1)", [width; 3], |x, y, _, w, _| {
                (signed(x, w) % signed(y | 1, w)) as u128
            }),
        ]);
    }
    shapes
}

fn term(random: &mut Rng, width: u32, depth: u32) -> Term {
    if depth == 0 {
        return leaf(random, width);
    }
    let other = WIDTHS[random.usize(..WIDTHS.len())];
    let mut shapes = shapes(width, other);
    let (shape, widths, apply) = shapes.swap_remove(random.usize(..shapes.len()));
    let parts = widths.map(|width| {
        let depth = random.u32(..depth);
        term(random, width, depth)
    });
    let text = shape.chars().map(|letter| match "XYZ".find(letter) {
        Some(index) => parts[index].0.clone(),
        None => letter.to_string(),
    });
    // A constant position past the end is an error, so a register that is always 0 hides it.
    let text = format!(
        "{{ let t: {width} = {}; t }}",
        String::from_iter(text).replace("m[", "m[zero + ")
    );
    Term(
        text,
        Box::new(move |registers| {
            let [x, y, z] = parts.each_ref().map(|it| it.1(registers));
            cut(apply(x, y, z, width, other), width)
        }),
    )
}

#[test]
fn random_expressions_have_the_values_of_plain_arithmetic() {
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let mut text = "isa t { word = 8 }
            registers Half: 32 = h0..h3
            registers Wide: 128 = a, b, c(h0, h1, h2, h3)
            registers Zero: 7 = zero { constant zero = 0 }\n"
            .to_owned();
        let terms = Vec::from_iter((0..250).map(|index| {
            let width = WIDTHS[random.usize(..WIDTHS.len())];
            let (term, written) = (term(&mut random, width, 4), index % 3);
            let name = ["a", "b", "c"][written];
            writeln!(
                text,
                "inst I{index} {{ syntax \"i{index}\", @0..7 = {index}, does {name} = zext({}) }}",
                term.0
            )
            .unwrap();
            (term, written)
        }));
        let description = describe(&text);
        let mut emulator = boot(&description, &Vec::from_iter(0..250));
        let names = ["a", "b", "c"].map(|it| register(&emulator, it));
        for (address, (term, written)) in (0..).zip(&terms) {
            for _ in 0..20 {
                let before = [(); 3].map(|()| edge(&mut random));
                (0..3).for_each(|it| {
                    emulator.set_register_bytes(names[it], &before[it].to_le_bytes())
                });
                emulator.set_pc(address);
                emulator.step(&mut NoHost).unwrap();
                let mut expected = before;
                expected[*written] = term.1(before);
                let after = names
                    .map(|it| u128::from_le_bytes(emulator.register_bytes(it).try_into().unwrap()));
                assert_eq!(after, expected, "{} on {before:#x?}", term.0);
            }
        }
    }
}

#[test]
fn lanes_are_read_and_written_at_positions_that_the_state_gives() {
    let description = describe(
        "isa t { word = 8 }
        registers V: 512 = v0, v1
        inst PICK { syntax \"pick\", @0..7 = 0, does for i in 0..63 { v0.8[i] = v0.8[v1.8[i]] } }
        inst COUNT { syntax \"count\", @0..7 = 1, does for i in 0..63 { v0.8[v1.8[i]] += 1 } }",
    );
    let mut emulator = boot(&description, &[0, 1]);
    let (v0, v1) = (register(&emulator, "v0"), register(&emulator, "v1"));
    let table = Vec::from_iter(100..164);
    let indices = Vec::from_iter((0..64u32).map(|it| (it * it % 71) as u8));
    emulator.set_register_bytes(v0, &table);
    emulator.set_register_bytes(v1, &indices);

    emulator.step(&mut NoHost).unwrap();
    let mut expected = Vec::from_iter(
        indices
            .iter()
            .map(|&it| table.get(usize::from(it)).copied().unwrap_or(0)),
    );
    assert_eq!(emulator.register_bytes(v0), expected);

    emulator.step(&mut NoHost).unwrap();
    indices
        .iter()
        .filter(|&&it| it < 64)
        .for_each(|&it| expected[usize::from(it)] += 1);
    assert_eq!(emulator.register_bytes(v0), expected);
}
