//! Expressions as JSON. They share subtrees and call themselves, so they are a pool, not trees.

use std::cell::RefCell;
use std::collections::HashMap;

use isagen_gen::model::Model;
use isagen_gen::model::expression::{self, Expr, ExprId, counts};
use serde_json::{Value, json};

use super::variant;

/// Numbers the nodes of expressions in the order in which the dump refers to them.
pub struct NodePool<'a> {
    model: &'a Model,
    /// The model's expressions, on integers alone.
    integers: expression::Expressions,
    /// The nodes that have been referred to, and the position of each.
    pool: RefCell<(Vec<u32>, HashMap<u32, usize>)>,
}

impl<'a> NodePool<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            integers: model.expressions.as_integers(),
            pool: RefCell::default(),
        }
    }

    /// A number, or a reference to a node.
    pub fn of(&self, program: ExprId) -> Value {
        if let Some(number) = self.integers.literal(program) {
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
        let indexed = |op, index| json!({ "op": op, "index": index });
        let (op, arguments) = match self.integers[ExprId(node)] {
            Expr::Constant(number) => return number.into(),
            Expr::Operand(index) => return indexed("operand", index),
            Expr::Symbolic(index) => return indexed("symbolic", index),
            Expr::Parameter(index) => return indexed("parameter", index),
            Expr::Feature(index) => {
                let feature = self.model.features.features.get_index(index as usize);
                return json!({ "op": "feature", "name": feature.map(|it| it.0) });
            }
            Expr::Action(..) | Expr::Float(..) => unreachable!("behaviours have their own pool"),
            Expr::If(test, then, otherwise) => (json!("if"), vec![test, then, otherwise]),
            Expr::Call(body, ref arguments) => (json!("call"), [&[body], &arguments[..]].concat()),
            Expr::Body(value) | Expr::Resize(value) => (json!("body"), vec![value]),
            Expr::Binary(op, value, _) if counts(op) => (json!(variant(op)), vec![value]),
            Expr::Binary(op, a, b) => (json!(variant(op)), vec![a, b]),
        };
        let arguments: Value = arguments.into_iter().map(|it| self.of(it)).collect();
        json!({ "op": op, "args": arguments })
    }
}
