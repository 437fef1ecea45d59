//! What `cargo xtask conform` and `cargo xtask bench` share: outside tools, corpora, a cache of
//! their results, measurement and reports. It links no isagen crate, so it builds quickly.

pub mod backend;
pub mod cache;
pub mod corpus;
pub mod cross;
pub mod downstream;
pub mod emulated;
pub mod jobs;
pub mod markdown;
pub mod measure;
pub mod packages;
pub mod process;
pub mod release;
pub mod report;
pub mod round_trip;
pub mod rules;
pub mod workspace;
