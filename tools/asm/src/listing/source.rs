//! Code as source text that assembles to the same bytes.
//!
//! Each instruction's text is assembled again as it is written, and a word whose text gives other
//! bytes becomes `.inst`. So the promise rests on a check, not on the description being flawless.

use std::io::Write;
use std::ops::Range;

use isagen_runtime::sink::Special;
use isagen_runtime::tables::form::Cell;
use isagen_runtime::{Cpu, Isa, Sink, Style};

use super::TextBuffer;
use super::buffer::JOB;
use super::decoder::{Decoder, Found, OperandSink};
use super::outline::Run;
use crate::build::{Assembler, Layout, read_word};
use crate::error::{Errors, Location, Result};
use crate::hex;
use crate::object::ImageSection;
use crate::source::{NoHooks, Reader, Sources};
use crate::spelling::spelling;
use crate::target::{IsaExt, Machine};

/// Some bytes of a section, with their labels and relocations in order of address.
pub(super) struct Code<'a> {
    pub section: &'a ImageSection<'a>,
    /// The offsets of the bytes in `section`.
    pub range: Range<usize>,
    /// What the labels that are made for branch targets have after `.L`, to tell sections apart.
    pub prefix: &'a str,
    /// The labels to define. A branch uses one that starts with `.L`.
    pub labels: &'a [(u64, String)],
    /// The address of each relocation, and its name and value for `.reloc`.
    pub relocations: &'a [(u64, String)],
}

impl Code<'_> {
    fn address(&self, offset: usize) -> u64 {
        self.section.address.wrapping_add(offset as u64)
    }
}

/// Writes `code`, which `runs` cover. `.exact` has to be in force where the text is assembled.
pub(super) fn write<'a>(
    machine: Machine,
    code: &Code,
    runs: impl Iterator<Item = Run<'a>>,
    buffer: &mut TextBuffer,
) -> Result<()> {
    let (targets, jobs) = survey(code, runs, &mut Decoder::new(machine));
    let local_labels = Vec::from_iter(code.labels.iter().filter(|it| it.1.starts_with(".L")));
    let write_job = |(): &mut (), job: &Job, buffer: &mut TextBuffer| {
        let (mut asm, mut sources) = (Assembler::at(machine, 0), Sources::default());
        let mut hooks = NoHooks;
        asm.set_exact(true);
        let mut writer = SourceWriter {
            code,
            labels: code.labels,
            relocations: code.relocations,
            file_isa: machine.isa,
            targets: &targets,
            local_labels: &local_labels,
            decoder: Decoder::new(machine),
            checker: Reader::new(&mut asm, &mut sources, &mut hooks),
            text: Vec::new(),
        };
        writer.job(job, buffer)
    };
    buffer.write_jobs(&jobs, || (), write_job)
}

/// Some of the code, which one thread writes.
#[derive(Default)]
struct Job<'a> {
    /// The offset at which the job before this one ends, and the CPU that is in force there.
    after: Option<(usize, &'a Cpu)>,
    /// Runs, or pieces of long ones.
    runs: Vec<Run<'a>>,
    is_last: bool,
}

