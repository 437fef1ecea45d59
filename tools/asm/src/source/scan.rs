//! Cuts source text into statements, and drops comments.

use std::borrow::Cow;

use isagen_runtime::text::is_name_byte;

use crate::error::{Error, Location, Result};

/// The bytes that are searched at once. Most statements are shorter.
const WINDOW: usize = 32;

const IS_BLANK: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte <= b' ' {
        table[byte as usize] = byte.is_ascii_whitespace();
        byte += 1;
    }
    table
};

/// The signs that the description gives a meaning between statements.
pub(super) struct Punctuation<'t> {
    /// Which bytes may start something other than a statement's own text.
    special: [bool; 256],
    /// The special bytes in groups of eight, each repeated to fill a window for a vector
    /// comparison.
    spread: Vec<[[u8; WINDOW]; 8]>,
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
        let bytes = |signs: &[&'t str]| {
            Vec::from_iter(
                signs
                    .iter()
                    .filter(|it| !it.is_empty())
                    .map(|it| it.as_bytes()),
            )
        };
        let (comments, separators) = (bytes(comments), bytes(separators));
        let brackets = brackets.map(|pair| pair.map(str::as_bytes));
        let mut special = [false; 256];
        let signs = comments
            .iter()
            .chain(&separators)
            .chain(brackets.iter().flatten());
        for &byte in signs.filter_map(|sign| sign.first()).chain(b"\n\r\"'/") {
            special[usize::from(byte)] = true;
        }
        let specials = Vec::from_iter((0..=u8::MAX).filter(|&byte| special[usize::from(byte)]));
        let spread = |group: &[u8]| std::array::from_fn(|at| [group[at % group.len()]; WINDOW]);
        Self {
            spread: specials.chunks(8).map(spread).collect(),
            special,
            comments,
            separators,
            brackets,
        }
    }

    /// The first special byte of `text` from `at` on, or its end.
    #[inline(always)]
    fn next_special(&self, text: &[u8], mut at: usize) -> usize {
        while let Some(window) = text[at..].first_chunk() {
            let mut plain = first_of(window, &self.spread[0]);
            for signs in &self.spread[1..] {
                plain = plain.min(first_of(window, signs));
            }
            at += plain;
            if plain < WINDOW {
                return at;
            }
        }
        let is_plain = |byte: &&u8| !self.special[usize::from(**byte)];
        at + text[at..].iter().take_while(is_plain).count()
    }
}

/// The first place in `window` that has one of `signs`, or its length. The compiler makes vector
/// code of this, with no branch on where a statement ends.
#[inline(never)]
fn first_of(window: &[u8; WINDOW], signs: &[[u8; WINDOW]; 8]) -> usize {
    let mut found = [0; WINDOW];
    for place in 0..WINDOW {
        let is_sign = signs
            .iter()
            .fold(false, |any, sign| any | (sign[place] == window[place]));
        found[place] = if is_sign { u8::MAX } else { 0 };
    }
    let (halves, _) = found.as_chunks();
    let [low, high] =
        [0, 1].map(|it| u128::from_le_bytes(halves[it]).trailing_zeros() as usize / 8);
    low + high * (low / 16)
}

