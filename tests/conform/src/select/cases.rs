//! Boundary values for a tree, and what its meaning says that the driver has to see.

use fastrand::Rng;
use isagen_gen::model::Model;
use isagen_gen::select::{OperatorKind, Tree};
use isagen_prove::{Evaluation, Evaluator, State};
use isagen_runtime::Register;

use super::machine::Machine;
use super::{inputs, nodes, symbol_for, type_of};

/// Where in `memory` addresses are aimed.
pub const AIM: usize = 32;
/// The bytes in `memory`.
const MEMORY: usize = 64;
/// The most cases of one tree.
const CASES: usize = 1024;

/// Addresses that only the meanings see: of a symbol's entry in the global offset table, of the
/// thread-local variable's, of the caller, and of the top of the stack.
const GOT_ENTRY: u64 = 0x1000;
const TLS_ENTRY: u64 = 0x1008;
const CALLER: u64 = 0x2000;
const STACK: u64 = 0x3000;

#[rustfmt::skip]
const INTEGERS: &[u64] = &[
    0, 1, !0, 2, 5, 31, 32, 33, 63, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, !6,
    0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 1 << 32, !0 << 31, !0 >> 1, 1 << 63,
    0x1234_5678_9abc_def0, 0xfedc_ba98_7654_3211,
];

/// Zeros, ones, infinities, a NaN, subnormals, the greatest, and those at the integers' limits.
#[rustfmt::skip]
const SINGLES: &[u64] = &[
    0, 0x80000000, 0x3f800000, 0xbf800000, 0x7f800000, 0xff800000, 0x7fc00000, 1, 0x807fffff,
    0x7f7fffff, 0x3fc00000, 0xc0200000, 0x3eaaaaab, 0x4effffff, 0xcf000000, 0x4f7fffff, 0x5effffff,
    0xdf000000, 0x5f7fffff,
];

/// The doubles that correspond to [`SINGLES`].
#[rustfmt::skip]
const DOUBLES: &[u64] = &[
    0, 1 << 63, 0x3ff << 52, 0xbff << 52, 0x7ff << 52, 0xfff << 52, 0x7ff8 << 48, 1,
    0x800fffffffffffff, 0x7fefffffffffffff, 0x3ff8 << 48, 0xc004 << 48, 0x3fd5555555555555,
    0x41dfffffffc00000, 0xc1e << 52, 0x41efffffffe00000, 0x43dfffffffffffff, 0xc3e << 52,
    0x43efffffffffffff,
];

/// Where things are in the running driver.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub memory: u64,
    pub reached: u64,
    pub local: u64,
    pub thread: u64,
}

/// What a function leaves behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub out: u128,
    pub memory: [u8; MEMORY],
    /// 1 for `fell`, 2 for `reached` and 4 for a trap.
    pub exits: u64,
}

/// One state to run a tree in.
#[derive(Clone)]
pub struct Case<'a> {
    bench: &'a Bench<'a>,
    pub inputs: Vec<u128>,
    pub memory: [u8; MEMORY],
}

/// A tree, and what its cases share.
pub struct Bench<'a> {
    machine: &'a Machine,
    model: &'a Model,
    tree: &'a Tree,
    addresses: Addresses,
    /// For each `value` leaf, the symbol's address, or `None` if it is the next input.
    symbols: Vec<Option<u64>>,
}

