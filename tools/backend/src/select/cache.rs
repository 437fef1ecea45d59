//! Caches the instructions of each tree, with holes for its leaves and its own registers.
//!
//! A few thousand different trees make up all of a large program. So the automaton runs once for
//! each, and a tree that comes again costs one walk and a copy. Constants are holes too, except
//! in a tree whose rules compute with them.

use super::emitter::{Emitter, Handle};
use super::key::{HOLES, Key, MAX_NODES};
use super::tree::{Tree, leaf};
use crate::mir::code::{Code, Inst, Kind, Operand, Reference};
use crate::mir::graph::{Id, Node};
use crate::mir::symbols::{Symbol, Symbols};
use isagen_runtime::select::{Error, Selector};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// The most trees that are remembered.
const MAX_TREES: usize = 1 << 16;

/// The holes that are no leaves: the tree's first new register, its first new reference, and 0.
const OWN_REGISTER: u8 = MAX_NODES as u8;
const OWN_REFERENCE: u8 = OWN_REGISTER + 1;
const NOTHING: u8 = OWN_REGISTER + 2;

/// A tree's runs in the pools of a [`CachedSelector`].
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

/// A selector, with a cache of the trees that it has selected for one target.
pub struct CachedSelector<'t> {
    key: Key<'t>,
    /// For each key's hash, an index into `known`.
    entries: FxHashMap<u64, u32>,
    /// The entry of each tree. It is `None` for a general key whose rules compute with the
    /// constants.
    known: Vec<Option<Entry>>,
    words: Vec<u64>,
    /// The cached instructions. The first [`MAX_NODES`] registers and references stand for leaves.
    code: Code,
    /// The symbols that rules name, which each module numbers in its own way.
    symbols: Symbols,
    /// The hole of each operand of `code`.
    holes: Vec<u8>,
    /// The tree that is being remembered, with stand-ins for its leaves.
    nodes: Vec<Node>,
    handles: Vec<Handle>,
}

/// Turns a leaf's position into the symbol of its placeholder reference, and such a symbol back.
fn stand_in(position: u32) -> u32 {
    !position
}

impl<'t> CachedSelector<'t> {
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
            key: Key::new(selector),
            entries: FxHashMap::default(),
            known: Vec::new(),
            words: Vec::new(),
            code,
            symbols: Symbols::default(),
            holes: Vec::new(),
            nodes: Vec::new(),
            handles: Vec::new(),
        }
    }

    /// Selects the tree whose root is the last of `nodes`. Its only leaves are physical registers
    /// and labels.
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
            general: false,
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
        if out.covered.is_some() || !out.target.caches {
            return self.select_afresh(tree, root, out);
        }
        for general in [true, false] {
            let Some(hash) = self.key.set(tree, root, general, out.in_place) else {
                break;
            };
            let index = match self.entries.get(&hash) {
                Some(&index) => index,
                None if self.known.len() >= MAX_TREES => break,
                None => self.learn(hash, tree, root, out),
            };
            let key = &mut self.key;
            if let Some(entry) = &self.known[index as usize]
                && run(&self.words, &entry.words) == &key.words[..key.count]
            {
                let cached = (&self.code, &self.holes[..], &self.symbols);
                return Ok(entry.write(cached, &mut key.fillings, out));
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
        out.select(&mut self.key.selector, tree, root)
    }

    /// Copies a tree in pre-order, with each leaf's position in place of its index.
    fn copy(&mut self, tree: &Tree, id: Id) -> Id {
        let (position, handle) = (self.nodes.len(), tree.handles[id.0 as usize]);
        let node = tree.nodes[id.0 as usize];
        self.nodes.push(node);
        if handle == Handle::NONE {
            self.handles.push(handle);
            for (index, &operand) in node.operands().iter().enumerate() {
                self.nodes[position].operands[index] = self.copy(tree, operand);
            }
        } else if handle.is_physical() {
            self.handles.push(handle);
        } else {
            self.handles.push(handle.with_index(position as u32));
        }
        Id(position as u32)
    }

    /// Caches the tree of the current key, and gives its index in `known`.
    #[inline(never)]
    fn learn(&mut self, hash: u64, tree: &Tree, root: Id, out: &mut Emitter<'_, 't>) -> u32 {
        // Any other error comes again when the tree is selected afresh.
        let known = self.remember(tree, root, out).ok();
        self.entries.insert(hash, self.known.len() as u32);
        self.known.push(known);
        self.known.len() as u32 - 1
    }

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
            general: self.key.general,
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
            ..Emitter::new(out.target, &mut self.code, &mut self.symbols)
        };
        let result = own.select(&mut self.key.selector, &tree, root)?;
        self.words.extend(&self.key.words[..self.key.count]);
        let ends = lengths(&self.words, &self.code);
        let [words, insts, operands, virtuals, references] =
            std::array::from_fn(|pool| starts[pool]..ends[pool]);

        let hole = |operand: Operand| match (operand.kind, operand.value) {
            (Kind::Physical, position) if operand.part.is_some() => (0, position as u8),
            (Kind::Number | Kind::Physical, value) => (value, NOTHING),
            (_, position) if position < MAX_NODES as i64 => (0, position as u8),
            (Kind::Virtual, index) => (index - i64::from(virtuals.start), OWN_REGISTER),
            (_, index) => (index - i64::from(references.start), OWN_REFERENCE),
        };
        self.holes.resize(operands.start as usize, NOTHING);
        for operand in &mut self.code.operands[operands.start as usize..] {
            let (value, hole) = hole(*operand);
            operand.value = value;
            if operand.kind == Kind::Physical && operand.part.take().is_some() {
                operand.kind = Kind::Number;
            }
            self.holes.push(hole);
        }
        let result = result.map(|handle| {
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
    /// Appends the cached instructions, which lie in `from`, to `out`. Gives what holds the tree's value.
    #[inline(always)]
    fn write(
        &self,
        (from, holes, symbols): (&Code, &[u8], &Symbols),
        fillings: &mut [i64; HOLES],
        out: &mut Emitter,
    ) -> Option<Handle> {
        let to = &mut *out.code;
        fillings[usize::from(OWN_REGISTER)] = to.virtuals.len() as i64;
        fillings[usize::from(OWN_REFERENCE)] = to.references.len() as i64;
        let filling = |hole: u8| fillings[usize::from(hole) % HOLES];
        to.virtuals.extend(run(&from.virtuals, &self.virtuals));
        for &reference in run(&from.references, &self.references) {
            to.references.push(match stand_in(reference.symbol.0) {
                leaf if leaf < MAX_NODES as u32 => Reference {
                    modifier: reference.modifier,
                    ..to.references[filling(leaf as u8) as usize]
                },
                _ => Reference {
                    symbol: out.symbols.named(symbols.name(reference.symbol)),
                    ..reference
                },
            });
        }
        let shift = (to.operands.len() as u32).wrapping_sub(self.operands.start);
        for &inst in run(&from.insts, &self.insts) {
            let first = inst.first.wrapping_add(shift);
            to.insts.push(Inst { first, ..inst });
        }
        let operands = run(&from.operands, &self.operands).iter();
        let filled = operands
            .zip(run(holes, &self.operands))
            .map(|(&it, &hole)| Operand {
                value: it.value + filling(hole),
                ..it
            });
        to.operands.extend(filled);
        self.result
            .map(|(handle, hole)| Handle(handle.0 + filling(hole) as u32))
    }
}
