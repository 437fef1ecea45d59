//! `cargo xtask gen`: checks every shipped description and writes its Rust and its reference.

use std::fs;

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::{command, workspace};

pub fn run() -> Result<()> {
    let isagen = workspace::isagen()?;
    let out = workspace::target().join("gen");
    fs::create_dir_all(&out)?;
    for folder in workspace::files(&workspace::root().join("descriptions"), "")? {
        let name = workspace::stem(&folder);
        let description = folder.join(format!("{name}.isa"));
        let rust = out.join(format!("{name}.rs"));
        command!(isagen, "check", description).show()?;
        command!(isagen, "gen", description, "--select", "-o", rust).show()?;
        let site = out.join("doc").join(&name);
        command!(isagen, "doc", "--isa", description, "-o", site).show()?;
        println!("wrote {} and {}", rust.display(), site.display());
    }
    Ok(())
}
