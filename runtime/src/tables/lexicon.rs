//! Splits assembly text into words and signs, and names each by a small number.

use super::pool::{Le16, Span};

/// A word or sign of some template or name. A sign's symbol is its byte.
pub type Symbol = u16;

/// The symbol after the last token.
pub const END: Symbol = 0;
/// The symbol of a word that no template or name has.
pub const UNKNOWN: Symbol = 1;
/// No token; its edge gives the name that has no text.
pub const EMPTY: Symbol = 2;
/// No token; its edge gives the same name under another condition.
pub const ANOTHER: Symbol = 3;
/// The most tokens that are read at once, and so the most that a template can have.
pub const MAX_TOKENS: usize = 128;
/// The symbol of the first of [`Lexicon::words`].
pub const FIRST_WORD: Symbol = 128;

/// In [`Lexicon::bytes`], a byte that is a token by itself.
pub const SIGN: u8 = 0;
/// In [`Lexicon::bytes`], a byte that only separates tokens.
pub const BLANK: u8 = 1;

/// The words of an instruction set.
#[derive(Clone, Copy, Debug)]
pub struct Lexicon<'t> {
    /// For each of the 256 bytes: [`SIGN`], [`BLANK`], or the byte that it is within a word.
    pub bytes: &'t [u8],
    /// An open hash table of symbols, by [`slot`]; its length is a power of two.
    pub slots: &'t [Le16],
    /// The words.
    pub words: &'t [WordRow],
    /// The pool of the words' text.
    pub text: &'t str,
}

/// A word.
#[derive(Clone, Copy, Debug)]
pub struct WordRow {
    /// The word's [`Scanned::key`].
    pub key: u64,
    /// The word's text.
    pub text: Span,
}

/// A token's place in a line, before it is looked up.
#[derive(Clone, Copy, Debug)]
pub struct Scanned {
    /// The offset of the token's first byte.
    pub start: usize,
    /// The offset of the byte after the token.
    pub end: usize,
    /// A word's bytes, if there are at most eight, and otherwise a hash of them; 0 for a sign.
    pub key: u64,
}

/// The first place to look for `key` in an open hash table of `len` slots, a power of two.
#[inline]
pub const fn slot(key: u64, len: usize) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize & (len - 1)
}

/// The next token of `line` from `at` on, if there is one. `bytes` is [`Lexicon::bytes`].
#[inline(always)]
pub fn scan(bytes: &[u8; 256], line: &[u8], mut at: usize) -> Option<Scanned> {
    let kind = |at: usize| line.get(at).map_or(SIGN, |&byte| bytes[usize::from(byte)]);
    let (first, first_kind) = loop {
        let byte = *line.get(at)?;
        match bytes[usize::from(byte)] {
            BLANK => at += 1,
            kind => break (byte, kind),
        }
    };
    let (start, mut end) = (at, at + 1);
    let mut key = match first_kind {
        SIGN if first != b'.' || kind(end) <= BLANK => return Some(Scanned { start, end, key: 0 }),
        SIGN => first.into(),
        letter => u64::from(letter),
    };
    while let letter @ 2.. = kind(end) {
        key = key.rotate_left(8) ^ u64::from(letter);
        end += 1;
    }
    key |= u64::from(end - start > 8) << 63;
    Some(Scanned { start, end, key })
}

impl Lexicon<'_> {
    /// The symbols of the tokens of `text`.
    pub fn symbols<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Symbol> + 'a {
        let line = text.as_bytes();
        let tokens =
            core::iter::successors(self.token(line, 0), |(_, it)| self.token(line, it.end));
        tokens.map(|(symbol, _)| symbol)
    }

    /// The next token of `line` from `at` on, if there is one.
    #[inline(always)]
    pub fn token(&self, line: &[u8], at: usize) -> Option<(Symbol, Scanned)> {
        let token = scan(self.bytes.first_chunk()?, line, at)?;
        let symbol = match (token.key, line[token.start]) {
            (0, sign @ b' '..) => sign.into(),
            (0, _) => UNKNOWN,
            _ => self.word(line, &token),
        };
        Some((symbol, token))
    }

    #[inline(always)]
    fn word(&self, line: &[u8], &Scanned { start, end, key }: &Scanned) -> Symbol {
        let mut at = slot(key, self.slots.len());
        loop {
            let symbol = u16::from_le_bytes(self.slots[at]);
            let index = usize::from(symbol).wrapping_sub(FIRST_WORD.into());
            let Some(word) = self.words.get(index) else {
                return UNKNOWN;
            };
            if word.key == key && (key >> 63 == 0 || self.spells(word, &line[start..end])) {
                return symbol;
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(never)]
    fn spells(&self, word: &WordRow, text: &[u8]) -> bool {
        let fold = |&byte: &u8| self.bytes[usize::from(byte)];
        let own = word.text.of(self.text.as_bytes());
        own.iter().map(fold).eq(text.iter().map(fold))
    }

    /// The text of `symbol`.
    pub fn spell(&self, symbol: Symbol) -> &str {
        const SIGNS: &str = "!\"#$%&'()*+,-./:;<=>?@[\\]^`{|}~";
        match symbol.checked_sub(FIRST_WORD) {
            Some(index) => self.words[usize::from(index)].text.text(self.text),
            None => SIGNS
                .find(char::from(symbol as u8))
                .map_or("?", |at| &SIGNS[at..=at]),
        }
    }
}
