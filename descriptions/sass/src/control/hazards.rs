//! The hazard checker: runs through code as a warp would, and notes each register that is used too
//! soon.
//!
//! One sweep covers straight code and branches forwards. What is under way at a branch backwards
//! starts another sweep, which follows only that and so is short. Where the checker cannot tell, it
//! says nothing: after an unknown word, a jump through a table or a call, nothing counts as under
//! way.

use std::collections::{BTreeMap, HashSet};

use isagen_runtime::{Flow, FormId};

use super::fields::{BARRIER_DELAY, BARRIERS, DRAIN, Fields, Guard};
use super::outstanding::{EdgeState, LateAccess, PendingResult, State};
use super::reader::{Reader, Role, Shape, Use};
use super::timing::Row;
use super::warning::{Hazard, Missing};
use crate::{WORD, roles};

/// In a list of the forms of words, stands for a word that still has to be decoded.
pub const UNKNOWN_FORM: FormId = FormId(u16::MAX);

const MOST_HAZARDS: usize = 1000;
/// A path that branches backwards more often than this is not followed further.
const MOST_SWEEPS: usize = 4;
/// A return is followed to this many of its function's callers.
const MOST_CALLERS: usize = 16;
/// No result of a fixed latency is under way for more words.
const LONGEST_LATENCY: usize = 16;

struct Checker<'a> {
    code: &'a [[u8; WORD]],
    forms: &'a [FormId],
    state: State,
    /// Whether this is the first sweep, in which instructions add to what is under way.
    is_first: bool,
    /// What branches bring to words in this sweep.
    ahead: BTreeMap<usize, EdgeState>,
    /// What branches backwards bring to words in the next sweep.
    behind: BTreeMap<usize, EdgeState>,
    /// The late accesses that have gone backwards to each word.
    followed: HashSet<(usize, u32, Use, u8)>,
    /// For the first word of each function, the words after the calls to it.
    callers: BTreeMap<usize, Vec<usize>>,
    /// The first hazard of each word.
    found: BTreeMap<usize, Hazard>,
    /// The barriers that the word before has set too late for this one to see.
    unseen: u8,
}

/// The hazards in `code`. `forms` may give the forms of some words, which spares decoding them.
pub fn find(reader: &mut Reader, code: &[u8], forms: &[FormId]) -> Vec<Hazard> {
    let (ahead, behind, followed, callers, found) = Default::default();
    let mut checker = Checker {
        code: code.as_chunks().0,
        forms,
        state: State::new(),
        is_first: true,
        ahead,
        behind,
        followed,
        callers,
        found,
        unseen: 0,
    };
    for _ in 0..MOST_SWEEPS {
        checker.sweep(reader);
        checker.is_first = false;
        checker.ahead = std::mem::take(&mut checker.behind);
    }
    checker.found.into_values().collect()
}

/// The word that is being checked.
struct Current<'a, 't> {
    reader: &'a Reader<'t>,
    shape: &'a Shape<'t>,
    index: usize,
    word: u128,
}

impl Current<'_, '_> {
    #[inline]
    fn guard(&self) -> Guard {
        self.reader.layout.guard(self.word)
    }
}

