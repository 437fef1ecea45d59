//! Registers as the allocator sees them: aligned runs of *units*, which overlap if they share one.

use crate::mir::code::{BankId, Physical, SubsetId};
use std::cell::{Ref, RefCell};

/// The most units that can be allocated.
pub const MAX_UNITS: usize = 512;

/// A register of a bank, and its units.
pub type Member = (Physical, Vec<Physical>);

/// Adjacent units, as bits of one 64-bit word of a set of units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UnitMask {
    pub word: u8,
    pub bits: u64,
}

impl UnitMask {
    pub fn overlaps(self, other: Self) -> bool {
        self.word == other.word && self.bits & other.bits != 0
    }

    pub fn units(self) -> std::ops::Range<u32> {
        let first = u32::from(self.word) * 64 + self.bits.trailing_zeros();
        first..first + self.bits.count_ones()
    }
}

#[derive(Clone, Debug, Default)]
pub struct RegisterFacts {
    /// The register's units; none if the register is in no bank.
    pub mask: UnitMask,
    /// Of the banks that can hold what the register does, the one with the largest values.
    pub bank: Option<BankId>,
    /// The register's units, each as a register of its own.
    pub parts: Vec<Physical>,
    /// For a unit, the preserved registers that hold it and may be allocated.
    pub preserved_holders: Vec<Physical>,
    /// Whether calls leave all of the register as it was.
    pub preserved: bool,
    /// Whether the register may be allocated.
    pub free: bool,
}

/// What [`Registers::new`] makes a bank of.
pub struct BankPlan {
    /// See [`Bank::bytes`].
    pub bytes: u32,
    /// The registers, whose units must be aligned runs.
    pub members: Vec<Member>,
    /// The units in which a value of the bank outlives a call.
    pub preserved: Vec<Physical>,
}

/// Registers of one size and kind, any of which can hold the same values.
#[derive(Clone, Debug, Default)]
pub struct Bank {
    /// The registers that may be allocated, best first.
    pub order: Vec<Physical>,
    /// The units of each register of `order`.
    pub masks: Vec<UnitMask>,
    /// The size of a spill slot for one of the registers. It is 0 for a bank that is no type's
    /// home, whose values cannot be copied or spilled and so stay within one tree.
    pub bytes: u32,
    /// Whether a call keeps only a narrower value in some of the registers that it preserves.
    pub too_wide_for_calls: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Registers {
    pub all: Vec<RegisterFacts>,
    pub banks: Vec<Bank>,
    /// How many units there are.
    pub units: usize,
    /// The units that calls destroy, in as few masks as there can be.
    pub clobbered: Vec<UnitMask>,
    /// The units that calls preserve, each with its mask.
    pub preserved: Vec<(Physical, UnitMask)>,
    /// The register that is never allocated, and so is free between any two instructions.
    pub scratch: Physical,
    /// Whether neighbouring values should avoid each other's registers, to run side by side.
    pub spread: bool,
    /// For each [`SubsetId`] from 1, the registers that it leaves out.
    subsets: RefCell<Vec<Vec<UnitMask>>>,
}

impl Registers {
    /// Describes the registers, whose numbers are below `count`. The units of `allocate` may be
    /// handed out, in that order.
    pub fn new(
        count: usize,
        units: &[Physical],
        plans: &[BankPlan],
        allocate: &[Physical],
    ) -> Option<Self> {
        let mut all = vec![RegisterFacts::default(); count];
        let is_preserved = |unit: &Physical| plans.iter().any(|it| it.preserved.contains(unit));
        let mut banks = Vec::<Bank>::new();
        for (plan, bank) in plans.iter().zip(0..) {
            let (mut order, mut too_wide_for_calls) = (Vec::new(), false);
            for (id, parts) in &plan.members {
                let first = units.iter().position(|unit| *unit == parts[0])?;
                if !units[first..].starts_with(parts) || first % 64 + parts.len() > 64 {
                    return None;
                }
                let rank_of = |part| allocate.iter().position(|unit| unit == part);
                let rank =
                    (parts.iter()).try_fold(0, |worst, part| Some(worst.max(rank_of(part)?)));
                order.extend(rank.map(|rank| (rank, *id)));
                too_wide_for_calls |=
                    (parts.iter()).any(|it| is_preserved(it) && !plan.preserved.contains(it));
                let own = &mut all[usize::from(*id)];
                if own
                    .bank
                    .is_none_or(|it| banks[usize::from(it)].bytes < plan.bytes)
                {
                    *own = RegisterFacts {
                        mask: mask(first, parts.len()),
                        bank: Some(bank),
                        parts: parts.clone(),
                        preserved: parts.iter().all(|part| plan.preserved.contains(part)),
                        free: rank.is_some(),
                        preserved_holders: Vec::new(),
                    };
                }
            }
            order.sort_unstable();
            banks.push(Bank {
                masks: order.iter().map(|it| all[usize::from(it.1)].mask).collect(),
                order: order.into_iter().map(|entry| entry.1).collect(),
                bytes: plan.bytes,
                too_wide_for_calls,
            });
        }
        let mut clobbered = Vec::from_iter(
            (0..units.len().div_ceil(64) as u8).map(|word| UnitMask { word, bits: 0 }),
        );
        let mut preserved = Vec::new();
        for (position, &unit) in units.iter().enumerate() {
            let (mask, own) = (mask(position, 1), &mut all[usize::from(unit)]);
            (own.mask, own.parts, own.free) = (mask, vec![unit], allocate.contains(&unit));
            match is_preserved(&unit) {
                true => preserved.push((unit, mask)),
                false => clobbered[usize::from(mask.word)].bits |= mask.bits,
            }
        }
        preserved.sort_unstable_by_key(|it| it.0);
        for &id in banks.iter().flat_map(|bank| &bank.order) {
            let facts = all[usize::from(id)].clone();
            for &unit in facts.parts.iter().filter(|_| facts.preserved) {
                all[usize::from(unit)].preserved_holders.push(id);
            }
        }
        let registers = Self {
            clobbered,
            preserved,
            all,
            banks,
            units: units.len(),
            ..Self::default()
        };
        (units.len() <= MAX_UNITS).then_some(registers)
    }

