//! The engines that run isagen's tables: match, encode, decode, print and select.
//!
//! A [`Target`] holds the tables of one description, and an [`Isa`] adds a CPU to it; every engine
//! is a method of `Isa`. Nothing here allocates to match, encode, decode or print.
//!
//! A target comes from `isagen-derive`, or as here from `isagen-gen` at run time.
//!
//! ```
//! use isagen_runtime::Isa;
//!
//! let text = r#"
//!     isa toy { word = 8 }
//!     registers R: 8 = r0..r3
//!     inst MOV { syntax "mov {out d: R}, {s: R}", bits 0001 ddss }
//! "#;
//! let toy = isagen_gen::Description::parse("toy.isa", text, &Default::default()).unwrap();
//! let isa = Isa::new(&toy, "").unwrap();
//!
//! let bytes = isa.encode_alone(&isa.parse("mov r1, r2").unwrap(), 0).unwrap();
//! assert_eq!(*bytes, [0b0001_0110]);
//!
//! let decoded = isa.decode_all(&[0b0001_1100], 0).next().unwrap().unwrap();
//! assert_eq!(decoded.to_string(), "mov r3, r0");
//! ```

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod abi;
pub mod cpu;
pub mod decode;
pub mod encode;
pub mod expression;
mod facts;
pub mod fit;
pub mod float;
pub mod form;
mod id;
pub mod info;
mod inst;
mod instruction;
pub mod layout;
pub mod lex;
pub mod matcher;
pub mod mismatch;
pub mod object;
pub mod packet;
pub mod print;
pub mod program;
pub mod rewrite;
pub mod select;
pub mod sink;
mod stream;
mod target;
pub mod trie;

pub use cpu::{Cpu, CpuError};
pub use decode::Decoded;
pub use encode::{EncodeError, Word};
pub use expression::{NoSymbols, Symbols};
pub use id::*;
pub use info::{Flow, Memory};
pub use inst::{Context, Inst, MAX_OPERANDS, Value};
pub use instruction::{Instruction, Operand, Operands};
pub use mismatch::Mismatch;
pub use print::Style;
pub use sink::Sink;
pub use stream::{Stream, Unknown};
pub use target::{Isa, Opcodes, Target};
