//! The values that one packet computes, as a graph of operations on 64-bit integers.
//!
//! Equal operations are one node, and each is [simplified](super::simplify) as it is made.

use rustc_hash::FxHashMap;

use crate::arithmetic::{Alu, Test, low_mask};
use crate::float;

/// A 64-bit value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Constant(i64),
    /// The node at this position of the graph.
    Node(u32),
}

impl Value {
    pub const ZERO: Self = Self::Constant(0);
    pub const TRUE: Self = Self::Constant(1);

    pub fn constant(self) -> Option<i64> {
        match self {
            Self::Constant(number) => Some(number),
            Self::Node(_) => None,
        }
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Constant(number)
    }
}

/// An operation. Its arguments come before it in the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// What a register's slot holds before the packet.
    Slot(u16),
    Alu(Alu, Value, Value),
    /// 1 if the test holds, else 0.
    Compare(Test, Value, Value),
    /// The second value if the first, which is 0 or 1, is 1; else the third.
    Select(Value, Value, Value),
    /// The result of the packet's effect with this number: a load, or the host's answer.
    Effect(u32),
    /// The result of the call with this number among [`Graph::floats`].
    Float(u32),
    /// The exceptions of the [`Node::Float`] just before this node.
    Exceptions,
}

/// What is known of a value whatever the state is.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    /// The bits that may be set.
    pub ones: i64,
    /// It fits this many bits as a signed number.
    pub bits: u32,
}

impl Known {
    pub const fn signed(bits: u32) -> Self {
        Self { ones: -1, bits }
    }

    pub const fn within(ones: i64) -> Self {
        Self::new(ones, 64)
    }

    const fn new(ones: i64, bits: u32) -> Self {
        let enough = if ones < 0 {
            64
        } else {
            65 - ones.leading_zeros()
        };
        Self {
            ones,
            bits: if bits < enough { bits } else { enough },
        }
    }
}

/// The nodes of one packet.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<(Node, Known)>,
    positions: FxHashMap<Node, u32>,
    /// Each float operation, with three arguments and its control value.
    pub floats: Vec<(float::Operation, [Value; 4])>,
    /// How many simplifications are in progress.
    pub(super) depth: u32,
}

impl Graph {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.positions.clear();
        self.floats.clear();
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The operation that gives `value`, unless it is a constant.
    pub fn node(&self, value: Value) -> Option<Node> {
        match value {
            Value::Constant(_) => None,
            Value::Node(position) => Some(self.nodes[position as usize].0),
        }
    }

    /// The position of `node`, if the graph has it.
    pub fn position(&self, node: Node) -> Option<usize> {
        self.positions.get(&node).map(|&it| it as usize)
    }

    /// The two arguments of `value`, if it is the operation `alu`.
    pub fn sides(&self, alu: Alu, value: Value) -> Option<(Value, Value)> {
        match self.node(value)? {
            Node::Alu(own, a, b) if own == alu => Some((a, b)),
            _ => None,
        }
    }

    /// The two arguments of `value`, if it is the operation `alu` with a constant on the right.
    pub fn with_constant(&self, alu: Alu, value: Value) -> Option<(Value, i64)> {
        let (a, b) = self.sides(alu, value)?;
        Some((a, b.constant()?))
    }

    pub fn known(&self, value: Value) -> Known {
        match value {
            Value::Constant(number) => {
                Known::new(number, 65 - (number ^ number >> 63).leading_zeros())
            }
            Value::Node(position) => self.nodes[position as usize].1,
        }
    }

    /// The value of `node` as it stands, of which `known` holds.
    pub fn add(&mut self, node: Node, known: Known) -> Value {
        if known.ones == 0 {
            return Value::ZERO;
        }
        Value::Node(*self.positions.entry(node).or_insert_with(|| {
            self.nodes.push((node, known));
            self.nodes.len() as u32 - 1
        }))
    }

    /// The result of a float operation, and its exceptions.
    pub fn float(&mut self, operation: float::Operation, arguments: [Value; 4]) -> (Value, Value) {
        let position = self.nodes.len() as u32;
        self.nodes.push((
            Node::Float(self.floats.len() as u32),
            Known::signed(operation.to.into()),
        ));
        self.nodes.push((Node::Exceptions, Known::within(63)));
        self.floats.push((operation, arguments));
        (Value::Node(position), Value::Node(position + 1))
    }

    /// `alu` on `a` and `b` as it stands, with what follows from what is known of them.
    pub(super) fn add_alu(&mut self, alu: Alu, a: Value, b: Value) -> Value {
        let (x, y) = (self.known(a), self.known(b));
        let (wider, count) = (
            x.bits.max(y.bits),
            b.constant().map(|it| (it as u64).min(64) as u32),
        );
        // The bits of a result that fits `bits` bits, and is not negative if neither argument is.
        let positive = |bits: u32| {
            if x.ones | y.ones >= 0 && bits <= 64 {
                low_mask(bits - 1)
            } else {
                -1
            }
        };
        let up_to_a = (u64::MAX.unbounded_shr(x.ones.leading_zeros())) as i64;
        let known = match (alu, count) {
            (Alu::Add, _) => Known::new(positive(wider + 1), wider + 1),
            (Alu::Subtract, _) if a == Value::ZERO && y.ones == 1 => Known::signed(1),
            (Alu::Subtract, _) => Known::new(-1, wider + 1),
            (Alu::Multiply, _) => Known::new(positive(x.bits + y.bits), x.bits + y.bits),
            (Alu::And, _) => Known::new(x.ones & y.ones, wider),
            (Alu::Or | Alu::Xor | Alu::Min | Alu::Max, _) => Known::new(x.ones | y.ones, wider),
            (Alu::ShiftLeft, Some(count)) => {
                Known::new(x.ones.unbounded_shl(count), x.bits + count)
            }
            (Alu::ShiftRightLogical, Some(count)) => Known::within(alu.apply(x.ones, count.into())),
            (Alu::ShiftRight, Some(count)) => Known::new(
                x.ones.unbounded_shr(count),
                x.bits.saturating_sub(count).max(1),
            ),
            (Alu::ShiftRightLogical | Alu::DivideUnsigned | Alu::RemainderUnsigned, _) => {
                Known::within(up_to_a)
            }
            (Alu::ShiftRight, None) => Known::new(up_to_a, x.bits),
            (Alu::SignExtend, Some(count)) => Known::new(alu.apply(x.ones, count.into()), count),
            (Alu::LeadingZeros | Alu::TrailingZeros | Alu::CountOnes, _) => Known::within(127),
            _ => Known::signed(64),
        };
        self.add(Node::Alu(alu, a, b), known)
    }

    pub(super) fn add_select(&mut self, test: Value, then: Value, otherwise: Value) -> Value {
        let (x, y) = (self.known(then), self.known(otherwise));
        self.add(
            Node::Select(test, then, otherwise),
            Known::new(x.ones | y.ones, x.bits.max(y.bits)),
        )
    }
}
