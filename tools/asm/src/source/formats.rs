//! `.inst` and `.insn`: an instruction as a number, or as the fields of a named format.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::object::{InsnField, InsnFormat};
use isagen_runtime::{Context, Word};

use super::arguments::Arguments;
use super::reader::Reader;

use crate::build::{Expr, FixupKind, Operand};
use crate::error::{Error, Result, fail, listed, quoted};
use crate::target::IsaExt;

/// The fields of an instruction that have been read.
#[derive(Default)]
struct Fields {
    bits: u128,
    /// The operands that wait for symbols.
    waiting: Vec<(Expr, Operand)>,
}

impl Reader<'_, '_> {
    /// One argument of `.inst`: an instruction as a number, which says its own length.
    pub(super) fn inst(&mut self, args: &mut Arguments) -> Result<()> {
        let bits = self.instruction_bits(args)?;
        self.write_instruction(bits, None)
    }

    /// `.insn VALUE`, `.insn LENGTH, VALUE` or `.insn FORMAT FIELDS`.
    pub(super) fn insn(&mut self, args: &mut Arguments) -> Result<()> {
        let (tables, name) = (self.asm.isa.objects(), args.peek_word());
        let next = args.peek()[name.len()..].trim_ascii_start().first();
        let named = || {
            tables
                .formats
                .iter()
                .filter(|it| tables.spells(it.name, name))
        };
        if next.is_some_and(|&sign| sign != b',') && named().next().is_some() {
            args.word()?;
            return self.formatted_instruction(named(), args);
        }
        if name.first().is_some_and(u8::is_ascii_alphabetic)
            && next.is_some_and(u8::is_ascii_alphanumeric)
        {
            let known = listed(tables.formats.iter().map(|it| it.name.text(tables.text)));
            let name = quoted(name);
            fail!("{name} is not a format; the description declares {known}");
        }
        let first = self.instruction_bits(args)?;
        if !args.comma() {
            return self.write_instruction(first, None);
        }
        let bits = self.instruction_bits(args)?;
        self.write_instruction(bits, Some(first))
    }

    fn instruction_bits(&mut self, args: &mut Arguments) -> Result<u128> {
        if args.peek_word().len() > "0x".len() + 16 && args.peek().starts_with(b"0x") {
            return args.wide_integer();
        }
        Ok(u128::from(args.integer(self.asm)? as u64))
    }

    /// Writes `bits` at the length that a listing would skip if they did not decode, which has to
    /// be the `stated` one.
    fn write_instruction(&mut self, bits: u128, stated: Option<u128>) -> Result<()> {
        self.asm.require_bytes("an instruction as a number")?;
        let (isa, big_endian) = (self.asm.isa, self.asm.isa.is_big_endian());
        let holds = |&length: &u8| {
            let word = Word::new(bits, length, big_endian);
            stated.is_none_or(|stated| stated == length.into())
                && bits.unbounded_shr(8 * u32::from(length)) == 0
                && isa.states_own_length(&word)
        };
        let length = match ((1..=16).find(holds), stated) {
            (Some(length), _) => length,
            (None, None) => fail!("{bits:#x} does not have the length of an instruction"),
            (None, Some(stated)) => fail!("{bits:#x} is not an instruction of {stated} bytes"),
        };
        self.lines.flush(self.asm);
        self.asm
            .raw_instruction(&Word::new(bits, length, big_endian))
    }

