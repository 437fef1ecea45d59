//! A kernel's parameters, which lie in constant memory.

use super::Builder;
use crate::vocabulary::Space;
use isagen_backend::error::Result;
use isagen_backend::ir::{self, TypeId, ValueId};
use isagen_backend::legalize::{Parts, Pointer, Shape};
use isagen_backend::mir::graph::{Id, Motion, Op, Ty};
use smallvec::smallvec;

impl Builder<'_, '_, '_> {
    fn constant_word(&mut self, ty: Ty, at: u32) -> Id {
        let at = self.number(Ty::I32, at.into());
        self.declared(
            &format!("constant.{}", ty.name()),
            (ty, Motion::Free),
            &[at],
        )
    }

    /// One part of a parameter, from the words that hold it.
    fn constant_part(&mut self, shape: &Shape, at: u32) -> Id {
        let bytes = shape.bytes();
        if bytes == shape.ty.bits() / 8 && at.is_multiple_of(bytes) {
            return self.constant_word(shape.ty, at);
        }
        let integer = Ty::holding(shape.ty.bits().max(2));
        let mut value = self.number(integer, 0);
        for word in (at & !3..at + bytes).step_by(4) {
            let piece = self.constant_word(Ty::I32, word);
            let piece = self.convert(Op::Zext, integer, piece);
            let piece = self.op_by(
                if word < at { Op::Lshr } else { Op::Shl },
                piece,
                (8 * word.abs_diff(at)).into(),
            );
            value = self.op(Op::Or, value, piece);
        }
        self.convert(
            if shape.ty == Ty::I1 {
                Op::Trunc
            } else {
                Op::Bitcast
            },
            shape.ty,
            value,
        )
    }

    /// A value of type `ty` in constant memory. Like any other, its spare bits can be anything.
    fn constant_value(&mut self, ty: TypeId, at: u32) -> Parts {
        let shapes = self.shapes(ty);
        shapes
            .iter()
            .map(|it| self.constant_part(it, at + it.offset as u32))
            .collect()
    }

    /// Notes the pointers at known offsets in a `byval` parameter, and says whether loads through
    /// those are all that is done with it.
    fn only_loaded(&mut self, parameter: ValueId, (start, size): (u32, u64)) -> bool {
        let function = self.function;
        let (mut found, mut open) = (
            vec![(parameter, 0)],
            function.values[parameter as usize].uses,
        );
        for inst in self
            .flow
            .order
            .iter()
            .flat_map(|&block| function.insts_of(block))
        {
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
        let places = found
            .into_iter()
            .map(|(value, offset)| (value, start.wrapping_add(offset as u32)));
        self.kernel
            .in_parameters
            .borrow_mut()
            .extend(places.filter(|_| open == 0));
        open == 0
    }

    /// A load straight from a `byval` parameter.
    pub fn load_parameter(&mut self, inst: &ir::Inst, pointer: ValueId) -> Result<Option<Parts>> {
        let at = self.kernel.in_parameters.borrow().get(&pointer).copied();
        Ok(at.map(|at| self.constant_value(inst.ty, at)))
    }

    pub fn kernel_parameters(&mut self, addresses: &[u32]) -> Result<()> {
        self.out.base = self.out.node_with(
            Op::Register,
            Ty::I32,
            &[],
            self.out.abi.stack_pointer.into(),
        );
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
                let word = self.constant_part(
                    &Shape {
                        bits: 8 * (layout.size as u32 - offset).min(4),
                        ..Shape::whole(Ty::I32)
                    },
                    at + offset,
                );
                self.store_aligned(Pointer::new(copy, align).plus(offset.into()), word, 4);
            }
            self.define(value, smallvec![copy]);
        }
        Ok(())
    }
}
