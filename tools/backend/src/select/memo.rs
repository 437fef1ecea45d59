//! Remembers the instructions of each tree, with holes for its leaves and its own registers.
//!
//! A few thousand different trees make up all of a large program. So the automaton runs once for
//! each, and a tree that comes again costs one walk and a copy.

use super::emitter::{Emitter, Handle};
use super::tree::{Tree, leaf};
use crate::graph::{Id, Node, Op};
use crate::machine::{Code, Inst, Kind, Operand, Reference};
use crate::symbols::Symbol;
use isagen_runtime::select::{Error, Selector};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// The most nodes of a tree that is remembered, and the most trees.
const MAX_NODES: usize = 16;
const MAX_TREES: usize = 1 << 16;

/// A *hole* says what to add to an operand. Each leaf is the hole of its position in the tree.
const HOLES: usize = 32;
const OWN_REGISTER: u8 = MAX_NODES as u8;
const OWN_REFERENCE: u8 = OWN_REGISTER + 1;
const NOTHING: u8 = OWN_REGISTER + 2;

/// All that decides a tree's instructions, and what fills its holes.
#[derive(Default)]
struct Key {
    /// One for each node, in pre-order.
    words: [u64; MAX_NODES],
    count: usize,
    hash: u64,
    fillings: [u32; HOLES],
}

impl Key {
    /// Adds the tree at `id`, unless it is too large.
    #[inline(always)]
    fn add(&mut self, tree: &Tree, id: Id) -> bool {
        let (node, handle) = (&tree.nodes[id.0 as usize], tree.handles[id.0 as usize]);
        let is_leaf = handle != Handle::NONE;
        let (op, from, value) = match is_leaf {
            true if handle.is_physical() => (Op::Register, node.ty, handle.0.into()),
            true => (Op::Register, node.ty, handle.with_index(0).0.into()),
            false => (node.op, node.from, node.value),
        };
        if self.count >= MAX_NODES || value << 16 >> 16 != value {
            return false;
        }
        let word = (value as u64) << 16 | (op as u64) << 8 | (node.ty as u64) << 4 | from as u64;
        (self.words[self.count], self.fillings[self.count]) = (word, handle.index());
        self.hash = (self.hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.count += 1;
        is_leaf || node.arity == 0 || self.add_operands(tree, node)
    }

    /// The recursion is here, so that a leaf costs no call.
    fn add_operands(&mut self, tree: &Tree, node: &Node) -> bool {
        node.operands()
            .iter()
            .all(|&operand| self.add(tree, operand))
    }
}

/// A tree's runs in the pools of a [`Memo`].
struct Entry {
    words: Range<u32>,
    insts: Range<u32>,
    operands: Range<u32>,
    virtuals: Range<u32>,
    references: Range<u32>,
    result: Option<(Handle, u8)>,
}

fn run<'a, T>(pool: &'a [T], range: &Range<u32>) -> &'a [T] {
    &pool[range.start as usize..range.end as usize]
}

/// A selector, and what it has selected for one module.
pub struct Memo<'t> {
    selector: Selector<'t>,
    key: Key,
    entries: FxHashMap<u64, Entry>,
    words: Vec<u64>,
    /// Its first registers and references stand for leaves.
    code: Code,
    /// The hole of each of its operands.
    holes: Vec<u8>,
    /// The tree that is being remembered, with stand-ins for its leaves.
    nodes: Vec<Node>,
    handles: Vec<Handle>,
}

/// The symbol of the reference that stands for a leaf, and the other way round.
fn stand_in(position: u32) -> u32 {
    !position
}

impl<'t> Memo<'t> {
    pub fn new(selector: Selector<'t>) -> Self {
        let mut code = Code::default();
        for position in 0..MAX_NODES as u32 {
            code.add_virtual(0, false);
            code.references.push(Reference {
                symbol: Symbol(stand_in(position)),
                addend: 0,
                modifier: None,
            });
        }
        Self {
            selector,
            key: Key::default(),
            entries: FxHashMap::default(),
            words: Vec::new(),
            code,
            holes: Vec::new(),
            nodes: Vec::new(),
            handles: Vec::new(),
        }
    }

    /// Selects the last of some nodes, none of which has been computed before.
    pub fn select_all(
        &mut self,
        nodes: &[Node],
        out: &mut Emitter<'_, 't>,
    ) -> Result<Option<Handle>, Error> {
        let handles: SmallVec<[_; 8]> = nodes.iter().map(leaf).collect();
        let tree = Tree {
            nodes,
            handles: &handles,
            target: out.target,
        };
        self.select(&tree, Id(nodes.len() as u32 - 1), out)
    }

