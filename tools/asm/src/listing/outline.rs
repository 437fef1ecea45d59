//! Where a file's functions and data start, and what its addresses are called.

use std::borrow::Cow;
use std::ops::Range;

use isagen_runtime::tables::object::ObjectTables;
use isagen_runtime::{Cpu, Sink};
use object::elf::STT_SECTION;

use super::mapping::{Mapping, mark};
use crate::object::{Home, Image, ImageRelocation, ImageSection, ImageSymbol, SectionHeader};

/// Some of a section's bytes.
#[derive(Clone)]
pub(super) struct Part {
    pub section: usize,
    /// The offsets at which the part's instructions may start.
    pub range: Range<usize>,
    /// How many words of the first packet lie below the address that was asked for.
    pub early_words: usize,
}

impl Part {
    pub fn new(section: usize, range: Range<usize>) -> Self {
        Self {
            section,
            range,
            early_words: 0,
        }
    }
}

/// A run of code or of data with no symbol inside it. Decoding starts afresh with each.
pub(super) struct Run<'o> {
    pub range: Range<usize>,
    /// Where the next run starts, which no instruction reaches past.
    pub limit: usize,
    pub is_data: bool,
    pub cpu: &'o Cpu,
    /// The symbols at the run's start.
    pub names: &'o [&'o ImageSymbol<'o>],
}

/// A symbol, and the addresses from its own to the next symbol's, or to its section's end.
#[derive(Clone)]
pub(super) struct Named<'f> {
    symbol: &'f ImageSymbol<'f>,
    addresses: Range<u64>,
}

/// An index of a file's symbols, sections and mapping symbols.
pub(super) struct Outline<'f> {
    pub image: &'f Image<'f>,
    pub tables: &'f ObjectTables<'f>,
    /// The symbols that listings show, by section and address. The best at an address is last.
    names: Vec<&'f ImageSymbol<'f>>,
    /// The section and, below it, the address of each of `names`, to search in.
    places: Vec<u128>,
    mapping: Mapping,
    /// The address and index of each section that takes up memory, in order.
    loaded: Vec<(u64, usize)>,
}

/// The index of the section that `symbol` is in, or else a number that no section has.
pub(super) fn section_of(symbol: &ImageSymbol) -> usize {
    match symbol.home {
        Home::Section(section) => section,
        _ => usize::MAX,
    }
}

fn place(section: usize, address: u64) -> u128 {
    (section as u128) << 64 | u128::from(address)
}

