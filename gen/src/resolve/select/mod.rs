//! Resolves and type-checks the selection items.

mod body;
mod declare;
mod instruction;
mod number;
mod pattern;
mod profile;
mod resolve;
mod rules;
mod term;
mod value;

use indexmap::IndexSet;
use isagen_runtime::tables::program::Program;
use rustc_hash::FxHashMap;

use crate::model::programs::Programs;
use value::Numbers;

/// What the bodies of all rules share.
#[derive(Default)]
struct Pools {
    /// The names of symbols and library functions.
    names: IndexSet<String>,
    programs: Programs,
    /// What each expression gives, for some features and inputs.
    results: FxHashMap<(Program, u128, Vec<Numbers>), Numbers>,
}
