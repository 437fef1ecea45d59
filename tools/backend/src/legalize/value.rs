//! The parts that stand for each value and constant of the IR.

use super::{Lowerer, Parts, integer::Int};
use crate::error::Result;
use crate::ir::{Binary, BlockId, Cast, Constant, TypeId, ValueId};
use crate::mir::graph::{Id, Ty};
use crate::target::placer::Scalar;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// The nodes that a value of the IR has become, and how it is used.
#[derive(Clone, Copy, Default)]
pub struct Lowered {
    /// The value's only node, or where its nodes start in the lowerer's `pool`.
    first: u32,
    count: u32,
    /// The block that defines the value, once the definition has been lowered.
    block: Option<BlockId>,
    /// For a phi, the variable of its first part.
    pub variable: Option<u32>,
    /// The votes of the users for sign extension, less those for zero extension; `None` if no user
    /// minds.
    pub votes: Option<i8>,
    /// Whether the value feeds a phi around a loop.
    pub steps: bool,
}

/// One register-sized part of a type: a scalar member, or a limb of a wide one.
#[derive(Clone, Copy)]
pub struct Shape {
    pub ty: Ty,
    pub bits: u32,
    /// The part's byte offset within the value in memory.
    pub offset: i64,
    /// For the first part of a scalar, how many parts that has; 0 for the others.
    pub limbs: u16,
    /// The width of the float that the part belongs to; 0 for any other scalar.
    pub float_bits: u8,
}

pub type Shapes = SmallVec<[Shape; 2]>;

impl Shape {
    pub fn whole(ty: Ty) -> Self {
        Self {
            ty,
            bits: ty.bits(),
            offset: 0,
            limbs: 1,
            float_bits: Scalar::whole(ty).float_bits as u8,
        }
    }

    /// The scalar that starts with this part.
    pub fn scalar(&self) -> Scalar {
        Scalar {
            ty: self.ty,
            parts: self.limbs.into(),
            float_bits: self.float_bits.into(),
        }
    }

    pub fn bytes(&self) -> u32 {
        self.bits.div_ceil(8)
    }
}

impl Lowerer<'_, '_> {
    /// The parts of a value of the type `ty`, in the order of their offsets.
    #[inline]
    pub fn shapes(&self, ty: TypeId) -> Shapes {
        let mut shapes = Shapes::new();
        match self.plain_bits(ty) {
            Some(bits) => shapes.push(Shape {
                bits,
                ..Shape::whole(Ty::holding(bits))
            }),
            None if ty == TypeId::VOID => {}
            None => self.add_shapes(ty, 0, &mut shapes),
        }
        shapes
    }

    fn add_shapes(&self, ty: TypeId, offset: i64, shapes: &mut Shapes) {
        let types = &self.module.types;
        let bits = types.bits(ty);
        for (member, at) in types.members(ty) {
            self.add_shapes(member, offset + at as i64, shapes);
        }
        let float_bits = if types.is_float(ty) { bits as u8 } else { 0 };
        let held = if float_bits > 16 {
            self.float_part(bits)
        } else {
            self.holding(bits)
        };
        let (limbs, step) = (bits.div_ceil(held.bits()), held.bits());
        shapes.extend((0..limbs).map(|limb| Shape {
            ty: held,
            bits: (bits - limb * step).min(step),
            offset: offset + i64::from(limb * step / 8),
            limbs: if limb == 0 { limbs as u16 } else { 0 },
            float_bits,
        }));
    }

    /// Which of an aggregate's parts belong to the member at these indices.
    pub fn member_range(&self, mut ty: TypeId, indices: &[u32]) -> Range<usize> {
        let (types, mut start) = (&self.module.types, 0);
        for &index in indices {
            let before = types.members(ty).take(index as usize);
            start += before.map(|it| self.shapes(it.0).len()).sum::<usize>();
            ty = types.member(ty, index.into()).map_or(ty, |it| it.0);
        }
        start..start + self.shapes(ty).len()
    }

    #[inline]
    pub fn define_node(&mut self, value: ValueId, node: Id) {
        let slot = &mut self.slots[value as usize];
        (slot.first, slot.count, slot.block) = (node.0, 1, Some(self.source));
    }

    pub fn define(&mut self, value: ValueId, parts: Parts) {
        if let [only] = parts[..] {
            return self.define_node(value, only);
        }
        self.define_node(value, Id(self.pool.len() as u32));
        self.slots[value as usize].count = parts.len() as u32;
        self.pool.extend(parts);
    }

    /// What the value `id` has become, if it is defined on every path to the current block.
    #[inline]
    fn defined(&self, id: ValueId) -> Option<&Lowered> {
        let slot = &self.slots[id as usize];
        let dominates = self.flow.dominates(slot.block?, self.source);
        dominates.then_some(slot)
    }

    pub fn parts(&mut self, id: ValueId) -> Result<Parts> {
        match self.defined(id) {
            Some(slot) if slot.count == 1 => return Ok(smallvec![Id(slot.first)]),
            Some(slot) => return Ok(self.pool[slot.first as usize..][..slot.count as usize].into()),
            None => {}
        }
        let value = &self.function.values[id as usize];
        match &value.constant {
            Some(constant) => self.constant(constant, value.ty),
            None => Err(self.error("an operand is not defined on every path to here")),
        }
    }

