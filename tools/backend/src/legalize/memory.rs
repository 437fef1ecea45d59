//! Loads, stores, addresses and the function's own stack.

use super::{Lowerer, Parts, integer::Int};
use crate::error::Result;
use crate::ir::{Access, Compare, TypeId};
use crate::mir::graph::{Id, Motion, Node, Op, Ty};
use smallvec::smallvec;

/// The largest frame.
const MAX_FRAME: i64 = 1 << 30;

/// An address, and what is known of its alignment.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub base: Id,
    pub offset: i64,
    pub align: u32,
    /// Whether each access through the pointer is volatile or atomic.
    pub exact: bool,
}

impl Pointer {
    pub fn new(base: Id, align: u32) -> Self {
        Self {
            base,
            offset: 0,
            align: align.max(1),
            exact: false,
        }
    }

    pub fn plus(self, bytes: i64) -> Self {
        let align = 1 << (i64::from(self.align) | bytes).trailing_zeros();
        Self {
            offset: self.offset + bytes,
            align,
            ..self
        }
    }

    /// This pointer, for volatile or atomic accesses if `exact` is set.
    pub fn exact_if(self, exact: bool) -> Self {
        Self { exact, ..self }
    }
}

/// The offsets and sizes of aligned accesses that cover `bytes` bytes, whose start has this alignment.
/// None is larger than `most`.
pub fn pieces(align: u32, bytes: u64, most: u32) -> impl Iterator<Item = (i64, u32)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let left = (bytes - done).min(align.min(most).into());
        let size = 1 << left.checked_ilog2()?;
        done += u64::from(size);
        Some((done as i64 - i64::from(size), size))
    })
}

impl Lowerer<'_, '_> {
    /// The address as a tree of its own, so that the selector can fold it into the access.
    pub fn address(&mut self, at: Pointer) -> Id {
        match self.custom {
            Some(custom) => custom.access_address(self, at),
            None => self.near_address(at),
        }
    }

    /// The base and the constant of a node that adds them, unless the node steps a loop's variable.
    #[inline]
    pub fn as_displaced(&self, address: Id) -> Option<(Id, i64)> {
        let node = Some(&self.graph[address]).filter(|it| it.op == Op::Add && !it.steps)?;
        Some((node.operands[0], self.known(node.operands[1])?))
    }

    /// [`Self::address`] on a CPU. Constants that were added to the base join the offset, while that
    /// stays small enough for an access to take.
    pub fn near_address(&mut self, at: Pointer) -> Id {
        let (mut base, mut offset) = (at.base, at.offset);
        for _ in 0..3 {
            let Some((inner, step)) = self.as_displaced(base) else {
                break;
            };
            match step.checked_add(offset) {
                Some(sum) if sum.unsigned_abs() < self.abi.near => (base, offset) = (inner, sum),
                _ => break,
            }
        }
        self.op_by(Op::Add, base, offset)
    }

    /// The size of the largest access that may be made at an address with this alignment.
    pub fn widest_access(&self, align: u32) -> u32 {
        if self.takes_unaligned {
            align.max(16)
        } else {
            align
        }
    }

    /// The address of an access of `bytes` bytes. A relocation in the access may count on alignment,
    /// so the address of a symbol that lacks it is computed apart.
    fn access_address(&mut self, at: Pointer, bytes: u32) -> Id {
        let address = self.address(at);
        let node = self.graph[address];
        if !self.takes_unaligned || !matches!(node.op, Op::Absolute | Op::Pcrel) {
            return address;
        }
        // C lets a pointer into a packed record claim more alignment than the variable has.
        let symbol = self.graph[node.operands[0]];
        let global = self.module.globals.get(symbol.symbol().0 as usize);
        let stated = global.map(|it| it.align).filter(|&it| it > 0);
        let bits = stated.unwrap_or(at.align.into()) | symbol.value as u64;
        match bits.is_multiple_of(bytes.into()) {
            true => address,
            false => self.push(node.with_motion(Motion::Pinned)),
        }
    }

    /// One load of `bytes` bytes, which is aligned as far as the target needs.
    pub fn load_aligned(&mut self, ty: Ty, at: Pointer, bytes: u32, signed: bool) -> Id {
        if bytes == 4 && ty == Ty::I64 {
            let word = self.load_aligned(Ty::I32, at, bytes, false);
            return self.convert(if signed { Op::Sext } else { Op::Zext }, ty, word);
        }
        let op = match (bytes, signed) {
            (1, false) => Op::LoadU8,
            (1, true) => Op::LoadS8,
            (2, false) => Op::LoadU16,
            (2, true) => Op::LoadS16,
            _ => Op::Load,
        };
        let address = self.access_address(at, bytes);
        let motion = match (at.exact, self.abi.tables.early_loads) {
            (true, _) => Motion::Effect,
            (_, true) => Motion::Pinned,
            _ => Motion::Read,
        };
        let id = self.push(Node::new(op, ty, &[address]).with_motion(motion));
        self.knowing_extended(id, ty.bits() - bytes * 8, signed)
    }

