//! The named formats of `.insn`, and their fields.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::object::{InsnField, InsnFormat};
use isagen_runtime::{FormId, Span};

use super::{Objects, name_of, required_number};
use crate::resolve::Lowering;
use crate::resolve::record::Fields;
use crate::syntax::tree::{Datum, Name, Record};

pub const FIELD_KEYS: &[&str] = &["bits", "names", "registers", "operand", "of"];

fn mask(bits: &[u8]) -> u128 {
    bits.iter().fold(0, |mask, bit| mask | 1 << bit)
}

/// The span of what was added to `pool` since it had `start` entries.
fn since<T>(start: usize, pool: &[T]) -> Span {
    Span(start as u32, (pool.len() - start) as u32)
}

/// The form that `datum` names, the position of its `operand`, and that operand's bits.
fn operand_of(
    operand: &Name,
    datum: &Datum,
    lowering: &mut Lowering,
) -> Option<(FormId, u32, u128)> {
    let name = lowering.name(datum)?;
    let form = lowering.form_named(&name)?;
    let operands = &lowering.model.form(form).operands;
    let Some(position) = operands.iter().position(|it| it.name == operand.text) else {
        let known = operands.iter().map(|it| it.name.as_str());
        (lowering.report).unknown(operand.place, "operand", &operand.text, known);
        return None;
    };
    match mask(&operands[position].bits) {
        0 => {
            let message = format!("`{}` has no bits in `{}`", operand.text, name.text);
            lowering.refuse(name.place, message, "name an `inst` that encodes it")
        }
        bits => Some((form, position as u32, bits)),
    }
}

impl Objects {
    pub(super) fn format_field(
        &mut self,
        fields: Fields,
        record: &Record,
        lowering: &mut Lowering,
    ) -> Option<()> {
        let (values, operands) = (self.field_values.len(), self.field_operands.len());
        let (classes, mut bits) = (self.field_classes.len(), 0);
        match (
            fields.get("bits"),
            fields.get("operand"),
            fields.get("names"),
        ) {
            (Some(datum), None, names) if fields.get("of").is_none() => {
                let positions = lowering.bit_positions(datum)?;
                if !positions.is_sorted_by(|a, b| a < b) {
                    let what = "bits that are in the order of the word's";
                    return lowering.expected(datum.place(), what, "@10..12,5..6");
                }
                bits = mask(&positions);
                names.map_or(Some(()), |names| self.value_names(names, lowering))?;
                for datum in fields.list("registers") {
                    let name = lowering.name(datum)?;
                    let class = lowering.class_named(&name)?;
                    if lowering.model.classes[class.index()].kind != ClassKind::Registers {
                        return lowering.expected(name.place, "a class of registers", "[Gpr]");
                    }
                    self.field_classes.push(class);
                }
            }
            (None, Some(operand), None) if fields.get("registers").is_none() => {
                let operand = lowering.name(operand)?;
                for datum in lowering.required(fields, "of")?.items() {
                    let (form, position, own) = operand_of(&operand, datum, lowering)?;
                    self.field_operands.push((form, position));
                    bits |= own;
                }
                if bits == 0 {
                    return lowering.expected(fields.place, "an instruction in `of`", "of = ADDI");
                }
            }
            _ => {
                let what = "`bits` with any `names` or `registers`, or `operand` and `of`";
                return lowering.expected(fields.place, what, "{ operand = imm, of = ADDI }");
            }
        }
        let name = self.span(&name_of(record, lowering)?.text);
        self.format_fields.push(InsnField {
            name,
            bits,
            values: since(values, &self.field_values),
            classes: since(classes, &self.field_classes),
            operands: since(operands, &self.field_operands),
        });
        Some(())
    }

    fn value_names(&mut self, datum: &Datum, lowering: &mut Lowering) -> Option<()> {
        let Datum::Record(names, _) = datum else {
            return lowering.expected(datum.place(), "a record", "{ LOAD = 3 }");
        };
        for field in lowering.sorted("name", names, |field| &field.key) {
            let name = self.span(&field.key.text);
            self.field_values
                .push((name, lowering.number(&field.value)?));
        }
        Some(())
    }

    /// Records are sorted by kind, so the fields are known by now.
    pub(super) fn format(
        &mut self,
        fields: Fields,
        record: &Record,
        lowering: &mut Lowering,
    ) -> Option<()> {
        let name = self.span(&name_of(record, lowering)?.text);
        let length @ 1..=16 = required_number(fields, "length", lowering)? else {
            return lowering.expected(fields.place, "a length of 1 to 16 bytes", "length = 4");
        };
        for datum in lowering.required(fields, "syntax")?.items() {
            let (syntax, place) = (lowering.text(datum)?, datum.place());
            let mut taken = !u128::MAX.unbounded_shr(128 - 8 * u32::from(length));
            let words = syntax.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            for word in words.filter(|word| !word.is_empty()) {
                let name_of = |field: &InsnField| field.name.text(&self.text);
                let Some(field) = self.format_fields.iter().find(|it| name_of(it) == word) else {
                    let known = self.format_fields.iter().map(name_of);
                    lowering.report.unknown(place, "field", word, known);
                    return None;
                };
                if field.bits & taken != 0 {
                    let message = format!("`{word}` overlaps another field, or passes the length");
                    return lowering.refuse(place, message, "give each bit to one field");
                }
                taken |= field.bits;
            }
            let syntax = self.span(&syntax);
            self.formats.push(InsnFormat {
                name,
                length,
                syntax,
            });
        }
        Some(())
    }
}
