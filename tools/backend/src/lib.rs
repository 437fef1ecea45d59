//! Compiles functions for any isagen target that has selection rules and a calling convention.
//! They come from the function [`builder`], or as LLVM's textual IR through [`Compiler::compile`].
//!
//! ```toml
//! [dependencies]
//! isagen-backend = "0.1"
//! isagen-riscv = "0.1"
//! ```
//!
//! ```
//! use isagen_backend::Compiler;
//! use isagen_backend::builder::{Binary, Linkage, Signature, Type};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let isa = isagen_riscv::Riscv::cpu("rv64gc")?;
//!     let mut compiler = Compiler::new(isa.erased())?;
//!     let mut program = compiler.program();
//!     let signature = Signature::new(&[Type::I64], Type::I64);
//!     let next = program.declare("next", Linkage::Export, &signature)?;
//!
//!     let mut builder = program.define(next)?;
//!     let (x, one) = (builder.parameter(0), builder.int(Type::I64, 1));
//!     let sum = builder.binary(Binary::Add, x, one);
//!     builder.ret(sum);
//!     builder.finish()?;
//!
//!     let image = compiler.compile_at(&program, 0x1000)?;
//!     assert_eq!(image.address(next), Some(0x1000));
//!     // c.addi a0, 1; c.jr ra
//!     assert_eq!(image.bytes, [0x05, 0x05, 0x82, 0x80]);
//!     Ok(())
//! }
//! ```

pub mod builder;
mod check;
mod compiler;
mod explain;
mod image;
mod lists;

// The stages are public only for an `Extension`, such as `isagen-gpu`, and may change in any release.
#[doc(hidden)]
pub mod allocate;
#[doc(hidden)]
pub mod emit;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod frame;
#[doc(hidden)]
pub mod ir;
#[doc(hidden)]
pub mod legalize;
#[doc(hidden)]
pub mod llvm;
#[doc(hidden)]
pub mod mir;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod select;
#[doc(hidden)]
pub mod target;
#[doc(hidden)]
pub mod workspace;

pub use check::{Flaw, Subject, check};
pub use compiler::{Compiler, Module, RequestedCpu, Times, Unsuitable};
pub use error::Error;
pub use explain::{Covered, Explanation};
pub use image::Image;
pub use isagen_asm::Machine;
pub use pipeline::{Extension, Format};
