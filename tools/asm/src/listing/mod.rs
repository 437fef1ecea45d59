//! Disassembly of whole files: a listing as text or as JSON, or source text.

mod buffer;
mod decoder;
mod file;
mod json;
mod lines;
mod mapping;
mod outline;
mod selection;
mod source;
mod text;

use std::borrow::Cow;
use std::io;

use isagen_runtime::Cpu;

use self::buffer::TextBuffer;

use crate::error::Result;
use crate::object::{Image, SymbolKind};
use crate::target::Machine;

/// What a disassembly is written as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// A line for each encoded instruction: address, bytes and the vendor's text.
    #[default]
    Listing,
    /// An array with an object for each such line.
    Json,
    /// Text that assembles to the same bytes.
    Source,
}

/// The part of a file to disassemble. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Only the function with this name.
    pub symbol: Option<String>,
    /// Nothing below this address. Source text starts with the whole packet that holds it.
    pub start: Option<u64>,
    /// No instruction that starts at this address or above.
    pub stop: Option<u64>,
}

/// Disassembles the code in `image`, on several threads if there is much of it. Code after a
/// mapping symbol that names a CPU is read for that CPU.
pub fn write<'t>(
    machine: impl Into<Machine<'t>>,
    image: &Image,
    selection: &Selection,
    format: Format,
    out: &mut dyn io::Write,
) -> Result<()> {
    write_with(machine, &|named| named, image, selection, format, out)
}

/// Does what [`write()`] does, but lets `choose` change or replace each CPU that a mapping symbol
/// names, so that a user's options have the last word.
pub fn write_with<'t>(
    machine: impl Into<Machine<'t>>,
    choose: &dyn Fn(Cpu) -> Cpu,
    image: &Image,
    selection: &Selection,
    format: Format,
    out: &mut dyn io::Write,
) -> Result<()> {
    let (machine, mut buffer) = (machine.into(), TextBuffer::new(Some(out)));
    let tables = machine.isa.target().object_tables();
    // From here on addresses count bytes, until they are printed.
    let offset = |address: u64| machine.isa.forms().cell.size(address);
    let mut image = Cow::Borrowed(image);
    if offset(1) != 1 {
        for section in &mut image.to_mut().sections {
            section.address = offset(section.address);
        }
    }
    if tables.function_bit {
        let symbols = image.to_mut().symbols.iter_mut();
        for function in symbols.filter(|it| it.kind == SymbolKind::Function as u8) {
            function.address &= !1;
        }
    }
    let image = &*image;
    let selection = &Selection {
        start: selection.start.map(offset),
        stop: selection.stop.map(offset),
        ..selection.clone()
    };
    let stubs = image
        .stub_symbols(tables.plt_entry.into(), tables.plt_header)
        .unwrap_or_default();
    let mapping = mapping::Mapping::new(image, machine.isa, choose);
    let outline = outline::Outline::new(image, &stubs, tables, mapping);
    let parts = selection.parts(machine, &outline)?;
    let is_whole = *selection == Selection::default();
    match format {
        Format::Listing => text::write(machine, &outline, &parts, &mut buffer)?,
        Format::Json => json::write(machine, &outline, &parts, &mut buffer)?,
        Format::Source => file::write(machine, &outline, &parts, is_whole, &mut buffer)?,
    }
    buffer.flush()
}
