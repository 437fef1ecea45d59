//! What the areas of `cargo xtask conform` and `cargo xtask bench` share.

pub mod backend;
pub mod cache;
pub mod corpus;
pub mod cross;
pub mod downstream;
pub mod measure;
pub mod packages;
pub mod process;
pub mod random;
pub mod report;
pub mod round_trip;
pub mod simulator;
pub mod workspace;
