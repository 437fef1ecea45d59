//! Signals. A program can send itself one, as `abort` does, but no handler is ever run.

use super::call::{Call, EINVAL, Failure, Result};
use crate::stop::Stop;

const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;
pub const SIGPIPE: u64 = 13;
/// `SIGKILL` and `SIGSTOP`, which cannot be blocked or handled.
const FIXED: u64 = bit(9) | bit(19);
/// `SIGCHLD`, `SIGCONT`, `SIGURG` and `SIGWINCH`, which do nothing by default.
const HARMLESS: u64 = bit(17) | bit(18) | bit(23) | bit(28);

const fn bit(signal: u64) -> u64 {
    1 << (signal - 1)
}

/// What the program has asked of signals.
pub struct Signals {
    /// For each signal from 1 on, its handler, its flags and its mask.
    actions: [[u64; 3]; 64],
    blocked: u64,
    pending: u64,
    /// The address, flags and size of the handlers' stack.
    stack: [u64; 3],
    /// The signal that killed the program.
    pub fatal: Option<u8>,
}

impl Signals {
    pub fn new() -> Self {
        const SS_DISABLE: u64 = 2;
        Self {
            actions: [[SIG_DFL, 0, 0]; 64],
            blocked: 0,
            pending: 0,
            stack: [0, SS_DISABLE, 0],
            fatal: None,
        }
    }

    pub fn sigaction(&mut self, call: &mut Call<'_>) -> Result {
        let ([signal, new, old, ..], word) = (call.arguments, call.model.word);
        if !(1..=64).contains(&signal) || new != 0 && bit(signal) & FIXED != 0 {
            return Err(EINVAL);
        }
        let action = &mut self.actions[signal as usize - 1];
        exchange(call, action, [word, word, 8], [new, old])
    }

    pub fn sigaltstack(&mut self, call: &mut Call<'_>) -> Result {
        let ([new, old, ..], word) = (call.arguments, call.model.word);
        exchange(call, &mut self.stack, [word; 3], [new, old])
    }

    pub fn sigprocmask(&mut self, call: &mut Call<'_>) -> Result {
        let ([how, new, old, ..], before) = (call.arguments, self.blocked);
        // A set is an array of words, the low signals first.
        let (word, rest) = (call.model.word, 8 - call.model.word);
        if new != 0 {
            let [low, high] = call.get(new, [word, rest])?;
            let set = (low | high << 32) & !FIXED;
            self.blocked = *[before | set, before & !set, set]
                .get(how as usize)
                .ok_or(EINVAL)?;
        }
        call.put_if_asked(old, &[(word, before), (rest, before >> 32)])?;
        self.deliver()
    }

    /// Sends the program `signal`; 0 is none.
    pub fn raise(&mut self, signal: u64) -> Result {
        match signal {
            0 => {}
            1..=64 => self.pending |= bit(signal),
            _ => return Err(EINVAL),
        }
        self.deliver()
    }

    fn deliver(&mut self) -> Result {
        while let ready @ 1.. = self.pending & !self.blocked {
            let signal = ready.trailing_zeros() as u8 + 1;
            self.pending &= !bit(signal.into());
            let reason = match self.actions[usize::from(signal) - 1][0] {
                SIG_IGN => continue,
                SIG_DFL if bit(signal.into()) & HARMLESS != 0 => continue,
                SIG_DFL => {
                    self.fatal = Some(signal);
                    format!("the program was killed by signal {signal}")
                }
                _ => format!("the program raised signal {signal}, and handlers are not run here"),
            };
            return Err(Failure::Stop(Stop::Host(reason)));
        }
        Ok(0)
    }
}

/// Replaces `state` by the structure at `new` and writes what it was at `old`. Either may be null.
fn exchange(
    call: &mut Call<'_>,
    state: &mut [u64; 3],
    sizes: [usize; 3],
    [new, old]: [u64; 2],
) -> Result {
    let before = Vec::from_iter(sizes.into_iter().zip(*state));
    if new != 0 {
        *state = call.get(new, sizes)?;
    }
    call.put_if_asked(old, &before)
}
