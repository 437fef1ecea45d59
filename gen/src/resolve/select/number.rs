//! Expressions in a rule's body, and the numbers that they can come to.

use std::cell::RefCell;

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::select::{Action, MAX_ARGUMENTS};
use isagen_runtime::{ClassId, Register};

use super::body::BodyBuilder;
use super::ranges::Fault;
use super::value::{Value, ValueKind, takes_symbols};
use crate::resolve::expression::{Local, Scope, Site};
use crate::syntax::rules::{self, Call};
use crate::syntax::tree::{Expr, ExprKind, Name, Path};

/// The names of a body. Each that an expression uses becomes its next operand.
struct Locals<'a> {
    names: &'a [(&'a Name, Value)],
    used: RefCell<Vec<Path>>,
}

impl Scope for Locals<'_> {
    fn find(&self, path: &Path, _: usize) -> Option<Local<'_>> {
        self.names
            .iter()
            .find(|(name, _)| name.text == path.names[0].text)?;
        let mut used = self.used.borrow_mut();
        let index = used
            .iter()
            .position(|known| known.text() == path.text())
            .unwrap_or_else(|| {
                used.push(path.clone());
                used.len() - 1
            });
        Some(Local::Operand(
            index.min(MAX_ARGUMENTS),
            None,
            path.names.len(),
        ))
    }

    fn names(&self, _: usize) -> Vec<String> {
        self.names
            .iter()
            .map(|(name, _)| name.text.clone())
            .collect()
    }
}

impl BodyBuilder<'_, '_> {
    /// A call that is neither an instruction nor IR.
    pub fn function(&mut self, call: &Call, class: Option<ClassId>) -> Option<Value> {
        let expr = self.as_expression(call)?;
        self.expression(&expr, class)
    }

    fn as_expression(&mut self, call: &Call) -> Option<Expr> {
        let (model, first) = (&self.lowering.model, &call.target.names[0]);
        if !crate::resolve::calls::is_function(model, &first.text) {
            let operators = self
                .declarations
                .grammar
                .operators
                .iter()
                .map(|it| &it.base);
            let known = model
                .instructions
                .keys()
                .chain(operators)
                .chain(model.functions.keys());
            if self
                .declarations
                .grammar
                .family(&first.text)
                .next()
                .is_some()
            {
                let name = vec![vec![first.clone()]];
                self.declarations.operators_named(
                    self.lowering,
                    &name,
                    call.arguments.len(),
                    call.place,
                )?;
                return self.lowering.refuse(
                    call.place,
                    "IR has no value in an expression",
                    "use the operator for it",
                );
            }
            let what = "instruction, operator or function";
            self.lowering
                .report
                .unknown(first.place, what, &first.text, known.map(String::as_str));
            return None;
        }
        let arguments = self
            .plain(call)?
            .into_iter()
            .map(|argument| match argument {
                rules::Value::Expr(expr) => Some(expr.clone()),
                rules::Value::Call(call) => self.as_expression(call),
                _ => self.lowering.refuse(
                    argument.place(),
                    "expected a number",
                    "functions work on constants",
                ),
            });
        Some(Expr {
            kind: ExprKind::Call(call.target.clone(), arguments.collect::<Option<_>>()?),
            place: call.place,
        })
    }

    /// The value of `expr`, in which the entries of `class` may be named.
    pub fn expression(&mut self, expr: &Expr, class: Option<ClassId>) -> Option<Value> {
        match &expr.kind {
            ExprKind::Number(number) => return Some(Value::number(*number)),
            ExprKind::Text(name) if class.is_none() => {
                let name = self.pools.names.insert_full(name.clone()).0;
                return Some(
                    ValueKind::Symbol(self.body.run(Action::Symbol, name as u32, Vec::new())[0])
                        .into(),
                );
            }
            ExprKind::Path(path) => {
                if let Some(value) = self.local(path)? {
                    return Some(value);
                }
            }
            _ => {}
        }
        let locals = Locals {
            names: &self.names,
            used: RefCell::default(),
        };
        let typed = self
            .lowering
            .compile(expr, Site::new(&locals, 0).of(class))?;
        let (used, model) = (locals.used.into_inner(), &self.lowering.model);
        if let Some(number) = model.expressions.constant(typed.id) {
            let is_register = typed
                .class
                .is_some_and(|class| model.class(class).kind == ClassKind::Registers);
            return Some(if is_register {
                ValueKind::Named(Register(number as u16)).into()
            } else {
                Value::number(number)
            });
        } else if used.len() > MAX_ARGUMENTS {
            return self.lowering.refuse(
                expr.place,
                format!("this uses more than {MAX_ARGUMENTS} names"),
                "split it with `let`",
            );
        }

        let (mut arguments, mut inputs) = (Vec::new(), Vec::new());
        for path in &used {
            let (value, model) = (self.local(path)??, &self.lowering.model);
            let (operand, numbers) = match value.kind {
                ValueKind::Number(operand, numbers) => (operand, numbers),
                ValueKind::Field(operand, class) if !takes_symbols(model, class) => {
                    (operand, self.ranges().member(operand, class))
                }
                _ => {
                    let message = format!("expected a constant, found {}", value.describe(model));
                    let hint = "use IR on a register; a field needs a `known` class";
                    return self.lowering.refuse(path.place, message, hint);
                }
            };
            arguments.push(operand.argument());
            inputs.push(numbers);
        }
        let program = self
            .pools
            .expressions
            .import(&self.lowering.model.expressions, typed.id);
        let numbers = self.ranges().computed(program, inputs);
        if let Some(fault) = self
            .ranges()
            .find(Fault::NoValue(numbers.clone()))
            .transpose()
        {
            let (message, hint) = match fault {
                Ok(_) => (
                    "this has no value for some constants",
                    "it divides by zero or does not end",
                ),
                Err(_) => (
                    "cannot decide whether this has a value for all constants",
                    "narrow their ranges, or use fewer calls",
                ),
            };
            return self.lowering.refuse(expr.place, message, hint);
        }
        Some(
            ValueKind::Number(
                self.body.run(Action::Compute, program.0, arguments)[0],
                numbers,
            )
            .into(),
        )
    }
}
