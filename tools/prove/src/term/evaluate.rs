//! Works out the values of terms.

use isagen_run::float::MODES;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::float::NEGATIVE;
use super::{Function, NARROW, Op, Term, Terms, mask, signed};

/// The arguments of one operation.
pub type Values = SmallVec<[u128; 4]>;

impl Op {
    /// The result for `values`, the first two of which have `widths`. Bits above the result's width
    /// may be set.
    #[inline(always)]
    pub fn apply(self, values: &[u128], [width, second]: [u16; 2]) -> u128 {
        let [a, b, c] = [0, 1, 2].map(|it| values.get(it).copied().unwrap_or(0));
        let count = || b.min(NARROW.into()) as u32;
        match self {
            Self::Constant(number) => number,
            Self::Not => !a,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide(_) if b == 0 => 0,
            Self::Divide(false) => a / b,
            Self::Divide(true) => signed(a, width).wrapping_div(signed(b, width)) as u128,
            Self::ShiftLeft => a.unbounded_shl(count()),
            Self::ShiftRight(false) => a.unbounded_shr(count()),
            Self::ShiftRight(true) => signed(a, width).unbounded_shr(count()) as u128,
            Self::Equal => (a == b).into(),
            Self::Less(false) => (a < b).into(),
            Self::Less(true) => (signed(a, width) < signed(b, width)).into(),
            Self::Choose => [c, b][a as usize & 1],
            Self::Concat => a.unbounded_shl(second.into()) | b,
            Self::Extract(low) => a >> low,
            Self::SignExtend => signed(a, width) as u128,
            Self::CountOnes => a.count_ones().into(),
            Self::LeadingZeros => (a.leading_zeros() - u32::from(NARROW - width)).into(),
            Self::TrailingZeros => a.trailing_zeros().min(width.into()).into(),
            Self::Apply(Function::Float(operation)) => float(operation, values).0 as u128,
            Self::Apply(Function::Exceptions(operation)) => float(operation, values).1.into(),
            Self::Variable(_) | Self::Apply(_) => unreachable!("a test case gives the inputs"),
        }
    }
}

/// The emulator's result and exceptions for `values`, the last of which is the control value. An
/// instruction faults on a mode that does not exist, so any other may stand in for that.
#[inline(never)]
fn float(operation: isagen_run::float::Operation, values: &[u128]) -> (i64, u8) {
    let (operands, control) = (&values[..values.len() - 1], values[values.len() - 1] as i64);
    let mut operands = [0, 1, 2].map(|it| operands.get(it).map_or(0, |&it| it as i64));
    operands[0] ^= i64::from(control & NEGATIVE != 0) << (operation.from - 1);
    operation.apply(operands, control & !0xff | (control & 7).min(MODES - 1))
}

/// One operation of a [`Tape`]. Its arguments are positions in the tape.
struct Step {
    position: usize,
    op: Op,
    mask: u128,
    widths: [u16; 2],
    arguments: SmallVec<[u32; 4]>,
    /// The step's position among the inputs, if it is one.
    input: Option<usize>,
}

/// Some terms as a list of steps, which is quick to run many times.
pub struct Tape {
    /// The terms, each after its arguments.
    terms: Vec<Term>,
    /// The terms that are variables, or functions that are not known.
    pub inputs: Vec<Term>,
    steps: Vec<Step>,
    values: Vec<u128>,
    /// What each function that is not known was applied to in the last run, and what it gave.
    applied: Vec<(Application, u128)>,
}

/// A function or a variable, the mask of its width, and its arguments.
type Application = (Op, u128, Values);

/// A value for each variable, and for each function that is not known. What is not listed is 0.
#[derive(Clone, Default)]
pub struct Interpretation(FxHashMap<Application, u128>);

