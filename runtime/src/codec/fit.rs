//! Whether values fit their operands. The matcher, the encoder and rewrites all ask here.

use crate::cpu::Cpu;
use crate::error::{EncodeError, OperandError};
use crate::id::{ClassId, FormId};
use crate::inst::{Inst, MAX_OPERANDS};
use crate::tables::form::{
    Class, ClassKind, Coding, Extension, Field, Form, FormTables, Role, span_alignment,
};
use crate::tables::pool::set_bits;
use crate::tables::program::{Inputs, extend, may_hold};

/// The numbers that an immediate's field holds. Compiled encoders have these as constants.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The least number.
    pub min: i64,
    /// The greatest number.
    pub max: i64,
    /// Neighbouring numbers are `1 << scale` apart.
    pub scale: u8,
    /// If the class takes both readings of its bits: their count, and whether it is signed itself.
    pub wraps: Option<(u8, bool)>,
}

impl Bounds {
    /// The bounds of `field`, whose class is `class`.
    #[inline]
    pub fn of(class: &Class, field: &Field) -> Self {
        Self {
            min: class.min,
            max: class.max,
            scale: class.scale,
            wraps: class.wraps.then_some((class.size, field.sign != 0)),
        }
    }

    /// `number`, or its other reading if the class wraps, when it is within the bounds.
    #[inline(always)]
    pub fn fit(self, number: i64) -> Option<i64> {
        let fits = |number: i64| {
            let above = number.wrapping_sub(self.min) as u64;
            // A rotation turns a number between the steps into a large one.
            let last = self.max.wrapping_sub(self.min) as u64 >> self.scale;
            above.rotate_right(self.scale.into()) <= last
        };
        if fits(number) {
            return Some(number);
        }
        let (width, signed) = self.wraps?;
        wrap(number, width, signed).filter(|&it| fits(it))
    }
}

#[inline]
fn in_range(class: &Class, field: &Field, number: i64) -> Result<i64, OperandError> {
    let fitted = Bounds::of(class, field).fit(number);
    fitted.ok_or(OperandError::Range {
        value: number,
        min: class.min,
        max: class.max,
        step: 1 << class.scale,
    })
}

/// `number` as a `signed` or unsigned number of `width` bits, if it fits either reading.
#[inline]
fn wrap(number: i64, width: u8, signed: bool) -> Option<i64> {
    let read = |signed| extend(number, width.into(), signed);
    (read(true) == number || read(false) == number).then(|| read(signed))
}

impl<'t> FormTables<'t> {
    /// The form of `inst`, if `inst` is one of this target's and has that form's operands.
    #[inline]
    pub fn form_of(&self, inst: &Inst) -> Result<&'t Form, EncodeError<'t>> {
        let form = self.forms.get(inst.form.index());
        let form = form.filter(|_| self.is_own(inst.stamp));
        let form = form.ok_or(EncodeError::OtherTarget)?;
        match form.count == inst.count && u64::from(inst.symbolic) >> form.count == 0 {
            true => Ok(form),
            false => Err(EncodeError::OperandCount(form.count)),
        }
    }

