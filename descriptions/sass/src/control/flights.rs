//! What the hazard checker knows to be under way: late accesses, and results of a fixed latency.

use super::fields::{BARRIERS, Fields};
use super::step::{SLOTS, Use};
use super::timing::{Queue, Row};

/// More late accesses than this are not followed at once, so that any code is checked quickly.
const MOST_FLIGHTS: usize = 256;
/// No fixed latency is longer.
const HORIZON: u32 = 32;
/// How many of the latest results can go along with a branch.
const RECENT: usize = 16;

/// What a flight that reads a register, and one that writes it, adds to its count.
const READ: u32 = 1;
const WRITTEN: u32 = 1 << 16;

/// An instruction's guard, as the low bits of a word have it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Guard(u8);

impl Guard {
    const NEGATED: u8 = 8;
    const TRUE: u8 = 7;

    #[inline]
    pub fn of(word: u128) -> Self {
        Self((word >> 12) as u8 & 15)
    }

    #[inline]
    pub fn is_always(self) -> bool {
        self.0 == Self::TRUE
    }

    #[inline]
    pub fn is_never(self) -> bool {
        self.0 == Self::TRUE | Self::NEGATED
    }

    /// Whether no thread runs instructions with both.
    #[inline]
    pub fn excludes(self, other: Self) -> bool {
        self.0 ^ other.0 == Self::NEGATED
    }
}

/// A late read or write that nothing has waited for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flight {
    /// The index of its word.
    pub origin: u32,
    pub access: Use,
    pub queue: Queue,
    pub guard: Guard,
    /// A bit for each barrier that cannot reach zero before it is over.
    pub barriers: u8,
    /// For each of those, how many instructions the barrier has counted since.
    pub since: [u8; BARRIERS],
}

/// A result that takes a fixed time.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub origin: u32,
    /// When its instruction issued.
    pub issued: u32,
    pub cycles: Row,
}

/// What a branch takes along. The results' times are how long ago they issued.
#[derive(Default)]
pub struct Carried {
    pub flights: Vec<Flight>,
    pub outcomes: Vec<(u16, Outcome)>,
}

pub struct State {
    pub now: u32,
    flights: Vec<Flight>,
    /// For each register, how many flights read and write it.
    counts: Box<[u32; SLOTS]>,
    outcomes: Box<[Outcome; SLOTS]>,
    recent: [u16; RECENT],
    written: usize,
}

impl Carried {
    pub fn is_empty(&self) -> bool {
        self.flights.is_empty() && self.outcomes.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
            return;
        }
        other
            .flights
            .into_iter()
            .for_each(|it| _ = join(&mut self.flights, it));
        let room = MOST_FLIGHTS.saturating_sub(self.outcomes.len());
        self.outcomes.extend(other.outcomes.into_iter().take(room));
    }
}

/// Adds a flight that has come by another path, and tells whether it is one more.
fn join(flights: &mut Vec<Flight>, new: Flight) -> bool {
    let key = |it: &Flight| (it.origin, it.access, it.barriers);
    if let Some(old) = flights.iter_mut().find(|it| key(it) == key(&new)) {
        (old.since.iter_mut().zip(new.since)).for_each(|(old, new)| *old = new.min(*old));
        return false;
    }
    let has_room = flights.len() < MOST_FLIGHTS;
    flights.extend(has_room.then_some(new));
    has_room
}

/// Changes the counts of the registers of `access` by `by` flights.
#[inline]
fn recount(counts: &mut [u32; SLOTS], access: Use, by: i32) {
    let step = by * if access.writes() { WRITTEN } else { READ } as i32;
    for slot in access.slots() {
        counts[slot % SLOTS] = counts[slot % SLOTS].wrapping_add_signed(step);
    }
}

impl State {
    pub fn new() -> Self {
        Self {
            now: HORIZON,
            flights: Vec::new(),
            counts: Box::new([0; SLOTS]),
            outcomes: Box::new([Outcome::default(); SLOTS]),
            recent: [0; RECENT],
            written: 0,
        }
    }

    /// Lets every fixed latency pass.
    pub fn drain(&mut self) {
        self.now = self.now.wrapping_add(HORIZON);
    }

    pub fn clear(&mut self) {
        self.drain();
        self.land(|_| true);
    }

    pub fn has_flights(&self) -> bool {
        !self.flights.is_empty()
    }

