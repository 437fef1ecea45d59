//! Assembles and lists whole files for any isagen target.
//!
//! An [`Assembler`] takes instructions, data and symbols, and gives an [`Object`]. [`CodeBuffer`] is
//! the part of it that a JIT needs. The default feature, `elf`, adds source text (`Sources`), ELF
//! files, debug tables and listings.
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

mod alias;
mod assembler;
mod buffer;
mod cache;
mod code;
mod data;
#[cfg(feature = "elf")]
mod debug;
#[cfg(feature = "elf")]
mod elf;
mod error;
mod evaluate;
mod expression;
mod fixup;
mod gap;
mod header;
pub mod hex;
mod identity;
mod ids;
mod isa_string;
mod known;
mod layout;
pub mod limits;
#[cfg(feature = "elf")]
pub mod listing;
mod literal;
mod object;
mod packet;
mod relocation;
mod resolve;
mod section;
#[cfg(feature = "elf")]
mod source;
mod symbol;
mod target;
mod undecided;

pub use crate::assembler::Assembler;
pub use crate::buffer::{CodeBuffer, Finished, Label};
#[cfg(feature = "elf")]
pub use crate::debug::{CallFrame, EncodedPointer};
#[cfg(feature = "elf")]
pub use crate::elf::{Attribute, FileAttribute};
#[cfg(feature = "elf")]
pub use crate::elf::{Image, ImageRelocation, ImageSection, ImageSymbol};
pub use crate::error::{Diagnostic, Error, Excerpt, Location, Result};
pub use crate::expression::Expr;
pub use crate::header::{Group, SectionHeader};
pub use crate::object::{Home, Object, ObjectSection, ObjectSymbol};
pub use crate::object::{Referent, Relocation};
pub use crate::section::SectionId;
#[cfg(feature = "elf")]
pub use crate::source::{Arguments, Hooks, NoHooks, Sources, assemble};
pub use crate::symbol::{Binding, Symbol, SymbolId, SymbolKind, Visibility};
pub use crate::target::Machine;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
