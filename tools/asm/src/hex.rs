//! Bytes as hex text, in memory order.

use crate::error::{Result, fail};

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
    fours
        .iter()
        .for_each(|four| out.extend_from_slice(four.map(digits).as_flattened()));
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

/// Reads groups of digits, with or without `0x`, between white space, commas or square brackets.
///
/// ```
/// assert_eq!(isagen_asm::hex::read(b"0x13, 0x5 1500")?, [0x13, 0x05, 0x15, 0x00]);
/// # Ok::<(), isagen_asm::Error>(())
/// ```
pub fn read(text: &[u8]) -> Result<Vec<u8>> {
    let text = text.strip_prefix(crate::BYTE_ORDER_MARK).unwrap_or(text);
    let mut bytes = Vec::with_capacity(text.len() / 2);
    for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
        for group in line.split(|byte| byte.is_ascii_whitespace() || b",[]".contains(byte)) {
            if read_group(group, &mut bytes).is_none() {
                let (line, group) = (index + 1, crate::error::quoted(group));
                fail!("line {line}: {group} is not hex; each byte takes two digits");
            }
        }
    }
    Ok(bytes)
}

fn read_group(group: &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    let value = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    let digits = match group {
        [b'0', b'x' | b'X', digit] => return value(*digit).map(|byte| bytes.push(byte)),
        [b'0', b'x' | b'X', digits @ ..] if !digits.is_empty() => digits,
        digits => digits,
    };
    for pair in digits.chunks(2) {
        bytes.push(value(pair[0])? << 4 | value(*pair.get(1)?)?);
    }
    Some(())
}
