//! A symbolic checker of the allocator, run on random programs.
//!
//! It follows, along every path, which virtual registers each unit and stack slot is sure to hold,
//! and requires each instruction to find its operands where it looks for them.

mod programs;

use super::{Allocation, Allocator, Options, SpillLocation, Step};
use crate::mir::code::{Code, Kind, Operand, Physical, Role};
use crate::target::registers::Registers;
use programs::Generator;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{bool::weighted, collection::vec, prelude::any};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Storage {
    Unit(Physical),
    Slot(u32),
    Rematerialised(u32, usize),
}

/// One unit of a virtual register, or what the program means by a physical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Virtual(i64, usize),
    Physical(Physical),
}

type State = BTreeMap<Storage, BTreeSet<Name>>;

const UNIT_BYTES: u32 = 4;
/// The units that carry arguments; the first carries the result too.
const ARGUMENTS: [Physical; 3] = [0, 1, 2];

struct Checker<'a> {
    code: &'a Code,
    registers: &'a Registers,
    allocation: &'a Allocation,
}

impl Checker<'_> {
    fn units(&self, register: Physical) -> Vec<Storage> {
        self.registers
            .get(register)
            .parts
            .iter()
            .copied()
            .map(Storage::Unit)
            .collect()
    }

    fn names(&self, operand: &Operand) -> Vec<Name> {
        match (operand.kind, operand.part) {
            (Kind::Physical, _) => vec![Name::Physical(operand.value as Physical)],
            (_, Some(part)) => vec![Name::Virtual(operand.value, part.into())],
            _ => {
                let bytes = self
                    .registers
                    .bank(self.code.virtuals[operand.value as usize].bank)
                    .bytes;
                (0..(bytes / UNIT_BYTES) as usize)
                    .map(|unit| Name::Virtual(operand.value, unit))
                    .collect()
            }
        }
    }

    fn homes(&self, home: SpillLocation, register: Physical) -> Vec<Storage> {
        let place = |unit| match home {
            SpillLocation::Slot(offset) => Storage::Slot(offset + unit as u32 * UNIT_BYTES),
            SpillLocation::Rematerialised(inst) => Storage::Rematerialised(inst, unit),
        };
        (0..self.units(register).len()).map(place).collect()
    }

    fn transfer(&self, state: &mut State, step: Step) {
        let (to, from) = match step {
            Step::Copy { to, from } => (self.units(to), self.units(from)),
            Step::Load { to, from } => (self.units(to), self.homes(from, to)),
            Step::Store { to, from } => {
                (self.homes(SpillLocation::Slot(to), from), self.units(from))
            }
            Step::Inst(_) => unreachable!(),
        };
        assert_eq!(to.len(), from.len());
        let held: Vec<_> = from
            .iter()
            .map(|from| state.get(from).cloned().unwrap_or_default())
            .collect();
        state.extend(to.into_iter().zip(held));
    }

    /// What the program's own moves mean: the destination now stands wherever the source does.
    fn rename(&self, state: &mut State, operands: &[Operand]) {
        let pairs = operands
            .chunks(2)
            .flat_map(|pair| self.names(&pair[0]).into_iter().zip(self.names(&pair[1])));
        let pairs: Vec<_> = pairs.collect();
        for names in state.values_mut() {
            let added: Vec<_> = pairs
                .iter()
                .filter(|pair| names.contains(&pair.1))
                .map(|pair| pair.0)
                .collect();
            names.retain(|name| pairs.iter().all(|pair| pair.0 != *name));
            names.extend(added);
        }
    }

    fn write(state: &mut State, name: Name, places: impl IntoIterator<Item = Storage>) {
        state.values_mut().for_each(|names| _ = names.remove(&name));
        state.extend(places.into_iter().map(|place| (place, [name].into())));
    }

    /// Runs a block, and gives whether every operand was in its place.
    fn block(&self, block: u32, state: &mut State) -> bool {
        let body = &self.allocation.bodies[block as usize];
        let mut steps = self.allocation.steps[body.start as usize..body.end as usize]
            .iter()
            .copied();
        let (mut sound, mut arguments) = (true, Vec::new());
        let holds = |state: &State, place: Storage, name: Name| {
            state.get(&place).is_some_and(|it| it.contains(&name))
        };
        for index in self.code.blocks[block as usize].body.clone() {
            let inst = &self.code.insts[index as usize];
            let operands = self.code.operands_of(inst);
            if inst.role == Role::Moves {
                self.rename(state, operands);
                arguments = operands
                    .iter()
                    .filter(|it| it.kind == Kind::Physical && it.writes)
                    .collect();
                continue;
            } else if inst.role == Role::Pure && self.allocation.dropped[index as usize] {
                for (unit, name) in self.names(&operands[0]).into_iter().enumerate() {
                    Self::write(state, name, [Storage::Rematerialised(index, unit)]);
                }
                continue;
            }
            steps
                .by_ref()
                .take_while(|&step| step != Step::Inst(index))
                .for_each(|step| self.transfer(state, step));
            let places = |at: usize| {
                let register = self.allocation.register(self.code, self.registers, at);
                assert!(self.registers.get(register).free);
                self.units(register)
                    .into_iter()
                    .zip(self.names(&self.code.operands[at]))
            };
            let read = inst.operands().filter(|&at| self.code.operands[at].reads);
            sound &= read
                .flat_map(places)
                .all(|(place, name)| holds(state, place, name));
            let written = inst.operands().filter(|&at| self.code.operands[at].writes);
            written
                .flat_map(places)
                .for_each(|(place, name)| Self::write(state, name, [place]));
            if inst.role == Role::Call {
                let mut passed = arguments.iter().map(|it| it.value as Physical);
                sound &= passed.all(|unit| holds(state, Storage::Unit(unit), Name::Physical(unit)));
                let saved = |unit: &Physical| self.registers.get(*unit).preserved;
                state.retain(|place, _| !matches!(place, Storage::Unit(unit) if !saved(unit)));
                Self::write(state, Name::Physical(0), [Storage::Unit(0)]);
            }
        }
        steps.for_each(|step| self.transfer(state, step));
        sound
    }

    fn is_sound(&self) -> bool {
        let mut entering: Vec<Option<State>> = vec![None; self.code.blocks.len()];
        entering[0] = Some(
            ARGUMENTS
                .map(|unit| (Storage::Unit(unit), [Name::Physical(unit)].into()))
                .into(),
        );
        let mut work = BTreeSet::from([0]);
        while let Some(block) = work.pop_first() {
            let mut state = entering[block as usize].clone().unwrap();
            // States only lose facts, so a fault found early is one at the fixed point too.
            if !self.block(block, &mut state) {
                return false;
            }
            for to in self.code.blocks[block as usize].exit.successors() {
                let mut met = entering[to as usize]
                    .clone()
                    .unwrap_or_else(|| state.clone());
                for (place, names) in &mut met {
                    names.retain(|name| state.get(place).is_some_and(|other| other.contains(name)));
                }
                if entering[to as usize].replace(met.clone()) != Some(met) {
                    work.insert(to);
                }
            }
        }
        true
    }
}

