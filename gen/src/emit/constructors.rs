//! A typed constructor for each form.

use std::fmt::Write;

use heck::ToSnakeCase;

use super::names::{self, Names};
use crate::model::Model;
use crate::model::expression::ExprId;
use crate::model::pool::Distinct;

pub(super) fn write(model: &Model, names: &Names, out: &mut String) {
    *out +=
        "/// A constructor for each form. It takes the operands that have no default, and gives a
/// `Result` if some values of their types do not fit.
pub mod build {
    use super::{class, tables::form_tables::VIEW};
    use ::isagen_runtime::{FormId, Inst};
    type Checked = Result<Inst, ::isagen_runtime::InstError>;
";
    let functions = names::distinct(
        model.forms.iter().map(|form| form.name.to_snake_case()),
        &[],
    );
    // Forms with the same operands share a body, since rustc's time goes by the number of expressions.
    let mut bodies = Distinct::default();
    for ((id, form), function) in model.forms().zip(functions) {
        let operands = names::operands(&form.operands);
        let (mut parameters, mut values, mut given) = (Vec::new(), Vec::new(), 0u32);
        let mut arguments = String::new();
        let mut can_fail = form.constraint != ExprId::TRUE;
        for index in form.required() {
            let (operand, name) = (&form.operands[index], &operands[index]);
            let (rust_type, is_class) = names.type_of(model, operand);
            parameters.push(format!("{name}: {rust_type}"));
            values.push(if is_class {
                format!("{name}.0 as i64")
            } else {
                name.clone()
            });
            can_fail |= !is_class || operand.span != ExprId::TRUE;
            given |= 1 << index;
            arguments.extend([", ", name]);
        }
        let (result, method) = if can_fail {
            ("Checked", "checked_instance")
        } else {
            ("Inst", "instance")
        };
        let parameters = parameters.join(", ");
        let (body, _) = bodies.insert_full(format!(
            "(__form: u16, {parameters}) -> {result} \
             {{ VIEW.{method}(FormId(__form), {given:#b}, &[{}]) }}",
            values.join(", ")
        ));
        _ = writeln!(
            out,
            "    #[inline] pub fn {function}({parameters}) -> {result} \
             {{ __{body}({}{arguments}) }}",
            id.0
        );
    }
    for (index, body) in bodies.iter().enumerate() {
        _ = writeln!(out, "    #[inline] fn __{index}{body}");
    }
    *out += "}\n\n";
}
