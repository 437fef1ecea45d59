//! The listing as a JSON array, with one object on each line.

use std::borrow::Cow;
use std::mem::take;

use serde::Serialize;

use super::TextBuffer;
use super::decoder::Decoder;
use super::lines::{Chunk, Cursor, jobs};
use super::outline::{Outline, Part};
use crate::error::{Error, Result};
use crate::hex;
use crate::target::Machine;

#[derive(Serialize)]
struct Row<'a> {
    address: u64,
    bytes: Cow<'a, str>,
    forms: &'a [&'a str],
    hidden: Cow<'a, str>,
    relocations: Vec<Relocation<'a>>,
    section: &'a str,
    symbols: Vec<Cow<'a, str>>,
    target: Option<u64>,
    text: Cow<'a, str>,
}

#[derive(Serialize)]
struct Relocation<'a> {
    addend: i64,
    address: u64,
    symbol: Option<Cow<'a, str>>,
    r#type: Cow<'a, str>,
}

pub(super) fn write(
    machine: Machine,
    outline: &Outline,
    parts: &[Part],
    buffer: &mut TextBuffer,
) -> Result<()> {
    buffer.text.push(b'[');
    let write_job = |decoder: &mut _, job: &Vec<Chunk>, buffer: &mut TextBuffer| {
        job.iter()
            .try_for_each(|it| rows(outline, it, decoder, buffer))
    };
    let jobs = jobs(machine, outline, parts);
    buffer.write_jobs(&jobs, || Decoder::new(machine), write_job)?;
    buffer.line(format_args!("\n]"))
}

fn rows(
    outline: &Outline,
    chunk: &Chunk,
    decoder: &mut Decoder,
    buffer: &mut TextBuffer,
) -> Result<()> {
    let (image, run, info) = (outline.image, &chunk.run, decoder.isa().info());
    let section = &image.sections[chunk.section];
    let (mut cursor, lossy) = (Cursor::new(section, chunk), String::from_utf8_lossy);
    let section_name = String::from_utf8_lossy(&section.header.name);
    let (mut names, mut is_first) = (run.names, chunk.starts_part == Some(0));
    let (mut texts, mut forms) = ([const { Vec::new() }; 3], Vec::new());

    decoder.set_cpu(run.cpu);
    while cursor.has_more() {
        decoder.decode(cursor.bytes, cursor.address, run.is_data);
        for index in 0..decoder.lines() {
            let Some(line) = cursor.line(decoder.line_size) else {
                continue;
            };
            texts.iter_mut().for_each(Vec::clear);
            hex::write(line.bytes, &mut texts[0]);
            let target = decoder.print(index, line.bytes, &mut texts[1]);
            decoder.print_hidden(index, &mut texts[2]);
            let [bytes, text, hidden] = texts
                .each_ref()
                .map(|it| String::from_utf8_lossy(it.trim_ascii()));
            forms.clear();
            forms.extend(
                decoder
                    .insts(index)
                    .iter()
                    .map(|it| info.form_name(it.form)),
            );
            let relocations = line.relocations.iter().map(|relocation| Relocation {
                addend: relocation.addend,
                address: relocation.address,
                symbol: image
                    .symbols
                    .get(relocation.symbol)
                    .map(|it| lossy(it.name)),
                r#type: outline.relocation_name(relocation.kind),
            });
            let symbols = take(&mut names).iter().map(|it| lossy(it.name));
            let row = Row {
                address: decoder.isa().forms().cell.count(line.address),
                bytes,
                forms: &forms,
                hidden,
                relocations: relocations.collect(),
                section: &section_name,
                symbols: symbols.collect(),
                target,
                text,
            };
            buffer.text.extend((!take(&mut is_first)).then_some(b','));
            buffer.end_line()?;
            serde_json::to_writer(&mut buffer.text, &row).map_err(Error::new)?;
        }
    }
    Ok(())
}
