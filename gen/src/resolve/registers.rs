//! Register classes and enums: lists of entries, and the registers that they name.

use std::cmp::Reverse;

use indexmap::IndexMap;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{ClassId, Condition, Register};

use super::Lowering;
use super::expression::{Operands, Site};
use crate::model::{Class, Entry, RegisterDefinition};
use crate::syntax::source::Place;
use crate::syntax::tree::{self, Definitions, Expr, ExprKind, Name, Piece};

const MAX_ENTRIES: usize = 16_384;

/// An entry of a list, after ranges and pairs are spelt out.
#[derive(Clone)]
struct Listed<'t> {
    name: Name,
    code: u16,
    needs: Condition,
    source: &'t tree::Entry,
    /// The halves of a pair.
    halves: Vec<Name>,
}

/// What a register with this text is called in expressions and in Rust.
fn identifier(text: &str) -> String {
    text.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

impl Lowering<'_> {
    pub(super) fn registers(&mut self, definitions: &Definitions) {
        let mut declared: Vec<_> = definitions.registers.iter().collect();
        declared.sort_by_key(|class| {
            (
                class.entries.iter().any(|it| it.pairs.is_some()),
                &class.name.text,
            )
        });
        let mut lists = IndexMap::new();
        for class in declared {
            let list = self.list(&class.entries, &lists);
            lists
                .entry(class.name.text.as_str())
                .or_insert((class, list));
        }
        // Numbering the largest classes first makes most classes runs of numbers.
        lists.sort_by_cached_key(|name, (_, list)| (Reverse(list.len()), *name));
        for (class, list) in lists.values() {
            self.register_class(class, list);
        }
        for (class, list) in lists.values() {
            self.spellings(class, list);
        }
        for (class, list) in lists.values() {
            list.iter().for_each(|listed| _ = self.parts(listed));
            class
                .constants
                .iter()
                .for_each(|entry| _ = self.constant_register(entry));
        }
    }

    fn register_class(&mut self, declared: &tree::Registers, list: &[Listed<'_>]) {
        let id = ClassId(self.model.classes.len() as u16);
        let width = u16::try_from(declared.width).unwrap_or(0);
        if width == 0 {
            self.expected::<()>(
                declared.name.place,
                "a width from 1 to 65535 bits",
                "registers R: 32",
            );
        }
        let mut entries = Vec::new();
        for Listed {
            name, code, needs, ..
        } in list
        {
            let (registers, key) = (&mut self.model.registers, identifier(&name.text));
            if registers.len() == u16::MAX.into() {
                self.report
                    .error(declared.name.place, "there are too many registers")
                    .hint("the most is 65535");
                break;
            }
            let register = *self
                .model
                .register_names
                .entry(key.clone())
                .or_insert_with(|| {
                    let (text, place) = (name.text.clone(), name.place);
                    registers.push(RegisterDefinition {
                        name: key,
                        text,
                        place,
                        class: id,
                        width,
                        ..Default::default()
                    });
                    Register(registers.len() as u16 - 1)
                });
            let known = &mut registers[register.index()];
            if known.width != width {
                self.report
                    .error(
                        declared.name.place,
                        "the registers of this class have another width elsewhere",
                    )
                    .label(
                        known.place,
                        format!("`{}` has {} bits here", known.text, known.width),
                    )
                    .hint("a register named in several classes is one register");
            }
            known.dwarf = known
                .dwarf
                .or(declared.dwarf.map(|base| (base as u16).wrapping_add(*code)));
            let (text, columns) = (known.text.clone(), Vec::new());
            entries.push(Entry {
                code: *code,
                value: register.0,
                needs: *needs,
                text,
                columns,
            });
        }
        let mut class = named_class(&declared.name, &declared.doc, ClassKind::Registers, entries);
        class.called = declared
            .called
            .clone()
            .unwrap_or_else(|| format!("a register of {}", class.name));
        self.add_class(class);
    }

    fn spellings(&mut self, class: &tree::Registers, list: &[Listed<'_>]) {
        let mut code = 0;
        for entry in &class.also {
            let named = entry
                .code
                .as_ref()
                .filter(|it| !matches!(it.kind, ExprKind::Number(_)));
            if let Some(Expr {
                kind: ExprKind::Number(first),
                ..
            }) = entry.code
            {
                code = first;
            }
            for name in self.range(entry).unwrap_or_default() {
                let by_code = list.iter().find(|listed| i64::from(listed.code) == code);
                let register = match named {
                    Some(register) => self.register(register),
                    None => by_code.and_then(|it| {
                        self.model
                            .register_names
                            .get(&identifier(&it.name.text))
                            .copied()
                    }),
                };
                code = code.saturating_add(named.is_none().into());
                if let Some(register) = register.filter(|_| name.text != "_") {
                    self.spelling(name, register);
                }
            }
        }
        for listed in list {
            if let Some(&register) = self
                .model
                .register_names
                .get(&identifier(&listed.name.text))
            {
                self.model
                    .register_names
                    .entry(listed.name.text.clone())
                    .or_insert(register);
            }
        }
    }

    fn spelling(&mut self, name: Name, register: Register) {
        let known = *self
            .model
            .register_names
            .entry(name.text.clone())
            .or_insert(register);
        let definition = &mut self.model.registers[known.index()];
        if known != register {
            self.report
                .duplicate("register", &name.text, definition.place, name.place);
        } else if definition.text != name.text && !definition.also.contains(&name.text) {
            definition.also.push(name.text);
            definition.also.sort();
        }
    }

    fn parts(&mut self, listed: &Listed<'_>) -> Option<()> {
        let mut parts: Vec<_> = listed
            .source
            .arguments
            .iter()
            .map(|it| self.register(it))
            .collect();
        parts.extend(listed.halves.iter().map(|half| self.register_named(half)));
        let parts: Vec<_> = parts.into_iter().collect::<Option<_>>()?;
        let whole = *self
            .model
            .register_names
            .get(&listed.name.text)
            .filter(|_| !parts.is_empty())?;
        let registers = &mut self.model.registers;
        let bits: u32 = parts
            .iter()
            .map(|part| u32::from(registers[part.index()].width))
            .sum();
        let (width, known) = (
            registers[whole.index()].width,
            &registers[whole.index()].parts,
        );
        let fault = match parts.len() {
            _ if !known.is_empty() && *known != parts => "has other parts elsewhere",
            1 => "has only one part",
            _ if bits > width.into() => "is narrower than its parts",
            _ => {
                registers[whole.index()].parts = parts;
                return Some(());
            }
        };
        self.report
            .error(listed.name.place, format!("`{}` {fault}", listed.name.text))
            .hint("list two or more narrower registers, low part first; `also` gives other names");
        None
    }

    fn constant_register(&mut self, entry: &tree::Entry) -> Option<()> {
        let register = self.register_named(&entry.first)?;
        let Some(Expr {
            kind: ExprKind::Number(value),
            ..
        }) = entry.code
        else {
            return self.expected(
                entry.first.place,
                "the register's value",
                "constant zero = 0",
            );
        };
        self.model.registers[register.index()].constant = Some(value);
        Some(())
    }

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
                let site = Site::new(&Operands(&[]), 0);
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

    fn list<'t>(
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
    fn range(&mut self, entry: &tree::Entry) -> Option<Vec<Name>> {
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

fn named_class(name: &Name, doc: &str, kind: ClassKind, entries: Vec<Entry>) -> Class {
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
