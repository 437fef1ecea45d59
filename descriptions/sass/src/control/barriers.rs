//! Gives late instructions their barriers, and makes those that depend on them wait.
//!
//! Any choice of barriers is right, since a barrier counts all that it is given and the waits
//! follow from the choice. So [`allocate`] goes by estimates along the text, and only [`wait`]
//! follows branches.

use std::collections::HashMap;

use super::fields::{ALL_BARRIERS, BARRIER_DELAY, BARRIERS, DRAIN};
use super::graph::Graph;
use super::reader::{Role, SLOTS, Use};
use super::timing::Overlap;

/// Estimates, in cycles: from one word to the next, and until a late instruction has read its
/// sources.
const ISSUE: u64 = 2;
const READING: u64 = 20;
const NEVER: u32 = u32::MAX;

/// After this many passes, a branch backwards waits on everything, so that one more settles it.
const MOST_PASSES: usize = 8;

/// When a barrier will be waited on first, and when what it counts will be done.
#[derive(Clone, Copy, Default)]
struct Plan {
    needed: u64,
    done: u64,
}

impl Plan {
    /// The cycles that are lost if one barrier serves both plans.
    fn cost(self, other: Self) -> u64 {
        let delay = |a: Self, b: Self| b.done.saturating_sub(a.needed.max(a.done));
        // The later of two results that are needed at different times arrives later, too.
        delay(self, other)
            + delay(other, self)
            + self.needed.abs_diff(other.needed).min(READING).div_ceil(4)
    }
}

/// Chooses the barrier that is best for `new` at the time `now`, and adds `new` to its plan.
fn pick(plans: &mut [Plan; BARRIERS], now: u64, new: Plan) -> u8 {
    let cost = |plan: Plan| match plan.needed > now {
        true => (plan.cost(new), 0),
        // The one that has been free the longest is the least likely to be busy on another path.
        false => (0, 1 + plan.needed),
    };
    let best = (0..BARRIERS).min_by_key(|&it| cost(plans[it])).unwrap_or(0);
    let plan = &mut plans[best];
    *plan = match plan.needed > now {
        true => Plan {
            needed: plan.needed.min(new.needed),
            done: plan.done.max(new.done),
        },
        false => new,
    };
    best as u8
}

/// The slots of those of `uses` that have this `role`.
fn slots(uses: &[Use], role: Role) -> impl Iterator<Item = usize> {
    let own = uses.iter().filter(move |it| it.role == role);
    own.flat_map(|it| it.slots())
}

/// For each word, the lowest index that execution can come to from it.
fn reach(graph: &Graph) -> Vec<u32> {
    let mut lowest = vec![0; graph.words.len()];
    let mut target = NEVER;
    for (index, word) in graph.words.iter().enumerate().rev() {
        target = target.min(word.target.unwrap_or(NEVER));
        lowest[index] = target.min(index as u32);
    }
    for index in 0..lowest.len() {
        lowest[index] = lowest[lowest[index] as usize];
    }
    lowest
}

/// Sets the read and the write barriers.
pub fn allocate(graph: &mut Graph) {
    count_stated(graph);
    // The next word in the text that touches each register, and the next and the last that write
    // it.
    let (mut next_touch, mut next_write) = ([NEVER; SLOTS], [NEVER; SLOTS]);
    let (mut last_write, mut last_handover) = ([None; SLOTS], None);
    let mut late = Vec::new();
    for index in graph.unstated().rev() {
        let (uses, facts, at) = (graph.uses(index), graph.facts(index), index as u32);
        if facts.counts_reads || facts.counts_writes {
            let result = slots(uses, Role::Result).map(|it| next_touch[it]).min();
            let source = slots(uses, Role::Source).map(|it| next_write[it]).min();
            late.push((index, result, source));
        }
        uses.iter().for_each(|it| next_touch[it.slots()].fill(at));
        for slot in slots(uses, Role::Result) {
            next_write[slot] = at;
            last_write[slot].get_or_insert(at);
        }
        last_handover = last_handover.or(graph.hands_over(index).then_some(at));
    }

    let (reach, mut plans) = (reach(graph), [Plan::default(); BARRIERS]);
    for (index, result, source) in late.into_iter().rev() {
        let (facts, now) = (*graph.facts(index), index as u64 * ISSUE);
        let alone = facts.timing.overlap == Overlap::Alone;
        let mut plan = |needed: u32, latency| {
            let needed = if alone {
                now + ISSUE
            } else {
                // What is needed only after a branch backwards is taken to be needed in its order.
                u64::from(needed) * ISSUE + if needed == NEVER { now } else { 0 }
            };
            let done = now + latency;
            pick(&mut plans, now, Plan { needed, done })
        };
        let write = (facts.counts_writes && (alone || result.is_some()))
            .then(|| plan(result.unwrap_or(NEVER), facts.timing.latency.into()));
        // A result arrives only after the sources were read, so its barrier can stand for them too.
        let overwritten = match write {
            Some(_) => source.is_some_and(|source| source < result.unwrap_or(NEVER)),
            None => slots(graph.uses(index), Role::Source)
                .any(|it| last_write[it].max(last_handover) >= Some(reach[index])),
        };
        let read = (facts.counts_reads && (alone || overwritten))
            .then(|| plan(source.unwrap_or(NEVER), READING));
        let fields = &mut graph.words[index].fields;
        (fields.read, fields.write) = (read, write);
    }
}

