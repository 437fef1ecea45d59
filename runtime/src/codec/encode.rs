//! The encoder: a form's fixed bits with each operand placed in its field.

use super::symbols::NoSymbols;
use crate::cpu::Cpu;
use crate::error::{EncodeError, OperandError};
use crate::id::FormId;
use crate::inst::{Context, Inst, MAX_OPERANDS};
use crate::isa::Isa;
use crate::tables::encode::EncodeTables;
use crate::tables::form::{Coding, Form, FormTables};
use crate::tables::pool::{Le64, set_bits};
use crate::target::Target;
use crate::word::Word;

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// Encodes one instruction whose operands are all known.
    #[inline]
    pub fn encode(&self, inst: &Inst, context: &Context) -> Result<Word, EncodeError<'t>> {
        if inst.symbolic != 0 {
            self.forms().form_of(inst)?;
            self.forms().check_registers(self.cpu(), inst)?;
            let operand = inst.symbolic.trailing_zeros() as u8;
            return Err(EncodeError::Operand(operand, OperandError::Symbolic));
        }
        self.encode_known(inst, context)
    }

    /// Encodes one instruction with zeros for its symbolic operands, which
    /// [`Self::encode_operand`] gives later.
    #[doc(hidden)]
    #[inline]
    pub fn encode_known(&self, inst: &Inst, context: &Context) -> Result<Word, EncodeError<'t>> {
        let bits = self.encode_bits(inst, context)?;
        Ok(self.forms().word(inst.form, bits))
    }

    /// Encodes an instruction, or an alias of one, that stands alone at `address`.
    #[inline]
    pub fn encode_alone(&self, inst: &Inst, address: u64) -> Result<Word, EncodeError<'t>> {
        match self.forms().form_of(inst)?.is_alias() {
            true => self.encode_alias(inst, &Context::at(address)),
            false => self.encode(inst, &Context::at(address)),
        }
    }

    fn encode_alias(&self, alias: &Inst, context: &Context) -> Result<Word, EncodeError<'t>> {
        let (mut word, mut count) = (Err(EncodeError::Alias), 0);
        self.forms().check_registers(self.cpu(), alias)?;
        self.meaning(alias, &mut NoSymbols, &mut |meant| {
            (word, count) = (self.encode(meant, context), count + 1)
        })?;
        (count == 1).then_some(word).ok_or(EncodeError::Alias)?
    }

    /// The bytes that an assembler writes for `inst`, with aliases expanded and shorter forms
    /// chosen, if the target has a compiled encoder that covers it. `None` is no error.
    #[doc(hidden)]
    #[inline]
    pub fn encode_compiled(&self, inst: &Inst) -> Option<Word> {
        let is_plain = inst.symbolic | inst.marked == 0 && self.forms().is_own(inst.stamp);
        is_plain.then(|| self.target().encode_compiled(self.cpu(), inst))?
    }

    /// Like [`Self::encode_known`], but does not check the form's `where`. Use it only where that
    /// is known to hold, as it does for an instruction from the matcher or from a `means`.
    #[doc(hidden)]
    #[inline]
    pub fn encode_skipping_where(
        &self,
        inst: &Inst,
        context: &Context,
    ) -> Result<Word, EncodeError<'t>> {
        self.require_row(self.forms().form_of(inst)?)?;
        let (forms, tables) = (self.forms(), self.target().encode_tables());
        Ok(forms.word(inst.form, tables.place(forms, self.cpu(), inst, context)?))
    }

    /// Like [`Self::encode_known`], but gives the instruction as one integer.
    #[inline]
    pub(crate) fn encode_bits(
        &self,
        inst: &Inst,
        context: &Context,
    ) -> Result<u128, EncodeError<'t>> {
        self.require_row(self.forms().form_of(inst)?)?;
        let tables = self.target().encode_tables();
        tables.encode(self.forms(), self.cpu(), inst, context)
    }

    /// The bits of one operand of `form`, in place in the word.
    #[doc(hidden)]
    pub fn encode_operand(
        &self,
        form: FormId,
        operand: usize,
        value: i64,
        context: &Context,
    ) -> Result<u128, OperandError> {
        let forms = self.forms();
        let count = forms.forms.get(form.index()).map_or(0, |form| form.count);
        if operand >= count.into() {
            return Err(OperandError::NoOperand);
        }
        let scaled = scaled_field(forms, self.cpu(), (form, operand), value, context)?;
        Ok(forms.place(forms.field(form, operand), scaled))
    }

    /// Refuses a form whose features the CPU lacks.
    #[doc(hidden)]
    #[inline]
    pub fn require(&self, form: FormId) -> Result<(), EncodeError<'t>> {
        let row = self.forms().forms.get(form.index());
        self.require_row(row.ok_or(EncodeError::OtherTarget)?)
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
        let bits = self.place(forms, cpu, inst, context)?;
        forms.check_where(cpu, inst).map(|()| bits)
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
        let half = |row: Option<&Le64>| row.map_or(0, |it| u64::from_le_bytes(*it));
        let mut halves = [self.low, self.high].map(|rows| half(rows.get(inst.form.index())));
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
            let placed = unusual_field(forms, cpu, inst, operand, context);
            bits |= placed.map_err(|error| EncodeError::Operand(operand as u8, error))?;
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
) -> Result<u128, OperandError> {
    let (field, value) = (forms.field(inst.form, operand), inst.values[operand]);
    let scaled = scaled_field(forms, cpu, (inst.form, operand), value, context)?;
    forms.check_span(cpu, inst, operand, field)?;
    Ok(forms.place(field, scaled))
}

#[inline]
fn scaled_field(
    forms: &FormTables<'_>,
    cpu: &Cpu,
    (form, operand): (FormId, usize),
    value: i64,
    context: &Context,
) -> Result<u64, OperandError> {
    let field = forms.field(form, operand);
    let extended = context.prefix.is_some() && forms.form(form).extendable() == Some(operand);
    match (extended, field.coding, context.distance) {
        (true, ..) => Ok(forms.split(field, value)?.1),
        (_, Coding::Produced, 0) => Err(OperandError::NoProducer),
        (_, Coding::Produced, distance) => Ok(distance.into()),
        _ => forms.code(cpu, field, value, context.address),
    }
}