impl Tape {
    /// The tape that works out `roots`.
    pub fn new(pool: &Terms, roots: &[Term]) -> Self {
        let terms = pool.cone(roots);
        let (mut steps, mut inputs, mut values) = (Vec::new(), Vec::new(), vec![0; terms.len()]);
        for (position, &term) in terms.iter().enumerate() {
            let node = pool.node(term);
            if let Op::Constant(number) = node.op {
                values[position] = number;
                continue;
            }
            let width = |index| node.arguments.get(index).map_or(0, |&it| pool.width(it));
            let place = |argument| terms.partition_point(|it| it < argument) as u32;
            steps.push(Step {
                position,
                op: node.op,
                mask: mask(node.width),
                widths: [width(0), width(1)],
                arguments: node.arguments.iter().map(place).collect(),
                input: node.op.is_input().then_some(inputs.len()),
            });
            inputs.extend(node.op.is_input().then_some(term));
        }
        Self {
            terms,
            inputs,
            steps,
            values,
            applied: Vec::new(),
        }
    }

    /// Runs the tape with a value for each of its inputs. Where a function is applied to the same
    /// arguments again, the earlier value stands.
    pub fn run(&mut self, inputs: &[u128]) {
        self.run_with(|index, _| inputs[index]);
    }

    /// Runs the tape with its inputs from `interpretation`.
    pub fn interpret(&mut self, interpretation: &Interpretation) {
        self.run_with(|_, key| interpretation.0.get(key).copied().unwrap_or(0));
    }

    fn run_with(&mut self, input: impl Fn(usize, &Application) -> u128) {
        let mut applied = std::mem::take(&mut self.applied);
        applied.clear();
        self.result(|index, op, mask, values| {
            let key = (op, mask, Values::from_slice(values));
            let earlier = applied.iter().find(|it| !values.is_empty() && it.0 == key);
            let result = earlier.map_or_else(|| input(index, &key), |it| it.1);
            applied.push((key, result & mask));
            result
        });
        self.applied = applied;
    }

    /// Runs the tape, and gives the value of its last term. `input` gives each input's value from
    /// its position, its operation, the mask of its width and its arguments.
    pub fn result(&mut self, mut input: impl FnMut(usize, Op, u128, &[u128]) -> u128) -> u128 {
        for step in &self.steps {
            let value = |&position: &u32| self.values[position as usize];
            let result = match (step.input, &step.arguments[..]) {
                (Some(index), []) => input(index, step.op, step.mask, &[]),
                (None, [a]) => step.op.apply(&[value(a)], step.widths),
                (None, [a, b]) => step.op.apply(&[value(a), value(b)], step.widths),
                (None, [a, b, c]) => step.op.apply(&[value(a), value(b), value(c)], step.widths),
                (own, all) => {
                    let values = Values::from_iter(all.iter().map(value));
                    match own {
                        Some(index) => input(index, step.op, step.mask, &values),
                        None => step.op.apply(&values, step.widths),
                    }
                }
            };
            self.values[step.position] = result & step.mask;
        }
        self.values.last().copied().unwrap_or(0)
    }

    /// The value of `term` in the last run; the low bits if it is wider than [`NARROW`].
    pub fn value(&self, term: Term) -> u128 {
        self.values[self.terms.partition_point(|&it| it < term)]
    }

    /// The inputs of the last run.
    pub fn interpretation(&self) -> Interpretation {
        Interpretation(self.applied.iter().cloned().collect())
    }
}

impl Interpretation {
    /// The value of `term`.
    pub fn value(&self, pool: &Terms, term: Term) -> u128 {
        let mut tape = Tape::new(pool, &[term]);
        tape.interpret(self);
        tape.value(term)
    }

    /// Gives `input`, which is a variable or a function's application, this `value`.
    pub fn set(&mut self, pool: &Terms, input: Term, value: u128) {
        let node = pool.node(input);
        let arguments = node.arguments.iter().map(|&it| self.value(pool, it));
        let key = (node.op, mask(node.width), arguments.collect());
        self.0.insert(key, value);
    }
}
