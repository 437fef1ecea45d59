//! Tests that span crates, in one program so that they link once.

mod aliases;
mod asm;
mod asm_listing;
mod asm_repeats;
mod backend;
mod behaviours;
mod buffer;
mod compiled;
mod derive;
mod engines;
mod expressions;
mod features;
mod hex;
mod hexagon;
mod limits;
mod mistakes;
mod mixups;
mod overlaps;
mod packets;
mod properties;
mod released;
mod renaming;
mod rule_constants;
mod select;
mod spellings;
mod stages;