/// The branch targets at which an instruction or a packet starts, in order, and the jobs.
fn survey<'a>(
    code: &Code,
    runs: impl Iterator<Item = Run<'a>>,
    decoder: &mut Decoder,
) -> (Vec<u64>, Vec<Job<'a>>) {
    let Range { start, end } = code.range;
    // A bit for each offset from `start` on at which a label can stand.
    let (mut targets, mut starts) = (Vec::new(), vec![0u8; (end - start) / 8 + 1]);
    let mut mark = |offset: usize| starts[(offset - start) / 8] |= 1 << ((offset - start) % 8);
    mark(end);
    let (mut jobs, mut job) = (Vec::new(), Job::default());
    for run in runs {
        let (mut first, mut offset, limit) = (run.range.start, run.range.start, run.range.end);
        let piece = |range| Run {
            range,
            limit,
            ..run
        };
        decoder.set_cpu(run.cpu);
        while offset < limit && !run.is_data {
            if offset - job.after.map_or(start, |it| it.0) >= JOB && offset > first {
                job.runs.push(piece(first..offset));
                jobs.push(std::mem::take(&mut job));
                (job.after, first) = (Some((offset, run.cpu)), offset);
            }
            let bytes = &code.section.bytes[offset..limit];
            decoder.decode(bytes, code.address(offset), false);
            for inst in (0..decoder.lines()).flat_map(|line| decoder.insts(line)) {
                let relocation = || {
                    code.relocations
                        .binary_search_by_key(&inst.address(), |it| it.0)
                };
                let target = decoder.isa().bind(*inst).target();
                let target = target.map(|it| decoder.isa().cell().size(it));
                targets.extend(target.filter(|_| relocation().is_err()));
            }
            mark(offset);
            offset += decoder.size;
        }
        job.runs.push(piece(first..limit));
    }
    job.is_last = true;
    jobs.push(job);
    targets.sort_unstable();
    targets.dedup();
    targets.retain(|target| {
        let offset = target.wrapping_sub(code.address(start));
        offset <= (end - start) as u64 && starts[offset as usize / 8] >> (offset % 8) & 1 == 1
    });
    (targets, jobs)
}

/// Writes the lines of one job.
struct SourceWriter<'a, 't> {
    code: &'a Code<'a>,
    /// The labels and the relocations of `code` that are still to be written.
    labels: &'a [(u64, String)],
    relocations: &'a [(u64, String)],
    /// The CPU that the text starts and ends with.
    file_isa: Isa<'t>,
    /// The branch targets that get a label, in order.
    targets: &'a [u64],
    /// The labels of `code` that a branch can use.
    local_labels: &'a [&'a (u64, String)],
    decoder: Decoder<'t>,
    /// Assembles each instruction's `text` again.
    checker: Reader<'a, 't>,
    text: Vec<u8>,
}

/// Takes the items at the `size` addresses from `address` on, and any before, off the front.
fn take<'a>(items: &mut &'a [(u64, String)], address: u64, size: usize) -> &'a [(u64, String)] {
    let is_due = |item: &&(u64, _)| item.0.saturating_sub(address) < size as u64;
    let count = items.iter().take_while(is_due).count();
    items.split_off(..count).unwrap_or_default()
}

impl SourceWriter<'_, '_> {
    fn job(&mut self, job: &Job, buffer: &mut TextBuffer) -> Result<()> {
        let (code, file_cpu) = (self.code, *self.file_isa.cpu());
        if let Some((offset, cpu)) = job.after {
            for items in [&mut self.labels, &mut self.relocations] {
                *items = &items[items.partition_point(|it| it.0 <= code.address(offset - 1))..];
            }
            self.set_cpu(cpu);
        }
        for run in &job.runs {
            if !run.is_data {
                self.switch_cpu(run.cpu, buffer)?;
            }
            let mut offset = run.range.start;
            while offset < run.range.end {
                let bytes = &code.section.bytes[offset..run.limit];
                offset += match run.is_data {
                    true => self.data(bytes, code.address(offset), buffer)?,
                    false => self.code(bytes, code.address(offset), buffer)?,
                };
            }
        }
        if job.is_last {
            self.switch_cpu(&file_cpu, buffer)?;
            self.annotate(code.address(code.range.end), 1, buffer)?;
        }
        Ok(())
    }

    fn set_cpu(&mut self, cpu: &Cpu) {
        self.decoder.set_cpu(cpu);
        self.checker.asm.set_cpu(*cpu);
    }

