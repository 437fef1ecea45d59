//! Calls in expressions: of built-in functions, of the description's own, and of classes.

use std::sync::Arc;

use indexmap::IndexMap;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::Op;
use isagen_runtime::{ClassId, Condition};
use rustc_hash::FxHashMap;

use super::Resolver;
use super::behaviour::ACTION_NAMES;
use super::expression::{Local, Reading, Site, Typed, Variables};
use crate::model::expression::{self, Expressions, INTEGER, MAX_WIDTH, counts};
use crate::model::{Entry, Function};
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Path};

/// Each built-in function, the operation that it rests on, and its number of arguments.
const BUILT_IN: [(&str, Op, usize); 16] = [
    ("sext", Op::SignExtend, 2),
    ("zext", Op::ZeroExtend, 2),
    ("fits", Op::SignExtend, 2),
    ("ufits", Op::ZeroExtend, 2),
    ("lsr", Op::LogicalShiftRight, 2),
    ("min", Op::Min, 2),
    ("max", Op::Max, 2),
    ("ult", Op::Less, 2),
    ("concat", Op::Or, 2),
    ("same", Op::Equal, 2),
    ("trunc", Op::SignExtend, 1),
    ("fill", Op::NotEqual, 1),
    ("width", Op::Add, 1),
    ("ctz", Op::TrailingZeros, 1),
    ("clz", Op::LeadingZeros, 1),
    ("popcount", Op::CountOnes, 1),
];

