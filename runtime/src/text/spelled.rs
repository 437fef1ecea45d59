//! A number that is written as one word, with its groups of bits in decimal: `S3_3_C4_C2_0`.
//!
//! A pattern such as `S{2}_{3}_C{4}_C{4}_{3}` gives the text and the size of each group, highest
//! first. The generator has checked it.

use super::expression::is_name_byte;

/// Each text of `pattern`, with the bits in the group that follows it; 0 after the last text.
fn parts(pattern: &[u8]) -> impl Iterator<Item = (&[u8], u32)> + Clone {
    pattern.split(|&it| it == b'}').map(|part| {
        let mut halves = part.split(|&it| it == b'{');
        let text = halves.next().unwrap_or_default();
        let digits = halves.flatten();
        (
            text,
            digits.fold(0, |all, it| all * 10 + u32::from(it & 15)),
        )
    })
}

/// Reads a word of `pattern`, in any case, from the start of `line`. Gives its value and its length.
pub fn parse(line: &[u8], pattern: &[u8]) -> Option<(i64, usize)> {
    let (mut value, mut rest) = (0u64, line);
    for (text, bits) in parts(pattern) {
        let (start, after) = rest.split_at_checked(text.len())?;
        rest = start.eq_ignore_ascii_case(text).then_some(after)?;
        if bits != 0 {
            let digits;
            (digits, rest) =
                rest.split_at(rest.iter().take_while(|it| it.is_ascii_digit()).count());
            let group = str::from_utf8(digits).ok()?.parse::<u64>().ok();
            value = value << bits | group.filter(|it| it >> bits == 0)?;
        }
    }
    let ends = !rest.first().is_some_and(|&it| is_name_byte(it));
    ends.then_some((value as i64, line.len() - rest.len()))
}

/// The texts of `pattern`, each with the group of `value` that follows it.
pub fn groups(value: i64, pattern: &[u8]) -> impl Iterator<Item = (&[u8], Option<u64>)> {
    let mut below: u32 = parts(pattern).map(|it| it.1).sum();
    parts(pattern).map(move |(text, bits)| {
        below -= bits;
        let group = value as u64 >> below & !(u64::MAX << bits);
        (text, (bits != 0).then_some(group))
    })
}
