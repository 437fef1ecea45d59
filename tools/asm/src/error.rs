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

    /// The place of all the text that a macro makes, if the macro is used here.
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

/// An error or a warning.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// Where, the main place first. Empty if the input was not text.
    pub excerpts: Vec<Excerpt>,
    pub(crate) is_warning: bool,
    pub(crate) locations: Vec<Location>,
}

impl Diagnostic {
    /// The byte of the source that the message is about, if that is known.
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
        let diagnostic = Diagnostic {
            message: message.to_string(),
            excerpts: Vec::new(),
            is_warning: false,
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

    /// An error for input that passes a limit, after which the reader stops.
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

    /// Gives several places, the main one first, to the messages that have none yet.
    pub fn at_each(mut self, locations: impl IntoIterator<Item = Location> + Clone) -> Self {
        let diagnostics = self.diagnostics.iter_mut();
        for diagnostic in diagnostics.filter(|it| it.locations.is_empty()) {
            diagnostic.locations.extend(locations.clone());
        }
        self
    }
}

/// Gathers errors, so that one run reports many.
#[derive(Default)]
pub(crate) struct Errors {
    found: Vec<Diagnostic>,
    /// How many errors were noted, repeats included.
    pub count: usize,
}

impl Errors {
    /// Notes the error of `result`, which is at `location` unless it has a place. Fails with all
    /// the errors once it is time to stop.
    #[inline(always)]
    pub fn note(&mut self, result: Result<()>, location: Location) -> Result<()> {
        result.or_else(|error| self.add(error.at(location)))
    }

    /// Does what [`Self::note`] does, for an error that has whatever place it will get.
    #[cold]
    pub fn add(&mut self, error: Error) -> Result<()> {
        for new in *error.diagnostics {
            let same = |it: &Diagnostic| it.message == new.message && it.locations == new.locations;
            if !self.found.iter().any(same) {
                self.found.push(new);
            }
            self.count += 1;
        }
        if error.fatal || self.count >= MAX_DIAGNOSTICS {
            let (diagnostics, fatal) = (Box::new(std::mem::take(&mut self.found)), true);
            return Err(Error { diagnostics, fatal });
        }
        Ok(())
    }

    /// Fails with the errors that were noted, if there are any.
    pub fn finish(self) -> Result<()> {
        if self.found.is_empty() {
            return Ok(());
        }
        let (diagnostics, fatal) = (Box::new(self.found), false);
        Err(Error { diagnostics, fatal })
    }
}

#[cfg(feature = "elf")]
impl Diagnostic {
    /// An error that says `message` about a place in text that the assembler did not read.
    pub fn error_at(message: String, excerpt: Excerpt) -> Self {
        Self {
            message,
            excerpts: vec![excerpt],
            is_warning: false,
            locations: Vec::new(),
        }
    }

    /// The message in the generator's format: `error:` or `warning:`, then each source line with a
    /// caret. With `colour`, it has a terminal's escapes.
    pub fn render(&self, colour: bool) -> String {
        use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
        let snippets = self.excerpts.iter().enumerate().map(|(index, excerpt)| {
            let text = &excerpt.text;
            let offsets = || text.char_indices().map(|it| it.0);
            let offset = |column| offsets().nth(column).unwrap_or(text.len());
            let span = offset(excerpt.column.saturating_sub(1))..offset(excerpt.column);
            // A generated line can be megabytes long, and only what is near the caret is shown.
            Snippet::source(&text[..offset(excerpt.column + 200)])
                .path(&excerpt.file)
                .line_start(excerpt.line)
                .annotation(match index {
                    0 => AnnotationKind::Primary.span(span),
                    _ => AnnotationKind::Context.span(span).label("also here"),
                })
        });
        let level = match self.is_warning {
            true => Level::WARNING,
            false => Level::ERROR,
        };
        let renderer = match colour {
            true => Renderer::styled(),
            false => Renderer::plain(),
        };
        renderer.render(&[level.primary_title(&self.message).elements(snippets)])
    }
}

/// Only the message if it has no place in source text, and otherwise its plain rendering.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "elf")]
        if !self.excerpts.is_empty() {
            return f.write_str(&self.render(false));
        }
        f.write_str(&self.message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages = Vec::from_iter(self.diagnostics.iter().map(ToString::to_string));
        f.write_str(&messages.join("\n"))
    }
}

impl std::error::Error for Error {}

/// Returns from the function with an [`Error`], whose message is formatted as by [`format!`].
#[macro_export]
macro_rules! fail {
    ($($format:tt)*) => {
        return Err($crate::Error::new(format_args!($($format)*)))
    };
}
pub(crate) use fail;

/// The `names` with commas between them, or `none`, for a message.
pub(crate) fn listed<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    let mut names = Vec::from_iter(names);
    names.dedup();
    names.extend(names.is_empty().then_some("none"));
    names.join(", ")
}

/// Bytes from the input, as a message shows them.
pub(crate) fn quoted(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(200)]);
    format!("`{}`", text.replace(char::is_control, "?"))
}
