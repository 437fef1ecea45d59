//! Where a file's functions and data start, and what its addresses are called.

use std::borrow::Cow;

use std::ops::Range;

use isagen_runtime::Sink;
use isagen_runtime::object::ObjectTables;

use super::Selection;
use crate::elf::{Image, ImageRelocation, ImageSection, ImageSymbol};
use crate::error::{Result, fail, quoted};
use crate::object::Home;
use crate::symbol::SymbolKind;

const STT_SECTION: u8 = 3;

/// Some of a section's bytes.
#[derive(Clone)]
pub(super) struct Part {
    pub section: usize,
    /// Where its instructions start, as offsets.
    pub range: Range<usize>,
}

/// A run of code or of data with no symbol inside it. Decoding starts afresh with each.
pub(super) struct Run<'o> {
    pub range: Range<usize>,
    /// Where the next run starts, which no instruction reaches past.
    pub limit: usize,
    pub is_data: bool,
    pub names: &'o [&'o ImageSymbol<'o>],
}

pub(super) struct Outline<'f> {
    pub image: &'f Image<'f>,
    pub tables: &'f ObjectTables<'f>,
    /// The symbols that people know things by, by section and address. The best of several is last.
    names: Vec<&'f ImageSymbol<'f>>,
    /// The section and address of each switch between code and data, and whether it is to data.
    switches: Vec<(usize, u64, bool)>,
}

fn section_of(symbol: &ImageSymbol) -> usize {
    if let Home::Section(section) = symbol.home {
        section
    } else {
        usize::MAX
    }
}

