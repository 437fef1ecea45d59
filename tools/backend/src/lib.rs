//! Compiles LLVM's textual IR for any isagen target that has selection rules and a calling
//! convention.
//!
//! ```text
//! text -> llvm -> legalize -> select -> allocate -> frame -> emit
//! ```
//!
//! ```
//! use isagen_backend::{Compiler, Format};
//!
//! let isa = isagen_riscv::Riscv::cpu("rv64gc").unwrap();
//! let module = b"define i64 @next(i64 %a) {\n %b = add i64 %a, 1\n ret i64 %b\n}";
//! let mut compiler = Compiler::new(isa.erased()).unwrap();
//! let text = compiler.compile(module, Format::Assembly).unwrap();
//! assert!(String::from_utf8(text).unwrap().contains("addi a0, a0, 1"));
//! ```

pub mod builder;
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

pub use compiler::{Compiler, Module, RequestedCpu, Times, Unsuitable};
pub use error::Error;
pub use explain::{Covered, Explanation};
pub use image::Image;
pub use isagen_asm::Machine;
pub use pipeline::{Extension, Format};
