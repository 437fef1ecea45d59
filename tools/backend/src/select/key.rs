//! The key under which a [`Memo`](super::Memo) caches a tree's instructions.

use super::emitter::Handle;
use super::tree::Tree;
use crate::mir::graph::{Id, Node, Op};
use isagen_runtime::select::Selector;

/// The most nodes of a tree that has a key.
pub const MAX_NODES: usize = 16;
/// A *hole* says what to add to an operand. Each leaf is the hole of its position in the tree.
pub const HOLES: usize = 32;

/// The kind of a constant that the selector has none for.
const UNKNOWN: u16 = u16::MAX;

/// All that decides a tree's instructions, and what fills its holes.
pub struct Key<'t> {
    pub selector: Selector<'t>,
    /// A constant counts by its kind, and not by its value.
    pub general: bool,
    /// One for each node, in pre-order.
    pub words: [u64; MAX_NODES],
    pub count: usize,
    hash: u64,
    pub fillings: [i64; HOLES],
}

impl<'t> Key<'t> {
    pub fn new(selector: Selector<'t>) -> Self {
        Self {
            selector,
            general: true,
            words: [0; MAX_NODES],
            count: 0,
            hash: 0,
            fillings: [0; HOLES],
        }
    }

    /// Becomes the key of the tree at `root`, and gives its hash, unless the tree is too large.
    #[inline(always)]
    pub fn set(&mut self, tree: &Tree, root: Id, general: bool, in_place: bool) -> Option<u64> {
        // Each word is mixed in one to one, so equal words and hashes mean an equal start.
        (self.general, self.count, self.hash) =
            (general, 0, u64::from(general) << 1 | u64::from(in_place));
        self.add(tree, root).then(|| self.hash.rotate_left(26))
    }

    #[inline(always)]
    fn add(&mut self, tree: &Tree, id: Id) -> bool {
        let (node, handle) = (&tree.nodes[id.0 as usize], tree.handles[id.0 as usize]);
        let is_leaf = handle != Handle::NONE;
        let (op, from, value, filling) = match is_leaf {
            true if handle.is_physical() => (Op::Register, node.ty, handle.0.into(), 0),
            true => (
                Op::Register,
                node.ty,
                handle.with_index(0).0.into(),
                handle.index().into(),
            ),
            false if node.op == Op::Const && self.general => {
                (Op::Const, node.ty, self.kind(tree, node).into(), node.value)
            }
            false => (node.op, node.from, node.value, 0),
        };
        if self.count >= MAX_NODES || value << 16 >> 16 != value {
            return false;
        }
        let word = (value as u64) << 16 | (op as u64) << 8 | (node.ty as u64) << 4 | from as u64;
        (self.words[self.count], self.fillings[self.count]) = (word, filling);
        self.hash = (self.hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.count += 1;
        is_leaf || node.arity == 0 || self.add_operands(tree, node)
    }

    /// The recursion is here, so that a leaf costs no call.
    #[inline(never)]
    fn add_operands(&mut self, tree: &Tree, node: &Node) -> bool {
        for &operand in node.operands() {
            if !self.add(tree, operand) {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn kind(&self, tree: &Tree, node: &Node) -> u16 {
        let operator = tree.target.operators.of(node);
        self.selector.kind(operator, node.value).unwrap_or(UNKNOWN)
    }
}
