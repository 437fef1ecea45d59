//! A warp's control flow. Threads that part stay apart until an instruction brings them together.

use std::collections::VecDeque;

use anyhow::{Context, Result, bail, ensure};

use super::Machine;
use super::parse::{Inst, Kind};
use super::thread::{File, Step, Thread};

pub const WARP: usize = 32;
/// A launch that issues more is taken never to end.
const MOST_ISSUED: u64 = 200_000_000;

/// Threads that run together, and the position of their next instruction.
#[derive(Clone, Copy)]
struct Group {
    lanes: u32,
    next: usize,
}

/// What a group is waiting for.
#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// The threads of this convergence barrier, at a `BSYNC`.
    Barrier(usize),
    /// All living threads of the warp, at a `WARPSYNC`.
    Warp,
}

pub struct Warp {
    threads: Vec<Thread>,
    uniform: File,
    /// A bit for each thread that has not exited.
    alive: u32,
    ready: VecDeque<Group>,
    waiting: Vec<(Wait, Group)>,
    /// For each convergence barrier, the threads that are expected and where they go on.
    barriers: [Group; 16],
    block_barrier: Option<u32>,
}

fn lanes(mask: u32) -> impl Iterator<Item = usize> {
    (0..WARP).filter(move |lane| mask >> lane & 1 == 1)
}

fn target(inst: &Inst) -> Result<usize> {
    match inst.operands.last().map(|it| &it.kind) {
        Some(&Kind::Target(target)) => Ok(target),
        _ => bail!("expected a label"),
    }
}

/// The number of the convergence barrier that `inst` names.
fn barrier(inst: &Inst) -> Result<usize> {
    let named = inst.operands.iter().find_map(|it| match &it.kind {
        Kind::Name(name) => name.strip_prefix('B')?.parse().ok(),
        _ => None,
    });
    named
        .filter(|&index| index < 16)
        .context("expected a convergence barrier")
}

impl Warp {
    /// The warp that starts at thread `first` of a block of `count`.
    pub fn new(first: u32, count: u32) -> Self {
        let ids = first..count.min(first + WARP as u32);
        let alive = u32::MAX >> (WARP - ids.len());
        Self {
            threads: ids
                .map(|id| Thread {
                    id,
                    file: File::FRESH,
                    stack: Vec::new(),
                })
                .collect(),
            uniform: File::FRESH,
            alive,
            ready: [Group {
                lanes: alive,
                next: 0,
            }]
            .into(),
            waiting: Vec::new(),
            barriers: [Group { lanes: 0, next: 0 }; 16],
            block_barrier: None,
        }
    }

    /// The barrier of the block that the warp waits at; `None` if the warp has ended.
    pub fn block_barrier(&self) -> Option<u32> {
        self.block_barrier
    }

    /// Runs up to the next barrier of the block, or to the end.
    pub fn run(&mut self, code: &[Inst], machine: &mut Machine) -> Result<()> {
        self.block_barrier = None;
        while self.block_barrier.is_none() {
            let Some(group) = self.ready.pop_front() else {
                ensure!(self.alive == 0, "the threads of a warp wait for each other");
                break;
            };
            let inst = code.get(group.next).context("it runs past the end")?;
            machine.issued += 1;
            ensure!(machine.issued < MOST_ISSUED, "it does not end");
            let issued = self.issue(inst, group, machine);
            issued.with_context(|| format!("at {:#x}: {}", group.next * 16, inst.text))?;
        }
        Ok(())
    }

