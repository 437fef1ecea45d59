//! The example descriptions of the MSP430, MIPS and Thumb, against LLVM.

mod forms;
mod listings;
mod mips;
mod msp430;
mod programs;
mod thumb;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use fastrand::Rng;
use isagen_gen::Description;
use isagen_harness::process::Run;
use isagen_harness::{command, workspace};
use isagen_runtime::Isa;

use crate::Options;

pub const CHECKS: &[crate::Check] = &[
    ("forms", |options| on_each(options, forms::check)),
    ("words", |options| on_each(options, listings::check)),
    ("programs", |options| on_each(options, programs::check)),
];

/// Code is compared in slots of this many bytes, each with one instruction at its start.
const SLOT: usize = 8;

/// The bytes of one slot.
type Slot = [u8; SLOT];

/// An example description, and how LLVM is to be compared with it.
struct Machine {
    /// The description's name.
    name: &'static str,
    triple: &'static str,
    cpu: &'static str,
    /// What a file of assembly starts with.
    prologue: &'static str,
    /// Makes the random word with this index.
    word: fn(usize, &mut Rng) -> Slot,
    /// Rewrites the text that isagen lists at this address as LLVM would spell it.
    spelled: fn(String, &Listed) -> String,
    /// Whether llvm-objdump cannot be given this word.
    crashes_llvm: fn(&Slot) -> bool,
    /// Whether LLVM is known to list this word otherwise, as this text.
    lists_otherwise: fn(&Listed, &str) -> bool,
    /// Whether LLVM is known to refuse this line, or to encode it otherwise.
    assembles_otherwise: fn(&str) -> bool,
    /// What clang needs to compile for the machine with no library.
    compiler_flags: &'static [&'static str],
    /// Assembly that calls `main`, and ends the run with its result.
    start: &'static str,
}

/// A slot as isagen lists it.
struct Listed {
    address: usize,
    slot: Slot,
    /// The instruction's length and text, if the slot starts with one.
    instruction: Option<(usize, String)>,
}

impl Machine {
    fn path(&self) -> PathBuf {
        workspace::root().join(format!("examples/{}.isa", self.name))
    }

    fn description(&self) -> Result<Description> {
        Ok(Description::load(self.path(), &Default::default())?)
    }

    fn isagen(&self, subcommand: &str) -> Result<Command> {
        let isagen = workspace::isagen()?;
        Ok(command!(isagen, subcommand, "--isa", self.path()))
    }

    /// Writes isagen's object of `source` to `ours`, and llvm-mc's to `theirs`.
    fn assemble_with_both(&self, source: &Path, ours: &Path, theirs: &Path) -> Result<()> {
        self.isagen("asm")?.arg(source).arg("-o").arg(ours).run()?;
        self.llvm_mc().arg(source).arg("-o").arg(theirs).run()
    }

    /// An LLVM `tool` that takes a triple and a CPU.
    fn llvm(&self, tool: &str) -> Command {
        let (triple, cpu) = (self.triple, self.cpu);
        command!(tool, format!("--triple={triple}"), format!("--mcpu={cpu}"))
    }

    /// llvm-mc, as it writes an object.
    fn llvm_mc(&self) -> Command {
        let mut llvm = self.llvm("llvm-mc-22");
        llvm.arg("-filetype=obj");
        llvm
    }
}

fn default_cpu(description: &Description) -> Result<Isa<'_, Description>> {
    Isa::new(description, "").map_err(|error| anyhow!("{error}"))
}

/// Runs `check` on each machine, and joins what they say.
fn on_each(options: &Options, check: fn(&Machine, &Options) -> Result<String>) -> Result<String> {
    let mut summaries = Vec::new();
    let mut has_failed = false;
    for machine in [&msp430::MACHINE, &mips::MACHINE, &thumb::MACHINE] {
        let result = check(machine, options).context(machine.name);
        has_failed |= result.is_err();
        summaries.push(match result {
            Ok(summary) => format!("{}: {summary}", machine.name),
            Err(error) => format!("{error:#}\n"),
        });
    }
    ensure!(!has_failed, "{}", summaries.join("; "));
    Ok(summaries.join("; "))
}
