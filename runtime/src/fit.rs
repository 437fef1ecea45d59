//! Whether values fit their operands. The matcher, the encoder and rewrites all ask here.

use core::fmt;

use crate::form::{Class, ClassKind, Coding, Extension, Field, Form, FormTables, Role};
use crate::program::{Inputs, extend, may_hold};
use crate::{Cpu, FormId, Inst, set_bits};

/// Why an operand cannot have a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// The number is not one of `min`, `min + step`, and so on up to `max`.
    Range {
        /// The number; for a branch target, its distance.
        value: i64,
        /// The least that fits.
        min: i64,
        /// The greatest that fits.
        max: i64,
        /// The distance between those that fit.
        step: u64,
    },
    /// The class does not hold it.
    NotInClass,
    /// The operand has only one value, which is another.
    Fixed,
    /// The operand needs a value that is known now.
    Symbolic,
    /// The operand cannot be widened by a prefix.
    NotExtendable,
    /// The register cannot start a span of this many.
    Span(u32),
    /// The operand names a register that nothing before it in the packet produces.
    NoProducer,
    /// The operand is a register, and its value is a symbol.
    VirtualRegister,
    /// The target has no such form, or the form has no such operand.
    NoOperand,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Range {
                value,
                min,
                max,
                step,
            } => {
                write!(f, "{value} does not fit: expected ")?;
                match step {
                    1 => write!(f, "a number from {min} to {max}"),
                    _ if (min as u64).is_multiple_of(step) => {
                        write!(f, "a multiple of {step} from {min} to {max}")
                    }
                    _ => write!(f, "a number from {min} to {max} in steps of {step}"),
                }
            }
            Self::NotInClass | Self::Fixed => f.write_str("this value is not allowed here"),
            Self::Symbolic => f.write_str("expected a value that is known at this point"),
            Self::NotExtendable => f.write_str("this operand cannot be extended"),
            Self::Span(count) => write!(
                f,
                "expected the first of {count} consecutive registers, at a multiple of {}",
                span_alignment(count)
            ),
            Self::NoProducer => f.write_str("no instruction in the packet produces this register"),
            Self::VirtualRegister => {
                f.write_str("a virtual register has no encoding; allocate a real one first")
            }
            Self::NoOperand => f.write_str("there is no such operand"),
        }
    }
}

/// What the code of the first of `count` consecutive registers is a multiple of.
pub const fn span_alignment(count: u32) -> u32 {
    match count {
        0 | 1 => 1,
        2 => 2,
        _ => 4,
    }
}

/// `number`, or its other reading if the class wraps, when it is in the class's range.
#[inline]
fn in_range(class: &Class, field: &Field, number: i64) -> Result<i64, Misfit> {
    let fits = |number: i64| {
        let above = number.wrapping_sub(class.min) as u64;
        above <= class.max.wrapping_sub(class.min) as u64
            && above.trailing_zeros() >= class.scale.into()
    };
    if fits(number) {
        return Ok(number);
    }
    let wrapped = class
        .wraps
        .then(|| wrap(number, class.size, field.sign != 0));
    wrapped
        .flatten()
        .filter(|&number| fits(number))
        .ok_or(Misfit::Range {
            value: number,
            min: class.min,
            max: class.max,
            step: 1 << class.scale,
        })
}

/// `number` as a signed or unsigned one of `width` bits, if it is either.
fn wrap(number: i64, width: u8, signed: bool) -> Option<i64> {
    let read = |signed| extend(number, width.into(), signed);
    (read(true) == number || read(false) == number).then(|| read(signed))
}

impl<'t> FormTables<'t> {
    /// Whether an instruction with this [`Inst::stamp`] can be one of this target's.
    #[inline(always)]
    pub(crate) fn is_own(&self, stamp: u32) -> bool {
        stamp == self.stamp || stamp == 0
    }

