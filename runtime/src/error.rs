//! Why operands do not fit a form, and why an instruction has no encoding.

use core::fmt;

use crate::tables::form::span_alignment;

/// Why an operand cannot have a value.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandError {
    /// The number is not one of `min`, `min + step`, and so on up to `max`.
    Range {
        /// The number; for a branch target, its distance.
        value: i64,
        /// The least that fits.
        min: i64,
        /// The greatest that fits.
        max: i64,
        /// The distance between those that fit.
        step: u64,
    },
    /// The class does not hold it.
    NotInClass,
    /// The operand has only one value, which is another.
    Fixed,
    /// The operand needs a value that is known now.
    Symbolic,
    /// The operand cannot be widened by a prefix.
    NotExtendable,
    /// The register cannot start a span of this many.
    Span(u32),
    /// The operand names a register that nothing before it in the packet produces.
    NoProducer,
    /// The operand is a register, and its value is a symbol.
    VirtualRegister,
    /// The target has no such form, or the form has no such operand.
    NoOperand,
}

impl fmt::Display for OperandError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Range {
                value,
                min,
                max,
                step,
            } => {
                write!(f, "{value} does not fit: expected ")?;
                match step {
                    1 => write!(f, "a number from {min} to {max}"),
                    _ if (min as u64).is_multiple_of(step) => {
                        write!(f, "a multiple of {step} from {min} to {max}")
                    }
                    _ => write!(f, "a number from {min} to {max} in steps of {step}"),
                }
            }
            Self::NotInClass | Self::Fixed => f.write_str("this value is not allowed here"),
            Self::Symbolic => f.write_str("expected a value that is known at this point"),
            Self::NotExtendable => f.write_str("this operand cannot be extended"),
            Self::Span(count) => write!(
                f,
                "expected the first of {count} consecutive registers, at a multiple of {}",
                span_alignment(count)
            ),
            Self::NoProducer => f.write_str("no instruction in the packet produces this register"),
            Self::VirtualRegister => {
                f.write_str("a virtual register has no encoding; allocate a real one first")
            }
            Self::NoOperand => f.write_str("there is no such operand"),
        }
    }
}

/// Why a form does not take some operand values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstError {
    /// The operand with this index cannot have its value.
    Operand(u8, OperandError),
    /// The form's `where` does not hold.
    Constraint,
    /// The instruction is another target's.
    OtherTarget,
    /// The form has this many operands, and the instruction has more or fewer.
    OperandCount(u8),
}

impl fmt::Display for InstError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operand(_, misfit) => misfit.fmt(f),
            Self::Constraint => f.write_str("these operands cannot be used together"),
            Self::OtherTarget => f.write_str("this instruction is for another target"),
            Self::OperandCount(count) => write!(f, "this instruction takes {count} operands"),
        }
    }
}

impl core::error::Error for InstError {}

/// Why an instruction has no encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EncodeError<'t> {
    /// The CPU lacks these features.
    Needs(&'t str),
    /// The form does not take the operand values.
    Refused(InstError),
    /// It is an alias, so it has to be expanded first.
    Alias,
    /// It needs a prefix and has none, or the reverse.
    Prefix,
    /// None of its `means` applies, or they nest too deep.
    NoMeaning,
}

impl From<InstError> for EncodeError<'_> {
    fn from(refusal: InstError) -> Self {
        Self::Refused(refusal)
    }
}

impl fmt::Display for EncodeError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Needs(features) => write!(f, "this instruction needs {features}"),
            Self::Refused(refusal) => refusal.fmt(f),
            Self::Alias => f.write_str("an alias has no bits of its own; expand it first"),
            Self::Prefix => f.write_str("this instruction and its prefix do not go together"),
            Self::NoMeaning => f.write_str("no instructions stand for these operands"),
        }
    }
}

impl core::error::Error for EncodeError<'_> {}
