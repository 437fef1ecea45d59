//! Generic pointers whose memory is known. Each is an operator around an address within that
//! memory, which has 32 bits for shared and local memory. Arithmetic goes on inside it.
//!
//! A pointer of any other address space is just that address, as a number of 64 bits.

use super::Builder;
use crate::prepare::Storage;
use crate::vocabulary::Space;
use isagen_backend::error::Result;
use isagen_backend::ir::{self, GlobalId, TypeId};
use isagen_backend::legalize::Pointer;
use isagen_backend::mir::graph::{Id, Motion, Op, Ty};

impl Builder<'_, '_, '_> {
    /// The generic pointer to the address `inner` of the memory `space`.
    pub fn pointer_into(&mut self, space: Space, inner: Id) -> Id {
        match self.kernel.vocabulary.pointer(space) {
            Some(operator) => self.apply(operator, (self.word, Motion::Free), &[inner]),
            None => inner,
        }
    }

    /// The memory that a generic pointer leads into, and the address within that memory.
    pub fn opened(&self, pointer: Id) -> (Space, Id) {
        let node = &self.graph[pointer];
        match self.kernel.vocabulary.space(node) {
            Space::Any => (Space::Any, pointer),
            space => (space, node.operands[0]),
        }
    }

    /// The address within `space` of a generic pointer that leads there.
    pub fn address_within(&mut self, space: Space, pointer: Id) -> Id {
        match self.opened(pointer) {
            (own, inner) if own == space => inner,
            _ => self.narrowed(space, pointer),
        }
    }

    /// `pointer`, cut to the width of an address within `space`.
    fn narrowed(&mut self, space: Space, pointer: Id) -> Id {
        let ty = space.address(self.word);
        self.convert(Op::Trunc, ty, pointer)
    }

    /// Two pointers as addresses within a memory that holds both.
    pub fn within_one_space(&mut self, values: &[u32]) -> Result<(Space, [Id; 2])> {
        let pointers = [self.scalar(values[0])?, self.scalar(values[1])?];
        let [a, b] = pointers.map(|it| self.opened(it));
        Ok(match a.0 == b.0 {
            true => (a.0, [a.1, b.1]),
            false => (Space::Any, pointers),
        })
    }

    /// `addrspacecast`.
    pub fn change_space(&mut self, pointer: Id, from: TypeId, to: TypeId) -> Id {
        let [from, to] = [from, to].map(|ty| self.kernel.vocabulary.typed(&self.module.types, ty));
        let address = self.narrowed(from, pointer);
        let generic = self.pointer_into(from, address);
        let address = match (to, self.opened(generic)) {
            (Space::Any, _) => generic,
            (_, (own, inner)) if own == to => inner,
            (Space::Shared | Space::Local, _) => {
                let zero = self.number(Ty::I32, 0);
                let window = self.pointer_into(to, zero);
                let [low, start] = [generic, window].map(|it| self.convert(Op::Trunc, Ty::I32, it));
                self.op(Op::Sub, low, start)
            }
            _ => generic,
        };
        self.out.convert(Op::Zext, self.out.word, address)
    }

    /// The address operand of a load or a store.
    pub fn kernel_address(&mut self, at: Pointer) -> Id {
        let (space, base) = self.opened(at.base);
        let inner = self.near_address(Pointer { base, ..at });
        let pointer = self.pointer_into(space, inner);
        if at.exact && matches!(space, Space::Global | Space::Any) {
            return self.declared("volatile", (self.word, Motion::Free), &[pointer]);
        }
        pointer
    }

    /// The address of a variable, in its own address space.
    pub fn kernel_global(&mut self, id: GlobalId, addend: i64) -> Id {
        let (space, base, offset) = match self.kernel.facts.storage[id as usize] {
            Storage::Shared(offset) => (Space::Shared, self.kernel.shared_base.get(), offset),
            Storage::Global(slot) => {
                let slot = self.number(Ty::I32, slot.into());
                let base = self.declared("variable", (self.word, Motion::Free), &[slot]);
                (Space::Global, base, 0)
            }
            _ => {
                let name = self.module.globals[id as usize].name.escape_ascii();
                self.refuse(format!(
                    "`@{name}`, which is not a variable that the module defines,"
                ));
                return self.out.number(self.out.word, 0);
            }
        };
        let inner = self.op_by(Op::Add, base, addend.wrapping_add(offset.into()));
        match self.module.globals[id as usize].space {
            0 => self.pointer_into(space, inner),
            _ => self.out.convert(Op::Zext, self.out.word, inner),
        }
    }

    /// `getelementptr`, with the constant last, where an access can take it.
    pub fn kernel_offset(
        &mut self,
        inst: &ir::Inst,
        operands: &[u32],
        mut offset: i64,
    ) -> Result<Id> {
        let pointer = self.scalar(operands[0])?;
        let (space, mut address) = self.opened(pointer);
        if let Some((inner, step)) = self.as_displaced(address) {
            (address, offset) = (inner, offset.wrapping_add(step));
        }
        for &(index, stride) in self.function.terms_of(operands) {
            let index = self.integer(index)?;
            let mut index = self.out.resize_to(&index, self.out.ty(address), true);
            // A multiply-add extends its factor for nothing, so each has an extension of its own.
            let node = self.graph[index];
            if matches!(node.op, Op::Sext | Op::Zext) {
                index = self.push(node);
            }
            let scaled = self.op_by(Op::Mul, index, stride);
            address = self.op(Op::Add, address, scaled);
        }
        let address = self.op_by(Op::Add, address, offset);
        self.node_mut(address).steps |= self.slots[inst.result as usize].steps;
        Ok(self.pointer_into(space, address))
    }
}
