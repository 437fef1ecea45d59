//! A hazard as the checker reports it, and its message.

use std::fmt;

use isagen_runtime::Register;

/// An instruction that may run too soon after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hazard {
    /// The index of the instruction's word.
    pub word: usize,
    /// The index of the earlier instruction's word.
    pub cause: usize,
    /// What the control fields lack.
    pub missing: Missing,
}

/// What control fields lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// A wait for a late access to a register.
    Wait {
        /// The register.
        register: Register,
        /// Whether the late access writes it.
        written: bool,
        /// A barrier that counts the access, if any does.
        barrier: Option<u8>,
    },
    /// Cycles of stall.
    Stall {
        /// The register that is not written yet; none if a barrier does not count yet.
        register: Option<Register>,
        /// The cycles between the two instructions.
        found: u8,
        /// The cycles that have to lie between them.
        needed: u8,
    },
}

impl Hazard {
    /// Says what is wrong, for a message that points at both instructions.
    pub fn describe(&self, isa: &isagen_runtime::Isa) -> impl fmt::Display + use<> {
        let name = |register| isa.info().register_name(register);
        match self.missing {
            Missing::Wait {
                register,
                written,
                barrier,
            } => {
                let (access, kind) = match written {
                    true => ("written", "write"),
                    false => ("read", "read"),
                };
                let advice = match barrier {
                    Some(barrier) => format!("wait on barrier {barrier}"),
                    None => format!("give that one a {kind} barrier, and wait on it"),
                };
                let name = name(register);
                format!("an earlier instruction may not have {access} {name} yet; {advice}")
            }
            Missing::Stall {
                register,
                found,
                needed,
            } => {
                let what = match register {
                    Some(register) => format!("{} is ready {needed} cycles after", name(register)),
                    None => format!("a barrier can be waited on {needed} cycles after"),
                };
                format!("{what} the instruction that sets it, but the stalls add up to {found}")
            }
        }
    }
}
