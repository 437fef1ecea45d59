//! The two forms of a function that know the machine: a [`graph`] of the selector's operators, which
//! legalisation makes, and the [`code`] that selection makes of the graph.

pub mod code;
pub mod graph;
pub mod symbols;
