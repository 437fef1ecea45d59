//! Finds the code that a [`Selection`] asks for.

use std::ops::Range;

use super::Selection;
use super::decoder::{Decoder, Found};
use super::outline::{Outline, Part};
use crate::error::{Result, fail, quoted};
use crate::object::ImageSection;
use crate::target::Machine;

/// The offset in `section` that is nearest to `address`.
fn offset(section: &ImageSection, address: u64) -> usize {
    let offset = address.saturating_sub(section.address);
    offset.min(section.bytes.len() as u64) as usize
}

impl Selection {
    pub(super) fn parts(&self, machine: Machine, outline: &Outline) -> Result<Vec<Part>> {
        let (mut parts, mut is_found) = (Vec::new(), false);
        let sections = outline.image.sections.iter().enumerate();
        for (index, section) in sections.filter(|it| it.1.header.is_code()) {
            for whole in self.extents(outline, index) {
                is_found = true;
                let start = self.start.map_or(0, |it| offset(section, it));
                let stop = self.stop.map_or(usize::MAX, |it| offset(section, it));
                let mut part = Part::new(index, start.max(whole.start)..stop.min(whole.end));
                if part.range.is_empty() {
                    continue;
                }
                if start > whole.start && machine.isa.target().packet_tables().exist() {
                    start_at_packet(machine, outline, whole.start, &mut part);
                }
                parts.push(part);
            }
        }
        match &self.symbol {
            Some(name) if !is_found => fail!("no code has the name {}", quoted(name.as_bytes())),
            _ if parts.is_empty() && self.start.or(self.stop).is_some() => {
                fail!("no code lies between those addresses")
            }
            _ => Ok(parts),
        }
    }

    /// The offsets of each function with the selected name in the section `index`, or of all of it.
    fn extents(&self, outline: &Outline, index: usize) -> Vec<Range<usize>> {
        let (section, names) = (&outline.image.sections[index], outline.names_in(index));
        let Some(name) = &self.symbol else {
            return std::iter::once(0..section.bytes.len()).collect();
        };
        let named = names.iter().filter(|it| it.name == name.as_bytes());
        let extents = named.map(|symbol| {
            let next = names.get(names.partition_point(|it| it.address <= symbol.address));
            let end = match symbol.size {
                0 => next.map_or(u64::MAX, |next| next.address),
                size => symbol.address.saturating_add(size),
            };
            offset(section, symbol.address)..offset(section, end)
        });
        extents.collect()
    }
}

/// Moves the start of `part` back to that of its packet, in the listing that starts at the offset
/// `first`. A word can mean something else without the words before it.
fn start_at_packet(machine: Machine, outline: &Outline, first: usize, part: &mut Part) {
    let (section, wanted) = (outline.section(part), part.range.start);
    let last = outline
        .runs(&Part::new(part.section, first..wanted + 1))
        .last();
    let Some(run) = last.filter(|run| !run.is_data) else {
        return;
    };
    let (mut decoder, mut start) = (Decoder::new(machine), run.range.start);
    decoder.set_cpu(run.cpu);
    loop {
        let address = section.address.wrapping_add(start as u64);
        decoder.decode(&section.bytes[start..run.limit], address, false);
        if start + decoder.size > wanted {
            break;
        }
        start += decoder.size;
    }
    // An address within a word asks to read the bytes in another way, so it stands.
    if decoder.found == Found::Packet && (wanted - start).is_multiple_of(decoder.line_size) {
        (part.range.start, part.early_words) = (start, (wanted - start) / decoder.line_size);
    }
}
