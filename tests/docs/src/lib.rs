//! The Rust examples of the README and the docs, as `build.rs` has gathered them. An example's
//! module is named after its page and its line. The derives find their descriptions in `isa/`.

#![cfg(test)]
#![allow(dead_code, unused_variables)]

include!(concat!(env!("OUT_DIR"), "/examples.rs"));
