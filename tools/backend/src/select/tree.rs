//! A tree of a graph, as the selector sees it.

use super::emitter::Handle;
use crate::error::Fault;
use crate::mir::graph::{Id, Node, Op};
use crate::target::Target;
use crate::target::operators::MISSING;
use isagen_runtime::Value;
use isagen_runtime::select::{Ir, Operator};
use std::fmt::Display;

/// A view of nodes in which each node that has a handle is a leaf.
pub struct Tree<'a, 't> {
    pub nodes: &'a [Node],
    pub handles: &'a [Handle],
    pub target: &'a Target<'t>,
    /// Whether each constant stands for any constant of its kind.
    pub general: bool,
}

/// The handle of a physical register or a label; [`Handle::NONE`] for any other node.
#[inline]
pub fn leaf(node: &Node) -> Handle {
    match node.op {
        Op::Register => Handle::physical(node.value),
        Op::Label => Handle::label(node.value),
        _ => Handle::NONE,
    }
}

impl Tree<'_, '_> {
    fn is_leaf(&self, id: Id) -> bool {
        self.handles[id.0 as usize] != Handle::NONE
    }

    pub fn preorder(&self, id: Id, order: &mut Vec<Id>) {
        order.push(id);
        if !self.is_leaf(id) {
            for &operand in self.nodes[id.0 as usize].operands() {
                self.preorder(operand, order);
            }
        }
    }

    /// Why the tree at `root` could not be selected. The selector cannot name an operator that the
    /// description does not declare.
    #[cold]
    pub fn explain(&self, root: Id, error: &dyn Display) -> Fault {
        let mut order = Vec::new();
        self.preorder(root, &mut order);
        let missing = order.into_iter().find(|&id| self.operator(id) == MISSING);
        let node = &self.nodes[missing.unwrap_or(root).0 as usize];
        let message = match missing {
            Some(_) => format!(
                "cannot select: the description has no operator `{}` of type `{}` for this CPU",
                Op::NAMES[node.op as usize],
                node.ty.name()
            ),
            None => format!("cannot select: {error}"),
        };
        Fault::new(node.at as usize, message)
    }
}

impl Ir for Tree<'_, '_> {
    type Node = Id;

    fn operator(&self, id: Id) -> Operator {
        let node = &self.nodes[id.0 as usize];
        match self.is_leaf(id) {
            true => self.target.operators.get(Op::Register, node.ty, node.ty),
            false => self.target.operators.of(node),
        }
    }

    fn operand(&self, id: Id, index: usize) -> Id {
        self.nodes[id.0 as usize].operands[index]
    }

    fn constant(&self, id: Id) -> i64 {
        self.nodes[id.0 as usize].value
    }

    fn immediate(&self, id: Id) -> Value {
        match self.general {
            true => Handle::immediate(id.0),
            false => Value::Number(self.constant(id)),
        }
    }

    fn value(&self, id: Id, _: usize) -> Value {
        self.handles[id.0 as usize].into()
    }
}
