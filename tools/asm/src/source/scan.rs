//! Cuts source text into statements, and drops comments.

use std::borrow::Cow;

use isagen_runtime::expression::is_name_byte;

use crate::error::{Error, Location, Result};

/// The signs that the description gives a meaning between statements.
pub(super) struct Punctuation<'t> {
    /// Which bytes may start something other than a statement's own text.
    special: [bool; 256],
    comments: Vec<&'t [u8]>,
    separators: Vec<&'t [u8]>,
    brackets: Option<[&'t [u8]; 2]>,
}

impl<'t> Punctuation<'t> {
    pub fn new(
        comments: &[&'t str],
        separators: &[&'t str],
        brackets: Option<[&'t str; 2]>,
    ) -> Self {
        let bytes = |signs: &[&'t str]| -> Vec<_> {
            signs
                .iter()
                .filter(|sign| !sign.is_empty())
                .map(|sign| sign.as_bytes())
                .collect()
        };
        let (comments, separators) = (bytes(comments), bytes(separators));
        let brackets = brackets.map(|pair| pair.map(str::as_bytes));
        let mut special = [false; 256];
        let signs = comments
            .iter()
            .chain(&separators)
            .chain(brackets.iter().flatten());
        for &byte in signs.filter_map(|sign| sign.first()).chain(b"\n\"'/") {
            special[usize::from(byte)] = true;
        }
        Self {
            special,
            comments,
            separators,
            brackets,
        }
    }
}

pub(super) enum Piece<'s> {
    /// A statement with its labels, not empty and with no white space around it.
    Statement(Cow<'s, [u8]>),
    /// The sign that opens a packet.
    Open,
    /// The sign that closes a packet, with the rest of its statement if that starts with a colon.
    Close(Cow<'s, [u8]>),
}

pub(super) struct Scanner<'s> {
    text: &'s [u8],
    origin: Location,
    position: usize,
    /// Where the last piece started.
    start: usize,
}

#[inline]
fn starts_with(text: &[u8], sign: &[u8]) -> bool {
    // Signs are a byte or two long, where a call to `memcmp` costs more than the comparison.
    text.len() >= sign.len() && text.iter().zip(sign).all(|(a, b)| a == b)
}

impl<'s> Scanner<'s> {
    pub fn new(text: &'s [u8], origin: Location) -> Self {
        Self {
            text,
            origin,
            position: 0,
            start: 0,
        }
    }

    /// Where the last piece started.
    pub fn location(&self) -> Location {
        self.origin.advance(self.start)
    }

    /// The offsets of the last piece's start and end.
    pub fn span(&self) -> (usize, usize) {
        (self.start, self.position)
    }

    pub fn slice(&self, start: usize, end: usize) -> (&'s [u8], Location) {
        (&self.text[start..end], self.origin.advance(start))
    }

    fn skip_line(&mut self) {
        let rest = &self.text[self.position..];
        self.position += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
    }

    #[inline]
    pub fn next(&mut self, signs: &Punctuation) -> Result<Option<Piece<'s>>> {
        loop {
            let rest = self.text[self.position..].trim_ascii_start();
            self.position = self.text.len() - rest.len();
            self.start = self.position;
            let Some(&first) = rest.first() else {
                return Ok(None);
            };
            // Whatever the target's comments are, the C preprocessor leaves lines like these.
            if first == b'#' {
                self.skip_line();
                continue;
            }
            if signs.special[usize::from(first)] {
                if rest.starts_with(b"/*") {
                    self.position = self.comment_end(self.position)?;
                    continue;
                }
                if let Some([open, close]) = signs.brackets {
                    if starts_with(rest, open) {
                        self.position += open.len();
                        return Ok(Some(Piece::Open));
                    }
                    if starts_with(rest, close) {
                        self.position += close.len();
                        return Ok(Some(Piece::Close(self.suffixes(signs)?)));
                    }
                }
            }
            let statement = self.statement(signs)?;
            if !statement.is_empty() {
                return Ok(Some(Piece::Statement(statement)));
            }
        }
    }

    fn suffixes(&mut self, signs: &Punctuation) -> Result<Cow<'s, [u8]>> {
        let mut rest = self.text[self.position..].iter();
        match rest.find(|&&byte| byte != b' ' && byte != b'\t') {
            Some(b':') => self.statement(signs),
            _ => Ok(Cow::Borrowed(&[])),
        }
    }

    fn comment_end(&mut self, start: usize) -> Result<usize> {
        match memchr::memmem::find(&self.text[start + 2..], b"*/") {
            Some(length) => Ok(start + length + 4),
            None => {
                Err(Error::limit("this comment is never closed").at(self.origin.advance(start)))
            }
        }
    }

    #[inline]
    fn statement(&mut self, signs: &Punctuation) -> Result<Cow<'s, [u8]>> {
        let (text, start) = (self.text, self.position);
        let mut end = start;
        let mut copy: Option<Vec<u8>> = None;
        let next = loop {
            let plain = text[end..]
                .iter()
                .position(|&byte| signs.special[usize::from(byte)]);
            end = plain.map_or(text.len(), |length| end + length);
            let rest = &text[end..];
            let here = |sign: &&&[u8]| starts_with(rest, sign);
            match rest {
                [] | [b'\n', ..] => break end,
                [b'/', b'*', ..] => {
                    // Blanks in the comment's place keep the columns of what follows.
                    let copy = copy.get_or_insert_default();
                    copy.extend_from_slice(&text[start + copy.len()..end]);
                    end = self.comment_end(end)?;
                    copy.resize(end - start, b' ');
                }
                _ if signs.comments.iter().any(|sign| here(&sign)) => {
                    break end + memchr::memchr(b'\n', rest).unwrap_or(rest.len());
                }
                [b'"', ..] => end += string_length(rest),
                [b'\'', b'\\', _, b'\'', ..] => end += 4,
                [b'\'', _, b'\'', ..] => end += 3,
                _ if signs.brackets.iter().flatten().any(|sign| here(&sign)) => break end,
                _ => match signs.separators.iter().find(here) {
                    Some(separator) => break end + separator.len(),
                    None => end += 1,
                },
            }
        };
        self.position = next;
        Ok(match copy {
            None => Cow::Borrowed(text[start..end].trim_ascii()),
            Some(mut copy) => {
                copy.extend_from_slice(&text[start + copy.len()..end]);
                Cow::Owned(copy.trim_ascii().to_vec())
            }
        })
    }
}

/// The length of the string that `text` starts with, quotes included. An open one ends its line.
pub(super) fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    loop {
        match text[length..] {
            [] | [b'\n', ..] => return length,
            [b'"', ..] => return length + 1,
            [b'\\', escaped, ..] if escaped != b'\n' => length += 2,
            _ => length += 1,
        }
    }
}

/// The length of the symbol's or directive's name that `text` starts with.
#[inline]
pub(super) fn name_length(text: &[u8]) -> usize {
    text.iter()
        .position(|&byte| !is_name_byte(byte))
        .unwrap_or(text.len())
}
