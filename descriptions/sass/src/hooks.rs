//! What SASS adds to the assembler: safe control fields, and cubins.

use std::io;

use isagen_asm::{Arguments, Assembler, Error, Home, Hooks, Object, Result};
use isagen_runtime::{Inst, Target};

use crate::control::Control;
use crate::cubin::{self, Builder};
use crate::{WORD, decode};

/// Starts the name of a symbol that marks a run of lines without a prefix.
const RUN: &str = "\u{1}unstated ";

/// The assembler's hooks for a SASS description.
pub struct SassHooks<'t> {
    target: &'t dyn Target,
    control: Option<Control<'t>>,
    /// How many lines each run has. Its symbol says where layout has put it.
    runs: Vec<usize>,
    /// The section and the offset at which the last run would go on.
    run_end: Option<(usize, u64)>,
    builder: Builder<'t>,
}

impl<'t> SassHooks<'t> {
    /// Hooks for one file of `target`, which is [`Sass`](crate::Sass) or extends it.
    pub fn new(target: &'t dyn Target) -> Self {
        Self {
            target,
            control: None,
            runs: Vec::new(),
            run_end: None,
            builder: Builder::new(target),
        }
    }

    fn control(&mut self, asm: &Assembler) -> Result<Control<'t>> {
        let control = self
            .control
            .or_else(|| Control::new(cubin::isa(self.target, asm)));
        self.control = control;
        control.ok_or_else(|| Error::new("the description lacks the attributes of SASS"))
    }
}

impl Hooks for SassHooks<'_> {
    fn directive(
        &mut self,
        name: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<bool> {
        // The directive may choose another CPU.
        self.control = None;
        self.builder.directive(name, args, asm)
    }

    fn instruction(&mut self, _: &[u8], inst: &mut Inst, asm: &mut Assembler) -> Result<()> {
        if !Control::is_unstated(inst) {
            return Ok(());
        }
        self.control(asm)?.make_safe(inst);
        let (section, offset) = asm.position();
        match self.runs.last_mut() {
            Some(count) if self.run_end == Some((section.index(), offset)) => *count += 1,
            _ => {
                let symbol = asm.symbol(format!("{RUN}{}", self.runs.len()).as_bytes());
                asm.define(symbol)?;
                self.runs.push(1);
            }
        }
        self.run_end = Some((section.index(), offset + WORD as u64));
        Ok(())
    }

    fn end(&mut self, asm: &mut Assembler) -> Result<()> {
        self.control(asm)?;
        self.builder.end(asm)
    }

    fn finish(&mut self, object: &mut Object) -> Result<()> {
        let mut starts = vec![Vec::new(); object.sections.len()];
        for symbol in &object.symbols {
            let run = symbol.name.strip_prefix(RUN.as_bytes());
            let run = run.and_then(|run| str::from_utf8(run).ok()?.parse::<usize>().ok());
            if let (Some(run), Home::Section(section)) = (run, symbol.home) {
                starts[section].push((symbol.value as usize / WORD, self.runs[run]));
            }
        }
        let (Some(control), Some(isa)) = (self.control, self.builder.isa()) else {
            return Ok(());
        };
        for (section, starts) in object.sections.iter_mut().zip(starts) {
            let words = section.data.len() / WORD;
            if starts.is_empty() || starts.iter().map(|run| run.1).sum::<usize>() == words {
                continue;
            }
            let mut unstated = vec![false; words];
            let is_line = |index: &usize| {
                decode(&isa, &section.data, index * WORD).is_some_and(|it| control.waits_fully(&it))
            };
            for (start, count) in starts {
                (start..words)
                    .filter(is_line)
                    .take(count)
                    .for_each(|index| unstated[index] = true);
            }
            control.mend(&mut section.data, &unstated);
        }
        Ok(())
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