impl<'f> Outline<'f> {
    pub fn new(
        image: &'f Image<'f>,
        stubs: &'f [ImageSymbol<'f>],
        tables: &'f ObjectTables<'f>,
        mapping: Mapping,
    ) -> Self {
        // Thread-local zeros share their addresses with the section after them.
        let is_loaded = |it: &ImageSection| {
            let is_local = it.header.flags & SectionHeader::TLS != 0 && it.header.is_zeros();
            it.header.flags & SectionHeader::ALLOC != 0 && it.size != 0 && !is_local
        };
        let sections = image.sections.iter().zip(0..).filter(|it| is_loaded(it.0));
        let mut outline = Self {
            image,
            tables,
            names: Vec::new(),
            places: Vec::new(),
            mapping,
            loaded: sections.map(|(it, index)| (it.address, index)).collect(),
        };
        let symbols = image.symbols.iter().chain(stubs);
        let is_name = |it: &&_| section_of(it) < image.sections.len() && !outline.is_private(it);
        outline.names = symbols.filter(is_name).collect();
        outline
            .names
            .sort_by_key(|it| (section_of(it), it.address, it.kind != 0, it.binding != 0));
        outline.places = outline
            .names
            .iter()
            .map(|it| place(section_of(it), it.address))
            .collect();
        outline.loaded.sort_unstable();
        outline
    }

    /// Whether `symbol` is left out of listings: a section's, a `.L` label or a mapping symbol.
    pub fn is_private(&self, symbol: &ImageSymbol) -> bool {
        let is_label = symbol.name.starts_with(b".L") && symbol.binding == 0;
        symbol.name.is_empty()
            || symbol.kind == STT_SECTION.0
            || is_label
            || mark(self.tables, symbol).is_some()
    }

    pub fn section(&self, part: &Part) -> &'f ImageSection<'f> {
        &self.image.sections[part.section]
    }

    pub fn names_in(&self, section: usize) -> &[&'f ImageSymbol<'f>] {
        let before = |section| self.names.partition_point(|it| section_of(it) < section);
        &self.names[before(section)..before(section + 1)]
    }

    pub fn runs(&self, part: &Part) -> impl Iterator<Item = Run<'_>> {
        let (section, mut start, stop) = (self.section(part), part.range.start, part.range.end);
        let mut names = self.names_in(part.section);
        std::iter::from_fn(move || {
            let address = section.address.wrapping_add(start as u64);
            let region = self.mapping.at(part.section, address);
            names = &names[names.partition_point(|it| it.address < address)..];
            let here;
            (here, names) = names.split_at(names.partition_point(|it| it.address == address));
            let next = [names.first().map(|it| it.address), region.end];
            let next = next.into_iter().flatten().min();
            let length = next.map_or(u64::MAX, |next| next - address);
            let limit = start + length.min((section.bytes.len() - start) as u64) as usize;
            let range = std::mem::replace(&mut start, limit)..limit.min(stop);
            (!range.is_empty()).then_some(Run {
                range,
                limit,
                is_data: region.is_data || !section.header.is_code(),
                cpu: region.cpu,
                names: here,
            })
        })
    }

    /// The symbol at or before `address`, which an instruction of `section` names.
    /// `last` is tried first, and then holds what was found.
    #[inline]
    pub fn name_of(
        &self,
        address: u64,
        section: usize,
        last: &mut Option<Named<'f>>,
    ) -> Option<&'f ImageSymbol<'f>> {
        let holds =
            |it: &Named| it.addresses.contains(&address) && section_of(it.symbol) == section;
        if !last.as_ref().is_some_and(holds) {
            *last = self.named(address, section);
        }
        Some(last.as_ref()?.symbol)
    }

    fn named(&self, address: u64, section: usize) -> Option<Named<'f>> {
        let holds = |it: &ImageSection| {
            address.wrapping_sub(it.address) < it.size
                && it.header.flags & SectionHeader::ALLOC != 0
        };
        let section = match self.image.relocatable || holds(&self.image.sections[section]) {
            true => section,
            false => {
                let below = &self.loaded[..self.loaded.partition_point(|it| it.0 <= address)];
                Some(below.last()?.1).filter(|&it| holds(&self.image.sections[it]))?
            }
        };
        let is_before = |&it: &u128| it <= place(section, address);
        let (before, after) = self.names.split_at(self.places.partition_point(is_before));
        let symbol = *before.last().filter(|it| section_of(it) == section)?;
        let own = &self.image.sections[section];
        let next = after.first().filter(|it| section_of(it) == section);
        let end = next.map_or(u64::MAX, |it| it.address);
        // Outside its section, an address may belong to another.
        let start = symbol.address.max(own.address);
        let addresses = start..end.min(own.address.saturating_add(own.size));
        Some(Named { symbol, addresses })
    }

    pub fn relocation_name(&self, kind: u32) -> Cow<'f, str> {
        match self.tables.relocations.iter().find(|it| it.number == kind) {
            Some(row) => row.name.text(self.tables.text).into(),
            None => kind.to_string().into(),
        }
    }

    /// Prints what `relocation` refers to.
    pub fn print_referent(&self, relocation: &ImageRelocation, out: &mut Vec<u8>) {
        let symbol = self.image.symbols.get(relocation.symbol);
        let name = symbol.map(|it| it.name).filter(|it| !it.is_empty());
        print_name(name.unwrap_or(b"*ABS*"), relocation.addend, out);
    }
}

/// Prints `name+offset`. A name from a file cannot break a line or steer a terminal.
#[inline]
pub(super) fn print_name(name: &[u8], offset: i64, out: &mut Vec<u8>) {
    let shown = |&byte: &u8| if byte.is_ascii_control() { b'?' } else { byte };
    out.extend(name.iter().map(shown));
    if offset != 0 {
        out.put(if offset < 0 { b"-0x" } else { b"+0x" });
        out.put_hex(offset.unsigned_abs(), 1);
    }
}
