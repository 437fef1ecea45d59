//! The encoder: a form's fixed bits with each operand placed in its field.

use core::fmt;

use crate::fit::{Misfit, Refusal};
use crate::form::{Coding, Form, FormTables};
use crate::program::{Inputs, may_hold};
use crate::{Context, Cpu, FormId, Inst, Isa, Le64, MAX_OPERANDS, Target, set_bits};

/// The fixed bits of every form, with ignored and framing bits at their canonical values.
#[derive(Clone, Copy, Debug)]
pub struct EncodeTables<'t> {
    /// Bits 0 to 63, by [`FormId`].
    pub low: &'t [Le64],
    /// Bits 64 to 127; empty if no form has them.
    pub high: &'t [Le64],
}

/// An encoded instruction. It derefs to its bytes in memory order.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(8))]
pub struct Word {
    bytes: [u8; 16],
    len: u8,
    big_endian: bool,
}

impl Word {
    /// The `len` bytes, at most 16, that hold `bits`.
    #[inline]
    pub const fn new(bits: u128, len: u8, big_endian: bool) -> Self {
        let bytes = match big_endian {
            true => bits.unbounded_shl(128 - 8 * len as u32).to_be_bytes(),
            false => bits.to_le_bytes(),
        };
        Self {
            bytes,
            len,
            big_endian,
        }
    }

    /// The instruction as one integer.
    #[inline]
    pub const fn bits(&self) -> u128 {
        match self.big_endian {
            true => u128::from_be_bytes(self.bytes).unbounded_shr(128 - 8 * self.len as u32),
            false => u128::from_le_bytes(self.bytes),
        }
    }

    /// Its bytes followed by zeros, for callers that copy a fixed amount and then truncate.
    #[inline]
    pub const fn padded(&self) -> &[u8; 16] {
        &self.bytes
    }
}

impl core::ops::Deref for Word {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// Why an instruction has no encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EncodeError<'t> {
    /// The CPU lacks these features.
    Needs(&'t str),
    /// The form does not take the operand values.
    Refused(Refusal),
    /// It is an alias, so it has to be expanded first.
    Alias,
    /// It needs a prefix and has none, or the reverse.
    Prefix,
    /// None of its `means` applies, or they nest too deep.
    NoMeaning,
}

impl From<Refusal> for EncodeError<'_> {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl fmt::Display for EncodeError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Needs(features) => write!(f, "this instruction needs {features}"),
            Self::Refused(refusal) => refusal.fmt(f),
            Self::Alias => f.write_str("an alias has no bits of its own; expand it first"),
            Self::Prefix => f.write_str("this instruction and its prefix do not go together"),
            Self::NoMeaning => f.write_str("no instructions stand for these operands"),
        }
    }
}

impl core::error::Error for EncodeError<'_> {}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// Encodes one instruction whose operands are all known.
    #[inline]
    pub fn encode(&self, inst: &Inst, context: &Context) -> Result<Word, EncodeError<'t>> {
        if inst.symbolic != 0 {
            self.forms().form_of(inst)?;
            self.forms().check_registers(self.cpu(), inst)?;
            let operand = inst.symbolic.trailing_zeros() as u8;
            return Err(Refusal::Operand(operand, Misfit::Symbolic).into());
        }
        self.encode_known(inst, context)
    }

    /// Encodes one instruction with zeros for its symbolic operands, which
    /// [`Self::encode_operand`] gives later.
    #[inline]
    pub fn encode_known(&self, inst: &Inst, context: &Context) -> Result<Word, EncodeError<'t>> {
        let bits = self.encode_bits(inst, context)?;
        Ok(self.forms().word(inst.form, bits))
    }

    /// The same for an instruction whose `where` is known to hold, as the matcher's and a rewrite's are.
    #[inline]
    pub fn encode_checked(&self, inst: &Inst, context: &Context) -> Result<Word, EncodeError<'t>> {
        self.require_row(self.forms().form_of(inst)?)?;
        let (forms, tables) = (self.forms(), self.target().encode_tables());
        Ok(forms.word(inst.form, tables.place(forms, self.cpu(), inst, context)?))
    }

    /// The same as one integer.
    #[inline]
    pub(crate) fn encode_bits(
        &self,
        inst: &Inst,
        context: &Context,
    ) -> Result<u128, EncodeError<'t>> {
        self.require_row(self.forms().form_of(inst)?)?;
        self.target()
            .encode_tables()
            .encode(self.forms(), self.cpu(), inst, context)
    }

    /// The bits of one operand of `form`, in place in the word.
    pub fn encode_operand(
        &self,
        form: FormId,
        operand: usize,
        value: i64,
        context: &Context,
    ) -> Result<u128, Misfit> {
        let forms = self.forms();
        let count = forms.forms.get(form.index()).map_or(0, |form| form.count);
        if operand >= count.into() {
            return Err(Misfit::NoOperand);
        }
        let scaled = scaled_field(forms, self.cpu(), (form, operand), value, context)?;
        Ok(forms.place(forms.field(form, operand), scaled))
    }

    /// Refuses a form whose features the CPU lacks.
    #[inline]
    pub fn require(&self, form: FormId) -> Result<(), EncodeError<'t>> {
        let row = self.forms().forms.get(form.index());
        self.require_row(row.ok_or(Refusal::OtherTarget)?)
    }

    #[inline]
    fn require_row(&self, &Form { needs, .. }: &Form) -> Result<(), EncodeError<'t>> {
        match self.cpu().satisfies(needs) {
            true => Ok(()),
            false => Err(EncodeError::Needs(self.features().condition_text(needs))),
        }
    }
}

