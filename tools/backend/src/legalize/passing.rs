//! How one value crosses a call: what carries its parts, where, and what fills their spare bits.

use super::{Lowerer, Parts, Shape, integer::Int, memory::Pointer};
use crate::error::Result;
use crate::ir::{Compare, IntExtension, Passing, Type, TypeId};
use crate::mir::graph::{Id, Op, Ty};
use crate::target::placer::{ArrayLocation, Location, Placer, Scalar};
use smallvec::{SmallVec, smallvec};

/// Values, each bound for a register.
pub type BoundValues = SmallVec<[(u16, Id); 8]>;

/// What a [`Carrier`] holds of its scalar.
#[derive(Clone, Copy, PartialEq)]
pub enum Cargo {
    /// One part.
    Part,
    /// All the parts of an `fp128`.
    Whole,
    /// Half the bits of a `double`.
    Half,
    /// The address of a copy.
    Address,
}

/// A register or a stack slot in which something crosses a call.
#[derive(Clone, Copy)]
pub struct Carrier {
    location: Location,
    shape: Shape,
    extension: IntExtension,
    cargo: Cargo,
}

pub type Carriers = SmallVec<[Carrier; 4]>;

impl Carrier {
    /// The carrier of all of a node of the type `ty`.
    pub fn whole(location: Location, ty: Ty, cargo: Cargo) -> Self {
        Self {
            location,
            shape: Shape::whole(ty),
            extension: IntExtension::Any,
            cargo,
        }
    }
}

/// The parts of each scalar of a value.
pub fn scalars(shapes: &[Shape]) -> impl Iterator<Item = &[Shape]> {
    shapes.chunk_by(|_, next| next.limbs == 0)
}

