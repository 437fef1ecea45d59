//! The parser of expressions in assembly text, with the GNU assembler's precedence.
//!
//! It folds what is constant and hands the rest to the caller's [`Symbols`]. An expression ends
//! before an operator that no operand follows, so `#3+##8` is two of them.

use core::fmt;

use crate::codec::symbols::{Symbols, Syntax};
use crate::id::ModifierId;
use crate::inst::Value;
use crate::isa::Isa;
use crate::tables::pool::Span;
use crate::tables::program::Op;
use crate::tables::text::Modifier;
use crate::target::Target;

const MAX_NESTING: u32 = 64;

/// Why text is not an expression, and the byte at which that shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExpressionError {
    /// The offset in the text.
    pub offset: usize,
    /// What is wrong at that offset.
    pub fault: Fault,
}

/// What is wrong with an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing here starts an expression.
    Missing,
    /// A parenthesis or a character's quote is not closed.
    Unclosed,
    /// A number has a wrong digit.
    Digit,
    /// A number needs more than 64 bits.
    TooLarge,
    /// The expression divides by zero.
    DivisionByZero,
    /// The expression nests more than 64 deep.
    TooDeep,
    /// The caller's [`Symbols`] refused a name or an operation.
    Symbol,
}

impl fmt::Display for ExpressionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.fault {
            Fault::Missing => "expected an expression",
            Fault::Unclosed => "this is not closed",
            Fault::Digit => "this number has a digit that its base does not",
            Fault::TooLarge => "this number does not fit in 64 bits",
            Fault::DivisionByZero => "division by zero",
            Fault::TooDeep => "this expression nests more than 64 deep",
            Fault::Symbol => "this has no value here",
        })
    }
}

impl core::error::Error for ExpressionError {}

type Parsed = Result<(Value, usize), ExpressionError>;

impl<T: Target + ?Sized> Isa<'_, T> {
    /// Parses the expression at `text[start..]`, and gives its value and the offset after it.
    #[doc(hidden)]
    pub fn expression(&self, text: &[u8], start: usize, symbols: &mut dyn Symbols) -> Parsed {
        parse(self.syntax(), text, (start, false), symbols)
    }
}

/// Parses the expression at `start`. One that `is_subtracted` follows a minus sign that applies only
/// to its first term, so that `4 + 1` in `- 4 + 1` is 3.
#[inline]
pub(super) fn parse(
    syntax: Syntax,
    text: &[u8],
    (start, is_subtracted): (usize, bool),
    symbols: &mut dyn Symbols,
) -> Parsed {
    let mut parser = Parser {
        syntax,
        text,
        symbols,
        start,
        is_subtracted,
        depth: 0,
    };
    // Most expressions are a number that ends the operand.
    let negative = parser.byte(start) == b'-';
    let digits = start + usize::from(negative);
    if parser.byte(digits).is_ascii_digit()
        && let Ok((Value::Number(number), end)) = parser.number(digits)
        && matches!(parser.byte(end), 0 | b',' | b')' | b'(' | b']')
    {
        let sign = if negative { -1 } else { 1 };
        return Ok((Value::Number(number.wrapping_mul(sign)), end));
    }
    parser.binary(start, 0)
}

struct Parser<'a> {
    syntax: Syntax<'a>,
    text: &'a [u8],
    symbols: &'a mut dyn Symbols,
    /// Where the whole expression starts.
    start: usize,
    /// Whether `+` and `-` change places outside parentheses.
    is_subtracted: bool,
    depth: u32,
}

/// Whether `byte` can stand in a symbol's name.
#[inline]
pub const fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[byte as usize]
}

fn fail<T>(offset: usize, fault: Fault) -> Result<T, ExpressionError> {
    Err(ExpressionError { offset, fault })
}

/// How an operator's sides and result are adjusted around its [`Op`].
#[derive(Clone, Copy)]
enum Sense {
    Arithmetic,
    /// True is -1.
    Comparison,
    /// The sides count as 0 or 1.
    Logical,
}

