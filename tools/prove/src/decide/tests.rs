//! Holds each way of rewriting terms against plain arithmetic, on seeded terms.

use fastrand::Rng;
use isagen_run::float::{MODES, Operation};
use isagen_runtime::tables::behaviour::FloatOp;

use super::blast::{Arithmetic, solve};
use super::cases::edge_leaning;
use super::normalise::Normaliser;
use super::{Answer, Budget, decide};
use crate::term::evaluate::Interpretation;
use crate::term::{Op, Term, Terms, mask, signed};

/// How many values each variable is given.
const CASES: usize = 8;

/// A term, and what its operations give in each case if nothing is simplified.
type Sample = (Term, [u128; CASES]);

struct Generator {
    terms: Terms,
    random: Rng,
    made: Vec<Sample>,
    cases: [Interpretation; CASES],
}

impl Generator {
    fn new(seed: u64) -> Self {
        let (terms, made, cases) = Default::default();
        Self {
            terms,
            random: Rng::with_seed(seed),
            made,
            cases,
        }
    }

    fn leaf(&mut self, width: u16) -> Sample {
        let values = [(); CASES].map(|()| edge_leaning(&mut self.random, width));
        if self.random.u8(..3) == 0 {
            return (self.terms.constant(values[0], width), [values[0]; CASES]);
        }
        let variable = self.terms.variable(width);
        for (case, value) in self.cases.iter_mut().zip(values) {
            case.set(&self.terms, variable, value);
        }
        (variable, values)
    }

    /// A term of `width` bits, which is often one that was made before.
    fn term(&mut self, width: u16, depth: u32) -> Sample {
        let known = self
            .made
            .iter()
            .filter(|it| self.terms.width(it.0) == width);
        let known = self.random.choice(Vec::from_iter(known.copied()));
        let sample = match known.filter(|_| depth == 0 || self.random.u8(..4) == 0) {
            Some(known) if self.random.u8(..4) > 0 => return known,
            _ if depth == 0 => self.leaf(width),
            _ => {
                let (op, widths) = self.operation(width);
                let arguments = Vec::from_iter(widths.iter().map(|&it| self.term(it, depth - 1)));
                let values = std::array::from_fn(|case| {
                    let values = Vec::from_iter(arguments.iter().map(|it| it.1[case]));
                    op.apply(&values, [widths[0], widths[widths.len().min(2) - 1]]) & mask(width)
                });
                let arguments = Vec::from_iter(arguments.iter().map(|it| it.0));
                (self.terms.make(op, &arguments, width), values)
            }
        };
        self.made.push(sample);
        sample
    }

    /// An operation that gives `width` bits, and the widths of its arguments.
    fn operation(&mut self, width: u16) -> (Op, Vec<u16>) {
        let (random, other) = (&mut self.random, [1, 8, 32, 64, 128]);
        let (other, is_signed) = (other[random.usize(..other.len())], random.bool());
        let part = [1, width / 2, width - 1][random.usize(..3)];
        let same = [
            Op::And,
            Op::Or,
            Op::Xor,
            Op::Add,
            Op::Add,
            Op::Subtract,
            Op::Multiply,
        ];
        let counts = [Op::CountOnes, Op::LeadingZeros, Op::TrailingZeros];
        match random.u8(..16) {
            0 => (Op::Not, vec![width]),
            1 => (Op::Choose, vec![1, width, width]),
            2 => (
                [Op::ShiftLeft, Op::ShiftRight(is_signed)][random.usize(..2)],
                vec![width, 6],
            ),
            3..=5 if other > width => (Op::Extract(random.u16(..=other - width)), vec![other]),
            6 | 7 if width > 1 => (Op::Concat, vec![width - part, part]),
            8 if width > 1 => (Op::SignExtend, vec![part]),
            6..=11 if width == 1 => (
                [Op::Equal, Op::Less(is_signed)][random.usize(..2)],
                vec![other; 2],
            ),
            9 if width == 64 => (counts[random.usize(..3)], vec![other]),
            10 if width == 64 => (Op::Divide(is_signed), vec![64; 2]),
            _ => (same[random.usize(..same.len())], vec![width; 2]),
        }
    }

