//! Running outside tools. A tool that is missing or fails is an error that shows the command.

use std::io::{ErrorKind, Write};
use std::process::{Command, Output, Stdio};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};

/// Builds a [`Command`] from a program and arguments of any mix of string and path types.
#[macro_export]
macro_rules! command {
    ($program:expr $(, $argument:expr)* $(,)?) => {{
        #[allow(unused_mut)]
        let mut command = ::std::process::Command::new(&$program);
        $(command.arg(&$argument);)*
        command
    }};
}

/// Ways to run a [`Command`] to its end.
pub trait Run {
    /// Feeds the command `input`, and returns its status and both outputs even if it fails.
    fn attempt(&mut self, input: &[u8]) -> Result<Output>;

    /// Feeds the command `input`, and returns its standard output. A failure is an error.
    fn pipe(&mut self, input: &[u8]) -> Result<Vec<u8>>;

    /// Runs the command with its outputs on the terminal.
    fn show(&mut self) -> Result<()>;

    /// Returns the command's standard output as text.
    fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.pipe(b"")?).into_owned())
    }

    /// Feeds `isagen` its `input`. Returns the standard output, or `None` if the input is refused.
    /// A crash or a wrong command line is an error, and so never passes for a refusal.
    fn output_or_refusal(&mut self, input: &[u8]) -> Result<Option<Vec<u8>>> {
        let output = self.attempt(input)?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "isagen ended with {}\n{messages}",
            output.status
        );
        Ok(output.status.success().then_some(output.stdout))
    }

    /// Runs the command for its effects. Its messages are shown only if it fails.
    fn run(&mut self) -> Result<()> {
        self.pipe(b"").map(drop)
    }
}

impl Run for Command {
    fn attempt(&mut self, input: &[u8]) -> Result<Output> {
        self.stdin(Stdio::piped());
        self.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn().map_err(|error| not_started(self, error))?;
        let mut stdin = child.stdin.take().context("no standard input")?;
        thread::scope(|scope| {
            // A tool may stop reading early; its exit status tells whether that was a failure.
            scope.spawn(move || stdin.write_all(input));
            Ok(child.wait_with_output()?)
        })
    }

    fn pipe(&mut self, input: &[u8]) -> Result<Vec<u8>> {
        let output = self.attempt(input)?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{self:?} ended with {}\n{}",
            output.status,
            messages.lines().take(30).collect::<Vec<_>>().join("\n"),
        );
        Ok(output.stdout)
    }

    fn show(&mut self) -> Result<()> {
        let status = self.status().map_err(|error| not_started(self, error))?;
        ensure!(status.success(), "{self:?} ended with {status}");
        Ok(())
    }
}

pub(crate) fn not_started(command: &Command, error: std::io::Error) -> anyhow::Error {
    let program = command.get_program().to_string_lossy();
    match error.kind() {
        ErrorKind::NotFound => anyhow!("`{program}` is not installed; run `cargo xtask setup`"),
        _ => anyhow!("cannot start `{program}`: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_status_1_is_a_refusal() {
        let ending = |status| {
            let mut shell = command!("sh", "-c", format!("printf out; exit {status}"));
            shell.output_or_refusal(b"").ok()
        };
        assert_eq!(ending(0), Some(Some(b"out".to_vec())));
        assert_eq!(ending(1), Some(None));
        assert_eq!(ending(2), None);
        assert_eq!(ending(101), None);
    }
}
