//! The address spaces, and the instructions that read and write them.

use anyhow::{Context, Result, bail, ensure};

use super::parse::{Kind, Register};
use super::thread::{JUNK, Step};
use super::{Device, Launch};

pub const SHARED_WINDOW: u64 = 0x7f01 << 32;
const LOCAL_WINDOW: u64 = 0x7f02_f200_0000;
const WINDOW_BYTES: u64 = 1 << 26;
const STACK_TOP: u64 = 0x00ff_fdc0;
const DESCRIPTOR: u64 = 0x1234_5678_9abc_def0;
/// Buffers lie this far apart. Each starts just below a multiple, so that addresses carry.
const SPACING: u64 = 1 << 32;
/// How far below its multiple of [`SPACING`] a buffer starts.
const LEAD: u64 = 256;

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

fn number(bytes: &[u8]) -> u128 {
    bytes
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u128::from(byte))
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
    pub fn new(device: &Device, launch: &Launch) -> Self {
        let mut banks: [Vec<u8>; 5] = Default::default();
        let (descriptor, parameters) = if device.architecture < 90 {
            (0x118, 0x160)
        } else {
            (0x208, 0x210)
        };
        let sizes = [launch.threads, 1, 1, launch.blocks, 1, 1];
        write(&mut banks[0], 0, sizes.map(u32::to_le_bytes).as_flattened());
        let fields = [
            (
                0x18,
                if device.architecture < 90 {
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
        banks[2].clone_from(&device.literals);
        let mut buffers = vec![launch.input.clone(), vec![0; launch.output]];
        for (slot, bytes) in &device.variables {
            write(
                &mut banks[4],
                *slot,
                &address_of(buffers.len()).to_le_bytes(),
            );
            buffers.push(bytes.clone());
        }
        Self {
            architecture: device.architecture,
            buffers,
            shared: vec![JUNK; device.shared],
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

    pub fn constant(&mut self, bank: usize, at: u64, size: usize) -> Result<u128> {
        let bank = self.banks.get_mut(bank).context("no such bank")?;
        Ok(number(piece(bank, at, size)?))
    }

    fn global(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let index = (address.wrapping_add(LEAD) / SPACING).wrapping_sub(1) as usize;
        let buffer = self.buffers.get_mut(index);
        let buffer = buffer.with_context(|| format!("{address:#x} is not in global memory"))?;
        piece(buffer, address - address_of(index), size)
    }

    fn shared(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let at = address.wrapping_sub(u64::from(self.rank()) << 24);
        ensure!(
            self.architecture < 90 || at >= 0x400,
            "{at:#x} is the system's"
        );
        piece(&mut self.shared, at, size)
    }
}

impl Step<'_> {
    /// The bytes at `address` of local memory, which have to lie above the stack pointer, R1.
    fn local(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let bottom = self.read(
            Register {
                uniform: false,
                index: Some(1),
            },
            1,
        )? as u64;
        ensure!(
            (bottom..STACK_TOP).contains(&address),
            "{address:#x} is not in the frame"
        );
        self.thread
            .stack
            .resize((STACK_TOP - bottom) as usize, JUNK);
        ensure!(
            address.is_multiple_of(size as u64),
            "{address:#x} is not aligned"
        );
        let bytes = self.thread.stack[(address - bottom) as usize..].get_mut(..size);
        bytes.with_context(|| format!("{address:#x} is not in the frame"))
    }

    /// The bytes at the address in operand `index`.
    fn cell(&mut self, index: usize, size: usize) -> Result<&mut [u8]> {
        let inst = self.inst;
        let Kind::Memory(address) = &inst.operands[index].kind else {
            bail!("expected an address");
        };
        let at = self.sum(address, if inst.has("E") { 2 } else { 1 })?;
        let hidden = self.machine.hidden_descriptor.map(|index| Register {
            uniform: true,
            index: Some(index),
        });
        let hidden = hidden.filter(|_| inst.text.contains(".64]"));
        if let Some(register) = address.descriptor.or(hidden) {
            ensure!(
                self.read(register, 2)? == DESCRIPTOR.into(),
                "the descriptor is not loaded"
            );
        }
        let within = |window| at.checked_sub(window).filter(|&at| at < WINDOW_BYTES);
        match (
            inst.name.as_str(),
            within(SHARED_WINDOW),
            within(LOCAL_WINDOW),
        ) {
            ("LDS" | "STS" | "ATOMS", ..) => self.machine.memory.shared(at, size),
            ("LDL" | "STL", ..) => self.local(at, size),
            ("LD" | "ST" | "ATOM", Some(at), _) => self.machine.memory.shared(at, size),
            ("LD" | "ST", _, Some(at)) => self.local(at, size),
            _ => self.machine.memory.global(at, size),
        }
    }

    /// Runs an instruction that accesses memory. Gives `false` for any other.
    pub fn access(&mut self) -> Result<bool> {
        let inst = self.inst;
        let sizes = [
            ("U8", 1),
            ("S8", 1),
            ("U16", 2),
            ("S16", 2),
            ("64", 8),
            ("F64", 8),
            ("128", 16),
        ];
        let size: usize = sizes.iter().find(|it| inst.has(it.0)).map_or(4, |it| it.1);
        let count = size.div_ceil(4);
        match inst.name.as_str() {
            "LD" | "LDG" | "LDS" | "LDL" | "LDC" => {
                let value = match &inst.operands[1].kind {
                    Kind::Constant(bank, address) => {
                        let at = self.sum(address, 1)?;
                        self.machine.memory.constant(*bank, at, size)?
                    }
                    _ => number(self.cell(1, size)?),
                };
                let spare = if inst.has("S8") || inst.has("S16") {
                    128 - 8 * size
                } else {
                    0
                };
                self.put(0, count, ((value << spare) as i128 >> spare) as u128)?;
            }
            "ST" | "STG" | "STS" | "STL" => {
                let value = self.bits(1, count)?.to_le_bytes();
                self.cell(0, size)?.copy_from_slice(&value[..size]);
            }
            "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" => self.atomic(size)?,
            "MEMBAR" | "ERRBAR" | "CGAERRBAR" | "CCTL" | "NOP" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn atomic(&mut self, size: usize) -> Result<()> {
        let (inst, count) = (self.inst, size / 4);
        let at = if inst.name.starts_with("RED") {
            0
        } else {
            1 + inst.predicates(0)
        };
        let (old, given) = (number(self.cell(at, size)?), self.bits(at + 1, count)?);
        let flushed = |x: f32| {
            if x.is_subnormal() {
                0f32.copysign(x)
            } else {
                x
            }
        };
        let new = if !inst.has("ADD") {
            if old == given {
                self.bits(at + 2, count)?
            } else {
                old
            }
        } else if inst.has("F32") {
            let [a, b] = [old, given].map(|x| flushed(f32::from_bits(x as u32)));
            flushed(a + b).to_bits().into()
        } else if inst.has("F64") {
            (f64::from_bits(old as u64) + f64::from_bits(given as u64))
                .to_bits()
                .into()
        } else {
            old + given
        };
        self.cell(at, size)?
            .copy_from_slice(&new.to_le_bytes()[..size]);
        if at == 2 {
            self.set(0, true)?;
        }
        match at {
            0 => Ok(()),
            _ => self.put(
                at - 1,
                count,
                if inst.has("CAST") {
                    (old == given).into()
                } else {
                    old
                },
            ),
        }
    }
}
