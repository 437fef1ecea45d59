//! Reshapes expressions for the evaluator's quick path: a condition becomes a chain of tests that
//! each compare one operand with a constant. Every [`Program`] keeps its position and its value.

use isagen_runtime::tables::program::{Node, Op, Program};
use rustc_hash::FxHashMap;

use crate::model::programs::Programs;

/// The most tests in a condition that is worth reshaping.
const MOST_TESTS: usize = 32;

/// The nodes of `programs`, reshaped.
pub(super) fn reshaped(programs: &Programs) -> Vec<Node> {
    let mut programs = programs.clone();
    let no = programs.number(0);
    // A node's arguments come before it, and so have their final shape.
    for at in 0..programs.nodes.len() {
        let Node(op, a, b) = programs.nodes[at];
        let shape = match op {
            Op::If => {
                let Node(_, then, otherwise) = programs.nodes[b as usize];
                branch(
                    &mut programs,
                    Program(a),
                    [then, otherwise].map(Program),
                    &mut FxHashMap::default(),
                )
            }
            _ => comparison(&programs, Node(op, a, b)).map(|Node(op, a, b)| {
                let test = programs.node(op, a, b);
                programs.choose(test, Program::TRUE, no)
            }),
        };
        if let Some(shape) = shape {
            programs.nodes[at] = programs.nodes[shape.0 as usize];
        }
    }
    programs.nodes
}

fn comparison(programs: &Programs, Node(op, a, b): Node) -> Option<Node> {
    Node::compare(0, op, 0)?;
    let Node(Op::Operand, operand, _) = programs.nodes[a as usize] else {
        return None;
    };
    Node::compare(operand, op, programs.literal(Program(b))?.try_into().ok()?)
}

/// A choice between `results` in which the tests within `test` lead straight to them.
fn branch(
    programs: &mut Programs,
    test: Program,
    results: [Program; 2],
    done: &mut FxHashMap<Program, Option<Program>>,
) -> Option<Program> {
    let Node(Op::If, first, pair) = programs.nodes[test.0 as usize] else {
        return Some(programs.choose(test, results[0], results[1]));
    };
    if done.contains_key(&test) || done.len() == MOST_TESTS {
        return *done.get(&test)?;
    }
    done.insert(test, None);
    let Node(_, then, otherwise) = programs.nodes[pair as usize];
    let [then, otherwise] =
        [then, otherwise].map(|it| branch(programs, Program(it), results, done));
    let whole = programs.choose(Program(first), then?, otherwise?);
    done.insert(test, Some(whole));
    Some(whole)
}
