//! ISA strings, which name a CPU in a build attribute or a mapping symbol: a base, then extensions
//! with versions, as in `base64a2p1_b1p0`. People leave out versions and underscores, and name a
//! CPU for a set of extensions. Linkers read only the full form.

use isagen_runtime::tables::object::ObjectTables;
use isagen_runtime::{Cpu, FeatureSet, Isa};

use crate::error::{Error, Result, fail};
use crate::target::IsaExt;

/// An extension's name, and its version if the text has one.
type Extension<'s> = (&'s str, Option<&'s str>);

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

/// The length of the version, `2` or `2p1`, that `text` starts with.
fn version_length(text: &str) -> usize {
    let after_major = text.trim_start_matches(is_digit);
    let minor = after_major.strip_prefix('p');
    let minor = minor.filter(|it| after_major.len() < text.len() && it.starts_with(is_digit));
    text.len()
        - minor
            .map_or(after_major, |it| it.trim_start_matches(is_digit))
            .len()
}

/// Splits a word into a name and the version that ends it, which has both of its numbers.
fn split_version(word: &str) -> Extension<'_> {
    let major = word.strip_suffix(is_digit);
    let major = major.and_then(|it| it.trim_end_matches(is_digit).strip_suffix('p'));
    match major.filter(|it| it.ends_with(is_digit)) {
        Some(major) => {
            let (name, version) = word.split_at(major.trim_end_matches(is_digit).len());
            (name, Some(version))
        }
        None => (word, None),
    }
}

/// The extensions of the first word of a string, which nothing separates. Each is the longest
/// feature that fits, or one letter.
fn run_together<'s>(isa: &Isa, mut text: &'s str) -> Vec<Extension<'s>> {
    let (features, mut extensions) = (isa.features(), Vec::new());
    while let Some(letter) = text.chars().next() {
        let names = features
            .features
            .iter()
            .map(|it| it.name.text(features.text));
        let longest = names
            .filter(|name| text.starts_with(name))
            .map(str::len)
            .max();
        let (name, rest) = text.split_at(longest.unwrap_or(letter.len_utf8()));
        let (version, rest) = rest.split_at(version_length(rest));
        extensions.push((name, Some(version).filter(|it| !it.is_empty())));
        text = rest;
    }
    extensions
}

/// The CPU that `text` names, and the extensions that it spells out.
fn parse<'s>(isa: &Isa, text: &'s str) -> Result<(Cpu, Vec<Extension<'s>>)> {
    let (features, tables) = (isa.features(), isa.objects());
    let mut words = text.split('_');
    let first = words.next().unwrap_or_default();
    let mut bases = tables.bases.iter().map(|it| it.name.text(tables.text));
    let (cpu, mut extensions) = match bases.find(|base| first.starts_with(base)) {
        // The base and the first extension are a CPU's name, which may stand for several.
        Some(base) => {
            let mut extensions = run_together(isa, &first[base.len()..]);
            let name = extensions.first().map_or("", |it| it.0);
            if !name.is_empty() && features.feature(name).is_none() {
                extensions.remove(0);
            }
            (&first[..base.len() + name.len()], extensions)
        }
        None => (split_version(first).0, Vec::new()),
    };
    let cpu = features.cpu(cpu).map_err(Error::new)?;
    extensions.extend(words.filter(|it| !it.is_empty()).map(split_version));
    let known = extensions.iter().filter_map(|it| features.feature(it.0));
    let cpu = features.cpu_with(cpu.features() | known.collect());
    Ok((cpu, extensions))
}

/// The CPU that an ISA string names. Extensions that the description does not have are dropped:
/// their instructions are then unknown.
pub(crate) fn cpu_named(isa: &Isa, text: &str) -> Result<Cpu> {
    parse(isa, text).map(|(cpu, _)| cpu)
}

/// The features of `isa`'s CPU that an ISA string does not speak of, such as a mode of the
/// assembler. They stay on when a string chooses another CPU.
pub(crate) fn unnamed_features(isa: &Isa) -> FeatureSet {
    let (tables, features) = (isa.objects(), isa.features());
    let bits = tables
        .extensions
        .iter()
        .filter_map(|it| features.feature(it.name.text(tables.text)));
    let of_cpus = features.cpus.iter().fold(FeatureSet::EMPTY, |all, cpu| {
        all | features.set(cpu.features)
    });
    let named = of_cpus | bits.collect();
    if tables.bases.is_empty() {
        FeatureSet::EMPTY
    } else {
        isa.cpu().features() & !named
    }
}

/// The full string of `isa`'s CPU, if the description has ISA strings.
pub(crate) fn of_cpu(isa: &Isa) -> Option<String> {
    write(isa, Vec::new())
}

/// The full form of `text`, with whatever else `isa`'s CPU has. Versions that `text` states are
/// kept, and so are extensions that the description does not have.
pub(crate) fn normalize(isa: &Isa, text: &str) -> Result<String> {
    let (_, extensions) = parse(isa, text)?;
    let mut stated = Vec::new();
    for (name, version) in extensions
        .into_iter()
        .filter(|_| !isa.objects().bases.is_empty())
    {
        let is_name = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || is_digit(c));
        match version {
            _ if !is_name => fail!("an extension's name is lower-case letters and digits"),
            Some(version) if version.contains('p') => stated.push((name, version.into())),
            Some(major) => stated.push((name, format!("{major}p0"))),
            None if isa.features().feature(name).is_some() => {}
            None => fail!(
                "the description has no extension `{name}`; \
                 to name it anyway, give its version, as in `{name}1p0`"
            ),
        }
    }
    Ok(write(isa, stated).unwrap_or_else(|| text.into()))
}

fn write<'s>(isa: &Isa<'s>, mut extensions: Vec<(&'s str, String)>) -> Option<String> {
    let (tables, cpu) = (isa.objects(), isa.cpu());
    let base = tables.bases.iter().find(|it| cpu.satisfies(it.when))?;
    for row in tables.extensions {
        let name = row.name.text(tables.text);
        let bit = isa.features().feature(name);
        if cpu.satisfies(row.when) || bit.is_some_and(|bit| cpu.features().contains(bit)) {
            extensions.push((name, row.version.text(tables.text).into()));
        }
    }
    extensions.sort_by_key(|&(name, _)| (rank(tables, name), name));
    extensions.dedup_by_key(|it| it.0);
    let words = extensions
        .iter()
        .map(|(name, version)| format!("{name}{version}"));
    Some(base.name.text(tables.text).to_owned() + &Vec::from_iter(words).join("_"))
}

/// The position in the description's `order` of the first entry that starts `name`.
fn rank(tables: &ObjectTables, name: &str) -> usize {
    let mut starts = tables.extension_order.iter().map(|it| it.text(tables.text));
    starts
        .position(|start| name.starts_with(start))
        .unwrap_or(usize::MAX)
}
