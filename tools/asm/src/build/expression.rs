//! Expressions that wait for symbols: how they are built, also by the runtime's parser, and shown.

use std::fmt;

use isagen_runtime::tables::object::modifier_bit;
use isagen_runtime::tables::program::Op;
use isagen_runtime::{Inst, Isa, ModifierId, Symbols, Value};

use super::{Assembler, Definition, SectionOffset, SymbolId};
use crate::target::IsaExt;

/// An expression of one [`Assembler`]. As a [`Value`], it is an instruction's operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expr(pub(crate) u32);

impl Expr {
    /// The expression that this symbolic `operand` of `inst` holds.
    #[inline]
    pub(crate) fn of(inst: &Inst, operand: usize) -> Self {
        Self(inst.values[operand] as u32)
    }

    /// The expression that a printer's sink is handed as `handle`.
    #[doc(hidden)]
    pub fn from_handle(handle: u32) -> Self {
        Self(handle)
    }

    /// What [`Inst::values`] holds for a symbolic operand that is this expression.
    pub fn handle(self) -> i64 {
        self.0.into()
    }
}

impl From<Expr> for Value {
    fn from(expr: Expr) -> Self {
        Self::Symbol(expr.0)
    }
}

/// A node of an expression's tree.
#[derive(Clone, Copy)]
pub(crate) enum Term {
    Constant(i64),
    /// A symbol and an addend.
    Symbol(SymbolId, i64),
    Binary(Op, Expr, Expr),
    Modified(ModifierId, Expr),
}

impl Assembler<'_> {
    #[inline]
    pub(crate) fn term(&mut self, term: Term) -> Expr {
        Expr(self.terms.push(term))
    }

    /// Adds `term` if its parts are this assembler's. Otherwise gives an expression that every call
    /// refuses.
    #[inline]
    fn term_if(&mut self, is_own: bool, term: Term) -> Expr {
        if is_own {
            self.term(term)
        } else {
            Expr::FOREIGN
        }
    }

    /// A number.
    pub fn constant(&mut self, value: i64) -> Expr {
        self.term(Term::Constant(value))
    }

    /// The address of `symbol`, plus `addend`.
    pub fn address(&mut self, symbol: SymbolId, addend: i64) -> Expr {
        self.term_if(self.symbols.has(symbol), Term::Symbol(symbol, addend))
    }

    /// The address of what is written next.
    pub fn here(&mut self) -> Expr {
        let label = self.label_here();
        self.address(label, 0)
    }

    /// `left - right`.
    pub fn subtract(&mut self, left: Expr, right: Expr) -> Expr {
        let is_own = self.terms.has(left.0) && self.terms.has(right.0);
        self.term_if(is_own, Term::Binary(Op::Subtract, left, right))
    }

    /// `expr` inside one of the description's modifiers.
    pub fn modify(&mut self, modifier: ModifierId, expr: Expr) -> Expr {
        let modifiers = self.isa.target().text_tables().modifiers;
        let is_own = self.terms.has(expr.0) && modifier.index() < modifiers.len();
        self.term_if(is_own, Term::Modified(modifier, expr))
    }

    /// The description's modifier with this name.
    pub fn modifier(&self, name: &str) -> Option<ModifierId> {
        let tables = self.isa.target().text_tables();
        let position = tables
            .modifiers
            .iter()
            .position(|it| it.name.text(tables.text) == name);
        position.map(|position| ModifierId(position as u8))
    }

    /// `expr` as assembly text.
    pub fn display(&self, expr: Expr) -> impl fmt::Display {
        self.text_of(expr, ["", ""])
    }

    /// The text of `expr`, between `open` and `close` if it is a sum or a difference.
    fn text_of(&self, expr: Expr, [open, close]: [&str; 2]) -> String {
        const BRACKETS: [&str; 2] = ["(", ")"];
        match self.terms[expr] {
            Term::Constant(number) => number.to_string(),
            Term::Symbol(symbol, 0) => self.symbols.spelling(symbol),
            Term::Symbol(symbol, addend) => {
                format!("{open}{}{addend:+}{close}", self.symbols.spelling(symbol))
            }
            // The builder makes no other operation.
            Term::Binary(op, left, right) => {
                let sign = if op == Op::Subtract { "-" } else { "?" };
                let [left, right] = [left, right].map(|it| self.text_of(it, BRACKETS));
                format!("{open}{left}{sign}{right}{close}")
            }
            Term::Modified(modifier, inner) => {
                let [before, after] = self.isa.modifier_text(modifier);
                let brackets = if before.ends_with('(') {
                    ["", ""]
                } else {
                    BRACKETS
                };
                format!("{before}{}{after}", self.text_of(inner, brackets))
            }
        }
    }

    pub(crate) fn expr_of(&mut self, value: Value) -> Expr {
        match value {
            Value::Number(number) => self.constant(number),
            Value::Symbol(handle) => Expr(handle),
        }
    }
}

