//! Makes each instruction stall until the next can have its operands.
//!
//! For each word in turn, this looks back along every path for as long as a latency can last, and
//! lengthens the stall right before the word. Stalls only grow, so what was enough stays enough.

use super::fields::{BARRIER_DELAY, DRAIN, LONGEST_STALL, LONGEST_WITHOUT_YIELD};
use super::graph::Graph;
use super::reader::{Role, Use};
use super::timing::{Overlap, Row, Timing};

/// No instruction that drains is under way for more words than this.
const LONGEST_DRAIN: usize = 64;
/// No reuse flag reaches past this many words.
const LONGEST_REUSE: usize = 3;
/// The cycles from any write to a late one of the same register.
const BEFORE_LATE_WRITE: u8 = 6;
/// As NVIDIA's compiler has it, a warp that stalls for longer lets another run.
const LONGEST_BUSY_STALL: u8 = 2;

/// The cycles that have to lie between two instructions, because of one register of each.
fn distance((first, earlier): (&Timing, Use), (second, later): (&Timing, Use)) -> u8 {
    let row = first.cycles(earlier.is_predicate());
    let cycles = match (earlier.role, later.role) {
        (Role::Result, _) if first.writes_late && row.is_empty() => return 0,
        (Role::Result, Role::Guard) => row.get(Row::GUARD),
        (Role::Result, Role::Result) if second.writes_late => row.longest().max(BEFORE_LATE_WRITE),
        (Role::Result, _) => row.get(second.unit),
        (_, Role::Result) => return first.holds + u8::from(second.writes_late),
        _ => return 0,
    };
    match cycles {
        0 => LONGEST_STALL,
        _ => (cycles + first.margin.max(second.margin)).min(LONGEST_STALL),
    }
}

/// The cycles after which anything may follow a word.
fn longest(graph: &Graph, index: usize) -> u8 {
    let timing = &graph.facts(index).timing;
    let cycles = |it: &Use| match it.role {
        Role::Result if timing.writes_late && timing.value_cycles.is_empty() => 0,
        Role::Result => LONGEST_STALL,
        _ => timing.holds + 1,
    };
    graph.uses(index).iter().map(cycles).max().unwrap_or(0)
}

/// The stall that the word before `reader` needs because of `writer` and the words before that.
/// `elapsed` counts the cycles from `writer` to the word before `reader`. With no reader, anything
/// may come. `stale` gets the words whose reuse flags would outlast a write.
fn shortfall(
    graph: &Graph,
    writer: usize,
    elapsed: u8,
    reader: Option<usize>,
    stale: &mut Vec<usize>,
) -> u8 {
    let word = &graph.words[writer];
    let mut needed = reader.map_or_else(|| longest(graph, writer), |_| 0);
    if let Some(reader) = reader {
        let (first, second) = (&graph.facts(writer).timing, &graph.facts(reader).timing);
        if first.unit == second.unit {
            needed = first.interval.min(second.interval);
        }
        for &later in graph.uses(reader) {
            for &earlier in graph.uses(writer).iter().filter(|it| it.overlaps(later)) {
                needed = needed.max(distance((first, earlier), (second, later)));
                stale
                    .extend((word.reuses && later.writes() && !earlier.writes()).then_some(writer));
            }
        }
    }
    let mut most = needed.saturating_sub(elapsed);
    for before in graph
        .predecessors(writer)
        .filter(|&it| graph.is_unstated(it))
    {
        let elapsed = elapsed + graph.words[before].fields.stall;
        if elapsed + 1 < LONGEST_STALL {
            most = most.max(shortfall(graph, before, elapsed, reader, stale));
        }
    }
    most
}

/// Sets the stalls and the yield flags, and drops the reuse flags that cannot stay.
pub fn choose(graph: &mut Graph) {
    let unstated = Vec::from_iter(graph.unstated());
    for &index in &unstated {
        let (timing, words) = (graph.facts(index).timing, &graph.words);
        let counted = words[index].fields.counted();
        let waits = |next: usize| {
            words
                .get(next)
                .is_none_or(|it| it.fields.wait & counted != 0)
        };
        let is_awaited = counted != 0 && graph.successors(index).any(waits);
        graph.words[index].fields.stall = match timing.overlap {
            Overlap::Alone => LONGEST_STALL,
            _ if is_awaited => timing.least_stall.max(BARRIER_DELAY),
            _ => timing.least_stall.max(1),
        };
    }

    let mut stale = Vec::new();
    for &index in &unstated {
        // Each word is visited as the one before its successors, whose own stalls do not matter.
        let mut needed = 0;
        for next in graph.successors(index) {
            let reader = Some(next).filter(|&it| graph.is_unstated(it) && !graph.is_fence(it));
            needed = needed.max(shortfall(graph, index, 0, reader, &mut stale));
        }
        let stall = &mut graph.words[index].fields.stall;
        *stall = needed.max(*stall);
    }
    stale
        .into_iter()
        .for_each(|it| graph.words[it].reuses = false);

    for index in unstated {
        let (timing, word) = (graph.facts(index).timing, &mut graph.words[index]);
        let stall = word.fields.stall;
        word.reuses &= stall <= LONGEST_WITHOUT_YIELD;
        let busy = timing
            .least_stall
            .clamp(LONGEST_BUSY_STALL, LONGEST_WITHOUT_YIELD);
        word.fields.yields = !word.reuses && stall > busy;
        word.fields.stall = if timing.drains { DRAIN } else { stall };
    }
    slow_down_stated(graph);
}

/// A stated word that an unstated one may follow stalls until all that is under way has finished.
fn slow_down_stated(graph: &mut Graph) {
    let mut draining_until = 0;
    for index in 0..graph.words.len() {
        if graph.facts(index).timing.drains {
            draining_until = index + LONGEST_DRAIN;
        }
        let word = &graph.words[index];
        let is_followed = graph.successors(index).any(|it| graph.is_unstated(it));
        if !word.is_stated || !(word.leaves && word.target.is_none() || is_followed) {
            continue;
        }
        let drains = index < draining_until || word.fields.stall == DRAIN;
        let fields = &mut graph.words[index].fields;
        (fields.stall, fields.yields) = (if drains { DRAIN } else { LONGEST_STALL }, true);
        // A source stays in the cache past instructions that have none in its place.
        let recent = &mut graph.words[index.saturating_sub(LONGEST_REUSE)..=index];
        recent.iter_mut().for_each(|it| it.reuses = false);
    }
}
