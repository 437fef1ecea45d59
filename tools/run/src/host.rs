//! What an emulated machine asks of the program around it.

use std::fmt;

use crate::{Emulator, Stop};

/// The world outside the emulator. Each method refuses by default, which stops the run.
pub trait Host {
    /// Serves a `system_call()`. The instruction's writes have landed, and `pc` is after it.
    fn system_call(&mut self, emulator: &mut Emulator<'_>) -> Result<(), Stop> {
        let _ = emulator;
        Err(Stop::Host("nothing serves system calls here".to_owned()))
    }

    /// Serves `outside("name", values...)`, and gives its result. So far, `executed` instructions have run.
    fn outside(&mut self, name: &str, values: &[u64], executed: u64) -> Option<u64> {
        let _ = (name, values, executed);
        None
    }

    /// Fills `bytes`, at most 8, for a load that the emulator's memory does not allow, as from a
    /// device. Gives whether it did.
    fn load(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        let _ = (address, bytes);
        false
    }

    /// Takes `bytes`, at most 8, of a store that the emulator's memory does not allow. Gives
    /// whether it did.
    fn store(&mut self, address: u64, bytes: &[u8]) -> bool {
        let _ = (address, bytes);
        false
    }
}

/// A host that serves nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoHost;

impl Host for NoHost {}

/// A load or a store of at most 8 bytes. A wider one is made of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Its first byte.
    pub address: u64,
    /// Whether it is a store.
    pub is_store: bool,
    size: u8,
    bytes: [u8; 8],
}

impl Access {
    pub(crate) fn new(address: u64, is_store: bool, moved: &[u8]) -> Self {
        let mut bytes = [0; 8];
        bytes[..moved.len()].copy_from_slice(moved);
        Self {
            address,
            is_store,
            size: moved.len() as u8,
            bytes,
        }
    }

    /// The bytes that it moves, in memory order; zeros for a load that failed.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.size.into()]
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, plural) = (
            if self.is_store { "store" } else { "load" },
            if self.size == 1 { "" } else { "s" },
        );
        write!(
            f,
            "a {kind} of {} byte{plural} at {:#x}",
            self.size, self.address
        )
    }
}
