//! Assembles and lists whole files for any isagen target.
//!
//! An [`Assembler`] takes instructions, data and symbols, and gives an [`Object`]. [`CodeBuffer`]
//! is the part of an assembler that a JIT needs. The default feature, `elf`, adds source text
//! (`Sources`), ELF files, debug tables and listings.
//!
//! ```toml
//! [dependencies]
//! isagen-asm = { version = "0.1", default-features = false }
//! isagen-riscv = "0.1"
//! ```
//!
//! ```
//! use isagen_asm::CodeBuffer;
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let isa = isagen_riscv::Riscv::cpu("rv64gc")?;
//!     let mut code = CodeBuffer::new(isa.erased(), 0x1000);
//!     let again = code.label();
//!     code.bind(again)?;
//!     code.push(isa.parse("addi a0, a0, -1")?.to_inst())?;
//!     code.branch(isa.parse("bnez a0, 0")?.to_inst(), again)?;
//!     assert_eq!(code.finish()?.bytes, [0x7d, 0x15, 0x7d, 0xfd]);
//!     Ok(())
//! }
//! ```

// The source reader uses parts of the builder that a code buffer does not.
#![cfg_attr(not(feature = "elf"), allow(dead_code))]

mod buffer;
mod build;
#[cfg(feature = "elf")]
mod cache;
mod error;
pub mod hex;
#[cfg(feature = "elf")]
pub mod images;
mod layout;
pub mod limits;
#[cfg(feature = "elf")]
pub mod listing;
mod object;
#[cfg(feature = "elf")]
mod source;
mod spelling;
mod target;

#[doc(inline)]
pub use isagen_runtime::generated::{Buffer, Immediate};

pub use crate::buffer::{CodeBuffer, Finished, Label, PatchPoint};
pub use crate::build::{Assembler, Expr, ONE_CELL, SectionId, Symbol, SymbolId};
pub use crate::error::{Diagnostic, Error, Excerpt, Location, Result};
#[doc(hidden)]
pub use crate::layout::ImageScratch;
pub use crate::object::{Binding, Group, Home, SectionHeader, SymbolKind, Visibility};
pub use crate::object::{MAIN_BANK, Object, ObjectSection, ObjectSymbol, Referent, Relocation};
pub use crate::spelling::string_literal;
pub use crate::target::Machine;
#[cfg(feature = "elf")]
pub use crate::{
    build::{CallFrame, EncodedPointer},
    object::{Attribute, FileAttribute, Image, ImageRelocation, ImageSection, ImageSymbol},
    source::{Arguments, Hooks, NoHooks, Sources, assemble, is_built_in_directive},
};
