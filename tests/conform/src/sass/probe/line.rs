//! Splits one line of nvdisasm's text into what a probe compares.

/// An instruction's text, with its numbers taken out.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The mnemonic, behind `@U ` if the guard is a uniform predicate.
    pub mnemonic: String,
    /// The modifiers, without their dots.
    pub modifiers: Vec<String>,
    /// The operands, with `#` for each register number and immediate: `c[#][R#+#]`.
    pub operands: Vec<String>,
    /// What stood at each `#`.
    pub numbers: Vec<Number>,
}

/// A register number or an immediate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    /// A distance from the next instruction.
    Relative(i128),
    Float(f64),
}

/// Where probed words stand: so high that a branch target cannot pass for an immediate.
pub const BASE: u64 = 0x5a00_0000_0000_0000;

impl Line {
    /// Parses the text of the word at `address`.
    pub fn parse(text: &str, address: u64) -> Line {
        let (guard, text) = match text.split_once(' ') {
            Some((guard, rest)) if guard.starts_with('@') => (guard, rest.trim_start()),
            _ => ("", text),
        };
        let (name, operands) = text.split_once(' ').unwrap_or((text, ""));
        let mut parts = name.split('.').map(str::to_owned);
        let mnemonic = parts.next().unwrap_or_default();
        let mut numbers = Vec::new();
        let operands = operands
            .split(',')
            .map(str::trim)
            .filter(|operand| !operand.is_empty());
        Line {
            mnemonic: if guard.contains('U') {
                format!("@U {mnemonic}")
            } else {
                mnemonic
            },
            modifiers: parts.collect(),
            operands: operands
                .map(|text| shape(text, address, &mut numbers))
                .collect(),
            numbers,
        }
    }

    /// Whether nvdisasm marked some value as undefined.
    pub fn is_invalid(&self) -> bool {
        self.modifiers
            .iter()
            .chain(&self.operands)
            .any(|text| is_invalid(text))
    }

    /// Whether the lines differ in their numbers at most.
    pub fn same_shape(&self, other: &Line) -> bool {
        self.mnemonic == other.mnemonic
            && self.modifiers == other.modifiers
            && self.operands == other.operands
    }
}

/// Whether `text` holds one of nvdisasm's marks for an undefined value.
pub fn is_invalid(text: &str) -> bool {
    text.contains("INVALID") || text.contains("???")
}

fn shape(mut text: &str, address: u64, numbers: &mut Vec<Number>) -> String {
    let mut shape = String::new();
    while let Some(first) = text.chars().next() {
        let sign = usize::from(first == '-' && text[1..].starts_with(|c: char| c.is_ascii_digit()));
        let decimal = text[sign..].starts_with(|c: char| c.is_ascii_digit())
            && !text[sign..].starts_with("0x")
            && !shape.ends_with('.');
        let in_word =
            |c: char| c.is_ascii_alphanumeric() || c == '_' || decimal && ".+-".contains(c);
        let length = text[sign..]
            .find(|c| !in_word(c))
            .unwrap_or(text.len() - sign)
            + sign;
        let (word, rest) = text.split_at(length.max(first.len_utf8()));
        match number(word, address).filter(|_| !shape.ends_with('.')) {
            Some((prefix, value)) => {
                shape.extend([prefix, "#"]);
                numbers.push(value);
            }
            None => shape.push_str(word),
        }
        text = rest;
    }
    shape
}

/// The register prefix, if any, and the value of a word that is a number.
fn number(word: &str, address: u64) -> Option<(&'static str, Number)> {
    let digits = word.trim_start_matches('-');
    if let Some(hex) = digits.strip_prefix("0x") {
        let value = i128::from_str_radix(hex, 16).ok()? * if digits == word { 1 } else { -1 };
        let distance = value - i128::from(address) - 16;
        let relative = distance.abs() < 1 << 59;
        return Some((
            "",
            if relative {
                Number::Relative(distance)
            } else {
                Number::Integer(value)
            },
        ));
    }
    if digits.starts_with(|c: char| c.is_ascii_digit()) {
        return Some(("", Number::Float(word.parse().ok()?)));
    }
    ["R", "UR", "P", "UP", "B", "SB"]
        .into_iter()
        .find_map(|prefix| {
            let index = match word.strip_prefix(prefix)? {
                "Z" => 255,
                "T" => 7,
                digits => digits.parse().ok()?,
            };
            Some((prefix, Number::Integer(index)))
        })
}
