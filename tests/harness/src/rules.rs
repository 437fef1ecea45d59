//! A shipped description with its integer rules taken out, for `isagen suggest` to write them
//! again.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::process::Run;
use crate::{command, workspace};

/// The words that keep a rule: those of floats, of 128-bit integers, of symbols, of calls and of
/// atomic access. A quotation mark, as in a library call, does so too.
const KEPT: &str = "f32 f64 fune fuge fugt fueq funo fpext fptrunc bitcast i128 f128 \
    absolute pcrel got tls jump call tail_call jump_indirect call_indirect return trap fence \
    load_reserved store_conditional";

/// For AArch64, the files and the words that keep more rules. `suggest` cannot give `movk` its
/// shift, which has a default, nor count bits in a vector register. Nor does it know that a frame
/// adds large constants to `sp`, which the shortest addition does not take, or that a copy may be
/// of the zero register.
const KEPT_IN_AARCH64: ([&str; 3], [&str; 4]) = (
    ["atomic.isa", "constants.isa", "control.isa"],
    ["ctpop", "cttz", "s32", "copy"],
);

/// Copies the description of the target `isa` to a scratch folder, without its rules for integer
/// constants, arithmetic, conditions, branches, addresses, loads and stores. Gives the path of its
/// main file, and how many rules are gone.
pub fn without_integer_rules(isa: &str) -> Result<(PathBuf, usize)> {
    let folder = workspace::scratch(&format!("suggested-{isa}"))?;
    command!(
        "cp",
        "-r",
        workspace::root().join("descriptions").join(isa).join("."),
        folder
    )
    .run()?;
    let mut files = vec![folder.join("select.isa")];
    if folder.join("select").is_dir() {
        files.extend(workspace::files(&folder.join("select"), ".isa")?);
    }
    let mut removed = 0;
    let (mut kept_files, mut kept_words) = (vec!["float.isa"], Vec::from_iter(KEPT.split(' ')));
    if isa == "aarch64" {
        kept_files.extend(KEPT_IN_AARCH64.0);
        kept_words.extend(KEPT_IN_AARCH64.1);
    }
    files.retain(|file| !kept_files.iter().any(|it| file.ends_with(it)));
    for file in &files {
        let text = fs::read_to_string(file)?;
        let lines = Vec::from_iter(text.split_inclusive('\n'));
        let items = lines
            .chunk_by(|_, next| next.starts_with([' ', '}']))
            .map(<[_]>::concat);
        let kept = items.filter_map(|item| {
            let mut words = item.split(|it: char| !it.is_alphanumeric() && it != '_');
            let is_kept = item.contains('"') || words.any(|word| kept_words.contains(&word));
            // Of a rule for an integer and a float, the float's half stays.
            let narrowed = item
                .replacen("i32|f32", "f32", 1)
                .replacen("i64|f64", "f64", 1);
            let is_shared = narrowed != item && !item.contains("absolute");
            // `suggest` gives a rule no `needs`, so it cannot serve two widths of register at once.
            if item.starts_with("profile rv32") {
                return None;
            } else if !item.starts_with("select ") || is_kept && !is_shared {
                return Some(item);
            }
            removed += 1;
            is_shared.then_some(narrowed)
        });
        fs::write(file, String::from_iter(kept))?;
    }
    Ok((folder.join(isa).with_extension("isa"), removed))
}
