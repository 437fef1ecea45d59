//! The widths of values in expressions: inferred where they can be, and checked.
//!
//! A number, `sext(v)` and `zext(v)` have no width of their own. They take that of the other side
//! of their operator, or else that of their place.

use isagen_runtime::ClassId;
use isagen_runtime::tables::form::{ClassKind, Extension};
use isagen_runtime::tables::program::{Op, extend};

use super::Resolver;
use super::behaviour::program_counter;
use super::calls::{function_name, takes_any_width};
use super::expression::{Local, Reading, Site, Typed};
use crate::model::expression::{ExprId, INTEGER, MAX_WIDTH, compares};
use crate::syntax::MAX_NESTING;
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Path, Variable};

/// A width, and the class of the values if they are registers or names.
pub(super) type Type = (u16, Option<ClassId>);

/// Whether an expression has a width of its own. Of two sides, the more rigid gives the width.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rigidity {
    Adapts,
    /// Only compiling it would tell.
    Unknown,
    Own,
}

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
        let site = if class.is_some() {
            site.reading(Reading::Register)
        } else {
            site
        };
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
        if width == 0 {
            return self.statement(expr, site).map(Typed::from);
        }
        let typed = self.typed(expr, Site { width, ..site })?;
        match self.model.expressions.width(typed.id) == width {
            true => Some(typed),
            false => self.wrong_width(expr.place, typed.id, width),
        }
    }

    pub(super) fn wrong_width<T>(&mut self, place: Place, found: ExprId, wanted: u16) -> Option<T> {
        let found = self.model.expressions.width(found);
        let hint = match found < wanted {
            _ if found == 0 => {
                let hint = "give each `if` an `else`, and end each block in an expression";
                return self.refuse(place, "this gives no value", hint);
            }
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

    /// Compiles two values that have to be equally wide. As the sides of an operator, the second
    /// may name the entries of the first one's class.
    pub(super) fn alike(
        &mut self,
        sides: [&Expr; 2],
        site: Site<'_>,
        op: Option<Op>,
    ) -> Option<[Typed; 2]> {
        let typed = self.branches(sides, site, op)?;
        match self.model.expressions.width(typed[0].id) {
            0 => self.wrong_width(sides[0].place, typed[0].id, site.width),
            _ => Some(typed),
        }
    }

    /// As [`Self::alike`], but both may be statements.
    pub(super) fn branches(
        &mut self,
        [a, b]: [&Expr; 2],
        site: Site<'_>,
        op: Option<Op>,
    ) -> Option<[Typed; 2]> {
        let swapped = self.rigidity(a, site, 0) < self.rigidity(b, site, 0);
        let (first, second) = if swapped { (b, a) } else { (a, b) };
        let Some(leader) = self.typed(first, site) else {
            return self.typed(second, site).and(None);
        };
        if self.ends_outside(leader.id) && op.is_none() {
            let follower = self.typed(second, site.plain())?;
            let pair = if swapped {
                [follower, leader]
            } else {
                [leader, follower]
            };
            return match self.model.expressions.width(follower.id) {
                0 => Some(pair.map(|it| self.without_value(it.id).into())),
                INTEGER => Some(pair),
                _ => self.wrong_width(second.place, follower.id, INTEGER),
            };
        }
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
        let free = site.plain();
        let [a, b] = match takes_count(op) {
            true => [self.value(sides[0], site), self.compile(sides[1], free)],
            false => self
                .alike(sides, if compares(op) { free } else { site }, Some(op))?
                .map(Some),
        };
        if matches!(op, Op::Divide | Op::Remainder) && self.context.is_some() {
            self.divisible(a?.id, sides[0].place)?;
        }
        Some(self.model.expressions.binary(op, a?.id, b?.id))
    }

    pub(super) fn slice(
        &mut self,
        [value, low, high]: &[Expr; 3],
        site: Site<'_>,
    ) -> Option<ExprId> {
        let (typed, place) = (self.value(value, site)?, low.place.to(high.place));
        if low.place == high.place && site.reading != Reading::Pure {
            return self.lane(typed.id, 1, low, site);
        }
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
        let offset = self.model.expressions.number(low);
        Some(self.extract(typed.id, offset, (high - low + 1) as u16))
    }

    /// In a behaviour, the least and greatest values of `expr`, if it is a name for an integer that
    /// takes the width of its place.
    pub(super) fn range_of(&self, expr: &Expr, site: Site<'_>) -> Option<[i64; 2]> {
        let (mut expr, mut site) = (expr, site);
        for _ in 0..MAX_NESTING {
            let ExprKind::Path(path) = &expr.kind else {
                break;
            };
            match self.find(path, site) {
                Some(Local::Expr(bound, frame, used)) if used == path.names.len() => {
                    (expr, site.frame) = (bound, frame)
                }
                _ => return self.range_of_name(path, site),
            }
        }
        None
    }

    fn range_of_name(&self, path: &Path, site: Site<'_>) -> Option<[i64; 2]> {
        match self.find(path, site) {
            _ if site.reading == Reading::Pure => None,
            Some(Local::Value(_)) => self.behaviour_local(path)?.1,
            Some(Local::Operand(_, Some(class), _)) => {
                let (class, bits) = (self.model.class(class), self.model.settings.prefix_width);
                match class.extension {
                    _ if class.is_named() || class.mapping.is_some() => None,
                    Extension::Never => Some(class.range().into()),
                    _ => Some([0, (1 << bits) - 1]),
                }
            }
            None => program_counter(&path.names[0].text).and(self.address_range),
            _ => None,
        }
    }

    /// `typed`, the value of `path`, with the width of its place if it is one that takes any.
    pub(super) fn adapted(&mut self, typed: Typed, path: &Path, site: Site<'_>) -> Option<Typed> {
        let range = (site.width != INTEGER)
            .then(|| self.range_of_name(path, site))
            .flatten();
        let Some(range) = range else {
            return Some(typed);
        };
        let bits = site.width.min(INTEGER).into();
        let fits = |signed| range.iter().all(|&it| extend(it, bits, signed) == it);
        if !fits(true) && !fits(false) {
            let message = format!("`{}` may not fit in {bits} bits", path.text());
            return self.refuse(
                path.place,
                message,
                "extend the other side, or cut this with `trunc(v)`",
            );
        }
        Some(
            self.model
                .expressions
                .resize(typed.id, site.width, true)
                .into(),
        )
    }

    /// How firmly `expr` has a width of its own.
    fn rigidity(&self, expr: &Expr, site: Site<'_>, depth: usize) -> Rigidity {
        let inner = |part| self.rigidity(part, site, depth + 1);
        let in_behaviour = site.reading != Reading::Pure;
        match &expr.kind {
            _ if depth > MAX_NESTING => Rigidity::Own,
            ExprKind::Number(_) => Rigidity::Adapts,
            ExprKind::Call(path, arguments) => match function_name(path, site).as_str() {
                name if self.model.behaviours.functions.contains_key(name) => Rigidity::Unknown,
                name if self.model.functions.contains_key(name) => Rigidity::Own,
                name if takes_any_width(name, arguments) => Rigidity::Adapts,
                "fits" | "ufits" | "ult" | "same" if in_behaviour => Rigidity::Adapts,
                "min" | "max" | "udiv" | "urem" => {
                    arguments.iter().map(inner).max().unwrap_or(Rigidity::Own)
                }
                "outside" | "query" => Rigidity::Unknown,
                _ => Rigidity::Own,
            },
            ExprKind::Binary(op, _) if compares(*op) && !in_behaviour => Rigidity::Own,
            ExprKind::Binary(op, _) if compares(*op) => Rigidity::Adapts,
            ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Not(_) if in_behaviour => {
                Rigidity::Adapts
            }
            ExprKind::Binary(op, sides) if takes_count(*op) => inner(&sides[0]),
            ExprKind::Binary(_, sides) => inner(&sides[0]).max(inner(&sides[1])),
            ExprKind::If(parts) => inner(&parts[1]).max(inner(&parts[2])),
            ExprKind::Block(steps) if !steps.is_empty() => Rigidity::Unknown,
            ExprKind::Path(path) => match self.find(path, site) {
                // Only four bindings are followed, so that those which use one another twice stay cheap.
                Some(Local::Expr(bound, frame, used)) if used == path.names.len() => {
                    self.rigidity(bound, Site { frame, ..site }, depth + MAX_NESTING / 4)
                }
                _ if self.range_of_name(path, site).is_some() => Rigidity::Adapts,
                _ => Rigidity::Own,
            },
            _ => Rigidity::Own,
        }
    }
}

/// Whether the right side of `op` is a count of bits, which may have any width.
fn takes_count(op: Op) -> bool {
    matches!(
        op,
        Op::ShiftLeft | Op::ShiftRight | Op::LogicalShiftRight | Op::SignExtend | Op::ZeroExtend
    )
}
