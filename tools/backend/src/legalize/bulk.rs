//! Copies and fills of memory: a few accesses, a call, or a loop where a call is forbidden.

use super::memory::{Pointer, pieces};
use super::{Lowerer, Parts, classify::Intrinsic, integer::Int};
use crate::ir::{Compare, Passing, TypeId};
use crate::mir::graph::{Exit, Id, Motion, Op, Ty};

/// The most accesses that a `memcpy` or `memset` becomes before it is a call or a loop.
pub const MAX_PIECES: usize = 8;

/// The type of a pointer, and so of a size.
const PTR: TypeId = TypeId::PTR;

impl Lowerer<'_, '_> {
    /// An intrinsic that copies or fills memory.
    pub fn bulk(&mut self, intrinsic: Intrinsic, values: &[Int], passings: &[Passing]) {
        let is_volatile = |flag: &Int| flag.bits == 1 && self.known(flag.low()) != Some(0);
        let to = Pointer::new(values[0].low(), passings[0].align);
        let from = Pointer::new(values[1].low(), passings[1].align);
        let from = from.exact_if(values.get(3).is_some_and(is_volatile));
        let size = self.resize_to(&values[2], self.word, false);
        match intrinsic {
            Intrinsic::Copy(name) => self.copy_bytes(name, to, from, size),
            Intrinsic::CopyInline => self.copy_inline(to, from, size),
            _ => {
                let byte = self.resize(&values[1], 8, false).low();
                match intrinsic {
                    Intrinsic::FillInline => self.fill_inline(to, byte, size),
                    _ => self.fill_bytes(to, byte, size),
                }
            }
        }
    }

    /// Copies `size` bytes as the C function `name` does, which is `memcpy` or `memmove`.
    pub fn copy_bytes(&mut self, name: &str, to: Pointer, from: Pointer, size: Id) {
        let Some(pieces) = self.few_pieces(to.align.min(from.align), size) else {
            let [to, from] = [to, from].map(|at| self.address(at));
            let arguments = [(PTR, &[to][..]), (PTR, &[from]), (PTR, &[size])];
            self.call_library(name, &arguments, TypeId::VOID);
            return;
        };
        for pieces in pieces.chunks(if name == "memcpy" { 4 } else { MAX_PIECES }) {
            let load = |&(offset, size): &(i64, u32)| {
                let value =
                    self.load_aligned(Ty::holding(size * 8), from.plus(offset), size, false);
                // Loads that stay side by side may become one.
                if self.abi.tables.combine && !from.exact {
                    self.node_mut(value).motion = Motion::Pinned;
                }
                value
            };
            let values: Parts = pieces.iter().map(load).collect();
            for (&(offset, size), value) in pieces.iter().zip(values) {
                self.store_aligned(to.plus(offset), value, size);
            }
        }
    }

    fn fill_bytes(&mut self, to: Pointer, byte: Id, size: Id) {
        let Some((pieces, byte)) = self.few_pieces(to.align, size).zip(self.known(byte)) else {
            let to = self.address(to);
            let arguments = [(PTR, &[to][..]), (TypeId::I32, &[byte]), (PTR, &[size])];
            self.call_library("memset", &arguments, TypeId::VOID);
            return;
        };
        let pattern = i64::from_le_bytes([byte as u8; 8]);
        for (offset, size) in pieces {
            let spare = 64 - size * 8;
            let value = self.number(Ty::holding(size * 8), pattern << spare >> spare);
            self.store_aligned(to.plus(offset), value, size);
        }
    }

    /// The offsets and sizes of the accesses that cover `size` bytes, if it is known and they are few.
    fn few_pieces(&self, align: u32, size: Id) -> Option<Vec<(i64, u32)>> {
        let pieces = pieces(
            self.widest_access(align),
            self.known(size)? as u64,
            self.limb_bytes(),
        );
        let pieces: Vec<_> = pieces.take(MAX_PIECES + 1).collect();
        (pieces.len() <= MAX_PIECES).then_some(pieces)
    }

    /// `llvm.memcpy.inline`, which may be the body of `memcpy` itself.
    fn copy_inline(&mut self, to: Pointer, from: Pointer, size: Id) {
        let align = to.align.min(from.align);
        if self.few_pieces(align, size).is_some() {
            return self.copy_bytes("memcpy", to, from, size);
        }
        self.for_each_piece(size, align, |lowerer, offset, bytes| {
            let [to, from] = [to, from].map(|at| lowerer.displaced(at, offset));
            let value = lowerer.load_aligned(Ty::holding(bytes * 8), from, bytes, false);
            lowerer.store_aligned(to, value, bytes);
        });
    }

    /// `llvm.memset.inline`.
    fn fill_inline(&mut self, to: Pointer, byte: Id, size: Id) {
        if self.few_pieces(to.align, size).is_some() && self.known(byte).is_some() {
            return self.fill_bytes(to, byte, size);
        }
        let byte = self.plain_resize(byte, 8, self.limb.bits(), false);
        let pattern = self.op_by(Op::Mul, byte, i64::from_le_bytes([1; 8]));
        self.for_each_piece(size, to.align, |lowerer, offset, bytes| {
            let value = lowerer.convert(Op::Trunc, Ty::holding(bytes * 8), pattern);
            let to = lowerer.displaced(to, offset);
            lowerer.store_aligned(to, value, bytes);
        });
    }

    fn displaced(&mut self, at: Pointer, offset: Id) -> Pointer {
        let base = self.op(Op::Add, at.base, offset);
        Pointer { base, ..at }
    }

    /// A loop over `size` bytes. `body` gets the offset and the size of each piece.
    fn for_each_piece(&mut self, size: Id, align: u32, body: impl FnOnce(&mut Self, Id, u32)) {
        let multiple = self.known(size).unwrap_or(1) | i64::from(align | self.limb_bytes());
        let bytes = 1 << multiple.trailing_zeros();
        let (variable, zero) = (self.variable(self.word), self.number(self.word, 0));
        let [test, step, done] = [8.0, 8.0, 1.0].map(|share| self.new_block(share));
        self.set(variable, zero);
        self.end(Exit::Jump(test));
        self.start(test);
        let offset = self.get(variable);
        let more = self.test(Compare::NE, offset, size);
        self.branch(more, step, done, 0.9);
        self.start(step);
        body(self, offset, bytes);
        let next = self.op_by(Op::Add, offset, bytes.into());
        self.set(variable, next);
        self.end(Exit::Jump(test));
        self.start(done);
    }
}
