//! Checks that a class's `encode` undoes its `decode`. Bits that decode to a value which does not
//! encode could never be assembled again.

use crate::model::Class;
use crate::model::expression::Inputs;
use crate::model::logic::{Formulas, Undecided, Word};
use crate::syntax::diagnostic::Report;

pub(super) fn check(formulas: &mut Formulas<'_>, report: &mut Report) {
    // A function with an error has no meaning to check.
    let is_whole = report.errors() == 0;
    for class in formulas
        .model
        .classes
        .values()
        .filter(|it| it.mapping.is_some() && is_whole)
    {
        let (name, place) = (&class.name, class.place.unwrap_or_default());
        match lost_value(formulas, class) {
            Ok(None) => {}
            Ok(Some(hint)) => drop(
                report
                    .error(
                        place,
                        format!("`encode` does not undo `decode` in the class `{name}`"),
                    )
                    .hint(hint),
            ),
            Err(Undecided) => {
                report
                    .error(
                        place,
                        format!(
                            "cannot decide whether `encode` undoes `decode` in the class `{name}`"
                        ),
                    )
                    .hint("write them with fewer products, quotients and calls, or on fewer bits");
            }
        }
    }
}

/// What happens to the least field whose value does not encode, if there is one.
fn lost_value(formulas: &mut Formulas<'_>, class: &Class) -> Result<Option<String>, Undecided> {
    let field = formulas.circuit.inputs(class.width.into());
    let (value, decodes) = formulas.decode(class, &field)?;
    let (meets, encodes) = (
        formulas.meets(class, &value)?,
        formulas.encodes(class, &value)?,
    );
    let is_lost = formulas.circuit.all([decodes, meets, !encodes]);
    let Some(found) = formulas
        .circuit
        .least(is_lost, &Word::from_iter(field.iter().rev().copied()))?
    else {
        return Ok(None);
    };
    let number = class.number(formulas.circuit.value(&found, &field) as i64);
    let value = formulas.circuit.value(&found, &value) as i64;
    let inputs = Inputs {
        features: &formulas.features_in(&found),
        operands: &[value],
        symbolic: 0,
    };
    let back = class
        .mapping
        .and_then(|(_, encode)| formulas.model.expressions.evaluate(encode, inputs).ok());
    let back = back.map_or("nothing".into(), |it| it.to_string());
    Ok(Some(format!(
        "{number} decodes to {value}, which encodes to {back}"
    )))
}
