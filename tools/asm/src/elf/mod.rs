//! ELF files, through the `object` crate.

mod attributes;
mod read;
mod write;

pub(crate) use self::attributes::Attributes;
pub use self::attributes::{Attribute, FileAttribute};
pub use self::read::{Image, ImageRelocation, ImageSection, ImageSymbol};
