//! Resolves `means`, once every form has its id.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::rewrite::{Argument, Source};
use isagen_runtime::{ClassId, FormId, ModifierId};

use super::Lowering;
use super::expression::Site;
use super::frames::Frames;
use crate::model::Meaning;
use crate::model::expression::{self, ExprId};
use crate::syntax::tree::{Call, Expr, ExprKind, Name, StatementKind};

impl Lowering<'_> {
    /// The `means` of the innermost body that has any.
    pub(super) fn meanings(&mut self, scope: &Frames<'_>) -> Vec<Meaning> {
        let is_means =
            |it: &crate::syntax::tree::Statement| matches!(it.kind, StatementKind::Means(..));
        let bodies = scope.frames.iter().enumerate();
        let mut bodies =
            bodies.flat_map(|(frame, it)| it.bodies.iter().map(move |body| (frame, *body)));
        let Some((frame, body)) = bodies.rfind(|(_, body)| body.iter().any(is_means)) else {
            return Vec::new();
        };
        let meanings = body.iter().filter_map(|statement| {
            let StatementKind::Means(calls, condition) = &statement.kind else {
                return None;
            };
            let calls: Vec<_> = calls
                .iter()
                .map(|call| self.meant(scope, frame, call))
                .collect();
            let condition = match condition {
                Some(condition) => self.compile(condition, Site::new(scope, frame))?.id,
                None => ExprId::TRUE,
            };
            Some(Meaning {
                place: statement.place,
                condition,
                calls: calls.into_iter().collect::<Option<_>>()?,
            })
        });
        meanings.collect()
    }

    fn meant(
        &mut self,
        scope: &Frames<'_>,
        frame: usize,
        call: &Call,
    ) -> Option<(FormId, Vec<Argument>)> {
        let target = self.named(scope, &call.target, frame)?;
        let mut name = Name {
            text: target.text(),
            place: target.place,
        };
        if call.target.dollar {
            name.text
                .extend(call.target.names[1..].iter().flat_map(|it| [".", &it.text]));
        }
        let id = self.form_named(&name)?;
        let form = self.model.form(id);
        let (operands, required) = (form.operands.clone(), form.required().collect::<Vec<_>>());
        let by_position = call
            .arguments
            .iter()
            .filter(|(label, _)| label.is_none())
            .count();
        let omitted = |it: &crate::model::Operand| {
            let source = if it.fixed {
                Source::Constant
            } else {
                Source::Omitted
            };
            it.default.map(|value| Argument {
                source,
                value,
                modifier: None,
            })
        };
        let mut arguments: Vec<_> = operands.iter().map(omitted).collect();
        let mut positions = required.iter().copied();
        for (label, expr) in &call.arguments {
            let index = match label {
                Some(label) => operands
                    .iter()
                    .position(|it| it.name == label.text)
                    .or_else(|| {
                        let known = operands.iter().map(|operand| operand.name.as_str());
                        self.report
                            .unknown(label.place, "operand", &label.text, known);
                        None
                    })?,
                None => match positions.next() {
                    Some(index) => index,
                    None => break,
                },
            };
            arguments[index] = Some(self.argument(scope, frame, expr, operands[index].class)?);
        }
        let complete = arguments
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .filter(|_| by_position <= required.len());
        if complete.is_none() {
            let names: Vec<_> = required
                .iter()
                .map(|&index| operands[index].name.as_str())
                .collect();
            self.report
                .error(
                    call.place,
                    format!(
                        "`{}` takes {} arguments, not {by_position}",
                        name.text,
                        names.len()
                    ),
                )
                .hint(format!("write `{}({})`", name.text, names.join(", ")));
        }
        Some((id, complete?))
    }

    fn argument(
        &mut self,
        scope: &Frames<'_>,
        frame: usize,
        expr: &Expr,
        class: ClassId,
    ) -> Option<Argument> {
        if let ExprKind::Call(path, inner) = &expr.kind
            && let (Some(modifier), [inner]) =
                (self.model.modifiers.get_index_of(&path.text()), &inner[..])
        {
            let any = self.find_class("s64")?;
            let argument = self.argument(scope, frame, inner, any)?;
            if argument.modifier.is_none()
                && matches!(argument.source, Source::Operand | Source::Here)
            {
                return Some(Argument {
                    modifier: Some(ModifierId(modifier as u8)),
                    ..argument
                });
            }
        }
        if expr.name().is_some_and(|name| name.text == "here") {
            return Some(Argument {
                source: Source::Here,
                value: 0,
                modifier: None,
            });
        }
        let typed = self.compile(expr, Site::new(scope, frame).of(Some(class)))?;
        let is_register = |class| self.model.class(class).kind == ClassKind::Registers;
        let expressions = &self.model.expressions;
        let (source, value) = match (expressions.constant(typed.id), &expressions[typed.id]) {
            (Some(value), _) => (Source::Constant, value),
            (_, &expression::Expr::Operand(index)) => (Source::Operand, index.into()),
            _ => (Source::Computed, typed.id.0.into()),
        };
        let wanted = self.model.class(class);
        let shares = |given: ClassId| {
            self.model
                .class(given)
                .entries
                .iter()
                .any(|it| wanted.holds(it.value.into()))
        };
        let is_typed = match typed.class.filter(|&given| is_register(given)) {
            Some(given) => is_register(class) && (given == class || shares(given)),
            None => !is_register(class) || source == Source::Computed,
        };
        if !is_typed {
            self.report
                .error(expr.place, format!("expected {} here", wanted.called))
                .hint(format!("this operand's class is `{}`", wanted.name));
            return None;
        }
        if source == Source::Constant {
            self.check_value(class, value, expr.place)?;
        }
        Some(Argument {
            source,
            value,
            modifier: None,
        })
    }
}
