//! Turns terms into the generator's circuits, and asks its SAT solver about them.

use std::iter::zip;

use isagen_gen::model::logic::{Bit, Circuit, Undecided, Word, constant, resized};
use isagen_runtime::tables::program::Op as Operator;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::term::{Node, Op, Term, Terms};

/// The most inputs of a part of a goal that is settled by itself, by trying all their values.
const SMALL: usize = 12;
/// A decision of the solver's takes longer in a large circuit, and counts once more for so many
/// gates.
const GATES_A_STEP: u64 = 4_000;

/// How products and quotients become gates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    /// As functions of which only this is known: equal operands give equal results. What is
    /// impossible then is impossible, but what is possible may not really be.
    Abstract,
    Exact,
}

/// Whether `node` is too hard for a solver to be given as it is at first.
pub fn is_nonlinear(terms: &Terms, node: &Node) -> bool {
    match node.op {
        Op::Multiply => terms.number(node.arguments[1]).is_none(),
        Op::Divide(_) => true,
        _ => false,
    }
}

/// Values of the inputs of `goal` that seem to make it hold, or `None` if there are none. The
/// solver's steps are taken from `steps`.
pub fn solve(
    terms: &Terms,
    goal: Term,
    arithmetic: Arithmetic,
    steps: &mut u64,
) -> Result<Option<FxHashMap<Term, u128>>, Undecided> {
    let mut blaster = Blaster::default();
    let (mut words, mut inputs) = (FxHashMap::<Term, Word>::default(), Vec::new());
    for term in terms.cone(&[goal]) {
        let node = terms.node(term);
        let arguments = Vec::from_iter(node.arguments.iter().map(|it| &words[it][..]));
        let is_hidden = arithmetic == Arithmetic::Abstract && is_nonlinear(terms, &node);
        let word = match node.op {
            Op::Variable(_) => blaster.circuit.inputs(node.width.into()),
            _ if is_hidden || matches!(node.op, Op::Apply(_)) => blaster.apply(&node, &arguments),
            _ => blaster.operate(&node, &arguments),
        };
        words.insert(term, word);
        inputs.extend(node.op.is_input().then_some(term));
    }
    let circuit = &mut blaster.circuit;
    let conjuncts = circuit.conjuncts(words[&goal][0]).into_iter();
    let conjuncts = Vec::from_iter(conjuncts.map(|it| without_small_cases(circuit, it)));
    let question = circuit.all(blaster.congruences.into_iter().chain(conjuncts));
    let weight = 1 + question.node() as u64 / GATES_A_STEP;
    let mut left = *steps / weight;
    let answer = circuit.solve_within(question, &mut left);
    *steps = left * weight;
    Ok(answer?.map(|answer| {
        let value = |input| (input, circuit.value(&answer, &words[&input]));
        inputs.into_iter().map(value).collect()
    }))
}

/// `bit`, without those of its disjuncts that have few inputs and that none of them set. Where the
/// bits or lanes of a result do not depend on each other, that settles each by itself.
fn without_small_cases(circuit: &mut Circuit, bit: Bit) -> Bit {
    let mut cases = circuit.conjuncts(!bit);
    let count = cases.len();
    cases.retain(|&it| {
        !is_small(circuit, it) || !matches!(circuit.solve_within(!it, &mut 0), Ok(None))
    });
    if cases.len() == count {
        bit
    } else {
        !circuit.all(cases)
    }
}

/// Whether `bit` depends on so few inputs that the circuit tries all their values.
fn is_small(circuit: &Circuit, bit: Bit) -> bool {
    let (mut seen, mut open, mut inputs) = (FxHashSet::default(), vec![bit], 0);
    while let Some(bit) = open.pop().filter(|_| inputs <= SMALL) {
        match seen.insert(bit.node()) {
            true if circuit.is_input(bit) => inputs += 1,
            true => open.extend(circuit.conjuncts(bit.is(!bit.is_inverted()))),
            false => {}
        }
    }
    inputs <= SMALL
}

#[derive(Default)]
struct Blaster {
    circuit: Circuit,
    /// Each function that has been applied, with its arguments and its result.
    applied: Vec<(Op, Vec<Word>, Word)>,
    /// For each two applications of a function, that equal arguments give equal results.
    congruences: Vec<Bit>,
}

