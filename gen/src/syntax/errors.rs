//! Syntax errors: what was expected, in the author's words and not the grammar's.

use indexmap::IndexSet;
use pest::Parser;
use pest::error::{Error, ErrorVariant, InputLocation};

use super::diagnostic::nearest;
use super::{Builder, Grammar, Pair, Rule};
use crate::syntax::MAX_NESTING;

/// An example of each definition and statement that starts with a keyword.
const SHAPES: [&str; 23] = [
    "alias MV { syntax \"...\", means ADDI(d, s, 0) }",
    "attribute unit: alu | load",
    "bits 0110 ssdd",
    "class offset = signed 12 scale 2",
    "cpu big = wide, float",
    "does d = s + t",
    "enum Size { \".b\", \".w\" = 2 }",
    "example \"nop\" = \"00 00\"",
    "feature double implies float",
    "fn low(v) = v & 0xff",
    "group { syntax \"...\", inst A { } }",
    "include \"file.isa\"",
    "inst NOP { syntax \"nop\", bits 0000 0000 }",
    "isa toy { word = 16 }",
    "meaning sub(a, b) = a - b",
    "means ADDI(d, s, 0) if s != r0",
    "modifier lo \"%lo({x})\" = x & 0xff",
    "needs wide && !float",
    "operand Address \"[{base: Gpr @0..2}]\"",
    "registers Gpr: 32 = r0..r31",
    "space Half { width 13 }",
    "syntax \"neg {out d: Gpr}, {s: Gpr @0..2}\"",
    "where d != r0",
];

fn first_word(text: &str) -> &str {
    let end = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    &text[..end.unwrap_or(text.len())]
}

impl Builder<'_> {
    /// Refuses brackets that nest deeply enough to overflow the parser's stack.
    pub(super) fn check_nesting(&mut self) -> bool {
        let (bytes, mut at) = (self.text.as_bytes(), 0);
        let (mut depth, mut before_string) = (0usize, None);
        while let Some(&byte) = bytes.get(at) {
            match (byte, before_string) {
                (b'\\', Some(_)) => at += 1,
                (b'"' | b'\n', Some(before)) => (depth, before_string) = (before, None),
                (b'"', None) => before_string = Some(depth),
                (b'/', None) if bytes.get(at + 1) == Some(&b'/') => {
                    at += self.text[at..].find('\n').unwrap_or(bytes.len());
                }
                (b'{' | b'(' | b'[', _) => depth += 1,
                (b'}' | b')' | b']', _) => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > MAX_NESTING {
                let place = self.between(at, at + 1);
                let message = format!("brackets nest more than {MAX_NESTING} deep");
                let hint = "look for brackets before this one that are never closed";
                self.report.error(place, message).hint(hint);
                return false;
            }
            at += 1;
        }
        true
    }

    /// Reports why `pair` did not parse, by parsing it again as `rule`.
    pub(crate) fn broken(&mut self, pair: &Pair<'_>, rule: Rule) {
        let start = pair.as_span().start();
        let word = first_word(pair.as_str());
        let keyword = nearest(word, SHAPES.map(first_word));
        let is_keyword = SHAPES.map(first_word).contains(&word);
        if let Some(keyword) = keyword.filter(|_| !is_keyword && rule == Rule::one_item) {
            let place = self.between(start, start + word.len());
            return self.report.unknown(place, "keyword", word, [keyword]);
        }
        match Grammar::parse(rule, &self.text[start..pair.as_span().end()]) {
            Err(error) => self.syntax_error(start, &error),
            Ok(_) => self.unexpected(start, "the end of the line", start),
        }
    }

    pub(super) fn syntax_error(&mut self, base: usize, error: &Error<Rule>) {
        let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
        let mut wanted = Vec::new();
        if let ErrorVariant::ParsingError { positives, .. } = &error.variant {
            wanted.extend(positives.iter().map(|&rule| describe(rule)));
        }
        // What merely could have continued the last piece is not what the author left out.
        let likeliest = wanted.iter().map(|(rank, _)| *rank).min();
        wanted.retain(|(rank, _)| Some(*rank) == likeliest);
        let names = IndexSet::<String>::from_iter(wanted.into_iter().map(|(_, name)| name));
        let wanted = match Vec::from_iter(names).split_last() {
            None => "something else".to_owned(),
            Some((last, [])) => last.clone(),
            Some((last, others)) => format!("{} or {last}", others.join(", ")),
        };
        self.unexpected(base + offset, &wanted, base);
    }

    /// Reports what stands at `at`, in the statement or definition that starts at `start`.
    pub(super) fn unexpected(&mut self, at: usize, wanted: &str, start: usize) {
        let rest = self.text[at..].lines().next().unwrap_or("").trim_end();
        let sign = rest.chars().next().map_or(0, char::len_utf8);
        let found = &rest[..first_word(rest).len().max(sign)];
        let message = match found {
            "" => format!("expected {wanted} before the end of the line"),
            _ => format!("expected {wanted}, found `{found}`"),
        };
        let place = self.between(at, at + found.len());
        let keyword = first_word(&self.text[start..]);
        let hint = match SHAPES.iter().find(|shape| first_word(shape) == keyword) {
            _ if matches!(found, "#" | ";" | "/") => {
                "a comment starts with `//`, and a statement ends at `,` or a line break"
            }
            Some(shape) => &format!("it is written as in `{shape}`"),
            None => "statements end at `,` or a line break, and definitions at a line break",
        };
        self.report.error(place, message).hint(hint);
    }
}

