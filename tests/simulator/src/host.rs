//! Serves what a thread's instruction asks of its surroundings: loads, stores, and each `outside`
//! and `query` of the description.

use anyhow::{Context, Error, Result, bail, ensure};
use fastrand::Rng;
use isagen_run::Host;
use isagen_runtime::Isa;

use crate::memory::{DESCRIPTOR, LOCAL_WINDOW, Memory, SHARED_WINDOW, Space, Stack};
use crate::warp::WARP;
use crate::{Approximations, Kernel, Launch};

/// What an instruction asks of its warp's control flow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    /// The threads end.
    Exit,
    /// Other threads of the warp may run first.
    Yield,
    /// This convergence barrier is to expect the threads, which then go on at this address.
    Diverge(usize, u64),
    /// The threads wait for the others that this convergence barrier expects.
    Converge(usize),
    /// This convergence barrier no longer expects the threads.
    Leave(usize),
    /// The threads wait for the others of this mask.
    WarpBarrier(u32),
    /// The warp waits at the block's barrier with this number.
    BlockBarrier(u64),
}

/// The values that the lanes of one instruction offer each other. The lanes run such an instruction
/// twice: the first time they stop at their offer, and the second time they can read the others'.
#[derive(Default)]
pub struct Poll {
    /// Each lane that has made an offer, with its value.
    pub values: Vec<(u64, u64)>,
    /// Whether all have made theirs.
    pub is_closed: bool,
}

/// Gives a special register's value for the thread with this index in its block.
type Special = fn(&World, u32) -> u32;

const SPECIALS: [(&str, Special); 10] = [
    ("SR_TID.X", |_, thread| thread),
    ("SR_TID.Y", |_, _| 0),
    ("SR_TID.Z", |_, _| 0),
    ("SR_LANEID", |_, thread| thread % WARP as u32),
    ("SR_LTMASK", |_, thread| (1 << (thread % WARP as u32)) - 1),
    ("SR_CTAID.X", |world, _| world.block),
    ("SR_CTAID.Y", |_, _| 0),
    ("SR_CTAID.Z", |_, _| 0),
    ("SR_CgaCtaId", |world, _| world.memory.rank()),
    ("SR_SWINHI", |_, _| (SHARED_WINDOW >> 32) as u32),
];

/// What the threads of a launch share.
pub struct World {
    pub memory: Memory,
    /// The index of the block that is running.
    block: u32,
    /// The source of errors for `MUFU`.
    noise: Option<Rng>,
    /// Those of [`SPECIALS`] that the CPU has, by their codes.
    specials: Vec<(u64, Special)>,
}

impl World {
    pub fn new(isa: &Isa, kernel: &Kernel, launch: &Launch, errors: Approximations) -> Self {
        let specials = SPECIALS.into_iter().filter_map(|(name, special)| {
            let read = isa.parse(&format!("S2R R0, {name}")).ok()?;
            Some((read.operands().last()?.value as u64, special))
        });
        Self {
            memory: Memory::new(kernel, launch),
            block: 0,
            noise: (errors == Approximations::Perturbed).then(|| Rng::with_seed(1)),
            specials: specials.collect(),
        }
    }

    pub fn start_block(&mut self, block: u32) {
        self.block = block;
        self.memory.clear_shared();
    }

    /// The double with the bits `exact`, off by a fraction of at most `error`.
    fn perturbed(&mut self, exact: u64, error: f64) -> u64 {
        let noise = self.noise.as_mut();
        let share = noise.map_or(0.0, |it| it.usize(..9) as f64 / 4.0 - 1.0);
        (f64::from_bits(exact) * (1.0 + share * error)).to_bits()
    }
}

/// The host of one thread, while it runs some instructions.
pub struct ThreadHost<'a> {
    pub world: &'a mut World,
    /// The thread's index in its block.
    pub id: u32,
    pub stack: &'a mut Stack,
    pub stack_pointer: u32,
    /// The memories that the instruction may reach.
    pub spaces: &'a [Space],
    /// The number of the convergence barrier that the instruction writes.
    pub barrier: Option<u64>,
    pub poll: &'a mut Poll,
    pub request: Option<Request>,
    /// Why the host has refused something. It is `None` where a thread only waits for a poll.
    pub refusal: Option<Error>,
}

