//! Instruction selection: the cheapest instructions for a tree of any [`Ir`].
//!
//! The generator has already weighed every rule against every other, so a tree takes two walks with
//! no search: one up, which looks up each node's state, and one down, which runs the rules that the
//! states name.

#[cfg(feature = "alloc")]
mod reduce;
#[cfg(feature = "alloc")]
mod selector;

use core::fmt;

use crate::id::ModifierId;
use crate::inst::{Inst, Value};
#[doc(hidden)]
pub use crate::tables::select::RuleId;
#[doc(inline)]
pub use crate::tables::select::{Registers, Type};
#[cfg(feature = "alloc")]
pub use selector::Selector;

/// How deep a tree may be. Cut a deeper one into several.
pub const MAX_DEPTH: usize = 256;

/// An operator with all its types, such as `add.i32`, from [`Selector::operator`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operator(pub u16);

/// Trees to select instructions for.
///
/// A leaf is a `const` or a `value`, something that is already computed. Make a `value` of whatever
/// is used twice, comes from another block or must not move past a side effect.
pub trait Ir {
    /// A node of a tree.
    type Node: Copy;

    /// The operator of `node`.
    fn operator(&self, node: Self::Node) -> Operator;

    /// An operand of `node`, counted from 0.
    fn operand(&self, node: Self::Node, index: usize) -> Self::Node;

    /// The number in a `const` leaf, in the range of its type.
    fn constant(&self, node: Self::Node) -> i64;

    /// What instructions get for a `const` leaf. A symbol here reaches them as it is, and stands for
    /// any constant of the same [`Selector::kind`]; a rule that computes with it gives
    /// [`Error::Expression`].
    #[inline]
    fn immediate(&self, node: Self::Node) -> Value {
        Value::Number(self.constant(node))
    }

    /// The register or symbol of a `value` leaf. `field` is 0 unless its type takes several.
    fn value(&self, node: Self::Node, field: usize) -> Value;
}

/// Takes the selected instructions, and names the registers and symbols that they need.
///
/// Implement `register` and `emit`, and those of the others that your rules need. One that gives
/// `None`, as each does by default, stops the selector with [`Error::Declined`].
pub trait Sink {
    /// A new virtual register, for an `out` operand.
    fn register(&mut self, class: Registers) -> Value;

    /// Takes the next instruction.
    fn emit(&mut self, inst: &Inst);

    /// A new virtual register that holds a copy of `from`, for an `inout` operand.
    fn tie(&mut self, class: Registers, from: Value) -> Option<Value> {
        let _ = (class, from);
        None
    }

    /// One of the registers that make up `whole`, 0 being the lowest. It is only read.
    fn part(&mut self, whole: Value, index: usize) -> Option<Value> {
        let _ = (whole, index);
        None
    }

    /// A register made of `parts`, lowest first.
    fn join(&mut self, class: Registers, parts: &[Value]) -> Option<Value> {
        let _ = (class, parts);
        None
    }

    /// The symbol with this name.
    fn symbol(&mut self, name: &str) -> Option<Value> {
        let _ = name;
        None
    }

    /// `symbol` under a modifier, such as `%hi`.
    fn modify(&mut self, symbol: Value, modifier: ModifierId) -> Option<Value> {
        let _ = (symbol, modifier);
        None
    }

    /// Calls a library function, and gives its result.
    fn call(&mut self, name: &str, arguments: &[(Type, Value)], result: Type) -> Option<Value> {
        let _ = (name, arguments, result);
        None
    }

    /// Says that the instructions up to the next such notice come from `rule`, which costs `cost`
    /// and whose pattern starts at the tree's `node`th node in pre-order.
    #[doc(hidden)]
    #[inline]
    fn covered(&mut self, rule: RuleId, cost: u32, node: usize) {
        let _ = (rule, cost, node);
    }
}

/// A rule's text and its place in the description.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule<'t> {
    /// The rule's pattern, as written.
    pub text: &'t str,
    /// The name of the rule's file.
    pub file: &'t str,
    /// The rule's first line, counted from 1.
    pub line: u32,
}

/// Why there are no instructions for a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The target has no automata: it has no rules, or they were not asked for.
    NoRules,
    /// The CPU lacks something that each of the description's profiles needs.
    NoProfile,
    /// The profile has no such operator.
    Unknown(Operator),
    /// An operand of this operator has the wrong type.
    IllTyped(Operator),
    /// The constant is outside the range of its type.
    Constant(i64),
    /// The tree is deeper than [`MAX_DEPTH`].
    TooDeep,
    /// An expression of the rule on this line has no value, as when it divides by zero.
    Expression(u32),
    /// The rule on this line needs a tied operand, a register's parts, a symbol or a call, and the
    /// sink gave none.
    Declined(u32),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRules => {
                f.write_str("the description has no selection rules, or was built without `select`")
            }
            Self::NoProfile => {
                f.write_str("no selection profile of the description suits this CPU")
            }
            Self::Unknown(Operator(number)) => write!(f, "the profile has no operator {number}"),
            Self::IllTyped(Operator(number)) => {
                write!(f, "an operand of operator {number} has the wrong type")
            }
            Self::Constant(value) => write!(f, "the constant {value} is outside its type"),
            Self::Declined(line) => {
                write!(f, "the sink lacks a method for the rule on line {line}")
            }
            Self::TooDeep => write!(f, "the tree is more than {MAX_DEPTH} deep"),
            Self::Expression(line) => {
                write!(f, "an expression of the rule on line {line} has no value")
            }
        }
    }
}

impl core::error::Error for Error {}
