//! What the last release shipped still works. It is read from the git history.

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use crate::Options;

pub const CHECKS: &[crate::Check] = &[("descriptions", descriptions)];

/// The last release, whose descriptions have to keep working.
const RELEASE: &str = "1c3cbb7";

/// The descriptions of the release pass today's `isagen check`.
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
        let checked = command!(workspace::isagen()?, "check", file).run();
        tally.case(checked.is_ok(), || {
            format!("{}: {checked:?}", file.display())
        });
    }
    tally.finish("descriptions")
}
