//! Gives symbols their definitions: a place, a value, or room for a variable.

use super::{
    Assembler, Definition, Expr, SectionId, SectionOffset, Symbol, SymbolId, checked_alignment,
};
use crate::error::{Result, fail, quoted};
use crate::object::{Binding, SymbolKind};

impl Assembler<'_> {
    /// The symbol with this name. One that starts with `.L` stays out of the symbol table.
    pub fn symbol(&mut self, name: &[u8]) -> SymbolId {
        self.symbols.intern(name)
    }

    /// A new symbol with no name.
    pub fn label(&mut self) -> SymbolId {
        self.symbols.unlisted(b"")
    }

    /// The name of `symbol`.
    pub fn name(&self, symbol: SymbolId) -> &[u8] {
        self.symbols.name(symbol)
    }

    /// What the symbol table will say about `symbol`.
    pub fn symbol_mut(&mut self, symbol: SymbolId) -> &mut Symbol {
        &mut self.symbols[symbol]
    }

    /// Makes `symbol` the address of what is written next.
    #[inline]
    pub fn define(&mut self, symbol: SymbolId) -> Result<()> {
        self.give(symbol, Definition::Label(self.place()))
    }

    /// The symbol to [assign](Self::assign) a new value for the name of `symbol` to. If `symbol`
    /// has a value, that is a fresh symbol, so that earlier uses keep the old value.
    pub fn reassignable(&mut self, symbol: SymbolId) -> SymbolId {
        match self.symbols[symbol].definition {
            Definition::Assigned(_) => self.symbols.supersede(symbol),
            _ => symbol,
        }
    }

    /// Makes `symbol` stand for `value`. An alias of a label has its own binding, so a local one
    /// keeps its address when a linker replaces the original. It has the original's kind and size
    /// unless it is given others.
    pub fn assign(&mut self, symbol: SymbolId, value: Expr) -> Result<()> {
        self.check_symbol(symbol).and(self.check_expr(value))?;
        let known = self.known_number(value);
        let value = known.map_or(value, |number| self.constant(number));
        if known.is_none() {
            self.origins.push((symbol, self.location));
        }
        self.invalidate_cache();
        self.give(symbol, Definition::Assigned(value))
    }

    /// Makes `symbol` a global variable that the linker allocates. Raw output has it in `.bss`.
    pub fn common(&mut self, symbol: SymbolId, size: u64, align: u64) -> Result<()> {
        self.check_symbol(symbol)?;
        let align = checked_alignment(align)?;
        if let Some(&declared) = self.commons.get(&symbol) {
            if declared != (size, align) {
                let name = quoted(self.name(symbol));
                fail!("{name} already has another size or alignment");
            }
            return Ok(());
        }
        if self.base.is_some() {
            let section = self.section(".bss");
            self.allocate(section, symbol, size, align.into())?;
        } else {
            self.give(symbol, Definition::Common(align))?;
            self.describe_variable(symbol, size);
            self.symbols[symbol].bind(Binding::Global);
        }
        self.commons.insert(symbol, (size, align));
        Ok(())
    }

    /// Makes `symbol` a variable of zeros at the end of `section`.
    pub fn allocate(
        &mut self,
        section: SectionId,
        symbol: SymbolId,
        size: u64,
        align: u64,
    ) -> Result<()> {
        self.check_symbol(symbol)?;
        if section.index() >= self.sections.len() {
            fail!("this section belongs to another assembler");
        }
        self.describe_variable(symbol, size);
        self.within(section, |asm| {
            asm.align(align)?;
            asm.define(symbol)?;
            asm.zeros(size)
        })
    }

    fn describe_variable(&mut self, symbol: SymbolId, size: u64) {
        self.symbols[symbol].size = Some(self.constant(size as i64));
        self.symbols[symbol].set_kind(SymbolKind::Object);
    }

    #[inline]
    fn give(&mut self, symbol: SymbolId, definition: Definition) -> Result<()> {
        self.check_symbol(symbol)?;
        if self.symbols[symbol].definition != Definition::Undefined {
            fail!("{} is already defined", self.called(symbol));
        }
        self.set_definition(symbol, definition);
        Ok(())
    }

    #[inline]
    fn set_definition(&mut self, symbol: SymbolId, definition: Definition) {
        self.symbols[symbol].definition = definition;
        if let Definition::Label(place) = definition {
            self.sections[place.section.index()].has_labels |= place.offset != 0;
            self.find_movable();
        }
    }

    pub(crate) fn label_here(&mut self) -> SymbolId {
        self.label_at(self.place())
    }

    /// A label with no name at `place`.
    pub(crate) fn label_at(&mut self, place: SectionOffset) -> SymbolId {
        let definition = Definition::Label(place);
        let last = self
            .last_label
            .filter(|&last| self.symbols[last].definition == definition);
        let label = last.unwrap_or_else(|| self.label());
        self.set_definition(label, definition);
        *self.last_label.insert(label)
    }
}
