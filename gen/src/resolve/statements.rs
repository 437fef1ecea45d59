//! A form's other statements: its conditions, attributes, implicit registers and role.

use isagen_runtime::AttributeId;
use isagen_runtime::tables::form::{ClassKind, Extension, Role};

use super::Resolver;
use super::expression::Site;
use super::frames::Frames;
use crate::model::Form;
use crate::model::expression::ExprId;
use crate::model::features::Terms;
use crate::syntax::tree::{Expr, ExprKind, Name, StatementKind, Value};

/// The words that start a statement, for suggestions.
pub(super) const KEYWORDS: [&str; 22] = [
    "syntax", "bits", "ignore", "needs", "where", "means", "does", "example", "inst", "like",
    "width", "reads", "writes", "slots", "beats", "listed", "unlisted", "prefix", "prefixed",
    "produces", "form", "also",
];

impl Resolver<'_> {
    /// The condition that all the form's `needs` hold.
    pub(super) fn needs(&mut self, scope: &Frames<'_>) -> Option<Terms> {
        let mut terms = Terms::always();
        for (frame, statement) in scope.statements() {
            if let StatementKind::Needs(expr) = &statement.kind {
                let expr = through_binding(scope, expr, frame);
                terms = self.model.features.also(&terms, expr, self.report)?;
            }
        }
        Some(terms)
    }

    /// The last `width` of the form, if it has one.
    pub(super) fn stated_width(&mut self, scope: &Frames<'_>) -> Option<Option<u8>> {
        let mut width = None;
        for (frame, statement) in scope.statements() {
            if let StatementKind::Words(word, arguments) = &statement.kind
                && word.text == "width"
            {
                let [bits] = &arguments[..] else {
                    return self.expected(statement.place, "one number", "width 16");
                };
                let number = self.constant(bits, Site::new(scope, frame))?;
                width = Some(self.width(number, bits.place)?);
            }
        }
        Some(width)
    }

    /// Gives `form` its `where`s, attributes, implicit registers and role.
    pub(super) fn statements(&mut self, scope: &Frames<'_>, form: &mut Form) -> Option<()> {
        form.attributes = vec![self.model.expressions.number(0); self.model.attributes.len()];
        let mut whole = Some(());
        for (frame, statement) in scope.statements() {
            let done = match &statement.kind {
                StatementKind::Constraint(expr) => {
                    self.compile(expr, Site::new(scope, frame)).map(|test| {
                        let expressions = &mut self.model.expressions;
                        let truth = expressions.constant(test.id).map(|it| it != 0);
                        let folded = truth.map_or(test.id, |it| expressions.number(it.into()));
                        form.constraint = expressions.and(form.constraint, folded);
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

    /// Sets the attribute `name` of `form` to `value`, if `name` is an attribute.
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
        let values = &attribute.values.clone();
        let site = Site::new(scope, frame);
        let value = self.compile(expr, Site { values, ..site })?.id;
        let is_unnamed = |number| !values.is_empty() && !(0..values.len() as i64).contains(&number);
        if self
            .model
            .expressions
            .literal(value)
            .is_some_and(is_unnamed)
        {
            let hint = format!("expected one of `{}`", values.join("`, `"));
            return self.refuse(
                expr.place,
                format!("this is no value of `{}`", name.text),
                hint,
            );
        }
        form.attributes[index] = value;
        Some(())
    }

    /// Carries out a statement that is a `word` and its `arguments`, such as `slots 2 3`.
    fn words(
        &mut self,
        scope: &Frames<'_>,
        frame: usize,
        word: &Name,
        arguments: &[Expr],
        form: &mut Form,
    ) -> Option<()> {
        let arguments = arguments.iter().map(|it| through_binding(scope, it, frame));
        match word.text.as_str() {
            "like" | "width" => {}
            name @ ("listed" | "unlisted" | "prefixed") if arguments.len() > 0 => {
                return self.expected(word.place, &format!("nothing after `{name}`"), name);
            }
            "listed" | "unlisted" => form.listed = word.text == "listed",
            "prefixed" => form.role = Role::Prefixed,
            "reads" => form
                .reads
                .extend(arguments.flat_map(|it| self.register(it))),
            "writes" => form
                .writes
                .extend(arguments.flat_map(|it| self.register(it))),
            "beats" => {
                for argument in arguments {
                    let wrong = || self.expected(argument.place, "a name", "beats ADD");
                    form.beats.push(argument.name().cloned().or_else(wrong)?);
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
                    let known = self.model.attributes.keys().map(String::as_str);
                    return self
                        .report
                        .refuse_name("statement", word, known.chain(KEYWORDS));
                }
            },
        }
        Some(())
    }

    fn operand_named(&mut self, scope: &Frames<'_>, frame: usize, expr: &Expr) -> Option<u8> {
        let Some(name) = expr.path().map(|path| Name::new(path.text(), expr.place)) else {
            return self.expected(expr.place, "an operand", "produces d");
        };
        let found = scope.operand(&name.text, frame).map(|index| index as u8);
        let known = scope.operands.iter().map(|operand| &operand.name);
        found.or_else(|| self.report.refuse_name("operand", &name, known))
    }

    /// Works out from its operands what `form` has to do with prefixes and sub-words.
    fn role(&mut self, scope: &Frames<'_>, form: &mut Form) -> Option<()> {
        for (index, operand) in scope.operands.iter().enumerate() {
            let class = self.model.class(operand.class);
            if class.kind == ClassKind::SubWord {
                form.role = Role::Container;
            }
            if class.extension != Extension::Never && form.extended.replace(index as u8).is_some() {
                let message = "a prefix can widen only one operand of an instruction";
                let hint = "give the others classes without `extends`";
                return self.refuse(operand.place, message, hint);
            }
        }
        if form.role == Role::Prefixed && form.extended.is_none() {
            let message = "this is `prefixed`, but has no operand for the prefix to widen";
            let hint = "give one operand a class with `extends`";
            return self.refuse(form.place, message, hint);
        }
        Some(())
    }
}

/// The expression that `expr` is bound to if `expr` is `$name`, or else `expr` itself.
fn through_binding<'t>(scope: &Frames<'t>, expr: &'t Expr, frame: usize) -> &'t Expr {
    let name = expr.path().filter(|it| it.dollar).map(|it| &it.names[0]);
    let bound = name.and_then(|name| scope.resolved(&name.text, frame)?.0.expr());
    bound.unwrap_or(expr)
}
