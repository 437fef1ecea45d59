//! `isagen suggest`: proved rules, as source to append to a description.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use either::Either;
use isagen_gen::Options;
use isagen_prove::Missing;

use crate::failure::{self, Rendered};
use crate::targets::{self, Choice};
use crate::{files, format, progress};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in target (aarch64, hexagon, riscv, sass), or the path of a .isa file
    #[arg(long)]
    isa: Option<PathBuf>,
    /// Also looks for cheaper rules, and for uses of the instructions that no rule has
    #[arg(long)]
    better: bool,
}

pub fn run(args: Args) -> Result<()> {
    let choice = Choice::named(args.isa);
    let (name, text) = match choice.find()? {
        Either::Left(built_in) => (Path::new(""), format!("include <{}>", built_in.0)),
        Either::Right(path) => (files::name(path), files::read_description(path)?),
    };
    let search = |_: &_| {
        let options = Options {
            shipped: &targets::shipped,
            ..Options::default()
        };
        isagen_prove::suggest(name, &text, &options, args.better)
    };
    let found = progress::during("searching", search)
        .map_err(|failure| Rendered(failure.report.render(&failure.sources, true)))?;

    let mut source = found.source;
    for Missing { tree, nearest } in &found.missing {
        _ = writeln!(
            source,
            "\n// No rule of up to four instructions was found for `{tree}`."
        );
        _ = match nearest {
            Some(nearest) => writeln!(source, "// The nearest is {nearest}."),
            None => writeln!(
                source,
                "// The search needs a `meaning` that is a function of its operands and of memory."
            ),
        };
    }
    if source.is_empty() {
        failure::show(match args.better {
            true => "every tree has a cover, and no better rule was found",
            false => "every tree has a cover; `--better` looks for cheaper rules",
        });
        return Ok(());
    }
    files::print(format::format(Path::new("<suggested>"), &source)?.as_bytes())
}