/// Adds the carriers of the scalar with these `shapes`, which goes in these `locations`.
#[inline]
fn add_carriers(
    shapes: &[Shape],
    locations: &[Location],
    extension: IntExtension,
    to: &mut Carriers,
) {
    match (shapes, locations) {
        ([_, _, ..], &[only]) => to.push(Carrier::whole(only, Ty::F128, Cargo::Whole)),
        ([_], &[low, high]) => {
            to.extend([low, high].map(|it| Carrier::whole(it, Ty::I32, Cargo::Half)))
        }
        _ => to.extend(
            shapes
                .iter()
                .zip(locations)
                .map(|(&shape, &location)| Carrier {
                    location,
                    shape,
                    extension,
                    cargo: Cargo::Part,
                }),
        ),
    }
}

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

    /// The size and the alignment of a `byval` argument.
    pub fn by_value(&self, passing: &Passing) -> Option<(u64, u32)> {
        let layout = self.module.types.layout(passing.by_value?);
        match passing.align {
            0 => Some((layout.size, layout.align as u32)),
            stated => Some((layout.size, stated)),
        }
    }

    /// Whether `scalar` is passed as a pointer to a copy, unless a float register takes it.
    pub fn is_indirect(&self, scalar: Scalar) -> bool {
        self.abi.row.wide_by_reference
            && scalar.parts as u32 * scalar.ty.bits() > 2 * self.word.bits()
    }

    /// The carrier of a pointer or a small integer, if `placer` has the next word register for it. This
    /// is the fast path of [`Self::place_argument`] and of [`Self::place_result`].
    #[inline]
    pub fn place_plain(
        &self,
        placer: &mut Placer,
        ty: TypeId,
        extension: IntExtension,
    ) -> Option<Carrier> {
        let bits = self.plain_bits(ty)?;
        let ty = Ty::holding(bits);
        Some(Carrier {
            location: placer.place_in_next_word(ty)?,
            shape: Shape {
                bits,
                ..Shape::whole(ty)
            },
            extension,
            cargo: Cargo::Part,
        })
    }

    /// Whether the caller passes memory for a result of the type `ty`.
    #[inline]
    pub fn returns_in_memory(&self, ty: TypeId) -> bool {
        let is_small = ty == TypeId::VOID || self.plain_bits(ty).is_some();
        !is_small
            && self
                .place_result(&self.shapes(ty), IntExtension::Any)
                .is_none()
    }

    /// Places an argument of the type `ty`, which has these `shapes`, and adds its carriers.
    pub fn place_argument(
        &self,
        placer: &mut Placer,
        (ty, shapes, passing): (TypeId, &[Shape], &Passing),
        to: &mut Carriers,
    ) {
        if passing.is_result {
            return to.push(Carrier::whole(
                placer.place_result_pointer(),
                self.word,
                Cargo::Part,
            ));
        } else if self.abi.row.whole_arrays && self.place_array(placer, (ty, shapes, passing), to) {
            return;
        }
        for own in scalars(shapes) {
            let scalar = own[0].scalar();
            if self.is_indirect(scalar) && placer.float_type(scalar).is_none() {
                let location = placer.place(Scalar::whole(self.word))[0];
                to.push(Carrier {
                    extension: passing.extension,
                    ..Carrier::whole(location, self.word, Cargo::Address)
                });
            } else {
                add_carriers(own, &placer.place(scalar), passing.extension, to);
            }
        }
    }

    /// [`Self::place_argument`] for an array whose scalars are alike, and stay together. Gives false
    /// for any other argument.
    fn place_array(
        &self,
        placer: &mut Placer,
        (ty, shapes, passing): (TypeId, &[Shape], &Passing),
        to: &mut Carriers,
    ) -> bool {
        let types = &self.module.types;
        let (Type::Array(..), [first, ..]) = (types.get(ty), shapes) else {
            return false;
        };
        let is_alike = |it: &[Shape]| (it[0].scalar(), it[0].bits) == (first.scalar(), first.bits);
        if !scalars(shapes).all(is_alike) {
            return false;
        }
        let members = scalars(shapes).count();
        let locations = match placer.place_array(first.scalar(), members) {
            ArrayLocation::Scattered => return false,
            ArrayLocation::Registers(locations) => locations,
            ArrayLocation::Stack => {
                let layout = types.layout(ty);
                let align = match passing.stack_align {
                    0 => layout.align as u32,
                    stated => stated.into(),
                };
                let align = align.min(self.abi.stack_align).max(self.word_bytes());
                let start = placer.place_bytes(layout.size, align);
                shapes
                    .iter()
                    .map(|it| Location::Packed(start + it.offset))
                    .collect()
            }
        };
        for (own, locations) in scalars(shapes).zip(locations.chunks(locations.len() / members)) {
            add_carriers(own, locations, IntExtension::Any, to);
        }
        true
    }

    /// The carriers of a result with these `shapes`; `None` if the caller passes memory for it.
    pub fn place_result(&self, shapes: &[Shape], extension: IntExtension) -> Option<Carriers> {
        let (mut placer, mut carriers) = (self.abi.place_results(), Carriers::new());
        for own in scalars(shapes) {
            add_carriers(
                own,
                &placer.place(own[0].scalar()),
                extension,
                &mut carriers,
            );
        }
        let fits = placer.stack == 0 && carriers.len() <= self.abi.row.result_parts as usize;
        fits.then_some(carriers)
    }

    /// Gives the `parts` of a value with these `shapes` to its `carriers`. What is bound for registers
    /// joins `registers`. Says whether a carrier points into the frame.
    pub fn send(
        &mut self,
        (shapes, mut parts): (&[Shape], &[Id]),
        mut carriers: &[Carrier],
        registers: &mut BoundValues,
    ) -> Result<bool> {
        let mut is_copied = false;
        for shapes in scalars(shapes) {
            let (own, made): (_, Parts);
            (own, parts) = parts.split_at(shapes.len());
            let loads = match carriers[0].cargo {
                Cargo::Part => own,
                cargo => {
                    is_copied |= cargo == Cargo::Address;
                    made = match cargo {
                        Cargo::Whole => self.through_memory(own, Ty::F128),
                        Cargo::Half => self.float_as_int(own).parts,
                        _ => smallvec![self.copy_in_frame(shapes, own, carriers[0].extension)?],
                    };
                    &made
                }
            };
            for (&load, carrier) in loads.iter().zip(carriers) {
                self.pass(load, carrier, registers);
            }
            carriers = &carriers[loads.len()..];
        }
        Ok(is_copied)
    }

    /// The address of a new copy of a wide scalar.
    fn copy_in_frame(
        &mut self,
        shapes: &[Shape],
        parts: &[Id],
        extension: IntExtension,
    ) -> Result<Id> {
        let bytes = self.limb_bytes();
        let copy = self.reserve(u64::from(bytes) * parts.len() as u64, self.abi.stack_align)?;
        for (shape, &part) in shapes.iter().zip(parts) {
            let at = Pointer::new(copy, bytes).plus(shape.offset - shapes[0].offset);
            let part = match extension {
                IntExtension::Any => part,
                _ => self.extend_within(part, shape.bits, extension == IntExtension::Sign),
            };
            self.store_aligned(at, part, bytes);
        }
        Ok(copy)
    }

    /// Stores `value` in the stack slot of `carrier`, or adds it to the values that are bound for
    /// `registers`.
    #[inline]
    pub fn pass(&mut self, value: Id, carrier: &Carrier, registers: &mut BoundValues) {
        let (offset, value, bytes) = match carrier.location {
            Location::Register(register, ty) => {
                return registers.push((register, self.widen(value, carrier, ty)));
            }
            Location::Stack(offset, ty) => (offset, self.widen(value, carrier, ty), ty.bits() / 8),
            Location::Packed(offset) => (offset, value, carrier.shape.bytes()),
        };
        let at = self.outgoing().plus(offset);
        self.store_part(at, value, bytes);
    }

    /// Extends or casts `value` to the type `to` that it has in `carrier`.
    fn widen(&mut self, value: Id, carrier: &Carrier, to: Ty) -> Id {
        let Carrier {
            shape, extension, ..
        } = *carrier;
        if to.is_float() && shape.float_bits == 16 {
            let is_boxed = self.abi.row.nan_boxed_halves;
            let filled = self.op_by(Op::Or, value, if is_boxed { -1 << 16 } else { 0 });
            return self.convert(Op::Bitcast, to, filled);
        } else if to.is_float() {
            return value;
        }
        let value = self.convert(Op::Bitcast, Ty::holding(shape.ty.bits()), value);
        let stated = extension != IntExtension::Any || shape.bits == 1;
        let bits = if stated { shape.bits } else { shape.ty.bits() };
        let signed = extension == IntExtension::Sign || !stated && self.abi.row.sign_extended_words;
        let value = self.extend_within(value, bits, signed);
        self.convert(if signed { Op::Sext } else { Op::Zext }, to, value)
    }

    /// What each of `carriers` has brought. All the registers are read at once.
    pub fn receive(&mut self, carriers: &[Carrier]) -> Parts {
        let mut loads = Parts::new();
        for &Carrier {
            location,
            shape,
            extension,
            ..
        } in carriers
        {
            let Location::Register(register, mut ty) = location else {
                loads.push(Id::default());
                continue;
            };
            // An extended value is already as a 32-bit register holds it.
            let extended = extension == IntExtension::Sign && self.abi.row.sign_extended_words
                || extension == IntExtension::Zero && shape.bits < 32;
            if extended && matches!(shape.ty, Ty::I1 | Ty::I32) && self.abi.share_home(Ty::I32, ty)
            {
                ty = Ty::I32;
            }
            let load = self.node_with(Op::Received, ty, &[], register.into());
            let spare = ty.bits() - shape.bits;
            if extension != IntExtension::Any && !ty.is_float() {
                self.knowing_extended(load, spare, extension == IntExtension::Sign);
            }
            loads.push(load);
        }
        for (
            load,
            &Carrier {
                location, shape, ..
            },
        ) in loads.iter_mut().zip(carriers)
        {
            *load = match location {
                Location::Packed(offset) => {
                    let at = self.incoming().plus(offset);
                    self.load_part(shape.ty, at, shape.bytes(), false)
                }
                Location::Stack(offset, _) => {
                    let at = self.incoming().plus(offset);
                    let is_bit = shape.ty == Ty::I1;
                    let ty = if is_bit { Ty::I32 } else { shape.ty };
                    let value = self.load_aligned(ty, at, ty.bits() / 8, false);
                    self.convert(Op::Trunc, shape.ty, value)
                }
                _ if self.ty(*load).is_float() => self.convert(Op::Bitcast, shape.ty, *load),
                _ if shape.ty == Ty::I1 && self.zeros(*load) == 31 => {
                    self.test_by(Compare::NE, *load, 0)
                }
                _ => {
                    let integer = self.convert(Op::Trunc, Ty::holding(shape.ty.bits()), *load);
                    self.convert(Op::Bitcast, shape.ty, integer)
                }
            };
        }
        loads
    }

    /// The parts of a value with these `shapes`, from the next of the carriers and of what each has
    /// [brought](Self::receive).
    pub fn gather<'c>(
        &mut self,
        shapes: &[Shape],
        received: &mut impl Iterator<Item = (&'c Carrier, Id)>,
    ) -> Parts {
        let mut parts = Parts::new();
        while parts.len() < shapes.len()
            && let Some((carrier, load)) = received.next()
        {
            match carrier.cargo {
                Cargo::Part => parts.push(load),
                Cargo::Whole => parts.extend(self.through_memory(&[load], self.limb)),
                Cargo::Half => {
                    let halves = [load].into_iter().chain(received.next().map(|it| it.1));
                    parts.extend(self.int_as_float(&Int::of(64, halves)));
                }
                Cargo::Address => {
                    let bytes = self.limb_bytes();
                    for limb in 0..i64::from(shapes[parts.len()].limbs) {
                        let at = Pointer::new(load, bytes).plus(limb * i64::from(bytes));
                        parts.push(self.load_aligned(self.limb, at, bytes, false));
                    }
                }
            }
        }
        parts
    }
}
