//! Finds the descriptions that isagen ships, in the repository that this crate is built from.
//!
//! A package has no repository around it, so `cargo xtask package` replaces this file by one that
//! embeds them. Embedding them here too would rebuild everything after each edit of one.

use std::path::Path;

use super::source::Shipped;

/// The files of the shipped description with this name.
pub fn find(name: &str) -> Option<Shipped> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent()?;
    let folder = root.join("descriptions").join(name);
    let exists = folder.join(format!("{name}.isa")).is_file();
    exists.then_some(Shipped::Folder(folder))
}
