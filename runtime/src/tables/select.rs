//! The selector's tables: an automaton for each profile, and the rules as straight-line programs.

use super::pool::{Le16, Le64, Span};
use super::program::Node;
use crate::cpu::FeatureSet;
use crate::id::{ClassId, Condition, FormId, Register};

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
    /// The leaves of the productions' patterns.
    pub leaves: &'t [Leaf],
    /// The steps of the productions' bodies.
    pub steps: &'t [Step],
    /// The arguments of steps, and the results of productions.
    pub arguments: &'t [Argument],
    /// The nodes of expressions.
    pub nodes: &'t [Node],
    /// The names of symbols and library functions.
    pub names: &'t [Span],
    /// The rules, by [`RuleId`].
    pub rules: &'t [RuleRow],
    /// The constraints of the forms that have any, sorted by form.
    pub constraints: &'t [ConstraintRow],
    /// The pool of [`ConstraintRow::excluded`].
    pub excluded: &'t [(u8, Register)],
    /// The pool of [`ConstraintRow::tied`].
    pub tied: &'t [(u8, u8)],
    /// The pool of names.
    pub text: &'t str,
}

/// A set of features with an automaton of its own.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The profile's name.
    pub name: Span,
    /// The features that a CPU must have.
    pub features: FeatureSet,
    /// The conditions that a CPU must satisfy.
    pub conditions: Span,
    /// The profile's operators, in [`SelectTables::transitions`].
    pub operators: Span,
    /// The numbers of the profile's productions, in [`SelectTables::numbers`].
    pub productions: Span,
}

/// A type.
#[derive(Clone, Copy, Debug)]
pub struct TypeRow {
    /// The type's name.
    pub name: Span,
    /// The registers that hold a value of the type between trees, in [`SelectTables::registers`].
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
    /// How the operator's nodes get their states.
    pub shape: Shape,
    /// The number of operands.
    pub count: u8,
    /// How many values a leaf has.
    pub fields: u8,
    /// Whether one of the operator's rules calls a library function.
    pub calls: bool,
    /// The type of the result.
    pub result: Type,
    /// The types of the operands.
    pub operands: [Type; MAX_OPERANDS],
    /// A state, or where states are looked up, as [`Shape`] says.
    pub table: u32,
    /// For each operand, where in `numbers` the map from its states to its *views* starts. States
    /// that the operator's rules cannot tell apart share a view.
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
    /// The least constant of each interval, in [`SelectTables::starts`].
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
/// A production runs on a list of values, its *slots*: first those of its leaves, and then what
/// each step makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Production {
    /// The rule that the production comes from.
    pub rule: RuleId,
    /// The production's cost.
    pub cost: u32,
    /// The pattern's named leaves, in [`SelectTables::leaves`].
    pub leaves: Span,
    /// The body, in [`SelectTables::steps`].
    pub steps: Span,
    /// The body's results, in [`SelectTables::arguments`].
    pub results: Span,
}

/// A named leaf of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// The way down from the root, low bits first: two bits for 1 + each operand's index.
    pub path: u32,
    /// Which of its type's nonterminals the leaf is, or [`CONSTANT`].
    pub nonterminal: u8,
}

/// One thing that a rule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// What the step does.
    pub action: Action,
    /// The form, expression, part, name or modifier, as [`Action`] says.
    pub number: u32,
    /// The step's arguments, in [`SelectTables::arguments`].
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
    /// Sees a register of the class `number` as one of the argument's class.
    View,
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
    /// Where the argument's value comes from.
    pub source: Source,
    /// The number or the slot.
    pub value: i64,
    /// The class of a new register.
    pub class: Registers,
    /// The argument's type, in a library call.
    pub ty: Type,
}

/// Where an [`Argument`]'s value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The value in a slot.
    Slot,
    /// A number.
    Number,
    /// The default of an operand that the rule leaves out.
    Omitted,
    /// A new register, which takes the next slot.
    Fresh,
    /// A copy of the register in a slot. The copy takes the next slot.
    TiedSlot,
    /// A copy of the register with the argument's number. The copy takes the next slot.
    TiedNumber,
}

/// The [`Constraints`](crate::select::Constraints) of a form, with its lists in pools.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "`Constraints` documents them")]
pub struct ConstraintRow {
    pub form: FormId,
    pub excluded: Span,
    pub early: u32,
    pub distinct: u32,
    pub tied: Span,
}

/// Where a rule stands.
#[derive(Clone, Copy, Debug)]
pub struct RuleRow {
    /// The rule's pattern, as written.
    pub text: Span,
    /// The name of the rule's file.
    pub file: Span,
    /// The rule's first line, counted from 1.
    pub line: u32,
}

#[cfg(feature = "alloc")]
impl SelectTables<'_> {
    #[inline]
    pub(crate) fn number(&self, position: u32) -> u32 {
        u16::from_le_bytes(self.numbers[position as usize]).into()
    }

    /// The state of the constant `value`; `None` if it is outside its type.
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
    /// The number of registers; 1 unless the description says `R[2]`.
    pub span: u8,
}
