//! What the last release shipped still works. It is read from the git history.

mod programs;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use crate::Options;

pub const CHECKS: &[crate::Check] = &[
    ("descriptions", descriptions),
    ("programs", programs::check),
];

/// The last release, whose descriptions and programs have to keep working.
const RELEASE: &str = "1c3cbb7";

/// A scratch folder that holds these `paths` of the release.
fn extract(name: &str, paths: &[&str]) -> Result<PathBuf> {
    let folder = workspace::scratch(&format!("released/{name}"))?;
    let mut git = command!("git", "-C", workspace::root(), "archive", RELEASE);
    command!("tar", "-x", "-C", folder).pipe(&git.args(paths).pipe(b"")?)?;
    Ok(folder)
}

/// The descriptions of the release pass today's `isagen check`, as they are or with the edit that
/// its message gives.
fn descriptions(_: &Options) -> Result<String> {
    let folder = extract("descriptions", &["descriptions", "examples"])?;
    let mut tally = Tally::default();
    let targets = ["hexagon", "riscv", "sass"]
        .map(|name| folder.join(format!("descriptions/{name}/{name}.isa")));
    for file in workspace::files(&folder.join("examples"), ".isa")?
        .into_iter()
        .chain(targets)
    {
        tally.succeeds(file.display(), check_with_edit(&file));
    }
    tally.finish("descriptions")
}

/// Checks `file`, makes the edit that the message gives if there is one, and checks again.
fn check_with_edit(file: &Path) -> Result<()> {
    let mut check = command!(workspace::isagen()?, "check", file);
    let message = String::from_utf8(check.attempt(b"")?.stderr)?;
    if let Some((_, edit)) = message.split_once("add this to the description:") {
        fs::write(file, fs::read_to_string(file)? + edit)?;
    } else if let Some((before, edit)) = message.split_once("add this line to the record:") {
        // The message points at the first line of the record, as in `--> abi.isa:3:1`.
        let (_, place) = before.rsplit_once("--> ").context("no place")?;
        let mut parts = place.split(':');
        let (path, line) = parts.next().zip(parts.next()).context("no line")?;
        let text = fs::read_to_string(path)?;
        let mut lines: Vec<_> = text.lines().collect();
        lines.insert(line.parse()?, edit.lines().next().unwrap_or_default());
        fs::write(path, lines.join("\n") + "\n")?;
    }
    check.run()
}
