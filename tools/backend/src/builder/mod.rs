//! Builds functions in memory, for a compiler or a JIT that has an IR of its own.
//!
//! [`Compiler::program`](crate::Compiler::program) gives an empty [`Program`]. Declare functions
//! and data in it, and give each function its body through a [`FunctionBuilder`]. Then
//! [`Compiler::compile_at`](crate::Compiler::compile_at) gives bytes for an address, and
//! [`Compiler::compile_program`](crate::Compiler::compile_program) an object or assembly text.
//! The [crate's first page](crate) has a whole program.

mod error;
mod function;
mod instructions;
mod program;
mod types;
mod variables;

pub use crate::ir::{Binary, Conversion};
pub use error::{BuildError, Place};
pub use function::{Block, FunctionBuilder, Value, Variable};
pub use program::{DataId, FunctionId, Linkage, Program, Symbol};
pub use types::{Access, Condition, Signature, Type};
