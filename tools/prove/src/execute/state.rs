//! What a run has done: to registers, to memory, to the host and to the flow of control.

use isagen_runtime::{ClassId, Register};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Machine;
use crate::term::{Function, NARROW, Term};

/// The bits in a count of loads or of effects.
const COUNT_BITS: u16 = 16;

/// The new contents of some registers without parts.
pub type Writes = FxHashMap<Register, Term>;

/// Something that the outside sees, and whose order matters.
#[derive(Clone)]
pub struct Effect {
    /// The condition under which it happens.
    pub guard: Term,
    /// How many effects have happened before it.
    pub position: Term,
    pub kind: EffectKind,
    /// A store's address and value, or the values for the host.
    pub values: Vec<Term>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EffectKind {
    Store,
    /// The number of the name's string.
    Outside(u32),
    SystemCall,
}

/// A read of memory. Between two effects, the order of loads does not matter.
#[derive(Clone)]
pub struct Load {
    /// The condition under which it happens.
    pub guard: Term,
    /// How many effects have happened before it.
    pub position: Term,
    pub address: Term,
    pub value: Term,
}

#[derive(Clone)]
pub struct Jump {
    /// The condition under which it is taken, and control does not come back into the run.
    pub guard: Term,
    pub target: Term,
    /// Whether the target is given as a distance, and so may be a later instruction of the run.
    pub is_local: bool,
}

/// What some code has done so far.
#[derive(Clone)]
pub struct Run {
    pub registers: Writes,
    /// The address of the next instruction in memory.
    pub pc: Term,
    /// The condition under which control gets there.
    pub path: Term,
    pub loads: Vec<Load>,
    pub effects: Vec<Effect>,
    /// How many effects have happened.
    pub position: Term,
    /// The condition under which the run has faulted.
    pub faults: Term,
    /// At most one guard holds.
    pub jumps: Vec<Jump>,
    /// Whether one of the jumps is a call.
    pub calls: bool,
}

impl Machine<'_> {
    /// A run that has done nothing yet.
    pub fn run(&self) -> Run {
        Run {
            registers: Writes::default(),
            pc: self.start,
            path: Term::TRUE,
            loads: Vec::new(),
            effects: Vec::new(),
            position: self.terms.constant(0, COUNT_BITS),
            faults: Term::FALSE,
            jumps: Vec::new(),
            calls: false,
        }
    }

    /// The units of `count` registers of `class` from `first` on, low first. A constant register
    /// stands for each one of its span, and a span ends early at a code that has no register.
    pub fn span(&self, first: Register, class: ClassId, count: u16) -> SmallVec<[Register; 2]> {
        let model = self.model;
        if count == 1 || model.registers[first.index()].constant.is_some() {
            return (0..count).flat_map(|_| model.units(first)).collect();
        }
        let entries = model.class(class).entries.iter();
        let mut entries = entries.filter(|it| model.features.satisfied(it.needs, self.features));
        let code = entries
            .clone()
            .find(|it| it.value == first.0)
            .map(|it| it.code);
        let code_at = |offset| code.and_then(|it| it.checked_add(offset));
        let registers = (0..count).map_while(|at| entries.find(|it| Some(it.code) == code_at(at)));
        registers
            .flat_map(|it| model.units(Register(it.value)))
            .collect()
    }

    /// The contents of `units`. Those that none of `layers` has are as the claim found them.
    pub fn read(&self, units: &[Register], layers: &[&Writes]) -> Term {
        self.terms.join(units.iter().map(|&unit| {
            let definition = &self.model.registers[unit.index()];
            let width = definition.width;
            let constant = definition.constant.map(|it| self.terms.integer(it, width));
            let written = || layers.iter().find_map(|it| it.get(&unit).copied());
            constant.or_else(written).unwrap_or_else(|| {
                let mut initial = self.initial.borrow_mut();
                *initial
                    .entry(unit)
                    .or_insert_with(|| self.terms.variable(width))
            })
        }))
    }

    /// Each of `units` that is no constant, with the bits of `value` that belong in it.
    pub fn distribute(&self, units: &[Register], value: Term) -> SmallVec<[(Register, Term); 2]> {
        let (terms, mut offset) = (&self.terms, 0);
        let parts = units.iter().filter_map(|&unit| {
            let definition = &self.model.registers[unit.index()];
            let part = terms.lane(value, terms.constant(offset, 64), definition.width);
            offset += u128::from(definition.width);
            definition.constant.is_none().then_some((unit, part))
        });
        parts.collect()
    }

    /// Reads `width` bits at `address` where `guard` holds.
    pub fn load(&self, run: &mut Run, guard: Term, address: Term, width: u16) -> Term {
        let (terms, address) = (&self.terms, self.access(run, guard, address, width));
        let value = terms.join((0..width).step_by(NARROW.into()).map(|offset| {
            let arguments = [run.position, terms.offset(address, (offset / 8).into())];
            terms.apply(Function::Load, &arguments, (width - offset).min(NARROW))
        }));
        run.loads.push(Load {
            guard,
            position: run.position,
            address,
            value,
        });
        value
    }

    /// Writes `value` at `address` where `guard` holds.
    pub fn store(&self, run: &mut Run, guard: Term, address: Term, value: Term) {
        let address = self.access(run, guard, address, self.terms.width(value));
        self.effect(run, guard, EffectKind::Store, vec![address, value]);
    }

    /// Faults if the machine refuses this access, and gives the bits that its address has.
    fn access(&self, run: &mut Run, guard: Term, address: Term, width: u16) -> Term {
        let terms = &self.terms;
        if self.model.behaviours.aligned && matches!(width, 16 | 32 | 64) {
            let stray = terms.extract(address, 0, (width / 8).ilog2() as u16);
            run.faults = terms.or(run.faults, terms.and(guard, terms.truth(stray)));
        }
        terms.extract(address, 0, self.address_width)
    }

    pub fn effect(&self, run: &mut Run, guard: Term, kind: EffectKind, values: Vec<Term>) {
        run.effects.push(Effect {
            guard,
            position: run.position,
            kind,
            values,
        });
        run.position = self.terms.add(run.position, self.count([guard]));
    }

    /// How many of `conditions` hold.
    pub fn count(&self, conditions: impl IntoIterator<Item = Term>) -> Term {
        let terms = &self.terms;
        let each = conditions
            .into_iter()
            .map(|it| terms.resize(it, COUNT_BITS, false));
        each.fold(terms.constant(0, COUNT_BITS), |sum, it| terms.add(sum, it))
    }

    /// Lets control come back to `run` where a local jump goes to its next instruction, which it
    /// has under the condition `layout`.
    pub fn resume(&self, run: &mut Run, layout: Term) {
        let terms = &self.terms;
        for jump in run.jumps.iter_mut().filter(|it| it.is_local) {
            let arrives = terms.all([layout, jump.guard, terms.equal(jump.target, run.pc)]);
            run.path = terms.or(run.path, arrives);
            jump.guard = terms.and(jump.guard, terms.not(arrives));
        }
    }

    /// The condition under which control leaves `run` by a jump, and the target then.
    pub fn exit(&self, run: &Run) -> (Term, Term) {
        let terms = &self.terms;
        let (first, jumps) = (run.jumps.first(), run.jumps.iter());
        let target = jumps
            .clone()
            .fold(first.map_or(run.pc, |it| it.target), |other, jump| {
                terms.choose(jump.guard, jump.target, other)
            });
        (terms.any(jumps.map(|it| it.guard)), target)
    }
}