    fn step<'a>(&'a mut self, inst: &'a Inst, lane: usize, machine: &'a mut Machine) -> Step<'a> {
        Step {
            inst,
            thread: &mut self.threads[lane],
            uniform: &mut self.uniform,
            machine,
        }
    }

    /// Makes `lanes` the next to run, from `next`.
    fn resume(&mut self, lanes: u32, next: usize) {
        if lanes != 0 {
            self.ready.push_front(Group { lanes, next });
        }
    }

    fn issue(&mut self, inst: &Inst, group: Group, machine: &mut Machine) -> Result<()> {
        let name = inst.name.as_str();
        let has_second = matches!(name, "BRA" | "EXIT" | "BREAK") && inst.predicates(0) > 0;
        let mut active = 0;
        for lane in lanes(group.lanes) {
            let mut step = self.step(inst, lane, machine);
            let guard = inst
                .guard
                .as_ref()
                .map_or(Ok(true), |guard| step.holds(guard))?;
            active |= u32::from(guard && (!has_second || step.test(0)?)) << lane;
        }
        let (next, idle) = (group.next + 1, group.lanes & !active);
        let Some(first) = lanes(active).next() else {
            self.resume(idle, next);
            return Ok(());
        };
        match name {
            "BRA" | "CALL" => {
                self.resume(idle, next);
                self.resume(active, target(inst)?);
                return Ok(());
            }
            "RET" => {
                let offset = self.step(inst, first, machine).bits(0, 2)?;
                for lane in lanes(active) {
                    let own = self.step(inst, lane, machine).bits(0, 2)?;
                    ensure!(own == offset, "the simulator lacks a divergent return");
                }
                self.resume(idle, next);
                self.resume(active, target(inst)? + offset as usize / 16);
                return Ok(());
            }
            "EXIT" | "BSYNC" | "WARPSYNC" => {
                let group = Group {
                    lanes: active,
                    next,
                };
                match name {
                    "EXIT" => self.alive &= !active,
                    "BSYNC" => self.waiting.push((Wait::Barrier(barrier(inst)?), group)),
                    _ => self.waiting.push((Wait::Warp, group)),
                }
                self.resume(idle, next);
                return self.release();
            }
            "YIELD" => {
                self.ready.push_back(Group { next, ..group });
                return Ok(());
            }
            "BSSY" => {
                let barrier = &mut self.barriers[barrier(inst)?];
                ensure!(barrier.lanes & self.alive == 0, "the barrier is in use");
                *barrier = Group {
                    lanes: active,
                    next: target(inst)?,
                };
            }
            "BREAK" => {
                self.barriers[barrier(inst)?].lanes &= !active;
                self.release()?;
            }
            "BAR" => {
                ensure!(active == self.alive, "only a part of the warp is here");
                self.block_barrier = Some(self.step(inst, first, machine).word(0)?);
            }
            "BPT" => bail!("it traps"),
            "VOTE" => self.vote(inst, active, machine)?,
            _ => {
                for lane in lanes(if inst.uniform { 1 << first } else { active }) {
                    let mut step = self.step(inst, lane, machine);
                    ensure!(
                        step.integer()? || step.float()? || step.access()?,
                        "the simulator lacks this"
                    );
                }
            }
        }
        self.resume(group.lanes, next);
        Ok(())
    }

    /// Gives each `active` thread the mask of those whose predicate holds, and whether all or any
    /// do.
    fn vote(&mut self, inst: &Inst, active: u32, machine: &mut Machine) -> Result<()> {
        let mut votes = 0u32;
        for lane in lanes(active) {
            votes |= u32::from(self.step(inst, lane, machine).test(2)?) << lane;
        }
        let holds = if inst.has("ALL") {
            votes == active
        } else {
            votes != 0
        };
        lanes(active).try_for_each(|lane| {
            let mut step = self.step(inst, lane, machine);
            step.set(0, votes)?;
            step.set(1, holds)
        })
    }

    /// Joins and resumes the waiting groups for which every expected thread has arrived.
    fn release(&mut self) -> Result<()> {
        let kinds: Vec<Wait> = self.waiting.iter().map(|it| it.0).collect();
        for wait in kinds {
            let groups = || self.waiting.iter().filter(|it| it.0 == wait).map(|it| it.1);
            let Some(Group { next, .. }) = groups().next() else {
                continue;
            };
            let here = groups().fold(0, |all, group| all | group.lanes);
            let expected = match wait {
                Wait::Barrier(index) => self.barriers[index],
                Wait::Warp => Group {
                    lanes: u32::MAX,
                    next,
                },
            };
            ensure!(
                here & !expected.lanes == 0,
                "threads arrive that are not expected"
            );
            ensure!(
                groups().all(|it| it.next == expected.next),
                "threads wait in the wrong place"
            );
            if here == expected.lanes & self.alive {
                self.waiting.retain(|it| it.0 != wait);
                self.resume(here, next);
                if let Wait::Barrier(index) = wait {
                    self.barriers[index].lanes = 0;
                }
            }
        }
        Ok(())
    }
}
