//! The selection rules, resolved and type-checked.

pub(crate) mod body;
pub(crate) mod constants;
pub(crate) mod grammar;

use std::fmt;

use super::expression::Expressions;
use crate::model::features::FeatureSet;
use crate::syntax::source::Place;
use crate::syntax::tree::Name;
use body::Body;
pub use constants::Constants;
pub use grammar::{
    Grammar, Holder, Nonterminal, Operator, OperatorKind, Pattern, Production, Tree, Type,
};

/// The selection items of a description, resolved and checked.
#[derive(Default)]
pub struct Rules {
    /// The types, operators and nonterminals.
    pub grammar: Grammar,
    /// The rules, by [`isagen_runtime::select::RuleId`].
    pub rules: Vec<Rule>,
    pub(crate) plans: Vec<ProfileRules>,
    pub(crate) names: Vec<String>,
    /// The expressions that bodies compute.
    pub(crate) expressions: Expressions,
}

/// A `select`.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Where all of it is.
    pub whole: Place,
    /// The forms that its own body emits.
    pub forms: std::collections::BTreeSet<isagen_runtime::FormId>,
    /// Where its pattern is.
    pub place: Place,
    /// Whether it is only IR or a library call, which a target's own rules are meant to beat.
    pub is_fallback: bool,
}

/// A profile, and the rules that it enables.
pub(crate) struct ProfileRules {
    pub name: Name,
    pub features: FeatureSet,
    /// Whether trees may hold each operator.
    pub present: Vec<bool>,
    pub instances: Vec<Instance>,
}

/// A rule for one choice of types.
pub(crate) struct Instance {
    pub rule: usize,
    /// Its pattern, in each order of operands.
    pub patterns: Vec<Pattern>,
    pub result: usize,
    pub body: Body,
    /// The cost that it states.
    pub cost: Option<u32>,
}

impl Rules {
    /// Whether the description selects nothing.
    pub fn is_empty(&self) -> bool {
        self.plans.is_empty()
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rules")
            .field("grammar", &self.grammar)
            .field("rules", &self.rules)
            .finish_non_exhaustive()
    }
}
