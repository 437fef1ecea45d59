//! Any bytes come back from the text that `isagen disasm --source` prints for them.

use anyhow::{Result, bail};

use crate::command;
use crate::process::Run;
use crate::workspace::isagen;

/// Checks that raw `code` comes back from its source text, and counts the lines that are written as
/// `.inst`. `target` holds the options that choose a target and a CPU.
pub fn survives(target: &[&str], code: &[u8]) -> Result<usize> {
    let run = |verb: &[&str], input: &[u8]| {
        let mut isagen = command!(isagen()?);
        isagen
            .args(verb)
            .args(target)
            .args(["-fbin", "-"])
            .pipe(input)
    };
    let source = run(&["disasm", "--source"], code)?;
    let again = run(&["asm"], &source)?;
    if let Some(at) = (0..code.len().max(again.len())).find(|&at| code.get(at) != again.get(at)) {
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .skip(at & !3)
                .take(4)
                .copied()
                .collect::<Vec<_>>()
        };
        let (before, after) = (word(code), word(&again));
        bail!("{target:?}: at {at:#x}, {before:02x?} came back as {after:02x?}");
    }
    let lines = source.split(|&byte| byte == b'\n');
    Ok(lines
        .filter(|line| line.trim_ascii().starts_with(b".inst"))
        .count())
}
