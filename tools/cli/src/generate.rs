//! `isagen gen`.
//!
//! prettyplease formats the items. The rows of the tables are most of the tokens and have a plain
//! shape, so they skip syn's parser, and are written here, one row to a line where it fits.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use proc_macro2::{Delimiter, Group, Literal, Spacing, TokenStream, TokenTree};

use crate::{description, files};

/// Stands for a table while the rest is formatted. Literals and doc comments escape this text.
const PLACEHOLDER: &str = "'_'";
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
    /// Writes nothing, and fails unless OUT.rs is up to date
    #[arg(long, requires = "output")]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut description = description::load(&args.file, args.select)?;
    description.emulated = args.run;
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

fn format(file: TokenStream) -> Result<String> {
    let mut tables = Vec::new();
    let items = prettyplease::unparse(&syn::parse2(take_tables(file, &mut tables))?);
    let (mut text, mut tables) = (HEADING.to_owned(), tables.into_iter());
    for part in items.split(PLACEHOLDER) {
        text += part;
        let line = part.rsplit('\n').next().unwrap_or_default();
        let indent = &line[..line.len() - line.trim_start().len()];
        if let Some(rows) = tables.next() {
            write_table(rows, indent, &mut text);
        }
    }
    Ok(text)
}

/// Moves each table, which is an array that ends with a comma, from `tokens` to `tables`.
fn take_tables(tokens: TokenStream, tables: &mut Vec<Vec<TokenTree>>) -> TokenStream {
    let tokens = tokens.into_iter().map(|token| match contents(token) {
        Ok((Delimiter::Bracket, inner)) => match Vec::from_iter(inner) {
            rows if rows.last().is_some_and(|it| is_sign(it, ',')) => {
                tables.push(rows);
                Literal::character('_').into()
            }
            other => Group::new(Delimiter::Bracket, other.into_iter().collect()).into(),
        },
        Ok((delimiter, inner)) => Group::new(delimiter, take_tables(inner, tables)).into(),
        Err(token) => token,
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

fn write_table(rows: Vec<TokenTree>, indent: &str, text: &mut String) {
    let (mut rows, mut row) = (rows.into_iter().peekable(), String::new());
    text.push('[');
    while let Some(first) = rows.peek() {
        text.extend(["\n    ", indent]);
        if is_sign(first, '#') {
            if let Some(Ok((_, attribute))) = rows.nth(1).map(contents)
                && let Some(TokenTree::Literal(doc)) = attribute.into_iter().last()
                && let syn::Lit::Str(doc) = syn::Lit::new(doc)
            {
                text.extend(["//", &doc.value()]);
            }
            continue;
        }
        row.clear();
        spell(rows.by_ref().take_while(|it| !is_sign(it, ',')), &mut row);
        let mut column = indent.len() + 4;
        for (index, field) in row.split('\n').enumerate() {
            if index != 0 && column + field.len() + 2 > WIDTH {
                text.extend(["\n        ", indent]);
                column = indent.len() + 8;
            } else if index != 0 {
                text.push(' ');
            }
            text.extend([field, ","]);
            column += field.len() + 2;
        }
    }
    text.extend(["\n", indent, "]"]);
}

/// Writes the tokens of a row, with a line break in place of each comma that is not a last token.
fn spell(tokens: impl Iterator<Item = TokenTree>, row: &mut String) {
    for token in tokens {
        match contents(token) {
            Ok((delimiter, inner)) => {
                let [open, close] = match delimiter {
                    Delimiter::Brace => [" { ", " }"],
                    Delimiter::Bracket => ["[", "]"],
                    _ => ["(", ")"],
                };
                *row += open;
                spell(inner.into_iter(), row);
                row.truncate(row.trim_end_matches('\n').len());
                *row += close;
            }
            Err(TokenTree::Punct(sign)) => match (sign.as_char(), sign.spacing()) {
                (',', _) => row.push('\n'),
                (':', Spacing::Alone) if !row.ends_with(':') => *row += ": ",
                (sign, _) => row.push(sign),
            },
            Err(word) => _ = write!(row, "{word}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use isagen_gen::{Description, Options};

    /// The text of `file` as prettyplease writes it, without comments and white space.
    fn canonical(file: &syn::File) -> String {
        let text = prettyplease::unparse(file);
        let code = text.lines().filter(|it| !it.trim().starts_with("//"));
        code.flat_map(str::split_whitespace).collect()
    }

    #[test]
    fn formatting_keeps_every_token_and_the_comments_on_rows() {
        let text = r#"
            isa toy { word = 8 }
            registers R: 8 = r0..r3
            /// Has '_' in its documentation.
            inst INC { syntax "inc {inout x: R}, '_', {n: s2}", bits 1010 nnxx, where n != -1 }
        "#;
        let toy = Description::parse("toy.isa", text, &Options::default()).unwrap();
        let formatted = super::format(toy.to_rust_file()).unwrap();
        assert_eq!(
            canonical(&syn::parse_file(&formatted).unwrap()),
            canonical(&syn::parse2(toy.to_rust_file()).unwrap())
        );
        let row = formatted.split_once("// MCK_inc MCK_R ").unwrap().1;
        let row = row.lines().map(str::trim).find(|it| it.starts_with("Row"));
        assert!(row.unwrap().starts_with("Row { form: FormId(0), rank: 0,"));
    }
}
