//! How an emulated machine meets Linux and a debugger: the `linux`, `hwcap`, `counter` and `gdb`
//! records.
//!
//! A string here is a number for [`BehaviourTables::string`](super::behaviour::BehaviourTables).

use super::pool::Span;
use crate::id::{Condition, Register};

/// How a program makes a system call.
#[derive(Clone, Copy, Debug)]
pub struct LinuxRow {
    /// Holds the call's number.
    pub number: Register,
    /// Hold its arguments.
    pub arguments: [Register; 6],
    /// Gets its result, or an error's number negated.
    pub result: Register,
    /// Whether a 64-bit argument that takes two registers starts at an even one.
    pub even_pairs: bool,
    /// The number of the architecture's own call that makes written code runnable.
    pub clear_cache: Option<u32>,
    /// The number of the architecture's own call that asks for the CPU's features.
    pub probe_features: Option<u32>,
    /// The flag `O_DIRECTORY` of `openat`.
    pub o_directory: u32,
    /// The flag `O_NOFOLLOW` of `openat`.
    pub o_nofollow: u32,
}

/// A bit of the auxiliary vector's `AT_HWCAP`.
#[derive(Clone, Copy, Debug)]
pub struct CapabilityRow {
    /// The CPUs on which the bit is set.
    pub needs: Condition,
    /// The position of the bit.
    pub bit: u8,
}

/// An `outside` that reads a counter.
#[derive(Clone, Copy, Debug)]
pub struct CounterRow {
    /// The CPUs that have the counter.
    pub needs: Condition,
    /// The string that names the `outside`.
    pub outside: u32,
    /// The one value that the `outside` passes, if it passes any.
    pub with: Option<u32>,
    /// Whether it counts nanoseconds, and not instructions.
    pub is_time: bool,
    /// How many low bits of the count are dropped.
    pub shift: u8,
}

/// Registers that a debugger shows together.
#[derive(Clone, Copy, Debug)]
pub struct GdbRow {
    /// The CPUs that have the registers.
    pub needs: Condition,
    /// The string that names the group to GDB.
    pub feature: u32,
    /// The string that names the architecture to GDB.
    pub architecture: Option<u32>,
    /// The registers, in `BehaviourTables::gdb_registers`.
    pub registers: Span,
    /// How many bits of each are shown, if not its own width.
    pub bits: Option<u16>,
    /// Whether those of 32 or 64 bits hold floats.
    pub float: bool,
}
