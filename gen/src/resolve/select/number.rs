//! Expressions in a rule's body, and the numbers that they can come to.

use std::cell::RefCell;

use indexmap::IndexMap;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::select::{Action, MAX_ARGUMENTS};
use isagen_runtime::{ClassId, Register};

use super::body::BodyBuilder;
use super::ranges::Fault;
use super::value::{Value, ValueKind};
use crate::model::expression::ExprId;
use crate::resolve::calls::is_function;
use crate::resolve::expression::{Local, Scope, Site};
use crate::syntax::rules::{self, Call};
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Name, Path};

/// The names of a body, as an expression sees them.
struct Locals<'a> {
    names: &'a [(&'a Name, Value)],
    /// The paths that the expression has used so far, by their text. They are its operands.
    used: RefCell<IndexMap<String, Path>>,
}

impl Scope for Locals<'_> {
    fn find(&self, path: &Path, _: usize) -> Option<Local<'_>> {
        self.names
            .iter()
            .find(|it| it.0.text == path.names[0].text)?;
        let (index, _) = self
            .used
            .borrow_mut()
            .insert_full(path.text(), path.clone());
        Some(Local::Operand(
            index.min(MAX_ARGUMENTS),
            None,
            path.names.len(),
        ))
    }

    fn names(&self, _: usize) -> Vec<String> {
        self.names.iter().map(|it| it.0.text.clone()).collect()
    }
}

impl BodyBuilder<'_, '_> {
    /// `call`, which is neither an instruction nor IR, as the call of a function.
    pub fn as_expression(&mut self, call: &Call) -> Option<Expr> {
        let (model, grammar) = (&self.lowering.model, &self.declarations.grammar);
        let (name, place) = (&call.target.names[0], call.place);
        if !is_function(model, &name.text) {
            if grammar.family(&name.text).next().is_some() {
                self.operators_named(call)?;
                let message = "IR has no value in an expression";
                return self
                    .lowering
                    .refuse(place, message, "use the operator for it");
            }
            let known = (model.instructions.keys())
                .chain(grammar.operators.iter().map(|it| &it.base))
                .chain(model.functions.keys());
            let what = "instruction, operator or function";
            return self.lowering.report.refuse_name(what, name, known);
        }
        let mut arguments = Vec::new();
        for argument in self.plain(call)? {
            arguments.push(match argument {
                rules::Value::Expr(expr) => expr.clone(),
                rules::Value::Call(call) => self.as_expression(call)?,
                _ => {
                    let hint = "functions work on constants";
                    return self
                        .lowering
                        .refuse(argument.place(), "expected a number", hint);
                }
            });
        }
        let kind = ExprKind::Call(call.target.clone(), arguments);
        Some(Expr { kind, place })
    }

    /// The value of `expr`, in which the entries of `class` may be named.
    pub fn expression(&mut self, expr: &Expr, class: Option<ClassId>) -> Option<Value> {
        match &expr.kind {
            ExprKind::Number(number) => return Some(Value::number(*number)),
            ExprKind::Text(name) if class.is_none() => {
                let name = self.pools.names.insert_full(name.clone()).0;
                return Some(ValueKind::Symbol(self.body.make(Action::Symbol, name, &[])).into());
            }
            ExprKind::Path(path) if self.find(&path.names[0]).is_some() => return self.local(path),
            _ => {}
        }
        let (names, used) = (&self.names, RefCell::default());
        let locals = Locals { names, used };
        let site = Site::new(&locals, 0).of(class);
        let (typed, model) = (self.lowering.compile(expr, site)?, &self.lowering.model);
        let kind = typed.class.map(|class| model.class(class).kind);
        match (model.expressions.constant(typed.id), kind) {
            (Some(number), Some(ClassKind::Registers)) => {
                Some(ValueKind::Named(Register(number as u16)).into())
            }
            (Some(number), _) => Some(Value::number(number)),
            (None, _) => {
                let used = Vec::from_iter(locals.used.into_inner().into_values());
                self.compute(typed.id, &used, expr.place)
            }
        }
    }

    /// Adds a step that computes the expression `id`, whose operands are the names in `used`.
    fn compute(&mut self, id: ExprId, used: &[Path], place: Place) -> Option<Value> {
        if used.len() > MAX_ARGUMENTS {
            let message = format!("this uses more than {MAX_ARGUMENTS} names");
            return self.lowering.refuse(place, message, "split it with `let`");
        }
        let mut arguments = Vec::new();
        for path in used {
            let (value, model) = (self.local(path)?, &self.lowering.model);
            arguments.push(match value.kind {
                ValueKind::Number(operand, numbers) => (operand, numbers),
                ValueKind::Field(operand, class) if !model.class(class).takes_symbols() => {
                    (operand, self.ranges().member(operand, class))
                }
                _ => {
                    let message = format!("expected a constant, found {}", value.describe(model));
                    let hint = "use IR on a register; a field needs a `known` class";
                    return self.lowering.refuse(path.place, message, hint);
                }
            });
        }
        let (operands, inputs): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
        let id = (self.pools.expressions).import(&self.lowering.model.expressions, id);
        let numbers = self.ranges().computed(id, inputs);
        let (message, hint) = match self.ranges().find(Fault::NoValue(numbers.clone())) {
            Ok(None) => {
                let result = self.body.make(Action::Compute, id.0 as usize, &operands);
                return Some(ValueKind::Number(result, numbers).into());
            }
            Ok(Some(_)) => (
                "this has no value for some constants",
                "it divides by zero or does not end",
            ),
            Err(_) => (
                "cannot decide whether this has a value for all constants",
                "narrow their ranges, or use fewer calls",
            ),
        };
        self.lowering.refuse(place, message, hint)
    }
}
