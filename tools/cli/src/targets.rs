//! The built-in targets.

use isagen_gen::source::Shipped;

/// The files of the built-in target with this name, for `include <name>`.
pub fn shipped(_name: &str) -> Option<Shipped> {
    None
}
