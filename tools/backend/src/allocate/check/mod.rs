//! A symbolic checker of allocations.
//!
//! It follows, along every path, which values each unit and spill slot is sure to hold, and requires
//! each instruction to find its operands where it looks for them, in registers that it may have.

#[cfg(test)]
mod programs;
mod state;
#[cfg(test)]
mod tests;

use super::{Allocation, SpillLocation, Step};
use crate::mir::code::{BankId, Code, Inst, Kind, Operand, Physical, Role};
use crate::target::registers::{Registers, UnitMask};
use state::{Name, State, Storage};
use std::collections::BTreeSet;

/// What is wrong with an allocation.
pub type Result = std::result::Result<(), &'static str>;

fn require(holds: bool, fault: &'static str) -> Result {
    if holds { Ok(()) } else { Err(fault) }
}

/// A function before and after allocation.
pub struct Checker<'a> {
    pub code: &'a Code,
    pub registers: &'a Registers,
    /// The registers that the function may not use.
    pub reserved: &'a [Physical],
    pub allocation: &'a Allocation,
}

/// What is pending at a point of a block.
#[derive(Default)]
struct Context<'a> {
    /// The operands of the last move into physical registers.
    passed: &'a [Operand],
    /// The registers that the current bundle has for itself.
    taken: &'a [Operand],
    in_bundle: bool,
}

impl<'a> Checker<'a> {
    /// Checks every path through the function.
    pub fn check(&self) -> Result {
        let order = &self.code.order;
        let mut ranks = vec![0; self.code.blocks.len()];
        (order.iter().enumerate()).for_each(|(rank, &block)| ranks[block as usize] = rank);
        let mut first = State::default();
        for unit in 0..self.registers.all.len() as Physical {
            first.write(Name::Physical(unit), Storage::Unit(unit));
        }
        let mut entering = vec![None; order.len()];
        entering[0] = Some(first);
        let mut work = BTreeSet::from([0]);
        while let Some(rank) = work.pop_first() {
            let mut state = entering[rank].clone().unwrap_or_default();
            // States only lose facts, so a fault found early is one at the fixed point too.
            self.block(order[rank], &mut state)?;
            for to in self.code.block(order[rank]).exit.successors() {
                let to = ranks[to as usize];
                let has_changed = match &mut entering[to] {
                    Some(known) => known.meet(&state),
                    unseen => unseen.replace(state.clone()).is_none(),
                };
                work.extend(has_changed.then_some(to));
            }
        }
        Ok(())
    }

