//! A symbolic checker of the allocator, run on random programs.
//!
//! It follows, along every path, which virtual registers each unit and stack slot is sure to hold,
//! and requires each instruction to find its operands where it looks for them.

use super::{Allocation, Home, Options, Step, allocate};
use crate::mir::code::{Code, Kind, Operand, Physical, Role};
use crate::mir::graph::{Block, Exit};
use crate::target::registers::Registers;
use isagen_runtime::FormId;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Unit(Physical),
    Slot(u32),
    Recipe(u32, usize),
}

/// One unit of a virtual register, or what the program means by a physical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Virtual(i64, usize),
    Physical(Physical),
}

type State = BTreeMap<Place, BTreeSet<Name>>;

const UNIT_BYTES: u32 = 4;
/// The units that carry arguments; the first carries the result too.
const ARGUMENTS: [Physical; 3] = [0, 1, 2];

struct Checker<'a> {
    code: &'a Code,
    registers: &'a Registers,
    allocation: &'a Allocation,
}

impl Checker<'_> {
    fn units(&self, register: Physical) -> Vec<Place> {
        self.registers
            .get(register)
            .parts
            .iter()
            .copied()
            .map(Place::Unit)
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

    fn homes(&self, home: Home, register: Physical) -> Vec<Place> {
        let place = |unit| match home {
            Home::Slot(offset) => Place::Slot(offset + unit as u32 * UNIT_BYTES),
            Home::Recipe(inst) => Place::Recipe(inst, unit),
        };
        (0..self.units(register).len()).map(place).collect()
    }

    fn transfer(&self, state: &mut State, step: Step) {
        let (to, from) = match step {
            Step::Copy { to, from } => (self.units(to), self.units(from)),
            Step::Load { to, from } => (self.units(to), self.homes(from, to)),
            Step::Store { to, from } => (self.homes(Home::Slot(to), from), self.units(from)),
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

    fn write(state: &mut State, name: Name, places: impl IntoIterator<Item = Place>) {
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
        let holds = |state: &State, place: Place, name: Name| {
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
                    Self::write(state, name, [Place::Recipe(index, unit)]);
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
                sound &= passed.all(|unit| holds(state, Place::Unit(unit), Name::Physical(unit)));
                let saved = |unit: &Physical| self.registers.get(*unit).preserved;
                state.retain(|place, _| !matches!(place, Place::Unit(unit) if !saved(unit)));
                Self::write(state, Name::Physical(0), [Place::Unit(0)]);
            }
        }
        steps.for_each(|step| self.transfer(state, step));
        sound
    }

    fn is_sound(&self) -> bool {
        let mut entering: Vec<Option<State>> = vec![None; self.code.blocks.len()];
        entering[0] = Some(
            ARGUMENTS
                .map(|unit| (Place::Unit(unit), [Name::Physical(unit)].into()))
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

struct Generator {
    seed: u64,
    code: Code,
    /// The values that the block being written may read.
    known: Vec<Operand>,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.seed = self
            .seed
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (self.seed >> 33) as usize % limit
    }

    fn bank(&self, operand: Operand) -> u8 {
        self.code.virtuals[operand.value as usize].bank
    }

    fn fresh(&mut self, bank: u8) -> Operand {
        let value = self.code.add_virtual(bank, false);
        self.known.push(value);
        value
    }

    fn any(&mut self) -> Operand {
        let index = self.below(self.known.len());
        self.known[index]
    }

    fn of_bank(&mut self, bank: u8) -> Operand {
        loop {
            let value = self.any();
            if self.bank(value) == bank {
                return value;
            } else if bank == 0 {
                return Operand {
                    part: Some(self.below(1 << self.bank(value)) as u8),
                    ..value
                };
            }
        }
    }

    fn instruction(&mut self) {
        let (bank, form) = (self.below(3) as u8, FormId(0));
        let (a, b, same) = (self.any(), self.of_bank(0), self.of_bank(bank));
        match self.below(8) {
            0 => {
                let to = self.fresh(bank).written();
                self.code.push(form, Role::Pure, [to]);
            }
            1 | 2 => {
                let to = self.fresh(bank);
                self.code.push_moves([(to, same)]);
                if self.below(2) == 0 {
                    self.code
                        .push(form, Role::Plain, [Operand { writes: true, ..to }, b]);
                }
            }
            3 => {
                let passed =
                    ARGUMENTS.map(|unit| (Operand::new(Kind::Physical, unit), self.of_bank(0)));
                self.code.push_moves(passed);
                let callee = Some(b).filter(|_| self.below(2) == 0);
                self.code.push(form, Role::Call, callee);
                let result = self.fresh(0);
                self.code
                    .push_moves([(result, Operand::new(Kind::Physical, 0))]);
            }
            4 => {
                let parts = [b, self.of_bank(0)];
                let whole = self.fresh(1);
                self.code.push_moves([0, 1].map(|part| {
                    (
                        Operand {
                            part: Some(part),
                            ..whole
                        },
                        parts[usize::from(part)],
                    )
                }));
            }
            _ => {
                let to = self.fresh(bank).written();
                self.code.push(form, Role::Plain, [to, a, b]);
            }
        }
    }

    /// A chain of blocks, each of which may also skip the next or go back. Every block has phis.
    fn program(seed: u64) -> Code {
        let mut this = Self {
            seed,
            code: Code::default(),
            known: Vec::new(),
        };
        let count = 1 + this.below(7) as u32;
        let phis: Vec<_> = (0..count)
            .map(|_| [0, 0, 1].map(|bank| this.code.add_virtual(bank, true)))
            .collect();
        let parameters = ARGUMENTS.map(|unit| (this.fresh(0), Operand::new(Kind::Physical, unit)));
        this.code.push_moves(parameters);
        for bank in [1, 2] {
            let to = this.fresh(bank).written();
            this.code.push(FormId(0), Role::Plain, [to]);
        }
        let (mut start, mut skipped) = (0, false);
        for block in 0..count {
            let dominating = this.known.len();
            for &phi in phis[block as usize].iter().filter(|_| block > 0) {
                let to = this.fresh(this.bank(phi));
                this.code.push_moves([(to, phi)]);
            }
            (0..this.below(10)).for_each(|_| this.instruction());
            let skips = !skipped && block + 2 < count && this.below(2) == 0;
            let exit = match this.below(2) {
                _ if block + 1 == count => Exit::None,
                _ if skips => Exit::Branch {
                    taken: block + 2,
                    other: block + 1,
                    chance: 0.5,
                },
                0 if block > 0 => Exit::Branch {
                    taken: 1 + this.below(block as usize) as u32,
                    other: block + 1,
                    chance: 0.5,
                },
                _ => Exit::Jump(block + 1),
            };
            for phi in exit.successors().flat_map(|to| phis[to as usize]) {
                let value = this.of_bank(this.bank(phi));
                this.code.push_moves([(phi, value)]);
            }
            let condition = this.any();
            this.code.push(FormId(0), Role::Plain, [condition]);
            if std::mem::replace(&mut skipped, skips) {
                this.known.truncate(dominating);
            }
            let (end, frequency) = (this.code.insts.len() as u32, this.below(20) as f32 / 2.0);
            this.code.blocks.push(Block {
                body: std::mem::replace(&mut start, end)..end,
                exit,
                frequency,
                ..Block::default()
            });
            this.code.order.push(block);
        }
        this.code
    }
}

const OPTIONS: Options = Options {
    reserved: &[],
    coalesce: true,
};

#[test]
fn every_operand_is_found_where_its_instruction_looks() {
    let few: Vec<_> = (0..20).collect();
    let scattered: Vec<_> = (0..8).chain(64..72).chain(240..252).collect();
    let mut spilled = 0;
    for registers in [
        machine(24, &few),
        Registers {
            spread: true,
            ..machine(256, &scattered)
        },
    ] {
        for seed in 0..400 {
            let code = Generator::program(seed);
            let allocation = allocate(
                &code,
                &registers,
                Options {
                    coalesce: seed % 8 != 0,
                    ..OPTIONS
                },
            )
            .unwrap();
            assert!(
                Checker {
                    code: &code,
                    registers: &registers,
                    allocation: &allocation
                }
                .is_sound(),
                "seed {seed}"
            );
            spilled += usize::from(allocation.spill_bytes > 0);
        }
    }
    assert!(
        spilled > 200,
        "only {spilled} programs ran short of registers"
    );
}

#[test]
fn the_checker_notices_a_missing_store() {
    let registers = machine(24, &(0..20).collect::<Vec<_>>());
    let noticed = (0..20).filter(|&seed| {
        let code = Generator::program(seed);
        let mut allocation = allocate(&code, &registers, OPTIONS).unwrap();
        for step in &mut allocation.steps {
            if let Step::Store { from, .. } = *step {
                *step = Step::Copy { to: from, from };
            }
        }
        !Checker {
            code: &code,
            registers: &registers,
            allocation: &allocation,
        }
        .is_sound()
    });
    assert!(noticed.count() > 5);
}
