//! `isagen check`: the generator's checks, those that need the engines or the assembler, and the
//! proofs.

mod against;
mod back_end;
mod directives;
mod examples;
mod round_trips;
mod unused;

use std::path::PathBuf;

use anyhow::{Result, bail};
use isagen_prove::{Claim, Prover};
use isagen_runtime::Isa;

use crate::failure::{self, Rendered};
use crate::samples::Samples;
use crate::targets::{self, Choice};
use crate::{description, progress, prove};

#[derive(clap::Args)]
pub struct Args {
    /// The description
    #[arg(value_name = "FILE.isa")]
    file: PathBuf,
    /// A shell command that assembles standard input to standard output, to compare bytes and relocations with
    #[arg(long, value_name = "COMMAND")]
    against: Option<String>,
    /// A shell command that disassembles the bytes in hex on standard input, to compare text with
    #[arg(long, value_name = "COMMAND")]
    against_disasm: Option<String>,
    /// The CPU that those commands are for
    #[arg(long)]
    cpu: Option<String>,
    /// Changes to the CPU's features, such as +hvxv66,-cabac
    #[arg(long, allow_hyphen_values = true)]
    features: Vec<String>,
    /// Leaves out the selector's automata, and what they prove
    #[arg(long)]
    no_select: bool,
    /// Leaves out the proofs of rules
    #[arg(long)]
    no_prove: bool,
}

pub fn run(args: Args) -> Result<()> {
    let load = |_: &_| description::load(&args.file, !args.no_select);
    let mut description = progress::during("checking", load)?;
    targets::check_hook(&description)?;
    let mut report = std::mem::take(&mut description.warnings);
    let choice = Choice {
        isa: None,
        cpu: args.cpu,
        features: args.features,
    };
    let isa: Isa = choice.isa(&description)?;
    let samples = Samples::new(&description, isa);

    directives::check(&description, &mut report);
    back_end::check(&description, &mut report)?;
    examples::check(&description, &mut report);
    unused::check(&description, &mut report);
    let tried = round_trips::check(&description, &samples, &mut report);
    let mut summary = format!(
        "{}: {}, {}, {}",
        description.model.settings.name,
        count(description.model.forms.len(), "form"),
        count(description.model.examples.len(), "example"),
        count(tried, "round trip"),
    );
    if !args.no_prove {
        let model = &description.model;
        let proofs = prove::prove(Prover::new(model), &Claim::all(model));
        isagen_prove::report(model, &proofs, &mut report);
        let (rules, proved) = (
            prove::count(&proofs, None),
            prove::count(&proofs, Some("proved")),
        );
        if rules > 0 {
            summary += &format!(", {proved} of {} proved", count(rules, "rule"));
        }
    }
    let peer = |command| against::Peer {
        command,
        description: &description,
        isa,
    };
    if let Some(command) = args.against.as_deref().filter(|_| report.errors() == 0) {
        let lines = peer(command).assembles(&samples, &mut report)?;
        summary += &format!(", {} compared", count(lines, "line"));
    }
    if let Some(command) = args
        .against_disasm
        .as_deref()
        .filter(|_| report.errors() == 0)
    {
        let lines = peer(command).disassembles(&samples, &mut report)?;
        summary += &format!(", {} compared", count(lines, "listing"));
    }

    let messages = report.render(&description.sources, true);
    if report.errors() > 0 {
        bail!(Rendered(messages));
    }
    if !messages.is_empty() {
        failure::show(messages + "\n");
    }
    failure::show(summary);
    Ok(())
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