/// Records, and steers, the parser's constant folding in the current instruction.
#[derive(Default)]
pub(crate) struct Folding {
    /// The first few names of constants that were met, each as the address of its text in the line.
    pub constants: Vec<usize>,
    /// The one of `constants` that stays a symbol, because it may be a branch target.
    pub kept: Option<usize>,
    /// Whether a modifier's formula was applied.
    pub has_modifier: bool,
    /// The modifiers whose formulas wait for an instruction's address, one bit for each.
    pub waiting: u64,
}

impl Folding {
    const MAX_CONSTANTS: usize = 8;

    pub fn new(isa: &Isa) -> Self {
        Self {
            waiting: isa.objects().waiting_modifiers(),
            ..Self::default()
        }
    }

    /// Whether the formula of `modifier` can be applied to a number at once.
    #[inline]
    pub fn folds(&self, modifier: ModifierId) -> bool {
        self.waiting & modifier_bit(Some(modifier)) == 0
    }

    /// Notes that `name` is a constant, and tells whether it becomes its number.
    #[inline]
    fn takes(&mut self, name: &[u8]) -> bool {
        let place = name.as_ptr().addr();
        if self.constants.len() < Self::MAX_CONSTANTS && !self.constants.contains(&place) {
            self.constants.push(place);
        }
        self.kept != Some(place)
    }
}

/// Lets the runtime build expressions in an assembler.
pub(crate) struct Scope<'a, 't> {
    pub asm: &'a mut Assembler<'t>,
    /// Where the current statement starts.
    pub here: SectionOffset,
}

impl<'t> Assembler<'t> {
    #[inline]
    pub(crate) fn scope(&mut self) -> Scope<'_, 't> {
        let here = self.place();
        Scope { asm: self, here }
    }
}

impl Symbols for Scope<'_, '_> {
    fn symbol(&mut self, name: &[u8]) -> Option<Value> {
        let symbol = match name {
            b"." => return self.here(),
            [b'0'..=b'9', .., b'f' | b'b'] => {
                self.asm.used_position = true;
                self.asm.symbols.numbered(name)?
            }
            _ => self.asm.symbols.intern(name),
        };
        if let Definition::Assigned(expr) = self.asm.symbols[symbol].definition
            && let Term::Constant(number) = self.asm.terms[expr]
            && self.asm.folding.takes(name)
        {
            return Some(Value::Number(number));
        }
        Some(self.asm.address(symbol, 0).into())
    }

    fn binary(&mut self, op: Op, left: Value, right: Value) -> Option<Value> {
        let asm = &mut *self.asm;
        let term = |value| match value {
            Value::Number(number) => Term::Constant(number),
            Value::Symbol(handle) => asm.terms[Expr(handle)],
        };
        let expr = match (op, term(left), term(right)) {
            (Op::Add | Op::Subtract, Term::Symbol(symbol, addend), Term::Constant(number))
            | (Op::Add, Term::Constant(addend), Term::Symbol(symbol, number)) => {
                asm.address(symbol, op.apply(addend, number)?)
            }
            (_, left_term, right_term) => {
                if let (Op::Subtract, Term::Symbol(to, a), Term::Symbol(from, b)) =
                    (op, left_term, right_term)
                    && let Some(distance) = asm.distance_now(to, from)
                {
                    return Some(Value::Number(distance.wrapping_add(a).wrapping_sub(b)));
                }
                let (left, right) = (asm.expr_of(left), asm.expr_of(right));
                asm.term(Term::Binary(op, left, right))
            }
        };
        Some(expr.into())
    }

    fn modify(&mut self, modifier: ModifierId, value: Value) -> Option<Value> {
        let inner = self.asm.expr_of(value);
        let mut literals = self.asm.isa.objects().literals.iter();
        match literals.find(|row| row.modifier == modifier) {
            Some(row) => self.asm.literal(row, inner).ok().map(Value::from),
            None => Some(self.asm.modify(modifier, inner).into()),
        }
    }

    fn folds(&mut self, modifier: ModifierId) -> bool {
        self.asm.folding.has_modifier = true;
        self.asm.folding.folds(modifier)
    }

    fn here(&mut self) -> Option<Value> {
        self.asm.used_position = true;
        let label = self.asm.label_at(self.here);
        Some(self.asm.address(label, 0).into())
    }

    fn pin(&mut self, handle: u32) {
        // The pin belongs to this statement's expression, so the statement cannot be cached.
        self.asm.used_position = true;
        self.asm.packets.pinned.insert(handle);
    }
}
