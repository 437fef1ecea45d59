//! Symbols that `.set` makes names for the addresses of others.

use crate::build::{Assembler, Definition, Role, SymbolId, Term};
use crate::limits::MAX_TERMS;
use crate::object::SymbolKind;

impl Assembler<'_> {
    /// The symbol that the value of `alias` counts from.
    fn original(&self, alias: SymbolId) -> Option<SymbolId> {
        let Definition::Assigned(expr) = self.symbols[alias].definition else {
            return None;
        };
        match self.terms[expr] {
            Term::Symbol(original, _) => Some(original),
            _ => {
                let sum = self.evaluate_fully(expr, None).ok()?;
                sum.plus.filter(|_| sum.minus.is_none())
            }
        }
    }

    /// Gives each alias that states no kind, or no size, the first one along its chain of
    /// originals.
    pub(crate) fn inherit_from_originals(&mut self) {
        for index in 0..self.origins.len() {
            let alias = self.origins[index].0;
            let (mut kind, mut size) = (self.symbols[alias].kind, self.symbols[alias].size);
            // A chain that is a cycle is reported when its symbols get their values.
            let chain = std::iter::successors(self.original(alias), |&it| self.original(it));
            for original in chain.take(MAX_TERMS as usize).map(|it| &self.symbols[it]) {
                size = size.or(original.size);
                kind = match (kind, original.kind) {
                    (SymbolKind::None, kind)
                    | (SymbolKind::Function, kind @ SymbolKind::IndirectFunction) => kind,
                    _ => kind,
                };
            }
            (self.symbols[alias].kind, self.symbols[alias].size) = (kind, size);
            // An alias of another file's symbol cannot be listed, so its original is.
            if let Some(original) = self.original(alias)
                && self.symbols[alias].role != Role::WeakReference
                && self.symbols[original].definition == Definition::Undefined
                && !self.symbols[original].private
            {
                self.symbols[original].needed = true;
            }
        }
    }
}
