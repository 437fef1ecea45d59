//! The words of all templates and names.

use isagen_runtime::Le16;
use isagen_runtime::tables::lexicon::{FIRST_WORD, WordRow};
use rustc_hash::FxHashSet;

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::pool::{Distinct, Texts, hash_table};
use crate::model::tokens::split;
use crate::model::{Model, Part};

view!(lexicon::Lexicon { bytes: Vec<u8>, slots: Vec<Le16>, words: Vec<WordRow>, text: String });

rows! {
    lexicon::WordRow { key, text };
}

/// The distinct words, each as it is first spelt and with its key.
fn words(model: &Model) -> Vec<(&str, u64)> {
    let mut texts = Distinct::<&str>::default();
    let templates = model.forms.iter().map(|form| &form.syntax);
    for syntax in templates.chain(model.forms.iter().flat_map(|form| &form.spellings)) {
        Part::leaves(syntax, &mut |part| {
            if let Part::Text(text) = part {
                texts.insert(text);
            }
        });
    }
    let entries = model.classes.values().flat_map(|class| &*class.entries);
    texts.extend(entries.map(|entry| &*entry.text));
    let spellings = model.registers.iter().flat_map(|register| &register.also);
    texts.extend(spellings.map(String::as_str));
    let (settings, mut seen) = (&model.settings, FxHashSet::default());
    let fold = |word: &str| match settings.ignore_case {
        true => word.to_ascii_lowercase(),
        false => word.to_owned(),
    };
    let words = texts.iter().flat_map(|text| split(&settings.bytes, text));
    Vec::from_iter(words.filter(|&(word, key)| key != 0 && seen.insert(fold(word))))
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (words, mut texts) = (words(model), Texts::default());
    let symbols = (FIRST_WORD..=u16::MAX).map(u16::to_le_bytes);
    let keyed = Vec::from_iter(words.iter().map(|word| word.1).zip(symbols));
    Data {
        bytes: model.settings.bytes.clone(),
        slots: hash_table(&keyed),
        words: Vec::from_iter(words.into_iter().map(|(word, key)| WordRow {
            key,
            text: texts.add(word),
        })),
        text: texts.text,
    }
}
