//! Moves one operand's value into and out of its bits.

use crate::cpu::Cpu;
use crate::id::Register;
use crate::inst::{Context, Inst};
use crate::tables::form::{ClassKind, Coding, Field, FormTables, halves};
use crate::tables::program::{Inputs, Program, evaluate, extend, may_hold};

impl FormTables<'_> {
    /// The bits of `field` in `bits`, gathered and scaled.
    #[inline]
    pub fn take(&self, field: &Field, bits: u128) -> u64 {
        let bits = &halves(bits);
        let mut taken = field.segments[0].take(bits);
        if field.segments[1].mask != 0 {
            taken |= field.segments[1].take(bits);
            for segment in field.further().of(self.segments) {
                taken |= segment.take(bits);
            }
        }
        taken
    }

    /// Scatters a scaled field to its bits in the word; the reverse of [`Self::take`]. Placing
    /// `u64::MAX` gives the field's mask.
    #[inline(always)]
    pub fn place(&self, field: &Field, scaled: u64) -> u128 {
        let mut halves = [0; 2];
        self.place_in(field, scaled, &mut halves);
        u128::from(halves[1]) << 64 | u128::from(halves[0])
    }

    #[inline(always)]
    pub(crate) fn place_in(&self, field: &Field, scaled: u64, halves: &mut [u64; 2]) {
        field.segments[0].place(scaled, halves);
        if field.segments[1].mask != 0 {
            field.segments[1].place(scaled, halves);
            for segment in field.further().of(self.segments) {
                segment.place(scaled, halves);
            }
        }
    }

    /// The value of `field` in `bits`, with no prefix, if its class [holds](Self::holds) one.
    #[inline(always)]
    pub fn read(&self, cpu: &Cpu, field: &Field, bits: u128, context: &Context) -> Option<i64> {
        let signed = (self.take(field, bits) ^ field.sign).wrapping_sub(field.sign);
        let number = (signed as i64).wrapping_add(field.bias);
        if field.coding.is_direct() || field.is_certain(number) {
            return Some(number);
        }
        self.map(cpu, field, number, (context.address, context.produced))
    }

    /// The value that `number` stands for, given the instruction's address and its produced register.
    #[inline(never)]
    fn map(&self, cpu: &Cpu, field: &Field, number: i64, context: (u64, Register)) -> Option<i64> {
        let (address, produced) = context;
        match field.coding {
            Coding::Linear | Coding::Sparse | Coding::Fixed => Some(number),
            Coding::Distance => {
                let origin = self.class(field).origin(address, field.bias);
                Some(origin.wrapping_add_signed(number) as i64)
            }
            Coding::Produced => Some(produced.0.into()),
            Coding::Computed => self.compute(cpu, self.class(field).decode, number),
            Coding::Listed => {
                let entry = self.entry_with_code(cpu, self.class(field), number - field.bias)?;
                Some(self.entries[entry].value.into())
            }
        }
    }

    /// Whether the class of `field` has `value`, which was read from it.
    #[inline]
    pub fn holds(&self, cpu: &Cpu, field: &Field, value: i64) -> bool {
        if field.is_certain(value) {
            return true;
        }
        let class = self.class(field);
        match (field.coding, field.kind) {
            (Coding::Sparse, ClassKind::Registers | ClassKind::Enum) => {
                self.entry_with_value(cpu, class, value).is_some()
            }
            _ => may_hold(self.nodes, class.constraint, Inputs::numbers(cpu, &[value])),
        }
    }

    /// The value of `field` in `bits` after a prefix with the value `prefix`.
    pub fn read_extended(&self, field: &Field, bits: u128, prefix: u32) -> i64 {
        let code = self.take(field, bits) >> self.class(field).scale;
        self.extended(code, prefix, field.sign != 0)
    }

    /// The value of an operand whose field holds `code`, after a prefix with the value `prefix`.
    #[inline(always)]
    pub fn extended(&self, code: u64, prefix: u32, signed: bool) -> i64 {
        let low = extend(code as i64, self.prefix_shift.into(), false);
        extend(i64::from(prefix) | low, self.prefix_width.into(), signed)
    }

    /// The result of an expression whose one operand is `value`.
    pub fn compute(&self, cpu: &Cpu, program: Program, value: i64) -> Option<i64> {
        self.evaluate(cpu, program, &[value])
    }

    /// The result of an expression of `operands`.
    pub fn evaluate(&self, cpu: &Cpu, program: Program, operands: &[i64]) -> Option<i64> {
        evaluate(self.nodes, program, Inputs::numbers(cpu, operands)).ok()
    }

    /// How many consecutive registers `field`, an operand of `inst`, spans.
    #[inline]
    pub fn span(&self, cpu: &Cpu, inst: &Inst, field: &Field) -> u32 {
        if field.span == Program::TRUE {
            return 1;
        }
        let count = evaluate(self.nodes, field.span, Inputs::of(cpu, inst));
        count.map_or(1, |count| count.clamp(0, u16::MAX.into()) as u32)
    }
}
