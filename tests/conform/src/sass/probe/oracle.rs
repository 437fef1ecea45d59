//! Remembers nvdisasm's answers, so that a stage can ask about all its words in one run.

use std::collections::HashMap;

use anyhow::Result;

use super::line::{BASE, Line};
use super::nvdisasm::{Answer, Nvdisasm};

/// nvdisasm's answers so far.
pub struct Oracle {
    pub nvdisasm: Nvdisasm,
    lines: HashMap<u128, Option<Line>>,
}

impl Oracle {
    pub fn new(nvdisasm: Nvdisasm) -> Oracle {
        Oracle {
            nvdisasm,
            lines: HashMap::new(),
        }
    }

    /// Disassembles those of `words` that are new.
    pub fn ask(&mut self, words: impl IntoIterator<Item = u128>) -> Result<()> {
        let mut words: Vec<u128> = words.into_iter().collect();
        words.retain(|word| !self.lines.contains_key(word));
        words.sort_unstable();
        words.dedup();
        let answers = self.nvdisasm.disassemble(&words, BASE)?;
        for ((word, answer), address) in words.into_iter().zip(answers).zip((BASE..).step_by(16)) {
            let line = match answer {
                Answer::Text(text) => Some(Line::parse(&text, address)),
                Answer::Illegal | Answer::Unknown => None,
            };
            self.lines.insert(word, line);
        }
        Ok(())
    }

    /// The text of a word that was asked about, unless nvdisasm refused it.
    pub fn line(&self, word: u128) -> Option<&Line> {
        self.lines.get(&word)?.as_ref()
    }

    /// Like [`Self::line`], but `None` also where the text marks a value as undefined.
    pub fn valid(&self, word: u128) -> Option<&Line> {
        self.line(word).filter(|line| !line.is_invalid())
    }
}
