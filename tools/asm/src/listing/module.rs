//! A whole file as source text. A relocatable object keeps its loaded sections, symbols and
//! relocations, so that what the text assembles to links in its place.

use std::collections::{HashMap, HashSet};

use super::Page;
use super::outline::{Outline, Part};
use super::source::{self, Code};
use crate::elf::{Attribute, Attributes, ImageRelocation, ImageSection, ImageSymbol};
use crate::error::Result;
use crate::object::{Home, SectionHeader};
use crate::symbol::{SymbolKind, spelling};
use crate::target::Machine;

struct Module<'a> {
    outline: &'a Outline<'a>,
    /// Whether the text is to link like the file.
    is_object: bool,
    /// The name in the text of each symbol that keeps one.
    names: Vec<Option<String>>,
    /// Each section's labels.
    labels: HashMap<usize, Vec<(u64, String)>>,
}

/// Whether an object's section is written. Debug and unwind tables would go stale with an edit.
fn is_kept(section: &ImageSection) -> bool {
    let header = &section.header;
    let is_loaded = header.flags & SectionHeader::ALLOC != 0 || header.is_code();
    is_loaded && header.name != b".eh_frame" || header.name.starts_with(b".note.")
}

pub(super) fn write(
    machine: Machine,
    outline: &Outline,
    code: &[Part],
    is_whole: bool,
    page: &mut Page,
) -> Result<()> {
    let (image, is_object) = (outline.image, is_whole && outline.image.relocatable);
    let kept = image
        .sections
        .iter()
        .enumerate()
        .filter(|(_, section)| is_kept(section));
    let parts: Vec<_> = match is_object {
        true => kept
            .map(|(section, it)| Part {
                section,
                range: 0..it.bytes.len(),
            })
            .collect(),
        false => code.to_vec(),
    };
    let mut module = Module::new(outline, is_object);
    page.line(format_args!("\t.exact"))?;
    let Attributes(attributes) = Attributes::read(image, outline.tables);
    // With no attributes, the file was read with more features than an assembler starts with.
    let assumed = outline.tables.assume;
    if attributes.is_empty()
        && image.machine.is_some()
        && machine.packet_hook.is_none()
        && !assumed.is_empty()
    {
        page.line(format_args!("\t.option arch, {assumed}"))?;
    }
    for (tag, value) in attributes {
        match value {
            Attribute::Number(number) => page.line(format_args!("\t.attribute {tag}, {number}"))?,
            Attribute::Text(text) => page.line(format_args!(
                "\t.attribute {tag}, \"{}\"",
                text.escape_ascii()
            ))?,
        }
    }
    for (symbol, name) in image
        .symbols
        .iter()
        .zip(&module.names)
        .filter(|_| is_object)
    {
        name.as_ref().map_or(Ok(()), |name| {
            declare(symbol, &spelling(name.as_bytes()), page)
        })?;
    }
    let relocations: Vec<_> = parts.iter().map(|part| module.relocations(part)).collect();
    for (count, (part, relocations)) in parts.iter().zip(&relocations).enumerate() {
        let section = outline.section(part);
        if image.machine.is_some() {
            module.heading(section, count, page)?;
        }
        let (start, address) = (
            part.range.start,
            section.address.wrapping_add(part.range.start as u64),
        );
        let size = if section.header.is_zeros() {
            section.size
        } else {
            part.range.len() as u64
        };
        let mut labels = module
            .labels
            .get(&part.section)
            .cloned()
            .unwrap_or_default();
        labels
            .retain(|label| label.0.wrapping_sub(address) < size.saturating_add(is_object.into()));
        labels.sort();
        labels.dedup();
        if section.header.is_zeros() {
            zeros(&labels, address, size, page)?;
            continue;
        }
        let runs: Vec<_> = outline
            .runs(part)
            .map(|it| (it.range.start - start..it.range.end - start, it.is_data))
            .collect();
        let prefix = if parts.len() > 1 {
            format!("{}_", part.section)
        } else {
            String::new()
        };
        let bytes = &section.bytes[part.range.clone()];
        let code = Code {
            bytes,
            address,
            prefix: &prefix,
            labels: &labels,
            operands: &[],
            relocations,
            runs: &runs,
        };
        source::write(machine, &code, page)?;
    }
    Ok(())
}

fn zeros(labels: &[(u64, String)], mut address: u64, size: u64, page: &mut Page) -> Result<()> {
    let end = (address.wrapping_add(size), String::new());
    for (at, name) in labels.iter().chain([&end]) {
        if let gap @ 1.. = at.wrapping_sub(std::mem::replace(&mut address, *at)) {
            page.line(format_args!("\t.zero {gap}"))?;
        }
        if !name.is_empty() {
            page.line(format_args!("{}:", spelling(name.as_bytes())))?;
        }
    }
    Ok(())
}

fn declare(symbol: &ImageSymbol, name: &str, page: &mut Page) -> Result<()> {
    let ImageSymbol { address, size, .. } = symbol;
    match symbol.home {
        _ if symbol.kind == SymbolKind::File as u8 => {
            return page.line(format_args!("\t.file \"{}\"", symbol.name.escape_ascii()));
        }
        Home::Common => page.line(format_args!("\t.comm {name}, {size}, {address}"))?,
        Home::Absolute => page.line(format_args!("\t.set {name}, {address:#x}"))?,
        Home::Undefined | Home::Section(_) => {}
    }
    let binding = ["", "globl", "weak"]
        .get(usize::from(symbol.binding))
        .unwrap_or(&"globl");
    let visibility = ["", "internal", "hidden", "protected"][usize::from(symbol.other & 3)];
    for directive in [binding, visibility]
        .into_iter()
        .filter(|it| !it.is_empty())
    {
        page.line(format_args!("\t.{directive} {name}"))?;
    }
    let kinds = [
        (1, "object"),
        (2, "function"),
        (6, "tls_object"),
        (10, "gnu_indirect_function"),
    ];
    if let Some((_, kind)) = kinds.iter().find(|it| it.0 == symbol.kind) {
        page.line(format_args!("\t.type {name}, @{kind}"))?;
    }
    match size {
        0 => Ok(()),
        // A function's size follows an edit.
        _ if matches!(symbol.home, Home::Section(_)) => page.line(format_args!(
            "\t.size {name}, {} - {name}",
            end_label(symbol)
        )),
        _ => page.line(format_args!("\t.size {name}, {size}")),
    }
}

