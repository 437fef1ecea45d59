//! The address spaces, and what the driver puts in them before a launch.

use anyhow::{Context, Result, ensure};

use crate::{JUNK, Kernel, Launch};

pub const SHARED_WINDOW: u64 = 0x7f01 << 32;
pub const LOCAL_WINDOW: u64 = 0x7f02_f200_0000;
const WINDOW_BYTES: u64 = 1 << 26;
const STACK_TOP: u64 = 0x00ff_fdc0;
pub const DESCRIPTOR: u64 = 0x1234_5678_9abc_def0;
/// Buffers lie this far apart. Each starts just below a multiple, so that addresses carry.
const SPACING: u64 = 1 << 32;
/// How far below its multiple of [`SPACING`] a buffer starts.
const LEAD: u64 = 256;

/// A memory that has generic addresses. Its number is the code that `QSPC` has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Local,
    Shared,
}

impl Space {
    /// The memory that the generic `address` lies in, and the address that it has there.
    pub fn of(address: u64) -> (Self, u64) {
        let windows = [(Self::Shared, SHARED_WINDOW), (Self::Local, LOCAL_WINDOW)];
        let within = |(space, start): (Self, u64)| {
            let at = address.wrapping_sub(start);
            (at < WINDOW_BYTES).then_some((space, at))
        };
        let found = windows.into_iter().find_map(within);
        found.unwrap_or((Self::Global, address))
    }
}

/// A thread's local memory.
#[derive(Default)]
pub struct Stack(Vec<u8>);

impl Stack {
    /// The `size` bytes at `address`, which have to lie above the stack pointer, `bottom`.
    pub fn bytes(&mut self, bottom: u64, address: u64, size: usize) -> Result<&mut [u8]> {
        ensure!(
            bottom <= address && address + size as u64 <= STACK_TOP,
            "{address:#x} is not in the frame"
        );
        self.0.resize((STACK_TOP - bottom) as usize, JUNK);
        Ok(&mut self.0[(address - bottom) as usize..][..size])
    }
}

/// Global, shared and constant memory. Each thread holds its own local memory.
pub struct Memory {
    architecture: u32,
    /// The input, the output and the variables.
    buffers: Vec<Vec<u8>>,
    shared: Vec<u8>,
    banks: [Vec<u8>; 5],
}

fn address_of(buffer: usize) -> u64 {
    (buffer as u64 + 1) * SPACING - LEAD
}

fn write(bank: &mut Vec<u8>, at: usize, bytes: &[u8]) {
    bank.resize(bank.len().max(at + bytes.len()).next_multiple_of(4), JUNK);
    bank[at..at + bytes.len()].copy_from_slice(bytes);
}

/// The `size` bytes at offset `at`, which has to be aligned.
fn piece(bytes: &mut [u8], at: u64, size: usize) -> Result<&mut [u8]> {
    ensure!(at.is_multiple_of(size as u64), "{at:#x} is not aligned");
    let piece = bytes
        .get_mut(at as usize..)
        .and_then(|rest| rest.get_mut(..size));
    piece.with_context(|| format!("{at:#x} is out of bounds"))
}

impl Memory {
    pub fn new(kernel: &Kernel, launch: &Launch) -> Self {
        let mut banks: [Vec<u8>; 5] = Default::default();
        let (descriptor, parameters) = if kernel.architecture < 90 {
            (0x118, 0x160)
        } else {
            (0x208, 0x210)
        };
        let sizes = [launch.threads, 1, 1, launch.blocks, 1, 1];
        write(&mut banks[0], 0, sizes.map(u32::to_le_bytes).as_flattened());
        let fields = [
            (
                0x18,
                if kernel.architecture < 90 {
                    SHARED_WINDOW
                } else {
                    u64::MAX
                },
            ),
            (0x20, LOCAL_WINDOW),
            (0x28, STACK_TOP),
            (descriptor, DESCRIPTOR),
            (parameters, address_of(0)),
            (parameters + 8, address_of(1)),
        ];
        for (at, value) in fields {
            write(&mut banks[0], at, &value.to_le_bytes());
        }
        write(&mut banks[0], parameters + 16, &launch.rest);
        banks[2].clone_from(&kernel.literals);
        let mut buffers = vec![launch.input.clone(), vec![0; launch.output]];
        for (slot, bytes) in &kernel.variables {
            write(
                &mut banks[4],
                *slot,
                &address_of(buffers.len()).to_le_bytes(),
            );
            buffers.push(bytes.clone());
        }
        Self {
            architecture: kernel.architecture,
            buffers,
            shared: vec![JUNK; kernel.shared],
            banks,
        }
    }

    /// The block's rank in its cluster. It is not 0, so that code which assumes so fails.
    pub fn rank(&self) -> u32 {
        u32::from(self.architecture >= 90)
    }

    pub fn clear_shared(&mut self) {
        self.shared.fill(JUNK);
    }

    pub fn into_output(mut self) -> Vec<u8> {
        self.buffers.swap_remove(1)
    }

    /// The number of `size` bytes, at most 8, at offset `at` of a constant bank.
    pub fn constant(&mut self, bank: usize, at: u64, size: usize) -> Result<u64> {
        let bank = self.banks.get_mut(bank).context("no such bank")?;
        let bytes = piece(bank, at, size)?.iter();
        Ok(bytes.rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn global(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let index = (address.wrapping_add(LEAD) / SPACING).wrapping_sub(1) as usize;
        let buffer = self.buffers.get_mut(index);
        let buffer = buffer.with_context(|| format!("{address:#x} is not in global memory"))?;
        piece(buffer, address - address_of(index), size)
    }

    pub fn shared(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let at = address.wrapping_sub(u64::from(self.rank()) << 24);
        ensure!(
            self.architecture < 90 || at >= 0x400,
            "{at:#x} is the system's"
        );
        piece(&mut self.shared, at, size)
    }
}
