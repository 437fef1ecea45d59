//! Assembles and lists whole files for any isagen target.
//!
//! An [`Assembler`] takes instructions, data and symbols, and gives an [`Object`]. [`CodeBuffer`]
//! is the part of it that a JIT needs. The default feature, `elf`, adds source text (`Sources`),
//! ELF files, debug tables and listings.
//!
//! ```
//! use isagen_asm::CodeBuffer;
//!
//! let isa = isagen_riscv::Riscv::cpu("rv64gc").unwrap();
//! let mut code = CodeBuffer::new(isa.erased(), 0x1000);
//! let again = code.label();
//! code.bind(again)?;
//! code.push(isa.parse("addi a0, a0, -1").unwrap().to_inst())?;
//! code.branch(isa.parse("bnez a0, 0").unwrap().to_inst(), again)?;
//! assert_eq!(code.finish()?.bytes, [0x7d, 0x15, 0x7d, 0xfd]);
//! # Ok::<(), isagen_asm::Error>(())
//! ```

// The source reader uses parts of the builder that a code buffer does not.
#![cfg_attr(not(feature = "elf"), allow(dead_code))]

mod buffer;
mod build;
#[cfg(feature = "elf")]
mod cache;
mod error;
pub mod hex;
mod layout;
pub mod limits;
#[cfg(feature = "elf")]
pub mod listing;
mod object;
#[cfg(feature = "elf")]
mod source;
mod target;

pub use crate::buffer::{CodeBuffer, Finished, Label};
pub use crate::build::{Assembler, Expr, SectionId, Symbol, SymbolId};
#[cfg(feature = "elf")]
pub use crate::build::{CallFrame, EncodedPointer};
pub use crate::error::{Diagnostic, Error, Excerpt, Location, Result};
#[cfg(feature = "elf")]
pub use crate::object::{Attribute, FileAttribute};
pub use crate::object::{Binding, Group, Home, SectionHeader, SymbolKind, Visibility};
#[cfg(feature = "elf")]
pub use crate::object::{Image, ImageRelocation, ImageSection, ImageSymbol};
pub use crate::object::{Object, ObjectSection, ObjectSymbol, Referent, Relocation};
#[cfg(feature = "elf")]
pub use crate::source::{Arguments, Hooks, NoHooks, Sources, assemble};
pub use crate::target::Machine;
