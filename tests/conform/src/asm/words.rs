//! Compares our listing of raw words with llvm-objdump's.

use std::fmt::Display;
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use super::listing::without_comment;

/// The two disassemblers, set to one machine.
pub struct Listers {
    /// `isagen disasm`, with no format and no input.
    pub isagen: Command,
    /// llvm-objdump, with no input.
    pub llvm: Command,
    /// llvm-objcopy's name for the machine's kind of ELF file.
    pub format: String,
}

impl Listers {
    /// Counts in `tally` whether each instruction of `code` has the same text in both listings.
    pub fn compare(mut self, machine: impl Display, code: &[u8], tally: &mut Tally) -> Result<()> {
        let folder = workspace::scratch(&format!("words/{}", self.format))?;
        let (raw, object) = (folder.join("words.bin"), folder.join("words.o"));
        fs::write(&raw, code)?;
        command!(
            "llvm-objcopy-22",
            "-I",
            "binary",
            "-O",
            self.format,
            raw,
            object
        )
        .arg("--rename-section=.data=.text,code")
        .run()?;
        let ours = self.isagen.args(["-f", "bin"]).arg(raw).text()?;
        let theirs = self.llvm.arg(object).text()?;
        let (ours, theirs) = (rows(&ours), rows(&theirs));
        ensure!(
            ours.len() == theirs.len(),
            "{machine}: {} instructions, expected {}",
            ours.len(),
            theirs.len()
        );
        for ((bytes, ours), (_, theirs)) in ours.into_iter().zip(theirs) {
            tally.case(
                ours.split_whitespace().eq(theirs.split_whitespace()),
                || format!("{machine}: {bytes}: ours `{ours}`, expected `{theirs}`"),
            );
        }
        Ok(())
    }
}

/// The bytes and the text of each instruction in a listing, without the name after a target.
pub fn rows(listing: &str) -> Vec<(&str, &str)> {
    let rows = listing.lines().filter_map(|line| {
        let (address, rest) = line.split_once(':')?;
        u64::from_str_radix(address.trim(), 16).ok()?;
        let (bytes, text) = rest.trim_start().split_once('\t')?;
        Some((bytes, without_comment(text).split(" <").next()?))
    });
    rows.collect()
}
