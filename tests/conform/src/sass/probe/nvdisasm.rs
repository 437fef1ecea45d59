//! Runs `nvdisasm -b` on batches of raw words.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Result, bail};
use isagen_harness::process::Run;
use isagen_harness::{command, packages};

/// What nvdisasm makes of one word.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The instruction, without its closing `;`.
    Text(String),
    /// The opcode is known, but a field holds an illegal value, or nothing was printed.
    Illegal,
    /// There is no such opcode.
    Unknown,
}

/// nvdisasm, set to one architecture.
pub struct Nvdisasm {
    program: PathBuf,
    architecture: String,
}

const NOP: u128 = 0x000f_c000_0000_0000_0000_0000_0000_7918;

/// nvdisasm keeps about a kilobyte for each word.
const BATCH: usize = 200_000;

impl Nvdisasm {
    /// nvdisasm for an architecture such as `sm_90a`.
    pub fn new(cpu: &str) -> Result<Self> {
        Ok(Self {
            program: packages::nvdisasm()?,
            architecture: cpu.replace("sm_", "SM"),
        })
    }

    /// The command that lists a file of raw words.
    pub fn command(&self, file: &Path) -> Command {
        command!(&self.program, "-b", &self.architecture, "-ndf", file)
    }

    /// Disassembles `words` as if they stood one after another from address `base`.
    pub fn disassemble(&self, words: &[u128], base: u64) -> Result<Vec<Answer>> {
        let mut answers = Vec::with_capacity(words.len());
        for batch in words.chunks(BATCH) {
            answers.extend(self.batch(batch, base + 16 * answers.len() as u64)?);
        }
        Ok(answers)
    }

    /// One bad word empties the output, but standard error lists every bad address. Those words
    /// give way to NOPs for another run.
    fn batch(&self, words: &[u128], base: u64) -> Result<Vec<Answer>> {
        let index = |hex: &str| {
            let address = u64::from_str_radix(hex.trim(), 16).ok()?;
            Some((address.checked_sub(base)? / 16) as usize).filter(|&at| at < words.len())
        };
        let mut words = words.to_vec();
        let mut answers = vec![None; words.len()];
        // Opcode 0 can fail without an address.
        for (word, answer) in words
            .iter_mut()
            .zip(&mut answers)
            .filter(|(w, _)| **w & 0xfff == 0)
        {
            (*word, *answer) = (NOP, Some(Answer::Unknown));
        }
        let mut output = self.run(&words, base)?;
        while !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            let mut progress = false;
            for line in errors.lines() {
                let Some(at) = line
                    .rsplit_once("address 0x")
                    .and_then(|(_, hex)| index(hex))
                else {
                    continue;
                };
                let unknown = line.contains("Unrecognized operation");
                answers[at] = Some(if unknown {
                    Answer::Unknown
                } else {
                    Answer::Illegal
                });
                progress |= std::mem::replace(&mut words[at], NOP) != NOP;
            }
            if !progress {
                bail!(
                    "nvdisasm failed: {}",
                    errors.lines().next().unwrap_or("no message")
                );
            }
            output = self.run(&words, base)?;
        }
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            let parts = line
                .trim()
                .strip_prefix("/*")
                .and_then(|rest| rest.split_once("*/"));
            if let Some((Some(at), text)) = parts.map(|(hex, text)| (index(hex), text)) {
                let text = text.trim_end_matches(';').trim();
                answers[at].get_or_insert_with(|| Answer::Text(text.to_owned()));
            }
        }
        Ok(answers
            .into_iter()
            .map(|answer| answer.unwrap_or(Answer::Illegal))
            .collect())
    }

    fn run(&self, words: &[u128], base: u64) -> Result<Output> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(
            &file,
            words
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .collect::<Vec<_>>(),
        )?;
        self.command(file.path())
            .args(["-raw", "-base", &format!("{base:#x}")])
            .attempt(&[])
    }
}
