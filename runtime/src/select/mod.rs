//! Instruction selection: the cheapest instructions for a tree of any [`Ir`].
//!
//! The generator has already weighed every rule against every other, so a tree takes two walks with
//! no search: one up, which looks up each node's state, and one down, which runs the rules that the
//! states name.

mod reduce;
pub mod tables;

use alloc::vec::Vec;
use core::fmt;

use crate::{ClassId, Cpu, Inst, ModifierId, Value};
pub use tables::SelectTables;
use tables::{OperatorTable, Shape};

/// How deep a tree may be. Cut a deeper one into several.
pub const MAX_DEPTH: usize = 256;

/// An operator with all its types, such as `add.i32`, from [`Selector::operator`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operator(pub u16);

/// A type of the IR, from [`Selector::type_named`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(pub u8);

/// A `select` rule of the description.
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

    /// The register or symbol of a `value` leaf. `field` is 0 unless its type takes several.
    fn value(&self, node: Self::Node, field: usize) -> Value;
}

/// Takes the selected instructions, and names the registers and symbols that they need.
pub trait Sink {
    /// A new virtual register, for an `out` operand.
    fn register(&mut self, class: Registers) -> Value;

    /// A new virtual register that holds a copy of `from`, for an `inout` operand.
    fn tie(&mut self, class: Registers, from: Value) -> Value;

    /// One of the registers that make up `whole`, 0 being the lowest. It is only read.
    fn part(&mut self, whole: Value, index: usize) -> Value;

    /// A register made of `parts`, lowest first.
    fn join(&mut self, class: Registers, parts: &[Value]) -> Value;

    /// The symbol with this name.
    fn symbol(&mut self, name: &str) -> Value;

    /// `symbol` under a modifier, such as `%hi`.
    fn modify(&mut self, symbol: Value, modifier: ModifierId) -> Value;

    /// Calls a library function, and gives its result.
    fn call(&mut self, name: &str, arguments: &[(Type, Value)], result: Type) -> Value;

    /// Takes the next instruction.
    fn emit(&mut self, inst: &Inst);

    /// Says that the instructions up to the next such notice come from `rule`, which costs `cost`
    /// and whose pattern starts at the tree's `node`th node in pre-order.
    #[inline]
    fn covered(&mut self, rule: RuleId, cost: u32, node: usize) {
        let _ = (rule, cost, node);
    }
}

/// Where a rule stands, and what it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule<'t> {
    /// Its pattern, as written.
    pub text: &'t str,
    /// The name of its file.
    pub file: &'t str,
    /// Its first line, counted from 1.
    pub line: u32,
}

/// Why there are no instructions for a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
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
    /// An expression of this rule has no value, as when it divides by zero.
    Expression(RuleId),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoProfile => f.write_str("no selection profile of the description suits this CPU"),
            Self::Unknown(Operator(number)) => write!(f, "the profile has no operator {number}"),
            Self::IllTyped(Operator(number)) => {
                write!(f, "an operand of operator {number} has the wrong type")
            }
            Self::Constant(value) => write!(f, "the constant {value} is outside its type"),
            Self::TooDeep => write!(f, "the tree is more than {MAX_DEPTH} deep"),
            Self::Expression(RuleId(rule)) => write!(f, "an expression of rule {rule} has no value"),
        }
    }
}

impl core::error::Error for Error {}

/// A node with its state looked up.
#[derive(Clone, Copy, Debug)]
struct Labelled {
    /// Where its state's productions start in [`SelectTables::numbers`].
    choices: u32,
    /// Its operands' positions; for a leaf, where its values start and end.
    operands: [u32; tables::MAX_OPERANDS],
}

/// Selects instructions for one CPU. It keeps its working memory from tree to tree.
#[derive(Clone, Debug)]
pub struct Selector<'t> {
    tables: &'t SelectTables<'t>,
    profile: &'t tables::Profile,
    operators: &'t [OperatorTable],
    cpu: Cpu,
    nodes: Vec<Labelled>,
    /// The leaves' values, and above them the values of the rules that are running.
    values: Vec<Value>,
    inst: Inst,
}

impl<'t> Selector<'t> {
    /// A selector with the best profile that `cpu` satisfies.
    pub fn new(tables: &'t SelectTables<'t>, cpu: &Cpu) -> Result<Self, Error> {
        let suits = |profile: &&tables::Profile| {
            let mut conditions = profile.conditions.of(tables.conditions).iter();
            profile.features & !cpu.features() == 0 && conditions.all(|&it| cpu.satisfies(it))
        };
        let profile = tables.profiles.iter().find(suits).ok_or(Error::NoProfile)?;
        Ok(Self {
            tables,
            profile,
            operators: profile.operators.of(tables.transitions),
            cpu: *cpu,
            nodes: Vec::new(),
            values: Vec::new(),
            inst: Inst::default(),
        })
    }