    /// Writes the directives that make `cpu` the assembler's.
    fn switch_cpu(&mut self, cpu: &Cpu, buffer: &mut TextBuffer) -> Result<()> {
        let (file, features) = (*self.file_isa.cpu(), self.file_isa.features());
        let before = *self.decoder.isa().cpu();
        if *cpu == before {
            return Ok(());
        }
        if before != file {
            buffer.line(format_args!("\t.option pop"))?;
        }
        if *cpu != file {
            let only_in = |sign: char, has: &Cpu, lacks: &Cpu| {
                let only = Cpu::unconditional(has.features() & !lacks.features());
                features
                    .enabled(&only)
                    .map(move |name| format!(", {sign}{name}"))
            };
            let changes =
                String::from_iter(only_in('-', &file, cpu).chain(only_in('+', cpu, &file)));
            buffer.line(format_args!("\t.option push\n\t.option arch{changes}"))?;
        }
        self.set_cpu(cpu);
        Ok(())
    }

    fn is_target(&self, address: u64) -> bool {
        self.targets.binary_search(&address).is_ok()
    }

    /// The file's own label at `address` that a branch can use.
    fn given_label(&self, address: u64) -> Option<&str> {
        let at = self.local_labels.partition_point(|it| it.0 < address);
        let first = self.local_labels.get(at).filter(|it| it.0 == address);
        first.map(|it| &*it.1)
    }

    fn label(&self, address: u64) -> String {
        match self.given_label(address) {
            Some(name) => spelling(name.as_bytes()),
            None => format!(
                ".L{}{:x}",
                self.code.prefix,
                self.file_isa.cell().count(address)
            ),
        }
    }

    /// Writes the labels and relocations of `size` bytes at `address`.
    fn annotate(&mut self, address: u64, size: usize, buffer: &mut TextBuffer) -> Result<()> {
        for (at, name) in take(&mut self.labels, address, size) {
            match (spelling(name.as_bytes()), at.wrapping_sub(address) as i64) {
                (name, 0) => buffer.line(format_args!("{name}:"))?,
                (name, offset) => buffer.line(format_args!("\t.set {name}, .{offset:+}"))?,
            }
        }
        if self.is_target(address) && self.given_label(address).is_none() {
            buffer.line(format_args!("{}:", self.label(address)))?;
        }
        for (at, text) in take(&mut self.relocations, address, size) {
            match at.wrapping_sub(address) {
                0 => buffer.line(format_args!("\t.reloc ., {text}"))?,
                offset => buffer.line(format_args!("\t.reloc .+{offset}, {text}"))?,
            }
        }
        Ok(())
    }

    /// Writes a line of data, and gives its size.
    fn data(&mut self, bytes: &[u8], address: u64, buffer: &mut TextBuffer) -> Result<usize> {
        self.annotate(address, 1, buffer)?;
        let next = [self.labels, self.relocations]
            .into_iter()
            .filter_map(<[_]>::first);
        let room = next.map(|it| it.0 - address).min().unwrap_or(u64::MAX);
        let bytes = &bytes[..room.min(bytes.len() as u64) as usize];
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        if zeros >= 16 {
            return buffer.line(format_args!("\t.zero {zeros}")).map(|()| zeros);
        }
        let bytes = &bytes[..bytes.len().min(16)];
        write_bytes(bytes, &mut buffer.text);
        buffer.end_line().map(|()| bytes.len())
    }

    /// Writes an instruction or a packet, and gives its size.
    fn code(&mut self, bytes: &[u8], address: u64, buffer: &mut TextBuffer) -> Result<usize> {
        self.decoder.decode(bytes, address, false);
        let bytes = &bytes[..self.decoder.size];
        self.annotate(address, bytes.len(), buffer)?;
        let has_label = self.print(address, false);
        if has_label.is_none() || !self.assembles_to(bytes, address) {
            return self.raw(bytes, buffer).map(|()| bytes.len());
        }
        if has_label == Some(true) {
            self.print(address, true);
        }
        buffer.text.push(b'\t');
        buffer.text.put(&self.text);
        buffer.end_line().map(|()| bytes.len())
    }

