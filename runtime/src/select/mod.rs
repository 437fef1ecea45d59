//! Instruction selection: the cheapest instructions for a tree of any [`Ir`].
//!
//! The generator has already weighed every rule against every other, so a tree takes two walks with
//! no search: one up, which looks up each node's state, and one down, which runs the rules that the
//! states name.

#[cfg(feature = "alloc")]
mod error;
#[cfg(feature = "alloc")]
mod reduce;
#[cfg(feature = "alloc")]
mod selector;

use crate::id::{ModifierId, Register};
use crate::inst::{Inst, Value};
#[doc(hidden)]
pub use crate::tables::select::RuleId;
#[doc(inline)]
pub use crate::tables::select::{Registers, Type};
#[cfg(feature = "alloc")]
pub use {error::Error, selector::Selector};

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

    /// Takes the next instruction. An operand's class may have only some of the registers that its
    /// value could be in, and its form may ask more of an allocator: see [`Selector::excluded`].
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

    /// `value`, a register of the class `from`, as one of `to`. One of the two is the low bits of
    /// the other, as `w0` is of `x0`.
    fn view(&mut self, value: Value, from: Registers, to: Registers) -> Option<Value> {
        let _ = (value, from, to);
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

/// What a form asks of a register allocator beyond its operands' classes, because of a `where` or
/// of the instructions that it `means`. Operands are counted in the order of the template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct Constraints<'t> {
    /// Operands, each with a register of its class that it cannot be.
    pub excluded: &'t [(u8, Register)],
    /// A bit for each output that may share no register with an input.
    pub early: u32,
    /// A bit for each input that needs a register of its own, even where another has the same value.
    pub distinct: u32,
    /// Outputs, each with the input whose register it has to be.
    pub tied: &'t [(u8, u8)],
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
