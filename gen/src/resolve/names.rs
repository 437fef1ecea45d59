//! Finds what a name in an expression stands for: an operand, a binding, a register or a feature.

use isagen_runtime::tables::form::ClassKind;

use super::Resolver;
use super::expression::{Local, Reading, Site, Typed};
use crate::model::expression::{self, INTEGER};
use crate::syntax::MAX_NESTING;
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, Name, Path};

/// The most bindings that one expression may expand, counting repeats.
const MAX_EXPANSIONS: usize = 10_000;

impl Resolver<'_> {
    /// The value that `text` spells in the class that `site` expects.
    pub(super) fn entry(&mut self, text: &str, place: Place, site: Site<'_>) -> Option<Typed> {
        let Some(class) = site.class.map(|class| self.model.class(class)) else {
            self.report.error(place, "a string is not a number").hint(
                "compare it with an operand whose class has this entry, as in `z == \".64\"`",
            );
            return None;
        };
        let Some(value) = class.value_named(text) else {
            let known = class.entries.iter().map(|entry| entry.text.as_str());
            self.report
                .unknown(place, &format!("entry of {}", class.name), text, known);
            return None;
        };
        Some(Typed {
            id: self.model.expressions.number(value),
            class: site.class,
        })
    }

    /// Compiles a name with the columns or halves that follow it, as in `pair.lo`.
    pub(super) fn path(&mut self, path: &Path, site: Site<'_>) -> Option<Typed> {
        let first = &path.names[0];
        if let Some(value) = site
            .values
            .iter()
            .position(|it| *it == first.text && !path.dollar)
        {
            return Some(self.model.expressions.number(value as i64).into());
        }
        let (mut typed, used) = match self.find(path, site) {
            Some(Local::Operand(index, class, used)) => {
                let id = self.model.expressions.operand(index);
                if site.frame != 0 {
                    self.note_operand(path.place.to(path.names[used - 1].place), index);
                }
                (Typed { id, class }, used)
            }
            Some(Local::Value(typed)) => (typed, 1),
            Some(Local::Text(text)) => (self.entry(&text, path.place, site)?, 1),
            Some(Local::Expr(expr, frame, used)) => {
                let is_whole = used == path.names.len();
                let site = if is_whole {
                    site
                } else {
                    site.reading(Reading::Register)
                };
                let typed = self.binding_value(path, (expr, frame, used), site)?;
                if is_whole {
                    return Some(typed);
                }
                (typed, used)
            }
            None => match self.program_counter(&first.text, site) {
                Some(address) => (address.into(), 1),
                None => (self.global(path, site)?, 1),
            },
        };
        for name in &path.names[used..] {
            typed = self.column(typed, name)?;
        }
        self.adapted(typed, path, site)
    }

    /// What the start of `path` stands for: a behaviour's local, or else a name of the site's scope.
    pub(super) fn find<'s>(&self, path: &Path, site: Site<'s>) -> Option<Local<'s>> {
        match self.behaviour_local(path) {
            Some((typed, _)) => Some(Local::Value(typed)),
            None => site.scope.find(path, site.frame),
        }
    }

    /// Compiles the value of the binding that the first `used` names of `path` spell.
    fn binding_value(
        &mut self,
        path: &Path,
        (expr, frame, used): (&Expr, usize, usize),
        site: Site<'_>,
    ) -> Option<Typed> {
        self.expansions = if site.depth == 0 {
            0
        } else {
            self.expansions + 1
        };
        if site.depth == MAX_NESTING || self.expansions > MAX_EXPANSIONS {
            self.too_nested(&path.names[0], site);
            self.expansions = MAX_EXPANSIONS;
            return None;
        }
        self.open_bindings.truncate(site.depth);
        self.open_bindings.push((expr.place, frame));
        self.note_binding(path.place.to(path.names[used - 1].place), expr);
        self.typed(
            expr,
            Site {
                frame,
                depth: site.depth + 1,
                ..site
            },
        )
    }

    /// Reports that the binding `name` cannot be expanded at `site`.
    fn too_nested(&mut self, name: &Name, site: Site<'_>) {
        let open = &self.open_bindings[..site.depth.min(self.open_bindings.len())];
        if (1..open.len()).any(|at| open[..at].contains(&open[at])) {
            return self.circular(name);
        }
        // The outermost binding is the same for every part that is too large.
        let place = open.first().map_or(name.place, |it| it.0);
        self.report.error(place, "this expression is too large with its bindings written out").hint(format!(
            "it may use {MAX_EXPANSIONS} bindings, {MAX_NESTING} deep; pass a repeated value to a function"
        ));
    }

    pub(super) fn circular(&mut self, name: &Name) {
        self.report
            .error(
                name.place,
                format!("`{}` is defined in terms of itself", name.text),
            )
            .hint(format!(
                "bindings and operand definitions nest at most {MAX_NESTING} deep"
            ));
    }

    fn global(&mut self, path: &Path, site: Site<'_>) -> Option<Typed> {
        let (name, model) = (&path.names[0], &mut self.model);
        let class = site.class.map(|class| &model.classes[class.index()]);
        if path.dollar {
        } else if let Some(value) = class.and_then(|class| class.value_named(&name.text)) {
            return Some(Typed {
                id: model.expressions.number(value),
                class: site.class,
            });
        } else if let Some(register) = model.register_names.get(&name.text) {
            let class = Some(model.registers[register.index()].class);
            return Some(Typed {
                id: model.expressions.number(register.0.into()),
                class,
            });
        } else if let Some(bit) = model.features.features.get_index_of(&name.text) {
            return Some(
                model
                    .expressions
                    .add(expression::Expr::Feature(bit as u32), INTEGER)
                    .into(),
            );
        }
        let mut locals = site.scope.names(site.frame);
        locals.extend(
            self.context
                .iter()
                .flat_map(|it| it.names())
                .map(str::to_owned),
        );
        let locals = locals.iter().chain(site.values);
        if path.dollar || !site.values.is_empty() {
            let what = if path.dollar { "binding" } else { "value" };
            let known = locals.filter(|it| path.dollar || site.values.contains(it));
            self.report
                .unknown(name.place, what, &name.text, known.map(String::as_str));
        } else {
            let globals = model
                .register_names
                .keys()
                .chain(model.features.features.keys());
            self.report.unknown(
                name.place,
                "name",
                &name.text,
                locals.chain(globals).map(String::as_str),
            );
        }
        None
    }

    /// `of.name`: an enum's column, or a half of a register.
    fn column(&mut self, of: Typed, name: &Name) -> Option<Typed> {
        let model = &mut self.model;
        let class = of.class.map(|class| &model.classes[class.index()]);
        let entries = class.map_or(&[][..], |class| &class.entries);
        let halves = |value: u16| &model.registers[usize::from(value)].parts;
        let has_halves = class.is_some_and(|class| class.kind == ClassKind::Registers)
            && entries.iter().all(|entry| halves(entry.value).len() == 2);
        let columns: Vec<&str> = match class {
            Some(_) if has_halves => vec!["lo", "hi"],
            Some(class) => class.columns.iter().map(String::as_str).collect(),
            None => Vec::new(),
        };
        let Some(column) = columns.iter().position(|column| *column == name.text) else {
            self.report
                .unknown(name.place, "field", &name.text, columns);
            return None;
        };
        let rows = entries.iter().map(|entry| match has_halves {
            true => (entry.value.into(), halves(entry.value)[column].0.into()),
            false => (entry.value.into(), entry.columns[column]),
        });
        let rows: Vec<(i64, i64)> = rows.collect();
        let class = rows
            .first()
            .filter(|_| has_halves)
            .map(|row| model.registers[row.1 as usize].class);
        Some(Typed {
            id: model.expressions.table(of.id, rows),
            class,
        })
    }
}
