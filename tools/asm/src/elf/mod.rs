//! ELF files, through the `object` crate.

mod attributes;
mod read;
mod write;

pub(crate) use self::attributes::{Attribute, Attributes, cpu_named};
pub use self::read::{Image, ImageRelocation, ImageSection, ImageSymbol};
