//! Loads a `.isa` file for a command.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isagen_gen::{Description, Options};

use crate::failure::Rendered;
use crate::{files, targets};

/// Reads and checks the description at `path`; with `select`, it builds the automata too.
pub fn load(path: &Path, select: bool) -> Result<Description> {
    let name = files::name(path);
    let text = String::from_utf8(files::read(path)?);
    let text = text.with_context(|| format!("cannot read {}", name.display()))?;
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
    let files = description.sources.files.iter();
    files.filter_map(|file| file.location.on_disk()).collect()
}