    /// The form of `inst`, if `inst` is one of this target's and has that form's operands.
    #[inline]
    pub fn form_of(&self, inst: &Inst) -> Result<&'t Form, Refusal> {
        let form = self.forms.get(inst.form.index());
        match form.filter(|_| self.is_own(inst.stamp)) {
            None => Err(Refusal::OtherTarget),
            Some(form)
                if form.count == inst.count && u64::from(inst.symbolic) >> form.count == 0 =>
            {
                Ok(form)
            }
            Some(form) => Err(Refusal::OperandCount(form.count)),
        }
    }

    /// Checks that each register operand of `inst` is a real register of its class.
    #[inline]
    pub fn check_registers(&self, cpu: &Cpu, inst: &Inst) -> Result<(), Refusal> {
        for ((operand, field), &value) in (0..).zip(self.fields(inst.form)).zip(&inst.values) {
            let checked = match field.kind {
                ClassKind::Registers if inst.symbolic >> operand & 1 == 1 => {
                    Err(Misfit::VirtualRegister)
                }
                ClassKind::Registers => self.code(cpu, field, value, 0).map(drop),
                _ => Ok(()),
            };
            checked.map_err(|misfit| Refusal::Operand(operand, misfit))?;
        }
        Ok(())
    }

    /// The scaled field that holds `value` with no prefix, for an instruction at `address`.
    #[inline]
    pub fn code(&self, cpu: &Cpu, field: &Field, value: i64, address: u64) -> Result<u64, Misfit> {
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
    ) -> Result<u64, Misfit> {
        let class = self.class(field);
        let number = match field.coding {
            Coding::Fixed => return (value == field.default).then_some(0).ok_or(Misfit::Fixed),
            _ if matches!(field.kind, ClassKind::Registers | ClassKind::Enum) => {
                let entry = self.entry_with_value(cpu, class, value);
                return Ok(self.entries[entry.ok_or(Misfit::NotInClass)?].code.into());
            }

            Coding::Distance => in_range(class, field, value.wrapping_sub_unsigned(address))?,
            Coding::Computed => self
                .compute(cpu, class.encode, value)
                .and_then(|number| in_range(class, field, number).ok())
                .filter(|&number| self.compute(cpu, class.decode, number) == Some(value))
                .ok_or(Misfit::NotInClass)?,
            _ => in_range(class, field, value)?,
        };
        match self.holds(cpu, field, value) {
            true => Ok(number.wrapping_sub(field.bias) as u64),
            false => Err(Misfit::NotInClass),
        }
    }

    /// The value of the prefix that widens `field` to `value`, and the scaled field beside it.
    pub fn split(&self, field: &Field, value: i64) -> Result<(u32, u64), Misfit> {
        let Some(whole) = wrap(value, self.prefix_width, false) else {
            return Err(Misfit::Range {
                value,
                min: -1 << (self.prefix_width - 1),
                max: (1 << self.prefix_width) - 1,
                step: 1,
            });
        };
        let low = extend(whole, self.prefix_shift.into(), false);
        Ok((
            (whole - low) as u32,
            (low as u64) << self.class(field).scale,
        ))
    }

    /// Whether an operand of `inst` fits, with a prefix if it can have one. What depends on a
    /// symbol's value or on the instruction's address is left to the encoder.
    #[inline]
    pub fn check_operand(&self, cpu: &Cpu, inst: &Inst, operand: usize) -> Result<(), Misfit> {
        let field = self.field(inst.form, operand);
        match (inst.symbolic | inst.marked) >> operand & 1 == 0
            && field.is_certain(inst.values[operand])
        {
            true if !field.varies => Ok(()),
            true => self.check_span(cpu, inst, operand, field),
            false => self.check_unusual(cpu, inst, operand, field),
        }
    }

    fn check_unusual(
        &self,
        cpu: &Cpu,
        inst: &Inst,
        operand: usize,
        field: &Field,
    ) -> Result<(), Misfit> {
        let (class, value) = (self.class(field), inst.values[operand]);
        if (inst.symbolic | inst.marked) >> operand & 1 == 1 {
            let (symbolic, marked) = (inst.symbolic >> operand & 1, inst.marked >> operand & 1);
            if marked == 1 && class.extension == Extension::Never {
                return Err(Misfit::NotExtendable);
            }
            return match symbolic {
                0 => self.split(field, value).map(drop),
                _ if class.known || field.coding == Coding::Fixed => Err(Misfit::Symbolic),
                _ => Ok(()),
            };
        }
        match self.code(cpu, field, value, 0) {
            Ok(_) => self.check_span(cpu, inst, operand, field),
            Err(_) if class.kind == ClassKind::Address => Ok(()),
            Err(Misfit::Range { min, max, .. })
                if class.extension != Extension::Never && self.widens(inst, value, min, max) =>
            {
                self.split(field, value).map(drop)
            }
            Err(misfit) => Err(misfit),
        }
    }

    /// A value in range that is only misaligned is a mistake, unless it has a prefix anyway.
    fn widens(&self, inst: &Inst, value: i64, min: i64, max: i64) -> bool {
        !(min..=max).contains(&value) || self.always_prefixed(inst)
    }

    fn always_prefixed(&self, inst: &Inst) -> bool {
        let form = self.form(inst.form);
        let class = |operand| self.class(self.field(inst.form, operand));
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
    ) -> Result<(), Misfit> {
        match self.span(cpu, inst, field) {
            0 | 1 => Ok(()),
            count => self.starts_span(cpu, self.class(field), inst.values[operand], count),
        }
    }

    fn starts_span(
        &self,
        cpu: &Cpu,
        class: &Class,
        register: i64,
        count: u32,
    ) -> Result<(), Misfit> {
        let entry = |found: Option<usize>| found.map(|index| &self.entries[index]);
        let first = entry(self.entry_with_value(cpu, class, register));
        let first = first.ok_or(Misfit::NotInClass)?;
        let last = i64::from(first.code) + i64::from(count) - 1;
        let fits = u32::from(first.code) & (span_alignment(count) - 1) == 0
            && entry(self.entry_with_code(cpu, class, last)).is_some_and(|it| !it.constant);
        (fits || first.constant)
            .then_some(())
            .ok_or(Misfit::Span(count))
    }

    /// Checks the operands of `inst` that have a bit in `operands`, and its `where`.
    #[inline]
    pub fn check(&self, cpu: &Cpu, inst: &Inst, operands: u32) -> Result<(), Refusal> {
        let form = self.form(inst.form);
        for operand in set_bits(operands).take_while(|&operand| operand < form.count.into()) {
            self.check_operand(cpu, inst, operand)
                .map_err(|misfit| Refusal::Operand(operand as u8, misfit))?;
        }
        match form.demands == 0
            || may_hold(self.nodes, self.constraint(form), Inputs::of(cpu, inst))
        {
            true => Ok(()),
            false => Err(Refusal::Constraint),
        }
    }

    /// An instance of `form` with `values` for the operands that have a bit in `given`, and
    /// defaults for the others. The derive's constructors call this.
    #[inline]
    pub fn instance(&self, form: FormId, given: u32, values: &[i64]) -> Inst {
        let mut inst = self.blank(form);
        inst.omitted = !given & ((1u64 << inst.count) - 1) as u32;
        for (operand, value) in set_bits(given).zip(values) {
            inst.values[operand] = *value;
        }
        inst
    }

    /// The same, unless it is wrong both with every feature and with none. The encoder, which
    /// knows the CPU, checks it again.
    pub fn checked_instance(
        &self,
        form: FormId,
        given: u32,
        values: &[i64],
    ) -> Result<Inst, Refusal> {
        let inst = self.instance(form, given, values);
        let check = |features| self.check(&Cpu::unconditional(features), &inst, given);
        check(u128::MAX).or_else(|_| check(0)).map(|()| inst)
    }

    /// Whether `inst` has to be encoded after a prefix: it asks for one, its form has one always,
    /// or a known value needs one. What a symbol needs is the caller's choice.
    pub fn needs_prefix(&self, cpu: &Cpu, inst: &Inst) -> bool {
        self.form(inst.form).extendable().is_some_and(|operand| {
            let field = self.field(inst.form, operand);
            inst.marked >> operand & 1 == 1
                || self.always_prefixed(inst)
                || inst.symbolic >> operand & 1 == 0
                    && self.code(cpu, field, inst.values[operand], 0).is_err()
        })
    }
}

/// Why a form does not take some operand values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The operand with this index cannot have its value.
    Operand(u8, Misfit),
    /// The form's `where` does not hold.
    Constraint,
    /// The instruction is another target's.
    OtherTarget,
    /// The form has this many operands, and the instruction has more or fewer.
    OperandCount(u8),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operand(_, misfit) => misfit.fmt(f),
            Self::Constraint => f.write_str("these operands cannot be used together"),
            Self::OtherTarget => f.write_str("this instruction is for another target"),
            Self::OperandCount(count) => write!(f, "this instruction takes {count} operands"),
        }
    }
}

impl core::error::Error for Refusal {}
