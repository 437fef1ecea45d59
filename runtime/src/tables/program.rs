//! The evaluator of the description's expressions.
//!
//! Expressions are trees in one pool that shares equal subtrees. Plain fields never come here.

use crate::cpu::{Cpu, FeatureSet};
use crate::inst::Inst;

/// The most parameters that a function can have.
pub const MAX_PARAMETERS: usize = 8;
const MAX_CALLS: u32 = 64;
const MAX_DEPTH: u32 = 2000;
const MAX_STEPS: u32 = 100_000;

/// An expression: the position of its root [`Node`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Program(pub u32);

impl Program {
    /// The constant 1, which every pool starts with. As a condition, it always holds.
    pub const TRUE: Self = Self(0);
}

/// An operation and its two arguments, whose meaning [`Op`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node(pub Op, pub u32, pub u32);

impl Node {
    /// The node for `operand op constant`, if `op` is a comparison.
    pub fn compare(operand: u32, op: Op, constant: i32) -> Option<Self> {
        let results = [-1, 0, 1].map(|left| op.apply(left, 0).unwrap_or(0) as u32);
        let results = results[0] | results[1] << 1 | results[2] << 2;
        let compares = (Op::Equal as u8..=Op::GreaterOrEqual as u8).contains(&(op as u8));
        compares.then_some(Self(Op::Compare, operand | results << 8, constant as u32))
    }

    /// Whether `value` meets this comparison.
    #[inline(always)]
    fn admits(self, value: i64) -> bool {
        self.1 >> (9 + value.cmp(&(self.2 as i32).into()) as i32) & 1 == 1
    }
}

/// An operator of expressions. Each does what its name says, as
/// [`Self::apply`] defines it.
///
/// The hidden variants are the other nodes of packed expressions. Unless stated, the arguments of a
/// node are other nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the operators are named after what they do")]
pub enum Op {
    /// The low and high halves of a number.
    #[doc(hidden)]
    Constant,
    /// The value of the operand with this index.
    #[doc(hidden)]
    Operand,
    /// Whether the operand with this index is symbolic.
    #[doc(hidden)]
    Symbolic,
    /// The parameter with this index.
    #[doc(hidden)]
    Parameter,
    /// Whether the feature with this index is on.
    #[doc(hidden)]
    Feature,
    /// A condition and a [`Op::Pair`] of results.
    #[doc(hidden)]
    If,
    /// Two nodes; part of an `If` or of a list.
    #[doc(hidden)]
    Pair,
    /// A function's body, and its arguments as a list of pairs that ends in any other node.
    #[doc(hidden)]
    Call,
    /// Compares an operand with a constant; see [`Node::compare`]. Only tables have these.
    #[doc(hidden)]
    Compare,
    /// Stands for its first argument, which lets a function refer to itself.
    #[doc(hidden)]
    Body,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    LogicalShiftRight,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    SignExtend,
    ZeroExtend,
    Min,
    Max,
    TrailingZeros,
    LeadingZeros,
    CountOnes,
}

impl Op {
    /// The result of an arithmetic operation; `None` for a division by zero. Comparisons give 1 or
    /// 0, and bits shifted by 64 or more are lost.
    #[inline]
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        let count = u32::try_from(b).unwrap_or(64).min(64);
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide if b != 0 => a.wrapping_div(b),
            Self::Remainder if b != 0 => a.wrapping_rem(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a.unbounded_shl(count),
            Self::ShiftRight => a.unbounded_shr(count),
            Self::LogicalShiftRight => (a as u64).unbounded_shr(count) as i64,
            Self::Equal => (a == b).into(),
            Self::NotEqual => (a != b).into(),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            Self::Greater => (a > b).into(),
            Self::GreaterOrEqual => (a >= b).into(),
            Self::SignExtend => extend(a, count, true),
            Self::ZeroExtend => extend(a, count, false),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::TrailingZeros => a.trailing_zeros().into(),
            Self::LeadingZeros => a.leading_zeros().into(),
            Self::CountOnes => a.count_ones().into(),
            _ => return None,
        })
    }
}

/// The low `width` bits of `value`, at most 64, extended with their sign or with zeros.
#[inline]
pub const fn extend(value: i64, width: u32, signed: bool) -> i64 {
    let raised = value.unbounded_shl(64 - width);
    match signed {
        true => raised.unbounded_shr(64 - width),
        false => (raised as u64).unbounded_shr(64 - width) as i64,
    }
}

/// Why an expression has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The expression reads a symbolic operand.
    Unknown,
    /// The expression divides by zero, or passes the limit on calls or steps.
    Fault,
}

/// What an expression can read.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    /// The features that are on.
    pub features: &'a FeatureSet,
    /// The operands' values.
    pub operands: &'a [i64],
    /// A bit for each operand that is symbolic.
    pub symbolic: u32,
}

impl Default for Inputs<'_> {
    fn default() -> Self {
        Self::numbers(Cpu::UNCONDITIONAL, &[])
    }
}

impl<'a> Inputs<'a> {
    /// The operands of `inst`.
    #[inline]
    pub fn of(cpu: &'a Cpu, inst: &'a Inst) -> Self {
        Self {
            symbolic: inst.symbolic,
            ..Self::numbers(cpu, inst.values())
        }
    }

