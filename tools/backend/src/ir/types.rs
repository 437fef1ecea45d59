//! Interned types and their layout in memory.

use rustc_hash::FxHashMap;

/// The widest integer type.
pub const MAX_BITS: u32 = 16_384;
/// How deep types and constants may nest.
pub const MAX_DEPTH: u32 = 200;
const MAX_SIZE: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TypeId(u32);

impl TypeId {
    pub const VOID: Self = Self(0);
    pub const PTR: Self = Self(1);
    pub const METADATA: Self = Self(2);
    pub const F32: Self = Self(3);
    pub const F64: Self = Self(4);
    pub const F128: Self = Self(5);
    pub const I1: Self = Self(6);
    pub const I8: Self = Self(5 + 8);
    pub const I16: Self = Self(5 + 16);
    pub const I32: Self = Self(5 + 32);
    pub const I64: Self = Self(5 + 64);
    pub const I128: Self = Self(5 + 128);
    pub const F16: Self = Self(6 + 128);
    /// `bfloat`. Its [`Type`] is that of `half`, so only the id tells them apart.
    pub const BF16: Self = Self(7 + 128);

    /// The width of an integer of at most 128 bits. Any other type gives 0, or more than 128.
    #[inline]
    pub fn small_int(self) -> u32 {
        self.0.saturating_sub(5)
    }

    /// For a 16-bit float, how many bits its fraction has.
    pub fn half_fraction(self) -> Option<u32> {
        match self {
            Self::F16 => Some(10),
            Self::BF16 => Some(7),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// A pointer into this address space.
    Ptr(u32),
    Metadata,
    Float(u32),
    Int(u32),
    Array(u64, TypeId),
    Struct {
        fields: Box<[TypeId]>,
        packed: bool,
    },
    /// A named structure with no body yet.
    Opaque,
    Function {
        result: TypeId,
        /// For a variadic function, how many parameters come before `...`.
        fixed: Option<u32>,
    },
}

/// Where a sized type's bytes lie.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The distance between array elements.
    pub size: u64,
    pub align: u64,
    /// A structure's field offsets.
    pub offsets: Box<[u64]>,
    /// How many scalars and aggregates the type holds, itself included. The count saturates.
    pub members: u64,
    depth: u32,
}

pub struct Types {
    types: Vec<Type>,
    layouts: Vec<Option<Layout>>,
    interned: FxHashMap<Type, TypeId>,
    pointer_bits: u32,
    max_align: u64,
}

impl Types {
    /// Scalars are aligned to their size, but integers to no more than `max_align`.
    pub fn new(pointer_bits: u32, max_align: u64) -> Self {
        let mut types = Self {
            types: Vec::new(),
            layouts: Vec::new(),
            interned: FxHashMap::default(),
            pointer_bits,
            max_align,
        };
        // In the order of the constants of `TypeId`.
        let fixed = [Type::Void, Type::Ptr(0), Type::Metadata].into_iter();
        let fixed = fixed.chain([32, 64, 128].map(Type::Float));
        let fixed = fixed.chain((1..=128).map(Type::Int));
        for ty in fixed.chain([16, 16].map(Type::Float)) {
            let id = types.opaque();
            types.define(id, ty);
            types.lay_out(id);
        }
        types
    }

    pub fn intern(&mut self, ty: Type) -> TypeId {
        if let Some(&id) = self.interned.get(&ty) {
            return id;
        }
        let id = self.opaque();
        self.interned.insert(ty.clone(), id);
        self.define(id, ty);
        id
    }

    pub fn int(&mut self, bits: u32) -> TypeId {
        if bits <= 128 {
            TypeId(5 + bits)
        } else {
            self.intern(Type::Int(bits))
        }
    }

    /// Raises the greatest alignment of the integers of more than 128 bits.
    pub fn align_wide_integers(&mut self, bytes: u64) {
        self.max_align = self.max_align.max(bytes);
    }

    pub fn pointer(&mut self, space: u32) -> TypeId {
        if space == 0 {
            return TypeId::PTR;
        }
        let id = self.intern(Type::Ptr(space));
        self.lay_out(id);
        id
    }

    /// The address space of a pointer; `None` for any other type.
    pub fn space(&self, id: TypeId) -> Option<u32> {
        match *self.get(id) {
            Type::Ptr(space) => Some(space),
            _ => None,
        }
    }

    pub fn opaque(&mut self) -> TypeId {
        self.types.push(Type::Opaque);
        self.layouts.push(None);
        TypeId(self.types.len() as u32 - 1)
    }

    pub fn define(&mut self, id: TypeId, ty: Type) {
        self.types[id.0 as usize] = ty;
    }

    pub fn get(&self, id: TypeId) -> &Type {
        &self.types[id.0 as usize]
    }

    /// The width of an integer, pointer or float; 0 for anything else.
    pub fn bits(&self, id: TypeId) -> u32 {
        match *self.get(id) {
            Type::Int(bits) | Type::Float(bits) => bits,
            Type::Ptr(_) => self.pointer_bits,
            _ => 0,
        }
    }

