//! Writes a relocatable ELF file.

use std::collections::HashMap;

use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, elf};

use super::{Binding, Group, Home, Object, ObjectSymbol, Referent, SymbolKind};
use crate::error::{Error, Result, fail, quoted};

const SHF_LINK_ORDER: u64 = 0x80;
const SHF_GROUP: u64 = 0x200;
const STT_SECTION: u8 = 3;

/// Sections start in the file at their own alignment, but at most at this one.
const MAX_FILE_ALIGN: u64 = 64;

impl Object {
    /// The bytes of a relocatable ELF file.
    pub fn to_elf(&self) -> Result<Vec<u8>> {
        let Some(machine) = self.machine else {
            fail!("the description has no `elf` record, so only `-f bin` and `-f hex` can be made");
        };
        if let Some(symbol) = self.symbols.iter().find(|symbol| symbol.name.contains(&0)) {
            fail!("the name {} holds a zero byte", quoted(&symbol.name));
        }
        let header = FileHeader {
            os_abi: elf::OsAbi(if self.uses_gnu_extensions() { 3 } else { 0 }),
            e_type: elf::ET_REL,
            e_machine: elf::Machine(machine),
            e_flags: elf::FileFlags(self.flags),
            ..FileHeader::default()
        };
        let mut file = Vec::new();
        Plan::new(self)?
            .write(&header, &mut file)
            .map_err(Error::new)?;
        Ok(file)
    }

    fn uses_gnu_extensions(&self) -> bool {
        let is_gnu = |symbol: &ObjectSymbol| {
            symbol.kind == SymbolKind::IndirectFunction || symbol.binding == Binding::Unique
        };
        let mut flags = self.sections.iter().map(|section| section.header.flags);
        self.symbols.iter().any(is_gnu) || flags.any(|it| it & super::SectionHeader::RETAIN != 0)
    }
}

/// An entry of the symbol table.
#[derive(Clone, Copy)]
enum Entry {
    /// The object's symbol with this index.
    Symbol(usize),
    /// The start of the section with this index.
    Section(usize),
    /// The signature of the group with this index, where the object has no symbol of that name. It
    /// is local, and stands in the group's own section.
    Signature(usize),
}

struct PlannedGroup<'o> {
    group: &'o Group,
    signature: Entry,
    sections: Vec<usize>,
}

/// What the file holds beyond the object's own sections and symbols.
struct Plan<'o> {
    object: &'o Object,
    groups: Vec<PlannedGroup<'o>>,
    /// The section that each section is ordered by.
    links: Vec<Option<usize>>,
    relocation_names: Vec<Vec<u8>>,
    /// The symbol table: ELF wants local symbols first.
    table: Vec<Entry>,
    locals: usize,
}

/// A section of the file, once it has a place.
#[derive(Clone, Copy)]
struct Placed {
    index: SectionIndex,
    name: StringId,
    offset: u64,
}

/// Where the writer will put each part of a [`Plan`].
#[derive(Default)]
struct Places {
    groups: Vec<Placed>,
    /// Each of the object's sections, and its relocations if it has any.
    sections: Vec<(Placed, Option<Placed>)>,
    symtab: SectionIndex,
    /// The index of each entry in the symbol table, by [`Plan::slot`].
    numbers: Vec<SymbolIndex>,
    /// The name of each entry, in the table's order.
    names: Vec<Option<StringId>>,
}

impl<'o> Plan<'o> {
    fn new(object: &'o Object) -> Result<Self> {
        let (sections, symbols) = (&object.sections, &object.symbols);
        let mut by_name: Option<HashMap<_, usize>> = None;
        let mut find = |name: &[u8]| {
            let index = || symbols.iter().map(|it| &it.name[..]).zip(0..).collect();
            by_name.get_or_insert_with(index).get(name).copied()
        };
        let (mut groups, mut links) = (Vec::<PlannedGroup>::new(), Vec::new());
        let mut group_numbers = HashMap::new();
        let mut referenced = vec![false; sections.len()];
        for (index, section) in sections.iter().enumerate() {
            if let Some(group) = &section.header.group {
                let number = *group_numbers.entry(group).or_insert(groups.len());
                if number == groups.len() {
                    let symbol = find(&group.signature);
                    groups.push(PlannedGroup {
                        group,
                        signature: symbol.map_or(Entry::Signature(number), Entry::Symbol),
                        sections: Vec::new(),
                    });
                }
                groups[number].sections.push(index);
            }
            let link = |name: &Vec<u8>| match find(name).map(|symbol| symbols[symbol].home) {
                Some(Home::Section(section)) => Ok(Some(section)),
                // It is ordered by a section that is gone.
                _ if name == b"0" => Ok(None),
                _ => fail!(
                    "{} is ordered by {}, which is not a label of this file",
                    quoted(&section.header.name),
                    quoted(name)
                ),
            };
            links.push(
                section
                    .header
                    .linked_to
                    .as_ref()
                    .map(link)
                    .transpose()?
                    .flatten(),
            );
            for relocation in &section.relocations {
                if let Referent::Section(section) = relocation.referent {
                    referenced[section] = true;
                }
            }
        }
        let chosen = |is_local: bool| {
            (0..symbols.len())
                .filter(move |&index| (symbols[index].binding == Binding::Local) == is_local)
                .map(Entry::Symbol)
        };
        let mut table: Vec<_> = chosen(true).collect();
        let referenced = (0..sections.len()).filter(|&section| referenced[section]);
        table.extend(referenced.map(Entry::Section));
        let signatures = groups.iter().map(|group| group.signature);
        table.extend(signatures.filter(|it| matches!(it, Entry::Signature(_))));
        let locals = table.len();
        table.extend(chosen(false));
        let names = sections
            .iter()
            .map(|section| [b".rela", &section.header.name[..]].concat());
        Ok(Self {
            object,
            groups,
            links,
            relocation_names: names.collect(),
            table,
            locals,
        })
    }

