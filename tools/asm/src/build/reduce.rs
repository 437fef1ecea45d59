//! Reduces an expression's tree to what a relocation can say.

use isagen_runtime::ModifierId;
use isagen_runtime::tables::program::{Op, Program};

use super::{Assembler, Definition, Expr, Layout, Sum, SymbolId, Term};
use crate::error::{Error, Result, fail};
use crate::limits::MAX_TERMS;

/// Reduces an expression's tree to a [`Sum`].
pub(super) struct Evaluator<'a, 't> {
    asm: &'a Assembler<'t>,
    layout: Option<&'a Layout>,
    /// How many more terms may be visited, which also ends a cycle of symbols.
    terms: u32,
    /// Whether an alias stays itself where a linker can tell it from its original.
    keeps_aliases: bool,
    /// Whether a distance that a linker may change stays two symbols.
    pub for_linker: bool,
}

impl<'a, 't> Evaluator<'a, 't> {
    pub fn new(asm: &'a Assembler<'t>, layout: Option<&'a Layout>, keeps_aliases: bool) -> Self {
        Self {
            asm,
            layout,
            terms: MAX_TERMS,
            keeps_aliases,
            for_linker: false,
        }
    }

    pub fn sum(&mut self, expr: Expr) -> Result<Sum> {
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
        let ends = [self.asm.locate(to, layout)?, self.asm.locate(from, layout)?];
        self.asm.distance_between(ends, layout, self.for_linker)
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
