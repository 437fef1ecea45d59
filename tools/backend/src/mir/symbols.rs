//! The symbols of one output: the module's globals, then those that the back end adds.

use crate::ir::{Linkage, Module};
use rustc_hash::FxHashMap;

/// A symbol's number. That of a global is its [`GlobalId`](crate::ir::GlobalId).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

#[derive(Default)]
pub struct Symbols {
    names: Vec<Box<[u8]>>,
    by_name: FxHashMap<Box<[u8]>, Symbol>,
    /// Eight-byte constants that are loaded from memory.
    pub pool: Vec<(Symbol, i64)>,
    pooled: FxHashMap<i64, Symbol>,
}

impl Symbols {
    pub fn new(module: &Module) -> Self {
        let mut symbols = Self::default();
        for global in &module.globals {
            // The back end's own private names start otherwise, so none can clash.
            let is_private = global.linkage == Linkage::Private;
            let prefix: &[u8] = if is_private { b".Lg." } else { b"" };
            symbols.add([prefix, &global.name].concat().into());
        }
        symbols
    }

    fn add(&mut self, name: Box<[u8]>) -> Symbol {
        let symbol = Symbol(self.names.len() as u32);
        self.by_name.insert(name.clone(), symbol);
        self.names.push(name);
        symbol
    }

    pub fn name(&self, symbol: Symbol) -> &[u8] {
        &self.names[symbol.0 as usize]
    }

    /// The symbol of this name, such as a library function.
    pub fn named(&mut self, name: &str) -> Symbol {
        let known = self.by_name.get(name.as_bytes()).copied();
        known.unwrap_or_else(|| self.add(name.as_bytes().into()))
    }

    /// A new private symbol.
    pub fn fresh(&mut self, kind: &str) -> Symbol {
        self.add(format!(".L{kind}{}", self.names.len()).into_bytes().into())
    }

    /// The symbol of eight bytes in read-only memory that hold `bits`.
    pub fn constant(&mut self, bits: i64) -> Symbol {
        if let Some(&symbol) = self.pooled.get(&bits) {
            return symbol;
        }
        let symbol = self.fresh("constant");
        self.pooled.insert(bits, symbol);
        self.pool.push((symbol, bits));
        symbol
    }
}
