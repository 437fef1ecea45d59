//! `isagen check`.

use std::path::PathBuf;

use anyhow::Result;

use crate::{description, failure};

#[derive(clap::Args)]
pub struct Args {
    /// The description
    #[arg(value_name = "FILE.isa")]
    file: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let description = description::load(&args.file, true)?;
    let warnings = description.warnings.render(&description.sources, true);
    if !warnings.is_empty() {
        failure::show(warnings);
    }
    Ok(())
}
