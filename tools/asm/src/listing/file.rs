//! A whole file as source text. A relocatable object keeps its loaded sections, symbols and
//! relocations, so that what the text assembles to links in its place.

use std::collections::{HashMap, HashSet};

use isagen_runtime::tables::object::ObjectTables;
use object::elf::STB_GNU_UNIQUE;

use super::TextBuffer;
use super::outline::{Outline, Part, Run};
use super::source::{self, Code};
use crate::build::{Assembler, spelling};
use crate::error::{Result, fail, quoted};
use crate::object::{
    Attribute, Attributes, Home, ImageRelocation, ImageSection, ImageSymbol, SectionHeader,
    SymbolKind,
};
use crate::target::Machine;

struct FileWriter<'a, 't> {
    outline: &'a Outline<'a>,
    /// Spells the headers of sections.
    asm: Assembler<'t>,
    /// Whether the text is to link like the file.
    is_object: bool,
    /// The name in the text of each symbol that keeps one.
    names: Vec<Option<String>>,
    /// Each section's labels.
    labels: HashMap<usize, Vec<(u64, String)>>,
}

/// Whether an object's section is written: what a program needs to link and run is.
fn is_kept(section: &ImageSection) -> bool {
    let header = &section.header;
    let is_loaded = header.flags & SectionHeader::ALLOC != 0 || header.is_code();
    is_loaded || header.name.starts_with(b".note.")
}

pub(super) fn write(
    machine: Machine,
    outline: &Outline,
    code: &[Part],
    is_whole: bool,
    buffer: &mut TextBuffer,
) -> Result<()> {
    let (image, is_object) = (outline.image, is_whole && outline.image.relocatable);
    let kept = image.sections.iter().enumerate().filter(|it| is_kept(it.1));
    let parts: Vec<_> = match is_object {
        true => Vec::from_iter(kept.map(|(index, it)| Part::new(index, 0..it.bytes.len()))),
        false => code.to_vec(),
    };
    let mut writer = FileWriter::new(machine, outline, is_object)?;
    preamble(outline, buffer)?;
    for (symbol, name) in image.symbols.iter().zip(&writer.names) {
        if let Some(name) = name.as_ref().filter(|_| is_object) {
            declare(outline.tables, symbol, &spelling(name.as_bytes()), buffer)?;
        }
    }
    let relocations: Vec<_> = parts.iter().map(|part| writer.relocations(part)).collect();
    for labels in writer.labels.values_mut() {
        labels.sort();
        labels.dedup();
    }
    let mut declared = HashSet::new();
    for (count, (part, relocations)) in parts.iter().zip(&relocations).enumerate() {
        let section = outline.section(part);
        if image.machine.is_some() {
            let is_new = declared.insert((&section.header.name, &section.header.group));
            writer.heading(section, (is_object && !is_new).then_some(count), buffer)?;
        }
        let prefix = match parts.len() {
            1 => String::new(),
            _ => format!("{}_", part.section),
        };
        writer.contents(machine, part, (&prefix, relocations), buffer)?;
    }
    Ok(())
}

/// Writes the directives that make an assembler take the text for the file's CPU.
fn preamble(outline: &Outline, buffer: &mut TextBuffer) -> Result<()> {
    buffer.line(format_args!("\t.exact"))?;
    let Attributes(attributes) = Attributes::read(outline.image, outline.tables);
    // With no attributes, the file was read with more features than an assembler starts with.
    let assumed = outline.tables.assume;
    if attributes.is_empty() && outline.image.machine.is_some() && !assumed.is_empty() {
        buffer.line(format_args!("\t.option arch, {assumed}"))?;
    }
    for (tag, value) in attributes {
        match value {
            Attribute::Number(number) => {
                buffer.line(format_args!("\t.attribute {tag}, {number}"))?
            }
            Attribute::Text(text) => buffer.line(format_args!(
                "\t.attribute {tag}, \"{}\"",
                text.escape_ascii()
            ))?,
        }
    }
    Ok(())
}

/// Those of `items`, which are sorted by address, that lie in the `size` bytes at `address`.
fn within<T>(items: &[T], address: u64, size: u64, key: fn(&T) -> u64) -> &[T] {
    let from = &items[items.partition_point(|it| key(it) < address)..];
    &from[..from.partition_point(|it| key(it) - address < size)]
}

fn zeros(
    labels: &[(u64, String)],
    mut address: u64,
    size: u64,
    buffer: &mut TextBuffer,
) -> Result<()> {
    let end = (address.wrapping_add(size), String::new());
    for (at, name) in labels.iter().chain([&end]) {
        if let gap @ 1.. = at.wrapping_sub(std::mem::replace(&mut address, *at)) {
            buffer.line(format_args!("\t.zero {gap}"))?;
        }
        if !name.is_empty() {
            buffer.line(format_args!("{}:", spelling(name.as_bytes())))?;
        }
    }
    Ok(())
}

