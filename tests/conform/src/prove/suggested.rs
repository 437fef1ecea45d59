//! With a target's integer rules taken out, `isagen suggest` writes ones that serve as well.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use isagen_harness::backend::{Workload, text_size};
use isagen_harness::corpus::Program;
use isagen_harness::cross::Target;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{isagen, scratch};
use isagen_harness::{command, rules};

use crate::Options;

/// The most code that the suggested rules may give, as a multiple of what the shipped ones give.
const MAX_GROWTH: f64 = 1.1;

const TARGETS: [Target; 3] = [Target::Riscv64, Target::HexagonMusl, Target::Aarch64];

pub fn check(options: &Options) -> Result<String> {
    let (mut tally, mut summaries) = (Tally::default(), Vec::new());
    for target in TARGETS.into_iter().take(options.count(1, TARGETS.len())) {
        let (description, removed) = rules::without_integer_rules(target.isa())?;
        let mut check = command!(isagen()?, "check", description);
        let is_refused = command!(isagen()?, "check", description, "--no-prove")
            .output_or_refusal(b"")?
            .is_none();
        ensure!(is_refused, "every tree still has a cover");
        let suggested = command!(isagen()?, "suggest", "--isa", description).text()?;
        command!(isagen()?, "fmt", "--check", "-").pipe(suggested.as_bytes())?;
        fs::write(
            &description,
            fs::read_to_string(&description)? + "\n" + &suggested,
        )?;
        check.run()?;

        let mut ratios = Vec::new();
        for program in Program::ALL
            .into_iter()
            .take(options.count(1, Program::ALL.len()))
        {
            let (what, (is_same, ratio)) =
                (program.name(), compare(program, target, &description)?);
            tally.case(is_same && ratio <= MAX_GROWTH, || match is_same {
                true => format!("{what} on {} has {ratio:.3} times the code", target.name()),
                false => format!("{what} on {} prints something else", target.name()),
            });
            ratios.push(format!("{what} {ratio:.3}"));
        }
        let written = suggested
            .lines()
            .filter(|it| it.starts_with("select"))
            .count();
        let (isa, ratios) = (target.isa(), ratios.join(", "));
        summaries.push(format!(
            "{isa} gets {written} rules for {removed}, and sizes of {ratios}"
        ));
    }
    Ok(format!(
        "{}; {}",
        tally.finish("programs")?,
        summaries.join("; ")
    ))
}

/// Whether `program`, compiled with `description`, prints what it does with llc's code; and the
/// size of its code as a multiple of what the shipped rules give.
fn compare(program: Program, target: Target, description: &Path) -> Result<(bool, f64)> {
    let (workload, folder) = (
        Workload::new(program, target, &[])?,
        scratch("suggested-code")?,
    );
    let shipped = text_size(&workload.ours(isagen()?, &folder)?)?;
    let objects = workload.ours_with(isagen()?, description, &folder)?;
    let run = |objects: &[_]| workload.link(objects, &folder.join("program"), &[])?.text();
    let (ours, theirs) = (run(&objects).ok(), run(&workload.theirs("-O2")?)?);
    Ok((ours == Some(theirs), text_size(&objects)? / shipped))
}
