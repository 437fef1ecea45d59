//! Describes an [`Object`] to the `object` crate, which lays out and writes a relocatable ELF file.

use std::collections::{HashMap, HashSet};

use object::build::Id;
use object::build::elf::{self as file, Builder, SectionData};
use object::{Endian, elf};

use super::attributes::endianness;
use super::{Binding, Group, Home, Object, ObjectSection, Referent, SectionHeader, SymbolKind};
use crate::error::{Error, Result, fail, quoted};
use crate::limits::MAX_OUTPUT;

impl Object {
    /// The bytes of a relocatable ELF file.
    pub fn to_elf(&self) -> Result<Vec<u8>> {
        let Some(machine) = self.machine else {
            fail!("the description has no `elf` record, so only `-f bin` and `-f hex` can be made");
        };
        if let Some(symbol) = self.symbols.iter().find(|symbol| symbol.name.contains(&0)) {
            fail!("the name {} holds a zero byte", quoted(&symbol.name));
        }
        let with_contents = self.sections.iter().filter(|it| !it.header.is_zeros());
        let append = |end: u64, it: &ObjectSection| end.next_multiple_of(it.align.max(1)) + it.size;
        if with_contents.fold(0, append) > MAX_OUTPUT {
            let limit = MAX_OUTPUT >> 20;
            fail!("with its padding, the file is larger than {limit} MiB");
        }
        let mut writer = Writer::new(self);
        writer.file.header.e_type = elf::ET_REL;
        writer.file.header.e_machine = elf::Machine(machine);
        writer.file.header.e_flags = elf::FileFlags(self.flags);
        if self.uses_gnu_extensions() {
            writer.file.header.os_abi = elf::ELFOSABI_GNU;
        }
        writer.add_sections();
        writer.add_symbols();
        writer.add_relocations();
        writer.link_sections()?;
        let mut bytes = Vec::new();
        writer.file.write(&mut bytes).map_err(Error::new)?;
        Ok(bytes)
    }

    fn uses_gnu_extensions(&self) -> bool {
        let mut flags = self.sections.iter().map(|section| section.header.flags);
        flags.any(|it| it & SectionHeader::RETAIN != 0)
            || (self.symbols.iter())
                .any(|it| it.kind == SymbolKind::IndirectFunction || it.binding == Binding::Unique)
    }
}

/// An ELF file in the making, and its ids for the object's sections and symbols.
struct Writer<'o> {
    object: &'o Object,
    file: Builder<'o>,
    /// The index of the object's symbol with each name. It is filled only if a section names one.
    by_name: HashMap<&'o [u8], usize>,
    /// Each group in the order of first use, and the section that lists its members.
    groups: Vec<(&'o Group, file::SectionId)>,
    /// For each of the object's sections: itself, and its relocations if it has any.
    sections: Vec<(file::SectionId, Option<file::SectionId>)>,
    /// For each of the object's sections, the symbol of its start, if a relocation needs one.
    section_symbols: Vec<Option<file::SymbolId>>,
    /// For each of the object's symbols, its id once it is added.
    symbols: Vec<Option<file::SymbolId>>,
}

/// The number of a section or a symbol in the file, where 0 is the null entry.
fn number(id: impl Id) -> u32 {
    id.index() as u32 + 1
}

impl<'o> Writer<'o> {
    fn new(object: &'o Object) -> Self {
        let names_symbol =
            |it: &ObjectSection| it.header.group.is_some() || it.header.linked_to.is_some();
        let mut by_name = HashMap::new();
        if object.sections.iter().any(names_symbol) {
            by_name.extend(object.symbols.iter().map(|it| &it.name[..]).zip(0..));
        }
        Self {
            object,
            file: Builder::new(endianness(object.big_endian), object.is_64),
            by_name,
            groups: Vec::new(),
            sections: Vec::new(),
            section_symbols: vec![None; object.sections.len()],
            symbols: vec![None; object.symbols.len()],
        }
    }

