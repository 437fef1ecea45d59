//! Indents each line, spaces its tokens and cuts it into the cells that rows align.

use super::tokens::{Kind, Token};

/// Neighbouring lines of one kind are rows of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table<'a> {
    /// Instructions and aliases: the body, and each statement in it, starts a column.
    Members,
    /// Alternatives of an operand, or whole operands: the template and the body do.
    Templates,
    /// `syntax`, `bits` and `slots`: what follows the word does.
    Shape,
    /// Definitions that start with this word: the first such sign does.
    Definitions(&'a str, &'static str),
    /// Any other lines, of which only the comments align.
    Prose,
}

#[derive(Debug)]
pub struct Line<'a> {
    pub indent: usize,
    pub table: Table<'a>,
    pub cells: Vec<String>,
    pub comment: &'a str,
}

impl Line<'_> {
    pub fn is_blank(&self) -> bool {
        self.cells.is_empty() && self.comment.is_empty()
    }
}

/// A bracket that is still open.
#[derive(Clone, Copy)]
struct Bracket<'a> {
    /// The indent of the line that closes it.
    indent: usize,
    /// The first word of the line that opened it.
    owner: &'a str,
}

/// Lays out `source`, with at most one blank line in a row, and none at the edge of a block.
pub fn lay_out<'a>(source: &[Vec<Token<'a>>]) -> Vec<Line<'a>> {
    let (mut lines, mut open) = (Vec::<Line<'a>>::new(), Vec::<Bracket<'a>>::new());
    let (mut last_token, mut at_edge) = (None::<Token<'a>>, true);
    for tokens in source {
        let (comment, code) = match tokens.split_last() {
            Some((last, code)) if last.kind == Kind::Comment => (last.text, code),
            _ => ("", &tokens[..]),
        };
        let first = code.first().map_or("", |token| token.text);
        let closes = code.first().is_some_and(|token| token.kind == Kind::Close);
        if closes {
            lines.pop_if(|line| line.is_blank());
        }
        let skipped = tokens.is_empty() && at_edge;
        at_edge = tokens.is_empty() || code.last().is_some_and(|it| it.kind == Kind::Open);
        if skipped {
            continue;
        }

        let inside = open.last().copied();
        let in_list = last_token.is_some_and(|token| token.text == ",")
            && inside.is_none_or(|it| it.owner == "registers");
        let continues = in_list
            || matches!(first, "=>" | "else")
            || matches!(first, "assumes" | "allows" | "where") && inside.is_none()
            || last_token.is_some_and(|token| token.kind == Kind::Operator || token.text == "|");
        let indent = match inside {
            Some(bracket) if closes => bracket.indent,
            _ => inside.map_or(0, |it| it.indent + 1) + usize::from(continues),
        };
        // The body of a register class stands level with the list before it.
        let ends_list = in_list && !closes;
        let mut bracket = Bracket {
            indent: indent - usize::from(ends_list),
            owner: if ends_list { "registers" } else { first },
        };
        let depth = open.len();
        for token in code {
            match token.kind {
                Kind::Open => open.push(bracket),
                Kind::Close if open.len() <= depth => bracket = open.pop().unwrap_or(bracket),
                Kind::Close => drop(open.pop()),
                _ => {}
            }
        }
        let table = match continues || closes {
            true => Table::Prose,
            false => table(code, inside.map(|it| it.owner), open.len() == depth),
        };
        last_token = code.last().copied().or(last_token);
        lines.push(Line {
            indent,
            table,
            cells: cells(code, table),
            comment,
        });
    }
    lines.pop_if(|line| line.is_blank());
    lines
}

/// The table of a line in a block of `owner`. The line is `whole` if it leaves no bracket open.
fn table<'a>(code: &[Token<'a>], owner: Option<&str>, whole: bool) -> Table<'a> {
    let [first, second, ..] = code else {
        return Table::Prose;
    };
    let is_body = matches!(owner, Some("group" | "space" | "inst" | "alias"));
    let is_lone = || !first.text.starts_with('@') && !code.iter().any(|token| token.text == ",");
    match (first.text, owner) {
        _ if second.text == "=" && is_body && is_lone() => Table::Definitions("", "="),
        _ if second.text == "=" => Table::Prose,
        ("select", None) => Table::Definitions(first.text, "=>"),
        _ if !whole => Table::Prose,
        ("syntax" | "bits" | "slots", _) if is_body => Table::Shape,
        ("inst" | "alias", _) => Table::Members,
        ("class" | "cpu" | "type" | "constants" | "meaning", None) => {
            Table::Definitions(first.text, "=")
        }
        ("registers" | "fn" | "example" | "include" | "hold" | "nonterminal", None) => Table::Prose,
        ("operand" | "modifier", None) => Table::Templates,
        (_, Some("operand")) if second.kind == Kind::Text => Table::Templates,
        (_, None) => Table::Definitions(first.text, "{"),
        _ => Table::Prose,
    }
}

fn cells(code: &[Token<'_>], table: Table<'_>) -> Vec<String> {
    let (mut cells, mut depth) = (Vec::<String>::new(), 0);
    let mut before = None::<&Token<'_>>;
    for token in code {
        let after_comma = before.is_some_and(|it| it.text == ",") && token.kind != Kind::Close;
        let starts_cell = match table {
            Table::Members => depth == 0 && token.text == "{" || depth == 1 && after_comma,
            Table::Templates if cells.len() == 1 => depth == 0 && token.kind == Kind::Text,
            Table::Templates => cells.len() == 2 && depth == 0 && matches!(token.text, "{" | "="),
            Table::Shape => cells.len() == 1,
            Table::Definitions(_, sign) => cells.len() == 1 && depth == 0 && token.text == sign,
            Table::Prose => false,
        };
        match (before, cells.last_mut()) {
            (Some(before), Some(cell)) if !starts_cell => {
                cell.extend(is_spaced(before, token).then_some(' '));
                *cell += token.text;
            }
            _ => cells.push(token.text.to_owned()),
        }
        depth += i32::from(token.kind == Kind::Open) - i32::from(token.kind == Kind::Close);
        before = Some(token);
    }
    cells
}

fn is_spaced(left: &Token<'_>, right: &Token<'_>) -> bool {
    match (left.text, right.text) {
        ("{", "}") | ("(" | "[", _) | (_, ")" | "]" | "," | ";" | ":") => false,
        ("{" | "}" | "," | ";" | ":", _) | (_, "{" | "}") => true,
        _ => left.kind == Kind::Operator || right.kind == Kind::Operator || right.spaced,
    }
}
