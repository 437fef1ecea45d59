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

mod container;
mod kernels;
mod legalize;
mod passes;
mod prepare;
mod vocabulary;

pub use container::{Container, Refusal};
pub use kernels::Kernels;