    /// Writes the instructions of the tree at `root`, and gives what holds its value.
    pub fn select(
        &mut self,
        tree: &Tree,
        root: Id,
        out: &mut Emitter<'_, 't>,
    ) -> Result<Option<Handle>, Error> {
        // Each word is mixed in one to one, so equal words and hashes mean an equal start.
        (self.key.count, self.key.hash) = (0, out.in_place.into());
        if self.key.add(tree, root) && out.covered.is_none() {
            let (key, hash) = (
                &self.key.words[..self.key.count],
                self.key.hash.rotate_left(26),
            );
            match self.entries.get(&hash) {
                Some(entry) if run(&self.words, &entry.words).iter().eq(key) => {
                    return Ok(entry.write(
                        (&self.code, &self.holes),
                        &mut self.key.fillings,
                        out.code,
                    ));
                }
                None if self.entries.len() < MAX_TREES => {
                    let entry = self.remember(tree, root, out)?;
                    let result =
                        entry.write((&self.code, &self.holes), &mut self.key.fillings, out.code);
                    self.entries.insert(hash, entry);
                    return Ok(result);
                }
                _ => {}
            }
        }
        self.select_afresh(tree, root, out)
    }

    #[inline(never)]
    fn select_afresh(
        &mut self,
        tree: &Tree,
        root: Id,
        out: &mut Emitter<'_, 't>,
    ) -> Result<Option<Handle>, Error> {
        Ok(self
            .selector
            .select(tree, root, out)?
            .first()
            .map(|&value| value.into()))
    }

    /// Copies a tree in pre-order, with each leaf's position in place of its index.
    fn copy(&mut self, tree: &Tree, id: Id) -> Id {
        let (position, handle) = (self.nodes.len(), tree.handles[id.0 as usize]);
        let node = tree.nodes[id.0 as usize];
        let fixed = handle == Handle::NONE || handle.is_physical();
        self.nodes.push(node);
        self.handles.push(if fixed {
            handle
        } else {
            handle.with_index(position as u32)
        });
        for (index, &operand) in node
            .operands()
            .iter()
            .enumerate()
            .filter(|_| handle == Handle::NONE)
        {
            self.nodes[position].operands[index] = self.copy(tree, operand);
        }
        Id(position as u32)
    }

    #[inline(never)]
    fn remember(
        &mut self,
        tree: &Tree,
        root: Id,
        out: &mut Emitter<'_, 't>,
    ) -> Result<Entry, Error> {
        self.nodes.clear();
        self.handles.clear();
        let root = self.copy(tree, root);
        let tree = Tree {
            nodes: &self.nodes,
            handles: &self.handles,
            target: out.target,
        };
        let lengths = |words: &[u64], code: &Code| {
            [
                words.len(),
                code.insts.len(),
                code.operands.len(),
                code.virtuals.len(),
                code.references.len(),
            ]
            .map(|length| length as u32)
        };
        let starts = lengths(&self.words, &self.code);
        let mut own = Emitter {
            in_place: out.in_place,
            ..Emitter::new(out.target, &mut self.code, out.symbols)
        };
        let result = self
            .selector
            .select(&tree, root, &mut own)?
            .first()
            .copied();
        self.words.extend(&self.key.words[..self.key.count]);
        let ends = lengths(&self.words, &self.code);
        let [words, insts, operands, virtuals, references] =
            std::array::from_fn(|pool| starts[pool]..ends[pool]);

        let hole = |operand: Operand| match (operand.kind, operand.value) {
            (Kind::Number | Kind::Physical, value) => (value, NOTHING),
            (_, position) if position < MAX_NODES as i64 => (0, position as u8),
            (Kind::Virtual, index) => (index - i64::from(virtuals.start), OWN_REGISTER),
            (_, index) => (index - i64::from(references.start), OWN_REFERENCE),
        };
        self.holes.resize(operands.start as usize, NOTHING);
        for operand in &mut self.code.operands[operands.start as usize..] {
            let (value, hole) = hole(*operand);
            operand.value = value;
            self.holes.push(hole);
        }
        let result = result.map(Handle::from).map(|handle| {
            let (index, hole) = hole(handle.operand());
            (handle.with_index(index as u32), hole)
        });
        Ok(Entry {
            words,
            insts,
            operands,
            virtuals,
            references,
            result,
        })
    }
}

impl Entry {
    #[inline(always)]
    fn write(
        &self,
        (from, holes): (&Code, &[u8]),
        fillings: &mut [u32; HOLES],
        to: &mut Code,
    ) -> Option<Handle> {
        fillings[usize::from(OWN_REGISTER)] = to.virtuals.len() as u32;
        fillings[usize::from(OWN_REFERENCE)] = to.references.len() as u32;
        let filling = |hole: u8| fillings[usize::from(hole) % HOLES];
        for &register in run(&from.virtuals, &self.virtuals) {
            to.virtuals.push(register);
        }
        for &reference in run(&from.references, &self.references) {
            to.references.push(match stand_in(reference.symbol.0) {
                leaf if leaf < MAX_NODES as u32 => Reference {
                    modifier: reference.modifier,
                    ..to.references[filling(leaf as u8) as usize]
                },
                _ => reference,
            });
        }
        let shift = (to.operands.len() as u32).wrapping_sub(self.operands.start);
        for &inst in run(&from.insts, &self.insts) {
            to.insts.push(Inst {
                first: inst.first.wrapping_add(shift),
                ..inst
            });
        }
        let operands = run(&from.operands, &self.operands)
            .iter()
            .zip(run(holes, &self.operands));
        to.operands
            .extend(operands.map(|(&operand, &hole)| Operand {
                value: operand.value + i64::from(filling(hole)),
                ..operand
            }));
        self.result
            .map(|(handle, hole)| Handle(handle.0 + filling(hole)))
    }
}