    pub fn store_aligned(&mut self, at: Pointer, mut value: Id, bytes: u32) {
        if bytes == 4 && self.ty(value) == Ty::I64 {
            value = self.convert(Op::Trunc, Ty::I32, value);
        }
        let op = [Op::Store8, Op::Store16, Op::Store][bytes.ilog2().min(2) as usize];
        let address = self.access_address(at, bytes);
        let store = Node::new(op, Ty::Void, &[address, value]).with_from(self.ty(value));
        let exact = at.exact;
        self.push(Node { exact, ..store });
    }

    pub fn load_word(&mut self, at: Pointer) -> Id {
        self.load_aligned(self.word, at, self.word_bytes(), false)
    }

    /// A load of a word that is never dropped, shared or moved.
    pub fn load_word_exactly(&mut self, address: Id) -> Id {
        self.load_word(Pointer::new(address, self.word_bytes()).exact_if(true))
    }

    pub fn store_word(&mut self, at: Pointer, value: Id) {
        self.store_aligned(at, value, self.word_bytes());
    }

    pub fn word_bytes(&self) -> u32 {
        self.word.bits() / 8
    }

    /// Loads `bytes` bytes into a node of the type `ty`, in pieces if they are not aligned.
    pub fn load_part(&mut self, ty: Ty, at: Pointer, bytes: u32, signed: bool) -> Id {
        if ty == Ty::I1 {
            let byte = self.load_aligned(Ty::I32, at, 1, false);
            return self.test_by(Compare::NE, byte, 0);
        } else if bytes.is_power_of_two() && self.widest_access(at.align) >= bytes {
            return self.load_aligned(ty, at, bytes, signed);
        } else if self.is_wide(ty.bits()) {
            let halves = [0, 4].map(|offset| self.load_part(Ty::I32, at.plus(offset), 4, false));
            return self.int_as_float(&Int::of(64, halves))[0];
        }
        let integer = Ty::holding(ty.bits());
        let mut value = self.number(integer, 0);
        for (offset, size) in pieces(
            self.widest_access(at.align),
            bytes.into(),
            self.limb_bytes(),
        ) {
            let piece = self.load_aligned(Ty::holding(size * 8), at.plus(offset), size, false);
            let piece = self.convert(Op::Zext, integer, piece);
            let piece = self.op_by(Op::Shl, piece, offset * 8);
            value = self.op(Op::Or, value, piece);
        }
        self.convert(Op::Bitcast, ty, value)
    }

    pub fn store_part(&mut self, at: Pointer, mut value: Id, bytes: u32) {
        if self.ty(value) == Ty::I1 {
            value = self.convert(Op::Zext, Ty::I32, value);
        }
        if bytes.is_power_of_two() && self.widest_access(at.align) >= bytes {
            return self.store_aligned(at, value, bytes);
        } else if self.is_wide(self.ty(value).bits()) {
            let halves = self.float_as_int(&[value]).parts.into_iter().zip([0, 4]);
            return halves.for_each(|(half, offset)| self.store_part(at.plus(offset), half, 4));
        }
        let value = self.convert(Op::Bitcast, Ty::holding(self.ty(value).bits()), value);
        for (offset, size) in pieces(
            self.widest_access(at.align),
            bytes.into(),
            self.limb_bytes(),
        ) {
            let piece = self.op_by(Op::Lshr, value, offset * 8);
            self.store_aligned(at.plus(offset), piece, size);
        }
    }

    /// The bits of `parts` as nodes of the type `to`, where no register holds an integer of as many
    /// bits.
    pub fn through_memory(&mut self, parts: &[Id], to: Ty) -> Parts {
        let [stored, loaded] = [self.ty(parts[0]), to].map(|it| it.bits() / 8);
        let room = if self.abi.holds(Ty::F128) { 16 } else { 8 };
        let slot = self.transit.map_or_else(
            || self.reserve(room.into(), room.min(self.abi.stack_align)),
            Ok,
        );
        let slot = slot.unwrap_or_else(|fault| {
            self.refused.get_or_insert(fault);
            self.base
        });
        let slot = Pointer::new(*self.transit.insert(slot), room);
        for (&part, index) in parts.iter().zip(0..) {
            self.store_aligned(slot.plus((index * stored).into()), part, stored);
        }
        let offsets = (0..stored * parts.len() as u32).step_by(loaded as usize);
        offsets
            .map(|it| self.load_aligned(to, slot.plus(it.into()), loaded, false))
            .collect()
    }

    pub fn fence_if(&mut self, needed: bool) {
        if needed {
            self.node(Op::Fence, Ty::Void, &[]);
        }
    }

    /// An ordinary access to a value of the type `ty`, at the type's own alignment.
    pub fn natural_access(&self, ty: TypeId) -> Access {
        Access::plain(self.module.types.layout(ty).align as u32)
    }

