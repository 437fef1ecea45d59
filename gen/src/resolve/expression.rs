//! Compiles expressions: resolves their names and builds programs.

use std::sync::Arc;

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::{Op, Program};
use isagen_runtime::{ClassId, Condition};
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::model::Entry;
use crate::model::programs::Programs;
use crate::syntax::MAX_NESTING;
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Name, Path};

/// The most bindings that one expression may expand, counting repeats.
const MAX_EXPANSIONS: usize = 10_000;

/// The most operations inside one another, through bindings too.
const MAX_DEPTH: usize = 256;

const BUILT_IN: [(&str, Op, usize); 10] = [
    ("sext", Op::SignExtend, 2),
    ("zext", Op::ZeroExtend, 2),
    ("fits", Op::SignExtend, 2),
    ("ufits", Op::ZeroExtend, 2),
    ("lsr", Op::LogicalShiftRight, 2),
    ("min", Op::Min, 2),
    ("max", Op::Max, 2),
    ("ctz", Op::TrailingZeros, 1),
    ("clz", Op::LeadingZeros, 1),
    ("popcount", Op::CountOnes, 1),
];

/// A compiled expression, and the class of its values if they are registers or names.
#[derive(Clone, Copy, Debug)]
pub struct Typed {
    /// The expression.
    pub program: Program,
    /// Its class.
    pub class: Option<ClassId>,
}

impl From<Program> for Typed {
    fn from(program: Program) -> Self {
        Self {
            program,
            class: None,
        }
    }
}

/// What a local name stands for.
pub enum Local<'a> {
    /// The operand with this index and class, and how many names of the path spell it.
    Operand(usize, Option<ClassId>, usize),
    /// An expression that is already compiled.
    Value(Typed),
    /// An expression, and the frame that its own names are looked up in.
    Expr(&'a Expr, usize),
    /// A string.
    Text(String),
}

/// The names that an expression sees besides registers, features and functions.
pub trait Scope {
    /// What the start of `path` stands for, seen from `frame`.
    fn find(&self, path: &Path, frame: usize) -> Option<Local<'_>>;

    /// The names seen from `frame`, for suggestions.
    fn names(&self, frame: usize) -> Vec<String>;
}

/// Names for the operands 0, 1 and so on.
pub struct Operands<'a>(pub &'a [&'a str]);

impl Scope for Operands<'_> {
    fn find(&self, path: &Path, _: usize) -> Option<Local<'_>> {
        let index = self.0.iter().position(|name| *name == path.names[0].text)?;
        Some(Local::Operand(index, None, 1))
    }

    fn names(&self, _: usize) -> Vec<String> {
        self.0.iter().map(|&name| name.to_owned()).collect()
    }
}

/// A function's parameters, and what they stand for.
pub(super) struct Parameters<'a>(pub &'a [Name], pub &'a [Typed]);

impl Scope for Parameters<'_> {
    fn find(&self, path: &Path, _: usize) -> Option<Local<'_>> {
        let index = self
            .0
            .iter()
            .position(|name| name.text == path.names[0].text)?;
        Some(Local::Value(self.1[index]))
    }

    fn names(&self, _: usize) -> Vec<String> {
        self.0.iter().map(|name| name.text.clone()).collect()
    }
}

/// Where an expression stands.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// Its local names.
    pub scope: &'a dyn Scope,
    /// Which of the scope's frames it is in.
    pub frame: usize,
    /// The class whose entries it may name.
    pub class: Option<ClassId>,
    /// Names for 0, 1 and so on that come before all others: an attribute's values.
    pub values: &'a [String],
    /// How many bindings it is inside of.
    pub depth: usize,
    /// How many operations it is inside of.
    pub nesting: usize,
}

impl<'a> Site<'a> {
    /// The top of an expression that sees `scope` from `frame`.
    pub fn new(scope: &'a dyn Scope, frame: usize) -> Self {
        Self {
            scope,
            frame,
            class: None,
            values: &[],
            depth: 0,
            nesting: 0,
        }
    }

    /// The same, for a value of `class`.
    pub fn of(self, class: Option<ClassId>) -> Self {
        Self { class, ..self }
    }
}

