//! The integer operations on 64-bit values, for folding constants and for running code alike.

/// An operation on two values. One that takes a single value ignores the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alu {
    Add,
    Subtract,
    Multiply,
    /// The high half of the unsigned product.
    MultiplyHigh,
    Divide,
    Remainder,
    DivideUnsigned,
    RemainderUnsigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRightLogical,
    ShiftRight,
    Min,
    Max,
    /// Extends the sign of as many low bits as the second value says, from 1 to 64.
    SignExtend,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    ReverseBits,
    SwapBytes,
}

impl Alu {
    /// The result. A division by zero gives 0; the code around it has stopped the run or drops it.
    #[inline(always)]
    pub fn apply(self, a: i64, b: i64) -> i64 {
        let (unsigned, count) = (a as u64, (b as u64).min(64) as u32);
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::MultiplyHigh => ((u128::from(unsigned) * u128::from(b as u64)) >> 64) as i64,
            Self::Divide | Self::Remainder | Self::DivideUnsigned | Self::RemainderUnsigned
                if b == 0 =>
            {
                0
            }
            Self::Divide => a.wrapping_div(b),
            Self::Remainder => a.wrapping_rem(b),
            Self::DivideUnsigned => (unsigned / b as u64) as i64,
            Self::RemainderUnsigned => (unsigned % b as u64) as i64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a.unbounded_shl(count),
            Self::ShiftRightLogical => unsigned.unbounded_shr(count) as i64,
            Self::ShiftRight => a >> count.min(63),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::SignExtend => a.wrapping_shl(64 - count).wrapping_shr(64 - count),
            Self::LeadingZeros => a.leading_zeros().into(),
            Self::TrailingZeros => a.trailing_zeros().into(),
            Self::CountOnes => a.count_ones().into(),
            Self::ReverseBits => a.reverse_bits(),
            Self::SwapBytes => a.swap_bytes(),
        }
    }

    pub fn commutes(self) -> bool {
        use Alu::{Add, And, Max, Min, Multiply, MultiplyHigh, Or, Xor};
        matches!(
            self,
            Add | Multiply | MultiplyHigh | And | Or | Xor | Min | Max
        )
    }
}

/// A condition on two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Equal,
    NotEqual,
    Less,
    NotLess,
    Below,
    NotBelow,
    /// They have a set bit in common.
    Meets,
    Disjoint,
}

impl Test {
    #[inline(always)]
    pub fn holds(self, a: i64, b: i64) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::NotLess => a >= b,
            Self::Below => (a as u64) < b as u64,
            Self::NotBelow => a as u64 >= b as u64,
            Self::Meets => a & b != 0,
            Self::Disjoint => a & b == 0,
        }
    }

    pub fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::NotLess,
            Self::NotLess => Self::Less,
            Self::Below => Self::NotBelow,
            Self::NotBelow => Self::Below,
            Self::Meets => Self::Disjoint,
            Self::Disjoint => Self::Meets,
        }
    }
}

/// The number whose low `bits` bits are set, for at most 64.
pub const fn low_mask(bits: u32) -> i64 {
    !(-1i64).unbounded_shl(bits)
}
