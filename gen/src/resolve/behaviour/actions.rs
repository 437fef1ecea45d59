//! The built-in functions that only a behaviour has.

use isagen_runtime::tables::behaviour::{Action, FloatOp};
use isagen_runtime::tables::program::Op;

use crate::model::expression::{self, ExprId, INTEGER, MAX_WIDTH};
use crate::resolve::Resolver;
use crate::resolve::expression::{Reading, Site};
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind};

/// The most values that `outside` hands to the host.
const MAX_VALUES: usize = 8;

#[derive(Clone, Copy)]
pub(in crate::resolve) enum BuiltIn {
    Action(Action),
    Float(FloatOp),
}

/// Each function, how it is called, and what it becomes.
pub(in crate::resolve) const NAMES: [(&str, &str, BuiltIn); 29] = {
    use BuiltIn::{Action as A, Float as F};
    [
        ("load", "address, bits", A(Action::Load)),
        ("store", "address, value", A(Action::Store)),
        ("call", "target", A(Action::Call)),
        ("return", "target", A(Action::Return)),
        ("system_call", "", A(Action::SystemCall)),
        ("fault", "\"reason\"", A(Action::Fault)),
        ("outside", "\"name\"", A(Action::Outside)),
        ("query", "\"name\"", A(Action::Query)),
        ("span", "register, count", A(Action::Read)),
        ("new", "register", A(Action::ReadNew)),
        ("old", "register", A(Action::ReadOld)),
        ("forward", "register, value", A(Action::Forward)),
        ("udiv", "a, b", A(Action::DivideUnsigned)),
        ("urem", "a, b", A(Action::RemainderUnsigned)),
        ("reverse", "value", A(Action::Reverse)),
        ("raised", "", A(Action::Raised)),
        ("take_raised", "", A(Action::TakeRaised)),
        ("fadd", "a, b, mode", F(FloatOp::Add)),
        ("fsub", "a, b, mode", F(FloatOp::Subtract)),
        ("fmul", "a, b, mode", F(FloatOp::Multiply)),
        ("fdiv", "a, b, mode", F(FloatOp::Divide)),
        ("fsqrt", "a, mode", F(FloatOp::SquareRoot)),
        ("fma", "a, b, c, mode", F(FloatOp::MultiplyAdd)),
        ("fma_scaled", "a, b, c, n, mode", F(FloatOp::MultiplyAdd)),
        ("fcvt", "a, bits, mode", F(FloatOp::Convert)),
        ("sitofp", "value, bits, mode", F(FloatOp::FromSigned)),
        ("uitofp", "value, bits, mode", F(FloatOp::FromUnsigned)),
        ("fptosi", "a, bits, mode", F(FloatOp::ToSigned)),
        ("fptoui", "a, bits, mode", F(FloatOp::ToUnsigned)),
    ]
};

