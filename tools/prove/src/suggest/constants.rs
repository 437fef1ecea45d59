//! Constants: which ones a search starts from, what instructions may be given for them, and the
//! widest set of them that a rule is right for.

use std::collections::BTreeSet;

use fastrand::Rng;
use indexmap::IndexSet;
use isagen_gen::model::Model;
use isagen_gen::model::expression::{ExprId, Expressions, INTEGER, Inputs};
use isagen_gen::model::features::FeatureSet;
use isagen_gen::select::Constants;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::{Op, extend};

use super::goal::typical;

/// The constants that a pattern of several operators is tried with. The first stands for any.
const USUAL: [i64; 9] = [24, 3, 2, 1, 0, -1, 32, 0xff, 0xffff];
/// The others that one operator is tried with, cut to its type.
const WIDE: [i64; 2] = [-24, 0x5b34_5e78];
/// The others that a constant is loaded from, cut to its type.
const LOADED: [i64; 4] = [
    0x5b34_5000,
    0xdb34_5e78,
    0x5b34_5e78 << 32,
    0x5b34_5e78_9abc_def1,
];
/// The most members of a set that are tried, beside its edges.
const SAMPLED: usize = 64;

/// The constants of `ty` that a search starts from, in a pattern with so many `others` leaves. With
/// fewer than two, those include wide ones and one of each set that the description declares.
pub fn seeds(model: &Model, ty: usize, others: usize) -> Vec<i64> {
    let Some(bounds @ (low, high)) = model.rules.grammar.types[ty].constants else {
        return Vec::new();
    };
    let cut = |number| extend(number, model.rules.meanings.widths[ty].into(), low < 0);
    let mut seeds =
        IndexSet::<_>::from_iter(USUAL.into_iter().filter(|it| (low..=high).contains(it)));
    if others < 2 {
        seeds.extend(WIDE.map(cut));
        seeds.extend(LOADED.map(cut).into_iter().filter(|_| others == 0));
        let sets = BTreeSet::from_iter(model.rules.constants.values());
        seeds.extend(
            sets.into_iter()
                .filter_map(|it| typical(&it.of_type(bounds))),
        );
    }
    seeds.into_iter().collect()
}

/// An expression in one constant.
struct Derivation {
    /// The source, with `{}` for the constant.
    text: String,
    id: ExprId,
    /// Whether the expression takes a constant apart, and so is tried only for loading one.
    is_piece: bool,
}

/// The expressions that may stand between a pattern's constant and an instruction's, simplest
/// first.
pub struct Derivations {
    pool: Expressions,
    features: FeatureSet,
    all: Vec<Derivation>,
}

impl Derivations {
    /// The position of the derivation that is the constant itself.
    pub const SAME: usize = 0;

    pub fn new(model: &Model, features: FeatureSet) -> Self {
        let mut pool = model.expressions.clone();
        let (c, zero) = (pool.operand(0), pool.number(0));
        let inverse = pool.with(Op::Xor, c, -1);
        let mut plain = vec![
            ("{}".to_owned(), c),
            ("-{}".to_owned(), pool.binary(Op::Subtract, zero, c)),
            ("{} + 1".to_owned(), pool.with(Op::Add, c, 1)),
            ("{} - 1".to_owned(), pool.with(Op::Add, c, -1)),
            ("ctz({})".to_owned(), pool.binary(Op::TrailingZeros, c, c)),
            (
                "ctz(~{})".to_owned(),
                pool.binary(Op::TrailingZeros, inverse, inverse),
            ),
            ("clz({})".to_owned(), pool.binary(Op::LeadingZeros, c, c)),
            ("popcount({})".to_owned(), pool.binary(Op::CountOnes, c, c)),
        ];
        let types = model
            .rules
            .grammar
            .types
            .iter()
            .zip(&model.rules.meanings.widths);
        let widths = types.filter(|it| it.0.held && it.0.constants.is_some() && *it.1 > 1);
        let widths = BTreeSet::from_iter(widths.map(|it| i64::from(*it.1)));
        let mut pieces = Vec::new();
        for &width in &widths {
            let whole = pool.number(width);
            plain.push((
                format!("{width} - {{}}"),
                pool.binary(Op::Subtract, whole, c),
            ));
            if width < 64 {
                plain.push((
                    format!("zext({{}}, {width})"),
                    pool.with(Op::ZeroExtend, c, width),
                ));
                pieces.push((
                    format!("sext({{}}, {width})"),
                    pool.with(Op::SignExtend, c, width),
                ));
            }
            let shift = width.min(63);
            pieces.push((
                format!("{{}} >> {shift}"),
                pool.with(Op::ShiftRight, c, shift),
            ));
        }
        let mut functions = Vec::from_iter(model.functions.iter().filter(|(name, function)| {
            // In a body, an operator hides a function that has its name.
            model.rules.grammar.family(name).next().is_none()
                && matches!(&function.definition.parameters[..], [only] if only.ty.is_none())
                && pool.width(function.body) == INTEGER
        }));
        functions.sort_by_key(|it| it.0.len());
        for (name, function) in functions {
            pieces.push((format!("{name}({{}})"), pool.call(function.body, &[c])));
        }
        pieces.extend(bit_fields(model, &widths, &mut pool));
        let all = [(plain, false), (pieces, true)]
            .into_iter()
            .flat_map(|(list, is_piece)| {
                list.into_iter()
                    .map(move |(text, id)| Derivation { text, id, is_piece })
            });
        Self {
            all: all.collect(),
            pool,
            features,
        }
    }