    /// Operands that are all known, such as a class's `value`.
    #[inline]
    pub fn numbers(cpu: &'a Cpu, operands: &'a [i64]) -> Self {
        Self {
            features: &cpu.features,
            operands,
            symbolic: 0,
        }
    }
}

/// The value of `program`, whose nodes are in `nodes`.
#[inline]
pub fn evaluate(nodes: &[Node], program: Program, inputs: Inputs<'_>) -> Result<i64, Halt> {
    // Most conditions are a chain of comparisons of known operands, which needs no recursion.
    let mut at = program.0;
    loop {
        let Node(op, a, b) = nodes[at as usize];
        if op == Op::Constant {
            return Ok(i64::from(b) << 32 | i64::from(a));
        }
        if op == Op::If
            && let test @ Node(Op::Compare, operand, _) = nodes[a as usize]
            && let Some(&value) = inputs.operands.get(usize::from(operand as u8))
            && inputs.symbolic == 0
        {
            let Node(_, then, otherwise) = nodes[b as usize];
            at = if test.admits(value) { then } else { otherwise };
            continue;
        }
        return evaluate_resolved(nodes, Program(at), inputs, inputs.symbolic);
    }
}

/// The value of `program` once some symbols have become numbers. `symbolic(x)` still holds for each
/// operand that has a bit in `symbols`.
#[inline(never)]
pub fn evaluate_resolved(
    nodes: &[Node],
    program: Program,
    inputs: Inputs<'_>,
    symbols: u32,
) -> Result<i64, Halt> {
    let mut evaluation = Evaluation {
        nodes,
        inputs,
        symbols,
        halt: None,
        calls: 0,
        depth: 0,
        steps: 0,
    };
    let value = evaluation.value(program.0, &[]);
    evaluation.halt.map_or(Ok(value), Err)
}

/// Whether a condition may hold: one that reads a symbolic operand is checked again later.
#[inline]
pub fn may_hold(nodes: &[Node], program: Program, inputs: Inputs<'_>) -> bool {
    program == Program::TRUE
        || !matches!(evaluate(nodes, program, inputs), Ok(0) | Err(Halt::Fault))
}

struct Evaluation<'a> {
    nodes: &'a [Node],
    inputs: Inputs<'a>,
    /// A bit for each operand that was written as a symbol.
    symbols: u32,
    /// Why the expression has no value. Once this is set, results mean nothing and no function is
    /// entered.
    halt: Option<Halt>,
    calls: u32,
    depth: u32,
    steps: u32,
}

impl Evaluation<'_> {
    #[cold]
    fn stop(&mut self, halt: Halt) -> i64 {
        self.halt.get_or_insert(halt);
        0
    }

    /// Leaves are most of the nodes, so they cost no call.
    #[inline(always)]
    fn value(&mut self, node: u32, parameters: &[i64]) -> i64 {
        match self.nodes[node as usize] {
            Node(Op::Constant, low, high) => i64::from(high) << 32 | i64::from(low),
            Node(Op::Operand, index, _) => self.operand(index),
            node => self.operation(node, parameters),
        }
    }

    #[inline(always)]
    fn operand(&mut self, index: u32) -> i64 {
        match self.inputs.operands.get(index as usize) {
            Some(&value) if self.inputs.symbolic >> index & 1 == 0 => value,
            Some(_) => self.stop(Halt::Unknown),
            None => self.stop(Halt::Fault),
        }
    }

    fn operation(&mut self, Node(op, a, b): Node, parameters: &[i64]) -> i64 {
        self.steps += 1;
        if self.depth == MAX_DEPTH || self.steps > MAX_STEPS {
            return self.stop(Halt::Fault);
        }
        self.depth += 1;
        let result = match op {
            Op::Symbolic => Some((self.symbols >> a & 1).into()),
            Op::Compare => Some(Node(op, a, b).admits(self.operand(a & 0xff)).into()),
            Op::Parameter => parameters.get(a as usize).copied(),
            Op::Feature => Some(self.inputs.features.contains(a as usize).into()),
            Op::Body => Some(self.value(a, parameters)),
            Op::Call => self.call(a, b, parameters),
            Op::If => {
                let Node(_, then, otherwise) = self.nodes[b as usize];
                let holds = self.value(a, parameters) != 0;
                Some(self.value(if holds { then } else { otherwise }, parameters))
            }
            _ => op.apply(self.value(a, parameters), self.value(b, parameters)),
        };
        self.depth -= 1;
        result.unwrap_or_else(|| self.stop(Halt::Fault))
    }

    #[inline(never)]
    fn call(&mut self, body: u32, mut list: u32, parameters: &[i64]) -> Option<i64> {
        let mut arguments = [0; MAX_PARAMETERS];
        for argument in &mut arguments {
            let Node(Op::Pair, first, rest) = self.nodes[list as usize] else {
                break;
            };
            (*argument, list) = (self.value(first, parameters), rest);
        }
        if self.calls == MAX_CALLS || self.halt.is_some() {
            return None;
        }
        self.calls += 1;
        let result = self.value(body, &arguments);
        self.calls -= 1;
        Some(result)
    }
}
