//! The widths of values in expressions: inferred where they can be, and checked.
//!
//! A number, `sext(v)` and `zext(v)` have no width of their own. They take that of the other side
//! of their operator, or else that of their place.

use isagen_runtime::ClassId;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::{Op, extend};

use super::Resolver;
use super::calls::is_extension;
use super::expression::{Local, Scope, Site, Typed};
use crate::model::expression::{ExprId, INTEGER, MAX_WIDTH, compares};
use crate::syntax::MAX_NESTING;
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Variable};

/// A width, and the class of the values if they are registers or names.
pub(super) type Type = (u16, Option<ClassId>);

impl Resolver<'_> {
    /// The type that `variable` states, if it states one.
    pub(super) fn variable_type(&mut self, variable: &Variable) -> Option<Option<Type>> {
        let Some(ty) = &variable.ty else {
            return Some(None);
        };
        let Some(name) = ty.name() else {
            return Some(Some((self.stated_bits(ty)?, None)));
        };
        match self.model.classes.get_full(&name.text) {
            Some((index, _, class)) if class.is_named() => {
                Some(Some((INTEGER, Some(ClassId(index as u16)))))
            }
            _ => self.expected(
                ty.place,
                "a number of bits, a register class or an enum",
                "v: 12",
            ),
        }
    }

    pub(super) fn stated_bits(&mut self, bits: &Expr) -> Option<u16> {
        match bits.kind {
            ExprKind::Number(bits) if (1..=MAX_WIDTH.into()).contains(&bits) => Some(bits as u16),
            _ => self.expected(bits.place, &format!("1 to {MAX_WIDTH} bits"), "v: 12"),
        }
    }

    /// Compiles `expr`, which has to be of this type.
    pub(super) fn of_type(
        &mut self,
        expr: &Expr,
        site: Site<'_>,
        (width, class): Type,
    ) -> Option<Typed> {
        let typed = self.exactly(expr, site.of(class), width)?;
        let Some(wanted) = class.map(|class| self.model.class(class)) else {
            return Some(typed);
        };
        let is_member = match (self.model.expressions.literal(typed.id), typed.class) {
            (_, None) => false,
            (_, Some(given)) if wanted.kind == ClassKind::Enum => Some(given) == class,
            (_, Some(given)) if self.model.class(given).kind != wanted.kind => false,
            (Some(value), _) => wanted.holds(value),
            (_, Some(given)) => self
                .model
                .class(given)
                .entries
                .iter()
                .all(|it| wanted.holds(it.value.into())),
        };
        if !is_member {
            let (message, hint) = (
                format!("expected {} here", wanted.called),
                format!("give a value of `{}`", wanted.name),
            );
            return self.refuse(expr.place, message, hint);
        }
        Some(Typed { class, ..typed })
    }

    /// Compiles `expr`, which has to have `width` bits.
    pub(super) fn exactly(&mut self, expr: &Expr, site: Site<'_>, width: u16) -> Option<Typed> {
        let typed = self.typed(expr, Site { width, ..site })?;
        match self.model.expressions.width(typed.id) == width {
            true => Some(typed),
            false => self.wrong_width(expr.place, typed.id, width),
        }
    }

    pub(super) fn wrong_width<T>(&mut self, place: Place, found: ExprId, wanted: u16) -> Option<T> {
        let found = self.model.expressions.width(found);
        let hint = match found < wanted {
            true => "extend it with `sext(v)` or `zext(v)`".to_owned(),
            false => format!("take some of its bits, as in `v[0..{}]`", wanted - 1),
        };
        self.refuse(
            place,
            format!("expected {wanted} bits, found {found}"),
            hint,
        )
    }

    /// The constant `number`, which has to fit `width` bits under either sign.
    pub(super) fn literal(&mut self, number: i64, width: u16, place: Place) -> Option<ExprId> {
        if width < INTEGER
            && [true, false]
                .iter()
                .all(|&signed| extend(number, width.into(), signed) != number)
        {
            return self.refuse(
                place,
                format!("{number} does not fit in {width} bits"),
                "extend the other side with `sext(v)` or `zext(v)`",
            );
        }
        Some(self.model.expressions.sized(number, width))
    }

    /// Compiles two expressions that have to be equally wide. As the sides of an operator, the
    /// second may name the entries of the first one's class.
    pub(super) fn alike(
        &mut self,
        [a, b]: [&Expr; 2],
        site: Site<'_>,
        op: Option<Op>,
    ) -> Option<[Typed; 2]> {
        let swapped = adapts(a, site.scope, site.frame, 0) && !adapts(b, site.scope, site.frame, 0);
        let (first, second) = if swapped { (b, a) } else { (a, b) };
        let Some(leader) = self.typed(first, site) else {
            return self.typed(second, site).and(None);
        };
        let width = self.model.expressions.width(leader.id);
        let follower = self.exactly(
            second,
            if op.is_some() {
                site.of(leader.class)
            } else {
                site
            },
            width,
        )?;
        // In 4 bits, `v < 8` would quietly compare with -8.
        let is_signed = op.is_some_and(|op| {
            compares(op) && !matches!(op, Op::Equal | Op::NotEqual)
                || matches!(op, Op::Divide | Op::Remainder | Op::Min | Op::Max)
        });
        if let (true, ExprKind::Number(number)) = (is_signed, &second.kind)
            && self.model.expressions.literal(follower.id) != Some(*number)
        {
            let message = format!(
                "this operator is signed, and {number} does not fit in {width} signed bits"
            );
            return self.refuse(
                second.place,
                message,
                "extend the other side with `zext(v)`, or compare with `ult(a, b)`",
            );
        }
        Some(if swapped {
            [follower, leader]
        } else {
            [leader, follower]
        })
    }

    pub(super) fn binary(&mut self, op: Op, sides: [&Expr; 2], site: Site<'_>) -> Option<ExprId> {
        let free = Site {
            width: INTEGER,
            ..site
        };
        let [a, b] = match takes_count(op) {
            true => [self.typed(sides[0], site), self.compile(sides[1], free)],
            false => self
                .alike(sides, if compares(op) { free } else { site }, Some(op))?
                .map(Some),
        };
        Some(self.model.expressions.binary(op, a?.id, b?.id))
    }

    pub(super) fn slice(
        &mut self,
        [value, low, high]: &[Expr; 3],
        site: Site<'_>,
    ) -> Option<ExprId> {
        let (typed, place) = (self.typed(value, site)?, low.place.to(high.place));
        let (low, high) = (self.constant(low, site)?, self.constant(high, site)?);
        let width = self.model.expressions.width(typed.id);
        if typed
            .class
            .is_some_and(|it| self.model.class(it).kind == ClassKind::Registers)
        {
            return self.refuse(
                value.place,
                "a register's contents are not known here",
                "take bits of its code, as in `code(r)[0]`",
            );
        } else if low < 0 || low > high || high >= width.into() {
            let hint = format!("name the low bit first, from 0 to {}", width - 1);
            return self.refuse(
                place,
                format!("a value of {width} bits does not have these"),
                hint,
            );
        }
        Some(
            self.model
                .expressions
                .slice(typed.id, low as u16, high as u16),
        )
    }
}

/// Whether the right side of `op` is a count of bits, which may have any width.
fn takes_count(op: Op) -> bool {
    matches!(
        op,
        Op::ShiftLeft | Op::ShiftRight | Op::LogicalShiftRight | Op::SignExtend | Op::ZeroExtend
    )
}

/// Whether `expr` has no width of its own.
fn adapts(expr: &Expr, scope: &dyn Scope, frame: usize, depth: usize) -> bool {
    // Only four bindings are followed, so that those which use one another twice stay cheap.
    let inner = |part| adapts(part, scope, frame, depth + 1);
    match &expr.kind {
        _ if depth > MAX_NESTING => false,
        ExprKind::Number(_) => true,
        ExprKind::Call(path, arguments) => is_extension(&path.names[0].text, arguments),
        ExprKind::Binary(op, sides) => {
            !compares(*op) && inner(&sides[0]) && (takes_count(*op) || inner(&sides[1]))
        }
        ExprKind::If(parts) => parts[1..].iter().all(inner),
        ExprKind::Path(path) if path.names.len() == 1 => match scope.find(path, frame) {
            Some(Local::Expr(bound, frame)) => adapts(bound, scope, frame, depth + MAX_NESTING / 4),
            _ => false,
        },
        _ => false,
    }
}
