//! Turns laid-out sections and the symbol table into an [`Object`].

use std::mem::take;

use super::PendingRelocation;
use crate::build::{
    Assembler, Definition, FragmentKind, Layout, Role, Section, Symbol, SymbolId, leb128,
};
use crate::error::{Errors, Result, fail, quoted};
use crate::object::{
    Binding, Home, MAIN_BANK, Object, ObjectSection, ObjectSymbol, Referent, Relocation,
    SectionHeader, SymbolKind,
};
use crate::target::IsaExt;

impl Assembler<'_> {
    /// Fills in the fixups, and makes the relocations and the symbol table.
    pub(crate) fn resolve(mut self, layout: &Layout) -> Result<Object> {
        self.relocate_leb128(layout)?;
        let unchecked = self.check_undecided(layout)?;
        let (mut sections, mut requests, mut errors) = (Vec::new(), Vec::new(), Errors::default());
        for id in self.section_ids() {
            let size = layout.offset(self.end_of(id));
            let mut section = take(&mut self.sections[id.index()]);
            self.sections[id.index()].align = section.align;
            let tables = self.isa.objects();
            let bank = section
                .bank
                .map_or(MAIN_BANK, |it| tables.banks[it].name.text(tables.text));
            let header = take(&mut section.header);
            let sizes = [("size", size), ("entry size", header.entry_size)];
            self.check_numbers(&header.name, sizes)?;
            let mut data = self.contents(&mut section, size, layout)?;
            let is_dropped = self.base.is_some() && !header.is_in_image();
            let fixups = if is_dropped { &[][..] } else { &section.fixups };
            requests.push(self.fix(
                (id, &mut data),
                fixups,
                layout,
                &mut Default::default(),
                &mut errors,
            )?);
            sections.push(ObjectSection {
                header,
                bank: bank.to_owned(),
                align: section.align,
                address: layout.address(id),
                size,
                data,
                relocations: Vec::new(),
            });
        }
        for request in requests.iter_mut().flatten() {
            self.choose_referent(request, &sections, layout);
        }
        let (mut symbols, mut indices) = (Vec::new(), Vec::with_capacity(self.symbols.ids().len()));
        for id in self.symbols.ids() {
            indices.push(symbols.len() as u32);
            let origin = || self.origins.iter().rfind(|it| it.0 == id).map(|it| it.1);
            match self.finish_symbol(id, &sections, layout) {
                Ok(symbol) => symbols.extend(symbol),
                Err(error) => errors.add(error.at_each(origin()))?,
            }
        }
        errors.finish().and(unchecked.finish())?;
        let (addends_in_place, mut errors) =
            (self.isa.objects().addends_in_place, Errors::default());
        for (section, mut requests) in sections.iter_mut().zip(requests) {
            let holders = requests.iter_mut().map_while(|it| Some(*it.holder.take()?));
            let holders = Vec::from_iter(holders);
            let relocation = |request| self.relocation(request, &indices, layout);
            section.relocations = requests.into_iter().map(relocation).collect();
            if addends_in_place {
                self.place_addends(section, &holders, &mut errors)?;
            }
        }
        errors.finish()?;
        Ok(Object {
            addends_in_place,
            cell_bytes: self.isa.cell().bytes(),
            machine: Some(self.isa.objects().machine).filter(|&machine| machine != 0),
            flags: self.header_flags()?,
            is_64: self.file_isa.address_size() == 8,
            big_endian: self.isa.is_big_endian(),
            sections,
            symbols,
        })
    }

    /// Fails if one of the named `numbers` of the section or symbol `owner` does not fit the file.
    fn check_numbers(&self, owner: &[u8], numbers: [(&str, u64); 2]) -> Result<()> {
        for (what, number) in numbers.into_iter().filter(|it| it.1 > u32::MAX.into()) {
            self.check_fits_file(format!("the {what} of {}", quoted(owner)), number)?;
        }
        Ok(())
    }

    /// `indices` has each symbol's index in the finished symbol table.
    fn relocation(
        &self,
        request: PendingRelocation,
        indices: &[u32],
        layout: &Layout,
    ) -> Relocation {
        let (referent, offset) = request.symbol.map_or((Referent::Nothing, 0), |symbol| {
            match (!request.needs_symbol).then(|| self.locate(symbol, layout)) {
                Some(Some((section, offset))) => (Referent::Section(section.index()), offset),
                _ => (
                    Referent::Symbol(indices[self.symbols.position(symbol)] as usize),
                    0,
                ),
            }
        });
        Relocation {
            offset: request.offset,
            kind: request.kind,
            referent,
            addend: request.addend.wrapping_add_unsigned(offset),
        }
    }

    /// A section's data with each fragment at its final size.
    fn contents(&self, section: &mut Section, size: u64, layout: &Layout) -> Result<Vec<u8>> {
        if section.fragments.is_empty() {
            return Ok(take(&mut section.data));
        }
        let mut out = Vec::with_capacity(size as usize);
        self.write_contents(section, layout, &mut out)?;
        section.data = Vec::new();
        Ok(out)
    }

    /// Appends a section's data with each fragment at its final size.
    pub(super) fn write_contents(
        &self,
        section: &Section,
        layout: &Layout,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (data, mut copied) = (&section.data, 0);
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
                FragmentKind::Align { fill, .. } => match fill {
                    Some(fill) => fill.pad(size, out),
                    None => self.isa.pad_code(size, out),
                },
                FragmentKind::Fill(_, fill) => fill.pad(size, out),
                FragmentKind::Org(_, fill) => out.resize(out.len() + size, fill),
                FragmentKind::Leb128 { expr, signed } => {
                    out.extend(leb128(self.final_number(expr, layout)?, signed, size));
                }
            }
        }
        out.extend_from_slice(&data[copied..]);
        Ok(())
    }

    /// A relocation names a local symbol by its section, unless a linker needs to know the symbol.
    fn choose_referent(
        &mut self,
        request: &mut PendingRelocation,
        sections: &[ObjectSection],
        layout: &Layout,
    ) {
        let Some(id) = request.symbol else { return };
        let place = self.locate(id, layout);
        let flags = place.map(|(section, _)| sections[section.index()].header.flags);
        // A linker that shortens code moves symbols, and leaves addends as they are.
        request.needs_symbol |= self.is_marked_function(Some(id))
            || place.is_some_and(|(section, _)| layout.has_movable(section));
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
            Definition::Label(place) => (
                Home::Section(place.section.index()),
                self.isa.cell().count(layout.offset(place)),
            ),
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
        self.check_numbers(self.name(id), [("value", value), ("size", size)])?;
        let name = match self.symbols.name(id) {
            [] => self.symbols.spelling(id).into_bytes(),
            name => name.to_vec(),
        };
        Ok(Some(ObjectSymbol {
            name,
            home,
            value: value
                | u64::from(matches!(home, Home::Section(_)) && self.is_marked_function(Some(id))),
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
