//! The fast path of lowering. Nearly every instruction is *plain*: its operands and its result are
//! each one integer or pointer node.

use super::{Lowerer, memory::Pointer};
use crate::error::Result;
use crate::ir::{Cast, Inst, IntExtension, Op, TypeId};
use crate::mir::graph::{Id, Ty};

impl Lowerer<'_, '_> {
    /// The width of a pointer, or of an integer of at least 2 bits and at most a limb.
    #[inline]
    pub fn plain_bits(&self, ty: TypeId) -> Option<u32> {
        let bits = if ty == TypeId::PTR {
            self.word.bits()
        } else {
            ty.small_int()
        };
        (2..=self.limb.bits()).contains(&bits).then_some(bits)
    }

    /// The node of an instruction, if it is plain.
    #[inline]
    pub fn plain(&mut self, index: u32, inst: &Inst) -> Result<Option<Id>> {
        let function = self.function;
        let operands = function.operands_of(inst);
        let source = || self.plain_bits(function.ty(*operands.first()?));
        Ok(Some(match (inst.op, self.plain_bits(inst.ty)) {
            (Op::Offset(offset), _) => self.offset(operands, offset)?,
            (Op::Load(access), Some(bits)) if !access.exact => {
                let at = Pointer::new(self.scalar(operands[0])?, access.align);
                let signed = self.slots[inst.result as usize].extension() == IntExtension::Sign;
                self.load_part(Ty::holding(bits), at, bits.div_ceil(8), signed)
            }
            (Op::Store(access), _) if !access.exact => {
                let Some(bits) = source().filter(|bits| bits % 8 == 0) else {
                    return Ok(None);
                };
                let value = self.scalar(operands[0])?;
                let at = Pointer::new(self.scalar(operands[1])?, access.align);
                self.store_part(at, value, bits / 8);
                value
            }
            (Op::Compare(compare), _) => {
                let Some(bits) = source() else {
                    return Ok(None);
                };
                let (a, b) = (self.scalar(operands[0])?, self.scalar(operands[1])?);
                self.plain_compare(compare, bits, a, b)
            }
            (Op::Binary(op), Some(bits)) => {
                let (a, b) = (self.scalar(operands[0])?, self.scalar(operands[1])?);
                self.plain_binary(op, bits, a, b)
            }
            (
                Op::Cast(cast @ (Cast::Resize | Cast::SignExtend | Cast::ExtendPositive)),
                Some(bits),
            ) => {
                let Some(from) = source() else {
                    return Ok(None);
                };
                let value = self.scalar(operands[0])?;
                let signed = self.extends_sign(cast, value, from);
                self.plain_resize(value, from, bits, signed)
            }
            (Op::Phi, Some(_)) => self.plain_phi(index),
            _ => return Ok(None),
        }))
    }
}
