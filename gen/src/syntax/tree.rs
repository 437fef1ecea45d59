//! The syntax tree. It holds what was written, with places, and resolves nothing.

#![allow(
    missing_docs,
    reason = "fields mirror the grammar, which docs/language.md explains"
)]

use isagen_runtime::tables::form::Access;
use isagen_runtime::tables::program::Op;

use crate::syntax::source::Place;

/// A name, or the text of a string.
#[derive(Clone, Debug, Default)]
pub struct Name {
    pub text: String,
    pub place: Place,
}

/// Every definition of a description, from all its files.
#[derive(Debug, Default)]
pub struct Definitions {
    pub features: Vec<Feature>,
    pub cpus: Vec<Cpu>,
    pub registers: Vec<Registers>,
    pub enums: Vec<Enum>,
    pub classes: Vec<Class>,
    pub operands: Vec<OperandDefinition>,
    pub functions: Vec<Function>,
    pub modifiers: Vec<Modifier>,
    pub attributes: Vec<Attribute>,
    pub examples: Vec<Example>,
    pub members: Vec<Member>,
    pub records: Vec<Record>,
    pub selection: super::rules::Items,
}

/// An `include`.
#[derive(Debug)]
pub struct Include {
    pub name: Name,
    pub shipped: bool,
}

/// A `feature`, with the features that it implies and the condition that turns it on.
#[derive(Debug)]
pub struct Feature {
    pub doc: String,
    pub name: Name,
    pub implies: Vec<Name>,
    pub when: Option<Expr>,
}

/// A `cpu`, with the features that it lists.
#[derive(Debug)]
pub struct Cpu {
    pub name: Name,
    pub features: Vec<Name>,
}

/// A `registers` class: its list of entries, and the properties in its body.
#[derive(Debug, Default)]
pub struct Registers {
    pub doc: String,
    pub name: Name,
    pub width: i64,
    pub entries: Vec<Entry>,
    pub also: Vec<Entry>,
    pub constants: Vec<Entry>,
    pub dwarf: Option<i64>,
    /// The class of whose registers these are the low bits.
    pub low: Option<Name>,
    pub called: Option<String>,
}

/// An `enum`, with the names of its columns.
#[derive(Debug)]
pub struct Enum {
    pub doc: String,
    pub name: Name,
    pub columns: Vec<Name>,
    pub entries: Vec<Entry>,
}

/// An entry of a register list or an enum, a range of them, `pairs` or `each`.
#[derive(Debug, Default)]
pub struct Entry {
    pub first: Name,
    pub last: Option<Name>,
    /// With `pairs`, `first` is the class and this spells each pair.
    pub pairs: Option<Template>,
    /// With `each`, `first` has choices in brackets.
    pub has_choices: bool,
    /// A register's parts, or an enum's columns.
    pub arguments: Vec<Expr>,
    pub code: Option<Expr>,
    pub condition: Option<Expr>,
}

/// An immediate class: words, each followed by its arguments.
#[derive(Debug)]
pub struct Class {
    pub doc: String,
    pub name: Name,
    pub words: Vec<Expr>,
    pub constraint: Option<Expr>,
}

/// An `operand`. One that is a single template has one alternative, with an empty name.
#[derive(Debug)]
pub struct OperandDefinition {
    pub doc: String,
    pub name: Name,
    pub parameters: Vec<Name>,
    pub alternatives: Vec<Alternative>,
}

/// One template of an operand definition, with the statements that come with it.
#[derive(Debug)]
pub struct Alternative {
    pub name: Name,
    pub template: Template,
    pub statements: Vec<Statement>,
}

/// A `fn`, or the formula of a modifier.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub parameters: Vec<Variable>,
    /// The number of bits after `->`.
    pub result: Option<Expr>,
    pub body: Expr,
    /// Whether the body follows `does`, and so may use registers and memory.
    pub sees_state: bool,
}

/// A `modifier`, such as `modifier lo "%lo({x})" = x & 0xff`.
#[derive(Debug)]
pub struct Modifier {
    pub name: Name,
    pub template: Template,
    pub formula: Option<Expr>,
}

/// An `attribute`. A flag has no values.
#[derive(Debug)]
pub struct Attribute {
    pub doc: String,
    pub name: Name,
    pub values: Vec<Name>,
}

/// An `example`: a line of assembly and the bytes that it has to give.
#[derive(Clone, Debug)]
pub struct Example {
    pub line: Name,
    pub bytes: Name,
    pub cpu: Option<Name>,
}

/// An `inst`, `alias`, `group` or `space`. A group with no name has an empty one at its keyword.
#[derive(Debug)]
pub struct Member {
    pub doc: String,
    pub kind: MemberKind,
    pub name: Name,
    /// The position of `name` among the names that share the definition, and how many there are.
    pub twin: (usize, usize),
    pub statements: Vec<Statement>,
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    Inst,
    Alias,
    Group,
    Space,
}

/// A line in the body of a member or of an alternative.
#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub place: Place,
}

#[derive(Debug)]
pub enum StatementKind {
    Binding(Name, Value),
    Syntax(Template),
    /// Another way to write the template of an instruction or of an operand definition.
    Also(Template),
    Picture(Name),
    Fixed(Positions, Expr),
    Ignored(Positions, Option<Expr>),
    Placement(Path, Positions),
    Needs(Expr),
    Constraint(Expr),
    Means(Vec<Call>, Option<Expr>),
    Does(Expr),
    /// One of the alternatives that a body gives its instructions.
    Form(Name, Vec<Statement>),
    /// A flag, or a keyword with its arguments: `slots 2 3`.
    Words(Name, Vec<Expr>),
}