impl Parser<'_> {
    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn skip(&self, mut at: usize, passes: impl Fn(u8) -> bool) -> usize {
        while passes(self.byte(at)) {
            at += 1;
        }
        at
    }

    #[inline]
    fn skip_blanks(&self, at: usize) -> usize {
        self.skip(at, |byte| byte == b' ' || byte == b'\t')
    }

    /// The operator at `at`, with its sense, precedence and length.
    fn operator(&self, at: usize) -> Option<(Op, Sense, u8, usize)> {
        use Sense::{Arithmetic, Comparison, Logical};
        Some(match [self.byte(at), self.byte(at + 1)] {
            [b'|', b'|'] => (Op::Or, Logical, 1, 2),
            [b'&', b'&'] => (Op::And, Logical, 2, 2),
            [b'=', b'='] => (Op::Equal, Comparison, 3, 2),
            [b'!', b'='] | [b'<', b'>'] => (Op::NotEqual, Comparison, 3, 2),
            [b'<', b'='] => (Op::LessOrEqual, Comparison, 3, 2),
            [b'>', b'='] => (Op::GreaterOrEqual, Comparison, 3, 2),
            [b'<', b'<'] => (Op::ShiftLeft, Arithmetic, 6, 2),
            [b'>', b'>'] => (Op::LogicalShiftRight, Arithmetic, 6, 2),
            [b'<', _] => (Op::Less, Comparison, 3, 1),
            [b'>', _] => (Op::Greater, Comparison, 3, 1),
            [sign @ (b'+' | b'-'), _] => {
                let adds = (sign == b'+') != (self.is_subtracted && self.depth == 0);
                (if adds { Op::Add } else { Op::Subtract }, Arithmetic, 4, 1)
            }
            [b'|', _] => (Op::Or, Arithmetic, 5, 1),
            [b'&', _] => (Op::And, Arithmetic, 5, 1),
            [b'^', _] => (Op::Xor, Arithmetic, 5, 1),
            [b'*', _] => (Op::Multiply, Arithmetic, 6, 1),
            [b'/', _] => (Op::Divide, Arithmetic, 6, 1),
            [b'%', _] => (Op::Remainder, Arithmetic, 6, 1),
            _ => return None,
        })
    }

    fn binary(&mut self, start: usize, above: u8) -> Parsed {
        let (mut left, mut end) = self.unary(start)?;
        loop {
            let at = self.skip_blanks(end);
            let Some((op, sense, precedence, len)) = self.operator(at).filter(|it| it.2 > above)
            else {
                return Ok((left, end));
            };
            let mut right = match self.binary(at + len, precedence) {
                Err(error) if error.fault == Fault::Missing => return Ok((left, end)),
                right => right?,
            };
            let zero = Value::Number(0);
            if let Sense::Logical = sense {
                left = self.apply(Op::NotEqual, left, zero, at)?;
                right.0 = self.apply(Op::NotEqual, right.0, zero, at)?;
            }
            (left, end) = (self.apply(op, left, right.0, at)?, right.1);
            if let Sense::Comparison = sense {
                left = self.apply(Op::Subtract, zero, left, at)?;
            }
        }
    }

    fn apply(&mut self, op: Op, a: Value, b: Value, at: usize) -> Result<Value, ExpressionError> {
        let (result, fault) = match (a, b) {
            (Value::Number(a), Value::Number(b)) => {
                (op.apply(a, b).map(Value::Number), Fault::DivisionByZero)
            }
            _ => (self.symbols.binary(op, a, b), Fault::Symbol),
        };
        result.map_or(fail(at, fault), Ok)
    }

    fn unary(&mut self, start: usize) -> Parsed {
        let at = self.skip_blanks(start);
        if self.depth == MAX_NESTING {
            return fail(at, Fault::TooDeep);
        }
        self.depth += 1;
        let operation = match self.byte(at) {
            b'+' => Some((Op::Add, 0)),
            b'-' => Some((Op::Subtract, 0)),
            b'~' => Some((Op::Xor, -1)),
            b'!' => Some((Op::Equal, 0)),
            _ => None,
        };
        let parsed = match operation {
            Some((op, left)) => self.unary(at + 1).and_then(|(value, end)| {
                Ok((self.apply(op, Value::Number(left), value, at)?, end))
            }),
            None => self.modified(at),
        };
        self.depth -= 1;
        parsed
    }

    /// The longest modifier whose `side` stands at `at`, and the offset after that text.
    fn modifier(&self, at: usize, side: impl Fn(&Modifier) -> Span) -> Option<(ModifierId, usize)> {
        let (mut longest, rest) = (None, self.text.get(at..)?);
        for (index, modifier) in self.syntax.tables.modifiers.iter().enumerate() {
            let spelling = side(modifier).of(self.syntax.tables.text.as_bytes());
            // White space may stand before an opening parenthesis.
            let word = spelling.strip_suffix(b"(").unwrap_or(spelling);
            let same = |(a, b): (&u8, &u8)| a.eq_ignore_ascii_case(b);
            if !word.iter().zip(rest).all(same) {
                continue;
            }
            let mut end = at + word.len();
            if word.len() < spelling.len() {
                end = self.skip_blanks(end) + 1;
                if self.byte(end - 1) != b'(' {
                    continue;
                }
            }
            let Some(&last) = spelling.last().filter(|_| end <= self.text.len()) else {
                continue;
            };
            let runs_on = is_name_byte(last) && is_name_byte(self.byte(end));
            if !runs_on {
                longest = longest.max(Some((end, ModifierId(index as u8))));
            }
        }
        longest.map(|(end, id)| (id, end))
    }

    /// A primary expression with the modifier, if any, that stands before or after it.
    fn modified(&mut self, at: usize) -> Parsed {
        let tables = self.syntax.tables;
        let apply = |parser: &mut Self, id, value| {
            let modified = parser.syntax.modify(id, value, parser.symbols);
            modified.map_or(fail(at, Fault::Symbol), Ok)
        };
        if tables.may_modify(0, self.byte(at))
            && let Some((id, inner)) = self.modifier(at, |modifier| modifier.before)
        {
            let is_greedy = tables.greedy_modifiers && at == self.skip_blanks(self.start);
            let (value, end) = match (self.byte(inner - 1), is_greedy) {
                (b'(', true) => self.binary(inner - 1, 0)?,
                (b'(', false) => self.parenthesised(inner - 1)?,
                (_, true) => self.binary(inner, 0)?,
                (_, false) => self.unary(inner)?,
            };
            return Ok((apply(self, id, value)?, end));
        }
        let (value, end) = self.primary(at)?;
        if !tables.may_modify(1, self.byte(end)) {
            return Ok((value, end));
        }
        let suffix = |modifier: &Modifier| match modifier.before.1 {
            0 => modifier.after,
            _ => Span(0, 0),
        };
        match self.modifier(end, suffix) {
            Some((id, end)) => Ok((apply(self, id, value)?, end)),
            None => Ok((value, end)),
        }
    }

    fn parenthesised(&mut self, open: usize) -> Parsed {
        let (value, end) = self.binary(open + 1, 0)?;
        let close = self.skip_blanks(end);
        match self.byte(close) {
            b')' => Ok((value, close + 1)),
            _ => fail(open, Fault::Unclosed),
        }
    }

    fn primary(&mut self, at: usize) -> Parsed {
        let starts_digits = self.byte(at + 1).is_ascii_hexdigit();
        match self.byte(at) {
            0 => fail(at, Fault::Missing),
            b'(' => self.parenthesised(at),
            b'0'..=b'9' => self.number(at),
            b'\'' => self.character(at),
            b'"' => {
                let close = self.skip(at + 1, |byte| byte != b'"' && byte != 0);
                match self.byte(close) {
                    b'"' => Ok((self.symbol(at + 1, close)?.0, close + 1)),
                    _ => fail(at, Fault::Unclosed),
                }
            }
            sign if sign == self.syntax.tables.hex && starts_digits => self.digits(at, at + 1, 16),
            sign if sign == self.syntax.tables.binary && starts_digits => {
                self.digits(at, at + 1, 2)
            }
            byte if is_name_byte(byte) => self.symbol(at, self.skip(at, is_name_byte)),
            _ => fail(at, Fault::Missing),
        }
    }

    fn symbol(&mut self, start: usize, end: usize) -> Parsed {
        let value = self.symbols.symbol(&self.text[start..end]);
        value.map_or(fail(start, Fault::Symbol), |value| Ok((value, end)))
    }

    fn character(&self, quote: usize) -> Parsed {
        let (byte, close) = match [self.byte(quote + 1), self.byte(quote + 2)] {
            [b'\\', b'n'] => (b'\n', quote + 3),
            [b'\\', b'r'] => (b'\r', quote + 3),
            [b'\\', b't'] => (b'\t', quote + 3),
            [b'\\', b'b'] => (8, quote + 3),
            [b'\\', b'f'] => (12, quote + 3),
            [b'\\', byte] => (byte, quote + 3),
            [byte, _] => (byte, quote + 2),
        };
        match self.byte(close) {
            b'\'' => Ok((Value::Number(byte.into()), close + 1)),
            _ => fail(quote, Fault::Unclosed),
        }
    }

    #[inline]
    fn number(&mut self, at: usize) -> Parsed {
        let (radix, digits) = match [self.byte(at), self.byte(at + 1), self.byte(at + 2)] {
            [b'0', b'x' | b'X', _] => (16, at + 2),
            [b'0', b'b' | b'B', b'0' | b'1'] => (2, at + 2),
            [b'0', b'0'..=b'9', _] if self.syntax.tables.hex == 0 => (8, at + 1),
            _ => (10, at),
        };
        self.digits(at, digits, radix).or_else(|error| {
            let letter = self.skip(at, |byte| byte.is_ascii_digit());
            match matches!(self.byte(letter), b'f' | b'b') && !is_name_byte(self.byte(letter + 1)) {
                true => self.symbol(at, letter + 1),
                false => Err(error),
            }
        })
    }

    #[inline]
    fn digits(&self, start: usize, first: usize, radix: u32) -> Parsed {
        let (mut value, mut at) = (0u64, first);
        while let Some(digit) = char::from(self.byte(at)).to_digit(radix) {
            let shifted = value.checked_mul(radix.into());
            let Some(next) = shifted.and_then(|it| it.checked_add(digit.into())) else {
                return fail(start, Fault::TooLarge);
            };
            (value, at) = (next, at + 1);
        }
        let runs_on = |at| self.byte(at).is_ascii_alphanumeric() || self.byte(at) == b'_';
        if at == first || runs_on(at) {
            let end = self.skip_c_suffix(at);
            if at == first || runs_on(end) {
                return fail(start, Fault::Digit);
            }
            at = end;
        }
        Ok((Value::Number(value as i64), at))
    }

    /// Skips `U`, `L`, `UL`, `LL` or `ULL`, which numbers from C headers have, and which say nothing.
    #[cold]
    fn skip_c_suffix(&self, at: usize) -> usize {
        let skip = |at, letter: &u8| at + usize::from(self.byte(at).eq_ignore_ascii_case(letter));
        b"ULL".iter().fold(at, skip)
    }
}
