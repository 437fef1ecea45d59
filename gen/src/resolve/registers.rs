//! Register classes, and the registers that they list.

use std::cmp::Reverse;

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::extend;
use isagen_runtime::{ClassId, Register};

use super::Resolver;
use super::entries::{Listed, RegisterLists, named_class};
use crate::model::{Entry, RegisterDefinition};
use crate::syntax::tree::{self, Definitions, Expr, Name};

/// What a register with this text is called in expressions and in Rust.
pub(super) fn identifier(text: &str) -> String {
    text.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

impl Resolver<'_> {
    pub(super) fn registers(&mut self, definitions: &Definitions) {
        let mut declared: Vec<_> = definitions.registers.iter().collect();
        let has_pairs = |class: &tree::Registers| class.entries.iter().any(|it| it.pairs.is_some());
        declared.sort_by_key(|class| (has_pairs(class), &class.name.text));
        let mut lists = RegisterLists::new();
        for class in declared {
            let list = self.list(&class.entries, &lists);
            lists.entry(&class.name.text).or_insert((class, list));
        }
        // Numbering the largest classes first makes most classes runs of numbers. The entries order
        // those of one size, since a register's number can show in a `where`.
        lists.sort_by_cached_key(|_, (_, list)| {
            let entries = list.iter().map(|it| (it.name.text.clone(), it.code));
            (Reverse(list.len()), Vec::from_iter(entries))
        });
        for (class, list) in lists.values() {
            self.register_class(class, list);
        }
        for (class, list) in lists.values() {
            self.spellings(class, list);
        }
        for (class, list) in lists.values() {
            list.iter().for_each(|listed| _ = self.parts(listed));
            for entry in &class.constants {
                self.constant_register(entry);
            }
        }
        for (class, list) in lists.values() {
            let Some(name) = &class.low else { continue };
            match lists.get(name.text.as_str()) {
                Some((_, wholes)) => _ = self.low_registers(name, list, wholes),
                None => _ = (self.report).refuse_name::<()>("register class", name, lists.keys()),
            }
        }
        for listed in lists.values().flat_map(|(_, list)| list) {
            self.refuse_low_parts(listed);
        }
        // Each is judged by what the description states, before any takes its constant.
        let lows = lists
            .values()
            .filter(|it| it.0.low.is_some())
            .flat_map(|it| &it.1);
        let constants = Vec::from_iter(lows.filter_map(|it| self.low_constant(it)));
        for (register, constant) in constants {
            self.model.registers[register.index()].constant = Some(constant);
        }
    }

    /// Adds the class `declared`, whose entries are `list`, and the registers that are new in it.
    fn register_class(&mut self, declared: &tree::Registers, list: &[Listed<'_>]) {
        let (id, place) = (
            ClassId(self.model.classes.len() as u16),
            declared.name.place,
        );
        let width = u16::try_from(declared.width).unwrap_or(0);
        if width == 0 {
            self.expected::<()>(place, "a width from 1 to 65535 bits", "registers R: 32");
        }
        let mut entries = Vec::new();
        for listed in list {
            let (registers, key) = (&mut self.model.registers, identifier(&listed.name.text));
            if registers.len() == u16::MAX.into() {
                self.complain(place, "there are too many registers", "the most is 65535");
                break;
            }
            let next = Register(registers.len() as u16);
            let register = *self.model.register_names.entry(key.clone()).or_insert(next);
            registers.extend((register == next).then(|| RegisterDefinition {
                name: key,
                text: listed.name.text.clone(),
                place: listed.name.place,
                class: id,
                width,
                ..Default::default()
            }));
            let known = &mut registers[register.index()];
            if known.width != width {
                let label = format!("`{}` has {} bits here", known.text, known.width);
                let message = "the registers of this class have another width elsewhere";
                let error = self.report.error(place, message).label(known.place, label);
                error.hint("a register named in several classes is one register");
            }
            if let Some(base) = declared.dwarf {
                let own = u16::try_from(base.saturating_add(listed.code.into())).ok();
                let (message, hint) = ("a DWARF number is out of range", "they are 0 to 65535");
                let own = own.or_else(|| self.report.refuse(place, message, hint));
                known.dwarf = known.dwarf.or(own);
            }
            entries.push(Entry {
                code: listed.code,
                value: register.0,
                needs: listed.needs,
                text: known.text.clone(),
                columns: Vec::new(),
            });
        }
        let mut class = named_class(&declared.name, &declared.doc, ClassKind::Registers, entries);
        let called = declared.called.clone();
        class.called = called.unwrap_or(format!("a register of {}", class.name));
        self.add_class(class);
    }

    /// The register that an entry of a class's list stands for.
    fn listed_register(&self, listed: &Listed<'_>) -> Option<Register> {
        let key = identifier(&listed.name.text);
        self.model.register_names.get(&key).copied()
    }

    /// Adds the spellings after `also`, and each register's own text, to the names of registers.
    fn spellings(&mut self, class: &tree::Registers, list: &[Listed<'_>]) {
        let mut code = 0;
        for entry in &class.also {
            self.refuse_extras(entry, "also");
            code = entry.code.as_ref().and_then(Expr::number).unwrap_or(code);
            let named = entry.code.as_ref().filter(|it| it.number().is_none());
            for name in self.range(entry).unwrap_or_default() {
                let by_code = list.iter().find(|listed| i64::from(listed.code) == code);
                let register = match (named, by_code) {
                    (Some(register), _) => self.register(register),
                    (_, Some(listed)) => self.listed_register(listed),
                    // A range may run over codes that have no register.
                    _ if entry.last.is_some() || name.text == "_" => None,
                    _ => {
                        let message = format!("this class has no register with the code {code}");
                        self.refuse(name.place, message, "name one, as in `also sp = r2`")
                    }
                };
                code = code.saturating_add(named.is_none().into());
                if let Some(register) = register.filter(|_| name.text != "_") {
                    self.spelling(name, register);
                }
            }
        }
        for listed in list {
            if let Some(register) = self.listed_register(listed) {
                let text = listed.name.text.clone();
                self.model.register_names.entry(text).or_insert(register);
            }
        }
    }

    /// Reports what only an entry of a class's list can have, in an entry after `keyword`.
    fn refuse_extras(&mut self, entry: &tree::Entry, keyword: &str) {
        if entry.condition.is_some() || entry.pairs.is_some() || !entry.arguments.is_empty() {
            let message = format!("an entry after `{keyword}` takes no `if`, `pairs` or parts");
            self.complain(
                entry.first.place,
                message,
                "remove that; the entries of the class's own list take them",
            );
        }
    }

    fn spelling(&mut self, Name { text, place }: Name, register: Register) {
        let known = self.model.register_names.entry(text.clone());
        let known = *known.or_insert(register);
        let definition = &mut self.model.registers[known.index()];
        if known != register {
            self.report
                .duplicate("register", &text, definition.place, place);
        } else if definition.text != text && !definition.also.contains(&text) {
            definition.also.push(text);
            definition.also.sort();
        }
    }

    /// Gives the register of `listed` the parts that the entry names.
    fn parts(&mut self, listed: &Listed<'_>) -> Option<()> {
        let named = listed.source.arguments.iter();
        let mut parts = Vec::from_iter(named.map(|it| self.register(it)));
        parts.extend(listed.halves.iter().map(|half| self.register_named(half)));
        let parts: Vec<_> = parts.into_iter().collect::<Option<_>>()?;
        let whole = self.listed_register(listed).filter(|_| !parts.is_empty())?;
        let registers = &mut self.model.registers;
        let widths = parts.iter().map(|part| registers[part.index()].width);
        let bits: u32 = widths.map(u32::from).sum();
        let whole = &mut registers[whole.index()];
        let fault = match parts.len() {
            _ if !whole.parts.is_empty() && whole.parts != parts => "has other parts elsewhere",
            1 => "has only one part",
            _ if bits > whole.width.into() => "is narrower than its parts",
            _ => {
                whole.parts = parts;
                return Some(());
            }
        };
        let message = format!("`{}` {fault}", listed.name.text);
        let hint = "list two or more narrower registers, low part first; `also` gives other names";
        self.refuse(listed.name.place, message, hint)
    }

    /// Makes each register of `list` the low bits of the one of `wholes` that has its code. `class`
    /// is the name after `low`.
    fn low_registers(
        &mut self,
        class: &Name,
        list: &[Listed<'_>],
        wholes: &[Listed<'_>],
    ) -> Option<()> {
        let hint = "`low` names a class with the same codes, whose registers are at least as wide";
        for listed in list {
            let Some(whole) = wholes.iter().find(|it| it.code == listed.code) else {
                let message = format!(
                    "`{}` has no register with the code {}",
                    class.text, listed.code
                );
                return self.refuse(class.place, message, hint);
            };
            let (own, whole) = (self.listed_register(listed)?, self.listed_register(whole)?);
            let width = self.model.registers[whole.index()].width;
            let lies_in_itself = self.rests_on(whole, own);
            let own = &mut self.model.registers[own.index()];
            let fault = if own.width > width {
                "is wider than the register that it lies in"
            } else if lies_in_itself {
                "would lie in itself"
            } else if !own.parts.is_empty() || own.whole.is_some_and(|it| it != whole) {
                "is made of other registers elsewhere"
            } else {
                own.whole = Some(whole);
                continue;
            };
            return self.refuse(class.place, format!("`{}` {fault}", listed.name.text), hint);
        }
        Some(())
    }

    /// Whether `register` is `other`, or lies in it or has it as a part, however indirectly.
    fn rests_on(&self, register: Register, other: Register) -> bool {
        let own = &self.model.registers[register.index()];
        register == other
            || (own.whole.iter().chain(&own.parts)).any(|&it| self.rests_on(it, other))
    }

    /// A `low` register with the constant that it has from the widest register that it lies in.
    fn low_constant(&mut self, listed: &Listed<'_>) -> Option<(Register, i64)> {
        let (register, registers) = (self.listed_register(listed)?, &self.model.registers);
        let own = &registers[register.index()];
        let outer = std::iter::successors(Some(own), |it| Some(&registers[it.whole?.index()]));
        let constant = outer.last()?.constant;
        let low_bits = |it: Option<i64>| Some(extend(it?, own.width.min(64).into(), false));
        if own.constant.is_some() && low_bits(own.constant) != low_bits(constant) {
            let message = format!(
                "`{}` is constant, and the register that it lies in does not have that value",
                own.text
            );
            return self.refuse(
                listed.name.place,
                message,
                "state the constant only for the widest register",
            );
        }
        Some((register, constant?))
    }

    /// Refuses a register with a part that is only the low bits of another.
    fn refuse_low_parts(&mut self, listed: &Listed<'_>) -> Option<()> {
        let (whole, registers) = (self.listed_register(listed)?, &self.model.registers);
        let mut parts = registers[whole.index()]
            .parts
            .iter()
            .map(|it| &registers[it.index()]);
        let part = parts.find(|it| it.whole.is_some())?;
        let message = format!(
            "`{}` is the low bits of a register, and so cannot be a part",
            part.text
        );
        self.refuse(
            listed.name.place,
            message,
            "name the registers one by one in the template",
        )
    }

    /// Resolves an entry after `constant`, such as `zero = 0`.
    fn constant_register(&mut self, entry: &tree::Entry) -> Option<()> {
        self.refuse_extras(entry, "constant");
        let Some(value) = entry.code.as_ref().and_then(Expr::number) else {
            let what = "the register's value";
            return self.expected(entry.first.place, what, "constant zero = 0");
        };
        for name in self.range(entry)? {
            let register = self.register_named(&name)?;
            self.model.registers[register.index()].constant = Some(value);
        }
        Some(())
    }
}