    /// `offset`, sign-extended from the width of a pointer.
    pub fn wrap_offset(&self, offset: i64) -> i64 {
        let spare = 64 - self.pointer_bits;
        offset << spare >> spare
    }

    pub fn is_int(&self, id: TypeId) -> bool {
        matches!(self.get(id), Type::Int(_))
    }

    pub fn is_float(&self, id: TypeId) -> bool {
        matches!(self.get(id), Type::Float(_))
    }

    /// The number of members in an aggregate.
    pub fn count(&self, id: TypeId) -> Option<u64> {
        match self.get(id) {
            Type::Array(count, _) => Some(*count),
            Type::Struct { fields, .. } => Some(fields.len() as u64),
            _ => None,
        }
    }

    /// The type and offset of a member of an aggregate that has been laid out.
    pub fn member(&self, id: TypeId, index: u64) -> Option<(TypeId, u64)> {
        match self.get(id) {
            &Type::Array(count, element) if index < count => {
                Some((element, index * self.layout(element).size))
            }
            Type::Struct { fields, .. } => {
                let index = usize::try_from(index).ok()?;
                Some((*fields.get(index)?, self.layout(id).offsets[index]))
            }
            _ => None,
        }
    }

    /// The members of an aggregate that has been laid out.
    pub fn members(&self, id: TypeId) -> impl Iterator<Item = (TypeId, u64)> {
        (0..).map_while(move |index| self.member(id, index))
    }

    /// The layout of a type for which [`Self::lay_out`] has succeeded.
    pub fn layout(&self, id: TypeId) -> &Layout {
        self.layouts[id.0 as usize]
            .as_ref()
            .expect("the reader lays out every type that it uses")
    }

    /// The size of a type that has been laid out; `None` for any other.
    pub fn size(&self, id: TypeId) -> Option<u64> {
        self.layouts[id.0 as usize].as_ref().map(|it| it.size)
    }

    /// Lays out a type, unless it is unsized, recursive, too deep or too large.
    pub fn lay_out(&mut self, id: TypeId) -> Option<&Layout> {
        self.lay_out_within(id, MAX_DEPTH)
    }

    fn lay_out_within(&mut self, id: TypeId, room: u32) -> Option<&Layout> {
        if self.layouts[id.0 as usize].is_none() {
            let layout = self.compute(id, room.checked_sub(1)?)?;
            let fits = layout.size <= MAX_SIZE && layout.depth <= MAX_DEPTH;
            self.layouts[id.0 as usize] = fits.then_some(layout);
        }
        self.layouts[id.0 as usize].as_ref()
    }

    fn compute(&mut self, id: TypeId, room: u32) -> Option<Layout> {
        let mut layout = Layout {
            align: 1,
            members: 1,
            ..Layout::default()
        };
        match self.get(id).clone() {
            Type::Int(bits) => {
                layout.size = bits.div_ceil(8).into();
                layout.align = layout.size.next_power_of_two().min(self.max_align);
            }
            Type::Float(_) | Type::Ptr(_) => {
                layout.size = (self.bits(id) / 8).into();
                layout.align = layout.size;
            }
            Type::Array(count, element) => {
                let element = self.lay_out_within(element, room)?;
                layout.size = element.size.checked_mul(count)?;
                layout.align = element.align;
                layout.members = element.members.saturating_mul(count).saturating_add(1);
                layout.depth = element.depth + 1;
            }
            Type::Struct { fields, packed } => {
                let mut offsets = Vec::with_capacity(fields.len());
                for field in fields {
                    let field = self.lay_out_within(field, room)?;
                    let align = if packed { 1 } else { field.align };
                    let offset = layout.size.checked_next_multiple_of(align)?;
                    offsets.push(offset);
                    layout.size = offset.checked_add(field.size)?;
                    layout.align = layout.align.max(align);
                    layout.members = layout.members.saturating_add(field.members);
                    layout.depth = layout.depth.max(field.depth + 1);
                }
                layout.offsets = offsets.into();
            }
            _ => return None,
        }
        layout.size = layout.size.checked_next_multiple_of(layout.align)?;
        Some(layout)
    }

    /// The type as a message shows it.
    pub fn show(&self, id: TypeId) -> String {
        match self.get(id) {
            Type::Void => "void".into(),
            Type::Ptr(0) => "ptr".into(),
            Type::Ptr(space) => format!("ptr addrspace({space})"),
            Type::Metadata => "metadata".into(),
            Type::Float(16) if id == TypeId::BF16 => "bfloat".into(),
            Type::Float(16) => "half".into(),
            Type::Float(32) => "float".into(),
            Type::Float(64) => "double".into(),
            Type::Float(bits) => format!("fp{bits}"),
            Type::Int(bits) => format!("i{bits}"),
            Type::Array(count, _) => format!("an array of {count}"),
            Type::Struct { fields, .. } => format!("a structure of {} fields", fields.len()),
            Type::Opaque => "an undefined or opaque structure".into(),
            Type::Function { .. } => "a function type".into(),
        }
    }
}
