//! How a command's error is shown, and the exit status that it gives.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use isagen_asm::{Diagnostic, Excerpt};

/// An error that is not shown as plain errors are.
#[derive(Debug)]
pub enum Failure {
    /// A mistake in the command line, which gives the exit status 2.
    Usage(String),
    /// Messages that are already laid out, perhaps in colour.
    Rendered(String),
}

pub use Failure::{Rendered, Usage};

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Usage(text) | Rendered(text)) = self;
        f.write_str(text)
    }
}

impl std::error::Error for Failure {}

/// An error that quotes a `line` of the file `name`, whose text is `source`, with a caret under
/// `column`. Both count from 1.
pub fn located(
    message: String,
    name: &Path,
    source: &[u8],
    [line, column]: [usize; 2],
) -> anyhow::Error {
    let text = source.split(|&it| it == b'\n').nth(line.saturating_sub(1));
    let excerpt = Excerpt {
        file: name.display().to_string(),
        line,
        column,
        text: String::from_utf8_lossy(text.unwrap_or_default().trim_ascii_end()).into(),
    };
    Rendered(Diagnostic::error_at(message, excerpt).render(true)).into()
}

/// Writes a message to standard error, in colour only where that is wanted.
pub fn show(message: impl fmt::Display) {
    // With standard error closed, there is nowhere to say so.
    _ = writeln!(anstream::stderr(), "{message}");
}

/// Shows `error` and gives its exit status.
pub fn report(error: &anyhow::Error) -> ExitCode {
    let failure = error.downcast_ref();
    match failure {
        Some(Rendered(messages)) => show(messages),
        _ => show(format_args!("error: {error:#}")),
    }
    ExitCode::from(if let Some(Usage(_)) = failure { 2 } else { 1 })
}
