//! `isagen gen`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::{description, files};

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
    /// Writes nothing, and fails unless OUT.rs is up to date
    #[arg(long, requires = "output")]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    let description = description::load(&args.file, args.select)?;
    let rust =
        HEADING.to_owned() + &prettyplease::unparse(&syn::parse2(description.to_rust_file())?);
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
