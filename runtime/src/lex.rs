//! Splits assembly text into words and signs, and names each by a small number.

use crate::{Le16, Span};

/// A word or sign of some template or name. A sign's symbol is its byte.
pub type Symbol = u16;

/// The symbol after the last token.
pub const END: Symbol = 0;
/// The symbol of a word that no template or name has.
pub const UNKNOWN: Symbol = 1;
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
    /// The pool of their text.
    pub text: &'t str,
}

/// A word.
#[derive(Clone, Copy, Debug)]
pub struct WordRow {
    /// Its [`Scanned::key`].
    pub key: u64,
    /// Its text.
    pub text: Span,
}

/// A token's place in a line, before it is looked up.
#[derive(Clone, Copy, Debug)]
pub struct Scanned {
    /// Its first byte.
    pub start: usize,
    /// The byte after it.
    pub end: usize,
    /// A word's bytes, if there are at most eight, and otherwise a hash of them; 0 for a sign.
    pub key: u64,
}

/// A token of a line.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    /// Its first byte.
    pub start: u32,
    /// The byte after it.
    pub end: u32,
    /// What it is.
    pub symbol: Symbol,
}

/// The first place to look for `key` in an open hash table of `len` slots, a power of two.
#[inline]
pub const fn slot(key: u64, len: usize) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize & (len - 1)
}

/// The next token of `line` from `at` on; it is empty at the end. `bytes` is [`Lexicon::bytes`].
#[inline(always)]
pub fn scan(bytes: &[u8; 256], line: &[u8], mut at: usize) -> Scanned {
    let kind = |at: usize| line.get(at).map_or(SIGN, |&byte| bytes[usize::from(byte)]);
    while kind(at) == BLANK {
        at += 1;
    }
    let (start, mut key) = (at, 0u64);
    if kind(at) == SIGN {
        if line.get(at) != Some(&b'.') || kind(at + 1) <= BLANK {
            let end = line.len().min(at + 1);
            return Scanned { start, end, key };
        }
        (key, at) = (b'.'.into(), at + 1);
    }
    while let byte @ 2.. = kind(at) {
        key = key.rotate_left(8) ^ u64::from(byte);
        at += 1;
    }
    key |= u64::from(at - start > 8) << 63;
    Scanned {
        start,
        end: at,
        key,
    }
}

impl Lexicon<'_> {
    /// The symbols of the tokens of `text`.
    pub fn symbols<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Symbol> + 'a {
        let lexer = Lexer::new(self, text.as_bytes());
        core::iter::successors(Some(lexer.token(0)), move |token| {
            Some(lexer.token(token.end))
        })
        .map(|token| token.symbol)
        .take_while(|&symbol| symbol != END)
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

/// Reads the tokens of one line.
#[derive(Clone, Copy)]
pub(crate) struct Lexer<'a> {
    pub lexicon: &'a Lexicon<'a>,
    pub bytes: &'a [u8; 256],
    pub line: &'a [u8],
}

impl<'a> Lexer<'a> {
    #[inline]
    pub fn new(lexicon: &'a Lexicon<'a>, line: &'a [u8]) -> Self {
        let bytes = lexicon.bytes.first_chunk().unwrap_or(&[SIGN; 256]);
        Self {
            lexicon,
            bytes,
            line,
        }
    }

    #[inline(always)]
    pub fn token(&self, at: u32) -> Token {
        let Scanned { start, end, key } = scan(self.bytes, self.line, at as usize);
        let symbol = match self.line.get(start) {
            None => END,
            Some(_) if key != 0 => self.word(key, start, end),
            Some(&sign) => sign.max(UNKNOWN as u8).into(),
        };
        Token {
            start: start as u32,
            end: end as u32,
            symbol,
        }
    }

    #[inline(always)]
    fn word(&self, key: u64, start: usize, end: usize) -> Symbol {
        let slots = self.lexicon.slots;
        let mut at = slot(key, slots.len());
        loop {
            let symbol = u16::from_le_bytes(slots[at]);
            let Some(word) = self
                .lexicon
                .words
                .get(symbol.wrapping_sub(FIRST_WORD) as usize)
            else {
                return UNKNOWN;
            };
            if word.key == key && (key >> 63 == 0 || self.spells(word, start, end)) {
                return symbol;
            }
            at = (at + 1) & (slots.len() - 1);
        }
    }

    fn spells(&self, word: &WordRow, start: usize, end: usize) -> bool {
        let fold = |&byte: &u8| self.bytes[usize::from(byte)];
        let text = word.text.text(self.lexicon.text).as_bytes();
        text.iter()
            .map(fold)
            .eq(self.line[start..end].iter().map(fold))
    }
}
