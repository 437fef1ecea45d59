//! The words of all templates and names.

use indexmap::IndexMap;
use isagen_runtime::Le16;
use isagen_runtime::lex::{BLANK, FIRST_WORD, SIGN, WordRow, scan};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::pool::{Texts, hash_table};
use super::view::{rows, view};
use crate::Description;
use crate::model::{Model, Part, Settings};

view!(lex::Lexicon { bytes: Vec<u8>, slots: Vec<Le16>, words: Vec<WordRow>, text: String });

rows!(WordRow);

/// What each byte is to the lexer.
pub fn bytes(settings: &Settings) -> Vec<u8> {
    Vec::from_iter((0..=u8::MAX).map(|byte| match byte {
        byte if byte.is_ascii_whitespace() || settings.optional.as_bytes().contains(&byte) => BLANK,
        byte @ b'A'..=b'Z' if settings.ignore_case => byte.to_ascii_lowercase(),
        byte if byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii() => byte,
        _ => SIGN,
    }))
}

/// The tokens of `text`, each with its key, which is 0 for a sign.
pub fn split<'a>(bytes: &'a [u8], text: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
    let bytes = bytes.first_chunk().unwrap_or(&[SIGN; 256]);
    let next = |from| scan(bytes, text.as_bytes(), from);
    let tokens = std::iter::successors(next(0), move |token| next(token.end));
    tokens.map(|token| (&text[token.start..token.end], token.key))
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
