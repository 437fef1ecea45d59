//! Tests that span crates, in one program so that they link once.

mod derive;
mod engines;
mod limits;
mod mistakes;
mod properties;
