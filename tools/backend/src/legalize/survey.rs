//! A pass over a function before lowering, which finds how each value is used.

use super::{Lowerer, classify::Intrinsic};
use crate::ir::{Binary, Cast, Compare, IntExtension, Op};
use crate::mir::graph::Id;

impl Lowerer<'_, '_> {
    /// Notes how each value is best extended, which values step a loop, and what the frame needs.
    pub fn survey(&mut self) {
        let function = self.function;
        for &block in &self.flow.order {
            for inst in function.insts_of(block) {
                let operands = function.operands_of(inst);
                // How many operands want their spare bits filled, and their vote on how.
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
                        self.graph.needs.dynamic |= self.realignment(inst, call).is_some();
                        match self.intrinsic_of(inst) {
                            Some((Intrinsic::StackRestore, _)) => self.graph.needs.dynamic = true,
                            Some((Intrinsic::ReturnAddress, _)) => self.link = Some(Id::default()),
                            _ => {}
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
    pub fn extension(&self) -> IntExtension {
        match self.votes {
            None => IntExtension::Any,
            Some(1..) => IntExtension::Sign,
            Some(_) => IntExtension::Zero,
        }
    }
}