/// A stated instruction may lack a barrier because no stated one needs it. It gets one if it shares
/// a register with an unstated one, which waits on all barriers where it follows stated code.
fn count_stated(graph: &mut Graph) {
    let (mut touched, mut written) = ([false; SLOTS], [false; SLOTS]);
    for index in graph.unstated() {
        // A new branch can bring any two stated instructions together.
        if graph.words[index].target.is_some() && graph.hands_over(index)
            || graph.words[index].leaves
        {
            (touched, written) = ([true; SLOTS], [true; SLOTS]);
            break;
        }
        graph
            .uses(index)
            .iter()
            .for_each(|it| touched[it.slots()].fill(true));
        slots(graph.uses(index), Role::Result).for_each(|it| written[it] = true);
    }
    for index in 0..graph.words.len() {
        let (facts, uses) = (graph.facts(index), graph.uses(index));
        let result = facts.counts_writes && slots(uses, Role::Result).any(|it| touched[it]);
        let source = facts.counts_reads && slots(uses, Role::Source).any(|it| written[it]);
        let word = &mut graph.words[index];
        let fields = &mut word.fields;
        if word.is_stated && result && fields.write.is_none() {
            fields.write = Some(0);
        } else if word.is_stated && source && fields.counted() == 0 {
            fields.read = Some(1);
        } else {
            continue;
        }
        if fields.stall != DRAIN {
            fields.stall = fields.stall.max(BARRIER_DELAY);
        }
    }
}

/// What unstated instructions have left unfinished at some point.
#[derive(Default)]
struct Pending {
    /// Registers that are still to be read or written, each with the bit of the barrier that tells.
    uses: Vec<(Use, u8)>,
    /// The barriers that the next word has to wait on, whatever it is.
    due: u8,
    /// The barriers that are due at the next word only if its source line states no fields.
    due_if_unstated: u8,
}

impl Pending {
    /// Adds what `other` has, and tells whether that was more.
    fn merge(&mut self, other: &Self) -> bool {
        let before = (self.uses.len(), self.due, self.due_if_unstated);
        self.uses.extend(&other.uses);
        self.uses.sort_unstable();
        self.uses.dedup();
        self.due |= other.due;
        self.due_if_unstated |= other.due_if_unstated;
        before != (self.uses.len(), self.due, self.due_if_unstated)
    }

    /// Makes a word wait for what it depends on, and adds what it leaves unfinished.
    fn pass(&mut self, graph: &mut Graph, index: usize) {
        let (word, facts, uses) = (&graph.words[index], graph.facts(index), graph.uses(index));
        let mut wait = word.fields.wait | self.due;
        match word.is_stated {
            true => {}
            false if graph.is_fence(index) => wait |= ALL_BARRIERS,
            false => wait |= self.due_if_unstated,
        }
        let takes_all = word.is_stated || facts.timing.overlap != Overlap::Any;
        for &(late, barrier) in &self.uses {
            let depends = |own: &Use| own.overlaps(late) && (own.writes() || late.writes());
            if wait & barrier == 0 && (takes_all || uses.iter().any(depends)) {
                wait |= barrier;
            }
        }
        if !facts.can_wait {
            // Such a word has no registers either, so the next word can wait in its place.
            self.due_if_unstated |= wait;
            return;
        }
        self.uses.retain(|it| it.1 & wait == 0);
        (self.due, self.due_if_unstated) = (0, 0);
        let fields = word.fields;
        if !word.is_stated && facts.timing.overlap == Overlap::Alone {
            self.due = fields.counted();
        } else if !word.is_stated {
            for &own in uses {
                let barrier = match own.role {
                    Role::Guard => None,
                    Role::Source => fields.read.or(fields.write),
                    Role::Result => fields.write,
                };
                let late = barrier.map(|it| (own, 1 << it));
                self.uses.extend(late.filter(|it| !self.uses.contains(it)));
            }
        }
        graph.words[index].fields.wait = wait;
    }
}

/// Sets the waits. They only grow from pass to pass, as does what is pending at each branch's
/// target.
pub fn wait(graph: &mut Graph) {
    let mut at_targets: HashMap<u32, Pending> = HashMap::new();
    for pass in 1.. {
        let (mut pending, mut is_settled) = (Pending::default(), true);
        for index in 0..graph.words.len() {
            if graph.words[index].is_target
                && let Some(arriving) = at_targets.get(&(index as u32))
            {
                pending.merge(arriving);
            }
            let target = graph.words[index].target;
            let goes_back = target.is_some_and(|it| it as usize <= index);
            if goes_back && pass > MOST_PASSES {
                pending.due |= pending.uses.iter().fold(0, |all, it| all | it.1);
            }
            pending.pass(graph, index);
            if let Some(target) = target {
                is_settled &= !(at_targets.entry(target).or_default().merge(&pending) && goes_back);
            }
            if !graph.words[index].goes_on {
                pending = Pending::default();
            }
        }
        if is_settled {
            break;
        }
    }
}