    /// Prints what was decoded to `self.text`, and tells whether a label can stand for a target of
    /// it; `None` if it has no text. Unless `with_labels`, `.` stands in for the labels.
    fn print(&mut self, address: u64, with_labels: bool) -> Option<bool> {
        let decoder = &mut self.decoder;
        let packer = match decoder.found {
            Found::Word => None,
            Found::Packet => Some(decoder.packer?),
            Found::Unknown | Found::Data => return None,
        };
        if let Some(packer) = &packer {
            packer.unpack(&decoder.packet, &mut decoder.scratch).ok()?;
        }
        let (mut text, mut has_label) = (std::mem::take(&mut self.text), false);
        let (asm, decoder) = (&*self.checker.asm, &self.decoder);
        let special = |out: &mut Vec<u8>, special| {
            let Special::Target { address: target } = special else {
                return false;
            };
            // A label would name a byte, and the operand names only its page.
            if decoder.counts_pages() {
                return false;
            }
            let (cell, own) = (asm.isa.cell(), target);
            let target = cell.size(target);
            let is_labelled = self.is_target(target);
            has_label |= is_labelled;
            if is_labelled && with_labels {
                return out.write_all(self.label(target).as_bytes()).is_ok();
            }
            (is_labelled || asm.has_addresses)
                && write!(out, ".{:+}", asm.distance(cell.count(address), own)).is_ok()
        };
        text.clear();
        let (out, isa) = (&mut text, decoder.isa());
        let sink = &mut OperandSink { out, special };
        match packer {
            Some(packer) => packer.print(&decoder.scratch, sink),
            None => isa.print(
                &isa.bind(decoder.word).to_inst(),
                address,
                Style::Source,
                sink,
            ),
        }
        self.text = text;
        Some(has_label)
    }

    /// Whether `self.text` assembles to `bytes` at `address`.
    fn assembles_to(&mut self, bytes: &[u8], address: u64) -> bool {
        let read = self
            .checker
            .read(&self.text, Location::default().expanded());
        let is_read = read.and(self.checker.check()).is_ok();
        let (asm, mut errors) = (&mut *self.checker.asm, Errors::default());
        let mut data = std::mem::take(&mut asm.sections[0].data);
        let (section, fixups) = (
            (asm.current_section(), &mut data[..]),
            &asm.sections[0].fixups,
        );
        let is_fixed = fixups.is_empty()
            || asm
                .fix(
                    section,
                    fixups,
                    &Layout::fixed(asm.isa.cell().count(address)),
                    &mut Default::default(),
                    &mut errors,
                )
                .is_ok();
        let same = is_read && is_fixed && errors.finish().is_ok() && data == bytes;
        data.clear();
        asm.sections[0].data = data;
        asm.sections[0].fixups.clear();
        asm.terms.clear();
        asm.undecided.clear();
        same
    }

    /// Writes what has no exact spelling as numbers, with its listing's text as a comment.
    fn raw(&mut self, bytes: &[u8], buffer: &mut TextBuffer) -> Result<()> {
        let isa = *self.decoder.isa();
        for (line, word) in bytes.chunks(self.decoder.line_size).enumerate() {
            if isa.cell() != Cell::BYTE {
                let cells = word.chunks(isa.cell().bytes() as usize);
                let cells = cells.map(|it| format!("{:#x}", read_word(it, isa.is_big_endian())));
                let _ = write!(buffer.text, "\t.word {}", Vec::from_iter(cells).join(", "));
            } else if word.len() <= 16 && isa.states_own_length(word) {
                let (bits, digits) = (read_word(word, isa.is_big_endian()), 2 * word.len());
                let _ = write!(buffer.text, "\t.inst 0x{bits:0digits$x}");
            } else {
                write_bytes(word, &mut buffer.text);
            }
            buffer.text.put(b" /* ");
            self.decoder.print(line, word, &mut buffer.text);
            buffer.text.put(b" */");
            buffer.end_line()?;
        }
        Ok(())
    }
}

/// Writes `bytes` as one `.byte` directive.
fn write_bytes(bytes: &[u8], text: &mut Vec<u8>) {
    for (count, byte) in bytes.iter().enumerate() {
        text.put(if count == 0 { b"\t.byte 0x" } else { b", 0x" });
        hex::write(&[*byte], text);
    }
}
