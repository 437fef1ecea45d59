//! Calls in expressions: of built-in functions, of the description's own, and of classes.

use std::sync::Arc;

use indexmap::IndexMap;
use isagen_runtime::tables::program::Op;
use isagen_runtime::{ClassId, Condition};
use rustc_hash::FxHashMap;

use super::Resolver;
use super::expression::{Site, Typed, Variables};
use crate::model::expression::{self, Expressions, INTEGER, MAX_WIDTH, counts};
use crate::model::{Entry, Function};
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Path};

/// Each built-in function, the operation that it rests on, and its number of arguments.
const BUILT_IN: [(&str, Op, usize); 12] = [
    ("sext", Op::SignExtend, 2),
    ("zext", Op::ZeroExtend, 2),
    ("fits", Op::SignExtend, 2),
    ("ufits", Op::ZeroExtend, 2),
    ("lsr", Op::LogicalShiftRight, 2),
    ("min", Op::Min, 2),
    ("max", Op::Max, 2),
    ("ult", Op::Less, 2),
    ("concat", Op::Or, 2),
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
        let name = path.text();
        let function = self.model.functions.get(&name);
        let built_in = BUILT_IN.iter().find(|(known, ..)| *known == name);
        let class = self
            .model
            .classes
            .get_index_of(&name)
            .filter(|&it| self.model.classes[it].is_named());
        let wanted = match (function, built_in) {
            (Some(function), _) => function.definition.parameters.len(),
            _ if is_extension(&name, arguments) => 1,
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
            return self.refuse(path.place, message, "give one for each parameter");
        }
        match (function, built_in) {
            (Some(_), _) => self.call_function(&name, arguments, site),
            (_, Some(&(name, op, _))) => self.call_built_in(name, op, arguments, site),
            _ => {
                let argument = self.exactly(&arguments[0], site, INTEGER)?;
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
        let free = Site {
            width: INTEGER,
            ..site
        };
        let id = match (name, arguments) {
            (_, [value]) => {
                let (id, expressions) = (self.typed(value, free)?.id, &mut self.model.expressions);
                match counts(op) {
                    true => expressions.binary(op, id, id),
                    false if expressions.width(id) <= site.width => {
                        expressions.resize(id, site.width, op == Op::SignExtend)
                    }
                    false => return self.wrong_width(value.place, id, site.width),
                }
            }
            ("concat", [high, low]) => {
                let (upper, lower) = (self.typed(high, free), self.typed(low, free));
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
                // Flipping both signs turns the unsigned order into the signed one.
                let (sides, expressions) =
                    (self.alike([a, b], free, None)?, &mut self.model.expressions);
                let width = expressions.width(sides[0].id);
                let one = expressions.sized(1, width);
                let sign = expressions.with(Op::ShiftLeft, one, (width - 1).into());
                let [a, b] = sides.map(|it| expressions.binary(Op::Xor, it.id, sign));
                expressions.binary(op, a, b)
            }
            ("fits" | "ufits", [value, count]) => {
                let (value, count) = (self.typed(value, free), self.compile(count, free));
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

/// Whether this is `sext(v)` or `zext(v)`, which extend to the width that their place asks for.
pub(super) fn is_extension(name: &str, arguments: &[Expr]) -> bool {
    matches!((name, arguments), ("sext" | "zext", [_]))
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
        | ExprKind::Let(_, parts) => any(&parts[..]),
        ExprKind::Not(inner) => has_calls(inner, functions),
        ExprKind::If(parts) | ExprKind::Slice(parts) => any(&parts[..]),
    }
}
