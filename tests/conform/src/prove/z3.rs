//! Gives the prover's queries to z3.

use std::fs;

use anyhow::{Result, bail, ensure};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{cache, command};
use isagen_prove::Script;

use crate::Options;

/// The comparison of the prover's answers with z3's.
pub struct Agreement {
    /// The CPU time that z3 gets for a query.
    seconds: usize,
    tally: Tally,
    decided: usize,
    undecided: usize,
}

impl Agreement {
    pub fn new(options: &Options) -> Self {
        Self {
            seconds: options.count(1, 10),
            tally: Tally::default(),
            decided: 0,
            undecided: 0,
        }
    }

    /// Compares the two answers to `script`, which is about `what`. Says whether both have one.
    pub fn ask(&mut self, what: &str, script: &Script) -> Result<bool> {
        let Some(ours) = script.is_satisfiable else {
            return Ok(false);
        };
        let Some(theirs) = self.answer(&script.text)? else {
            self.undecided += 1;
            return Ok(false);
        };
        self.decided += 1;
        self.tally
            .equal(format!("{what}: whether it can fail"), ours, theirs);
        Ok(true)
    }

    /// Whether `script` is satisfiable, if z3 finds out in time. The answer is from the cache.
    fn answer(&self, script: &str) -> Result<Option<bool>> {
        let name = format!("z3/{}-{}", cache::digest(script), self.seconds);
        let entry = cache::entry(&name, |out| {
            command!("z3", "--version").run()?;
            let limit = format!("--cpu={}", self.seconds);
            let output =
                command!("prlimit", limit, "--core=0", "z3", "-in").attempt(script.as_bytes())?;
            let is_stopped = output.status.code().is_none();
            Ok(fs::write(
                out,
                if is_stopped {
                    b"timeout".into()
                } else {
                    output.stdout
                },
            )?)
        })?;
        Ok(match fs::read_to_string(entry)?.trim() {
            "sat" => Some(true),
            "unsat" => Some(false),
            "timeout" => None,
            other => bail!("z3 says `{other}` to:\n{script}"),
        })
    }

    pub fn finish(self) -> Result<String> {
        let (agreed, undecided, seconds) = (
            self.tally.finish("answers of z3")?,
            self.undecided,
            self.seconds,
        );
        let summary = format!("{agreed}; it has none for {undecided} more in {seconds} s");
        ensure!(
            undecided * 10 <= self.decided,
            "too many are left out: {summary}"
        );
        Ok(summary)
    }
}