    /// Writes the first of `formats` that takes all of `args`. If none does, the error is that of
    /// the one that got furthest.
    fn formatted_instruction<'f>(
        &mut self,
        formats: impl Iterator<Item = &'f InsnFormat>,
        args: &mut Arguments,
    ) -> Result<()> {
        let mut nearest = (usize::MAX, Ok(()));
        for format in formats {
            let mut rest = args.clone();
            match self.fields(format, &mut rest) {
                Ok(Fields { bits, waiting }) => {
                    *args = rest;
                    let start = self.asm.place().offset;
                    self.write_instruction(bits, Some(format.length.into()))?;
                    for (expr, operand) in waiting {
                        self.asm.fixup(start, expr, FixupKind::Operand(operand));
                    }
                    return Ok(());
                }
                Err(error) if rest.peek().len() <= nearest.0 => {
                    nearest = (rest.peek().len(), Err(error));
                }
                Err(_) => {}
            }
        }
        nearest.1
    }

    fn fields(&mut self, format: &InsnFormat, args: &mut Arguments) -> Result<Fields> {
        let (tables, mut fields) = (self.asm.isa.objects(), Fields::default());
        let mut syntax = Arguments::new(format.syntax.of(tables.text.as_bytes()), args.location());
        while let Some(&sign) = syntax.peek().first() {
            let mut declared = tables.format_fields.iter();
            let Some(field) =
                declared.find(|it| syntax.keyword(it.name.of(tables.text.as_bytes())))
            else {
                syntax.advance(1);
                args.expect(sign)?;
                continue;
            };
            let location = args.location();
            let bits = match (field.classes.1, field.operands.1) {
                (0, 0) => self.number_field(field, args),
                (_, 0) => self.register_field(field, args),
                _ => self.operand_field(field, format.length, args, &mut fields.waiting),
            };
            fields.bits |= bits.map_err(|error| error.at(location))?;
        }
        args.end().map(|()| fields)
    }

    fn number_field(&mut self, field: &InsnField, args: &mut Arguments) -> Result<u128> {
        let tables = self.asm.isa.objects();
        let mut names = field.values.of(tables.field_values).iter();
        match names.find(|it| args.keyword(it.0.of(tables.text.as_bytes()))) {
            Some(&(_, value)) => deposit(value.into(), field.bits),
            None => deposit(args.integer(self.asm)?, field.bits),
        }
    }

    fn register_field(&mut self, field: &InsnField, args: &mut Arguments) -> Result<u128> {
        let (isa, forms) = (self.asm.isa, self.forms);
        let name = args.peek_word();
        let other_name = self.register_names.replace(name);
        let spelling = str::from_utf8(other_name.as_deref().unwrap_or(name)).ok();
        let register = spelling.and_then(|it| isa.info().register(it));
        let classes = field.classes.of(isa.objects().field_classes).iter();
        let mut classes = classes.map(|class| &forms.classes[class.index()]);
        let entry =
            classes.find_map(|it| forms.entry_with_value(isa.cpu(), it, register?.0.into()));
        let entry = entry.ok_or_else(|| args.expected("a register that this field can hold"))?;
        args.word()?;
        deposit(forms.entries[entry].code.into(), field.bits)
    }

    fn operand_field(
        &mut self,
        field: &InsnField,
        len: u8,
        args: &mut Arguments,
        waiting: &mut Vec<(Expr, Operand)>,
    ) -> Result<u128> {
        let (asm, forms) = (&mut *self.asm, self.forms);
        let like = field.operands.of(asm.isa.objects().field_operands).iter();
        let operands = Vec::from_iter(like.map(|it| Operand::whole(it.0, it.1 as usize, len)));
        let (form, position) = (operands[0].form, operands[0].operand.into());
        let (kind, mut again) = (forms.field(form, position).kind, args.clone());
        asm.folding.constants.clear();
        let mut expr = args.expression(asm)?;
        // As in any branch, a named constant is an address.
        if let (ClassKind::Relative, Some(&name)) = (kind, asm.folding.constants.first()) {
            asm.folding.kept = Some(name);
            let kept = again.expression(asm);
            asm.folding.kept = None;
            expr = kept?;
        }
        let sum = asm.evaluate(expr, None).ok();
        let number = sum.and_then(|sum| asm.operand_number(kind, expr, &sum));
        if let Some(number) = number.filter(|_| kind != ClassKind::Address) {
            let bits = asm
                .isa
                .encode_operand(form, position, number, &Context::default());
            return bits.map_err(Error::new);
        }
        let has_row = |it: &&Operand| sum.is_some_and(|sum| asm.operand_row(it, &sum).is_some());
        waiting.push((expr, *operands.iter().find(has_row).unwrap_or(&operands[0])));
        Ok(0)
    }
}

/// `value`, spread over the bits of `mask` from the lowest up.
fn deposit(value: i64, mask: u128) -> Result<u128> {
    let width = mask.count_ones();
    if value < 0 || value.unbounded_shr(width) != 0 {
        fail!("{value} does not fit a field of {width} bits");
    }
    let positions = (0..u128::BITS).filter(|bit| mask >> bit & 1 == 1);
    let bit = |(from, to)| (value as u128 >> from & 1) << to;
    Ok(positions.enumerate().map(bit).sum())
}
