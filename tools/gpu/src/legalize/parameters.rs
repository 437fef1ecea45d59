//! A kernel's parameters, which lie in constant memory.

use super::Builder;
use crate::vocabulary::Space;
use isagen_backend::error::Result;
use isagen_backend::ir::{self, TypeId, ValueId};
use isagen_backend::legalize::{Parts, Pointer, Shape};
use isagen_backend::mir::graph::{Id, Motion, Op, Ty};
use smallvec::smallvec;

impl Builder<'_, '_, '_> {
    /// An aligned value of type `ty` at the address `at` of constant memory.
    fn constant_word(&mut self, ty: Ty, at: u32) -> Id {
        let at = self.number(Ty::I32, at.into());
        let name = format!("constant.{}", ty.name());
        self.declared(&name, (ty, Motion::Free), &[at])
    }

    /// The `bytes` bytes at the address `at` of constant memory, from the words that hold them.
    fn constant_part(&mut self, ty: Ty, bytes: u32, at: u32) -> Id {
        if bytes == ty.bits() / 8 && at.is_multiple_of(bytes) {
            return self.constant_word(ty, at);
        }
        let integer = Ty::holding(ty.bits().max(2));
        let mut value = self.number(integer, 0);
        for word in (at & !3..at + bytes).step_by(4) {
            let piece = self.constant_word(Ty::I32, word);
            let piece = self.convert(Op::Zext, integer, piece);
            let shift = if word < at { Op::Lshr } else { Op::Shl };
            let piece = self.op_by(shift, piece, (8 * word.abs_diff(at)).into());
            value = self.op(Op::Or, value, piece);
        }
        let cast = if ty == Ty::I1 { Op::Trunc } else { Op::Bitcast };
        self.convert(cast, ty, value)
    }

    /// A value of type `ty` at the address `at` of constant memory. Its spare bits can be anything.
    fn constant_value(&mut self, ty: TypeId, at: u32) -> Parts {
        let shapes = self.shapes(ty);
        let part = |it: &Shape| self.constant_part(it.ty, it.bytes(), at + it.offset as u32);
        shapes.iter().map(part).collect()
    }

    /// Whether a `byval` parameter of `size` bytes is only loaded from, at known offsets. If so,
    /// notes the constant address of each pointer into the parameter.
    fn only_loaded(&mut self, parameter: ValueId, (start, size): (u32, u64)) -> bool {
        let function = self.function;
        let mut found = vec![(parameter, 0)];
        // How many uses of the pointers in `found` are not known to be such loads.
        let mut open = function.values[parameter as usize].uses;
        for inst in self.flow.insts(function) {
            let operands = function.operands_of(inst);
            let offset = || found.iter().find(|it| it.0 == operands[0]).map(|it| it.1);
            match inst.op {
                ir::Op::Offset(step) if operands[1] == operands[2] => {
                    let Some(offset) = offset() else { continue };
                    found.push((inst.result, u64::wrapping_add_signed(offset, step)));
                    open = open + function.values[inst.result as usize].uses - 1;
                }
                ir::Op::Load(_) => {
                    let bytes = self.module.types.layout(inst.ty).size;
                    open -= u32::from(offset().is_some_and(|it| it.saturating_add(bytes) <= size));
                }
                _ => {}
            }
        }
        if open == 0 {
            let address = |(value, offset)| (value, start.wrapping_add(offset as u32));
            let mut known = self.kernel.in_parameters.borrow_mut();
            known.extend(found.into_iter().map(address));
        }
        open == 0
    }

    /// A load straight from a `byval` parameter.
    pub fn load_parameter(&mut self, inst: &ir::Inst, pointer: ValueId) -> Result<Option<Parts>> {
        let at = self.kernel.in_parameters.borrow().get(&pointer).copied();
        Ok(at.map(|at| self.constant_value(inst.ty, at)))
    }

    /// Defines the parameters, which lie at `addresses` in constant memory.
    pub fn kernel_parameters(&mut self, addresses: &[u32]) -> Result<()> {
        let stack = self.abi.stack_pointer.into();
        self.base = self.node_with(Op::Register, Ty::I32, &[], stack);
        let shared_base = self.declared("shared_base", (Ty::I32, Motion::Pure), &[]);
        self.kernel.shared_base.set(shared_base);
        let function = self.function;
        for ((passing, &at), value) in function.params.iter().zip(addresses).zip(0..) {
            let Some(layout) = passing.by_value.map(|ty| self.module.types.layout(ty)) else {
                let mut parts = self.constant_value(function.ty(value), at);
                if function.ty(value) == TypeId::PTR {
                    parts[0] = self.pointer_into(Space::Global, parts[0]);
                }
                self.define(value, parts);
                continue;
            };
            if self.only_loaded(value, (at, layout.size)) {
                self.out.define(value, smallvec![self.out.base]);
                continue;
            }
            let align = passing.align.max(layout.align as u32).max(4);
            let copy = self.reserve(layout.size.next_multiple_of(4), align)?;
            for offset in (0..layout.size as u32).step_by(4) {
                let bytes = (layout.size as u32 - offset).min(4);
                let word = self.constant_part(Ty::I32, bytes, at + offset);
                self.store_aligned(Pointer::new(copy, align).plus(offset.into()), word, 4);
            }
            self.define(value, smallvec![copy]);
        }
        Ok(())
    }
}
