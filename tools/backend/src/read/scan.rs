//! A cursor over `.ll` text. There is no token stream: the parser asks for what it expects, and the
//! cursor always rests on the first byte of a token.

use crate::error::{Fault, Result};
use crate::ir::Name;
use std::borrow::Cow;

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
        scanner.move_to(if text.starts_with(b"\xef\xbb\xbf") {
            3
        } else {
            0
        });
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
    #[inline]
    pub fn move_to(&mut self, mut at: usize) {
        self.new_line = false;
        loop {
            match self.byte(at) {
                b' ' | b'\t' | b'\r' => at += 1,
                b'\n' => (at, self.new_line) = (at + 1, true),
                b';' => at = self.line_end(at),
                _ => break,
            }
        }
        self.at = at;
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

    #[inline]
    pub fn eat(&mut self, sign: u8) -> bool {
        let found = self.peek() == sign;
        if found {
            self.move_to(self.at + 1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, sign: u8) -> Result<()> {
        if self.eat(sign) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{}`", sign as char)))
        }
    }

    #[inline]
    fn word_at(&self, at: usize) -> &'s [u8] {
        let rest = self.text.get(at..).unwrap_or_default();
        &rest[..rest
            .iter()
            .position(|&byte| !IN_WORD[byte as usize])
            .unwrap_or(rest.len())]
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

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.text[self.at..].starts_with(word.as_bytes())
            && !IN_WORD[self.byte(self.at + word.len()) as usize];
        if found {
            self.take(word.as_bytes());
        }
        found
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{word}`")))
        }
    }

    pub fn number(&mut self) -> Result<u64> {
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
        Ok(
            match decimal(word).and_then(|number| u32::try_from(number).ok()) {
                Some(number) => Name::Number(number),
                None => Name::Text(Cow::Borrowed(word)),
            },
        )
    }

    /// A name after its sign, `%` or `@`.
    #[inline]
    pub fn name_after(&mut self, sign: u8) -> Result<Name<'s>> {
        if self.peek() != sign {
            return Err(self.expected(&format!("a name that starts with `{}`", sign as char)));
        }
        self.at += 1;
        self.name()
    }

    /// Skips braces and what they hold without reading it, and returns that if they are closed.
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
