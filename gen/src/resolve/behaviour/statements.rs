//! Blocks, variables, assignments, loops and lanes in a behaviour, and functions written out.

use std::sync::Arc;

use isagen_runtime::ClassId;
use isagen_runtime::tables::behaviour::Action;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::Op;

use super::{Context, NamedValue};
use crate::model::expression::{self, ExprId, INTEGER, MAX_WIDTH};
use crate::resolve::Resolver;
use crate::resolve::expression::{OperandNames, Reading, Site, Typed};
use crate::syntax::source::Place;
use crate::syntax::tree::{self, Expr, ExprKind, Name, Variable};

/// The most statements in a block.
const MAX_STATEMENTS: usize = 255;
/// The most steps in a value that a `let` leaves to be worked out at each use.
const MAX_REPEATED_STEPS: u32 = 64;

impl Resolver<'_> {
    pub(super) fn context(&mut self) -> &mut Context {
        self.context
            .as_mut()
            .expect("a behaviour is being resolved")
    }

    pub(super) fn act(&mut self, action: Action, arguments: &[ExprId], width: u16) -> ExprId {
        self.model
            .expressions
            .add(expression::Expr::Action(action, arguments.into()), width)
    }

    /// Compiles `expr` for its effects alone.
    pub(in crate::resolve) fn statement(&mut self, expr: &Expr, site: Site<'_>) -> Option<ExprId> {
        let id = self.typed(expr, site.plain())?.id;
        match self.model.expressions.width(id) == 0 || self.ends_outside(id) {
            true => Some(self.without_value(id)),
            false => self.refuse(
                expr.place,
                "this value goes nowhere",
                "write it somewhere, as in `d = s + t`",
            ),
        }
    }

    /// The statement that works out `id` and drops its value.
    pub(in crate::resolve) fn without_value(&mut self, id: ExprId) -> ExprId {
        if self.model.expressions.width(id) == 0 {
            return id;
        }
        let nothing = self.act(Action::Sequence, &[], 0);
        self.act(Action::Sequence, &[id, nothing], 0)
    }

    /// Whether the value of `id` is the host's answer, which may be dropped.
    pub(in crate::resolve) fn ends_outside(&self, id: ExprId) -> bool {
        match &self.model.expressions[id] {
            &expression::Expr::If(_, then, otherwise) => {
                self.ends_outside(then) && self.ends_outside(otherwise)
            }
            expression::Expr::Action(Action::Sequence, steps) => {
                steps.last().is_some_and(|&it| self.ends_outside(it))
            }
            expression::Expr::Action(Action::Outside | Action::Query, _) => true,
            _ => false,
        }
    }

    /// The contents of `register`, if it is one; any other value stays as it is.
    pub(in crate::resolve) fn contents(&mut self, register: Typed, place: Place) -> Option<Typed> {
        let Some(class) = register.class.filter(|&it| self.is_register_class(it)) else {
            return Some(register);
        };
        if !self.is_known_unrolled(register.id) {
            let hint =
                "work it out from operands and loop counters, or choose among registers with `if`";
            return self.refuse(place, "the state decides which register this is", hint);
        }
        let count = match self.model.expressions[register.id] {
            expression::Expr::Operand(index) => self.context().operands[index as usize].span,
            _ => None,
        };
        let read = self.read(register.id, class, count.unwrap_or(1), place);
        read.map(Typed::from)
    }

    pub(super) fn is_register_class(&self, class: ClassId) -> bool {
        self.model.class(class).kind == ClassKind::Registers
    }

    /// The contents of `count` consecutive registers of `class`, from `register` on.
    pub(super) fn read(
        &mut self,
        register: ExprId,
        class: ClassId,
        count: i64,
        place: Place,
    ) -> Option<ExprId> {
        let literal = self.model.expressions.literal(register);
        let first = self
            .model
            .class(class)
            .entries
            .first()
            .map(|it| it.value.into());
        let width = self.model.registers[literal.or(first).unwrap_or(0) as usize].width;
        let width = count.saturating_mul(width.into());
        if !(1..=MAX_WIDTH.into()).contains(&width) {
            let message = format!("a value has 1 to {MAX_WIDTH} bits, and this span has {width}");
            return self.refuse(place, message, "take fewer registers, as in `span(d, 2)`");
        }
        let [class, number] = [class.0.into(), count].map(|it| self.model.expressions.number(it));
        let arguments = &[register, class, number][..if count == 1 { 2 } else { 3 }];
        Some(self.act(Action::Read, arguments, width as u16))
    }

    /// Whether operands, features and loop counters alone decide `id`.
    fn is_known_unrolled(&self, id: ExprId) -> bool {
        let expressions = &self.model.expressions;
        match expressions[id] {
            _ if expressions.is_static(id) => true,
            expression::Expr::Binary(_, a, b) => {
                self.is_known_unrolled(a) && self.is_known_unrolled(b)
            }
            expression::Expr::Resize(value) => self.is_known_unrolled(value),
            expression::Expr::If(test, a, b) => [test, a, b]
                .into_iter()
                .all(|it| self.is_known_unrolled(it)),
            _ => self.at_loop_end(id, 0).is_some(),
        }
    }

    pub(in crate::resolve) fn statements_in_order(
        &mut self,
        steps: &[Expr],
        place: Place,
        site: Site<'_>,
    ) -> Option<Typed> {
        if steps.len() > MAX_STATEMENTS {
            let message = format!("this block has more than {MAX_STATEMENTS} statements");
            return self.refuse(place, message, "move some into a function or a loop");
        }
        let outer = self.context().locals.len();
        let mut done = Vec::new();
        let last = steps
            .iter()
            .enumerate()
            .try_fold(None, |_, (index, step)| match &step.kind {
                ExprKind::Let(variable, value) => {
                    let local = self.named_value(variable, value, site, &mut done)?;
                    self.context().locals.push(local);
                    Some(None)
                }
                _ if index + 1 == steps.len() => self.typed(step, site).map(Some),
                _ => {
                    done.push(self.statement(step, site)?);
                    Some(None)
                }
            });
        self.context().locals.truncate(outer);
        Some(self.sequence(done, last?))
    }

    /// The value `last`, after the statements `before`.
    fn sequence(&mut self, mut before: Vec<ExprId>, last: Option<Typed>) -> Typed {
        match last {
            Some(last) if before.is_empty() => last,
            _ => {
                before.extend(last.map(|it| it.id));
                let width = last.map_or(0, |it| self.model.expressions.width(it.id));
                Typed {
                    id: self.act(Action::Sequence, &before, width),
                    class: last.and_then(|it| it.class),
                }
            }
        }
    }

    /// Gives the name `variable` to `value`. Unless that is known once the operands are, it is
    /// worked out here, by a statement that goes to `done`.
    fn named_value(
        &mut self,
        variable: &Variable,
        value: &Expr,
        site: Site<'_>,
        done: &mut Vec<ExprId>,
    ) -> Option<NamedValue> {
        let stated = self.variable_type(variable)?;
        let mut typed = match stated {
            Some(ty) => self.of_type(value, site.plain(), ty)?,
            None => self.value(value, site.plain())?,
        };
        let is_register = typed.class.is_some_and(|it| self.is_register_class(it));
        let is_fixed = stated.is_some() || variable.mutable;
        let range = self.range_of(value, site).filter(|_| !is_fixed);
        let expressions = &self.model.expressions;
        let range = range.or(expressions
            .literal(typed.id)
            .filter(|_| !is_fixed)
            .map(|it| [it; 2]));
        let width = expressions.width(typed.id);
        let is_cheap = range.is_some()
            || expressions.is_static(typed.id)
                && expressions.steps(typed.id, &mut Default::default()) <= MAX_REPEATED_STEPS;
        let range = range.or((!is_fixed && expressions.is_truth(typed.id)).then_some([0, 1]));
        if is_register && variable.mutable {
            return self.refuse(
                variable.name.place,
                "a name for a register cannot be `mut`",
                "remove `mut`",
            );
        } else if variable.mutable || !is_register && !is_cheap {
            let (number, local) = self.variable(variable.mutable, width);
            done.push(self.act(Action::Define, &[number, typed.id], 0));
            typed.id = local;
        }
        let range = range.filter(|_| {
            width == INTEGER
                && typed
                    .class
                    .is_none_or(|it| !self.model.class(it).is_named())
        });
        Some(NamedValue {
            name: variable.name.text.clone(),
            value: typed,
            range,
        })
    }

    /// A new variable: its number, and the expression that reads it.
    pub(super) fn variable(&mut self, mutable: bool, width: u16) -> (ExprId, ExprId) {
        let all = &mut self.context().mutable;
        all.push(mutable);
        let number = all.len() as i64 - 1;
        let number = self.model.expressions.number(number);
        (number, self.act(Action::Local, &[number], width))
    }

    /// Compiles a call of `function` as its body, with the parameters as `let`s.
    pub(in crate::resolve) fn written_out(
        &mut self,
        function: &Arc<tree::Function>,
        arguments: &[Expr],
        site: Site<'_>,
    ) -> Option<Typed> {
        let mut done = Vec::new();
        let mut parameters = Vec::new();
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            let mut parameter = parameter.clone();
            if !function.sees_state {
                let integer = Expr {
                    kind: ExprKind::Number(INTEGER.into()),
                    place: argument.place,
                };
                parameter.ty.get_or_insert(integer);
            }
            parameters.push(self.named_value(&parameter, argument, site, &mut done)?);
        }
        let width = match &function.result {
            Some(bits) => Some(self.stated_bits(bits)?),
            None => (!function.sees_state).then_some(INTEGER),
        };
        let context = self.context();
        if !context.functions.iter().any(|it| Arc::ptr_eq(it, function)) {
            context.functions.push(Arc::clone(function));
        }
        let (start, outer) = (context.locals.len(), context.first_visible);
        context.first_visible = start;
        context.locals.extend(parameters);
        let inner = Site {
            width: site.width,
            nesting: site.nesting,
            depth: site.depth,
            reading: if function.sees_state {
                site.reading
            } else {
                Reading::Pure
            },
            ..Site::new(&OperandNames(&[]), 0)
        };
        let result = match width {
            Some(width) => self.exactly(&function.body, inner, width),
            None => self.typed(&function.body, inner),
        };
        let context = self.context();
        context.locals.truncate(start);
        context.first_visible = outer;
        let result = result?;
        Some(self.sequence(
            done,
            Some(if function.sees_state {
                result
            } else {
                result.id.into()
            }),
        ))
    }

    pub(in crate::resolve) fn assignment(
        &mut self,
        op: Option<Op>,
        [place, value]: &[Expr; 2],
        site: Site<'_>,
    ) -> Option<ExprId> {
        let target = self.typed(place, site.plain())?.id;
        if op.is_none()
            && matches!(
                self.model.expressions[target],
                expression::Expr::Action(Action::Pc, _)
            )
        {
            let address = self.address(value, site)?;
            return Some(self.act(Action::Jump, &[address], 0));
        }
        let Some(so_far) = self.so_far(target) else {
            let hint = "write to a register, to a `let mut`, or to bits or a lane of one";
            return self.refuse(place.place, "this cannot be assigned", hint);
        };
        let width = self.model.expressions.width(target);
        let mut value = self.exactly(value, site.plain(), width)?.id;
        if let Some(op) = op {
            value = self.model.expressions.binary(op, so_far, value);
        }
        Some(self.act(Action::Assign, &[target, value], 0))
    }

    /// What `place` holds after the writes so far, or `None` if it is no place.
    fn so_far(&mut self, place: ExprId) -> Option<ExprId> {
        let width = self.model.expressions.width(place);
        let expression::Expr::Action(action, arguments) = self.model.expressions[place].clone()
        else {
            return None;
        };
        match action {
            Action::Read => Some(self.act(Action::ReadSoFar, &arguments, width)),
            Action::Local => {
                let number = self.model.expressions.literal(arguments[0])?;
                self.context().mutable[number as usize].then_some(place)
            }
            Action::Extract => {
                let whole = self.so_far(arguments[0])?;
                Some(self.act(Action::Extract, &[whole, arguments[1]], width))
            }
            _ => None,
        }
    }

    pub(in crate::resolve) fn for_loop(
        &mut self,
        name: &Name,
        [first, last, body]: &[Expr; 3],
        site: Site<'_>,
    ) -> Option<ExprId> {
        let ends = [
            self.constant(first, site.plain())?,
            self.constant(last, site.plain())?,
        ];
        if ends[0] > ends[1] {
            return self.refuse(
                first.place.to(last.place),
                "this loop runs backwards",
                "name the lesser end first",
            );
        }
        let (number, counter) = self.variable(false, INTEGER);
        let context = self.context();
        context.locals.push(NamedValue {
            name: name.text.clone(),
            value: counter.into(),
            range: Some(ends),
        });
        context.loops.push((context.mutable.len() as i64 - 1, ends));
        let body = self.statement(body, site);
        self.context().loops.pop();
        self.context().locals.pop();
        let [first, last] = ends.map(|it| self.model.expressions.number(it));
        Some(self.act(Action::For, &[number, first, last, body?], 0))
    }

    /// The lane `index` of `value`, in lanes of `bits` bits.
    pub(in crate::resolve) fn lane(
        &mut self,
        value: ExprId,
        bits: i64,
        index: &Expr,
        site: Site<'_>,
    ) -> Option<ExprId> {
        let width = i64::from(self.model.expressions.width(value));
        if !(1..=width).contains(&bits) {
            let message = format!("a value of {width} bits has no lanes of {bits}");
            return self.refuse(index.place, message, "the lane's width stands before `[`");
        }
        let position = self.compile(index, site.plain())?.id;
        // Under an `if`, the loops' first and last rounds may never come here.
        let is_certain =
            self.context().conditions == 0 || self.model.expressions.literal(position).is_some();
        let mut reached = [0, 1]
            .into_iter()
            .filter_map(|end| self.at_loop_end(position, end));
        if let Some(lane) = reached.find(|it| is_certain && !(0..width / bits).contains(it)) {
            let hint = format!(
                "a value of {width} bits has the lanes 0 to {}",
                width / bits - 1
            );
            return self.refuse(index.place, format!("there is no lane {lane}"), hint);
        }
        let offset = self.model.expressions.with(Op::Multiply, position, bits);
        Some(self.extract(value, offset, bits as u16))
    }

    /// `width` bits of `value`, from the position `offset` up.
    pub(in crate::resolve) fn extract(
        &mut self,
        value: ExprId,
        offset: ExprId,
        width: u16,
    ) -> ExprId {
        let expressions = &mut self.model.expressions;
        match expressions.literal(offset) {
            Some(low) if expressions.is_static(value) => {
                expressions.slice(value, low as u16, low as u16 + width - 1)
            }
            _ => self.act(Action::Extract, &[value, offset], width),
        }
    }

    /// The value of `id` when every loop is at its first (0) or last (1) round, if only they decide it.
    fn at_loop_end(&self, id: ExprId, end: usize) -> Option<i64> {
        let expressions = &self.model.expressions;
        match expressions[id] {
            _ if expressions.width(id) != INTEGER => None,
            expression::Expr::Constant(number) => Some(number),
            expression::Expr::Binary(op, a, b) => {
                op.apply(self.at_loop_end(a, end)?, self.at_loop_end(b, end)?)
            }
            expression::Expr::Action(Action::Local, ref number) => {
                let mut loops = self.context.as_ref()?.loops.iter();
                Some(
                    loops
                        .find(|it| Some(it.0) == expressions.literal(number[0]))?
                        .1[end],
                )
            }
            _ => None,
        }
    }
}
