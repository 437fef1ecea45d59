//! Compares our listing of an object with llvm-objdump's.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use isagen_harness::command;
use isagen_harness::process::Run;
use isagen_harness::workspace::isagen;
use object::{Object, ObjectSection, SectionKind};

use super::objects::same;

/// Compares the two listings of `object`, which are empty only if it has no code.
pub fn compare(object: &Path, hvx: bool) -> Result<()> {
    let mut llvm = llvm_objdump();
    let theirs = llvm
        .args(hvx.then_some("--mattr=+hvx"))
        .arg(object)
        .text()?;
    let count = same_rows(&command!(isagen()?, "disasm", object).text()?, &theirs)?;
    let bytes = fs::read(object)?;
    let is_code = |it: object::Section| it.kind() == SectionKind::Text && it.size() > 0;
    let has_code = object::File::parse(&*bytes)?.sections().any(is_code);
    ensure!(count > 0 || !has_code, "neither listing has an instruction");
    Ok(())
}

pub fn llvm_objdump() -> Command {
    let mut llvm = command!("llvm-objdump-22", "-d", "-z");
    llvm.args(["--no-print-imm-hex", "--no-show-raw-insn"]);
    llvm
}

/// Compares the instructions of two listings, and counts them.
pub fn same_rows(ours: &str, theirs: &str) -> Result<usize> {
    let (ours, theirs) = (rows(ours, after_bytes), rows(theirs, after_data));
    same("lines", &ours, &theirs)?;
    Ok(ours.len())
}

/// `text` without a comment such as `// =4096`, in which llvm-objdump repeats a constant.
pub fn without_comment(text: &str) -> &str {
    text.split_once("//").map_or(text, |it| it.0)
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
        let text = without_comment(text_of(rest));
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
