//! What a kernel that is written from nothing declares beside its code.

use isagen_asm::{Error, Result};
use isagen_runtime::{Context, Isa};

use super::architecture::{API_VERSION, architecture, first_parameter, reserved_shared};
use super::records::{self, Record, Value};

pub(super) const CODE_ALIGN: u64 = 128;
const MOST_PARAMETER_BYTES: u32 = 4096;
/// More than this has to be asked for at launch.
const MOST_SHARED_BYTES: u32 = 48 << 10;
const MOST_STACK_BYTES: u32 = 512 << 10;
const MOST_ALIGN: u32 = 1024;

/// A kernel's name, parameters and memory. Its registers, barriers and exits follow from its code.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(super) name: Vec<u8>,
    architecture: u32,
    /// Each one's offset from the first, and its size.
    parameters: Vec<(u32, u32)>,
    pub(super) shared: u32,
    pub(super) stack: u32,
}

/// Where `size` bytes go after `used` ones, if that stays within `most` bytes of `what`.
pub(super) fn place(used: u64, size: u64, align: u32, (most, what): (u64, &str)) -> Result<u64> {
    if size == 0 || !align.is_power_of_two() || align > MOST_ALIGN {
        return Err(Error::new(format!(
            "expected a size above 0, and a power of two up to {MOST_ALIGN} as alignment"
        )));
    }
    let offset = used.next_multiple_of(align.into());
    match offset.checked_add(size).is_some_and(|end| end <= most) {
        true => Ok(offset),
        false => Err(Error::new(format!(
            "there can be at most {most} bytes of {what}"
        ))),
    }
}

/// What follows a kernel's code, as the hardware fetches ahead: a branch to itself, and NOPs. The
/// last of them also fills up to [`CODE_ALIGN`].
pub(super) fn ending(isa: &Isa) -> Result<Vec<u8>> {
    let word = |line| {
        let inst = isa.parse(line).map_err(Error::new)?;
        isa.encode(&inst, &Context::at(0)).map_err(Error::new)
    };
    let (branch, nop) = (
        word("[B------:R-:W-:Y:S00] BRA 0")?,
        word("[B------:R-:W-:Y:S00] NOP")?,
    );
    Ok([&branch[..], &nop.repeat(8)].concat())
}

impl Kernel {
    /// A kernel with no parameters and no memory.
    pub fn new(isa: &Isa, name: &[u8]) -> Self {
        Self {
            name: name.to_vec(),
            architecture: architecture(isa),
            parameters: Vec::new(),
            shared: 0,
            stack: 0,
        }
    }

    /// Adds the next parameter, and gives its offset in constant bank 0.
    pub fn parameter(&mut self, size: u32, align: u32) -> Result<u32> {
        let limit = (MOST_PARAMETER_BYTES.into(), "parameters");
        let offset = place(self.parameter_bytes().into(), size.into(), align, limit)? as u32;
        self.parameters.push((offset, size));
        Ok(first_parameter(self.architecture) + offset)
    }

    /// Adds shared memory, and gives its address.
    pub fn shared(&mut self, size: u32, align: u32) -> Result<u32> {
        let limit = (MOST_SHARED_BYTES.into(), "shared memory");
        let offset = place(self.shared.into(), size.into(), align, limit)? as u32;
        self.shared = offset + size;
        Ok(reserved_shared(self.architecture) + offset)
    }

    /// Gives each thread this much local memory, below the stack pointer that constant bank 0 holds.
    pub fn set_stack(&mut self, bytes: u32) -> Result<()> {
        place(
            0,
            bytes.max(1).into(),
            1,
            (MOST_STACK_BYTES.into(), "stack"),
        )?;
        self.stack = bytes.next_multiple_of(8);
        Ok(())
    }

    pub(super) fn parameter_bytes(&self) -> u32 {
        self.parameters
            .last()
            .map_or(0, |(offset, size)| offset + size)
    }

    /// Its own attributes. `bank` is the symbol of its constants.
    pub(super) fn records(&self, bank: u32, any_barrier: bool) -> Vec<Record> {
        let bytes = self.parameter_bytes();
        let mut all = vec![Record(
            records::CUDA_API_VERSION,
            Value::Words(vec![API_VERSION]),
        )];
        for (index, &(offset, size)) in (0..self.parameters.len() as u32)
            .zip(&self.parameters)
            .rev()
        {
            let words = vec![0, offset << 16 | index, size << 18 | 0x1f << 12];
            all.push(Record(records::KPARAM_INFO, Value::Words(words)));
        }
        all.push(Record(records::MAXREG_COUNT, Value::Half(0xff)));
        all.extend(any_barrier.then_some(Record(records::NUM_BARRIERS, Value::Byte(16))));
        all.push(Record(
            records::EXIT_INSTR_OFFSETS,
            Value::Words(Vec::new()),
        ));
        all.push(Record(records::CBANK_PARAM_SIZE, Value::Half(bytes as u16)));
        let place = bytes << 16 | first_parameter(self.architecture);
        all.push(Record(
            records::PARAM_CBANK,
            Value::Words(vec![bank, place]),
        ));
        all
    }
}
