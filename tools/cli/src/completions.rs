//! `isagen completions`.

use anyhow::Result;
use clap::CommandFactory;

use crate::{Command, files};

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Command::command(), "isagen", &mut script);
    files::print(&script)
}