impl ThreadHost<'_> {
    /// The `size` bytes at a generic address.
    fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let (space, at) = Space::of(address);
        ensure!(
            self.spaces.contains(&space),
            "{address:#x} is in {space:?} memory, which this instruction cannot reach"
        );
        match space {
            Space::Global => self.world.memory.global(at, size),
            Space::Shared => self.world.memory.shared(at, size),
            Space::Local => self.stack.bytes(self.stack_pointer.into(), at, size),
        }
    }

    /// The answer to an `outside` or a `query`, or `None` while other lanes are yet to offer.
    fn answer(&mut self, name: &str, values: &[u64]) -> Result<Option<u64>> {
        let world = &mut *self.world;
        Ok(Some(match (name, values) {
            ("constant", &[bank, at, size]) => {
                world.memory.constant(bank as usize, at, size as usize)?
            }
            ("descriptor", &[descriptor]) => {
                ensure!(descriptor == DESCRIPTOR, "the descriptor is not loaded");
                0
            }
            ("shared_window", []) => SHARED_WINDOW,
            ("local_window", []) => LOCAL_WINDOW,
            ("address_space", &[address]) => Space::of(address).0 as u64,
            ("special", &[code]) => {
                let found = world.specials.iter().find(|it| it.0 == code);
                let special = found.context("the simulator lacks this register")?.1;
                special(world, self.id).into()
            }
            // PTX allows 1 ulp for a single's reciprocal and 2^-22.9 of its reciprocal root. The
            // rounding adds up to half of an ulp.
            ("approximate_single", &[exact]) => world.perturbed(exact, 1.25 / f64::from(1 << 23)),
            ("approximate_double", &[exact]) => world.perturbed(exact, 1.0 / f64::from(1 << 20)),
            // What the hardware tests is not documented. The slow path is right for any operands.
            ("needs_slow_division", &[a, b]) => {
                let ordinary = |x: u64| (1e-15..1e15).contains(&f32::from_bits(x as u32).abs());
                u64::from(!ordinary(a) || !ordinary(b))
            }
            // There are no caches, and each access is over before the next starts.
            ("fence" | "error_barrier" | "cache_control", _) => 0,
            ("offer", &[value]) if !self.poll.is_closed => {
                let lane = self.id % WARP as u32;
                self.poll.values.push((lane.into(), value));
                return Ok(None);
            }
            ("offer", _) => self.poll.values.iter().map(|it| 1 << it.0).sum(),
            ("offered", &[lane]) => {
                let found = self.poll.values.iter().find(|it| it.0 == lane);
                found
                    .with_context(|| format!("lane {lane} takes no part"))?
                    .1
            }
            // A barrier register holds its own number, once it is set up.
            ("diverge", &[meeting]) => {
                let barrier = self.barrier.context("no barrier is written")?;
                self.request = Some(Request::Diverge(barrier as usize, meeting));
                barrier
            }
            _ => {
                self.request = Some(request(name, values)?);
                0
            }
        }))
    }

    /// The value of `result`, whose error becomes the reason for the refusal.
    fn unless_refused<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.refusal = Some(error)).ok()
    }
}

fn request(name: &str, values: &[u64]) -> Result<Request> {
    Ok(match (name, values) {
        ("exit", _) => Request::Exit,
        ("yield", []) => Request::Yield,
        ("converge", &[barrier @ ..16]) => Request::Converge(barrier as usize),
        ("leave", &[barrier @ ..16]) => Request::Leave(barrier as usize),
        ("converge" | "leave", _) => bail!("no `BSSY` has set up the barrier"),
        ("warp_barrier", &[mask]) => Request::WarpBarrier(mask as u32),
        ("block_barrier", &[number, 0]) => Request::BlockBarrier(number),
        ("block_barrier", _) => bail!("the simulator lacks barriers for a part of a block"),
        ("undescribed", _) => bail!("the description does not say what this variant does"),
        _ => bail!("the simulator lacks `{name}`"),
    })
}

impl Host for ThreadHost<'_> {
    fn outside(&mut self, name: &str, values: &[u64], _: u64) -> Option<u64> {
        let answer = self.answer(name, values);
        self.unless_refused(answer)?
    }

    fn load(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        let found = self.bytes(address, bytes.len());
        let loaded = found.map(|it| bytes.copy_from_slice(it));
        self.unless_refused(loaded).is_some()
    }

    fn store(&mut self, address: u64, bytes: &[u8]) -> bool {
        let found = self.bytes(address, bytes.len());
        let stored = found.map(|it| it.copy_from_slice(bytes));
        self.unless_refused(stored).is_some()
    }
}
