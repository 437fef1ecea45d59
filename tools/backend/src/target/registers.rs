//! Registers as the allocator sees them: aligned runs of *units*, which overlap if they share one.

use crate::mir::code::{BankId, Physical};

/// The most units that can be allocated.
pub const MAX_UNITS: usize = 512;

/// The bytes of a bank's registers, and each of them with its units.
pub type Members = (u32, Vec<(Physical, Vec<Physical>)>);

/// Some units within one word of a set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub word: u8,
    pub bits: u64,
}

impl Span {
    pub fn overlaps(self, other: Self) -> bool {
        self.word == other.word && self.bits & other.bits != 0
    }

    pub fn units(self) -> std::ops::Range<u32> {
        let first = u32::from(self.word) * 64 + self.bits.trailing_zeros();
        first..first + self.bits.count_ones()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Register {
    /// Empty if the back end never names it.
    pub span: Span,
    pub bank: Option<BankId>,
    /// The register that each of its units is.
    pub parts: Vec<Physical>,
    /// Calls leave all of it as it was.
    pub preserved: bool,
    /// It may be allocated.
    pub free: bool,
}

/// Registers of one size and kind, any of which can hold the same values.
#[derive(Clone, Debug, Default)]
pub struct Bank {
    /// Those that may be allocated, best first.
    pub order: Vec<Physical>,
    /// The size of a stack slot for one.
    pub bytes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Registers {
    pub all: Vec<Register>,
    pub banks: Vec<Bank>,
    pub units: usize,
    /// The registers of one unit: those that calls destroy, and those that they preserve.
    pub singles: [Vec<Physical>; 2],
    /// Never allocated, and free between any two instructions.
    pub scratch: Physical,
    /// Whether neighbouring values should avoid each other's registers, to run side by side.
    pub spread: bool,
}

impl Registers {
    /// Registers numbered below `count`. Each bank gives its members' units, which must be aligned
    /// runs of `units`; those of `allocate` may be handed out, in that order.
    pub fn new(
        count: usize,
        units: &[Physical],
        banks: &[Members],
        allocate: &[Physical],
        preserved: &[Physical],
    ) -> Option<Self> {
        let mut all = vec![Register::default(); count];
        let mut built = Vec::new();
        for ((bytes, members), bank) in banks.iter().zip(0..) {
            let mut order = Vec::new();
            for (id, parts) in members {
                let first = units.iter().position(|unit| *unit == parts[0])?;
                if !units[first..].starts_with(parts) || first % 64 + parts.len() > 64 {
                    return None;
                }
                let ranks = parts
                    .iter()
                    .map(|part| allocate.iter().position(|unit| unit == part));
                let rank = ranks
                    .collect::<Option<Vec<_>>>()
                    .and_then(|ranks| ranks.into_iter().max());
                order.extend(rank.map(|rank| (rank, *id)));
                all[usize::from(*id)] = Register {
                    span: Span {
                        word: (first / 64) as u8,
                        bits: u64::MAX >> (64 - parts.len()) << (first % 64),
                    },
                    bank: Some(bank),
                    parts: parts.clone(),
                    preserved: parts.iter().all(|part| preserved.contains(part)),
                    free: rank.is_some(),
                };
            }
            order.sort_unstable();
            built.push(Bank {
                order: order.into_iter().map(|entry| entry.1).collect(),
                bytes: *bytes,
            });
        }
        let singles = [false, true].map(|preserved| {
            let wanted = all
                .iter()
                .zip(0..)
                .filter(|(it, _)| it.parts.len() == 1 && it.preserved == preserved);
            wanted.map(|(_, id)| id).collect()
        });
        let registers = Self {
            singles,
            all,
            banks: built,
            units: units.len(),
            ..Self::default()
        };
        (units.len() <= MAX_UNITS).then_some(registers)
    }

    #[inline]
    pub fn get(&self, register: Physical) -> &Register {
        &self.all[usize::from(register)]
    }

    #[inline]
    pub fn bank(&self, bank: BankId) -> &Bank {
        &self.banks[usize::from(bank)]
    }

    /// A register, or one unit of it.
    #[inline]
    pub fn part(&self, register: Physical, part: Option<u8>) -> Physical {
        // A constant register stands for a span of any length.
        let part = part.and_then(|part| self.get(register).parts.get(usize::from(part)));
        part.copied().unwrap_or(register)
    }

    /// The free register of `bank` that has `unit` as this part.
    pub fn around(&self, bank: BankId, unit: Physical, part: u8) -> Option<Physical> {
        let mut members = self.bank(bank).order.iter().copied();
        members.find(|&member| self.get(member).parts.get(usize::from(part)) == Some(&unit))
    }
}
