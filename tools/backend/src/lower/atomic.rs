//! Atomic updates, as loops of a reserved load and a conditional store between two fences.

use super::{Lowerer, Parts, build::mask, integer::Int, memory::Pointer};
use crate::graph::{Exit, Id, Label, Node, Op, Ty};
use crate::ir::{Binary, Compare, TypeId, Update};

/// The aligned word that holds an atomic value.
struct Cell {
    address: Id,
    ty: Ty,
    /// The value's place in the word, and the bits around it.
    shift: Id,
    others: Id,
    retry: Label,
    done: Label,
}

impl Lowerer<'_, '_> {
    /// Starts the loop, and returns the cell, its word and the value in it.
    fn reserve_cell(&mut self, mut address: Id, bits: u32) -> (Cell, Id, Int) {
        let ty = Ty::holding(bits);
        let mut shift = self.number(ty, 0);
        if bits < 32 {
            let low = self.convert(Op::Trunc, Ty::I32, address);
            let byte = self.op_by(Op::And, low, 3);
            shift = self.op_by(Op::Shl, byte, 3);
            address = self.op_by(Op::And, address, -4);
        }
        let own = self.number(ty, mask(bits));
        let own = self.op(Op::Shl, own, shift);
        let others = self.not(own);
        self.fence_if(true);
        let (retry, done) = (self.new_block(2.0), self.new_block(1.0));
        self.end(Exit::Jump(retry));
        self.start(retry);
        let word = self.node(Op::LoadReserved, ty, &[address]);
        let old = Int::new(bits, self.op(Op::Lshr, word, shift));
        (
            Cell {
                address,
                ty,
                shift,
                others,
                retry,
                done,
            },
            word,
            old,
        )
    }

    fn release_cell(&mut self, cell: &Cell, word: Id, new: &Int) {
        let new = self.filled(new, false).low();
        let new = self.op(Op::Shl, new, cell.shift);
        let kept = self.op(Op::And, word, cell.others);
        let word = self.op(Op::Or, kept, new);
        let store = Node::new(Op::StoreConditional, Ty::I1, &[cell.address, word]);
        let stored = self.push(Node {
            from: cell.ty,
            ..store
        });
        self.branch(stored, cell.done, cell.retry, 0.9);
        self.start(cell.done);
        self.fence_if(true);
    }

    pub fn compare_exchange(&mut self, address: Id, expected: &Int, new: &Int) -> Parts {
        if self.abi.kernel {
            return self.exchange(address, expected.low(), new.low());
        }
        let (cell, word, old) = self.reserve_cell(address, new.bits);
        let same = self.compare(Compare::EQ, &old, expected);
        let store = self.new_block(1.0);
        self.branch(same, store, cell.done, 0.9);
        self.start(store);
        self.release_cell(&cell, word, new);
        Parts::from_slice(&[old.low(), same])
    }

    pub fn update(&mut self, update: Update, ty: TypeId, address: Id, value: Id) -> Parts {
        let bits = self.module.types.bits(ty);
        if self.module.types.is_float(ty) {
            return self.update_float(update, ty, address, value);
        }
        let (cell, word, old) = self.reserve_cell(address, bits);
        let new = self.updated(update, &old, Int::new(bits, value));
        self.release_cell(&cell, word, &new);
        old.parts
    }

    /// What an update makes of an integer.
    pub fn updated(&mut self, update: Update, old: &Int, value: Int) -> Int {
        match update {
            Update::Binary(op) => self.binary(op, old, &value),
            Update::Nand => {
                let both = self.binary(Binary::And, old, &value);
                self.binary_by(Binary::Xor, &both, -1)
            }
            Update::Keep(compare) => {
                let keep = self.compare(compare, old, &value);
                self.choose_int(keep, old, &value)
            }
            _ => value,
        }
    }

    /// Float arithmetic can break a reservation, so it happens outside one.
    fn update_float(&mut self, update: Update, ty: TypeId, address: Id, value: Id) -> Parts {
        let bits = self.module.types.bits(ty);
        let (retry, done) = (self.new_block(2.0), self.new_block(1.0));
        self.end(Exit::Jump(retry));
        self.start(retry);
        let at = Pointer {
            exact: true,
            ..Pointer::new(address, bits / 8)
        };
        let old = self.load_aligned(self.ty(value), at, bits / 8, false);
        let new = if update == Update::Exchange {
            value
        } else {
            let [a, b] = [old, value].map(|it| self.promote(ty, Parts::from_slice(&[it])));
            let new = match update {
                Update::Binary(op) => self.float_binary(op, &a, &b),
                Update::FloatMin => self.float_function(Some(Op::Minnum), "fmin", &[&a, &b]),
                _ => self.float_function(Some(Op::Maxnum), "fmax", &[&a, &b]),
            };
            self.demote(ty, new)[0]
        };
        let [expected, new] = [old, new].map(|float| Int {
            bits,
            ..self.float_as_int(&[float])
        });
        let stored = self.compare_exchange(address, &expected, &new)[1];
        self.branch(stored, done, retry, 0.9);
        self.start(done);
        Parts::from_slice(&[old])
    }
}
