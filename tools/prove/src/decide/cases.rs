//! Runs a question on seeded cases that lean to edges, and makes a case that fails small.

use fastrand::Rng;

use crate::term::evaluate::{Interpretation, Tape};
use crate::term::{Term, Terms, mask};

/// How many cases may be drawn for each that has to meet the assumptions.
const DRAWS: u32 = 8;

/// A number of `width` bits that is likely to be near an edge, as an integer or as a float.
pub fn edge_leaning(random: &mut Rng, width: u16) -> u128 {
    let bit = |random: &mut Rng| 1u128 << random.u16(..width);
    let number = match random.u8(..16) {
        0 => 0,
        1 => random.i64(-2..=2) as u128,
        2 | 3 => random.u128(..70),
        4 => random.i64(-300..300) as u128,
        5 => bit(random).wrapping_add_signed(random.i128(-1..=1)),
        6 => bit(random)
            .wrapping_neg()
            .wrapping_add_signed(random.i128(-1..=1)),
        7 => (1u128 << (width - 1)).wrapping_add_signed(random.i128(-1..=1)),
        8 => random.u128(..) & bit(random).wrapping_sub(1),
        9 => random.u128(..) & !15,
        // Long runs of equal bits make carries, subnormal numbers, infinities and NaNs.
        10..=12 => (0..random.u8(1..6)).fold(0, |runs, _| runs ^ bit(random).wrapping_neg()),
        13 => {
            let high = u128::MAX << width.saturating_sub(random.u16(1..14));
            let runs = (0..3).fold(0, |runs, _| runs ^ high << random.u8(..12));
            runs | random.u128(..) & !high
        }
        _ => random.u128(..),
    };
    number & mask(width)
}

/// The condition under which a claim is made and the one under which it is wrong, ready to run.
pub struct Cases {
    tape: Tape,
    assumed: Term,
    wrong: Term,
    widths: Vec<u16>,
    random: Rng,
    /// How many cases have met the assumptions.
    pub count: u32,
}

impl Cases {
    pub fn new(terms: &Terms, assumed: Term, wrong: Term) -> Self {
        let tape = Tape::new(terms, &[assumed, wrong]);
        Self {
            widths: tape.inputs.iter().map(|&it| terms.width(it)).collect(),
            tape,
            assumed,
            wrong,
            random: Rng::with_seed(16),
            count: 0,
        }
    }

    /// Runs new cases until `total` have met the assumptions, and gives the first that is wrong.
    pub fn search(&mut self, total: u32) -> Option<Vec<u128>> {
        let mut case = vec![0; self.widths.len()];
        for _ in 0..total.saturating_sub(self.count) * DRAWS {
            self.draw(&mut case);
            if self.fails(&case) {
                return Some(case);
            }
            self.count += self.tape.value(self.assumed) as u32;
            if self.count >= total {
                break;
            }
        }
        None
    }

    fn draw(&mut self, case: &mut [u128]) {
        for (index, &width) in self.widths.iter().enumerate() {
            // Comparisons have their edges where two inputs are nearly equal.
            case[index] = match index > 0 && self.random.u8(..8) == 0 {
                true => {
                    let other = case[self.random.usize(..index)];
                    other.wrapping_add_signed(self.random.i128(-1..=1)) & mask(width)
                }
                false => edge_leaning(&mut self.random, width),
            };
        }
    }

    /// The case that gives each input the value that `value` has for it.
    pub fn case(&self, value: impl FnMut(Term) -> u128) -> Vec<u128> {
        self.tape.inputs.iter().copied().map(value).collect()
    }

    /// Whether `case` meets the assumptions and shows the claim wrong.
    pub fn fails(&mut self, case: &[u128]) -> bool {
        self.tape.run(case);
        self.tape.value(self.assumed) & self.tape.value(self.wrong) == 1
    }

    /// The failing `case`, with its inputs as simple as they can be made while it still fails.
    pub fn shrink(&mut self, mut case: Vec<u128>) -> Interpretation {
        let widths = self.widths.clone();
        let mut attempt = |case: &mut Vec<u128>, indices: &[usize], value: u128| {
            let mut changed = case.clone();
            indices.iter().for_each(|&it| changed[it] = value);
            self.fails(&changed).then(|| *case = changed).is_some()
        };
        // Equal inputs may have to stay equal, so they are first changed together.
        for together in [true, false, false] {
            for index in 0..case.len() {
                let old = case[index];
                let is_changed = |&it: &usize| it == index || together && case[it] == old;
                let indices = Vec::from_iter((0..case.len()).filter(is_changed));
                let ones = mask((128 - old.leading_zeros()) as u16);
                let bits = (2..128).map(|it| 1 << it);
                let simple = (0..4)
                    .chain([mask(widths[index])])
                    .chain(bits)
                    .chain([ones]);
                let mut simple = simple.filter(|&it| it <= ones);
                if simple.any(|it| it == old || attempt(&mut case, &indices, it)) {
                    continue;
                }
                for bit in (0..128).rev().filter(|it| old >> it & 1 == 1) {
                    let cleared = case[index] & !(1 << bit);
                    attempt(&mut case, &indices, cleared);
                }
            }
        }
        self.tape.run(&case);
        self.tape.interpretation()
    }
}