    /// Ends the flights that are `over`.
    #[inline]
    pub fn land(&mut self, over: impl Fn(&Flight) -> bool) {
        let mut index = 0;
        while let Some(flight) = self.flights.get(index) {
            if over(flight) {
                recount(&mut self.counts, flight.access, -1);
                self.flights.swap_remove(index);
            } else {
                index += 1;
            }
        }
    }

    /// The cycles since `outcome` issued.
    #[inline]
    pub fn age(&self, outcome: &Outcome) -> u32 {
        self.now.wrapping_sub(outcome.issued)
    }

    #[inline]
    pub fn outcome(&self, slot: usize) -> &Outcome {
        &self.outcomes[slot % SLOTS]
    }

    #[inline]
    pub fn set_outcome(&mut self, slot: usize, outcome: Outcome) {
        self.outcomes[slot % SLOTS] = outcome;
        self.recent[self.written % RECENT] = slot as u16;
        self.written += 1;
    }

    /// Whether a flight reads or writes the register.
    #[inline]
    pub fn is_busy(&self, slot: usize) -> bool {
        self.counts[slot % SLOTS] != 0
    }

    #[inline]
    pub fn is_being_written(&self, slot: usize) -> bool {
        self.counts[slot % SLOTS] >= WRITTEN
    }

    pub fn flights_on(&self, slot: usize) -> impl Iterator<Item = &Flight> {
        self.flights
            .iter()
            .filter(move |it| it.access.slots().contains(&slot))
    }

    /// Adds an access. One like it in the same queue is over before it, and need not be kept.
    pub fn launch(&mut self, new: Flight) {
        let key = |it: &Flight| (it.access, it.queue, it.guard);
        let is_ordered = !new.access.writes() && new.queue.reads_with(new.queue);
        if is_ordered
            && self.is_busy(new.access.first.into())
            && let Some(older) = self.flights.iter_mut().find(|it| key(it) == key(&new))
        {
            *older = new;
        } else if self.flights.len() < MOST_FLIGHTS {
            self.flights.push(new);
            recount(&mut self.counts, new.access, 1);
        }
    }

    /// Notes the barriers of an instruction in `queue` on the flights before it.
    pub fn count(&mut self, fields: Fields, queue: Queue) {
        let counted = fields.counted();
        let finishing = fields.write.map_or(0, |it| 1 << it);
        for flight in &mut self.flights {
            for barrier in isagen_runtime::set_bits((flight.barriers & counted).into()) {
                flight.since[barrier] = flight.since[barrier].saturating_add(1);
            }
            flight.barriers |= match flight.access.writes() {
                false if queue.reads_with(flight.queue) => counted,
                true if queue.finishes_with(flight.queue) => finishing,
                _ => 0,
            };
        }
    }

    /// Waits until the barriers in `mask` are zero.
    #[inline]
    pub fn wait(&mut self, mask: u8) {
        self.land(|it| it.barriers & mask != 0);
    }

    /// Waits until `barrier` counts at most `limit` instructions.
    pub fn count_down(&mut self, barrier: usize, limit: u8) {
        let is_over = |it: &Flight| it.barriers >> barrier & 1 == 1 && it.since[barrier] >= limit;
        self.land(is_over);
    }

    /// What a branch takes along, of the flights those that are `kept`.
    pub fn depart(&self, mut kept: impl FnMut(&Flight) -> bool) -> Carried {
        let outcomes = self.recent.iter().filter_map(|&slot| {
            let outcome = self.outcome(slot.into());
            let issued = self.age(outcome);
            (issued < outcome.cycles.longest().into())
                .then_some((slot, Outcome { issued, ..*outcome }))
        });
        Carried {
            flights: self.flights.iter().filter(|it| kept(it)).copied().collect(),
            outcomes: outcomes.collect(),
        }
    }

    /// Adds what a branch has brought.
    pub fn arrive(&mut self, carried: &Carried) {
        for flight in &carried.flights {
            if join(&mut self.flights, *flight) {
                recount(&mut self.counts, flight.access, 1);
            }
        }
        for &(slot, outcome) in &carried.outcomes {
            if outcome.issued < self.age(self.outcome(slot.into())) {
                let issued = self.now.wrapping_sub(outcome.issued);
                self.set_outcome(slot.into(), Outcome { issued, ..outcome });
            }
        }
    }
}