impl State for Case<'_> {
    fn leaf(&self, index: usize) -> u128 {
        let symbols = &self.bench.symbols;
        let input = || self.inputs[symbols[..index].iter().filter(|it| it.is_none()).count()];
        symbols[index].map_or_else(input, u128::from)
    }

    fn register(&self, register: Register) -> u128 {
        let Bench {
            machine,
            model,
            addresses,
            ..
        } = self.bench;
        u128::from(match model.registers[register.index()].name.as_str() {
            name if name == machine.thread_pointer => addresses.thread,
            name if name == machine.link => CALLER,
            // The code reserves the place that it stores to conditionally.
            "reservation" => addresses.memory + AIM as u64 + 1,
            _ if model.behaviours.stack == Some(register) => STACK,
            _ => 0,
        })
    }

    fn load(&self, address: u64, bits: u16) -> u128 {
        let Addresses {
            memory,
            local,
            thread,
            ..
        } = self.bench.addresses;
        match (address, self.bench.offset(address, bits)) {
            (GOT_ENTRY, _) => memory.into(),
            (TLS_ENTRY, _) => local.wrapping_sub(thread).into(),
            (_, Some(at)) => {
                let bytes = &self.memory[at..at + usize::from(bits / 8)];
                bytes
                    .iter()
                    .rfold(0, |value, &byte| value << 8 | u128::from(byte))
            }
            _ => 0,
        }
    }

    fn query(&self, name: &str, _: &[u128]) -> u64 {
        match name {
            "got entry" => GOT_ENTRY,
            "tls entry" => TLS_ENTRY,
            _ => self.load(TLS_ENTRY, 64) as u64,
        }
    }
}

impl<'a> Bench<'a> {
    pub fn new(
        machine: &'a Machine,
        model: &'a Model,
        tree: &'a Tree,
        addresses: Addresses,
    ) -> Self {
        let mut bench = Self {
            machine,
            model,
            tree,
            addresses,
            symbols: Vec::new(),
        };
        bench.find_symbols(tree, "");
        bench
    }

    /// Lists the `value` leaves of `tree`, which is an operand of the operator called `parent`.
    fn find_symbols(&mut self, tree: &Tree, parent: &str) {
        let grammar = &self.model.rules.grammar;
        let own = &grammar.operators[tree.operator];
        if own.kind == OperatorKind::Value {
            let address = match symbol_for(parent) {
                "memory" => self.addresses.memory,
                "local" => self.addresses.local,
                _ => self.addresses.reached,
            };
            self.symbols
                .push((type_of(grammar, tree) == "symbol").then_some(address));
        }
        tree.operands
            .iter()
            .for_each(|it| self.find_symbols(it, &own.base));
    }

    /// Where in `memory` an aligned access of so many `bits` is, if it is there.
    fn offset(&self, address: u64, bits: u16) -> Option<usize> {
        let at = usize::try_from(address.checked_sub(self.addresses.memory)?).ok()?;
        (at < MEMORY && at.is_multiple_of((bits / 8).into())).then_some(at)
    }

    /// Whether the tree makes or drops a frame. Its code then leaves the stack as it was.
    fn is_frame(&self) -> bool {
        let base = &self.model.rules.grammar.operators[self.tree.operator].base;
        self.machine.around_frame.iter().any(|it| it.0 == base)
    }

    /// The first address of `done` that the driver could not follow, and where it had better be.
    fn stray(&self, done: &Evaluation) -> Option<(u64, u64)> {
        let stores = done.stores.iter().map(|it| (it.0, it.1));
        let loads = done.loads.iter().copied().filter(|it| !self.is_table(it.0));
        let mut accesses = loads
            .chain(stores)
            .filter(|it| self.offset(it.0, it.1).is_none());
        let (aim, reached) = (self.addresses.memory + AIM as u64, self.addresses.reached);
        let jump = done
            .jump
            .filter(|&it| it != reached && (it != CALLER || !self.tree.operands.is_empty()));
        let stray = accesses
            .next()
            .map(|it| (it.0, aim))
            .or(jump.map(|it| (it, reached)));
        stray.filter(|_| !self.is_frame())
    }

    /// Whether `address` is that of an entry which a symbol of the tree has in a table.
    fn is_table(&self, address: u64) -> bool {
        let operator = match address {
            GOT_ENTRY => "got",
            TLS_ENTRY => "tls",
            _ => return false,
        };
        let operators = &self.model.rules.grammar.operators;
        let mut nodes = nodes(self.tree).into_iter();
        nodes.any(|it| operators[it.operator].base == operator)
    }