impl Blaster {
    fn apply(&mut self, node: &Node, arguments: &[&[Bit]]) -> Word {
        let circuit = &mut self.circuit;
        let (result, mut same) = (circuit.inputs(node.width.into()), Vec::new());
        for (op, earlier, word) in &self.applied {
            let widths = earlier.iter().map(Vec::len);
            if (*op, word.len()) != (node.op, result.len())
                || !widths.eq(arguments.iter().map(|it| it.len()))
            {
                continue;
            }
            let mut are_equal = |own: &[&[Bit]]| {
                let each = Vec::from_iter(zip(earlier, own).map(|(a, b)| circuit.equal(a, b)));
                circuit.all(each)
            };
            let straight = are_equal(arguments);
            let crossed = match arguments {
                [a, b, rest @ ..] if op.commutes() => are_equal(&[&[*b, *a], rest].concat()),
                _ => Bit::FALSE,
            };
            match circuit.or(straight, crossed) {
                Bit::TRUE => return word.clone(),
                are_same => same.push((are_same, word)),
            }
        }
        for (are_same, word) in same {
            let agree = circuit.equal(word, &result);
            self.congruences.push(circuit.or(!are_same, agree));
        }
        let arguments = arguments.iter().map(|it| it.to_vec()).collect();
        self.applied.push((node.op, arguments, result.clone()));
        result
    }

    fn operate(&mut self, node: &Node, arguments: &[&[Bit]]) -> Word {
        let (circuit, width) = (&mut self.circuit, usize::from(node.width));
        let [a, b, c] = [0, 1, 2].map(|it| arguments.get(it).copied().unwrap_or_default());
        let operator = match node.op {
            Op::Constant(number) => {
                return (0..width)
                    .map(|at| (number >> at & 1 == 1).into())
                    .collect();
            }
            Op::Not => return a.iter().map(|&bit| !bit).collect(),
            Op::Equal => return vec![circuit.equal(a, b)],
            Op::Less(is_signed) => return vec![self.less(a, b, is_signed)],
            Op::Choose => return circuit.select(a[0], b, c),
            Op::Concat => return [b, a].concat(),
            Op::Extract(low) => return a[low.into()..][..width].to_vec(),
            Op::SignExtend => return resized(a, width, true),
            Op::Divide(is_signed) => return self.divide(a, b, is_signed),
            Op::And => Operator::And,
            Op::Or => Operator::Or,
            Op::Xor => Operator::Xor,
            Op::Add => Operator::Add,
            Op::Subtract => Operator::Subtract,
            Op::Multiply => Operator::Multiply,
            Op::ShiftLeft => Operator::ShiftLeft,
            Op::ShiftRight(true) => Operator::ShiftRight,
            Op::ShiftRight(false) => Operator::LogicalShiftRight,
            Op::CountOnes => Operator::CountOnes,
            Op::LeadingZeros => Operator::LeadingZeros,
            Op::TrailingZeros => Operator::TrailingZeros,
            Op::Variable(_) | Op::Apply(_) => unreachable!("these have no gates"),
        };
        circuit.apply(operator, a, b).0
    }

    /// Compares two words with the gates that the comparison in the other order has too, so that
    /// the solver need not find out that only one of them can hold.
    fn less(&mut self, a: &[Bit], b: &[Bit], is_signed: bool) -> Bit {
        let circuit = &mut self.circuit;
        if a <= b || b.iter().all(|it| it.node() == 0) {
            return circuit.less(a, b, is_signed);
        }
        let (is_greater, is_equal) = (circuit.less(b, a, is_signed), circuit.equal(a, b));
        circuit.and(!is_greater, !is_equal)
    }

    /// The circuits divide signed numbers, so an unsigned one gets one more bit.
    fn divide(&mut self, a: &[Bit], b: &[Bit], is_signed: bool) -> Word {
        let [x, y] = [a, b].map(|it| resized(it, it.len() + usize::from(!is_signed), false));
        let (result, by_zero) = self.circuit.apply(Operator::Divide, &x, &y);
        (self.circuit).select(by_zero, &constant(0, a.len()), &result[..a.len()])
    }
}
