//! The symbols of one output: the module's globals, then those that the back end adds.

use crate::ir::{Linkage, Module};
use rustc_hash::FxHashMap;
use std::io::Write;

/// A symbol's number. That of a global is its [`GlobalId`](crate::ir::GlobalId).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

#[derive(Default)]
pub struct Symbols {
    /// All the names, one after another.
    text: Vec<u8>,
    /// Where each symbol's name ends in `text`.
    ends: Vec<usize>,
    /// The number of the module's own globals.
    globals: usize,
    /// The symbols that have been asked for by name, which are few.
    by_name: FxHashMap<Box<[u8]>, Symbol>,
    /// Eight-byte constants that are loaded from memory.
    pub pool: Vec<(Symbol, i64)>,
    pooled: FxHashMap<i64, Symbol>,
}

impl Symbols {
    /// Forgets all symbols, and adds the globals of `module`.
    pub fn start(&mut self, module: &Module) {
        self.text.clear();
        self.ends.clear();
        self.by_name.clear();
        self.pool.clear();
        self.pooled.clear();
        self.globals = module.globals.len();
        for global in &module.globals {
            // The back end's own private names start otherwise, so none can clash.
            if global.linkage == Linkage::Private {
                self.text.extend_from_slice(b".Lg.");
            }
            self.add(&global.name);
        }
    }

    /// Adds a symbol whose name ends with `rest`, after any text that no name has taken.
    fn add(&mut self, rest: &[u8]) -> Symbol {
        self.text.extend_from_slice(rest);
        self.ends.push(self.text.len());
        Symbol(self.ends.len() as u32 - 1)
    }

    pub fn name(&self, symbol: Symbol) -> &[u8] {
        let index = symbol.0 as usize;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[index]]
    }

    /// The symbol of this name, such as a library function.
    pub fn named(&mut self, name: &[u8]) -> Symbol {
        if let Some(&symbol) = self.by_name.get(name) {
            return symbol;
        }
        let mut globals = (0..self.globals as u32).map(Symbol);
        let global = globals.rfind(|&it| self.name(it) == name);
        let symbol = global.unwrap_or_else(|| self.add(name));
        self.by_name.insert(name.into(), symbol);
        symbol
    }

    /// A new private symbol.
    pub fn fresh(&mut self, kind: &str) -> Symbol {
        let _ = write!(self.text, ".L{kind}{}", self.ends.len());
        self.add(b"")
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
