//! The layouts of the tables that the generator fills in and the engines read.
//!
//! Only isagen's own crates and generated code may name these types. They change from release to
//! release. Each `...Tables` struct is a *view*: slices that borrow either statics or the vectors of
//! a description that was loaded at start-up.

pub mod abi;
pub mod behaviour;
pub mod decode;
pub mod encode;
pub mod features;
pub mod form;
pub mod info;
pub mod layout;
pub mod lexicon;
pub mod line;
pub mod object;
pub mod packet;
pub mod pool;
pub mod print;
pub mod program;
pub mod rewrite;
pub mod select;
pub mod system;
pub mod text;
pub mod trie;
