//! Chooses the lowering of each kind of instruction, other than phis and calls.

use super::{Lowerer, Parts};
use crate::error::Result;
use crate::ir::{self, IntExtension, TypeId};
use crate::mir::graph::{Exit, Op};
use smallvec::smallvec;

impl Lowerer<'_, '_> {
    pub(super) fn terminator(&mut self, inst: &ir::Inst) -> Result<()> {
        let operands = self.function.operands_of(inst);
        match inst.op {
            ir::Op::Jump => {
                self.set_phis(operands[0])?;
                self.end(Exit::Jump(operands[0]));
            }
            ir::Op::Branch { .. } => {
                let condition = self.scalar(operands[0])?;
                self.conditional(condition, [operands[1], operands[2]])?;
            }
            ir::Op::Switch => self.switch(operands)?,
            ir::Op::IndirectJump => {
                let address = self.scalar(operands[0])?;
                let targets = self.flow.successors.of(self.source);
                targets.iter().try_for_each(|&it| self.set_phis(it))?;
                self.jump_indirect(address, targets.to_vec());
            }
            ir::Op::Return if self.custom.is_some() => {
                self.transfer(Op::Return, &[], &[]);
                self.end(Exit::None);
            }
            ir::Op::Return => {
                let result = operands.first().map(|&value| self.parts(value));
                self.leave(&result.transpose()?.unwrap_or_default())?;
            }
            _ => self.end(Exit::None),
        }
        Ok(())
    }

    pub(super) fn instruction(&mut self, inst: &ir::Inst) -> Result<Parts> {
        use ir::Op::*;
        let function = self.function;
        let operands = function.operands_of(inst);
        if let Some(parts) = self.wide_atomic(inst)? {
            return Ok(parts);
        }
        Ok(match inst.op {
            Load(access) => {
                let address = self.scalar(operands[0])?;
                let signed = self.slots[inst.result as usize].extension() == IntExtension::Sign;
                self.load(inst.ty, address, access, signed)
            }
            Store(access) => {
                let (value, address) = (self.parts(operands[0])?, self.scalar(operands[1])?);
                self.store(function.ty(operands[0]), &value, address, access);
                Parts::new()
            }
            Compare(compare) => {
                let (a, b) = (self.integer(operands[0])?, self.integer(operands[1])?);
                smallvec![if compare.has(ir::Compare::FLOAT) {
                    let [a, b] = [a, b].map(|it| self.promote(function.ty(operands[0]), it.parts));
                    self.float_compare(compare, &a, &b)
                } else {
                    self.compare(compare, &a, &b)
                }]
            }
            Binary(op) => {
                let (a, b) = (self.integer(operands[0])?, self.integer(operands[1])?);
                let parts = self.arithmetic(op, inst.ty, &a, &b);
                let is_native =
                    matches!(inst.ty, TypeId::F32 | TypeId::F64) && self.is_native(a.bits);
                match inst.contract && is_native {
                    true => self.contract(parts[0]),
                    false => parts,
                }
            }
            Cast(cast) => {
                let value = self.integer(operands[0])?;
                self.cast(cast, &value, function.ty(operands[0]), inst.ty)?
            }
            Negate => {
                let value = self.parts(operands[0])?;
                self.float_function(Some(Op::Fneg), "", &[&value])
            }
            Select => {
                let condition = self.scalar(operands[0])?;
                let (a, b) = (self.parts(operands[1])?, self.parts(operands[2])?);
                self.choose(condition, &a, &b)
            }
            Alloca { ty, align } => {
                let count = self.integer(operands[0])?;
                smallvec![self.allocate(ty, &count, align)]
            }
            Extract => {
                let member = self.member_range(function.ty(operands[0]), &operands[1..]);
                self.parts(operands[0])?[member].into()
            }
            Insert => {
                let (mut whole, member) = (self.parts(operands[0])?, self.parts(operands[1])?);
                whole[self.member_range(inst.ty, &operands[2..])].copy_from_slice(&member);
                whole
            }
            VaArg => {
                let list = self.scalar(operands[0])?;
                self.va_arg(list, inst.ty)?
            }
            Barrier(index) => self.barrier(inst, &self.module.barriers[index as usize])?,
            Fence(_) => {
                self.fence_if(true);
                Parts::new()
            }
            Update(update, order) => {
                let (address, value) = (self.scalar(operands[0])?, self.scalar(operands[1])?);
                self.ordered_update((update, order), inst.ty, address, value)
            }
            CompareExchange(order) => {
                let address = self.scalar(operands[0])?;
                let (expected, new) = (self.integer(operands[1])?, self.integer(operands[2])?);
                self.fence_if(!order.is_relaxed());
                let parts = self.compare_exchange(address, &expected, &new);
                self.fence_if(!order.is_relaxed());
                parts
            }
            // What is left is `freeze`, and every node already has one value.
            _ => self.parts(operands[0])?,
        })
    }
}
