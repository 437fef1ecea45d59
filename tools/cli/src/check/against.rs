//! Compares the samples' bytes with those of an outside assembler.
//!
//! All lines go to the command at once. Only a batch that differs is halved, so agreement costs one
//! process, and the command needs no way to mark where a line's bytes end.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use isagen_asm::{Image, hex};
use isagen_gen::Description;
use isagen_gen::syntax::diagnostic::Report;
use isagen_runtime::{FormId, Isa, SpaceId};

use crate::progress;
use crate::samples::Samples;
use crate::workbench::{assemble, needs_linker, spaced_hex};

/// The comparison stops after this many forms have differed.
const MAX_FAILURES: usize = 50;

/// Reports the first line of each form that differs, and gives the number of lines.
pub fn check(
    command: &str,
    description: &Description,
    isa: Isa,
    samples: &Samples,
    report: &mut Report,
) -> Result<usize> {
    if let Err(complaint) = run(command, "")? {
        bail!("`{command}` fails even with no input: {complaint}");
    }
    progress::during("comparing", |bar| {
        let lines = lines(description, isa, samples);
        ensure!(!lines.is_empty(), "no form can stand alone on this CPU");
        bar.set_length(lines.len() as u64);
        let mut comparison = Comparison {
            command,
            isa,
            bar,
            failures: Vec::new(),
        };
        comparison.compare(&lines)?;
        for (position, (id, difference)) in comparison.failures.into_iter().enumerate() {
            let form = description.model.form(id);
            let mut message = format!("the other assembler disagrees on `{}`", form.name);
            if position + 1 == MAX_FAILURES {
                message += &format!("; the comparison stops at {MAX_FAILURES} forms");
            }
            report.error(form.place, message).hint(difference);
        }
        Ok(lines.len())
    })
}

/// The text of each sample that assembles by itself on this CPU, and whose bytes need no linker.
fn lines(description: &Description, isa: Isa, samples: &Samples) -> Vec<(FormId, String)> {
    let forms = description.model.forms();
    let alone = forms.filter(|(_, form)| form.space == SpaceId::MAIN);
    let typical = alone.filter_map(|(id, _)| samples.typical(id));
    let enabled = typical.filter(|sample| sample.isa.cpu() == isa.cpu());
    let all = enabled.flat_map(|sample| samples.boundaries(sample));
    let lines = all.map(|sample| (sample.inst.form, sample.text()));
    lines
        .filter(|it| assemble(isa, &it.1, 0).is_ok() && !needs_linker(isa, &it.1))
        .collect()
}

struct Comparison<'a> {
    command: &'a str,
    isa: Isa<'a>,
    bar: &'a ProgressBar,
    failures: Vec<(FormId, String)>,
}

impl Comparison<'_> {
    /// Compares `all` lines, but for any first ones of the form that failed last.
    fn compare(&mut self, all: &[(FormId, String)]) -> Result<()> {
        let failed = self.failures.last().map(|(form, _)| *form);
        let skipped = all.iter().take_while(|it| Some(it.0) == failed).count();
        self.bar.inc(skipped as u64);
        let lines = &all[skipped..];
        if lines.is_empty() || self.failures.len() == MAX_FAILURES {
            return Ok(());
        }
        match (self.difference(lines)?, lines) {
            (None, _) => {}
            (Some(difference), [(form, line)]) => {
                self.failures
                    .push((*form, format!("`{line}` {difference}")));
            }
            (Some(_), _) => {
                let (first, second) = lines.split_at(lines.len() / 2);
                return self.compare(first).and_then(|()| self.compare(second));
            }
        }
        self.bar.inc(lines.len() as u64);
        Ok(())
    }

    /// How the two assemblers differ on `lines`, if they do.
    fn difference(&self, lines: &[(FormId, String)]) -> Result<Option<String>> {
        let text: String = lines.iter().flat_map(|it| [&it.1, "\n"]).collect();
        // A branch to an address near 0 may not reach from further down.
        let ours = match assemble(self.isa, &text, 0) {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Some(format!("does not assemble here: {error}"))),
        };
        let theirs = match run(self.command, &text)? {
            Ok(output) if output == ours => return Ok(None),
            Ok(output) => match code(output) {
                bytes if bytes == ours => return Ok(None),
                bytes if bytes.is_empty() => "nothing there".to_owned(),
                bytes => format!("`{}` there", spaced_hex(&bytes[..bytes.len().min(64)])),
            },
            Err(complaint) => format!("refused there: {complaint}"),
        };
        let ours = spaced_hex(&ours);
        Ok(Some(format!("is `{ours}` here, and {theirs}")))
    }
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

/// The code in an ELF file, in a listing with `encoding: [...]` comments, in hex, or else raw.
fn code(output: Vec<u8>) -> Vec<u8> {
    if let Ok(image) = Image::parse(&output) {
        let text = image.sections.iter().find(|it| it.header.name == b".text");
        return text.map_or(Vec::new(), |section| section.bytes.to_vec());
    }
    let text = String::from_utf8_lossy(&output);
    let lists = text.lines().filter_map(|it| it.split_once("encoding: ["));
    let lists: String = lists.map(|(_, list)| list).collect();
    match lists.is_empty() {
        true => hex::read(&output).unwrap_or(output),
        false => hex::read(lists.as_bytes()).unwrap_or(output),
    }
}
