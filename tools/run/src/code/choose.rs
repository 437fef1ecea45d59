//! Chooses the operation for a node. One operation may cover several nodes.

use super::op::Code;
use crate::arithmetic::{Alu, Test, low_mask};
use crate::lower::graph::{Graph, Node, Value};

/// An operation whose slots are not chosen yet.
#[derive(Clone, Copy)]
pub struct Draft {
    pub code: Code,
    pub small: u8,
    /// The node that it gives.
    pub result: Option<u32>,
    /// The values of `a`, `b`, `c` and `e`.
    pub inputs: [Value; 4],
    /// Its number, unless it has `c` and `e`.
    pub extra: i32,
}

impl Draft {
    pub fn new(code: Code, a: Value, b: Value) -> Self {
        Self {
            code,
            small: 0,
            result: None,
            inputs: [a, b, Value::ZERO, Value::ZERO],
            extra: 0,
        }
    }

    pub fn bare(code: Code) -> Self {
        Self::new(code, Value::ZERO, Value::ZERO)
    }

    pub fn small(self, small: i64) -> Self {
        Self {
            small: small as u8,
            ..self
        }
    }

    pub fn extra(self, extra: i32) -> Self {
        Self { extra, ..self }
    }

    /// The operation that gives `value` as it is.
    pub fn copy(value: Value) -> Self {
        match value.constant().and_then(|it| i32::try_from(it).ok()) {
            Some(number) => Self::bare(Code::Constant).extra(number),
            None => Self::new(Code::Move, value, Value::ZERO),
        }
    }

    /// The branch that is taken if `truth`, which is 0 or 1, is 1.
    pub fn branch(graph: &Graph, truth: Value) -> Self {
        let (test, a, b) = as_test(graph, truth);
        Self::new(codes(test).1, a, b)
    }

    /// The operation that skips the next `count` unless `truth`, which is 0 or 1, is 1.
    pub fn skip_unless(graph: &Graph, truth: Value, count: usize) -> Self {
        let (meets, a, b) = as_bit_test(graph, truth);
        Self::new(
            if meets {
                Code::SkipDisjoint
            } else {
                Code::SkipMeets
            },
            a,
            b,
        )
        .extra(count as i32)
    }
}

/// The codes that set a slot by `test`, and that branch on it.
fn codes(test: Test) -> (Code, Code) {
    match test {
        Test::Equal => (Code::SetEqual, Code::BranchEqual),
        Test::NotEqual => (Code::SetNotEqual, Code::BranchNotEqual),
        Test::Less => (Code::SetLess, Code::BranchLess),
        Test::NotLess => (Code::SetNotLess, Code::BranchNotLess),
        Test::Below => (Code::SetBelow, Code::BranchBelow),
        Test::NotBelow => (Code::SetNotBelow, Code::BranchNotBelow),
        Test::Meets => (Code::SetMeets, Code::BranchMeets),
        Test::Disjoint => (Code::SetDisjoint, Code::BranchDisjoint),
    }
}

fn as_test(graph: &Graph, truth: Value) -> (Test, Value, Value) {
    match graph.node(truth) {
        Some(Node::Compare(test, a, b)) => (test, a, b),
        Some(Node::Alu(Alu::And, a, b)) => (Test::Meets, a, b),
        _ => (Test::Meets, truth, truth),
    }
}

/// `truth` as whether two values have a set bit in common, or, with `false`, have none.
fn as_bit_test(graph: &Graph, truth: Value) -> (bool, Value, Value) {
    match as_test(graph, truth) {
        (Test::Meets, a, b) => (true, a, b),
        (Test::Disjoint, a, b) => (false, a, b),
        _ => (true, truth, truth),
    }
}

/// The operation that gives `node`, which is no slot, effect or float.
pub fn draft(graph: &Graph, node: Node) -> Draft {
    match node {
        Node::Compare(test, a, b) => Draft::new(codes(test).0, a, b).extra(1),
        Node::Select(truth, Value::Constant(number), Value::ZERO)
            if number as i32 as i64 == number =>
        {
            let (test, a, b) = as_test(graph, truth);
            Draft::new(codes(test).0, a, b).extra(number as i32)
        }
        Node::Select(truth, then, otherwise) => {
            let (meets, c, e) = as_bit_test(graph, truth);
            let inputs = if meets {
                [then, otherwise, c, e]
            } else {
                [otherwise, then, c, e]
            };
            Draft {
                inputs,
                ..Draft::bare(Code::Select)
            }
        }
        Node::Alu(alu, a, b) => {
            fused(graph, alu, a, b).unwrap_or_else(|| Draft::new(plain(alu), a, b))
        }
        _ => unreachable!("the schedule handles the other nodes"),
    }
}

/// `store`, or one that takes the two words of its value apart, if it has to join them.
pub fn store_of_pair(graph: &Graph, store: Draft) -> Draft {
    let [base, value, ..] = store.inputs;
    let joined = match graph.node(value) {
        Some(Node::Alu(alu, a, b)) if store.code == Code::Store64 => fused(graph, alu, a, b),
        _ => None,
    };
    match joined.filter(|it| it.code == Code::Pair) {
        Some(pair) => Draft {
            code: Code::StorePair,
            inputs: [base, pair.inputs[0], pair.inputs[1], Value::ZERO],
            ..store
        },
        None => store,
    }
}

