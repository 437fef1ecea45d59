//! The values of expressions, as far as symbols and the layout are known.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::Op;
use isagen_runtime::{ModifierId, NoSymbols, Value};

use super::reduce::Evaluator;
use super::{Assembler, Definition, Expr, Layout, Role, Section, SectionId, SymbolId, Term};
use crate::error::{Error, Result, quoted};
use crate::object::{Binding, SymbolKind};
use crate::target::IsaExt;

/// An expression reduced to what a relocation can say: `plus - minus + constant`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sum {
    pub plus: Option<SymbolId>,
    pub minus: Option<SymbolId>,
    pub constant: i64,
    /// The innermost modifier, which chooses the relocation.
    pub modifier: Option<ModifierId>,
    /// The modifier whose formula is still to be applied to the whole.
    pub formula: Option<ModifierId>,
}

impl Sum {
    pub(super) fn of(constant: i64) -> Self {
        Self {
            constant,
            ..Self::default()
        }
    }

    /// The address of `symbol`, plus `constant`.
    #[inline]
    pub fn at(symbol: SymbolId, constant: i64) -> Self {
        Self {
            plus: Some(symbol),
            ..Self::of(constant)
        }
    }

    /// The symbol that the sum counts from, if it is a plain address.
    #[inline]
    pub fn address(&self) -> Option<SymbolId> {
        self.plus
            .filter(|_| self.minus.is_none() && self.modifier.is_none())
    }

    /// The sum's value, if it has no symbol and no modifier.
    #[inline]
    pub fn number(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none() && self.modifier.is_none())
            .then_some(self.constant)
    }
}