    /// A number that only `entry` has.
    fn slot(&self, entry: Entry) -> usize {
        let (sections, symbols) = (self.object.sections.len(), self.object.symbols.len());
        match entry {
            Entry::Section(section) => section,
            Entry::Symbol(symbol) => sections + symbol,
            Entry::Signature(group) => sections + symbols + group,
        }
    }

    fn section_of(&self, entry: Entry, places: &Places) -> Option<SectionIndex> {
        match entry {
            Entry::Section(section) => Some(places.sections[section].0.index),
            Entry::Signature(group) => Some(places.groups[group].index),
            Entry::Symbol(symbol) => match self.object.symbols[symbol].home {
                Home::Section(section) => Some(places.sections[section].0.index),
                _ => None,
            },
        }
    }

    fn write(&self, header: &FileHeader, file: &mut Vec<u8>) -> object::write::Result<()> {
        let endian = match self.object.big_endian {
            true => Endianness::Big,
            false => Endianness::Little,
        };
        let mut writer = Writer::new(endian, self.object.is_64, file);
        let places = self.reserve(&mut writer)?;
        writer.write_file_header(header)?;
        for group in &self.groups {
            // The flag word is written like an entry, and 1 is the only flag.
            writer.write_align(4);
            writer.write_comdat_entry(SectionIndex(group.group.comdat.into()));
            (places.members(group)).for_each(|member| writer.write_comdat_entry(member));
        }
        for (section, (placed, _)) in self.object.sections.iter().zip(&places.sections) {
            writer.pad_until(placed.offset);
            writer.write(&section.data);
        }
        self.write_symbols(&mut writer, &places);
        self.write_relocations(&mut writer, &places);
        writer.write_shstrtab();
        self.write_section_headers(&mut writer, &places);
        Ok(())
    }

