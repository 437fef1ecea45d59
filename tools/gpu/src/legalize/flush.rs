//! A kernel that flushes subnormal singles to zero. Its container sets that mode on arithmetic and
//! comparisons, so here the operator `flush` goes around the other operations that have the mode.

use super::Builder;
use isagen_backend::error::Result;
use isagen_backend::ir::{self, Cast, Compare, TypeId};
use isagen_backend::legalize::{Intrinsic, Parts};
use isagen_backend::mir::graph::{Id, Motion, Op, Ty};
use smallvec::smallvec;

/// The bits of 2^-126 - 2^-151, the least double that 24 bits round to a normal single.
const ROUNDS_TO_NORMAL: i64 = 0x380f_ffff_f000_0000;

impl Builder<'_, '_, '_> {
    /// Whether the kernel flushes subnormal singles.
    pub fn flushes(&self) -> bool {
        self.kernel.facts.flushes
    }

    /// `single`, or the zero of its sign if it is subnormal.
    fn flushed(&mut self, single: Id) -> Id {
        // A change of sign is repeated for each user, which can then take it and the flush for
        // nothing.
        let node = self.graph[single];
        let is_sign = matches!(node.op, Op::Fneg | Op::Fabs) && node.motion == Motion::Free;
        let motion = if is_sign { Motion::Free } else { Motion::Pure };
        self.declared("flush", (Ty::F32, motion), &[single])
    }

    /// `fneg` or `fabs`. One flush serves for a run of them.
    fn flushed_sign(&mut self, op: Op, operand: u32) -> Result<Id> {
        let single = self.scalar(operand)?;
        let node = self.graph[single];
        let is_flushed = self.operator("flush").is_some_and(|it| node.is(it));
        let single = if is_flushed { node.operands[0] } else { single };
        let changed = self.float_function(Some(op), "", &[&[single]])[0];
        Ok(self.flushed(changed))
    }

    /// `fptrunc`. Whether the result is subnormal is decided after rounding to a single's 24 bits.
    fn flushed_narrowing(&mut self, double: Id) -> Id {
        let single = self.convert(Op::Fptrunc, Ty::F32, double);
        let size = self.float_function(Some(Op::Fabs), "", &[&[double]])[0];
        let least = self.number(Ty::F64, ROUNDS_TO_NORMAL);
        let is_tiny = self.test(Compare::float(Compare::LESS), size, least);
        let bits = self.convert(Op::Bitcast, Ty::I32, single);
        let sign = self.op_by(Op::And, bits, i32::MIN.into());
        let zero = self.convert(Op::Bitcast, Ty::F32, sign);
        self.choose(is_tiny, &[zero], &[single])[0]
    }

    /// Lowers an instruction that needs the operator `flush`; gives `None` for any other.
    pub fn with_flush(&mut self, inst: &ir::Inst, operands: &[u32]) -> Result<Option<Parts>> {
        use Intrinsic::{FloatExtreme, Math};
        let first = || self.function.ty(operands[0]);
        let node = match (inst.op, inst.ty) {
            (ir::Op::Negate, TypeId::F32) => self.flushed_sign(Op::Fneg, operands[0])?,
            (ir::Op::Cast(Cast::Float), TypeId::F32) if first() == TypeId::F64 => {
                let double = self.scalar(operands[0])?;
                self.flushed_narrowing(double)
            }
            (ir::Op::Cast(Cast::Float), TypeId::F64) if first() == TypeId::F32 => {
                let single = self.scalar(operands[0])?;
                let single = self.flushed(single);
                self.convert(Op::Fpext, Ty::F64, single)
            }
            (ir::Op::Call(call), TypeId::F32) => match self.intrinsic_of(inst) {
                Some((Math(Some(Op::Fabs), _), signature))
                    if self.has_signature(inst, &operands[1..], signature) =>
                {
                    self.flushed_sign(Op::Fabs, operands[1])?
                }
                Some(intrinsic @ (FloatExtreme(_), _)) => {
                    let call = self.function.calls[call as usize];
                    let single = self.intrinsic(inst, call, intrinsic)?[0];
                    self.flushed(single)
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(smallvec![node]))
    }
}
