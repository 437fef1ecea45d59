//! A typed constructor for each form.

use std::fmt::Write;

use heck::ToSnakeCase;
use isagen_runtime::program::Program;

use super::names::{self, Names};
use crate::model::Model;

pub(super) fn write(model: &Model, names: &Names, out: &mut String) {
    *out +=
        "/// A constructor for each form. It takes the operands that have no default, and gives a
/// `Result` if some values of their types do not fit.
pub mod build {
    use super::{class, tables::form_tables::VIEW};
    use ::isagen_runtime::{FormId, Inst};
    type Checked = Result<Inst, ::isagen_runtime::fit::Refusal>;
";
    let functions = names::distinct(
        model.forms.iter().map(|form| form.name.to_snake_case()),
        &[],
    );
    for ((id, form), function) in model.forms().zip(functions) {
        let operands = names::operands(&form.operands);
        let (mut parameters, mut values, mut given) = (Vec::new(), Vec::new(), 0u32);
        let mut can_fail = form.constraint != Program::TRUE;
        for index in form.required() {
            let (operand, name) = (&form.operands[index], &operands[index]);
            let (rust_type, is_class) = names.type_of(model, operand);
            parameters.push(format!("{name}: {rust_type}"));
            values.push(if is_class {
                format!("{name}.0 as i64")
            } else {
                name.clone()
            });
            can_fail |= !is_class || operand.span != Program::TRUE;
            given |= 1 << index;
        }
        let (result, method) = if can_fail {
            ("Checked", "checked_instance")
        } else {
            ("Inst", "instance")
        };
        _ = writeln!(
            out,
            "    #[inline] pub fn {function}({}) -> {result} {{ VIEW.{method}(FormId({}), {given:#b}, &[{}]) }}",
            parameters.join(", "),
            id.0,
            values.join(", ")
        );
    }
    *out += "}\n\n";
}