fn allocated(code: &Code, registers: &Registers, coalesce: bool) -> Allocation {
    let reserved = &[];
    let mut allocator = Allocator::default();
    let allocation = allocator.allocate(code, registers, Options { reserved, coalesce });
    std::mem::take(allocation.unwrap())
}

fn is_sound(code: &Code, registers: &Registers, allocation: &Allocation) -> bool {
    let checker = Checker {
        code,
        registers,
        allocation,
    };
    checker.is_sound()
}

/// Single registers and aligned spans of 2 and 4, over `count` units of which `free` are allocated.
fn machine(count: u16, free: &[Physical]) -> Registers {
    let units: Vec<_> = (0..count).collect();
    let banks = [1, 2, 4].map(|size: u16| {
        let member = |first: u16| {
            (
                count * size.ilog2() as u16 + first,
                (first..first + size).collect(),
            )
        };
        (
            u32::from(size) * UNIT_BYTES,
            (0..count).step_by(size.into()).map(member).collect(),
        )
    });
    let preserved = &free[free.len() - 8..];
    Registers {
        scratch: count - 1,
        ..Registers::new(usize::from(count) * 3, &units, &banks, free, preserved).unwrap()
    }
}

/// Runs `test` on the same `cases` functions each time, and shrinks one that fails.
fn on_programs(cases: u32, test: impl Fn(&Code, bool)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let input = (vec(any::<u8>(), 0..1500), weighted(0.875));
    let outcome = TestRunner::new(config).run(&input, |(choices, coalesce)| {
        test(&Generator::program(choices), coalesce);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn every_operand_is_found_where_its_instruction_looks() {
    let few: Vec<_> = (0..20).collect();
    let scattered: Vec<_> = (0..8).chain(64..72).chain(240..252).collect();
    let spilled = Cell::new(0);
    for registers in &[
        machine(24, &few),
        Registers {
            spread: true,
            ..machine(256, &scattered)
        },
    ] {
        on_programs(400, |code, coalesce| {
            let allocation = allocated(code, registers, coalesce);
            assert!(is_sound(code, registers, &allocation));
            spilled.update(|it| it + usize::from(allocation.spill_bytes > 0));
        });
    }
    assert!(
        spilled.get() > 200,
        "only {spilled:?} programs ran short of registers"
    );
}

#[test]
fn the_checker_notices_a_missing_store() {
    let (registers, noticed) = (&machine(24, &Vec::from_iter(0..20)), Cell::new(0));
    on_programs(40, |code, coalesce| {
        let mut allocation = allocated(code, registers, coalesce);
        for step in &mut allocation.steps {
            if let Step::Store { from, .. } = *step {
                *step = Step::Copy { to: from, from };
            }
        }
        noticed.update(|it| it + usize::from(!is_sound(code, registers, &allocation)));
    });
    assert!(noticed.get() > 10, "{noticed:?}");
}
