//! How one value crosses a call: its parts, their places and what fills their spare bits.

use super::{Lowerer, Parts, Shape, memory::Pointer};
use crate::ir::{Compare, IntExtension, Passing};
use crate::mir::graph::{Id, Op, Ty};
use crate::target::convention::Location;
use smallvec::SmallVec;

/// Values, each bound for a register.
pub type BoundValues = SmallVec<[(u16, Id); 8]>;

impl Lowerer<'_, '_> {
    /// The incoming arguments on the stack.
    pub fn incoming(&mut self) -> Pointer {
        self.graph.needs.frame_pointer = true;
        let base = self.register(self.abi.frame_pointer);
        let depth = self.abi.linked_bytes + self.graph.needs.variadic_bytes;
        Pointer::new(base, self.abi.stack_align).plus(depth)
    }

    /// The outgoing arguments on the stack.
    pub fn outgoing(&mut self) -> Pointer {
        Pointer::new(self.register(self.abi.stack_pointer), self.abi.stack_align)
    }

    pub fn pointer_value(&mut self, at: Pointer) -> Id {
        self.op_by(Op::Add, at.base, at.offset)
    }

    /// Extends or casts `part` to the type `to` of the register or stack slot in which it is
    /// passed.
    pub fn widen(&mut self, part: Id, shape: &Shape, extension: IntExtension, to: Ty) -> Id {
        if to.is_float() && shape.half {
            let is_boxed = self.abi.row.nan_boxed_halves;
            let filled = self.op_by(Op::Or, part, if is_boxed { -1 << 16 } else { 0 });
            return self.convert(Op::Bitcast, to, filled);
        } else if to.is_float() {
            return part;
        }
        let part = self.convert(Op::Bitcast, Ty::holding(shape.ty.bits()), part);
        let stated = extension != IntExtension::Any || shape.bits == 1;
        let bits = if stated { shape.bits } else { shape.ty.bits() };
        let signed = extension == IntExtension::Sign || !stated && self.abi.row.sign_extended_words;
        let part = self.extend_within(part, bits, signed);
        self.convert(if signed { Op::Sext } else { Op::Zext }, to, part)
    }

    /// Takes the parts of parameters or of a result from their locations. All the registers are
    /// read at once.
    pub fn receive(&mut self, from: &[(Location, Shape, IntExtension)]) -> Parts {
        let mut parts = Parts::new();
        for &(location, shape, extension) in from {
            let Location::Register(register, mut ty) = location else {
                parts.push(Id::default());
                continue;
            };
            // An extended value is already as a 32-bit register holds it.
            let extended = extension == IntExtension::Sign && self.abi.row.sign_extended_words
                || extension == IntExtension::Zero && shape.bits < 32;
            if extended && matches!(shape.ty, Ty::I1 | Ty::I32) {
                ty = Ty::I32;
            }
            let part = self.node_with(Op::Received, ty, &[], register.into());
            let spare = ty.bits() - shape.bits;
            if extension != IntExtension::Any && !ty.is_float() {
                self.knowing_extended(part, spare, extension == IntExtension::Sign);
            }
            parts.push(part);
        }
        for (part, &(location, shape, _)) in parts.iter_mut().zip(from) {
            *part = match location {
                Location::Stack(offset, _) => {
                    let at = self.incoming().plus(offset);
                    let is_bit = shape.ty == Ty::I1;
                    let ty = if is_bit { Ty::I32 } else { shape.ty };
                    let value = self.load_aligned(ty, at, ty.bits() / 8, false);
                    self.convert(Op::Trunc, shape.ty, value)
                }
                _ if self.ty(*part).is_float() => self.convert(Op::Bitcast, shape.ty, *part),
                _ if shape.ty == Ty::I1 && self.zeros(*part) == 31 => {
                    self.test_by(Compare::NE, *part, 0)
                }
                _ => {
                    let integer = self.convert(Op::Trunc, Ty::holding(shape.ty.bits()), *part);
                    self.convert(Op::Bitcast, shape.ty, integer)
                }
            };
        }
        parts
    }

    /// Where the parts of a result go; `None` if the caller passes memory for them.
    pub fn result_locations(&self, shapes: &[Shape]) -> Option<SmallVec<[Location; 2]>> {
        let mut placer = self.abi.place_results();
        let locations = SmallVec::from_iter(shapes.iter().map(|it| it.place(&mut placer, false)));
        let fits = placer.stack == 0 && shapes.len() <= self.abi.row.result_parts as usize;
        fits.then_some(locations)
    }

    /// The size and the alignment of a `byval` argument.
    pub fn by_value(&self, passing: &Passing) -> Option<(u64, u32)> {
        let layout = self.module.types.layout(passing.by_value?);
        match passing.align {
            0 => Some((layout.size, layout.align as u32)),
            stated => Some((layout.size, stated)),
        }
    }

    /// Stores an argument's `part` at the location `to`, or adds it to the values that are bound
    /// for `registers`.
    pub fn pass(
        &mut self,
        part: Id,
        (shape, extension): (&Shape, IntExtension),
        to: Location,
        registers: &mut BoundValues,
    ) {
        match to {
            Location::Register(register, ty) => {
                registers.push((register, self.widen(part, shape, extension, ty)));
            }
            Location::Stack(offset, ty) => {
                let value = self.widen(part, shape, extension, ty);
                let at = self.outgoing().plus(offset);
                self.store_aligned(at, value, ty.bits() / 8);
            }
        }
    }

    /// Whether the scalar that starts with this part is passed as a pointer to a copy.
    pub fn is_indirect(&self, first: &Shape) -> bool {
        self.abi.row.wide_by_reference && u32::from(first.limbs) * 64 > 2 * self.word.bits()
    }
}

/// The parts of each scalar of a value.
pub fn scalars(shapes: &[Shape]) -> impl Iterator<Item = &[Shape]> {
    shapes.chunk_by(|_, next| next.limbs == 0)
}
