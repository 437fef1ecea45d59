//! How the text of a template splits into words and signs.

use isagen_runtime::tables::lexicon::{BLANK, SIGN, scan};

use super::Settings;

/// What each byte is to the lexer.
pub fn bytes(settings: &Settings) -> Vec<u8> {
    Vec::from_iter((0..=u8::MAX).map(|byte| match byte {
        byte if byte.is_ascii_whitespace() || settings.optional.as_bytes().contains(&byte) => BLANK,
        byte @ b'A'..=b'Z' if settings.ignore_case => byte.to_ascii_lowercase(),
        byte if byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii() => byte,
        _ => SIGN,
    }))
}

/// `token` as the matcher compares it: in lower case if the description ignores case.
pub fn folded(settings: &Settings, token: &str) -> String {
    match settings.ignore_case {
        true => token.to_ascii_lowercase(),
        false => token.to_owned(),
    }
}

/// The tokens of `text`, each with its key, which is 0 for a sign.
pub fn split<'a>(bytes: &'a [u8], text: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
    let bytes = bytes.first_chunk().unwrap_or(&[SIGN; 256]);
    let next = |from| scan(bytes, text.as_bytes(), from);
    let tokens = std::iter::successors(next(0), move |token| next(token.end));
    tokens.map(|token| (&text[token.start..token.end], token.key))
}

/// Whether `letter` can be part of a word.
pub(crate) fn is_in_word(settings: &Settings, letter: char) -> bool {
    !letter.is_ascii() || settings.bytes[letter as usize] > BLANK
}

/// How the text of a piece of a template can start and end.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ends {
    pub starts_word: bool,
    pub ends_word: bool,
    pub may_be_empty: bool,
}

impl Ends {
    /// The ends of a piece that can be any of `texts`.
    pub fn of<'a>(settings: &Settings, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut ends = Self::default();
        for text in texts {
            ends.starts_word |= text.starts_with(|it| is_in_word(settings, it));
            ends.ends_word |= text.ends_with(|it| is_in_word(settings, it) || it == '.');
            ends.may_be_empty |= text.is_empty();
        }
        ends
    }
}