impl Assembler<'_> {
    /// The value of `expr`, as far as it is known: after layout, or with `None`, as of now.
    #[inline(always)]
    pub(crate) fn evaluate(&self, expr: Expr, layout: Option<&Layout>) -> Result<Sum> {
        self.evaluate_as(expr, layout, false)
    }

    /// Like [`Self::evaluate`], but a distance that a linker may change stays two symbols.
    #[inline(always)]
    pub(crate) fn evaluate_for_linker(&self, expr: Expr, layout: &Layout) -> Result<Sum> {
        self.evaluate_as(expr, Some(layout), true)
    }

    #[inline(always)]
    fn evaluate_as(&self, expr: Expr, layout: Option<&Layout>, for_linker: bool) -> Result<Sum> {
        if let Term::Symbol(symbol, constant) = self.terms[expr]
            && !matches!(self.symbols[symbol].definition, Definition::Assigned(_))
        {
            return Ok(Sum::at(symbol, constant));
        }
        match layout.and_then(|layout| self.label_difference(expr, layout, for_linker)) {
            Some(distance) => Ok(Sum::of(distance)),
            None => {
                let mut evaluator = Evaluator::new(self, layout, layout.is_some());
                evaluator.for_linker = for_linker;
                evaluator.sum(expr)
            }
        }
    }

    /// The distance between two places that [`Self::locate`] gave, if they share a section.
    /// With `for_linker`, it also has to be one that no linker can change.
    #[inline]
    pub(super) fn distance_between(
        &self,
        [to, from]: [(SectionId, u64); 2],
        layout: &Layout,
        for_linker: bool,
    ) -> Option<i64> {
        let is_known =
            to.0 == from.0 && (!for_linker || self.is_settled(to.0, [to.1, from.1], layout));
        is_known.then(|| to.1.wrapping_sub(from.1) as i64)
    }

    /// Whether no linker can change the distance between two addresses in `section` of an object.
    #[inline]
    pub(crate) fn is_settled(&self, section: SectionId, ends: [u64; 2], layout: &Layout) -> bool {
        let offset = |end| self.isa.cell().size(end);
        !layout.has_movable(section) || layout.is_settled(section, offset(ends[0]), offset(ends[1]))
    }

    /// The value of `expr`, if it is one label less another of the same section. Debug tables are
    /// full of those.
    #[inline]
    fn label_difference(&self, expr: Expr, layout: &Layout, for_linker: bool) -> Option<i64> {
        let Term::Binary(Op::Subtract, to, from) = self.terms[expr] else {
            return None;
        };
        let place = |expr| match self.terms[expr] {
            Term::Symbol(symbol, 0) => match self.symbols[symbol].definition {
                Definition::Label(_) => self.locate(symbol, layout),
                _ => None,
            },
            _ => None,
        };
        self.distance_between([place(to)?, place(from)?], layout, for_linker)
    }

    /// Like [`Self::evaluate`], but replaces every alias by the label or undefined symbol behind
    /// it.
    pub(crate) fn evaluate_fully(&self, expr: Expr, layout: Option<&Layout>) -> Result<Sum> {
        Evaluator::new(self, layout, false).sum(expr)
    }

    /// The value of `expr`, if it is a number that is known before the layout.
    pub(crate) fn known_number(&self, expr: Expr) -> Option<i64> {
        self.evaluate(expr, None).ok()?.number()
    }

    /// The section of `symbol` and its offset in addresses, if it is a label or stands for one.
    #[inline(always)]
    pub(crate) fn locate(&self, symbol: SymbolId, layout: &Layout) -> Option<(SectionId, u64)> {
        match self.symbols[symbol].definition {
            Definition::Label(place) => {
                Some((place.section, self.isa.cell().count(layout.offset(place))))
            }
            Definition::Assigned(expr) => self.locate_alias(expr, layout),
            Definition::Undefined | Definition::Common(_) => None,
        }
    }

    #[cold]
    fn locate_alias(&self, value: Expr, layout: &Layout) -> Option<(SectionId, u64)> {
        let sum = self.evaluate_fully(value, Some(layout)).ok()?;
        let (section, offset) = self.locate(sum.address()?, layout)?;
        Some((section, offset.wrapping_add_signed(sum.constant)))
    }

    /// The distance between two labels, if nothing between them can still change its size.
    pub(crate) fn distance_now(&self, to: SymbolId, from: SymbolId) -> Option<i64> {
        let (Definition::Label(to), Definition::Label(from)) =
            (self.symbols[to].definition, self.symbols[from].definition)
        else {
            return None;
        };
        let (low, high) = (to.offset.min(from.offset), to.offset.max(from.offset));
        let Section {
            fragments, movable, ..
        } = &self.sections[to.section.index()];
        // Distances from the start of a section are many, and need no search.
        let first = fragments.first().filter(|it| u64::from(it.end) > low);
        let next = first
            .or_else(|| fragments.get(fragments.partition_point(|it| u64::from(it.end) <= low)));
        let moves = movable.get(movable.partition_point(|&it| u64::from(it) < low));
        let settled = next.is_none_or(|next| u64::from(next.end) > high)
            && moves.is_none_or(|&start| u64::from(start) >= high);
        let [end, start] = [to, from].map(|it| self.isa.cell().count(it.offset));
        (to.section == from.section && settled).then(|| end.wrapping_sub(start) as i64)
    }

    /// The address of the byte at `offset` in the finished `section`.
    #[inline]
    pub(crate) fn address_in(&self, section: SectionId, offset: u64, layout: &Layout) -> u64 {
        (layout.address(section)).wrapping_add(self.isa.cell().count(offset))
    }

    /// The address that a sum with no modifier has in raw output.
    pub(crate) fn absolute(&self, sum: &Sum, layout: &Layout) -> Result<i64> {
        let address = |symbol: Option<SymbolId>| match symbol {
            None => Ok(0),
            Some(symbol) => match self.locate(symbol, layout) {
                Some((section, offset)) => Ok(layout.address(section).wrapping_add(offset)),
                None => Err(self.undefined(symbol)),
            },
        };
        let distance = address(sum.plus)?.wrapping_sub(address(sum.minus)?);
        Ok(sum.constant.wrapping_add_unsigned(distance))
    }

    pub(crate) fn undefined(&self, symbol: SymbolId) -> Error {
        match self.symbols.name(symbol) {
            [] => Error::new(format_args!(
                "{} is used but never defined",
                self.called(symbol)
            )),
            name => self
                .misplaced_register(symbol)
                .unwrap_or_else(|| Error::new(format_args!("{} is not defined", quoted(name)))),
        }
    }

    /// What messages call `symbol`.
    pub(super) fn called(&self, symbol: SymbolId) -> String {
        let origin = self.label_origins.iter().find(|it| it.0 == symbol);
        match (self.symbols.name(symbol), origin) {
            ([], Some((_, origin))) => format!("the label from {origin}"),
            ([], None) => "a label".to_owned(),
            (name, _) => quoted(name).to_string(),
        }
    }

    /// The error for an undefined symbol that has a register's name. The matcher takes a register
    /// for a symbol where the instruction has a form with a number, and none with that register.
    pub(crate) fn misplaced_register(&self, symbol: SymbolId) -> Option<Error> {
        let name = self.symbols.name(symbol);
        self.isa.info().register(str::from_utf8(name).ok()?)?;
        let fault = "is a register, which this instruction does not take here \
                     with these other operands";
        let is_undefined = self.symbols[symbol].definition == Definition::Undefined;
        is_undefined.then(|| Error::new(format_args!("{} {fault}", quoted(name))))
    }

    /// The number that an operand of this kind holds for `expr`, whose value is `sum`, if the
    /// instruction's own address does not matter. As a branch target, a number or a distance
    /// between labels is such a number, and a named constant is an address.
    #[inline]
    pub(crate) fn operand_number(&self, kind: ClassKind, expr: Expr, sum: &Sum) -> Option<i64> {
        (sum.number()).filter(|_| kind != ClassKind::Relative || !self.is_named_constant(expr))
    }

    /// Whether `expr`, which evaluates, names a symbol that was assigned, and no label.
    #[cold]
    fn is_named_constant(&self, expr: Expr) -> bool {
        self.names_constant(expr) == Some(true)
    }

    /// Whether `expr` names a symbol that was assigned; `None` if it names any other.
    fn names_constant(&self, expr: Expr) -> Option<bool> {
        match self.terms[expr] {
            Term::Constant(_) => Some(false),
            Term::Symbol(symbol, _) => {
                matches!(self.symbols[symbol].definition, Definition::Assigned(_)).then_some(true)
            }
            Term::Binary(_, a, b) => Some(self.names_constant(a)? | self.names_constant(b)?),
            Term::Modified(_, inner) => self.names_constant(inner),
        }
    }

    /// Whether a relocation has to name `alias` itself, and not the symbol in its `value`: a linker
    /// may replace either one but not the other, or only the alias is a resolver's result.
    pub(super) fn stands_for_itself(&self, alias: SymbolId, value: &Sum) -> bool {
        let Some(original) = value.address() else {
            return false;
        };
        let (alias, original) = (&self.symbols[alias], &self.symbols[original]);
        let definition = original.definition;
        matches!(definition, Definition::Label(_) | Definition::Assigned(_))
            && alias.role != Role::WeakReference
            && (alias.binding != Binding::Local
                || original.binding != Binding::Local
                || alias.kind == SymbolKind::IndirectFunction)
    }

    /// What the modifier of `sum` makes of `address`, unless that takes a linker or an instruction.
    pub(crate) fn apply_to_address(&self, sum: &Sum, address: i64) -> Option<i64> {
        let Some(modifier) = sum.modifier else {
            return Some(address);
        };
        let applies = sum.formula == sum.modifier && self.isa.is_absolute(modifier);
        applies.then(|| self.apply(modifier, address))?
    }

    /// `value` after the formula of `modifier`.
    pub(crate) fn apply(&self, modifier: ModifierId, value: i64) -> Option<i64> {
        match self
            .isa
            .modify(modifier, Value::Number(value), &mut NoSymbols)?
        {
            Value::Number(number) => Some(number),
            Value::Symbol(_) => None,
        }
    }
}
