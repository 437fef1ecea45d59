//! The words of all templates and names.

use indexmap::IndexMap;
use isagen_runtime::Le16;
use isagen_runtime::tables::lexicon::{FIRST_WORD, WordRow};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::pool::{Texts, hash_table};
use crate::model::tokens::split;
use crate::model::{Model, Part};

view!(lexicon::Lexicon { bytes: Vec<u8>, slots: Vec<Le16>, words: Vec<WordRow>, text: String });

rows! {
    lexicon::WordRow { key, text };
}

/// The distinct words, each as it is first spelt and with its key.
pub fn words(model: &Model) -> Vec<(String, u64)> {
    let bytes = &model.settings.bytes;
    let (mut seen, mut words) = (FxHashSet::default(), IndexMap::with_hasher(FxBuildHasher));
    let mut add = |text| {
        let text: &str = text;
        for (word, key) in
            split(bytes, if seen.insert(text) { text } else { "" }).filter(|it| it.1 != 0)
        {
            let folded = if model.settings.ignore_case {
                word.to_ascii_lowercase()
            } else {
                word.to_owned()
            };
            words
                .entry(folded)
                .or_insert_with(|| (word.to_owned(), key));
        }
    };
    let templates = model.forms.iter().map(|form| &form.syntax);
    for syntax in templates.chain(model.forms.iter().flat_map(|form| &form.spellings)) {
        Part::leaves(syntax, &mut |part| {
            if let Part::Text(text) = part {
                add(text);
            }
        });
    }
    model
        .classes
        .values()
        .flat_map(|class| &*class.entries)
        .for_each(|entry| add(&entry.text));
    model
        .registers
        .iter()
        .flat_map(|register| &register.also)
        .for_each(|text| add(text));
    words.into_values().collect()
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (words, mut texts) = (words(model), Texts::default());
    let symbols = words
        .iter()
        .zip(FIRST_WORD..=u16::MAX)
        .map(|(word, symbol)| (word.1, symbol.to_le_bytes()));
    Data {
        bytes: model.settings.bytes.clone(),
        slots: hash_table(&symbols.collect::<Vec<_>>()),
        words: words
            .iter()
            .map(|(word, key)| WordRow {
                key: *key,
                text: texts.add(word),
            })
            .collect(),
        text: texts.text,
    }
}
