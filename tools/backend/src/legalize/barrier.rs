//! Inline assembly with no instruction in it.

use super::{Lowerer, Parts, integer::Int};
use crate::error::Result;
use crate::ir::{self, BarrierOutput, TypeId};
use crate::mir::graph::{Op, Ty};

impl Lowerer<'_, '_> {
    /// Lowers an empty `asm` statement. Its inputs are computed, nothing is known of its outputs,
    /// and no access to memory moves across it.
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
        let clobbers = barrier.clobbers.iter().map(|it| it.0);
        self.graph.clobbers.extend(clobbers);
        for &(value, address) in &barrier.stores {
            let (ty, parts) = (function.ty(operands[value]), self.get_all(&inputs[value]));
            let address = self.scalar(operands[address])?;
            self.store(ty, &parts, address, self.natural_access(ty));
        }
        let mut result = Parts::new();
        for (index, &output) in barrier.outputs.iter().enumerate() {
            let (ty, _) = types.member(inst.ty, index as u64).unwrap_or((inst.ty, 0));
            let value = match output {
                BarrierOutput::Input(index) => Int {
                    bits: types.bits(function.ty(operands[index])),
                    parts: self.get_all(&inputs[index]),
                },
                BarrierOutput::Register(register) => {
                    let word = self.node_with(Op::GetRegister, self.word, &[], register.0.into());
                    self.whole(word)
                }
                BarrierOutput::Undefined => self.int(types.bits(ty), 0),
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
        self.typed(value, ty)
    }
}
