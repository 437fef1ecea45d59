//! A cursor over `.ll` text. There is no token stream: the parser asks for what it expects, and the
//! cursor always rests on the first byte of a token.

use crate::error::{Fault, Result};
use crate::ir::Name;
use std::borrow::Cow;

/// Whether each byte can be part of a bare word.
const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] =
            matches!(byte as u8, b'_' | b'.' | b'$' | b'-') || (byte as u8).is_ascii_alphanumeric();
        byte += 1;
    }
    table
};

/// Whether each byte is white space, or starts a comment.
const BLANK: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = matches!(byte as u8, b' ' | b'\t' | b'\r' | b'\n' | b';');
        byte += 1;
    }
    table
};

pub struct Scanner<'s> {
    text: &'s [u8],
    pub at: usize,
    /// Whether a line break lies before the next token.
    pub new_line: bool,
}

impl<'s> Scanner<'s> {
    pub fn new(text: &'s [u8]) -> Self {
        let mut scanner = Self {
            text,
            at: 0,
            new_line: true,
        };
        let has_mark = text.starts_with(b"\xef\xbb\xbf");
        scanner.move_to(if has_mark { 3 } else { 0 });
        scanner
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    /// Moves to the first token at or after `at`.
    #[inline(always)]
    pub fn move_to(&mut self, at: usize) {
        // Nearly every token follows the last at once, or after one space.
        let at = at + usize::from(self.byte(at) == b' ');
        (self.at, self.new_line) = (at, false);
        if BLANK[usize::from(self.byte(at))] {
            self.skip_blanks();
        }
    }

    fn skip_blanks(&mut self) {
        let mut at = self.at;
        loop {
            let spaces = self.window(at) ^ u64::from_le_bytes([b' '; 8]);
            at += spaces.trailing_zeros() as usize / 8;
            match self.byte(at) {
                b'\n' => (at, self.new_line) = (at + 1, true),
                byte if !BLANK[usize::from(byte)] => break,
                b';' => at = self.line_end(at),
                _ => at += 1,
            }
        }
        self.at = at;
    }

    /// The eight bytes at `at`, the first lowest; 0 if the text has fewer left.
    #[inline(always)]
    fn window(&self, at: usize) -> u64 {
        let bytes = self.text.get(at..at + 8).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    /// The value and the end of the word at `at`, if it is a number of at most seven digits.
    #[inline(always)]
    pub fn short_number(&self, at: usize) -> Option<(u32, usize)> {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let digits = self.window(at) ^ (ONES * u64::from(b'0'));
        let others = (digits | digits.wrapping_add(ONES * 0x76)) & (ONES * 0x80);
        let count = others.trailing_zeros() as usize / 8;
        if !(1..8).contains(&count) || IN_WORD[usize::from(self.byte(at + count))] {
            return None;
        }
        // Neighbouring digits are joined in twos, fours and eights.
        let ones = digits << (64 - 8 * count);
        let twos = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        let eights = fours.wrapping_mul(10_000 << 32 | 1) >> 32;
        Some((eights as u32, at + count))
    }

    /// The number in `%12`, and its end.
    #[inline(always)]
    pub fn local_number(&self) -> Option<(u32, usize)> {
        (self.peek() == b'%').then(|| self.short_number(self.at + 1))?
    }

    /// Whether the bytes `text` are next.
    #[inline(always)]
    pub fn sees<const N: usize>(&self, text: &[u8; N]) -> bool {
        let next = self.text.get(self.at..self.at + N);
        next.is_some_and(|next| next == text)
    }

    fn line_end(&self, at: usize) -> usize {
        memchr::memchr(b'\n', &self.text[at..]).map_or(self.text.len(), |end| at + end)
    }

    /// Skips to the next line, and returns what was skipped.
    pub fn skip_line(&mut self) -> &'s [u8] {
        let line = &self.text[self.at..self.line_end(self.at)];
        self.move_to(self.at + line.len());
        line
    }

    #[inline(always)]
    pub fn eat(&mut self, sign: u8) -> bool {
        let found = self.peek() == sign;
        if found {
            self.move_to(self.at + 1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, sign: u8) -> Result<()> {
        if self.eat(sign) {
            Ok(())
        } else {
            Err(self.expected_text(&[sign]))
        }
    }

    #[cold]
    fn expected_text(&self, text: &[u8]) -> Fault {
        self.expected(&format!("`{}`", String::from_utf8_lossy(text)))
    }

    #[inline]
    fn word_at(&self, at: usize) -> &'s [u8] {
        let rest = self.text.get(at..).unwrap_or_default();
        let end = rest.iter().position(|&byte| !IN_WORD[byte as usize]);
        &rest[..end.unwrap_or(rest.len())]
    }

    /// The next word, which is empty at a sign.
    #[inline]
    pub fn peek_word(&self) -> &'s [u8] {
        self.word_at(self.at)
    }

    /// Moves past a word that [`Self::peek_word`] gave.
    #[inline]
    pub fn take(&mut self, word: &[u8]) {
        self.move_to(self.at + word.len());
    }

    #[inline]
    pub fn word(&mut self) -> &'s [u8] {
        let word = self.peek_word();
        self.take(word);
        word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.text[self.at..].starts_with(word.as_bytes())
            && !IN_WORD[self.byte(self.at + word.len()) as usize];
        if found {
            self.take(word.as_bytes());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            Err(self.expected_text(word.as_bytes()))
        }
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        if let Some((number, end)) = self.short_number(self.at) {
            self.move_to(end);
            return Ok(number.into());
        }
        let word = self.peek_word();
        let number = decimal(word).ok_or_else(|| self.expected("a number"))?;
        self.take(word);
        Ok(number)
    }