    /// The position and the value of each derivation of `number`.
    pub fn of(&self, number: i64, with_pieces: bool) -> impl Iterator<Item = (usize, i64)> {
        let wanted = (0..self.all.len()).filter(move |&it| with_pieces || !self.all[it].is_piece);
        wanted.filter_map(move |it| Some((it, self.value(it, number)?)))
    }

    pub fn value(&self, derivation: usize, number: i64) -> Option<i64> {
        let inputs = Inputs {
            features: &self.features,
            operands: &[number],
            symbolic: 0,
        };
        self.pool.evaluate(self.all[derivation].id, inputs).ok()
    }

    /// The source of a derivation of the constant called `name`.
    pub fn text(&self, derivation: usize, name: &str) -> String {
        self.all[derivation].text.replace("{}", name)
    }
}

/// The top and the bottom of a constant that has one of `widths`, for each operand that is long
/// enough to load a good part of it.
fn bit_fields(
    model: &Model,
    widths: &BTreeSet<i64>,
    pool: &mut Expressions,
) -> Vec<(String, ExprId)> {
    let classes = model
        .classes
        .values()
        .filter(|it| it.kind == ClassKind::Integer);
    let lengths = BTreeSet::from_iter(classes.map(|it| i64::from(it.width)));
    let (c, mut fields) = (pool.operand(0), IndexSet::new());
    for &width in widths {
        for &length in lengths.iter().filter(|&&it| 2 * it >= width && it < width) {
            let (low, ones) = (width - length, (1 << length) - 1);
            let lowered = pool.with(Op::ShiftRight, c, low);
            fields.insert((
                format!("{{}} >> {low} & {ones:#x}"),
                pool.with(Op::And, lowered, ones),
            ));
            let ones = (1 << low) - 1;
            fields.insert((format!("{{}} & {ones:#x}"), pool.with(Op::And, c, ones)));
        }
    }
    fields.into_iter().collect()
}

/// The classes that need no declaration and whose members are `1 << zeros` apart, widest first.
pub fn classes(zeros: u32) -> impl Iterator<Item = (String, Constants)> {
    let scale = if zeros == 0 {
        String::new()
    } else {
        format!("x{}", 1u64 << zeros)
    };
    (1..=64 - zeros).rev().flat_map(move |bits| {
        let top = i64::MAX >> (64 - zeros - bits);
        let signed = (
            format!("s{bits}{scale}"),
            Constants::multiples(!top, top, zeros),
        );
        let unsigned = Constants::multiples(0, top << 1 | 1, zeros);
        let unsigned = (bits + zeros < 64).then(|| (format!("u{bits}{scale}"), unsigned));
        [Some(signed), unsigned].into_iter().flatten()
    })
}

/// The widest set that a pattern can name, that has `seed` and lies within `bounds`, and for whose
/// members `holds` seems to be true. The description's own sets are `named`.
pub fn widest(
    seed: i64,
    bounds: (i64, i64),
    named: &[Constants],
    holds: &mut dyn FnMut(i64) -> bool,
) -> Constants {
    let strides = 0..=if seed == 0 {
        3
    } else {
        seed.trailing_zeros().min(32)
    };
    let mut ranges = strides.filter_map(|zeros| range(seed, zeros, bounds, holds));
    let mut best = ranges.next().unwrap_or_else(|| Constants::listed([seed]));
    for set in named {
        if set.count() > best.count() && set.contains(seed) && holds_throughout(set, holds) {
            best = set.clone();
        }
    }
    best
}

/// The multiples of `1 << zeros` around `seed` for which `holds` seems to be true, unless they
/// are so few that chance explains them.
fn range(
    seed: i64,
    zeros: u32,
    bounds @ (low, high): (i64, i64),
    holds: &mut dyn FnMut(i64) -> bool,
) -> Option<Constants> {
    let [low, high] = [(-1, low), (1, high)].map(|(direction, bound): (i128, i64)| {
        let at = |steps: i128| (i128::from(seed) + ((direction * steps) << zeros)) as i64;
        // The first step that is known to fail or to leave the type, and the last that holds.
        let (mut bad, mut good) = (i128::from(bound.abs_diff(seed) >> zeros) + 1, 0);
        // Comparisons go wrong at single numbers, where a sum with one wraps around.
        let odd = [-1, 0, 1].map(|it| ((it - i128::from(seed)) * direction) >> zeros);
        for steps in [1].into_iter().chain(odd) {
            if (1..bad).contains(&steps) && !holds(at(steps)) {
                bad = steps;
            }
        }
        while good + 1 < bad {
            let steps = (4 * good + 1).min(good.midpoint(bad));
            *(if holds(at(steps)) {
                &mut good
            } else {
                &mut bad
            }) = steps;
        }
        at(good)
    });
    let (mut set, is_whole) = (
        Constants::multiples(low, high, zeros),
        (low, high) == bounds,
    );
    if zeros > 0 {
        let mut sets = classes(zeros).map(|it| it.1);
        set = sets.find(|it| it.contains(seed) && it.outside(&set).is_none())?;
    }
    ((set.count() > 3 || is_whole) && holds_throughout(&set, holds)).then_some(set)
}

/// Whether `holds` is true of a sample of `set`, or of all of it if it is small.
fn holds_throughout(set: &Constants, holds: &mut dyn FnMut(i64) -> bool) -> bool {
    let (mut random, count) = (Rng::with_seed(16), set.count());
    if count <= SAMPLED as u128 {
        return set.iter().all(holds);
    }
    let drawn = (0..SAMPLED / 4).filter_map(|_| set.nth(random.u128(..count) as u64));
    drawn
        .chain(set.edges().into_iter().take(SAMPLED))
        .all(holds)
}