    /// Loads a value of any type. `signed` says how a narrow integer is best extended.
    pub fn load(&mut self, ty: TypeId, address: Id, access: Access, signed: bool) -> Parts {
        let at = Pointer::new(address, access.align).exact_if(access.exact);
        self.fence_if(!access.order.is_relaxed());
        let mut parts = Parts::new();
        for shape in self.shapes(ty) {
            parts.push(self.load_part(shape.ty, at.plus(shape.offset), shape.bytes(), signed));
        }
        self.fence_if(!access.order.is_relaxed());
        parts
    }

    pub fn store(&mut self, ty: TypeId, parts: &[Id], address: Id, access: Access) {
        let at = Pointer::new(address, access.align).exact_if(access.exact);
        self.fence_if(!access.order.is_relaxed());
        for (shape, &part) in self.shapes(ty).into_iter().zip(parts) {
            let part = match shape.bits % 8 {
                0 => part,
                _ => self.extend_within(part, shape.bits, false),
            };
            self.store_part(at.plus(shape.offset), part, shape.bytes());
        }
        self.fence_if(!access.order.is_relaxed());
    }

    /// `getelementptr`.
    pub fn offset(&mut self, operands: &[u32], mut offset: i64) -> Result<Id> {
        let mut address = self.scalar(operands[0])?;
        if self.graph[address].motion == Motion::Free {
            address = self.op_by(Op::Add, address, std::mem::take(&mut offset));
        }
        for &(index, stride) in self.function.terms_of(operands) {
            let index = match self.plain_bits(self.function.ty(index)) == Some(self.word.bits()) {
                true => self.scalar(index)?,
                false => {
                    let index = self.integer(index)?;
                    self.resize_to(&index, self.word, true)
                }
            };
            let scaled = self.op_by(Op::Mul, index, stride);
            address = self.op(Op::Add, address, scaled);
        }
        Ok(self.op_by(Op::Add, address, offset))
    }

    /// A word in a physical register that does not change within the function's body.
    pub fn register(&mut self, register: u16) -> Id {
        self.node_with(Op::Register, self.word, &[], register.into())
    }

    /// Sets bytes of the frame aside for the whole function.
    pub fn reserve(&mut self, bytes: u64, align: u32) -> Result<Id> {
        let granted = align.min(self.abi.stack_align);
        let offset = (self.locals as u64).next_multiple_of(granted.into()) as i64;
        self.locals =
            offset.saturating_add_unsigned(bytes.saturating_add((align - granted).into()));
        self.check_frame(self.locals)?;
        let mut address = match self.custom {
            // With no calls, no outgoing arguments lie below the locals.
            Some(_) => self.op_by(Op::Add, self.base, offset),
            None => self.local_from(self.base, offset),
        };
        if align > granted {
            address = self.round_up(address, align);
        }
        let cast = self.custom.map(|it| it.stack_pointer_cast(self, address));
        Ok(cast.unwrap_or(address))
    }

    pub fn check_frame(&self, bytes: i64) -> Result<()> {
        if bytes > MAX_FRAME {
            return Err(self.unsupported("stack frames of over 1 GiB"));
        }
        Ok(())
    }

    pub fn round_up(&mut self, value: Id, align: u32) -> Id {
        let past = self.op_by(Op::Add, value, i64::from(align) - 1);
        self.op_by(Op::And, past, -i64::from(align))
    }

    pub fn stack_pointer(&mut self) -> Id {
        let register = self.abi.stack_pointer.into();
        self.node_with(Op::GetRegister, self.word, &[], register)
    }

    pub fn set_stack_pointer(&mut self, value: Id) {
        let register = self.abi.stack_pointer.into();
        self.node_with(Op::SetRegister, Ty::Void, &[value], register);
    }

    /// Moves the stack pointer from `top` to `bottom`, and touches the stack after each step.
    fn grow_probing(&mut self, top: Id, bottom: Id, interval: i64) {
        self.repeat_until(&[top], (2.0, 0.5), |lowerer, reached| {
            lowerer.probe(reached[0]);
            let next = lowerer.op_by(Op::Sub, reached[0], interval);
            (smallvec![next], lowerer.test(Compare::ULE, next, bottom))
        });
        self.probe(bottom);
    }

    fn probe(&mut self, address: Id) {
        self.set_stack_pointer(address);
        self.load_word_exactly(address);
    }

    /// An `alloca` that moves the stack pointer.
    pub fn allocate(&mut self, ty: TypeId, count: &Int, align: u32) -> Id {
        let count = self.resize_to(count, self.word, false);
        let extra = align.saturating_sub(self.abi.stack_align);
        let bytes = self.op_by(Op::Mul, count, self.module.types.layout(ty).size as i64);
        let bytes = self.op_by(Op::Add, bytes, extra.into());
        let top = self.stack_pointer();
        let bottom = self.op(Op::Sub, top, bytes);
        let bottom = self.op_by(Op::And, bottom, -i64::from(self.abi.stack_align));
        match self.probe_interval {
            Some(interval) => self.grow_probing(top, bottom, interval),
            None => self.set_stack_pointer(bottom),
        }
        let address = self.local_from(bottom, 0);
        match extra {
            0 => address,
            _ => self.round_up(address, align),
        }
    }
}
