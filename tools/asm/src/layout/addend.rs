//! Where in an instruction a relocation stands, and what its addend is. On a target with `.rel`
//! sections, the addend goes into the bits that the linker changes.

use std::collections::BTreeMap;

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::object::{RelocationRow, Site};
use isagen_runtime::{Context, ModifierId, Word};

use crate::build::{Assembler, Operand, Sum, store};
use crate::error::{Error, Errors, Location, Result, fail};
use crate::object::{ObjectSection, Referent, Relocation};
use crate::target::IsaExt;

/// The bits that hold a relocation's addend.
#[derive(Clone, Copy)]
pub(crate) enum Bits {
    /// There are none, so the addend has to be 0.
    None,
    /// Data of this many bytes.
    Data(u8),
    /// An operand, with the bias that the addend allows for and the formula of its modifier.
    Operand {
        operand: Operand,
        bias: i64,
        formula: Option<ModifierId>,
    },
}

/// The place of a relocation's addend in its section.
pub(crate) struct Holder {
    /// The offset of the data, the instruction or the packet.
    pub start: u64,
    pub bits: Bits,
    /// The number of the relocation that has the rest of the addend, and so has to come next.
    pub before: Option<u32>,
    pub location: Location,
}

impl Assembler<'_> {
    /// How many bytes into its instruction the relocation `row` of `operand` stands. A field that
    /// fills words of its own has it at the first of those.
    #[inline]
    pub(super) fn offset_in_instruction(&self, operand: &Operand, row: &RelocationRow) -> u8 {
        let (forms, word) = (self.isa.forms(), self.isa.objects().word);
        if row.offset.is_some() || operand.len <= word || operand.site != Site::Whole {
            return row.offset.unwrap_or(0);
        }
        let field = forms.field(operand.form, operand.operand.into());
        let mask = forms.place(field, u64::MAX) << operand.shift;
        let mask = Word::new(mask, operand.len, forms.big_endian);
        let is_empty = |word: &[u8]| word.iter().all(|&it| it == 0);
        let words = || mask.chunks(word.into());
        match words().all(|word| is_empty(word) || word.iter().all(|&it| it == 0xff)) {
            true => word * words().take_while(|word| is_empty(word)).count() as u8,
            false => 0,
        }
    }

    /// The bias of `operand` that a linker knows nothing of, and that the addend makes up for.
    #[inline]
    pub(super) fn bias_in_addend(&self, operand: &Operand, row: &RelocationRow, sum: &Sum) -> i64 {
        let field = self.isa.forms().field(operand.form, operand.operand.into());
        let is_plain = field.kind == ClassKind::Integer && sum.modifier.is_none();
        match !row.unbiased && (row.relative || is_plain) {
            true => field.bias,
            false => 0,
        }
    }

    /// Adds the bits of `value` for `operand` to `word`, in which they are zeros.
    #[inline]
    pub(super) fn put_operand(
        &self,
        word: &mut [u8],
        operand: &Operand,
        value: i64,
        mut context: Context,
    ) -> Result<()> {
        let (isa, forms) = (&self.file_isa, self.isa.forms());
        let (form, index) = (operand.form, usize::from(operand.operand));
        context.prefix = (operand.site == Site::Extended).then_some(0);
        let (holder, index, part) = match operand.site {
            Site::Prefix => {
                let halves = forms.split(forms.field(form, index), value);
                let (high, _) = halves.map_err(Error::new)?;
                let prefix = isa.target().packet_tables().prefix.unwrap_or_default();
                (prefix, forms.form(prefix).extended.into(), high.into())
            }
            _ => (form, index, value),
        };
        let bits = isa.encode_operand(holder, index, part, &context);
        let bits = bits.map_err(Error::new)? << operand.shift;
        let field = Word::new(bits, operand.len, forms.big_endian);
        for (byte, bits) in word.iter_mut().zip(field.iter()) {
            *byte |= bits;
        }
        Ok(())
    }

    /// Writes the addends of the relocations of `section` into its data, and puts each relocation
    /// that has only part of its addend just before one that has the rest.
    pub(super) fn place_addends(
        &self,
        section: &mut ObjectSection,
        holders: &[Holder],
        errors: &mut Errors,
    ) -> Result<()> {
        let key = |it: &Relocation| match it.referent {
            Referent::Symbol(index) => (1, index),
            Referent::Section(index) => (2, index),
            Referent::Nothing => (0, 0),
        };
        let all = section.relocations.iter().zip(0..);
        let partners = BTreeMap::from_iter(all.map(|(it, at)| ((it.kind, key(it), it.addend), at)));
        let mut ordered = Vec::new();
        for ((relocation, holder), mut at) in section.relocations.iter().zip(holders).zip(0..) {
            let placed = self.place_addend(&mut section.data, holder, relocation.addend);
            errors.note(placed, holder.location)?;
            if let Some(kind) = holder.before {
                // A compiler may share a high part among the fields of an aligned variable.
                let [least, most] =
                    [relocation.addend, i64::MAX].map(|it| (kind, key(relocation), it));
                match partners.range(least..=most).next() {
                    Some((_, &partner)) => at = partner,
                    None => errors.add(self.no_partner(kind).at(holder.location))?,
                }
            }
            ordered.push(((at, holder.before.is_none()), *relocation));
        }
        ordered.sort_by_key(|it: &((usize, bool), _)| it.0);
        section.relocations = ordered.into_iter().map(|it| it.1).collect();
        Ok(())
    }

    fn place_addend(&self, data: &mut [u8], holder: &Holder, addend: i64) -> Result<()> {
        let data = &mut data[holder.start as usize..];
        match holder.bits {
            Bits::None if addend == 0 => Ok(()),
            Bits::None => fail!("this target has no place for this relocation's addend"),
            Bits::Data(width) => store(&mut data[..width.into()], addend, self.isa.is_big_endian()),
            Bits::Operand {
                operand,
                bias,
                formula,
            } => {
                let field = self.isa.forms().field(operand.form, operand.operand.into());
                let part = formula.and_then(|it| self.apply(it, addend));
                // The field itself holds the addend, so the operand's value has the bias on top.
                let origin = self.isa.forms().class(field).origin(0, field.bias);
                let bias = if field.kind == ClassKind::Integer {
                    bias
                } else {
                    field.bias
                };
                let value =
                    (part.unwrap_or(addend).wrapping_add(bias)).wrapping_add_unsigned(origin);
                let word = &mut data[operand.offset.into()..];
                let put = self.put_operand(word, &operand, value, Context::at(0));
                put.map_err(|error| {
                    Error::new(format_args!("the addend cannot be kept here: {error}"))
                })
            }
        }
    }

    #[cold]
    fn no_partner(&self, kind: u32) -> Error {
        let tables = self.isa.objects();
        let row = tables.relocations.iter().find(|it| it.number == kind);
        let name = row.map_or("", |it| it.name.text(tables.text));
        Error::new(format_args!(
            "a linker needs the rest of this value, but this section has no {name} for it"
        ))
    }
}
