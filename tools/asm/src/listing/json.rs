//! The listing as a JSON array, with one object on each line.

use serde_json::{Value, json};

use super::Page;
use super::decoder::Decoder;
use super::outline::{Outline, Part, take_below};
use crate::error::{Error, Result};
use crate::hex;
use crate::target::Machine;

fn text(print: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut bytes = Vec::new();
    print(&mut bytes);
    String::from_utf8_lossy(bytes.trim_ascii()).into_owned()
}

pub(super) fn write(
    machine: Machine,
    outline: &Outline,
    parts: &[Part],
    page: &mut Page,
) -> Result<()> {
    let (mut decoder, mut is_first) = (Decoder::new(machine), true);
    page.text.push(b'[');
    for part in parts {
        let section = outline.section(part);
        let mut relocations = &section.relocations[..];
        take_below(
            &mut relocations,
            section.address.wrapping_add(part.range.start as u64),
        );
        for run in outline.runs(part) {
            let (mut offset, mut names) = (run.range.start, run.names);
            while offset < run.range.end {
                let (rest, mut address) = (
                    &section.bytes[offset..run.limit],
                    section.address.wrapping_add(offset as u64),
                );
                decoder.decode(rest, address, run.is_data);
                offset += decoder.size;
                for (line, bytes) in rest[..decoder.size].chunks(decoder.line_size).enumerate() {
                    let (mut target, end) = (None, address.wrapping_add(bytes.len() as u64));
                    let relocations = take_below(&mut relocations, end).iter().map(|relocation| {
                        let symbol = outline.image.symbols.get(relocation.symbol);
                        json!({
                            "address": relocation.address,
                            "type": outline.relocation_name(relocation.kind),
                            "symbol": symbol.map(|symbol| String::from_utf8_lossy(symbol.name)),
                            "addend": relocation.addend,
                        })
                    });
                    let symbols = std::mem::take(&mut names)
                        .iter()
                        .map(|it| String::from_utf8_lossy(it.name));
                    let forms = decoder
                        .insts(line)
                        .iter()
                        .map(|it| machine.isa.info().form_name(it.form));
                    let object = json!({
                        "section": String::from_utf8_lossy(&section.header.name),
                        "address": address,
                        "bytes": text(|out| hex::write(bytes, out)),
                        "text": text(|out| target = decoder.print(line, bytes, out)),
                        "hidden": text(|out| decoder.print_hidden(line, out)),
                        "forms": Value::from_iter(forms),
                        "target": target,
                        "symbols": Value::from_iter(symbols),
                        "relocations": Value::from_iter(relocations),
                    });
                    page.text
                        .extend((!std::mem::take(&mut is_first)).then_some(b','));
                    page.end_line()?;
                    serde_json::to_writer(&mut page.text, &object).map_err(Error::new)?;
                    address = end;
                }
            }
        }
    }
    page.line(format_args!("\n]"))
}
