//! Expressions as JSON. They share subtrees and call themselves, so they are a pool, not trees.

use std::cell::RefCell;
use std::collections::HashMap;

use isagen_gen::model::Model;
use isagen_runtime::tables::program::{Node, Op, Program};
use serde_json::{Value, json};

use super::variant;

pub struct Expressions<'a> {
    model: &'a Model,
    /// The nodes that have been referred to, and the position of each.
    pool: RefCell<(Vec<u32>, HashMap<u32, usize>)>,
}

impl<'a> Expressions<'a> {
    pub fn new(model: &'a Model) -> Self {
        let pool = RefCell::default();
        Self { model, pool }
    }

    /// A number, or a reference to a node.
    pub fn of(&self, program: Program) -> Value {
        if let Some(number) = self.model.programs.literal(program) {
            return number.into();
        }
        let (order, positions) = &mut *self.pool.borrow_mut();
        let position = *positions.entry(program.0).or_insert_with(|| {
            order.push(program.0);
            order.len() - 1
        });
        json!({ "node": position })
    }

    /// Every node that has been referred to, and those that they refer to.
    pub fn nodes(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|position| {
            let node = self.pool.borrow().0.get(position).copied();
            node.map(|node| self.node(node))
        })
    }

    fn node(&self, node: u32) -> Value {
        let at = |node: u32| self.model.programs.nodes[node as usize];
        let Node(op, a, b) = at(node);
        let arguments = match op {
            Op::Operand | Op::Symbolic | Op::Parameter => {
                return json!({ "op": variant(op), "index": a });
            }
            Op::Feature => {
                let feature = self.model.features.features.get_index(a as usize);
                return json!({ "op": "feature", "name": feature.map(|it| it.0) });
            }
            Op::If => vec![a, at(b).1, at(b).2],
            Op::Call => {
                let mut arguments = vec![a];
                let mut rest = at(b);
                while let Node(Op::Pair, first, next) = rest {
                    arguments.push(first);
                    rest = at(next);
                }
                arguments
            }
            Op::Body | Op::TrailingZeros | Op::LeadingZeros | Op::CountOnes => vec![a],
            _ => vec![a, b],
        };
        let arguments: Vec<_> = arguments
            .into_iter()
            .map(|it| self.of(Program(it)))
            .collect();
        json!({ "op": variant(op), "args": arguments })
    }
}
