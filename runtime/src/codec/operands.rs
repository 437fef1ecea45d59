//! Reads the operands of a decoded instruction.
//!
//! [`FormTables::operand`] reads any operand. A simple form also has a precomputed
//! [layout](crate::tables::layout), which gives the same values for all its operands at once.
//! Without layouts, listing compiled code takes 29% to 90% more instructions; without alias
//! patterns, up to 60% more.

use crate::cpu::Cpu;
use crate::id::FormId;
use crate::inst::{Decoded, Inst, MAX_OPERANDS};
use crate::isa::Isa;
use crate::tables::decode::DecodeTables;
use crate::tables::form::{Field, FormTables};
use crate::tables::layout::{LAYOUT_OPERANDS, LayoutValues};
use crate::tables::pool::set_bits;
use crate::tables::program::{Inputs, may_hold};
use crate::target::Target;

impl FormTables<'_> {
    /// Whether the form of `decoded`, whose fixed bits match, also takes its operands and context.
    #[inline(never)]
    pub fn admits(&self, cpu: &Cpu, decoded: &Decoded) -> bool {
        let form = self.form(decoded.form);
        if !form.takes(decoded.context.prefix.is_some()) {
            return false;
        }
        let mut values = [0; MAX_OPERANDS];
        let constraints = &self.constraints[usize::from(form.constraints)];
        for operand in set_bits(constraints.checks) {
            let field = self.field(decoded.form, operand);
            match self.try_operand(cpu, decoded, operand, field) {
                Some(value) if self.holds(cpu, field, value) => values[operand] = value,
                _ => return false,
            }
        }
        let inputs = Inputs::numbers(cpu, &values);
        may_hold(self.nodes, constraints.constraint, inputs)
    }

    #[inline(always)]
    fn try_operand(&self, cpu: &Cpu, decoded: &Decoded, at: usize, field: &Field) -> Option<i64> {
        match decoded.context.prefix {
            Some(prefix) if self.form(decoded.form).extendable() == Some(at) => {
                Some(self.read_extended(field, decoded.bits, prefix))
            }
            _ => self.read(cpu, field, decoded.bits, &decoded.context),
        }
    }

    /// The value of one operand of `decoded`, whose row is `field`.
    #[inline(always)]
    pub fn operand(&self, cpu: &Cpu, decoded: &Decoded, operand: usize, field: &Field) -> i64 {
        self.try_operand(cpu, decoded, operand, field).unwrap_or(0)
    }

    fn read_into(&self, cpu: &Cpu, decoded: &Decoded, inst: &mut Inst) {
        let form = self.form(decoded.form);
        self.start(inst, decoded.form, form.count);
        let slots = self.fields(decoded.form).zip(&mut inst.values);
        for (operand, (field, slot)) in slots.enumerate() {
            *slot = self.operand(cpu, decoded, operand, field);
        }
        if let (Some(_), Some(operand)) = (decoded.context.prefix, form.extendable()) {
            inst.marked = 1 << operand;
        }
    }
}

impl<T: Target + ?Sized> Isa<'_, T> {
    /// The operands of `decoded` and their count, if it has a layout and no prefix.
    #[inline(always)]
    pub(crate) fn operands_by_layout(&self, decoded: &Decoded) -> Option<(LayoutValues, u8)> {
        let tables = self.target().decode_tables();
        let layout = tables.layout_of.get(decoded.form.index())?;
        tables.read(u16::from_le_bytes(*layout), decoded)
    }

    /// The form that a listing shows for `decoded` and its operands, if a layout gives them.
    #[inline(always)]
    pub(crate) fn listed_by_layout(&self, decoded: &Decoded) -> Option<(FormId, LayoutValues)> {
        let (tables, word) = (self.target().decode_tables(), decoded.bits as u32);
        let start = tables.alias_patterns_of.get(decoded.form.index());
        let start = start.map(|&it| usize::from(u16::from_le_bytes(it)));
        let (form, layout) = match start.and_then(|start| tables.alias_patterns.get(start..)) {
            Some(patterns) => {
                let found = patterns.iter().find(|it| word & it.mask == it.value)?;
                let (form, needs) = found.form;
                self.cpu()
                    .satisfies(needs)
                    .then_some((form, found.layout))?
            }
            None => {
                let layout = tables.layout_of.get(decoded.form.index())?;
                (decoded.form, u16::from_le_bytes(*layout))
            }
        };
        Some((form, tables.read(layout, decoded)?.0))
    }

    /// Reads every operand of `decoded` into `inst`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn read_into(&self, decoded: &Decoded, inst: &mut Inst) {
        match self.operands_by_layout(decoded) {
            Some((values, count)) => {
                self.forms().start(inst, decoded.form, count);
                inst.values[..LAYOUT_OPERANDS].copy_from_slice(&values);
            }
            None => self.forms().read_into(self.cpu(), &{ *decoded }, inst),
        }
    }
}

impl DecodeTables<'_> {
    #[inline(always)]
    fn read(&self, layout: u16, decoded: &Decoded) -> Option<(LayoutValues, u8)> {
        let layout = self.layouts.get(usize::from(layout))?;
        let numbers = self.numbers.first_chunk()?;
        if decoded.context.prefix.is_some() {
            return None;
        }
        let values = layout.read(numbers, self.further, decoded.bits as u32);
        Some((values, layout.count))
    }
}
