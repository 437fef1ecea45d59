//! The symbol table. Names share one buffer, so a symbol costs no allocation.

use std::collections::HashMap;

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;

use super::{Expr, IdList, SectionOffset};
use crate::object::{Binding, SymbolKind, Visibility};
use crate::spelling::spelling;

/// Names a symbol of one [`Assembler`](crate::Assembler). Other assemblers refuse the id, with an
/// error if the call can give one and else with a panic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId(pub(crate) u32);

/// What gives a symbol its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Definition {
    #[default]
    Undefined,
    Label(SectionOffset),
    Assigned(Expr),
    /// The linker allocates the symbol, with this alignment.
    Common(u32),
}

/// What is known about a symbol.
#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// Which objects see the symbol.
    pub binding: Binding,
    /// What the symbol names.
    pub kind: SymbolKind,
    /// Which executables and libraries see the symbol.
    pub visibility: Visibility,
    /// The target's own bits of `st_other`.
    pub other: u8,
    /// The size of what the symbol names.
    pub size: Option<Expr>,
    pub(crate) definition: Definition,
    /// Whether `.local` named the symbol, so that `.comm` allocates it in this file.
    pub(crate) declared_local: bool,
    /// Whether the symbol table leaves the symbol out unless a relocation needs it.
    pub(crate) private: bool,
    /// Whether the symbol table has the symbol even if it is never defined.
    pub(crate) needed: bool,
    pub(crate) role: Role,
    /// For a common symbol, the bytes of the smallest access to it; 0 if that is not stated.
    pub(crate) access: u8,
    /// Where the name starts and ends in the table's `names`.
    name: (u32, u32),
}

/// What a symbol has to do with `.weakref`, or with small data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Plain,
    /// The alias of a `.weakref`, through which the original need not exist.
    WeakReference,
    /// A symbol that only the aliases of `.weakref` name.
    WeaklyNamed,
    /// A common symbol that is named by a relocation which reaches only small data.
    SmallData,
}

impl Symbol {
    /// Sets the binding, unless the symbol
    /// has one that says more: `.globl` does not undo `.weak`.
    pub(crate) fn bind(&mut self, binding: Binding) {
        if binding as u8 > self.binding as u8 {
            self.binding = binding;
        }
    }

    /// Sets the kind, unless the symbol has a special case of that kind.
    pub(crate) fn set_kind(&mut self, kind: SymbolKind) {
        use SymbolKind::{Function, IndirectFunction, Object, Tls};
        let change = (self.kind, kind);
        if !matches!(change, (IndirectFunction, Function) | (Tls, Object)) {
            self.kind = kind;
        }
    }
}

#[derive(Default)]
pub(crate) struct SymbolTable {
    symbols: IdList<Symbol>,
    names: Vec<u8>,
    /// Each entry keeps its hash, so that growing the table reads no names.
    index: HashTable<(u32, SymbolId)>,
    hasher: foldhash::fast::RandomState,
    /// For each numbered label, its last definition and its next.
    numbered: HashMap<u64, [Option<SymbolId>; 2]>,
    /// What starts a private name, besides `.L`.
    private_sign: Option<u8>,
}