    /// The cases for which the tree has a meaning, each with what the driver has to see. They are
    /// all the combinations of boundary values, or seeded ones if those are too many.
    pub fn cases(&'a self, meaning: &mut Evaluator) -> Vec<(Case<'a>, Outcome)> {
        let (grammar, mut random) = (&self.model.rules.grammar, Rng::with_seed(6));
        let constants = nodes(self.tree)
            .into_iter()
            .filter_map(|it| it.constant)
            .take(2);
        let near = constants.flat_map(|it| [-1, 0, 1].map(|step| it.wrapping_add(step) as u64));
        let integers = Vec::from_iter(near.chain(INTEGERS.iter().copied()));
        let choices = inputs(grammar, self.tree)
            .into_iter()
            .map(|it| match type_of(grammar, it) {
                "i1" => &[0, 1],
                "f32" => SINGLES,
                "f64" => DOUBLES,
                _ => &integers[..],
            });
        let choices = Vec::from_iter(choices);
        let total = choices
            .iter()
            .fold(1, |total: usize, it| total.saturating_mul(it.len()));
        let cases = (0..total.clamp(8, CASES)).filter_map(|number| {
            let mut rest = if total > CASES {
                random.usize(..total)
            } else {
                number
            };
            let inputs = choices.iter().map(|choices| {
                let (low, high) = (
                    choices[rest % choices.len()],
                    INTEGERS[random.usize(..INTEGERS.len())],
                );
                rest /= choices.len();
                u128::from(high) << 64 | u128::from(low)
            });
            let word = |index: usize| INTEGERS[(number + index + number / 32) % INTEGERS.len()];
            let memory = std::array::from_fn(|at| word(at / 8).to_le_bytes()[at % 8]);
            self.aimed(
                Case {
                    bench: self,
                    inputs: inputs.collect(),
                    memory,
                },
                meaning,
            )
        });
        cases.collect()
    }

    /// `case` and its outcome, if it has a meaning. An input that is added to a stray address is
    /// changed so that the address is in `memory`.
    fn aimed(&self, mut case: Case<'a>, meaning: &mut Evaluator) -> Option<(Case<'a>, Outcome)> {
        let mut done = meaning.evaluate(&case);
        for _ in 0..case.inputs.len() {
            let Some((address, wanted)) = self.stray(&done) else {
                break;
            };
            (case, done) = (0..case.inputs.len()).find_map(|index| {
                let (mut moved, grammar) = (case.clone(), &self.model.rules.grammar);
                let is_address =
                    type_of(grammar, inputs(grammar, self.tree)[index]) == self.machine.pointer;
                moved.inputs[index] =
                    moved.inputs[index].wrapping_add(wanted.wrapping_sub(address).into());
                let done = meaning.evaluate(&moved);
                let is_there = done.loads.iter().any(|it| it.0 == wanted)
                    || done.stores.iter().any(|it| it.0 == wanted)
                    || done.jump == Some(wanted);
                (is_address && is_there).then_some((moved, done))
            })?;
        }
        let outcome =
            (done.is_defined && self.stray(&done).is_none()).then(|| self.outcome(&case, &done))?;
        Some((case, outcome))
    }

    fn outcome(&self, case: &Case, done: &Evaluation) -> Outcome {
        let mut memory = case.memory;
        for &(address, bits, value) in &done.stores {
            if let Some(at) = self.offset(address, bits) {
                let size = usize::from(bits / 8);
                memory[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        let stack = done
            .registers
            .iter()
            .find(|it| Some(it.0) == self.model.behaviours.stack);
        let widest = u128::from(u64::MAX >> if self.machine.widest == "i32" { 32 } else { 0 });
        let out = match (
            done.stores.first().zip(stack),
            type_of(&self.model.rules.grammar, self.tree),
        ) {
            // The room below what a new frame has saved.
            (Some((saved, stack)), _) => (saved.0 as u32).wrapping_sub(stack.1 as u32).into(),
            // The code extends these with their sign.
            (_, "i1") => done.value.wrapping_neg() & widest,
            (_, "i32") => done.value as i32 as u128 & widest,
            _ => done.value,
        };
        let exits = match done.jump {
            _ if done.stops => 4,
            Some(_) if self.is_frame() => 1,
            Some(CALLER) => 0,
            Some(_) => 2 | u64::from(done.is_call),
            None => 1,
        };
        Outcome { out, memory, exits }
    }
}
