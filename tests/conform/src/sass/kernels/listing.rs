//! Reads nvdisasm's listing of a cubin, or the text of `isagen compile -f asm`.

use std::collections::HashMap;

use anyhow::{Context, Result};

/// The text of some kernels.
pub struct Listing(HashMap<String, Vec<String>>);

/// A line without its comments and its closing `;`.
fn bare(line: &str) -> &str {
    let line = line.trim();
    let line = line
        .strip_prefix("/*")
        .and_then(|it| it.split_once("*/"))
        .map_or(line, |it| it.1);
    line.split("//")
        .next()
        .unwrap_or_default()
        .trim()
        .trim_end_matches([';', ' '])
}

fn is_instruction(line: &str) -> bool {
    line.starts_with(|first: char| first == '@' || first.is_ascii_uppercase())
        && !line.ends_with(':')
}

impl Listing {
    /// Splits `text` into its kernels.
    pub fn new(text: &str) -> Self {
        let (mut kernels, mut name) = (HashMap::<_, Vec<_>>::new(), "");
        for line in text.lines().map(bare) {
            let section = line
                .strip_prefix(".section")
                .and_then(|it| it.trim().strip_prefix(".text."));
            let section = section.and_then(|it| it.split(',').next());
            if let Some(next) = section.or(line.strip_prefix(".kernel ")) {
                name = next;
            } else if is_instruction(line) || line.ends_with(':') {
                kernels
                    .entry(name.to_owned())
                    .or_default()
                    .push(line.to_owned());
            }
        }
        Self(kernels)
    }

    /// The kernels' names, sorted.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.0.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// A kernel's lines, and the position of each label.
    fn lines(&self, name: &str) -> Result<(Vec<&str>, HashMap<&str, usize>)> {
        let (mut lines, mut labels) = (Vec::new(), HashMap::new());
        for line in self
            .0
            .get(name)
            .with_context(|| format!("no kernel `{name}`"))?
        {
            match line.strip_suffix(':') {
                Some(label) => drop(labels.insert(label, lines.len())),
                None => lines.push(line.as_str()),
            }
        }
        Ok((lines, labels))
    }
}

/// A kernel's instructions, with single spaces and with positions in place of labels, and without
/// the branch to itself and the padding that end it in a cubin.
pub fn instruction_lines(listing: &Listing, name: &str) -> Result<Vec<String>> {
    let (lines, labels) = listing.lines(name)?;
    let word = |word: &str| {
        labels
            .get(label(word))
            .map_or(word.to_owned(), |at| format!("#{at}"))
    };
    let line = |line: &&str| {
        line.split_whitespace()
            .map(word)
            .collect::<Vec<_>>()
            .join(" ")
            .replace(" ,", ",")
    };
    let mut lines: Vec<String> = lines.iter().map(line).collect();
    if lines.last().is_some_and(|it| it == "NOP") {
        while lines.pop().is_some_and(|it| it == "NOP") {}
    }
    Ok(lines)
}

fn label(word: &str) -> &str {
    word.trim_start_matches(['`', '(']).trim_end_matches(')')
}
