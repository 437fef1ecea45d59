//! The listing: `ADDRESS:<tab>BYTES<tab>TEXT`, with headings and relocations on lines of their own.

use isagen_runtime::Sink;
use isagen_runtime::print::Then;

use super::Page;
use super::decoder::Decoder;
use super::outline::{Outline, Part, print_name, take_below};
use crate::error::Result;
use crate::hex;
use crate::target::Machine;

pub(super) fn write(
    machine: Machine,
    outline: &Outline,
    parts: &[Part],
    page: &mut Page,
) -> Result<()> {
    let mut decoder = Decoder::new(machine);
    let has_hidden = machine
        .isa
        .target()
        .print_tables()
        .pieces
        .iter()
        .any(|it| it.then == Then::Hidden && it.count != 0);
    for (count, part) in parts.iter().enumerate() {
        let section = outline.section(part);
        if outline.image.machine.is_some() {
            page.text.put(if count == 0 {
                b"Section "
            } else {
                b"\nSection "
            });
            print_name(&section.header.name, 0, &mut page.text);
            page.end_line()?;
        }
        let mut relocations = &section.relocations[..];
        take_below(
            &mut relocations,
            section.address.wrapping_add(part.range.start as u64),
        );
        for run in outline.runs(part) {
            for (count, symbol) in run.names.iter().enumerate() {
                page.text.put(if count == 0 { b"\n<" } else { b"<" });
                print_name(symbol.name, 0, &mut page.text);
                page.text.put(b">");
                page.end_line()?;
            }
            let mut offset = run.range.start;
            while offset < run.range.end {
                let (rest, mut address) = (
                    &section.bytes[offset..run.limit],
                    section.address.wrapping_add(offset as u64),
                );
                decoder.decode(rest, address, run.is_data);
                offset += decoder.size;
                for (line, bytes) in rest[..decoder.size].chunks(decoder.line_size).enumerate() {
                    let text = &mut page.text;
                    text.put_hex(address, 1);
                    text.put(b":\t");
                    hex::write(bytes, text);
                    text.push(b'\t');
                    let target = decoder.print(line, bytes, text);
                    address = address.wrapping_add(bytes.len() as u64);
                    let own = take_below(&mut relocations, address);
                    // Until it is linked, a relocated branch points nowhere in particular.
                    if let Some(target) =
                        target.filter(|_| own.is_empty() || !outline.image.relocatable)
                        && let Some(symbol) = outline.name_of(target, part.section)
                    {
                        text.put(b" <");
                        print_name(
                            symbol.name,
                            target.wrapping_sub(symbol.address) as i64,
                            text,
                        );
                        text.push(b'>');
                    }
                    if has_hidden {
                        text.push(b'\t');
                        decoder.print_hidden(line, text);
                    }
                    for relocation in own {
                        text.put(b"\n\t\t\t");
                        text.put(outline.relocation_name(relocation.kind).as_bytes());
                        text.push(b' ');
                        outline.print_referent(relocation, text);
                    }
                    page.end_line()?;
                }
            }
        }
    }
    Ok(())
}
