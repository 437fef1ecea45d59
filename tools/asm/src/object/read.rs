//! Reads what a listing needs from an object, an executable or a shared object.

use object::read::elf::SectionTable;
use object::read::elf::{
    FileHeader, ProgramHeader, Rel, Rela, SectionHeader as _, Sym, SymbolTable,
};
use object::{Endianness, FileKind, elf};

use super::{Group, Home, SectionHeader};
use crate::error::{Error, Result, fail};

type ReadError = Box<dyn std::error::Error>;

/// A symbol of an [`Image`].
#[derive(Clone, Copy, Debug)]
pub struct ImageSymbol<'f> {
    /// The symbol's name; a section's symbol has the section's.
    pub name: &'f [u8],
    /// Where the symbol is defined.
    pub home: Home,
    /// The symbol's address, which in a relocatable object is its offset.
    pub address: u64,
    /// The size of what the symbol names.
    pub size: u64,
    /// `STT_*`.
    pub kind: u8,
    /// `STB_*`.
    pub binding: u8,
    /// `st_other`.
    pub other: u8,
}

/// A relocation of an [`ImageSection`].
#[derive(Clone, Copy, Debug)]
pub struct ImageRelocation {
    /// The address of the word that the linker changes.
    pub address: u64,
    /// The relocation's number in the target's ABI.
    pub kind: u32,
    /// The index of the symbol in [`Image::symbols`].
    pub symbol: usize,
    /// What is added to the symbol, beyond any addend in the place itself.
    pub addend: i64,
}

/// A section of an [`Image`], or in a file that has none, a segment.
#[derive(Clone, Debug, Default)]
pub struct ImageSection<'f> {
    /// The section's name, kind and flags.
    pub header: SectionHeader,
    /// The address of the section's first byte.
    pub address: u64,
    /// The section's alignment in bytes.
    pub align: u64,
    /// The section's size, which is that of `bytes` unless the section has only zeros.
    pub size: u64,
    /// The index of the section that a linker orders this one by, and drops it with.
    pub ordered_by: Option<usize>,
    /// The section's contents.
    pub bytes: &'f [u8],
    /// The relocations of the contents, by address.
    pub relocations: Vec<ImageRelocation>,
    /// Whether the file has the relocations in another order, which may pair them.
    pub has_own_order: bool,
}

/// A file's code, with whatever names the file has for it.
#[derive(Clone, Debug, Default)]
pub struct Image<'f> {
    /// The ELF machine number; none for raw code.
    pub machine: Option<u16>,
    /// The ELF header's flags.
    pub flags: u32,
    /// Whether the file is of ELF's 64-bit class.
    pub is_64: bool,
    /// Whether the file's numbers have their high byte first.
    pub big_endian: bool,
    /// Whether each section starts at 0, and waits for a linker.
    pub relocatable: bool,
    /// The sections, by their index in the file.
    pub sections: Vec<ImageSection<'f>>,
    /// The symbols, by their index in the file.
    pub symbols: Vec<ImageSymbol<'f>>,
    /// The names of the entries that `.plt` ends with, such as `f@plt`.
    pub stubs: Vec<Vec<u8>>,
}

impl<'f> Image<'f> {
    /// Raw code at an address.
    pub fn raw(bytes: &'f [u8], address: u64) -> Self {
        Self {
            sections: vec![ImageSection::code(b".text", bytes, address)],
            ..Self::default()
        }
    }

    /// Reads an ELF file.
    pub fn parse(file: &'f [u8]) -> Result<Self> {
        let image = match FileKind::parse(file) {
            Ok(FileKind::Elf32) => parse::<elf::FileHeader32<Endianness>>(file),
            Ok(FileKind::Elf64) => parse::<elf::FileHeader64<Endianness>>(file),
            _ if file.starts_with(b"\x7fELF") => fail!("the ELF header is damaged or cut short"),
            _ if file.starts_with(b"!<arch>") => fail!("this is an archive; unpack it with `ar x`"),
            _ => fail!(
                "this is not an ELF file; for raw code, give `--isa` and `-f bin` or `-f hex`"
            ),
        };
        image.map_err(|error| Error::new(format_args!("the file is damaged or cut short: {error}")))
    }

