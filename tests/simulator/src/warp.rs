//! A warp's control flow. Threads that part stay apart until an instruction brings them together.

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};

use crate::host::Request;
use crate::processor::{Issued, Processor, Threads};

pub const WARP: usize = 32;

/// Threads that run together, and the address of their next instruction.
#[derive(Clone, Copy)]
struct Group {
    lanes: u32,
    next: u64,
}

/// What a group is waiting for.
#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// The threads of this convergence barrier, at a `BSYNC`.
    Barrier(usize),
    /// The living threads of this mask, at a `WARPSYNC`.
    Warp(u32),
}

pub struct Warp {
    threads: Threads,
    /// A bit for each thread that has not exited.
    alive: u32,
    ready: VecDeque<Group>,
    waiting: Vec<(Wait, Group)>,
    /// For each convergence barrier, the threads that are expected and where they go on.
    barriers: [Group; 16],
    block_barrier: Option<u64>,
}

/// The lanes that `mask` has a bit for.
pub fn lanes(mask: u32) -> impl Iterator<Item = usize> {
    (0..WARP).filter(move |lane| mask >> lane & 1 == 1)
}

impl Warp {
    /// The warp that starts at thread `first` of a block of `count`.
    pub fn new(first: u32, count: u32, processor: &Processor) -> Self {
        let ids = first..count.min(first + WARP as u32);
        let alive = u32::MAX >> (WARP - ids.len());
        Self {
            threads: processor.threads(ids),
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
    pub fn block_barrier(&self) -> Option<u64> {
        self.block_barrier
    }

    /// Runs up to the next barrier of the block, or to the end.
    pub fn run(&mut self, processor: &mut Processor) -> Result<()> {
        self.block_barrier = None;
        while self.block_barrier.is_none() {
            let Some(group) = self.ready.pop_front() else {
                ensure!(self.alive == 0, "the threads of a warp wait for each other");
                break;
            };
            let issued = processor.issue(&mut self.threads, group.lanes, group.next)?;
            let moved = self.move_on(group.lanes, &issued);
            moved.with_context(|| processor.place(group.next))?;
        }
        Ok(())
    }

    /// Makes `lanes` the next to run, from `next`.
    fn resume(&mut self, lanes: u32, next: u64) {
        if lanes != 0 {
            self.ready.push_front(Group { lanes, next });
        }
    }

    /// Queues the `lanes` that have just run, as their jumps and their request say.
    fn move_on(&mut self, lanes: u32, issued: &Issued) -> Result<()> {
        let next = issued.next;
        let Some((request, active)) = issued.request else {
            let jumped = issued.jumps.iter().fold(0, |all, it| all | it.1);
            self.resume(lanes & !jumped, next);
            for &(target, lanes) in &issued.jumps {
                self.resume(lanes, target);
            }
            return Ok(());
        };
        let (arrived, idle) = (
            Group {
                lanes: active,
                next,
            },
            lanes & !active,
        );
        match request {
            Request::Exit => self.alive &= !active,
            Request::Converge(index) => self.waiting.push((Wait::Barrier(index), arrived)),
            Request::WarpBarrier(mask) => self.waiting.push((Wait::Warp(mask), arrived)),
            Request::Yield => {
                self.ready.push_back(Group { lanes, next });
                return Ok(());
            }
            Request::Diverge(index, meeting) => {
                let barrier = &mut self.barriers[index];
                ensure!(barrier.lanes & self.alive == 0, "the barrier is in use");
                (barrier.lanes, barrier.next) = (active, meeting);
                self.resume(lanes, next);
                return Ok(());
            }
            Request::Leave(index) => {
                self.barriers[index].lanes &= !active;
                self.release()?;
                self.resume(lanes, next);
                return Ok(());
            }
            Request::BlockBarrier(number) => {
                ensure!(active == self.alive, "only a part of the warp is here");
                self.block_barrier = Some(number);
                self.resume(lanes, next);
                return Ok(());
            }
        }
        self.resume(idle, next);
        self.release()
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
                Wait::Warp(lanes) => Group { lanes, next },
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
