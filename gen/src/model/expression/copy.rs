//! Copies of expressions: with other operands, from another pool, and with integers alone.

use isagen_runtime::tables::program::Op;
use rustc_hash::FxHashMap;

use super::{Expr, ExprId, Expressions, INTEGER};

impl Expressions {
    /// `id` with each operand replaced by the expression at its index in `values`.
    pub fn with_operands(&mut self, id: ExprId, values: &[ExprId]) -> ExprId {
        let expr = self[id].clone();
        let mut replaced = |part| self.with_operands(part, values);
        match expr {
            Expr::Operand(index) => values[index as usize],
            Expr::Binary(op, a, b) => {
                let (a, b) = (replaced(a), replaced(b));
                self.binary(op, a, b)
            }
            Expr::If(test, then, otherwise) => {
                let [test, then, otherwise] = [test, then, otherwise].map(replaced);
                self.choose(test, then, otherwise)
            }
            Expr::Body(_) => id,
            other => {
                let expr = other.map(replaced);
                self.add(expr, self.width(id))
            }
        }
    }

    /// A copy in this pool of `id`, which is in `from`.
    pub fn import(&mut self, from: &Self, id: ExprId) -> ExprId {
        self.copy(from, id, &mut FxHashMap::default())
    }

    fn copy(&mut self, from: &Self, id: ExprId, copies: &mut FxHashMap<ExprId, ExprId>) -> ExprId {
        if let Some(&copy) = copies.get(&id) {
            return copy;
        }
        if let Expr::Body(body) = from[id] {
            let declared = self.declare(from.width(id));
            copies.insert(id, declared);
            let body = self.copy(from, body, copies);
            self.define(declared, body);
            return declared;
        }
        let expr = from[id].map(|argument| self.copy(from, argument, copies));
        let copy = self.add(expr, from.width(id));
        copies.insert(id, copy);
        copy
    }

    /// The same expressions at the same positions, with integers alone and no [`Expr::Resize`].
    /// A narrow value becomes its signed extension, and a wide one a division by zero.
    pub fn as_integers(&self) -> Self {
        let mut pool = self.clone();
        for id in self.ids() {
            let width = self.width(id);
            let whole = match self[id] {
                _ if width > INTEGER => {
                    let zero = pool.number(0);
                    pool.nodes[id.0 as usize] = (Expr::Binary(Op::Divide, zero, zero), INTEGER);
                    continue;
                }
                Expr::Resize(value) => value,
                Expr::Binary(..) if width < INTEGER => {
                    pool.nodes.push((self[id].clone(), INTEGER));
                    ExprId(pool.nodes.len() as u32 - 1)
                }
                _ => {
                    pool.nodes[id.0 as usize].1 = INTEGER;
                    continue;
                }
            };
            let bits = pool.number(width.into());
            pool.nodes[id.0 as usize] = (Expr::Binary(Op::SignExtend, whole, bits), INTEGER);
        }
        pool
    }
}
