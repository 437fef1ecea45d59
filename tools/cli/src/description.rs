//! Loads a `.isa` file for a command.

use std::path::{Path, PathBuf};

use anyhow::Result;
use isagen_gen::{Description, Options};

use crate::failure::Rendered;
use crate::{files, targets};

/// Reads and checks the description at `path`; with `select`, it builds the automata too.
pub fn load(path: &Path, select: bool) -> Result<Description> {
    let name = files::name(path);
    let text = files::read_description(path)?;
    let options = Options {
        shipped: &targets::shipped,
        select,
        ..Options::default()
    };
    Description::parse(name, &text, &options)
        .map_err(|failure| Rendered(failure.report.render(&failure.sources, true)).into())
}

/// The files that `description` was read from, which no output may replace.
pub fn inputs(description: &Description) -> Vec<PathBuf> {
    let standard = Path::new("-");
    let as_given = |path| match path == files::name(standard) {
        true => standard.into(),
        false => path,
    };
    description.paths().map(as_given).collect()
}
