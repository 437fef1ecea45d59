//! The `when` of a listed fault: an expression over unsigned 64-bit numbers, with Rust's operators.

use anyhow::{Context, Result, bail, ensure};

/// The binary operators, loosest first.
const LEVELS: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<=", ">=", "<", ">"],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*"],
];

/// How a name is read.
#[derive(Clone, Copy)]
pub enum Reading {
    /// `s`: an immediate, or what a register holds before the case.
    Before,
    /// `ours(d)`: what a register holds after isagen's run.
    Ours,
    /// `qemu(d)`: what a register holds after qemu's run.
    Qemu,
    /// `code(d)`: a number that stands for the register itself.
    Code,
}

/// A parsed expression.
pub enum Condition {
    Number(u64),
    Name(Reading, String),
    Binary(&'static str, Box<[Condition; 2]>),
}

/// A decimal number, or a hexadecimal one after `0x`. It may have a sign and underscores.
pub fn parse_number(text: &str) -> Option<u64> {
    if let Some(size) = text.strip_prefix('-') {
        return parse_number(size).map(u64::wrapping_neg);
    }
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |it| (it, 16));
    u64::from_str_radix(&digits.replace('_', ""), radix).ok()
}

fn eat(rest: &mut &str, token: &str) -> bool {
    let after = rest.trim_start().strip_prefix(token);
    // `|` and `<` are not the starts of `||` and `<<`.
    let after = after.filter(|it| !("|&<>".contains(token) && it.starts_with(token)));
    after.inspect(|after| *rest = after).is_some()
}

fn word<'a>(rest: &mut &'a str) -> Result<&'a str> {
    let text = rest.trim_start();
    let end = text.find(|it: char| !it.is_alphanumeric() && !"_.".contains(it));
    let word;
    (word, *rest) = text.split_at(end.unwrap_or(text.len()));
    ensure!(!word.is_empty(), "expected a name or a number at `{text}`");
    Ok(word)
}

impl Condition {
    pub fn parse(mut text: &str) -> Result<Self> {
        let condition = Self::level(&mut text, 0)?;
        ensure!(text.trim().is_empty(), "expected an operator at `{text}`");
        Ok(condition)
    }

    fn level(rest: &mut &str, level: usize) -> Result<Self> {
        let Some(operators) = LEVELS.get(level) else {
            return Self::primary(rest);
        };
        let mut left = Self::level(rest, level + 1)?;
        while let Some(operator) = operators.iter().find(|it| eat(rest, it)) {
            left = Self::Binary(operator, Box::new([left, Self::level(rest, level + 1)?]));
        }
        Ok(left)
    }

    fn primary(rest: &mut &str) -> Result<Self> {
        for (sign, operator, left) in [("!", "==", 0), ("-", "-", 0), ("~", "^", u64::MAX)] {
            if eat(rest, sign) {
                let operands = [Self::Number(left), Self::primary(rest)?];
                return Ok(Self::Binary(operator, Box::new(operands)));
            }
        }
        let inner = if eat(rest, "(") {
            Self::level(rest, 0)?
        } else {
            let name = word(rest)?;
            if !eat(rest, "(") {
                let plain = Self::Name(Reading::Before, name.to_owned());
                return Ok(parse_number(name).map_or(plain, Self::Number));
            }
            let reading = match name {
                "ours" => Reading::Ours,
                "qemu" => Reading::Qemu,
                "code" => Reading::Code,
                _ => bail!("expected `ours`, `qemu` or `code`, and found `{name}`"),
            };
            Self::Name(reading, word(rest)?.to_owned())
        };
        eat(rest, ")").then_some(inner).context("expected `)`")
    }

    /// The value, where `read` gives those of names.
    pub fn value(&self, read: &impl Fn(Reading, &str) -> Option<u64>) -> Option<u64> {
        let (operator, [a, b]) = match self {
            Self::Number(number) => return Some(*number),
            Self::Name(reading, name) => return read(*reading, name),
            Self::Binary(operator, operands) => (*operator, &**operands),
        };
        let (a, b) = (a.value(read)?, b.value(read)?);
        Some(match operator {
            "||" => (a != 0 || b != 0).into(),
            "&&" => (a != 0 && b != 0).into(),
            "==" => (a == b).into(),
            "!=" => (a != b).into(),
            "<=" => (a <= b).into(),
            ">=" => (a >= b).into(),
            "<" => (a < b).into(),
            ">" => (a > b).into(),
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "<<" => a.unbounded_shl(b.min(64) as u32),
            ">>" => a.unbounded_shr(b.min(64) as u32),
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            _ => a.wrapping_mul(b),
        })
    }
}
