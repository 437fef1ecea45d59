//! Why a run ends, or cannot start.

use std::fmt;

use crate::memory::Access;

/// Why the emulator stopped. Its `pc` is then the instruction that it did not finish, and no
/// register holds a write of that instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The program ended with this status.
    Exited(i32),
    /// The program ran as many instructions as it was allowed.
    Limit,
    /// The program reached a breakpoint.
    Breakpoint,
    /// An access to memory that is not mapped for it, and that the host does not serve.
    Stray(Access),
    /// An access that the `machine` record requires to be aligned, and is not.
    Misaligned(Access),
    /// There is no executable memory at `pc`.
    NotExecutable,
    /// The bytes at `pc` are no instruction of this CPU.
    Unknown,
    /// The instruction with this name has no `does`.
    NoBehaviour(String),
    /// The instruction's `fault`, a division by zero or an unknown rounding mode.
    Fault(String),
    /// The host does not serve the `outside` with this name.
    Outside(String),
    /// The host's own reason, such as a system call that it lacks.
    Host(String),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "the program ended with status {status}"),
            Self::Limit => f.write_str("the limit on instructions was reached"),
            Self::Breakpoint => f.write_str("a breakpoint was reached"),
            Self::Stray(access) => write!(f, "{access} is outside the memory that allows it"),
            Self::Misaligned(access) => write!(f, "{access} is not aligned"),
            Self::NotExecutable => f.write_str("there is no executable memory here"),
            Self::Unknown => f.write_str("this is no instruction of the CPU"),
            Self::NoBehaviour(name) => write!(f, "the description does not say what `{name}` does"),
            Self::Outside(name) => write!(
                f,
                "the instruction needs `{name}`, which is outside the emulated machine"
            ),
            Self::Fault(reason) | Self::Host(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Stop {}

/// Why a target cannot be emulated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupError {
    /// The target was generated without its behaviours.
    NoBehaviours,
    /// The target's behaviours are only for CPUs that meet this condition, the `needs` of its `machine`.
    OtherCpu(String),
    /// Its registers hold more than 128 KiB.
    TooManyRegisters,
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBehaviours => {
                f.write_str("this target has no behaviours; derive it with `#[isa(run)]`")
            }
            Self::OtherCpu(needs) => write!(f, "the emulator needs {needs}"),
            Self::TooManyRegisters => {
                f.write_str("the emulator holds at most 128 KiB of registers")
            }
        }
    }
}

impl std::error::Error for SetupError {}
