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

#[derive(Debug)]
pub struct Feature {
    pub doc: String,
    pub name: Name,
    pub implies: Vec<Name>,
    pub when: Option<Expr>,
}

#[derive(Debug)]
pub struct Cpu {
    pub name: Name,
    pub features: Vec<Name>,
}

#[derive(Debug, Default)]
pub struct Registers {
    pub doc: String,
    pub name: Name,
    pub width: i64,
    pub entries: Vec<Entry>,
    pub also: Vec<Entry>,
    pub constants: Vec<Entry>,
    pub dwarf: Option<i64>,
    pub called: Option<String>,
}

#[derive(Debug)]
pub struct Enum {
    pub doc: String,
    pub name: Name,
    pub columns: Vec<Name>,
    pub entries: Vec<Entry>,
}

/// An entry of a register list or an enum, a range of them, or `pairs`.
#[derive(Debug, Default)]
pub struct Entry {
    pub first: Name,
    pub last: Option<Name>,
    /// With `pairs`, `first` is the class and this spells each pair.
    pub pairs: Option<Template>,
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

#[derive(Debug)]
pub struct OperandDefinition {
    pub doc: String,
    pub name: Name,
    pub parameters: Vec<Name>,
    pub alternatives: Vec<Alternative>,
}

#[derive(Debug)]
pub struct Alternative {
    pub name: Name,
    pub template: Template,
    pub statements: Vec<Statement>,
}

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

#[derive(Debug)]
pub struct Modifier {
    pub name: Name,
    pub template: Template,
    pub formula: Option<Expr>,
}

#[derive(Debug)]
pub struct Attribute {
    pub doc: String,
    pub name: Name,
    pub values: Vec<Name>,
}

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

#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub place: Place,
}

#[derive(Debug)]
pub enum StatementKind {
    Binding(Name, Value),
    Syntax(Template),
    Picture(Name),
    Fixed(Positions, Expr),
    Ignored(Positions, Option<Expr>),
    Placement(Path, Positions),
    Needs(Expr),
    Constraint(Expr),
    Means(Vec<Call>, Option<Expr>),
    Does(Expr),
    /// A flag, or a keyword with its arguments: `slots 2 3`.
    Words(Name, Vec<Expr>),
}

/// What a binding or an operand definition's parameter stands for.
#[derive(Debug)]
pub enum Value {
    Template(Template),
    Positions(Positions),
    Expr(Expr),
}

#[derive(Debug)]
pub struct Call {
    pub target: Path,
    pub arguments: Vec<(Option<Name>, Expr)>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Positions {
    /// High part first.
    pub parts: Vec<Position>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Position {
    Range(i64, i64),
    Variable(Name),
}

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
    /// What follows its colon: a number of bits, or a class.
    pub ty: Option<Expr>,
    pub mutable: bool,
}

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

#[derive(Clone, Debug)]
pub enum Datum {
    Expr(Expr),
    Positions(Positions),
    List(Vec<Datum>, Place),
    Record(Vec<Field>, Place),
}

impl Path {
    /// Its names, joined by dots.
    pub fn text(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|name| name.text.as_str()).collect();
        names.join(".")
    }
}

impl Expr {
    /// The name that it consists of, if it is just one.
    pub fn name(&self) -> Option<&Name> {
        match &self.kind {
            ExprKind::Path(Path {
                dollar: false,
                names,
                ..
            }) if names.len() == 1 => names.first(),
            _ => None,
        }
    }
}

impl Value {
    /// Where it is written.
    pub fn place(&self) -> Place {
        match self {
            Self::Template(template) => template.place,
            Self::Positions(positions) => positions.place,
            Self::Expr(expr) => expr.place,
        }
    }
}

impl Datum {
    /// Where it is written.
    pub fn place(&self) -> Place {
        match self {
            Self::Expr(expr) => expr.place,
            Self::Positions(positions) => positions.place,
            Self::List(_, place) | Self::Record(_, place) => *place,
        }
    }
}
