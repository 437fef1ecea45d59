//! Reads the arguments of a directive.

use std::borrow::Cow;
use std::fmt::Display;

use isagen_runtime::Value;

use super::scan::{name_length, string_length};
use crate::build::{Assembler, Expr, SymbolId};
use crate::error::{Error, Location, Result, quoted};

/// The text after a directive's name. Each method takes what it reads, and the white space after.
#[derive(Clone)]
pub struct Arguments<'s> {
    text: &'s [u8],
    location: Location,
}

impl<'s> Arguments<'s> {
    #[inline]
    pub(super) fn new(text: &'s [u8], location: Location) -> Self {
        let mut args = Self { text, location };
        args.advance(0);
        args
    }

    /// The text that is left, which stays to be taken.
    #[inline]
    pub fn peek(&self) -> &'s [u8] {
        self.text
    }

    /// The word that comes next, which stays to be taken. It is empty if something else does.
    #[inline]
    pub(super) fn peek_word(&self) -> &'s [u8] {
        &self.text[..name_length(self.text)]
    }

    /// Whether nothing is left.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    #[inline]
    pub(super) fn location(&self) -> Location {
        self.location
    }

    /// Takes `length` bytes.
    #[inline]
    pub(super) fn advance(&mut self, length: usize) -> &'s [u8] {
        let (taken, rest) = self.text.split_at(length);
        let rest = rest.trim_ascii_start();
        (self.location, self.text) = (self.location.advance(self.text.len() - rest.len()), rest);
        taken
    }

    /// An error at what comes next.
    pub fn error(&self, message: impl Display) -> Error {
        Error::new(message).at(self.location)
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        self.error(format_args!("expected {what}"))
    }

    /// Fails unless nothing is left.
    #[inline]
    pub(super) fn end(&self) -> Result<()> {
        match self.text {
            [] => Ok(()),
            _ => Err(self.expected("the end of the statement")),
        }
    }

    /// Takes all that is left.
    pub fn rest(&mut self) -> &'s [u8] {
        self.advance(self.text.len())
    }

    /// Takes the text before the next comma.
    pub fn until_comma(&mut self) -> &'s [u8] {
        let length = self.text.iter().position(|&byte| byte == b',');
        let length = length.unwrap_or(self.text.len());
        self.advance(length).trim_ascii_end()
    }

    /// Takes `sign`, if it comes next.
    #[inline]
    pub fn eat(&mut self, sign: u8) -> bool {
        self.text.first() == Some(&sign) && !self.advance(1).is_empty()
    }

    /// Takes a comma, if one comes next.
    #[inline]
    pub fn comma(&mut self) -> bool {
        self.eat(b',')
    }

    /// Takes `sign`, which has to come next.
    pub fn expect(&mut self, sign: u8) -> Result<()> {
        match self.eat(sign) {
            true => Ok(()),
            false => Err(self.expected(&quoted(&[sign]))),
        }
    }

    /// Takes a word.
    pub fn word(&mut self) -> Result<&'s [u8]> {
        match name_length(self.text) {
            0 => Err(self.expected("a name")),
            length => Ok(self.advance(length)),
        }
    }

    /// Takes `word`, if it comes next.
    pub fn keyword(&mut self, word: &[u8]) -> bool {
        self.peek_word() == word && !self.advance(word.len()).is_empty()
    }

    /// Takes a comma and `word`, if both come next.
    pub(super) fn keyword_after_comma(&mut self, word: &[u8]) -> bool {
        let mut after = self.clone();
        let found = after.comma() && after.keyword(word);
        if found {
            *self = after;
        }
        found
    }

    /// Takes a word, or a name in quotes, where a backslash is only itself.
    pub(super) fn symbol_name(&mut self) -> Result<Cow<'s, [u8]>> {
        match self.text {
            [b'"', rest @ ..] => match memchr::memchr(b'"', rest) {
                Some(length @ 1..) => Ok(self.advance(length + 2)[1..=length].into()),
                _ => Err(self.expected("a name")),
            },
            [b'0'..=b'9', ..] => Err(self.expected("a name")),
            _ => self.word().map(Cow::Borrowed),
        }
    }

    /// Takes a word such as `@function`, `%function` or `"function"`.
    pub(super) fn type_name(&mut self) -> Result<Cow<'s, [u8]>> {
        let _ = self.eat(b'@') || self.eat(b'%');
        self.symbol_name()
    }

    /// Takes a symbol's name.
    pub fn name(&mut self, asm: &mut Assembler) -> Result<SymbolId> {
        Ok(asm.symbol(&self.symbol_name()?))
    }

    /// Takes a string in quotes, with C's escapes.
    pub fn string(&mut self) -> Result<Cow<'s, [u8]>> {
        let length = match self.text {
            [b'"', ..] => string_length(self.text),
            _ => 0,
        };
        let [b'"', inner @ .., b'"'] = &self.text[..length] else {
            return Err(self.expected("a string in quotes"));
        };
        let string = match inner.contains(&b'\\') {
            true => unescape(inner).map(Cow::Owned),
            false => Some(Cow::Borrowed(inner)),
        };
        let string = string.ok_or_else(|| self.error("this string has a wrong escape"))?;
        self.advance(length);
        Ok(string)
    }

    /// Takes an expression, which stays a number if it has no symbol.
    #[inline]
    pub(super) fn value(&mut self, asm: &mut Assembler) -> Result<Value> {
        let isa = asm.isa;
        match isa.expression(self.text, 0, &mut asm.scope()) {
            Ok((value, end)) => {
                self.advance(end);
                Ok(value)
            }
            Err(error) => Err(Error::new(error).at(self.location.advance(error.offset))),
        }
    }

    /// Takes an expression.
    pub fn expression(&mut self, asm: &mut Assembler) -> Result<Expr> {
        self.value(asm).map(|value| asm.expr_of(value))
    }

    /// Takes an expression whose value is known here.
    #[inline]
    pub fn integer(&mut self, asm: &mut Assembler) -> Result<i64> {
        let before = self.clone();
        let number = match self.value(asm)? {
            Value::Number(number) => Some(number),
            Value::Symbol(handle) => asm.known_number(Expr(handle)),
        };
        number.ok_or_else(|| before.expected("a value that is known at this point"))
    }

    /// Takes a known value in the range of `T`. Messages call the value `what`.
    #[inline]
    pub fn number<T: TryFrom<i64>>(&mut self, asm: &mut Assembler, what: &str) -> Result<T> {
        let (before, number) = (self.clone(), self.integer(asm)?);
        T::try_from(number).map_err(|_| before.error(format_args!("{number} cannot be {what}")))
    }

    /// Takes a comma, and then a [number](Self::number).
    pub fn next_number<T: TryFrom<i64>>(&mut self, asm: &mut Assembler, what: &str) -> Result<T> {
        self.expect(b',')?;
        self.number(asm, what)
    }

    /// Takes a comma and a [number](Self::number), if a comma comes next.
    pub fn optional_number<T>(&mut self, asm: &mut Assembler, what: &str) -> Result<Option<T>>
    where
        T: TryFrom<i64>,
    {
        self.comma().then(|| self.number(asm, what)).transpose()
    }

    /// Takes one [number](Self::number) or more, with commas between them.
    pub fn numbers<T: TryFrom<i64>>(&mut self, asm: &mut Assembler, what: &str) -> Result<Vec<T>> {
        let mut numbers = vec![self.number(asm, what)?];
        while self.comma() {
            numbers.push(self.number(asm, what)?);
        }
        Ok(numbers)
    }

    /// Takes decimal digits.
    #[inline]
    pub(crate) fn plain_number(&mut self) -> Result<u32> {
        let digits = self.peek_word();
        let push = |number: u32, &digit: &u8| {
            let digit = char::from(digit).to_digit(10)?;
            number.checked_mul(10)?.checked_add(digit)
        };
        let number = digits.first().and(digits.iter().try_fold(0, push));
        let number = number.ok_or_else(|| self.expected("a decimal number"))?;
        self.advance(digits.len());
        Ok(number)
    }

    /// Takes a decimal or hexadecimal number of up to 128 bits.
    pub(crate) fn wide_integer(&mut self) -> Result<u128> {
        let word = self.peek_word();
        let (digits, radix) = match word {
            [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
            [b'1'..=b'9', ..] => (word, 10),
            _ => (&[][..], 10),
        };
        let digits = str::from_utf8(digits).ok();
        let number = digits.and_then(|digits| u128::from_str_radix(digits, radix).ok());
        let number = number.ok_or_else(|| self.expected("a number of up to 128 bits"))?;
        self.advance(word.len());
        Ok(number)
    }
}

/// The bytes that the inside of a string stands for, unless it has a wrong escape.
fn unescape(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(length) = text.iter().position(|&byte| byte == b'\\') {
        bytes.extend_from_slice(&text[..length]);
        text = &text[length + 1..];
        let number = |digits: &[u8], radix, most| {
            let digits = digits.iter().take(most);
            let values = digits.map_while(|&digit| char::from(digit).to_digit(radix));
            values.fold((0u32, 0), |(value, count), digit| {
                (value.saturating_mul(radix).saturating_add(digit), count + 1)
            })
        };
        let (value, used) = match text {
            [b'0'..=b'7', ..] => number(text, 8, 3),
            [b'x' | b'X', digits @ ..] => match number(digits, 16, usize::MAX) {
                (_, 0) => return None,
                (value, count) => (value, count + 1),
            },
            [letter, ..] => {
                let position = b"abfnrtv\\\"'".iter().position(|known| known == letter)?;
                (b"\x07\x08\x0c\n\r\t\x0b\\\"'"[position].into(), 1)
            }
            [] => return None,
        };
        bytes.push(value.try_into().ok()?);
        text = &text[used..];
    }
    bytes.extend_from_slice(text);
    Some(bytes)
}
