//! Compares the samples with an outside assembler or disassembler.
//!
//! All lines go to the command at once. Only a batch that differs is halved, so agreement costs one
//! process, and the command needs no way to mark where a line's bytes end.

mod bytes;
mod objects;
mod text;

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use isagen_asm::Image;
use isagen_gen::Description;
use isagen_gen::syntax::diagnostic::Report;
use isagen_runtime::{FormId, Isa, SpaceId};

use crate::progress;
use crate::samples::{Sample, Samples};
use crate::workbench::{assemble, needs_linker};

/// A comparison stops after this many forms have differed.
const MAX_FAILURES: usize = 50;

/// A line of assembly, and the form that it is an instance of.
type Line = (FormId, String);

/// Tells how a command differs from isagen on some lines, if it does.
type Difference = fn(&Peer, &[Line]) -> Result<Option<String>>;

/// An outside tool, and the target and CPU that it is for.
pub struct Peer<'a> {
    pub command: &'a str,
    pub description: &'a Description,
    pub isa: Isa<'a>,
}

impl Peer<'_> {
    /// Compares the bytes of the samples with an assembler's, and if that writes ELF files, their
    /// relocations too. Gives the number of lines.
    pub fn assembles(&self, samples: &Samples, report: &mut Report) -> Result<usize> {
        let writes_objects = Image::parse(&self.on_no_input()?).is_ok();
        let lines = self.lines(samples)?;
        let mut count = self.compare(("assembler", bytes::difference), &lines, report)?;
        if writes_objects && report.errors() == 0 {
            let lines = objects::lines(self, self.typical(samples));
            count += self.compare(("assembler", objects::difference), &lines, report)?;
        }
        Ok(count)
    }

    /// Compares the text of the samples' bytes with a disassembler's, and gives the number of lines.
    pub fn disassembles(&self, samples: &Samples, report: &mut Report) -> Result<usize> {
        self.on_no_input()?;
        self.compare(
            ("disassembler", text::difference),
            &self.lines(samples)?,
            report,
        )
    }

    fn on_no_input(&self) -> Result<Vec<u8>> {
        match run(self.command, "")? {
            Ok(output) => Ok(output),
            Err(complaint) => bail!("`{}` fails even with no input: {complaint}", self.command),
        }
    }

    /// An instance of each form that stands alone on this CPU.
    fn typical<'s>(&self, samples: &'s Samples) -> impl Iterator<Item = Sample<'s>> {
        let forms = self.description.model.forms();
        let alone = forms.filter(|(_, form)| form.space == SpaceId::MAIN);
        let typical = alone.filter_map(|(id, _)| samples.typical(id));
        typical.filter(|sample| sample.isa.cpu() == self.isa.cpu())
    }

    /// The text of each sample that assembles by itself, and whose bytes need no linker.
    fn lines(&self, samples: &Samples) -> Result<Vec<Line>> {
        let all = self.typical(samples).flat_map(|it| samples.boundaries(it));
        let mut lines = Vec::from_iter(all.map(|sample| (sample.inst.form, sample.text())));
        lines.retain(|it| assemble(self.isa, &it.1, 0).is_ok() && !needs_linker(self.isa, &it.1));
        ensure!(!lines.is_empty(), "no form can stand alone on this CPU");
        Ok(lines)
    }

    /// Reports the first of `lines` of each form on which this `tool` differs, and counts them all.
    fn compare(
        &self,
        (tool, difference): (&str, Difference),
        lines: &[Line],
        report: &mut Report,
    ) -> Result<usize> {
        let mut failures = Vec::new();
        progress::during("comparing", |bar| {
            bar.set_length(lines.len() as u64);
            self.search(difference, lines, bar, &mut failures)
        })?;
        for (position, (id, difference)) in failures.into_iter().enumerate() {
            let form = self.description.model.form(id);
            let mut message = format!("the other {tool} disagrees on `{}`", form.name);
            if position + 1 == MAX_FAILURES {
                message += &format!("; the comparison stops at {MAX_FAILURES} forms");
            }
            report.error(form.place, message).hint(difference);
        }
        Ok(lines.len())
    }

    /// Adds to `failures` those of `all` lines, but for any first ones of the form that failed last.
    fn search(
        &self,
        difference: Difference,
        all: &[Line],
        bar: &ProgressBar,
        failures: &mut Vec<(FormId, String)>,
    ) -> Result<()> {
        let failed = failures.last().map(|(form, _)| *form);
        let skipped = all.iter().take_while(|it| Some(it.0) == failed).count();
        bar.inc(skipped as u64);
        let lines = &all[skipped..];
        if lines.is_empty() || failures.len() == MAX_FAILURES {
            return Ok(());
        }
        match (difference(self, lines)?, lines) {
            (None, _) => {}
            (Some(how), [(form, line)]) => failures.push((*form, format!("`{line}` {how}"))),
            (Some(_), _) => {
                let (first, second) = lines.split_at(lines.len() / 2);
                self.search(difference, first, bar, failures)?;
                return self.search(difference, second, bar, failures);
            }
        }
        bar.inc(lines.len() as u64);
        Ok(())
    }
}

/// `lines` as one text.
fn source(lines: &[Line]) -> String {
    lines.iter().flat_map(|it| [&it.1, "\n"]).collect()
}

/// What `command` writes for the input `text`, or its complaint if it fails.
fn run(command: &str, text: &str) -> Result<Result<Vec<u8>, String>> {
    let mut input = tempfile::tempfile().context("cannot make a temporary file")?;
    input.write_all(text.as_bytes())?;
    input.rewind()?;
    let (shell, flag) = match cfg!(windows) {
        true => ("cmd", "/C"),
        false => ("sh", "-c"),
    };
    let mut process = Command::new(shell);
    let output = process.args([flag, command]).stdin(input).output();
    let output = output.with_context(|| format!("cannot run {shell}"))?;
    if output.status.success() {
        return Ok(Ok(output.stdout));
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    let first = errors
        .lines()
        .find(|line| line.to_lowercase().contains("error"));
    let first = first.or(errors.lines().next()).map(str::to_owned);
    Ok(Err(first.unwrap_or_else(|| output.status.to_string())))
}
