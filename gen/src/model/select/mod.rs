//! The selection rules, resolved and type-checked.

pub(crate) mod body;
pub(crate) mod constants;
mod constraints;
pub(crate) mod grammar;
mod meanings;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use isagen_runtime::FormId;

use super::expression::Expressions;
use super::features::FeatureSet;
use crate::syntax::source::Place;
use crate::syntax::tree::Name;
pub use body::{Body, IrTree, Operand, Step};
pub use constants::Constants;
pub use constraints::Constraints;
pub use grammar::{
    Grammar, Holder, Nonterminal, Operator, OperatorKind, Pattern, Production, Tree, Type, product,
};
pub use meanings::{Definition, Local, Meanings};

/// The selection items of a description, resolved and checked.
#[derive(Debug, Default)]
pub struct Rules {
    /// The types, operators and nonterminals.
    pub grammar: Grammar,
    /// What the operators and nonterminals mean.
    pub meanings: Meanings,
    /// The sets that `constants` declares, by name.
    pub constants: IndexMap<String, Constants>,
    /// The rules, by [`isagen_runtime::select::RuleId`].
    pub rules: Vec<Rule>,
    /// The profiles in the order of their names, each with the rules that it enables.
    pub plans: Vec<ProfileRules>,
    /// The names of the symbols and library functions that bodies use.
    pub names: Vec<String>,
    /// The expressions that bodies compute.
    pub expressions: Expressions,
    /// What the forms in bodies ask of a register allocator, for those that ask anything.
    pub constraints: BTreeMap<FormId, Constraints>,
}

/// A `select`.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Where the whole rule is.
    pub whole: Place,
    /// The forms that the rule's own body emits.
    pub forms: BTreeSet<FormId>,
    /// Where the rule's pattern is.
    pub place: Place,
    /// The names of the pattern's leaves, in the order in which they are written.
    pub leaves: Vec<String>,
    /// Whether the body is only IR or a library call, which a target's own rules are meant to beat.
    pub is_fallback: bool,
}

/// A profile, and the rules that it enables.
#[derive(Debug)]
pub struct ProfileRules {
    /// The words after `profile`.
    pub name: Name,
    /// The features that the profile names, with all that they imply or turn on.
    pub features: FeatureSet,
    /// Whether trees may hold each operator.
    pub present: Vec<bool>,
    /// The rules whose features the profile has.
    pub instances: Vec<Instance>,
}

/// A rule for one choice of types.
#[derive(Debug)]
pub struct Instance {
    /// The position of the `select` in [`Rules::rules`].
    pub rule: usize,
    /// The pattern in each order of its operands, first as it is written.
    pub patterns: Vec<Pattern>,
    /// The nonterminal that the rule derives.
    pub result: usize,
    /// What the rule does.
    pub body: Body,
    /// The cost that the rule states.
    pub cost: Option<u32>,
}

impl Rules {
    /// Whether the description selects nothing.
    pub fn is_empty(&self) -> bool {
        self.plans.is_empty()
    }

    /// The positions of the named leaves of `pattern`, in the order in which they are computed. One
    /// that is held in flags comes last, since computing the others may change those.
    pub(crate) fn leaf_order(&self, pattern: &Pattern) -> Vec<usize> {
        let leaves = pattern.leaves();
        let mut order = Vec::from_iter(0..leaves.len());
        order.sort_by_key(|&leaf| match *leaves[leaf].0 {
            Pattern::Nonterminal { nonterminal, .. } => {
                !self.meanings.carried[nonterminal].is_empty()
            }
            _ => false,
        });
        order
    }
}
