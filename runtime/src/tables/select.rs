//! The selector's tables: an automaton for each profile, and the rules as straight-line programs.

use super::pool::{Le16, Le64, Span};
use super::program::Node;
use crate::cpu::FeatureSet;
use crate::id::{ClassId, Condition};

/// The most operands that an operator can have.
pub const MAX_OPERANDS: usize = 3;
/// The most arguments of an expression, a library call or a join in a rule.
pub const MAX_ARGUMENTS: usize = 8;
/// Among a type's nonterminals, the one that holds it between trees.
pub const HOME: u8 = 0;
/// In place of a nonterminal: the leaf's own number.
pub const CONSTANT: u8 = u8::MAX;
/// In place of a production: the node is a `value` leaf, or cannot be derived.
pub const NO_PRODUCTION: u16 = u16::MAX;

/// What selection needs.
#[derive(Clone, Copy, Debug)]
pub struct SelectTables<'t> {
    /// The profiles, best first.
    pub profiles: &'t [Profile],
    /// The conditions that profiles' rules rely on.
    pub conditions: &'t [Condition],
    /// The types, by [`Type`].
    pub types: &'t [TypeRow],
    /// The homes of types.
    pub registers: &'t [Registers],
    /// The operators' names, sorted.
    pub operators: &'t [Span],
    /// The operators of each profile.
    pub transitions: &'t [OperatorTable],
    /// How each type's constants get their states.
    pub constants: &'t [ConstantTable],
    /// Where the intervals of constants start.
    pub starts: &'t [Le64],
    /// The pool of states, views and productions' numbers.
    pub numbers: &'t [Le16],
    /// The productions of all profiles.
    pub productions: &'t [Production],
    /// The leaves of their patterns.
    pub leaves: &'t [Leaf],
    /// The steps of their bodies.
    pub steps: &'t [Step],
    /// The arguments of steps, and the results of productions.
    pub arguments: &'t [Argument],
    /// The nodes of expressions.
    pub nodes: &'t [Node],
    /// The names of symbols and library functions.
    pub names: &'t [Span],
    /// The rules, by [`RuleId`].
    pub rules: &'t [RuleRow],
    /// The pool of names.
    pub text: &'t str,
}

/// A set of features with an automaton of its own.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Its name.
    pub name: Span,
    /// The features that a CPU must have.
    pub features: FeatureSet,
    /// The conditions that a CPU must satisfy.
    pub conditions: Span,
    /// Its run in [`SelectTables::transitions`].
    pub operators: Span,
}

/// A type.
#[derive(Clone, Copy, Debug)]
pub struct TypeRow {
    /// Its name.
    pub name: Span,
    /// Its run in [`SelectTables::registers`].
    pub home: Span,
}

/// How a node gets its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The profile lacks the operator.
    Absent,
    /// `table` is the state.
    Value,
    /// `table` is a position in [`SelectTables::constants`].
    Constant,
    /// The state is in `numbers`, at `table` plus each operand's view times its stride.
    Inner,
}

/// An operator in one profile.
#[derive(Clone, Copy, Debug)]
pub struct OperatorTable {
    /// How its nodes get their states.
    pub shape: Shape,
    /// How many operands it has.
    pub count: u8,
    /// How many values a leaf has.
    pub fields: u8,
    /// Whether one of its rules calls a library function.
    pub calls: bool,
    /// Its result's type.
    pub result: Type,
    /// Its operands' types.
    pub operands: [Type; MAX_OPERANDS],
    /// See [`Shape`].
    pub table: u32,
    /// For each operand, where in `numbers` the views of its type's states start.
    pub views: [u32; MAX_OPERANDS],
    /// For each operand, how far apart its views are in the table.
    pub strides: [u32; MAX_OPERANDS],
    /// Where in `numbers` the productions start, by the result's state and then by nonterminal.
    pub choices: u32,
    /// How many nonterminals the result's type has.
    pub nonterminals: u8,
}

/// The states of one type's constants, by interval and then by column.
#[derive(Clone, Copy, Debug)]
pub struct ConstantTable {
    /// Its run in [`SelectTables::starts`].
    pub starts: Span,
    /// The greatest constant.
    pub max: i64,
    /// Where in `numbers` the columns start, by a constant's trailing zeros.
    pub columns: u32,
    /// How many columns there are.
    pub width: u32,
    /// Where in `numbers` the states start.
    pub states: u32,
}

/// A rule for one choice of types and one order of operands.
///
/// It runs on a list of values, its *slots*: first its leaves', and then what each step makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Production {
    /// Its rule.
    pub rule: RuleId,
    /// Its cost.
    pub cost: u32,
    /// Its leaves.
    pub leaves: Span,
    /// Its steps.
    pub steps: Span,
    /// Its results, in [`SelectTables::arguments`].
    pub results: Span,
}

/// A named leaf of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// The way down from the root, low bits first: two bits for 1 + each operand's index.
    pub path: u32,
    /// Which of its type's nonterminals it is, or [`CONSTANT`].
    pub nonterminal: u8,
}

/// One thing that a rule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// What it does.
    pub action: Action,
    /// See [`Action`].
    pub number: u32,
    /// Its arguments.
    pub arguments: Span,
}

/// What a [`Step`] does. Each but the first makes one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Emits the form `number`.
    Emit,
    /// Evaluates the expression `number`.
    Compute,
    /// Takes part `number` of a register.
    Part,
    /// Makes one register of several; the class is the first argument's.
    Join,
    /// Gives the symbol whose name is `number`.
    Symbol,
    /// Applies the modifier `number`.
    Modify,
    /// Calls the function whose name is `number`; the first argument only gives the result's type.
    Call,
}

/// An argument of a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// Where its value comes from.
    pub source: Source,
    /// The number or the slot.
    pub value: i64,
    /// The registers that it makes.
    pub class: Registers,
    /// Its type, in a call.
    pub ty: Type,
}

/// Where an [`Argument`]'s value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// It is in a slot.
    Slot,
    /// It is a number.
    Number,
    /// It is the default of an operand that the rule leaves out.
    Omitted,
    /// It is a new register, which takes the next slot.
    Fresh,
    /// It is a copy of the register in a slot, and takes the next slot.
    TiedSlot,
    /// It is a copy of the register with that number, and takes the next slot.
    TiedNumber,
}

/// Where a rule stands.
#[derive(Clone, Copy, Debug)]
pub struct RuleRow {
    /// Its pattern.
    pub text: Span,
    /// The name of its file.
    pub file: Span,
    /// Its first line.
    pub line: u32,
}

#[cfg(feature = "alloc")]
impl SelectTables<'_> {
    #[inline]
    pub(crate) fn number(&self, position: u32) -> u32 {
        u16::from_le_bytes(self.numbers[position as usize]).into()
    }

    /// `None` if `value` is outside the type.
    #[inline]
    pub(crate) fn constant_state(&self, operator: &OperatorTable, value: i64) -> Option<u32> {
        let table = &self.constants[operator.table as usize];
        let starts = table.starts.of(self.starts);
        let after = starts.partition_point(|start| i64::from_le_bytes(*start) <= value);
        let interval = after.checked_sub(1).filter(|_| value <= table.max)? as u32;
        let column = self.number(table.columns + value.trailing_zeros());
        Some(self.number(table.states + interval * table.width + column))
    }
}

/// A type of the IR, from `Selector::type_named`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(pub u8);

/// A `select` rule of the description.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId(pub u16);

/// What a register value needs: `span` consecutive registers of a class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Registers {
    /// The class.
    pub class: ClassId,
    /// How many; 1 unless the description says `R[2]`.
    pub span: u8,
}
