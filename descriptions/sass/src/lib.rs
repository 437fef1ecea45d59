//! NVIDIA SASS for isagen, from sm_80 to sm_120.
//!
//! The description gives [`Sass`] and its module. [`control`] chooses and checks control fields,
//! and the `asm` feature adds cubins.
//!
//! ```toml
//! [dependencies]
//! isagen-sass = "0.1"
//! ```
//!
//! ```
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let isa = isagen_sass::Sass::cpu("sm_90")?;
//!     let word = isa.encode_alone(&*isa.parse("IADD3 R0, R1, R2, RZ")?, 0)?;
//!     let inst = isa.decode_all(&word, 0).next().unwrap()?;
//!     assert_eq!(inst.to_string(), "IADD3 R0, R1, R2, RZ");
//!     Ok(())
//! }
//! ```

#[cfg(feature = "compile")]
mod compile;
pub mod control;
#[cfg(feature = "asm")]
mod cubin;
#[cfg(feature = "asm")]
mod hooks;
mod roles;

#[cfg(feature = "compile")]
pub use compile::Cubins;
#[cfg(feature = "asm")]
pub use {cubin::Bounds, cubin::Kernel, cubin::Module, hooks::SassHooks};

pub use roles::check_roles;

/// NVIDIA's machine code.
#[derive(isagen_derive::InstrTable)]
#[isa(path = "sass.isa", select)]
#[cfg_attr(feature = "compiled", isa(compiled))]
#[cfg_attr(feature = "serde", isa(serde))]
#[cfg_attr(feature = "run", isa(run))]
pub struct Sass;

/// The bytes in an instruction.
const WORD: usize = 16;
