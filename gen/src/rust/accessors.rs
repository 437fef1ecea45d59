//! Typed accessors for each form's operands, which compile to shifts and masks.
//!
//! Forms with the same operands share one struct, since rustc's time goes by the number of methods.

use std::fmt::Write;

use isagen_runtime::form::{Coding, Field, FormTables};
use isagen_runtime::{FormId, Target};

use super::names::{self, Names};
use crate::Description;
use crate::tables::pool::Distinct;

pub(super) fn write(description: &Description, names: &Names, out: &mut String) {
    let (model, forms) = (&description.model, description.form_tables());
    let (mut layouts, mut structs) = (Distinct::default(), String::new());
    *out +=
        "/// For each form, a view of a decoded instruction with a method for each operand, and a
/// constant for each operand's index. `of` gives the view if the instruction has that form.
pub mod fields {
    use super::layout;
";
    for (id, _) in model.forms().filter(|(_, form)| form.encoding.is_some()) {
        let (layout, is_new) = layouts.insert_full(forms.field_ids(id));
        if is_new {
            write_layout(description, names, id, layout, &mut structs);
        }
        _ = writeln!(
            out,
            "    pub type {}<'i> = layout::L{layout}<'i, {}>;",
            names.opcodes[id.index()],
            id.0
        );
    }
    *out += "}

/// What the types in `fields` stand for.
pub mod layout {
    use super::class;
    type Found<'i> = ::isagen_runtime::Instruction<'i, super::__Target, ::isagen_runtime::Decoded>;
";
    out.extend([&structs, "}\n\n"]);
}

fn write_layout(
    description: &Description,
    names: &Names,
    id: FormId,
    layout: usize,
    out: &mut String,
) {
    let (model, forms) = (&description.model, description.form_tables());
    _ = writeln!(
        out,
        "    pub struct L{layout}<'i, const FORM: u16>(&'i Found<'i>);\n    \
         impl<'i, const FORM: u16> L{layout}<'i, FORM> {{\n        \
         #[inline] pub fn of(found: &'i Found<'i>) -> Option<Self> {{ found.with_form(FORM).map(Self) }}"
    );
    let operands = &model.form(id).operands;
    for (index, (operand, name)) in operands.iter().zip(names::operands(operands)).enumerate() {
        let plain = plain(forms, forms.field(id, index));
        let value = match (plain, forms.form(id).extendable() == Some(index)) {
            (Some(plain), false) => plain,
            _ => format!("self.0.operand({index})"),
        };
        let (rust_type, is_class) = names.type_of(model, operand);
        let value = if is_class {
            format!("{rust_type}(({value}) as u16)")
        } else {
            value
        };
        _ = writeln!(
            out,
            "        #[inline] pub fn {name}(&self) -> {rust_type} {{ {value} }}"
        );
        if operand.default.is_some() && !operand.fixed {
            _ = writeln!(
                out,
                "        pub const {}: usize = {index};",
                name.to_ascii_uppercase()
            );
        }
    }
    *out += "    }\n";
}

/// An expression for the value of `field`, if its bits alone give that.
fn plain(forms: &FormTables<'_>, field: &Field) -> Option<String> {
    let is_plain = matches!(field.coding, Coding::Linear | Coding::Sparse);
    let segments = field
        .segments
        .iter()
        .chain(field.further().of(forms.segments));
    let segments = segments
        .enumerate()
        .filter(|(index, it)| *index == 0 || it.mask != 0)
        .map(|(_, it)| {
            format!("self.0.take({}, {}, {:#x})", it.high, it.rotate, {
                it.mask
            })
        });
    let mut value = is_plain.then(|| segments.collect::<Vec<_>>().join(" | "))?;
    if field.sign != 0 {
        value = format!("({value}) << {0} >> {0}", field.sign.leading_zeros());
    }
    Some(if field.bias == 0 {
        value
    } else {
        format!("({value}).wrapping_add({})", field.bias)
    })
}
