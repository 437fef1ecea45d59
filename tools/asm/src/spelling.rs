//! Names and strings as assembly text has them.

use isagen_runtime::text::is_name_byte;

/// A symbol's or a section's name: in quotes, unless it needs none.
pub(crate) fn spelling(name: &[u8]) -> String {
    let is_unspeakable = |c: char| c.is_control() || c == '"' || c == '\\';
    let text = String::from_utf8_lossy(name).replace(is_unspeakable, "_");
    let is_word = !matches!(name, [] | [b'0'..=b'9' | b'$', ..] | [b'.']);
    match is_word && name.iter().all(|&byte| is_name_byte(byte)) {
        true => text,
        false => format!("\"{text}\""),
    }
}

/// `bytes` as a string in quotes, which is also safe in a comment. The escapes are octal, since a
/// hexadecimal one would take in any digit that follows.
///
/// ```
/// assert_eq!(isagen_asm::string_literal("über".as_bytes()), r#""\303\274ber""#);
/// ```
pub fn string_literal(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(bytes.iter().map(spell)))
}
