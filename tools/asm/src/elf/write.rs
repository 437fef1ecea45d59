//! Writes a relocatable ELF file.

use std::collections::HashMap;

use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, elf};

use crate::error::{Error, Result, fail, quoted};
use crate::object::{Group, Home, Object, ObjectSymbol, Referent};
use crate::symbol::{Binding, SymbolKind};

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
        self.symbols
            .iter()
            .any(|symbol| symbol.kind == SymbolKind::IndirectFunction)
    }
}

/// What the file holds beyond the object's own sections and symbols.
struct Plan<'o> {
    object: &'o Object,
    /// Each group's signature symbol and member sections.
    groups: Vec<(&'o Group, usize, Vec<usize>)>,
    /// The section that each section is ordered by.
    links: Vec<Option<usize>>,
    relocation_names: Vec<Vec<u8>>,
    /// The symbol table: ELF wants local symbols first.
    table: Vec<Referent>,
    locals: usize,
}

impl<'o> Plan<'o> {
    fn new(object: &'o Object) -> Result<Self> {
        let Object {
            sections, symbols, ..
        } = object;
        let mut by_name = None;
        let mut find = |name: &[u8]| {
            let index = || {
                symbols
                    .iter()
                    .map(|symbol| &symbol.name[..])
                    .zip(0..)
                    .collect()
            };
            let by_name: &HashMap<_, usize> = by_name.get_or_insert_with(index);
            let missing = || Error::new(format_args!("there is no symbol {}", quoted(name)));
            by_name.get(name).copied().ok_or_else(missing)
        };
        let (mut groups, mut links) = (Vec::new(), Vec::new());
        let mut group_numbers = HashMap::new();
        let mut referenced = vec![false; sections.len()];
        for (index, section) in sections.iter().enumerate() {
            if let Some(group) = &section.header.group {
                let number = *group_numbers.entry(group).or_insert(groups.len());
                if number == groups.len() {
                    groups.push((group, find(&group.signature)?, Vec::new()));
                }
                groups[number].2.push(index);
            }
            let linked_to = section
                .header
                .linked_to
                .as_deref()
                .map(&mut find)
                .transpose()?;
            links.push(linked_to.and_then(|symbol| match symbols[symbol].home {
                Home::Section(section) => Some(section),
                _ => None,
            }));
            for relocation in &section.relocations {
                if let Referent::Section(section) = relocation.referent {
                    referenced[section] = true;
                }
            }
        }
        let chosen = |keep: fn(&ObjectSymbol) -> bool| {
            (0..symbols.len())
                .filter(move |&index| keep(&symbols[index]))
                .map(Referent::Symbol)
        };
        let mut table: Vec<_> = chosen(|symbol| symbol.binding == Binding::Local).collect();
        table.extend(
            (0..sections.len())
                .filter(|&s| referenced[s])
                .map(Referent::Section),
        );
        let locals = table.len();
        table.extend(chosen(|symbol| symbol.binding != Binding::Local));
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

    fn write(&self, header: &FileHeader, file: &mut Vec<u8>) -> object::write::Result<()> {
        let Object {
            sections,
            symbols,
            is_64,
            big_endian,
            ..
        } = self.object;
        let endian = if *big_endian {
            Endianness::Big
        } else {
            Endianness::Little
        };
        let mut writer = Writer::new(endian, *is_64, file);

        writer.reserve_file_header();
        let group_name = (!self.groups.is_empty()).then(|| writer.add_section_name(b".group"));
        let mut indices = Vec::new();
        for _ in &self.groups {
            writer.reserve_section_index();
        }
        for (section, relocation_name) in sections.iter().zip(&self.relocation_names) {
            let mut add = |name| {
                (
                    writer.reserve_section_index(),
                    writer.add_section_name(name),
                )
            };
            let own = add(&section.header.name);
            indices.push((
                own,
                (!section.relocations.is_empty()).then(|| add(relocation_name)),
            ));
        }
        let members = |sections: &[usize]| -> Vec<SectionIndex> {
            let both = |&section: &usize| [Some(indices[section].0), indices[section].1];
            sections
                .iter()
                .flat_map(both)
                .flatten()
                .map(|(index, _)| index)
                .collect()
        };
        let group_offsets: Vec<_> = self
            .groups
            .iter()
            .map(|group| writer.reserve_comdat(members(&group.2).len()))
            .collect();
        let offsets: Vec<_> = (sections.iter())
            .map(|s| writer.reserve(s.data.len() as u64, s.align.min(MAX_FILE_ALIGN)))
            .collect();

        let home = |referent| match referent {
            Referent::Section(section) => Home::Section(section),
            Referent::Symbol(symbol) => symbols[symbol].home,
            Referent::Nothing => Home::Undefined,
        };
        let section_index = |referent| match home(referent) {
            Home::Section(section) => Some(indices[section].0.0),
            _ => None,
        };
        let mut numbers = vec![SymbolIndex(0); sections.len() + symbols.len() + 1];
        let slot = |referent| match referent {
            Referent::Section(section) => section,
            Referent::Symbol(symbol) => sections.len() + symbol,
            Referent::Nothing => sections.len() + symbols.len(),
        };
        writer.reserve_null_symbol_index();
        let mut names = Vec::with_capacity(self.table.len());
        for &referent in &self.table {
            numbers[slot(referent)] = writer.reserve_symbol_index(section_index(referent));
            names.push(match referent {
                Referent::Symbol(symbol) if !symbols[symbol].name.is_empty() => {
                    Some(writer.add_string(&symbols[symbol].name))
                }
                _ => None,
            });
        }
        let symtab = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        let relocated = || {
            sections
                .iter()
                .filter(|section| !section.relocations.is_empty())
        };
        let relocation_offsets: Vec<_> = relocated()
            .map(|s| writer.reserve_relocations(s.relocations.len(), true))
            .collect();
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(header)?;
        for (group, _, sections) in &self.groups {
            // The flag word is written like an entry, and 1 is the only flag.
            writer.write_align(4);
            writer.write_comdat_entry(SectionIndex(group.comdat.into()));
            members(sections)
                .into_iter()
                .for_each(|member| writer.write_comdat_entry(member));
        }
        for (section, &offset) in sections.iter().zip(&offsets) {
            writer.pad_until(offset);
            writer.write(&section.data);
        }
        writer.write_null_symbol();
        for (&referent, &name) in self.table.iter().zip(&names) {
            let (info, other, st_value, st_size) = match referent {
                Referent::Section(_) | Referent::Nothing => (STT_SECTION, 0, 0, 0),
                Referent::Symbol(symbol) => {
                    let ObjectSymbol {
                        binding,
                        kind,
                        other,
                        value,
                        size,
                        ..
                    } = symbols[symbol];
                    ((binding as u8) << 4 | kind as u8, other, value, size)
                }
            };
            writer.write_symbol(&Sym {
                section: section_index(referent).map(|index| index.0),
                st_name: writer.string_offset(name),
                st_info: elf::SymbolInfo(info),
                st_other: elf::SymbolOther(other),
                st_shndx: match home(referent) {
                    Home::Absolute => elf::SHN_ABS,
                    Home::Common => elf::SHN_COMMON,
                    _ => elf::SHN_UNDEF,
                },
                st_value,
                st_size,
            });
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        for section in relocated() {
            writer.write_align_relocation();
            for relocation in &section.relocations {
                let entry = Rel {
                    r_offset: relocation.offset,
                    r_sym: numbers[slot(relocation.referent)].0,
                    r_type: elf::RelocationType(relocation.kind),
                    r_addend: relocation.addend,
                };
                writer.write_relocation(true, &entry);
            }
        }
        writer.write_shstrtab();

        writer.write_null_section_header();
        for ((_, symbol, sections), offset) in self.groups.iter().zip(group_offsets) {
            let (symbol, count) = (
                numbers[slot(Referent::Symbol(*symbol))],
                members(sections).len(),
            );
            if let Some(name) = group_name {
                writer.write_comdat_section_header(name, symtab, symbol, offset, count);
            }
        }
        let mut relocation_offsets = relocation_offsets.into_iter();
        for (number, section) in sections.iter().enumerate() {
            let ((index, name), relocations) = indices[number];
            let link = self.links[number].map(|section| indices[section].0.0);
            let grouped = section.header.group.as_ref().map_or(0, |_| SHF_GROUP);
            let ordered = link.map_or(0, |_| SHF_LINK_ORDER);
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: elf::SectionType(section.header.kind),
                sh_flags: elf::SectionFlags(section.header.flags | grouped | ordered),
                sh_addr: 0,
                sh_offset: offsets[number],
                sh_size: section.size,
                sh_link: link.map_or(0, |index| index.0),
                sh_info: 0,
                sh_addralign: section.align,
                sh_entsize: section.header.entry_size,
            });
            if let Some((_, name)) = relocations {
                let (word, count) = (if *is_64 { 8 } else { 4 }, section.relocations.len() as u64);
                writer.write_section_header(&SectionHeader {
                    sh_name: writer.section_name_offset(Some(name)),
                    sh_type: elf::SHT_RELA,
                    sh_flags: elf::SectionFlags(elf::SHF_INFO_LINK.0 | grouped),
                    sh_addr: 0,
                    sh_offset: relocation_offsets.next().unwrap_or_default(),
                    sh_size: 3 * word * count,
                    sh_link: symtab.0,
                    sh_info: index.0,
                    sh_addralign: word,
                    sh_entsize: 3 * word,
                });
            }
        }
        writer.write_symtab_section_header(self.locals as u32 + 1);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(())
    }
}
