//! Resolves `means`, once every form has its id.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::rewrite::{Argument, Source};
use isagen_runtime::{ClassId, FormId, ModifierId};

use super::Resolver;
use super::expression::Site;
use super::frames::Frames;
use crate::model::expression::{self, ExprId};
use crate::model::{Meaning, Operand};
use crate::syntax::tree::{Call, Expr, ExprKind, Name, Statement, StatementKind};

impl Resolver<'_> {
    /// The `means` of the innermost body that has any.
    pub(super) fn meanings(&mut self, own: FormId, scope: &Frames<'_>) -> Vec<Meaning> {
        let is_means = |it: &Statement| matches!(it.kind, StatementKind::Means(..));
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
            let calls =
                Vec::from_iter(calls.iter().map(|call| self.meant(own, scope, frame, call)));
            let condition = match condition {
                Some(condition) => self.compile(condition, Site::new(scope, frame))?.id,
                None => ExprId::TRUE,
            };
            Some(Meaning {
                place: statement.place,
                condition,
                inverses: Vec::new(),
                calls: calls.into_iter().collect::<Option<_>>()?,
            })
        });
        meanings.collect()
    }

    /// The form that `name` stands for in a `means` of the form `own`. Alternatives that the name
    /// leaves out are those of `own`.
    fn form_like(&mut self, own: FormId, name: &Name) -> Option<FormId> {
        let (mut forms, model) = (self.forms_named(name)?, &*self.model);
        let known = || {
            model
                .form(own)
                .alternatives()
                .chain(name.text.split('.').skip(1))
        };
        let is_known = |alternative| known().any(|it| it == alternative);
        forms.retain(|&it| model.form(it).alternatives().all(is_known));
        match forms[..] {
            [form] => Some(form),
            _ => self.form_named(name),
        }
    }

    /// The form that `call` names, and an argument for each of the form's operands.
    fn meant(
        &mut self,
        own: FormId,
        scope: &Frames<'_>,
        frame: usize,
        call: &Call,
    ) -> Option<(FormId, Vec<Argument>)> {
        let target = self.named(scope, &call.target, frame)?;
        let mut name = Name::new(target.text(), target.place);
        for alternative in call.target.names[1..].iter().filter(|_| call.target.dollar) {
            name.text.extend([".", &alternative.text]);
        }
        let id = self.form_like(own, &name)?;
        let form = self.model.form(id);
        let (operands, required) = (form.operands.clone(), Vec::from_iter(form.required()));
        let (mut given, mut positions) = (vec![None; operands.len()], required.iter().copied());
        for (label, expr) in &call.arguments {
            let names = operands.iter().map(|it| &it.name);
            let index = match label {
                Some(label) => (names.clone().position(|it| *it == label.text))
                    .or_else(|| self.report.refuse_name("operand", label, names))?,
                None => match positions.next() {
                    Some(index) => index,
                    None => break,
                },
            };
            let argument = self.argument(scope, frame, expr, operands[index].class)?;
            if given[index].replace(argument).is_some() {
                let message = format!("the operand `{}` is given twice", operands[index].name);
                return self.refuse(expr.place, message, "give it by name or by position, once");
            }
        }
        let count = call.arguments.iter().filter(|it| it.0.is_none()).count();
        let arguments = given
            .iter()
            .zip(&operands)
            .map(|(it, own)| it.or(omitted(own)));
        match arguments.collect::<Option<Vec<_>>>() {
            Some(arguments) if count <= required.len() => Some((id, arguments)),
            _ => {
                let names = Vec::from_iter(required.iter().map(|&it| operands[it].name.as_str()));
                let (name, wanted) = (name.text, names.len());
                let message = format!("`{name}` takes {wanted} arguments, not {count}");
                let hint = format!("write `{name}({})`", names.join(", "));
                self.refuse(call.place, message, hint)
            }
        }
    }

    /// `expr` as the argument for an operand of `class`.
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
                let modifier = Some(ModifierId(modifier as u8));
                return Some(Argument {
                    modifier,
                    ..argument
                });
            }
        }
        if expr.name().is_some_and(|name| name.text == "here") {
            return Some(plain(Source::Here, 0));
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
        let shares = |given| self.model.class(given).meets(wanted);
        let is_typed = match typed.class.filter(|&given| is_register(given)) {
            Some(given) => is_register(class) && (given == class || shares(given)),
            None => !is_register(class) || source == Source::Computed,
        };
        if !is_typed {
            let hint = format!("this operand's class is `{}`", wanted.name);
            return self.refuse(expr.place, format!("expected {} here", wanted.called), hint);
        } else if source == Source::Constant {
            self.check_value(class, value, expr.place)?;
        }
        Some(plain(source, value))
    }
}

/// An argument with no modifier.
fn plain(source: Source, value: i64) -> Argument {
    Argument {
        source,
        value,
        modifier: None,
    }
}

/// The argument for `operand` in a call that leaves it out, if the operand has a default.
fn omitted(operand: &Operand) -> Option<Argument> {
    match operand.fixed {
        true => Some(plain(Source::Constant, operand.default?)),
        false => Some(plain(Source::Omitted, operand.default?)),
    }
}
