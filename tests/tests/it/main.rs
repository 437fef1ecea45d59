//! Tests that span crates, in one program so that they link once.

mod asm;
mod asm_listing;
mod asm_repeats;
mod backend;
mod derive;
mod engines;
mod hexagon;
mod limits;
mod mistakes;
mod packets;
mod properties;
mod select;