impl Lowering<'_> {
    /// Compiles `expr`, in which `operands` name the operands 0, 1 and so on.
    pub fn program(&mut self, expr: &Expr, operands: &[&str]) -> Option<Program> {
        Some(
            self.compile(expr, Site::new(&Operands(operands), 0))?
                .program,
        )
    }

    /// The value of `expr`, which may not depend on operands or features.
    pub fn constant(&mut self, expr: &Expr, site: Site<'_>) -> Option<i64> {
        if let ExprKind::Number(number) = expr.kind {
            return Some(number);
        }
        let program = self.compile(expr, site)?.program;
        let constant = self.model.programs.constant(program);
        if constant.is_none() {
            self.report
                .error(expr.place, "this has no constant value")
                .hint("it may use numbers, bindings and functions, but no operand or feature");
        }
        constant
    }

    /// Compiles `expr`.
    pub fn compile(&mut self, expr: &Expr, site: Site<'_>) -> Option<Typed> {
        if site.nesting == MAX_DEPTH {
            self.report
                .error(expr.place, "this expression is too long")
                .hint("move parts of it into functions");
            return None;
        }
        let site = Site {
            nesting: site.nesting + 1,
            ..site
        };
        let plain = site.of(None);
        Some(match &expr.kind {
            ExprKind::Number(number) => self.model.programs.number(*number).into(),
            ExprKind::Text(text) => self.entry(text, expr.place, site)?,
            ExprKind::Path(path) => self.path(path, site)?,
            ExprKind::Call(path, arguments) => self.call(path, arguments, plain)?,
            ExprKind::Binary(op, sides) => {
                let left = self.compile(&sides[0], plain);
                let right = self.compile(&sides[1], site.of(left.and_then(|left| left.class)));
                self.model
                    .programs
                    .binary(*op, left?.program, right?.program)
                    .into()
            }
            ExprKind::And(sides) | ExprKind::Or(sides) => {
                let [a, b] = sides.each_ref().map(|side| self.compile(side, plain));
                let (a, b) = (a?.program, b?.program);
                match expr.kind {
                    ExprKind::And(_) => self.model.programs.and(a, b).into(),
                    _ => self.model.programs.or(a, b).into(),
                }
            }
            ExprKind::Not(inner) => {
                let inner = self.compile(inner, plain)?.program;
                self.model.programs.with(Op::Equal, inner, 0).into()
            }
            ExprKind::If(parts) => {
                let test = self.compile(&parts[0], plain);
                let [then, otherwise] = [1, 2].map(|part| self.compile(&parts[part], site));
                let (test, then, otherwise) = (test?, then?, otherwise?);
                let program =
                    self.model
                        .programs
                        .choose(test.program, then.program, otherwise.program);
                Typed {
                    program,
                    class: then.class,
                }
            }
        })
    }

    fn entry(&mut self, text: &str, place: Place, site: Site<'_>) -> Option<Typed> {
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
            program: self.model.programs.number(value),
            class: site.class,
        })
    }

    fn path(&mut self, path: &Path, site: Site<'_>) -> Option<Typed> {
        let first = &path.names[0];
        if let Some(value) = site
            .values
            .iter()
            .position(|it| *it == first.text && !path.dollar)
        {
            return Some(self.model.programs.number(value as i64).into());
        }
        let (mut typed, used) = match site.scope.find(path, site.frame) {
            Some(Local::Operand(index, class, used)) => (
                Typed {
                    program: self.model.programs.operand(index),
                    class,
                },
                used,
            ),
            Some(Local::Value(typed)) => (typed, 1),
            Some(Local::Text(text)) => (self.entry(&text, path.place, site)?, 1),
            Some(Local::Expr(expr, frame)) => {
                self.expansions = if site.depth == 0 {
                    0
                } else {
                    self.expansions + 1
                };
                if site.depth == MAX_NESTING || self.expansions > MAX_EXPANSIONS {
                    self.circular(first);
                    self.expansions = MAX_EXPANSIONS;
                    return None;
                }
                (
                    self.compile(
                        expr,
                        Site {
                            frame,
                            depth: site.depth + 1,
                            ..site
                        },
                    )?,
                    1,
                )
            }
            None => (self.global(path, site)?, 1),
        };
        for name in &path.names[used..] {
            typed = self.column(typed, name)?;
        }
        Some(typed)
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
                program: model.programs.number(value),
                class: site.class,
            });
        } else if let Some(register) = model.register_names.get(&name.text) {
            let class = Some(model.registers[register.index()].class);
            return Some(Typed {
                program: model.programs.number(register.0.into()),
                class,
            });
        } else if let Some(bit) = model.features.features.get_index_of(&name.text) {
            return Some(model.programs.node(Op::Feature, bit as u32, 0).into());
        }
        let locals = site.scope.names(site.frame);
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
            program: model.programs.table(of.program, rows),
            class,
        })
    }

    fn call(&mut self, path: &Path, arguments: &[Expr], site: Site<'_>) -> Option<Typed> {
        let name = path.text();
        let compiled: Vec<_> = arguments.iter().map(|it| self.compile(it, site)).collect();
        let function = self
            .model
            .functions
            .get(&name)
            .map(|it| (Arc::clone(&it.definition), it.body));
        let built_in = BUILT_IN.iter().find(|(known, ..)| *known == name);
        let class = self
            .model
            .classes
            .get_index_of(&name)
            .filter(|&it| self.model.classes[it].is_named());
        let wanted = match (&function, built_in) {
            (Some((definition, _)), _) => definition.parameters.len(),
            (_, Some(&(.., count))) => count,
            _ if class.is_some() || name == "symbolic" || name == "code" => 1,
            _ => {
                let known = BUILT_IN.iter().map(|it| it.0).chain(["symbolic", "code"]);
                let known = known.chain(self.model.functions.keys().map(String::as_str));
                self.report.unknown(path.place, "function", &name, known);
                return None;
            }
        };
        if arguments.len() != wanted {
            let message = format!("`{name}` takes {wanted} arguments, not {}", arguments.len());
            self.report
                .error(path.place, message)
                .hint("give one for each parameter");
            return None;
        }
        let typed: Vec<Typed> = compiled.into_iter().collect::<Option<_>>()?;
        let programs = &mut self.model.programs;
        if let Some((definition, body)) = function {
            // A short function of plain values costs less in place than called.
            let is_leaf = |it: &Typed| {
                matches!(
                    programs.nodes[it.program.0 as usize].0,
                    Op::Constant | Op::Operand
                )
            };
            if typed.iter().all(is_leaf) && !has_calls(&definition.body) {
                return self.compile(
                    &definition.body,
                    Site::new(&Parameters(&definition.parameters, &typed), 0),
                );
            }
            let arguments: Vec<_> = typed.iter().map(|it| it.program).collect();
            return Some(programs.call(body, &arguments).into());
        }
        let (first, last) = (typed[0].program, typed[wanted - 1].program);
        if let Some(&(name, op, _)) = built_in {
            let result = programs.binary(op, first, last);
            let tests = name.ends_with("fits");
            return Some(
                if tests {
                    programs.binary(Op::Equal, result, first)
                } else {
                    result
                }
                .into(),
            );
        }
        self.convert(&name, class, typed[0], arguments[0].place)
    }

    /// `symbolic(x)`, `code(r)`, or the entry of `class` that has a code.
    fn convert(
        &mut self,
        name: &str,
        class: Option<usize>,
        of: Typed,
        place: Place,
    ) -> Option<Typed> {
        let (programs, classes) = (&mut self.model.programs, &self.model.classes);
        let conditions = &self.model.features.conditions;
        // Looks `of` up among a class's entries. Where several have its key, the features decide.
        let look_up = |programs: &mut Programs, class: usize, row: fn(&Entry) -> (u16, u16)| {
            let entries = &classes[class].entries;
            let rows = entries
                .iter()
                .map(row)
                .map(|(key, to)| (key.into(), to.into()));
            let mut found = programs.table(of.program, rows.collect());
            let mut firsts = FxHashMap::default();
            for entry in entries.iter() {
                let (key, to) = row(entry);
                if *firsts.entry(key).or_insert(to) != to && entry.needs != Condition::ALWAYS {
                    let is_key = programs.with(Op::Equal, of.program, key.into());
                    let is_on = programs.condition(&conditions[entry.needs.index()]);
                    let (applies, to) = (programs.and(is_key, is_on), programs.number(to.into()));
                    found = programs.choose(applies, to, found);
                }
            }
            found
        };
        match (class, name, programs.nodes[of.program.0 as usize], of.class) {
            (Some(class), ..) => Some(Typed {
                program: look_up(programs, class, |it| (it.code, it.value)),
                class: Some(ClassId(class as u16)),
            }),
            (_, "symbolic", isagen_runtime::tables::program::Node(Op::Operand, index, _), _) => {
                Some(programs.node(Op::Symbolic, index, 0).into())
            }
            (_, "code", _, Some(class)) if classes[class.index()].is_named() => {
                Some(look_up(programs, class.index(), |it| (it.value, it.code)).into())
            }
            _ => {
                let wanted = if name == "code" {
                    "a register"
                } else {
                    "an operand"
                };
                self.report
                    .error(place, format!("`{name}` takes {wanted}"))
                    .hint("name one here");
                None
            }
        }
    }
}

/// Whether a call of `name` is an expression.
pub(crate) fn is_function(model: &crate::model::Model, name: &str) -> bool {
    model.functions.contains_key(name) || BUILT_IN.iter().any(|it| it.0 == name)
}

fn has_calls(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Number(_) | ExprKind::Text(_) | ExprKind::Path(_) => false,
        ExprKind::Call(path, arguments) => {
            BUILT_IN.iter().all(|it| it.0 != path.names[0].text) || arguments.iter().any(has_calls)
        }
        ExprKind::Binary(_, sides) | ExprKind::And(sides) | ExprKind::Or(sides) => {
            sides.iter().any(has_calls)
        }
        ExprKind::Not(inner) => has_calls(inner),
        ExprKind::If(parts) => parts.iter().any(has_calls),
    }
}
