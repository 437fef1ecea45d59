//! Turns the description of an instruction set into checked tables.
//!
//! Text becomes a [syntax tree](syntax), then a [model], which is checked and turned into
//! [tables]. A [`Description`] runs those as a [`isagen_runtime::Target`], or writes them as
//! [Rust](rust).
//!
//! ```
//! use isagen_gen::{Description, Options};
//! use isagen_runtime::Isa;
//!
//! let text = r#"
//!     isa toy { word = 8 }
//!     registers R: 8 = r0..r3
//!     inst INC { syntax "inc {inout x: R}", bits 1010 00xx }
//! "#;
//! let toy = Description::parse("toy.isa", text, &Options::default()).unwrap();
//! let isa = Isa::new(&toy, "").unwrap();
//! let inc = isa.parse("inc r2").unwrap();
//! assert_eq!(*isa.encode_alone(&inc, 0).unwrap(), [0b1010_0010]);
//! ```

pub mod abi;
mod check;
pub mod diagnostic;
pub mod features;
pub mod lower;
pub mod match_classes;
pub mod model;
pub mod object;
pub mod packet;
pub mod programs;
pub mod rust;
pub mod sample;
pub mod select;
pub mod source;
pub mod syntax;
pub mod tables;

use std::fmt;
use std::path::Path;
use std::sync::Mutex;

use isagen_runtime::Cpu;
use rustc_hash::FxHashMap;

use diagnostic::Report;
use model::Model;
use source::{Shipped, Sources};

/// How deep groups, operand definitions, bindings, brackets and includes may nest.
pub const MAX_NESTING: usize = 64;

/// How to read a description.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Messages show paths relative to this folder.
    pub base: &'a Path,
    /// Finds the description that `include <name>` names.
    pub shipped: &'a dyn Fn(&str) -> Option<Shipped>,
    /// Whether to build the selector's automata.
    pub select: bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            base: Path::new(""),
            shipped: &|_| None,
            select: false,
        }
    }
}

/// A description that has passed every check. It builds each of its tables on first use.
pub struct Description {
    /// What it says.
    pub model: Model,
    /// Its files.
    pub sources: Sources,
    /// Its warnings.
    pub warnings: Report,
    /// Its selection profiles, best first, if [`Options::select`] asked for them.
    pub profiles: Vec<select::Profile>,
    /// Of two forms that take a word, the one with the lower rank wins.
    decode_ranks: Vec<u16>,
    views: tables::Views,
    /// The CPUs that checks have worked out, by the features asked for.
    cpus: Mutex<FxHashMap<u128, Cpu>>,
}

/// Everything that is wrong with a description. It displays as messages with source lines.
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

    /// Of two forms that take a word, the one with the lower rank wins.
    pub fn decode_rank(&self, form: isagen_runtime::FormId) -> u16 {
        self.decode_ranks[form.index()]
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
        let mut description = Self {
            model: lower::lower(&sources, &definitions, &mut report),
            sources,
            warnings: Report::default(),
            profiles: Vec::new(),
            decode_ranks: Vec::new(),
            views: tables::Views::default(),
            cpus: Mutex::default(),
        };
        if options.select && report.errors() == 0 {
            description.profiles = description.model.rules.build(&mut report);
        }
        check::check(&mut description, &mut report);
        match report.errors() {
            0 => Ok(Self {
                warnings: report,
                ..description
            }),
            _ => Err(Box::new(Failure {
                sources: description.sources,
                report,
            })),
        }
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} with {} forms",
            self.model.settings.name,
            self.model.forms.len()
        )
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