impl Resolver<'_> {
    /// Compiles a call of the row `function` of [`NAMES`], whose name stands at `place`.
    pub(in crate::resolve) fn call_action(
        &mut self,
        (name, parameters, function): (&str, &str, BuiltIn),
        place: Place,
        arguments: &[Expr],
        site: Site<'_>,
    ) -> Option<ExprId> {
        let least = parameters.split_terminator(',').count();
        let takes_values = matches!(name, "outside" | "query");
        let most = least + if takes_values { MAX_VALUES } else { 0 };
        if !(least..=most).contains(&arguments.len()) {
            let message = format!("`{name}` takes {most} arguments, not {}", arguments.len());
            return self.refuse(place, message, format!("write `{name}({parameters})`"));
        }
        match function {
            BuiltIn::Action(action) => self.action(action, arguments, site),
            BuiltIn::Float(op) => self.float(op, arguments, site.plain()),
        }
    }

    fn action(&mut self, action: Action, arguments: &[Expr], site: Site<'_>) -> Option<ExprId> {
        let plain = site.plain();
        let (parts, width) = match action {
            Action::Load => {
                let (address, bits) = (
                    self.address(&arguments[0], site)?,
                    self.constant(&arguments[1], plain)?,
                );
                (vec![address], self.access_width(bits, arguments[1].place)?)
            }
            Action::Store => {
                let (address, value) = (
                    self.address(&arguments[0], site)?,
                    self.value(&arguments[1], plain)?.id,
                );
                self.access_width(
                    self.model.expressions.width(value).into(),
                    arguments[1].place,
                )?;
                (vec![address, value], 0)
            }
            Action::Call | Action::Return => (vec![self.address(&arguments[0], site)?], 0),
            Action::Read => return self.span(&arguments[0], &arguments[1], plain),
            Action::Fault | Action::Outside | Action::Query => {
                let mut parts = vec![self.string(&arguments[0], site)?];
                for value in &arguments[1..] {
                    parts.push(self.compile(value, plain)?.id);
                }
                (parts, if action == Action::Fault { 0 } else { INTEGER })
            }
            Action::ReadNew | Action::ReadOld => {
                let (read, parts) = self.register_read(&arguments[0], plain)?;
                (parts, self.model.expressions.width(read))
            }
            Action::Forward => {
                let (read, _) = self.register_read(&arguments[0], plain)?;
                let value =
                    self.exactly(&arguments[1], plain, self.model.expressions.width(read))?;
                (vec![read, value.id], 0)
            }
            Action::DivideUnsigned | Action::RemainderUnsigned => {
                let sides = self.alike([&arguments[0], &arguments[1]], site.within(), None)?;
                let width = self.divisible(sides[0].id, arguments[0].place)?;
                (vec![sides[0].id, sides[1].id], width)
            }
            Action::Reverse => {
                let value = self.value(&arguments[0], plain)?.id;
                (vec![value], self.model.expressions.width(value))
            }
            Action::Raised | Action::TakeRaised => (Vec::new(), INTEGER),
            _ => (Vec::new(), 0),
        };
        Some(self.act(action, &parts, width))
    }

    /// The read of the first `count` registers of the span that `operand` starts.
    fn span(&mut self, operand: &Expr, count: &Expr, site: Site<'_>) -> Option<ExprId> {
        let register = self.value(operand, site.reading(Reading::Register))?;
        let class = register.class.filter(|&it| self.is_register_class(it));
        let (Some(class), &expression::Expr::Operand(index)) =
            (class, &self.model.expressions[register.id])
        else {
            return self.expected(operand.place, "a register operand", "span(d, 2)");
        };
        let wanted = self.constant(count, site)?;
        let most = self.context().operands[index as usize].span;
        if wanted < 1 || most.is_some_and(|it| wanted > it) {
            let message = format!("this operand does not span {wanted} registers");
            let hint = "its template gives its span, as in `{d: R[2]}`";
            return self.refuse(count.place, message, hint);
        }
        self.read(register.id, class, wanted, operand.place)
    }

    /// The width of `dividend`, unless it is too wide for the emulator to divide.
    pub(in crate::resolve) fn divisible(&mut self, dividend: ExprId, place: Place) -> Option<u16> {
        match self.model.expressions.width(dividend) {
            width @ ..=INTEGER => Some(width),
            _ => self.refuse(
                place,
                "`does` divides values of at most 64 bits",
                "divide in steps",
            ),
        }
    }

    /// Compiles an address, which is extended with zeros.
    pub(super) fn address(&mut self, expr: &Expr, site: Site<'_>) -> Option<ExprId> {
        Some(self.compile(expr, site.plain())?.id)
    }

    fn access_width(&mut self, bits: i64, place: Place) -> Option<u16> {
        let cell = i64::from(self.model.settings.cell.bits);
        if bits % cell != 0 || !(cell..=MAX_WIDTH.into()).contains(&bits) {
            let hint = format!("access a multiple of {cell} bits, up to {MAX_WIDTH}");
            return self.refuse(
                place,
                format!("memory cannot be accessed {bits} bits at a time"),
                hint,
            );
        }
        Some(bits as u16)
    }

    /// The number of a string, which a binding may give.
    fn string(&mut self, expr: &Expr, site: Site<'_>) -> Option<ExprId> {
        let text = match &expr.kind {
            ExprKind::Text(text) => Some(text.clone()),
            ExprKind::Path(path) => site.scope.text(path, site.frame),
            _ => None,
        };
        let Some(text) = text else {
            return self.expected(expr.place, "a string", "outside(\"timer\")");
        };
        let number = self.model.behaviours.strings.insert_full(text).0;
        Some(self.model.expressions.number(number as i64))
    }

    /// The read of a whole register that `expr` is, and that read's arguments.
    fn register_read(&mut self, expr: &Expr, site: Site<'_>) -> Option<(ExprId, Vec<ExprId>)> {
        let id = self.typed(expr, site)?.id;
        match &self.model.expressions[id] {
            expression::Expr::Action(Action::Read, arguments) => Some((id, arguments.to_vec())),
            _ => self.expected(expr.place, "a whole register", "new(p)[0]"),
        }
    }

    fn float(&mut self, op: FloatOp, arguments: &[Expr], site: Site<'_>) -> Option<ExprId> {
        let (mode, rest) = arguments.split_last()?;
        let first = self.value(&rest[0], site)?.id;
        let own = self.model.expressions.width(first);
        match op {
            FloatOp::FromSigned | FloatOp::FromUnsigned => {
                self.integer_width(own.into(), rest[0].place)?
            }
            _ => self.float_width(own.into(), rest[0].place)?,
        };
        let mut parts = vec![first];
        let width = match op {
            FloatOp::Convert | FloatOp::FromSigned | FloatOp::FromUnsigned => {
                let bits = self.constant(&rest[1], site)?;
                self.float_width(bits, rest[1].place)?
            }
            FloatOp::ToSigned | FloatOp::ToUnsigned => {
                let bits = self.constant(&rest[1], site)?;
                self.integer_width(bits, rest[1].place)?
            }
            _ => {
                for other in rest.iter().take(3).skip(1) {
                    parts.push(self.exactly(other, site, own)?.id);
                }
                own
            }
        };
        if op == FloatOp::MultiplyAdd {
            parts.push(match rest.get(3) {
                Some(scale) => self.value(scale, site)?.id,
                None => self.model.expressions.number(0),
            });
        }
        parts.push(self.compile(mode, site)?.id);
        Some(
            self.model
                .expressions
                .add(expression::Expr::Float(op, parts.into()), width),
        )
    }

    fn float_width(&mut self, bits: i64, place: Place) -> Option<u16> {
        match bits {
            16 | 32 | 64 => Some(bits as u16),
            _ => self.refuse(
                place,
                format!("no float has {bits} bits"),
                "a float has 16, 32 or 64",
            ),
        }
    }

    fn integer_width(&mut self, bits: i64, place: Place) -> Option<u16> {
        match bits {
            1..=64 => Some(bits as u16),
            _ => self.refuse(
                place,
                format!("a conversion takes no integer of {bits} bits"),
                "use at most 64",
            ),
        }
    }

    /// `pc` or `next_pc`, if `name` is one of them and the state can be seen from `site`.
    pub(in crate::resolve) fn program_counter(
        &mut self,
        name: &str,
        site: Site<'_>,
    ) -> Option<ExprId> {
        let action = program_counter(name).filter(|_| site.reading != Reading::Pure)?;
        Some(self.act(action, &[], INTEGER))
    }

    /// Whether `a` is less than `b`, both unsigned.
    pub(in crate::resolve) fn less_unsigned(&mut self, [a, b]: [ExprId; 2]) -> ExprId {
        let expressions = &mut self.model.expressions;
        if !expressions.is_static(a) || !expressions.is_static(b) {
            return self.act(Action::LessUnsigned, &[a, b], INTEGER);
        }
        // Flipping both signs turns the unsigned order into the signed one.
        let width = expressions.width(a);
        let one = expressions.sized(1, width);
        let sign = expressions.with(Op::ShiftLeft, one, (width - 1).into());
        let [a, b] = [a, b].map(|it| expressions.binary(Op::Xor, it, sign));
        expressions.binary(Op::Less, a, b)
    }
}

/// The action that reads the address called `name`.
pub(in crate::resolve) fn program_counter(name: &str) -> Option<Action> {
    match name {
        "pc" => Some(Action::Pc),
        "next_pc" => Some(Action::NextPc),
        _ => None,
    }
}
