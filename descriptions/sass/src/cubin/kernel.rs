//! What a kernel that is written from nothing declares beside its code.

use isagen_asm::{Error, Result, fail};
use isagen_runtime::{Context, Isa};

use super::architecture::{
    API_VERSION, architecture, first_parameter, reserved_shared, workaround,
};
use super::bounds::Bounds;
use super::records::{self, Record, Value};

pub(super) const CODE_ALIGN: u64 = 128;
// Each limit has its bytes, and what messages call them.
const PARAMETERS: (u64, &str) = (4096, "parameters");
/// More shared memory than this has to be asked for at launch.
const SHARED: (u64, &str) = (48 << 10, "shared memory");
const STACK: (u64, &str) = (512 << 10, "stack");
const MOST_ALIGN: u32 = 1024;

/// A kernel's name, parameters, memory and launch bounds.
/// The kernel's registers, barriers and exits follow from its code.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(super) name: Vec<u8>,
    architecture: u32,
    /// Each parameter's offset from the first, and its size.
    parameters: Vec<(u32, u32)>,
    /// The size and the alignment of the kernel's shared memory, if it has any.
    pub(super) shared: Option<(u32, u32)>,
    /// Whether the launch adds shared memory after the kernel's own.
    shared_grows: bool,
    bounds: Bounds,
    /// The bytes of local memory for each thread.
    pub(super) stack: u32,
}

fn checked_align(align: u32) -> Result<u32> {
    if !align.is_power_of_two() || align > MOST_ALIGN {
        fail!("expected a power of two up to {MOST_ALIGN} as alignment");
    }
    Ok(align)
}

/// Where `size` bytes go after `used` ones, if that stays within `most` bytes of `what`.
pub(super) fn place(used: u64, size: u64, align: u32, (most, what): (u64, &str)) -> Result<u64> {
    if size == 0 {
        fail!("expected a size above 0");
    }
    let offset = used.next_multiple_of(checked_align(align)?.into());
    if offset.checked_add(size).is_none_or(|end| end > most) {
        fail!("there can be at most {most} bytes of {what}");
    }
    Ok(offset)
}

/// What follows a kernel's code, as the hardware fetches ahead: a branch to itself, and NOPs. The
/// last of them also fills up to [`CODE_ALIGN`].
pub(super) fn ending(isa: &Isa) -> Result<Vec<u8>> {
    let word = |line| {
        let inst = isa.parse(line).map_err(Error::new)?;
        isa.encode(&inst, &Context::at(0)).map_err(Error::new)
    };
    let branch = word("[B------:R-:W-:Y:S00] BRA 0")?;
    let nop = word("[B------:R-:W-:Y:S00] NOP")?;
    Ok([&branch[..], &nop.repeat(8)].concat())
}

impl Kernel {
    /// A kernel with no parameters and no memory.
    pub fn new(isa: &Isa, name: &[u8]) -> Self {
        Self {
            name: name.to_vec(),
            architecture: architecture(isa),
            parameters: Vec::new(),
            shared: None,
            shared_grows: false,
            bounds: Bounds::default(),
            stack: 0,
        }
    }

    /// Adds the next parameter, and gives its offset in constant bank 0.
    pub fn parameter(&mut self, size: u32, align: u32) -> Result<u32> {
        let (first, used) = (first_parameter(self.architecture), self.parameter_bytes());
        // ptxas aligns the offset in the bank before sm_100, and then that from the first
        // parameter.
        let origin = if self.architecture < 100 { first } else { 0 };
        let padded = (origin + used).next_multiple_of(checked_align(align)?) - origin;
        let offset = place(padded.into(), size.into(), 1, PARAMETERS)? as u32;
        self.parameters.push((offset, size));
        Ok(first + offset)
    }

    /// Adds shared memory, and gives its address. With a `size` of 0 it is the memory that the
    /// launch adds, which comes last.
    pub fn shared(&mut self, size: u32, align: u32) -> Result<u32> {
        if self.shared_grows {
            fail!("the shared memory that the launch adds has to come last");
        }
        let (used, aligned) = self.shared.unwrap_or((0, 1));
        let offset = match size {
            0 => used.next_multiple_of(checked_align(align)?),
            _ => place(used.into(), size.into(), align, SHARED)? as u32,
        };
        self.shared = Some((offset + size, aligned.max(align)));
        self.shared_grows = size == 0;
        Ok(reserved_shared(self.architecture) + offset)
    }

    /// What the kernel asks of its launches.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// Replaces the bounds, unless they contradict each other or the CPU.
    pub fn set_bounds(&mut self, bounds: Bounds) -> Result<()> {
        bounds.check(self.architecture)?;
        self.bounds = bounds;
        Ok(())
    }

    /// The most registers that the kernel's bounds leave a thread. That includes two which the
    /// hardware needs above those that code names.
    pub fn register_limit(&self) -> u32 {
        self.bounds.register_limit(self.architecture)
    }

    /// Gives each thread this much local memory, below the stack pointer that constant bank 0
    /// holds.
    pub fn set_stack(&mut self, bytes: u32) -> Result<()> {
        place(0, bytes.max(1).into(), 1, STACK)?;
        self.stack = bytes.next_multiple_of(8);
        Ok(())
    }

    pub(super) fn parameter_bytes(&self) -> u32 {
        self.parameters
            .last()
            .map_or(0, |(offset, size)| offset + size)
    }

    /// The kernel's own attributes. `bank` is the symbol of its constants, and `any_barrier` tells
    /// whether its code names a barrier by a register.
    pub(super) fn records(&self, bank: u32, any_barrier: bool) -> Result<Vec<Record>> {
        let bytes = self.parameter_bytes();
        let mut all = vec![Record::words(records::CUDA_API_VERSION, [API_VERSION])];
        for (index, &(offset, size)) in self.parameters.iter().enumerate().rev() {
            let words = [0, offset << 16 | index as u32, size << 18 | 0x1f << 12];
            all.push(Record::words(records::KPARAM_INFO, words));
        }
        all.extend(self.bounds.records(self.architecture)?);
        all.extend(any_barrier.then_some(Record(records::NUM_BARRIERS, Value::Byte(16))));
        all.push(Record::words(records::EXIT_INSTR_OFFSETS, []));
        if bytes > 0 {
            let place = bytes << 16 | first_parameter(self.architecture);
            all.push(Record(records::CBANK_PARAM_SIZE, Value::Half(bytes as u16)));
            all.push(Record::words(records::PARAM_CBANK, [bank, place]));
        }
        all.extend(workaround(self.architecture));
        Ok(all)
    }
}