    /// The units of `register`. One that is in no bank is its own unit, as often as is asked.
    fn units(&self, register: Physical, count: usize) -> impl Iterator<Item = Physical> + use<'a> {
        let parts = self.registers.get(register).parts.iter().copied();
        parts.chain(std::iter::repeat(register)).take(count)
    }

    /// How many units a value of `bank` has.
    fn size(&self, bank: BankId) -> usize {
        let first = self.registers.bank(bank).masks.first();
        first.map_or(1, |it| it.units().len())
    }

    fn size_of(&self, operand: &Operand) -> usize {
        match operand.as_virtual() {
            _ if operand.part.is_some() => 1,
            Some(register) => self.size(self.code.virtuals[register as usize].bank),
            None => self
                .registers
                .get(operand.value as Physical)
                .parts
                .len()
                .max(1),
        }
    }

    /// The names of the `count` units of `operand`.
    fn names(&self, operand: &Operand, count: usize) -> Vec<Name> {
        let first = operand.part.unwrap_or(0);
        match operand.as_virtual() {
            Some(register) => (first..)
                .take(count)
                .map(|it| Name::Virtual(register, it))
                .collect(),
            None => self
                .units(operand.value as Physical, count)
                .map(Name::Physical)
                .collect(),
        }
    }

    fn transfer(&self, state: &mut State, step: Step, context: &Context) -> Result {
        let units = |register, bank| {
            Vec::from_iter(self.units(register, self.size(bank)).map(Storage::Unit))
        };
        let homes = |home, bank| {
            let (size, bytes) = (self.size(bank) as u32, self.registers.bank(bank).bytes);
            Vec::from_iter((0..size).map(|unit| match home {
                SpillLocation::Slot(offset) => Storage::Slot(offset + unit * bytes / size),
                SpillLocation::Rematerialised(inst) => Storage::Rematerialised(inst, unit as u8),
            }))
        };
        let (to, from, bank) = match step {
            Step::Copy { to, from, bank } => (units(to, bank), units(from, bank), bank),
            Step::Load { to, from, bank } => (units(to, bank), homes(from, bank), bank),
            Step::Store { to, from, bank } => (
                homes(SpillLocation::Slot(to), bank),
                units(from, bank),
                bank,
            ),
            Step::Inst(_) => return Err("an instruction is out of order"),
        };
        require(
            self.registers.bank(bank).bytes > 0,
            "a value with no home is copied or spilled",
        )?;
        let is_copy = matches!(step, Step::Copy { .. });
        require(
            is_copy || !context.in_bundle,
            "spill code comes between flags and their use",
        )?;
        state.copy(&to, &from);
        Ok(())
    }

    fn block(&self, block: u32, state: &mut State) -> Result {
        let body = &self.allocation.bodies[block as usize];
        let mut steps = self.allocation.steps[body.start as usize..body.end as usize]
            .iter()
            .copied();
        let mut context = Context::default();
        for index in self.code.block(block).body.clone() {
            let inst = &self.code.insts[index as usize];
            let operands = self.code.operands_of(inst);
            let result = || operands.iter().find(|it| it.kind == Kind::Virtual);
            let result = || result().map_or(Vec::new(), |it| self.names(it, self.size_of(it)));
            match inst.role {
                Role::Moves => {
                    let pairs = operands.chunks(2).flat_map(|pair| {
                        let [to, from] =
                            [0, 1].map(|it| self.names(&pair[it], self.size_of(&pair[0])));
                        to.into_iter().zip(from)
                    });
                    state.rename(&Vec::from_iter(pairs));
                    if operands.first().is_none_or(|it| it.kind == Kind::Physical) {
                        context.passed = operands;
                    }
                }
                Role::Undefined => result().into_iter().for_each(|it| state.undefine(it)),
                Role::Reserve => context.taken = operands,
                _ if self.allocation.dropped[index as usize] => {
                    for (name, unit) in result().into_iter().zip(0..) {
                        state.write(name, Storage::Rematerialised(index, unit));
                    }
                }
                _ => {
                    for step in steps.by_ref().take_while(|&it| it != Step::Inst(index)) {
                        self.transfer(state, step, &context)?;
                    }
                    self.check_registers(inst, state, &context)?;
                    self.run(inst, state, &context)?;
                    context.in_bundle = inst.role == Role::Joined;
                    context.taken = if context.in_bundle {
                        context.taken
                    } else {
                        &[]
                    };
                }
            }
        }
        steps.try_for_each(|step| self.transfer(state, step, &context))
    }

    /// The virtual operands of `inst`, each with the register that it got.
    fn assigned(&self, inst: &Inst) -> impl Iterator<Item = (&'a Operand, Physical)> {
        let operands = inst
            .operands()
            .filter(|&at| self.code.operands[at].kind == Kind::Virtual);
        operands.map(|at| {
            (
                &self.code.operands[at],
                self.allocation.register(self.code, self.registers, at),
            )
        })
    }

    /// Checks that each operand of `inst` may have its register.
    fn check_registers(&self, inst: &Inst, state: &State, context: &Context) -> Result {
        let registers = self.registers;
        for (operand, register) in self.assigned(inst) {
            let own = registers.get(register);
            let meets = |mask: &UnitMask| mask.overlaps(own.mask);
            let overlaps = |other: Physical| meets(&registers.get(other).mask);
            let is_named = context
                .taken
                .iter()
                .any(|it| overlaps(it.value as Physical));
            require(
                own.free && !self.reserved.iter().any(|&it| overlaps(it)),
                "a reserved register is used",
            )?;
            require(
                !is_named,
                "an operand is in a register that its instruction overwrites",
            )?;
            require(
                !registers.excluded(operand.subset).iter().any(meets),
                "an operand is outside its class",
            )?;
            let is_early = operand.writes && state.is_undefined(self.names(operand, 1)[0]);
            let is_distinct = self.code.virtuals[operand.value as usize].is_distinct;
            let mut others = self.assigned(inst).filter(|it| it.0.value != operand.value);
            let clashes = others.any(|(other, register)| {
                let both_write = operand.writes && other.writes;
                overlaps(register)
                    && (both_write || other.reads && (is_distinct || is_early && operand.reads))
            });
            require(
                !clashes,
                "two operands that have to differ share a register",
            )?;
        }
        Ok(())
    }

    /// Checks that `inst` finds its inputs, and notes what it writes.
    fn run(&self, inst: &Inst, state: &mut State, context: &Context) -> Result {
        let places = |(operand, register): (&Operand, Physical)| {
            let count = self.size_of(operand);
            self.names(operand, count)
                .into_iter()
                .zip(self.units(register, count))
        };
        let mut inputs = self.assigned(inst).filter(|it| it.0.reads).flat_map(places);
        require(
            inputs.all(|it| state.holds(it.0, it.1)),
            "an operand is not in its register",
        )?;
        if matches!(inst.role, Role::Call | Role::Return | Role::TailCall) {
            let passed = context.passed.iter().step_by(2);
            let mut passed = passed.flat_map(|it| places((it, it.value as Physical)));
            require(
                passed.all(|it| state.holds(it.0, it.1)),
                "an argument is not in its register",
            )?;
        }
        let named = context.taken.iter().map(|it| it.value as Physical);
        let written = self
            .assigned(inst)
            .filter(|it| it.0.writes)
            .flat_map(places);
        for (name, unit) in named.map(|it| (Name::Physical(it), it)).chain(written) {
            let is_saved = self.allocation.preserved.contains(&unit);
            let is_preserved = self.registers.preserved.iter().any(|it| it.0 == unit);
            require(
                is_saved || !is_preserved,
                "a preserved register is not saved",
            )?;
            state.write(name, Storage::Unit(unit));
        }
        if inst.role == Role::Call {
            self.call(state);
        }
        Ok(())
    }

    /// Forgets what a call destroys.
    fn call(&self, state: &mut State) {
        let registers = self.registers;
        for (unit, facts) in (0..)
            .zip(&registers.all)
            .filter(|(id, it)| it.parts == [*id])
        {
            if registers.clobbered.iter().any(|it| it.overlaps(facts.mask)) {
                state.write(Name::Physical(unit), Storage::Unit(unit));
                continue;
            }
            state.retain(Storage::Unit(unit), |name| match name {
                Name::Virtual(it, _) => {
                    !registers
                        .bank(self.code.virtuals[it as usize].bank)
                        .too_wide_for_calls
                }
                Name::Physical(_) => true,
            });
        }
    }
}
