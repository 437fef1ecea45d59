//! Floating-point arithmetic and conversions. Every value passes through an `f64`.
//!
//! A `count` is a value's number of registers: 1 for a single and 2 for a double.

use anyhow::{Result, ensure};
use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, Round};

use super::integer::satisfies;
use super::thread::Step;

/// `a * b + c` on bits, rounded in a direction that the host does not offer.
fn directed<F: Float>([a, b, c]: [u128; 3], round: Round) -> u128 {
    F::from_bits(a)
        .mul_add_r(F::from_bits(b), F::from_bits(c), round)
        .value
        .to_bits()
}

fn flushed(x: f64, count: usize) -> f64 {
    let least = if count == 1 {
        f32::MIN_POSITIVE.into()
    } else {
        f64::MIN_POSITIVE
    };
    if x.abs() < least { 0f64.copysign(x) } else { x }
}

fn bits_of(x: f64, count: usize) -> u128 {
    if count == 1 {
        (x as f32).to_bits().into()
    } else {
        x.to_bits().into()
    }
}

fn value_of(bits: u128, count: usize) -> f64 {
    if count == 1 {
        f32::from_bits(bits as u32).into()
    } else {
        f64::from_bits(bits as u64)
    }
}

impl Step<'_> {
    fn signed_bits(&mut self, index: usize, count: usize) -> Result<u128> {
        let (operand, sign) = (&self.inst.operands[index], 1 << (32 * count - 1));
        let bits = self.bits(index, count)? & !if operand.absolute { sign } else { 0 };
        Ok(bits ^ if operand.minus { sign } else { 0 })
    }

    fn real(&mut self, index: usize, count: usize) -> Result<f64> {
        let x = value_of(self.signed_bits(index, count)?, count);
        Ok(if self.inst.has("FTZ") {
            flushed(x, count)
        } else {
            x
        })
    }

    /// Writes a result. A single's NaN loses its sign and payload, as on the hardware.
    fn give(&mut self, count: usize, x: f64) -> Result<()> {
        let bits = match (x.is_nan(), self.inst.has("FTZ")) {
            (true, _) if count == 1 => 0x7fff_ffff,
            (_, true) => bits_of(flushed(x, count), count),
            _ => bits_of(x, count),
        };
        self.put(0, count, bits)
    }

    fn multiply_add(&mut self, count: usize, [a, b, c]: [f64; 3]) -> Result<()> {
        let modes = [
            ("RM", Round::TowardNegative),
            ("RP", Round::TowardPositive),
            ("RZ", Round::TowardZero),
        ];
        let bits = [a, b, c].map(|x| bits_of(x, count));
        let result = match (modes.iter().find(|mode| self.inst.has(mode.0)), count) {
            (None, 1) => (a as f32).mul_add(b as f32, c as f32).into(),
            (None, _) => a.mul_add(b, c),
            (Some(mode), 1) => value_of(directed::<Single>(bits, mode.1), 1),
            (Some(mode), _) => value_of(directed::<Double>(bits, mode.1), 2),
        };
        self.give(count, result)
    }

    fn integral(&self, x: f64) -> f64 {
        match ["FLOOR", "CEIL", "TRUNC"].map(|mode| self.inst.has(mode)) {
            [true, ..] => x.floor(),
            [_, true, _] => x.ceil(),
            [.., true] => x.trunc(),
            _ => x.round_ties_even(),
        }
    }

    /// Runs a floating-point instruction. Gives `false` for any other.
    pub fn float(&mut self) -> Result<bool> {
        let inst = self.inst;
        let count = if inst.name.starts_with('D') || inst.has("F64") {
            2
        } else {
            1
        };
        match inst.name.as_str() {
            "FADD" | "DADD" => {
                let operands = [self.real(1, count)?, 1.0, self.real(2, count)?];
                self.multiply_add(count, operands)?;
            }
            "FMUL" | "DMUL" => {
                let zero = if inst.has("RM") { 0.0 } else { -0.0 };
                let operands = [self.real(1, count)?, self.real(2, count)?, zero];
                self.multiply_add(count, operands)?;
            }
            "FFMA" | "DFMA" => {
                let operands = [
                    self.real(1, count)?,
                    self.real(2, count)?,
                    self.real(3, count)?,
                ];
                self.multiply_add(count, operands)?;
            }
            "FSEL" => {
                let chosen = if self.test(3)? { 1 } else { 2 };
                self.signed_bits(chosen, 1)
                    .and_then(|bits| self.set(0, bits))?;
            }
            "FMNMX" => {
                let (a, b) = (self.real(1, 1)?, self.real(2, 1)?);
                let first =
                    !a.is_nan() && (b.is_nan() || a.total_cmp(&b).is_lt() == self.test(3)?);
                self.give(1, if first { a } else { b })?;
            }
            "FSETP" | "DSETP" => self.compare(count)?,
            "FRND" => self
                .real(1, count)
                .and_then(|x| self.give(count, self.integral(x)))?,
            "F2F" if inst.modifiers[0] == "F64" => self.real(1, 1).and_then(|x| self.give(2, x))?,
            "F2F" => self.real(1, 2).and_then(|x| self.give(1, x))?,
            "F2I" => {
                let x = self.real(1, count).map(|x| self.integral(x))?;
                match ["U32", "U64", "S64"].map(|ty| inst.has(ty)) {
                    [true, ..] => self.set(0, x as u32)?,
                    [_, true, _] => self.put(0, 2, (x as u64).into())?,
                    [.., true] => self.put(0, 2, (x as i64 as u64).into())?,
                    _ => self.set(0, x as i32 as u32)?,
                }
            }
            "I2F" | "I2FP" => {
                let whole: i128 = match ["U32", "U64", "S64"].map(|ty| inst.has(ty)) {
                    [true, ..] => self.word(1)?.into(),
                    [_, true, _] => self.bits(1, 2)? as i128,
                    [.., true] => (self.bits(1, 2)? as i64).into(),
                    _ => (self.word(1)? as i32).into(),
                };
                let round = if inst.has("RP") {
                    Round::TowardPositive
                } else {
                    Round::NearestTiesToEven
                };
                let bits = match count {
                    1 => Single::from_i128_r(whole, round).value.to_bits(),
                    _ => Double::from_i128_r(whole, round).value.to_bits(),
                };
                self.put(0, count, bits)?;
            }
            "MUFU" => self.approximate()?,
            // What the hardware tests is not documented. The slow path is right for any operands.
            "FCHK" => {
                let ordinary = |x: f64| (1e-15..1e15).contains(&x.abs());
                let quick = ordinary(self.real(1, 1)?) && ordinary(self.real(2, 1)?);
                self.set(0, !quick)?;
            }
            // ptxas loads a constant as 0 * 0 plus two halves.
            "HFMA2" => {
                ensure!(
                    self.bits(1, 1)? | self.bits(2, 1)? == 0,
                    "a product of halves"
                );
                let mut word = 0;
                for index in 3..5 {
                    let single = Single::from_bits(self.bits(index, 1)?);
                    let half: rustc_apfloat::ieee::Half =
                        rustc_apfloat::FloatConvert::convert(single, &mut false).value;
                    word = word << 16 | half.to_bits();
                }
                self.set(0, word)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn compare(&mut self, count: usize) -> Result<()> {
        let (a, b) = (self.real(2, count)?, self.real(3, count)?);
        let both_nan = a.is_nan() && b.is_nan();
        let result = match (self.inst.modifiers[0].as_str(), a.partial_cmp(&b)) {
            ("MIN", _) => return self.compared([a < b || b.is_nan(), both_nan]),
            ("MAX", _) => return self.compared([a > b || b.is_nan(), both_nan]),
            ("NUM", order) => order.is_some(),
            ("NAN", order) => order.is_none(),
            (test, Some(order)) => satisfies(&test[..2], order),
            (test, None) => test.ends_with('U'),
        };
        self.compared([result, !result])
    }

    /// `MUFU`. PTX allows 1 ulp for a single's reciprocal and 2^-22.9 of its reciprocal root. For a
    /// double, the operand's low word and the result's are left out.
    fn approximate(&mut self) -> Result<()> {
        let function = &self.inst.modifiers[0];
        let count = if function.ends_with("64H") { 2 } else { 1 };
        let x = flushed(
            value_of(self.signed_bits(1, 1)? << (32 * (count - 1)), count),
            count,
        );
        let exact = if function.starts_with("RCP") {
            x.recip()
        } else {
            x.sqrt().recip()
        };
        let error = self
            .machine
            .noise
            .as_mut()
            .map_or(0.0, |it| it.usize(..9) as f64 / 4.0 - 1.0);
        if count == 1 {
            // The rounding adds up to half of an ulp.
            return self.give(
                1,
                flushed(exact * (1.0 + error * 1.25 / f64::from(1 << 23)), 1),
            );
        }
        let result = flushed(exact * (1.0 + error / f64::from(1 << 20)), 2).to_bits();
        self.set(0, (result >> 32) as u32)
    }
}
