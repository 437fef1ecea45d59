//! Code as source text that assembles to the same bytes.
//!
//! Each instruction's text is assembled again as it is written, and a word whose text gives other
//! bytes becomes `.inst`. So the promise rests on a check, not on the description being flawless.

use std::io::{self, Write};
use std::ops::Range;

use isagen_runtime::packet::Packer;
use isagen_runtime::sink::Special;
use isagen_runtime::{Cpu, Isa, MAX_OPERANDS, Sink, Style, Value};

use super::TextBuffer;
use super::buffer::JOB;
use super::decoder::{Decoder, Found, OperandSink};
use crate::build::{Assembler, Layout, read_word, spelling};
use crate::error::{Errors, Location, Result, fail};
use crate::hex;
use crate::source::{NoHooks, Reader, Sources};
use crate::target::{IsaExt, Machine};

/// Some code, and what its caller knows about it. Every list is sorted by address.
#[derive(Clone, Copy, Debug, Default)]
pub struct Code<'a> {
    /// The code.
    pub bytes: &'a [u8],
    /// The address of its first byte.
    pub address: u64,
    /// What the labels that are made for branch targets have after `.L`, to tell sections apart.
    pub prefix: &'a str,
    /// Labels to define. A branch uses one that starts with `.L`.
    pub labels: &'a [(u64, String)],
    /// Text to write for an operand: the instruction's address, the operand's index, and the text.
    pub operands: &'a [(u64, usize, String)],
    /// The address, name and value of each relocation, for `.reloc`.
    pub relocations: &'a [(u64, String)],
    /// Runs that cover the code, as offsets, and whether each is data. None means one run of code.
    pub runs: &'a [(Range<usize>, bool)],
}

impl Code<'_> {
    /// Checks what its fields promise.
    fn check(&self) -> Result<()> {
        let by_address = |it: &(u64, String)| it.0;
        if !(self.labels.is_sorted_by_key(by_address)
            && self.relocations.is_sorted_by_key(by_address)
            && self.operands.is_sorted_by_key(|it| it.0))
        {
            fail!("labels, operands and relocations have to be sorted by address");
        }
        if let Some((address, index, _)) = self.operands.iter().find(|it| it.1 >= MAX_OPERANDS) {
            fail!("the instruction at {address:#x} has no operand {index}");
        }
        let follow = |end, (run, _): &(Range<usize>, _)| {
            (run.start == end && run.end >= end).then_some(run.end)
        };
        if !self.runs.is_empty() && self.runs.iter().try_fold(0, follow) != Some(self.bytes.len()) {
            fail!("the runs have to cover the code, in order and with no gaps");
        }
        Ok(())
    }
}

/// Writes `code` as source text. `.exact` has to be in force where the text is assembled.
pub fn write_source<'t>(
    machine: impl Into<Machine<'t>>,
    code: &Code,
    out: &mut dyn io::Write,
) -> Result<()> {
    code.check()?;
    let mut buffer = TextBuffer::new(out);
    write(machine.into(), code, &[], &mut buffer)?;
    buffer.flush()
}

