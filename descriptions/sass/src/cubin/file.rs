//! A cubin as a list of sections, read from bytes and written back.

use std::borrow::Cow;

use isagen_asm::limits::MAX_OUTPUT;
use isagen_asm::{Error, Result, fail};
use object::LittleEndian as Le;
use object::Object;
use object::elf::{self, FileHeader64, SHT_NOBITS};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::write::elf::{self as encode, Encoder};

use super::number;

const EM_CUDA: elf::Machine = elf::Machine(190);

pub const PROGBITS: u32 = 1;
pub const SYMTAB: u32 = 2;
pub const STRTAB: u32 = 3;
pub const RELA: u32 = 4;
pub const NOTE: u32 = 7;
pub const NOBITS: u32 = 8;
pub const REL: u32 = 9;
/// A section of attribute records.
pub const INFO: u32 = 0x7000_0000;
/// Records about the file as a whole, in the same format.
pub const COMPAT: u32 = 0x7000_0086;

pub const WRITE: u64 = 1;
pub const ALLOC: u64 = 2;
pub const EXECUTE: u64 = 4;
pub const INFO_LINK: u64 = 0x40;

/// The largest alignment that a section may ask for.
pub const MOST_ALIGN: u64 = 1 << 16;
/// A name may be the end of another, but the names are not this many times as long as the file.
const MOST_SHARING: usize = 4;
/// ELF reserves the section numbers from here on.
const MOST_SECTIONS: usize = 0xff00;

/// What the ELF header says.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: u16,
    pub abi: u8,
    pub abi_version: u8,
    pub version: u32,
    pub flags: u32,
    /// The section that holds the sections' names.
    pub names: u16,
}

impl Header {
    fn encode(self, encoder: Encoder<Le>, layout: &encode::FileHeaderLayout) -> Result<Vec<u8>> {
        let header = encode::FileHeader {
            os_abi: elf::OsAbi(self.abi),
            abi_version: self.abi_version,
            e_type: elf::FileType(self.kind),
            e_machine: EM_CUDA,
            e_entry: 0,
            e_flags: elf::FileFlags(self.flags),
        };
        let mut bytes = Vec::new();
        encoder
            .file_header(&mut bytes, &header, layout)
            .map_err(Error::new)?;
        // Unlike other files, a cubin may have a version other than 1, and always states the size
        // of a segment's header.
        if let Ok((raw, _)) = object::from_bytes_mut::<FileHeader64<Le>>(&mut bytes) {
            raw.e_version.set(Le, self.version);
            raw.e_phentsize
                .set(Le, encoder.program_header_size() as u16);
        }
        Ok(bytes)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Section<'a> {
    pub name: Vec<u8>,
    pub kind: u32,
    pub flags: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
    /// An earlier section whose bytes in the file this one shares.
    pub same_as: Option<usize>,
    /// The size of a section that takes no room in the file.
    pub zeros: u64,
    pub data: Cow<'a, [u8]>,
}

/// A program header.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    /// The first and the last section; none for the segment of the table of program headers.
    pub sections: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// The offset of the name in the table of strings.
    pub name: u32,
    pub info: u8,
    pub other: u8,
    pub section: usize,
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub struct Cubin<'a> {
    pub header: Header,
    pub segments: Vec<Segment>,
    /// With the null section first.
    pub sections: Vec<Section<'a>>,
}

pub fn is_cubin(file: &[u8]) -> bool {
    file.starts_with(b"\x7fELF") && number(file, 18, 2) == Some(EM_CUDA.0.into())
}

/// Whether `file` is a fat binary, or a host's file that holds one.
pub fn is_fat(file: &[u8]) -> bool {
    let holds = |file: object::File| file.section_by_name(".nv_fatbin").is_some();
    file.starts_with(&[0x50, 0xed, 0x55, 0xba]) || object::File::parse(file).is_ok_and(holds)
}

impl Section<'_> {
    pub fn is_code(&self) -> bool {
        self.flags & EXECUTE != 0 && self.kind == PROGBITS
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.data.as_chunks::<24>().0.iter().map(|entry| {
            let field = |at, width| number(entry, at, width).unwrap_or(0);
            Symbol {
                name: field(0, 4) as u32,
                info: entry[4],
                other: entry[5],
                section: field(6, 2) as usize,
                value: field(8, 8),
                size: field(16, 8),
            }
        })
    }
}

