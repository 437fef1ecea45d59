//! The values of expressions, as far as symbols and the layout are known.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::Op;
use isagen_runtime::{ModifierId, Value};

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

    pub fn number(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none() && self.modifier.is_none())
            .then_some(self.constant)
    }
}

impl Assembler<'_> {
    /// The value of `expr`, as far as it is known: after layout, or with `None`, as of now.
    #[inline]
    pub(crate) fn evaluate(&self, expr: Expr, layout: Option<&Layout>) -> Result<Sum> {
        if let Term::Symbol(symbol, constant) = self.terms[expr]
            && !matches!(self.symbols[symbol].definition, Definition::Assigned(_))
        {
            return Ok(Sum {
                plus: Some(symbol),
                constant,
                ..Sum::default()
            });
        }
        Evaluator {
            asm: self,
            layout,
            terms: MAX_TERMS,
            keeps_aliases: layout.is_some(),
        }
        .sum(expr)
    }

    /// Like [`Self::evaluate`], but replaces every alias by the label or undefined symbol behind
    /// it.
    pub(crate) fn evaluate_fully(&self, expr: Expr, layout: Option<&Layout>) -> Result<Sum> {
        Evaluator {
            asm: self,
            layout,
            terms: MAX_TERMS,
            keeps_aliases: false,
        }
        .sum(expr)
    }

    /// The section and offset of `symbol`, if it is a label or stands for one.
    #[inline]
    pub(crate) fn locate(&self, symbol: SymbolId, layout: &Layout) -> Option<(SectionId, u64)> {
        let (label, addend) = match self.symbols[symbol].definition {
            Definition::Assigned(expr) => match self.evaluate_fully(expr, Some(layout)).ok()? {
                Sum {
                    plus: Some(label),
                    minus: None,
                    modifier: None,
                    constant,
                    ..
                } => (label, constant),
                _ => return None,
            },
            _ => (symbol, 0),
        };
        let Definition::Label(place) = self.symbols[label].definition else {
            return None;
        };
        Some((
            place.section,
            layout.offset(place).wrapping_add_signed(addend),
        ))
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
        let next = fragments.get(fragments.partition_point(|it| u64::from(it.end) <= low));
        let settled = next.is_none_or(|next| u64::from(next.end) > high);
        (to.section == from.section && settled).then(|| to.offset.wrapping_sub(from.offset) as i64)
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
        Ok(sum
            .constant
            .wrapping_add_unsigned(address(sum.plus)?.wrapping_sub(address(sum.minus)?)))
    }

    pub(crate) fn undefined(&self, symbol: SymbolId) -> Error {
        match self.symbols.name(symbol) {
            [] => Error::new("a label is used but never defined"),
            name => self
                .misplaced_register(symbol)
                .unwrap_or_else(|| Error::new(format_args!("{} is not defined", quoted(name)))),
        }
    }

    /// The error for an undefined symbol that has a register's name. The matcher takes a register
    /// for a symbol where the instruction has a form with a number, and none with that register.
    pub(crate) fn misplaced_register(&self, symbol: SymbolId) -> Option<Error> {
        let name = self.symbols.name(symbol);
        self.isa.info().register(str::from_utf8(name).ok()?)?;
        (self.symbols[symbol].definition == Definition::Undefined).then(|| {
            Error::new(format_args!(
                "{} is a register, which this instruction does not take here \
                 with these other operands",
                quoted(name)
            ))
        })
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
        let (mut waiting, mut found) = (vec![expr], false);
        while let Some(expr) = waiting.pop() {
            match self.terms[expr] {
                Term::Constant(_) => {}
                Term::Symbol(symbol, _) => match self.symbols[symbol].definition {
                    Definition::Assigned(_) => found = true,
                    _ => return false,
                },
                Term::Binary(_, left, right) => waiting.extend([left, right]),
                Term::Modified(_, inner) => waiting.push(inner),
            }
        }
        found
    }

    /// Whether a relocation has to name `alias` itself, and not the symbol in its `value`: a linker
    /// may replace either one but not the other, or only the alias is a resolver's result.
    fn stands_for_itself(&self, alias: SymbolId, value: &Sum) -> bool {
        let is_address = value.minus.is_none() && value.modifier.is_none();
        let Some(original) = value.plus.filter(|_| is_address) else {
            return false;
        };
        let (alias, original) = (&self.symbols[alias], &self.symbols[original]);
        matches!(
            original.definition,
            Definition::Label(_) | Definition::Assigned(_)
        ) && alias.role != Role::WeakReference
            && (alias.binding != Binding::Local
                || original.binding != Binding::Local
                || alias.kind == SymbolKind::IndirectFunction)
    }

    /// `value` after the formula of `modifier`.
    pub(crate) fn apply(&self, modifier: ModifierId, value: i64) -> Option<i64> {
        match self.isa.modify(
            modifier,
            Value::Number(value),
            &mut isagen_runtime::NoSymbols,
        )? {
            Value::Number(number) => Some(number),
            Value::Symbol(_) => None,
        }
    }
}

struct Evaluator<'a, 't> {
    asm: &'a Assembler<'t>,
    layout: Option<&'a Layout>,
    /// How many more terms it may visit.
    terms: u32,
    /// Whether an alias stays itself where a linker can tell it from its original.
    keeps_aliases: bool,
}

impl Evaluator<'_, '_> {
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
                return if addend == 0 {
                    Ok(value)
                } else {
                    self.binary(Op::Add, value, Sum::of(addend))
                };
            }
        }
        Ok(Sum {
            plus: Some(id),
            constant: addend,
            ..Sum::default()
        })
    }

    fn modified(&self, modifier: ModifierId, mut inner: Sum) -> Result<Sum> {
        if inner.formula.is_some() {
            inner = Sum::of(self.number(inner)?);
        }
        if let Some(number) = inner
            .number()
            .filter(|_| self.asm.folding.folds(modifier))
            .and_then(|number| self.asm.apply(modifier, number))
        {
            return Ok(Sum::of(number));
        }
        let formula = self.asm.isa.target().text_tables().modifiers[modifier.index()].formula;
        let formula =
            (formula != isagen_runtime::tables::program::Program::TRUE).then_some(modifier);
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
        for (p, m) in [(0, 1), (1, 0), (0, 0), (1, 1)]
            .into_iter()
            .filter(|_| modifier.is_none())
        {
            if let Some(distance) = plus[p]
                .zip(minus[m])
                .and_then(|(to, from)| self.distance(to, from))
            {
                (plus[p], minus[m], constant) = (None, None, constant.wrapping_add(distance));
            }
        }
        if plus.iter().all(Option::is_some) || minus.iter().all(Option::is_some) {
            return Ok(Sum::of(
                self.number(left)?.wrapping_add(self.number(right)?),
            ));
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
        match (sum.number(), self.layout) {
            (Some(number), _) => return Ok(number),
            (_, Some(layout)) if self.asm.base.is_some() && sum.modifier == sum.formula => {
                let address = self.asm.absolute(&sum, layout)?;
                let is_absolute = |&it: &ModifierId| self.asm.isa.is_absolute(it);
                match sum.formula.map(|it| Some(it).filter(is_absolute)) {
                    None => return Ok(address),
                    Some(formula) => {
                        if let Some(number) = formula.and_then(|it| self.asm.apply(it, address)) {
                            return Ok(number);
                        }
                    }
                }
            }
            _ => {}
        }
        fail!("a linker cannot work this out: it can only add to an address, or take one away")
    }
}