impl Resolver<'_> {
    pub(super) fn call(
        &mut self,
        path: &Path,
        arguments: &[Expr],
        site: Site<'_>,
    ) -> Option<Typed> {
        let name = function_name(path, site);
        if let (true, Some(Local::Expr(bound, ..))) =
            (path.dollar, site.scope.find(path, site.frame))
        {
            self.note_binding(path.place, bound);
        }
        let sees_state = self.model.behaviours.functions.get(&name).cloned();
        let action = ACTION_NAMES.into_iter().find(|it| it.0 == name);
        let is_declared =
            self.model.functions.contains_key(&name) || self.model.classes.contains_key(&name);
        match action.filter(|_| sees_state.is_none()) {
            Some(action) if site.reading != Reading::Pure => {
                return self
                    .call_action(action, path.place, arguments, site)
                    .map(Typed::from);
            }
            Some(_) if is_declared => {}
            None if sees_state.is_none() || site.reading != Reading::Pure => {}
            _ => return self.only_in_does(path.place),
        }
        let function = self
            .model
            .functions
            .get(&name)
            .map(|it| Arc::clone(&it.definition));
        let function = function.or(sees_state);
        let built_in = BUILT_IN.iter().find(|(known, ..)| *known == name);
        let class = self
            .model
            .classes
            .get_index_of(&name)
            .filter(|&it| self.model.classes[it].is_named());
        let wanted = match (&function, built_in) {
            (Some(function), _) => function.parameters.len(),
            _ if takes_any_width(&name, arguments) => 1,
            (_, Some(&(.., count))) => count,
            _ if class.is_some() || name == "symbolic" || name == "code" => 1,
            _ => {
                let known = BUILT_IN.iter().map(|it| it.0).chain(["symbolic", "code"]);
                let declared = self
                    .model
                    .functions
                    .keys()
                    .chain(self.model.behaviours.functions.keys());
                let actions = ACTION_NAMES
                    .iter()
                    .filter(|_| site.reading != Reading::Pure);
                let known = known
                    .chain(declared.map(String::as_str))
                    .chain(actions.map(|it| it.0));
                self.report.unknown(path.place, "function", &name, known);
                return None;
            }
        };
        if arguments.len() != wanted {
            let message = format!("`{name}` takes {wanted} arguments, not {}", arguments.len());
            return self.refuse(path.place, message, "give one for each parameter");
        }
        match (function, built_in) {
            (Some(function), _) if self.context.is_some() => {
                self.written_out(&function, arguments, site)
            }
            (Some(_), _) => self.call_function(&name, arguments, site),
            (_, Some(&(name, op, _))) => self.call_built_in(name, op, arguments, site.within()),
            _ => {
                let reading = if class.is_some() {
                    Reading::Contents
                } else {
                    Reading::Register
                };
                let argument = self.exactly(&arguments[0], site.reading(reading), INTEGER)?;
                self.convert(&name, class, argument, arguments[0].place)
            }
        }
    }

    fn call_function(&mut self, name: &str, arguments: &[Expr], site: Site<'_>) -> Option<Typed> {
        let function = &self.model.functions[name];
        let (definition, body) = (Arc::clone(&function.definition), function.body);
        let given = definition
            .parameters
            .iter()
            .zip(arguments)
            .map(|(parameter, argument)| {
                let ty = self.variable_type(parameter)?;
                self.of_type(argument, site, ty.unwrap_or((INTEGER, None)))
            });
        let given: Vec<Typed> = Vec::from_iter(given).into_iter().collect::<Option<_>>()?;
        let expressions = &mut self.model.expressions;
        // A short function of plain values costs less in place than called.
        let is_leaf = |it: &Typed| {
            matches!(
                expressions[it.id],
                expression::Expr::Constant(_) | expression::Expr::Operand(_)
            )
        };
        if given.iter().all(is_leaf) && !has_calls(&definition.body, &self.model.functions) {
            let (width, scope) = (
                expressions.width(body),
                Variables(&definition.parameters, &given, None),
            );
            return self.exactly(&definition.body, Site::new(&scope, 0), width);
        }
        Some(
            expressions
                .call(body, &Vec::from_iter(given.iter().map(|it| it.id)))
                .into(),
        )
    }

    fn call_built_in(
        &mut self,
        name: &str,
        op: Op,
        arguments: &[Expr],
        site: Site<'_>,
    ) -> Option<Typed> {
        let free = site.plain();
        let id = match (name, arguments) {
            (_, [value]) => {
                let (id, expressions) = (self.value(value, free)?.id, &mut self.model.expressions);
                let own = expressions.width(id);
                match name {
                    _ if counts(op) => expressions.binary(op, id, id),
                    "width" => {
                        return self
                            .literal(own.into(), site.width, value.place)
                            .map(Typed::from);
                    }
                    "fill" => {
                        let [ones, zeros] = [-1, 0].map(|it| expressions.sized(it, site.width));
                        expressions.choose(id, ones, zeros)
                    }
                    "trunc" if own >= site.width => expressions.resize(id, site.width, true),
                    "sext" | "zext" if own <= site.width => {
                        expressions.resize(id, site.width, name == "sext")
                    }
                    _ => return self.wrong_width(value.place, id, site.width),
                }
            }
            ("same", [a, b]) => {
                let mut register = |expr: &Expr| {
                    let typed = self.value(expr, free.reading(Reading::Register))?;
                    let kind = typed.class.map(|it| self.model.class(it).kind);
                    match kind {
                        Some(ClassKind::Registers) => Some(typed.id),
                        _ => self.expected(expr.place, "a register", "same(d, r0)"),
                    }
                };
                let (a, b) = (register(a), register(b));
                self.model.expressions.binary(op, a?, b?)
            }
            ("concat", [high, low]) => {
                let (upper, lower) = (self.value(high, free), self.value(low, free));
                let (upper, lower, expressions) =
                    (upper?.id, lower?.id, &mut self.model.expressions);
                let below = expressions.width(lower);
                let width = below + expressions.width(upper);
                if width > MAX_WIDTH {
                    return self.refuse(
                        high.place.to(low.place),
                        format!("this has more than {MAX_WIDTH} bits"),
                        "join fewer",
                    );
                }
                let [upper, lower] = [upper, lower].map(|it| expressions.resize(it, width, false));
                let upper = expressions.with(Op::ShiftLeft, upper, below.into());
                expressions.binary(op, upper, lower)
            }
            ("ult", [a, b]) => {
                let sides = self.alike([a, b], free, None)?;
                self.less_unsigned(sides.map(|it| it.id))
            }
            ("fits" | "ufits", [value, count]) => {
                let (value, count) = (self.value(value, free), self.compile(count, free));
                let extended = self.model.expressions.binary(op, value?.id, count?.id);
                self.model
                    .expressions
                    .binary(Op::Equal, extended, value?.id)
            }
            _ => self.binary(op, [&arguments[0], &arguments[1]], site)?,
        };
        Some(id.into())
    }

    /// `symbolic(x)`, `code(r)`, or the entry of `class` that has a code.
    fn convert(
        &mut self,
        name: &str,
        class: Option<usize>,
        of: Typed,
        place: Place,
    ) -> Option<Typed> {
        let (expressions, classes) = (&mut self.model.expressions, &self.model.classes);
        let conditions = &self.model.features.conditions;
        // Looks `of` up among a class's entries. Where several have its key, the features decide.
        let look_up =
            |expressions: &mut Expressions, class: usize, row: fn(&Entry) -> (u16, u16)| {
                let entries = &classes[class].entries;
                let rows = entries
                    .iter()
                    .map(row)
                    .map(|(key, to)| (key.into(), to.into()));
                let mut found = expressions.table(of.id, rows.collect());
                let mut firsts = FxHashMap::default();
                for entry in entries.iter() {
                    let (key, to) = row(entry);
                    if *firsts.entry(key).or_insert(to) != to && entry.needs != Condition::ALWAYS {
                        let is_key = expressions.with(Op::Equal, of.id, key.into());
                        let is_on = expressions.condition(&conditions[entry.needs.index()]);
                        let (applies, to) = (
                            expressions.and(is_key, is_on),
                            expressions.number(to.into()),
                        );
                        found = expressions.choose(applies, to, found);
                    }
                }
                found
            };
        match (class, name, expressions[of.id].clone(), of.class) {
            (Some(class), ..) => Some(Typed {
                id: look_up(expressions, class, |it| (it.code, it.value)),
                class: Some(ClassId(class as u16)),
            }),
            (_, "symbolic", expression::Expr::Operand(index), _) => Some(
                expressions
                    .add(expression::Expr::Symbolic(index), INTEGER)
                    .into(),
            ),
            (_, "code", _, Some(class)) if classes[class.index()].is_named() => {
                Some(look_up(expressions, class.index(), |it| (it.value, it.code)).into())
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

/// Whether this call of a built-in function gives as many bits as its place asks for.
pub(super) fn takes_any_width(name: &str, arguments: &[Expr]) -> bool {
    matches!(
        (name, arguments),
        ("sext" | "zext" | "trunc" | "fill" | "width", [_])
    )
}

/// The name of the function that a call of `path` calls. With `$`, a binding gives it.
pub(super) fn function_name(path: &Path, site: Site<'_>) -> String {
    match path
        .dollar
        .then(|| site.scope.find(path, site.frame))
        .flatten()
    {
        Some(Local::Expr(
            Expr {
                kind: ExprKind::Path(bound),
                ..
            },
            ..,
        )) => bound.text(),
        Some(Local::Text(text)) => text,
        _ => path.text(),
    }
}

/// Whether a call of `name` is an expression.
pub(crate) fn is_function(model: &crate::model::Model, name: &str) -> bool {
    model.functions.contains_key(name) || BUILT_IN.iter().any(|it| it.0 == name)
}

/// Whether `expr` calls anything but built-in functions, which `functions` may replace.
fn has_calls(expr: &Expr, functions: &IndexMap<String, Function>) -> bool {
    let any = |parts: &[Expr]| parts.iter().any(|it| has_calls(it, functions));
    match &expr.kind {
        ExprKind::Number(_) | ExprKind::Text(_) | ExprKind::Path(_) => false,
        ExprKind::Call(path, arguments) => {
            let name = &path.names[0].text;
            functions.contains_key(name) || BUILT_IN.iter().all(|it| it.0 != name) || any(arguments)
        }
        ExprKind::Binary(_, parts)
        | ExprKind::And(parts)
        | ExprKind::Or(parts)
        | ExprKind::Assign(_, parts) => any(&parts[..]),
        ExprKind::Not(inner) | ExprKind::Let(_, inner) => has_calls(inner, functions),
        ExprKind::If(parts)
        | ExprKind::Slice(parts)
        | ExprKind::Lane(parts)
        | ExprKind::For(_, parts) => any(&parts[..]),
        ExprKind::Block(steps) => any(steps),
    }
}