    /// A symbol for each of [`Self::stubs`], which have `size` bytes each. If the table's header
    /// does not have the `expected` size, the linker has used other entries, and there are none.
    pub(crate) fn stub_symbols(
        &self,
        size: u64,
        expected: Option<u32>,
    ) -> Option<Vec<ImageSymbol<'_>>> {
        let section = self
            .sections
            .iter()
            .position(|it| it.header.name == b".plt" && size != 0)?;
        let table = &self.sections[section];
        let header = table.size.checked_sub(size * self.stubs.len() as u64)?;
        expected
            .is_none_or(|it| header == u64::from(it))
            .then_some(())?;
        let symbol = |(at, name): (u64, _)| ImageSymbol {
            name,
            home: Home::Section(section),
            address: table.address.wrapping_add(header + at * size),
            size,
            kind: elf::STT_FUNC.0,
            binding: elf::STB_LOCAL.0,
            other: 0,
        };
        let names = self.stubs.iter().map(Vec::as_slice);
        Some((0..).zip(names).map(symbol).collect())
    }
}

impl<'f> ImageSection<'f> {
    fn code(name: &[u8], bytes: &'f [u8], address: u64) -> Self {
        let header = SectionHeader {
            name: name.into(),
            ..SectionHeader::named(b".text")
        };
        Self {
            header,
            address,
            align: 1,
            size: bytes.len() as u64,
            bytes,
            ..Self::default()
        }
    }
}

fn parse<Elf: FileHeader<Endian = Endianness>>(file: &[u8]) -> Result<Image<'_>, ReadError> {
    let header = Elf::parse(file)?;
    let endian = header.endian()?;
    let mut image = Image {
        machine: Some(header.e_machine(endian).0),
        flags: header.e_flags(endian).0,
        is_64: header.is_class_64(),
        big_endian: header.is_big_endian(),
        relocatable: header.e_type(endian) == elf::ET_REL,
        ..Image::default()
    };
    let table = header.sections(endian, file)?;
    if table.is_empty() {
        image.sections = segments(header, endian, file)?;
        return Ok(image);
    }
    for section in table.iter() {
        let header = SectionHeader {
            name: table.section_name(endian, section)?.into(),
            kind: section.sh_type(endian).0,
            flags: section.sh_flags(endian).0,
            entry_size: section.sh_entsize(endian).into(),
            ..SectionHeader::default()
        };
        // A vendor's kind of section may, like zeros, have a size and no bytes.
        let bytes = section.data(endian, file);
        let is_vendors = header.kind >= elf::SHT_LOOS;
        image.sections.push(ImageSection {
            bytes: if is_vendors {
                bytes.unwrap_or_default()
            } else {
                bytes?
            },
            ordered_by: (header.flags & elf::SHF_LINK_ORDER.0 != 0).then(|| section.link(endian).0),
            header,
            address: section.sh_addr(endian).into(),
            align: section.sh_addralign(endian).into(),
            size: section.sh_size(endian).into(),
            relocations: Vec::new(),
            has_own_order: false,
        });
    }
    let mut symbols = table.symbols(endian, file, elf::SHT_SYMTAB)?;
    if symbols.is_empty() {
        symbols = table.symbols(endian, file, elf::SHT_DYNSYM)?;
    }
    image.symbols = read_symbols(&table, &symbols, endian)?;
    // These names only help a reader, so a damaged table does not stop a listing.
    image.stubs = stubs(&table, endian, file).unwrap_or_default();
    let uses_symbols = |it: &&Elf::SectionHeader| it.link(endian) == symbols.section();
    for section in table.iter().filter(uses_symbols) {
        if let Some((entries, _)) = section.rela(endian, file)?
            && let Some(target) = image.sections.get_mut(section.info_link(endian).0)
        {
            let relocations = entries.iter().map(|entry| ImageRelocation {
                address: entry.r_offset(endian).into(),
                kind: entry.r_type(endian, false).0,
                symbol: entry.r_sym(endian, false) as usize,
                addend: entry.r_addend(endian).into(),
            });
            target.relocations.extend(relocations);
        } else if let Some((entries, _)) = section.rel(endian, file)?
            && let Some(target) = image.sections.get_mut(section.info_link(endian).0)
        {
            let relocations = entries.iter().map(|entry| ImageRelocation {
                address: entry.r_offset(endian).into(),
                kind: entry.r_type(endian).0,
                symbol: entry.r_sym(endian) as usize,
                addend: 0,
            });
            target.relocations.extend(relocations);
        } else if let Some((flags, members)) = section.group(endian, file)?
            && let Some(symbol) = image.symbols.get(section.sh_info(endian) as usize)
        {
            let group = Group {
                signature: symbol.name.into(),
                comdat: flags == elf::GRP_COMDAT,
            };
            for member in members {
                if let Some(member) = image.sections.get_mut(member.get(endian) as usize) {
                    member.header.group = Some(group.clone());
                }
            }
        }
    }
    for section in &mut image.sections {
        section.has_own_order = !section.relocations.is_sorted_by_key(|it| it.address);
        section.relocations.sort_by_key(|it| it.address);
    }
    Ok(image)
}

