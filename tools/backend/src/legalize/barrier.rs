//! Inline assembly with no instruction in it.

use super::{Lowerer, Parts, integer::Int};
use crate::error::Result;
use crate::ir::{self, Access, Output, TypeId};
use crate::mir::graph::{Op, Ty};

impl Lowerer<'_, '_> {
    /// The inputs are computed, nothing is known of the outputs, and no access moves across.
    pub fn barrier(&mut self, inst: &ir::Inst, barrier: &ir::Barrier) -> Result<Parts> {
        let (function, types) = (self.function, &self.module.types);
        let operands = function.operands_of(inst);
        let mut inputs = Vec::with_capacity(operands.len());
        for &operand in operands {
            let parts = self.parts(operand)?;
            inputs.push(self.variables_for(&parts));
            self.set_all(&inputs[inputs.len() - 1], &parts);
        }
        self.node(Op::Barrier, Ty::Void, &[]);
        self.graph
            .clobbers
            .extend(barrier.clobbers.iter().map(|it| it.0));
        let input = |lowerer: &mut Self, index: usize| -> Parts {
            inputs[index].iter().map(|&it| lowerer.get(it)).collect()
        };
        for &(value, address) in &barrier.stores {
            let (ty, parts) = (function.ty(operands[value]), input(self, value));
            let address = self.scalar(operands[address])?;
            self.store(
                ty,
                &parts,
                address,
                Access::plain(types.layout(ty).align as u32),
            );
        }
        let mut result = Parts::new();
        for (index, &output) in barrier.outputs.iter().enumerate() {
            let ty = types
                .member(inst.ty, index as u64)
                .map_or(inst.ty, |it| it.0);
            let value = match output {
                Output::Input(index) => Int {
                    bits: types.bits(function.ty(operands[index])),
                    parts: input(self, index),
                },
                Output::Register(register) => {
                    let word = self.node_with(Op::GetRegister, self.word, &[], register.0.into());
                    self.whole(word)
                }
                Output::Undefined => self.int(types.bits(ty), 0),
            };
            result.extend(self.reinterpreted(value, ty));
        }
        Ok(result)
    }

    /// The bits of a scalar as one of type `ty`, cut or filled to its width.
    fn reinterpreted(&mut self, mut value: Int, ty: TypeId) -> Parts {
        if self.ty(value.low()).is_float() {
            value = self.float_as_int(&value.parts);
        }
        let value = self.resize(&value, self.module.types.bits(ty), false);
        match ty {
            TypeId::F32 | TypeId::F64 => self.int_as_float(&value),
            _ => value.parts,
        }
    }
}