    /// Checks that each register operand of `inst` is a real register of its class.
    #[inline(always)]
    pub fn check_registers(&self, cpu: &Cpu, inst: &Inst) -> Result<(), EncodeError<'static>> {
        for (operand, field) in self.fields(inst.form).enumerate() {
            let value = inst.values[operand % MAX_OPERANDS];
            let checked = match inst.symbolic >> (operand % MAX_OPERANDS) & 1 {
                _ if field.kind != ClassKind::Registers => continue,
                0 if field.is_certain(value) => continue,
                0 => self.unusual_code(cpu, field, value, 0),
                _ => Err(OperandError::VirtualRegister),
            };
            checked.map_err(|error| EncodeError::Operand(operand as u8, error))?;
        }
        Ok(())
    }

    /// The scaled field that holds `value` with no prefix, for an instruction at `address`.
    #[inline]
    pub fn code(
        &self,
        cpu: &Cpu,
        field: &Field,
        value: i64,
        address: u64,
    ) -> Result<u64, OperandError> {
        match field.is_certain(value) {
            true => Ok(value.wrapping_sub(field.bias) as u64),
            false => self.unusual_code(cpu, field, value, address),
        }
    }

    fn unusual_code(
        &self,
        cpu: &Cpu,
        field: &Field,
        value: i64,
        address: u64,
    ) -> Result<u64, OperandError> {
        let class = self.class(field);
        let number = match field.coding {
            Coding::Fixed if value == field.default => return Ok(0),
            Coding::Fixed => return Err(OperandError::Fixed),
            _ if matches!(field.kind, ClassKind::Registers | ClassKind::Enum) => {
                let entry = self.entry_with_value(cpu, class, value);
                let entry = &self.entries[entry.ok_or(OperandError::NotInClass)?];
                return Ok(entry.code.into());
            }
            Coding::Distance => {
                let origin = class.origin(address, field.bias);
                in_range(class, field, value.wrapping_sub_unsigned(origin))?
            }
            Coding::Computed => self
                .compute(cpu, class.encode, value)
                .and_then(|number| in_range(class, field, number).ok())
                .filter(|&number| self.compute(cpu, class.decode, number) == Some(value))
                .ok_or(OperandError::NotInClass)?,
            _ => in_range(class, field, value)?,
        };
        match self.holds(cpu, field, value) {
            true => Ok(number.wrapping_sub(field.bias) as u64),
            false => Err(OperandError::NotInClass),
        }
    }

    /// The value of the prefix that widens `field` to `value`, and the scaled field beside it.
    pub fn split(&self, field: &Field, value: i64) -> Result<(u32, u64), OperandError> {
        let Some(whole) = wrap(value, self.prefix_width, false) else {
            return Err(OperandError::Range {
                value,
                min: -1 << (self.prefix_width - 1),
                max: (1 << self.prefix_width) - 1,
                step: 1,
            });
        };
        let low = extend(whole, self.prefix_shift.into(), false);
        let scaled = (low as u64) << self.class(field).scale;
        Ok(((whole - low) as u32, scaled))
    }

    /// Whether an operand of `inst` fits, with a prefix if it can have one. What depends on a
    /// symbol's value or on the instruction's address is left to the encoder.
    #[inline]
    fn check_operand(&self, cpu: &Cpu, inst: &Inst, operand: usize) -> Result<(), OperandError> {
        let field = self.field(inst.form, operand);
        let is_number = (inst.symbolic | inst.marked) >> operand & 1 == 0;
        match is_number && field.is_certain(inst.values[operand]) {
            true if !field.varies => Ok(()),
            true => self.check_span(cpu, inst, operand, field),
            false => self.check_unusual(cpu, inst, operand),
        }
    }

    fn check_unusual(&self, cpu: &Cpu, inst: &Inst, operand: usize) -> Result<(), OperandError> {
        let field = self.field(inst.form, operand);
        let (class, value) = (self.class(field), inst.values[operand]);
        if (inst.symbolic | inst.marked) >> operand & 1 == 1 {
            let (symbolic, marked) = (inst.symbolic >> operand & 1, inst.marked >> operand & 1);
            if marked == 1 && class.extension == Extension::Never {
                return Err(OperandError::NotExtendable);
            }
            return match symbolic {
                0 => self.split(field, value).map(drop),
                _ if class.known || field.coding == Coding::Fixed => Err(OperandError::Symbolic),
                _ => Ok(()),
            };
        }
        match self.code(cpu, field, value, 0) {
            Ok(_) => self.check_span(cpu, inst, operand, field),
            Err(_) if class.kind == ClassKind::Address => Ok(()),
            Err(OperandError::Range { min, max, .. })
                if class.extension != Extension::Never && self.widens(inst, value, min, max) =>
            {
                self.split(field, value).map(drop)
            }
            Err(error) => Err(error),
        }
    }

    /// Whether a prefix is to carry `value`, which does not fit its field. A value in range that is
    /// only misaligned is a mistake, unless the form has a prefix anyway.
    fn widens(&self, inst: &Inst, value: i64, min: i64, max: i64) -> bool {
        !(min..=max).contains(&value) || self.always_prefixed(inst.form)
    }

    /// Whether `id` has a prefix whatever its operands are.
    pub(crate) fn always_prefixed(&self, id: FormId) -> bool {
        let form = self.form(id);
        let class = |operand| self.class(self.field(id, operand));
        form.role == Role::Prefixed
            || (form.extendable()).is_some_and(|at| class(at).extension == Extension::Always)
    }

    /// Whether a register operand can start the span that `inst` gives it.
    #[inline]
    pub(crate) fn check_span(
        &self,
        cpu: &Cpu,
        inst: &Inst,
        operand: usize,
        field: &Field,
    ) -> Result<(), OperandError> {
        let count = self.span(cpu, inst, field);
        self.starts_span(cpu, field.class, inst.values[operand], count)
    }

    /// Whether `register` of `class` can be the first of `count` consecutive registers.
    #[inline]
    pub fn starts_span(
        &self,
        cpu: &Cpu,
        class: ClassId,
        register: i64,
        count: u32,
    ) -> Result<(), OperandError> {
        if count < 2 {
            return Ok(());
        }
        let class = &self.classes[class.index()];
        let entry = |found: Option<usize>| found.map(|index| &self.entries[index]);
        let first = entry(self.entry_with_value(cpu, class, register));
        let first = first.ok_or(OperandError::NotInClass)?;
        let last = i64::from(first.code) + i64::from(count) - 1;
        let fits = u32::from(first.code) & (span_alignment(count) - 1) == 0
            && entry(self.entry_with_code(cpu, class, last)).is_some_and(|it| !it.constant);
        let fits = fits || first.constant;
        fits.then_some(()).ok_or(OperandError::Span(count))
    }

    /// Checks the operands of `inst` that have a bit in `operands`, and its `where`.
    #[inline]
    pub fn check(&self, cpu: &Cpu, inst: &Inst, operands: u32) -> Result<(), EncodeError<'static>> {
        let form = self.form(inst.form);
        for operand in set_bits(operands).take_while(|&operand| operand < form.count.into()) {
            self.check_operand(cpu, inst, operand)
                .map_err(|error| EncodeError::Operand(operand as u8, error))?;
        }
        self.check_where(cpu, inst)
    }

    /// Checks the `where` of `inst`, as far as its symbols allow.
    #[inline]
    pub(crate) fn check_where(&self, cpu: &Cpu, inst: &Inst) -> Result<(), EncodeError<'static>> {
        let form = self.form(inst.form);
        let holds = || may_hold(self.nodes, self.constraint(form), Inputs::of(cpu, inst));
        let holds = form.constraints == 0 || holds();
        holds.then_some(()).ok_or(EncodeError::Constraint)
    }

    /// An instance of `form`, which has `count` operands, with `values` for those that have a bit
    /// in `given` and defaults for the others. The derive's constructors call this with constants.
    #[inline(always)]
    pub fn instance(&self, (form, count, given): (FormId, u8, u32), values: &[i64]) -> Inst {
        let mut inst = Inst::default();
        self.start(&mut inst, form, count);
        if values.len() == count.into() {
            inst.values[..values.len()].copy_from_slice(values);
        } else {
            self.fill(&mut inst, given, values);
        }
        inst
    }

    fn fill(&self, inst: &mut Inst, given: u32, values: &[i64]) {
        inst.omitted = !given & ((1u64 << inst.count) - 1) as u32;
        for operand in set_bits(inst.omitted) {
            inst.values[operand] = self.field(inst.form, operand).default;
        }
        for (operand, value) in set_bits(given).zip(values) {
            inst.values[operand] = *value;
        }
    }

    /// Like [`Self::instance`], but refuses values that are wrong both with every feature and with
    /// none. The encoder, which knows the CPU, checks them again. The caller may know that they `fit`.
    #[inline(always)]
    pub fn checked_instance<const N: usize>(
        &self,
        shape: (FormId, u8, u32),
        values: [i64; N],
        fit: bool,
    ) -> Result<Inst, EncodeError<'t>> {
        if !fit {
            self.check_on_any_cpu(shape, &{ values })?;
        }
        Ok(self.instance(shape, &values))
    }

    #[inline(never)]
    fn check_on_any_cpu(
        &self,
        shape: (FormId, u8, u32),
        values: &[i64],
    ) -> Result<(), EncodeError<'t>> {
        let inst = self.instance(shape, values);
        let check = |cpu| self.check(cpu, &inst, shape.2);
        check(Cpu::RICHEST).or_else(|_| check(Cpu::UNCONDITIONAL))
    }

    /// Whether `inst` has to be encoded after a prefix: it asks for one, its form has one always,
    /// or a known value needs one. What a symbol needs is the caller's choice.
    pub fn needs_prefix(&self, cpu: &Cpu, inst: &Inst) -> bool {
        self.form(inst.form).extendable().is_some_and(|operand| {
            let field = self.field(inst.form, operand);
            inst.marked >> operand & 1 == 1
                || self.always_prefixed(inst.form)
                || inst.symbolic >> operand & 1 == 0
                    && self.code(cpu, field, inst.values[operand], 0).is_err()
        })
    }
}
