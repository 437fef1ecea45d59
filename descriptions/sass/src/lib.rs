//! NVIDIA SASS for isagen, from sm_80 to sm_120.
//!
//! The description gives [`Sass`] and its module. [`control`] makes code safe that states no control
//! fields, and the `asm` feature adds cubins.

pub mod control;
#[cfg(feature = "asm")]
mod cubin;
#[cfg(feature = "asm")]
mod hooks;

#[cfg(feature = "asm")]
pub use hooks::SassHooks;

use isagen_runtime::{Context, Inst, Isa};

/// NVIDIA's machine code.
#[derive(isagen_derive::InstrTable)]
#[isa(path = "sass.isa", select)]
pub struct Sass;

/// The bytes in an instruction.
const WORD: usize = 16;

/// The instruction at `offset` in `code`, whose branch targets count from the start of `code`.
fn decode(isa: &Isa, code: &[u8], offset: usize) -> Option<Inst> {
    let decoded = isa.decode_word(code.get(offset..)?, &Context::at(offset as u64))?;
    Some(isa.bind(decoded).to_inst())
}

/// The position of the operand of `inst` whose name is `name`, or ends in it after a dot.
#[cfg(feature = "asm")]
fn operand(isa: &Isa, inst: &Inst, name: &str) -> Option<usize> {
    isa.operand_names(inst.form)
        .position(|full| full.rsplit('.').next() == Some(name))
}
