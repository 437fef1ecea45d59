//! Resolves and type-checks the selection items.

mod body;
pub(super) mod carried;
pub(super) mod constraints;
mod declare;
mod instruction;
mod meanings;
mod number;
mod pattern;
mod pattern_names;
mod profile;
mod ranges;
mod rules;
mod term;
mod value;
mod variants;

use std::cell::RefCell;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::model::expression::{ExprId, Expressions};
use crate::model::features::FeatureSet;
use crate::model::select::Constants;
use ranges::{Fault, Verdict};
pub(super) use rules::resolve;

/// An expression, the values that each of its operands can have, and the profile's features if it
/// reads any.
type Application = (ExprId, Vec<Constants>, Option<FeatureSet>);

/// What the bodies of all rules share.
#[derive(Default)]
struct SharedByRules {
    /// The names of symbols and library functions.
    names: IndexSet<String>,
    /// The expressions that bodies compute.
    expressions: Expressions,
    /// What each expression gives for some sets of arguments, if that can be listed.
    results: RefCell<FxHashMap<Application, Option<Constants>>>,
    /// The solver's answers.
    verdicts: RefCell<FxHashMap<(Fault, FeatureSet), Verdict>>,
}