/// `cpus` has the CPU of each run, or nothing if all have that of `machine`.
pub(super) fn write(
    machine: Machine,
    code: &Code,
    cpus: &[&Cpu],
    buffer: &mut TextBuffer,
) -> Result<()> {
    let whole = [(0..code.bytes.len(), false)];
    let code = Code {
        runs: if code.runs.is_empty() {
            &whole
        } else {
            code.runs
        },
        ..*code
    };
    let file_cpu = machine.isa.cpu();
    let cpus = cpus.iter().copied().chain(std::iter::repeat(file_cpu));
    let (targets, jobs) = survey(&code, cpus, &mut Decoder::new(machine));
    let local_labels = Vec::from_iter(code.labels.iter().filter(|it| it.1.starts_with(".L")));
    let write_job = |(): &mut (), job: &Job, buffer: &mut TextBuffer| {
        let (mut asm, mut sources, mut hooks) =
            (Assembler::at(machine, 0), Sources::default(), NoHooks);
        asm.set_exact(true);
        let mut writer = SourceWriter {
            code,
            left: code,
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
    /// The offset at which the job before it ends, and the CPU that is in force there.
    after: Option<(usize, &'a Cpu)>,
    slices: Vec<RunSlice<'a>>,
    is_last: bool,
}

/// The part of a run that belongs to one job.
struct RunSlice<'a> {
    /// Where its lines start.
    range: Range<usize>,
    /// The end of its run.
    limit: usize,
    is_data: bool,
    cpu: &'a Cpu,
}

/// The branch targets at which an instruction or a packet starts, in order, and the jobs.
fn survey<'a>(
    code: &Code,
    cpus: impl Iterator<Item = &'a Cpu>,
    decoder: &mut Decoder,
) -> (Vec<u64>, Vec<Job<'a>>) {
    let (mut targets, mut starts) = (Vec::new(), vec![0u8; code.bytes.len() / 8 + 1]);
    let mut mark = |offset: usize| starts[offset / 8] |= 1 << (offset % 8);
    mark(code.bytes.len());
    let (mut jobs, mut job) = (Vec::new(), Job::default());
    for (&(ref range, is_data), cpu) in code.runs.iter().zip(cpus) {
        let (mut first, mut offset) = (range.start, range.start);
        let slice = |lines| RunSlice {
            range: lines,
            limit: range.end,
            is_data,
            cpu,
        };
        decoder.set_cpu(cpu);
        let isa = *decoder.isa();
        while offset < range.end && !is_data {
            if offset - job.after.map_or(0, |it| it.0) >= JOB && offset > first {
                job.slices.push(slice(first..offset));
                jobs.push(std::mem::take(&mut job));
                (job.after, first) = (Some((offset, cpu)), offset);
            }
            let address = code.address.wrapping_add(offset as u64);
            decoder.decode(&code.bytes[offset..range.end], address, false);
            for inst in (0..decoder.lines()).flat_map(|line| decoder.insts(line)) {
                let is_relocated = || {
                    code.relocations
                        .binary_search_by_key(&inst.address(), |it| it.0)
                        .is_ok()
                };
                targets.extend(isa.bind(*inst).target().filter(|_| !is_relocated()));
            }
            mark(offset);
            offset += decoder.size;
        }
        job.slices.push(slice(first..range.end));
    }
    jobs.push(Job {
        is_last: true,
        ..job
    });
    targets.sort_unstable();
    targets.dedup();
    targets.retain(|target| {
        let offset = target.wrapping_sub(code.address);
        offset <= code.bytes.len() as u64 && starts[offset as usize / 8] >> (offset % 8) & 1 == 1
    });
    (targets, jobs)
}

struct SourceWriter<'a, 't> {
    code: Code<'a>,
    /// `code` without the labels, operands and relocations that have been written.
    left: Code<'a>,
    /// The CPU that the text starts and ends with.
    file_isa: Isa<'t>,
    targets: &'a [u64],
    /// The caller's labels that a branch can use.
    local_labels: &'a [&'a (u64, String)],
    decoder: Decoder<'t>,
    checker: Reader<'a, 't>,
    text: Vec<u8>,
}

/// Takes the items at the `size` addresses from `address` on, and any before, off the front.
fn take<'a, T>(items: &mut &'a [T], address: u64, size: usize, key: fn(&T) -> u64) -> &'a [T] {
    let is_due = |item: &&T| key(item).saturating_sub(address) < size as u64;
    items
        .split_off(..items.iter().take_while(is_due).count())
        .unwrap_or_default()
}

/// Drops the items at `address` and before it.
fn skip_through<T>(items: &mut &[T], address: u64, key: fn(&T) -> u64) {
    *items = &items[items.partition_point(|it| key(it) <= address)..];
}

