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

const READ: u8 = 1;
const WRITTEN: u8 = 2;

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
    /// How much sooner than the row says this register is there.
    pub early: u8,
    pub guard: Guard,
}

/// What a branch takes along. The results' times are how long ago they issued.
#[derive(Default)]
pub struct Carried {
    pub flights: Vec<Flight>,
    pub outcomes: Vec<(u16, Outcome)>,
}

pub struct State {
    pub now: u32,
    pub flights: Vec<Flight>,
    /// For each register, whether a flight may read or write it. A stale mark goes when it is met.
    marks: Box<[u8; SLOTS]>,
    outcomes: Box<[Outcome; SLOTS]>,
    recent: [u16; RECENT],
    written: usize,
}

impl Carried {
    pub fn is_empty(&self) -> bool {
        self.flights.is_empty() && self.outcomes.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        other
            .flights
            .iter()
            .for_each(|it| join(&mut self.flights, *it));
        let room = MOST_FLIGHTS.saturating_sub(self.outcomes.len());
        self.outcomes.extend(other.outcomes.iter().take(room));
    }
}

/// Adds a flight that has come by another path.
fn join(flights: &mut Vec<Flight>, new: Flight) {
    let key = |it: &Flight| (it.origin, it.access, it.barriers);
    match flights.iter().position(|it| key(it) == key(&new)) {
        Some(at) => (flights[at].since.iter_mut().zip(new.since))
            .for_each(|(old, new)| *old = new.min(*old)),
        None if flights.len() < MOST_FLIGHTS => flights.push(new),
        None => {}
    }
}

impl State {
    pub fn new() -> Self {
        Self {
            now: HORIZON,
            flights: Vec::new(),
            marks: Box::new([0; SLOTS]),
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
        self.flights.clear();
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

    /// Whether a flight may write the register or, if `to_write`, read it.
    #[inline]
    pub fn may_be_busy(&self, slot: usize, to_write: bool) -> bool {
        self.marks[slot % SLOTS] & if to_write { READ | WRITTEN } else { WRITTEN } != 0
    }

    /// The first flight on a register that `matters`.
    pub fn flight_on(&mut self, slot: usize, matters: impl Fn(&Flight) -> bool) -> Option<Flight> {
        let (mut mark, mut found) = (0, None);
        for flight in self
            .flights
            .iter()
            .filter(|it| it.access.slots().contains(&slot))
        {
            mark |= if flight.access.writes() {
                WRITTEN
            } else {
                READ
            };
            found = found.or(matters(flight).then_some(*flight));
        }
        self.marks[slot % SLOTS] = mark;
        found
    }

    fn mark(&mut self, access: Use) {
        let mark = if access.writes() { WRITTEN } else { READ };
        self.marks[access.slots()]
            .iter_mut()
            .for_each(|it| *it |= mark);
    }

    /// Adds an access. One like it in the same queue is over before it, and need not be kept.
    pub fn launch(&mut self, new: Flight) {
        let key = |it: &Flight| (it.access, it.queue, it.guard);
        let is_ordered = !new.access.writes() && new.queue.reads_with(new.queue);
        let older = is_ordered.then(|| self.flights.iter().position(|it| key(it) == key(&new)));
        match older.flatten() {
            Some(at) => self.flights[at] = new,
            None if self.flights.len() < MOST_FLIGHTS => self.flights.push(new),
            None => {}
        }
        self.mark(new.access);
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
        self.flights.retain(|it| it.barriers & mask == 0);
    }

    /// Waits until `barrier` counts at most `limit` instructions.
    pub fn count_down(&mut self, barrier: usize, limit: u8) {
        let is_over = |it: &Flight| it.barriers >> barrier & 1 == 1 && it.since[barrier] >= limit;
        self.flights.retain(|it| !is_over(it));
    }

    /// Fills `carried` for a branch.
    pub fn depart(&self, carried: &mut Carried) {
        carried.flights.clone_from(&self.flights);
        carried.outcomes.clear();
        for back in 1..=RECENT.min(self.written) {
            let slot = self.recent[(self.written - back) % RECENT];
            let outcome = self.outcome(slot.into());
            let issued = self.age(outcome);
            if issued < HORIZON && issued < outcome.cycles.longest().into() {
                carried
                    .outcomes
                    .push((slot, Outcome { issued, ..*outcome }));
            }
        }
    }

    /// Adds what a branch has brought.
    pub fn arrive(&mut self, carried: &Carried) {
        for flight in &carried.flights {
            join(&mut self.flights, *flight);
            self.mark(flight.access);
        }
        for &(slot, outcome) in &carried.outcomes {
            if outcome.issued < self.age(self.outcome(slot.into())) {
                let issued = self.now.wrapping_sub(outcome.issued);
                self.set_outcome(slot.into(), Outcome { issued, ..outcome });
            }
        }
    }
}
