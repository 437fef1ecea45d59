//! The hazard checker's state: the outstanding accesses of instructions with a variable latency,
//! which are called *late*, and the pending results of those with a fixed one.

use super::fields::{BARRIERS, Fields, Guard};
use super::reader::{SLOTS, Use};
use super::timing::{Queue, Row};

/// More late accesses than this are not followed at once, so that any code is checked quickly.
const MOST_ACCESSES: usize = 256;
/// No fixed latency is longer.
const HORIZON: u32 = 32;
/// How many of the latest results can go along with a branch.
const RECENT: usize = 16;

/// What a late access that reads a register, and one that writes it, adds to its count.
const READ: u32 = 1;
const WRITTEN: u32 = 1 << 16;

/// A late read or write that nothing has waited for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LateAccess {
    /// The index of the word that started the access.
    pub origin: u32,
    pub access: Use,
    pub queue: Queue,
    pub guard: Guard,
    /// A bit for each barrier that cannot reach zero before the access is over.
    pub barriers: u8,
    /// For each of `barriers`, how many instructions the barrier has counted since.
    pub since: [u8; BARRIERS],
}

/// A result that takes a fixed time.
#[derive(Clone, Copy, Default)]
pub struct PendingResult {
    /// The index of the word that writes the result.
    pub origin: u32,
    /// When that word issued.
    pub issued: u32,
    pub cycles: Row,
}

/// What is outstanding along a branch's edge. The results' times are how long ago they issued.
#[derive(Default)]
pub struct EdgeState {
    pub accesses: Vec<LateAccess>,
    pub results: Vec<(u16, PendingResult)>,
}

/// What is under way at one point of the code.
pub struct State {
    /// The current cycle.
    pub now: u32,
    accesses: Vec<LateAccess>,
    /// For each register, how many late accesses read and write it.
    counts: Box<[u32; SLOTS]>,
    /// The latest result for each register.
    results: Box<[PendingResult; SLOTS]>,
    /// A ring of the slots of the latest results.
    recent: [u16; RECENT],
    /// How many results there have been.
    written: usize,
}

impl EdgeState {
    pub fn is_empty(&self) -> bool {
        self.accesses.is_empty() && self.results.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
            return;
        }
        for access in other.accesses {
            join(&mut self.accesses, access);
        }
        let room = MOST_ACCESSES.saturating_sub(self.results.len());
        self.results.extend(other.results.into_iter().take(room));
    }
}

/// Adds a late access that has come by another path, and tells whether it is one more.
fn join(accesses: &mut Vec<LateAccess>, new: LateAccess) -> bool {
    let key = |it: &LateAccess| (it.origin, it.access, it.barriers);
    if let Some(old) = accesses.iter_mut().find(|it| key(it) == key(&new)) {
        (old.since.iter_mut().zip(new.since)).for_each(|(old, new)| *old = new.min(*old));
        return false;
    }
    let has_room = accesses.len() < MOST_ACCESSES;
    accesses.extend(has_room.then_some(new));
    has_room
}