impl SourceWriter<'_, '_> {
    fn job(&mut self, job: &Job, buffer: &mut TextBuffer) -> Result<()> {
        let code = self.code;
        let address = |offset: usize| code.address.wrapping_add(offset as u64);
        if let Some(last) = job.after.map(|it| address(it.0 - 1)) {
            skip_through(&mut self.left.labels, last, |it| it.0);
            skip_through(&mut self.left.operands, last, |it| it.0);
            skip_through(&mut self.left.relocations, last, |it| it.0);
        }
        let file_isa = self.file_isa;
        self.set_cpu(job.after.map_or(file_isa.cpu(), |it| it.1));
        for slice in &job.slices {
            if !slice.is_data {
                self.switch_cpu(slice.cpu, buffer)?;
            }
            let mut offset = slice.range.start;
            while offset < slice.range.end {
                let (bytes, address) = (&code.bytes[offset..slice.limit], address(offset));
                offset += match slice.is_data {
                    true => self.data(bytes, address, buffer)?,
                    false => self.code(bytes, address, buffer)?,
                };
            }
        }
        if job.is_last {
            self.switch_cpu(file_isa.cpu(), buffer)?;
            self.annotate(address(code.bytes.len()), 1, buffer)?;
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

    /// The caller's label at `address` that a branch can use.
    fn given_label(&self, address: u64) -> Option<&str> {
        let at = self.local_labels.partition_point(|it| it.0 < address);
        let first = self.local_labels.get(at).filter(|it| it.0 == address);
        first.map(|it| &*it.1)
    }

    fn label(&self, address: u64) -> String {
        let made = || format!(".L{}{address:x}", self.code.prefix);
        spelling(
            self.given_label(address)
                .map_or_else(made, str::to_owned)
                .as_bytes(),
        )
    }

    /// Writes the labels and relocations of `size` bytes at `address`.
    fn annotate(&mut self, address: u64, size: usize, buffer: &mut TextBuffer) -> Result<()> {
        for (at, name) in take(&mut self.left.labels, address, size, |it| it.0) {
            match (spelling(name.as_bytes()), at.wrapping_sub(address) as i64) {
                (name, 0) => buffer.line(format_args!("{name}:"))?,
                (name, offset) => buffer.line(format_args!("\t.set {name}, .{offset:+}"))?,
            }
        }
        if self.is_target(address) && self.given_label(address).is_none() {
            let label = self.label(address);
            buffer.line(format_args!("{label}:"))?;
        }
        for (at, text) in take(&mut self.left.relocations, address, size, |it| it.0) {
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
        let next = [
            self.left.labels.first().map(|it| it.0),
            self.left.relocations.first().map(|it| it.0),
        ];
        let room = next
            .into_iter()
            .flatten()
            .min()
            .map_or(u64::MAX, |next| next - address);
        let bytes = &bytes[..room.min(bytes.len() as u64) as usize];
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        if zeros >= 16 {
            return buffer.line(format_args!("\t.zero {zeros}")).map(|()| zeros);
        }
        let bytes = &bytes[..bytes.len().min(16)];
        self.bytes(bytes, buffer);
        buffer.end_line().map(|()| bytes.len())
    }

    fn bytes(&mut self, bytes: &[u8], buffer: &mut TextBuffer) {
        for (count, byte) in bytes.iter().enumerate() {
            buffer
                .text
                .put(if count == 0 { b"\t.byte 0x" } else { b", 0x" });
            hex::write(&[*byte], &mut buffer.text);
        }
    }

    /// Writes an instruction or a packet, and gives its size.
    fn code(&mut self, bytes: &[u8], address: u64, buffer: &mut TextBuffer) -> Result<usize> {
        self.decoder.decode(bytes, address, false);
        let bytes = &bytes[..self.decoder.size];
        self.annotate(address, bytes.len(), buffer)?;
        let operands = take(&mut self.left.operands, address, bytes.len(), |it| it.0);
        let has_target = self.print(address, None);
        if has_target.is_none() || !self.assembles_to(bytes, address) {
            return self.raw(bytes, buffer).map(|()| bytes.len());
        }
        if has_target == Some(true) || !operands.is_empty() {
            self.print(address, Some(operands));
        }
        buffer.text.push(b'\t');
        buffer.text.put(&self.text);
        buffer.end_line().map(|()| bytes.len())
    }

    /// Prints what was decoded, and tells whether a label can stand for a target of it. With
    /// `operands`, it uses them and the labels; without, `.` stands in for the labels.
    fn print(&mut self, address: u64, operands: Option<&[(u64, usize, String)]>) -> Option<bool> {
        let (mut text, mut has_label) = (std::mem::take(&mut self.text), false);
        let Decoder {
            machine,
            found,
            packer,
            packet,
            scratch,
            ..
        } = &mut self.decoder;
        let unpacks = |packer: &Packer| packer.unpack(packet, scratch).is_ok();
        let packer = packer.filter(|_| *found == Found::Packet).filter(unpacks);
        let (machine, found) = (*machine, *found);
        let isa = &machine.isa;
        let is_absolute = self.checker.asm.has_addresses;
        let special = |out: &mut Vec<u8>, special| match (special, operands) {
            (Special::Symbol { handle, .. }, Some(operands)) => out
                .write_all(operands[handle as usize].2.as_bytes())
                .is_ok(),
            (Special::Target { address: target }, _) => {
                let is_labelled = self.is_target(target);
                has_label |= is_labelled;
                match operands {
                    Some(_) if is_labelled => out.write_all(self.label(target).as_bytes()).is_ok(),
                    _ if is_labelled || is_absolute => {
                        write!(out, ".{:+}", self.checker.asm.distance(address, target)).is_ok()
                    }
                    _ => false,
                }
            }
            _ => false,
        };
        text.clear();
        let sink = &mut OperandSink {
            out: &mut text,
            special,
        };
        let printed = match found {
            Found::Word => {
                let mut inst = isa.bind(self.decoder.word).to_inst();
                for (handle, &(_, operand, _)) in (0..).zip(operands.unwrap_or_default()) {
                    inst.set(operand, Value::Symbol(handle));
                }
                isa.print(&inst, address, Style::Source, sink);
                Some(())
            }
            _ => packer.map(|packer| packer.print(&self.decoder.scratch, sink)),
        };
        self.text = text;
        printed.map(|()| has_label)
    }

    fn assembles_to(&mut self, bytes: &[u8], address: u64) -> bool {
        let read = self
            .checker
            .read(&self.text, Location::default().expanded())
            .and(self.checker.check());
        let (asm, mut errors) = (&mut *self.checker.asm, Errors::default());
        let (mut data, id) = (
            std::mem::take(&mut asm.sections[0].data),
            asm.current_section(),
        );
        let fixups = &asm.sections[0].fixups;
        let fixed = fixups.is_empty()
            || asm
                .fix(
                    (id, &mut data),
                    fixups,
                    &Layout::fixed(address),
                    &mut errors,
                )
                .is_ok();
        let same = read.is_ok() && fixed && errors.finish().is_ok() && data == bytes;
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
            if word.len() <= 16 && isa.unknown_length(&[word, &[0; 64]].concat()) == word.len() {
                let (bits, digits) = (read_word(word, isa.is_big_endian()), 2 * word.len());
                let _ = write!(buffer.text, "\t.inst 0x{bits:0digits$x}");
            } else {
                self.bytes(word, buffer);
            }
            buffer.text.put(b" /* ");
            self.decoder.print(line, word, &mut buffer.text);
            buffer.text.put(b" */");
            buffer.end_line()?;
        }
        Ok(())
    }
}
