//! Crates outside the workspace, built as a user builds them: with Cargo's default profiles.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::{command, workspace};

/// A binary crate in `target/scratch/NAME`.
pub struct Crate {
    name: String,
    /// The folder of the crate's manifest.
    pub folder: PathBuf,
}

impl Crate {
    /// A crate whose `main.rs` is `main`. It depends on the workspace's crates in `folders`.
    pub fn new(name: &str, folders: &[(&str, &str)], main: &str) -> Result<Self> {
        let folder = workspace::scratch(name)?;
        let mut manifest = format!(
            "[workspace]\n[package]\nname = {name:?}\nedition = \"2024\"\n\
             [profile.release]\nstrip = true\n[dependencies]\n"
        );
        for (package, path) in folders {
            manifest += &format!("{package}.path = {:?}\n", workspace::root().join(path));
        }
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(
            workspace::root().join("Cargo.lock"),
            folder.join("Cargo.lock"),
        )?;
        fs::create_dir(folder.join("src"))?;
        fs::write(folder.join("src/main.rs"), main)?;
        Ok(Self {
            name: name.to_owned(),
            folder,
        })
    }

    /// The build folder that all downstream crates share.
    pub fn target() -> PathBuf {
        workspace::target().join("downstream")
    }

    /// The command that builds the crate.
    pub fn build(&self, profile: &str) -> Command {
        let mut cargo = workspace::cargo();
        cargo.args(["build", "-q", "--profile", profile, "--manifest-path"]);
        cargo.arg(self.folder.join("Cargo.toml"));
        cargo.env("CARGO_TARGET_DIR", Self::target());
        cargo
    }

    /// Builds the crate, and gives the program's path.
    pub fn program(&self, profile: &str) -> Result<PathBuf> {
        self.build(profile).run()?;
        let folder = workspace::profile_folder(profile);
        Ok(Self::target().join(folder).join(&self.name))
    }

    /// Builds and runs the program, and gives what it prints.
    pub fn output(&self) -> Result<String> {
        command!(self.program("dev")?).text()
    }
}

/// The runtime, as a dependency.
pub const RUNTIME: (&str, &str) = ("isagen-runtime", "runtime");
/// The derive, as a dependency.
pub const DERIVE: (&str, &str) = ("isagen-derive", "gen/derive");

/// The main file of a shipped description.
pub fn description(name: &str) -> PathBuf {
    workspace::root().join(format!("descriptions/{name}/{name}.isa"))
}

/// Rust that derives the target `name` from a shipped description, with `options` such as `select`.
pub fn derive(name: &str, description_name: &str, options: &str) -> String {
    let path = description(description_name);
    format!(
        "#[derive(isagen_derive::InstrTable)]\n\
         #[isa(path = {path:?}, {options})]\npub struct {name};\n"
    )
}