/// What a binding or an operand definition's parameter stands for.
#[derive(Debug)]
pub enum Value {
    Template(Template),
    Positions(Positions),
    Expr(Expr),
    /// One value for each of an instruction's names.
    Each(Vec<Value>, Place),
}

/// An instruction in a `means`, with each argument after its label if it has one.
#[derive(Debug)]
pub struct Call {
    pub target: Path,
    pub arguments: Vec<(Option<Name>, Expr)>,
    pub place: Place,
}

/// Bit positions, such as `@31,7,25..30`.
#[derive(Clone, Debug)]
pub struct Positions {
    /// High part first.
    pub parts: Vec<Position>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Position {
    Range(i64, i64),
    /// A range of which one end at least is an expression.
    Computed(Box<[Expr; 2]>),
    Variable(Name),
}

/// A string that may hold operands and bindings, such as `"$op {d: Gpr}"`.
#[derive(Debug)]
pub struct Template {
    pub pieces: Vec<Piece>,
    pub place: Place,
}

#[derive(Debug)]
pub enum Piece {
    Text(Name),
    Variable(Name),
    Optional {
        hidden: bool,
        pieces: Vec<Piece>,
    },
    Operand(Box<Placeholder>),
    /// An operand that was named before.
    Again(Name),
    Constant(Expr),
}

/// An operand in a template, such as `{out d: R[2] = r0 @0..3}`.
#[derive(Debug, Default)]
pub struct Placeholder {
    pub access: Option<Access>,
    pub name: Name,
    /// A class or an operand definition; further names choose among its alternatives.
    pub class: Path,
    pub arguments: Vec<Value>,
    pub span: Option<Expr>,
    pub default: Option<Expr>,
    pub positions: Option<Positions>,
}

/// Names joined by dots. With `$`, the first is a binding.
#[derive(Clone, Debug, Default)]
pub struct Path {
    pub dollar: bool,
    pub names: Vec<Name>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub place: Place,
}

/// Unary operators are written as binary ones, and `&&` and `||` keep their own variants.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Number(i64),
    Text(String),
    Path(Path),
    Call(Path, Vec<Expr>),
    Binary(Op, Box<[Expr; 2]>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Not(Box<Expr>),
    If(Box<[Expr; 3]>),
    /// A value, and the lowest and highest of the bits to take.
    Slice(Box<[Expr; 3]>),
    /// A value, the width of its lanes, and the index of one.
    Lane(Box<[Expr; 3]>),
    /// Statements in braces; the last may give a value. A missing `else` is an empty block.
    Block(Vec<Expr>),
    /// In a block, a name and its value. The later statements see the name.
    Let(Box<Variable>, Box<Expr>),
    /// A place and its new value, with the operator of `+=` or the like.
    Assign(Option<Op>, Box<[Expr; 2]>),
    /// A loop's counter, its first and last values, and the body.
    For(Name, Box<[Expr; 3]>),
}

/// A parameter of a function, or the name after `let`.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    /// What follows the colon after the name: a number of bits, or a class.
    pub ty: Option<Expr>,
    pub mutable: bool,
}

/// A block of keys, such as `convention c when rv64 { ... }`.
#[derive(Clone, Debug)]
pub struct Record {
    pub doc: String,
    pub kind: Name,
    pub name: Option<Name>,
    pub when: Option<Expr>,
    pub fields: Vec<Field>,
}

/// `key = value` in a record; a flag has the value 1.
#[derive(Clone, Debug)]
pub struct Field {
    pub key: Name,
    pub value: Datum,
}

/// The value of a key in a record.
#[derive(Clone, Debug)]
pub enum Datum {
    Expr(Expr),
    Positions(Positions),
    List(Vec<Datum>, Place),
    Record(Vec<Field>, Place),
}

impl Name {
    /// The name `text`, written at `place`.
    pub fn new(text: impl Into<String>, place: Place) -> Self {
        let text = text.into();
        Self { text, place }
    }
}

impl Path {
    /// The path's names, joined by dots: `b.neg`.
    pub fn text(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|name| name.text.as_str()).collect();
        names.join(".")
    }
}

impl Expr {
    /// The name that the expression consists of, if it is just one name.
    pub fn name(&self) -> Option<&Name> {
        let path = self.path().filter(|it| !it.dollar && it.names.len() == 1)?;
        path.names.first()
    }

    /// The path that the expression consists of, if it is just a path.
    pub fn path(&self) -> Option<&Path> {
        match &self.kind {
            ExprKind::Path(path) => Some(path),
            _ => None,
        }
    }

    /// The number that the expression consists of, if it is just a number.
    pub fn number(&self) -> Option<i64> {
        match self.kind {
            ExprKind::Number(number) => Some(number),
            _ => None,
        }
    }
}

impl Value {
    /// The value as an expression, if it is one.
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Expr(expr) => Some(expr),
            _ => None,
        }
    }

    /// Where the value is written.
    pub fn place(&self) -> Place {
        match self {
            Self::Template(template) => template.place,
            Self::Positions(positions) => positions.place,
            Self::Expr(expr) => expr.place,
            Self::Each(_, place) => *place,
        }
    }
}

impl Datum {
    /// Where the value is written.
    pub fn place(&self) -> Place {
        match self {
            Self::Expr(expr) => expr.place,
            Self::Positions(positions) => positions.place,
            Self::List(_, place) | Self::Record(_, place) => *place,
        }
    }
}