/// Spreads a stored hash over both ends of the word, as the table reads both.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl SymbolTable {
    pub fn new(private_sign: Option<u8>) -> Self {
        Self {
            private_sign,
            ..Self::default()
        }
    }

    /// Makes room for `count` more names, which spares moving them later.
    #[cfg(feature = "elf")]
    pub fn reserve(&mut self, count: usize) {
        self.index.reserve(count, |&(hash, _)| widen(hash));
    }

    /// Empties the table, which keeps its memory and refuses its old ids.
    pub fn renew(&mut self) {
        self.symbols.renew();
        self.names.clear();
        self.index.clear();
        self.numbered.clear();
    }

    pub fn find(&self, name: &[u8]) -> Option<SymbolId> {
        self.find_hashed(name, self.hash(name))
    }

    /// Compilers number their labels, and use them nearly in order. So names that differ only in
    /// their last byte get neighbouring places in the index, which spares most misses of the cache.
    #[inline]
    fn hash(&self, name: &[u8]) -> u32 {
        let (&last, stem) = name.split_last().unwrap_or((&0, name));
        (self.hasher.hash_one(stem) as u32).wrapping_add(u32::from(last).wrapping_mul(1 << 25 | 1))
    }

    fn find_hashed(&self, name: &[u8], hash: u32) -> Option<SymbolId> {
        let same = |&(stored, id): &(u32, SymbolId)| stored == hash && self.name(id) == name;
        self.index.find(widen(hash), same).map(|&(_, id)| id)
    }

    pub fn intern(&mut self, name: &[u8]) -> SymbolId {
        let hash = self.hash(name);
        if let Some(id) = self.find_hashed(name, hash) {
            return id;
        }
        let id = self.unlisted(name);
        self[id].private =
            name.starts_with(b".L") || self.private_sign.is_some_and(|it| name.starts_with(&[it]));
        self.index
            .insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
        id
    }

    /// A private symbol that no look-up finds. Its name is only for messages.
    pub fn unlisted(&mut self, name: &[u8]) -> SymbolId {
        let name = self.store(name);
        self.push(Symbol {
            name,
            private: true,
            ..Symbol::default()
        })
    }

    /// Gives `id` another name in the output. No look-up finds it after that.
    pub fn rename(&mut self, id: SymbolId, name: &[u8]) {
        self[id].name = self.store(name);
    }

    /// A symbol like `original` but for its name, which no look-up finds.
    pub fn duplicate(&mut self, original: SymbolId, name: &[u8]) -> SymbolId {
        let name = self.store(name);
        self.push(Symbol {
            name,
            private: false,
            ..self[original].clone()
        })
    }

    fn store(&mut self, name: &[u8]) -> (u32, u32) {
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        (start, self.names.len() as u32)
    }

    /// Gives the name of `old` to a new symbol. Earlier uses keep the old one, and so its value.
    pub fn supersede(&mut self, old: SymbolId) -> SymbolId {
        let new = self.push(Symbol {
            definition: Definition::Undefined,
            ..self[old].clone()
        });
        let hash = self.hash(self.name(old));
        if let Some(entry) = self.index.find_mut(widen(hash), |&(_, id)| id == old) {
            entry.1 = new;
        }
        self[old].private = true;
        self[old].binding = Binding::Local;
        new
    }

    /// The label that `1b` or `1f` refers to.
    pub fn numbered(&mut self, name: &[u8]) -> Option<SymbolId> {
        let (&direction, digits) = name.split_last()?;
        let number = str::from_utf8(digits).ok()?.parse().ok()?;
        let side = usize::from(direction == b'f');
        let known = self.numbered.get(&number).and_then(|sides| sides[side]);
        let id = known.unwrap_or_else(|| self.unlisted(name));
        self.numbered.entry(number).or_default()[side] = Some(id);
        Some(id)
    }

    /// The label that `1:` defines.
    pub fn next_numbered(&mut self, number: u64) -> SymbolId {
        let awaited = self.numbered.get(&number).and_then(|sides| sides[1]);
        let id = awaited.unwrap_or_else(|| self.unlisted(b""));
        self.numbered.insert(number, [Some(id), None]);
        id
    }

    /// The name of `id` as assembly text has it. A symbol with no name gets a private one.
    pub fn spelling(&self, id: SymbolId) -> String {
        match self.name(id) {
            [] => format!(".Lasm{}", self.position(id)),
            name => spelling(name),
        }
    }

    fn push(&mut self, symbol: Symbol) -> SymbolId {
        SymbolId(self.symbols.push(symbol))
    }

    /// Whether `id` is of this table.
    #[inline]
    pub fn has(&self, id: SymbolId) -> bool {
        self.symbols.has(id.0)
    }

    /// How many symbols were made before `id`.
    #[inline]
    pub fn position(&self, id: SymbolId) -> usize {
        self.symbols.position(id.0)
    }

    pub fn name(&self, id: SymbolId) -> &[u8] {
        let (start, end) = self[id].name;
        &self.names[start as usize..end as usize]
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = SymbolId> + use<> {
        self.symbols.ids().map(SymbolId)
    }
}

impl Index<SymbolId> for SymbolTable {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id]
    }
}

impl IndexMut<SymbolId> for SymbolTable {
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.symbols[id]
    }
}