/// How likely `rule` is to be what is missing, where lower is likelier, and what messages call it.
fn describe(rule: Rule) -> (u8, String) {
    let (rank, text) = match rule {
        Rule::close_quote => (1, "a closing `\"`"),
        Rule::close_brace | Rule::unclosed => (0, "`}`"),
        Rule::close_paren => (0, "`)`"),
        Rule::close_bracket => (0, "`]`"),
        Rule::close_angle => (0, "`>`"),
        Rule::colon => (0, "`:`"),
        Rule::open_brace | Rule::block | Rule::body | Rule::fields | Rule::alternatives => {
            (1, "`{`")
        }
        Rule::equals => (1, "`=`"),
        Rule::open_paren => (1, "`(`"),
        Rule::comma => (1, "`,`"),
        Rule::arrow => (0, "`->`"),
        Rule::wide_arrow => (0, "`=>`"),
        Rule::pattern => (1, "a pattern"),
        Rule::name_choice
        | Rule::name_run
        | Rule::full_name
        | Rule::operator_list
        | Rule::typed_name
        | Rule::holder => (1, "a name"),
        Rule::rule_call | Rule::rule_argument => (1, "an expression"),
        Rule::name | Rule::path | Rule::names | Rule::label => (1, "a name"),
        Rule::number | Rule::word | Rule::code | Rule::bit_range | Rule::interval => {
            (1, "a number")
        }
        Rule::string | Rule::template | Rule::single => (1, "a string"),
        Rule::expr | Rule::test | Rule::argument | Rule::reference => (1, "an expression"),
        Rule::class_name | Rule::class_use => (1, "a class"),
        Rule::entry | Rule::entries => (1, "a register or a name"),
        Rule::drawing => (1, "a picture of bits"),
        Rule::call => (1, "an instruction"),
        Rule::one_item | Rule::file => (1, "a definition"),
        Rule::one_statement => (1, "a statement"),
        Rule::line_end => (1, "the end of the line"),
        Rule::statement_end => (1, "`,` or the end of the line"),
        Rule::positions => (2, "`@` and bit positions"),
        _ => match format!("{rule:?}").strip_prefix("kw_") {
            Some(keyword) => return (2, format!("`{keyword}`")),
            None => return (3, format!("{rule:?}").replace('_', " ")),
        },
    };
    (rank, text.to_owned())
}
