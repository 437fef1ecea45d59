//! A form's other statements: its conditions, attributes, implicit registers and role.

use isagen_runtime::AttributeId;
use isagen_runtime::tables::form::{ClassKind, Extension, Role};

use super::Lowering;
use super::expression::Site;
use super::frames::Frames;
use crate::model::Form;
use crate::model::expression::ExprId;
use crate::model::features::Terms;
use crate::syntax::tree::{Expr, ExprKind, Name, StatementKind, Value};

pub(super) const KEYWORDS: [&str; 20] = [
    "syntax", "bits", "ignore", "needs", "where", "means", "does", "example", "inst", "like",
    "width", "reads", "writes", "slots", "beats", "listed", "unlisted", "prefix", "prefixed",
    "produces",
];

impl Lowering<'_> {
    /// The condition that all the form's `needs` hold.
    pub(super) fn needs(&mut self, scope: &Frames<'_>) -> Option<Terms> {
        let mut terms = Terms::always();
        for (frame, statement) in scope.statements() {
            if let StatementKind::Needs(expr) = &statement.kind {
                terms = self.model.features.also(
                    &terms,
                    through_binding(scope, expr, frame),
                    self.report,
                )?;
            }
        }
        Some(terms)
    }

    /// The last `width` of the form, if it has one.
    pub(super) fn stated_width(&mut self, scope: &Frames<'_>) -> Option<Option<u8>> {
        let mut width = None;
        for (frame, statement) in scope.statements() {
            match &statement.kind {
                StatementKind::Words(word, arguments) if word.text == "width" => {
                    let [bits] = &arguments[..] else {
                        return self.expected(statement.place, "one number", "width 16");
                    };
                    let number = self.constant(bits, Site::new(scope, frame))?;
                    width = Some(self.width(number, bits.place)?);
                }
                _ => {}
            }
        }
        Some(width)
    }

    pub(super) fn statements(&mut self, scope: &Frames<'_>, form: &mut Form) -> Option<()> {
        form.attributes = vec![self.model.expressions.number(0); self.model.attributes.len()];
        let mut whole = Some(());
        for (frame, statement) in scope.statements() {
            let done = match &statement.kind {
                StatementKind::Constraint(expr) => {
                    self.compile(expr, Site::new(scope, frame)).map(|test| {
                        let expressions = &mut self.model.expressions;
                        let folded = expressions
                            .constant(test.id)
                            .map(|it| expressions.number((it != 0).into()));
                        form.constraint =
                            expressions.and(form.constraint, folded.unwrap_or(test.id));
                        form.constraints.push((expr.place, test.id));
                    })
                }
                StatementKind::Binding(name, value) => {
                    self.attribute(scope, frame, name, value, form)
                }
                StatementKind::Words(word, arguments) => {
                    self.words(scope, frame, word, arguments, form)
                }
                _ => Some(()),
            };
            whole = done.and(whole);
        }
        for registers in [&mut form.reads, &mut form.writes] {
            registers.sort_unstable();
            registers.dedup();
        }
        whole.and_then(|()| self.role(scope, form))
    }

    fn attribute(
        &mut self,
        scope: &Frames<'_>,
        frame: usize,
        name: &Name,
        value: &Value,
        form: &mut Form,
    ) -> Option<()> {
        let Some((index, _, attribute)) = self.model.attributes.get_full(&name.text) else {
            return Some(());
        };
        scope.binding(&name.text, frame);
        let Value::Expr(expr) = value else {
            return self.expected(value.place(), "an attribute's value", "flow = jump");
        };
        let named = expr
            .name()
            .and_then(|name| attribute.values.iter().position(|it| *it == name.text));
        form.attributes[index] = match named {
            Some(value) => self.model.expressions.number(value as i64),
            None => {
                let values = attribute.values.clone();
                self.compile(
                    expr,
                    Site {
                        values: &values,
                        ..Site::new(scope, frame)
                    },
                )?
                .id
            }
        };
        Some(())
    }

    fn words(
        &mut self,
        scope: &Frames<'_>,
        frame: usize,
        word: &Name,
        arguments: &[Expr],
        form: &mut Form,
    ) -> Option<()> {
        let arguments = arguments
            .iter()
            .map(|argument| through_binding(scope, argument, frame));
        match word.text.as_str() {
            "like" | "width" => {}
            "listed" | "unlisted" => form.listed = word.text == "listed",
            "prefixed" => form.role = Role::Prefixed,
            "reads" => form
                .reads
                .extend(arguments.filter_map(|it| self.register(it))),
            "writes" => form
                .writes
                .extend(arguments.filter_map(|it| self.register(it))),
            "beats" => {
                for argument in arguments {
                    let name = argument.name().cloned();
                    form.beats.push(
                        name.or_else(|| self.expected(argument.place, "a name", "beats ADD"))?,
                    );
                }
            }
            "slots" => {
                let mut mask = 0;
                for argument in arguments {
                    let ExprKind::Number(slot @ 0..32) = argument.kind else {
                        return self.expected(argument.place, "a slot from 0 to 31", "slots 2 3");
                    };
                    mask |= 1 << slot;
                }
                form.attributes[AttributeId::SLOTS.index()] = self.model.expressions.number(mask);
            }
            "prefix" | "produces" => {
                let operands = arguments.map(|argument| self.operand_named(scope, frame, argument));
                let operands: Vec<u8> = operands.collect::<Option<_>>()?;
                match (word.text.as_str(), &operands[..]) {
                    ("produces", _) => form.produces = operands,
                    (_, &[operand]) => (form.role, form.extended) = (Role::Prefix, Some(operand)),
                    _ => return self.expected(word.place, "one operand", "prefix v"),
                }
            }
            name => match self.model.attributes.get_full(name) {
                Some((index, _, attribute)) if attribute.is_flag && arguments.len() == 0 => {
                    form.attributes[index] = ExprId::TRUE;
                }
                Some(_) => {
                    return self.expected(word.place, "`=` and a value", &format!("{name} = 1"));
                }
                None => {
                    let known = self
                        .model
                        .attributes
                        .keys()
                        .map(String::as_str)
                        .chain(KEYWORDS);
                    self.report.unknown(word.place, "statement", name, known);
                    return None;
                }
            },
        }
        Some(())
    }

    fn operand_named(&mut self, scope: &Frames<'_>, frame: usize, expr: &Expr) -> Option<u8> {
        let ExprKind::Path(path) = &expr.kind else {
            return self.expected(expr.place, "an operand", "produces d");
        };
        let found = scope.operand(&path.text(), frame);
        if found.is_none() {
            let known = scope.operands.iter().map(|operand| operand.name.as_str());
            self.report
                .unknown(expr.place, "operand", &path.text(), known);
        }
        found.map(|index| index as u8)
    }

    fn role(&mut self, scope: &Frames<'_>, form: &mut Form) -> Option<()> {
        for (index, operand) in scope.operands.iter().enumerate() {
            let class = self.model.class(operand.class);
            if class.kind == ClassKind::SubWord {
                form.role = Role::Container;
            }
            if class.extension != Extension::Never && form.extended.replace(index as u8).is_some() {
                self.report
                    .error(
                        operand.place,
                        "a prefix can widen only one operand of an instruction",
                    )
                    .hint("give the others classes without `extends`");
                return None;
            }
        }
        if form.role == Role::Prefixed && form.extended.is_none() {
            self.report
                .error(
                    form.place,
                    "this is `prefixed`, but has no operand for the prefix to widen",
                )
                .hint("give one operand a class with `extends`");
            return None;
        }
        Some(())
    }
}

/// What `expr` is bound to if it is `$name`, or else itself.
fn through_binding<'t>(scope: &Frames<'t>, expr: &'t Expr, frame: usize) -> &'t Expr {
    match &expr.kind {
        ExprKind::Path(path) if path.dollar => match scope.resolved(&path.names[0].text, frame) {
            Some((Value::Expr(bound), _)) => bound,
            _ => expr,
        },
        _ => expr,
    }
}