impl Checker<'_> {
    fn sweep(&mut self, reader: &mut Reader) {
        let first_key =
            |map: &BTreeMap<usize, _>| map.first_key_value().map_or(usize::MAX, |it| *it.0);
        let (mut index, mut arrival, mut busy_until) = (0, first_key(&self.ahead), 0);
        self.state.clear();
        while self.found.len() < MOST_HAZARDS {
            if !self.is_first && !self.state.has_accesses() && index >= busy_until {
                index = arrival;
                self.forget();
            }
            let Some(word) = self.code.get(index).map(|it| u128::from_le_bytes(*it)) else {
                return;
            };
            if index == arrival {
                self.state
                    .arrive(&self.ahead.remove(&index).unwrap_or_default());
                (arrival, busy_until) = (first_key(&self.ahead), index + LONGEST_LATENCY);
            }
            if let Some(form) = self.form_at(reader, index, word) {
                let shape = reader.shape(form, word);
                let current = Current {
                    reader,
                    shape: &reader.shapes[shape],
                    index,
                    word,
                };
                self.run(&current);
                if current.shape.may_branch {
                    self.branch(&current);
                    arrival = first_key(&self.ahead);
                }
            } else {
                self.forget();
            }
            index += 1;
        }
    }

    /// The form of `word`, which has this index.
    #[inline(always)]
    fn form_at(&self, reader: &Reader, index: usize, word: u128) -> Option<FormId> {
        let known = self.forms.get(index).filter(|&&it| it != UNKNOWN_FORM);
        known.copied().or_else(|| reader.form(word))
    }

    /// Takes nothing to be under way.
    fn forget(&mut self) {
        self.state.clear();
        self.unseen = 0;
    }

    /// Checks one word, and notes what it starts.
    #[inline(always)]
    fn run(&mut self, current: &Current) {
        let (reader, shape, word) = (current.reader, current.shape, current.word);
        let (fields, timing) = (reader.layout.fields(word), &shape.timing);
        if fields.wait != 0 {
            self.wait(current.index, fields.wait);
        }
        if timing.counts_down {
            self.count_down(current);
        }
        let runs = !current.guard().is_never();
        if runs {
            reader.uses(
                shape,
                word,
                #[inline(always)]
                |own| match own.role {
                    Role::Result => self.write(current, own),
                    _ => self.read(current, own),
                },
            );
        }
        self.unseen = 0;
        if fields.counted() != 0 || timing.reads_late || timing.writes_late {
            self.issue(current, fields, runs);
        }
        match fields.stall {
            DRAIN => self.state.drain(),
            stall => self.state.now = self.state.now.wrapping_add(stall.into()),
        }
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

    /// Runs a wait that the instruction's operands state: for a set of barriers, or for a count.
    #[cold]
    fn count_down(&mut self, current: &Current) {
        let (isa, form) = (&current.reader.isa, current.shape.form);
        let inst = current.reader.inst(form, current.word, 0);
        let value = |key| Some(inst.values[roles::operand(isa, form, key)?] as u8);
        self.state.wait(value("operands.waited_set").unwrap_or(0));
        let barrier = value("operands.counted_barrier").map(|it| usize::from(it) % BARRIERS);
        if let (Some(barrier), Some(limit)) = (barrier, value("operands.count_limit")) {
            self.state.count_down(barrier, limit);
        }
    }

    #[inline(always)]
    fn read(&mut self, current: &Current, own: Use) {
        let column = match own.role {
            Role::Guard => Row::GUARD,
            _ => current.shape.timing.unit,
        };
        own.each(
            #[inline(always)]
            |slot| {
                if self.state.is_being_written(slot) {
                    self.check_accesses(current, own, slot);
                }
                let result = self.state.result(slot);
                if self.state.age(result) < result.cycles.get(column).into() {
                    self.check_result(current, own, slot, column);
                }
            },
        );
    }

    #[inline(always)]
    fn write(&mut self, current: &Current, own: Use) {
        let timing = &current.shape.timing;
        let result = PendingResult {
            origin: current.index as u32,
            issued: self.state.now,
            cycles: timing.cycles(own.is_predicate()),
        };
        own.each(
            #[inline(always)]
            |slot| {
                if self.state.is_busy(slot) {
                    self.check_accesses(current, own, slot);
                }
                if self.is_first && !timing.writes_late {
                    self.state.set_result(slot, result);
                }
            },
        );
    }

    /// Reports a register that is read sooner than its writer's row says, unless it is the later
    /// one of a span, or no thread runs both instructions.
    #[cold]
    fn check_result(&mut self, current: &Current, own: Use, slot: usize, column: u8) {
        let (reader, result) = (current.reader, *self.state.result(slot));
        let cause = u128::from_le_bytes(self.code[result.origin as usize]);
        let is_later_part = slot > own.first.into();
        let mut slack = if is_later_part {
            current.shape.timing.stagger
        } else {
            0
        };
        let form = self.form_at(reader, result.origin as usize, cause);
        if let Some(shape) = form.and_then(|it| reader.known_shape(it, cause)) {
            let shape = &reader.shapes[shape];
            reader.uses(shape, cause, |it| {
                if it.writes() && it.is_general() && usize::from(it.first) == slot {
                    slack = slack.max(shape.timing.stagger);
                }
            });
        }
        let found = self.state.age(&result) as u8;
        let needed = result.cycles.get(column).saturating_sub(slack);
        if found < needed && !reader.layout.guard(cause).excludes(current.guard()) {
            let missing = Missing::Stall {
                register: reader.register(slot),
                found,
                needed,
            };
            self.report(current.index, result.origin as usize, missing);
        }
    }

    /// Reports a late access to `slot` that `own` may overtake.
    #[cold]
    fn check_accesses(&mut self, current: &Current, own: Use, slot: usize) {
        let timing = &current.shape.timing;
        let follows = own.writes() && timing.writes_late;
        let matters = |late: &&LateAccess| {
            let conflicts = match late.access.writes() {
                true => !(follows && late.queue.finishes_with(timing.queue)),
                false => own.writes() && !(follows && late.queue.reads_with(timing.queue)),
            };
            conflicts && !late.guard.excludes(current.guard())
        };
        let late = self.state.accesses_to(slot).find(matters).copied();
        if let Some(late) = late
            && let Some(register) = current.reader.register(slot)
        {
            let barrier = (late.barriers != 0).then(|| late.barriers.trailing_zeros() as u8);
            let missing = Missing::Wait {
                register,
                written: late.access.writes(),
                barrier,
            };
            self.report(current.index, late.origin as usize, missing);
            // One missing wait is one mistake.
            self.state.retire(|it| it.origin == late.origin);
        }
    }

    /// Notes a word's barriers and, if it `runs`, its late accesses.
    #[inline(never)]
    fn issue(&mut self, current: &Current, fields: Fields, runs: bool) {
        let (timing, origin) = (&current.shape.timing, current.index as u32);
        if fields.counted() != 0 {
            self.state.count(fields, timing.queue);
        }
        if fields.stall != DRAIN && fields.stall < BARRIER_DELAY {
            self.unseen = fields.counted();
        }
        if !self.is_first {
            // From here on, the first sweep has followed them.
            return self.state.retire(|it| it.origin == origin);
        } else if !runs || !timing.queue.is_known() {
            return;
        }
        current.reader.uses(current.shape, current.word, |access| {
            let barriers = match access.role {
                // An atomic tells whether it could go ahead as soon as it has its address.
                Role::Result if timing.writes_late && access.is_predicate() => fields.counted(),
                Role::Result if timing.writes_late => fields.write.map_or(0, |it| 1 << it),
                // Predicates and uniform registers are read at once.
                Role::Source if timing.reads_late && access.is_general() => fields.counted(),
                _ => return,
            };
            self.state.issue(LateAccess {
                origin,
                access,
                queue: timing.queue,
                guard: current.guard(),
                barriers,
                since: [0; BARRIERS],
            });
        });
    }

    /// Sends what is under way to wherever the word may lead.
    #[inline(never)]
    fn branch(&mut self, current: &Current) {
        let index = current.index;
        let (flow, target) = current.reader.flow(current.shape, current.word, index);
        if let Some(target) = target {
            // What is older than a loop has been at its top already.
            self.send(index, target, if target <= index { target } else { 0 });
        }
        match (flow, target) {
            (Flow::Call, Some(target)) if self.is_first => {
                let callers = self.callers.entry(target).or_default();
                callers.extend((callers.len() < MOST_CALLERS).then_some(index + 1));
            }
            (Flow::Return, _) => {
                if let Some((&start, callers)) = self.callers.range(..=index).next_back() {
                    // What came from one caller does not go back to another.
                    for caller in callers.clone() {
                        self.send(index, caller, start);
                    }
                }
            }
            _ => {}
        }
        let may_skip = matches!(flow, Flow::Call | Flow::Return) && !current.guard().is_always();
        if !matches!(flow, Flow::Next | Flow::Branch) && !may_skip {
            self.forget();
        }
    }

    /// Takes what is under way to `target`, but for the late accesses of words before `oldest`.
    fn send(&mut self, index: usize, target: usize, oldest: usize) {
        let goes_back = target <= index;
        let edge = self.state.depart(|it| {
            let key = (target, it.origin, it.access, it.barriers);
            it.origin as usize >= oldest
                && (!goes_back || self.is_first || self.followed.insert(key))
        });
        if !edge.is_empty() && target < self.code.len() {
            let waiting = match goes_back {
                true => &mut self.behind,
                false => &mut self.ahead,
            };
            waiting.entry(target).or_default().add(edge);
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