/// What the scanner cuts text into.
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
    match sign {
        [only] => text.first() == Some(only),
        _ => text.len() >= sign.len() && text.iter().zip(sign).all(|(a, b)| a == b),
    }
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

    /// The text from the last piece's start on.
    #[inline]
    pub fn rest(&self) -> &'s [u8] {
        &self.text[self.start..]
    }

    /// The offsets of the last piece's start and end.
    pub fn span(&self) -> (usize, usize) {
        (self.start, self.position)
    }

    /// The text between two offsets, and the place of its start.
    pub fn slice(&self, start: usize, end: usize) -> (&'s [u8], Location) {
        (&self.text[start..end], self.origin.advance(start))
    }

    fn skip_line(&mut self) {
        self.position += line_length(&self.text[self.position..]);
    }

    #[inline(always)]
    pub fn next(&mut self, signs: &Punctuation) -> Result<Option<Piece<'s>>> {
        loop {
            let mut rest = &self.text[self.position..];
            let first = loop {
                match *rest {
                    [byte, ref after @ ..] if IS_BLANK[usize::from(byte)] => rest = after,
                    _ => break rest.first().copied(),
                }
            };
            self.position = self.text.len() - rest.len();
            self.start = self.position;
            let Some(first) = first else {
                return Ok(None);
            };
            // Whatever the target's comments are, the C preprocessor leaves lines like these.
            if first == b'#' {
                self.skip_line();
                continue;
            }
            if signs.special[usize::from(first)] {
                if first == b'/' && rest.starts_with(b"/*") {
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
                if signs.comments.iter().any(|sign| starts_with(rest, sign)) {
                    self.skip_line();
                    continue;
                }
            }
            let statement = self.statement(signs)?;
            if !statement.is_empty() {
                return Ok(Some(Piece::Statement(statement)));
            }
        }
    }

    /// Reads what follows a closing bracket, such as `:endloop0`, if it starts with a colon.
    #[inline(always)]
    fn suffixes(&mut self, signs: &Punctuation) -> Result<Cow<'s, [u8]>> {
        let rest = &self.text[self.position..];
        if rest.first() == Some(&b'\n') {
            self.position += 1;
            return Ok(Cow::Borrowed(&[]));
        }
        let mut next = self.position;
        loop {
            match self.text[next..] {
                [b' ' | b'\t', ..] => next += 1,
                [b'/', b'*', ..] => next = self.comment_end(next)?,
                [b':', ..] => break,
                _ => return Ok(Cow::Borrowed(&[])),
            }
        }
        self.position = next;
        self.statement_from(signs, self.position)
    }

    fn comment_end(&mut self, start: usize) -> Result<usize> {
        match memchr::memmem::find(&self.text[start + 2..], b"*/") {
            Some(length) => Ok(start + length + 4),
            None => {
                Err(Error::limit("this comment is never closed").at(self.origin.advance(start)))
            }
        }
    }

    /// Reads a statement, which starts with no white space.
    #[inline(always)]
    fn statement(&mut self, signs: &Punctuation) -> Result<Cow<'s, [u8]>> {
        let (text, start) = (self.text, self.position);
        let end = signs.next_special(text, start);
        if !matches!(text.get(end), Some(b'\n' | b'\r')) {
            return self.statement_from(signs, end);
        }
        self.position = end + 1;
        Ok(Cow::Borrowed(text[start..end].trim_ascii_end()))
    }

    /// Reads the rest of a statement that has no special byte before `end`.
    fn statement_from(&mut self, signs: &Punctuation, mut end: usize) -> Result<Cow<'s, [u8]>> {
        let (text, start) = (self.text, self.position);
        let mut copy: Option<Vec<u8>> = None;
        let next = loop {
            if end < text.len() && !signs.special[usize::from(text[end])] {
                end = signs.next_special(text, end);
            }
            let rest = &text[end..];
            let here = |sign: &&&[u8]| starts_with(rest, sign);
            match rest {
                [] | [b'\n' | b'\r', ..] => break end,
                [b'/', b'*', ..] => {
                    // Blanks in the comment's place keep the columns of what follows.
                    let copy = copy.get_or_insert_default();
                    copy.extend_from_slice(&text[start + copy.len()..end]);
                    end = self.comment_end(end)?;
                    copy.resize(end - start, b' ');
                }
                _ if signs.comments.iter().any(|sign| here(&sign)) => {
                    break end + line_length(rest);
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
            None => Cow::Borrowed(trim_end(&text[start..end])),
            Some(mut copy) => {
                copy.extend_from_slice(&text[start + copy.len()..end]);
                Cow::Owned(copy.trim_ascii().to_vec())
            }
        })
    }
}

/// The bytes of `text` before its first line ends, with LF, CRLF or CR.
#[inline]
pub(super) fn line_length(text: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())
}

/// How many lines end in `text`.
pub(super) fn line_ends(text: &[u8]) -> usize {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text);
    ends.filter(|&at| !text[at..].starts_with(b"\r\n")).count()
}

/// Trims white space eight bytes at a time, as compilers line up their comments with many spaces.
#[inline]
fn trim_end(mut text: &[u8]) -> &[u8] {
    while let Some((rest, &last)) = text.split_last_chunk() {
        let spaces = (u64::from_le_bytes(last) ^ u64::from_le_bytes([b' '; 8])).leading_zeros() / 8;
        text = &text[..rest.len() + 8 - spaces as usize];
        if spaces < 8 {
            break;
        }
    }
    text.trim_ascii_end()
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
    text.iter().take_while(|&&byte| is_name_byte(byte)).count()
}
