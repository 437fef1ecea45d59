//! How comparisons and measurements are shown.

use std::fmt::{self, Display};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::measure::Usage;

/// Prints a task's error, if it has one, and gives the exit status.
pub fn exit(result: Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

/// Counts the cases of a comparison, and keeps the first few that differ.
#[derive(Debug, Default)]
pub struct Tally {
    cases: usize,
    failures: usize,
    shown: String,
}

impl Tally {
    const SHOWN: usize = 20;

    /// Counts a case that passed if `passed`, and otherwise keeps `explain`'s text.
    pub fn case(&mut self, passed: bool, explain: impl FnOnce() -> String) {
        self.cases += 1;
        if !passed {
            self.failures += 1;
            if self.failures <= Self::SHOWN {
                self.shown += &format!("\n  {}", explain());
            }
        }
    }

    /// Counts a case that passes if `ours` equals `theirs`.
    pub fn equal<T: PartialEq + fmt::Debug>(&mut self, input: impl Display, ours: T, theirs: T) {
        self.case(ours == theirs, || {
            format!("{input}: ours {ours:x?}, expected {theirs:x?}")
        });
    }

    /// Counts a case that passes if `result` is no error, so that one failure hides no other.
    pub fn succeeds(&mut self, input: impl Display, result: Result<()>) {
        let error = result.err().map(|error| format!("{input}: {error:#}"));
        self.case(error.is_none(), || error.unwrap_or_default());
    }

    /// Says how many `things` agree. It is an error if any differed, or if there were none.
    pub fn finish(self, things: &str) -> Result<String> {
        let (cases, failures) = (self.cases, self.failures);
        ensure!(cases > 0, "no {things} were compared");
        ensure!(
            failures == 0,
            "{failures} of {cases} {things} differ:{}",
            self.shown
        );
        Ok(format!("{cases} {things} agree"))
    }
}

/// A bound on a figure or a ratio.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// The value is to reach this bound.
    AtLeast(f64),
    /// The value is to stay within this bound.
    AtMost(f64),
}

impl Goal {
    fn verdict(self, value: f64) -> String {
        let (words, bound, met) = match self {
            Self::AtLeast(bound) => ("at least", bound, value >= bound),
            Self::AtMost(bound) => ("at most", bound, value <= bound),
        };
        let verdict = if met { "met" } else { "MISSED" };
        format!("(goal {words} {bound}: {verdict})")
    }
}

/// Prints a figure that has no peer.
pub fn figure(what: &str, value: f64, unit: &str, goal: Goal) {
    println!("  {what}: {} {unit} {}", Figure(value), goal.verdict(value));
}

/// Prints two times and how many times faster ours is. The goal is the least such factor.
pub fn speed(what: &str, unit: &str, ours: f64, (peer, theirs): (&str, f64), goal: f64) {
    let factor = theirs / ours;
    let verdict = Goal::AtLeast(goal).verdict(factor);
    let (ours, theirs, factor) = (Figure(ours), Figure(theirs), Figure(factor));
    println!("  {what}: {ours} {unit}, {peer} {theirs} {unit}: {factor} times as fast {verdict}");
}

/// Prints two sizes and ours as a multiple of the peer's. The goal is the greatest such multiple.
pub fn size(what: &str, unit: &str, ours: f64, (peer, theirs): (&str, f64), goal: f64) {
    let ratio = ours / theirs;
    let verdict = Goal::AtMost(goal).verdict(ratio);
    let (ours, theirs, ratio) = (Figure(ours), Figure(theirs), Figure(ratio));
    println!("  {what}: {ours} {unit}, {peer} {theirs} {unit}: {ratio} times as much {verdict}");
}

/// Prints two processes' CPU time as [`speed`] does, and their memory below it.
pub fn processes(what: &str, ours: Usage, (peer, theirs): (&str, Usage), goal: f64) {
    speed(what, "s", ours.seconds, (peer, theirs.seconds), goal);
    let (ours, theirs) = (Figure(ours.megabytes), Figure(theirs.megabytes));
    println!("    peak memory: {ours} MB, {peer} {theirs} MB");
}

/// A number shown with three significant digits, or all of its whole part.
struct Figure(f64);

impl Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = (2.0 - self.0.abs().log10().floor()).clamp(0.0, 6.0) as usize;
        write!(f, "{:.decimals$}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comparison_of_nothing_fails() {
        assert!(Tally::default().finish("words").is_err());
    }

    #[test]
    fn an_error_counts_as_a_difference() {
        let mut tally = Tally::default();
        tally.succeeds("a.s", Ok(()));
        tally.succeeds("b.s", Err(anyhow::anyhow!("no symbols")));
        assert_eq!(
            tally.finish("files").unwrap_err().to_string(),
            "1 of 2 files differ:\n  b.s: no symbols"
        );
    }

    #[test]
    fn one_difference_fails_and_is_shown() {
        let mut tally = Tally::default();
        tally.equal("nop", 0x13, 0x13);
        tally.equal("ret", 0x8082, 0x8067);
        assert_eq!(
            tally.finish("words").unwrap_err().to_string(),
            "1 of 2 words differ:\n  ret: ours 8082, expected 8067"
        );
    }
}
