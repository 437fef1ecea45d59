//! Lists whose ids tell one assembler's items from another's, at no cost in size.
//!
//! Each list numbers its items from a start of its own. An id from another list, or a caller's
//! small number for a virtual register, then lies outside this list's range. Starts are spread
//! evenly over 2^30 numbers, so the chance that a stray id is taken is the length over 2^30.

use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Assembler, Expr, Symbol, SymbolId, Term};
use crate::error::{Result, fail};

/// No list has an id below this.
const LOWEST: u32 = 1 << 24;
/// 2^32 over the golden ratio. Its multiples stay as far from one another as any can.
const STEP: u32 = 0x9e37_79b9;

/// Items with consecutive ids. No output may depend on an id, only on a position.
pub(crate) struct IdList<T> {
    first: u32,
    items: Vec<T>,
}

impl<T> Default for IdList<T> {
    fn default() -> Self {
        Self {
            first: fresh_start(),
            items: Vec::new(),
        }
    }
}

fn fresh_start() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    LOWEST + (NEXT.fetch_add(STEP, Ordering::Relaxed) >> 2)
}

impl<T> IdList<T> {
    /// Appends `item`, and gives its id.
    #[inline]
    pub fn push(&mut self, item: T) -> u32 {
        self.items.push(item);
        self.first + (self.items.len() - 1) as u32
    }

    /// How many items stand before the one with `id`.
    #[inline]
    pub fn position(&self, id: u32) -> usize {
        id.wrapping_sub(self.first) as usize
    }

    #[inline]
    pub fn has(&self, id: u32) -> bool {
        self.position(id) < self.items.len()
    }

    pub fn ids(&self) -> std::ops::Range<u32> {
        self.first..self.first + self.items.len() as u32
    }

    pub fn clear(&mut self) {
        self.items.clear();
    }

    /// Empties the list, and makes it refuse the ids that it gave so far.
    pub fn renew(&mut self) {
        self.clear();
        self.first = fresh_start();
    }
}

impl Index<Expr> for IdList<Term> {
    type Output = Term;

    #[inline]
    fn index(&self, expr: Expr) -> &Term {
        let term = self.items.get(self.position(expr.0));
        term.expect("this expression belongs to another assembler")
    }
}

impl Index<SymbolId> for IdList<Symbol> {
    type Output = Symbol;

    #[inline]
    fn index(&self, id: SymbolId) -> &Symbol {
        let symbol = self.items.get(self.position(id.0));
        symbol.expect("this symbol belongs to another assembler")
    }
}

impl IndexMut<SymbolId> for IdList<Symbol> {
    #[inline]
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        let position = self.position(id.0);
        let symbol = self.items.get_mut(position);
        symbol.expect("this symbol belongs to another assembler")
    }
}

impl Expr {
    /// The expression that is made from another assembler's parts. Every assembler refuses it.
    pub(crate) const FOREIGN: Self = Self(0);
}

impl Assembler<'_> {
    /// Fails unless this assembler made `symbol`.
    #[inline]
    pub(crate) fn check_symbol(&self, symbol: SymbolId) -> Result<()> {
        if !self.symbols.has(symbol) {
            fail!("this label or symbol belongs to another buffer or assembler");
        }
        Ok(())
    }

    /// Fails unless this assembler made `expr`, and all that it is made of.
    #[inline]
    pub(crate) fn check_expr(&self, expr: Expr) -> Result<()> {
        if !self.terms.has(expr.0) {
            fail!("this value is no label or expression of this buffer or assembler");
        }
        Ok(())
    }
}
