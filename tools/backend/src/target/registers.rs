//! Registers as the allocator sees them: aligned runs of *units*, which overlap if they share one.

use crate::mir::code::{BankId, Physical};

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
    /// The register's units; none if the back end never names the register.
    pub mask: UnitMask,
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

/// Registers of one size and kind, any of which can hold the same values.
#[derive(Clone, Debug, Default)]
pub struct Bank {
    /// The registers that may be allocated, best first.
    pub order: Vec<Physical>,
    /// The units of each register of `order`.
    pub masks: Vec<UnitMask>,
    /// The size of a spill slot for one of the registers.
    pub bytes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Registers {
    pub all: Vec<RegisterFacts>,
    pub banks: Vec<Bank>,
    /// How many units there are.
    pub units: usize,
    /// The units that calls destroy, in as few masks as there can be.
    pub clobbered: Vec<UnitMask>,
    /// The registers of one unit that calls preserve, each with that unit.
    pub preserved: Vec<(Physical, UnitMask)>,
    /// The register that is never allocated, and so is free between any two instructions.
    pub scratch: Physical,
    /// Whether neighbouring values should avoid each other's registers, to run side by side.
    pub spread: bool,
}

impl Registers {
    /// Describes the registers, whose numbers are below `count`. Each of `banks` has the size of a
    /// spill slot and its members, whose units must be aligned runs of `units`. The units of
    /// `allocate` may be handed out, in that order.
    pub fn new(
        count: usize,
        units: &[Physical],
        banks: &[(u32, Vec<Member>)],
        allocate: &[Physical],
        preserved: &[Physical],
    ) -> Option<Self> {
        let mut all = vec![RegisterFacts::default(); count];
        let mut built = Vec::new();
        for ((bytes, members), bank) in banks.iter().zip(0..) {
            let mut order = Vec::new();
            for (id, parts) in members {
                let first = units.iter().position(|unit| *unit == parts[0])?;
                if !units[first..].starts_with(parts) || first % 64 + parts.len() > 64 {
                    return None;
                }
                let rank_of = |part| allocate.iter().position(|unit| unit == part);
                let rank =
                    (parts.iter()).try_fold(0, |worst, part| Some(worst.max(rank_of(part)?)));
                order.extend(rank.map(|rank| (rank, *id)));
                all[usize::from(*id)] = RegisterFacts {
                    mask: UnitMask {
                        word: (first / 64) as u8,
                        bits: u64::MAX >> (64 - parts.len()) << (first % 64),
                    },
                    bank: Some(bank),
                    parts: parts.clone(),
                    preserved: parts.iter().all(|part| preserved.contains(part)),
                    free: rank.is_some(),
                    preserved_holders: Vec::new(),
                };
            }
            order.sort_unstable();
            built.push(Bank {
                masks: order.iter().map(|it| all[usize::from(it.1)].mask).collect(),
                order: order.into_iter().map(|entry| entry.1).collect(),
                bytes: *bytes,
            });
        }
        for &id in built.iter().flat_map(|bank: &Bank| &bank.order) {
            let facts = all[usize::from(id)].clone();
            for &unit in facts.parts.iter().filter(|_| facts.preserved) {
                all[usize::from(unit)].preserved_holders.push(id);
            }
        }
        let singles = (0..).zip(&all).filter(|it| it.1.parts.len() == 1);
        let (kept, lost): (Vec<_>, Vec<_>) = singles.partition(|it| it.1.preserved);
        let word = |word| {
            let masks = lost.iter().map(|it| it.1.mask).filter(|it| it.word == word);
            let bits = masks.fold(0, |bits, it| bits | it.bits);
            UnitMask { word, bits }
        };
        let registers = Self {
            clobbered: (0..units.len().div_ceil(64) as u8).map(word).collect(),
            preserved: kept.iter().map(|it| (it.0, it.1.mask)).collect(),
            all,
            banks: built,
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
}
