//! Tells which rule covered which line of a function.

use crate::compiler::{Compiler, Module};
use crate::error::{Error, Fault};
use crate::pipeline::Format;
use isagen_runtime::select::Rule;
use std::fmt;

/// A line of IR, and the rules whose patterns start at it, each with its cost.
#[derive(Clone, Debug)]
pub struct Covered<'t> {
    /// The line's number, from 1.
    pub line: usize,
    /// The line's text.
    pub text: String,
    /// The rules; none if the line is inside another line's pattern, is unused, or needs no
    /// instruction.
    pub rules: Vec<(Rule<'t>, u32)>,
}

/// How a function was selected.
#[derive(Clone, Debug)]
pub struct Explanation<'t> {
    /// The function's name.
    pub name: String,
    /// The function's header and instructions, in the order of the text.
    pub lines: Vec<Covered<'t>>,
}

impl<'t> Compiler<'t> {
    /// Explains the function with this name, or every function.
    pub fn explain(
        &mut self,
        source: &[u8],
        name: Option<&str>,
    ) -> Result<Vec<Explanation<'t>>, Error> {
        self.explain_module(self.read(source)?, name)
    }

    /// [`Self::explain`] for a module that has been [read](Self::read).
    pub fn explain_module(
        &mut self,
        module: Module,
        name: Option<&str>,
    ) -> Result<Vec<Explanation<'t>>, Error> {
        let source = module.source;
        self.explanations(module, name)
            .map_err(|fault| fault.locate(source))
    }

    fn explanations(
        &mut self,
        module: Module,
        name: Option<&str>,
    ) -> Result<Vec<Explanation<'t>>, Fault> {
        let source = module.source;
        let (mut work, mut stages) = self.start(module, Format::Assembly)?;
        let (selector, mut explanations) = (work.target.operators.selector(), Vec::new());
        let (mut line, mut counted) = (1, 0);
        for id in std::mem::take(&mut work.reader.defined) {
            let own_name =
                String::from_utf8_lossy(&work.reader.module.global(id).name).into_owned();
            if name.is_some_and(|name| name != own_name) {
                continue;
            }
            let flow = stages.read(&mut work, id)?;
            work.space.scratch.covers = Some(Vec::new());
            stages.select(&mut work, &flow)?;
            let mut covers = work.space.scratch.covers.take().unwrap_or_default();
            covers.sort_by_key(|cover| cover.at);
            let (mut covers, mut lines) = (covers.into_iter().peekable(), Vec::new());
            // The instructions of an inlined routine all stand at the line that it replaces.
            let mut places = Vec::from_iter(work.function.insts.iter().map(|it| it.at as usize));
            places.push(work.global().at);
            places.sort_unstable();
            places.dedup();
            for at in places {
                line += memchr::memchr_iter(b'\n', &source[counted..at]).count();
                counted = at;
                let mut rest = source[at..].split(|&byte| byte == b'\n');
                let text = rest.next().unwrap_or_default();
                let own = std::iter::from_fn(|| covers.next_if(|cover| cover.at as usize <= at));
                let rules = own.map(|it| (selector.rule(it.rule), it.cost)).collect();
                lines.push(Covered {
                    line,
                    text: String::from_utf8_lossy(text.trim_ascii_end()).into(),
                    rules,
                });
            }
            explanations.push(Explanation {
                name: own_name,
                lines,
            });
        }
        if let (Some(name), []) = (name, &explanations[..]) {
            let message = format!("the module defines no function @{name}");
            return Err(Fault::new(0, message));
        }
        Ok(explanations)
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut total = 0;
        for Covered { line, text, rules } in &self.lines {
            writeln!(f, "{line:>5}  {text}")?;
            for (rule, cost) in rules {
                let Rule {
                    text, file, line, ..
                } = rule;
                writeln!(f, "{:11}{text}  ({file}:{line}, cost {cost})", "")?;
                total += u64::from(*cost);
            }
        }
        writeln!(f, "@{} costs {total}", self.name)
    }
}