fn fused(graph: &Graph, alu: Alu, a: Value, b: Value) -> Option<Draft> {
    let shifted = |alu, value| {
        graph
            .with_constant(alu, value)
            .filter(|it| (0..64).contains(&it.1))
    };
    let either_way = [(a, b), (b, a)];
    match (alu, b.constant()) {
        (Alu::Subtract, _) if a == Value::ZERO => match graph.node(b)? {
            Node::Compare(test, x, y) => Some(Draft::new(codes(test).0, x, y).extra(-1)),
            _ => None,
        },
        (Alu::Add, _) => either_way.into_iter().find_map(|(base, index)| {
            let (index, count) = shifted(Alu::ShiftLeft, index)?;
            Some(Draft::new(Code::AddShifted, base, index).small(count))
        }),
        (Alu::Or, None) => {
            let or_shifted = |(base, other)| {
                let (other, count) = shifted(Alu::ShiftLeft, other)?;
                Some(match (graph.with_constant(Alu::And, base), count) {
                    (Some((low, 0xffff_ffff)), 32) => Draft::new(Code::Pair, low, other),
                    _ => Draft::new(Code::OrShifted, base, other).small(count),
                })
            };
            let or_masked = |(base, other)| {
                let (other, mask) = graph.sides(Alu::And, other)?;
                Some(Draft {
                    inputs: [base, other, mask, Value::ZERO],
                    ..Draft::bare(Code::OrMasked)
                })
            };
            let with_shift = either_way.into_iter().find_map(or_shifted);
            with_shift.or_else(|| either_way.into_iter().find_map(or_masked))
        }
        (Alu::And, Some(mask)) => {
            let arithmetic =
                shifted(Alu::ShiftRight, a).filter(|it| mask & !low_mask(64 - it.1 as u32) == 0);
            let (whole, count) = shifted(Alu::ShiftRightLogical, a).or(arithmetic)?;
            Some(Draft::new(Code::Field, whole, b).small(count))
        }
        (Alu::ShiftRight, Some(count)) => {
            let (whole, bits) =
                shifted(Alu::SignExtend, a).filter(|it| (0..it.1).contains(&count))?;
            Some(signed_field(whole, count, bits - count))
        }
        (Alu::SignExtend, Some(bits)) => Some(sign_extension(graph, a, bits)),
        _ => None,
    }
}

fn signed_field(whole: Value, low: i64, bits: i64) -> Draft {
    Draft::new(Code::SignedField, whole, Value::ZERO)
        .small(64 - low - bits)
        .extra(64 - bits as i32)
}

fn sign_extension(graph: &Graph, value: Value, bits: i64) -> Draft {
    let whole = match graph.node(value) {
        Some(Node::Alu(Alu::ShiftRight | Alu::ShiftRightLogical, whole, Value::Constant(low)))
            if (0..=64 - bits).contains(&low) =>
        {
            return signed_field(whole, low, bits);
        }
        _ if bits != 32 => return signed_field(value, 0, bits),
        Some(node @ Node::Alu(Alu::Add | Alu::Subtract | Alu::Multiply | Alu::ShiftLeft, ..)) => {
            draft(graph, node)
        }
        _ => Draft::bare(Code::Word),
    };
    let code = match whole.code {
        Code::Add => Code::AddWord,
        Code::AddShifted => Code::AddShiftedWord,
        Code::Subtract => Code::SubtractWord,
        Code::Multiply => Code::MultiplyWord,
        Code::ShiftLeft => Code::ShiftLeftWord,
        _ => return Draft::new(Code::Word, value, Value::ZERO),
    };
    Draft { code, ..whole }
}

fn plain(alu: Alu) -> Code {
    match alu {
        Alu::Add => Code::Add,
        Alu::Subtract => Code::Subtract,
        Alu::Multiply => Code::Multiply,
        Alu::MultiplyHigh => Code::MultiplyHigh,
        Alu::Divide => Code::Divide,
        Alu::Remainder => Code::Remainder,
        Alu::DivideUnsigned => Code::DivideUnsigned,
        Alu::RemainderUnsigned => Code::RemainderUnsigned,
        Alu::And => Code::And,
        Alu::Or => Code::Or,
        Alu::Xor => Code::Xor,
        Alu::ShiftLeft => Code::ShiftLeft,
        Alu::ShiftRightLogical => Code::ShiftRightLogical,
        Alu::ShiftRight => Code::ShiftRight,
        Alu::Min => Code::Min,
        Alu::Max => Code::Max,
        Alu::SignExtend => Code::SignExtend,
        Alu::LeadingZeros => Code::LeadingZeros,
        Alu::TrailingZeros => Code::TrailingZeros,
        Alu::CountOnes => Code::CountOnes,
        Alu::ReverseBits => Code::ReverseBits,
        Alu::SwapBytes => Code::SwapBytes,
    }
}
