//! Turns the description of an instruction set into checked tables.
//!
//! Text becomes a [syntax tree](syntax), is resolved to a [model], which is checked and turned into
//! [tables](plan). A [`Description`] runs those as a [`isagen_runtime::Target`], or writes them as
//! [Rust](emit).
//!
//! ```toml
//! [dependencies]
//! isagen-gen = "0.1"
//! isagen-runtime = "0.1"
//! ```
//!
//! ```
//! use isagen_gen::{Description, Options};
//! use isagen_runtime::Isa;
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let text = r#"
//!         isa toy { word = 8 }
//!         registers R: 8 = r0..r3
//!         inst INC { syntax "inc {inout x: R}", bits 1010 00xx }
//!     "#;
//!     let toy = Description::parse("toy.isa", text, &Options::default())?;
//!     // Errors borrow the description's names, so it has to outlive `main` for `?`.
//!     let toy = &*Box::leak(Box::new(toy));
//!     let isa = Isa::new(toy, "")?;
//!     let inc = isa.parse("inc r2")?;
//!     assert_eq!(*isa.encode_alone(&inc, 0)?, [0b1010_0010]);
//!     Ok(())
//! }
//! ```

mod check;
pub mod emit;
pub mod model;
pub mod plan;
mod resolve;
pub mod sample;
pub mod syntax;

/// The selection rules, their automata, and trees to test them with.
pub mod select {
    pub use crate::check::select::Profile;
    pub use crate::model::select::*;
    pub use crate::sample::trees::{Edge, Sampler};
}

use std::fmt;
use std::path::{Path, PathBuf};

pub use check::{Precedence, Reach};
use model::logic::Undecided;
pub use plan::Description;
use syntax::diagnostic::Report;
use syntax::source::Sources;
pub use syntax::{MAX_NESTING, Options};

/// Everything that is wrong with a description, which displays as messages with source lines.
pub struct Failure {
    /// The files that were read.
    pub sources: Sources,
    /// The errors and warnings.
    pub report: Report,
}

impl Description {
    /// Reads and checks the description at `path`.
    pub fn load(path: impl AsRef<Path>, options: &Options<'_>) -> Result<Self, Box<Failure>> {
        Self::generate(path.as_ref(), None, options)
    }

    /// Checks the description `text`, as if it were the file at `path`.
    pub fn parse(
        path: impl AsRef<Path>,
        text: &str,
        options: &Options<'_>,
    ) -> Result<Self, Box<Failure>> {
        Self::generate(path.as_ref(), Some(text.to_owned()), options)
    }

    /// The files in the file system that the description was read from, for a build script to watch.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.sources.files.iter();
        files.filter_map(|file| file.location.on_disk())
    }

    /// The rank of `form` in the decoder. Of two forms that take a word, the lower rank wins.
    pub fn decode_rank(&self, form: isagen_runtime::FormId) -> u16 {
        self.words.ranks[form.index()]
    }

    /// Whether `form` wins any line.
    pub fn reach(&self, form: isagen_runtime::FormId) -> Result<Reach, Undecided> {
        check::reach(&self.model, form, &self.lines.winners[form.index()])
    }

    fn generate(
        path: &Path,
        text: Option<String>,
        options: &Options<'_>,
    ) -> Result<Self, Box<Failure>> {
        let mut report = Report::default();
        let (sources, definitions) = syntax::read(path, text, options, &mut report);
        // What failed to parse would only come back as unknown names.
        let Some(definitions) = definitions else {
            return Err(Box::new(Failure { sources, report }));
        };
        let model = resolve::lower(&sources, &definitions, &mut report);
        let profiles = match options.select && report.errors() == 0 {
            true => model.build_profiles(&mut report),
            false => Vec::new(),
        };
        let Some(found) = check::check(&model, &mut report) else {
            return Err(Box::new(Failure { sources, report }));
        };
        let mut description = Self {
            model,
            sources,
            warnings: Report::default(),
            profiles,
            emulated: false,
            compiled: false,
            serde: false,
            words: found.words,
            lines: found.lines,
            fixed_bits: found.fixed_bits,
            views: Default::default(),
        };
        plan::limits::check(&description, &mut report);
        if report.errors() > 0 {
            let sources = description.sources;
            return Err(Box::new(Failure { sources, report }));
        }
        description.warnings = report;
        Ok(description)
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, forms) = (&self.model.settings.name, self.model.forms.len());
        write!(f, "{name} with {forms} forms")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report.render(&self.sources, false))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
