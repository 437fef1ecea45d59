//! A term as a function of numbers, for running instructions and operators on test inputs.

use std::cell::RefCell;

use crate::execute::{EffectKind, Machine, Run};
use crate::term::evaluate::Tape;
use crate::term::{Function, Op, Term, Terms};

/// An odd number whose bits look random.
pub const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

/// How far an instruction or an operator reaches beyond its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    Pure,
    Loads,
    /// It stores or jumps, and gives no value.
    Effect,
}

/// The slow kinds of arithmetic in a meaning. An instruction that has one is used only for a
/// pattern that has it too, since a divider is a poor way to compare with zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Work(u8);

impl Work {
    const PRODUCTS: Self = Self(1);
    const QUOTIENTS: Self = Self(2);
    pub const FLOATS: Self = Self(4);

    fn of(terms: &Terms, output: Term) -> Self {
        let each = terms
            .cone(&[output])
            .into_iter()
            .map(|it| match terms.view(it) {
                (Op::Multiply, [_, factor, _]) if terms.number(factor).is_none() => Self::PRODUCTS,
                (Op::Divide(_), _) => Self::QUOTIENTS,
                (Op::Apply(Function::Float(_)), _) => Self::FLOATS,
                _ => Self::default(),
            });
        each.fold(Self::default(), Self::with)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn includes(self, other: Self) -> bool {
        self.with(other) == self
    }
}

/// What a pattern asks of the instructions that compute it.
pub type Demand = (Reach, Work);

/// Where an input of a tape comes from.
enum Input {
    Parameter(usize),
    Fixed(u128),
    /// A load. Memory holds a hash of the address and of the access's width.
    Memory,
}

pub struct Formula {
    tape: RefCell<Tape>,
    inputs: Vec<Input>,
    pub work: Work,
}

impl Formula {
    /// `output` as a function of the variables `parameters`. It is `None` if `output` depends on
    /// any state but memory, `pc` and the rounding mode.
    pub fn new(machine: &Machine, parameters: &[Term], output: Term) -> Option<Self> {
        let (terms, tape) = (&machine.terms, Tape::new(&machine.terms, &[output]));
        let [pc, rounding] =
            [machine.start, machine.rounding(&machine.run())].map(|it| terms.cone(&[it]));
        let input = |term: &Term| match parameters.iter().position(|it| it == term) {
            Some(index) => Some(Input::Parameter(index)),
            None if pc.contains(term) => Some(Input::Fixed((MIXER & !0xf).into())),
            None if rounding.contains(term) => Some(Input::Fixed(0)),
            None => (terms.view(*term).0 == Op::Apply(Function::Load)).then_some(Input::Memory),
        };
        let inputs = tape.inputs.iter().map(input).collect::<Option<_>>()?;
        let is_whole = machine.obstacle.borrow().is_none() && !terms.is_too_wide.get();
        let tape = RefCell::new(tape);
        is_whole.then_some(Self {
            tape,
            inputs,
            work: Work::of(terms, output),
        })
    }

    pub fn value(&self, arguments: &[u128]) -> u128 {
        let mut tape = self.tape.borrow_mut();
        tape.result(|index, _, width_mask, values| match self.inputs[index] {
            Input::Parameter(parameter) => arguments[parameter],
            Input::Fixed(value) => value,
            Input::Memory => contents(values[1] as u64, width_mask).into(),
        })
    }
}

/// What a load finds at `address`. One place in four holds 0 or 1, as an `i1` in memory has to.
fn contents(address: u64, width_mask: u128) -> u64 {
    let mixed = (address ^ MIXER.rotate_left(width_mask.count_ones() + 1)).wrapping_mul(MIXER);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(MIXER);
    let mixed = mixed ^ mixed >> 32;
    if mixed >> 40 & 3 == 0 {
        mixed & 1
    } else {
        mixed
    }
}

/// How far `run` reaches, and the term to compare it by: `value`, or a hash of its one store or of
/// its jump. It is `None` if the run does both, or anything else.
pub fn outcome(machine: &Machine, run: &Run, value: Option<Term>) -> Option<(Reach, Term)> {
    let terms = &machine.terms;
    let parts = match (value, &run.effects[..], run.jumps.is_empty()) {
        (Some(value), [], true) if run.loads.is_empty() => return Some((Reach::Pure, value)),
        (Some(value), [], true) => return Some((Reach::Loads, value)),
        (None, [store], true) if store.kind == EffectKind::Store && store.guard == Term::TRUE => {
            let width = terms.constant(terms.width(store.values[1]).into(), 64);
            vec![width, store.values[0], store.values[1]]
        }
        (None, [], false) if !run.calls => {
            let (is_taken, target) = machine.exit(run);
            vec![
                is_taken,
                terms.choose(is_taken, target, terms.constant(0, 64)),
            ]
        }
        _ => return None,
    };
    let hash = parts.into_iter().fold(terms.constant(0, 64), |hash, part| {
        let sum = terms.add(hash, terms.resize(part, 64, false));
        terms.multiply(sum, terms.constant(MIXER.into(), 64))
    });
    Some((Reach::Effect, hash))
}
