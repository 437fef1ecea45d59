//! Atomic updates: an operator of the description where it has one, and otherwise a loop around a
//! compare-and-exchange of the aligned word.

use super::{Lowerer, Parts, build::mask, integer::Int, memory::Pointer};
use crate::ir::{Binary, Compare, Order, TypeId, Update};
use crate::mir::graph::{Id, Op, Ty};
use smallvec::smallvec;

/// The aligned word of 32 or 64 bits that holds an atomic value.
struct AtomicWord {
    address: Id,
    ty: Ty,
    /// The value's width.
    bits: u32,
    /// The position of the value's lowest bit in the word.
    shift: Id,
    /// A mask of the word's bits around the value.
    others: Id,
}

impl Lowerer<'_, '_> {
    /// The word that holds the value of `bits` bits at `address`.
    fn word_around(&mut self, mut address: Id, bits: u32) -> AtomicWord {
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
        AtomicWord {
            address,
            ty,
            bits,
            shift,
            others,
        }
    }

    /// A value at its place in the atomic word, with zeros around it.
    fn placed(&mut self, atomic: &AtomicWord, value: Id) -> Id {
        let value = self.extend_within(value, atomic.bits, false);
        self.op(Op::Shl, value, atomic.shift)
    }

    /// `word` with the atomic value replaced.
    fn merged(&mut self, atomic: &AtomicWord, word: Id, value: Id) -> Id {
        let kept = self.op(Op::And, word, atomic.others);
        let value = self.placed(atomic, value);
        self.op(Op::Or, kept, value)
    }

    /// Stores `new` if the atomic word is `expected`, and gives the word as it was.
    fn exchange_word(&mut self, atomic: &AtomicWord, expected: Id, new: Id) -> Id {
        match self.custom {
            Some(custom) => custom.compare_exchange(self, atomic.address, expected, new),
            None => self.node(
                Op::CompareExchange,
                atomic.ty,
                &[atomic.address, expected, new],
            ),
        }
    }

    /// Runs `attempt` on the atomic word as it was last seen, until it succeeds. `attempt` gives the word
    /// that it found, and whether it succeeded. The result is the last word found.
    fn retry(
        &mut self,
        atomic: &AtomicWord,
        attempt: impl FnOnce(&mut Self, Id) -> (Id, Id),
    ) -> Id {
        let bytes = atomic.ty.bits() / 8;
        let at = Pointer::new(atomic.address, bytes).exact_if(true);
        let first = self.load_aligned(atomic.ty, at, bytes, false);
        self.repeat_until(&[first], (2.0, 0.9), |lowerer, word| {
            let (found, finished) = attempt(lowerer, word[0]);
            (smallvec![found], finished)
        })[0]
    }

    /// `cmpxchg`. Gives the value that was found, and whether it was `expected`.
    pub fn compare_exchange(&mut self, address: Id, expected: &Int, new: &Int) -> Parts {
        let atomic = self.word_around(address, new.bits);
        let found = match new.bits {
            32.. => self.exchange_word(&atomic, expected.low(), new.low()),
            // The exchange may have failed only because a neighbour changed.
            _ => self.retry(&atomic, |lowerer, word| {
                let [old, new] = [expected, new].map(|it| lowerer.merged(&atomic, word, it.low()));
                let found = lowerer.exchange_word(&atomic, old, new);
                let changed = lowerer.op(Op::Xor, found, word);
                let changed = lowerer.op(Op::And, changed, atomic.others);
                (found, lowerer.test_by(Compare::EQ, changed, 0))
            }),
        };
        let old = Int::new(new.bits, self.op(Op::Lshr, found, atomic.shift));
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
        let atomic = self.word_around(address, bits);
        let operand = self.convert(Op::Bitcast, atomic.ty, value);
        let mut operand = self.placed(&atomic, operand);
        if update == Update::Binary(Binary::Sub) {
            let zero = self.number(atomic.ty, 0);
            operand = self.op(Op::Sub, zero, operand);
        } else if op == Op::AtomicAnd {
            operand = self.op(Op::Or, operand, atomic.others);
        }
        let word = self.node(op, atomic.ty, &[atomic.address, operand]);
        smallvec![self.value_in(&atomic, word, self.ty(value))]
    }

    /// The atomic's value in `word`, as a node of type `ty`.
    fn value_in(&mut self, atomic: &AtomicWord, word: Id, ty: Ty) -> Id {
        let bits = self.op(Op::Lshr, word, atomic.shift);
        self.convert(Op::Bitcast, ty, bits)
    }

    /// Any update, as a loop with no fences. Gives the old value.
    pub fn update(&mut self, update: Update, ty: TypeId, address: Id, value: Id) -> Parts {
        let (bits, held) = (self.module.types.bits(ty), self.ty(value));
        let atomic = self.word_around(address, bits);
        let found = self.retry(&atomic, |lowerer, word| {
            let old = lowerer.value_in(&atomic, word, held);
            let [old, value] = [old, value].map(|it| Int::new(bits, it));
            let new = lowerer.updated(update, ty, &old, &value)[0];
            let new = lowerer.convert(Op::Bitcast, atomic.ty, new);
            let new = lowerer.merged(&atomic, word, new);
            let found = lowerer.exchange_word(&atomic, word, new);
            (found, lowerer.test(Compare::EQ, found, word))
        });
        smallvec![self.value_in(&atomic, found, held)]
    }

    /// The new value that an update makes of `old`, which has the type `ty`.
    pub fn updated(&mut self, update: Update, ty: TypeId, old: &Int, value: &Int) -> Parts {
        match update {
            Update::Exchange => value.parts.clone(),
            Update::Binary(op) => self.arithmetic(op, ty, old, value),
            Update::Nand => {
                let both = self.binary(Binary::And, old, value);
                self.binary_by(Binary::Xor, &both, -1).parts
            }
            Update::Keep(compare) => {
                let keep = self.compare(compare, old, value);
                self.choose(keep, &old.parts, &value.parts)
            }
            Update::FloatMin | Update::FloatMax => {
                let [a, b] = [old, value].map(|it| self.promote(ty, it.parts.clone()));
                let new = match update {
                    Update::FloatMin => self.float_function(Some(Op::Minnum), "fmin", &[&a, &b]),
                    _ => self.float_function(Some(Op::Maxnum), "fmax", &[&a, &b]),
                };
                self.demote(ty, new)
            }
        }
    }
}