/// Changes the counts of the registers of `access` by `by` late accesses.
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
            accesses: Vec::new(),
            counts: Box::new([0; SLOTS]),
            results: Box::new([PendingResult::default(); SLOTS]),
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
        self.retire(|_| true);
    }

    pub fn has_accesses(&self) -> bool {
        !self.accesses.is_empty()
    }

    /// Ends the late accesses that are `over`.
    #[inline]
    pub fn retire(&mut self, over: impl Fn(&LateAccess) -> bool) {
        let mut index = 0;
        while let Some(late) = self.accesses.get(index) {
            if over(late) {
                recount(&mut self.counts, late.access, -1);
                self.accesses.swap_remove(index);
            } else {
                index += 1;
            }
        }
    }

    /// The cycles since the instruction of `result` issued.
    #[inline]
    pub fn age(&self, result: &PendingResult) -> u32 {
        self.now.wrapping_sub(result.issued)
    }

    #[inline]
    pub fn result(&self, slot: usize) -> &PendingResult {
        &self.results[slot % SLOTS]
    }

    #[inline]
    pub fn set_result(&mut self, slot: usize, result: PendingResult) {
        self.results[slot % SLOTS] = result;
        self.recent[self.written % RECENT] = slot as u16;
        self.written += 1;
    }

    /// Whether a late access reads or writes the register.
    #[inline]
    pub fn is_busy(&self, slot: usize) -> bool {
        self.counts[slot % SLOTS] != 0
    }

    #[inline]
    pub fn is_being_written(&self, slot: usize) -> bool {
        self.counts[slot % SLOTS] >= WRITTEN
    }

    pub fn accesses_to(&self, slot: usize) -> impl Iterator<Item = &LateAccess> {
        self.accesses
            .iter()
            .filter(move |it| it.access.slots().contains(&slot))
    }

    /// Adds a late access. An earlier read of the same registers in the same queue is over first,
    /// and so need not be kept.
    pub fn issue(&mut self, new: LateAccess) {
        let key = |it: &LateAccess| (it.access, it.queue, it.guard);
        let is_ordered = !new.access.writes() && new.queue.reads_with(new.queue);
        if is_ordered
            && self.is_busy(new.access.first.into())
            && let Some(older) = self.accesses.iter_mut().find(|it| key(it) == key(&new))
        {
            *older = new;
        } else if self.accesses.len() < MOST_ACCESSES {
            self.accesses.push(new);
            recount(&mut self.counts, new.access, 1);
        }
    }

    /// Notes the barriers of an instruction in `queue` on the late accesses before it.
    pub fn count(&mut self, fields: Fields, queue: Queue) {
        let counted = fields.counted();
        let finishing = fields.write.map_or(0, |it| 1 << it);
        for late in &mut self.accesses {
            for barrier in isagen_runtime::set_bits((late.barriers & counted).into()) {
                late.since[barrier] = late.since[barrier].saturating_add(1);
            }
            late.barriers |= match late.access.writes() {
                false if queue.reads_with(late.queue) => counted,
                true if queue.finishes_with(late.queue) => finishing,
                _ => 0,
            };
        }
    }

    /// Waits until the barriers in `mask` are zero.
    #[inline]
    pub fn wait(&mut self, mask: u8) {
        self.retire(|it| it.barriers & mask != 0);
    }

    /// Waits until `barrier` counts at most `limit` instructions.
    pub fn count_down(&mut self, barrier: usize, limit: u8) {
        let is_over =
            |it: &LateAccess| it.barriers >> barrier & 1 == 1 && it.since[barrier] >= limit;
        self.retire(is_over);
    }

    /// The state on the edge of a branch from here, with only the late accesses that are `kept`.
    pub fn depart(&self, mut kept: impl FnMut(&LateAccess) -> bool) -> EdgeState {
        let results = self.recent.iter().filter_map(|&slot| {
            let result = self.result(slot.into());
            let issued = self.age(result);
            (issued < result.cycles.longest().into())
                .then_some((slot, PendingResult { issued, ..*result }))
        });
        let accesses = self.accesses.iter().filter(|it| kept(it));
        EdgeState {
            accesses: accesses.copied().collect(),
            results: results.collect(),
        }
    }

    /// Merges in the state on an edge that leads here.
    pub fn arrive(&mut self, edge: &EdgeState) {
        for late in &edge.accesses {
            if join(&mut self.accesses, *late) {
                recount(&mut self.counts, late.access, 1);
            }
        }
        for &(slot, result) in &edge.results {
            if result.issued < self.age(self.result(slot.into())) {
                let issued = self.now.wrapping_sub(result.issued);
                self.set_result(slot.into(), PendingResult { issued, ..result });
            }
        }
    }
}
