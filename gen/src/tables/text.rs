//! How expressions and statements are written.

use isagen_runtime::Span;
use isagen_runtime::expression::Modifier;
use isagen_runtime::program::Program;

use super::pool::Texts;
use super::view::{rows, view};
use crate::Description;

view!(expression::TextTables {
    comments: Vec<Span>,
    separator: String,
    ignore_case: bool,
    hex: u8,
    binary: u8,
    modifiers: Vec<Modifier>,
    text: String,
});

rows!(Modifier);

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (settings, mut texts) = (&model.settings, Texts::default());
    Data {
        comments: settings
            .comments
            .iter()
            .map(|comment| texts.add(comment))
            .collect(),
        separator: settings.separator.clone(),
        ignore_case: settings.ignore_case,
        hex: settings.hex,
        binary: settings.binary,
        modifiers: Vec::from_iter(model.modifiers.iter().map(|(name, modifier)| Modifier {
            name: texts.add(name),
            before: texts.add(&modifier.before),
            after: texts.add(&modifier.after),
            formula: modifier.formula.unwrap_or(Program::TRUE),
        })),
        text: texts.text,
    }
}
