//! ISA strings, which name a CPU in a build attribute or a mapping symbol: a base, then extensions
//! with versions, as in `base64a2p1_b1p0`, where `p` is the description's `separator`. People leave
//! out versions and underscores, and name a CPU for a set of extensions. Linkers read only the full
//! form.

use isagen_runtime::{Cpu, FeatureSet, Isa};

use crate::error::{Error, Result, fail};
use crate::target::IsaExt;

/// An extension's name, and its version, which is empty if the text has none.
type Extension<'s> = (&'s str, &'s str);

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

/// Tells whether a character can stand between the two numbers of a version.
fn separator(isa: &Isa) -> impl Fn(char) -> bool {
    let own = isa.objects().version_separator.chars().next();
    move |c| own.map_or(c.is_ascii_lowercase(), |own| c == own)
}

/// What follows the version, `2` or `2p1`, that `text` may start with.
fn after_version<'s>(isa: &Isa, text: &'s str) -> &'s str {
    let after_major = text.trim_start_matches(is_digit);
    let minor = after_major.strip_prefix(separator(isa));
    let minor = minor.filter(|it| after_major.len() < text.len() && it.starts_with(is_digit));
    minor.map_or(after_major, |it| it.trim_start_matches(is_digit))
}

/// Splits a word into a name and the version that ends it, which has both of its numbers.
fn split_version<'s>(isa: &Isa, word: &'s str) -> Extension<'s> {
    let major = word.trim_end_matches(is_digit).strip_suffix(separator(isa));
    let major = major.filter(|it| it.ends_with(is_digit) && word.ends_with(is_digit));
    word.split_at(major.map_or(word, |it| it.trim_end_matches(is_digit)).len())
}

/// The extensions of the first word of a string, which nothing separates. Each is the longest
/// feature that fits, or one letter.
fn run_together<'s>(isa: &Isa, mut text: &'s str) -> Vec<Extension<'s>> {
    let (tables, mut extensions) = (isa.features(), Vec::new());
    while let Some(letter) = text.chars().next() {
        let names = tables.features.iter().map(|it| it.name.text(tables.text));
        let longest = names.filter(|it| text.starts_with(it)).map(str::len).max();
        let (name, rest) = text.split_at(longest.unwrap_or(letter.len_utf8()));
        text = after_version(isa, rest);
        extensions.push((name, &rest[..rest.len() - text.len()]));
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
        None => (split_version(isa, first).0, Vec::new()),
    };
    let cpu = features.cpu(cpu).map_err(Error::new)?;
    let words = words.filter(|it| !it.is_empty());
    extensions.extend(words.map(|it| split_version(isa, it)));
    let known = extensions.iter().filter_map(|it| features.feature(it.0));
    let cpu = features.cpu_with(cpu.features() | known.collect());
    Ok((cpu, extensions))
}

/// The CPU that an ISA string names. Extensions that the description does not have are dropped:
/// their instructions are then unknown.
pub(crate) fn cpu_named(isa: &Isa, text: &[u8]) -> Result<Cpu> {
    parse(isa, &String::from_utf8_lossy(text)).map(|(cpu, _)| cpu)
}

/// The features of `isa`'s CPU that an ISA string does not speak of, such as a mode of the
/// assembler. They stay on when a string chooses another CPU.
pub(crate) fn unnamed_features(isa: &Isa) -> FeatureSet {
    let (tables, features) = (isa.objects(), isa.features());
    if tables.bases.is_empty() {
        return FeatureSet::EMPTY;
    }
    let names = tables.extensions.iter().map(|it| it.name.text(tables.text));
    let extensions = FeatureSet::from_iter(names.filter_map(|it| features.feature(it)));
    let of_cpus = features.cpus.iter().map(|cpu| features.set(cpu.features));
    let named = of_cpus.fold(extensions, |all, own| all | own);
    isa.cpu().features() & !named
}

/// The full string of `isa`'s CPU, if the description has ISA strings.
pub(crate) fn of_cpu(isa: &Isa) -> Option<String> {
    write(isa, Vec::new())
}

/// The full form of `text`, with whatever else `isa`'s CPU has. Versions that `text` states are
/// kept, and so are extensions that the description does not have.
pub(crate) fn normalize(isa: &Isa, text: &str) -> Result<String> {
    let (_, extensions) = parse(isa, text)?;
    let (tables, mut stated) = (isa.objects(), Vec::new());
    let separator = tables.version_separator;
    for (name, version) in extensions.into_iter().filter(|_| !tables.bases.is_empty()) {
        let is_name = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || is_digit(c));
        match version {
            _ if !is_name => fail!("an extension's name is lower-case letters and digits"),
            "" if isa.features().feature(name).is_some() => {}
            "" => fail!(
                "the description has no extension `{name}`; \
                 to name it anyway, give its version, as in `{name}1{separator}0`"
            ),
            _ if version.contains(separator) => stated.push((name, version.into())),
            major => stated.push((name, format!("{major}{separator}0"))),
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
    let starts = || tables.extension_order.iter().map(|it| it.text(tables.text));
    let rank = |name: &str| starts().take_while(|it| !name.starts_with(it)).count();
    extensions.sort_by_key(|&(name, _)| (rank(name), name));
    extensions.dedup_by_key(|it| it.0);
    let words = Vec::from_iter(extensions.iter().map(|it| it.0.to_owned() + &it.1));
    Some(base.name.text(tables.text).to_owned() + &words.join("_"))
}