impl<'f> Outline<'f> {
    pub fn new(
        image: &'f Image<'f>,
        stubs: &'f [ImageSymbol<'f>],
        tables: &'f ObjectTables<'f>,
    ) -> Self {
        let mut outline = Self {
            image,
            tables,
            names: Vec::new(),
            switches: Vec::new(),
        };
        for symbol in image
            .symbols
            .iter()
            .chain(stubs)
            .filter(|it| section_of(it) < image.sections.len())
        {
            let (section, address) = (section_of(symbol), symbol.address);
            match outline.marks_data(symbol) {
                Some(is_data) => outline.switches.push((section, address, is_data)),
                None if outline.is_private(symbol) => {}
                None => outline.names.push(symbol),
            }
            if symbol.kind == SymbolKind::Object as u8 && symbol.size != 0 {
                outline
                    .switches
                    .push((section, address.saturating_add(symbol.size), false));
                outline.switches.push((section, address, true));
            }
        }
        outline
            .names
            .sort_by_key(|it| (section_of(it), it.address, it.kind != 0, it.binding != 0));
        outline.switches.sort_unstable();
        outline
    }

    /// Whether data follows, if `symbol` is one of those that mark code and data.
    fn marks_data(&self, symbol: &ImageSymbol) -> Option<bool> {
        let is = |mark: &str| !mark.is_empty() && symbol.name.starts_with(mark.as_bytes());
        let (code, data) = (is(self.tables.code_symbol), is(self.tables.data_symbol));
        (symbol.kind == 0 && symbol.binding == 0 && (code || data)).then_some(data)
    }

    /// Whether only tools know `symbol`.
    pub fn is_private(&self, symbol: &ImageSymbol) -> bool {
        let is_label = symbol.name.starts_with(b".L") && symbol.binding == 0;
        symbol.name.is_empty()
            || symbol.kind == STT_SECTION
            || is_label
            || self.marks_data(symbol).is_some()
    }

    pub fn section(&self, part: &Part) -> &'f ImageSection<'f> {
        &self.image.sections[part.section]
    }

    pub fn names_in(&self, section: usize) -> &[&'f ImageSymbol<'f>] {
        let before = |section| self.names.partition_point(|it| section_of(it) < section);
        &self.names[before(section)..before(section + 1)]
    }

    /// The code that `selection` asks for.
    pub fn select(&self, selection: &Selection) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        let mut found = false;
        for (index, section) in self
            .image
            .sections
            .iter()
            .enumerate()
            .filter(|it| it.1.header.is_code())
        {
            let offset = |address: u64| {
                address
                    .saturating_sub(section.address)
                    .min(section.bytes.len() as u64) as usize
            };
            let mut add = |start: usize, end: usize| {
                let start = start.max(selection.start.map_or(0, offset));
                let range = start..end.min(selection.stop.map_or(end, offset));
                parts.extend((!range.is_empty()).then_some(Part {
                    section: index,
                    range,
                }));
            };
            let Some(name) = &selection.symbol else {
                add(0, section.bytes.len());
                continue;
            };
            let names = self.names_in(index);
            for symbol in names.iter().filter(|it| it.name == name.as_bytes()) {
                let next = names
                    .iter()
                    .map(|it| it.address)
                    .find(|&it| it > symbol.address);
                let end = (symbol.size != 0)
                    .then(|| symbol.address.saturating_add(symbol.size))
                    .or(next);
                add(
                    offset(symbol.address),
                    end.map_or(section.bytes.len(), offset),
                );
                found = true;
            }
        }
        match &selection.symbol {
            Some(name) if !found => fail!("no code has the name {}", quoted(name.as_bytes())),
            _ if parts.is_empty() && selection.start.or(selection.stop).is_some() => {
                fail!("no code lies between those addresses")
            }
            _ => Ok(parts),
        }
    }

    pub fn runs(&self, part: &Part) -> impl Iterator<Item = Run<'_>> {
        let (section, mut start, stop) = (self.section(part), part.range.start, part.range.end);
        let before = |index| self.switches.partition_point(|it| it.0 < index);
        let mut switches = &self.switches[before(part.section)..before(part.section + 1)];
        let (mut names, mut is_data) = (self.names_in(part.section), !section.header.is_code());
        std::iter::from_fn(move || {
            let address = section.address.wrapping_add(start as u64);
            while let Some((&(_, _, to_data), rest)) =
                switches.split_first().filter(|it| it.0.1 <= address)
            {
                (is_data, switches) = (to_data || !section.header.is_code(), rest);
            }
            names = &names[names.partition_point(|it| it.address < address)..];
            let here;
            (here, names) = names.split_at(names.partition_point(|it| it.address == address));
            let next = [
                names.first().map(|it| it.address),
                switches.first().map(|it| it.1),
            ];
            let length = next
                .into_iter()
                .flatten()
                .min()
                .map_or(u64::MAX, |next| next - address);
            let limit = start + length.min((section.bytes.len() - start) as u64) as usize;
            let range = std::mem::replace(&mut start, limit)..limit.min(stop);
            (!range.is_empty()).then_some(Run {
                range,
                limit,
                is_data,
                names: here,
            })
        })
    }

    /// The symbol at or before `address`, which an instruction of `section` names. `last_named`
    /// keeps the position of the last one that was looked up.
    #[inline]
    pub fn name_of(
        &self,
        address: u64,
        section: usize,
        last_named: &mut usize,
    ) -> Option<&'f ImageSymbol<'f>> {
        let holds = |it: &ImageSection| {
            address.wrapping_sub(it.address) < it.size && it.header.flags & 2 != 0
        };
        // Most branches stay in the function of the one before.
        let last = *last_named;
        let is_before = |index: usize| {
            self.names
                .get(index)
                .is_some_and(|it| (section_of(it), it.address) <= (section, address))
        };
        if is_before(last)
            && !is_before(last + 1)
            && section_of(self.names[last]) == section
            && holds(&self.image.sections[section])
        {
            return Some(self.names[last]);
        }
        let section = match self.image.relocatable || holds(&self.image.sections[section]) {
            true => section,
            false => self.image.sections.iter().position(holds)?,
        };
        let after = self
            .names
            .partition_point(|it| (section_of(it), it.address) <= (section, address));
        *last_named = after.saturating_sub(1);
        self.names[..after]
            .last()
            .copied()
            .filter(|it| section_of(it) == section)
    }

    pub fn relocation_name(&self, kind: u32) -> Cow<'f, str> {
        let row = self
            .tables
            .relocations
            .iter()
            .find(|row| row.number == kind);
        row.map_or_else(
            || kind.to_string().into(),
            |row| row.name.text(self.tables.text).into(),
        )
    }

    /// Prints what `relocation` refers to.
    pub fn print_referent(&self, relocation: &ImageRelocation, out: &mut Vec<u8>) {
        let name = self
            .image
            .symbols
            .get(relocation.symbol)
            .map_or(&[][..], |symbol| symbol.name);
        print_name(
            if name.is_empty() { b"*ABS*" } else { name },
            relocation.addend,
            out,
        );
    }
}

/// Prints `name+offset`. A name from a file cannot break a line or steer a terminal.
#[inline]
pub(super) fn print_name(name: &[u8], offset: i64, out: &mut Vec<u8>) {
    out.extend(
        name.iter()
            .map(|&byte| if byte.is_ascii_control() { b'?' } else { byte }),
    );
    if offset != 0 {
        out.put(if offset < 0 { b"-0x" } else { b"+0x" });
        out.put_hex(offset.unsigned_abs(), 1);
    }
}
