//! Checks that a class's `encode` undoes its `decode`. Bits that decode to a value which does not
//! encode could never be assembled again.

use crate::model::Class;
use crate::model::expression::Inputs;
use crate::model::logic::{Formulas, Undecided};
use crate::syntax::diagnostic::Report;

/// Reports each class whose `encode` loses a value that its `decode` gives.
pub(super) fn check(formulas: &mut Formulas<'_>, report: &mut Report) {
    // A function with an error has no meaning to check.
    let (is_whole, classes) = (report.errors() == 0, formulas.model.classes.values());
    for class in classes.filter(|it| it.mapping.is_some() && is_whole) {
        let (fault, hint) = match lost_value(formulas, class) {
            Ok(None) => continue,
            Ok(Some(hint)) => ("`encode` does not undo", hint),
            Err(Undecided) => (
                "cannot decide whether `encode` undoes",
                "write them with fewer products, quotients and calls, or on fewer bits".into(),
            ),
        };
        let message = format!("{fault} `decode` in the class `{}`", class.name);
        let place = class.place.unwrap_or_default();
        report.error(place, message).hint(hint);
    }
}

/// What happens to the least field whose value does not encode, if there is one.
fn lost_value(formulas: &mut Formulas<'_>, class: &Class) -> Result<Option<String>, Undecided> {
    let field = formulas.circuit.inputs(class.width.into());
    let (value, decodes) = formulas.decode(class, &field)?;
    let meets = formulas.meets(class, &value)?;
    let encodes = formulas.encodes(class, &value)?;
    let is_lost = formulas.circuit.all([decodes, meets, !encodes]);
    let Some((field, found)) = formulas.circuit.least_value(is_lost, &field)? else {
        return Ok(None);
    };
    let value = formulas.circuit.value(&found, &value) as i64;
    let inputs = Inputs {
        features: &formulas.features_in(&found),
        operands: &[value],
        symbolic: 0,
    };
    let encode = |(_, encode)| formulas.model.expressions.evaluate(encode, inputs).ok();
    let back = class.mapping.and_then(encode);
    let back = back.map_or("nothing".into(), |it| it.to_string());
    let number = class.number(field);
    let hint = format!("{number} decodes to {value}, which encodes to {back}");
    Ok(Some(hint))
}
