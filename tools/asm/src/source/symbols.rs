//! Directives that define and describe symbols.

use super::arguments::Arguments;
use super::reader::Reader;
use crate::error::{Result, fail, quoted};
use crate::object::SectionHeader;
use crate::symbol::{Symbol, SymbolKind};
use crate::target::Facts;

impl Reader<'_, '_> {
    /// Changes each of the symbols named.
    pub(super) fn mark(&mut self, args: &mut Arguments, change: fn(&mut Symbol)) -> Result<()> {
        if args.is_empty() {
            return Err(args.expected("a name"));
        }
        self.list(args, |reader, args| {
            let symbol = args.name(reader.asm)?;
            change(reader.asm.symbol_mut(symbol));
            Ok(())
        })
    }

    pub(super) fn symbol_type(&mut self, args: &mut Arguments) -> Result<()> {
        let symbol = args.name(self.asm)?;
        args.comma();
        self.asm.symbol_mut(symbol).kind = match &*args.type_name()? {
            b"function" | b"STT_FUNC" => SymbolKind::Function,
            b"object" | b"STT_OBJECT" => SymbolKind::Object,
            b"tls_object" | b"STT_TLS" => SymbolKind::Tls,
            b"notype" | b"STT_NOTYPE" => SymbolKind::None,
            b"gnu_indirect_function" | b"STT_GNU_IFUNC" => SymbolKind::IndirectFunction,
            other => fail!(
                "expected `@function`, `@object` or the like, not {}",
                quoted(other)
            ),
        };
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
        args.expect(b',')?;
        let size = args.number(self.asm, "a size")?;
        let align = if args.comma() {
            args.number(self.asm, "an alignment")?
        } else {
            1
        };
        let access = if args.comma() {
            args.number(self.asm, "an access size")?
        } else {
            0u64
        };
        if !local && !self.asm.symbols[symbol].declared_local {
            return self.asm.common(symbol, size, align);
        }
        let small = access != 0 && (1..=self.asm.isa.objects().small_data.into()).contains(&size);
        let name = if small {
            format!(".sbss.{access}")
        } else {
            ".bss".into()
        };
        let section = self
            .asm
            .declare_section(SectionHeader::named(name.as_bytes()));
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
