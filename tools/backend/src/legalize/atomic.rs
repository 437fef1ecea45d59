//! Atomic updates: an operator of the description where it has one, and otherwise a loop around a
//! compare-and-exchange of the aligned word.

use super::{Lowerer, Parts, build::mask, integer::Int, memory::Pointer};
use crate::ir::{Binary, Compare, Order, TypeId, Update};
use crate::mir::graph::{Exit, Id, Op, Ty};
use smallvec::smallvec;

/// The aligned word of 32 or 64 bits that holds an atomic value.
struct Cell {
    address: Id,
    ty: Ty,
    /// The value's width and its place in the word, and a mask of the bits around it.
    bits: u32,
    shift: Id,
    others: Id,
}

impl Lowerer<'_, '_> {
    fn cell(&mut self, mut address: Id, bits: u32) -> Cell {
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
        Cell {
            address,
            ty,
            bits,
            shift,
            others,
        }
    }

    /// A value at its place in the cell's word, with zeros around it.
    fn placed(&mut self, cell: &Cell, value: Id) -> Id {
        let value = self.extend_within(value, cell.bits, false);
        self.op(Op::Shl, value, cell.shift)
    }

    /// `word` with the cell's value replaced.
    fn merged(&mut self, cell: &Cell, word: Id, value: Id) -> Id {
        let (kept, value) = (
            self.op(Op::And, word, cell.others),
            self.placed(cell, value),
        );
        self.op(Op::Or, kept, value)
    }

    /// Stores `new` if the cell's word is `expected`, and gives the word as it was.
    fn exchange_word(&mut self, cell: &Cell, expected: Id, new: Id) -> Id {
        match self.custom {
            Some(custom) => custom.compare_exchange(self, cell.address, expected, new),
            None => self.node(Op::CompareExchange, cell.ty, &[cell.address, expected, new]),
        }
    }

    /// Runs `attempt` on the cell's word as it was last seen, until it gives a true condition.
    /// `attempt` also gives the word as it found it, and so does this.
    fn retry(&mut self, cell: &Cell, attempt: impl FnOnce(&mut Self, Id) -> (Id, Id)) -> Id {
        let (variable, bytes) = (self.variable(cell.ty), cell.ty.bits() / 8);
        let at = Pointer {
            exact: true,
            ..Pointer::new(cell.address, bytes)
        };
        let first = self.load_aligned(cell.ty, at, bytes, false);
        self.set(variable, first);
        let (again, done) = (self.new_block(2.0), self.new_block(1.0));
        self.end(Exit::Jump(again));
        self.start(again);
        let word = self.get(variable);
        let (found, finished) = attempt(self, word);
        self.set(variable, found);
        self.branch(finished, done, again, 0.9);
        self.start(done);
        found
    }

    /// `cmpxchg`: the value that was found, and whether that was `expected`.
    pub fn compare_exchange(&mut self, address: Id, expected: &Int, new: &Int) -> Parts {
        let cell = self.cell(address, new.bits);
        let found = match new.bits {
            32.. => self.exchange_word(&cell, expected.low(), new.low()),
            // The exchange may have failed only because a neighbour changed.
            _ => self.retry(&cell, |lowerer, word| {
                let [old, new] = [expected, new].map(|it| lowerer.merged(&cell, word, it.low()));
                let found = lowerer.exchange_word(&cell, old, new);
                let changed = lowerer.op(Op::Xor, found, word);
                let changed = lowerer.op(Op::And, changed, cell.others);
                (found, lowerer.test_by(Compare::EQ, changed, 0))
            }),
        };
        let old = Int::new(new.bits, self.op(Op::Lshr, found, cell.shift));
        smallvec![old.low(), self.compare(Compare::EQ, &old, expected)]
    }

    /// `atomicrmw` on a CPU. The description's operators order all accesses by themselves.
    pub fn ordered_update(
        &mut self,
        (update, order): (Update, Order),
        ty: TypeId,
        address: Id,
        value: Id,
    ) -> Parts {
        let bits = self.module.types.bits(ty);
        let op = match (update, bits) {
            (Update::Binary(Binary::And), _) => Some(Op::AtomicAnd),
            (Update::Binary(Binary::Or), _) => Some(Op::AtomicOr),
            (Update::Binary(Binary::Xor), _) => Some(Op::AtomicXor),
            (Update::Binary(Binary::Add | Binary::Sub), 32..) => Some(Op::AtomicAdd),
            (Update::Exchange, 32..) => Some(Op::AtomicSwap),
            (Update::Keep(Compare::SLT), 32..) => Some(Op::AtomicSmin),
            (Update::Keep(Compare::SGT), 32..) => Some(Op::AtomicSmax),
            (Update::Keep(Compare::ULT), 32..) => Some(Op::AtomicUmin),
            (Update::Keep(Compare::UGT), 32..) => Some(Op::AtomicUmax),
            _ => None,
        };
        let Some(op) = op.filter(|&op| self.operators.has(op, Ty::holding(bits))) else {
            self.fence_if(!order.is_relaxed());
            let old = self.update(update, ty, address, value);
            self.fence_if(!order.is_relaxed());
            return old;
        };
        let cell = self.cell(address, bits);
        let operand = self.convert(Op::Bitcast, cell.ty, value);
        let mut operand = self.placed(&cell, operand);
        if update == Update::Binary(Binary::Sub) {
            let zero = self.number(cell.ty, 0);
            operand = self.op(Op::Sub, zero, operand);
        } else if op == Op::AtomicAnd {
            operand = self.op(Op::Or, operand, cell.others);
        }
        let word = self.node(op, cell.ty, &[cell.address, operand]);
        smallvec![self.value_in(&cell, word, self.ty(value))]
    }

    /// The cell's value in `word`, as a node of type `ty`.
    fn value_in(&mut self, cell: &Cell, word: Id, ty: Ty) -> Id {
        let bits = self.op(Op::Lshr, word, cell.shift);
        self.convert(Op::Bitcast, ty, bits)
    }

    /// Any update, as a loop with no fences. Gives the old value.
    pub fn update(&mut self, update: Update, ty: TypeId, address: Id, value: Id) -> Parts {
        let (bits, held) = (self.module.types.bits(ty), self.ty(value));
        let cell = self.cell(address, bits);
        let found = self.retry(&cell, |lowerer, word| {
            let old = lowerer.value_in(&cell, word, held);
            let new = match lowerer.module.types.is_float(ty) {
                true => lowerer.updated_float(update, ty, old, value),
                false => lowerer
                    .updated(update, &Int::new(bits, old), Int::new(bits, value))
                    .low(),
            };
            let new = lowerer.convert(Op::Bitcast, cell.ty, new);
            let new = lowerer.merged(&cell, word, new);
            let found = lowerer.exchange_word(&cell, word, new);
            (found, lowerer.test(Compare::EQ, found, word))
        });
        smallvec![self.value_in(&cell, found, held)]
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

    fn updated_float(&mut self, update: Update, ty: TypeId, old: Id, value: Id) -> Id {
        if update == Update::Exchange {
            return value;
        }
        let [a, b] = [old, value].map(|it| self.promote(ty, smallvec![it]));
        let new = match update {
            Update::Binary(op) => self.float_binary(op, &a, &b),
            Update::FloatMin => self.float_function(Some(Op::Minnum), "fmin", &[&a, &b]),
            _ => self.float_function(Some(Op::Maxnum), "fmax", &[&a, &b]),
        };
        self.demote(ty, new)[0]
    }
}
