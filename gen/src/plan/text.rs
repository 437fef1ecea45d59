//! How expressions and statements are written.

use isagen_runtime::Span;
use isagen_runtime::tables::text::Modifier;

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::pool::Texts;

view!(text::TextTables {
    comments: Vec<Span>,
    separator: String,
    ignore_case: bool,
    hex: u8,
    binary: u8,
    greedy_modifiers: bool,
    modifiers: Vec<Modifier>,
    modifier_starts: Vec<u8>,
    text: String,
});

rows! {
    text::Modifier { name, before, after, formula };
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (settings, mut texts) = (&model.settings, Texts::default());
    let mut modifier_starts = vec![0; 256];
    for modifier in model.modifiers.values() {
        for (side, text) in [&modifier.before, &modifier.after].into_iter().enumerate() {
            let cases = |byte: u8| [byte.to_ascii_lowercase(), byte.to_ascii_uppercase()];
            let firsts = text.bytes().take(1).flat_map(cases);
            firsts.for_each(|byte| modifier_starts[usize::from(byte)] |= 1 << side);
        }
    }
    Data {
        modifier_starts,
        comments: settings.comments.iter().map(|it| texts.add(it)).collect(),
        separator: settings.separator.clone(),
        ignore_case: settings.ignore_case,
        hex: settings.hex,
        binary: settings.binary,
        greedy_modifiers: settings.greedy_modifiers,
        modifiers: Vec::from_iter(model.modifiers.iter().map(|(name, modifier)| Modifier {
            name: texts.add(name),
            before: texts.add(&modifier.before),
            after: texts.add(&modifier.after),
            formula: modifier.formula.unwrap_or_default().program(),
        })),
        text: texts.text,
    }
}
