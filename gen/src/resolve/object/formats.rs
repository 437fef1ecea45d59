//! The named formats of `.insn`, and their fields.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::object::{InsnField, InsnFormat};

use super::reader::{RecordReader, mask, since};
use crate::syntax::tree::Datum;

pub const FIELD_KEYS: &[&str] = &["bits", "names", "registers", "operand", "of"];

pub fn field(reader: &mut RecordReader) -> Option<()> {
    let (values, classes) = (
        reader.objects.field_values.len(),
        reader.objects.field_classes.len(),
    );
    let (operands, fields) = (reader.objects.field_operands.len(), reader.fields);
    let bits = match ["bits", "names", "registers", "operand", "of"].map(|key| fields.get(key)) {
        [Some(bits), _, _, None, None] => number_or_register(reader, bits)?,
        [None, None, None, Some(operand), _] => like_operand(reader, operand)?,
        _ => {
            let what = "`bits` with any `names` or `registers`, or `operand` and `of`";
            return reader.expected(what, "{ operand = imm, of = ADDI }");
        }
    };
    let field = InsnField {
        name: reader.name_span()?,
        bits,
        values: since(values, &reader.objects.field_values),
        classes: since(classes, &reader.objects.field_classes),
        operands: since(operands, &reader.objects.field_operands),
    };
    reader.objects.format_fields.push(field);
    Some(())
}

/// Adds the `names` and the `registers` of a field that has `bits`, and gives the field's mask.
fn number_or_register(reader: &mut RecordReader, bits: &Datum) -> Option<u128> {
    let positions = reader.lowering.bit_positions(bits)?;
    if !positions.is_sorted_by(|a, b| a < b) {
        let what = "bits that are in the order of the word's";
        return reader.lowering.expected(bits.place(), what, "@10..12,5..6");
    }
    for field in reader.entries("names", "name", "{ LOAD = 3 }")? {
        let value = (
            reader.span(&field.key.text),
            reader.lowering.number(&field.value)?,
        );
        reader.objects.field_values.push(value);
    }
    for datum in reader.fields.list("registers") {
        let name = reader.lowering.name(datum)?;
        let class = reader.lowering.class_named(&name)?;
        if reader.lowering.model.classes[class.index()].kind != ClassKind::Registers {
            return reader
                .lowering
                .expected(name.place, "a class of registers", "[Gpr]");
        }
        reader.objects.field_classes.push(class);
    }
    Some(mask(&positions))
}

/// Adds `operand` of each instruction in `of`, and gives the mask of the bits that any of them has.
fn like_operand(reader: &mut RecordReader, operand: &Datum) -> Option<u128> {
    let (operand, mut bits) = (reader.lowering.name(operand)?, 0);
    for datum in reader.required("of")?.items() {
        let name = reader.lowering.name(datum)?;
        let form = reader.lowering.form_named(&name)?;
        let operands = &reader.lowering.model.form(form).operands;
        let Some(position) = operands.iter().position(|own| own.name == operand.text) else {
            let known = operands.iter().map(|own| own.name.as_str());
            reader
                .lowering
                .report
                .unknown(operand.place, "operand", &operand.text, known);
            return None;
        };
        if operands[position].bits.is_empty() {
            let message = format!("`{}` has no bits in `{}`", operand.text, name.text);
            return reader
                .lowering
                .refuse(name.place, message, "name an `inst` that encodes it");
        }
        bits |= mask(&operands[position].bits);
        reader.objects.field_operands.push((form, position as u32));
    }
    match bits {
        0 => reader.expected("an instruction in `of`", "of = ADDI"),
        _ => Some(bits),
    }
}

pub fn format(reader: &mut RecordReader) -> Option<()> {
    let name = reader.name_span()?;
    let length @ 1..=16 = reader.number("length")? else {
        return reader.expected("a length of 1 to 16 bytes", "length = 4");
    };
    for datum in reader.required("syntax")?.items() {
        let (syntax, place) = (reader.lowering.text(datum)?, datum.place());
        let mut taken = !u128::MAX.unbounded_shr(128 - 8 * u32::from(length));
        let words = syntax.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for word in words.filter(|word| !word.is_empty()) {
            let (fields, text) = (reader.objects.format_fields.iter(), &reader.objects.text);
            let Some(field) = fields.clone().find(|field| field.name.text(text) == word) else {
                let known = fields.map(|field| field.name.text(text));
                reader.lowering.report.unknown(place, "field", word, known);
                return None;
            };
            if field.bits & taken != 0 {
                let message = format!("`{word}` overlaps another field, or passes the length");
                return reader
                    .lowering
                    .refuse(place, message, "give each bit to one field");
            }
            taken |= field.bits;
        }
        let syntax = reader.span(&syntax);
        reader.objects.formats.push(InsnFormat {
            name,
            length,
            syntax,
        });
    }
    Some(())
}
