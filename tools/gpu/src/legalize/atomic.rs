//! Atomics in a kernel: an operator where there is one, and otherwise a loop that compares and
//! exchanges.

use super::Builder;
use crate::vocabulary::Space;
use isagen_backend::error::Result;
use isagen_backend::ir::flow::NONE;
use isagen_backend::ir::{self, Binary, Compare, Order, Scope, TypeId, Update};
use isagen_backend::legalize::Parts;
use isagen_backend::mir::graph::{Exit, Id, Motion, Op, Ty};
use smallvec::smallvec;

/// The bits of 2^-101. Adding a single of this size or more gives no subnormal sum, and gives the
/// same sum for a subnormal number as for zero.
const ABSORBS_SUBNORMALS: i64 = 26 << 23;

impl Builder<'_, '_, '_> {
    /// Lets other threads run before `inst`, if `inst` is in a loop and reads what they may have
    /// written.
    pub fn pause_before(&mut self, inst: &ir::Inst) {
        let waits = match inst.op {
            ir::Op::Load(access) if access.exact => true,
            ir::Op::CompareExchange(_) | ir::Op::Update(Update::Exchange, _) => true,
            ir::Op::Update(..) => false,
            _ => return,
        };
        if self.flow.block(self.source).header != NONE
            && self.function.values[inst.result as usize].uses > 0
        {
            self.kernel.waits.update(|it| it | waits);
            self.declared("pause", (Ty::Void, Motion::Effect), &[]);
        }
    }

    /// Stores `new` if `address` holds `expected`. Gives the value that was found, and whether the
    /// store happened.
    pub fn exchange(&mut self, address: Id, expected: Id, new: Id) -> Parts {
        let ty = self.ty(new);
        let name = format!("compare_exchange.{}", ty.name());
        let found = self.declared(&name, (ty, Motion::Effect), &[address, expected, new]);
        smallvec![found, self.test(Compare::EQ, found, expected)]
    }

    /// A fence among the threads of `scope`, for an access to `space`. A description may have
    /// operators for fewer threads than `fence` takes in.
    pub fn kernel_fence(&mut self, scope: Scope, space: Space) {
        let name = match (space, scope) {
            (Space::Shared, _) => b"shared",
            (_, Scope::Named(index)) => &*self.module.scopes[usize::from(index)],
            (_, Scope::System) => return self.fence_if(true),
        };
        match self.operator(&format!("{}_fence", name.escape_ascii())) {
            Some(operator) => _ = self.apply(operator, (Ty::Void, Motion::Effect), &[]),
            None => self.fence_if(true),
        }
    }

    /// `atomicrmw` or `cmpxchg`, between the fences that `order` asks for.
    pub fn kernel_atomic(
        &mut self,
        inst: &ir::Inst,
        operands: &[u32],
        order: Order,
    ) -> Result<Parts> {
        let (address, value) = (self.scalar(operands[0])?, self.integer(operands[1])?);
        let space = self.opened(address).0;
        if value.bits < 32 || space == Space::Local {
            let what = "an atomic update of fewer than 32 bits, or of a local variable,";
            return Err(self.refusal(what));
        }
        if order.release {
            self.kernel_fence(order.scope, space);
        }
        let parts = match inst.op {
            ir::Op::Update(update, _) => {
                let is_used = self.function.values[inst.result as usize].uses > 0;
                self.kernel_update((update, inst.ty), address, value.low(), is_used)
            }
            _ => {
                let new = self.scalar(operands[2])?;
                self.exchange(address, value.low(), new)
            }
        };
        if order.acquire {
            self.kernel_fence(order.scope, space);
        }
        Ok(parts)
    }

    /// `atomicrmw` with no fences. Gives the old value if `is_used`, and otherwise any value.
    fn kernel_update(
        &mut self,
        (update, ty): (Update, TypeId),
        address: Id,
        value: Id,
        is_used: bool,
    ) -> Parts {
        let ((space, inner), held) = (self.opened(address), self.ty(value));
        let (name, result) = match space {
            Space::Global if !is_used => ("global_reduce", Ty::Void),
            Space::Global => ("global_add", held),
            Space::Shared => ("shared_add", held),
            _ => ("", held),
        };
        let operator = self.operator(&format!("{name}.{}", held.name()));
        let (Some(operator), Update::Binary(Binary::Add | Binary::Fadd)) = (operator, update)
        else {
            return self.update(update, ty, address, value);
        };
        let add = |this: &mut Self| this.apply(operator, (result, Motion::Effect), &[inner, value]);
        if held != Ty::F32 || self.flushes() {
            return smallvec![add(self)];
        }
        // The operator may flush subnormal singles, so it takes only values for which that cannot
        // show.
        let bits = self.convert(Op::Bitcast, Ty::I32, value);
        let size = self.op_by(Op::And, bits, i32::MAX.into());
        let is_large = self.test_by(Compare::UGE, size, ABSORBS_SUBNORMALS);
        match self.known(is_large) {
            Some(0) => return self.update(update, ty, address, value),
            Some(_) => return smallvec![add(self)],
            None => {}
        }
        let old = is_used.then(|| self.variable(held));
        let [large, small, done] = [0.9, 0.1, 1.0].map(|frequency| self.new_block(frequency));
        self.branch(is_large, large, small, 0.9);
        for block in [large, small] {
            self.start(block);
            let found = match block == large {
                true => add(self),
                false => self.update(update, ty, address, value)[0],
            };
            old.into_iter().for_each(|old| self.set(old, found));
            self.end(Exit::Jump(done));
        }
        self.start(done);
        smallvec![old.map_or(value, |old| self.get(old))]
    }
}
