//! Clocks and waiting. Where a call takes `size`, that is the bytes of each field of its `timespec`.

use std::time::{Duration, Instant, UNIX_EPOCH};

use super::call::{Call, EAGAIN, EINVAL, ENOSYS, ETIMEDOUT, Failure, Result};
use crate::stop::Stop;

pub const CLOCK_REALTIME: u64 = 0;
pub const CLOCK_MONOTONIC: u64 = 1;
/// The unit of `times`.
pub const TICKS_PER_SECOND: u64 = 100;

/// The host's date, and the time since the program started.
pub struct Clocks {
    start: Instant,
    slept: Duration,
}

impl Clocks {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            slept: Duration::ZERO,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// What stands for the program's CPU time: all the time that it has not slept.
    pub fn busy(&self) -> Duration {
        self.elapsed().saturating_sub(self.slept)
    }

    pub fn now(&self, clock: u64) -> Result<Duration> {
        match clock {
            CLOCK_REALTIME | 5 => Ok(UNIX_EPOCH.elapsed().unwrap_or_default()),
            CLOCK_MONOTONIC | 4 | 6 | 7 => Ok(self.elapsed()),
            2 | 3 => Ok(self.busy()),
            _ => Err(EINVAL),
        }
    }

    pub fn clock_gettime(&self, call: &mut Call<'_>, size: usize) -> Result {
        let [clock, address, ..] = call.arguments;
        let now = self.now(clock)?;
        call.put(
            address,
            [(size, now.as_secs()), (size, now.subsec_nanos().into())],
        )
    }

    pub fn clock_getres(&self, call: &mut Call<'_>, size: usize) -> Result {
        let [clock, address, ..] = call.arguments;
        self.now(clock)?;
        call.put_if_asked(address, &[(size, 0), (size, 1)])
    }

    pub fn gettimeofday(&self, call: &mut Call<'_>) -> Result {
        let ([time, zone, ..], word) = (call.arguments, call.model.word);
        let now = self.now(CLOCK_REALTIME)?;
        call.put_if_asked(
            time,
            &[(word, now.as_secs()), (word, now.subsec_micros().into())],
        )?;
        call.put_if_asked(zone, &[(8, 0)])
    }

    pub fn times(&self, call: &mut Call<'_>) -> Result {
        let ticks = |time: Duration| time.as_millis() as u64 * TICKS_PER_SECOND / 1000;
        let word = call.model.word;
        call.put_if_asked(
            call.arguments[0],
            &[(word, ticks(self.busy())), (3 * word, 0)],
        )?;
        Ok(ticks(self.elapsed()))
    }

    pub fn getrusage(&self, call: &mut Call<'_>) -> Result {
        const RUSAGE_CHILDREN: i32 = -1;
        let ([who, address, ..], word) = (call.arguments, call.model.word);
        let used = if who as i32 == RUSAGE_CHILDREN {
            Duration::ZERO
        } else {
            self.busy()
        };
        let (seconds, micros) = (used.as_secs(), used.subsec_micros().into());
        call.put(address, [(word, seconds), (word, micros), (16 * word, 0)])
    }

    /// Sleeps for the time at `address`, or until the clock `until` shows that time.
    pub fn sleep(
        &mut self,
        call: &Call<'_>,
        address: u64,
        size: usize,
        until: Option<u64>,
    ) -> Result {
        let [seconds, nanos] = call.get(address, [size; 2])?;
        // The nanoseconds are a `long`, which may be padded.
        let nanos = call.model.signed(nanos);
        if seconds >> (8 * size - 1) != 0 || !(0..1_000_000_000).contains(&nanos) {
            return Err(EINVAL);
        }
        let passed = until.map_or(Ok(Duration::ZERO), |clock| self.now(clock))?;
        let time = Duration::new(seconds, nanos as u32).saturating_sub(passed);
        std::thread::sleep(time);
        self.slept += time;
        Ok(0)
    }

    pub fn clock_nanosleep(&mut self, call: &Call<'_>, size: usize) -> Result {
        const TIMER_ABSTIME: u64 = 1;
        let [clock, flags, address, ..] = call.arguments;
        self.now(clock)?;
        self.sleep(
            call,
            address,
            size,
            (flags & TIMER_ABSTIME != 0).then_some(clock),
        )
    }

    /// Waits for an event that cannot come: until the time at `timeout`, if that is not null.
    pub fn time_out(
        &mut self,
        call: &Call<'_>,
        timeout: u64,
        size: usize,
        until: Option<u64>,
    ) -> Result {
        if timeout == 0 {
            let reason = "the program waits for another thread or a signal, and there is none";
            return Err(Failure::Stop(Stop::Host(reason.to_owned())));
        }
        self.sleep(call, timeout, size, until)
    }

    /// With one thread, there is nobody to wake, and nobody to be woken by.
    pub fn futex(&mut self, call: &Call<'_>, size: usize) -> Result {
        const FUTEX_CLOCK_REALTIME: u64 = 0x100;
        let [address, operation, expected, timeout, ..] = call.arguments;
        let until = match operation & 0x7f {
            // FUTEX_WAKE and FUTEX_WAKE_BITSET
            1 | 10 => return Ok(0),
            // FUTEX_WAIT and FUTEX_WAIT_BITSET
            0 => None,
            9 if operation & FUTEX_CLOCK_REALTIME != 0 => Some(CLOCK_REALTIME),
            9 => Some(CLOCK_MONOTONIC),
            _ => return Err(ENOSYS),
        };
        if call.get(address, [4])? != [expected & 0xffff_ffff] {
            return Err(EAGAIN);
        }
        self.time_out(call, timeout, size, until)
            .and(Err(ETIMEDOUT))
    }
}
