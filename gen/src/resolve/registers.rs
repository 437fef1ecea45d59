//! Register classes, and the registers that they list.

use std::cmp::Reverse;

use indexmap::IndexMap;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{ClassId, Register};

use super::Lowering;
use super::entries::{Listed, named_class};
use crate::model::{Entry, RegisterDefinition};
use crate::syntax::tree::{self, Definitions, Expr, ExprKind, Name};

/// What a register with this text is called in expressions and in Rust.
pub(super) fn identifier(text: &str) -> String {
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
}
