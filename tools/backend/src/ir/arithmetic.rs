//! The binary operations and the conversions, and the types that each takes.

use super::{Cast, Type, TypeId, Types};
use crate::error::{Fault, Result};

/// An operation on two values of one type. Each means what LLVM's instruction of that name does:
/// integers wrap, and the result of a division by zero or of a shift by the width or more is
/// unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// Integer addition.
    Add,
    /// Integer subtraction.
    Sub,
    /// Integer multiplication.
    Mul,
    /// Signed division, which rounds towards zero.
    Sdiv,
    /// Unsigned division.
    Udiv,
    /// The remainder of a signed division, with the sign of the dividend.
    Srem,
    /// The remainder of an unsigned division.
    Urem,
    /// A shift to the left.
    Shl,
    /// A shift to the right that fills with zeros.
    Lshr,
    /// A shift to the right that fills with the sign.
    Ashr,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Float addition.
    Fadd,
    /// Float subtraction.
    Fsub,
    /// Float multiplication.
    Fmul,
    /// Float division.
    Fdiv,
    /// The remainder of a float division, as C's `fmod` gives it.
    Frem,
}

impl Binary {
    /// Checks that the operation takes operands of the type `ty`.
    #[inline]
    pub(crate) fn check(self, types: &Types, ty: TypeId, at: usize) -> Result<()> {
        use Binary::*;
        match self {
            Fadd | Fsub | Fmul | Fdiv | Frem if types.is_float(ty) => Ok(()),
            Fadd | Fsub | Fmul | Fdiv | Frem => Err(Fault::new(at, "the operands must be floats")),
            _ if types.is_int(ty) => Ok(()),
            _ => Err(Fault::new(at, "the operands must be integers")),
        }
    }
}

/// A change of a value's type. Each means what LLVM's instruction of that name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Conversion {
    /// Keeps the low bits of an integer.
    Trunc,
    /// Widens an integer with zeros.
    Zext,
    /// Widens an integer with its sign.
    Sext,
    /// Rounds a float to a narrower type.
    Fptrunc,
    /// Widens a float.
    Fpext,
    /// Rounds a float towards zero, to a signed integer. Out of range, the result is unspecified.
    Fptosi,
    /// Rounds a float towards zero, to an unsigned integer. Out of range, the result is unspecified.
    Fptoui,
    /// Rounds a signed integer to a float.
    Sitofp,
    /// Rounds an unsigned integer to a float.
    Uitofp,
    /// Reads the bits of an integer or a float as another type of that width.
    Bitcast,
    /// Gives a pointer's address, truncated or widened with zeros.
    Ptrtoint,
    /// Makes a pointer of an address, truncated or widened with zeros.
    Inttoptr,
    /// Moves a pointer to another address space. Only LLVM IR has more than one.
    #[doc(hidden)]
    Addrspacecast,
}

impl Conversion {
    /// What lowering has to know of the conversion.
    #[inline]
    pub(crate) fn cast(self) -> Cast {
        match self {
            Self::Trunc | Self::Zext | Self::Ptrtoint | Self::Inttoptr => Cast::Resize,
            Self::Sext => Cast::SignExtend,
            Self::Bitcast => Cast::Bits,
            Self::Addrspacecast => Cast::Space,
            Self::Fpext | Self::Fptrunc => Cast::Float,
            Self::Fptosi => Cast::ToSigned,
            Self::Fptoui => Cast::ToUnsigned,
            Self::Sitofp => Cast::FromSigned,
            Self::Uitofp => Cast::FromUnsigned,
        }
    }

    /// Checks that the conversion can turn the type `from` into the type `to`.
    #[inline]
    pub(crate) fn check(self, types: &Types, [from, to]: [TypeId; 2], at: usize) -> Result<()> {
        use {Conversion::*, Type::*};
        let valid = match (self, types.get(from), types.get(to)) {
            (Trunc, Int(from), Int(to)) | (Fptrunc, Float(from), Float(to)) => from > to,
            (Zext | Sext, Int(from), Int(to)) | (Fpext, Float(from), Float(to)) => from < to,
            (Bitcast, Int(from) | Float(from), Int(to) | Float(to))
            | (Bitcast, Ptr(from), Ptr(to)) => from == to,
            (Addrspacecast, Ptr(_), Ptr(_))
            | (Ptrtoint, Ptr(_), Int(_))
            | (Inttoptr, Int(_), Ptr(_))
            | (Fptosi | Fptoui, Float(_), Int(_))
            | (Sitofp | Uitofp, Int(_), Float(_)) => true,
            _ => false,
        };
        if valid {
            return Ok(());
        }
        let name = format!("{self:?}").to_lowercase();
        let [from, to] = [from, to].map(|ty| types.show(ty));
        let message = format!("`{name}` cannot turn {from} into {to}");
        Err(Fault::new(at, message))
    }
}
