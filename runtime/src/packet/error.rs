//! Why instructions do not make a packet.

use core::fmt;

use crate::error::{EncodeError, InstError};
use crate::tables::pool::set_bits;

/// A broken rule, and the instructions that break it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PacketError<'t> {
    /// What is wrong.
    pub fault: Fault<'t>,
    /// A bit for each instruction involved, by its place as written; 0 for the packet as a whole.
    pub sources: u8,
}

/// What is wrong with a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault<'t> {
    /// It needs more words than this.
    Full(u8),
    /// Its instructions cannot each have a slot.
    NoSlot,
    /// Nothing in it produces this register.
    NoProducer(&'t str),
    /// This register is written in it, but not in a way that gives a new value.
    BadProducer(&'t str),
    /// Two instructions that are marked as sharing a word cannot.
    NoJoin,
    /// A prefix that is written out does not go with what follows it.
    StrayPrefix,
    /// An instruction has more unknown operands than a [`super::Part`] has room for.
    ManySymbols,
    /// It has to be padded, and the description names no filler.
    NoFiller,
    /// This suffix needs these features.
    SuffixNeeds(&'t str, &'t str),
    /// An instruction has no encoding.
    Encode(EncodeError<'t>),
    /// A rule of the target's hook.
    Rule(&'static str),
    /// A rule of the target's hook, as a register's name and the rest of the sentence.
    Register(&'t str, &'static str),
}

impl<'t> Fault<'t> {
    /// The error for the instructions that have a bit in `sources`.
    pub const fn of(self, sources: u8) -> PacketError<'t> {
        PacketError {
            fault: self,
            sources,
        }
    }
}

impl From<InstError> for Fault<'_> {
    fn from(refusal: InstError) -> Self {
        Self::Encode(refusal.into())
    }
}

impl PacketError<'_> {
    /// The places, as written, of the instructions involved.
    pub fn items(&self) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.sources.into())
    }
}

impl fmt::Display for PacketError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fault {
            Fault::Full(words) => {
                write!(f, "a packet holds at most {words} words, prefixes included")
            }
            Fault::NoSlot => f.write_str("these instructions cannot each have a slot"),
            Fault::NoProducer(register) => {
                write!(
                    f,
                    "nothing in this packet produces a new value of `{register}`"
                )
            }
            Fault::BadProducer(register) => {
                write!(
                    f,
                    "this write to `{register}` cannot be used as a new value here"
                )
            }
            Fault::NoJoin => f.write_str("these instructions cannot share a word"),
            Fault::StrayPrefix => {
                f.write_str("expected an instruction that this prefix extends after it")
            }
            Fault::ManySymbols => f.write_str("at most two operands can be symbols"),
            Fault::NoFiller => f.write_str("this packet needs more words to hold its suffix"),
            Fault::SuffixNeeds(suffix, features) => write!(f, "`{suffix}` needs {features}"),
            Fault::Encode(error) => error.fmt(f),
            Fault::Rule(rule) => f.write_str(rule),
            Fault::Register(register, rule) => write!(f, "`{register}` {rule}"),
        }
    }
}

impl core::error::Error for PacketError<'_> {}
