//! The hazard checker: runs through code as a warp would, and notes each register that is used too soon.
//!
//! One sweep covers straight code and branches forwards. What is under way at a branch backwards starts
//! another sweep, which follows only that and so is short. Where it cannot tell, it says nothing: after
//! an unknown word, a jump through a table or a call, nothing counts as under way.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use isagen_runtime::{Flow, FormId, Register};

use super::fields::{BARRIER_DELAY, BARRIERS, DRAIN, Fields};
use super::flights::{Carried, Flight, Guard, Outcome, State};
use super::step::{Reader, Role, Use};
use super::timing::{Row, Timing};
use crate::{WORD, operand};

/// Stands among the forms that are told for one that is not.
pub const UNTOLD: FormId = FormId(u16::MAX);

const MOST_HAZARDS: usize = 1000;
/// A path that branches backwards more often than this is not followed further.
const MOST_SWEEPS: usize = 4;
/// A return is followed to this many of its function's callers.
const MOST_CALLERS: usize = 16;
/// No result of a fixed latency is under way for more words.
const LONGEST_LATENCY: usize = 16;

/// An instruction that may run too soon after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hazard {
    /// The index of its word.
    pub word: usize,
    /// The index of the other's.
    pub cause: usize,
    /// What would make it right.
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
        /// The cycles between the two.
        found: u8,
        /// The cycles that have to be.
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
                let (access, kind) = if written {
                    ("written", "write")
                } else {
                    ("read", "read")
                };
                let advice = match barrier {
                    Some(barrier) => format!("wait on barrier {barrier}"),
                    None => format!("give that one a {kind} barrier, and wait on it"),
                };
                format!(
                    "an earlier instruction may not have {access} {} yet; {advice}",
                    name(register)
                )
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

struct Checker<'a, 't> {
    reader: &'a mut Reader<'t>,
    code: &'a [[u8; WORD]],
    forms: &'a [FormId],
    state: State,
    /// Whether this is the first sweep, in which instructions add to what is under way.
    is_first: bool,
    /// What branches bring to words in this sweep, and in the next.
    ahead: BTreeMap<usize, Carried>,
    behind: BTreeMap<usize, Carried>,
    /// The flights that have gone backwards to each word.
    followed: HashSet<(usize, u32, Use, u8)>,
    /// For the first word of each function, the words after the calls to it.
    callers: BTreeMap<usize, Vec<usize>>,
    found: BTreeMap<usize, Hazard>,
    uses: Vec<Use>,
    carried: Carried,
    /// The barriers that the word before has set too late for this one to see.
    unseen: u8,
}

/// `forms` may tell the forms of some words, which spares decoding them.
pub fn find(reader: &mut Reader, code: &[u8], forms: &[FormId]) -> Vec<Hazard> {
    let (ahead, behind, followed, callers, found, uses, carried) = Default::default();
    let mut checker = Checker {
        reader,
        code: code.as_chunks().0,
        forms,
        state: State::new(),
        is_first: true,
        ahead,
        behind,
        followed,
        callers,
        found,
        uses,
        carried,
        unseen: 0,
    };
    for _ in 0..MOST_SWEEPS {
        checker.sweep();
        checker.is_first = false;
        checker.ahead = std::mem::take(&mut checker.behind);
    }
    checker.found.into_values().collect()
}

impl Checker<'_, '_> {
    fn sweep(&mut self) {
        let first_key =
            |map: &BTreeMap<usize, _>| map.first_key_value().map_or(usize::MAX, |it| *it.0);
        let (mut index, mut arrival, mut busy_until) = (0, first_key(&self.ahead), 0);
        self.state.clear();
        while self.found.len() < MOST_HAZARDS {
            if !self.is_first && self.state.flights.is_empty() && index >= busy_until {
                (index, self.unseen) = (arrival, 0);
                self.state.drain();
            }
            let Some(word) = self.code.get(index) else {
                return;
            };
            if index == arrival {
                self.state
                    .arrive(&self.ahead.remove(&index).unwrap_or_default());
                (arrival, busy_until) = (first_key(&self.ahead), index + LONGEST_LATENCY);
            }
            if self.run(index, u128::from_le_bytes(*word)) {
                arrival = first_key(&self.ahead);
            }
            index += 1;
        }
    }