impl<'a> Cubin<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self> {
        let damaged = |error: object::Error| Error::new(format!("the cubin is damaged: {error}"));
        let elf = FileHeader64::<Le>::parse(file).map_err(damaged)?;
        let table = elf.sections(Le, file).map_err(damaged)?;
        let offsets = Vec::from_iter(table.iter().map(|it| it.sh_offset(Le)));
        let mut first_at = std::collections::HashMap::new();
        let (mut sections, mut name_bytes) = (Vec::new(), 0);
        for (index, header) in table.iter().enumerate() {
            let name = table.section_name(Le, header).map_err(damaged)?;
            name_bytes += name.len();
            if name_bytes / MOST_SHARING > file.len() {
                fail!("the cubin is damaged: its sections' names overlap");
            }
            let data = header.data(Le, file).map_err(damaged)?;
            let first = *first_at
                .entry((offsets[index], data.len()))
                .or_insert(index);
            let is_zeros = header.sh_type(Le) == SHT_NOBITS;
            let same_as = Some(first).filter(|&first| first != index && !data.is_empty());
            sections.push(Section {
                name: name.to_vec(),
                kind: header.sh_type(Le).0,
                flags: header.sh_flags(Le).0,
                link: header.sh_link(Le),
                info: header.sh_info(Le),
                align: header.sh_addralign(Le),
                entry_size: header.sh_entsize(Le),
                same_as,
                zeros: if is_zeros { header.sh_size(Le) } else { 0 },
                data: if same_as.is_some() { &[] } else { data }.into(),
            });
        }
        if sections.iter().map(|it| it.data.len()).sum::<usize>() > file.len() {
            fail!("the cubin is damaged: its sections overlap");
        }
        let mut segments = Vec::new();
        for header in elf.program_headers(Le, file).map_err(damaged)? {
            let (start, size) = header.file_range(Le);
            let (end, has_zeros) = (start.saturating_add(size), header.p_memsz(Le) > size);
            let is_inside = |&index: &usize| {
                let (section, offset): (&Section, _) = (&sections[index], offsets[index]);
                match section.kind {
                    NOBITS => (has_zeros || size == 0) && (start..=end).contains(&offset),
                    _ => !section.data.is_empty() && (start..end).contains(&offset),
                }
            };
            let mut inside = (1..sections.len()).filter(is_inside);
            let range = inside
                .next()
                .map(|first| (first, inside.next_back().unwrap_or(first)));
            let is_table = start == elf.e_phoff(Le) && size != 0;
            if range.is_none() && !is_table {
                fail!("the cubin is damaged: a segment holds no section");
            }
            segments.push(Segment {
                kind: header.p_type(Le).0,
                flags: header.p_flags(Le).0,
                sections: range.filter(|_| !is_table),
            });
        }
        let header = Header {
            kind: elf.e_type(Le).0,
            abi: elf.e_ident.os_abi.0,
            abi_version: elf.e_ident.abi_version,
            version: elf.e_version(Le),
            flags: elf.e_flags(Le).0,
            names: elf.e_shstrndx(Le).0,
        };
        Ok(Self {
            header,
            segments,
            sections,
        })
    }

    /// The symbols that attributes and relocations count in.
    pub fn symbols(&self) -> Vec<Symbol> {
        let table = self.sections.iter().find(|section| section.kind == SYMTAB);
        table.into_iter().flat_map(Section::symbols).collect()
    }

    /// Adds the sections' names to what their table holds, and gives the offset of each.
    fn add_names(&mut self) -> Result<Vec<u32>> {
        let index = usize::from(self.header.names);
        let Some(table) = self.sections.get(index).filter(|it| it.kind == STRTAB) else {
            fail!("`.cubin` has to name a table of strings");
        };
        let (mut names, mut offsets) = (table.data.to_vec(), vec![0]);
        names.resize(names.len().max(1), 0);
        for section in &self.sections[1..] {
            offsets.push(names.len() as u32);
            names.extend(section.name.iter().chain(&[0]));
        }
        self.sections[index].data = names.into();
        Ok(offsets)
    }

    /// The bytes of the file.
    pub fn write(mut self) -> Result<Vec<u8>> {
        let (count, header) = (self.sections.len(), self.header);
        if count >= MOST_SECTIONS || self.segments.len() >= MOST_SECTIONS {
            fail!("a cubin can have at most {MOST_SECTIONS} sections");
        }
        let name_at = self.add_names()?;
        let padded = |it: &Section| it.data.len() as u64 + it.align;
        if self.sections.iter().map(padded).sum::<u64>() > MAX_OUTPUT {
            let limit = MAX_OUTPUT >> 20;
            fail!("with its padding, the cubin is larger than {limit} MiB");
        }
        let mut file = vec![0; 64];
        let mut places = vec![(0, 0)];
        for section in &self.sections[1..] {
            if let Some(first) = section.same_as {
                places.push(places[first]);
                continue;
            }
            let offset = file.len().next_multiple_of(section.align.max(1) as usize);
            places.push((offset as u64, section.data.len() as u64 + section.zeros));
            file.resize(offset, 0);
            file.extend_from_slice(&section.data);
        }
        file.resize(file.len().next_multiple_of(8), 0);

        let encoder = Encoder::new(Le, true, EM_CUDA);
        let section_table = file.len() as u64;
        for ((section, name), &(offset, size)) in self.sections.iter().zip(name_at).zip(&places) {
            let header = encode::SectionHeader {
                sh_name: name,
                sh_type: elf::SectionType(section.kind),
                sh_flags: elf::SectionFlags(section.flags),
                sh_addr: 0,
                sh_offset: offset,
                sh_size: size,
                sh_link: section.link,
                sh_info: section.info,
                sh_addralign: section.align,
                sh_entsize: section.entry_size,
            };
            encoder.section_header(&mut file, &header);
        }
        let (segment_table, segments) = (file.len() as u64, self.segments.len() as u64);
        for segment in &self.segments {
            let (offset, size, memory) = match segment.sections {
                None => (segment_table, encoder.program_header_size() * segments, 0),
                Some((first, last)) => self.extent(first, last, &places)?,
            };
            let header = encode::ProgramHeader {
                p_type: elf::ProgramType(segment.kind),
                p_flags: elf::ProgramFlags(segment.flags),
                p_offset: offset,
                p_vaddr: 0,
                p_paddr: 0,
                p_filesz: size,
                p_memsz: size.max(memory),
                p_align: 8,
            };
            encoder.program_header(&mut file, &header);
        }
        let layout = encode::FileHeaderLayout {
            e_phoff: segment_table * segments.min(1),
            segment_num: segments as u32,
            e_shoff: section_table,
            section_num: count as u32,
            shstrtab_index: header.names.into(),
        };
        let start = header.encode(encoder, &layout)?;
        file[..start.len()].copy_from_slice(&start);
        Ok(file)
    }

    /// The offset of some sections, their size in the file and their size in memory.
    fn extent(&self, first: usize, last: usize, places: &[(u64, u64)]) -> Result<(u64, u64, u64)> {
        let Some(sections @ [_, ..]) = self.sections.get(first..=last).filter(|_| first > 0) else {
            fail!("a `.segment` names no sections");
        };
        let (start, mut size, mut memory) = (places[first].0, 0, 0u64);
        for (section, &(offset, length)) in sections.iter().zip(&places[first..]) {
            if section.kind == NOBITS {
                memory = memory.next_multiple_of(section.align.max(1)) + length;
            } else {
                size = size.max((offset + length).saturating_sub(start));
                memory = memory.max(size);
            }
        }
        Ok((start, size, memory))
    }
}

/// The bytes of numbers, each of which comes after its width in bytes.
pub fn pack(fields: &[(usize, u64)]) -> Vec<u8> {
    let bytes = |&(width, value): &(usize, u64)| value.to_le_bytes().into_iter().take(width);
    fields.iter().flat_map(bytes).collect()
}