    fn values(&self, term: Term) -> [u128; CASES] {
        self.cases.each_ref().map(|it| it.value(&self.terms, term))
    }
}

#[test]
fn a_term_and_its_normal_form_have_the_value_of_its_operations() {
    for seed in 0..900 {
        let mut generator = Generator::new(seed);
        let (root, _) = generator.term([1, 32, 64][seed as usize % 3], 4);
        let mut normaliser = Normaliser::new(&generator.terms, root);
        for &(term, values) in &generator.made {
            assert_eq!(generator.values(term), values, "seed {seed}");
            assert_eq!(
                generator.values(normaliser.normal(term)),
                values,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_circuit_has_the_value_of_its_term() {
    for seed in 0..150 {
        let mut generator = Generator::new(seed);
        let (root, values) = generator.term([1, 8, 64][seed as usize % 3], 2);
        let (terms, case) = (&generator.terms, &generator.cases[0]);
        let is = |term, value| terms.equal(term, terms.constant(value, terms.width(term)));
        let inputs = terms
            .cone(&[root])
            .into_iter()
            .filter(|&it| terms.view(it).0.is_input());
        let given = terms.all(inputs.map(|it| is(it, case.value(terms, it))));
        let differs = terms.and(given, terms.not(is(root, values[0])));
        let answer = solve(terms, differs, Arithmetic::Exact, &mut 1_000_000);
        assert!(matches!(answer, Ok(None)), "seed {seed}");
    }
}

#[test]
fn a_claim_that_some_inputs_break_is_never_right() {
    let budget = Budget {
        steps: 2_000,
        cases: 0,
    };
    for seed in 0..300 {
        let mut generator = Generator::new(seed);
        let conditions = [(); 3].map(|()| generator.term(1, 3));
        let terms = &generator.terms;
        // Each condition is made to hold in the first case.
        let [first, second, wrong] =
            conditions.map(|it| if it.1[0] == 1 { it.0 } else { terms.not(it.0) });
        match decide(terms, &[first, second], wrong, budget) {
            Answer::Wrong(inputs) => {
                assert_eq!(
                    [first, second, wrong].map(|it| inputs.value(terms, it)),
                    [1; 3],
                    "seed {seed}"
                );
            }
            answer => assert!(matches!(answer, Answer::Agrees(_)), "seed {seed}"),
        }
    }
}

#[test]
fn what_solvers_are_told_of_floats_is_what_the_emulator_computes() {
    use FloatOp::*;
    let mut random = Rng::with_seed(16);
    let arithmetic = [
        (Add, 2),
        (Subtract, 2),
        (Multiply, 2),
        (Divide, 2),
        (MultiplyAdd, 3),
    ];
    let conversions = [Convert, FromSigned, FromUnsigned, ToSigned, ToUnsigned].map(|it| (it, 1));
    for _ in 0..20_000 {
        let (op, count) = [arithmetic, conversions].concat()[random.usize(..10)];
        let from = [16, 32, 64][random.usize(..3)];
        let to = if count == 1 {
            [16, 32, 64][random.usize(..3)]
        } else {
            from
        };
        let (values, mode) = (
            [(); 3].map(|()| edge_leaning(&mut random, from)),
            random.i64(0..MODES),
        );
        let given = |it| {
            if op == FromSigned {
                signed(it, from) as i64
            } else {
                it as i64
            }
        };
        let operation = Operation {
            op,
            from: from as u8,
            to: to as u8,
        };
        let (result, exceptions) = operation.apply(values.map(given), mode);

        let terms = Terms::default();
        let operands = Vec::from_iter(values[..count].iter().map(|&it| terms.constant(it, from)));
        let ours = terms.float(op, &operands, terms.integer(mode, 3), to);
        assert_eq!(
            [ours.0, ours.1].map(|it| terms.number(it)),
            [Some(result as u128 & mask(to)), Some(exceptions.into())],
            "{operation:?} of {values:x?} in mode {mode}"
        );
    }
}
