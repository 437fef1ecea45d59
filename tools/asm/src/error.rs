//! Errors, and the places in source text that they point at.

use std::fmt;

/// The result of assembling or listing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The most messages that one run collects.
pub(crate) const MAX_DIAGNOSTICS: usize = 50;

/// A byte of the source text, counted through all the files read. The default is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(u32);

impl Location {
    const EXPANDED: u32 = 1 << 31;
    /// One past the greatest offset.
    pub(crate) const LIMIT: usize = Self::EXPANDED as usize - 1;

    pub(crate) fn new(offset: usize) -> Self {
        Self(offset as u32 + 1)
    }

    /// Text that a macro made has no place of its own, so all of it stands at the macro's use.
    pub(crate) fn expanded(self) -> Self {
        Self(self.0 | Self::EXPANDED)
    }

    pub(crate) fn is_expanded(self) -> bool {
        self.0 & Self::EXPANDED != 0
    }

    pub(crate) fn advance(self, bytes: usize) -> Self {
        if self.is_expanded() {
            self
        } else {
            Self(self.0 + bytes as u32)
        }
    }

    pub(crate) fn offset(self) -> Option<usize> {
        ((self.0 & !Self::EXPANDED) as usize).checked_sub(1)
    }
}

/// A line of source text, and a column in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The file's name, as it was given.
    pub file: String,
    /// The line's number, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The line itself.
    pub text: String,
}

/// One thing that is wrong.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// Where, the main place first. Empty if the input was not text.
    pub excerpts: Vec<Excerpt>,
    pub(crate) locations: Vec<Location>,
}

impl Diagnostic {
    /// The byte of the source that it is about, if that is known.
    pub fn offset(&self) -> Option<usize> {
        self.locations.first()?.offset()
    }
}

/// Everything that was found wrong with an input.
#[derive(Clone, Debug)]
pub struct Error {
    #[allow(clippy::box_collection, reason = "a `Result` then fits in registers")]
    pub(crate) diagnostics: Box<Vec<Diagnostic>>,
    /// Whether a limit was passed, so that reading on would only repeat the work.
    pub(crate) fatal: bool,
}

impl Error {
    /// An error that says `message`. The source reader adds the place.
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let diagnostic = Diagnostic {
            message,
            excerpts: Vec::new(),
            locations: Vec::new(),
        };
        Self {
            diagnostics: Box::new(vec![diagnostic]),
            fatal: false,
        }
    }

    /// The messages; there is at least one.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    pub(crate) fn limit(message: impl fmt::Display) -> Self {
        Self {
            fatal: true,
            ..Self::new(message)
        }
    }

    /// Places the messages that have no place yet.
    pub fn at(self, location: Location) -> Self {
        self.at_each([location])
    }

    /// The same with several places, the main one first.
    pub fn at_each(mut self, locations: impl IntoIterator<Item = Location> + Clone) -> Self {
        for diagnostic in self
            .diagnostics
            .iter_mut()
            .filter(|d| d.locations.is_empty())
        {
            diagnostic.locations.extend(locations.clone());
        }
        self
    }
}

/// Gathers errors, so that one run reports many.
#[derive(Default)]
pub(crate) struct Errors {
    found: Vec<Diagnostic>,
    /// How many there were, repeats included.
    count: usize,
}

impl Errors {
    /// Notes the error of `result`, and fails with all of them once it is time to stop.
    #[inline]
    pub fn note(&mut self, result: Result<()>) -> Result<()> {
        let Err(error) = result else { return Ok(()) };
        for diagnostic in *error.diagnostics {
            let same = |it: &Diagnostic| {
                (&it.message, &it.locations) == (&diagnostic.message, &diagnostic.locations)
            };
            if !self.found.iter().any(same) {
                self.found.push(diagnostic);
            }
            self.count += 1;
        }
        if error.fatal || self.count >= MAX_DIAGNOSTICS {
            return Err(Error {
                diagnostics: Box::new(std::mem::take(&mut self.found)),
                fatal: true,
            });
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn finish(self) -> Result<()> {
        if self.found.is_empty() {
            Ok(())
        } else {
            Err(Error {
                diagnostics: Box::new(self.found),
                fatal: false,
            })
        }
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A generated line can be megabytes long; show the part around the column.
        const CONTEXT: usize = 100;
        let before = self.column - 1;
        let shown = || self.text.chars().skip(before.saturating_sub(CONTEXT));
        let printable = |c: char| if c.is_control() && c != '\t' { '?' } else { c };
        let line: String = shown().take(2 * CONTEXT).map(printable).collect();
        let blank = |c| if c == '\t' { c } else { ' ' };
        let indent: String = shown().take(before.min(CONTEXT)).map(blank).collect();
        write!(f, "    {line}\n    {indent}^")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, others)) = self.excerpts.split_first() else {
            return f.write_str(&self.message);
        };
        let Excerpt {
            file, line, column, ..
        } = first;
        write!(f, "{file}:{line}:{column}: {}\n{first}", self.message)?;
        for other @ Excerpt {
            file, line, column, ..
        } in others
        {
            write!(f, "\n{file}:{line}:{column}: also here\n{other}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, diagnostic) in self.diagnostics.iter().enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            write!(f, "{separator}{diagnostic}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with a formatted message.
macro_rules! fail {
    ($($format:tt)*) => {
        return Err($crate::error::Error::new(format_args!($($format)*)))
    };
}
pub(crate) use fail;

/// Bytes from the input, as a message shows them.
pub(crate) fn quoted(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(200)]);
    format!("`{}`", text.replace(char::is_control, "?"))
}
