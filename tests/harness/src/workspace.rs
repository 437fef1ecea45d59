//! The checkout: its paths, its descriptions and the `isagen` command built from it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::command;
use crate::process::Run;

/// The top folder of the checkout.
pub fn root() -> &'static Path {
    let harness = Path::new(env!("CARGO_MANIFEST_DIR"));
    harness.ancestors().nth(2).unwrap_or(harness)
}

/// Cargo's build folder.
pub fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// An empty folder, `target/scratch/NAME`. It stays after the run, to be looked into.
pub fn scratch(name: &str) -> Result<PathBuf> {
    let folder = target().join("scratch").join(name);
    empty_folder(&folder)?;
    Ok(folder)
}

/// Makes `folder` exist and hold nothing.
pub fn empty_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}

/// The entries of `folder` whose names end with `suffix`, sorted.
pub fn files(folder: &Path, suffix: &str) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().ends_with(suffix) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// A file's name without its folder and extension.
pub fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}

/// Cargo, to run in the checkout.
pub fn cargo() -> Command {
    let mut cargo = command!(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    cargo
}

/// The `isagen` command of the dev profile, for checks.
pub fn isagen() -> Result<&'static Path> {
    program("isagen", "dev")
}

/// The `isagen` command of the release profile, for measurements.
pub fn isagen_release() -> Result<&'static Path> {
    program("isagen", "release")
}

/// Builds a program of the workspace once, and gives its path. If `$ISAGEN` names a built command,
/// the programs in its folder are used as they are.
pub fn program(name: &'static str, profile: &'static str) -> Result<&'static Path> {
    static BUILT: Mutex<BTreeMap<[&str; 2], &Path>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(path) = built.get(&[name, profile]) {
        return Ok(path);
    }
    let path = match std::env::var_os("ISAGEN") {
        Some(path) if name == "isagen" => std::path::absolute(path)?,
        Some(path) => std::path::absolute(path)?.with_file_name(name),
        None => {
            // With the same features for each program, they share the builds of their libraries.
            let build = ["build", "-q", "--workspace", "--all-features"];
            cargo()
                .args(build)
                .args(["--bin", name, "--profile", profile])
                .show()?;
            target().join(profile_folder(profile)).join(name)
        }
    };
    Ok(built
        .entry([name, profile])
        .or_insert(Box::leak(path.into_boxed_path())))
}

/// The folder in which Cargo puts what it builds with `profile`.
pub fn profile_folder(profile: &str) -> &str {
    if profile == "dev" { "debug" } else { profile }
}
