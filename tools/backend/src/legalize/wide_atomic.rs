//! Atomic access to 64 bits on a CPU that holds no `i64`, through the functions of libatomic. Those
//! may take a lock, so every access to such a value has to go through them.

use super::{Lowerer, Parts, integer::Int};
use crate::error::Result;
use crate::ir::{self, Access, TypeId, ValueId};
use crate::mir::graph::{Id, Ty};

/// C's `memory_order_seq_cst`, which serves for any order.
const SEQUENTIAL: i64 = 5;

impl Lowerer<'_, '_> {
    /// Lowers `inst` if it is an atomic access to more than a limb.
    pub fn wide_atomic(&mut self, inst: &ir::Inst) -> Result<Option<Parts>> {
        let (function, operands) = (self.function, self.function.operands_of(inst));
        let (ty, address) = match inst.op {
            ir::Op::Load(access) if access.atomic => (inst.ty, operands[0]),
            ir::Op::Store(access) if access.atomic => (function.ty(operands[0]), operands[1]),
            ir::Op::Update(..) | ir::Op::CompareExchange(_) => {
                (function.ty(operands[1]), operands[0])
            }
            _ => return Ok(None),
        };
        if !self.is_wide(self.module.types.bits(ty)) {
            return Ok(None);
        }
        let address = self.scalar(address)?;
        Ok(Some(match inst.op {
            ir::Op::Store(_) => {
                let bits = self.bits_of(operands[0])?;
                let order = [self.number(Ty::I32, SEQUENTIAL)];
                let arguments = [
                    (TypeId::PTR, &[address][..]),
                    (TypeId::I64, &bits),
                    (TypeId::I32, &order),
                ];
                self.call_library("__atomic_store_8", &arguments, TypeId::VOID)
            }
            ir::Op::CompareExchange(_) => {
                let (expected, new) = (self.bits_of(operands[1])?, self.bits_of(operands[2])?);
                let cell = self.reserve(8, 8)?;
                let (mut found, is_stored) = self.exchange_wide([address, cell], &expected, &new);
                found.push(is_stored);
                found
            }
            ir::Op::Update(update, _) => {
                let (value, cell) = (self.integer(operands[1])?, self.reserve(8, 8)?);
                let first = self.load_wide(address);
                let old = self.repeat_until(&first, (2.0, 0.9), |lowerer, seen| {
                    let old = Int::of(64, lowerer.typed(Int::of(64, seen.iter().copied()), ty));
                    let new = lowerer.updated(update, ty, &old, &value);
                    let new = lowerer.float_as_int(&new).parts;
                    lowerer.exchange_wide([address, cell], seen, &new)
                });
                self.typed(Int::of(64, old), ty)
            }
            _ => {
                let bits = self.load_wide(address);
                self.typed(Int::of(64, bits), ty)
            }
        }))
    }

    /// The two words of an `i64` or of a `double`.
    fn bits_of(&mut self, value: ValueId) -> Result<Parts> {
        let parts = self.parts(value)?;
        Ok(self.float_as_int(&parts).parts)
    }

    fn load_wide(&mut self, address: Id) -> Parts {
        let order = [self.number(Ty::I32, SEQUENTIAL)];
        let arguments = [(TypeId::PTR, &[address][..]), (TypeId::I32, &order)];
        self.call_library("__atomic_load_8", &arguments, TypeId::I64)
    }

    /// Stores `new` at `address` if that holds `expected`. Gives what it held, and whether it stored.
    /// `cell` is room for the library to leave the former in.
    fn exchange_wide(
        &mut self,
        [address, cell]: [Id; 2],
        expected: &[Id],
        new: &[Id],
    ) -> (Parts, Id) {
        self.store(TypeId::I64, expected, cell, Access::plain(8));
        let order = [self.number(Ty::I32, SEQUENTIAL)];
        let arguments = [
            (TypeId::PTR, &[address][..]),
            (TypeId::PTR, &[cell]),
            (TypeId::I64, new),
            (TypeId::I32, &order),
            (TypeId::I32, &order),
        ];
        let is_stored = self.call_library("__atomic_compare_exchange_8", &arguments, TypeId::I1)[0];
        (
            self.load(TypeId::I64, cell, Access::plain(8), false),
            is_stored,
        )
    }
}
