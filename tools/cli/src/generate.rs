//! `isagen gen`.
//!
//! prettyplease formats the items. The tables, arrays of rows and long strings, are most of the text
//! and have a plain shape, so they skip syn's parser and are written here.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};

use crate::{description, files};

/// Stands for a table while the rest is formatted. No generated text has a raw tab.
const PLACEHOLDER: &str = "\"\t\"";
const WIDTH: usize = 100;

const HEADING: &str = "// Written by `isagen gen`. Edit the description, not this file.\n\n";

#[derive(clap::Args)]
pub struct Args {
    /// The description
    #[arg(value_name = "FILE.isa")]
    file: PathBuf,
    /// The Rust file to write; standard output if there is none
    #[arg(short, long, value_name = "OUT.rs")]
    output: Option<PathBuf>,
    /// Builds the selector's automata too
    #[arg(long)]
    select: bool,
    /// Adds the instructions' behaviours, for the emulator
    #[arg(long)]
    run: bool,
    /// Adds compiled codecs: the enum `Instr`, and `Emit` for code buffers
    #[arg(long)]
    compiled: bool,
    /// Implements serde's traits for registers and opcodes
    #[arg(long)]
    serde: bool,
    /// Writes nothing, and fails unless OUT.rs is up to date
    #[arg(long, requires = "output")]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut description = description::load(&args.file, args.select)?;
    description.emulated = args.run;
    description.compiled = args.compiled;
    description.serde = args.serde;
    let rust = format(description.to_rust_file())?;
    let Some(output) = args.output.as_deref().filter(|_| args.check) else {
        let inputs = description::inputs(&description);
        return files::write(args.output.as_deref(), &inputs, rust.as_bytes());
    };
    let written = files::read(output)?;
    ensure!(
        String::from_utf8_lossy(&written).lines().eq(rust.lines()),
        "{} is out of date; run this again without `--check`",
        output.display()
    );
    Ok(())
}

/// A part of the file that prettyplease does not see.
enum Table {
    /// The tokens of an array that ends with a comma.
    Rows(Vec<TokenTree>),
    /// The source text of a string or a byte string.
    Literal(String),
}

fn format(file: TokenStream) -> Result<String> {
    let mut tables = Vec::new();
    let items = prettyplease::unparse(&syn::parse2(take_tables(file, &mut tables))?);
    let (mut text, mut tables) = (HEADING.to_owned(), tables.into_iter());
    for part in items.split(PLACEHOLDER) {
        text += part;
        let line = part.rsplit('\n').next().unwrap_or_default();
        let indent = &line[..line.len() - line.trim_start().len()];
        match tables.next() {
            Some(Table::Rows(rows)) => write_rows(rows, indent, &mut text),
            Some(Table::Literal(literal)) => write_literal(&literal, indent, &mut text),
            None => {}
        }
    }
    Ok(text)
}

/// Moves each table from `tokens` to `tables`, and leaves the placeholder for it.
fn take_tables(tokens: TokenStream, tables: &mut Vec<Table>) -> TokenStream {
    let tokens = tokens.into_iter().map(|token| {
        let table = match contents(token) {
            Ok((Delimiter::Bracket, inner)) => match Vec::from_iter(inner) {
                rows if rows.last().is_some_and(|it| is_sign(it, ',')) => Table::Rows(rows),
                rest => return Group::new(Delimiter::Bracket, rest.into_iter().collect()).into(),
            },
            Ok((ends, inner)) => return Group::new(ends, take_tables(inner, tables)).into(),
            Err(TokenTree::Literal(literal)) => match literal.to_string() {
                text if text.ends_with('"') => Table::Literal(text),
                _ => return literal.into(),
            },
            Err(token) => return token,
        };
        tables.push(table);
        TokenTree::Literal(PLACEHOLDER.parse().expect("it is a string literal"))
    });
    tokens.collect()
}

/// Opens `token` if it is a group. The group is dropped, so that reading its tokens copies none.
fn contents(token: TokenTree) -> Result<(Delimiter, TokenStream), TokenTree> {
    match token {
        TokenTree::Group(group) => Ok((group.delimiter(), group.stream())),
        other => Err(other),
    }
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == sign)
}

/// Writes `literal`, broken into lines that end with a backslash.
fn write_literal(mut literal: &str, indent: &str, text: &mut String) {
    let whole = literal.len();
    let mut column = text.len() - text.rfind('\n').unwrap_or(0);
    while let Some(first) = literal.chars().next() {
        let len = match literal.as_bytes() {
            [b'\\', b'x', ..] => 4,
            [b'\\', b'u', ..] => literal.find('}').unwrap_or(1) + 1,
            [b'\\', ..] => 2,
            _ => first.len_utf8(),
        };
        // A line that continues a literal loses the spaces at its start.
        if column > WIDTH - 8 && first != ' ' && whole - literal.len() > "b\"".len() {
            text.extend(["\\\n    ", indent]);
            column = indent.len() + 4;
        }
        *text += &literal[..len];
        (literal, column) = (&literal[len..], column + len);
    }
}