fn declare(
    tables: &ObjectTables,
    symbol: &ImageSymbol,
    name: &str,
    buffer: &mut TextBuffer,
) -> Result<()> {
    let ImageSymbol { address, size, .. } = symbol;
    match symbol.home {
        _ if symbol.kind == SymbolKind::File as u8 => {
            return buffer.line(format_args!("\t.file \"{}\"", symbol.name.escape_ascii()));
        }
        Home::Common => buffer.line(format_args!("\t.comm {name}, {size}, {address}"))?,
        Home::Absolute => buffer.line(format_args!("\t.set {name}, {address:#x}"))?,
        Home::Undefined | Home::Section(_) => {}
    }
    let binding = ["", "globl", "weak"]
        .get(usize::from(symbol.binding))
        .unwrap_or(&"globl");
    let visibility = ["", "internal", "hidden", "protected"][usize::from(symbol.other & 3)];
    let flags = (tables.symbol_flags.iter())
        .filter(|it| symbol.other & it.bits == it.bits)
        .map(|it| it.name.text(tables.text));
    for directive in [*binding, visibility]
        .into_iter()
        .chain(flags)
        .filter(|it| !it.is_empty())
    {
        buffer.line(format_args!("\t.{directive} {name}"))?;
    }
    let kinds = [
        (1, "object"),
        (2, "function"),
        (6, "tls_object"),
        (10, "gnu_indirect_function"),
    ];
    if let Some((_, kind)) = kinds.iter().find(|it| it.0 == symbol.kind) {
        buffer.line(format_args!("\t.type {name}, @{kind}"))?;
    }
    if symbol.binding == STB_GNU_UNIQUE.0 {
        buffer.line(format_args!("\t.type {name}, @gnu_unique_object"))?;
    }
    match size {
        0 => Ok(()),
        // A function's size follows an edit.
        _ if matches!(symbol.home, Home::Section(_)) => buffer.line(format_args!(
            "\t.size {name}, {} - {name}",
            end_label(symbol)
        )),
        _ => buffer.line(format_args!("\t.size {name}, {size}")),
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

impl<'a, 't> FileWriter<'a, 't> {
    fn new(machine: Machine<'t>, outline: &'a Outline<'a>, is_object: bool) -> Result<Self> {
        let symbols = &outline.image.symbols;
        let mut writer = Self {
            outline,
            asm: Assembler::new(machine),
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
            let is_spelt = || spelling(symbol.name).trim_matches('"').as_bytes() == symbol.name;
            if is_object && symbol.binding != 0 && !is_spelt() {
                fail!(
                    "source text cannot spell the global name {}",
                    quoted(symbol.name)
                );
            }
            while symbol.kind != SymbolKind::File as u8 && !taken.insert(spelling(name.as_bytes()))
            {
                name = format!("{name}.{index}");
            }
            if let Home::Section(section) = symbol.home {
                if !outline.image.sections.get(section).is_some_and(is_kept) {
                    continue;
                }
                let labels = writer.labels.entry(section).or_default();
                labels.push((symbol.address, name.clone()));
                if is_object && symbol.size != 0 {
                    labels.push((symbol.address.wrapping_add(symbol.size), end_label(symbol)));
                }
            }
            writer.names[index] = Some(name);
        }
        let sections = &outline.image.sections;
        for section in sections
            .iter()
            .filter_map(|it| writer.leader(it))
            .collect::<Vec<_>>()
        {
            let labels = writer.labels.entry(section).or_default();
            labels.push((0, label_at(section, 0)));
        }
        Ok(writer)
    }

    /// The section that a linker orders `section` by, if the text has that one too.
    fn leader(&self, section: &ImageSection) -> Option<usize> {
        let is_written = |&it: &usize| self.outline.image.sections.get(it).is_some_and(is_kept);
        section
            .ordered_by
            .filter(|it| self.is_object && is_written(it))
    }

    /// Writes the bytes of `part`. The labels that are made for it have `prefix` after `.L`.
    fn contents(
        &self,
        machine: Machine,
        part: &Part,
        (prefix, relocations): (&str, &[(u64, String)]),
        buffer: &mut TextBuffer,
    ) -> Result<()> {
        let (section, start) = (self.outline.section(part), part.range.start);
        let address = section.address.wrapping_add(start as u64);
        let size = match section.header.is_zeros() {
            true => section.size,
            false => part.range.len() as u64,
        };
        // An object's symbol may stand at the very end of its section.
        let reach = size.saturating_add(self.is_object.into());
        let labels = self
            .labels
            .get(&part.section)
            .map_or(&[][..], Vec::as_slice);
        let labels = within(labels, address, reach, |it| it.0);
        if section.header.is_zeros() {
            return zeros(labels, address, size, buffer);
        }
        let run = |it: Run<'a>| {
            (
                (it.range.start - start..it.range.end - start, it.is_data),
                it.cpu,
            )
        };
        let (runs, cpus): (Vec<_>, Vec<_>) = self.outline.runs(part).map(run).unzip();
        let code = Code {
            bytes: &section.bytes[part.range.clone()],
            address,
            prefix,
            labels,
            operands: &[],
            relocations,
            runs: &runs,
        };
        source::write(machine, &code, &cpus, buffer)
    }

    fn relocations(&mut self, part: &Part) -> Vec<(u64, String)> {
        let (outline, section) = (self.outline, self.outline.section(part));
        let address = section.address.wrapping_add(part.range.start as u64);
        let own = within(
            &section.relocations,
            address,
            part.range.len() as u64,
            |it| it.address,
        );
        let own = own.iter().filter(|_| outline.image.relocatable);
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

    /// `unique` is a number that tells `section` from an earlier one of the same name and group.
    fn heading(
        &self,
        section: &ImageSection,
        unique: Option<usize>,
        buffer: &mut TextBuffer,
    ) -> Result<()> {
        let header = SectionHeader {
            unique: unique.map(|number| number as u32),
            linked_to: self.leader(section).map(|it| label_at(it, 0).into()),
            ..section.header.clone()
        };
        buffer.line(format_args!("\n\t{}", self.asm.section_directive(&header)))?;
        match section.align {
            align @ 2.. if self.is_object => buffer.line(format_args!("\t.balign {align}")),
            _ => Ok(()),
        }
    }
}
