//! Integer arithmetic, logic and moves.

use std::cmp::Ordering;

use anyhow::{Result, bail};

use super::memory::SHARED_WINDOW;
use super::parse::Kind;
use super::thread::Step;
use super::warp::WARP;

/// Whether the comparison called `test` holds of two values in this order.
pub fn satisfies(test: &str, order: Ordering) -> bool {
    match test {
        "LT" => order.is_lt(),
        "EQ" => order.is_eq(),
        "LE" => order.is_le(),
        "GT" => order.is_gt(),
        "NE" => order.is_ne(),
        _ => order.is_ge(),
    }
}

/// Applies the function with this truth table to each bit of three words.
fn look_up(table: u32, [a, b, c]: [u32; 3]) -> u32 {
    let pick = |input: u32, set: u32| if set != 0 { input } else { !input };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |all, row| {
        all | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1)
    })
}

impl Step<'_> {
    /// A word with the sign that the instruction states.
    fn number(&mut self, index: usize) -> Result<i64> {
        let word = self.word(index)?;
        Ok(if self.inst.has("U32") {
            word.into()
        } else {
            (word as i32).into()
        })
    }

    fn three(&mut self, first: usize) -> Result<[u32; 3]> {
        Ok([
            self.word(first)?,
            self.word(first + 1)?,
            self.word(first + 2)?,
        ])
    }

    /// The sum of the carries that come in, from operand `first` on.
    fn carries(&mut self, first: usize) -> Result<u128> {
        (first..self.inst.operands.len())
            .map(|index| self.test(index).map(u128::from))
            .sum()
    }

    /// Writes a sum, and the carries that go out to the predicates after the destination.
    fn summed(&mut self, count: usize, value: u128, carries: u128) -> Result<()> {
        for index in 0..self.inst.predicates(1) {
            self.set(1 + index, carries > index as u128)?;
        }
        self.put(0, count, value)
    }

    /// Runs an integer instruction or a move. Gives `false` for any other.
    pub fn integer(&mut self) -> Result<bool> {
        let inst = self.inst;
        let first = || 1 + inst.predicates(1);
        match inst.name.as_str() {
            "MOV" => self.word(1).and_then(|value| self.set(0, value))?,
            "S2R" | "CS2R" => self.special()?,
            "SEL" => {
                let chosen = if self.test(3)? { 1 } else { 2 };
                self.word(chosen).and_then(|value| self.set(0, value))?;
            }
            "IADD3" | "VIADD" => {
                let end = inst.operands.len().min(first() + 3);
                let sum = (first()..end)
                    .map(|index| self.addend(index, 1))
                    .sum::<Result<u128>>()?;
                let sum = sum + self.carries(end)?;
                self.summed(1, sum, sum >> 32)?;
            }
            "IMAD" => self.multiply_and_add(first())?,
            "LEA" => self.shift_and_add(first())?,
            "ISETP" => {
                let (order, test) = (self.number(2)?.cmp(&self.number(3)?), &inst.modifiers[0]);
                let result = if inst.has("EX") && order.is_eq() {
                    self.test(5)?
                } else {
                    satisfies(test, order)
                };
                self.compared([result, !result])?;
            }
            "IMNMX" | "VIMNMX" | "VIADDMNMX" => self.extreme()?,
            "LOP3" => {
                let at = inst.predicates(0);
                let value = look_up(self.word(at + 4)?, self.three(at + 1)?);
                let nonzero = value != 0 || self.test(at + 5)?;
                self.set(0, nonzero)?;
                self.set(at, value)?;
            }
            "PLOP3" => {
                let inputs = [self.test(2)?, self.test(3)?, self.test(4)?].map(u32::from);
                for index in 0..2 {
                    let table = self.word(5 + index)?;
                    self.set(index, look_up(table, inputs))?;
                }
            }
            "SHF" => self.funnel()?,
            "PRMT" => {
                let [low, selectors, high] = self.three(1)?;
                let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
                let picked = [0, 4, 8, 12].map(|at| {
                    let byte = bytes[(selectors >> at & 7) as usize];
                    if selectors >> at & 8 != 0 {
                        (byte as i8 >> 7) as u8
                    } else {
                        byte
                    }
                });
                self.set(0, u32::from_le_bytes(picked))?;
            }
            "SGXT" => {
                let spare = 64 - self.word(2)?.clamp(1, 32);
                let high = self.number(1)? << spare;
                let value = if inst.has("U32") {
                    high as u64 >> spare
                } else {
                    (high >> spare) as u64
                };
                self.set(0, value)?;
            }
            "P2R" => {
                let (kept, mask) = (self.word(2)?, self.word(3)?);
                let set = self
                    .thread
                    .file
                    .predicates
                    .iter()
                    .rev()
                    .fold(0, |all, &it| all << 1 | u32::from(it));
                self.set(0, kept & !mask | set & mask)?;
            }
            "IABS" => self
                .word(1)
                .and_then(|x| self.set(0, (x as i32).unsigned_abs()))?,
            "POPC" => self.word(1).and_then(|x| self.set(0, x.count_ones()))?,
            "BREV" => self.word(1).and_then(|x| self.set(0, x.reverse_bits()))?,
            "FLO" if inst.has("U32") => {
                self.word(1)
                    .and_then(|x| self.set(0, x.checked_ilog2().unwrap_or(u32::MAX)))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `IMAD`, whose sources start at operand `at`.
    fn multiply_and_add(&mut self, at: usize) -> Result<()> {
        let inst = self.inst;
        let count = 1 + usize::from(inst.has("WIDE") || inst.has("HI"));
        let product = self.number(at)?.wrapping_mul(self.number(at + 1)?) as u64;
        let sum = u128::from(product) + self.addend(at + 2, count)? + self.carries(at + 3)?;
        match inst.has("HI") {
            true => self.summed(1, sum >> 32, sum >> 64),
            false => self.summed(count, sum, sum >> 64),
        }
    }

    /// The lesser or the greater of two sources, of which the first may be a sum.
    fn extreme(&mut self) -> Result<()> {
        let inst = self.inst;
        let mut a = self.number(1)?;
        let last = inst.operands.len() - 1;
        if last == 4 {
            a = a.wrapping_add(self.number(2)?);
            a = if inst.has("U32") {
                (a as u32).into()
            } else {
                (a as i32).into()
            };
        }
        let b = self.number(last - 1)?;
        let extreme = if self.test(last)? { a.min(b) } else { a.max(b) };
        self.set(0, extreme as u32)
    }

    /// `LEA`, whose sources start at operand `at`.
    fn shift_and_add(&mut self, at: usize) -> Result<()> {
        let inst = self.inst;
        let has_high = inst.has("HI") && !inst.has("SX32");
        let low = self.bits(at, 1)? as u32;
        let high = if has_high {
            self.word(at + 2)?
        } else {
            (low as i32 >> 31) as u32
        };
        let last = at + 2 + usize::from(has_high);
        let shifted = (u64::from(high) << 32 | u64::from(low)) << self.word(last)?;
        let word = if inst.has("HI") {
            shifted >> 32
        } else {
            shifted
        } as u32;
        let sign = &inst.operands[at];
        let word = if sign.minus || sign.inverse {
            !word
        } else {
            word
        };
        let sum = u128::from(word)
            + u128::from(sign.minus)
            + self.addend(at + 1, 1)?
            + self.carries(last + 1)?;
        self.summed(1, sum, sum >> 32)
    }

    fn funnel(&mut self) -> Result<()> {
        let (inst, [low, amount, high]) = (self.inst, self.three(1)?);
        let bits = if inst.has("U64") || inst.has("S64") {
            64
        } else {
            32
        };
        let amount = if inst.has("W") {
            amount % bits
        } else {
            amount.min(bits)
        };
        let pair = u64::from(high) << 32 | u64::from(low);
        let pair: i128 = if inst.has("S32") || inst.has("S64") {
            (pair as i64).into()
        } else {
            pair.into()
        };
        let shifted = if inst.has("L") {
            pair << amount
        } else {
            pair >> amount
        };
        self.set(0, (shifted >> if inst.has("HI") { 32 } else { 0 }) as u32)
    }

    fn special(&mut self) -> Result<()> {
        let Kind::Name(name) = &self.inst.operands[1].kind else {
            bail!("expected a special register");
        };
        let value = match name.as_str() {
            "SRZ" => return self.put(0, if self.inst.has("32") { 1 } else { 2 }, 0),
            "SR_TID.X" => self.thread.id,
            "SR_LANEID" => self.thread.id % WARP as u32,
            "SR_CTAID.X" => self.machine.block,
            "SR_TID.Y" | "SR_TID.Z" | "SR_CTAID.Y" | "SR_CTAID.Z" => 0,
            "SR_CgaCtaId" => self.machine.memory.rank(),
            "SR_SWINHI" => (SHARED_WINDOW >> 32) as u32,
            _ => bail!("the simulator lacks {name}"),
        };
        self.set(0, value)
    }
}
