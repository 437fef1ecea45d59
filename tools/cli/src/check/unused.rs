//! Warns of classes that nothing uses.
//!
//! Expressions, records and rules all name classes and registers, and the model keeps no trace of
//! most such uses. So a name counts as used if the text has it twice.

use std::collections::{HashMap, HashSet};

use isagen_gen::Description;
use isagen_gen::syntax::diagnostic::Report;
use isagen_runtime::tables::form::ClassKind;

pub fn check(description: &Description, report: &mut Report) {
    let (model, sources) = (&description.model, &description.sources);
    let operands = model.forms.iter().flat_map(|form| &form.operands);
    let taken: HashSet<_> = operands.map(|operand| operand.class.index()).collect();
    let mut mentions = HashMap::<&str, usize>::new();
    let lines = sources.files.iter().flat_map(|file| file.text.lines());
    for line in lines.filter(|line| !line.trim_start().starts_with("//")) {
        let words = line.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        for word in words.filter(|word| !word.is_empty()) {
            *mentions.entry(word).or_default() += 1;
        }
    }
    let is_used = |name: &str| mentions.get(name).is_some_and(|&count| count > 1);
    let implicit = model
        .forms
        .iter()
        .flat_map(|it| it.reads.iter().chain(&it.writes));
    let implicit: HashSet<_> = implicit.map(|register| register.0).collect();

    for (index, class) in model.classes.values().enumerate() {
        let own = |place: &_| sources.file(*place).location.shipped.is_none();
        let Some(place) = class.place.filter(own) else {
            continue;
        };
        // A class may be there only to declare registers that no operand names.
        let declares = class.kind == ClassKind::Registers
            && class.entries.iter().any(|entry| {
                let register = &model.registers[usize::from(entry.value)];
                register.class.index() == index
                    && (implicit.contains(&entry.value) || is_used(&register.name))
            });
        if !taken.contains(&index) && !is_used(&class.name) && !declares {
            let warning =
                report.warning(place, format!("the class `{}` is never used", class.name));
            warning.hint("give it to an operand, or remove it");
        }
    }
}
