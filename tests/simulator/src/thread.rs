//! One thread's registers, and its view of one instruction's operands.

use anyhow::{Result, bail, ensure};

use super::Machine;
use super::parse::{Address, Inst, Kind, Operand, Register};

/// What memory and registers hold before anything is written to them.
pub const JUNK: u8 = 0xa5;

/// A thread's registers, or the uniform ones of a warp.
#[derive(Clone)]
pub struct File {
    words: [u32; 256],
    pub predicates: [bool; 7],
}

impl File {
    pub const FRESH: Self = Self {
        words: [u32::from_le_bytes([JUNK; 4]); 256],
        predicates: [true, false, true, false, true, false, true],
    };
}

pub struct Thread {
    pub id: u32,
    pub file: File,
    /// The thread's local memory, from its stack pointer up.
    pub stack: Vec<u8>,
}

/// An instruction as one thread runs it.
pub struct Step<'a> {
    pub inst: &'a Inst,
    pub thread: &'a mut Thread,
    pub uniform: &'a mut File,
    pub machine: &'a mut Machine,
}

impl Step<'_> {
    fn file(&mut self, register: Register) -> &mut File {
        if register.uniform {
            self.uniform
        } else {
            &mut self.thread.file
        }
    }

    /// The `count` registers from `register` on.
    fn span(&mut self, register: Register, count: usize) -> Result<&mut [u32]> {
        let Some(index) = register.index else {
            return Ok(&mut []);
        };
        ensure!(
            index % count == 0 && index + count < 256,
            "a span is not aligned"
        );
        Ok(&mut self.file(register).words[index..index + count])
    }

    pub fn read(&mut self, register: Register, count: usize) -> Result<u128> {
        let words = self.span(register, count)?.iter().rev();
        Ok(words.fold(0, |value, &word| value << 32 | u128::from(word)))
    }

    /// The sum that `address` spells, where a register has `count` words.
    pub fn sum(&mut self, address: &Address, count: usize) -> Result<u64> {
        let mut sum = address.offset as u64;
        for &(register, scale) in &address.terms {
            sum = sum.wrapping_add(self.read(register, count)? as u64 * scale as u64);
        }
        Ok(if count == 1 { sum & 0xffff_ffff } else { sum })
    }

    /// The bits of a source of `count` words, before any sign.
    pub fn bits(&mut self, index: usize, count: usize) -> Result<u128> {
        let inst = self.inst;
        Ok(match &inst.operands[index].kind {
            &Kind::Register(register) => self.read(register, count)?,
            &Kind::Integer(value) if count == 1 => (value as u32).into(),
            &Kind::Real(value) if count == 1 => (value as f32).to_bits().into(),
            &Kind::Real(value) => value.to_bits().into(),
            Kind::Constant(bank, address) => {
                let at = self.sum(address, 1)?;
                self.machine.memory.constant(*bank, at, 4 * count)?
            }
            other => bail!("{other:?} is no source"),
        })
    }

    /// An integer source as an addend. A negation is the complement plus one, and so can carry.
    pub fn addend(&mut self, index: usize, count: usize) -> Result<u128> {
        let (bits, Operand { minus, inverse, .. }) =
            (self.bits(index, count)?, &self.inst.operands[index]);
        let ones = u128::MAX >> (128 - 32 * count);
        Ok(if *minus || *inverse {
            (bits ^ ones) + u128::from(*minus)
        } else {
            bits
        })
    }

    pub fn word(&mut self, index: usize) -> Result<u32> {
        Ok(self.addend(index, 1)? as u32)
    }

    pub fn holds(&mut self, operand: &Operand) -> Result<bool> {
        let Kind::Predicate(register) = operand.kind else {
            bail!("{operand:?} is no predicate");
        };
        let value = register
            .index
            .is_none_or(|index| self.file(register).predicates[index]);
        Ok(value != operand.inverse)
    }

    pub fn test(&mut self, index: usize) -> Result<bool> {
        let inst = self.inst;
        self.holds(&inst.operands[index])
    }

    /// Writes `count` words, or the lowest bit to a predicate.
    pub fn put(&mut self, index: usize, count: usize, value: u128) -> Result<()> {
        match self.inst.operands[index].kind {
            Kind::Register(register) => {
                for (word, at) in self.span(register, count)?.iter_mut().zip(0..) {
                    *word = (value >> (32 * at)) as u32;
                }
            }
            Kind::Predicate(register) => {
                if let Some(index) = register.index {
                    self.file(register).predicates[index] = value & 1 == 1;
                }
            }
            ref other => bail!("{other:?} is no destination"),
        }
        Ok(())
    }

    pub fn set(&mut self, index: usize, value: impl Into<u128>) -> Result<()> {
        self.put(index, 1, value.into())
    }

    /// Sets the two results of a comparison, each combined with the predicate in operand 4.
    pub fn compared(&mut self, results: [bool; 2]) -> Result<()> {
        let other = self.test(4)?;
        for (index, result) in results.into_iter().enumerate() {
            let combined = match (self.inst.has("AND"), self.inst.has("OR")) {
                (true, _) => result && other,
                (_, true) => result || other,
                _ => result != other,
            };
            self.set(index, combined)?;
        }
        Ok(())
    }
}