    /// A quoted string, with its `\XX` escapes undone.
    pub fn string(&mut self) -> Result<Cow<'s, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let rest = &self.text[self.at + 1..];
        let end = memchr::memchr(b'"', rest).ok_or_else(|| self.error("the string never ends"))?;
        self.move_to(self.at + end + 2);
        let mut rest = &rest[..end];
        if !rest.contains(&b'\\') {
            return Ok(Cow::Borrowed(rest));
        }
        let mut bytes = Vec::with_capacity(rest.len());
        let digit = |byte: u8| (byte as char).to_digit(16);
        while let [first, ..] = *rest {
            let (byte, length) = match *rest {
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', high, low, ..] => match digit(high).zip(digit(low)) {
                    Some((high, low)) => ((high * 16 + low) as u8, 3),
                    None => (first, 1),
                },
                _ => (first, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
        Ok(Cow::Owned(bytes))
    }

    /// A bare or quoted name.
    #[inline]
    pub fn name(&mut self) -> Result<Name<'s>> {
        if self.peek() == b'"' {
            return Ok(Name::Text(self.string()?));
        }
        let word = self.peek_word();
        if word.is_empty() {
            return Err(self.expected("a name"));
        }
        self.take(word);
        let number = decimal(word).and_then(|number| number.try_into().ok());
        Ok(number.map_or(Name::Text(Cow::Borrowed(word)), Name::Number))
    }

    /// A name after its sign, `%` or `@`.
    #[inline(always)]
    pub fn name_after(&mut self, sign: u8) -> Result<Name<'s>> {
        if self.peek() == sign
            && let Some((number, end)) = self.short_number(self.at + 1)
        {
            self.move_to(end);
            return Ok(Name::Number(number));
        }
        self.long_name_after(sign)
    }

    fn long_name_after(&mut self, sign: u8) -> Result<Name<'s>> {
        if self.peek() != sign {
            return Err(self.expected(&format!("a name that starts with `{}`", sign as char)));
        }
        self.at += 1;
        self.name()
    }

    /// Skips braces and what they hold without reading it. Gives the skipped text, or `None` if the
    /// braces are not closed.
    pub fn skip_braces(&mut self) -> Option<&'s [u8]> {
        let (start, mut at, mut depth) = (self.at, self.at, 0usize);
        loop {
            let sign = at + memchr::memchr3(b'{', b'}', b'"', &self.text[at..])?;
            let before = memchr::memrchr2(b'\n', b';', &self.text[at..sign]);
            let line = memchr::memrchr(b'\n', &self.text[at..sign]);
            at = sign + 1;
            match self.text[sign] {
                _ if before != line => at = self.line_end(at),
                b'"' => at += memchr::memchr(b'"', &self.text[at..])? + 1,
                b'{' => depth += 1,
                _ => depth = depth.checked_sub(1)?,
            }
            if depth == 0 {
                self.move_to(at);
                return Some(&self.text[start..at]);
            }
        }
    }

    /// Skips a token, or a bracket with all that it holds.
    pub fn skip_group(&mut self) -> Result<()> {
        let (start, mut depth) = (self.at, 0usize);
        loop {
            match self.peek() {
                _ if self.at_end() => return Err(Fault::new(start, "this is never closed")),
                b'"' => drop(self.string()?),
                sign if IN_WORD[sign as usize] => drop(self.word()),
                sign => {
                    match sign {
                        b'(' | b'[' | b'{' => depth += 1,
                        b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                        _ => {}
                    }
                    self.move_to(self.at + 1);
                }
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    #[cold]
    pub fn error(&self, message: impl ToString) -> Fault {
        Fault::new(self.at, message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Fault {
        let word = self.peek_word();
        let found = match self.peek() {
            _ if self.at_end() => "the end of the file".to_owned(),
            sign if word.is_empty() => format!("`{}`", sign.escape_ascii()),
            _ => format!("`{}`", word[..word.len().min(40)].escape_ascii()),
        };
        self.error(format!("expected {what}, found {found}"))
    }
}

#[inline]
pub fn decimal(word: &[u8]) -> Option<u64> {
    if word.is_empty() {
        return None;
    }
    word.iter().try_fold(0u64, |number, &byte| {
        let digit = byte.is_ascii_digit().then(|| u64::from(byte - b'0'))?;
        number.checked_mul(10)?.checked_add(digit)
    })
}

/// A name as a message shows it.
pub fn show(name: &Name) -> String {
    match name {
        Name::Number(number) => number.to_string(),
        Name::Text(text) => text.escape_ascii().to_string(),
    }
}
