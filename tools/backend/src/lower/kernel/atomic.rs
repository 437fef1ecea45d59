//! Atomics in a kernel: an operator where there is one, and otherwise a loop that compares and
//! exchanges.

use super::super::{Lowerer, Parts, integer::Int, memory::Pointer};
use crate::error::Result;
use crate::flow::NONE;
use crate::graph::{Exit, Id, Motion, Ty};
use crate::ir::{self, Binary, Compare, Update};
use crate::kernel::Space;
use smallvec::smallvec;

impl Lowerer<'_, '_> {
    /// In a loop, a look at what other threads have written may be a wait for them.
    pub fn pause_before(&mut self, inst: &ir::Inst) {
        let waits = match inst.op {
            ir::Op::Load(access) if access.exact => true,
            ir::Op::CompareExchange(_) | ir::Op::Update(Update::Exchange, _) => true,
            ir::Op::Update(..) => false,
            _ => return,
        };
        if self.flow.place(self.source).header != NONE
            && self.function.values[inst.result as usize].uses > 0
        {
            self.graph.needs.waits |= waits;
            self.declared("pause", (Ty::Void, Motion::Effect), &[]);
        }
    }

    /// What was there, and whether that was `expected`.
    pub fn exchange(&mut self, address: Id, expected: Id, new: Id) -> Parts {
        let ty = self.ty(new);
        let name = format!("compare_exchange.{}", ty.name());
        let found = self.declared(&name, (ty, Motion::Effect), &[address, expected, new]);
        smallvec![found, self.test(Compare::EQ, found, expected)]
    }

    pub fn kernel_atomic(&mut self, inst: &ir::Inst, operands: &[u32]) -> Result<Parts> {
        let (address, value) = (self.scalar(operands[0])?, self.integer(operands[1])?);
        let (space, inner) = self.opened(address);
        if value.bits < 32 || space == Space::Local {
            return Err(
                self.refusal("an atomic update of fewer than 32 bits, or of a local variable,")
            );
        }
        let ir::Op::Update(update, _) = inst.op else {
            let new = self.scalar(operands[2])?;
            self.fence_if(true);
            let parts = self.exchange(address, value.low(), new);
            self.fence_if(true);
            return Ok(parts);
        };
        let (ty, used) = (
            self.ty(value.low()),
            self.function.values[inst.result as usize].uses > 0,
        );
        let name = match (update, space) {
            (Update::Binary(Binary::Add | Binary::Fadd), Space::Global) if !used => "global_reduce",
            (Update::Binary(Binary::Add | Binary::Fadd), Space::Global) => "global_add",
            (Update::Binary(Binary::Add | Binary::Fadd), Space::Shared) => "shared_add",
            _ => "",
        };
        if let Some(operator) = self.operator(&format!("{name}.{}", ty.name())) {
            let result = if name == "global_reduce" {
                Ty::Void
            } else {
                ty
            };
            return Ok(smallvec![self.apply(
                operator,
                (result, Motion::Effect),
                &[inner, value.low()]
            )]);
        } else if ty.is_float() {
            return Ok(self.update(update, inst.ty, address, value.low()));
        }
        let (retry, done) = (self.new_block(2.0), self.new_block(1.0));
        self.end(Exit::Jump(retry));
        self.start(retry);
        let at = Pointer {
            exact: true,
            ..Pointer::new(address, value.bits / 8)
        };
        let old = Int::new(value.bits, self.load_aligned(ty, at, value.bits / 8, false));
        let new = self.updated(update, &old, value);
        let stored = self.exchange(address, old.low(), new.low())[1];
        self.branch(stored, done, retry, 0.9);
        self.start(done);
        Ok(old.parts)
    }
}
