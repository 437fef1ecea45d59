//! How a command's error is shown, and the exit status that it gives.

use std::fmt;
use std::io::Write;
use std::process::ExitCode;

/// A mistake in the command line, which gives the exit status 2.
#[derive(Debug)]
pub struct Usage(pub String);

/// Messages that are already laid out, perhaps in colour.
#[derive(Debug)]
pub struct Rendered(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

impl std::error::Error for Rendered {}

/// Writes a message to standard error, in colour only where that is wanted.
pub fn show(message: impl fmt::Display) {
    // With standard error closed, there is nowhere to say so.
    _ = writeln!(anstream::stderr(), "{message}");
}

/// Shows `error` and gives its exit status.
pub fn report(error: &anyhow::Error) -> ExitCode {
    match error.downcast_ref::<Rendered>() {
        Some(rendered) => show(rendered),
        None => show(format_args!("error: {error:#}")),
    }
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