    /// Checks one word and notes what it starts. It tells whether the word may have branched.
    #[inline]
    fn run(&mut self, index: usize, word: u128) -> bool {
        let known = self.forms.get(index).copied().filter(|&it| it != UNTOLD);
        let Some(form) = known.or_else(|| self.reader.form(word)) else {
            self.state.clear();
            self.unseen = 0;
            return false;
        };
        let shape = self.reader.shape(form, word);
        let shape = &self.reader.shapes[shape];
        let (timing, may_branch) = (shape.timing, shape.may_branch);
        let (fields, guard) = (Fields::of(word), Guard::of(word));
        let mut uses = std::mem::take(&mut self.uses);
        uses.clear();
        if !guard.is_never() {
            self.reader.uses(shape, word, &mut uses);
        }

        if fields.wait != 0 {
            self.wait(index, fields.wait);
        }
        if timing.counts_down {
            self.count_down(form, word);
        }
        for &own in &uses {
            self.check(index, &timing, guard, own);
        }
        if fields.counted() != 0 {
            self.state.count(fields, timing.queue);
        }
        if self.is_first {
            self.start(index, &timing, fields, guard, &uses);
        } else if timing.reads_late || timing.writes_late {
            // From here on, the first sweep has followed them.
            self.state.flights.retain(|it| it.origin as usize != index);
        }
        self.uses = uses;

        let is_hasty = fields.stall != DRAIN && fields.stall < BARRIER_DELAY;
        self.unseen = if is_hasty { fields.counted() } else { 0 };
        match fields.stall {
            DRAIN => self.state.drain(),
            stall => self.state.now = self.state.now.wrapping_add(stall.into()),
        }
        if may_branch {
            self.branch(index, form, word);
        }
        may_branch
    }

    fn wait(&mut self, index: usize, mask: u8) {
        if mask & self.unseen != 0 {
            let missing = Missing::Stall {
                register: None,
                found: 1,
                needed: BARRIER_DELAY,
            };
            self.report(index, index - 1, missing);
        }
        self.state.wait(mask);
    }

    #[cold]
    fn count_down(&mut self, form: FormId, word: u128) {
        let inst = self.reader.inst(form, word, 0);
        let value = |name| Some(inst.values[operand(&self.reader.isa, form, name)?] as u8);
        self.state.wait(value("set").unwrap_or(0));
        if let (Some(barrier), Some(limit)) = (value("barrier"), value("limit")) {
            self.state
                .count_down(usize::from(barrier) % BARRIERS, limit);
        }
    }

    #[inline]
    fn check(&mut self, index: usize, timing: &Timing, guard: Guard, own: Use) {
        for slot in own.slots() {
            if self.state.may_be_busy(slot, own.writes()) {
                self.check_flights(index, timing, guard, own, slot);
            }
            let outcome = self.state.outcome(slot);
            let column = if own.role == Role::Guard {
                Row::GUARD
            } else {
                timing.unit
            };
            let (age, cycles) = (self.state.age(outcome), outcome.cycles.get(column));
            if age < cycles.into() && !own.writes() {
                let late = if slot > own.first.into() {
                    timing.stagger
                } else {
                    0
                };
                let (needed, outcome) = (cycles.saturating_sub(outcome.early.max(late)), *outcome);
                if age < needed.into() && !outcome.guard.excludes(guard) {
                    let register = self.reader.register(slot);
                    let missing = Missing::Stall {
                        register,
                        found: age as u8,
                        needed,
                    };
                    self.report(index, outcome.origin as usize, missing);
                }
            }
        }
    }

