//! What an emulated machine asks of the program around it.

use super::Emulator;
use crate::stop::Stop;

/// The world outside the emulator. Each method refuses by default, which stops the run.
pub trait Host {
    /// Serves a `system_call()`. The instruction's writes have landed, and `pc` is after it.
    fn system_call(&mut self, emulator: &mut Emulator<'_>) -> Result<(), Stop> {
        let _ = emulator;
        Err(Stop::Host("nothing serves system calls here".to_owned()))
    }

    /// Serves `outside("name", values...)` or such a `query`, and gives its result. So far,
    /// `executed` instructions have run.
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