    /// Adds a section whose contents the `object` crate makes, or which are filled in later.
    fn add_table(
        &mut self,
        name: &[u8],
        kind: elf::SectionType,
        [align, entry_size]: [u64; 2],
        data: SectionData<'o>,
    ) -> &mut file::Section<'o> {
        let table = self.file.sections.add();
        (table.name, table.sh_type, table.data) = (name.to_vec().into(), kind, data);
        (table.sh_addralign, table.sh_entsize) = (align, entry_size);
        table
    }

    /// Adds every section in its order: a group has to come before its members.
    fn add_sections(&mut self) {
        let (sections, word) = (&self.object.sections, self.file.encoder().address_size());
        let mut seen = HashSet::new();
        let groups = sections.iter().filter_map(|it| it.header.group.as_ref());
        for group in groups.filter(|&it| seen.insert(it)) {
            let list = SectionData::Data(Vec::new().into());
            let id = self.add_table(b".group", elf::SHT_GROUP, [4, 4], list).id();
            self.groups.push((group, id));
        }
        for section @ ObjectSection { header, .. } in sections {
            let grouped = header.group.as_ref().map_or(0, |_| elf::SHF_GROUP.0);
            let ordered = header
                .linked_to
                .as_ref()
                .map_or(0, |_| elf::SHF_LINK_ORDER.0);
            let data = match header.is_zeros() {
                true => SectionData::UninitializedData(section.size),
                false => SectionData::Data(section.data[..].into()),
            };
            let sizes = [section.align, header.entry_size];
            let own = self.add_table(&header.name, elf::SectionType(header.kind), sizes, data);
            own.sh_flags = elf::SectionFlags(header.flags | grouped | ordered);
            let own = own.id();
            let relocations = (!section.relocations.is_empty()).then(|| {
                let (prefix, kind, words) = match self.object.addends_in_place {
                    true => (&b".rel"[..], elf::SHT_REL, 2),
                    false => (&b".rela"[..], elf::SHT_RELA, 3),
                };
                let (name, list) = ([prefix, &header.name].concat(), Vec::new());
                let list = SectionData::Relocation(list);
                let table = self.add_table(&name, kind, [word, words * word], list);
                table.sh_flags = elf::SectionFlags(elf::SHF_INFO_LINK.0 | grouped);
                table.sh_info_section = Some(own);
                table.id()
            });
            self.sections.push((own, relocations));
        }
        let needs_wide_indices = self.file.sections.count() >= elf::SHN_LORESERVE.into();
        let sizes = [word, self.file.encoder().sym_size()];
        let symbols = self.add_table(b".symtab", elf::SHT_SYMTAB, sizes, SectionData::Symbol);
        let symbols = symbols.id();
        if needs_wide_indices {
            let indices = SectionData::SymbolSectionIndex;
            self.add_table(b".symtab_shndx", elf::SHT_SYMTAB_SHNDX, [4, 4], indices);
        }
        self.add_table(b".strtab", elf::SHT_STRTAB, [1, 0], SectionData::String);
        let names = SectionData::SectionString;
        self.add_table(b".shstrtab", elf::SHT_STRTAB, [1, 0], names);
        let relocations = self.sections.iter().filter_map(|it| it.1);
        for id in self.groups.iter().map(|it| it.1).chain(relocations) {
            self.file.sections.get_mut(id).sh_link_section = Some(symbols);
        }
    }

    /// Adds the symbols in the order of the file, local ones first, so that their ids give their
    /// numbers. Each group gets the number of its signature.
    fn add_symbols(&mut self) {
        self.add_own_symbols(true);
        for relocation in self.object.sections.iter().flat_map(|it| &it.relocations) {
            if let Referent::Section(section) = relocation.referent {
                self.section_symbols[section].get_or_insert_with(|| {
                    let symbol = self.file.symbols.add();
                    symbol.section = Some(self.sections[section].0);
                    symbol.st_info = elf::SymbolInfo(elf::STT_SECTION.0);
                    symbol.id()
                });
            }
        }
        // A signature that names no symbol becomes a local one in the group's own section.
        for &(group, id) in &self.groups {
            if !self.by_name.contains_key(&group.signature[..]) {
                let symbol = self.file.symbols.add();
                (symbol.name, symbol.section) = (group.signature[..].into(), Some(id));
                self.file.sections.get_mut(id).sh_info = number(symbol.id());
            }
        }
        self.add_own_symbols(false);
        for &(group, id) in &self.groups {
            if let Some(&symbol) = self.by_name.get(&group.signature[..]) {
                self.file.sections.get_mut(id).sh_info = self.symbols[symbol].map_or(0, number);
            }
        }
    }

    /// Adds the object's `local` symbols, or all the others.
    fn add_own_symbols(&mut self, local: bool) {
        let symbols = self.object.symbols.iter().zip(&mut self.symbols);
        for (own, id) in symbols.filter(|it| (it.0.binding == Binding::Local) == local) {
            let symbol = self.file.symbols.add();
            (symbol.name, *id) = (own.name[..].into(), Some(symbol.id()));
            symbol.st_info = elf::SymbolInfo((own.binding as u8) << 4 | own.kind as u8);
            symbol.st_other = elf::SymbolOther(own.other);
            (symbol.st_value, symbol.st_size) = (own.value, own.size);
            match own.home {
                Home::Undefined => {}
                Home::Section(section) => symbol.section = Some(self.sections[section].0),
                Home::Absolute => symbol.st_shndx = elf::SHN_ABS,
                Home::Common => {
                    symbol.st_shndx = own.small_common.map_or(elf::SHN_COMMON, elf::SymbolSection)
                }
            }
        }
    }

    fn add_relocations(&mut self) {
        for (section, &(_, table)) in self.object.sections.iter().zip(&self.sections) {
            let Some(table) = table else { continue };
            let entries = section.relocations.iter().map(|it| file::Relocation {
                r_offset: it.offset,
                symbol: match it.referent {
                    Referent::Symbol(symbol) => self.symbols[symbol],
                    Referent::Section(section) => self.section_symbols[section],
                    Referent::Nothing => None,
                },
                r_type: elf::RelocationType(it.kind),
                r_addend: if self.object.addends_in_place {
                    0
                } else {
                    it.addend
                },
            });
            self.file.sections.get_mut(table).data = SectionData::Relocation(entries.collect());
        }
    }

    /// Lists the members of each group, and links each section to the one that it is ordered by.
    fn link_sections(&mut self) -> Result<()> {
        let mut members = HashMap::<_, Vec<_>>::new();
        let headers = self.object.sections.iter().map(|it| &it.header);
        for (header, &(own, relocations)) in headers.zip(&self.sections) {
            if let Some(group) = &header.group {
                let numbers = [own].into_iter().chain(relocations).map(number);
                members.entry(group).or_default().extend(numbers);
            }
            let Some(name) = &header.linked_to else {
                continue;
            };
            let symbol = self.by_name.get(&name[..]);
            let leader = match symbol.map(|&it| self.object.symbols[it].home) {
                Some(Home::Section(section)) => Some(self.sections[section].0),
                // `0` stands for a section that is gone.
                _ if name == b"0" => None,
                _ => fail!(
                    "{} is ordered by {}, which is not a label of this file",
                    quoted(&header.name),
                    quoted(name)
                ),
            };
            self.file.sections.get_mut(own).sh_link_section = leader;
        }
        let endian = self.file.endian;
        for &(group, id) in &self.groups {
            let flags = if group.comdat { elf::GRP_COMDAT.0 } else { 0 };
            let words = [flags].into_iter().chain(members[group].iter().copied());
            let bytes = Vec::from_iter(words.flat_map(|word| endian.write_u32(word)));
            self.file.sections.get_mut(id).data = SectionData::Data(bytes.into());
        }
        Ok(())
    }
}