    fn check_flights(
        &mut self,
        index: usize,
        timing: &Timing,
        guard: Guard,
        own: Use,
        slot: usize,
    ) {
        let matters = |flight: &Flight| {
            let follows = own.writes() && timing.writes_late;
            let conflicts = match flight.access.writes() {
                true => !(follows && flight.queue.finishes_with(timing.queue)),
                false => own.writes() && !(follows && flight.queue.reads_with(timing.queue)),
            };
            conflicts && !flight.guard.excludes(guard)
        };
        if let Some(flight) = self.state.flight_on(slot, matters)
            && let Some(register) = self.reader.register(slot)
        {
            let barrier = (flight.barriers != 0).then(|| flight.barriers.trailing_zeros() as u8);
            let missing = Missing::Wait {
                register,
                written: flight.access.writes(),
                barrier,
            };
            self.report(index, flight.origin as usize, missing);
            // One missing wait is one mistake.
            self.state.flights.retain(|it| it.origin != flight.origin);
        }
    }

    #[inline]
    fn start(&mut self, index: usize, timing: &Timing, fields: Fields, guard: Guard, uses: &[Use]) {
        let origin = index as u32;
        for &access in uses {
            let flight = |barriers| Flight {
                origin,
                access,
                queue: timing.queue,
                guard,
                barriers,
                since: [0; BARRIERS],
            };
            match access.role {
                Role::Result if !timing.writes_late => {
                    let cycles = if access.is_predicate() {
                        timing.predicate_cycles
                    } else {
                        timing.value_cycles
                    };
                    let mut early = timing.stagger;
                    for slot in access.slots() {
                        let issued = self.state.now;
                        self.state.set_outcome(
                            slot,
                            Outcome {
                                origin,
                                issued,
                                cycles,
                                early,
                                guard,
                            },
                        );
                        early = 0;
                    }
                }
                _ if !timing.queue.is_known() => {}
                // An atomic tells whether it could go ahead as soon as it has its address.
                Role::Result if access.is_predicate() => {
                    self.state.launch(flight(fields.counted()))
                }
                Role::Result => self
                    .state
                    .launch(flight(fields.write.map_or(0, |it| 1 << it))),
                // Predicates and uniform registers are read at once.
                Role::Source if timing.reads_late && access.is_general() => {
                    self.state.launch(flight(fields.counted()));
                }
                _ => {}
            }
        }
    }

    fn branch(&mut self, index: usize, form: FormId, word: u128) {
        let (flow, target) = self.reader.flow(form, word, index);
        let mut carried = std::mem::take(&mut self.carried);
        if target.is_some() || flow == Flow::Return {
            self.state.depart(&mut carried);
        }
        if let Some(target) = target {
            self.send(index, target, &mut carried);
        }
        match (flow, target) {
            (Flow::Call, Some(target)) if self.is_first => {
                self.callers.entry(target).or_default().push(index + 1);
            }
            (Flow::Return, _) => {
                if let Some((&start, callers)) = self.callers.range(..=index).next_back() {
                    let callers: Vec<usize> = callers.iter().copied().take(MOST_CALLERS).collect();
                    // What came from one caller does not go back to another.
                    carried.flights.retain(|it| it.origin as usize >= start);
                    callers
                        .into_iter()
                        .for_each(|it| self.send(index, it, &mut carried));
                }
            }
            _ => {}
        }
        self.carried = carried;
        let may_skip = matches!(flow, Flow::Call | Flow::Return) && !Guard::of(word).is_always();
        if !matches!(flow, Flow::Next | Flow::Branch) && !may_skip {
            self.state.clear();
            self.unseen = 0;
        }
    }

    fn send(&mut self, index: usize, target: usize, carried: &mut Carried) {
        if target > index && target < self.code.len() && !carried.is_empty() {
            self.ahead.entry(target).or_default().add(carried);
        } else if target <= index {
            let is_new = |it: &&Flight| {
                self.followed
                    .insert((target, it.origin, it.access, it.barriers))
            };
            let new = Carried {
                flights: carried.flights.iter().filter(is_new).copied().collect(),
                outcomes: carried.outcomes.clone(),
            };
            if !new.is_empty() {
                self.behind.entry(target).or_default().add(&new);
            }
        }
    }

    #[cold]
    fn report(&mut self, word: usize, cause: usize, missing: Missing) {
        self.found.entry(word).or_insert(Hazard {
            word,
            cause,
            missing,
        });
    }
}
