//! A whole file as source text. A relocatable object keeps its loaded sections, symbols and
//! relocations, so that what the text assembles to links in its place.

use std::collections::{HashMap, HashSet};

use isagen_runtime::tables::object::ObjectTables;
use object::elf::{STB_GNU_UNIQUE, STT_SECTION};

use super::TextBuffer;
use super::outline::{Outline, Part, section_of};
use super::source::{self, Code};
use crate::build::Assembler;
use crate::error::{Result, fail, quoted};
use crate::object::{Home, ImageRelocation, ImageSection, ImageSymbol, SectionHeader, SymbolKind};
use crate::spelling::{spelling, string_literal};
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

/// Whether the text of an object has `section`: whether a program needs it to link and run.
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
    let has_pairs = outline
        .tables
        .relocations
        .iter()
        .any(|it| it.before.is_some());
    if has_pairs && parts.iter().any(|it| outline.section(it).has_own_order) {
        fail!("the order of this file's relocations pairs them, and source text cannot keep that");
    }
    let mut writer = FileWriter::new(machine, outline, is_object)?;
    preamble(outline, buffer)?;
    for (symbol, name) in image.symbols.iter().zip(&writer.names) {
        if let Some(name) = name.as_ref().filter(|_| is_object) {
            declare(
                outline.tables,
                symbol,
                &spelling(name.as_bytes()),
                writer.asm.type_sign(),
                buffer,
            )?;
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
    let attributes = outline.image.attributes(outline.tables);
    // With no attributes, the file was read with more features than an assembler starts with.
    let assumed = outline.tables.assume;
    if attributes.is_empty() && outline.image.machine.is_some() && !assumed.is_empty() {
        buffer.line(format_args!("\t.option arch, {assumed}"))?;
    }
    attributes
        .iter()
        .try_for_each(|it| buffer.line(format_args!("\t{it}")))
}

/// The `items`, which are sorted by address, that lie in the `size` bytes at `address`.
fn within<T>(items: &[T], address: u64, size: u64, key: fn(&T) -> u64) -> &[T] {
    let from = &items[items.partition_point(|it| key(it) < address)..];
    &from[..from.partition_point(|it| key(it) - address < size)]
}

/// Writes `size` zeros from `address` on, with the `labels` among them.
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

/// Writes the directives that give the symbol `name` all that `symbol` has but its place.
fn declare(
    tables: &ObjectTables,
    symbol: &ImageSymbol,
    name: &str,
    type_sign: char,
    buffer: &mut TextBuffer,
) -> Result<()> {
    let ImageSymbol { address, size, .. } = symbol;
    match symbol.home {
        _ if symbol.kind == SymbolKind::File as u8 => {
            return buffer.line(format_args!("\t.file {}", string_literal(symbol.name)));
        }
        Home::Common => buffer.line(format_args!("\t.comm {name}, {size}, {address}"))?,
        Home::Absolute => buffer.line(format_args!("\t.set {name}, {address:#x}"))?,
        Home::Undefined | Home::Section(_) => {}
    }
    let binding = ["", "globl", "weak"].get(usize::from(symbol.binding));
    let visibility = ["", "internal", "hidden", "protected"][usize::from(symbol.other & 3)];
    let flags = (tables.symbol_flags.iter())
        .filter(|it| symbol.other & it.bits == it.bits)
        .map(|it| it.name.text(tables.text));
    let directives = [*binding.unwrap_or(&"globl"), visibility]
        .into_iter()
        .chain(flags);
    for directive in directives.filter(|it| !it.is_empty()) {
        buffer.line(format_args!("\t.{directive} {name}"))?;
    }
    let kinds = [
        (1, "object"),
        (2, "function"),
        (6, "tls_object"),
        (10, "gnu_indirect_function"),
    ];
    if let Some((_, kind)) = kinds.iter().find(|it| it.0 == symbol.kind) {
        buffer.line(format_args!("\t.type {name}, {type_sign}{kind}"))?;
    }
    if symbol.binding == STB_GNU_UNIQUE.0 {
        buffer.line(format_args!("\t.type {name}, {type_sign}gnu_unique_object"))?;
    }
    // A function's size follows an edit.
    let size = match symbol.home {
        _ if *size == 0 => return Ok(()),
        Home::Section(_) => format!("{} - {name}", end_label(symbol)),
        _ => size.to_string(),
    };
    buffer.line(format_args!("\t.size {name}, {size}"))
}

fn label_at(section: usize, address: u64) -> String {
    format!(".L{section}_{address:x}")
}

fn end_label(symbol: &ImageSymbol) -> String {
    label_at(section_of(symbol), symbol.address.wrapping_add(symbol.size))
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
        let symbols = symbols.iter().enumerate().rev();
        for (index, symbol) in symbols.filter(|it| !outline.is_private(it.1)) {
            let mut name = String::from_utf8_lossy(symbol.name).into_owned();
            let is_spelt = || spelling(symbol.name).trim_matches('"').as_bytes() == symbol.name;
            if is_object && symbol.binding != 0 && !is_spelt() {
                let name = quoted(symbol.name);
                fail!("source text cannot spell the global name {name}");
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
                    writer.label(section, symbol.address.wrapping_add(symbol.size));
                }
            }
            writer.names[index] = Some(name);
        }
        for section in &outline.image.sections {
            if let Some(leader) = writer.leader(section) {
                writer.label(leader, 0);
            }
        }
        Ok(writer)
    }

    /// Has a private label written at `address` in `section`, and gives its name.
    fn label(&mut self, section: usize, address: u64) -> String {
        let labels = self.labels.entry(section).or_default();
        labels.push((address, label_at(section, address)));
        label_at(section, address)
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
        let labels = self.labels.get(&part.section).map_or(&[][..], |it| it);
        let labels = within(labels, address, reach, |it| it.0);
        if section.header.is_zeros() {
            return zeros(labels, address, size, buffer);
        }
        let code = Code {
            section,
            range: part.range.clone(),
            prefix,
            labels,
            relocations,
        };
        source::write(machine, &code, self.outline.runs(part), buffer)
    }

    /// The address of each relocation in `part`, and the last two arguments of its `.reloc`.
    fn relocations(&mut self, part: &Part) -> Vec<(u64, String)> {
        let (outline, section) = (self.outline, self.outline.section(part));
        let address = section.address.wrapping_add(part.range.start as u64);
        let size = part.range.len() as u64;
        let own = within(&section.relocations, address, size, |it| it.address).iter();
        let spell = |it: &ImageRelocation| {
            let name = outline.relocation_name(it.kind);
            (it.address, format!("{name}, {}", self.referent(it)))
        };
        own.filter(|_| outline.image.relocatable)
            .map(spell)
            .collect()
    }

    /// The symbol and the addend of `relocation`, as an expression.
    fn referent(&mut self, relocation: &ImageRelocation) -> String {
        let (image, mut addend) = (self.outline.image, relocation.addend);
        let Some(symbol) = image.symbols.get(relocation.symbol) else {
            return addend.to_string();
        };
        let name = match (&self.names[relocation.symbol], symbol.home) {
            (Some(name), _) => spelling(name.as_bytes()),
            (None, Home::Section(section)) if self.is_object => {
                // A label at the very place that a section's symbol points to follows an edit.
                let size = image.sections.get(section).map_or(0, |it| it.size);
                let is_inside = u64::try_from(addend).is_ok_and(|addend| addend <= size);
                match symbol.kind == STT_SECTION.0 && is_inside {
                    true => self.label(section, std::mem::take(&mut addend) as u64),
                    false => self.label(section, symbol.address),
                }
            }
            _ if symbol.name.is_empty() => return addend.to_string(),
            _ => spelling(symbol.name),
        };
        match addend {
            0 => name,
            _ => format!("{name}{addend:+}"),
        }
    }

    /// Writes the `.section` that starts `section`. `unique` is a number that tells it from an
    /// earlier one of the same name and group.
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