fn label_at(section: usize, address: u64) -> String {
    format!(".L{section}_{address:x}")
}

fn end_label(symbol: &ImageSymbol) -> String {
    let section = if let Home::Section(section) = symbol.home {
        section
    } else {
        0
    };
    label_at(section, symbol.address.wrapping_add(symbol.size))
}

impl<'a> Module<'a> {
    fn new(outline: &'a Outline<'a>, is_object: bool) -> Self {
        let symbols = &outline.image.symbols;
        let mut module = Self {
            outline,
            is_object,
            names: vec![None; symbols.len()],
            labels: HashMap::new(),
        };
        let mut taken = HashSet::new();
        // Global names come last in the table, and have the first claim.
        for (index, symbol) in symbols
            .iter()
            .enumerate()
            .rev()
            .filter(|it| !outline.is_private(it.1))
        {
            let mut name = String::from_utf8_lossy(symbol.name).into_owned();
            while symbol.kind != SymbolKind::File as u8 && !taken.insert(spelling(name.as_bytes()))
            {
                name = format!("{name}.{index}");
            }
            if let Home::Section(section) = symbol.home {
                if !outline.image.sections.get(section).is_some_and(is_kept) {
                    continue;
                }
                let labels = module.labels.entry(section).or_default();
                labels.push((symbol.address, name.clone()));
                if is_object && symbol.size != 0 {
                    labels.push((symbol.address.wrapping_add(symbol.size), end_label(symbol)));
                }
            }
            module.names[index] = Some(name);
        }
        module
    }

    fn relocations(&mut self, part: &Part) -> Vec<(u64, String)> {
        let (outline, section) = (self.outline, self.outline.section(part));
        let is_inside = |it: &&ImageRelocation| {
            part.range
                .contains(&(it.address.wrapping_sub(section.address) as usize))
        };
        let own = section
            .relocations
            .iter()
            .filter(is_inside)
            .filter(|_| outline.image.relocatable);
        own.map(|it| {
            (
                it.address,
                format!(
                    "{}, {}",
                    outline.relocation_name(it.kind),
                    self.referent(it)
                ),
            )
        })
        .collect()
    }

    fn referent(&mut self, relocation: &ImageRelocation) -> String {
        let (image, mut addend) = (self.outline.image, relocation.addend);
        let name = match (
            image.symbols.get(relocation.symbol),
            self.names.get(relocation.symbol),
        ) {
            (_, Some(Some(name))) => spelling(name.as_bytes()),
            (
                Some(&ImageSymbol {
                    home: Home::Section(section),
                    mut address,
                    kind,
                    ..
                }),
                _,
            ) if self.is_object => {
                // A label at the very place that a section's symbol points to follows an edit.
                let size = image
                    .sections
                    .get(section)
                    .map_or(0, |section| section.size);
                if kind == 3 && u64::try_from(addend).is_ok_and(|addend| addend <= size) {
                    address = std::mem::take(&mut addend) as u64;
                }
                self.labels
                    .entry(section)
                    .or_default()
                    .push((address, label_at(section, address)));
                label_at(section, address)
            }
            (Some(symbol), _) if !symbol.name.is_empty() => spelling(symbol.name),
            _ => return addend.to_string(),
        };
        if addend == 0 {
            name
        } else {
            format!("{name}{addend:+}")
        }
    }

    fn heading(&self, section: &ImageSection, count: usize, page: &mut Page) -> Result<()> {
        let header = &section.header;
        let known = [
            (2, b'a'),
            (1, b'w'),
            (4, b'x'),
            (0x10, b'M'),
            (0x20, b'S'),
            (0x400, b'T'),
            (0x20_0000, b'R'),
        ];
        let own = self
            .outline
            .tables
            .section_flags
            .iter()
            .map(|it| (it.flag, it.letter));
        let letters = known
            .into_iter()
            .chain(own)
            .filter(|it| header.flags & it.0 != 0);
        let mut letters: String = letters.map(|it| char::from(it.1)).collect();
        let mut more = match header.kind {
            SectionHeader::PROGBITS => "@progbits".into(),
            SectionHeader::NOBITS => "@nobits".into(),
            kind => format!("{kind:#x}"),
        };
        if letters.contains('M') {
            more += &format!(", {}", header.entry_size);
        }
        if let Some(group) = &header.group {
            letters.push('G');
            more += &format!(
                ", {}{}",
                spelling(&group.signature),
                if group.comdat { ", comdat" } else { "" }
            );
        }
        let same =
            |it: &&ImageSection| it.header.name == header.name && it.header.group == header.group;
        if self.is_object
            && self
                .outline
                .image
                .sections
                .iter()
                .find(same)
                .is_some_and(|it| !std::ptr::eq(it, section))
        {
            more += &format!(", unique, {count}");
        }
        page.line(format_args!(
            "\n\t.section {}, \"{letters}\", {more}",
            spelling(&header.name)
        ))?;
        match section.align {
            align @ 2.. if self.is_object => page.line(format_args!("\t.balign {align}")),
            _ => Ok(()),
        }
    }
}
