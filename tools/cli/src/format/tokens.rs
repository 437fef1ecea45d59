//! Splits a file into lines of tokens. The grammar says where strings and pictures end, and which
//! signs are operators.

use isagen_gen::syntax::{self, Rule};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A string or a template.
    Text,
    /// A sign with a space on each side, after which a statement goes on.
    Operator,
    Open,
    Close,
    Comment,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Whether white space stood before the token.
    pub spaced: bool,
}

/// The tokens on each line of `text`, which has no syntax error.
pub fn split(text: &str) -> Vec<Vec<Token<'_>>> {
    let wholes = syntax::outline(text).filter_map(|(rule, range)| match rule {
        Rule::string | Rule::template => Some((Kind::Text, range)),
        Rule::positions | Rule::drawing => Some((Kind::Other, range)),
        Rule::infix | Rule::assign => Some((Kind::Operator, range)),
        _ => None,
    });
    let mut wholes = wholes.peekable();
    let (mut lines, mut line, mut at) = (Vec::new(), Vec::new(), 0);
    loop {
        let rest = text[at..].trim_start_matches([' ', '\t', '\r']);
        let start = text.len() - rest.len();
        while wholes.next_if(|(_, range)| range.start < start).is_some() {}
        let (kind, len) = match wholes.next_if(|(_, range)| range.start == start) {
            Some((kind, range)) => (kind, range.len()),
            None if rest.is_empty() => break,
            None if rest.starts_with('\n') => {
                lines.push(std::mem::take(&mut line));
                at = start + 1;
                continue;
            }
            None => first_token(rest),
        };
        line.push(Token {
            kind,
            text: rest[..len].trim_end(),
            spaced: start != at,
        });
        at = start + len;
    }
    lines.push(line);
    lines
}

fn first_token(text: &str) -> (Kind, usize) {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    match text.as_bytes() {
        [b'/', b'/', ..] => (Kind::Comment, text.find('\n').unwrap_or(text.len())),
        [b'=' | b'-', b'>', ..] => (Kind::Operator, 2),
        [b'=', ..] => (Kind::Operator, 1),
        [b'{' | b'(' | b'[', ..] => (Kind::Open, 1),
        [b'}' | b')' | b']', ..] => (Kind::Close, 1),
        _ => {
            let word = text.len() - text.trim_start_matches(is_word).len();
            let sign = text.chars().next().map_or(0, char::len_utf8);
            (Kind::Other, word.max(sign))
        }
    }
}