/// Writes an array with each row, and each line of a row's comment, on a line of its own.
fn write_rows(rows: Vec<TokenTree>, indent: &str, text: &mut String) {
    let (mut rows, mut row) = (rows.into_iter().peekable(), String::new());
    let [start, more, comment] = ["", "    ", "// "].map(|it| format!("\n{indent}    {it}"));
    text.push('[');
    while let Some(first) = rows.peek() {
        if !is_sign(first, '#') {
            row.clear();
            spell(rows.by_ref().take_while(|it| !is_sign(it, ',')), &mut row);
            row.push(',');
            fill(row.split('\n'), [&start, &more], text);
        } else if let Some(Ok((_, attribute))) = rows.nth(1).map(contents)
            && let Some(TokenTree::Literal(doc)) = attribute.into_iter().last()
            && let syn::Lit::Str(doc) = syn::Lit::new(doc)
        {
            for line in doc.value().lines() {
                fill(line.split_whitespace(), [&comment, &comment], text);
            }
        }
    }
    text.extend(["\n", indent, "]"]);
}

/// Writes `words` on as few lines as hold them. The first line starts with `first`.
fn fill<'a>(words: impl Iterator<Item = &'a str>, [first, later]: [&str; 2], text: &mut String) {
    let mut column = None;
    for word in words {
        let (before, gap) = match column {
            None => (0, first),
            Some(column) if column + 1 + word.len() > WIDTH => (0, later),
            Some(column) => (column, " "),
        };
        text.extend([gap, word]);
        column = Some(before + gap.len() + word.len());
    }
}

/// Writes the tokens of a row, with a line break after each comma that is not a last token.
fn spell(tokens: impl Iterator<Item = TokenTree>, row: &mut String) {
    // Two words, or two signs that are not one operator, need a space between them.
    let is_any_sign = |token: &TokenTree| matches!(token, TokenTree::Punct(_));
    let mut tokens = tokens.peekable();
    while let Some(token) = tokens.next() {
        match contents(token) {
            Ok((delimiter, inner)) => {
                let [open, close] = match delimiter {
                    Delimiter::Brace => [" { ", " }"],
                    Delimiter::Bracket => ["[", "]"],
                    _ => ["(", ")"],
                };
                *row += open;
                spell(inner.into_iter(), row);
                row.truncate(row.trim_end_matches(",\n").len());
                *row += close;
            }
            Err(TokenTree::Punct(sign)) => match (sign.as_char(), sign.spacing()) {
                (',', _) => *row += ",\n",
                (':', Spacing::Alone) if !row.ends_with(':') => *row += ": ",
                (sign, Spacing::Alone) if tokens.peek().is_some_and(is_any_sign) => {
                    row.extend([sign, ' '])
                }
                (sign, _) => row.push(sign),
            },
            Err(word) => {
                let follows_word =
                    row.ends_with(|it: char| it.is_alphanumeric() || "_\"".contains(it));
                _ = write!(row, "{}{word}", if follows_word { " " } else { "" });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use isagen_gen::{Description, Options};
    use proc_macro2::{Delimiter, TokenStream, TokenTree};

    /// The text of `file` as prettyplease writes it, without comments and white space.
    fn code(file: TokenStream) -> String {
        let text = prettyplease::unparse(&syn::parse2(file).unwrap()).replace("\\\n", "");
        let text = String::from_iter(text.split("/**").map(|it| it.rsplit("*/").next().unwrap()));
        let code = text.lines().filter(|it| !it.trim().starts_with("//"));
        code.flat_map(str::split_whitespace).collect()
    }

    /// The values of the strings and byte strings outside attributes and rows.
    fn strings(tokens: TokenStream) -> Vec<Vec<u8>> {
        let values = tokens.into_iter().flat_map(|token| match token {
            TokenTree::Group(it) if it.delimiter() != Delimiter::Bracket => strings(it.stream()),
            TokenTree::Literal(literal) => match syn::Lit::new(literal) {
                syn::Lit::Str(text) => vec![text.value().into_bytes()],
                syn::Lit::ByteStr(bytes) => vec![bytes.value()],
                _ => Vec::new(),
            },
            _ => Vec::new(),
        });
        values.collect()
    }

    #[test]
    fn formatting_keeps_every_token_and_the_comments_on_rows() {
        let text = r#"
            isa toy { word = 8 }
            registers R: 8 = r0..r3
            /// Has "TAB" in its documentation.
            inst INC { syntax "inc {inout x: R}, {n: s2}", bits 1010 nnxx, where n != -1 }
        "#;
        let text = &text.replace("TAB", "\t");
        let mut toy = Description::parse("toy.isa", text, &Options::default()).unwrap();
        (toy.compiled, toy.serde) = (true, true);
        let formatted = super::format(toy.to_rust_file()).unwrap();
        let (read, written) = (|| formatted.parse().unwrap(), || toy.to_rust_file());
        assert_eq!(code(read()), code(written()));
        assert_eq!(strings(read()), strings(written()));
        let row = formatted.split_once("// MCK_inc MCK_R ").unwrap().1;
        let row = row.lines().map(str::trim).find(|it| it.starts_with("Row"));
        assert!(row.unwrap().starts_with("Row { form: FormId(0), rank: 0,"));
    }

    #[test]
    fn a_long_literal_keeps_its_value() {
        let value = "a  \u{7f}\\x é\"\n".repeat(100);
        let [text, bytes] = [
            proc_macro2::Literal::string(&value),
            proc_macro2::Literal::byte_string(value.as_bytes()),
        ];
        let file = format!("const A: () = ({text}, {bytes});");
        let formatted = super::format(file.parse().unwrap()).unwrap();
        assert_eq!(strings(formatted.parse().unwrap()), [value.as_bytes(); 2]);
        assert!(formatted.lines().all(|line| line.len() <= super::WIDTH));
    }
}
