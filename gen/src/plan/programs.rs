//! Packs expressions into the runtime's programs. No other file of the generator knows their nodes.
//!
//! Each expression keeps its position, so every view can name it in the one pool. For the runtime's
//! quick path, a condition becomes a chain of tests that each compare one operand with a constant.

use isagen_runtime::tables::program::{Node, Op, Program};
use rustc_hash::FxHashMap;

use crate::model::expression::{Expr, ExprId, Expressions};

/// The most tests in a condition that is worth reshaping.
const MOST_TESTS: usize = 32;

impl ExprId {
    /// The expression among the packed nodes of its pool.
    pub const fn program(self) -> Program {
        Program(self.0)
    }
}

/// The nodes of all of `expressions`.
pub(super) fn pack(expressions: &Expressions) -> Vec<Node> {
    let pool = expressions.as_integers();
    let mut packer = Packer {
        nodes: vec![Node(Op::Constant, 0, 0); pool.ids().len()],
        known: FxHashMap::default(),
    };
    let mut results = FxHashMap::default();
    for id in pool.ids() {
        packer.nodes[id.0 as usize] = match pool[id] {
            Expr::Constant(number) => Node(Op::Constant, number as u32, (number >> 32) as u32),
            Expr::Operand(index) => Node(Op::Operand, index, 0),
            Expr::Symbolic(index) => Node(Op::Symbolic, index, 0),
            Expr::Feature(index) => Node(Op::Feature, index, 0),
            Expr::Parameter(index) => Node(Op::Parameter, index, 0),
            Expr::Body(value) | Expr::Resize(value) => Node(Op::Body, value.0, 0),
            Expr::Binary(op, a, b) => match comparison(&pool, op, a, b) {
                Some(test) => {
                    let (test, no) = (packer.add(test), packer.add(Node(Op::Constant, 0, 0)));
                    packer.choice(test, [Program::TRUE.0, no])
                }
                None => Node(op, a.0, b.0),
            },
            Expr::If(test, then, otherwise) => {
                results.clear();
                match packer.branch(test.0, [then.0, otherwise.0], &mut results) {
                    // A test that is constant leads to a node that is already packed.
                    Some(chain) => packer.nodes[chain as usize],
                    None => packer.choice(test.0, [then.0, otherwise.0]),
                }
            }
            Expr::Action(..) | Expr::Float(..) => unreachable!("behaviours have their own pool"),
            Expr::Call(body, ref arguments) => {
                let link = |rest, first: &ExprId| packer.add(Node(Op::Pair, first.0, rest));
                let list = arguments.iter().rev().fold(Program::TRUE.0, link);
                Node(Op::Call, body.0, list)
            }
        };
    }
    packer.nodes
}

fn comparison(pool: &Expressions, op: Op, a: ExprId, b: ExprId) -> Option<Node> {
    let Expr::Operand(operand) = pool[a] else {
        return None;
    };
    Node::compare(operand, op, pool.literal(b)?.try_into().ok()?)
}

struct Packer {
    nodes: Vec<Node>,
    /// The nodes that stand for no expression of their own.
    known: FxHashMap<Node, u32>,
}

impl Packer {
    fn add(&mut self, node: Node) -> u32 {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }

    fn choice(&mut self, test: u32, [then, otherwise]: [u32; 2]) -> Node {
        Node(Op::If, test, self.add(Node(Op::Pair, then, otherwise)))
    }

    /// A choice between `results` in which the tests within `test` lead straight to them; `None`
    /// if those are too many.
    fn branch(
        &mut self,
        test: u32,
        results: [u32; 2],
        done: &mut FxHashMap<u32, Option<u32>>,
    ) -> Option<u32> {
        let whole = match self.nodes[test as usize] {
            Node(Op::Constant, low, high) => return Some(results[usize::from(low | high == 0)]),
            Node(Op::If, ..) if done.contains_key(&test) || done.len() == MOST_TESTS => {
                return *done.get(&test)?;
            }
            Node(Op::If, first, pair) => {
                done.insert(test, None);
                let Node(_, then, otherwise) = self.nodes[pair as usize];
                let [then, otherwise] = [then, otherwise].map(|it| self.branch(it, results, done));
                let whole = self.choice(first, [then?, otherwise?]);
                done.insert(test, Some(self.add(whole)));
                whole
            }
            _ => self.choice(test, results),
        };
        Some(self.add(whole))
    }
}

/// The first step of a condition that only tests operands for equality with constants.
pub(super) enum Test {
    /// The condition's result.
    Decided(bool),
    /// The operand with this index is compared with this constant. The condition goes on with the
    /// first program if they are equal, and else with the second.
    Equality(usize, i64, [Program; 2]),
}

/// The first step of `condition`, if it is such a test.
pub(super) fn first_test(nodes: &[Node], condition: Program) -> Option<Test> {
    let (test, Node(_, then, otherwise)) = match nodes[condition.0 as usize] {
        Node(Op::Constant, low, high) => return Some(Test::Decided(low | high != 0)),
        Node(Op::If, test, pair) => (nodes[test as usize], nodes[pair as usize]),
        _ => return None,
    };
    let (operand, constant) = (test.1 % 256, test.2 as i32);
    let is = |op| Node::compare(operand, op, constant) == Some(test);
    let next = match is(Op::Equal) {
        true => [then, otherwise],
        false => is(Op::NotEqual).then_some([otherwise, then])?,
    }
    .map(Program);
    Some(Test::Equality(operand as usize, constant.into(), next))
}