fn stubs<Elf: FileHeader>(
    sections: &SectionTable<Elf>,
    endian: Elf::Endian,
    file: &[u8],
) -> Option<Vec<Vec<u8>>> {
    let (_, section) = sections.section_by_name(endian, b".rela.plt")?;
    let (entries, link) = section.rela(endian, file).ok()??;
    let symbols = sections.symbol_table_by_index(endian, file, link).ok()?;
    let name = |entry: &Elf::Rela| {
        let symbol = symbols.symbol(entry.symbol(endian, false)?).ok()?;
        Some([symbols.symbol_name(endian, symbol).ok()?, b"@plt"].concat())
    };
    let names = entries.iter().map(|it| name(it).unwrap_or_default());
    Some(names.collect())
}

fn read_symbols<'f, Elf: FileHeader>(
    sections: &SectionTable<'f, Elf>,
    symbols: &SymbolTable<'f, Elf>,
    endian: Elf::Endian,
) -> object::Result<Vec<ImageSymbol<'f>>> {
    let read = |(index, symbol): (_, &Elf::Sym)| {
        let section = symbols.symbol_section(endian, symbol, index)?;
        let name = match section.filter(|_| symbol.st_type() == elf::STT_SECTION) {
            Some(section) => sections.section_name(endian, sections.section(section)?)?,
            None => symbols.symbol_name(endian, symbol)?,
        };
        let is_processors =
            (elf::SHN_LOPROC..=elf::SHN_HIPROC).contains(&symbol.st_shndx(endian).0);
        let home = match section {
            Some(section) => Home::Section(section.0),
            // A processor's own indices are for kinds of common variable, such as small ones.
            None if symbol.is_common(endian) || is_processors => Home::Common,
            None if symbol.is_absolute(endian) => Home::Absolute,
            None => Home::Undefined,
        };
        Ok(ImageSymbol {
            name,
            home,
            address: symbol.st_value(endian).into(),
            size: symbol.st_size(endian).into(),
            kind: symbol.st_type().0,
            binding: symbol.st_bind().0,
            other: symbol.st_other().0,
        })
    };
    symbols.enumerate().map(read).collect()
}

/// The executable segments and the attributes of a file with no section headers.
fn segments<'f, Elf: FileHeader>(
    header: &Elf,
    endian: Elf::Endian,
    file: &'f [u8],
) -> Result<Vec<ImageSection<'f>>, ReadError> {
    let table = header.program_headers(endian, file)?;
    let headers_end = u64::saturating_add(header.e_phoff(endian).into(), size_of_val(table) as u64);
    let mut sections = Vec::new();
    for (index, segment) in table.iter().enumerate() {
        let (offset, _) = segment.file_range(endian);
        let Ok(bytes) = segment.data(endian, file) else {
            return Err(format!("segment {index} ends past the end of the file").into());
        };
        let kind = segment.p_type(endian);
        if kind == elf::PT_LOAD && segment.p_flags(endian).0 & elf::PF_X.0 != 0 {
            // The first segment often loads the file's own headers, which are not code.
            let skip = if offset == 0 { headers_end } else { 0 }.min(bytes.len() as u64);
            let address = segment.p_vaddr(endian).into().wrapping_add(skip);
            let (name, code) = (format!("segment{index}"), &bytes[skip as usize..]);
            sections.push(ImageSection::code(name.as_bytes(), code, address));
        } else if kind.0 == super::attributes::ATTRIBUTES_KIND {
            let mut section = ImageSection::default();
            (section.header.kind, section.bytes) = (kind.0, bytes);
            sections.push(section);
        }
    }
    Ok(sections)
}
