//! One look over a function before lowering, for what a value's users would like of it.

use super::{Lowerer, classify::Intrinsic};
use crate::ir::flow::NONE;
use crate::ir::{Binary, Cast, Compare, Extension, Op};

impl Lowerer<'_, '_> {
    pub fn survey(&mut self) {
        let function = self.function;

        for block in
            (0..function.blocks.len() as u32).filter(|&block| self.flow.block(block).rank != NONE)
        {
            for index in function.blocks[block as usize].insts.clone() {
                let inst = &function.insts[index as usize];
                let operands = function.operands_of(inst);
                let (voters, vote) = match inst.op {
                    Op::Cast(Cast::SignExtend | Cast::FromSigned) | Op::Binary(Binary::Ashr) => {
                        (1, 2)
                    }
                    Op::Binary(Binary::Sdiv | Binary::Srem) => (2, 2),
                    Op::Compare(compare) if compare.has(Compare::SIGNED) => (2, 2),
                    Op::Cast(Cast::Resize | Cast::FromUnsigned) | Op::Binary(Binary::Lshr) => {
                        (1, -2)
                    }
                    Op::Binary(Binary::Udiv | Binary::Urem) => (2, -2),
                    Op::Compare(_) => (2, 0),
                    Op::Switch | Op::Cast(Cast::ExtendPositive) => (1, 0),
                    Op::Phi => {
                        for pair in operands.chunks_exact(2) {
                            let source = self.flow.block(pair[1]).rank;
                            self.slots[pair[0] as usize].steps |=
                                source >= self.flow.block(block).rank;
                        }
                        continue;
                    }
                    Op::Alloca { .. } => {
                        self.graph.needs.dynamic |= block != 0 || self.fixed_size(inst).is_none();
                        continue;
                    }
                    Op::Call(call) => {
                        let call = function.calls[call as usize];
                        let restores =
                            matches!(self.intrinsic_of(inst), Some((Intrinsic::StackRestore, _)));
                        self.graph.needs.dynamic |=
                            restores || self.realignment(inst, call).is_some();
                        if let Some((Intrinsic::ReturnAddress, _)) = self.intrinsic_of(inst) {
                            self.link = Some(Default::default());
                        }
                        self.graph.needs.returns_twice |= call.returns_twice;
                        continue;
                    }
                    _ => continue,
                };
                for &value in &operands[..voters] {
                    let votes = &mut self.slots[value as usize].votes;
                    *votes = Some(votes.unwrap_or(0).saturating_add(vote));
                }
            }
        }
    }
}

impl super::Lowered {
    /// How the value's users would have its spare bits filled.
    pub fn extension(&self) -> Extension {
        match self.votes {
            None => Extension::Any,
            Some(1..) => Extension::Sign,
            Some(_) => Extension::Zero,
        }
    }
}
