//! Reads the language's text, which is lists in parentheses.

use anyhow::{Context, Result, ensure};

/// How deep lists may nest.
const MAX_DEPTH: usize = 100;

#[derive(Debug)]
pub enum Expr {
    Number(i32),
    Name(String),
    List(Vec<Expr>),
}

/// The expressions of `source`. A comment runs from `;` to the end of its line.
pub fn parse(source: &str) -> Result<Vec<Expr>> {
    let (mut open, mut list) = (Vec::new(), Vec::new());
    for (line, number) in source.lines().zip(1..) {
        let code = line.split(';').next().unwrap_or_default();
        for word in code
            .replace('(', " ( ")
            .replace(')', " ) ")
            .split_whitespace()
        {
            if word == "(" {
                ensure!(open.len() < MAX_DEPTH, "line {number} nests too deeply");
                open.push(std::mem::take(&mut list));
            } else if word == ")" {
                let outer = open
                    .pop()
                    .with_context(|| format!("line {number} has a stray `)`"))?;
                let inner = std::mem::replace(&mut list, outer);
                list.push(Expr::List(inner));
            } else {
                list.push(
                    word.parse()
                        .map_or_else(|_| Expr::Name(word.into()), Expr::Number),
                );
            }
        }
    }
    ensure!(open.is_empty(), "a `)` is missing at the end");
    Ok(list)
}
