//! Cubins, the ELF files that the CUDA driver loads.
//!
//! A cubin's attributes name sections and symbols by number, and much of it has no known meaning.
//! So source text keeps every section, in order, and only replaces each code offset by an
//! expression of labels: `offsets` finds them, `source` prints, and `builder` reads that text. A
//! kernel written from nothing gets its sections from `module`.

mod architecture;
mod bounds;
mod builder;
mod file;
mod frames;
mod kernel;
mod module;
mod offsets;
mod records;
mod resources;
mod source;
mod symbols;
mod variables;

use isagen_runtime::{Context, Inst, Isa};

pub use bounds::Bounds;
pub(crate) use builder::Builder;
pub(crate) use file::{is_cubin, is_fat};
pub use kernel::Kernel;
pub use module::Module;
pub(crate) use source::write_source;
#[cfg(feature = "compile")]
pub(crate) use {architecture::architecture, bounds::Bound, resources::SPARE_REGISTERS};

/// The instruction at `offset` in `code`, whose branch targets count from the start of `code`.
fn decode(isa: &Isa, code: &[u8], offset: usize) -> Option<Inst> {
    let decoded = isa.decode_word(code.get(offset..)?, &Context::at(offset as u64))?;
    Some(isa.bind(decoded).to_inst())
}

/// The little-endian number of `width` bytes at `at`.
fn number(data: &[u8], at: usize, width: usize) -> Option<u64> {
    let bytes = data.get(at..at.checked_add(width)?)?.iter().rev();
    Some(bytes.fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