    /// The node of a value that has one part.
    #[inline]
    pub fn scalar(&mut self, value: ValueId) -> Result<Id> {
        match self.defined(value) {
            Some(slot) => Ok(Id(slot.first)),
            None => self.scalar_constant(value),
        }
    }

    fn scalar_constant(&mut self, id: ValueId) -> Result<Id> {
        let value = &self.function.values[id as usize];
        match (&value.constant, self.plain_bits(value.ty)) {
            (&Some(Constant::Int(int)), Some(bits)) => Ok(self.number(Ty::holding(bits), int)),
            _ => Ok(self.parts(id)?[0]),
        }
    }

    /// The parts of a value, with its width.
    #[inline]
    pub fn integer(&mut self, value: ValueId) -> Result<Int> {
        Ok(Int {
            bits: self.module.types.bits(self.function.ty(value)),
            parts: self.parts(value)?,
        })
    }

    fn constant(&mut self, constant: &Constant, ty: TypeId) -> Result<Parts> {
        let types = &self.module.types;
        let bits = types.bits(ty);
        Ok(match constant {
            &Constant::Int(value) => {
                let pattern = self.int(bits, value);
                self.typed(pattern, ty)
            }
            &Constant::Address(global, addend) => smallvec![self.global_address(global, addend)],
            Constant::Zero | Constant::Undefined => self.zero(ty),
            Constant::Wide(words) => self.int_of_words(bits, words).parts,
            Constant::Bytes(bytes) => bytes
                .iter()
                .map(|&it| self.number(Ty::I32, it.into()))
                .collect(),
            Constant::Aggregate(members) => {
                let mut parts = Parts::new();
                for (member, (ty, _)) in members.iter().zip(types.members(ty)) {
                    parts.extend(self.constant(member, ty)?);
                }
                parts
            }
            Constant::Binary(op, operands) => {
                let a = Int::of(bits, self.constant(&operands[0], ty)?);
                let b = Int::of(bits, self.constant(&operands[1], ty)?);
                self.arithmetic(*op, ty, &a, &b)
            }
            Constant::Cast(cast, from, value) => {
                let value = Int::of(types.bits(*from), self.constant(value, *from)?);
                self.cast(*cast, &value, *from, ty)?
            }
        })
    }

    /// The value of the type `ty` whose bits are all zero.
    pub fn zero(&mut self, ty: TypeId) -> Parts {
        let shapes = self.shapes(ty);
        let zero = |it: &Shape| match it.ty.is_float() {
            true => self.float_constant(it.ty, 0),
            false => self.number(it.ty, 0),
        };
        shapes.iter().map(zero).collect()
    }

    /// The scalar of the type `ty` that has the bits `pattern`.
    pub fn typed(&mut self, pattern: Int, ty: TypeId) -> Parts {
        match ty {
            TypeId::F32 | TypeId::F64 => self.int_as_float(&pattern),
            _ => pattern.parts,
        }
    }

    /// A binary operation on integers or floats of the type `ty`.
    pub fn arithmetic(&mut self, op: Binary, ty: TypeId, a: &Int, b: &Int) -> Parts {
        if self.module.types.is_float(ty) {
            let [a, b] = [a, b].map(|it| self.promote(ty, it.parts.clone()));
            let result = self.float_binary(op, &a, &b);
            self.demote(ty, result)
        } else {
            self.binary(op, a, b).parts
        }
    }

    /// Whether `cast` is best done by sign extension. `high` is the last node of its operand, and
    /// `bits` of that node count.
    pub fn extends_sign(&self, cast: Cast, high: Id, bits: u32) -> bool {
        let done = || self.ty(high) != Ty::I1 && self.signs(high) > self.ty(high).bits() - bits;
        cast == Cast::SignExtend || cast == Cast::ExtendPositive && done()
    }

    pub fn cast(&mut self, cast: Cast, value: &Int, from: TypeId, to: TypeId) -> Result<Parts> {
        let bits = self.module.types.bits(to);
        Ok(match cast {
            Cast::Resize | Cast::SignExtend | Cast::ExtendPositive => {
                let signed = self.extends_sign(cast, value.high(), self.high_bits(value));
                self.resize(value, bits, signed).parts
            }
            Cast::Bits if from == to => value.parts.clone(),
            Cast::Bits if self.ty(value.low()).is_float() => self.float_as_int(&value.parts).parts,
            Cast::Bits => self.typed(value.clone(), to),
            Cast::Space => match self.custom {
                Some(custom) => smallvec![custom.change_space(self, value.low(), from, to)],
                None => value.parts.clone(),
            },
            Cast::Float if bits == 16 => self.demote(to, value.parts.clone()),
            Cast::Float => {
                let value = self.promote(from, value.parts.clone());
                self.float_resize(&value, bits)
            }
            Cast::ToSigned | Cast::ToUnsigned => {
                let value = self.promote(from, value.parts.clone());
                self.float_to_int(&value, cast == Cast::ToSigned, bits)?
                    .parts
            }
            Cast::FromSigned | Cast::FromUnsigned if bits == 16 => {
                self.int_to_half(value, cast == Cast::FromSigned, to)?
            }
            Cast::FromSigned | Cast::FromUnsigned => {
                self.int_to_float(value, cast == Cast::FromSigned, bits)?
            }
        })
    }
}
