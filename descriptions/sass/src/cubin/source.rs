//! Prints a cubin as the text that `builder` reads.

use std::io::{self, Write};

use isagen_asm::{Error, Result, string_literal};
use isagen_runtime::sink::{Sink, Special};
use isagen_runtime::{Context, Inst, Isa, Style, Target, Value as Operand};

use super::file::{COMPAT, Cubin, INFO, NOBITS, STRTAB, SYMTAB, Section};
use super::offsets::{self, Notes};
use super::records::{self, Record, Value};
use super::{architecture, decode, number};
use crate::WORD;

pub fn write_source(target: &dyn Target, file: &[u8], out: &mut dyn Write) -> Result<()> {
    crate::check_roles(target).map_err(Error::new)?;
    let cubin = Cubin::read(file)?;
    let cpu = architecture::cpu_name(&cubin);
    let isa = Isa::new(target, &cpu).map_err(Error::new)?;
    let (cubin, out) = (&cubin, io::BufWriter::with_capacity(1 << 16, out));
    let notes = offsets::find(&isa, cubin);
    (Printer { isa, cubin, out }.file(&cpu, &notes)).map_err(Error::new)
}

struct Printer<'a, W> {
    isa: Isa<'a>,
    cubin: &'a Cubin<'a>,
    out: W,
}

/// One instruction's text, with an expression for its symbolic operand.
struct Line<'a>(&'a mut Vec<u8>, &'a str);

impl Sink for Line<'_> {
    fn put(&mut self, text: &[u8]) {
        self.0.put(text);
    }

    fn put_prefix(&mut self, text: &[u8], len: usize) {
        self.0.put_prefix(text, len);
    }

    fn special(&mut self, operand: Special) -> bool {
        let is_symbol = matches!(operand, Special::Symbol { .. });
        self.0.put(if is_symbol { self.1.as_bytes() } else { b"" });
        is_symbol
    }
}

/// The number of `width` bytes at `at`, or the expression that stands for it.
fn field(data: &[u8], notes: &Notes, at: usize, width: usize) -> String {
    match notes.fields.get(&at) {
        Some((_, expression)) => expression.clone(),
        None => format!("{:#x}", number(data, at, width).unwrap_or(0)),
    }
}

