//! Directives that define and describe symbols.

use super::arguments::Arguments;
use super::reader::Reader;
use crate::build::{Definition, Expr, Role, Symbol, SymbolId, Term};
use crate::error::{Result, fail, quoted};
use crate::object::{Binding, SectionHeader, SymbolKind};
use crate::target::IsaExt;

impl Reader<'_, '_> {
    /// Changes each of the symbols named.
    pub(super) fn mark(
        &mut self,
        args: &mut Arguments,
        change: impl Fn(&mut Symbol),
    ) -> Result<()> {
        if args.is_empty() {
            return Err(args.expected("a name"));
        }
        self.list(args, |reader, args| {
            let symbol = args.name(reader.asm)?;
            change(reader.asm.symbol_mut(symbol));
            Ok(())
        })
    }

    pub(super) fn local(&mut self, args: &mut Arguments) -> Result<()> {
        loop {
            let id = args.name(self.asm)?;
            let symbol = &mut self.asm.symbols[id];
            if symbol.binding == Binding::Weak || matches!(symbol.definition, Definition::Common(_))
            {
                fail!("{} is already weak or common", quoted(self.asm.name(id)));
            }
            (symbol.binding, symbol.declared_local) = (Binding::Local, true);
            if !args.comma() {
                return Ok(());
            }
        }
    }

    /// `.weakref`: a name for a symbol that is weak unless the file also names it directly.
    pub(super) fn weak_reference(&mut self, args: &mut Arguments) -> Result<()> {
        let alias = args.name(self.asm)?;
        args.expect(b',')?;
        let original = args.name(self.asm)?;
        let address = self.asm.address(original, 0);
        self.asm.assign(alias, address)?;
        let alias = &mut self.asm.symbols[alias];
        (alias.role, alias.private) = (Role::WeakReference, true);
        self.weak_references.push(original);
        Ok(())
    }

    /// Marks the symbols that no expression names but those of `.weakref`.
    pub(super) fn find_weakly_named(&mut self) {
        if self.weak_references.is_empty() {
            return;
        }
        let mut direct_uses = std::collections::HashMap::<_, isize>::new();
        for &original in &self.weak_references {
            *direct_uses.entry(original).or_default() -= 1;
        }
        for expr in self.asm.terms.ids().map(Expr) {
            if let Term::Symbol(symbol, _) = self.asm.terms[expr] {
                direct_uses.entry(symbol).and_modify(|count| *count += 1);
            }
        }
        for (symbol, _) in direct_uses.into_iter().filter(|it| it.1 == 0) {
            let symbol = &mut self.asm.symbols[symbol];
            if symbol.definition == Definition::Undefined {
                symbol.role = Role::WeaklyNamed;
            }
        }
    }

    pub(super) fn symbol_type(&mut self, args: &mut Arguments) -> Result<()> {
        let symbol = args.name(self.asm)?;
        args.comma();
        let symbol = self.asm.symbol_mut(symbol);
        let kind = match &*args.type_name()? {
            b"function" | b"STT_FUNC" => SymbolKind::Function,
            b"object" | b"STT_OBJECT" | b"common" | b"STT_COMMON" => SymbolKind::Object,
            b"gnu_unique_object" => {
                symbol.bind(Binding::Unique);
                SymbolKind::Object
            }
            b"tls_object" | b"STT_TLS" => SymbolKind::Tls,
            b"notype" | b"STT_NOTYPE" => SymbolKind::None,
            b"gnu_indirect_function" | b"STT_GNU_IFUNC" => SymbolKind::IndirectFunction,
            other => fail!(
                "expected `@function`, `@object` or the like, not {}",
                quoted(other)
            ),
        };
        symbol.set_kind(kind);
        Ok(())
    }

    pub(super) fn symbol_size(&mut self, args: &mut Arguments) -> Result<()> {
        let symbol = args.name(self.asm)?;
        args.expect(b',')?;
        self.asm.symbol_mut(symbol).size = Some(args.expression(self.asm)?);
        self.asm.origins.push((symbol, self.asm.location));
        Ok(())
    }

    /// `.set`, or with `once`, `.equiv`.
    pub(super) fn set(&mut self, args: &mut Arguments, once: bool) -> Result<()> {
        let symbol = args.name(self.asm)?;
        args.expect(b',')?;
        let value = args.expression(self.asm)?;
        self.assign(symbol, value, once)
    }

    /// Gives `symbol` a value, which is its first if `once`. A value for `.` moves to that place.
    pub(super) fn assign(&mut self, symbol: SymbolId, value: Expr, once: bool) -> Result<()> {
        if self.asm.name(symbol) == b"." {
            self.check_outside_packet()?;
            return self.asm.org_at(value, 0);
        }
        let symbol = if once {
            symbol
        } else {
            self.asm.reassignable(symbol)
        };
        self.asm.assign(symbol, value)
    }

    /// `.comm`, or with `local`, `.lcomm`.
    pub(super) fn common(&mut self, args: &mut Arguments, local: bool) -> Result<()> {
        let symbol = args.name(self.asm)?;
        let size = args.next_number(self.asm, "a size")?;
        let align = args.optional_number(self.asm, "an alignment")?.unwrap_or(1);
        let access = args
            .optional_number(self.asm, "an access size")?
            .unwrap_or(0u8);
        if access != 0 && !access.is_power_of_two() {
            fail!("an access size is a power of two, not {access}");
        }
        if !local && !self.asm.symbols[symbol].declared_local {
            self.asm.symbols[symbol].access = access;
            return self.asm.common(symbol, size, align);
        }
        let (tables, mut header) = (self.asm.isa.objects(), SectionHeader::named(b".bss"));
        if access != 0 && (1..=tables.small_data.into()).contains(&size) {
            let name = tables.small_data_section;
            header.name = name.replace("{access}", &access.to_string()).into();
        }
        let section = self.asm.declare_section(header);
        self.asm.allocate(section, symbol, size, align)
    }

    /// `.file` with only a name.
    pub(super) fn file_symbol(&mut self, name: &[u8]) -> Result<()> {
        let symbol = self.asm.symbols.unlisted(name);
        let zero = self.asm.constant(0);
        self.asm.symbols[symbol].kind = SymbolKind::File;
        self.asm.symbols[symbol].private = false;
        self.asm.assign(symbol, zero)
    }
}
