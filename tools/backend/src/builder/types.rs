//! The types of values and of functions, and the options of comparisons and of memory accesses.

use crate::ir::{Compare, IntExtension, Passing, TypeId};
use smallvec::SmallVec;

/// The type of a value. An integer has no sign; operations do. Messages use LLVM's names, in which
/// `F32` is `float` and `F64` is `double`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// The result of a comparison. In memory it takes a byte.
    I1,
    /// An 8-bit integer.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 128-bit integer.
    I128,
    /// An IEEE 754 float of 32 bits.
    F32,
    /// An IEEE 754 float of 64 bits.
    F64,
    /// An address, as wide as the target's.
    Ptr,
}

impl Type {
    #[inline]
    pub(super) fn id(self) -> TypeId {
        match self {
            Self::I1 => TypeId::I1,
            Self::I8 => TypeId::I8,
            Self::I16 => TypeId::I16,
            Self::I32 => TypeId::I32,
            Self::I64 => TypeId::I64,
            Self::I128 => TypeId::I128,
            Self::F32 => TypeId::F32,
            Self::F64 => TypeId::F64,
            Self::Ptr => TypeId::PTR,
        }
    }
}

/// How a value of the type `ty` crosses a call. An `i1` goes as C's `bool` does.
#[inline]
pub(super) fn passing(ty: TypeId) -> Passing {
    let extension = match ty {
        TypeId::I1 => IntExtension::Zero,
        _ => IntExtension::Any,
    };
    Passing {
        extension,
        ..Passing::default()
    }
}

/// The parameters and the result of a function with the target's C calling convention.
///
/// None of them may be `I8` or `I16`, since a convention extends those by a sign that the types do
/// not have. Pass an `I32` that is extended as the C type would be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub(super) parameters: SmallVec<[Type; 16]>,
    pub(super) result: Option<Type>,
    pub(super) variadic: bool,
}

impl Signature {
    /// A signature with these parameters, and this result if there is one.
    pub fn new(parameters: &[Type], result: impl Into<Option<Type>>) -> Self {
        Self {
            parameters: SmallVec::from_slice(parameters),
            result: result.into(),
            variadic: false,
        }
    }

    /// This signature with `...` after its parameters. Such a function can be called, but not built.
    pub fn variadic(self) -> Self {
        Self {
            variadic: true,
            ..self
        }
    }

    pub(super) fn result_id(&self) -> TypeId {
        self.result.map_or(TypeId::VOID, Type::id)
    }

    /// Checks that no parameter or result is one whose extension is unknown.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let mut types = self.parameters.iter().chain(&self.result);
        types.try_for_each(|ty| check_passable(ty.id()))
    }
}

/// Checks that a value of the type `ty` can cross a call.
pub(super) fn check_passable(ty: TypeId) -> Result<(), &'static str> {
    match ty {
        TypeId::I8 | TypeId::I16 => Err("an i8 or i16 cannot cross a call; extend it to i32"),
        _ => Ok(()),
    }
}

/// What a comparison asks of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Condition {
    /// Integers or pointers are equal.
    Eq,
    /// Integers or pointers differ.
    Ne,
    /// Signed `<`.
    Slt,
    /// Signed `<=`.
    Sle,
    /// Signed `>`.
    Sgt,
    /// Signed `>=`.
    Sge,
    /// Unsigned `<`.
    Ult,
    /// Unsigned `<=`.
    Ule,
    /// Unsigned `>`.
    Ugt,
    /// Unsigned `>=`.
    Uge,
    /// Floats are equal, and so neither is a NaN.
    Feq,
    /// Floats differ, or one is a NaN.
    Fne,
    /// `<` on floats, of which neither is a NaN.
    Flt,
    /// `<=` on floats, of which neither is a NaN.
    Fle,
    /// `>` on floats, of which neither is a NaN.
    Fgt,
    /// `>=` on floats, of which neither is a NaN.
    Fge,
    /// One of two floats is a NaN.
    Unordered,
}

impl Condition {
    #[inline]
    pub(super) fn compare(self) -> Compare {
        const EQUAL: u8 = Compare::EQUAL;
        match self {
            Self::Eq => Compare::EQ,
            Self::Ne => Compare::NE,
            Self::Slt => Compare::SLT,
            Self::Sle => Compare::SLE,
            Self::Sgt => Compare::SGT,
            Self::Sge => Compare::SGE,
            Self::Ult => Compare::ULT,
            Self::Ule => Compare::ULE,
            Self::Ugt => Compare::UGT,
            Self::Uge => Compare::UGE,
            Self::Feq => Compare::float(EQUAL),
            Self::Fne => Compare::float(EQUAL).inverse(),
            Self::Flt => Compare::float(Compare::LESS),
            Self::Fle => Compare::float(Compare::LESS | EQUAL),
            Self::Fgt => Compare::float(Compare::GREATER),
            Self::Fge => Compare::float(Compare::GREATER | EQUAL),
            Self::Unordered => Compare::float(Compare::UNORDERED),
        }
    }
}

/// What a load or a store may assume, and has to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Access {
    /// The address is aligned as C aligns the type. A load whose value is unused is dropped.
    Aligned,
    /// The address may be any.
    Unaligned,
    /// The address is aligned, and the access happens exactly once and in order.
    Volatile,
}