impl<W: Write> Printer<'_, W> {
    fn file(&mut self, cpu: &str, notes: &[Notes]) -> io::Result<()> {
        let (header, out) = (self.cubin.header, &mut self.out);
        let (kind, abi, flags, names) = (header.kind, header.abi, header.flags, header.names);
        let versions = format!("{}, {}", header.abi_version, header.version);
        writeln!(out, ".target {cpu}")?;
        writeln!(
            out,
            ".cubin {kind}, {abi:#x}, {versions}, {flags:#x}, {names}"
        )?;
        for segment in &self.cubin.segments {
            write!(out, ".segment {}, {}", segment.kind, segment.flags)?;
            match segment.sections {
                Some((first, last)) => writeln!(out, ", {first}, {last}")?,
                None => writeln!(out)?,
            }
        }
        for (index, part) in self.cubin.sections.iter().enumerate().skip(1) {
            let (out, name, Section { kind, flags, .. }) =
                (&mut self.out, string_literal(&part.name), part);
            write!(out, "\n.part {index}, {name}, {kind:#x}, {flags:#x}, ")?;
            write!(out, "{}, {:#x}, {}, ", part.link, part.info, part.align)?;
            match part.same_as {
                Some(first) => writeln!(out, "{}, {first}", part.entry_size)?,
                None => writeln!(out, "{}", part.entry_size)?,
            }
            self.contents(index, part, &notes[index])?;
        }
        self.out.flush()
    }

    fn contents(&mut self, index: usize, section: &Section, notes: &Notes) -> io::Result<()> {
        let (data, sections) = (&section.data[..], &self.cubin.sections);
        let is_linked = || sections.iter().any(|other| other.link as usize == index);

        match section.kind {
            _ if section.is_code() => self.code(index, section, notes),
            _ if index == usize::from(self.cubin.header.names) && !is_linked() => Ok(()),
            NOBITS => writeln!(self.out, "\t.zero {:#x}", section.zeros),
            STRTAB if data.ends_with(&[0]) => data[..data.len() - 1]
                .split(|&byte| byte == 0)
                .try_for_each(|text| writeln!(self.out, "\t.asciz {}", string_literal(text))),
            SYMTAB if data.len() % 24 == 0 => self.symbols(section, notes),
            INFO | COMPAT => match records::parse(data) {
                Some(records) => self.records(section, &records, notes),
                None => self.data(data, notes),
            },
            _ => self.data(data, notes),
        }
    }

    fn code(&mut self, index: usize, section: &Section, notes: &Notes) -> io::Result<()> {
        let (code, mut text) = (&section.data[..], Vec::new());
        let (words, rest) = code.as_chunks::<WORD>();
        let mut labels = notes.labels.iter().peekable();
        for (word, offset) in words.iter().zip((0u64..).step_by(WORD)) {
            text.clear();
            if labels.next_if(|&&label| label == offset).is_some() {
                write!(text, ".L{index}_{offset:x}:")?;
            }
            text.push(b'\t');
            // A group of registers that is out of line decodes, but has no spelling.
            let encodes = |inst: &Inst| self.isa.encode(inst, &Context::at(offset)).is_ok();
            if let Some(mut inst) = decode(&self.isa, code, offset as usize).filter(encodes) {
                let spelt = notes.operands.get(&offset);
                spelt.inspect(|(operand, _)| inst.set(*operand, Operand::Symbol(0)));
                let mut line = Line(&mut text, spelt.map_or("", |(_, expression)| expression));
                self.isa.print(&inst, offset, Style::Source, &mut line);
            } else {
                write!(text, ".inst {:#034x}", u128::from_le_bytes(*word))?;
            }
            text.push(b'\n');
            self.out.write_all(&text)?;
        }
        self.data(rest, &Notes::default())?;
        if section.align > WORD as u64 && (code.len() as u64).is_multiple_of(section.align) {
            writeln!(self.out, "\t.balign {}", section.align)?;
        }
        if let Some(why) = &notes.fixed {
            let why = string_literal(why.as_bytes());
            writeln!(self.out, "\t.fixed {why}, {:#x}", code.len())?;
            for row in notes.labels.iter().collect::<Vec<_>>().chunks(12) {
                let row: Vec<String> = row.iter().map(|label| format!("{label:#x}")).collect();
                writeln!(self.out, "\t.stays {}", row.join(", "))?;
            }
        }
        Ok(())
    }

    fn symbols(&mut self, table: &Section, notes: &Notes) -> io::Result<()> {
        let names = self.cubin.sections.get(table.link as usize);
        let names = names.map_or(&[][..], |it| &it.data);
        for (index, symbol) in table.symbols().enumerate() {
            let [value, size] = [8, 16].map(|at| field(&table.data, notes, 24 * index + at, 8));
            let name = names.get(symbol.name as usize..).unwrap_or_default();
            let name = string_literal(name.split(|&byte| byte == 0).next().unwrap_or_default());
            let (at, info, other, home) = (symbol.name, symbol.info, symbol.other, symbol.section);
            write!(self.out, "\t.symbol {at:#x}, {info:#x}, {other:#x}, ")?;
            writeln!(self.out, "{home}, {value}, {size}\t// {index:#x} {name}")?;
        }
        Ok(())
    }

    fn records(&mut self, section: &Section, records: &[Record], notes: &Notes) -> io::Result<()> {
        let mut at = 0;
        for Record(attribute, value) in records {
            at += 4;
            let name = records::name(*attribute).filter(|_| section.kind == INFO);
            let name = name.map_or_else(|| format!("{attribute:#x}"), str::to_owned);
            match value {
                Value::Flag => write!(self.out, "\t.nvinfo0 {name}")?,
                Value::Byte(value) => write!(self.out, "\t.nvinfo8 {name}, {value:#x}")?,
                Value::Half(value) => write!(self.out, "\t.nvinfo16 {name}, {value:#x}")?,
                Value::Words(words) => {
                    write!(self.out, "\t.nvinfo {name}")?;
                    let is_automatic = notes.automatic.contains(&at);
                    for at in (at..)
                        .step_by(4)
                        .take(words.len())
                        .filter(|_| !is_automatic)
                    {
                        write!(self.out, ", {}", field(&section.data, notes, at, 4))?;
                    }
                    at += 4 * words.len();
                }
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn data(&mut self, data: &[u8], notes: &Notes) -> io::Result<()> {
        let mut at = 0;
        while at < data.len() {
            let next = notes.fields.range(at..).next();
            let plain = &data[at..next.map_or(data.len(), |(&next, _)| next)];
            let zeros = plain.iter().take_while(|&&byte| byte == 0).count();
            at += if let Some((_, (width, expression))) = next.filter(|_| plain.is_empty()) {
                writeln!(self.out, "\t.{width}byte {expression}")?;
                *width
            } else if zeros >= 32 {
                writeln!(self.out, "\t.zero {:#x}", zeros / 4 * 4)?;
                zeros / 4 * 4
            } else {
                let (width, directive) = if plain.len() >= 4 {
                    (4, "4byte")
                } else {
                    (1, "byte")
                };
                let row: Vec<String> = (plain.chunks_exact(width).take(8))
                    .map(|bytes| format!("{:#x}", number(bytes, 0, width).unwrap_or(0)))
                    .collect();
                writeln!(self.out, "\t.{directive} {}", row.join(", "))?;
                width * row.len()
            };
        }
        Ok(())
    }
}
