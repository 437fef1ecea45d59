//! Compares our listing of an object with llvm-objdump's.

use std::path::Path;

use anyhow::{Result, ensure};
use xtask::command;
use xtask::process::Run;
use xtask::workspace::isagen;

use super::objects::same;

pub fn compare(object: &Path, hvx: bool) -> Result<()> {
    let mut llvm = command!("llvm-objdump-22", "-d", "-z", "--no-print-imm-hex");
    llvm.arg("--no-show-raw-insn")
        .args(hvx.then_some("--mattr=+hvx"));
    let theirs = llvm.arg(object).text()?;
    let ours = command!(isagen()?, "disasm", object).text()?;
    let (ours, theirs) = (rows(&ours, after_bytes), rows(&theirs, after_data));
    ensure!(
        ours.is_empty() == theirs.is_empty(),
        "only one listing has instructions"
    );
    same("lines", &ours, &theirs)
}

fn after_bytes(text: &str) -> &str {
    text.split('\t').nth(2).unwrap_or("")
}

/// llvm-objdump shows the bytes of data even when it is asked for none.
fn after_data(text: &str) -> &str {
    text.find("\t.").map_or(text, |start| &text[start..])
}

/// Each instruction's address and text, less white space and the name after a target.
fn rows(listing: &str, text_of: fn(&str) -> &str) -> Vec<(u64, String)> {
    let row = |line: &str| {
        let (address, rest) = line.split_once(':')?;
        let address = u64::from_str_radix(address.trim_start(), 16).ok()?;
        let text = text_of(rest);
        let name = text
            .rfind(" <")
            .filter(|&start| !text[..start].trim().is_empty());
        let name = name.and_then(|start| Some((start, start + text[start..].find('>')? + 1)));
        let (start, end) = name.unwrap_or((0, 0));
        Some((
            address,
            [&text[..start], &text[end..]]
                .concat()
                .split_whitespace()
                .collect(),
        ))
    };
    listing.lines().filter_map(row).collect()
}
