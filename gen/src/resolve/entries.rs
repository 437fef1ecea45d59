//! Lists of entries, as register classes and enums have them.

use indexmap::IndexMap;
use isagen_runtime::Condition;
use isagen_runtime::tables::form::ClassKind;

use super::Resolver;
use super::expression::{OperandNames, Site};
use crate::model::{Class, Entry};
use crate::syntax::source::Place;
use crate::syntax::tree::{self, Definitions, Name, Piece};

const MAX_ENTRIES: usize = 16_384;

/// An entry of a list, after ranges and pairs are spelt out.
#[derive(Clone)]
pub(super) struct Listed<'t> {
    pub name: Name,
    pub code: u16,
    pub needs: Condition,
    pub source: &'t tree::Entry,
    /// The halves of a pair.
    pub halves: Vec<Name>,
}

/// The register classes so far by name, each with its declaration and its entries.
pub(super) type RegisterLists<'t> = IndexMap<&'t str, (&'t tree::Registers, Vec<Listed<'t>>)>;

impl Resolver<'_> {
    pub(super) fn enums(&mut self, definitions: &Definitions) {
        let mut declared: Vec<_> = definitions.enums.iter().collect();
        declared.sort_by_key(|it| &it.name.text);
        for declared in declared {
            let (name, mut entries) = (&declared.name, Vec::new());
            for listed in self.list(&declared.entries, &IndexMap::new()) {
                entries.push(self.enum_entry(listed, declared.columns.len(), entries.last()));
            }
            if entries.is_empty() && declared.entries.iter().all(|it| it.last.is_none()) {
                self.expected::<()>(name.place, "at least one entry", "enum Neg { \"\", \"-\" }");
            }
            let mut class = named_class(name, &declared.doc, ClassKind::Enum, entries);
            class.columns = declared.columns.iter().map(|it| it.text.clone()).collect();
            let shown = class.entries.iter().filter(|it| !it.text.is_empty());
            let shown: Vec<_> = shown.map(|entry| format!("`{}`", entry.text)).collect();
            class.called = match shown.len() {
                0..=4 => shown.join(", "),
                _ => format!("a name of {} such as {}", class.name, shown[0]),
            };
            self.add_class(class);
        }
    }

    /// The entry that follows `before` in an enum with `wanted` columns.
    fn enum_entry(&mut self, listed: Listed<'_>, wanted: usize, before: Option<&Entry>) -> Entry {
        let (site, code) = (Site::new(&OperandNames(&[]), 0), listed.code);
        let arguments = listed.source.arguments.iter();
        let mut columns = Vec::from_iter(arguments.map(|it| self.constant(it, site).unwrap_or(0)));
        if columns.len() != wanted {
            let message = format!("this entry has {} columns, not {wanted}", columns.len());
            let hint = "give a number in parentheses for each name after the enum's";
            self.complain(listed.name.place, message, hint);
            columns.resize(wanted, 0);
        }
        if before.is_some_and(|it| it.code == code && it.columns != columns) {
            let message = "this entry has the code of another, but other columns";
            let hint = "columns go by code; use two enums, or test the feature where they are read";
            self.complain(listed.name.place, message, hint);
        }
        Entry {
            code,
            value: code,
            needs: listed.needs,
            text: listed.name.text,
            columns,
        }
    }

    /// `entries` with their ranges and pairs spelt out, in the order of their codes.
    pub(super) fn list<'t>(
        &mut self,
        entries: &'t [tree::Entry],
        classes: &RegisterLists<'t>,
    ) -> Vec<Listed<'t>> {
        let (mut list, mut code) = (Vec::new(), 0);
        for source in entries {
            if let Some(stated) = &source.code {
                let wrong = || self.expected(stated.place, "a code", "r4 = 4");
                code = stated.number().or_else(wrong).unwrap_or(code);
            }
            let condition = source.condition.as_ref();
            let needs = self.model.features.condition(condition, self.report);
            let alone = |names: Vec<_>| names.into_iter().map(|it| (it, Vec::new())).collect();
            let names = match &source.pairs {
                Some(template) => self.pairs(&source.first, template, classes),
                None if source.has_choices => self.choices(&source.first).map(alone),
                None => self.range(source).map(alone),
            };
            for (name, halves) in names.unwrap_or_default() {
                if u16::try_from(code).is_err() || list.len() == MAX_ENTRIES {
                    self.too_many(name.place);
                    return list;
                } else if name.text != "_" {
                    list.push(Listed {
                        name,
                        code: code as u16,
                        needs: needs.unwrap_or_default(),
                        source,
                        halves,
                    });
                }
                code += 1;
            }
        }
        list.sort_by_key(|listed| listed.code);
        list
    }

    fn too_many(&mut self, place: Place) {
        let message = "this makes more than 16,384 entries, or a code past 65,535";
        self.complain(place, message, "split the class, or use a class of numbers");
    }

    /// The names from `entry.first` to `entry.last`, which differ in one number.
    pub(super) fn range(&mut self, entry: &tree::Entry) -> Option<Vec<Name>> {
        let Some(last) = &entry.last else {
            return Some(vec![entry.first.clone()]);
        };
        let place = entry.first.place.to(last.place);
        let ends = split_number(&entry.first.text).zip(split_number(&last.text));
        let ends = ends.filter(|(a, b)| (a.0, a.2) == (b.0, b.2));
        let ends =
            ends.and_then(|(a, b)| Some((a, a.1.parse::<usize>().ok()?..=b.1.parse().ok()?)));
        let Some(((before, digits, after), numbers)) = ends.filter(|it| !it.1.is_empty()) else {
            let what = "two names that differ only in a rising number";
            return self.expected(place, what, "r0..r31");
        };
        if numbers.end() - numbers.start() >= MAX_ENTRIES {
            self.too_many(place);
            return None;
        }
        let width = digits.len();
        let name = |number| Name::new(format!("{before}{number:0width$}{after}"), place);
        Some(numbers.map(name).collect())
    }

    /// The names that take one sign from each pair of brackets in `pattern`. The first pair changes fastest.
    fn choices(&mut self, pattern: &Name) -> Option<Vec<Name>> {
        let mut parts = pattern.text.split('[');
        let mut texts = Vec::from_iter(parts.next().map(str::to_owned));
        for part in parts {
            let Some((signs, after)) = part.split_once(']').filter(|it| !it.0.is_empty()) else {
                return self.expected(pattern.place, "signs between brackets", "each \"[-r][-w]\"");
            };
            if texts.len() * signs.chars().count() > MAX_ENTRIES {
                self.too_many(pattern.place);
                return None;
            }
            let with = |sign| texts.iter().map(move |it| format!("{it}{sign}{after}"));
            texts = signs.chars().flat_map(with).collect();
        }
        Some(
            texts
                .into_iter()
                .map(|it| Name::new(it, pattern.place))
                .collect(),
        )
    }

    /// The entries that `pairs class "template"` stands for, each with its halves.
    fn pairs(
        &mut self,
        class: &Name,
        template: &tree::Template,
        classes: &RegisterLists<'_>,
    ) -> Option<Vec<(Name, Vec<Name>)>> {
        let Some((_, list)) = classes.get(class.text.as_str()) else {
            return self
                .report
                .refuse_name("register class", class, classes.keys());
        };
        let (mut pairs, place) = (Vec::new(), template.place);
        let is_pair =
            |it: &&[Listed<'_>]| it[0].code.is_multiple_of(2) && it[1].code == it[0].code + 1;
        for pair in list.windows(2).filter(is_pair) {
            let mut text = String::new();
            for piece in &template.pieces {
                text += &match piece {
                    Piece::Text(piece) => piece.text.clone(),
                    Piece::Again(half) if half.text == "lo" => pair[0].code.to_string(),
                    Piece::Again(half) if half.text == "hi" => pair[1].code.to_string(),
                    _ => self.expected(place, "only text, `{lo}` and `{hi}`", "\"r{hi}:{lo}\"")?,
                };
            }
            let halves = pair.iter().map(|half| half.name.clone()).collect();
            let gap = (Name::new("_", place), Vec::new());
            pairs.resize(usize::from(pair[0].code / 2), gap);
            pairs.push((Name { text, place }, halves));
        }
        Some(pairs)
    }
}

/// `text` in three: what is before its last number, that number, and what is after it.
fn split_number(text: &str) -> Option<(&str, &str, &str)> {
    let end = text.rfind(|it: char| it.is_ascii_digit())? + 1;
    let before = text[..end].trim_end_matches(|it: char| it.is_ascii_digit());
    Some((before, &text[before.len()..end], &text[end..]))
}

/// A register class or an enum with these `entries`, which are in the order of their codes.
pub(super) fn named_class(name: &Name, doc: &str, kind: ClassKind, entries: Vec<Entry>) -> Class {
    let last = entries.last().map_or(0, |entry| entry.code);
    Class {
        doc: doc.to_owned(),
        place: Some(name.place),
        width: (16 - last.leading_zeros()) as u8,
        known: kind == ClassKind::Enum,
        entries: entries.into(),
        ..Class::new(&name.text, kind)
    }
}
