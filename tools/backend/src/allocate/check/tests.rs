//! The allocator against its checker, on random programs.

use super::Checker;
use super::programs::{EVEN, Generator, ODD};
use crate::allocate::{Allocation, Allocator, Options, Step};
use crate::mir::code::{Code, Physical, Role};
use crate::target::registers::{BankPlan, Registers};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{bool::weighted, collection::vec, prelude::any};
use std::cell::{Cell, RefCell};

const UNIT_BYTES: u32 = 4;

fn allocated(code: &Code, registers: &Registers, coalesce: bool) -> Allocation {
    let reserved = &[];
    let mut allocator = Allocator::default();
    let allocation = allocator.allocate(code, registers, Options { reserved, coalesce });
    std::mem::take(allocation.unwrap())
}

fn check(code: &Code, registers: &Registers, allocation: &Allocation) -> super::Result {
    let checker = Checker {
        code,
        registers,
        reserved: &[],
        allocation,
    };
    checker.check()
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
        BankPlan {
            bytes: u32::from(size) * UNIT_BYTES,
            members: (0..count).step_by(size.into()).map(member).collect(),
            preserved: free[free.len() - 8..].into(),
        }
    });
    let mut registers = Registers::new(usize::from(count) * 3, &units, &banks, free).unwrap();
    registers.scratch = count - 1;
    for (subset, parity) in [(EVEN, 0), (ODD, 1)] {
        let others = free.iter().filter(|&&it| it % 2 != parity || it > 7);
        let excluded = others.map(|&it| registers.get(it).mask).collect();
        assert_eq!(registers.subset(excluded), subset);
    }
    registers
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
    let mut machines = [machine(24, &few), machine(256, &scattered)];
    machines[1].spread = true;
    for registers in &machines {
        on_programs(400, |code, coalesce| {
            let allocation = allocated(code, registers, coalesce);
            assert_eq!(check(code, registers, &allocation), Ok(()));
            spilled.update(|it| it + usize::from(allocation.spill_bytes > 0));
        });
    }
    assert!(
        spilled.get() > 200,
        "only {spilled:?} programs ran short of registers"
    );
}

/// The faults that the checker finds in 40 programs, after `spoil` has changed their allocations.
fn faults(spoil: impl Fn(&Code, &mut Allocation)) -> Vec<&'static str> {
    let (registers, faults) = (
        &machine(24, &Vec::from_iter(0..20)),
        RefCell::new(Vec::new()),
    );
    on_programs(40, |code, coalesce| {
        let mut allocation = allocated(code, registers, coalesce);
        spoil(code, &mut allocation);
        faults
            .borrow_mut()
            .extend(check(code, registers, &allocation).err());
    });
    faults.into_inner()
}

#[track_caller]
fn assert_noticed(fault: &str, spoil: impl Fn(&Code, &mut Allocation)) {
    let faults = faults(spoil);
    assert!(
        faults.iter().filter(|it| it.contains(fault)).count() >= 5,
        "{faults:?}"
    );
}

#[test]
fn the_checker_notices_a_missing_store() {
    assert_noticed("not in its register", |_, allocation| {
        for step in &mut allocation.steps {
            if let Step::Store { from, bank, .. } = *step {
                *step = Step::Copy {
                    to: from,
                    from,
                    bank,
                };
            }
        }
    });
}

#[test]
fn the_checker_notices_an_operand_outside_its_class() {
    assert_noticed("outside its class", |code, allocation| {
        for (operand, register) in code.operands.iter().zip(&mut allocation.assigned) {
            *register ^= u16::from(operand.subset == ODD);
        }
    });
}

#[test]
fn the_checker_notices_a_preserved_register_that_is_not_saved() {
    assert_noticed("not saved", |_, allocation| allocation.preserved.clear());
}

#[test]
fn the_checker_notices_spill_code_inside_a_bundle() {
    assert_noticed("between flags", |code, allocation| {
        for index in 1..allocation.steps.len() {
            if let [Step::Load { .. }, Step::Inst(inst)] = allocation.steps[index - 1..=index]
                && code.insts[inst as usize].role == Role::Joined
                && code.insts[inst as usize].count == 0
            {
                allocation.steps.swap(index - 1, index);
            }
        }
    });
}

#[test]
fn the_checker_notices_a_value_in_a_register_that_an_instruction_overwrites() {
    assert_noticed("overwrites", |code, allocation| {
        for pair in code
            .insts
            .windows(2)
            .filter(|it| it[0].role == Role::Reserve)
        {
            let named = code.operands_of(&pair[0])[0].value as Physical;
            allocation.assigned[pair[1].operands()].fill(named);
        }
    });
}
