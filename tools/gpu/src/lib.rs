//! Kernels for `isagen-backend`: functions that many threads run in step, and that call nothing.
//!
//! A target for kernels has a `kernels` record, and its Rust implements [`Container`]. Give
//! `Kernels::new(container)` to [`Compiler::with_container`](isagen_backend::Compiler::with_container).
//!
//! Kernels pass through the back end's stages, with this crate's between them:
//!
//! ```text
//! read -> prepare -> legalize -> divergence -> select -> lift -> join -> allocate
//!      -> guard -> converge -> write
//! ```
//!
//! ```toml
//! [dependencies]
//! isagen-backend = "0.1"
//! isagen-gpu = "0.1"
//! isagen-sass = { version = "0.1", features = ["compile"] }
//! ```
//!
//! ```
//! use isagen_backend::{Compiler, Format};
//! use isagen_gpu::Kernels;
//! use isagen_sass::{Cubins, Sass};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let isa = Sass::cpu("sm_90")?.erased();
//!     let mut compiler = Compiler::new(isa)?.with_container(Kernels::new(Cubins::new(isa)));
//!     let kernel = b"define ptx_kernel void @set(ptr %p) {\n store i32 1, ptr %p\n ret void\n}";
//!     let cubin = compiler.compile(kernel, Format::Object)?;
//!     assert!(cubin.starts_with(b"\x7fELF"));
//!     Ok(())
//! }
//! ```

mod container;
mod kernels;
mod legalize;
mod passes;
mod prepare;
mod vocabulary;

pub use container::{Container, Refusal};
pub use kernels::Kernels;
