//! Bytes as hex text, in memory order.

use isagen_runtime::{Isa, SpaceId};

use crate::error::{Result, fail, quoted};

/// What some editors put at the start of a UTF-8 file.
pub(crate) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Appends two digits for each byte.
#[inline]
pub fn write(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: [[u8; 2]; 256] = {
        let (mut table, mut byte, digits) = ([[0; 2]; 256], 0, b"0123456789abcdef");
        while byte < table.len() {
            table[byte] = [digits[byte / 16], digits[byte % 16]];
            byte += 1;
        }
        table
    };
    let digits = |byte: u8| DIGITS[usize::from(byte)];
    let (fours, rest) = bytes.as_chunks::<4>();
    for four in fours {
        out.extend_from_slice(four.map(digits).as_flattened());
    }
    rest.iter()
        .for_each(|&byte| out.extend_from_slice(&digits(byte)));
}

/// Two digits for each byte, and sixteen bytes to a line.
pub fn lines(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len() * 2 + bytes.len() / 16 + 1);
    for line in bytes.chunks(16) {
        write(line, &mut text);
        text.push(b'\n');
    }
    text
}

/// Reads bytes in memory order: groups of digits, or single bytes after `0x`, between white space,
/// commas or square brackets. A dump with offsets is refused.
///
/// ```
/// assert_eq!(isagen_asm::hex::read(b"0x13, 0x5 1500")?, [0x13, 0x05, 0x15, 0x00]);
/// # Ok::<(), isagen_asm::Error>(())
/// ```
pub fn read(text: &[u8]) -> Result<Vec<u8>> {
    read_groups(text, None)
}

/// Does what [`read`] does, and also takes words such as `0x00150513`, in the byte order of `isa`.
pub fn read_for(isa: &Isa, text: &[u8]) -> Result<Vec<u8>> {
    read_groups(text, Some(isa))
}

const PLAIN: &str = "give only the bytes, as `xxd -p` and `od -An -v -tx1` print them";

/// `text` without a byte-order mark. It has to be ASCII or UTF-8.
pub(crate) fn without_mark(text: &[u8]) -> Result<&[u8]> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = text {
        fail!("this text is UTF-16; save it as ASCII or UTF-8");
    }
    Ok(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text))
}

fn read_groups(text: &[u8], isa: Option<&Isa>) -> Result<Vec<u8>> {
    let text = without_mark(text)?;
    let end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = (1..).zip(text.split(|&byte| byte == end));
    let lines = lines.filter(|(_, line)| groups(line).next().is_some());
    if let Some((number, offset)) = first_offset(lines.clone()) {
        let offset = quoted(offset);
        fail!("line {number}: {offset} is an offset, not code; {PLAIN}");
    }
    let (mut bytes, mut sizes) = (Vec::with_capacity(text.len() / 2), Sizes::new(isa));
    for (number, line) in lines {
        for group in groups(line) {
            if let Err(reason) = read_group(group, &mut sizes, &mut bytes) {
                fail!("line {number}: {} {reason}", quoted(group));
            }
        }
    }
    Ok(bytes)
}

fn groups(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b",[]".contains(byte);
    line.split(is_separator).filter(|group| !group.is_empty())
}

/// The digits of `group`, if they follow `0x`.
fn after_0x(group: &[u8]) -> Option<&[u8]> {
    match group {
        [b'0', b'x' | b'X', digits @ ..] if !digits.is_empty() => Some(digits),
        _ => None,
    }
}

