//! `isagen fmt`. The author's line breaks stay; indentation, spacing and columns are rewritten.

mod columns;
mod lines;
#[cfg(test)]
mod tests;
mod tokens;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use isagen_gen::syntax::diagnostic::Report;
use isagen_gen::syntax::source::{File, Location, Sources};
use isagen_gen::syntax::{self, Rule, tree::Definitions};

use crate::failure::{self, Rendered};
use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// The files to rewrite, without what they include; `-` is standard input and output
    #[arg(value_name = "FILE.isa", required = true)]
    files: Vec<PathBuf>,
    /// Writes nothing, and fails unless every file is formatted
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    let results = args.files.iter().map(|path| format_file(path, args.check));
    let mut errors: Vec<_> = results.filter_map(Result::err).collect();
    let last = errors.pop();
    for error in &errors {
        failure::report(error);
    }
    last.map_or(Ok(()), Err)
}

fn format_file(path: &Path, check: bool) -> Result<()> {
    let name = files::name(path);
    let old = files::read_description(path)?;
    let new = format(name, &old)?;
    if check && new != old {
        let pairs = old.chars().zip(new.chars());
        let same = String::from_iter(pairs.map_while(|(old, new)| (old == new).then_some(old)));
        let (line, before) = (1..).zip(same.split('\n')).last().unwrap_or((1, ""));
        let (message, column) = (
            "not formatted; run `isagen fmt`",
            before.chars().count() + 1,
        );
        return Err(failure::located(
            message.into(),
            name,
            old.as_bytes(),
            [line, column],
        ));
    }
    let is_filter = name != path;
    if !check && (is_filter || new != old) {
        files::write(Some(path), &[], new.as_bytes())?;
    }
    Ok(())
}

/// The formatted `text` of the file `name`, with the line ending of its first line.
pub fn format(name: &Path, text: &str) -> Result<String> {
    let shown = name.display();
    let is_crlf = text.split_once('\n').is_some_and(|it| it.0.ends_with('\r'));
    let old = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    require_syntax(name, &old)?;
    let new = columns::align(lines::lay_out(&tokens::split(&old)));
    ensure!(
        essence(&old) == essence(&new),
        "formatting would change the meaning of {shown}; this is a fault in isagen"
    );
    Ok(match is_crlf {
        true => new.replace('\n', "\r\n"),
        false => new,
    })
}

fn require_syntax(name: &Path, text: &str) -> Result<()> {
    let mut report = Report::default();
    syntax::parse(0, text, &mut Definitions::default(), &mut report);
    if report.errors() == 0 {
        return Ok(());
    }
    let files = vec![File {
        location: Location {
            path: name.to_owned(),
            shipped: None,
        },
        shown: name.display().to_string(),
        text: text.to_owned(),
    }];
    Err(Rendered(report.render(&Sources { files }, true) + "\n").into())
}

/// What formatting must not change: the rules that `text` parses by, and its tokens and comments.
fn essence(text: &str) -> (Vec<Rule>, Vec<&str>) {
    let rules = syntax::outline(text).map(|(rule, _)| rule);
    let rules = rules.filter(|rule| !matches!(rule, Rule::EOI | Rule::line_end));
    let tokens = tokens::split(text).into_iter().flatten();
    (rules.collect(), tokens.map(|token| token.text).collect())
}
