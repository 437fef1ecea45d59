//! Why a value does not fit an operand, and why an instruction or a packet has no encoding.

use core::fmt;

use crate::tables::form::span_alignment;
use crate::tables::pool::set_bits;

/// Why an operand cannot have a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OperandError {
    /// The number is not one of `min`, `min + step`, and so on up to `max`.
    Range {
        /// The number; for a branch target, its distance.
        value: i64,
        /// The least number that fits.
        min: i64,
        /// The greatest number that fits.
        max: i64,
        /// The distance between the numbers that fit.
        step: u64,
    },
    /// The operand's class does not have the value.
    NotInClass,
    /// The form fixes the operand at another value.
    Fixed,
    /// The operand needs a value that is known now.
    Symbolic,
    /// The operand cannot be widened by a prefix.
    NotExtendable,
    /// The register cannot be the first of this many consecutive registers.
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

impl core::error::Error for OperandError {}

/// Why an instruction has no encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EncodeError<'t> {
    /// The CPU lacks these features.
    Needs(&'t str),
    /// The operand with this index cannot have its value.
    Operand(u8, OperandError),
    /// The form's `where` does not hold.
    Constraint,
    /// The instruction is another target's.
    OtherTarget,
    /// The form has this many operands, and the instruction has more or fewer.
    OperandCount(u8),
    /// The instruction is an alias, which has to be expanded first.
    Alias,
    /// The instruction needs a prefix and has none, or the reverse.
    Prefix,
    /// No `means` of the alias applies, or aliases nest too deep.
    NoMeaning,
}

impl fmt::Display for EncodeError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Needs(features) => write!(f, "this instruction needs {features}"),
            Self::Operand(_, error) => error.fmt(f),
            Self::Constraint => f.write_str("these operands cannot be used together"),
            Self::OtherTarget => f.write_str("this instruction is for another target"),
            Self::OperandCount(count) => write!(f, "this instruction takes {count} operands"),
            Self::Alias => f.write_str("an alias has no bits of its own; expand it first"),
            Self::Prefix => f.write_str("this instruction and its prefix do not go together"),
            Self::NoMeaning => f.write_str("no instructions stand for these operands"),
        }
    }
}

impl core::error::Error for EncodeError<'_> {}

/// A rule of packets that is broken, and the instructions that break it.
///
/// A hook makes one with, say, `PacketError::rule("a packet has at most one load").of(0b101)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PacketError<'t> {
    reason: Reason<'t>,
    /// A bit for each instruction involved, by its position as written; 0 for the whole packet.
    pub sources: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason<'t> {
    Rule(&'t str),
    /// A name in quotes, between two parts of a sentence.
    Quoting([&'t str; 3]),
    Full(u8),
    SuffixNeeds(&'t str, &'t str),
    Encode(EncodeError<'t>),
}

impl<'t> PacketError<'t> {
    /// The instructions cannot each have a slot.
    pub const NO_SLOT: Self = Self::rule("these instructions cannot each have a slot");

    const fn new(reason: Reason<'t>) -> Self {
        Self { reason, sources: 0 }
    }

    /// The error whose message is `rule`.
    pub const fn rule(rule: &'t str) -> Self {
        Self::new(Reason::Rule(rule))
    }

    /// The error whose message has `name` in quotes between `before` and `after`.
    pub const fn quoting(before: &'t str, name: &'t str, after: &'t str) -> Self {
        Self::new(Reason::Quoting([before, name, after]))
    }

    /// The packet needs more than `words` words.
    pub const fn full(words: u8) -> Self {
        Self::new(Reason::Full(words))
    }

    pub(crate) const fn suffix_needs(suffix: &'t str, features: &'t str) -> Self {
        Self::new(Reason::SuffixNeeds(suffix, features))
    }

    /// This error, blamed on the instructions that have a bit in `sources`.
    pub const fn of(self, sources: u8) -> Self {
        Self { sources, ..self }
    }

    /// The positions, as written, of the instructions involved.
    pub fn items(&self) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.sources.into())
    }
}

impl<'t> From<EncodeError<'t>> for PacketError<'t> {
    fn from(error: EncodeError<'t>) -> Self {
        Self::new(Reason::Encode(error))
    }
}

impl fmt::Display for PacketError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason {
            Reason::Rule(rule) => f.write_str(rule),
            Reason::Quoting([before, name, after]) => write!(f, "{before}`{name}`{after}"),
            Reason::Full(most) => {
                write!(f, "a packet holds at most {most} words, prefixes included")
            }
            Reason::SuffixNeeds(suffix, features) => write!(f, "`{suffix}` needs {features}"),
            Reason::Encode(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for PacketError<'_> {}
