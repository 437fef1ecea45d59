//! Runs the kernels of a cubin, for checks where there is no GPU.
//!
//! What an instruction does in one thread comes from the description, through the emulator. This
//! crate is what lies around a thread: warps and their convergence, barriers, the memories and the
//! special registers. It is stricter than the hardware about alignment, bounds, descriptors and
//! convergence, and knows nothing of time, so control fields are for the hazard checker.

mod host;
mod kernel;
mod memory;
mod processor;
mod warp;

use anyhow::{Context, Result, ensure};

pub use kernel::Kernel;
use processor::Processor;
use warp::{WARP, Warp};

/// What memory and registers hold before anything is written to them.
const JUNK: u8 = 0xa5;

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

/// What `MUFU` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approximations {
    /// The nearest number to the exact result.
    Nearest,
    /// One that errs at random, by at least as much as NVIDIA's documents allow.
    Perturbed,
}

/// The result of a launch.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The bytes that the second parameter points to, once the kernel has ended.
    pub output: Vec<u8>,
    /// How many instructions the warps issued.
    pub issued: u64,
}

/// Runs `launch` of `kernel`, one block after another.
pub fn run(kernel: &Kernel, launch: &Launch, approximations: Approximations) -> Result<Outcome> {
    let mut processor = Processor::new(kernel, launch, approximations)?;
    for block in 0..launch.blocks {
        processor.world.start_block(block);
        let firsts = (0..launch.threads).step_by(WARP);
        let mut warps: Vec<_> = firsts
            .map(|first| Warp::new(first, launch.threads, &processor))
            .collect();
        loop {
            for warp in &mut warps {
                let run = warp.run(&mut processor);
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
        output: processor.world.memory.into_output(),
        issued: processor.issued,
    })
}
