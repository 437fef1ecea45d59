//! Runs SASS from its text, for checks where there is no GPU.
//!
//! It knows the instructions that `isagen compile` emits, and those that ptxas emits for the same
//! kernels; any other mnemonic or modifier is an error. It shares nothing with the description. It
//! is stricter than the hardware about alignment, bounds, descriptors and convergence, and knows
//! nothing of time, so control fields are for the hazard checker.

mod float;
mod integer;
mod memory;
mod parse;
mod thread;
mod warp;

use anyhow::{Context, Result, ensure};

use fastrand::Rng;
use memory::Memory;
pub use parse::{Listing, instruction_lines};
use warp::{WARP, Warp};

/// A kernel's launch: `kernel(input, output, ...)` on a row of blocks.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The number of blocks.
    pub blocks: u32,
    /// The number of threads in each block.
    pub threads: u32,
    /// The bytes that the first parameter points to.
    pub input: Vec<u8>,
    /// The number of bytes that the second parameter points to. They start as zeros.
    pub output: usize,
    /// The bytes of the other parameters.
    pub rest: Vec<u8>,
}

/// What a kernel runs on, beside its code.
#[derive(Clone, Debug, Default)]
pub struct Device {
    /// The number of the architecture, such as 90.
    pub architecture: u32,
    /// The size of a block's shared memory, with what the system keeps of it.
    pub shared: usize,
    /// Each global variable's place in constant bank 4, and its bytes.
    pub variables: Vec<(usize, Vec<u8>)>,
    /// Constant bank 2, in which ptxas keeps some numbers.
    pub literals: Vec<u8>,
    /// Whether `MUFU` errs at random, by at least as much as NVIDIA's documents allow.
    pub perturbs: bool,
    /// The number of the uniform register that has to hold the descriptor of global memory before
    /// sm_90, where the text does not show it. `None` leaves that descriptor unchecked.
    pub hidden_descriptor: Option<usize>,
}

/// The result of a launch.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The bytes that the second parameter points to, once the kernel has ended.
    pub output: Vec<u8>,
    /// How many instructions the warps issued.
    pub issued: u64,
}

/// What the threads of a launch share.
struct Machine {
    memory: Memory,
    /// The source of errors for `MUFU`.
    noise: Option<Rng>,
    hidden_descriptor: Option<usize>,
    /// The index of the block that is running.
    block: u32,
    issued: u64,
}

/// Runs `launch`, one block after another.
pub fn run(listing: &Listing, device: &Device, launch: &Launch) -> Result<Outcome> {
    let code = listing.kernel(&launch.kernel)?;
    let mut machine = Machine {
        memory: Memory::new(device, launch),
        noise: device.perturbs.then_some(Rng::with_seed(1)),
        hidden_descriptor: device
            .hidden_descriptor
            .filter(|_| device.architecture < 90),
        block: 0,
        issued: 0,
    };
    for block in 0..launch.blocks {
        machine.block = block;
        machine.memory.clear_shared();
        let firsts = (0..launch.threads).step_by(WARP);
        let mut warps: Vec<_> = firsts
            .map(|first| Warp::new(first, launch.threads))
            .collect();
        loop {
            for warp in &mut warps {
                let run = warp.run(&code, &mut machine);
                run.with_context(|| format!("{}, block {block}", launch.kernel))?;
            }
            let mut waiting = warps.iter().filter_map(Warp::block_barrier);
            let Some(first) = waiting.next() else { break };
            ensure!(
                waiting.all(|it| it == first),
                "warps wait at different barriers"
            );
        }
    }
    Ok(Outcome {
        output: machine.memory.into_output(),
        issued: machine.issued,
    })
}