impl FormTables<'_> {
    #[inline]
    fn word(&self, form: FormId, bits: u128) -> Word {
        Word::new(bits, self.form(form).width.div_ceil(8), self.big_endian)
    }
}

impl EncodeTables<'_> {
    /// The bits of `inst` whatever features it needs, with zeros for its symbolic operands.
    #[inline]
    pub fn encode(
        &self,
        forms: &FormTables<'_>,
        cpu: &Cpu,
        inst: &Inst,
        context: &Context,
    ) -> Result<u128, EncodeError<'static>> {
        let (bits, form) = (
            self.place(forms, cpu, inst, context)?,
            forms.form(inst.form),
        );
        let holds = form.demands == 0
            || may_hold(forms.nodes, forms.constraint(form), Inputs::of(cpu, inst));
        holds.then_some(bits).ok_or(Refusal::Constraint.into())
    }

    #[inline]
    fn place(
        &self,
        forms: &FormTables<'_>,
        cpu: &Cpu,
        inst: &Inst,
        context: &Context,
    ) -> Result<u128, EncodeError<'static>> {
        let form = forms.form(inst.form);
        if form.is_alias() {
            return Err(EncodeError::Alias);
        }
        let prefixed = context.prefix.is_some();
        if !form.takes(prefixed) || inst.marked != 0 && !prefixed {
            return Err(EncodeError::Prefix);
        }
        let half = |halves: &[Le64]| {
            halves
                .get(inst.form.index())
                .map_or(0, |it| u64::from_le_bytes(*it))
        };
        let mut halves = [half(self.low), half(self.high)];
        let extended = form.extendable().filter(|_| prefixed);
        let skipped = inst.symbolic | extended.map_or(0, |operand| 1 << operand);
        let mut unusual = 0;
        // With no call in this loop, all that it needs stays in registers.
        for (operand, field) in forms.fields(inst.form).enumerate() {
            let value = inst.values[operand % MAX_OPERANDS];
            if field.is_certain(value) && !field.varies && skipped >> operand & 1 == 0 {
                forms.place_in(field, value.wrapping_sub(field.bias) as u64, &mut halves);
            } else {
                unusual |= 1 << operand;
            }
        }
        let mut bits = u128::from(halves[1]) << 64 | u128::from(halves[0]);
        for operand in set_bits(unusual & !inst.symbolic) {
            bits |= unusual_field(forms, cpu, inst, operand, context)?;
        }
        Ok(bits)
    }
}

#[inline(never)]
fn unusual_field(
    forms: &FormTables<'_>,
    cpu: &Cpu,
    inst: &Inst,
    operand: usize,
    context: &Context,
) -> Result<u128, Refusal> {
    let (field, value) = (forms.field(inst.form, operand), inst.values[operand]);
    let refuse = |misfit| Refusal::Operand(operand as u8, misfit);
    let scaled = scaled_field(forms, cpu, (inst.form, operand), value, context).map_err(refuse)?;
    forms
        .check_span(cpu, inst, operand, field)
        .map_err(refuse)?;
    Ok(forms.place(field, scaled))
}

#[inline]
fn scaled_field(
    forms: &FormTables<'_>,
    cpu: &Cpu,
    (form, operand): (FormId, usize),
    value: i64,
    context: &Context,
) -> Result<u64, Misfit> {
    let field = forms.field(form, operand);
    let extended = context.prefix.is_some() && forms.form(form).extendable() == Some(operand);
    match (extended, field.coding, context.distance) {
        (true, ..) => Ok(forms.split(field, value)?.1),
        (_, Coding::Produced, 0) => Err(Misfit::NoProducer),
        (_, Coding::Produced, distance) => Ok(distance.into()),
        _ => forms.code(cpu, field, value, context.address),
    }
}
