//! The engines that run isagen's tables: match, encode, decode, print and select.
//!
//! A [`Target`] holds the tables of one description, and an [`Isa`] adds a CPU to it; every engine
//! is a method of `Isa`. Nothing here allocates to match, encode, decode or print.
//!
//! A target comes from `isagen-derive`, or as here from `isagen-gen` at run time.
//!
//! ```toml
//! [dependencies]
//! isagen-gen = "0.1"
//! isagen-runtime = "0.1"
//! ```
//!
//! ```
//! use isagen_runtime::Isa;
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let text = r#"
//!         isa toy { word = 8 }
//!         registers R: 8 = r0..r3
//!         inst MOV { syntax "mov {out d: R}, {s: R}", bits 0001 ddss }
//!     "#;
//!     let toy = isagen_gen::Description::parse("toy.isa", text, &Default::default())?;
//!     // Errors borrow the description's names, so it has to outlive `main` for `?`.
//!     let toy = &*Box::leak(Box::new(toy));
//!     let isa = Isa::new(toy, "")?;
//!
//!     let bytes = isa.encode_alone(&*isa.parse("mov r1, r2")?, 0)?;
//!     assert_eq!(*bytes, [0b0001_0110]);
//!
//!     let decoded = isa.decode_all(&[0b0001_1100], 0).next().unwrap()?;
//!     assert_eq!(decoded.to_string(), "mov r3, r0");
//!     Ok(())
//! }
//! ```

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

mod codec;
mod cpu;
mod error;
mod facts;
#[doc(hidden)]
pub mod generated;
mod id;
mod inst;
mod instruction;
mod isa;
pub mod packet;
pub mod select;
pub mod sink;
mod stream;
#[doc(hidden)]
pub mod tables;
mod target;
#[doc(hidden)]
pub mod text;
mod word;

pub use codec::symbols::{NoSymbols, Symbols};
pub use cpu::{Cpu, FeatureSet};
pub use error::{EncodeError, OperandError};
pub use id::*;
pub use inst::{Context, Decoded, Inst, MAX_OPERANDS, Value};
pub use instruction::{Instruction, Operand, Operands};
pub use isa::Isa;
#[doc(no_inline)]
pub use sink::Sink;
pub use stream::Unknown;
#[doc(hidden)]
pub use tables::pool::{Le16, Le32, Le64, Span, set_bits};
#[doc(inline)]
pub use tables::{
    features::CpuError,
    form::{Access, ClassKind},
    info::{Flow, InfoTables, Memory},
    program::Op,
};
pub use target::Target;
#[doc(inline)]
pub use text::{mismatch::Mismatch, print::Style};
pub use word::Word;
