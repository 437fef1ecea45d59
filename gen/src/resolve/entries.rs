//! Lists of entries, as register classes and enums have them.

use indexmap::IndexMap;
use isagen_runtime::Condition;
use isagen_runtime::tables::form::ClassKind;

use super::Lowering;
use super::expression::{OperandNames, Site};
use crate::model::{Class, Entry};
use crate::syntax::source::Place;
use crate::syntax::tree::{self, Definitions, Expr, ExprKind, Name, Piece};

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

impl Lowering<'_> {
    pub(super) fn enums(&mut self, definitions: &Definitions) {
        let mut declared: Vec<_> = definitions.enums.iter().collect();
        declared.sort_by_key(|it| &it.name.text);
        for declared in declared {
            let mut entries = Vec::new();
            for Listed {
                name,
                code,
                needs,
                source,
                ..
            } in self.list(&declared.entries, &IndexMap::new())
            {
                let site = Site::new(&OperandNames(&[]), 0);
                let mut columns: Vec<_> = source
                    .arguments
                    .iter()
                    .map(|it| self.constant(it, site).unwrap_or(0))
                    .collect();
                let wanted = declared.columns.len();
                if columns.len() != wanted {
                    self.report
                        .error(
                            name.place,
                            format!("this entry has {} columns, not {wanted}", columns.len()),
                        )
                        .hint("give a number in parentheses for each name after the enum's");
                    columns.resize(wanted, 0);
                }
                if entries
                    .last()
                    .is_some_and(|last: &Entry| last.code == code && last.columns != columns)
                {
                    self.report
                        .error(name.place, "this entry has the code of another, but other columns")
                        .hint("columns go by code; use two enums, or test the feature where they are read");
                }
                entries.push(Entry {
                    code,
                    value: code,
                    needs,
                    text: name.text,
                    columns,
                });
            }
            if entries.is_empty() && declared.entries.iter().all(|it| it.last.is_none()) {
                self.expected::<()>(
                    declared.name.place,
                    "at least one entry",
                    "enum Neg { \"\", \"-\" }",
                );
            }
            let mut class = named_class(&declared.name, &declared.doc, ClassKind::Enum, entries);
            class.columns = declared
                .columns
                .iter()
                .map(|column| column.text.clone())
                .collect();
            let shown = class.entries.iter().filter(|it| !it.text.is_empty());
            let shown: Vec<_> = shown.map(|entry| format!("`{}`", entry.text)).collect();
            class.called = match shown.len() {
                0..=4 => shown.join(", "),
                _ => format!("a name of {} such as {}", class.name, shown[0]),
            };
            self.add_class(class);
        }
    }

    pub(super) fn list<'t>(
        &mut self,
        entries: &'t [tree::Entry],
        classes: &IndexMap<&str, (&tree::Registers, Vec<Listed<'t>>)>,
    ) -> Vec<Listed<'t>> {
        let (mut list, mut code) = (Vec::new(), 0);
        for source in entries {
            match &source.code {
                Some(Expr {
                    kind: ExprKind::Number(number),
                    ..
                }) => code = *number,
                Some(other) => drop(self.expected::<()>(other.place, "a code", "r4 = 4")),
                None => {}
            }
            let needs = self
                .model
                .features
                .condition(source.condition.as_ref(), self.report);
            let names = match &source.pairs {
                Some(template) => self.pairs(&source.first, template, classes),
                None => self
                    .range(source)
                    .map(|names| names.into_iter().map(|it| (it, Vec::new())).collect()),
            };
            for (name, halves) in names.unwrap_or_default() {
                let Some(fitted) = u16::try_from(code)
                    .ok()
                    .filter(|_| list.len() < MAX_ENTRIES)
                else {
                    self.too_many(name.place);
                    return list;
                };
                code += 1;
                if name.text != "_" {
                    list.push(Listed {
                        name,
                        code: fitted,
                        needs: needs.unwrap_or_default(),
                        source,
                        halves,
                    });
                }
            }
        }
        list.sort_by_key(|listed| listed.code);
        list
    }

    fn too_many(&mut self, place: Place) {
        self.report
            .error(
                place,
                "this makes more than 16,384 entries, or a code past 65,535",
            )
            .hint("split the class, or use a class of numbers");
    }

    /// The names from `entry.first` to `entry.last`, which differ in one number.
    pub(super) fn range(&mut self, entry: &tree::Entry) -> Option<Vec<Name>> {
        let Some(last) = &entry.last else {
            return Some(vec![entry.first.clone()]);
        };
        let place = entry.first.place.to(last.place);
        let ends = split_number(&entry.first.text).zip(split_number(&last.text));
        let ends = ends
            .filter(|(a, b)| (a.0, a.2) == (b.0, b.2))
            .and_then(|(first, last)| {
                Some((first, first.1.parse::<usize>().ok()?..=last.1.parse().ok()?))
            });
        let Some(((before, digits, after), numbers)) = ends.filter(|it| !it.1.is_empty()) else {
            return self.expected(
                place,
                "two names that differ only in a rising number",
                "r0..r31",
            );
        };
        if numbers.end() - numbers.start() >= MAX_ENTRIES {
            self.too_many(place);
            return None;
        }
        let width = digits.len();
        Some(
            numbers
                .map(|number| Name {
                    text: format!("{before}{number:0width$}{after}"),
                    place,
                })
                .collect(),
        )
    }

    fn pairs(
        &mut self,
        class: &Name,
        template: &tree::Template,
        classes: &IndexMap<&str, (&tree::Registers, Vec<Listed<'_>>)>,
    ) -> Option<Vec<(Name, Vec<Name>)>> {
        let Some((_, list)) = classes.get(class.text.as_str()) else {
            self.report.unknown(
                class.place,
                "register class",
                &class.text,
                classes.keys().copied(),
            );
            return None;
        };
        let mut pairs = Vec::new();
        for pair in list
            .windows(2)
            .filter(|it| it[0].code % 2 == 0 && it[1].code == it[0].code + 1)
        {
            let mut text = String::new();
            for piece in &template.pieces {
                match piece {
                    Piece::Text(piece) => text += &piece.text,
                    Piece::Again(half) if half.text == "lo" => text += &pair[0].code.to_string(),
                    Piece::Again(half) if half.text == "hi" => text += &pair[1].code.to_string(),
                    _ => {
                        return self.expected(
                            template.place,
                            "only text, `{lo}` and `{hi}`",
                            "\"r{hi}:{lo}\"",
                        );
                    }
                }
            }
            let place = template.place;
            pairs.resize(
                usize::from(pair[0].code / 2),
                (
                    Name {
                        text: "_".to_owned(),
                        place,
                    },
                    Vec::new(),
                ),
            );
            pairs.push((
                Name { text, place },
                pair.iter().map(|half| half.name.clone()).collect(),
            ));
        }
        Some(pairs)
    }
}

/// `text` before its last number, that number, and after it.
fn split_number(text: &str) -> Option<(&str, &str, &str)> {
    let end = text.rfind(|it: char| it.is_ascii_digit())? + 1;
    let before = text[..end].trim_end_matches(|it: char| it.is_ascii_digit());
    Some((before, &text[before.len()..end], &text[end..]))
}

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