    #[inline]
    pub fn get(&self, register: Physical) -> &RegisterFacts {
        &self.all[usize::from(register)]
    }

    #[inline]
    pub fn bank(&self, bank: BankId) -> &Bank {
        &self.banks[usize::from(bank)]
    }

    /// The given unit of `register`, or all of it for `None`.
    #[inline]
    pub fn part(&self, register: Physical, part: Option<u8>) -> Physical {
        // A constant register stands for a span of any length.
        let part = part.and_then(|part| self.get(register).parts.get(usize::from(part)));
        part.copied().unwrap_or(register)
    }

    /// The allocatable register of `bank` whose part number `part` is `unit`.
    pub fn around(&self, bank: BankId, unit: Physical, part: u8) -> Option<Physical> {
        let mut members = self.bank(bank).order.iter().copied();
        members.find(|&member| self.get(member).parts.get(usize::from(part)) == Some(&unit))
    }

    /// Whether two registers are one, or differ only in how many of its bits they have.
    #[inline]
    pub fn coincide(&self, a: Physical, b: Physical) -> bool {
        let mask = self.get(a).mask;
        a == b || mask.bits != 0 && mask == self.get(b).mask
    }

    /// An allocatable register that stands for `register` in `bank`.
    #[inline]
    pub fn in_bank(&self, bank: BankId, register: Physical) -> Option<Physical> {
        let (own, members) = (self.get(register), self.bank(bank));
        if !own.free || own.bank == Some(bank) {
            return own.free.then_some(register);
        }
        let position = members.masks.iter().position(|&it| it == own.mask)?;
        Some(members.order[position])
    }

    /// The subset of all registers but those that meet `excluded`.
    pub fn subset(&self, excluded: Vec<UnitMask>) -> SubsetId {
        let mut subsets = self.subsets.borrow_mut();
        match subsets.iter().position(|it| *it == excluded) {
            _ if excluded.is_empty() => SubsetId::ALL,
            Some(known) => SubsetId(known as u16 + 1),
            None => {
                subsets.push(excluded);
                SubsetId(subsets.len() as u16)
            }
        }
    }

    /// The units that `subset` leaves out.
    pub fn excluded(&self, subset: SubsetId) -> Ref<'_, [UnitMask]> {
        Ref::map(self.subsets.borrow(), |all| match subset.0.checked_sub(1) {
            Some(index) => &all[usize::from(index)][..],
            None => &[],
        })
    }
}

/// The mask of `count` units from the position `first`.
fn mask(first: usize, count: usize) -> UnitMask {
    UnitMask {
        word: (first / 64) as u8,
        bits: u64::MAX >> (64 - count) << (first % 64),
    }
}
