//! The key under which a [`CachedSelector`](super::CachedSelector) caches a tree's instructions.

use super::emitter::Handle;
use super::tree::Tree;
use crate::mir::graph::{Id, Node, Op, Ty};
use isagen_runtime::select::Selector;

/// The most nodes of a tree that has a key.
pub const MAX_NODES: usize = 16;
/// The number of *holes*. A cached operand names a hole, whose filling is added to it at each use.
/// The hole of a leaf is the leaf's position in the tree.
pub const HOLES: usize = 32;

/// Stands for the kind of a constant that fits none of the selector's kinds.
const UNKNOWN: u16 = u16::MAX;

/// How many constants, from -1 up, have their kinds kept.
const SMALL: usize = 512;

/// All that decides a tree's instructions, and what fills its holes.
pub struct Key<'t> {
    pub selector: Selector<'t>,
    /// Whether a constant counts only by its kind, and not by its value.
    pub general: bool,
    /// A word for each node, in pre-order.
    pub words: [u64; MAX_NODES],
    /// The number of nodes.
    pub count: usize,
    hash: u64,
    pub fillings: [i64; HOLES],
    /// For each type, the kinds of the small constants that were met.
    small_kinds: Vec<Option<u16>>,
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
            small_kinds: vec![None; SMALL * Ty::VALUES.len()],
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
        let (is_leaf, tag) = (handle != Handle::NONE, handle.with_index(0).0);
        let (op, from, value, filling) = match is_leaf {
            true if handle.is_physical() => (Op::Register, node.ty, handle.0.into(), 0),
            true => (Op::Register, node.ty, tag.into(), handle.index().into()),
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

    /// Adds the operands of `node`. The recursion is here and not in `add`, so that a leaf costs no
    /// call.
    #[inline(never)]
    fn add_operands(&mut self, tree: &Tree, node: &Node) -> bool {
        node.operands().iter().all(|&it| self.add(tree, it))
    }

    #[inline(always)]
    fn kind(&mut self, tree: &Tree, node: &Node) -> u16 {
        let operator = || tree.target.operators.of(node);
        let find = || {
            self.selector
                .kind(operator(), node.value)
                .unwrap_or(UNKNOWN)
        };
        let small = usize::try_from(node.value.wrapping_add(1))
            .ok()
            .filter(|&it| it < SMALL);
        match small.and_then(|it| self.small_kinds.get_mut(node.ty as usize * SMALL + it)) {
            Some(kind) => *kind.get_or_insert_with(find),
            None => find(),
        }
    }
}
