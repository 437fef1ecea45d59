//! What the last release shipped still works. It is read from the git history.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use crate::Options;

pub const CHECKS: &[crate::Check] = &[("descriptions", descriptions)];

/// The last release, whose descriptions have to keep working.
const RELEASE: &str = "1c3cbb7";

/// The descriptions of the release pass today's `isagen check`, as they are or with the edit that
/// its message gives.
fn descriptions(_: &Options) -> Result<String> {
    let (folder, mut tally) = (workspace::scratch("released")?, Tally::default());
    let archive = folder.join("release.tar");
    command!(
        "git",
        "-C",
        workspace::root(),
        "archive",
        "-o",
        archive,
        RELEASE,
        "descriptions",
        "examples"
    )
    .run()?;
    command!("tar", "-C", folder, "-xf", archive).run()?;
    let targets = ["hexagon", "riscv", "sass"]
        .map(|name| folder.join(format!("descriptions/{name}/{name}.isa")));
    for file in workspace::files(&folder.join("examples"), ".isa")?
        .into_iter()
        .chain(targets)
    {
        let checked = check_with_edit(&file);
        tally.case(checked.is_ok(), || {
            format!("{}: {:#}", file.display(), checked.unwrap_err())
        });
    }
    tally.finish("descriptions")
}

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
