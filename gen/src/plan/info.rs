//! Names, attributes and implicit registers.

use isagen_runtime::tables::info::{Attribute, Effects, FormInfo, RegisterInfo, Spelling};
use isagen_runtime::{Le16, Le32, Register, Span, Target};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::pool::{Distinct, Runs, Texts};

view!(info::InfoTables {
    forms: Vec<FormInfo>,
    effects: Vec<Effects>,
    operand_names: Vec<Span>,
    class_names: Vec<Span>,
    space_names: Vec<Span>,
    registers: Vec<RegisterInfo>,
    spellings: Vec<Spelling>,
    attributes: Vec<Attribute>,
    value_names: Vec<Span>,
    values: Vec<Le32>,
    lists: Vec<Le16>,
    text: String,
});

rows! {
    info::FormInfo(name, effects);
    info::Effects { attributes, reads, writes, produces };
    info::RegisterInfo { name, width, units, constant, dwarf };
    info::Spelling(text, register);
    info::Attribute { name, values };
}

/// Builds the view.
pub fn build(description: &Description) -> Data {
    let (model, tables) = (&description.model, description.form_tables());
    let (mut texts, mut effects) = (Texts::default(), Distinct::default());
    let (mut values, mut value_names) = (Runs::default(), Runs::default());
    let mut lists = Runs::default();
    let mut operand_names = vec![None; tables.fields.len()];
    let forms = model.forms().map(|(id, form)| {
        for (field, operand) in tables.field_ids(id).iter().zip(&form.operands) {
            operand_names[u32::from_le_bytes(*field) as usize]
                .get_or_insert_with(|| texts.add(&operand.name));
        }
        let attributes = form.attributes.iter().map(|it| it.0.to_le_bytes());
        let shared = Effects {
            attributes: values.add(attributes).0,
            reads: lists.add(form.reads.iter().map(|it| it.0.to_le_bytes())),
            writes: lists.add(form.writes.iter().map(|it| it.0.to_le_bytes())),
            produces: lists.add(form.produces.iter().map(|&it| [it, 0])),
        };
        FormInfo(texts.add(&form.name), effects.insert_full(shared).0 as u32)
    });
    let mut spellings = Vec::from_iter(model.register_names.iter());
    let registers = model.registers.iter().zip((0..=u16::MAX).map(Register));
    spellings.sort_unstable();
    Data {
        forms: forms.collect(),
        effects: effects.into_iter().collect(),
        operand_names: operand_names.into_iter().flatten().collect(),
        class_names: model.classes.keys().map(|name| texts.add(name)).collect(),
        space_names: model.spaces.iter().map(|name| texts.add(name)).collect(),
        registers: Vec::from_iter(registers.map(|(register, id)| RegisterInfo {
            name: texts.add(&register.name),
            width: register.width,
            units: lists.add(model.units(id).iter().map(|it| it.0.to_le_bytes())),
            constant: register.constant,
            dwarf: register.dwarf,
        })),
        spellings: Vec::from_iter(spellings.iter().map(|it| Spelling(texts.add(it.0), *it.1))),
        attributes: Vec::from_iter(model.attributes.iter().map(|(name, attribute)| Attribute {
            name: texts.add(name),
            values: value_names.add(attribute.values.iter().map(|value| texts.add(value))),
        })),
        value_names: value_names.rows,
        values: values.rows,
        lists: lists.rows,
        text: texts.text,
    }
}