    /// Reserves the parts of the file, in the order in which they are then written.
    fn reserve<'w>(&'w self, writer: &mut Writer<'w>) -> object::write::Result<Places> {
        let (sections, mut places) = (&self.object.sections, Places::default());
        writer.reserve_file_header();
        let mut add = |name| Placed {
            index: writer.reserve_section_index(),
            name: writer.add_section_name(name),
            offset: 0,
        };
        places.groups = self.groups.iter().map(|_| add(b".group")).collect();
        for (section, relocation_name) in sections.iter().zip(&self.relocation_names) {
            let own = add(&section.header.name);
            let relocations = (!section.relocations.is_empty()).then(|| add(relocation_name));
            places.sections.push((own, relocations));
        }
        for (index, group) in self.groups.iter().enumerate() {
            places.groups[index].offset = writer.reserve_comdat(places.members(group).count());
        }
        for (section, (placed, _)) in sections.iter().zip(&mut places.sections) {
            let align = section.align.min(MAX_FILE_ALIGN);
            placed.offset = writer.reserve(section.data.len() as u64, align);
        }
        places.numbers = vec![SymbolIndex(0); self.slot(Entry::Signature(self.groups.len()))];
        writer.reserve_null_symbol_index();
        for &entry in &self.table {
            let section = self.section_of(entry, &places);
            places.numbers[self.slot(entry)] = writer.reserve_symbol_index(section);
            let name: &[u8] = match entry {
                Entry::Symbol(symbol) => &self.object.symbols[symbol].name,
                Entry::Signature(group) => &self.groups[group].group.signature,
                Entry::Section(_) => &[],
            };
            let name = (!name.is_empty()).then(|| writer.add_string(name));
            places.names.push(name);
        }
        places.symtab = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        for (section, (_, relocations)) in sections.iter().zip(&mut places.sections) {
            if let Some(placed) = relocations {
                placed.offset = writer.reserve_relocations(section.relocations.len(), true);
            }
        }
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();
        Ok(places)
    }

    fn write_symbols(&self, writer: &mut Writer, places: &Places) {
        writer.write_null_symbol();
        for (&entry, &name) in self.table.iter().zip(&places.names) {
            let mut out = Sym {
                section: self.section_of(entry, places).map(|index| index.0),
                st_name: writer.string_offset(name),
                st_info: elf::SymbolInfo(0),
                st_other: elf::SymbolOther(0),
                st_shndx: elf::SHN_UNDEF,
                st_value: 0,
                st_size: 0,
            };
            match entry {
                Entry::Section(_) => out.st_info = elf::SymbolInfo(STT_SECTION),
                Entry::Signature(_) => {}
                Entry::Symbol(symbol) => {
                    let symbol = &self.object.symbols[symbol];
                    out.st_info = elf::SymbolInfo((symbol.binding as u8) << 4 | symbol.kind as u8);
                    out.st_other = elf::SymbolOther(symbol.other);
                    (out.st_value, out.st_size) = (symbol.value, symbol.size);
                    out.st_shndx = match symbol.home {
                        Home::Absolute => elf::SHN_ABS,
                        Home::Common => symbol
                            .small_common
                            .map_or(elf::SHN_COMMON, elf::SymbolSection),
                        _ => elf::SHN_UNDEF,
                    };
                }
            }
            writer.write_symbol(&out);
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
    }

    fn write_relocations(&self, writer: &mut Writer, places: &Places) {
        let sections = self.object.sections.iter();
        for section in sections.filter(|section| !section.relocations.is_empty()) {
            writer.write_align_relocation();
            for relocation in &section.relocations {
                let number = |entry| places.numbers[self.slot(entry)].0;
                let entry = Rel {
                    r_offset: relocation.offset,
                    r_sym: match relocation.referent {
                        Referent::Symbol(symbol) => number(Entry::Symbol(symbol)),
                        Referent::Section(section) => number(Entry::Section(section)),
                        Referent::Nothing => 0,
                    },
                    r_type: elf::RelocationType(relocation.kind),
                    r_addend: relocation.addend,
                };
                writer.write_relocation(true, &entry);
            }
        }
    }

    fn write_section_headers(&self, writer: &mut Writer, places: &Places) {
        writer.write_null_section_header();
        for (group, &Placed { name, offset, .. }) in self.groups.iter().zip(&places.groups) {
            let symbol = places.numbers[self.slot(group.signature)];
            let count = places.members(group).count();
            writer.write_comdat_section_header(name, places.symtab, symbol, offset, count);
        }
        for (number, section) in self.object.sections.iter().enumerate() {
            let (own, relocations) = places.sections[number];
            let link = self.links[number].map(|section| places.sections[section].0.index);
            let grouped = section.header.group.as_ref().map_or(0, |_| SHF_GROUP);
            let ordered = section
                .header
                .linked_to
                .as_ref()
                .map_or(0, |_| SHF_LINK_ORDER);
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(own.name)),
                sh_type: elf::SectionType(section.header.kind),
                sh_flags: elf::SectionFlags(section.header.flags | grouped | ordered),
                sh_addr: 0,
                sh_offset: own.offset,
                sh_size: section.size,
                sh_link: link.map_or(0, |index| index.0),
                sh_info: 0,
                sh_addralign: section.align,
                sh_entsize: section.header.entry_size,
            });
            if let Some(Placed { name, offset, .. }) = relocations {
                let word = if self.object.is_64 { 8 } else { 4 };
                writer.write_section_header(&SectionHeader {
                    sh_name: writer.section_name_offset(Some(name)),
                    sh_type: elf::SHT_RELA,
                    sh_flags: elf::SectionFlags(elf::SHF_INFO_LINK.0 | grouped),
                    sh_addr: 0,
                    sh_offset: offset,
                    sh_size: 3 * word * section.relocations.len() as u64,
                    sh_link: places.symtab.0,
                    sh_info: own.index.0,
                    sh_addralign: word,
                    sh_entsize: 3 * word,
                });
            }
        }
        writer.write_symtab_section_header(self.locals as u32 + 1);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}

impl Places {
    /// The sections of `group`, and those of their relocations.
    fn members(&self, group: &PlannedGroup) -> impl Iterator<Item = SectionIndex> {
        let sections = group.sections.iter().map(|&section| self.sections[section]);
        let both = sections.flat_map(|(own, relocations)| [Some(own), relocations]);
        both.flatten().map(|placed| placed.index)
    }
}
