//! Errors, located in the source of the IR.

use std::fmt;

/// A failure inside the back end: a message and a position in the source, which for text is a
/// byte offset.
#[derive(Debug)]
pub struct Fault(Box<(usize, String)>);

/// The result of a stage.
pub type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    /// A failure at the byte `at`.
    #[cold]
    pub fn new(at: usize, message: impl ToString) -> Self {
        Self(Box::new((at, message.to_string())))
    }

    /// Refuses a construct that is valid IR.
    #[cold]
    pub fn unsupported(at: usize, construct: impl fmt::Display) -> Self {
        Self::new(at, format!("unsupported: {construct}"))
    }

    /// The position and the message.
    pub fn into_parts(self) -> (usize, String) {
        *self.0
    }

    /// Turns the offset into a line and a column of `source`.
    pub fn locate(self, source: &[u8]) -> Error {
        let (at, message) = self.into_parts();
        let before = &source[..at.min(source.len())];
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        Error {
            line: line_of(source, at),
            column: String::from_utf8_lossy(&before[start..]).chars().count() + 1,
            message,
        }
    }
}

/// Turns any error into a [`Fault`].
pub trait At<T> {
    /// Locates the error, if there is one, at the byte `at` of the source.
    fn at(self, at: usize) -> Result<T>;
}

impl<T, E: ToString> At<T> for Result<T, E> {
    fn at(self, at: usize) -> Result<T> {
        self.map_err(|error| Fault::new(at, error))
    }
}

/// The line, from 1, that holds the byte at `at`.
pub(crate) fn line_of(source: &[u8], at: usize) -> usize {
    memchr::memchr_iter(b'\n', &source[..at.min(source.len())]).count() + 1
}

/// Why a module was not compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The line in the IR, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// What is wrong at that place.
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for Error {}
