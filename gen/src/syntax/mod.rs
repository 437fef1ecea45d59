//! Text to syntax tree: reads a file and what it includes.

pub mod diagnostic;
mod errors;
mod expression;
mod items;
mod members;
pub mod rules;
mod shipped;
pub mod source;
pub mod tree;

use std::path::{Path, PathBuf};

use pest::Parser;
use rustc_hash::FxHashSet;

use crate::syntax::diagnostic::Report;
use crate::syntax::source::{File, Location, Place, Shipped, Sources};
use tree::{Definitions, Include, Name};

pub(crate) use grammar::Grammar;
pub use grammar::Rule;

#[allow(missing_docs, reason = "pest generates the rules")]
mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "syntax/grammar.pest"]
    #[grammar = "syntax/rules.pest"]
    pub struct Grammar;
}

/// How deep groups, operand definitions, bindings, brackets and includes may nest.
pub const MAX_NESTING: usize = 64;

/// How to read a description.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Messages show paths relative to this folder.
    pub base: &'a Path,
    /// Finds the description that `include <name>` names. By default, those that isagen ships.
    pub shipped: &'a dyn Fn(&str) -> Option<Shipped>,
    /// Whether to build the selector's automata.
    pub select: bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            base: Path::new(""),
            shipped: &shipped::find,
            select: false,
        }
    }
}

pub(crate) type Pair<'i> = pest::iterators::Pair<'i, Rule>;

/// Builds the syntax tree of one file from pest's pairs.
pub(crate) struct Builder<'a> {
    pub file: u32,
    pub text: &'a str,
    pub report: &'a mut Report,
    pub definitions: &'a mut Definitions,
    pub includes: Vec<Include>,
}

impl Builder<'_> {
    pub fn place(&self, pair: &Pair<'_>) -> Place {
        let start = pair.as_span().start();
        self.between(start, start + pair.as_str().trim_end().len())
    }

    pub fn between(&self, start: usize, end: usize) -> Place {
        Place {
            file: self.file,
            start: start as u32,
            end: end as u32,
        }
    }

    pub fn name(&self, pair: &Pair<'_>) -> Name {
        Name::new(pair.as_str(), self.place(pair))
    }

    /// The names among the children of `pair`.
    pub fn names(&self, pair: Pair<'_>) -> Vec<Name> {
        let names = pair
            .into_inner()
            .filter(|child| child.as_rule() == Rule::name);
        names.map(|name| self.name(&name)).collect()
    }
}

/// Parses one file's text into `definitions`, and gives its includes.
pub fn parse(
    file: u32,
    text: &str,
    definitions: &mut Definitions,
    report: &mut Report,
) -> Vec<Include> {
    let mut builder = Builder {
        file,
        text,
        report,
        definitions,
        includes: Vec::new(),
    };
    if builder.check_nesting() {
        match Grammar::parse(Rule::file, text) {
            Ok(pairs) => builder.items(pairs.flat_map(Pair::into_inner)),
            Err(error) => builder.syntax_error(0, &error),
        }
    }
    builder.includes
}

/// Each grammar rule that matches in `text`, with the bytes that it spans, outermost first.
pub fn outline(text: &str) -> impl Iterator<Item = (Rule, std::ops::Range<usize>)> {
    let pairs = Grammar::parse(Rule::file, text).into_iter();
    pairs
        .flat_map(|pairs| pairs.flatten())
        .map(|pair| (pair.as_rule(), pair.as_span().start()..pair.as_span().end()))
}

/// Reads the file at `path`, whose text may be given, and everything that it includes. There are
/// definitions only if every file could be read and parsed.
pub(crate) fn read(
    path: &Path,
    text: Option<String>,
    options: &Options<'_>,
    report: &mut Report,
) -> (Sources, Option<Definitions>) {
    let mut reader = Reader {
        options,
        report,
        sources: Sources::default(),
        definitions: Definitions::default(),
        seen: FxHashSet::default(),
        open: Vec::new(),
        cycles: 0,
    };
    let (path, shipped) = (path.to_owned(), None);
    reader.file(Location { path, shipped }, text, None);
    let is_whole = reader.report.errors() == reader.cycles;
    (reader.sources, is_whole.then_some(reader.definitions))
}

struct Reader<'a> {
    options: &'a Options<'a>,
    report: &'a mut Report,
    sources: Sources,
    definitions: Definitions,
    seen: FxHashSet<PathBuf>,
    /// The files whose includes are being read, and what messages call them.
    open: Vec<(PathBuf, String)>,
    /// How many errors are include cycles, which lose no definition.
    cycles: usize,
}

impl Reader<'_> {
    fn file(&mut self, location: Location, text: Option<String>, from: Option<Place>) {
        let (identity, shown) = (location.identity(), location.shown(self.options.base));
        if let Some(first) = self.open.iter().position(|(open, _)| *open == identity) {
            let chain = Vec::from_iter(self.open[first..].iter().map(|(_, name)| name.as_str()));
            let message = format!("a file includes itself: {} -> {shown}", chain.join(" -> "));
            let hint = "remove this `include`: every file sees all definitions, in any order";
            self.report.add(true, from, message).hint(hint);
            self.cycles += 1;
            return;
        }
        if self.open.len() == MAX_NESTING {
            let message = format!("includes nest more than {MAX_NESTING} deep");
            let hint = "include the files side by side";
            self.report.add(true, from, message).hint(hint);
            return;
        }
        if !self.seen.insert(identity.clone()) {
            return;
        }
        let text = match text.map_or_else(|| location.read(), Ok) {
            Ok(text) => text.trim_start_matches('\u{feff}').to_owned(),
            Err(error) => {
                let message = format!("cannot read {shown}: {error}");
                let error = self.report.add(true, from, message);
                if from.is_some() {
                    error.hint("the path is relative to the file that has the `include`");
                }
                return;
            }
        };
        let index = self.sources.files.len() as u32;
        let includes = parse(index, &text, &mut self.definitions, self.report);
        self.sources.files.push(File {
            location: location.clone(),
            shown: shown.clone(),
            text,
        });
        self.open.push((identity, shown));
        for include in includes {
            if let Some(location) = self.locate(&location, &include) {
                self.file(location, None, Some(include.name.place));
            }
        }
        self.open.pop();
    }

    fn locate(&mut self, from: &Location, include: &Include) -> Option<Location> {
        let Name { text: name, place } = &include.name;
        if !include.shipped {
            return Some(from.sibling(name));
        }
        let own = (name == "prelude").then_some(Shipped::Embedded(PRELUDE));
        let Some(files) = own.or_else(|| (self.options.shipped)(name)) else {
            let message = format!("no description named `{name}` is at hand");
            let hint = "a file of your own is included as `include \"file.isa\"`";
            return self.report.refuse(*place, message, hint);
        };
        Some(Location {
            path: format!("{name}.isa").into(),
            shipped: Some((name.clone(), files)),
        })
    }
}

/// The files that `include <prelude>` brings, which the generator itself ships.
const PRELUDE: &[(&str, &str)] = &[
    ("prelude.isa", include_str!("prelude.isa")),
    ("meanings.isa", include_str!("meanings.isa")),
];
