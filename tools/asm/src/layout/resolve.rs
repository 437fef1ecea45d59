//! Turns laid-out sections and the symbol table into an [`Object`].

use std::mem::take;

use super::PendingRelocation;
use crate::build::{
    Assembler, Definition, FragmentKind, Layout, Role, Section, SectionId, Symbol, SymbolId, leb128,
};
use crate::error::{Errors, Result, fail, quoted};
use crate::object::{
    Binding, Home, Object, ObjectSection, ObjectSymbol, Referent, Relocation, SectionHeader,
    SymbolKind,
};
use crate::target::IsaExt;

impl Assembler<'_> {
    pub(crate) fn resolve(mut self, layout: &Layout) -> Result<Object> {
        let unchecked = self.check_undecided(layout)?;
        let (mut sections, mut requests, mut errors) = (Vec::new(), Vec::new(), Errors::default());
        for index in 0..self.sections.len() {
            let id = SectionId(index as u32);
            let size = layout.offset(self.end_of(id));
            let mut section = take(&mut self.sections[index]);
            for (what, number) in [("size", size), ("entry size", section.header.entry_size)] {
                if self.base.is_none() && number > u32::MAX.into() {
                    let name = quoted(&section.header.name);
                    self.check_fits_file(format_args!("the {what} of {name}"), number)?;
                }
            }
            let mut data = self.contents(&mut section, size, layout)?;
            let is_dropped = self.base.is_some() && !section.header.is_in_image();
            let fixups = if is_dropped { &[][..] } else { &section.fixups };
            requests.push(self.fix((id, &mut data), fixups, layout, &mut errors)?);
            let (header, align, address) = (section.header, section.align, layout.address(id));
            sections.push(ObjectSection {
                header,
                align,
                address,
                size,
                data,
                relocations: Vec::new(),
            });
        }
        for request in requests.iter_mut().flatten() {
            self.choose_referent(request, &sections, layout);
        }
        let (mut symbols, mut indices) = (Vec::new(), vec![0; self.symbols.ids().len()]);
        for id in self.symbols.ids() {
            let finished = self.finish_symbol(id, &sections, layout).map(|symbol| {
                indices[self.symbols.position(id)] = symbols.len() as u32;
                symbols.extend(symbol);
            });
            let origin = || self.origins.iter().rfind(|it| it.0 == id).map(|it| it.1);
            errors.note(finished.map_err(|error| error.at_each(origin())))?;
        }
        errors.finish().and(unchecked.finish())?;
        for (section, requests) in sections.iter_mut().zip(requests) {
            let relocation = |request: PendingRelocation| {
                let (referent, offset) = match request.symbol {
                    None => (Referent::Nothing, 0),
                    Some(symbol) => match self
                        .locate(symbol, layout)
                        .filter(|_| !request.needs_symbol)
                    {
                        Some((section, offset)) => (Referent::Section(section.index()), offset),
                        None => (
                            Referent::Symbol(indices[self.symbols.position(symbol)] as usize),
                            0,
                        ),
                    },
                };
                let addend = request.addend.wrapping_add_unsigned(offset);
                Relocation {
                    offset: request.offset,
                    kind: request.kind,
                    referent,
                    addend,
                }
            };
            section.relocations = requests.into_iter().map(relocation).collect();
        }
        let isa = self.file_isa;
        let machine = Some(isa.objects().machine).filter(|&machine| machine != 0);
        let (flags, is_64, big_endian) = (
            self.header_flags()?,
            isa.address_size() == 8,
            isa.is_big_endian(),
        );
        Ok(Object {
            machine,
            flags,
            is_64,
            big_endian,
            sections,
            symbols,
        })
    }

    /// A section's data with each fragment at its final size.
    fn contents(&self, section: &mut Section, size: u64, layout: &Layout) -> Result<Vec<u8>> {
        let data = take(&mut section.data);
        if section.fragments.is_empty() {
            return Ok(data);
        }
        let (mut out, mut copied) = (Vec::with_capacity(size as usize), 0);
        for fragment in &section.fragments {
            if let FragmentKind::Code(index) = fragment.kind
                && self.relaxables[index as usize].bytes.is_none()
            {
                continue;
            }
            out.extend_from_slice(&data[copied..fragment.start as usize]);
            copied = fragment.end as usize;
            let size = fragment.size as usize;
            match fragment.kind {
                FragmentKind::Code(relaxable) => {
                    let start = self.relaxables[relaxable as usize].bytes.unwrap_or(0);
                    out.extend_from_slice(&self.relaxed_bytes[start as usize..][..size]);
                }
                FragmentKind::Align { fill: None, .. } => self.isa.pad_code(size, &mut out),
                FragmentKind::Align {
                    fill: Some(fill), ..
                }
                | FragmentKind::Fill { fill, .. } => fill.pad(size, &mut out),
                FragmentKind::Org { fill, .. } => out.resize(out.len() + size, fill),
                FragmentKind::Leb128 { expr, signed } => {
                    out.extend(leb128(self.final_number(expr, layout)?, signed, size));
                }
            }
        }
        out.extend_from_slice(&data[copied..]);
        Ok(out)
    }

    /// A relocation names a local symbol by its section, unless a linker needs to know the symbol.
    fn choose_referent(
        &mut self,
        request: &mut PendingRelocation,
        sections: &[ObjectSection],
        layout: &Layout,
    ) {
        let Some(id) = request.symbol else { return };
        let flags = self
            .locate(id, layout)
            .map(|(section, _)| sections[section.index()].header.flags);
        let symbol = &mut self.symbols[id];
        // A linker that merges entries takes section plus addend to point into the entry meant.
        let by_section = |flags| {
            flags & SectionHeader::TLS == 0
                && (flags & SectionHeader::MERGE == 0 || request.addend == 0)
        };
        request.needs_symbol |= symbol.binding != Binding::Local
            || symbol.kind == SymbolKind::IndirectFunction
            || !flags.is_some_and(by_section);
        symbol.needed |= request.needs_symbol;
        if request.small_data && symbol.access != 0 {
            symbol.role = Role::SmallData;
        }
        if request.tls && symbol.kind != SymbolKind::Function {
            symbol.kind = SymbolKind::Tls;
        }
    }

    /// The entry of a symbol in the symbol table, if it has one.
    fn finish_symbol(
        &self,
        id: SymbolId,
        sections: &[ObjectSection],
        layout: &Layout,
    ) -> Result<Option<ObjectSymbol>> {
        let symbol = &self.symbols[id];
        let (mut binding, mut kind) = (symbol.binding, symbol.kind);
        let other = symbol.other | symbol.visibility as u8;
        let is_stated = binding != Binding::Local || other != 0 || kind != SymbolKind::None;
        let is_listed = binding != Binding::Local || symbol.needed || !symbol.private;
        let (home, value) = match symbol.definition {
            Definition::Undefined if is_listed && (is_stated || symbol.needed) => {
                binding = match (binding, symbol.role) {
                    (Binding::Local, Role::WeaklyNamed) => Binding::Weak,
                    (Binding::Local, _) => Binding::Global,
                    _ => binding,
                };
                (Home::Undefined, 0)
            }
            Definition::Undefined => return Ok(None),
            Definition::Label(_) if !is_listed => return Ok(None),
            Definition::Label(place) => {
                (Home::Section(place.section.index()), layout.offset(place))
            }
            Definition::Common(align) => (Home::Common, align.into()),
            Definition::Assigned(expr) => {
                let sum = self.evaluate_fully(expr, Some(layout))?;
                let is_undefined = |it| self.symbols[it].definition == Definition::Undefined;
                match (sum.number(), self.locate(id, layout)) {
                    _ if !is_listed => return Ok(None),
                    (Some(number), _) => (Home::Absolute, number as u64),
                    (_, Some((section, offset))) => (Home::Section(section.index()), offset),
                    _ if binding == Binding::Local => return Ok(None),
                    // ELF has no alias of another file's symbol. This file's uses name the
                    // original.
                    _ if sum.minus.is_none() && sum.plus.is_some_and(is_undefined) => {
                        return Ok(None);
                    }
                    _ => fail!("a global symbol is a number, or an address in this file"),
                }
            }
        };
        if let Home::Section(index) = home
            && sections[index].header.flags & SectionHeader::TLS != 0
            && kind != SymbolKind::Function
        {
            kind = SymbolKind::Tls;
        }
        let size = symbol
            .size
            .map_or(Ok(0), |size| self.final_number(size, layout))? as u64;
        for (what, number) in [("value", value), ("size", size)] {
            if self.base.is_none() && number > u32::MAX.into() {
                let name = quoted(self.name(id));
                self.check_fits_file(format_args!("the {what} of {name}"), number)?;
            }
        }
        let name = match self.symbols.name(id) {
            [] => self.symbols.display(id).to_string().into_bytes(),
            name => name.to_vec(),
        };
        Ok(Some(ObjectSymbol {
            name,
            home,
            value,
            size,
            binding,
            kind,
            other,
            small_common: self.small_common(symbol, size),
        }))
    }

    /// The section index of a common symbol that has to be in small data. No other gets one, as
    /// some linkers take it for an absolute symbol; they refuse the relocations that need it.
    fn small_common(&self, symbol: &Symbol, size: u64) -> Option<u16> {
        let tables = self.isa.objects();
        let is_small = symbol.role == Role::SmallData && size <= tables.small_data.into();
        let by_access = match u32::from(symbol.access) {
            access if access <= tables.small_data => access.checked_ilog2()? as u16 + 1,
            _ => 0,
        };
        (is_small && tables.small_common != 0).then(|| tables.small_common.wrapping_add(by_access))
    }
}