    /// The name of the profile in use.
    pub fn profile(&self) -> &'t str {
        self.profile.name.text(self.tables.text)
    }

    /// The operator with this full name, such as `zext.i64.i32`, if the profile has it.
    pub fn operator(&self, name: &str) -> Option<Operator> {
        let names = self.tables.operators;
        let found = names.binary_search_by(|other| other.text(self.tables.text).cmp(name)).ok()?;
        (self.operators[found].shape != Shape::Absent).then_some(Operator(found as u16))
    }

    /// The operators of the profile, by name.
    pub fn operators(&self) -> impl Iterator<Item = Operator> + use<'t> {
        let numbered = (0..).map(Operator).zip(self.operators);
        numbered.filter(|(_, table)| table.shape != Shape::Absent).map(|(operator, _)| operator)
    }

    /// The full name of `operator`.
    pub fn name(&self, operator: Operator) -> &'t str {
        self.tables.operators[usize::from(operator.0)].text(self.tables.text)
    }

    /// The types of the operands of `operator`, and of its result.
    pub fn signature(&self, operator: Operator) -> (&'t [Type], Type) {
        let table = &self.operators[usize::from(operator.0)];
        (&table.operands[..usize::from(table.count)], table.result)
    }

    /// Whether a tree with `operator` in it can come to a [`Sink::call`] on its account.
    pub fn may_call(&self, operator: Operator) -> bool {
        self.operators[usize::from(operator.0)].calls
    }

    /// The type with this name.
    pub fn type_named(&self, name: &str) -> Option<Type> {
        let mut types = self.tables.types.iter();
        types.position(|ty| ty.name.text(self.tables.text) == name).map(|at| Type(at as u8))
    }

    /// The name of `ty`.
    pub fn type_name(&self, ty: Type) -> &'t str {
        self.tables.types[usize::from(ty.0)].name.text(self.tables.text)
    }

    /// The registers that hold a value of `ty` between trees: one for most types, none for `void`
    /// and `symbol`.
    pub fn home(&self, ty: Type) -> &'t [Registers] {
        self.tables.types[usize::from(ty.0)].home.of(self.tables.registers)
    }

    /// Where `rule` stands.
    pub fn rule(&self, rule: RuleId) -> Rule<'t> {
        let (row, text) = (&self.tables.rules[usize::from(rule.0)], self.tables.text);
        Rule { text: row.text.text(text), file: row.file.text(text), line: row.line }
    }

    /// Emits the cheapest instructions for the tree at `root`, and gives its value, in the
    /// registers of [`Self::home`]. That may be a leaf's own value or a constant register.
    ///
    /// Operands are computed in no fixed order. A tree that is refused emits nothing.
    pub fn select<I: Ir + ?Sized, S: Sink + ?Sized>(
        &mut self,
        ir: &I,
        root: I::Node,
        sink: &mut S,
    ) -> Result<&[Value], Error> {
        self.nodes.clear();
        self.values.clear();
        self.label(ir, root, 0)?;
        let result = self.values.len();
        self.reduce(0, tables::HOME, sink)?;
        Ok(&self.values[result..])
    }

    /// Appends the tree at `node` to `nodes`, and gives its type and state.
    fn label<I: Ir + ?Sized>(
        &mut self,
        ir: &I,
        node: I::Node,
        depth: usize,
    ) -> Result<(Type, u32), Error> {
        let (operator, tables) = (ir.operator(node), self.tables);
        let table = self.operators.get(usize::from(operator.0)).ok_or(Error::Unknown(operator))?;
        let (position, start) = (self.nodes.len(), self.values.len() as u32);
        let mut operands = [start, start + u32::from(table.fields), 0];
        self.nodes.push(Labelled { choices: 0, operands });
        let state = match table.shape {
            Shape::Absent => return Err(Error::Unknown(operator)),
            Shape::Value => {
                for field in 0..table.fields {
                    self.values.push(ir.value(node, field.into()));
                }
                table.table
            }
            Shape::Constant => {
                let value = ir.constant(node);
                self.values.push(Value::Number(value));
                tables.constant_state(table, value).ok_or(Error::Constant(value))?
            }
            Shape::Inner if depth == MAX_DEPTH => return Err(Error::TooDeep),
            Shape::Inner => {
                let mut cell = table.table;
                for (index, operand) in operands.iter_mut().enumerate().take(table.count.into()) {
                    *operand = self.nodes.len() as u32;
                    let (ty, state) = self.label(ir, ir.operand(node, index), depth + 1)?;
                    if ty != table.operands[index] {
                        return Err(Error::IllTyped(operator));
                    }
                    cell += tables.number(table.views[index] + state) * table.strides[index];
                }
                tables.number(cell)
            }
        };
        let choices = table.choices + state * u32::from(table.nonterminals);
        self.nodes[position] = Labelled { choices, operands };
        Ok((table.result, state))
    }
}
