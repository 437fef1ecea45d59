//! The tables of docs/oracles.md, which follow from the lists and the descriptions.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use isagen_gen::Description;
use isagen_harness::workspace;
use isagen_runtime::FormId;

use super::listed::Entry;
use super::machine::{Kind, Machine};

/// The page, from the top of the checkout.
pub const PATH: &str = "docs/oracles.md";

/// `names` as code, for a cell of a table.
fn cell<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names = names
        .into_iter()
        .map(|it| format!("`{}`", it.replace('|', "\\|")));
    Vec::from_iter(names).join(", ")
}

fn fault_row(entry: &Entry) -> String {
    let mut forms = cell(entry.forms.iter().map(String::as_str));
    for (word, others) in [("beside", &entry.with), ("without", &entry.without)] {
        if !others.is_empty() {
            forms += &format!(" {word} {}", cell(others.iter().map(String::as_str)));
        }
    }
    let when = entry
        .when
        .as_ref()
        .map_or("always".to_owned(), |it| cell([it.0.as_str()]));
    let places = Vec::from_iter(entry.places.iter().map(|(name, bits)| match bits {
        &u64::MAX => name.clone(),
        _ => format!("{name} & {bits:#x}"),
    }));
    let (places, because) = (
        cell(places.iter().map(String::as_str)),
        entry.because.replace('|', "\\|"),
    );
    format!("| {forms} | {when} | {places} | {because} |\n")
}

fn tables(description: &Description, listed: &[Entry]) -> Result<String> {
    let model = &description.model;
    let mut known = BTreeSet::new();
    for &kind in Kind::all_of(&model.settings.name)? {
        known.extend(Machine::new(kind, description)?.forms());
    }
    let mut text = "| Forms that no oracle has checked | Why |\n|---|---|\n".to_owned();
    for entry in listed.iter().filter(|it| !it.is_fault) {
        let names = known.iter().map(|&it| model.form(it).name.as_str());
        let because = entry.because.replace('|', "\\|");
        text += &format!(
            "| {} | {because} |\n",
            cell(names.filter(|it| entry.names(it)))
        );
    }
    let later = (0..).map(FormId).zip(&model.forms).filter(|(id, form)| {
        let is_prefix = form.extended.is_some() && form.extendable().is_none();
        form.encoding.is_some() && !is_prefix && !known.contains(id)
    });
    let (with, without): (Vec<_>, Vec<_>) =
        later.map(|it| it.1).partition(|it| it.behaviour.is_some());
    if !with.is_empty() {
        let names = cell(with.iter().map(|it| it.name.as_str()));
        text += &format!("| {names} | They need a feature that qemu lacks. |\n");
    }
    if !without.is_empty() {
        let why = "They need a feature that qemu lacks, and have no behaviour.";
        text += &format!("| {} more | {why} |\n", without.len());
    }
    text += "\n| Forms that qemu gets wrong | When | In | Evidence |\n|---|---|---|---|\n";
    text.extend(listed.iter().filter(|it| it.is_fault).map(fault_row));
    Ok(text)
}

/// `page` with the tables of `description` between their two marks.
fn updated(page: &str, description: &Description, listed: &[Entry]) -> Result<String> {
    let mark = format!("<!-- {} -->\n", description.model.settings.name);
    let parts = page
        .split_once(&mark)
        .and_then(|(start, rest)| Some((start, rest.split_once(&mark)?.1)));
    let (start, end) = parts.with_context(|| format!("{PATH} needs two lines {mark}"))?;
    Ok(format!(
        "{start}{mark}\n{}\n{mark}{end}",
        tables(description, listed)?
    ))
}

/// Brings the page at `path` up to date.
pub fn write(path: &Path, description: &Description, listed: &[Entry]) -> Result<()> {
    let page = fs::read_to_string(path).with_context(|| path.display().to_string())?;
    Ok(fs::write(path, updated(&page, description, listed)?)?)
}

/// The page says what the lists do.
pub fn check() -> Result<String> {
    let page = fs::read_to_string(workspace::root().join(PATH))?;
    let mut entries = 0;
    for isa in ["riscv", "hexagon", "aarch64"] {
        let (description, listed) = super::shipped(isa)?;
        ensure!(
            updated(&page, &description, &listed)? == page,
            "{PATH} is out of date; run `cargo xtask compare descriptions/{isa}/{isa}.isa --write-page`"
        );
        entries += listed.len();
    }
    Ok(format!("{PATH} has all {entries} listed entries"))
}
