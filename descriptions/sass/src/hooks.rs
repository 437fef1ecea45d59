//! What SASS adds to the assembler: control fields, warnings of hazards, and cubins.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use isagen_asm::{Arguments, Assembler, Error, Home, Hooks, Location, Object, Result};
use isagen_runtime::{FormId, Target};

use crate::WORD;
use crate::control::reader::Reader;
use crate::control::{self, UNKNOWN_FORM};
use crate::cubin::{self, Builder};

/// Starts the name of a symbol that marks a run of lines.
const RUN: &str = "\u{1}run ";

/// The assembler shows no more warnings than this.
const MOST_WARNINGS: usize = 50;

/// Lines whose words follow one another, and that all have a prefix or all have none.
struct Run {
    /// The positions of the lines in `forms` and `locations`.
    lines: Range<usize>,
    is_unstated: bool,
}

/// The assembler's hooks for a SASS description.
pub struct SassHooks<'t> {
    target: &'t dyn Target,
    /// Each line's form, which spares decoding its word, and its place in the source.
    forms: Vec<FormId>,
    locations: Vec<Location>,
    /// Each run has a symbol, which says where the layout has put it.
    runs: Vec<Run>,
    /// The section and the offset at which the last run would go on, and whether it is unstated.
    run_end: Option<(usize, u64, bool)>,
    warnings: Vec<Error>,
    builder: Builder<'t>,
}

impl<'t> SassHooks<'t> {
    /// Hooks for one file of `target`, which is [`Sass`](crate::Sass) or extends it.
    pub fn new(target: &'t dyn Target) -> Self {
        let (forms, locations, runs, warnings) = Default::default();
        Self {
            target,
            forms,
            locations,
            runs,
            run_end: None,
            warnings,
            builder: Builder::new(target),
        }
    }

    #[cold]
    fn start_run(&mut self, is_unstated: bool, asm: &mut Assembler) -> Result<()> {
        let symbol = asm.symbol(format!("{RUN}{}", self.runs.len()).as_bytes());
        let lines = self.forms.len()..self.forms.len();
        self.builder.has_begun = true;
        self.runs.push(Run { lines, is_unstated });
        asm.define(symbol)
    }

    /// For each section, its runs in order, each with its offset.
    fn placed_runs(&self, object: &Object) -> Vec<Vec<(usize, &Run)>> {
        let mut placed = vec![Vec::new(); object.sections.len()];
        for symbol in &object.symbols {
            let run = symbol.name.strip_prefix(RUN.as_bytes());
            let run = run.and_then(|run| str::from_utf8(run).ok()?.parse().ok());
            let run = run.and_then(|index: usize| self.runs.get(index));
            if let (Some(run), Home::Section(section)) = (run, symbol.home) {
                placed[section].push((symbol.value as usize, run));
            }
        }
        for runs in &mut placed {
            runs.sort_by_key(|it| it.0);
        }
        placed
    }

    /// Completes one section's control fields, and gives the warnings about those that were stated.
    /// Each run comes with the index of its first word.
    fn complete(&self, reader: &mut Reader, code: &mut [u8], runs: &[(usize, &Run)]) -> Vec<Error> {
        let line = |word: usize| {
            let (start, run) = runs[..runs.partition_point(|it| it.0 <= word)].last()?;
            let line = run.lines.start + (word - start);
            run.lines.contains(&line).then_some((line, run.is_unstated))
        };
        if runs.iter().any(|it| it.1.is_unstated) {
            control::assign_with(reader, code, &|word| line(word).is_some_and(|it| it.1));
        }
        if runs.iter().all(|it| it.1.is_unstated) {
            return Vec::new();
        }
        let forms = match runs {
            [(0, run)] => Cow::Borrowed(&self.forms[run.lines.clone()]),
            _ => (runs.iter()).fold(Cow::default(), |mut all: Cow<[FormId]>, (start, run)| {
                all.to_mut().resize(*start, UNKNOWN_FORM);
                all.to_mut().extend(&self.forms[run.lines.clone()]);
                all
            }),
        };
        let hazards = control::hazards_with(reader, code, &forms);
        let warning = |hazard: &control::Hazard| {
            let lines = [hazard.word, hazard.cause].map(|word| Some(self.locations[line(word)?.0]));
            Error::new(hazard.describe(&reader.isa)).at_each(lines.into_iter().flatten())
        };
        hazards.iter().take(MOST_WARNINGS).map(warning).collect()
    }
}

impl Hooks for SassHooks<'_> {
    fn directive(
        &mut self,
        name: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<bool> {
        self.builder.directive(name, args, asm)
    }

    #[inline]
    fn instruction(&mut self, text: &[u8], form: FormId, asm: &mut Assembler) -> Result<()> {
        let (is_unstated, (section, offset)) = (!text.starts_with(b"["), asm.position());
        if self.run_end != Some((section.index(), offset, is_unstated)) {
            self.start_run(is_unstated, asm)?;
        }
        self.run_end = Some((section.index(), offset + WORD as u64, is_unstated));
        self.forms.push(form);
        self.locations.push(asm.location());
        if let Some(run) = self.runs.last_mut() {
            run.lines.end += 1;
        }
        Ok(())
    }

    fn end(&mut self, asm: &mut Assembler) -> Result<()> {
        crate::check_roles(self.target).map_err(Error::new)?;
        self.builder.end(asm)
    }

    fn finish(&mut self, object: &mut Object) -> Result<()> {
        let Some(isa) = self.builder.isa else {
            return Ok(());
        };
        let (mut reader, mut warnings) = (Reader::new(isa), Vec::new());
        let placed = self.placed_runs(object);
        for (section, mut runs) in object.sections.iter_mut().zip(placed) {
            // Data before the code may have put all of it out of line.
            let skew = runs.first().map_or(0, |it| it.0 % WORD);
            if let Some((offset, run)) = runs.iter().find(|it| it.0 % WORD != skew) {
                let message =
                    format!("this instruction is at {offset:#x}, out of line with those before it");
                return Err(Error::new(message).at(self.locations[run.lines.start]));
            }
            runs.iter_mut().for_each(|it| it.0 /= WORD);
            if let Some(code) = section.data.get_mut(skew..) {
                warnings.extend(self.complete(&mut reader, code, &runs));
                warnings.truncate(MOST_WARNINGS);
            }
        }
        (self.warnings, self.forms, self.locations) = (warnings, Vec::new(), Vec::new());
        Ok(())
    }

    fn warnings(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.warnings)
    }

    fn container(&mut self, object: &Object) -> Option<Result<Vec<u8>>> {
        Some(self.builder.cubin(object))
    }

    fn advice(&self, file: &[u8]) -> Option<String> {
        let advice = "this is a fat binary; extract its cubins with `cuobjdump -xelf all FILE`";
        cubin::is_fat(file).then(|| advice.to_owned())
    }

    fn source(&self, file: &[u8], out: &mut dyn io::Write) -> Option<Result<()>> {
        cubin::is_cubin(file).then(|| cubin::write_source(self.target, file, out))
    }
}
