//! Runs a tree of IR by its operators' meanings, to give a selector's code something to agree with.

use isagen_gen::model::Model;
use isagen_gen::model::features::FeatureSet;
use isagen_gen::select::{OperatorKind, Tree};
use isagen_runtime::Register;

use crate::execute::{EffectKind, Machine, Obstacle, Outcome, Run};
use crate::term::evaluate::Tape;
use crate::term::{Function, Op, Term};

/// The state in which a tree is run.
pub trait State {
    /// The value of the `value` leaf with this position, from left to right.
    fn leaf(&self, index: usize) -> u128;
    /// The contents of a register that has no parts.
    fn register(&self, register: Register) -> u128;
    /// What a load of so many bits finds at `address`.
    fn load(&self, address: u64, bits: u16) -> u128;
    /// The answer to `query(name, values...)`.
    fn query(&self, name: &str, values: &[u128]) -> u64;
}

/// What a tree does in one state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evaluation {
    /// Whether the operators' assumptions hold. If not, nothing else here is promised.
    pub is_defined: bool,
    /// The tree's value; 0 for `void`.
    pub value: u128,
    /// The address and the bits of each load.
    pub loads: Vec<(u64, u16)>,
    /// The address, the bits and the value of each store, in order.
    pub stores: Vec<(u64, u16, u128)>,
    /// The registers without parts that are written, each with its new contents.
    pub registers: Vec<(Register, u128)>,
    /// Where control goes, unless that is the next instruction.
    pub jump: Option<u64>,
    /// Whether the jump is a call.
    pub is_call: bool,
    /// Whether the tree faults, or has an effect outside the model.
    pub stops: bool,
}

/// A tree's meaning, ready to run in many states.
pub struct Evaluator<'m> {
    machine: Machine<'m>,
    run: Run,
    tape: Tape,
    leaves: Vec<Term>,
    value: Term,
    is_defined: Term,
    /// The condition that a jump is taken, and its target.
    exit: (Term, Term),
    /// Another result, and the condition that the root may give it.
    other: (Term, Term),
}

impl<'m> Evaluator<'m> {
    /// The meaning of `tree` on a CPU with `features`.
    ///
    /// The error says why it has none, or no single one: only the root may allow several results.
    pub fn new(model: &'m Model, features: FeatureSet, tree: &Tree) -> Result<Self, String> {
        let machine = Machine::new(model, features, &[]);
        let (terms, mut run, mut leaves) = (&machine.terms, machine.run(), Vec::new());
        let (value, outcome) = meaning(&machine, tree, &mut run, &mut leaves);
        let other = terms.variable(terms.width(value));
        let allowed = outcome.map_or(terms.equal(other, value), |it| machine.allows(&it, other));
        match machine.obstacle.take() {
            Some(Obstacle::Unknown(reason)) => return Err(reason),
            _ if machine.is_approximate.get() => return Err("a meaning calls itself".to_owned()),
            _ if terms.is_too_wide.get() => return Err("a value is too wide".to_owned()),
            _ => {}
        }
        let (is_defined, exit) = (terms.all(machine.assumptions.take()), machine.exit(&run));
        let mut roots = vec![value, is_defined, allowed, exit.0, exit.1, run.faults];
        roots.extend(run.loads.iter().flat_map(|it| [it.guard, it.address]));
        roots.extend(
            run.effects
                .iter()
                .flat_map(|it| it.values.iter().chain([&it.guard])),
        );
        roots.extend(run.registers.values());
        let (tape, other) = (Tape::new(terms, &roots), (other, allowed));
        Ok(Self {
            machine,
            run,
            tape,
            leaves,
            value,
            is_defined,
            exit,
            other,
        })
    }

    /// What the tree does in `state`.
    pub fn evaluate(&mut self, state: &dyn State) -> Evaluation {
        self.play(state, 0);
        let (terms, run, value) = (&self.machine.terms, &self.run, |it| self.tape.value(it));
        let loads = run.loads.iter().filter(|it| value(it.guard) == 1);
        let effects = run.effects.iter().filter(|it| value(it.guard) == 1);
        let (stores, others): (Vec<_>, Vec<_>) =
            effects.partition(|it| it.kind == EffectKind::Store);
        let stores = stores.iter().map(|it| {
            let [address, stored] = [it.values[0], it.values[1]];
            (value(address) as u64, terms.width(stored), value(stored))
        });
        let mut registers = Vec::from_iter(run.registers.iter().map(|it| (*it.0, value(*it.1))));
        registers.sort_unstable();
        Evaluation {
            is_defined: value(self.is_defined) == 1,
            value: value(self.value),
            loads: loads
                .map(|it| (value(it.address) as u64, terms.width(it.value)))
                .collect(),
            stores: stores.collect(),
            registers,
            jump: (value(self.exit.0) == 1).then(|| value(self.exit.1) as u64),
            is_call: run.calls,
            stops: value(run.faults) == 1 || !others.is_empty(),
        }
    }

    /// Whether the tree may give `result` in `state`, as it may give any NaN for a NaN.
    pub fn allows(&mut self, state: &dyn State, result: u128) -> bool {
        self.play(state, result);
        self.tape.value(self.other.1) == 1
    }

    fn play(&mut self, state: &dyn State, other: u128) {
        let (inputs, initial) = (self.tape.inputs.clone(), self.machine.initial.borrow());
        let strings = &self.machine.model.behaviours.strings;
        self.tape
            .result(|index, op, mask, values| match (op, inputs[index]) {
                (Op::Apply(Function::Load), _) => {
                    state.load(values[1] as u64, mask.count_ones() as u16)
                }
                (Op::Apply(Function::Query(name)), _) => {
                    state.query(&strings[name as usize], &values[1..]).into()
                }
                (_, input) if input == self.other.0 => other,
                (_, input) => {
                    let leaf = self.leaves.iter().position(|&it| it == input);
                    let register = initial.iter().find(|it| *it.1 == input);
                    let register = register.map(|it| state.register(*it.0));
                    leaf.map(|it| state.leaf(it)).or(register).unwrap_or(0)
                }
            });
    }
}

/// Runs `tree` on `run`, with a new variable among `leaves` for each `value`. Gives the tree's
/// value, and what its root did if that is an operator.
fn meaning(
    machine: &Machine,
    tree: &Tree,
    run: &mut Run,
    leaves: &mut Vec<Term>,
) -> (Term, Option<Outcome>) {
    let (terms, rules) = (&machine.terms, &machine.model.rules);
    let own = &rules.grammar.operators[tree.operator];
    let width = rules.meanings.widths[own.result].max(1);
    if let Some(number) = tree.constant {
        return (terms.integer(number, width), None);
    } else if own.kind == OperatorKind::Value {
        leaves.push(terms.variable(width));
        return (leaves[leaves.len() - 1], None);
    }
    let operands = Vec::from_iter(tree.operands.iter().map(|operand| {
        let (value, outcome) = meaning(machine, operand, run, leaves);
        if outcome.is_some_and(|it| it.has_alternatives()) {
            let name = &rules.grammar.operators[operand.operator].name;
            machine.give_up(format!("`{name}` allows several results"));
        }
        value
    }));
    let outcome = machine.operate(run, tree.operator, &operands, machine.start);
    machine.assume(outcome.assumed);
    (outcome.value, Some(outcome))
}
