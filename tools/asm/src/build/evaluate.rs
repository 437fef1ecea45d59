//! The values of expressions, as far as symbols and the layout are known.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::{Op, Program};
use isagen_runtime::{ModifierId, NoSymbols, Value};

use super::{Assembler, Definition, Expr, Layout, Role, SectionId, SymbolId, Term};
use crate::error::{Error, Result, fail, quoted};
use crate::limits::MAX_TERMS;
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
    fn of(constant: i64) -> Self {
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
        if let Term::Symbol(symbol, constant) = self.terms[expr]
            && !matches!(self.symbols[symbol].definition, Definition::Assigned(_))
        {
            return Ok(Sum::at(symbol, constant));
        }
        match layout.and_then(|layout| self.label_difference(expr, layout)) {
            Some(distance) => Ok(Sum::of(distance)),
            None => Evaluator::new(self, layout, layout.is_some()).sum(expr),
        }
    }

    /// The value of `expr`, if it is one label less another of the same section. Debug tables are
    /// full of those.
    #[inline]
    fn label_difference(&self, expr: Expr, layout: &Layout) -> Option<i64> {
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
        let (to, from) = (place(to)?, place(from)?);
        (to.0 == from.0).then(|| to.1.wrapping_sub(from.1) as i64)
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
        let fragments = &self.sections[to.section.index()].fragments;
        // Distances from the start of a section are many, and need no search.
        let first = fragments.first().filter(|it| u64::from(it.end) > low);
        let next = first
            .or_else(|| fragments.get(fragments.partition_point(|it| u64::from(it.end) <= low)));
        let settled = next.is_none_or(|next| u64::from(next.end) > high);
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
    fn stands_for_itself(&self, alias: SymbolId, value: &Sum) -> bool {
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

/// Reduces an expression's tree to a [`Sum`].
struct Evaluator<'a, 't> {
    asm: &'a Assembler<'t>,
    layout: Option<&'a Layout>,
    /// How many more terms may be visited, which also ends a cycle of symbols.
    terms: u32,
    /// Whether an alias stays itself where a linker can tell it from its original.
    keeps_aliases: bool,
}

impl<'a, 't> Evaluator<'a, 't> {
    fn new(asm: &'a Assembler<'t>, layout: Option<&'a Layout>, keeps_aliases: bool) -> Self {
        Self {
            asm,
            layout,
            terms: MAX_TERMS,
            keeps_aliases,
        }
    }
    fn sum(&mut self, expr: Expr) -> Result<Sum> {
        let Some(terms) = self.terms.checked_sub(1) else {
            fail!("this depends on itself, or has more than {MAX_TERMS} terms");
        };
        self.terms = terms;
        match self.asm.terms[expr] {
            Term::Constant(constant) => Ok(Sum::of(constant)),
            Term::Symbol(symbol, addend) => self.symbol(symbol, addend),
            Term::Binary(op, left, right) => {
                let (left, right) = (self.sum(left)?, self.sum(right)?);
                self.binary(op, left, right)
            }
            Term::Modified(modifier, inner) => {
                let inner = self.sum(inner)?;
                self.modified(modifier, inner)
            }
        }
    }

    fn symbol(&mut self, id: SymbolId, addend: i64) -> Result<Sum> {
        let symbol = &self.asm.symbols[id];
        if let Definition::Assigned(expr) = symbol.definition {
            let value = self.sum(expr)?;
            if !(self.keeps_aliases && self.asm.stands_for_itself(id, &value)) {
                return match addend {
                    0 => Ok(value),
                    _ => self.binary(Op::Add, value, Sum::of(addend)),
                };
            }
        }
        Ok(Sum::at(id, addend))
    }

    fn modified(&self, modifier: ModifierId, mut inner: Sum) -> Result<Sum> {
        if inner.formula.is_some() {
            inner = Sum::of(self.number(inner)?);
        }
        let foldable = inner.number().filter(|_| self.asm.folding.folds(modifier));
        if let Some(number) = foldable.and_then(|number| self.asm.apply(modifier, number)) {
            return Ok(Sum::of(number));
        }
        let formula = self.asm.isa.target().text_tables().modifiers[modifier.index()].formula;
        let formula = (formula != Program::TRUE).then_some(modifier);
        if formula.is_none() && inner.modifier.is_some() {
            fail!("no relocation stands for both of these modifiers");
        }
        Ok(Sum {
            modifier: inner.modifier.or(Some(modifier)),
            formula,
            ..inner
        })
    }

    fn binary(&self, op: Op, left: Sum, mut right: Sum) -> Result<Sum> {
        let is_linear = matches!(op, Op::Add | Op::Subtract)
            && left.formula.or(right.formula).is_none()
            && (right.modifier.is_none() || op == Op::Add && left.modifier.is_none());
        if !is_linear {
            let number = op.apply(self.number(left)?, self.number(right)?);
            return number
                .map(Sum::of)
                .ok_or_else(|| Error::new("division by zero"));
        }
        if op == Op::Subtract {
            (right.plus, right.minus) = (right.minus, right.plus);
            right.constant = right.constant.wrapping_neg();
        }
        let mut constant = left.constant.wrapping_add(right.constant);
        let (mut plus, mut minus) = ([left.plus, right.plus], [left.minus, right.minus]);
        let modifier = left.modifier.or(right.modifier);
        for (p, m) in [(0, 1), (1, 0), (0, 0), (1, 1)] {
            if let (Some(to), Some(from), None) = (plus[p], minus[m], modifier)
                && let Some(distance) = self.distance(to, from)
            {
                (plus[p], minus[m], constant) = (None, None, constant.wrapping_add(distance));
            }
        }
        if plus.iter().all(Option::is_some) || minus.iter().all(Option::is_some) {
            let (left, right) = (self.number(left)?, self.number(right)?);
            return Ok(Sum::of(left.wrapping_add(right)));
        }
        Ok(Sum {
            plus: plus[0].or(plus[1]),
            minus: minus[0].or(minus[1]),
            constant,
            modifier,
            formula: None,
        })
    }

    fn distance(&self, to: SymbolId, from: SymbolId) -> Option<i64> {
        if to == from {
            return Some(0);
        }
        let Some(layout) = self.layout else {
            return self.asm.distance_now(to, from);
        };
        let (to, from) = (self.asm.locate(to, layout)?, self.asm.locate(from, layout)?);
        (to.0 == from.0).then(|| to.1.wrapping_sub(from.1) as i64)
    }

    /// A sum as a number. In raw output addresses are known, so any arithmetic applies to them.
    fn number(&self, sum: Sum) -> Result<i64> {
        let (asm, mut number) = (self.asm, sum.number());
        let is_computable = asm.base.is_some() && sum.modifier == sum.formula;
        if let (None, Some(layout), true) = (number, self.layout, is_computable) {
            number = asm.apply_to_address(&sum, asm.absolute(&sum, layout)?);
        }
        let fault =
            "a linker cannot work this out: it can only add to an address, or take one away";
        number.ok_or_else(|| Error::new(fault))
    }
}
