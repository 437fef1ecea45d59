//! Seeded instructions and trees of IR, for examples in reference pages and for tests.

mod forms;
pub(crate) mod trees;

pub use forms::Sampler;