/// The offset that the first of the numbered `lines` starts with, if they are a dump's.
fn first_offset<'t>(mut lines: impl Iterator<Item = (u64, &'t [u8])>) -> Option<(u64, &'t [u8])> {
    let digits = |group| after_0x(group).unwrap_or(group);
    let value = |group, radix| u64::from_str_radix(str::from_utf8(digits(group)).ok()?, radix).ok();
    let (number, line) = lines.next()?;
    let (first, rest) = (groups(line).next()?, || groups(line).skip(1));
    if let Some(offset) = first.strip_suffix(b":") {
        return value(offset, 16).map(|_| (number, first));
    }
    let size = rest().map(|it| digits(it).len().div_ceil(2) as u64).sum();
    let width = rest().next().map(|it| digits(it).len())?;
    let start = value(first, 16)?;
    let next = lines.next().and_then(|it| groups(it.1).next());
    // The next line starts as many bytes further on as this one has, less a last word's padding.
    let counts_on = |radix| {
        let step = value(next?, radix)?.checked_sub(value(first, radix)?)?;
        Some(step <= size && size - step < (width as u64).div_ceil(2))
    };
    let is_counted = digits(first).len() >= 4 && [16, 10, 8].map(counts_on).contains(&Some(true));
    // With no such line, an offset is a round number that is wider than all that follows.
    let stands_out = digits(first).len() >= 6
        && start.is_multiple_of(16)
        && (width == 2 || start == 0)
        && width < digits(first).len();
    (is_counted || stands_out).then_some((number, first))
}

/// Checks that the numbers after `0x` are all bytes, or all words of the target.
struct Sizes {
    /// A bit for each count of bytes that a word may have.
    allowed: u32,
    big_endian: bool,
    /// Whether the numbers so far were words rather than bytes.
    are_words: Option<bool>,
}

impl Sizes {
    fn new(isa: Option<&Isa>) -> Self {
        let forms = isa.map_or(&[][..], |isa| isa.forms().forms).iter();
        let forms = forms.filter(|it| it.space == SpaceId::MAIN);
        // Tools also show long instructions in parts of these sizes, and short ones in pairs.
        let usual = 1 << 4 | 1 << 8 | 1 << 16;
        Self {
            allowed: forms.fold(0, |all, it| all | usual | 1 << it.width.div_ceil(8)),
            big_endian: isa.is_some_and(|isa| isa.forms().big_endian),
            are_words: None,
        }
    }

    /// Checks a number of this many `digits`, and tells whether its bytes are to be reversed.
    fn admit(&mut self, digits: usize) -> Result<bool, &'static str> {
        let is_word = digits > 2;
        let is_whole =
            digits.is_multiple_of(2) && digits <= 32 && self.allowed >> (digits / 2) & 1 == 1;
        if is_word && self.allowed == 0 {
            return Err("is a word; write its bytes in memory order");
        }
        if is_word && !is_whole {
            return Err("is no whole word; write its leading zeros, or its bytes without `0x`");
        }
        if *self.are_words.get_or_insert(is_word) != is_word {
            return Err("mixes bytes and words; write each word with its leading zeros");
        }
        Ok(!self.big_endian)
    }
}

fn read_group(group: &[u8], sizes: &mut Sizes, bytes: &mut Vec<u8>) -> Result<(), String> {
    let (number, start) = (after_0x(group), bytes.len());
    let digits = number.unwrap_or(group);
    if !digits.iter().all(u8::is_ascii_hexdigit) {
        return Err(match group {
            b"*" => format!("stands for lines that were left out; {PLAIN}"),
            [.., b':'] => format!("is an offset or a heading, not code; {PLAIN}"),
            _ if group.iter().any(|it| b"{};=".contains(it)) || is_c_keyword(group) => {
                "is not hex; of an array, give only the numbers between the braces".into()
            }
            _ => format!("is not hex; {PLAIN}"),
        });
    }
    if number.is_none() && !digits.len().is_multiple_of(2) {
        return Err("is not hex; each byte takes two digits".into());
    }
    let value = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or(0) as u8;
    let byte = |pair: &[u8]| pair.iter().fold(0, |high, low| high << 4 | value(low));
    bytes.extend(digits.chunks(2).map(byte));
    if number.is_some() && sizes.admit(digits.len())? {
        bytes[start..].reverse();
    }
    Ok(())
}

/// Whether `word` may start the declaration of an array in C.
fn is_c_keyword(word: &[u8]) -> bool {
    let keywords = ["unsigned", "static", "const", "char", "uint8_t", "uint32_t"];
    keywords.iter().any(|it| it.as_bytes() == word)
}
